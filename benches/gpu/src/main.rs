//! Runs each workload with our kernels and with Triton's, checks that they agree, and prints a table.
//!
//! On the test driver it counts what they execute and move. On a GPU it times them.

mod kernels;
mod peer;
mod workloads;

use std::path::Path;
use std::time::Instant;
use std::{env, fs, process};

use anyhow::{Context, Result, bail, ensure};
use fused_kernel::cuda::Deferred;
use fused_kernel::prelude::bf16;
use fused_test_driver::TestDriver;
use serde_json::Value;

use crate::peer::Peer;
use crate::workloads::{Arrays, Stored};

const COUNTED: &[&str] = &[
    "Launches",
    "PTX instructions",
    "Bytes loaded",
    "Bytes stored",
    "Bytes of sectors",
];
const TIMED: &[&str] = &["Microseconds"];
/// The calls between two waits, so that a wait's latency does not count.
const QUEUED: u32 = 20;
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
    let args = Vec::from_iter(env::args().skip(1));
    let [rows, cols, peers, only @ ..] = &args[..] else {
        bail!(
            "usage: versus ROWS COLUMNS FOLDER [NAME], where compile.py has filled the folder for that shape"
        );
    };
    let comparison = Comparison {
        gpu: Deferred::new(&fused_kernel::cuda::stream(0)?)?,
        rows: rows.parse()?,
        cols: cols.parse()?,
        peers: Path::new(peers),
        only: only.first().map_or("", String::as_str),
    };
    let (headings, unit) = match TestDriver::loaded() {
        Some(_) => (COUNTED, "Counted on the test driver, for each element"),
        None => (TIMED, "Timed on the GPU"),
    };
    println!("{unit}, at {rows} x {cols}. Each cell has ours, and then Triton's.\n");
    println!("| Workload | Type | {} |", headings.join(" | "));
    println!("|---|---|{}", "---|".repeat(headings.len()));
    comparison.run::<f32>()?;
    comparison.run::<bf16>()
}

impl Comparison<'_> {
    fn run<T: Stored>(&self) -> Result<()> {
        let (gpu, mut arrays) = (
            &self.gpu,
            Arrays::<T>::new(&self.gpu, self.rows, self.cols)?,
        );
        for (name, call) in T::WORKLOADS.iter().filter(|it| it.0.contains(self.only)) {
            let ours = self.measure(|| Ok(call(gpu, &mut arrays)?))?;
            let found = arrays.take_results(gpu, name, false)?;
            let theirs = match Peer::load(&self.peers.join(format!("{name}-{}.json", T::NAME))) {
                Ok(peer) => {
                    let figures = self.measure(|| peer.launch(gpu, &arrays))?;
                    let expected = arrays.take_results(gpu, name, true)?;
                    // Timed calls that add to their outputs round differently each time.
                    let accumulates = *name == "embedding_grad" && TestDriver::loaded().is_none();
                    ensure!(
                        accumulates || agree(&found, &expected),
                        "{name} differs from Triton's"
                    );
                    figures
                }
                Err(why) => {
                    eprintln!("skipped Triton's {name}: {why}");
                    Vec::new()
                }
            };
            let cell = |(at, own)| format!("{own}, {}", theirs.get(at).map_or("-", String::as_str));
            let cells = Vec::from_iter(ours.iter().enumerate().map(cell));
            println!("| {name} | {} | {} |", T::NAME, cells.join(" | "));
        }
        Ok(())
    }

    /// A figure for each heading.
    fn measure(&self, mut call: impl FnMut() -> Result<()>) -> Result<Vec<String>> {
        let Some(driver) = TestDriver::loaded() else {
            let mut best = f64::INFINITY;
            for _ in 0..5 {
                let start = Instant::now();
                (0..QUEUED).try_for_each(|_| call())?;
                self.gpu.check()?;
                best = best.min((start.elapsed() / QUEUED).as_secs_f64());
            }
            return Ok(vec![format!("{:.1}", best * 1e6)]);
        };
        let file = env::temp_dir().join(format!("fused-kernel-counts-{}", process::id()));
        driver.count_into(Some(
            file.to_str()
                .context("the temporary folder's name is not UTF-8")?,
        ));
        call()?;
        driver.count_into(None);
        self.gpu.check()?;
        let lines = fs::read_to_string(&file)?;
        fs::remove_file(file)?;

        let launches = lines.lines().map(serde_json::from_str);
        let launches: Vec<Value> = launches.collect::<Result<_, _>>()?;
        let each = |(field, scale): (&str, f64)| {
            let total: f64 = launches.iter().filter_map(|it| it[field].as_f64()).sum();
            format!("{:.1}", scale * total / (self.rows * self.cols) as f64)
        };
        let fields = [
            ("instructions", 1.0),
            ("loaded_bytes", 1.0),
            ("stored_bytes", 1.0),
            ("sectors", 32.0),
        ];
        Ok([launches.len().to_string()]
            .into_iter()
            .chain(fields.map(each))
            .collect())
    }
}

fn agree(found: &[f32], expected: &[f32]) -> bool {
    let bound = TOLERANCE * expected.iter().fold(0.0, |top, v| v.abs().max(top));
    bound > 0.0
        && found
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() <= bound)
}
