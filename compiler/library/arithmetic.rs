// Steps that the float functions share, and the conventions of this folder:
//
// - A function named `NAME_fN` is a template, of which the compiler makes `NAME_f32` and `NAME_f64`. The `N`
//   of `fN`, `uN`, `iN` and `_FN` becomes 32 or 64, and `by_type!(a, b)` becomes the literal `a` or `b`.
//   Where the two types need different steps, both are written out, and share the first one's comment.
// - `NAME_reduce` is a range reduction, and `NAME_join` builds the result from the reduced argument.
// - A double-word number, or *unevaluated sum*, is a pair `(hi, lo)` that stands for `hi + lo`.
//   Functions named `wide_` give one, and a constant's `_LO` twin is its low word.
// - Adding `ROUNDER` (1.5 * 2^23; f64: 1.5 * 2^52) rounds a small float to an integer, which is then also the
//   low bits of the sum. A bias added to `ROUNDER` makes those bits the exponent field of 2^k.

fn horner_fN(x: fN, coefficients: &[fN]) -> fN {
    let mut sum = coefficients[0];
    for i in 1..coefficients.len() {
        sum = sum.mul_add(x, coefficients[i]);
    }
    sum
}

// `at_most` and `at_least` clamp `x` in one instruction, where `min` and `max` need several. They keep a NaN.
fn at_most_fN(x: fN, limit: fN) -> fN {
    if limit < x { limit } else { x }
}

fn at_least_fN(x: fN, limit: fN) -> fN {
    if limit > x { limit } else { x }
}

// `magnitude.copysign(x)` in one instruction less, where the magnitude is NaN or its sign bit is clear.
fn with_sign_f32(magnitude: f32, x: f32) -> f32 {
    f32::from_bits(magnitude.to_bits() | (x.to_bits() & 1 << 31))
}

// The integer nearest to `x * factor`, whose size must be well below 2^22 (f64: 2^51).
fn nearest_fN(x: fN, factor: fN) -> fN {
    x.mul_add(factor, ROUNDER_FN) - ROUNDER_FN
}

fn with_sign_f64(magnitude: f64, x: f64) -> f64 {
    f64::from_bits(magnitude.to_bits() | (x.to_bits() & 1 << 63))
}
