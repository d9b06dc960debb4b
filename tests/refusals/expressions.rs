#![allow(unused)]
use fused_kernel::prelude::*;

#[fused_kernel::fused] struct Point { x: u128 }
#[fused_kernel::fused] struct Metres(i128);

#[fused_kernel]
fn every_statement_is_reported(x: f32, row: &[f32]) -> f32 {
    let mut taps = Vec::new();
    taps.push(x);
    let list = vec![x];
    let text = "gain";
    let huge = 1_u128;
    let point = Point { x: 1 };
    let metres = Metres(1);
    let raw = unsafe { x };
    let future = async { 1 };
    let letter = 65_u8 as char;
    let ordering = x.total_cmp(&1.0);
    let root = <f32>::sqrt(x);
    let size = std::mem::size_of::<f32>();
    let all = row.iter().map(|v| Some(*v)).collect::<Option<Vec<f32>>>();
    let copy = row.to_vec();
    let most = row.iter().copied().reduce(f32::max);
    let found = row.contains(&x);
    let value = Some(x).xor(None);
    let z = Complex::new(x, x).cbrt();
    let zeros = [[0.0_f32; 100]; 100];
    println!("{x}");
    let line = line!();
    #[cfg(test)]
    let x = 1.0;
    x
}

#[fused_fn]
fn question(x: Result<f32, u8>) -> Result<f32, u8> {
    Ok(x? + 1.0)
}

#[fused_kernel]
fn inner_function(x: f32) -> f32 {
    fn double(x: f32) -> f32 { 2.0 * x }
    double(x)
}

#[fused_kernel]
fn inner_type(x: f32) -> f32 {
    struct Unit;
    x
}

#[fused_kernel]
fn import(x: f32) -> f32 {
    use std::ops::Neg;
    x
}

#[fused_kernel]
fn recursive(n: u32) -> u32 {
    if n == 0 { 1 } else { n * recursive(n - 1) }
}

#[fused_kernel]
fn draws(rng: &mut Rng) -> (f32, u32) {
    (rng.gamma(), 0)
}

#[fused_kernel]
fn as_a_method(x: f32) -> f32 {
    x.sigmoid()
}

// Callers of a refused kernel get no error of their own.
fn caller() {
    let y = every_statement_is_reported::map(1.0, &[1.0]);
}

fn main() {}
