//! Runs a long campaign, or prints or checks one kernel.

use fused_random::{Campaign, Family, Inputs, Tally};
use std::process::ExitCode;
use std::time::Instant;

const USAGE: &str = "\
usage: fused-random run FAMILY FIRST_SEED COUNT [OPT_LEVEL]
       fused-random interpret FAMILY FIRST_SEED COUNT
       fused-random show FAMILY SEED
       fused-random check FILE
FAMILY is `general` or `differentiable`.";
const BATCH: u64 = 100;
const INTERPRETED_BATCH: u64 = 5000;

fn run(family: Family, first: u64, count: u64, optimisation: u8) -> std::io::Result<bool> {
    let campaign = Campaign {
        optimisation,
        ..Campaign::new(&format!("campaign{optimisation}"))
    };
    let (started, end) = (Instant::now(), first.saturating_add(count));
    let (mut ran, mut gradients, mut findings) = (0, 0, 0);
    for start in (first..end).step_by(BATCH as usize) {
        let seeds = start..end.min(start.saturating_add(BATCH));
        let report = campaign.run(family, seeds.clone())?;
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
    for (message, count) in &total.refusals {
        eprintln!("refused {count} times: {message}");
    }
    total.findings.is_empty()
}

/// Interprets a differentiable kernel from a file, such as a finding that is being cut down.
fn check(file: &str) -> std::io::Result<bool> {
    let (source, mut tally) = (std::fs::read_to_string(file)?, Tally::default());
    (0..25).for_each(|seed| tally.check(&source, Inputs::Modest, seed));
    match tally.findings.values().chain(tally.refusals.keys()).next() {
        Some(problem) => println!("{problem}"),
        None => println!(
            "{} results and {} gradients agree",
            tally.values, tally.gradients
        ),
    }
    Ok(tally.findings.is_empty() && tally.refusals.is_empty())
}

fn command(words: &[&str]) -> std::io::Result<bool> {
    let usage = || std::io::Error::other(USAGE);
    let number = |word: &str| word.parse::<u64>().map_err(|_| usage());
    let family = |word| match word {
        "general" => Ok(Family::General),
        "differentiable" => Ok(Family::Differentiable),
        _ => Err(usage()),
    };
    match *words {
        ["run", name, first, count] => run(family(name)?, number(first)?, number(count)?, 0),
        ["run", name, first, count, level @ ("0" | "1" | "2" | "3")] => run(
            family(name)?,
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
        ["check", file] => check(file),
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
