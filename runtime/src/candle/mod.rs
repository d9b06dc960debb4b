//! Kernels on candle's tensors. The crate `fused-kernel-candle` re-exports this module.
//!
//! It is here because only this crate can convert its [`Error`] to candle's.

mod args;
mod backward;
mod call;
#[cfg(feature = "cuda")]
mod gpu;
mod graph;
mod host;
mod launch;
mod locks;
mod programs;
mod record;
mod reductions;
mod target;
mod types;

pub use candle_core;

#[doc(hidden)]
pub use self::args::AnyType;
#[doc(hidden)]
pub use self::programs::Programs;
#[doc(hidden)]
pub use self::target::{OnTensors, TensorTarget, Variants};
use crate::error::Error;

/// Runs a kernel's calls on candle's tensors, on the device where those are: `k::on(Candle).map(&x, 2.0)`.
///
/// The tensors' types pick among the kernel's `types(..)` and `storage(..)`, and nothing is copied.
/// `Tensor::backward` goes through a kernel that has `grad`, and fails at one that has not.
///
/// A call with no tensor runs on the CPU. To choose its device, pass a `&Device` in place of `Candle`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Candle;

impl From<Error> for candle_core::Error {
    fn from(error: Error) -> Self {
        Self::wrap(error)
    }
}

/// For candle's small operations within a call, which only a device can make fail.
fn device_error(error: candle_core::Error) -> Error {
    Error::Driver(format!("candle reported: {error}"))
}
