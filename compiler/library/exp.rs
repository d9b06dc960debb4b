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

pub fn exp_fN(x: fN) -> fN {
    let (k, r) = exp_reduce_fN(at_most_fN(
        at_least_fN(x, -by_type!(105.0, 746.0)),
        by_type!(89.0, 710.0),
    ));
    scale_fN(exp_slope_fN(r).mul_add(r, 1.0), k)
}

// sigmoid(x) = 2^k / (2^k + exp(-r)), where the numerator is exact and nothing overflows before a denormal
// result. 2^k may be denormal, so it is built from the bits of 2^(k + 32) (f64: 2^(k + 64)), and scaled down.
pub fn sigmoid_fN(x: fN) -> fN {
    let x = at_most_fN(
        at_least_fN(x, -by_type!(105.0, 746.0)),
        by_type!(20.0, 40.0),
    );
    let biased = x.mul_add(LOG2_E_FN, ROUNDER_FN + by_type!(159.0, 1087.0));
    let r = exp_remainder_fN(x, biased - (ROUNDER_FN + by_type!(159.0, 1087.0)));
    let power = fN::from_bits(biased.to_bits() << by_type!(23, 52))
        * (1.0 / by_type!(4_294_967_296.0, 18_446_744_073_709_551_616.0));
    power / (exp_slope_fN(-r).mul_add(-r, power) + 1.0)
}

pub fn exp2_fN(x: fN) -> fN {
    let x = at_most_fN(
        at_least_fN(x, -by_type!(151.0, 1076.0)),
        by_type!(128.0, 1024.0),
    );
    let k = nearest_fN(x, 1.0);
    let r = x - k;
    scale_fN(horner_fN(r, &EXP2_FN).mul_add(r, 1.0), k)
}

// exp(x) - 1 = 2^k (exp(r) - 1) + 2^k - 1. Half of it is computed and then doubled, because 2^k alone
// overflows for results that are still finite.
pub fn exp_m1_fN(x: fN) -> fN {
    let clamped = at_most_fN(at_least_fN(x, -by_type!(18.0, 38.0)), by_type!(89.0, 710.0));
    let biased = clamped.mul_add(LOG2_E_FN, ROUNDER_FN + by_type!(126.0, 1022.0));
    let k = biased - (ROUNDER_FN + by_type!(126.0, 1022.0));
    let half_power = fN::from_bits(biased.to_bits() << by_type!(23, 52));
    let (r_hi, r_lo) = (k.mul_add(-LN_2_FN, clamped), k * -LN_2_LO_FN);
    let r = r_hi + r_lo;
    let p = r_hi + horner_fN(r, &EXP_M1_FN).mul_add(r * r, r_lo);
    let half = half_power.mul_add(p, half_power - 0.5);
    if x.abs() < 1e-20 { x } else { half + half }
}
