//! The operations of the language, as text with holes. Each table is for one kind of *subject* type.
//!
//! | Hole | Filled with |
//! |---|---|
//! | `$` | the subject's name |
//! | `#T`, `#t` | a strong or a weak expression of the subject |
//! | `#W` | a strong one of its twin: the other signedness, or a complex number's part |
//! | `#I`, `#N` | a strong one of any integer type, or of any number type |
//! | `#b`, `#u`, `#f`, `#d` | a strong `bool`, `u32`, `f32` or `f64` |
//! | `#i`, `#x` | integer or float arithmetic on bare literals |
//! | `#p`, `#k` | a positive integer literal; a small one that may be zero |
//!
//! No operation may see the sign or the payload of a NaN, since those are not promised.

pub(super) type Table = &'static [&'static str];

pub(super) const NUMBER: Table = &[
    "(#T + #t)",
    "(#t + #T)",
    "(#T - #t)",
    "(#t - #T)",
    "(#T * #t)",
    "(#t * #T)",
    "(#T + #T)",
    "(#T * #T)",
    "(#N as $)",
    "(#N as $)",
    "(#N as $)",
    "(#i as $)",
    "(#x as $)",
    "$::from(#b)",
    "({ let t = #T; t - t })",
    "({ let f = |t, u| t + u; let t: $ = f(#T, #t); t })",
];

pub(super) const INTEGER: Table = &[
    "(#T & #t)",
    "(#t | #T)",
    "(#T ^ #t)",
    "(!#T)",
    "(#T << #I)",
    "(#T >> #I)",
    "(#T << #k)",
    "(#T >> #k)",
    "(#T / #p)",
    "(#T % #p)",
    "(#T / (#t & 63 | 1))",
    "(#b as $)",
    "(#W as $)",
    "({ let t = #T; if t > 0 { #T % t } else { #t } })",
    "#T.min(#t)",
    "#T.max(#t)",
    "#T.clamp(#k, 100)",
    "$::max(#t, #t)",
    "std::cmp::min(#T, #t)",
    "#T.wrapping_add(#t)",
    "#T.wrapping_sub(#t)",
    "#T.wrapping_mul(#t)",
    "#T.wrapping_neg()",
    "#T.wrapping_div(#t | 1)",
    "#T.wrapping_rem(#t | 1)",
    "#T.wrapping_shl(#u)",
    "#T.wrapping_shr(#u)",
    "#T.saturating_add(#t)",
    "#T.saturating_sub(#t)",
    "#T.saturating_mul(#t)",
    "#T.saturating_pow(#u % 9)",
    "#T.pow(#k)",
    "#T.wrapping_pow(#u)",
    "#T.rotate_left(#u)",
    "#T.rotate_right(#u)",
    "#T.rotate_left(#k)",
    "#T.rem_euclid(#p)",
    "#T.div_euclid(#p)",
    "#T.swap_bytes()",
    "#T.reverse_bits()",
    "#T.midpoint(#t)",
    "#T.checked_add(#t).unwrap_or(#t)",
    "#T.checked_sub(#t).unwrap_or(#t)",
    "#T.checked_mul(#t).unwrap_or(#t)",
    "#T.checked_div(#t).unwrap_or(#t)",
    "#T.overflowing_add(#t).0",
    "(#I.count_ones() as $)",
    "(#I.count_zeros() as $)",
    "(#I.leading_zeros() as $)",
    "(#I.trailing_zeros() as $)",
    "({ let t = #f; if t.is_nan() { 0 } else { t.to_bits() as $ } })",
    "({ let t = #d; if t.is_nan() { 0 } else { (t.to_bits() >> #k) as $ } })",
];

pub(super) const SIGNED: Table = &[
    "(-#T)",
    "#T.abs()",
    "#T.signum()",
    "#T.wrapping_abs()",
    "#T.saturating_abs()",
    "#T.saturating_neg()",
    "(#T / -7)",
];

pub(super) const UNSIGNED: Table = &[
    "#T.abs_diff(#t)",
    "#W.abs_diff(#W)",
    "#W.unsigned_abs()",
    "#T.div_ceil(#p)",
    "#T.wrapping_add_signed(#W)",
];

pub(super) const FAILING_INTEGER: Table = &[
    "(#T / #t)",
    "(#t % #T)",
    "#T.rem_euclid(#t)",
    "#T.div_euclid(#t)",
    "#T.wrapping_div(#t)",
    "#T.clamp(#t, #t)",
    "(#T.ilog2() as $)",
    "#T.checked_add(#t).unwrap()",
];

