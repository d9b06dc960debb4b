//! Every operation on plain numbers. Generated code uses these for uniform values, and each SIMD level must
//! give their bits in every lane.

use pastey::paste;

use crate::abi::DType;

macro_rules! always_inlined {
    ($($function:item)*) => { $(#[inline(always)] $function)* };
}

macro_rules! numbers {
    ($($t:ident)*) => {$(paste! { always_inlined! {
        pub fn [<splat_ $t>](a: $t) -> $t { a }
        pub fn [<eq_ $t>](a: $t, b: $t) -> bool { a == b }
        pub fn [<ne_ $t>](a: $t, b: $t) -> bool { a != b }
        pub fn [<lt_ $t>](a: $t, b: $t) -> bool { a < b }
        pub fn [<le_ $t>](a: $t, b: $t) -> bool { a <= b }
        pub fn [<select_ $t>](mask: bool, a: $t, b: $t) -> $t {
            // Without the hint, LLVM turns the step of a binary search into a branch.
            std::hint::select_unpredictable(mask, a, b)
        }
        /// Any index is safe; past the table the result is unspecified.
        pub fn [<lookup_ $t>]<const N: usize>(table: &[$t; N], index: u32) -> $t {
            if (index as usize) < N { table[index as usize] } else { 0 as $t }
        }
    }})*};
}
numbers!(f32 f64 i32 u32 i64 u64);

macro_rules! floats {
    ($($t:ident $bits:ident),*) => {$(paste! { always_inlined! {
        pub fn [<add_ $t>](a: $t, b: $t) -> $t { a + b }
        pub fn [<sub_ $t>](a: $t, b: $t) -> $t { a - b }
        pub fn [<mul_ $t>](a: $t, b: $t) -> $t { a * b }
        pub fn [<div_ $t>](a: $t, b: $t) -> $t { a / b }
        pub fn [<neg_ $t>](a: $t) -> $t { -a }
        pub fn [<abs_ $t>](a: $t) -> $t { a.abs() }
        pub fn [<sqrt_ $t>](a: $t) -> $t { a.sqrt() }
        pub fn [<floor_ $t>](a: $t) -> $t { a.floor() }
        pub fn [<ceil_ $t>](a: $t) -> $t { a.ceil() }
        pub fn [<trunc_ $t>](a: $t) -> $t { a.trunc() }
        pub fn [<round_ties_even_ $t>](a: $t) -> $t { a.round_ties_even() }
        pub fn [<copysign_ $t>](a: $t, b: $t) -> $t { a.copysign(b) }
        pub fn [<to_bits_ $t>](a: $t) -> $bits { a.to_bits() }
        pub fn [<from_bits_ $t>](a: $bits) -> $t { $t::from_bits(a) }
        pub fn [<keep_ $t>](mask: bool, a: $t) -> $t { if mask { a } else { 0.0 } }
        pub fn [<select_lt_ $t>](a: $t, b: $t) -> $t { if a < b { a } else { b } }
        pub fn [<select_gt_ $t>](a: $t, b: $t) -> $t { if a > b { a } else { b } }
        /// A NaN loses, and -0 is below +0.
        pub fn [<min_ $t>](a: $t, b: $t) -> $t {
            if a < b || b.is_nan() || (a == b && a.is_sign_negative()) { a } else { b }
        }
        /// A NaN loses, and +0 is above -0.
        pub fn [<max_ $t>](a: $t, b: $t) -> $t {
            if a > b || b.is_nan() || (a == b && a.is_sign_positive()) { a } else { b }
        }
        /// As `min` and `max`, but cheaper on some levels: `total` must not be a signalling NaN. The result is never one.
        pub fn [<running_min_ $t>](total: $t, b: $t) -> $t { [<min_ $t>](total, b) }
        pub fn [<running_max_ $t>](total: $t, b: $t) -> $t { [<max_ $t>](total, b) }
    }})*};
}
floats!(f32 u32, f64 u64);

float_parts!(baseline f32 f32 u32);
float_parts!(baseline f64 f64 u64);

macro_rules! integers {
    ($($t:ident)*) => {$(paste! { always_inlined! {
        pub fn [<add_ $t>](a: $t, b: $t) -> $t { a.wrapping_add(b) }
        pub fn [<sub_ $t>](a: $t, b: $t) -> $t { a.wrapping_sub(b) }
        pub fn [<mul_ $t>](a: $t, b: $t) -> $t { a.wrapping_mul(b) }
        /// Unspecified for a zero divisor.
        pub fn [<div_ $t>](a: $t, b: $t) -> $t { if b == 0 { 0 } else { a.wrapping_div(b) } }
        /// Unspecified for a zero divisor.
        pub fn [<rem_ $t>](a: $t, b: $t) -> $t { if b == 0 { a } else { a.wrapping_rem(b) } }
        pub fn [<neg_ $t>](a: $t) -> $t { a.wrapping_neg() }
        pub fn [<min_ $t>](a: $t, b: $t) -> $t { a.min(b) }
        pub fn [<max_ $t>](a: $t, b: $t) -> $t { a.max(b) }
        /// Shifts are unspecified for a count that is not below the width.
        pub fn [<shl_ $t>](a: $t, count: $t) -> $t { a.wrapping_shl(count as u32) }
        pub fn [<shr_ $t>](a: $t, count: $t) -> $t { a.wrapping_shr(count as u32) }
        pub fn [<shl_by_ $t>](a: $t, count: u32) -> $t { a.wrapping_shl(count) }
        pub fn [<shr_by_ $t>](a: $t, count: u32) -> $t { a.wrapping_shr(count) }
    }})*};
}
integers!(i32 u32 i64 u64);

macro_rules! logic {
    ($($t:ident)*) => {$(paste! { always_inlined! {
        pub fn [<and_ $t>](a: $t, b: $t) -> $t { a & b }
        pub fn [<or_ $t>](a: $t, b: $t) -> $t { a | b }
        pub fn [<xor_ $t>](a: $t, b: $t) -> $t { a ^ b }
        pub fn [<not_ $t>](a: $t) -> $t { !a }
    }})*};
}
logic!(i32 u32 i64 u64 bool);

macro_rules! casts {
    ($($from:ident: $($to:ident)*;)*) => {$($(paste! { always_inlined! {
        pub fn [<cast_ $from _ $to>](a: $from) -> $to { a as $to }
    }})*)*};
}
casts! {
    f32: f64 i32 u32 i64 u64;
    f64: f32 i32 u32 i64 u64;
    i32: f32 f64 u32 i64 u64;
    u32: f32 f64 i32 i64 u64;
    i64: f32 f64 i32 u32 u64;
    u64: f32 f64 i32 u32 i64;
}

always_inlined! {
    pub fn mul_add_f32(a: f32, b: f32, c: f32) -> f32 {
        // WebAssembly has no such instruction, and some of its C libraries round `fmaf` wrongly.
        #[cfg(target_family = "wasm")]
        {
            use super::baseline::x1::{mul_add_f32, splat_f32, to_array_f32};
            to_array_f32(mul_add_f32(splat_f32(a), splat_f32(b), splat_f32(c)))[0]
        }
        #[cfg(not(target_family = "wasm"))]
        a.mul_add(b, c)
    }
    pub fn mul_add_f64(a: f64, b: f64, c: f64) -> f64 { a.mul_add(b, c) }
    pub fn abs_i32(a: i32) -> i32 { a.wrapping_abs() }
    pub fn abs_i64(a: i64) -> i64 { a.wrapping_abs() }
    pub fn mul_hi_u32(a: u32, b: u32) -> u32 { ((u64::from(a) * u64::from(b)) >> 32) as u32 }
    pub fn mul_hi_u64(a: u64, b: u64) -> u64 { ((u128::from(a) * u128::from(b)) >> 64) as u64 }
    pub fn count_ones_u32(a: u32) -> u32 { a.count_ones() }
    pub fn count_ones_u64(a: u64) -> u64 { a.count_ones().into() }
    pub fn leading_zeros_u32(a: u32) -> u32 { a.leading_zeros() }
    pub fn leading_zeros_u64(a: u64) -> u64 { a.leading_zeros().into() }
    /// Reads the low 16 bits. It calls nothing, so a loop keeps its registers.
    pub fn f16_to_f32(a: u32) -> f32 {
        let magnitude = (a & 0x7fff) << 13;
        let finite = (f32::from_bits(magnitude) * f32::from_bits((127 + 112) << 23)).to_bits();
        let unsigned = if magnitude < 0x1f << 23 { finite } else { magnitude | 0xff << 23 };
        f32::from_bits(unsigned | (a & 0x8000) << 16)
    }
    pub fn f32_to_f16(a: f32) -> u32 { half::f16::from_f32(a).to_bits().into() }
    /// The `f16` or `bf16` with these bits, as `stored` says.
    pub fn widen_half(stored: DType, bits: u32) -> f32 {
        if stored == DType::F16 { f16_to_f32(bits) } else { f32::from_bits(bits << 16) }
    }
    /// The bits of the nearest `f16` or `bf16`, as `stored` says.
    pub fn narrow_half(stored: DType, a: f32) -> u32 {
        if stored == DType::F16 { f32_to_f16(a) } else { half::bf16::from_f32(a).to_bits().into() }
    }
    pub fn and_not_bool(a: bool, b: bool) -> bool { a & !b }
    pub fn select_bool(mask: bool, a: bool, b: bool) -> bool { if mask { a } else { b } }
}

pub use f16_to_f32 as lone_f16_to_f32;

// One lane's mask is a `bool`, whatever its width.
pub use {
    and_bool as and_m32, and_bool as and_m64, and_not_bool as and_not_m32,
    and_not_bool as and_not_m64, not_bool as not_m32, not_bool as not_m64, or_bool as or_m32,
    or_bool as or_m64, select_bool as select_m32, select_bool as select_m64,
    std::convert::identity as cast_m32_m64, std::convert::identity as cast_m64_m32,
    xor_bool as xor_m32, xor_bool as xor_m64,
};
