//! Kernels as a Rust programmer first writes them.

use fused_kernel::{fused, prelude::*};

#[fused]
pub mod geometry {
    use std::ops::{Add, AddAssign, Mul, Sub};

    #[derive(Clone, Copy, Debug, Default, PartialEq)]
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
        pub fn length(self) -> f32 {
            self.dot(self).sqrt()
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
            self + o * -1.0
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
    /// No kernel calls this, so it may be any Rust.
    impl std::fmt::Display for Vec3 {
        fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            write!(f, "({}, {}, {})", self.x, self.y, self.z)
        }
    }

    pub trait Shape {
        fn distance(&self, p: Vec3) -> f32;
    }
    #[derive(Clone, Copy)]
    pub struct Ball(pub Vec3, pub f32);
    impl Shape for Ball {
        fn distance(&self, p: Vec3) -> f32 {
            (p - self.0).length() - self.1
        }
    }

    pub enum Ray {
        Hit { depth: f32, steps: u32 },
        Miss,
    }
    pub fn march(shape: &impl Shape, direction: Vec3) -> Ray {
        let mut depth = 0.0;
        for steps in 0..96 {
            let gap = shape.distance(direction * depth);
            if gap < 1e-3 {
                return Ray::Hit { depth, steps };
            }
            depth += gap;
        }
        Ray::Miss
    }
}
use geometry::{Ball, Ray, Vec3};

/// `shade::map(&rows, &columns, Ball(centre, 1.0))`: one struct for the whole call.
#[fused_kernel]
pub fn shade(v: f32, u: f32, ball: Ball) -> f32 {
    let direction = Vec3::new(u, v, 1.0);
    match geometry::march(&ball, direction * direction.length().recip()) {
        Ray::Hit { depth, steps } => 1.0 / (1.0 + depth + 0.01 * steps as f32),
        Ray::Miss => 0.0,
    }
}

/// `acceleration::map(&bodies, &bodies, &masses, 1e-3)` gives an `ArrayD<Vec3>`, and the gradient by `me` is one too.
#[fused_kernel(grad(me))]
pub fn acceleration(me: Vec3, all: &[Vec3], mass: &[f32], soft: f32) -> Vec3 {
    let mut total = Vec3::ZERO;
    for (&other, &m) in all.iter().zip(mass) {
        let d = other - me;
        let square = d.dot(d) + soft;
        total += d * (m / (square * square.sqrt()));
    }
    total
}

#[fused]
#[derive(Clone, Copy)]
pub struct Particle {
    pub position: Vec3,
    pub velocity: Vec3,
    pub id: u32,
    pub alive: bool,
}

#[fused]
#[derive(Clone, Copy)]
pub enum Floor {
    Bounce,
    Absorb,
}

/// `advance::map(&mut particles, 0.01, Floor::Bounce)`.
#[fused_kernel]
pub fn advance(p: &mut Particle, dt: f32, floor: Floor) {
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

#[fused]
const BLOCK: usize = 32;

#[fused]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Q8 {
    pub scale: f16,
    pub values: [i8; BLOCK],
}

#[fused_kernel]
pub fn dequantise(block: Q8) -> [f32; BLOCK] {
    block.values.map(|q| q as f32 * block.scale.to_f32())
}

