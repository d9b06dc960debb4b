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

pub fn powf_fN(x: fN, y: fN) -> fN {
    let (e, f) = log_reduce_fN(x.abs());
    let (hi, lo) = wide_half_ln_fN(e, f);
    let twice = y + y;
    let k = nearest_fN(twice * hi, LOG2_E_FN);
    let r = twice.mul_add(hi, k * -SHORT_LN_2_FN) + twice.mul_add(lo, k * -SHORT_LN_2_LO_FN);
    let mut power = scale_fN(exp_slope_fN(r).mul_add(r, 1.0), k);
    let in_range = k.abs() < by_type!(160.0, 1100.0);
    if !(in_range && x > 0.0) {
        power = powf_edges_fN(x, y, in_range, power);
    }
    power
}

// Applies C99's rules to `power`, for negative bases, zeros, infinities and NaN, and results far out of range.
fn powf_edges_fN(x: fN, y: fN, in_range: bool, power: fN) -> fN {
    let a = x.abs();
    let limit = if (a > 1.0) == (y > 0.0) {
        fN::INFINITY
    } else {
        0.0
    };
    let limit = if a == 1.0 { 1.0 } else { limit };
    let size = if in_range { power } else { limit };
    let whole = y.trunc() == y;
    let odd = whole && (0.5 * y).trunc() != 0.5 * y;
    let signed = if odd { size.copysign(x) } else { size };
    let undefined = x.is_nan() || y.is_nan() || (x < 0.0 && a < fN::INFINITY && !whole);
    let value = if undefined { fN::NAN } else { signed };
    if x == 1.0 || y == 0.0 { 1.0 } else { value }
}

// Squaring doubles a relative error, so beyond the fourth power the product needs more bits.
pub fn powi_fN(x: fN, n: i32) -> fN {
    let square = x * x;
    match n {
        -1 => 1.0 / x,
        0 => 1.0,
        1 => x,
        2 => square,
        3 => square * x,
        4 => square * square,
        _ => wide_powi_fN(x, n),
    }
}

fn wide_powi_f32(x: f32, n: i32) -> f32 {
    let mut count = (if n < 0 { n.wrapping_neg() } else { n }) as u32;
    let mut base = x as f64;
    let mut power = if count & 1 == 1 { base } else { 1.0 };
    for _ in 1..32 - count.leading_zeros() {
        count >>= 1;
        base *= base;
        if count & 1 == 1 {
            power *= base;
        }
    }
    (if n < 0 { 1.0 / power } else { power }) as f32
}

// The product of two unevaluated sums. The low word is meaningless if the high one is infinite or zero.
fn wide_product_f64(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    let product = a.0 * b.0;
    let error =
        a.1.mul_add(b.0, a.0.mul_add(b.1, a.0.mul_add(b.0, -product)));
    let hi = if error.abs() < product.abs() {
        product + error
    } else {
        product
    };
    (hi, (product - hi) + error)
}

// A negative power inverts x first: the inverse of a denormal result would overflow.
fn wide_powi_f64(x: f64, n: i32) -> f64 {
    let mut count = (if n < 0 { n.wrapping_neg() } else { n }) as u32;
    let inverse = 1.0 / x;
    let mut base = if n < 0 {
        (inverse, inverse.mul_add(-x, 1.0) * inverse)
    } else {
        (x, 0.0)
    };
    let mut power = if count & 1 == 1 { base } else { (1.0, 0.0) };
    for _ in 1..32 - count.leading_zeros() {
        count >>= 1;
        base = wide_product_f64(base, base);
        if count & 1 == 1 {
            power = wide_product_f64(power, base);
        }
    }
    power.0
}

pub fn rsqrt_fN(x: fN) -> fN {
    1.0 / x.sqrt()
}

// Splits |x| into 8^q w, and gives (q, w, w^(-2/3) to 14 bits).
fn cbrt_reduce_fN(x: fN) -> (fN, fN, fN) {
    let (e, m) = (exponent_fN(x), mantissa_fN(x));
    let q = nearest_fN(e, THIRD_FN);
    let j = q.mul_add(-3.0, e);
    (
        q,
        scale_fN(m, j),
        horner_fN(m, &CBRT_FN) * horner_fN(j, &CBRT_STEP_FN),
    )
}

// Newton's last step, which makes the root of an exact cube exact.
fn cbrt_finish_fN(x: fN, q: fN, w: fN, inverse_square: fN) -> fN {
    let y = w * inverse_square;
    let root = (y * y).mul_add(-y, w).mul_add(inverse_square * THIRD_FN, y);
    if x != 0.0 && x.abs() < fN::INFINITY {
        scale_fN(root, q).copysign(x)
    } else {
        x
    }
}

pub fn cbrt_f32(x: f32) -> f32 {
    let (q, w, guess) = cbrt_reduce_f32(x);
    cbrt_finish_f32(x, q, w, guess)
}

pub fn cbrt_f64(x: f64) -> f64 {
    let (q, w, guess) = cbrt_reduce_f64(x);
    let y = w * guess;
    let h = (y * y).mul_add(-guess, 1.0);
    let better = h.mul_add(2.0 / 9.0, THIRD_F64).mul_add(h * guess, guess);
    cbrt_finish_f64(x, q, w, better)
}

// The arguments are sorted first, so that their order cannot change the rounding.
pub fn hypot_fN(x: fN, y: fN) -> fN {
    let (a, b) = (x.abs(), y.abs());
    let (small, large) = (at_most_fN(a, b), at_least_fN(b, a));
    let square = large.mul_add(large, small * small);
    let mut length = square.sqrt();
    if !(square > by_type!(1e-30, 1e-280) && square < fN::INFINITY) {
        // 2^-90 and 2^90.
        let (down, up) = (
            fN::from_bits(by_type!(37, 423) << by_type!(23, 52)),
            fN::from_bits(by_type!(217, 1623) << by_type!(23, 52)),
        );
        let (factor, undo) = if large > 1.0 { (down, up) } else { (up, down) };
        let (small, large) = (small * factor, large * factor);
        let scaled = large.mul_add(large, small * small).sqrt() * undo;
        length = if a == fN::INFINITY || b == fN::INFINITY {
            fN::INFINITY
        } else {
            scaled
        };
    }
    length
}
