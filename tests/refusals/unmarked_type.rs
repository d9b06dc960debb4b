#![allow(unused)]
use fused_kernel::{fused, prelude::*};

#[derive(Clone, Copy)]
struct Vec3 { x: f32, y: f32, z: f32 }

#[fused_kernel]
fn height(p: Vec3) -> f32 {
    p.y
}

#[fused_kernel(grad, consts(N = [2]))]
fn second<const N: usize>(p: [Vec3; N]) -> f32 {
    p[1].y
}

#[fused_kernel(types(Real = [f32, f64]))]
fn scaled(x: Real, p: Vec3) -> Real {
    x * p.x as Real
}

mod other {
    #[derive(Clone, Copy)]
    pub struct Gain(pub f32);
    pub type Sample = f32;
    pub const TAPS: usize = 3;
    pub fn twice(x: f32) -> f32 { 2.0 * x }
}
use other::{Sample, TAPS};

#[fused_kernel]
fn by_path(x: f32, gain: other::Gain) -> f32 {
    x * gain.0
}

#[fused_kernel]
fn function_by_path(x: f32) -> f32 {
    crate::other::twice(x)
}

#[fused_kernel]
fn alias(x: Sample) -> f32 {
    x
}

#[fused_kernel]
fn length(x: f32) -> f32 {
    [x; TAPS][1]
}

fn local() {
    enum Mode { On(f32) }

    #[fused_kernel]
    fn in_a_body(x: f32) -> f32 {
        let Mode::On(y) = Mode::On(x);
        y
    }
    in_a_body::map(&[1.0]);
}

/// Callers give no further errors.
fn caller(points: &[Vec3]) -> Result<f32, fused_kernel::Error> {
    height::on(Serial).map(points)?;
    second::<2>::vjp(points, 1.0)?;
    let sum = scaled(1.0_f32, points[0]) + scaled::map(1.0, points)?.sum();
    println!("{} {}", by_path::CUDA_SOURCE, length::CUDA_SOURCE);
    for y in alias::map(&[1.0])?.iter() {
        y.abs();
    }
    Ok(height::map(points)?[0] + length::map(&[1.0])?[0])
}

fn main() {}

use std::cmp::min;

#[fused_kernel]
fn imported_from_std(x: u32) -> u32 {
    min(x, 3)
}
