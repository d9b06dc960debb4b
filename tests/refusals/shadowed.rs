#![allow(unused)]
use fused_kernel::prelude::*;

fn sigmoid(x: f32) -> f32 { 0.5 * x }

#[fused_kernel]
fn calls_another_sigmoid(x: f32) -> f32 {
    sigmoid(x)
}

fn main() {}
