//! Write a numeric function once in plain Rust; run it as threaded SIMD code and as CUDA.
//!
//! ```
//! use fused_kernel::ndarray::array;
//! use fused_kernel::prelude::*;
//!
//! #[fused_kernel]
//! fn swiglu(gate: f32, up: f32) -> f32 {
//!     gate * sigmoid(gate) * up
//! }
//!
//! let y = swiglu::map(&array![[0.5, -1.0], [2.0, 3.0]], &[1.0, 2.0])?;
//! assert_eq!(y[[1, 1]], swiglu(3.0, 2.0));
//! # Ok::<(), fused_kernel::Error>(())
//! ```
//!
//! [`macro@fused_kernel`] lists the options and the calls, [`Backend`] says where a call runs, and
//! [`tape`] chains gradients. The manual is in the `docs` folder of the source.
//!
//! | Feature | Adds |
//! |---|---|
//! | `candle` | the module `candle`, which `fused-kernel-candle` re-exports |
//! | `cuda` | the module `cuda`, which launches what `fused-kernel-build` compiled |
//! | `numpy` | the module `numpy`, which exports kernels as ufuncs |
//! | `python` | the module `python`, which exports kernels as functions on NumPy's, PyTorch's and any other DLPack arrays |

// The tape's own kernels name this crate as a user's do.
extern crate self as fused_kernel;

mod abi;
mod args;
mod backend;
mod buffer;
mod call;
#[cfg(feature = "candle")]
pub mod candle;
mod checker;
mod combine;
mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
mod error;
mod export;
mod library;
pub mod math;
mod rng;
mod shape;
mod simd;
mod support;
pub mod tape;

/// Lets kernels see a struct, an enum, a constant, a type alias, or everything in an inline module.
///
/// Methods, operators and traits need such a module. In it, `#[fused] use path;` imports a marked item
/// from outside, and `#[fused(skip)]` hides an item from kernels. A struct gets `repr(C)`, and an enum
/// without fields an integer `repr`, unless it has one. Write `#[derive(..)]` below this attribute.
///
/// ```
/// use fused_kernel::{fused, prelude::*};
///
/// #[fused]
/// #[derive(Clone, Copy)]
/// struct Line {
///     slope: f32,
///     offset: f32,
/// }
///
/// #[fused_kernel]
/// fn height(x: f32, line: Line) -> f32 {
///     line.slope * x + line.offset
/// }
///
/// assert_eq!(height::map(&[3.0], Line { slope: 2.0, offset: 1.0 })?[0], 7.0);
/// # Ok::<(), fused_kernel::Error>(())
/// ```
pub use fused_kernel_macros::fused;
/// Marks a function that kernels may call, from any module.
///
/// | Option | Effect |
/// |---|---|
/// | `types(Real = [f32, f64])` | one helper for each listed type |
/// | `opaque`, `cuda = "…"` | any Rust on the CPU, called for each element, and your CUDA C on the GPU |
/// | `vjp = path` | another helper gives its derivative |
/// | `crate = path` | the path of this crate, if it is renamed or re-exported |
///
/// ```
/// use fused_kernel::prelude::*;
///
/// #[fused_fn]
/// fn square(x: f32) -> f32 {
///     x * x
/// }
///
/// #[fused_kernel]
/// fn distance(x: f32, y: f32) -> f32 {
///     (square(x) + square(y)).sqrt()
/// }
///
/// assert_eq!(distance::map(&[3.0], 4.0)?[0], 5.0);
/// # Ok::<(), fused_kernel::Error>(())
/// ```
pub use fused_kernel_macros::fused_fn;
/// Compiles a function into a kernel, which runs on whole arrays as SIMD code and as CUDA.
///
/// The function stays callable, and gets a type of its own name with the calls `map`, `map_into`,
/// `update` and `on`. Each parameter `T` takes a scalar or an array, which broadcast as in NumPy.
/// A `&mut T` is updated in place, a `&[T]` is a row along the last axis, and an `#[out] &mut [T]`
/// is an output row.
///
/// | Option | Effect |
/// |---|---|
/// | `types(Real = [f32, f64])` | one kernel for each listed type, chosen by the arguments |
/// | `consts(K = [2, 4, 8])` | one kernel for each value of a const parameter, called as `k::<4>::map` |
/// | `storage(f16, bf16)` | `f32` arrays may also be stored narrow |
/// | `reduce` | adds `reduce` and `reduce_into` |
/// | `combine = helper` | adds `combine` and `combine_into`, which reduce by that helper |
/// | `grad`, `grad(x, w)` | adds `vjp`, `vjp_into` and `vjp_add_into` |
/// | `fast_math` | trades equal bits for speed |
/// | `crate = path` | the path of this crate, if it is renamed or re-exported |
///
/// ```
/// use fused_kernel::prelude::*;
///
/// #[fused_kernel(grad, reduce)]
/// fn miss(guess: f32, truth: f32) -> f32 {
///     (guess - truth).powi(2)
/// }
///
/// let (guesses, mut misses) = ([1.0, 4.0], [0.0; 2]);
/// miss::map_into(&guesses, 2.0, &mut misses)?;
/// assert_eq!(misses, [1.0, 4.0]);
/// assert_eq!(miss::on(Serial).reduce(Sum, .., &guesses, 2.0)?, 5.0);
/// let (by_guess, _) = miss::vjp(&guesses, 2.0, 1.0)?;
/// assert_eq!(by_guess[1], 4.0);
/// # Ok::<(), fused_kernel::Error>(())
/// ```
pub use fused_kernel_macros::fused_kernel;
pub use {half, ndarray, num_complex, rayon};

