#![allow(unused)]
use fused_kernel::prelude::*;

#[derive(Clone, Copy)]
struct Vec3 { x: f32, y: f32, z: f32 }

#[fused_kernel]
fn height(p: Vec3) -> f32 {
    p.y
}

fn main() {}
