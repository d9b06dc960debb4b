//! Each mistake is reported once, and not again by what depends on it, whichever comes first.
#![allow(unused)]
use fused_kernel::{fused, prelude::*};

#[fused_kernel]
fn before(ray: Ray) -> f32 {
    reach(ray)
}

#[derive(Clone, Copy)]
struct Vec3 { x: f32 }

#[fused]
#[derive(Clone, Copy)]
struct Ray { origin: Vec3 }

#[fused_fn]
fn reach(ray: Ray) -> f32 { ray.origin.x }

#[fused]
mod scene {
    #[fused] use super::Ray;
    #[derive(Clone, Copy)]
    pub struct Camera { pub(super) ray: Ray }
}

#[fused_kernel]
fn after(camera: scene::Camera) -> f32 {
    reach(camera.ray)
}

#[fused_fn]
fn even(n: u32) -> bool { n == 0 || odd(n - 1) }

#[fused_fn]
fn odd(n: u32) -> bool { n != 0 && even(n - 1) }

#[fused_kernel]
fn parity(n: u32) -> bool { odd(n) }

#[fused_fn(opaqe)]
fn misspelt(x: f32) -> f32 { x }

#[fused_kernel]
fn calls_misspelt(x: f32) -> f32 { misspelt(x) }

#[fused_kernel(gard)]
fn bad_option(x: f32) -> f32 { x }

#[fused_kernel]
fn bad_signature(x: f32, name: &str) -> f32 { x }

#[fused_kernel]
fn calls_bad_signature(x: f32) -> f32 { bad_signature(x, "") }

#[fused_fn]
fn bad_body(x: f32) -> f32 { Box::new(x).abs() }

#[fused_kernel]
fn calls_bad_body(x: f32) -> f32 { bad_body(x) }

fn caller(rays: &[Ray], cameras: &[scene::Camera]) -> Result<f32, fused_kernel::Error> {
    parity::map(&[1])?;
    bad_option::vjp(&[1.0], 1.0)?;
    bad_signature::map(&[1.0], "")?;
    Ok(before::map(rays)?[0] + after::map(cameras)?[0] + calls_misspelt::map(&[1.0])?[0])
}

fn main() {}
