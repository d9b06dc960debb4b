#![deny(deprecated)]
#![allow(non_upper_case_globals, unstable_name_collisions, unused)]
use fused_kernel::prelude::*;

trait Shader {
    fn fract(&self) -> f32;
    fn powi(&self, power: i32) -> f32;
}

impl Shader for f32 {
    fn fract(&self) -> f32 {
        *self - self.floor()
    }

    fn powi(&self, _: i32) -> f32 {
        0.0
    }
}

trait Ceil {
    fn div_ceil(self, by: Self) -> Self;
}

impl Ceil for i32 {
    fn div_ceil(self, by: i32) -> i32 {
        -(-self).div_euclid(by)
    }
}

#[fused_kernel]
fn hidden(x: &[f32], n: i32) -> f32 {
    let positive = x.iter().filter(|v| v.fract() > 0.0).count();
    x.iter().map(|v| v.fract() + v.powi(n + 1)).sum::<f32>() + n.div_ceil(2) as f32
}

#[fused_kernel]
fn not_hidden(x: &[f32], y: &mut f32) -> f32 {
    *y = y.fract().max(*y);
    x.iter().map(|v| (*v).fract() + v.abs().fract()).sum::<f32>() + x.iter().map(|&v| v.fract()).sum::<f32>()
}

#[fused_kernel]
fn reused(n: u32) -> u32 {
    let mut range = 0..n;
    let odd: u32 = (&mut range).step_by(2).take(3).sum();
    odd + range.sum::<u32>()
}

const limit: u32 = 3;

#[fused_kernel]
fn lower_case_constant(n: u32) -> u32 {
    match n {
        limit => 0,
        _ => n,
    }
}

fn main() {}
