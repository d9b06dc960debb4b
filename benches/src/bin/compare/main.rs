//! Times fused-kernel beside Python's array libraries, `ndarray::Zip` and a memory copy.

mod chart;
mod check;
mod data;
#[cfg(feature = "cuda")]
mod gpu;
mod heap;
mod kernels;
mod measure;
mod options;
mod peers;
mod report;
mod workloads;

use std::process::ExitCode;

use anyhow::{Context, Result};
use fused_kernel::__private::simd::Level;
use fused_kernel_benches::{repository, rewrite_section};

use measure::LARGE;
use options::Options;
use peers::Peers;

const GROWN_FROM: usize = 1 << 24;

fn processor() -> String {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let field = |name: &str| {
        let mut fields = info.lines().filter_map(|line| line.split_once(':'));
        fields.find_map(|(key, value)| (key.trim() == name).then(|| value.trim()))
    };
    match ["model name", "cpu family", "model"].map(field) {
        [Some(name), Some(family), Some(model)] => {
            format!("{name} (family {family}, model {model})")
        }
        _ => std::env::consts::ARCH.to_owned(),
    }
}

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
    let mut peers = wanted.then(Peers::on_cpu).transpose()?;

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
    let versions = peers.map_or(String::new(), |peers| format!(" {}.", peers.versions));
    let grown = options
        .grown
        .iter()
        .map(|workload| measure::growth(workload, GROWN_FROM, options.seconds));
    let tables = report::tables(&rows, &grown.collect::<Result<Vec<_>>>()?, GROWN_FROM);

    let (processor, threads) = (processor(), rayon::current_num_threads());
    let level_name = level.name();
    let machine = format!("{processor}, {threads} threads, level `{level_name}`.{versions}\n\n");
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
