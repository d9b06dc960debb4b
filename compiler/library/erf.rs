// The error function and its complement.

// From 1 on, erf(a) = 1 - P(a)^4. A polynomial fits the fourth root of erfc as well as it fits its
// logarithm, and needs no exponential.
pub fn erf_f32(x: f32) -> f32 {
    let a = at_most_f32(x.abs(), 4.0);
    let near = horner_f32(a * a, &ERF_NEAR_F32).mul_add(a, a);
    let root = horner_f32(a - 1.0, &ERF_FAR_F32);
    let square = root * root;
    let far = square.mul_add(-square, 1.0);
    (if a < 1.0 { near } else { far }).copysign(x)
}

pub fn erf_f64(x: f64) -> f64 {
    let a = at_most_f64(x.abs(), 6.0);
    let near = horner_f64(a * a, &ERF_NEAR_F64).mul_add(a, a);
    let root = horner_f64(a - 1.0, &ERF_FAR_F64);
    let square = root * root;
    let far = square.mul_add(-square, 1.0);
    (if a < 1.0 { near } else { far }).copysign(x)
}

// erfc(a) = 2^k (1 + p) (1 + g) / (1 + 2a), where exp(-a^2) = 2^k (1 + p) and g is a fitted polynomial.
// The product is expanded, so that only its last addition rounds at the size of 1.
pub fn erfc_f32(x: f32) -> f32 {
    let a = at_most_f32(x.abs(), 10.1);
    let k = nearest_f32(a * a, -LOG2_E_F32);
    let r = k.mul_add(-SHORT_LN_2_LO_F32, a.mul_add(-a, k * -SHORT_LN_2_F32));
    let p = horner_f32(r, &EXP_F32).mul_add(r * r, r);
    let u = a / (a + 2.0);
    let g = horner_f32(u - 0.5, &ERFC_F32) * u;
    let value = scale_f32((1.0 + (g.mul_add(p, p) + g)) / a.mul_add(2.0, 1.0), k);
    if x < 0.0 { 2.0 - value } else { value }
}

pub fn erfc_f64(x: f64) -> f64 {
    let a = at_most_f64(x.abs(), 27.3);
    let k = nearest_f64(a * a, -LOG2_E_F64);
    let r = k.mul_add(-SHORT_LN_2_LO_F64, a.mul_add(-a, k * -SHORT_LN_2_F64));
    let p = horner_f64(r, &EXP_F64).mul_add(r * r, r);
    let u = a / (a + 3.0);
    let g = horner_f64(u - 0.5, &ERFC_F64) * u;
    let value = scale_f64((1.0 + (g.mul_add(p, p) + g)) / a.mul_add(2.0, 1.0), k);
    if x < 0.0 { 2.0 - value } else { value }
}
