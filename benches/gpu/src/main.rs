//! Runs each workload with our kernels and with Triton's, checks that they agree, and prints a table.

mod kernels;
mod peer;
mod predict;
mod run;
mod targets;
mod workloads;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use fused_kernel::cuda::Deferred;
use fused_kernel::prelude::bf16;

use crate::targets::Targets;
use crate::workloads::{Stored, Workload};

/// The most that two results may differ, as a share of the greatest. It allows for one rounding to `bf16`.
const TOLERANCE: f32 = 0.01;

struct Comparison<'a> {
    gpu: Deferred,
    rows: usize,
    cols: usize,
    peers: &'a Path,
    only: &'a str,
}

fn main() -> Result<()> {
    let mut args = env::args().skip(1).peekable();
    let predicts = args.next_if_eq("--predict").is_some();
    let args = Vec::from_iter(args);
    let [rows, cols, peers, only @ ..] = &args[..] else {
        bail!(
            "usage: versus [--predict] ROWS COLUMNS FOLDER [NAME], where compile.py has filled the folder for that shape"
        );
    };
    let comparison = Comparison {
        gpu: Deferred::new(&fused_kernel::cuda::stream(0)?)?,
        rows: rows.parse()?,
        cols: cols.parse()?,
        peers: Path::new(peers),
        only: only.first().map_or("", String::as_str),
    };
    let headings = if predicts {
        [predict::HEADINGS, &Targets::HEADINGS].concat()
    } else {
        run::HEADINGS.to_vec()
    };
    println!("At {rows} x {cols}. Each cell has ours, and then Triton's.\n");
    println!("| Workload | Type | {} |", headings.join(" | "));
    println!("|---|---|{}", "---|".repeat(headings.len()));
    if predicts {
        comparison.predict::<f32>()?;
        comparison.predict::<bf16>()
    } else {
        comparison.run::<f32>()?;
        comparison.run::<bf16>()
    }
}

impl Comparison<'_> {
    fn workloads<T: Stored>(&self) -> impl Iterator<Item = &'static Workload<T>> {
        T::WORKLOADS
            .iter()
            .filter(|it| format!("{}-{}", it.0, T::NAME).contains(self.only))
    }

    /// The description of Triton's kernel.
    fn peer_file<T: Stored>(&self, workload: &Workload<T>) -> PathBuf {
        self.peers
            .join(format!("{}-{}.json", workload.peer(), T::NAME))
    }
}

/// Prints a workload's figures, and then its verdicts. Triton's figures may be missing.
fn print_row<T: Stored>(name: &str, ours: &[String], theirs: &[String], verdicts: &[String]) {
    let cell = |(at, own)| format!("{own}, {}", theirs.get(at).map_or("-", String::as_str));
    let figures = ours.iter().enumerate().map(cell);
    let cells = Vec::from_iter(figures.chain(verdicts.iter().cloned()));
    println!("| {name} | {} | {} |", T::NAME, cells.join(" | "));
}

fn agree(found: &[f32], expected: &[f32]) -> bool {
    let bound = TOLERANCE * expected.iter().fold(0.0, |top, v| v.abs().max(top));
    bound > 0.0
        && found
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() <= bound)
}
