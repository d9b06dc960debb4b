//! Checks kernels in the compiler's IR interpreter, which takes milliseconds and no rustc.

mod file;
mod forward;
mod gradient;
mod trial;

use crate::Family;
use fastrand::Rng;
pub use file::kernels_in;
use fused_kernel_compiler::testing::Variant;
use fused_kernel_compiler::with_large_stack;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::{fmt, panic, thread};
pub use trial::Inputs;
use trial::Trial;

/// How many sets of arguments each kernel gets.
const TRIALS: usize = 4;

/// What the interpreter found, and how much it checked.
#[derive(Default)]
pub struct Tally {
    /// The kernels that compiled.
    pub compiled: usize,
    /// How many kernels were refused with each message, and the first case in full.
    pub refusals: BTreeMap<String, (usize, String)>,
    /// The runs of a final function whose outputs were compared with the front end's.
    pub values: usize,
    /// The gradients that were not zero and agreed with finite differences.
    pub gradients: usize,
    /// The comparisons of forward mode with reverse mode.
    pub modes: usize,
    /// The comparisons left out, for a kink, a jump, large values or too many steps.
    pub skipped: usize,
    /// The seed of each kernel that went wrong, and what happened.
    pub findings: BTreeMap<u64, String>,
}

impl Family {
    /// Checks the kernels with these seeds, on every core.
    pub fn interpret(self, seeds: Range<u64>) -> Tally {
        let seeds = Mutex::new(seeds);
        let next = || seeds.lock().expect("no thread panics").next();
        let work = || {
            let mut tally = Tally::default();
            while let Some(seed) = next() {
                let program = self.program(seed);
                let reorders = program.reorders;
                let inputs = match self.is_smooth() {
                    true => Inputs::Modest,
                    false => Inputs::Awkward { reorders },
                };
                tally.check(&program.source(), inputs, seed);
                // Otherwise the text of every kernel is kept.
                proc_macro2::extra::invalidate_current_thread_spans();
            }
            tally
        };
        let cores = thread::available_parallelism().map_or(1, usize::from);
        thread::scope(|scope| {
            let threads =
                Vec::from_iter((0..cores).map(|_| scope.spawn(|| with_large_stack(work))));
            let mut total = Tally::default();
            for thread in threads {
                total.merge(thread.join().expect("panics are caught"));
            }
            total
        })
    }
}

impl Tally {
    /// Checks the last kernel in `source`, on arguments drawn from `seed`.
    pub fn check(&mut self, source: &str, inputs: Inputs, seed: u64) {
        self.check_often(source, inputs, seed, 1);
    }

    /// As [`Self::check`], with so many times the usual number of arguments.
    pub fn check_often(&mut self, source: &str, inputs: Inputs, seed: u64, times: usize) {
        let check = panic::AssertUnwindSafe(|| self.try_check(source, inputs, seed, times));
        let outcome = panic::catch_unwind(check).unwrap_or_else(|payload| {
            let message = payload.downcast_ref::<String>();
            Err(format!("a panic: {}", message.map_or("", String::as_str)))
        });
        if let Err(problem) = outcome {
            self.findings.insert(seed, problem);
        }
    }

    fn try_check(
        &mut self,
        source: &str,
        inputs: Inputs,
        seed: u64,
        times: usize,
    ) -> Result<(), String> {
        Variant::use_tiny_storage(seed % 2 == 1);
        let variants = match Variant::compile(source) {
            Ok(variants) => variants,
            Err(error) => {
                // Names would make each message unique.
                let full = error.to_string();
                let words = full.lines().next().unwrap_or_default().split('`');
                let message = Vec::from_iter(words.step_by(2)).join("_");
                let line = error.span().start().line;
                let first = || (0, format!("seed {seed}, line {line}: {full}"));
                self.refusals.entry(message).or_insert_with(first).0 += 1;
                return Ok(());
            }
        };
        self.compiled += 1;
        let rng = &mut Rng::with_seed(!seed);
        for variant in &variants {
            for number in (0..TRIALS * times).map(|number| number % TRIALS) {
                let Some(trial) = Trial::new(variant, inputs, number, rng) else {
                    continue;
                };
                forward::check(&trial, rng, self)
                    .and_then(|()| gradient::check(&trial, rng, self))
                    .map_err(|problem| format!("{problem}; {trial}"))?;
            }
        }
        Ok(())
    }

    /// Adds another's counts and findings.
    pub fn merge(&mut self, other: Self) {
        self.compiled += other.compiled;
        self.values += other.values;
        self.gradients += other.gradients;
        self.modes += other.modes;
        self.skipped += other.skipped;
        self.findings.extend(other.findings);
        for (message, (count, first)) in other.refusals {
            self.refusals.entry(message).or_insert((0, first)).0 += count;
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} kernels compiled, {} refused; compared {} results, {} gradients and {} pairs of modes, skipped {}; {} findings",
            self.compiled,
            self.refusals.values().map(|it| it.0).sum::<usize>(),
            self.values,
            self.gradients,
            self.modes,
            self.skipped,
            self.findings.len()
        )
    }
}
