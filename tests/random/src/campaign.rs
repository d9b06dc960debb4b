//! Builds and runs batches of kernels.

use crate::{Family, Program};
use std::collections::BTreeMap;
use std::io::{Error, Result};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs};

/// The SIMD levels to cap the CPU at. A machine that lacks one runs the best that it has.
const LEVELS: &[&str] = if cfg!(target_arch = "x86_64") {
    &["baseline", "avx2", "avx512"]
} else {
    &["baseline"]
};

/// A crate of random kernels, under the target folder.
pub struct Campaign {
    /// The workspace whose product is tested.
    pub workspace: PathBuf,
    /// The crate's name.
    pub name: String,
    /// The `opt-level` of the kernels.
    pub optimisation: u8,
    /// Whether to run on CUDA too, which needs `NVCC`.
    pub cuda: bool,
}

/// A kernel that was refused or went wrong.
pub struct Finding {
    /// The kernel's family.
    pub family: Family,
    /// The kernel's seed.
    pub seed: u64,
    /// `build`, `cuda`, or a SIMD level.
    pub stage: &'static str,
    /// What happened.
    pub problem: String,
}

/// What a batch showed.
#[derive(Default)]
pub struct Report {
    /// How many kernels ran on every target.
    pub ran: usize,
    /// How many gradients were not zero and agreed with finite differences, on the target with fewest.
    pub gradients: usize,
    /// All that went wrong.
    pub findings: Vec<Finding>,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (family, seed) = (self.family.name(), self.seed);
        write!(f, "{family} {seed}, {}: {}", self.stage, self.problem)
    }
}

