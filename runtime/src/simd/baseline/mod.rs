//! What every CPU of the target has: SSE2, NEON, SIMD128 or scalar code, with 4 lanes a register.

mod register;

pub use super::scalar;

width!(baseline x1 1 [0]);
#[cfg(target_arch = "aarch64")]
width!(baseline x2 2 [0 1]);
#[cfg(target_arch = "aarch64")]
width!(baseline x4 4 [0 1 2 3]);

// Except on AArch64, this level seldom runs, and interleaving would only lengthen users' builds.
#[cfg(not(target_arch = "aarch64"))]
pub use {x1 as x2, x1 as x4};
