//! Scans and selections, whose rows several threads share.

use fused_kernel::ndarray::{Array2, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{like_plain, near_plain, noise, stream};

use crate::counts::count;
use crate::test_driver;

/// Rows for one thread, part of a warp, a warp, a block, and many blocks.
const SHAPES: [(usize, usize); 6] = [(2, 0), (70, 3), (9, 100), (3, 511), (2, 4099), (1, 33_001)];

/// Small whole numbers, so that many are equal, with zeros of both signs and some NaNs.
fn tied(shape: (usize, usize)) -> Array2<f32> {
    let mut x = noise::<f32, _>(shape, 1).mapv(|v| (v * 4.0).round().min(0.0));
    x.iter_mut().step_by(97).for_each(|v| *v = f32::NAN);
    x
}

#[fused_kernel]
fn offsets(sizes: &mut [i32], base: i64, #[out] parity: &mut [u32]) -> (i64, bool) {
    let (mut total, mut bits, mut any_zero) = (base, 0, false);
    for i in 0..sizes.len() {
        let size = sizes[i];
        sizes[i] = (total >> 3) as i32;
        if size > 0 {
            total += size as i64;
        }
        bits ^= size as u32;
        any_zero |= size == 0;
        parity[i] = bits ^ any_zero as u32;
    }
    (total, any_zero)
}

#[test]
fn integer_scans_are_exact() {
    for shape in SHAPES {
        let sizes = noise::<f32, _>(shape, 2).mapv(|v| (v * 3000.0) as i32);
        for step in [1, -1] {
            like_plain(0, |on| {
                let mut sizes = sizes.clone();
                let results = offsets::on(on).map(sizes.slice_mut(s![.., ..;step]), 5);
                (results.unwrap(), sizes)
            });
        }
    }
}

#[fused_kernel]
fn records(x: &[f32], start: f32, #[out] high: &mut [f32], #[out] low: &mut [f32]) {
    let (mut first_top, mut least) = (start, start);
    for i in 0..x.len() {
        if x[i] > first_top {
            first_top = x[i];
        }
        least = least.min(x[i] - 1.0);
        (high[i], low[i]) = (first_top, least);
    }
    // A second scan reads what the first one's other threads wrote.
    let mut last_top = start;
    for i in (0..x.len()).rev() {
        if x[i] >= last_top {
            last_top = x[i];
        }
        high[i] += last_top;
    }
}

#[test]
fn running_extremes_keep_rusts_ties_and_nans() {
    for shape in SHAPES {
        like_plain(0, |on| records::on(on).map(&tied(shape), -9.0)).unwrap();
    }
    like_plain(0, |on| records::on(on).map(&tied((2, 700)), f32::NAN)).unwrap();
}

#[fused_kernel]
fn cumulative(x: &[f32], #[out] y: &mut [f32]) {
    let mut total = 0.0;
    for i in 0..x.len() {
        total += x[i] * x[i];
        y[i] = total;
    }
}

#[fused_kernel(fast_math)]
fn cumulative_fast(x: &[f32], #[out] y: &mut [f32]) {
    let mut total = 0.0;
    for i in 0..x.len() {
        total += x[i] * x[i];
        y[i] = total;
    }
}

#[test]
fn only_fast_math_reorders_a_float_sum() {
    let x: Array2<f32> = noise((2, 2500), 3);
    like_plain(0, |on| cumulative::on(on).map(&x)).unwrap();
    near_plain(1e-5, |on| cumulative_fast::on(on).map(&x).unwrap());
}

#[fused_kernel]
fn winners(x: &[f32]) -> (usize, usize) {
    let (mut best, mut first) = (f32::NEG_INFINITY, 0);
    for i in 0..x.len() {
        if x[i] > best {
            (best, first) = (x[i], i);
        }
    }
    let last = x
        .iter()
        .enumerate()
        .max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
    (first, last.map_or(0, |(at, _)| at))
}

#[test]
fn selections_keep_rusts_ties() {
    for shape in SHAPES {
        let with_nans = tied(shape);
        let numbers = with_nans.mapv(|v| v.max(-3.0));
        for x in [with_nans, numbers] {
            like_plain(0, |on| winners::on(on).map(&x)).unwrap();
        }
    }
}

#[test]
fn adjacent_threads_share_a_long_row() {
    let Some(_) = test_driver() else { return };
    let gpu = &stream();
    // One thread would touch a sector for each scalar of each loop.
    for (n, launches, reads) in [(4096, [1, 1], 1.0), (65_536, [2, 5], 2.0)] {
        let x = gpu.zeros::<f32>(&[n]).unwrap();
        let counts = count("scan", n, || cumulative_fast::on(gpu).map(&x));
        assert_eq!(counts.launches, launches[0]);
        assert!(counts.sectors * 32.0 < 4.0 * reads + 4.1, "{counts:?}");
        let counts = count("selections", n, || winners::on(gpu).map(&x));
        assert_eq!(counts.launches, launches[1]);
        assert!(counts.sectors < 1.4, "{counts:?}");
    }
    for source in [offsets::CUDA_SOURCE, records::CUDA_SOURCE] {
        assert!(source.contains("scan0.step(group"));
    }
}
