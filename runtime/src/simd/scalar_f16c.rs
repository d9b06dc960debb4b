//! [`scalar`](super::scalar) for the levels that convert an `f16` in one instruction.

use std::arch::x86_64::*;

pub use super::scalar::*;

#[inline]
#[target_feature(enable = "f16c")]
pub fn f16_to_f32(a: u32) -> f32 {
    _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128(a as i32)))
}

/// As [`f16_to_f32`], for a number that rustc will not put in a vector with others.
#[inline]
#[target_feature(enable = "f16c")]
pub fn lone_f16_to_f32(mut a: u32) -> f32 {
    // LLVM would load it into part of a vector register, and so wait for whatever last wrote the rest.
    #[cfg(not(miri))]
    // SAFETY: it is no instruction.
    unsafe {
        std::arch::asm!("/* {0:e} */", inout(reg) a, options(pure, nomem, nostack, preserves_flags));
    }
    f16_to_f32(a)
}

#[inline]
#[target_feature(enable = "f16c")]
pub fn f32_to_f16(a: f32) -> u32 {
    _mm_cvtsi128_si32(_mm_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm_set_ss(a))) as u32
}
