// Rounding and remainders. All are exact.

// Adding 0.5 itself would carry the float just below 0.5 up to 1.
pub fn round_f32(x: f32) -> f32 {
    (x + 0.499_999_97_f32.copysign(x)).trunc()
}

pub fn round_f64(x: f64) -> f64 {
    (x + 0.499_999_999_999_999_94_f64.copysign(x)).trunc()
}

// a % b for positive numbers whose quotient fits the mantissa: it rounds at most one too high.
fn rem_step_f32(a: f32, b: f32) -> f32 {
    let r = (a / b).trunc().mul_add(-b, a);
    if r < 0.0 { r + b } else { r }
}

fn rem_step_f64(a: f64, b: f64) -> f64 {
    let r = (a / b).trunc().mul_add(-b, a);
    if r < 0.0 { r + b } else { r }
}

// Long division, by multiples of the divisor that take 21 bits (f64: 50) off at a time.
pub fn rem_f32(x: f32, y: f32) -> f32 {
    let b = y.abs();
    let mut a = x.abs();
    while a > b * 4_194_304.0 && b > 0.0 && a < f32::INFINITY {
        a = rem_step_f32(a, scale_f32(mantissa_f32(b), exponent_f32(a) - 21.0));
    }
    let r = rem_step_f32(a, b);
    (if a < b { a } else { r }).copysign(x)
}

pub fn rem_f64(x: f64, y: f64) -> f64 {
    let b = y.abs();
    let mut a = x.abs();
    while a > b * 2_251_799_813_685_248.0 && b > 0.0 && a < f64::INFINITY {
        a = rem_step_f64(a, scale_f64(mantissa_f64(b), exponent_f64(a) - 50.0));
    }
    let r = rem_step_f64(a, b);
    (if a < b { a } else { r }).copysign(x)
}
