//! x86-64-v3: AVX2, FMA and F16C, with 8 lanes a register.

mod register;

pub use super::scalar_f16c as scalar;

width!(avx2 x1 1 [0]);
width!(avx2 x2 2 [0 1]);
width!(avx2 x4 4 [0 1 2 3]);