/// Leaves an unchanged file's time alone, so that cargo does not rebuild.
fn write(path: &Path, text: &str) -> Result<()> {
    if fs::read_to_string(path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    fs::create_dir_all(path.parent().expect("a file is in a folder"))?;
    fs::write(path, text)
}

/// Cuts the count off the end of a kernel's `ok` line, which leaves the digest.
fn take_gradient_count(line: &mut String) -> Option<usize> {
    let at = line.rfind(' ').filter(|_| line.starts_with("ok "))?;
    line.split_off(at).trim().parse().ok()
}

impl Campaign {
    /// Unoptimised kernels on this workspace, with CUDA if `NVCC` is set.
    pub fn new(name: &str) -> Self {
        let cuda = env::var_os("NVCC").is_some();
        if !cuda {
            assert!(env::var_os("CI").is_none(), "CI needs NVCC to name nvcc");
            eprintln!("skipped CUDA: NVCC is not set");
        }
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR"))
            .ancestors()
            .nth(2)
            .expect("this is tests/random")
            .into();
        Self {
            workspace,
            name: name.to_owned(),
            optimisation: 0,
            cuda,
        }
    }

    /// The running executable's target folder, whose compiled dependencies the crate shares.
    pub fn target(&self) -> Result<PathBuf> {
        let exe = env::current_exe()?;
        let target = exe
            .ancestors()
            .find(|profile| profile.join("deps").exists());
        target
            .and_then(Path::parent)
            .map(Path::to_owned)
            .ok_or_else(|| Error::other("run this through cargo"))
    }

    /// The crate, which stays there to be read.
    pub fn folder(&self) -> Result<PathBuf> {
        Ok(self.target()?.join("random").join(&self.name))
    }

    /// Tests the kernels of these families and seeds, in one build. No seed may come twice.
    pub fn run(&self, batches: &[(Family, Range<u64>)]) -> Result<Report> {
        let each =
            |(family, seeds): (Family, Range<u64>)| seeds.map(move |seed| family.program(seed));
        let mut programs = Vec::from_iter(batches.iter().cloned().flat_map(each));
        let mut report = Report::default();
        self.write_manifest()?;
        loop {
            self.write_sources(&programs)?;
            let mut refused = self.build()?;
            if refused.is_empty() {
                break;
            }
            programs.retain(|&Program { family, seed, .. }| {
                let finding = refused.remove(&seed).map(|problem| Finding {
                    family,
                    seed,
                    stage: "build",
                    problem,
                });
                finding.map(|it| report.findings.push(it)).is_none()
            });
        }
        let (mut first, mut gradients) = (Vec::new(), Vec::new());
        for stage in LEVELS.iter().copied().chain(self.cuda.then_some("cuda")) {
            let mut lines = self.execute(stage, programs.len())?;
            gradients.push(lines.iter_mut().filter_map(take_gradient_count).sum());
            for (at, (program, line)) in programs.iter().zip(&lines).enumerate() {
                let problem = match first
                    .get(at)
                    .filter(|first: &&String| first.starts_with("ok "))
                {
                    _ if !line.starts_with("ok ") => line.clone(),
                    Some(first) if first != line && stage != "cuda" => {
                        format!("its results differ from those at {}", LEVELS[0])
                    }
                    _ => continue,
                };
                report.findings.push(Finding {
                    family: program.family,
                    seed: program.seed,
                    stage,
                    problem,
                });
            }
            if first.is_empty() {
                first = lines;
            }
        }
        report.ran = programs.len();
        report.gradients = gradients.into_iter().min().unwrap_or(0);
        Ok(report)
    }

    fn write_manifest(&self) -> Result<()> {
        let Self {
            workspace,
            name,
            optimisation,
            ..
        } = self;
        let root = fs::read_to_string(workspace.join("Cargo.toml"))?;
        let profiles = root.find("[profile").map_or("", |at| &root[at..]);
        let [runtime, harness, build] =
            ["runtime", "tests/random/harness", "build-support"].map(|path| workspace.join(path));
        let manifest = format!(
            "[package]\nname = {name:?}\nedition = \"2024\"\n\n[workspace]\n\n\
             [dependencies]\nfused-kernel.path = {runtime:?}\nfused-random-harness.path = {harness:?}\nnum-traits = \"0.2\"\n\n\
             [build-dependencies]\nfused-kernel-build.path = {build:?}\n\n\
             [profile.dev.package.{name}]\nopt-level = {optimisation}\ndebug-assertions = false\noverflow-checks = false\nincremental = false\n\n{profiles}"
        );
        let folder = self.folder()?;
        write(&folder.join("Cargo.toml"), &manifest)?;
        fs::copy(workspace.join("Cargo.lock"), folder.join("Cargo.lock"))?;
        let build = "fused_kernel_build::Build::new().require_cuda().compile();";
        write(
            &folder.join("build.rs"),
            &format!("fn main() {{ {} }}\n", if self.cuda { build } else { "" }),
        )
    }

    fn write_sources(&self, programs: &[Program]) -> Result<()> {
        let source = self.folder()?.join("src");
        for entry in fs::read_dir(&source).into_iter().flatten() {
            let path = entry?.path();
            if path.is_dir()
                && !programs
                    .iter()
                    .any(|program| path.ends_with(format!("k{}", program.seed)))
            {
                fs::remove_dir_all(path)?;
            }
        }
        let mut main = "#![allow(warnings, arithmetic_overflow, unconditional_panic, overflowing_literals, invalid_nan_comparisons)]\n\n".to_owned();
        let mut cases = String::new();
        for program in programs {
            let module = format!("k{}", program.seed);
            let header = "mod fused;\nmod plain;\n\nuse fused_kernel::prelude::*;\nuse fused_random_harness::*;\nuse plain::Real;";
            write(
                &source.join(&module).join("mod.rs"),
                &format!("{header}\n\n{}", program.glue()),
            )?;
            write(&source.join(&module).join("fused.rs"), &program.source())?;
            write(&source.join(&module).join("plain.rs"), &program.plain())?;
            main += &format!("mod {module};\n");
            cases += &format!("&{module}::CASE, ");
        }
        write(
            &source.join("main.rs"),
            &format!("{main}\nfn main() {{\n    fused_random_harness::main(&[{cases}]);\n}}\n"),
        )
    }

    /// Builds the crate, and gives one compile error for each kernel that has any, by seed.
    fn build(&self) -> Result<BTreeMap<u64, String>> {
        let output = Command::new(env!("CARGO"))
            .args([
                "build",
                "--offline",
                "--quiet",
                "--message-format=short",
                "--target-dir",
            ])
            .arg(self.target()?)
            .env(
                "CUDAARCHS",
                env::var("CUDAARCHS").unwrap_or_else(|_| "90;90-virtual".to_owned()),
            )
            .current_dir(self.folder()?)
            .output()?;
        let messages = String::from_utf8_lossy(&output.stderr);
        let mut refused = BTreeMap::new();
        for line in messages.lines().filter(|line| line.contains(": error")) {
            if let Some(seed) = line
                .strip_prefix("src/k")
                .and_then(|rest| rest.split('/').next()?.parse().ok())
            {
                // An error in the plain copy is the generator's, and explains any other.
                if line.contains("plain.rs") || !refused.contains_key(&seed) {
                    refused.insert(seed, line.to_owned());
                }
            }
        }
        if refused.is_empty() && !output.status.success() {
            return Err(Error::other(messages.into_owned()));
        }
        Ok(refused)
    }

    /// Runs the kernels on one target, and gives each one's line of output. After a crash it
    /// restarts at the next kernel.
    fn execute(&self, stage: &str, count: usize) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        while lines.len() < count {
            let output = Command::new(self.target()?.join("debug").join(&self.name))
                .args([stage, &lines.len().to_string()])
                .env(
                    "FUSED_KERNEL_SIMD",
                    if stage == "cuda" { "" } else { stage },
                )
                // No result may depend on the number of threads.
                .env("RAYON_NUM_THREADS", if stage == "avx2" { "3" } else { "2" })
                .env("RUST_BACKTRACE", "0")
                .output()?;
            lines.extend(
                String::from_utf8_lossy(&output.stdout)
                    .lines()
                    .map(str::to_owned),
            );
            if lines.len() < count {
                lines.push(format!(
                    "{}: {}",
                    output.status,
                    String::from_utf8_lossy(&output.stderr).trim()
                ));
            }
        }
        Ok(lines)
    }
}
