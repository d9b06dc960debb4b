// The functions of `Complex<T>`. They rescale extreme arguments, so that no step overflows or underflows
// on the way to a result that is in range.
//
// `vjp_NAME` is the derivative of `NAME`, whose special cases have the right value but not the right
// slope. It takes the arguments, the result `y` and the cotangent `g`. For a holomorphic function f,
// the gradient is conj(f'(z)) g.

// The power of two (2^-64, 1 or 2^64) that brings the norm of `z` well inside the normal range.
fn safe_scale(z: Complex<T>) -> T {
    let size = z.l1_norm();
    if size > T::MAX / 4.0 {
        1.0 / 18_446_744_073_709_551_616.0
    } else if size < T::MIN_POSITIVE * 4.0 {
        18_446_744_073_709_551_616.0
    } else {
        1.0
    }
}

// `z * root^4`, where `root^4` alone may overflow. A part that is zero stays zero.
fn times_fourth_power(z: Complex<T>, root: T) -> Complex<T> {
    let product = z * root * root * root * root;
    Complex::new(
        if z.re == 0.0 { z.re } else { product.re },
        if z.im == 0.0 { z.im } else { product.im },
    )
}

fn swap_parts(z: Complex<T>) -> Complex<T> {
    Complex::new(z.im, z.re)
}

fn unscaled_finv(z: Complex<T>) -> Complex<T> {
    z.conj() / z.norm() / z.norm()
}

fn complex_finv(z: Complex<T>) -> Complex<T> {
    let scale = safe_scale(z);
    unscaled_finv(z * scale) * scale
}

fn vjp_complex_finv(z: Complex<T>, y: Complex<T>, g: Complex<T>) -> Complex<T> {
    -g * y.conj() * y.conj()
}

fn complex_fdiv(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    let scale = safe_scale(w);
    z * scale * unscaled_finv(w * scale)
}

fn vjp_complex_fdiv(
    z: Complex<T>,
    w: Complex<T>,
    y: Complex<T>,
    g: Complex<T>,
) -> (Complex<T>, Complex<T>) {
    let by_z = g.fdiv(w.conj());
    (by_z, -by_z * y.conj())
}

fn complex_exp(z: Complex<T>) -> Complex<T> {
    let (radius, direction) = (z.re.exp(), Complex::cis(z.im));
    if z.im.is_finite() & (radius < T::INFINITY) {
        direction * radius
    } else if z.im.is_finite() {
        times_fourth_power(direction, (z.re * 0.25).exp())
    } else {
        let limit = if z.re == T::NEG_INFINITY { 0.0 } else { T::NAN };
        Complex::new(if z.re.is_infinite() { radius } else { T::NAN }, limit)
    }
}

fn vjp_complex_exp(z: Complex<T>, y: Complex<T>, g: Complex<T>) -> Complex<T> {
    g * y.conj()
}

fn complex_ln(z: Complex<T>) -> Complex<T> {
    // 64 ln 2, which undoes the scaling.
    let undo: T = 44.361_419_555_836_5;
    let scale = safe_scale(z);
    let norm = (z * scale).norm();
    let correction = if (norm - 1.0).abs() < 0.25 {
        // The relative rounding error of `norm`, which matters where its logarithm is near zero.
        let (large, small) = (z.re.abs().max(z.im.abs()), z.re.abs().min(z.im.abs()));
        (large - norm).mul_add(large + norm, small * small) / (2.0 * norm * norm)
    } else if scale == 1.0 {
        0.0
    } else {
        undo.copysign(1.0 - scale)
    };
    Complex::new(norm.ln() + correction, z.arg())
}

fn vjp_complex_ln(z: Complex<T>, y: Complex<T>, g: Complex<T>) -> Complex<T> {
    g.fdiv(z.conj())
}

// The larger part of the root is sqrt((|re| + |z|) / 2), and the product of the two parts is im / 2.
fn complex_sqrt(z: Complex<T>) -> Complex<T> {
    let scale = safe_scale(z);
    let scaled = z * scale;
    let large = ((scaled.re.abs() + scaled.norm()) * 0.5).sqrt() / scale.sqrt();
    let small = if z.im == 0.0 {
        0.0
    } else if (z.re == 0.0) | z.im.is_infinite() {
        large
    } else {
        z.im.abs() / (large + large)
    };
    let (re, im) = if z.re < 0.0 {
        (small, large)
    } else {
        (large, small)
    };
    Complex::new(re, im.copysign(z.im))
}

