//! Runs a back end beside the plain function, and compares them.

mod elements;
mod mirror;
mod report;

use std::fmt;
use std::sync::Mutex;

use self::elements::{Scalar, Snapshot};
pub use self::mirror::mirror;
pub use self::report::Report;
use crate::abi::{KernelKind, Operand, Role};
use crate::backend::Backend;
use crate::buffer::Buffer;
use crate::call::{Arg, ArgKind, Call, HostMemory, Sealed};
use crate::cpu::Reference;
use crate::error::{Error, lock};
use crate::shape::{Usage, bind, standard_strides};

/// A back end that runs another one beside the plain function, and compares every output.
///
/// Its arrays are on the host, even if the other's are not. A call gives the other's results if
/// they agree, and [`Error::Mismatch`] with the worst element if not. Integers must be equal, and
/// both must fail at the same index or not at all. Gradients have no plain function, and are refused.
///
/// ```
/// use fused_kernel::{Checker, prelude::*};
///
/// #[fused_kernel]
/// fn softplus(x: f32) -> f32 {
///     x.exp().ln_1p()
/// }
///
/// let checker = Checker::new(Parallel).ulps(4);
/// softplus::on(&checker).map(&[-3.0, 0.5, 20.0])?;
/// println!("{}", checker.worst().unwrap());
/// # Ok::<(), fused_kernel::Error>(())
/// ```
pub struct Checker<B> {
    backend: B,
    tolerance: Tolerance,
    worst: Mutex<Option<Report>>,
}

enum Tolerance {
    Default,
    Ulps(u64),
    Custom(Box<dyn Fn(f64, f64) -> bool + Send + Sync>),
}

impl<B: Backend> Checker<B> {
    /// Allows floats to differ by 64 ULP (2 for `f16` and `bf16`): of the value itself or, since
    /// sums cancel, of the median size of that output.
    pub fn new(backend: B) -> Self {
        Self {
            backend,
            tolerance: Tolerance::Default,
            worst: Mutex::new(None),
        }
    }

    /// Allows floats to differ by this many ULP. With 0 they must have the same bits, or both be NaN.
    #[must_use]
    pub fn ulps(self, ulps: u64) -> Self {
        Self {
            tolerance: Tolerance::Ulps(ulps),
            ..self
        }
    }

    /// Allows floats to differ where `agree(kernel's, plain function's)` says so.
    #[must_use]
    pub fn compare(self, agree: impl Fn(f64, f64) -> bool + Send + Sync + 'static) -> Self {
        Self {
            tolerance: Tolerance::Custom(Box::new(agree)),
            ..self
        }
    }

    /// The worst element of the last call, whether or not it was allowed.
    pub fn worst(&self) -> Option<Report> {
        lock(&self.worst).clone()
    }
}

impl<B: fmt::Debug> fmt::Debug for Checker<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checker")
            .field("backend", &self.backend)
            .finish_non_exhaustive()
    }
}

impl<B: Backend> Sealed for &Checker<B> {}

impl<B: Backend> Backend for &Checker<B> {
    crate::__fused_kernel_host_arrays!();

    fn launch(self, mut call: Call<'_, '_, HostMemory>) -> Result<Vec<Buffer>, Error> {
        let mut worst = None;
        let result = check(&mut call, &self.tolerance, &mut worst, &|call| {
            mirror(self.backend, call)
        });
        *lock(&self.worst) = worst;
        result
    }

    fn preload(self, kernel: &'static crate::abi::Kernel) -> Result<(), Error> {
        self.backend.preload(kernel)
    }
}

type Launched = Result<Vec<Buffer>, Error>;

fn check(
    call: &mut Call<'_, '_, HostMemory>,
    tolerance: &Tolerance,
    worst: &mut Option<Report>,
    run: &dyn Fn(&mut Call<'_, '_, HostMemory>) -> Launched,
) -> Launched {
    let bound = bind(call)?;
    let before = snapshots(call.args, &[]);
    let (expected, plain) = run_plain(call);
    if let Err(error) = &plain
        && !matches!(error, Error::Failed { .. })
    {
        return Err(error.clone());
    }
    let launched = run(call);
    let (found, wanted) = (launched.as_ref().err(), plain.as_ref().err());
    compare_failures(call.kernel.name, found, wanted)?;
    // What a failing row or reduction leaves is unspecified.
    if launched.is_err()
        && (call.kernel.kind == KernelKind::Rows || bound.usages.contains(&Usage::Reduce))
    {
        return launched;
    }

    let found = snapshots(call.args, launched.as_deref().unwrap_or_default());
    let mut highest = None;
    for (position, (operand, _)) in call.pairs().enumerate() {
        let pair = found[position].as_ref().zip(expected[position].as_ref());
        let Some((found, expected)) = pair.filter(|_| operand.role != Role::In) else {
            continue;
        };
        let typical = match tolerance {
            Tolerance::Default => median_size(expected),
            _ => 0.0,
        };
        for scalar in 0..found.len() {
            let (found, expected) = (found.scalar(scalar), expected.scalar(scalar));
            let is_refused = !tolerance.allows(found, expected, typical);
            let badness = (is_refused, found.distance(expected));
            if highest.is_none_or(|(highest, _)| badness > highest) {
                highest = Some((badness, (position, scalar)));
            }
        }
    }
    let Some(((refused, _), (position, scalar))) = highest else {
        return launched;
    };
    let [found, expected] =
        [&found, &expected].map(|all| all[position].as_ref().expect("it was compared"));
    let report = worst.insert(Report::new(
        call, &bound, &before, position, scalar, found, expected,
    ));
    if refused {
        Err(Error::Mismatch(report.to_string()))
    } else {
        launched
    }
}

