// Sine, cosine and tangent: |x| = q pi / 2 + r, with |r| near pi / 4 at most.

// The range reduction of a = |x|, which gives (q, r). Only the two lowest bits of q matter.
fn quadrant_f32(a: f32) -> (u32, f32) {
    let biased = a.mul_add(FRAC_2_PI_F32, ROUNDER_F32);
    let k = biased - ROUNDER_F32;
    let r = k.mul_add(-FRAC_PI_2_LO_F32, k.mul_add(-FRAC_PI_2_F32, a));
    let mut reduced = (biased.to_bits(), k.mul_add(-FRAC_PI_2_TAIL_F32, r));
    if a > 1_048_576.0 {
        reduced = huge_quadrant_f32(a);
    }
    reduced
}

// The same reduction in `f64`, which also gives the rounding error of r.
fn quadrant_f64(a: f64) -> (u64, f64, f64) {
    let biased = a.mul_add(FRAC_2_PI_F64, ROUNDER_F64);
    let k = biased - ROUNDER_F64;
    let exact = k.mul_add(-FRAC_PI_2_F64, a);
    let middle = k * FRAC_PI_2_LO_F64;
    let r = exact - middle;
    let tail = k.mul_add(-FRAC_PI_2_TAIL_F64, k.mul_add(-FRAC_PI_2_LO_F64, middle));
    let mut reduced = (biased.to_bits(), r, ((exact - r) - middle) + tail);
    if a > 1e12 {
        reduced = huge_quadrant_f64(a);
    }
    reduced
}

#[cold]
fn huge_quadrant_f32(a: f32) -> (u32, f32) {
    let (q, r, _) = payne_hanek(a as f64);
    (q as u32, r as f32)
}

#[cold]
fn huge_quadrant_f64(a: f64) -> (u64, f64, f64) {
    payne_hanek(a)
}

// The 64 bits of 2 / pi that start `position` bits into its table.
fn frac_2_pi_bits(position: u64) -> u64 {
    let (word, shift) = (position >> 6, position & 63);
    let first = FRAC_2_PI_WORDS[(word & 31) as usize];
    let second = FRAC_2_PI_WORDS[(word.wrapping_add(1) & 31) as usize];
    (first << shift) | ((second >> 1) >> (shift ^ 63))
}

// The Payne-Hanek reduction of a huge angle. It multiplies the mantissa by the 192 bits of 2 / pi that
// matter: earlier bits only add whole turns.
// No f64 is within 2^-62 of a multiple of pi / 2, so 64 good bits always remain.
fn payne_hanek(a: f64) -> (u64, f64, f64) {
    let m = (a.to_bits() & 0x000f_ffff_ffff_ffff) | 0x0010_0000_0000_0000;
    let position = (a.to_bits() >> 52).wrapping_sub(1013);
    let second = frac_2_pi_bits(position.wrapping_add(64));
    let carried = mul_hi_u64(m, frac_2_pi_bits(position.wrapping_add(128)));
    let low = m.wrapping_mul(second).wrapping_add(carried);
    let high = m
        .wrapping_mul(frac_2_pi_bits(position))
        .wrapping_add(mul_hi_u64(m, second))
        .wrapping_add((low < carried) as u64);
    let fraction = ((high << 2) | (low >> 62)) as i64;
    let top = fraction as f64;
    let unit = 1.0 / 18_446_744_073_709_551_616.0;
    let rest = (low << 2) as f64 * unit + fraction.wrapping_sub(top as i64) as f64;
    let sum = top + rest;
    let (hi, lo) = (sum * unit, ((top - sum) + rest) * unit);
    let r = hi * FRAC_PI_2_F64;
    let r_lo = hi.mul_add(FRAC_PI_2_F64, -r) + (lo * FRAC_PI_2_F64 + hi * FRAC_PI_2_LO_F64);
    let q = high.wrapping_add(1 << 61) >> 62;
    (q, if a < f64::INFINITY { r } else { f64::NAN }, r_lo)
}

// Negates `value` if the top bit of `bits` is set.
fn flip_f32(value: f32, bits: u32) -> f32 {
    f32::from_bits(value.to_bits() ^ (bits & 0x8000_0000))
}

fn flip_f64(value: f64, bits: u64) -> f64 {
    f64::from_bits(value.to_bits() ^ (bits & 0x8000_0000_0000_0000))
}

// The sine and cosine of x, from those of r.
fn rotate_fN(x: fN, q: uN, sin: fN, cos: fN) -> (fN, fN) {
    let (first, second) = if q & 1 == 0 { (sin, cos) } else { (cos, sin) };
    (
        flip_fN(first, (q << by_type!(30, 62)) ^ x.to_bits()),
        flip_fN(second, q.wrapping_add(1) << by_type!(30, 62)),
    )
}

pub fn sin_cos_f32(x: f32) -> (f32, f32) {
    let (q, r) = quadrant_f32(x.abs());
    let z = r * r;
    let sin = horner_f32(z, &SIN_F32).mul_add(z * r, r);
    let cos = horner_f32(z, &COS_F32).mul_add(z, -0.5).mul_add(z, 1.0);
    rotate_f32(x, q, sin, cos)
}

pub fn sin_cos_f64(x: f64) -> (f64, f64) {
    let (q, r, r_lo) = quadrant_f64(x.abs());
    let z = r * r;
    let sin = r + horner_f64(z, &SIN_F64).mul_add(z * r, r_lo);
    let cos = 1.0
        + horner_f64(z, &COS_F64)
            .mul_add(z, -0.5)
            .mul_add(z, -r * r_lo);
    rotate_f64(x, q, sin, cos)
}

pub fn sin_fN(x: fN) -> fN {
    sin_cos_fN(x).0
}

pub fn cos_fN(x: fN) -> fN {
    sin_cos_fN(x).1
}

pub fn tan_f32(x: f32) -> f32 {
    let (q, r) = quadrant_f32(x.abs());
    let z = r * r;
    let t = horner_f32(z, &TAN_F32).mul_add(z * r, r);
    let cotangent = -1.0 / t;
    flip_f32(if q & 1 == 0 { t } else { cotangent }, x.to_bits())
}

// tan is the quotient of a sine and a cosine, which are both kept as unevaluated sums.
pub fn tan_f64(x: f64) -> f64 {
    let (q, r, r_lo) = quadrant_f64(x.abs());
    let z = r * r;
    let half = -0.5 * r;
    let cos_head = half.mul_add(r, 1.0);
    let lost = r.mul_add(-r_lo, half.mul_add(r, 1.0 - cos_head));
    let cos_tail = horner_f64(z, &COS_F64).mul_add(z * z, lost);
    let sin_tail = horner_f64(z, &SIN_F64).mul_add(z * r, r_lo * cos_head);
    let (sin, cos) = (r + sin_tail, cos_head + cos_tail);
    let sin = (sin, (r - sin) + sin_tail);
    let cos = (cos, (cos_head - cos) + cos_tail);
    let (above, below) = if q & 1 == 0 { (sin, cos) } else { (cos, sin) };
    let inverse = 1.0 / below.0;
    let t = above.0 * inverse;
    let residual = t.mul_add(-below.1, t.mul_add(-below.0, above.0) + above.1);
    flip_f64(residual.mul_add(inverse, t), (q << 63) ^ x.to_bits())
}
