#![allow(unused)]
use fused_kernel::ndarray::{ArrayView1, ArrayView3, ArrayViewMut1, Axis};
use fused_kernel::prelude::*;

#[fused_kernel]
fn indices(#[index] a: u32, #[index] b: (usize, usize), #[index] c: usize, #[index] d: usize) -> f32 { 0.0 }

#[fused_kernel]
fn dimensions(#[out] a: ArrayViewMut1<f32>, #[dim(m, n)] b: ArrayView3<f32>, #[out] #[dim(n << 1)] c: &mut [f32]) {}

#[fused_kernel]
fn unknown_dimension(x: &[f32], #[out] #[dim(m / 2)] y: &mut [f32]) {}

#[fused_kernel]
fn reads(i: usize, v: f32, mut a: ArrayViewMut1<f32>, mut b: ArrayViewMut1<f32>, mut c: ArrayViewMut1<f32>, mut d: ArrayViewMut1<f32>, mut e: ArrayViewMut1<f32>) -> f32 {
    if v > a[i] {
        a[i] = v;
    }
    b[i] *= v;
    c[i] = c[i + 1] + v;
    let old = d[i];
    d[0] += 1.0;
    d[i] = old + v;
    let new = e[i] + v;
    e[i] = new;
    new
}

#[fused_kernel]
fn two_ways(i: usize, v: f32, mut a: ArrayViewMut1<f32>) {
    a[i] = 0.0;
    a[i] += v;
}

#[fused_kernel]
fn methods(k: usize, a: ArrayView1<f32>, b: ArrayView2<f32>) -> usize {
    let dense = a.as_slice();
    let missing = b.len_of(Axis(2));
    let turned = b.t();
    b.len_of(Axis(k))
}

trait Total {
    fn sum(&self) -> f32;
}

impl Total for [f32] {
    fn sum(&self) -> f32 { 0.0 }
}

#[fused_kernel]
fn not_a_view(x: &[f32]) -> f32 {
    x.sum()
}

#[fused_kernel::fused]
type Row<'a> = &'a [f32];

#[fused_kernel::fused]
#[derive(Clone, Copy)]
struct Pair(f32, f32);

#[fused_kernel]
fn elements(a: Row, b: [&f32; 2]) -> f32 { 0.0 }

#[fused_kernel(reduce)]
fn reduced(x: f32) -> Pair { Pair(x, x) }

#[fused_kernel]
fn length_from_data(len: usize) -> f32 {
    vec![0.0; len][0]
}

#[fused_kernel]
fn nested(x: &[f32]) -> f32 {
    vec![vec![0.0; x.len()]; 2][0][0]
}

#[fused_kernel]
fn coordinates(#[index] [y, x]: [usize; 2]) -> usize { y + x }

fn main() {
    coordinates::map(4);
}