pub use crate::args::{Absent, Chunk, ChunkMut};
pub use crate::backend::Backend;
pub use crate::call::{Element, Full, Generator, HostMemory, Reduction, Seed};
pub use crate::checker::{Checker, Report};
pub use crate::cpu::{Parallel, Reference, Serial};
pub use crate::error::Error;
#[cfg(feature = "numpy")]
pub use crate::export::numpy;
#[cfg(feature = "python")]
pub use crate::export::python;
pub use crate::rng::Rng;

/// The traits in the signatures of a kernel's calls. Name them to write generic code.
///
/// They are not for other crates to implement: their hidden items may change in any release.
pub mod bounds {
    pub use crate::args::{
        ArrayMemory, Data, DataMut, Destination, Gradients, IndexShape, Input, Inputs,
        OptionalInput, OptionalOutput, Output, Outputs, Readable, SharedOutput, Split, SplitMut,
        Writable,
    };
    pub use crate::backend::{Axes, Target, Variant};
    pub use crate::call::{IntoSeed, Memory, Storable};
}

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

/// What generated code needs. It is not part of the API, and may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::__fused_kernel_fused_type as fused_type;
    pub use crate::__fused_kernel_host_arrays as host_arrays;
    pub use crate::__fused_kernel_tensor_calls as tensor_calls;
    pub use crate::abi::*;
    pub use fused_kernel_macros::{discard, nothing, resume, tape_kernels, unfetched};
    pub use num_traits;

    /// What is the same in every kernel.
    pub mod support {
        pub use crate::combine::CombineOption;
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

    pub use crate::backend::{AnyTarget, Results, launch};
    pub use crate::buffer::Buffer;
    pub use crate::call::{Arg, ByValue, Call, CallKind, Fused, Ranges, Sealed};
    pub use crate::checker::mirror;
    pub use crate::cpu::{Cpu, Strategy, Threads};
    pub use crate::export::c::CExport;
    pub use crate::export::{Described, Description};
    #[cfg(feature = "cuda")]
    pub use crate::tape::kernels::{tape_variants, use_tape_kernels};
}
