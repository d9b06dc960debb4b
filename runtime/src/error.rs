//! Why a call did not succeed.

use std::any::Any;
use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::abi::{FailureKind, Kernel};

/// Why a call did not succeed.
///
/// ```
/// use fused_kernel::{Error, prelude::*};
///
/// #[fused_kernel]
/// fn share(total: u32, people: u32) -> u32 {
///     total / people
/// }
///
/// assert!(matches!(share::map(12, &[3, 0, 0]), Err(Error::Failed { index: 1, .. })));
/// assert!(matches!(share::map(&[1, 2], &[1, 2, 3]), Err(Error::Shape(_))));
/// ```
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Shapes or axes do not fit. Nothing was written.
    #[error("{0}")]
    Shape(String),

    /// An argument is not one that the call can take. Nothing was written.
    #[error("{0}")]
    Argument(String),

    /// A rank or a size is past a limit, which the message names. Nothing was written.
    #[error("{0}")]
    Limit(String),

    /// A [`Checker`](crate::Checker) found that a kernel and its plain function disagree.
    #[error("{0}")]
    Mismatch(String),

    /// A [`Checker`](crate::Checker) could not compare: an integer overflowed, which wraps in a
    /// kernel but panics in the plain function of a debug build.
    #[error("{0}")]
    Overflow(String),

    /// A variable has no gradient, since no recorded call leads from it to a root.
    #[error("the variable was not reached: no recorded call leads from it to a root")]
    NotReached,

    /// Memory could not be allocated.
    #[error("cannot allocate {bytes} bytes")]
    #[non_exhaustive]
    OutOfMemory {
        /// The size that was asked for.
        bytes: usize,
    },

    /// There is no driver, no such GPU, or no code for it: the message says which, and what to do.
    /// Nothing was written, and the CPU back ends still work.
    #[error("{0}")]
    NoGpu(String),

    /// The CUDA driver reported an error, which may be that of earlier work in the context.
    #[error("{0}")]
    Driver(String),

    /// The plain function would have panicked. The other elements were computed.
    #[error("kernel `{kernel}` failed at index {index}: {cause}{}", place(file, *line))]
    #[non_exhaustive]
    Failed {
        /// The kernel's name.
        kernel: &'static str,
        /// What the panic would have said.
        cause: String,
        /// The source file of the operation that failed.
        file: &'static str,
        /// The line in that file. It is 0 where [`Reference`](crate::Reference) cannot tell.
        line: u32,
        /// The lowest row-major index, in the broadcast shape, of an element or row that failed.
        index: usize,
        #[doc(hidden)]
        kind: FailureKind,
    },
}

/// For `into_dimensionality` on a result, and for views of flat memory.
impl From<ndarray::ShapeError> for Error {
    fn from(error: ndarray::ShapeError) -> Self {
        Self::Shape(error.to_string())
    }
}

fn place(file: &str, line: u32) -> String {
    if line == 0 {
        String::new()
    } else {
        format!(" ({file}:{line})")
    }
}

/// Locks a mutex whose data stays valid if a thread panics while it holds the lock.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What a panic said, if its payload is text.
pub(crate) fn panic_message(payload: &(dyn Any + Send)) -> Option<&str> {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    owned.or(payload.downcast_ref::<&str>().copied())
}

impl Kernel {
    /// An error of this class, whose message names the kernel.
    #[cold]
    pub(crate) fn error(&self, class: fn(String) -> Error, message: impl Display) -> Error {
        class(format!("kernel `{}`: {message}", self.name))
    }
}

impl Error {
    /// The same error, for a call that was a piece of a larger one and started at this index.
    pub(crate) fn later_by(mut self, start: usize) -> Self {
        if let Self::Failed { index, .. } = &mut self {
            *index += start;
        }
        self
    }

    /// The error for the failure with this code, which is not zero.
    pub(crate) fn failed(kernel: &Kernel, code: u32, index: usize) -> Self {
        let failure = &kernel.failures[code as usize - 1];
        Self::Failed {
            kernel: kernel.name,
            cause: failure.cause.to_owned(),
            file: failure.file,
            line: failure.line,
            index,
            kind: failure.kind,
        }
    }
}
