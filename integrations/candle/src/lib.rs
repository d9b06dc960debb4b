//! Runs the kernels of [`fused_kernel`] on candle's tensors, with their gradients.
//!
//! ```
//! use fused_kernel::prelude::*;
//! use fused_kernel_candle::Candle;
//! use fused_kernel_candle::candle_core::{Device, Var};
//!
//! #[fused_kernel(grad)]
//! fn scaled_square(x: f32, by: f32) -> f32 {
//!     by * x * x
//! }
//!
//! let x = Var::new(&[1f32, 2.0], &Device::Cpu)?;
//! let y = scaled_square::on(Candle).map(&x, 10.0)?;
//! assert_eq!(y.to_vec1::<f32>()?, [10.0, 40.0]);
//! assert_eq!(y.backward()?.get(&x).unwrap().to_vec1::<f32>()?, [20.0, 40.0]);
//! # Ok::<(), fused_kernel_candle::candle_core::Error>(())
//! ```
//!
//! For tensors on a GPU, turn on the `cuda` features of both `fused-kernel` and `candle-core`.
//! The manual's page is `docs/candle.md` in the source.

pub use fused_kernel::candle::{Candle, candle_core};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/candle.md")]
struct Manual;
