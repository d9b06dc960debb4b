// Hyperbolic functions and their inverses.

// With |x| = k ln(2) / 2 + r, t = tanh(r) and h = 2^(k - 1), the addition formula gives
// tanh |x| = 1 + (t - 1) / (h + 1/2 + t (h - 1/2)). That cancels below 0.55, where r is |x| and t
// is the result.
pub fn tanh_fN(x: fN) -> fN {
    let a = at_most_fN(x.abs(), by_type!(10.0, 20.0));
    let biased = a.mul_add(2.0 * LOG2_E_FN, ROUNDER_FN + by_type!(126.0, 1022.0));
    let k = biased - (ROUNDER_FN + by_type!(126.0, 1022.0));
    let h = fN::from_bits(biased.to_bits() << by_type!(23, 52));
    let large = a > 0.55;
    let r = if large {
        k.mul_add(-0.5 * LN_2_FN, a)
    } else {
        a
    };
    let z = r * r;
    let t = horner_fN(z, &TANH_FN).mul_add(z * r, r);
    let far = 1.0 + moderate_div_fN(t - 1.0, t.mul_add(h - 0.5, h + 0.5));
    with_sign_fN(if large { far } else { t }, x)
}

// sinh(k ln 2 + r), by the addition formula. Half of it is computed and then doubled, so that 2^k cannot overflow.
pub fn sinh_f32(x: f32) -> f32 {
    let a = at_most_f32(x.abs(), 89.5);
    let biased = a.mul_add(LOG2_E_F32, ROUNDER_F32 + 125.0);
    let k = biased - (ROUNDER_F32 + 125.0);
    let up = f32::from_bits(biased.to_bits() << 23);
    // 1 / (16 up), by subtracting exponents.
    let down =
        f32::from_bits(0x7d00_0000_u32.wrapping_sub(at_most_f32(up, 1_073_741_824.0).to_bits()));
    let (sinh_k, cosh_k) = (up - down, up + down);
    let (r_hi, r_lo) = (k.mul_add(-LN_2_F32, a), k * -LN_2_LO_F32);
    let r = r_hi + r_lo;
    let z = r * r;
    let odd = horner_f32(z, &SINH_F32).mul_add(z * r, r_lo);
    let tail = (horner_f32(z, &COSH_F32) * z).mul_add(sinh_k, cosh_k * odd);
    let half = sinh_k + cosh_k.mul_add(r_hi, tail);
    if a < 1e-20 {
        x
    } else {
        (half + half).copysign(x)
    }
}

pub fn sinh_f64(x: f64) -> f64 {
    let a = at_most_f64(x.abs(), 710.6);
    let biased = a.mul_add(LOG2_E_F64, ROUNDER_F64 + 1021.0);
    let k = biased - (ROUNDER_F64 + 1021.0);
    let up = f64::from_bits(biased.to_bits() << 52);
    let down = f64::from_bits(
        0x7fa0_0000_0000_0000_u64
            .wrapping_sub(at_most_f64(up, 1_152_921_504_606_846_976.0).to_bits()),
    );
    let (sinh_k, cosh_k) = (up - down, up + down);
    let (r_hi, r_lo) = (k.mul_add(-LN_2_F64, a), k * -LN_2_LO_F64);
    let r = r_hi + r_lo;
    let z = r * r;
    let odd = horner_f64(z, &SINH_F64).mul_add(z * r, r_lo);
    let tail = (horner_f64(z, &COSH_F64) * z).mul_add(sinh_k, cosh_k * odd);
    let half = sinh_k + cosh_k.mul_add(r_hi, tail);
    if a < 1e-20 {
        x
    } else {
        (half + half).copysign(x)
    }
}

pub fn cosh_fN(x: fN) -> fN {
    let (k, r) = exp_reduce_fN(at_most_fN(x.abs(), by_type!(90.0, 711.0)));
    let half = scale_fN(exp_slope_fN(r).mul_add(r, 1.0), k - 1.0);
    half + 0.25 / half
}

// ln(u) + correction for an `ordinary` argument. Otherwise ln(2 x), since x is so large that u would round to 2 x.
fn ln_corrected_fN(ordinary: bool, u: fN, correction: fN, x: fN) -> fN {
    let (e, f) = log_reduce_fN(if ordinary { u } else { x });
    let e = if ordinary { e } else { e + 1.0 };
    ln_join_fN(e, f, if ordinary { correction } else { 0.0 })
}

// ln(a + s) for s = sqrt(a^2 + 1), corrected for the rounding of both the root and the sum.
// 1 / (a + s) is s - a, and 1 / 2s is close to v (1 - v / 2).
pub fn asinh_fN(x: fN) -> fN {
    let a = x.abs();
    let s = a.mul_add(a, 1.0).sqrt();
    let (u, v) = (s + a, s - a);
    let residual = a.mul_add(a, s.mul_add(-s, 1.0));
    let lost = (residual * v).mul_add(v.mul_add(-0.5, 1.0), (s - u) + a);
    ln_corrected_fN(a < by_type!(1024.0, 33_554_432.0), u, lost * v, a).copysign(x)
}

pub fn acosh_fN(x: fN) -> fN {
    let square = x.mul_add(x, -1.0);
    let s = square.sqrt();
    let u = x + s;
    let lost = s.mul_add(-s, square) / s.mul_add(2.0, 1e-30) + ((x - u) + s);
    ln_corrected_fN(
        x > -1.0 && x < by_type!(1024.0, 33_554_432.0),
        u,
        lost * (x - s),
        x,
    )
}

// atanh(a) = e ln(2) / 2 + atanh(s), where (1 + s) / (1 - s) = 2^-e (1 + a) / (1 - a).
// The difference of two floats' bits estimates e; the bias keeps e zero up to a = 1/4.
pub fn atanh_fN(x: fN) -> fN {
    let a = x.abs();
    let gap = 1.0 - a;
    let estimate = (1.0 + a).to_bits().wrapping_sub(gap.to_bits());
    let field =
        estimate.wrapping_add(by_type!(0x3f9e_0000, 0x3ff3_c000_0000_0000)) >> by_type!(23, 52);
    let power = fN::from_bits(field << by_type!(23, 52));
    let e = fN::from_bits(field | ROUNDER_FN.to_bits()) - (ROUNDER_FN + by_type!(127.0, 1023.0));
    // 1 - 2^e (1 - a), in the form that is exact.
    let t = if a < 0.5 {
        a.mul_add(power, 1.0 - power)
    } else {
        gap.mul_add(-power, 1.0)
    };
    let s = (a + t) / ((a - t) + 2.0);
    let z = s * s;
    let tail = horner_fN(z, &ATANH_FN).mul_add(z * s, e * (0.5 * LN_2_LO_FN));
    let value = e.mul_add(0.5 * LN_2_FN, s + tail);
    let edge = if a == 1.0 { fN::INFINITY } else { fN::NAN };
    (if a < 1.0 { value } else { edge }).copysign(x)
}
