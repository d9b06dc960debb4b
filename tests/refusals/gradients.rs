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
fn data_dependent(mut x: f32) -> f32 {
    while x > 1.0 {
        x *= 0.5;
    }
    x
}

#[fused_kernel(grad)]
fn scan(x: &[f32], #[out] y: &mut [f32]) {
    let mut level = 0.0;
    for i in 0..x.len() {
        level = 0.9 * level + x[i];
        y[i] = level;
    }
}

#[fused_kernel(grad)]
fn scan_through_the_output(x: &[f32], #[out] y: &mut [f32]) {
    for i in 1..x.len() {
        y[i] = y[i - 1] + x[i];
    }
}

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

#[fused_kernel(grad)]
fn long_recurrence(mut x: f32) -> f32 {
    for _ in 0..10_000 {
        x = (0.5 * x).sin();
    }
    x
}

fn main() {}
