// Exponentials: x = k ln 2 + r, a polynomial in r, and a scaling by 2^k.

fn exp_remainder_fN(x: fN, k: fN) -> fN {
    k.mul_add(-LN_2_LO_FN, k.mul_add(-LN_2_FN, x))
}

fn exp_reduce_fN(x: fN) -> (fN, fN) {
    let k = nearest_fN(x, LOG2_E_FN);
    (k, exp_remainder_fN(x, k))
}

// (exp(r) - 1) / r.
fn exp_slope_fN(r: fN) -> fN {
    horner_fN(r, &EXP_FN).mul_add(r, 1.0)
}

pub fn exp_f32(x: f32) -> f32 {
    let (k, r) = exp_reduce_f32(at_most_f32(at_least_f32(x, -105.0), 89.0));
    scale_f32(exp_slope_f32(r).mul_add(r, 1.0), k)
}

pub fn exp_f64(x: f64) -> f64 {
    let (k, r) = exp_reduce_f64(at_most_f64(at_least_f64(x, -746.0), 710.0));
    scale_f64(exp_slope_f64(r).mul_add(r, 1.0), k)
}

// sigmoid(x) = 2^k / (2^k + exp(-r)), where the numerator is exact and nothing overflows before a denormal
// result. 2^k may be denormal, so it is built from the bits of 2^(k + 32) (f64: 2^(k + 64)), and scaled down.
pub fn sigmoid_f32(x: f32) -> f32 {
    let x = at_most_f32(at_least_f32(x, -105.0), 20.0);
    let biased = x.mul_add(LOG2_E_F32, ROUNDER_F32 + 159.0);
    let r = exp_remainder_f32(x, biased - (ROUNDER_F32 + 159.0));
    let power = f32::from_bits(biased.to_bits() << 23) * (1.0 / 4_294_967_296.0);
    power / (exp_slope_f32(-r).mul_add(-r, power) + 1.0)
}

pub fn sigmoid_f64(x: f64) -> f64 {
    let x = at_most_f64(at_least_f64(x, -746.0), 40.0);
    let biased = x.mul_add(LOG2_E_F64, ROUNDER_F64 + 1087.0);
    let r = exp_remainder_f64(x, biased - (ROUNDER_F64 + 1087.0));
    let power = f64::from_bits(biased.to_bits() << 52) * (1.0 / 18_446_744_073_709_551_616.0);
    power / (exp_slope_f64(-r).mul_add(-r, power) + 1.0)
}

pub fn exp2_f32(x: f32) -> f32 {
    let x = at_most_f32(at_least_f32(x, -151.0), 128.0);
    let k = nearest_f32(x, 1.0);
    let r = x - k;
    scale_f32(horner_f32(r, &EXP2_F32).mul_add(r, 1.0), k)
}

pub fn exp2_f64(x: f64) -> f64 {
    let x = at_most_f64(at_least_f64(x, -1076.0), 1024.0);
    let k = nearest_f64(x, 1.0);
    let r = x - k;
    scale_f64(horner_f64(r, &EXP2_F64).mul_add(r, 1.0), k)
}

// exp(x) - 1 = 2^k (exp(r) - 1) + 2^k - 1. Half of it is computed and then doubled, because 2^k alone
// overflows for results that are still finite.
pub fn exp_m1_f32(x: f32) -> f32 {
    let clamped = at_most_f32(at_least_f32(x, -18.0), 89.0);
    let biased = clamped.mul_add(LOG2_E_F32, ROUNDER_F32 + 126.0);
    let k = biased - (ROUNDER_F32 + 126.0);
    let half_power = f32::from_bits(biased.to_bits() << 23);
    let (r_hi, r_lo) = (k.mul_add(-LN_2_F32, clamped), k * -LN_2_LO_F32);
    let r = r_hi + r_lo;
    let p = r_hi + horner_f32(r, &EXP_M1_F32).mul_add(r * r, r_lo);
    let half = half_power.mul_add(p, half_power - 0.5);
    if x.abs() < 1e-20 { x } else { half + half }
}

pub fn exp_m1_f64(x: f64) -> f64 {
    let clamped = at_most_f64(at_least_f64(x, -38.0), 710.0);
    let biased = clamped.mul_add(LOG2_E_F64, ROUNDER_F64 + 1022.0);
    let k = biased - (ROUNDER_F64 + 1022.0);
    let half_power = f64::from_bits(biased.to_bits() << 52);
    let (r_hi, r_lo) = (k.mul_add(-LN_2_F64, clamped), k * -LN_2_LO_F64);
    let r = r_hi + r_lo;
    let p = r_hi + horner_f64(r, &EXP_M1_F64).mul_add(r * r, r_lo);
    let half = half_power.mul_add(p, half_power - 0.5);
    if x.abs() < 1e-20 { x } else { half + half }
}
