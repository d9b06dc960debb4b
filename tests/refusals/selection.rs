#![allow(unused)]
use fused_kernel::{fused, prelude::*};

#[fused_fn]
fn larger(a: f32, b: f32) -> f32 { a.max(b) }

#[fused_kernel(combine = larger)]
fn writes_a_row(x: &[f32], #[out] y: &mut [f32]) -> f32 { x[0] }

#[fused_kernel(combine = larger)]
fn gives_another_type(x: u32) -> u32 { x }

#[fused_kernel]
fn positions_after_flatten(x: &[[f32; 2]]) -> usize {
    x.iter().flatten().enumerate().map(|(i, _)| i).sum()
}

#[fused_kernel]
fn searches_twice(x: &[[u8; 2]]) -> bool {
    let mut items = x.iter().flatten();
    items.any(|v| *v == 1) && items.any(|v| *v == 2)
}

#[fused]
#[derive(Clone, Copy)]
struct Gain(f32);

#[fused_kernel]
fn amplified(x: f32, gain: Gain) -> f32 { x * gain.0 }

fused_kernel::export_c! {
    library demo;
    demo_amplified = amplified;
}

fn main() {
    let _: Result<f32, _> = amplified::combine(.., &[1.0], Gain(2.0));
}