#[fused_kernel]
pub fn quantised_dot(w: &[Q8], x: &[Q8]) -> f32 {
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

#[fused_fn]
pub fn rk4<const N: usize>(slope: impl Fn([f64; N]) -> [f64; N], y: [f64; N], h: f64) -> [f64; N] {
    let moved = |k: [f64; N], by: f64| -> [f64; N] { std::array::from_fn(|i| y[i] + by * k[i]) };
    let k1 = slope(y);
    let k2 = slope(moved(k1, h / 2.0));
    let k3 = slope(moved(k2, h / 2.0));
    let k4 = slope(moved(k3, h));
    std::array::from_fn(|i| y[i] + h / 6.0 * (k1[i] + 2.0 * k2[i] + 2.0 * k3[i] + k4[i]))
}

#[fused_kernel]
pub fn lorenz(mut y: [f64; 3], rho: f64, h: f64, steps: u32) -> [f64; 3] {
    for _ in 0..steps {
        y = rk4(
            |[x, y, z]| [10.0 * (y - x), x * (rho - z) - y, x * y - 8.0 / 3.0 * z],
            y,
            h,
        );
    }
    y
}

/// Generic as numeric Rust usually is.
#[fused_kernel(types(T = [f32, f64]))]
pub fn softplus<T: num_traits::Float>(x: T) -> T {
    x.max(T::zero()) + (-x.abs()).exp().ln_1p() * T::from(1.0).unwrap()
}

/// `gate::<4>::map(&logits)`.
#[fused_kernel(consts(K = [2, 4, 8]))]
pub fn gate<const K: usize>(logits: &[f32]) -> ([f32; K], [u32; K]) {
    let (mut best, mut ids) = ([f32::NEG_INFINITY; K], [0; K]);
    for k in 0..K {
        for (expert, &v) in logits.iter().enumerate() {
            if v > best[k] && !ids[..k].contains(&(expert as u32)) {
                (best[k], ids[k]) = (v, expert as u32);
            }
        }
    }
    let weights = best.map(|v| (v - best[0]).exp());
    let total: f32 = weights.iter().sum();
    (weights.map(|v| v / total), ids)
}

#[fused_kernel]
pub fn argmax(x: &[f32]) -> u32 {
    x.iter()
        .enumerate()
        .max_by(|a, b| a.1.total_cmp(b.1))
        .unwrap()
        .0 as u32
}

#[fused_kernel]
pub fn nearest_centre(#[dim(d)] point: &[f32], #[dim(k, d)] centres: ArrayView2<f32>) -> usize {
    let distances = centres.rows().into_iter().map(|c| {
        c.iter()
            .zip(point)
            .map(|(a, b)| (a - b).powi(2))
            .sum::<f32>()
    });
    distances
        .enumerate()
        .min_by(|a, b| a.1.partial_cmp(&b.1).unwrap())
        .unwrap()
        .0
}

#[fused_kernel]
pub fn median(mut window: [u8; 9]) -> u8 {
    window.sort_unstable();
    window[4]
}

#[fused_kernel]
pub fn argsort(x: &[f32], #[out] order: &mut [u32]) {
    order
        .iter_mut()
        .enumerate()
        .for_each(|(i, place)| *place = i as u32);
    order.sort_unstable_by(|&a, &b| x[b as usize].total_cmp(&x[a as usize]).then(a.cmp(&b)));
}

#[fused_fn]
fn positive_root(x: f32) -> Option<f32> {
    (x > 0.0).then(|| x.sqrt())
}

#[fused_fn]
fn spread(m: [[f32; 3]; 3]) -> Option<f32> {
    Some(positive_root(m.iter().flatten().map(|v| v * v).reduce(f32::max)?)? / 3.0)
}

#[fused_kernel]
pub fn spread_or_zero(m: [[f32; 3]; 3]) -> f32 {
    spread(m).unwrap_or_default()
}

/// A tridiagonal solve, which needs a row of working memory.
#[fused_kernel]
pub fn thomas(a: &[f64], b: &[f64], c: &[f64], d: &[f64], #[out] x: &mut [f64]) {
    let n = d.len();
    let mut w = vec![0.0; n];
    (w[0], x[0]) = (c[0] / b[0], d[0] / b[0]);
    for i in 1..n {
        let m = 1.0 / (b[i] - a[i] * w[i - 1]);
        (w[i], x[i]) = (c[i] * m, (d[i] - a[i] * x[i - 1]) * m);
    }
    for i in (0..n - 1).rev() {
        x[i] -= w[i] * x[i + 1];
    }
}

/// `map` can size this output.
#[fused_kernel(grad)]
pub fn silu_and_mul(
    x: &[f32],
    #[out]
    #[dim(n / 2)]
    y: &mut [f32],
) {
    let (gate, up) = x.split_at(x.len() / 2);
    for ((y, &g), &u) in y.iter_mut().zip(gate).zip(up) {
        *y = g * sigmoid(g) * u;
    }
}

#[fused_fn]
fn pooled((n, mean, m2): (f64, f64, f64), (k, other, o2): (f64, f64, f64)) -> (f64, f64, f64) {
    let (all, step) = (n + k, other - mean);
    (
        all,
        mean + step * k / all,
        m2 + o2 + step * step * n * k / all,
    )
}

/// `let (count, mean, m2) = moments::combine(.., &x)?`: mean and variance in one pass.
#[fused_kernel(combine = pooled)]
pub fn moments(x: f64) -> (f64, f64, f64) {
    (1.0, x, 0.0)
}
