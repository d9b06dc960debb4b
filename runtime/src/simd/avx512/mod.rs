//! x86-64-v4: AVX-512 F, BW, CD, DQ and VL, with 16 lanes a register.

mod register;

pub use super::scalar_f16c as scalar;

width!(avx512 x1 1 [0]);
width!(avx512 x2 2 [0 1]);
width!(avx512 x4 4 [0 1 2 3]);
