//! Write a numeric function once in plain Rust; run it as threaded SIMD code and as CUDA.

mod abi;

/// What generated code needs. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::abi::*;
}
