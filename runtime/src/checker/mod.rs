//! Runs a back end beside the plain function, and compares them.

mod compare;
mod elements;
mod mirror;
mod replay;
mod report;

use std::any::TypeId;
use std::fmt;
use std::sync::Mutex;

use self::compare::{Comparison, Tolerance};
use self::elements::Snapshot;
pub use self::mirror::mirror;
use self::replay::Replay;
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
/// Where several elements store to one place of a shared output, a GPU may keep any one of their values.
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

impl<B: Backend> Checker<B> {
    /// Allows floats to differ by 64 ULP (2 for `f16` and `bf16`): of the value itself or, since
    /// sums cancel, of the median size of that output. A shared output that is added to may also
    /// differ by what another order of its terms could change.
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
        let comparison = Comparison {
            tolerance: &self.tolerance,
            is_unordered: TypeId::of::<B::Memory>() != TypeId::of::<HostMemory>(),
        };
        let result = check(&mut call, &comparison, &mut worst, &|call| {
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
    comparison: &Comparison<'_>,
    worst: &mut Option<Report>,
    run: &dyn Fn(&mut Call<'_, '_, HostMemory>) -> Launched,
) -> Launched {
    let bound = bind(call)?;
    let before = snapshots(call, &[]);
    let (expected, plain) = run_plain(call);
    if let Err(error) = &plain
        && !matches!(error, Error::Failed { .. })
    {
        return Err(error.clone());
    }
    let launched = run(call);
    let (found, wanted) = (launched.as_ref().err(), plain.as_ref().err());
    compare_failures(call.kernel.name, found, wanted)?;
    // What a failing row or reduction leaves is unspecified, and so is a shared output.
    let is_rows = call.kernel.kind == KernelKind::Rows;
    if launched.is_err() && (is_rows || bound.usages.contains(&Usage::Reduce)) {
        return launched;
    }

    let found = snapshots(call, launched.as_deref().unwrap_or_default());
    let replay = Replay {
        call,
        bound: &bound,
        before: &before,
        expected: &expected,
    };
    let mut highest = None;
    for (position, (operand, _)) in call.pairs().enumerate() {
        let is_specified = match operand.role {
            Role::In => false,
            Role::Shared(_) => launched.is_ok(),
            _ => true,
        };
        if let (Some(found), Some(expected), true) =
            (&found[position], &expected[position], is_specified)
            && let Some((badness, scalar)) = comparison.worst(&replay, position, [found, expected])
            && highest.is_none_or(|(highest, _)| badness > highest)
        {
            highest = Some((badness, (position, scalar)));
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
fn snapshots(call: &Call<'_, '_, HostMemory>, buffers: &[Buffer]) -> Vec<Option<Snapshot>> {
    let mut buffers = buffers.iter();
    let snapshot = |(operand, arg): (&Operand, &Arg<'_, HostMemory>)| match arg.kind() {
        ArgKind::Absent | ArgKind::Index => None,
        ArgKind::Fresh => buffers.next().map(|buffer| {
            let (first, shape) = (buffer.address(), buffer.shape());
            let strides = standard_strides(shape);
            // SAFETY: a call that succeeded has filled the buffer.
            let filled = unsafe { Arg::strided(ArgKind::Shared, arg.ty(), first, shape, &strides) };
            Snapshot::new(&filled, operand)
        }),
        _ => Some(Snapshot::new(arg, operand)),
    };
    call.pairs().map(snapshot).collect()
}

/// Runs the plain function on copies of what the call writes, and gives what they then hold.
fn run_plain(call: &Call<'_, '_, HostMemory>) -> (Vec<Option<Snapshot>>, Launched) {
    let copy_if_written = |(operand, arg): (&Operand, &Arg<'_, HostMemory>)| {
        (operand.role != Role::In && arg.kind() == ArgKind::Unique)
            .then(|| (Snapshot::new(arg, operand), standard_strides(arg.shape())))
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
    (snapshots(&call.with_args(&mut args), buffers), launched)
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
