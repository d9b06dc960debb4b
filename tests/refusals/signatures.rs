#![allow(unused)]
use fused_kernel::prelude::*;

#[fused_kernel]
async fn asynchronous(x: f32) -> f32 { x }

#[fused_kernel]
unsafe fn dangerous(x: f32) -> f32 { x }

#[fused_kernel]
fn generic<T>(x: T) -> T { x }

struct Gain(f32);

impl Gain {
    #[fused_kernel]
    fn method(&self, x: f32) -> f32 { x }
}

#[fused_kernel::fused] type Sample = u128;
#[fused_kernel::fused] const N: usize = 0;

#[fused_kernel]
fn types(a: Vec<f32>, b: i128, c: char, d: Sample, e: *const f32, f: Complex<i32>) -> f32 { 0.0 }

#[fused_kernel]
fn elements(a: (f32, f32), b: [f32; 0], c: [f32; N], d: [[u8; 100]; 100], e: &[&[f32]]) -> Option<f32> { None }

#[fused_kernel]
fn borrowed(x: &f32) -> &f32 { x }

#[fused_kernel]
fn no_output(x: f32) {}

#[fused_kernel]
fn attributes(#[out] a: &mut f32, #[dim(m)] b: f32, #[dim(m, n)] c: &[f32], d: ArrayView2<f32>, #[cfg(all())] e: f32) {}

#[fused_kernel]
fn generators(a: &mut Rng, b: &mut Rng) -> f32 { 0.0 }

#[fused_fn(opaque)]
fn opaque_row(x: &[f32]) -> f32 { 0.0 }

#[fused_fn]
fn rows_of_rows(x: &[&[f32]]) -> f32 { 0.0 }

fn main() {}
