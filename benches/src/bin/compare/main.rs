//! Times fused-kernel beside Python's array libraries, `ndarray::Zip` and a memory copy.

mod chart;
mod check;
#[cfg(feature = "cuda")]
mod gpu;
mod kernels;
mod measure;
mod options;
mod report;
mod workloads;

use std::process::ExitCode;

use anyhow::{Context, Result};
use fused_kernel::__private::simd::Level;
use fused_kernel_benches::peers::Peers;
use fused_kernel_benches::{heap, repository, rewrite_section, tables};

use measure::LARGE;
use options::Options;

#[global_allocator]
static ALLOCATOR: heap::Counting = heap::Counting;

const GROWN_FROM: usize = 1 << 24;

fn run() -> Result<()> {
    let Some(options) = Options::parse(std::env::args().skip(1))? else {
        println!("{}", options::USAGE);
        return Ok(());
    };
    anyhow::ensure!(
        !cfg!(debug_assertions),
        "build the benchmark with `--release`"
    );
    if options.gpu {
        #[cfg(feature = "cuda")]
        return gpu::run(&options);
        #[cfg(not(feature = "cuda"))]
        anyhow::bail!("`--gpu` needs `--features cuda`");
    }
    let level = Level::try_current()?;
    let wanted = options.peers && options.sizes.iter().any(|&size| size >= LARGE);
    let mut peers = wanted.then(|| Peers::on_cpu("workloads")).transpose()?;

    let mut rows = Vec::new();
    for &size in &options.sizes {
        for &workload in &options.workloads {
            let name = format!("{} at {}", workload.name, report::size_name(size));
            if size >= LARGE {
                eprintln!("{name}");
            }
            rows.push(
                measure::measure(workload, size, options.seconds, peers.as_mut()).context(name)?,
            );
        }
    }
    let versions = peers.map(|peers| peers.versions.clone());
    let grown = options
        .grown
        .iter()
        .map(|workload| measure::growth(workload, GROWN_FROM, options.seconds));
    let tables = report::tables(&rows, &grown.collect::<Result<Vec<_>>>()?, GROWN_FROM);

    let level_name = level.name();
    let machine = tables::machine(versions.as_deref());
    print!("{machine}{tables}");
    if options.write {
        rewrite_section(
            "benches/results.md",
            level_name,
            &format!("{machine}{tables}"),
        )?;
        let summary = report::summary(&rows);
        rewrite_section(
            "docs/performance.md",
            level_name,
            &format!("{machine}{summary}"),
        )?;
        if level == Level::Avx512 {
            std::fs::write(repository("docs/performance.svg"), chart::chart(&rows))?;
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    if let Err(error) = run() {
        eprintln!("compare: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
