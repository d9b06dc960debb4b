// Logarithms: x = 2^e (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).

const SQRT_HALF_BITS_F32: u32 = 0x3f35_04f3;
const SQRT_HALF_BITS_F64: u64 = 0x3fe6_a09e_667f_3bcd;

// Splits a positive normal number into (e, 1 + f).
fn log_split_f32(x: f32) -> (f32, f32) {
    let offset = x.to_bits().wrapping_sub(SQRT_HALF_BITS_F32);
    let m = f32::from_bits((offset & 0x007f_ffff).wrapping_add(SQRT_HALF_BITS_F32));
    ((offset as i32 >> 23) as f32, m)
}

// AVX2 has no arithmetic shift or conversion for 64 bits, so e goes through the mantissa of 2^52.
fn log_split_f64(x: f64) -> (f64, f64) {
    let offset = x
        .to_bits()
        .wrapping_add(0x3ff0_0000_0000_0000 - SQRT_HALF_BITS_F64);
    let m = f64::from_bits((offset & 0x000f_ffff_ffff_ffff).wrapping_add(SQRT_HALF_BITS_F64));
    let e = f64::from_bits((offset >> 52) | 0x4330_0000_0000_0000) - 4_503_599_627_371_519.0;
    (e, m)
}

// Splits any number into (e, f). Where its logarithm is infinite or NaN, e is that logarithm.
fn log_reduce_f32(x: f32) -> (f32, f32) {
    let (mut e, mut m) = log_split_f32(x);
    if x.to_bits().wrapping_sub(0x0080_0000) >= 0x7f00_0000 {
        let (scaled_e, scaled_m) = log_split_f32(x * 16_777_216.0);
        let edge = if x == 0.0 {
            f32::NEG_INFINITY
        } else {
            x.sqrt()
        };
        e = if x > 0.0 && x < 1.0 {
            scaled_e - 24.0
        } else {
            edge
        };
        m = scaled_m;
    }
    (e, m - 1.0)
}

fn log_reduce_f64(x: f64) -> (f64, f64) {
    let (mut e, mut m) = log_split_f64(x);
    if !(x >= f64::MIN_POSITIVE && x <= f64::MAX) {
        let (scaled_e, scaled_m) = log_split_f64(x * 18_014_398_509_481_984.0);
        let edge = if x == 0.0 {
            f64::NEG_INFINITY
        } else {
            x.sqrt()
        };
        e = if x > 0.0 && x < 1.0 {
            scaled_e - 54.0
        } else {
            edge
        };
        m = scaled_m;
    }
    (e, m - 1.0)
}

// ln(1 + f) - f + extra, from ln(1 + f) = 2 atanh(s) and 2 s = f - s f.
fn ln_tail_f64(f: f64, extra: f64) -> f64 {
    let s = f / (2.0 + f);
    let z = s * s;
    s.mul_add(horner_f64(z, &LN_F64).mul_add(z, -f), extra)
}

// e ln 2 + ln(1 + f) + extra.
fn ln_join_f32(e: f32, f: f32, extra: f32) -> f32 {
    e.mul_add(LN_2_F32, f + (horner_f32(f, &LN_F32) * f).mul_add(f, extra))
}

// Both parts of ln 2 are positive, so an infinite e passes through.
fn ln_join_f64(e: f64, f: f64, extra: f64) -> f64 {
    e.mul_add(LN_2_F64, f + ln_tail_f64(f, e.mul_add(LN_2_LO_F64, extra)))
}

pub fn ln_f32(x: f32) -> f32 {
    let (e, f) = log_reduce_f32(x);
    e.mul_add(LN_2_F32, (horner_f32(f, &LN_F32) * f).mul_add(f, f))
}

pub fn ln_f64(x: f64) -> f64 {
    let (e, f) = log_reduce_f64(x);
    ln_join_f64(e, f, 0.0)
}

pub fn log2_f32(x: f32) -> f32 {
    let (e, f) = log_reduce_f32(x);
    horner_f32(f, &LOG2_F32).mul_add(f, e)
}

pub fn log2_f64(x: f64) -> f64 {
    let (e, f) = log_reduce_f64(x);
    let tail = ln_tail_f64(f, 0.0).mul_add(LOG2_E_F64, f * LOG2_E_LO_F64);
    e + f.mul_add(LOG2_E_F64, tail)
}

pub fn log10_f32(x: f32) -> f32 {
    let (e, f) = log_reduce_f32(x);
    e.mul_add(
        LOG10_2_F32,
        horner_f32(f, &LOG10_F32).mul_add(f, e * LOG10_2_LO_F32),
    )
}

pub fn log10_f64(x: f64) -> f64 {
    let (e, f) = log_reduce_f64(x);
    let lo = f.mul_add(LOG10_E_LO_F64, e * LOG10_2_LO_F64);
    let tail = ln_tail_f64(f, 0.0).mul_add(LOG10_E_F64, lo);
    e.mul_add(LOG10_2_F64, f.mul_add(LOG10_E_F64, tail))
}

pub fn log_fN(x: fN, base: fN) -> fN {
    ln_fN(x) / ln_fN(base)
}

// 1 + x is rounded, so only e is taken from it. f comes from x itself, as 2^-e x + (2^-e - 1).
// In `f32` it works with -e, and subtracts where it could add, so that -0 keeps its sign at no cost.
pub fn ln_1p_f32(x: f32) -> f32 {
    let u = 1.0 + x;
    let offset = (SQRT_HALF_BITS_F32 + 0x007f_ffff).wrapping_sub(u.to_bits());
    let mut minus_e = (offset as i32 >> 23) as f32;
    let shrink = f32::from_bits((offset & 0xff80_0000).wrapping_add(0x3f80_0000));
    let mut f = x.mul_add(shrink, -(1.0 - shrink));
    if u.to_bits().wrapping_sub(0x0080_0000) >= 0x7d00_0000 {
        let edge = log_reduce_f32(u);
        minus_e = -edge.0;
        f = edge.1;
    }
    minus_e.mul_add(-LN_2_F32, (horner_f32(f, &LN_F32) * f).mul_add(f, f))
}

pub fn ln_1p_f64(x: f64) -> f64 {
    let u = 1.0 + x;
    let (mut e, m) = log_split_f64(u);
    let shrink = f64::from_bits(
        m.to_bits()
            .wrapping_sub(u.to_bits())
            .wrapping_add(0x3ff0_0000_0000_0000),
    );
    let mut f = x.mul_add(shrink, shrink - 1.0);
    let mut lost = x.mul_add(shrink, (shrink - 1.0) - f);
    if !(u > 0.0 && u < 1e307) {
        let edge = log_reduce_f64(u);
        e = edge.0;
        f = edge.1;
        lost = 0.0;
    }
    ln_join_f64(e, f, lost).copysign(x)
}
