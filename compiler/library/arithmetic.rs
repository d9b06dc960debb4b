// Steps that the float functions share.

fn horner_f32(x: f32, coefficients: &[f32]) -> f32 {
    let mut sum = coefficients[0];
    for i in 1..coefficients.len() {
        sum = sum.mul_add(x, coefficients[i]);
    }
    sum
}

// One instruction each, unlike `min` and `max`, and a NaN in `x` is kept.
fn at_most_f32(x: f32, limit: f32) -> f32 {
    if limit < x { limit } else { x }
}

fn at_least_f32(x: f32, limit: f32) -> f32 {
    if limit > x { limit } else { x }
}

// An instruction less than `copysign`, for a magnitude that is NaN or has no sign.
fn with_sign_f32(magnitude: f32, x: f32) -> f32 {
    f32::from_bits(magnitude.to_bits() | (x.to_bits() & 1 << 31))
}

// The integer nearest to a product that is well below 2^22 (f64: 2^51).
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
