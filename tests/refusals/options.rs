#![allow(unused)]
use fused_kernel::prelude::*;

#[fused_kernel(vectorize)]
fn unknown(x: f32) -> f32 { x }

#[fused_fn(grad)]
fn unknown_for_a_helper(x: f32) -> f32 { x }

#[fused_kernel(reduce, reduce)]
fn twice(x: f32) -> f32 { x }

#[fused_fn(cuda = "x")]
fn not_opaque(x: f32) -> f32 { x }

#[fused_kernel(types(Full = [f32]))]
fn taken(x: f32) -> f32 { x }

#[fused_kernel(types(T = [f32, f32]))]
fn listed_twice(x: f32) -> f32 { x }

#[fused_kernel(types(T = []))]
fn none_listed(x: f32) -> f32 { x }

#[fused_kernel(types(A = [i8, i16, i32, i64, u8], B = [i8, i16, i32, i64], C = [i8, i16, i32, i64]))]
fn too_many(x: f32) -> f32 { x }

#[fused_kernel(storage(u8))]
fn not_narrow(x: f32) -> f32 { x }

#[fused_kernel(storage(f16))]
fn nothing_to_store(x: f64) -> f64 { x }

#[fused_kernel(reduce)]
fn nothing_to_reduce(x: &mut f32) {}

fn main() {}
