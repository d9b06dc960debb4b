// Powers and roots.

// Half of ln(2^e (1 + f)) as an unevaluated sum, 7 bits (f64: 11) better than one float: `powf`
// multiplies its error by up to 88 (f64: 709).
fn wide_half_ln_f32(e: f32, f: f32) -> (f32, f32) {
    let inverse = 1.0 / (2.0 + f);
    let s = f * inverse;
    let s_lo = s.mul_add(-f, s.mul_add(-2.0, f)) * inverse;
    let z = s * s;
    let z_lo = s.mul_add(s, -z);
    let beyond = horner_f32(z, &WIDE_LN_F32).mul_add(z, THIRD_LO_F32);
    let w = z.mul_add(THIRD_F32, z.mul_add(beyond, z_lo * THIRD_F32));
    let hi = s.mul_add(w, s);
    let lo = s.mul_add(w, s - hi) + s_lo.mul_add(z, s_lo);
    let sum = e.mul_add(0.5 * LN_2_F32, hi);
    let lost = e.mul_add(0.5 * LN_2_F32, -sum) + hi;
    (sum, lost + e.mul_add(0.5 * LN_2_LO_F32, lo))
}

fn wide_half_ln_f64(e: f64, f: f64) -> (f64, f64) {
    let inverse = 1.0 / (2.0 + f);
    let s = f * inverse;
    let s_lo = s.mul_add(-f, s.mul_add(-2.0, f)) * inverse;
    let z = s * s;
    let z_lo = s.mul_add(s, -z);
    let beyond = horner_f64(z, &WIDE_LN_F64).mul_add(z, THIRD_LO_F64);
    let rest = z.mul_add(beyond, z_lo * THIRD_F64);
    let w = z.mul_add(THIRD_F64, rest);
    let w_lo = z.mul_add(THIRD_F64, -w) + rest;
    let hi = s.mul_add(w, s);
    let lo = s.mul_add(w, s - hi) + s.mul_add(w_lo, s_lo.mul_add(z.mul_add(z, z), s_lo));
    let sum = e.mul_add(0.5 * LN_2_F64, hi);
    let lost = e.mul_add(0.5 * LN_2_F64, -sum) + hi;
    (sum, lost + e.mul_add(0.5 * LN_2_LO_F64, lo))
}

pub fn powf_f32(x: f32, y: f32) -> f32 {
    let (e, f) = log_reduce_f32(x.abs());
    let (hi, lo) = wide_half_ln_f32(e, f);
    let twice = y + y;
    let k = nearest_f32(twice * hi, LOG2_E_F32);
    let r = twice.mul_add(hi, k * -SHORT_LN_2_F32) + twice.mul_add(lo, k * -SHORT_LN_2_LO_F32);
    let mut power = scale_f32(exp_slope_f32(r).mul_add(r, 1.0), k);
    let in_range = k.abs() < 160.0;
    if !(in_range && x > 0.0) {
        power = powf_edges_f32(x, y, in_range, power);
    }
    power
}

// C99's rules for negative bases, zeros, infinities and NaN, and results far out of range.
fn powf_edges_f32(x: f32, y: f32, in_range: bool, power: f32) -> f32 {
    let a = x.abs();
    let limit = if (a > 1.0) == (y > 0.0) {
        f32::INFINITY
    } else {
        0.0
    };
    let limit = if a == 1.0 { 1.0 } else { limit };
    let size = if in_range { power } else { limit };
    let whole = y.trunc() == y;
    let odd = whole && (0.5 * y).trunc() != 0.5 * y;
    let signed = if odd { size.copysign(x) } else { size };
    let undefined = x.is_nan() || y.is_nan() || (x < 0.0 && a < f32::INFINITY && !whole);
    let value = if undefined { f32::NAN } else { signed };
    if x == 1.0 || y == 0.0 { 1.0 } else { value }
}

pub fn powf_f64(x: f64, y: f64) -> f64 {
    let (e, f) = log_reduce_f64(x.abs());
    let (hi, lo) = wide_half_ln_f64(e, f);
    let twice = y + y;
    let k = nearest_f64(twice * hi, LOG2_E_F64);
    let r = twice.mul_add(hi, k * -SHORT_LN_2_F64) + twice.mul_add(lo, k * -SHORT_LN_2_LO_F64);
    let mut power = scale_f64(exp_slope_f64(r).mul_add(r, 1.0), k);
    let in_range = k.abs() < 1100.0;
    if !(in_range && x > 0.0) {
        power = powf_edges_f64(x, y, in_range, power);
    }
    power
}

fn powf_edges_f64(x: f64, y: f64, in_range: bool, power: f64) -> f64 {
    let a = x.abs();
    let limit = if (a > 1.0) == (y > 0.0) {
        f64::INFINITY
    } else {
        0.0
    };
    let limit = if a == 1.0 { 1.0 } else { limit };
    let size = if in_range { power } else { limit };
    let whole = y.trunc() == y;
    let odd = whole && (0.5 * y).trunc() != 0.5 * y;
    let signed = if odd { size.copysign(x) } else { size };
    let undefined = x.is_nan() || y.is_nan() || (x < 0.0 && a < f64::INFINITY && !whole);
    let value = if undefined { f64::NAN } else { signed };
    if x == 1.0 || y == 0.0 { 1.0 } else { value }
}
