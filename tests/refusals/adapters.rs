#![allow(unused)]
use fused_kernel::prelude::*;

#[fused_kernel]
fn orders(x: &[f32], y: &mut [f32]) -> f32 {
    let a = x.iter().take_while(|v| **v > 0.0).chain(x).count();
    let b = x.iter().scan(0.0, |total, v| Some(*total + v)).skip(1).count();
    let c = x.iter().skip_while(|v| **v > 0.0).enumerate().count();
    let d = x.iter().map(|v| v + 1.0).nth(2);
    let e = x.binary_search_by(|v| v.total_cmp(&0.0));
    let f = y.select_nth_unstable_by(2, f32::total_cmp);
    if let [first, ..] = y {
        *first = 1.0;
    }
    0.0
}

#[fused_kernel]
fn resumed(x: &[f32]) -> f32 {
    let mut positive = x.iter().copied().take_while(|v| *v > 0.0);
    positive.next();
    positive.sum()
}

fn main() {}

#[fused_kernel]
fn collected(x: &[f32], count: usize) -> f32 {
    let (a, b): (Vec<f32>, Vec<f32>) = x.iter().map(|v| (*v, *v)).collect();
    let c: () = x.iter().map(|_| ()).collect();
    let d: Vec<&[f32]> = x.chunks(2).collect();
    0.0
}

#[fused_kernel]
fn unbounded(count: usize) -> usize {
    (0..count).collect::<Vec<_>>().len()
}

/// Its first index is filtered out, and so does not show that the items are arrays.
#[fused_kernel]
fn pairs(a: [f32; 4]) -> f32 {
    let all: Vec<f32> = (0..4_usize).filter(|i| *i > 0).flat_map(|i| &a[3 - i..5 - i]).copied().collect();
    all[all.len() - 1]
}