/// What each argument holds. Fresh ones are in `buffers`, if those are given.
fn snapshots(args: &[Arg<'_, HostMemory>], buffers: &[Buffer]) -> Vec<Option<Snapshot>> {
    let mut buffers = buffers.iter();
    let snapshot = |arg: &Arg<'_, HostMemory>| match arg.kind() {
        ArgKind::Absent => None,
        ArgKind::Fresh => buffers.next().map(|buffer| {
            let (first, shape) = (buffer.address(), buffer.shape());
            let strides = standard_strides(shape);
            // SAFETY: a call that succeeded has filled the buffer.
            let filled = unsafe { Arg::strided(ArgKind::Shared, arg.ty(), first, shape, &strides) };
            Snapshot::new(&filled)
        }),
        _ => Some(Snapshot::new(arg)),
    };
    args.iter().map(snapshot).collect()
}

/// Runs the plain function on copies of what the call writes, and gives what they then hold.
fn run_plain(call: &Call<'_, '_, HostMemory>) -> (Vec<Option<Snapshot>>, Launched) {
    let copy_if_written = |(operand, arg): (&Operand, &Arg<'_, HostMemory>)| {
        (operand.role != Role::In && arg.kind() == ArgKind::Unique)
            .then(|| (Snapshot::new(arg), standard_strides(arg.shape())))
    };
    let mut copies: Vec<_> = call.pairs().map(copy_if_written).collect();
    let mut args = Vec::new();
    for (arg, copy) in call.args.iter().zip(&mut copies) {
        let (ty, shape) = (arg.ty(), arg.shape());
        args.push(match copy {
            // SAFETY: the copy has the argument's shape, in standard layout, and is used only here.
            Some((copy, strides)) => unsafe {
                Arg::strided(ArgKind::Unique, ty, copy.address(), shape, strides)
            },
            // SAFETY: all that the call writes is replaced by a copy, so this is only read.
            None => unsafe { arg.alias() },
        });
    }
    let launched = Reference.launch(call.with_args(&mut args));
    let buffers = launched.as_deref().unwrap_or_default();
    (snapshots(&args, buffers), launched)
}

/// Checks that the kernel and the plain function fail at the same index, or that neither fails.
fn compare_failures(
    kernel: &str,
    found: Option<&Error>,
    expected: Option<&Error>,
) -> Result<(), Error> {
    let failure = |error: &Error| match error {
        Error::Failed { index, cause, .. } => Ok((*index, cause.clone())),
        other => Err(other.clone()),
    };
    let found = found.map(failure).transpose()?;
    let expected = expected.map(failure).transpose()?;
    let index = |failure: &Option<(usize, String)>| failure.as_ref().map(|(index, _)| *index);
    if let Some((at, cause)) = &expected
        && is_overflow(cause)
        && index(&found).is_none_or(|found| found >= *at)
    {
        return Err(Error::Overflow(format!(
            "kernel `{kernel}` overflows at index {at}, where the plain function panics in a debug build: {cause}"
        )));
    }
    if index(&found) == index(&expected) {
        return Ok(());
    }
    let [found, expected] = [found, expected].map(|failure| match failure {
        Some((index, cause)) => format!("fails at index {index} ({cause})"),
        None => "does not fail".to_owned(),
    });
    Err(Error::Mismatch(format!(
        "kernel `{kernel}` {found}, but the plain function {expected}"
    )))
}

/// Whether a release build would have wrapped. A division that overflows panics there too.
fn is_overflow(cause: &str) -> bool {
    cause.starts_with("attempt to")
        && cause.ends_with("with overflow")
        && !cause.contains("divide")
        && !cause.contains("remainder")
}

fn median_size(values: &Snapshot) -> f64 {
    let sizes = (0..values.len()).map(|position| values.scalar(position).to_f64().abs());
    let mut sizes: Vec<_> = sizes
        .filter(|size| size.is_finite() && *size != 0.0)
        .collect();
    let Some(last) = sizes.len().checked_sub(1) else {
        return 0.0;
    };
    *sizes.select_nth_unstable_by(last / 2, f64::total_cmp).1
}

impl Tolerance {
    fn allows(&self, found: Scalar, expected: Scalar, typical: f64) -> bool {
        let distance = found.distance(expected);
        let Some(epsilon) = found.epsilon().filter(|_| distance != 0) else {
            return distance == 0;
        };
        match self {
            Self::Default => {
                let ulps = if epsilon > f32::EPSILON.into() { 2 } else { 64 };
                distance <= ulps
                    || (found.to_f64() - expected.to_f64()).abs() <= ulps as f64 * epsilon * typical
            }
            Self::Ulps(ulps) => distance <= *ulps,
            Self::Custom(agree) => agree(found.to_f64(), expected.to_f64()),
        }
    }
}
