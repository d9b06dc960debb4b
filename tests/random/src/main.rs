//! Runs a long campaign, or prints or checks one kernel.

use fused_kernel_compiler::with_large_stack;
use fused_random::{Campaign, Family, Inputs, Tally, kernels_in};
use std::process::ExitCode;
use std::time::Instant;

const USAGE: &str = "\
usage: fused-random run FAMILY[,FAMILY..] FIRST_SEED COUNT [OPT_LEVEL]
       fused-random interpret FAMILY FIRST_SEED COUNT
       fused-random show FAMILY SEED
       fused-random check FILE [KERNEL..]
FAMILY is general, arrays, types, differentiable, recurrences, gathers or structs.";
const BATCH: u64 = 100;
const INTERPRETED_BATCH: u64 = 5000;

fn run(families: &[Family], first: u64, count: u64, optimisation: u8) -> std::io::Result<bool> {
    let campaign = Campaign {
        optimisation,
        ..Campaign::new(&format!("campaign{optimisation}"))
    };
    let (started, end) = (Instant::now(), first.saturating_add(count));
    let (mut ran, mut gradients, mut findings) = (0, 0, 0);
    for start in (first..end).step_by(BATCH as usize) {
        let seeds = start..end.min(start.saturating_add(BATCH));
        let in_turn = |seed| (families[seed as usize % families.len()], seed..seed + 1);
        let report = campaign.run(&Vec::from_iter(seeds.clone().map(in_turn)))?;
        report
            .findings
            .iter()
            .for_each(|finding| println!("{finding}"));
        ran += report.ran;
        gradients += report.gradients;
        findings += report.findings.len();
        println!(
            "seeds {first}..{}: {ran} kernels ran, {gradients} gradients agreed, {findings} findings, {} s",
            seeds.end,
            started.elapsed().as_secs()
        );
    }
    Ok(findings == 0)
}

fn interpret(family: Family, first: u64, count: u64) -> bool {
    let (started, end) = (Instant::now(), first.saturating_add(count));
    let mut total = Tally::default();
    for start in (first..end).step_by(INTERPRETED_BATCH as usize) {
        let seeds = start..end.min(start.saturating_add(INTERPRETED_BATCH));
        let tally = family.interpret(seeds.clone());
        for (seed, problem) in &tally.findings {
            println!(
                "// seed {seed}: {problem}\n{}",
                family.program(*seed).source()
            );
        }
        total.merge(tally);
        let seconds = started.elapsed().as_secs();
        eprintln!("seeds {first}..{}: {total}, {seconds} s", seeds.end);
    }
    for (count, first) in total.refusals.values() {
        eprintln!("refused {count} times, as at {first}");
    }
    total.findings.is_empty()
}

/// Interprets the named kernels of a file, or all of them: a finding that is being cut down, say.
fn check(file: &str, names: &[&str]) -> std::io::Result<bool> {
    let kernels = kernels_in(&std::fs::read_to_string(file)?);
    let mut kernels = kernels.map_err(|error| std::io::Error::other(error.to_string()))?;
    kernels.retain(|(name, _)| names.is_empty() || names.contains(&name.as_str()));
    if kernels.is_empty() {
        return Err(std::io::Error::other("found no such kernel"));
    }
    let mut is_right = true;
    for (name, source) in kernels {
        let mut tally = Tally::default();
        (0..2).for_each(|seed| tally.check_often(&source, Inputs::Modest, seed, 4));
        let refusals = tally.refusals.values().map(|(_, first)| first);
        match tally.findings.values().chain(refusals).next() {
            Some(problem) => println!("{name}: {problem}"),
            None => println!(
                "{name}: {} results and {} derivatives agree; {} skipped",
                tally.values, tally.gradients, tally.skipped
            ),
        }
        is_right &= tally.findings.is_empty() && tally.refusals.is_empty();
    }
    Ok(is_right)
}

fn command(words: &[&str]) -> std::io::Result<bool> {
    let usage = || std::io::Error::other(USAGE);
    let number = |word: &str| word.parse::<u64>().map_err(|_| usage());
    let family = |word: &str| {
        let mut families = Family::ALL.into_iter();
        families.find(|it| it.name() == word).ok_or_else(usage)
    };
    let families = |list: &str| list.split(',').map(family).collect::<Result<Vec<_>, _>>();
    match *words {
        ["run", name, first, count] => run(&families(name)?, number(first)?, number(count)?, 0),
        ["run", name, first, count, level @ ("0" | "1" | "2" | "3")] => run(
            &families(name)?,
            number(first)?,
            number(count)?,
            number(level)? as u8,
        ),
        ["interpret", name, first, count] => {
            Ok(interpret(family(name)?, number(first)?, number(count)?))
        }
        ["show", name, seed] => {
            print!("{}", family(name)?.program(number(seed)?).source());
            Ok(true)
        }
        ["check", file, ref names @ ..] => with_large_stack(|| check(file, names)),
        _ => Err(usage()),
    }
}

fn main() -> ExitCode {
    let words = Vec::from_iter(std::env::args().skip(1));
    let result = command(&Vec::from_iter(words.iter().map(String::as_str)));
    match result.inspect_err(|error| eprintln!("{error}")) {
        Ok(true) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
