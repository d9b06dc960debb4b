// The arithmetic of `Complex<T>`, with num-complex's formulas, so that the bits agree.

impl<T: Float> Complex<T> {
    pub const ZERO: Self = Self::new(0.0, 0.0);
    pub const ONE: Self = Self::new(1.0, 0.0);
    pub const I: Self = Self::new(0.0, 1.0);

    pub fn new(re: T, im: T) -> Self {
        Self { re, im }
    }

    pub fn from(re: T) -> Self {
        Self::new(re, 0.0)
    }

    pub fn i() -> Self {
        Self::new(0.0, 1.0)
    }

    pub fn cis(angle: T) -> Self {
        Self::new(angle.cos(), angle.sin())
    }

    pub fn from_polar(radius: T, angle: T) -> Self {
        Self::cis(angle) * radius
    }

    pub fn scale(self, x: T) -> Self {
        self * x
    }

    pub fn unscale(self, x: T) -> Self {
        self / x
    }

    pub fn conj(self) -> Self {
        Self::new(self.re, -self.im)
    }

    pub fn norm_sqr(self) -> T {
        self.re * self.re + self.im * self.im
    }

    pub fn l1_norm(self) -> T {
        self.re.abs() + self.im.abs()
    }

    pub fn norm(self) -> T {
        self.re.hypot(self.im)
    }

    pub fn arg(self) -> T {
        self.im.atan2(self.re)
    }

    pub fn to_polar(self) -> (T, T) {
        (self.norm(), self.arg())
    }

    pub fn inv(self) -> Self {
        self.conj() / self.norm_sqr()
    }

    pub fn is_nan(self) -> bool {
        self.re.is_nan() | self.im.is_nan()
    }

    pub fn is_finite(self) -> bool {
        self.re.is_finite() & self.im.is_finite()
    }

    pub fn is_infinite(self) -> bool {
        !self.is_nan() & !self.is_finite()
    }

    // The lowest set bit starts the product, since multiplying by one would turn an infinity into NaN.
    pub fn powu(mut self, exponent: u32) -> Self {
        let mut power: Self = Self::new(1.0, 0.0);
        for bit in 0..32 - exponent.leading_zeros() {
            if bit == exponent.trailing_zeros() {
                power = self;
            } else if (exponent >> bit) & 1 == 1 {
                power *= self;
            }
            self *= self;
        }
        power
    }

    pub fn powi(self, exponent: i32) -> Self {
        (if exponent < 0 { self.inv() } else { self }).powu(exponent.unsigned_abs())
    }
}

impl<T: Float> Neg for Complex<T> {
    fn neg(self) -> Complex<T> {
        Self::new(-self.re, -self.im)
    }
}

impl<T: Float> Add for Complex<T> {
    fn add(self, w: Self) -> Complex<T> {
        Self::new(self.re + w.re, self.im + w.im)
    }
}

impl<T: Float> Sub for Complex<T> {
    fn sub(self, w: Self) -> Complex<T> {
        Self::new(self.re - w.re, self.im - w.im)
    }
}

impl<T: Float> Mul for Complex<T> {
    fn mul(self, w: Self) -> Complex<T> {
        Self::new(self.re * w.re - self.im * w.im, self.re * w.im + self.im * w.re)
    }
}

impl<T: Float> Div for Complex<T> {
    fn div(self, w: Self) -> Complex<T> {
        Self::new(self.re * w.re + self.im * w.im, self.im * w.re - self.re * w.im) / w.norm_sqr()
    }
}

impl<T: Float> Add<T> for Complex<T> {
    fn add(self, x: T) -> Complex<T> {
        Self::new(self.re + x, self.im)
    }
}

impl<T: Float> Sub<T> for Complex<T> {
    fn sub(self, x: T) -> Complex<T> {
        Self::new(self.re - x, self.im)
    }
}

impl<T: Float> Mul<T> for Complex<T> {
    fn mul(self, x: T) -> Complex<T> {
        Self::new(self.re * x, self.im * x)
    }
}

impl<T: Float> Div<T> for Complex<T> {
    fn div(self, x: T) -> Complex<T> {
        Self::new(self.re / x, self.im / x)
    }
}

impl<T: Float> Add<Complex<T>> for T {
    fn add(self, z: Complex<T>) -> Complex<T> {
        z + self
    }
}

impl<T: Float> Sub<Complex<T>> for T {
    fn sub(self, z: Complex<T>) -> Complex<T> {
        Complex::new(self - z.re, 0.0 - z.im)
    }
}

impl<T: Float> Mul<Complex<T>> for T {
    fn mul(self, z: Complex<T>) -> Complex<T> {
        z * self
    }
}

impl<T: Float> Div<Complex<T>> for T {
    fn div(self, z: Complex<T>) -> Complex<T> {
        let quotient = z * self / z.norm_sqr();
        Complex::new(quotient.re, 0.0 - quotient.im)
    }
}
