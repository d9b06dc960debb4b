#![allow(unused)]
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
fn rule_on_a_row(a: &[f32]) -> f32 { a[0] }

fn main() {}
