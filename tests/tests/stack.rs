//! A call's stack does not grow by kilobytes with each float sum of a row kernel.

use std::hint::black_box;

use fused_kernel::ndarray::{Array2, Array3};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

/// The mean and covariance of some points: 4 sums in one loop, and 10 in the next.
#[fused_kernel]
fn moments(p: &[[f64; 4]]) -> ([f64; 4], [[f64; 4]; 4]) {
    let mean: [f64; 4] =
        std::array::from_fn(|a| p.iter().map(|p| p[a]).sum::<f64>() / p.len() as f64);
    let covariance: [[f64; 4]; 4] = std::array::from_fn(|a| {
        std::array::from_fn(|b| p.iter().map(|p| (p[a] - mean[a]) * (p[b] - mean[b])).sum())
    });
    (mean, covariance)
}

/// Short rows are vectorised across rows, and long ones along themselves, in several blocks.
const SHAPES: [(usize, usize); 3] = [(100, 10), (100, 50), (1, 9000)];

fn points((rows, len): (usize, usize)) -> Array3<f64> {
    noise((rows, len, 4), 1)
}

#[test]
fn many_sums_have_the_same_bits_on_every_cpu() {
    for points in SHAPES.map(points) {
        near_plain(1e-9, |on| moments::on(on).map(&points).unwrap());
    }
}

#[test]
fn many_sums_fit_the_stack_that_the_guide_states() {
    // Without optimisation, each vector temporary has a stack slot of its own.
    const STACK: usize = if cfg!(debug_assertions) {
        192 << 10
    } else {
        128 << 10
    };
    let serial = On::cpus()
        .into_iter()
        .filter(|on| matches!(on, On::Serial(_)));
    for on in serial {
        for points in SHAPES.map(points) {
            let call = move || drop(black_box(moments::on(on).map(&points).unwrap()));
            let thread = std::thread::Builder::new().stack_size(STACK).spawn(call);
            thread.unwrap().join().unwrap();
        }
    }
}

/// Its scan makes the runtime vectorise it across rows, where there are enough of them.
#[fused_kernel]
fn totals_and_level(x: &[f32]) -> [f32; 3] {
    let level = x.iter().fold(0.0, |level, v| 0.5 * level + v);
    [x.iter().sum(), x.iter().map(|v| v * v).sum(), level]
}

#[test]
fn sums_of_several_blocks_have_the_same_bits_across_rows_and_along_one() {
    let x: Array2<f32> = noise((16, 3 * 4096 + 70), 2);
    for on in On::cpus() {
        let together = totals_and_level::on(on).map(&x).unwrap();
        for (row, found) in x.outer_iter().zip(together.outer_iter()) {
            let alone = totals_and_level::on(on).map(row).unwrap();
            assert_same(&found.to_owned(), &alone);
        }
    }
}
