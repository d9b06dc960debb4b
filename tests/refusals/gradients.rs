#![allow(unused)]
use fused_kernel::ndarray::ArrayViewMut1;
use fused_kernel::prelude::*;

#[fused_kernel(grad)]
fn in_place(x: &mut f32) {}

#[fused_kernel(grad(n))]
fn not_a_float(x: f32, n: i32) -> f32 { x }

#[fused_kernel(grad(x, x))]
fn twice(x: f32) -> f32 { x }

#[fused_kernel(grad)]
fn no_floats(x: f32) -> bool { x > 0.0 }

#[fused_kernel(grad, types(T = [f32, i32]))]
fn mixed(x: T) -> T { x }

#[fused_kernel(grad)]
fn bits(x: f32) -> f32 {
    f32::from_bits(x.to_bits() >> 1)
}

#[fused_fn(opaque)]
fn outside(x: f32) -> f32 { x }

#[fused_kernel(grad)]
fn no_rule(x: f32) -> f32 {
    outside(x)
}

#[fused_fn]
fn rule(a: f32, b: f32, g: f32) -> f32 { g }

#[fused_fn(vjp = rule)]
fn wrong_rule(a: f32, b: f32) -> f32 { a + b }

#[fused_fn(vjp = rule)]
fn rule_on_an_output(a: &mut [f32]) -> f32 { a[0] }

#[fused_fn]
fn one_tangent(a: f32, b: f32, da: f32, db: f32) -> f32 { da }

#[fused_fn(jvp = one_tangent)]
fn wrong_forward_rule(a: f32, b: f32) -> (f32, f32) { (a, a) }

#[fused_fn]
fn first_rule(a: &[f32], g: f32, da: &mut [f32]) { da[0] = g; }

#[fused_fn(vjp = first_rule)]
fn first(a: &[f32]) -> f32 { a[0] }

#[fused_kernel(jvp)]
fn one_mode(x: &[f32]) -> f32 { first(x) }

#[fused_kernel(grad)]
fn rule_on_a_written_row(x: &[f32]) -> f32 { first(&x.to_vec()) }

#[fused_kernel(jvp)]
fn bits_forwards(x: f32) -> f32 { f32::from_bits(x.to_bits() >> 1) }

#[fused_kernel(jacobian(x))]
fn by_a_row(x: &[f32]) -> f32 { x[0] }

#[fused_kernel(jvp)]
fn scattered_forwards(x: f32, mut sum: ArrayViewMut1<f32>) { sum[0] += x; }

#[fused_kernel(grad)]
fn shared_maximum(x: f32, mut peak: ArrayViewMut1<f32>) { peak[0] = peak[0].max(x); }

#[fused_kernel(grad)]
fn unknown_length(x: f32, mut count: ArrayViewMut1<u32>) -> f32 {
    count[0] += 1;
    x * count.len() as f32
}

fn main() {}
