//! Runs compiled kernels beside their plain functions. The generated crate calls this.

mod argument;
mod array;
pub mod fixed;
mod panics;
mod plain;
mod sizes;
mod smooth;
mod trial;
mod values;

pub use array::Array;
pub use fused_random::{Addressing, Bits, Extent, Reduction, Role, Scalar};
pub use values::{Value, Values, next_field};

use fastrand::Rng;
use fused_kernel::__private::{Cpu, Strategy, Threads};
use fused_kernel::cuda::cudarc::driver::CudaStream;
use fused_test_driver::{Setting, TestDriver};
use sizes::Sizes;
use smooth::SmoothTrial;
use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use trial::Trial;

const TRIALS: u64 = 8;
/// Fewer, because each makes up to three calls.
const SMOOTH_TRIALS: u64 = 5;
/// Far beyond any kernel's time on a busy machine: one that takes this long is taken to hang.
const PATIENCE: Duration = Duration::from_secs(300);

/// A parameter or a result.
pub struct Operand {
    /// Its name.
    pub name: &'static str,
    /// What the kernel does with it.
    pub role: Role,
    /// Which part of it one run of the body sees.
    pub addressing: Addressing,
    /// The type of each scalar in an element, as the function sees it. Only a struct has several.
    pub scalars: &'static [Scalar],
    /// The same in the array.
    pub stored: &'static [Scalar],
    /// The axes that do not broadcast, less the fixed ones.
    pub core: &'static [Extent],
    /// The lengths of its fixed axes.
    pub fixed: &'static [usize],
    /// Whether it may be absent.
    pub is_optional: bool,
    /// Whether a scalar is passed for it.
    pub by_value: bool,
}

impl Operand {
    /// The type of each scalar of the array in turn, without end.
    fn stored_types(&self) -> impl Iterator<Item = Scalar> {
        self.stored.iter().copied().cycle()
    }

    fn has_floats(&self) -> bool {
        self.stored.iter().any(|ty| ty.float(0).is_some())
    }

    /// Whether it makes the kernel one over rows.
    fn is_row(&self) -> bool {
        self.addressing == Addressing::Broadcast && !self.core.is_empty()
    }
}

type Outcome = Result<(), fused_kernel::Error>;

/// One kernel.
pub struct Case {
    /// What it was made from.
    pub seed: u64,
    /// Its time grows as this power of a row's length.
    pub degree: u32,
    /// Whether its result depends on the order of a sum, so that only SIMD levels and layouts can
    /// be compared with each other.
    pub reorders: bool,
    /// Its parameters, then its results.
    pub operands: &'static [Operand],
    /// Calls the plain function, for the element with this index.
    pub plain: fn(&mut [Values], u64),
    /// `map_into`, on an array for each operand.
    pub map: Calls,
    /// `reduce_into` or `combine_into` over the first axis, on an array for each operand.
    pub reduce: Option<(Reduction, Calls)>,
    /// `vjp_into`, on an array for each operand, and then for each one's gradient or cotangent.
    pub vjp: Option<Calls>,
    /// `jvp_into`, on an array for each operand, and then for each one's tangent.
    pub jvp: Option<Calls>,
    /// The inputs that `jacobian` lists; and `jacobian_into`, on an array for each operand and then for each of those.
    pub jacobian: Option<(&'static [usize], Calls)>,
}

/// One of a kernel's calls, for each back end.
pub struct Calls {
    /// On the CPU.
    pub host: fn(Cpu<'static>, &mut [Array]) -> Outcome,
    /// On the GPU.
    pub device: fn(&Arc<CudaStream>, &mut [Array]) -> Outcome,
}

/// Where the kernels run.
struct Target {
    /// `cuda`, or a SIMD level.
    name: String,
    stream: Arc<CudaStream>,
    driver: Option<TestDriver>,
    strategy: Cell<Strategy>,
}

impl Target {
    fn call(&self, calls: &Calls, arrays: &mut [Array]) -> Outcome {
        match self.name == "cuda" {
            true => (calls.device)(&self.stream, arrays),
            false => (calls.host)(Cpu(Threads::Current, self.strategy.get()), arrays),
        }
    }
}

/// Gives a digest of the results, and the number of gradients that were compared.
fn check(case: &'static Case, target: &Target) -> Result<(u64, usize), String> {
    let (mut digest, mut gradients) = (DefaultHasher::new(), 0);
    // Every target gets the same values, in layouts of its own.
    let mut values = Rng::with_seed(!case.seed);
    let mut seed = DefaultHasher::new();
    // The order of a scatter's float additions may depend on the strides.
    let has_scatter = case.operands.iter().any(|it| it.role == Role::Summed);
    let is_layout_free = !(has_scatter && case.reorders);
    (case.seed, is_layout_free.then_some(&target.name)).hash(&mut seed);
    let mut layouts = Rng::with_seed(seed.finish());
    let is_smooth = case.vjp.is_some();
    for number in 0..if is_smooth { SMOOTH_TRIALS } else { TRIALS } {
        (target.driver).map(|driver| driver.set(Setting::Reverse, number % 2));
        // Every other call takes threads and small tiles, however little work it has.
        target
            .strategy
            .set([Strategy::ForceAllPaths, Strategy::Fast][number as usize % 2]);
        if !is_smooth {
            let sizes = Sizes::varied(case, &mut values);
            Trial::new(case, sizes, &mut values).check(target, &mut layouts, &mut digest)?;
        } else if let Some(trial) = SmoothTrial::new(case, &mut values) {
            gradients += trial.check(target, &mut layouts, &mut digest)?;
        }
    }
    // One call with enough elements for threads, at one SIMD level since the plain function is slow.
    let is_whole = |operand: &Operand| operand.addressing == Addressing::Whole;
    if !is_smooth && case.operands.iter().any(is_whole) && target.name == "avx2" {
        let trial = Trial::new(case, Sizes::large(case, &mut values), &mut values);
        trial.check(target, &mut layouts, &mut DefaultHasher::new())?;
    }
    Ok((digest.finish(), gradients))
}

/// Takes a target (`cuda`, or the SIMD level that the environment sets) and the number of cases to
/// pass over. Prints a line for each other case: a problem, or `ok`, a digest of its results and
/// the number of gradients that were compared.
pub fn main(cases: &[&'static Case]) {
    let [_, target, skipped] = &Vec::from_iter(std::env::args())[..] else {
        panic!("expected a target and a number")
    };
    let driver = (target != "cuda" || !std::env::var("REAL_GPU").is_ok_and(|value| value == "1"))
        .then(fused_test_driver::install);
    let stream = fused_kernel::cuda::stream(0).expect("there is a GPU");
    let target = Target {
        name: target.clone(),
        stream,
        driver,
        strategy: Cell::new(Strategy::Fast),
    };
    panics::install_hook();
    let (progress, watched) = mpsc::channel();
    std::thread::spawn(move || {
        loop {
            match watched.recv_timeout(PATIENCE) {
                Ok(()) => {}
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    eprintln!("it hangs");
                    std::process::exit(1);
                }
            }
        }
    });
    for case in &cases[skipped.parse().expect("a number")..] {
        match check(case, &target) {
            Ok((digest, gradients)) => println!("ok {digest:x} {gradients}"),
            Err(problem) => println!("{}", problem.replace('\n', " ")),
        }
        progress.send(()).expect("the watcher runs");
    }
}
