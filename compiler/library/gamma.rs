// The logarithm of the gamma function, and its derivative.

// ln(a) as an unevaluated sum.
fn wide_ln_f32(a: f32) -> (f32, f32) {
    let (e, f) = log_reduce_f32(a);
    let (hi, lo) = wide_half_ln_f32(e, f);
    (hi + hi, lo + lo)
}

fn wide_ln_f64(a: f64) -> (f64, f64) {
    let (e, f) = log_reduce_f64(a);
    let (hi, lo) = wide_half_ln_f64(e, f);
    (hi + hi, lo + lo)
}

// lgamma(1 + t) for t from -1/2 to 2, with its zeros at 0 and 1 factored out.
fn lgamma_1p_f32(t: f32) -> f32 {
    t.mul_add(t, -t) * horner_f32((t - 0.25) / (t + 2.25), &LGAMMA_NEAR_F32)
}

fn lgamma_1p_f64(t: f64) -> f64 {
    t.mul_add(t, -t) * horner_f64((t - 0.25) / (t + 2.25), &LGAMMA_NEAR_F64)
}

// sin(pi r) / pi, for |r| <= 1/2.
fn sin_pi_over_pi_f32(r: f32) -> f32 {
    let z = r * r;
    horner_f32(z, &SIN_PI_OVER_PI_F32).mul_add(z * r, r)
}

fn sin_pi_over_pi_f64(r: f64) -> f64 {
    let z = r * r;
    horner_f64(z, &SIN_PI_OVER_PI_F64).mul_add(z * r, r)
}

// lgamma |x| is kept as an unevaluated sum, because the reflection to negative x cancels most of it.
pub fn lgamma_f32(x: f32) -> f32 {
    let a = x.abs();
    let (ln, ln_lo) = wide_ln_f32(a);
    let (mut hi, mut lo) = if a >= 3.0 {
        let inverse = 1.0 / a;
        let series = horner_f32(inverse * inverse, &LGAMMA_FAR_F32).mul_add(inverse, STIRLING_F32);
        let (first, second) = (a - 0.5, ln - 1.0);
        let product = first * second;
        (
            product,
            first.mul_add(ln_lo, first.mul_add(second, -product)) + series,
        )
    } else {
        let near = lgamma_1p_f32(if a < 0.5 { x } else { a - 1.0 });
        if a < 0.5 {
            (-ln, near - ln_lo)
        } else {
            (near, 0.0)
        }
    };
    if x <= -0.5 {
        let (ln, ln_lo) = wide_ln_f32(a * sin_pi_over_pi_f32((a - a.round_ties_even()).abs()));
        hi = -(hi + ln);
        lo = -(lo + ln_lo);
    }
    // Poles, infinities and overflow all leave `hi` without a finite value.
    if hi.abs() < f32::INFINITY || x.is_nan() {
        hi + lo
    } else {
        f32::INFINITY
    }
}

pub fn lgamma_f64(x: f64) -> f64 {
    let a = x.abs();
    let (ln, ln_lo) = wide_ln_f64(a);
    let (mut hi, mut lo) = if a >= 3.0 {
        let inverse = 1.0 / a;
        let series = horner_f64(inverse * inverse, &LGAMMA_FAR_F64).mul_add(inverse, STIRLING_F64);
        let (first, second) = (a - 0.5, ln - 1.0);
        let product = first * second;
        (
            product,
            first.mul_add(ln_lo, first.mul_add(second, -product)) + series,
        )
    } else {
        let near = lgamma_1p_f64(if a < 0.5 { x } else { a - 1.0 });
        if a < 0.5 {
            (-ln, near - ln_lo)
        } else {
            (near, 0.0)
        }
    };
    if x <= -0.5 {
        let (ln, ln_lo) = wide_ln_f64(a * sin_pi_over_pi_f64((a - a.round_ties_even()).abs()));
        hi = -(hi + ln);
        lo = -(lo + ln_lo);
    }
    if hi.abs() < f64::INFINITY || x.is_nan() {
        hi + lo
    } else {
        f64::INFINITY
    }
}

// digamma(x) = digamma(1 + |x|) - 1 / x for positive x, and digamma(1 + |x|) + pi cot(pi |x|) for negative.
pub fn digamma_f32(x: f32) -> f32 {
    let a = x.abs();
    let inverse = 1.0 / a;
    let shifted = if a >= 3.0 {
        let series = horner_f32(inverse * inverse, &DIGAMMA_FAR_F32).mul_add(inverse, 0.5);
        series.mul_add(inverse, ln_f32(a))
    } else {
        horner_f32((a - 1.0) / (a + 3.0), &DIGAMMA_NEAR_F32)
    };
    if x < 0.0 {
        let r = a - a.round_ties_even();
        let ratio = sin_pi_over_pi_f32(0.5 - r.abs()) / sin_pi_over_pi_f32(r);
        if r == 0.0 {
            f32::NAN
        } else {
            ratio.mul_add(2.0 * FRAC_PI_2_F32, shifted)
        }
    } else {
        shifted - inverse.copysign(x)
    }
}

pub fn digamma_f64(x: f64) -> f64 {
    let a = x.abs();
    let inverse = 1.0 / a;
    let shifted = if a >= 3.0 {
        let series = horner_f64(inverse * inverse, &DIGAMMA_FAR_F64).mul_add(inverse, 0.5);
        series.mul_add(inverse, ln_f64(a))
    } else {
        horner_f64((a - 1.0) / (a + 3.0), &DIGAMMA_NEAR_F64)
    };
    if x < 0.0 {
        let r = a - a.round_ties_even();
        let ratio = sin_pi_over_pi_f64(0.5 - r.abs()) / sin_pi_over_pi_f64(r);
        if r == 0.0 {
            f64::NAN
        } else {
            ratio.mul_add(2.0 * FRAC_PI_2_F64, shifted)
        }
    } else {
        shifted - inverse.copysign(x)
    }
}
