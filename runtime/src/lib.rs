//! Write a numeric function once in plain Rust; run it as threaded SIMD code and as CUDA.

// The tape's own kernels name this crate as a user's do.
extern crate self as fused_kernel;

mod abi;
mod args;
mod backend;
mod call;
mod checker;
mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
mod element;
mod error;
mod export;
mod library;
pub mod math;
mod random;
mod reduction;
mod rng;
mod shape;
mod simd;
mod support;
pub mod tape;

pub use fused_kernel_macros::{fused_fn, fused_kernel};
pub use {half, ndarray, num_complex, rayon};

pub use crate::args::{
    Absent, Chunk, ChunkMut, Data, DataMut, Gradients, Input, Inputs, OptionalInput,
    OptionalOutput, Output, Outputs,
};
pub use crate::backend::{ArrayMemory, Backend, HostMemory, Memory, Target, Variant};
pub use crate::checker::{Checker, Report};
pub use crate::cpu::{Parallel, Reference, Serial};
pub use crate::element::{Element, Full};
pub use crate::error::Error;
#[cfg(feature = "numpy")]
pub use crate::export::numpy;
pub use crate::random::{Generator, IntoSeed, Seed};
pub use crate::reduction::{Axes, Reduction};
pub use crate::rng::Rng;

/// The names that kernels and their callers use.
pub mod prelude {
    pub use half::{bf16, f16};
    pub use ndarray::{ArrayView2, ArrayViewMut2};
    pub use num_complex::Complex;

    pub use crate::Reduction::{Max, Mean, Min, Prod, Sum};
    #[cfg(feature = "cuda")]
    pub use crate::cuda::{DeviceArray, DeviceView, DeviceViewMut};
    pub use crate::math::{
        erf, erfc, floor_div, floor_mod, lgamma, maximum, minimum, relu, rsqrt, sigmoid, sign,
    };
    pub use crate::{
        Absent, Backend, Chunk, ChunkMut, Full, Generator, Parallel, Reference, Rng, Seed, Serial,
        fused_fn, fused_kernel,
    };
}

/// What generated code needs. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::__fused_kernel_host_arrays as host_arrays;
    pub use crate::abi::*;
    pub use fused_kernel_macros::resume;

    /// What is the same in every kernel.
    pub mod support {
        pub use crate::support::*;
    }

    pub use crate::simd::per_level;

    /// The scalar forms of what kernels inline.
    pub mod library {
        pub use crate::library::*;
    }

    /// The operations that generated code is written in.
    pub mod simd {
        pub use crate::simd::*;
    }

    pub use crate::backend::{Results, Sealed, launch};
    pub use crate::call::{Arg, Call, Op, Place};
    pub use crate::checker::mirror;
    pub use crate::cpu::{Buffer, Cpu, Threads};
    pub use crate::element::{Kind, WithElement};
    pub use crate::export::c::CExport;
    pub use crate::export::{Described, Description};
}
