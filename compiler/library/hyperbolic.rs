// Hyperbolic functions and their inverses.

// With |x| = k ln(2) / 2 + r, t = tanh(r) and h = 2^(k - 1), the addition formula gives
// tanh |x| = 1 + (t - 1) / (h + 1/2 + t (h - 1/2)). Where that cancels, the polynomial is the result.
pub fn tanh_f32(x: f32) -> f32 {
    let a = at_most_f32(x.abs(), 10.0);
    let biased = a.mul_add(2.0 * LOG2_E_F32, ROUNDER_F32 + 126.0);
    let k = biased - (ROUNDER_F32 + 126.0);
    let h = f32::from_bits(biased.to_bits() << 23);
    let large = a > 0.55;
    let r = if large {
        k.mul_add(-0.5 * LN_2_F32, a)
    } else {
        a
    };
    let z = r * r;
    let t = horner_f32(z, &TANH_F32).mul_add(z * r, r);
    let far = 1.0 + (t - 1.0) / t.mul_add(h - 0.5, h + 0.5);
    (if large { far } else { t }).copysign(x)
}

pub fn tanh_f64(x: f64) -> f64 {
    let a = at_most_f64(x.abs(), 20.0);
    let biased = a.mul_add(2.0 * LOG2_E_F64, ROUNDER_F64 + 1022.0);
    let k = biased - (ROUNDER_F64 + 1022.0);
    let h = f64::from_bits(biased.to_bits() << 52);
    let large = a > 0.55;
    let r = if large {
        k.mul_add(-0.5 * LN_2_F64, a)
    } else {
        a
    };
    let z = r * r;
    let t = horner_f64(z, &TANH_F64).mul_add(z * r, r);
    let far = 1.0 + (t - 1.0) / t.mul_add(h - 0.5, h + 0.5);
    (if large { far } else { t }).copysign(x)
}
