//! What the benchmarks share: their data, the Python peers, a timer, and the tables in the manual.

pub mod data;
pub mod expected;
pub mod heap;
pub mod peers;
pub mod tables;

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use fused_kernel::__private::simd::Level;

/// The environment variables that limit the peers to AVX2.
const AVX2_ONLY: [(&str, &str); 5] = [
    ("ATEN_CPU_CAPABILITY", "avx2"),
    ("NPY_DISABLE_CPU_FEATURES", "X86_V4 AVX512_ICL AVX512_SPR"),
    ("NUMBA_CPU_NAME", "x86-64-v3"),
    ("NUMBA_CPU_FEATURES", ""),
    ("XLA_FLAGS", "--xla_cpu_max_isa=AVX2"),
];

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// A Python that has the peers: `$PYTHON`, or else one under `target/tools/peers`, which this installs
/// if need be. What the peers compile is cached beside it.
pub fn python() -> Result<Command> {
    let program = match std::env::var_os("PYTHON") {
        Some(program) => program.into(),
        None => install_peers()?,
    };
    let mut python = Command::new(program);
    // Each SIMD level has its own cache: torch.compile would reuse another's code, with wrong results.
    let cache = repository("target/tools/peer-cache").join(Level::current().name());
    for (variable, folder) in [
        ("NUMBA_CACHE_DIR", "numba"),
        ("TORCHINDUCTOR_CACHE_DIR", "torch"),
    ] {
        python.env(variable, cache.join(folder));
    }
    python.env("JAX_PLATFORMS", "cpu");
    if Level::current() == Level::Avx2 {
        python.envs(AVX2_ONLY);
    }
    Ok(python)
}

fn install_peers() -> Result<PathBuf> {
    const PRESENT: &str = "import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))";
    let home = repository("target/tools/peers");
    let requirements = repository("benches/peers/requirements.txt");
    let python = home.join("bin/python");
    let listed = std::fs::read_to_string(&requirements)?;
    let names = listed
        .lines()
        .filter_map(|line| line.split(['=', '>']).next());
    let present = Command::new(&python)
        .args(["-c", PRESENT])
        .args(names)
        .status();
    if !present.is_ok_and(|status| status.success()) {
        eprintln!("installing the Python peers in {}", home.display());
        succeed(Command::new("python3").args(["-m", "venv"]).arg(&home))?;
        succeed(
            Command::new(&python)
                .args(["-m", "pip", "install", "--quiet", "-r"])
                .arg(requirements),
        )?;
    }
    Ok(python)
}

fn succeed(command: &mut Command) -> Result<()> {
    let status = command
        .status()
        .with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

/// The shortest time of one call, trying for about `budget` seconds.
pub fn best_seconds<R>(budget: f64, mut call: impl FnMut() -> R) -> f64 {
    // Calls are timed in batches of at least this long, so that reading the clock does not count.
    const SHORTEST_BATCH: f64 = 20e-6;
    let (begun, mut best, mut batch) = (Instant::now(), f64::INFINITY, 1u32);
    while best.is_infinite() || begun.elapsed().as_secs_f64() < budget {
        let start = Instant::now();
        for _ in 0..batch {
            black_box(call());
        }
        let seconds = start.elapsed().as_secs_f64();
        if seconds < SHORTEST_BATCH {
            batch *= 2;
        } else {
            best = best.min(seconds / f64::from(batch));
        }
    }
    best
}

/// The geometric mean; NaN for no ratios.
pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

/// Replaces what stands between `<!-- name -->` and `<!-- /name -->` in a page of the repository.
pub fn rewrite_section(page: &str, name: &str, text: &str) -> Result<()> {
    let path = repository(page);
    let old = std::fs::read_to_string(&path).with_context(|| format!("cannot read {page}"))?;
    let new = replace_section(&old, name, text)
        .with_context(|| format!("{page} has no section `{name}`"))?;
    std::fs::write(&path, new).with_context(|| format!("cannot write {page}"))
}

fn replace_section(page: &str, name: &str, text: &str) -> Option<String> {
    let (open, close) = (format!("<!-- {name} -->"), format!("<!-- /{name} -->"));
    let (before, rest) = page.split_once(&open)?;
    let (_, after) = rest.split_once(&close)?;
    Some(format!(
        "{before}{open}\n\n{}\n\n{close}{after}",
        text.trim()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_section_is_replaced() {
        let page = "a <!-- x -->old<!-- /x --> b <!-- y -->kept<!-- /y -->";
        let expected = "a <!-- x -->\n\nnew\n\n<!-- /x --> b <!-- y -->kept<!-- /y -->";
        assert_eq!(replace_section(page, "x", "new\n").unwrap(), expected);
        assert_eq!(replace_section(page, "z", "new"), None);
    }

    #[test]
    fn the_mean_is_geometric() {
        assert!((geometric_mean(&[0.5, 2.0, 27.0]) - 3.0).abs() < 1e-12);
    }
}
