#![allow(unused)]
use fused_kernel::prelude::*;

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

/// Callers give no further errors.
fn caller(points: &[Vec3]) -> Result<f32, fused_kernel::Error> {
    height::on(Serial).map(points)?;
    second::<2>::vjp(points, 1.0)?;
    Ok(height::map(points)?[0])
}

fn main() {}
