//! The tape: what it records, what backward runs, and what it keeps in memory.

mod arrays;
mod backward;
#[path = "../gradients/differences.rs"]
mod differences;
#[cfg(feature = "cuda")]
mod gpu;
mod kernels;
mod memory;
mod programs;
mod refusals;

use fused_kernel::ndarray::{ArrayD, aview1};

fn vector<T: Clone>(values: &[T]) -> ArrayD<T> {
    aview1(values).to_owned().into_dyn()
}
