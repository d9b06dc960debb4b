//! Runs a long campaign, or prints one kernel.

use fused_random::{Campaign, Program};
use std::process::ExitCode;
use std::time::Instant;

const USAGE: &str =
    "usage: fused-random run FIRST_SEED COUNT [OPT_LEVEL]\n       fused-random show SEED";
const BATCH: u64 = 100;

fn run(first: u64, count: u64, optimisation: u8) -> std::io::Result<bool> {
    let campaign = Campaign {
        optimisation,
        ..Campaign::new(&format!("campaign{optimisation}"))
    };
    let (started, end) = (Instant::now(), first.saturating_add(count));
    let (mut ran, mut findings) = (0, 0);
    for start in (first..end).step_by(BATCH as usize) {
        let seeds = start..end.min(start.saturating_add(BATCH));
        let report = campaign.run(seeds.clone())?;
        report
            .findings
            .iter()
            .for_each(|finding| println!("{finding}"));
        ran += report.ran;
        findings += report.findings.len();
        println!(
            "seeds {first}..{}: {ran} kernels ran, {findings} findings, {} s",
            seeds.end,
            started.elapsed().as_secs()
        );
    }
    Ok(findings == 0)
}

fn main() -> ExitCode {
    let numbers: Result<Vec<u64>, _> = std::env::args().skip(2).map(|word| word.parse()).collect();
    let result = match (std::env::args().nth(1).as_deref(), numbers.as_deref()) {
        (Some("run"), Ok(&[first, count])) => run(first, count, 0),
        (Some("run"), Ok(&[first, count, level @ ..=3])) => run(first, count, level as u8),
        (Some("show"), Ok(&[seed])) => {
            print!("{}", Program::new(seed).source());
            Ok(true)
        }
        _ => Err(std::io::Error::other(USAGE)),
    };
    match result.inspect_err(|error| eprintln!("{error}")) {
        Ok(true) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
