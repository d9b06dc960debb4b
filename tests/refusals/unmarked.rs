#![allow(unused)]
use fused_kernel::prelude::*;

fn double(x: f32) -> f32 { 2.0 * x }

#[fused_kernel]
fn calls_unmarked(x: f32) -> f32 {
    double(x)
}

fn caller() {
    let y = calls_unmarked::map(&[1.0]);
}

fn main() {}
