// The functions of `Complex<T>`. They rescale extreme arguments, so that no step overflows or underflows
// on the way to a result that is in range.
//
// `vjp_NAME` is the derivative of `NAME`, whose special cases have the right value but not the right
// slope. It takes the arguments, the result `y` and the cotangent `g`. For a holomorphic function f,
// the gradient is conj(f'(z)) g.

impl<T: Float> Complex<T> {
    // The power of two (2^-64, 1 or 2^64) that brings the norm of `z` well inside the normal range.
    fn safe_scale(z: Self) -> T {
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
    fn times_fourth_power(z: Self, root: T) -> Self {
        let product = z * root * root * root * root;
        Self::new(
            if z.re == 0.0 { z.re } else { product.re },
            if z.im == 0.0 { z.im } else { product.im },
        )
    }

    fn swap_parts(z: Self) -> Self {
        Self::new(z.im, z.re)
    }

    fn unscaled_finv(z: Self) -> Self {
        z.conj() / z.norm() / z.norm()
    }

    pub fn finv(self) -> Self {
        let scale = Self::safe_scale(self);
        Self::unscaled_finv(self * scale) * scale
    }

    fn vjp_finv(z: Self, y: Self, g: Self) -> Self {
        -g * y.conj() * y.conj()
    }

    pub fn fdiv(self, w: Self) -> Self {
        let scale = Self::safe_scale(w);
        self * scale * Self::unscaled_finv(w * scale)
    }

    fn vjp_fdiv(z: Self, w: Self, y: Self, g: Self) -> (Self, Self) {
        let by_z = g.fdiv(w.conj());
        (by_z, -by_z * y.conj())
    }

    pub fn exp(self) -> Self {
        let (radius, direction) = (self.re.exp(), Self::cis(self.im));
        if self.im.is_finite() & (radius < T::INFINITY) {
            direction * radius
        } else if self.im.is_finite() {
            Self::times_fourth_power(direction, (self.re * 0.25).exp())
        } else {
            let limit = if self.re == T::NEG_INFINITY { 0.0 } else { T::NAN };
            Self::new(if self.re.is_infinite() { radius } else { T::NAN }, limit)
        }
    }

    fn vjp_exp(z: Self, y: Self, g: Self) -> Self {
        g * y.conj()
    }

    pub fn ln(self) -> Self {
        // 64 ln 2, which undoes the scaling.
        let undo: T = 44.361_419_555_836_5;
        let scale = Self::safe_scale(self);
        let norm = (self * scale).norm();
        let correction = if (norm - 1.0).abs() < 0.25 {
            // The relative rounding error of `norm`, which matters where its logarithm is near zero.
            let (large, small) =
                (self.re.abs().max(self.im.abs()), self.re.abs().min(self.im.abs()));
            (large - norm).mul_add(large + norm, small * small) / (2.0 * norm * norm)
        } else if scale == 1.0 {
            0.0
        } else {
            undo.copysign(1.0 - scale)
        };
        Self::new(norm.ln() + correction, self.arg())
    }

    fn vjp_ln(z: Self, y: Self, g: Self) -> Self {
        g.fdiv(z.conj())
    }

    // The larger part of the root is sqrt((|re| + |self|) / 2), and the product of the two parts is im / 2.
    pub fn sqrt(self) -> Self {
        let scale = Self::safe_scale(self);
        let scaled = self * scale;
        let large = ((scaled.re.abs() + scaled.norm()) * 0.5).sqrt() / scale.sqrt();
        let small = if self.im == 0.0 {
            0.0
        } else if (self.re == 0.0) | self.im.is_infinite() {
            large
        } else {
            self.im.abs() / (large + large)
        };
        let (re, im) = if self.re < 0.0 { (small, large) } else { (large, small) };
        Self::new(re, im.copysign(self.im))
    }

    fn vjp_sqrt(z: Self, y: Self, g: Self) -> Self {
        g * Self::unscaled_finv(y + y).conj()
    }

    pub fn powf(self, x: T) -> Self {
        let scale = Self::safe_scale(self);
        let norm = (self * scale).norm();
        let (radius, direction) = (norm.powf(x), Self::cis(self.arg() * x));
        if x == 0.0 {
            Self::new(1.0, 0.0)
        } else if (scale == 1.0) & (radius < T::INFINITY) {
            direction * radius
        } else {
            Self::times_fourth_power(direction, norm.powf(0.25 * x) * scale.powf(-0.25 * x))
        }
    }

    // z^0 is constant in z, and 0^x in x, though the formulas give NaN there.
    fn vjp_powf(z: Self, x: T, y: Self, g: Self) -> (Self, T) {
        let zero: Self = Self::new(0.0, 0.0);
        let by_z = if x == 0.0 { zero } else { z.powf(x - 1.0) * x };
        let by_x = if (z == zero) & (x >= 0.0) { zero } else { y * z.ln() };
        (g * by_z.conj(), (g * by_x.conj()).re)
    }

    pub fn powc(self, w: Self) -> Self {
        if (w.re == 0.0) & (w.im == 0.0) { Self::new(1.0, 0.0) } else { (w * self.ln()).exp() }
    }

    fn vjp_powc(z: Self, w: Self, y: Self, g: Self) -> (Self, Self) {
        let zero: Self = Self::new(0.0, 0.0);
        let by_z = if w == zero { zero } else { z.powc(w - 1.0) * w };
        let by_w = if (z == zero) & (w.re >= 0.0) { zero } else { y * z.ln() };
        (g * by_z.conj(), g * by_w.conj())
    }

    // `z * cosh(x)`, where `cosh(x)` alone overflows. The constant is the fourth root of 1/2.
    fn times_huge_cosh(z: Self, x: T) -> Self {
        Self::times_fourth_power(z, (x.abs() * 0.25).exp() * 0.840_896_415_253_714_5)
    }

    pub fn sinh(self) -> Self {
        let (sin, cos, cosh) = (self.im.sin(), self.im.cos(), self.re.cosh());
        if cosh < T::INFINITY {
            Self::new(self.re.sinh() * cos, cosh * sin)
        } else {
            Self::times_huge_cosh(Self::new(self.re.signum() * cos, sin), self.re)
        }
    }

    fn vjp_sinh(z: Self, y: Self, g: Self) -> Self {
        g * z.cosh().conj()
    }

    pub fn cosh(self) -> Self {
        let (sin, cos, cosh) = (self.im.sin(), self.im.cos(), self.re.cosh());
        if cosh < T::INFINITY {
            Self::new(cosh * cos, self.re.sinh() * sin)
        } else {
            Self::times_huge_cosh(Self::new(cos, self.re.signum() * sin), self.re)
        }
    }

    fn vjp_cosh(z: Self, y: Self, g: Self) -> Self {
        g * z.sinh().conj()
    }

    // (sinh cosh + i sin cos) / (sinh^2 + cos^2), with both divided by cosh^2. Nothing cancels near a pole.
    pub fn tanh(self) -> Self {
        let (tanh, direction) = (self.re.tanh(), Self::cis(self.im) / self.re.cosh());
        Self::new(tanh, direction.re * direction.im) / (tanh * tanh + direction.re * direction.re)
    }

    fn vjp_tanh(z: Self, y: Self, g: Self) -> Self {
        g * ((1.0 - y) * (1.0 + y)).conj()
    }

    pub fn sin(self) -> Self {
        Self::swap_parts(Self::swap_parts(self).sinh())
    }

    pub fn cos(self) -> Self {
        Self::new(-self.im, self.re).cosh()
    }

    pub fn tan(self) -> Self {
        Self::swap_parts(Self::swap_parts(self).tanh())
    }
}
