// Steps that the float functions share, and the conventions of this folder:
//
// - Each function has an `_f32` and an `_f64` twin. A comment on the first serves both.
// - `NAME_reduce` is a range reduction, and `NAME_join` builds the result from the reduced argument.
// - A double-word number, or *unevaluated sum*, is a pair `(hi, lo)` that stands for `hi + lo`.
//   Functions named `wide_` give one, and a constant's `_LO` twin is its low word.
// - Adding `ROUNDER` (1.5 * 2^23; f64: 1.5 * 2^52) rounds a small float to an integer, which is then also the
//   low bits of the sum. A bias added to `ROUNDER` makes those bits the exponent field of 2^k.

fn horner_f32(x: f32, coefficients: &[f32]) -> f32 {
    let mut sum = coefficients[0];
    for i in 1..coefficients.len() {
        sum = sum.mul_add(x, coefficients[i]);
    }
    sum
}

// `at_most` and `at_least` clamp `x` in one instruction, where `min` and `max` need several. They keep a NaN.
fn at_most_f32(x: f32, limit: f32) -> f32 {
    if limit < x { limit } else { x }
}

fn at_least_f32(x: f32, limit: f32) -> f32 {
    if limit > x { limit } else { x }
}

// `magnitude.copysign(x)` in one instruction less, where the magnitude is NaN or its sign bit is clear.
fn with_sign_f32(magnitude: f32, x: f32) -> f32 {
    f32::from_bits(magnitude.to_bits() | (x.to_bits() & 1 << 31))
}

// The integer nearest to `x * factor`, whose size must be well below 2^22 (f64: 2^51).
fn nearest_f32(x: f32, factor: f32) -> f32 {
    x.mul_add(factor, ROUNDER_F32) - ROUNDER_F32
}

fn horner_f64(x: f64, coefficients: &[f64]) -> f64 {
    let mut sum = coefficients[0];
    for i in 1..coefficients.len() {
        sum = sum.mul_add(x, coefficients[i]);
    }
    sum
}

fn at_most_f64(x: f64, limit: f64) -> f64 {
    if limit < x { limit } else { x }
}

fn at_least_f64(x: f64, limit: f64) -> f64 {
    if limit > x { limit } else { x }
}

fn with_sign_f64(magnitude: f64, x: f64) -> f64 {
    f64::from_bits(magnitude.to_bits() | (x.to_bits() & 1 << 63))
}

fn nearest_f64(x: f64, factor: f64) -> f64 {
    x.mul_add(factor, ROUNDER_F64) - ROUNDER_F64
}
