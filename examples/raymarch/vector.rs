//! A small library of vectors, as any Rust program might have. One attribute lets kernels use it.

pub use space::Vec3;

#[fused_kernel::fused]
mod space {
    use std::ops::{Add, AddAssign, Mul, Neg, Sub};

    /// A point, a direction or a colour.
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub struct Vec3 {
        pub x: f32,
        pub y: f32,
        pub z: f32,
    }

    impl Vec3 {
        pub const UP: Self = Self::new(0.0, 1.0, 0.0);

        pub const fn new(x: f32, y: f32, z: f32) -> Self {
            Self { x, y, z }
        }

        pub const fn splat(value: f32) -> Self {
            Self::new(value, value, value)
        }

        pub fn map(self, change: impl Fn(f32) -> f32) -> Self {
            Self::new(change(self.x), change(self.y), change(self.z))
        }

        pub fn dot(self, other: Self) -> f32 {
            self.x * other.x + self.y * other.y + self.z * other.z
        }

        pub fn cross(self, other: Self) -> Self {
            Self::new(
                self.y * other.z - self.z * other.y,
                self.z * other.x - self.x * other.z,
                self.x * other.y - self.y * other.x,
            )
        }

        pub fn length(self) -> f32 {
            self.dot(self).sqrt()
        }

        pub fn unit(self) -> Self {
            self * self.length().recip()
        }

        /// The point that is this share of the way to `other`.
        pub fn towards(self, other: Self, share: f32) -> Self {
            self + (other - self) * share
        }
    }

    impl Add for Vec3 {
        type Output = Self;
        fn add(self, other: Self) -> Self {
            Self::new(self.x + other.x, self.y + other.y, self.z + other.z)
        }
    }

    impl AddAssign for Vec3 {
        fn add_assign(&mut self, other: Self) {
            *self = *self + other;
        }
    }

    impl Neg for Vec3 {
        type Output = Self;
        fn neg(self) -> Self {
            self.map(|part| -part)
        }
    }

    impl Sub for Vec3 {
        type Output = Self;
        fn sub(self, other: Self) -> Self {
            self + -other
        }
    }

    impl Mul<f32> for Vec3 {
        type Output = Self;
        fn mul(self, factor: f32) -> Self {
            self.map(|part| part * factor)
        }
    }

    /// Part by part, as a surface filters light.
    impl Mul for Vec3 {
        type Output = Self;
        fn mul(self, other: Self) -> Self {
            Self::new(self.x * other.x, self.y * other.y, self.z * other.z)
        }
    }
}
