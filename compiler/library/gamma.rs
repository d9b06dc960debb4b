// The logarithm of the gamma function, and its derivative.

// ln(a) as an unevaluated sum.
fn wide_ln_fN(a: fN) -> (fN, fN) {
    let (e, f) = log_reduce_fN(a);
    let (hi, lo) = wide_half_ln_fN(e, f);
    (hi + hi, lo + lo)
}

// lgamma(1 + t) for t from -1/2 to 2, with its zeros at 0 and 1 factored out.
fn lgamma_1p_fN(t: fN) -> fN {
    t.mul_add(t, -t) * horner_fN((t - 0.25) / (t + 2.25), &LGAMMA_NEAR_FN)
}

// sin(pi r) / pi, for |r| <= 1/2.
fn sin_pi_over_pi_fN(r: fN) -> fN {
    let z = r * r;
    horner_fN(z, &SIN_PI_OVER_PI_FN).mul_add(z * r, r)
}

// lgamma |x| is kept as an unevaluated sum, because the reflection to negative x cancels most of it.
pub fn lgamma_fN(x: fN) -> fN {
    let a = x.abs();
    let (ln, ln_lo) = wide_ln_fN(a);
    let (mut hi, mut lo) = if a >= 3.0 {
        let inverse = 1.0 / a;
        let series = horner_fN(inverse * inverse, &LGAMMA_FAR_FN).mul_add(inverse, STIRLING_FN);
        let (first, second) = (a - 0.5, ln - 1.0);
        let product = first * second;
        (
            product,
            first.mul_add(ln_lo, first.mul_add(second, -product)) + series,
        )
    } else {
        let near = lgamma_1p_fN(if a < 0.5 { x } else { a - 1.0 });
        if a < 0.5 {
            (-ln, near - ln_lo)
        } else {
            (near, 0.0)
        }
    };
    if x <= -0.5 {
        let (ln, ln_lo) = wide_ln_fN(a * sin_pi_over_pi_fN((a - a.round_ties_even()).abs()));
        hi = -(hi + ln);
        lo = -(lo + ln_lo);
    }
    // Poles, infinities and overflow all leave `hi` without a finite value.
    if hi.abs() < fN::INFINITY || x.is_nan() {
        hi + lo
    } else {
        fN::INFINITY
    }
}

// digamma(x) = digamma(1 + |x|) - 1 / x for positive x, and digamma(1 + |x|) + pi cot(pi |x|) for negative.
pub fn digamma_fN(x: fN) -> fN {
    let a = x.abs();
    let inverse = 1.0 / a;
    let shifted = if a >= 3.0 {
        let series = horner_fN(inverse * inverse, &DIGAMMA_FAR_FN).mul_add(inverse, 0.5);
        series.mul_add(inverse, ln_fN(a))
    } else {
        horner_fN((a - 1.0) / (a + 3.0), &DIGAMMA_NEAR_FN)
    };
    if x < 0.0 {
        let r = a - a.round_ties_even();
        let ratio = sin_pi_over_pi_fN(0.5 - r.abs()) / sin_pi_over_pi_fN(r);
        if r == 0.0 {
            fN::NAN
        } else {
            ratio.mul_add(2.0 * FRAC_PI_2_FN, shifted)
        }
    } else {
        shifted - inverse.copysign(x)
    }
}
