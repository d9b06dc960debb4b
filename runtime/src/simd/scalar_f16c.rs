//! [`scalar`](super::scalar) for the levels that convert an `f16` in one instruction.

use std::arch::x86_64::*;

pub use super::scalar::*;

#[inline]
#[target_feature(enable = "f16c")]
pub fn f16_to_f32(a: u32) -> f32 {
    _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128(a as i32)))
}

#[inline]
#[target_feature(enable = "f16c")]
pub fn f32_to_f16(a: f32) -> u32 {
    _mm_cvtsi128_si32(_mm_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm_set_ss(a))) as u32
}