fn vjp_complex_sqrt(z: Complex<T>, y: Complex<T>, g: Complex<T>) -> Complex<T> {
    g * unscaled_finv(y + y).conj()
}

fn complex_powf(z: Complex<T>, x: T) -> Complex<T> {
    let scale = safe_scale(z);
    let norm = (z * scale).norm();
    let (radius, direction) = (norm.powf(x), Complex::cis(z.arg() * x));
    if x == 0.0 {
        Complex::new(1.0, 0.0)
    } else if (scale == 1.0) & (radius < T::INFINITY) {
        direction * radius
    } else {
        times_fourth_power(direction, norm.powf(0.25 * x) * scale.powf(-0.25 * x))
    }
}

// z^0 is constant in z, and 0^x in x, though the formulas give NaN there.
fn vjp_complex_powf(z: Complex<T>, x: T, y: Complex<T>, g: Complex<T>) -> (Complex<T>, T) {
    let zero: Complex<T> = Complex::new(0.0, 0.0);
    let by_z = if x == 0.0 { zero } else { z.powf(x - 1.0) * x };
    let by_x = if (z == zero) & (x >= 0.0) {
        zero
    } else {
        y * z.ln()
    };
    (g * by_z.conj(), (g * by_x.conj()).re)
}

fn complex_powc(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    if (w.re == 0.0) & (w.im == 0.0) {
        Complex::new(1.0, 0.0)
    } else {
        (w * z.ln()).exp()
    }
}

fn vjp_complex_powc(
    z: Complex<T>,
    w: Complex<T>,
    y: Complex<T>,
    g: Complex<T>,
) -> (Complex<T>, Complex<T>) {
    let zero: Complex<T> = Complex::new(0.0, 0.0);
    let by_z = if w == zero { zero } else { z.powc(w - 1.0) * w };
    let by_w = if (z == zero) & (w.re >= 0.0) {
        zero
    } else {
        y * z.ln()
    };
    (g * by_z.conj(), g * by_w.conj())
}

// `z * cosh(x)`, where `cosh(x)` alone overflows. The constant is the fourth root of 1/2.
fn times_huge_cosh(z: Complex<T>, x: T) -> Complex<T> {
    times_fourth_power(z, (x.abs() * 0.25).exp() * 0.840_896_415_253_714_5)
}

fn complex_sinh(z: Complex<T>) -> Complex<T> {
    let (sin, cos, cosh) = (z.im.sin(), z.im.cos(), z.re.cosh());
    if cosh < T::INFINITY {
        Complex::new(z.re.sinh() * cos, cosh * sin)
    } else {
        times_huge_cosh(Complex::new(z.re.signum() * cos, sin), z.re)
    }
}

fn vjp_complex_sinh(z: Complex<T>, y: Complex<T>, g: Complex<T>) -> Complex<T> {
    g * z.cosh().conj()
}

fn complex_cosh(z: Complex<T>) -> Complex<T> {
    let (sin, cos, cosh) = (z.im.sin(), z.im.cos(), z.re.cosh());
    if cosh < T::INFINITY {
        Complex::new(cosh * cos, z.re.sinh() * sin)
    } else {
        times_huge_cosh(Complex::new(cos, z.re.signum() * sin), z.re)
    }
}

fn vjp_complex_cosh(z: Complex<T>, y: Complex<T>, g: Complex<T>) -> Complex<T> {
    g * z.sinh().conj()
}

// (sinh cosh + i sin cos) / (sinh^2 + cos^2), with both divided by cosh^2. Nothing cancels near a pole.
fn complex_tanh(z: Complex<T>) -> Complex<T> {
    let (tanh, direction) = (z.re.tanh(), Complex::cis(z.im) / z.re.cosh());
    Complex::new(tanh, direction.re * direction.im) / (tanh * tanh + direction.re * direction.re)
}

fn vjp_complex_tanh(z: Complex<T>, y: Complex<T>, g: Complex<T>) -> Complex<T> {
    g * ((1.0 - y) * (1.0 + y)).conj()
}

fn complex_sin(z: Complex<T>) -> Complex<T> {
    swap_parts(swap_parts(z).sinh())
}

fn complex_cos(z: Complex<T>) -> Complex<T> {
    Complex::new(-z.im, z.re).cosh()
}

fn complex_tan(z: Complex<T>) -> Complex<T> {
    swap_parts(swap_parts(z).tanh())
}
