//! Runs a *suite*: a list of workloads, each timed beside plain Rust and the Python peers.

mod job;
mod measure;
mod options;
mod report;
mod sweep;
mod values;

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use fused_kernel_benches::expected::Expected;
use fused_kernel_benches::peers::Peers;
use fused_kernel_benches::{heap, rewrite_section, tables};

pub use job::{Calls, Job, LOOP, RAYON, Rival, RivalKind};
pub use sweep::Sweep;
pub use values::Values;

#[global_allocator]
static ALLOCATOR: heap::Counting = heap::Counting;

/// One benchmark program.
pub struct Suite {
    /// The name of the program, of its section in the manual, and of its module in `benches/peers`.
    pub name: &'static str,
    /// Its workloads.
    pub workloads: &'static [Workload],
    /// Where its rivals come from, and so how it is reported.
    pub kind: SuiteKind,
}

/// What a suite compares.
#[derive(Clone, Copy)]
pub enum SuiteKind {
    /// Each workload at its usual size, beside the Python peers.
    Peers,
    /// Each workload at a range of sizes, beside Rust loops alone; or else these sweeps.
    Loops(&'static [Sweep]),
}

/// A job that can be made at any size.
pub struct Workload {
    /// Its name on the command line, in the tables, and for the peers.
    pub name: &'static str,
    /// The usual argument of `make`. The work is proportional to it.
    pub size: usize,
    /// Makes the data.
    pub make: fn(usize) -> Box<dyn Job>,
}

/// Lists functions that make a [`Job`], each with its usual size.
#[macro_export]
macro_rules! workloads {
    ($($module:ident::$name:ident($size:expr),)*) => {
        &[$($crate::Workload {
            name: stringify!($name),
            size: $size,
            make: |size| Box::new($module::$name(size)),
        }),*]
    };
}

impl Suite {
    /// Runs the suite as the command line says, and prints its tables.
    pub fn main(&self) -> ExitCode {
        match self.run() {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("{}: {error:#}", self.name);
                ExitCode::FAILURE
            }
        }
    }

    /// Checks each kernel against its Rust rivals, on data of this size.
    pub fn check(&self, size: usize) -> Result<()> {
        self.workloads.iter().try_for_each(|workload| {
            let checked: Result<Expected> = measure::check(&mut *(workload.make)(size));
            checked.map(drop).context(workload.name)
        })
    }

    fn run(&self) -> Result<()> {
        let Some(options) = options::Options::parse(self, std::env::args().skip(1))? else {
            println!("usage: {} {}", self.name, options::USAGE);
            return Ok(());
        };
        ensure!(
            !cfg!(debug_assertions),
            "build the benchmark with `--release`"
        );
        fused_kernel::__private::simd::Level::try_current()?;
        if !options.sweeps.is_empty() {
            return run_sweeps(&options);
        }
        let mut peers = (options.peers.then(|| Peers::on_cpu(self.name))).transpose()?;
        let (mut rows, mut growths) = (Vec::new(), Vec::new());
        for &workload in &options.workloads {
            eprintln!("{}", workload.name);
            let usual = [workload.size];
            for &size in options.sizes.as_deref().unwrap_or(&usual) {
                let row = measure::measure(workload, size, options.seconds, peers.as_mut());
                rows.push(row.context(workload.name)?);
            }
            if options.growth {
                growths.push(measure::growth(workload, options.seconds).context(workload.name)?);
            }
        }
        let machine = tables::machine(peers.as_ref().map(|peers| peers.versions.as_str()));
        let results = match self.kind {
            SuiteKind::Peers => report::beside_peers(&rows),
            SuiteKind::Loops(_) => report::by_size(&rows),
        };
        let text = machine + &results + &report::growth(&growths);
        print!("{text}");
        if options.write {
            rewrite_section("docs/performance.md", self.name, &text)?;
        }
        Ok(())
    }
}

/// Each sweep's own table goes to standard error, and their summary to standard output.
fn run_sweeps(options: &options::Options) -> Result<()> {
    let mut sweeps = Vec::new();
    for sweep in &options.sweeps {
        let rows = sweep.measure(options.seconds)?;
        eprint!("{}", sweep::details(&rows));
        sweeps.push(rows);
    }
    let text = tables::machine(None) + &sweep::summary(&sweeps);
    print!("{text}");
    if options.write {
        rewrite_section("docs/performance.md", "sweeps", &text)?;
    }
    Ok(())
}

/// Runs the closure with the instructions that `-C target-cpu=native` would let it use. Only code
/// that is inlined into it gains them.
#[inline(always)]
pub fn with_native_instructions<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        use fused_kernel::__private::simd::Level;

        #[target_feature(enable = "avx2,fma,f16c,bmi2")]
        fn avx2<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi2")]
        fn avx512<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        match Level::current() {
            // SAFETY: a level is current only if the processor has its instructions.
            Level::Avx512 => return unsafe { avx512(body) },
            // SAFETY: as above.
            Level::Avx2 => return unsafe { avx2(body) },
            _ => {}
        }
    }
    body()
}
