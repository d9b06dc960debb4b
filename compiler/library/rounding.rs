// Rounding, remainders and neighbours.

// Adding 0.5 itself would carry the float just below 0.5 up to 1.
pub fn round_f32(x: f32) -> f32 {
    (x + 0.499_999_97_f32.copysign(x)).trunc()
}

pub fn round_f64(x: f64) -> f64 {
    (x + 0.499_999_999_999_999_94_f64.copysign(x)).trunc()
}

// a % b for positive numbers whose quotient fits the mantissa. The rounded quotient is then at most one too high.
fn rem_step_fN(a: fN, b: fN) -> fN {
    let r = (a / b).trunc().mul_add(-b, a);
    if r < 0.0 { r + b } else { r }
}

// Long division, by multiples of the divisor that take 21 bits (f64: 50) off at a time.
pub fn rem_fN(x: fN, y: fN) -> fN {
    let b = y.abs();
    let mut a = x.abs();
    while a > b * by_type!(4_194_304.0, 2_251_799_813_685_248.0) && b > 0.0 && a < fN::INFINITY {
        a = rem_step_fN(
            a,
            scale_fN(mantissa_fN(b), exponent_fN(a) - by_type!(21.0, 50.0)),
        );
    }
    let r = rem_step_fN(a, b);
    (if a < b { a } else { r }).copysign(x)
}

pub fn rem_euclid_fN(x: fN, y: fN) -> fN {
    let r = rem_fN(x, y);
    if r < 0.0 { r + y.abs() } else { r }
}

pub fn div_euclid_fN(x: fN, y: fN) -> fN {
    let q = (x / y).trunc();
    if rem_fN(x, y) < 0.0 {
        q - 1.0_fN.copysign(y)
    } else {
        q
    }
}

pub fn floor_mod_fN(x: fN, y: fN) -> fN {
    let r = rem_fN(x, y);
    let wraps = r != 0.0 && (r < 0.0) != (y < 0.0);
    (if wraps { r + y } else { r }).copysign(y)
}

// Rounds at the same steps as NumPy, so that huge quotients agree too.
pub fn floor_div_fN(x: fN, y: fN) -> fN {
    let r = rem_fN(x, y);
    let multiple = (x - r) / y;
    let wraps = r != 0.0 && (r < 0.0) != (y < 0.0);
    let near = if wraps { multiple - 1.0 } else { multiple };
    let floor = near.floor();
    let whole = if near - floor > 0.5 {
        floor + 1.0
    } else {
        floor
    };
    let quotient = x / y;
    if y == 0.0 {
        quotient
    } else {
        whole.copysign(quotient)
    }
}

pub fn midpoint_fN(x: fN, y: fN) -> fN {
    let sum = x + y;
    if sum.abs() < fN::INFINITY {
        0.5 * sum
    } else {
        0.5 * x + 0.5 * y
    }
}

pub fn next_up_fN(x: fN) -> fN {
    let next = if x < 0.0 {
        x.to_bits().wrapping_sub(1)
    } else {
        x.abs().to_bits().wrapping_add(1)
    };
    if x < fN::INFINITY {
        fN::from_bits(next)
    } else {
        x
    }
}

pub fn next_down_fN(x: fN) -> fN {
    -next_up_fN(-x)
}
