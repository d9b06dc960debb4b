#![allow(unused)]
use fused_kernel::prelude::*;

const TABLE: [f32; 3] = [1.0, 2.0, 3.0];
const MAYBE: [Option<f32>; 1] = [None];
const STEP: i16 = 3;

#[fused_kernel]
fn tables(n: usize) -> f32 {
    let a = TABLE[n];
    let b: [Option<f32>; 1] = MAYBE;
    let c: [f32; _] = TABLE;
    let d = STEP.unsigned_abs();
    0.0
}

#[fused_kernel]
fn open_type(x: f32) -> f32 {
    let doubled = STEP * 2;
    x * doubled as f32
}

fn main() {}
