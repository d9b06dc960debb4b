// Inverse trigonometric functions: a multiple of pi / 4, plus an odd polynomial.

// j pi / 2 + u + u z P(z). pi / 2 is split into 3/2 and a remainder, which keeps 3 j / 2 + u exact while it
// is below 1.
fn asin_join_fN(j: fN, u: fN, z: fN) -> fN {
    let tail = horner_fN(z, &ASIN_FN).mul_add(u * z, j * SHORT_FRAC_PI_2_LO_FN);
    j.mul_add(SHORT_FRAC_PI_2_FN, u) + tail
}

// Above 1/2, asin(a) = pi / 2 - 2 asin(sqrt((1 - a) / 2)).
pub fn asin_fN(x: fN) -> fN {
    let a = x.abs();
    let gap = a.mul_add(-0.5, 0.5);
    let chord = -2.0 * gap.sqrt();
    let (j, u, z) = if a > 0.5 {
        (1.0, chord, gap)
    } else {
        (0.0, a, a * a)
    };
    asin_join_fN(j, u, z).copysign(x)
}

pub fn acos_fN(x: fN) -> fN {
    let a = x.abs();
    let gap = a.mul_add(-0.5, 0.5);
    let sign = 1.0_fN.copysign(x);
    let chord = (sign + sign) * gap.sqrt();
    let (j, u, z) = if a > 0.5 {
        (1.0 - sign, chord, gap)
    } else {
        (1.0, -x, a * a)
    };
    asin_join_fN(j, u, z)
}

// j pi / 4 + atan(t), for |t| <= 0.55.
fn atan_join_fN(j: fN, t: fN) -> fN {
    let z = t * t;
    let tail = horner_fN(z, &ATAN_FN).mul_add(t * z, j * (0.5 * FRAC_PI_2_LO_FN));
    j.mul_add(0.5 * FRAC_PI_2_FN, t + tail)
}

// The range reduction starts at 0.55. The result is then above 1/2, where the quotient's rounding error
// is half as many ULP.
pub fn atan_fN(x: fN) -> fN {
    let a = x.abs();
    let near = if a > 0.55 {
        (1.0, a - 1.0, a + 1.0)
    } else {
        (0.0, a, 1.0)
    };
    let (j, above, below) = if a > 2.2 { (2.0, -1.0, a) } else { near };
    atan_join_fN(j, above / below).copysign(x)
}

pub fn atan2_fN(y: fN, x: fN) -> fN {
    let (a, b) = (y.abs(), x.abs());
    let (small, large) = (at_most_fN(a, b), at_least_fN(b, a));
    let diagonal = small >= 0.55 * large && small > 0.0;
    // Halving keeps the sum finite, but would round a denormal.
    let factor = if large > 1.0 { 0.5 } else { 1.0 };
    let rotated = (
        small.mul_add(factor, -(large * factor)),
        small.mul_add(factor, large * factor),
    );
    let (above, below) = if diagonal { rotated } else { (small, large) };
    let ratio = above / below;
    let t = if a == b { 0.0 } else { ratio };
    let j = if diagonal { 1.0 } else { 0.0 };
    let (j, t) = if a > b { (2.0 - j, -t) } else { (j, t) };
    let (j, t) = if (x.to_bits() as iN) < 0 {
        (4.0 - j, -t)
    } else {
        (j, t)
    };
    atan_join_fN(j, t).copysign(y)
}
