// The arithmetic of `Complex<T>`, with num-complex's formulas, so that the bits agree. An operator's
// name says which side, if either, is real.

fn complex_new(re: T, im: T) -> Complex<T> {
    Complex { re, im }
}

fn complex_from(re: T) -> Complex<T> {
    Complex::new(re, 0.0)
}

fn complex_i() -> Complex<T> {
    Complex::new(0.0, 1.0)
}

fn complex_cis(angle: T) -> Complex<T> {
    Complex::new(angle.cos(), angle.sin())
}

fn complex_from_polar(radius: T, angle: T) -> Complex<T> {
    Complex::cis(angle) * radius
}

fn complex_neg(z: Complex<T>) -> Complex<T> {
    Complex::new(-z.re, -z.im)
}

fn complex_add(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    Complex::new(z.re + w.re, z.im + w.im)
}

fn complex_sub(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    Complex::new(z.re - w.re, z.im - w.im)
}

fn complex_mul(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    Complex::new(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re)
}

fn complex_div(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    Complex::new(z.re * w.re + z.im * w.im, z.im * w.re - z.re * w.im) / w.norm_sqr()
}

fn complex_add_real(z: Complex<T>, x: T) -> Complex<T> {
    Complex::new(z.re + x, z.im)
}

fn complex_sub_real(z: Complex<T>, x: T) -> Complex<T> {
    Complex::new(z.re - x, z.im)
}

fn complex_mul_real(z: Complex<T>, x: T) -> Complex<T> {
    Complex::new(z.re * x, z.im * x)
}

fn complex_div_real(z: Complex<T>, x: T) -> Complex<T> {
    Complex::new(z.re / x, z.im / x)
}

fn real_add_complex(x: T, z: Complex<T>) -> Complex<T> {
    z + x
}

fn real_sub_complex(x: T, z: Complex<T>) -> Complex<T> {
    Complex::new(x - z.re, 0.0 - z.im)
}

fn real_mul_complex(x: T, z: Complex<T>) -> Complex<T> {
    z * x
}

fn real_div_complex(x: T, z: Complex<T>) -> Complex<T> {
    let quotient = z * x / z.norm_sqr();
    Complex::new(quotient.re, 0.0 - quotient.im)
}

fn complex_scale(z: Complex<T>, x: T) -> Complex<T> {
    z * x
}

fn complex_unscale(z: Complex<T>, x: T) -> Complex<T> {
    z / x
}

fn complex_conj(z: Complex<T>) -> Complex<T> {
    Complex::new(z.re, -z.im)
}

fn complex_norm_sqr(z: Complex<T>) -> T {
    z.re * z.re + z.im * z.im
}

fn complex_l1_norm(z: Complex<T>) -> T {
    z.re.abs() + z.im.abs()
}

fn complex_norm(z: Complex<T>) -> T {
    z.re.hypot(z.im)
}

fn complex_arg(z: Complex<T>) -> T {
    z.im.atan2(z.re)
}

fn complex_to_polar(z: Complex<T>) -> (T, T) {
    (z.norm(), z.arg())
}

fn complex_inv(z: Complex<T>) -> Complex<T> {
    z.conj() / z.norm_sqr()
}

fn complex_is_nan(z: Complex<T>) -> bool {
    z.re.is_nan() | z.im.is_nan()
}

fn complex_is_finite(z: Complex<T>) -> bool {
    z.re.is_finite() & z.im.is_finite()
}

fn complex_is_infinite(z: Complex<T>) -> bool {
    !z.is_nan() & !z.is_finite()
}

// The lowest set bit starts the product, since multiplying by one would turn an infinity into NaN.
fn complex_powu(mut z: Complex<T>, exponent: u32) -> Complex<T> {
    let mut power: Complex<T> = Complex::new(1.0, 0.0);
    for bit in 0..32 - exponent.leading_zeros() {
        if bit == exponent.trailing_zeros() {
            power = z;
        } else if (exponent >> bit) & 1 == 1 {
            power *= z;
        }
        z *= z;
    }
    power
}

fn complex_powi(z: Complex<T>, exponent: i32) -> Complex<T> {
    (if exponent < 0 { z.inv() } else { z }).powu(exponent.unsigned_abs())
}
