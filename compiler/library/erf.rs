// The error function and its complement.

// From 1 on, erf(a) = 1 - P(a)^4. A polynomial fits the fourth root of erfc as well as it fits its
// logarithm, and needs no exponential.
pub fn erf_fN(x: fN) -> fN {
    let a = at_most_fN(x.abs(), by_type!(4.0, 6.0));
    let near = horner_fN(a * a, &ERF_NEAR_FN).mul_add(a, a);
    let root = horner_fN(a - 1.0, &ERF_FAR_FN);
    let square = root * root;
    let far = square.mul_add(-square, 1.0);
    (if a < 1.0 { near } else { far }).copysign(x)
}

// erfc(a) = 2^k (1 + p) (1 + g) / (1 + 2a), where exp(-a^2) = 2^k (1 + p) and g is a fitted polynomial.
// The product is expanded, so that only its last addition rounds at the size of 1.
pub fn erfc_fN(x: fN) -> fN {
    let a = at_most_fN(x.abs(), by_type!(10.1, 27.3));
    let k = nearest_fN(a * a, -LOG2_E_FN);
    let r = k.mul_add(-SHORT_LN_2_LO_FN, a.mul_add(-a, k * -SHORT_LN_2_FN));
    let p = horner_fN(r, &EXP_FN).mul_add(r * r, r);
    let u = a / (a + by_type!(2.0, 3.0));
    let g = horner_fN(u - 0.5, &ERFC_FN) * u;
    let value = scale_fN((1.0 + (g.mul_add(p, p) + g)) / a.mul_add(2.0, 1.0), k);
    if x < 0.0 { 2.0 - value } else { value }
}
