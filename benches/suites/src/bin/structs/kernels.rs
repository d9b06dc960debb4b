//! The kernels and their types. A plain function that a rayon loop calls is inlined, so that it gets
//! the machine's instructions.

use fused_kernel::{fused, prelude::*};

#[fused]
pub(super) mod geometry {
    use std::ops::{Add, AddAssign, Mul, Sub};

    #[derive(Clone, Copy)]
    pub struct Vec3 {
        pub x: f32,
        pub y: f32,
        pub z: f32,
    }

    impl Vec3 {
        pub const ZERO: Self = Self::new(0.0, 0.0, 0.0);

        pub const fn new(x: f32, y: f32, z: f32) -> Self {
            Self { x, y, z }
        }

        pub fn dot(self, other: Self) -> f32 {
            self.x * other.x + self.y * other.y + self.z * other.z
        }
    }

    impl Add for Vec3 {
        type Output = Self;
        fn add(self, o: Self) -> Self {
            Self::new(self.x + o.x, self.y + o.y, self.z + o.z)
        }
    }

    impl Sub for Vec3 {
        type Output = Self;
        fn sub(self, o: Self) -> Self {
            Self::new(self.x - o.x, self.y - o.y, self.z - o.z)
        }
    }

    impl Mul<f32> for Vec3 {
        type Output = Self;
        fn mul(self, s: f32) -> Self {
            Self::new(self.x * s, self.y * s, self.z * s)
        }
    }

    impl AddAssign for Vec3 {
        fn add_assign(&mut self, o: Self) {
            *self = *self + o;
        }
    }
}
use geometry::Vec3;

#[fused]
#[derive(Clone, Copy)]
pub(super) struct Particle {
    pub(super) position: Vec3,
    pub(super) velocity: Vec3,
    pub(super) id: u32,
    pub(super) alive: bool,
}

#[fused]
#[derive(Clone, Copy)]
pub(super) enum Floor {
    Bounce,
    #[expect(
        dead_code,
        reason = "the kernel handles it, but the benchmark only bounces"
    )]
    Absorb,
}

#[fused]
pub(super) const BLOCK: usize = 32;

#[fused]
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Q8 {
    pub(super) scale: f16,
    pub(super) values: [i8; BLOCK],
}

#[fused_kernel]
#[inline(always)]
pub(super) fn acceleration(me: Vec3, all: &[Vec3], mass: &[f32], soft: f32) -> Vec3 {
    let mut total = Vec3::ZERO;
    for (&other, &m) in all.iter().zip(mass) {
        let d = other - me;
        let square = d.dot(d) + soft;
        total += d * (m / (square * square.sqrt()));
    }
    total
}

/// The same arithmetic as [`acceleration()`], without the struct.
#[fused_kernel]
pub(super) fn acceleration_of_arrays(
    me: [f32; 3],
    all: &[[f32; 3]],
    mass: &[f32],
    soft: f32,
) -> [f32; 3] {
    let mut total = [0.0; 3];
    for (other, &m) in all.iter().zip(mass) {
        let d = [other[0] - me[0], other[1] - me[1], other[2] - me[2]];
        let square = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + soft;
        let pull = m / (square * square.sqrt());
        total = [
            total[0] + d[0] * pull,
            total[1] + d[1] * pull,
            total[2] + d[2] * pull,
        ];
    }
    total
}

#[fused_kernel]
#[inline(always)]
pub(super) fn advance(p: &mut Particle, dt: f32, floor: Floor) {
    p.velocity.y -= 9.8 * dt;
    p.position += p.velocity * dt;
    if p.position.y < 0.0 {
        match floor {
            Floor::Bounce => {
                p.velocity = Vec3 {
                    y: -p.velocity.y,
                    ..p.velocity
                }
            }
            Floor::Absorb => p.alive = false,
        }
    }
}

#[fused_kernel]
pub(super) fn dequantise(block: Q8) -> [f32; BLOCK] {
    block.values.map(|q| q as f32 * block.scale.to_f32())
}

#[fused_kernel]
pub(super) fn quantised_dot(w: &[Q8], x: &[Q8]) -> f32 {
    let block = |(a, b): (&Q8, &Q8)| {
        let dot: i32 = a
            .values
            .iter()
            .zip(&b.values)
            .map(|(&p, &q)| p as i32 * q as i32)
            .sum();
        dot as f32 * a.scale.to_f32() * b.scale.to_f32()
    };
    w.iter().zip(x).map(block).sum()
}

#[fused_kernel]
#[inline(always)]
pub(super) fn argmax(x: &[f32]) -> u32 {
    x.iter()
        .enumerate()
        .max_by(|a, b| a.1.total_cmp(b.1))
        .unwrap()
        .0 as u32
}

#[fused_fn]
#[inline(always)]
pub(super) fn pooled(
    (n, mean, m2): (f64, f64, f64),
    (k, other, o2): (f64, f64, f64),
) -> (f64, f64, f64) {
    let (all, step) = (n + k, other - mean);
    (
        all,
        mean + step * k / all,
        m2 + o2 + step * step * n * k / all,
    )
}

#[fused_kernel(combine = pooled)]
#[inline(always)]
pub(super) fn moments(x: f64) -> (f64, f64, f64) {
    (1.0, x, 0.0)
}
