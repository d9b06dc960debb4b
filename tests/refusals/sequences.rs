#![allow(unused)]
use fused_kernel::prelude::*;

#[fused_kernel]
fn chains(x: &[f32], z: &[Complex<f32>], n: usize) -> f32 {
    let a = x.iter().filter(|v| **v > 0.0).enumerate().count();
    let b = x.iter().map(|v| v + 1.0).skip(1).count();
    let c = x.iter().zip(x.iter().filter(|v| **v > 0.0)).count();
    let d: Complex<f32> = z.iter().product();
    let small = [1.0, 2.0, 3.0];
    let e = &small[..n];
    let h = std::array::from_fn(|i| i as f32);
    let i: [f32; 2] = h;
    let j: Vec<f32> = x.chunks(2).flatten().copied().collect();
    0.0
}

#[fused_kernel]
fn choices(x: &[f32], y: &[f32], n: usize) -> f32 {
    let row = if n > 0 { x } else { y };
    let picked = [x, y][n];
    let (mut a, mut b) = (0.0, 1.0);
    let target = if n > 0 { &mut a } else { &mut b };
    (a, ..) = (1.0, 2.0, 3.0);
    match (n, n) {
        (0, m) | (m, 0) => m as f32,
        _ => 0.0,
    }
}

fn main() {}