pub(super) const FLOAT: Table = &[
    "(#T / #t)",
    "(#t / #T)",
    "(#T % #t)",
    "(-#T)",
    "(#T * #t + #t)",
    "(#T * 0.0)",
    "(#T + 0.0)",
    "(0.0 - #T)",
    "(#T / 3.0)",
    "#T.abs()",
    "#T.sqrt()",
    "#T.mul_add(#t, #t)",
    "#T.§min(#t)",
    "#T.§max(#t)",
    "$::§max(#t, #t)",
    "#T.clamp(-1.5, 2.0)",
    "#T.clamp(0.0, 1.0)",
    "#T.floor()",
    "#T.ceil()",
    "#T.round()",
    "#T.trunc()",
    "#T.round_ties_even()",
    "#T.fract()",
    "#T.recip()",
    "#T.signum()",
    "#T.rem_euclid(#t)",
    "#T.div_euclid(#t)",
    "#T.to_radians()",
    "({ let t = #T; if t.is_nan() { t } else { #T.copysign(t) } })",
    "(f32::from_bits(#u) as $)",
    "(f64::from_bits(#I as u64) as $)",
    "(f64::from(#f) as $)",
    "(std::f64::consts::PI as $)",
    "(f16::from_f32(#f).to_f32() as $)",
    "(bf16::from_f32(#f).to_f64() as $)",
    "relu(#T)",
    "sign(#T)",
    "maximum(#T, #t)",
    "minimum(#T, #t)",
    "floor_mod(#T, #t)",
    "floor_div(#T, #t)",
];

pub(super) const MATH: Table = &[
    "#T.§exp()",
    "#T.§exp()",
    "#T.§exp2()",
    "#T.§exp_m1()",
    "#T.§ln()",
    "#T.§log2()",
    "#T.§log10()",
    "#T.§ln_1p()",
    "#T.§sin()",
    "#T.§cos()",
    "#T.§tan()",
    "#T.§asin()",
    "#T.§acos()",
    "#T.§atan()",
    "#T.§sinh()",
    "#T.§cosh()",
    "#T.§tanh()",
    "#T.§asinh()",
    "#T.§acosh()",
    "#T.§atanh()",
    "#T.§cbrt()",
    "#T.§to_degrees()",
    "#T.§powf(#t)",
    "#T.§hypot(#t)",
    "#T.§atan2(#t)",
    "#T.§powi(#k)",
    "#T.§powi(#I as i32)",
    "sigmoid(#T)",
    "rsqrt(#T)",
    "erf(#T)",
    "erfc(#T)",
    "lgamma(#T)",
];

pub(super) const FAILING_FLOAT: Table = &["#T.clamp(#t, #t)", "#T.clamp(-2.0, #t)"];

pub(super) const HALF: Table = &[
    "(#T + #T)",
    "(#T - #T)",
    "(#T * #T)",
    "(#T / #T)",
    "(-#T)",
    "$::from_f32(#f)",
    "$::from_f32(#N as f32)",
    "$::§from_f64(#d)",
    "$::from_f32(#T.to_f32() * 0.7)",
    "$::from_bits(#I as u16)",
];

pub(super) const COMPLEX: Table = &[
    "(#T + #T)",
    "(#T - #T)",
    "(#T * #T)",
    "(#T / #T)",
    "(-#T)",
    "(#T * #W)",
    "(#W * #T)",
    "(#T + #W)",
    "(#W - #T)",
    "(#T / #W)",
    "(#W / #T)",
    "#T.conj()",
    "#T.scale(#W)",
    "#T.inv()",
    "Complex::new(#W, #W)",
    "Complex::new(#T.norm_sqr(), 1.0)",
    "Complex::new(#T.§norm(), #W)",
];

// The remaining tables give a `bool`.

pub(super) const LOGIC: Table = &[
    "(#b && #b)",
    "(#b || #b)",
    "(#b && #b)",
    "(#b || #b)",
    "(!#b)",
    "(#b & #b)",
    "(#b | #b)",
    "(#b ^ #b)",
];

pub(super) const EQUALITY: Table = &["(#T == #t)", "(#T != #t)"];

pub(super) const ORDER: Table = &[
    "(#T < #t)",
    "(#T <= #t)",
    "(#T > #t)",
    "(#t >= #T)",
    "(#T < #T)",
    "(#T >= #T)",
    "({ let t = #T; t <= t })",
];

pub(super) const INTEGER_TESTS: Table = &[
    "(#T % 2 == 0)",
    "(#T & 4 != 0)",
    "(#k..50).contains(&#T)",
    "matches!(#T, 1..=3 | 8)",
    "#T.overflowing_mul(#t).1",
    "#T.checked_sub(#t).is_some()",
    "({ let t = #T; t != 0 && t != !0 && #T / t > 1 })",
];

pub(super) const FLOAT_TESTS: Table = &[
    "#T.is_nan()",
    "#T.is_finite()",
    "#T.is_infinite()",
    "#T.is_normal()",
    "({ let t = #T; !t.is_nan() && t.is_sign_negative() })",
];
