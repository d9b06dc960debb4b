//! Inputs that are contiguous along another axis than the output.

use fused_kernel::ndarray::{Array2, Array3, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{like_plain, noise, same_everywhere, stream};

use crate::counts::count;
use crate::kernels::{axpby, blend, cross, product};
use crate::test_driver;

/// Whole tiles, tiles that straddle each edge, rows that are not aligned, and axes too short for a tile.
const SHAPES: [(usize, usize); 5] = [(64, 128), (45, 144), (37, 275), (17, 67), (15, 256)];

#[test]
fn every_width_of_element_and_every_edge() {
    for (h, w) in SHAPES {
        let (a, b): (Array2<f32>, Array2<f32>) = (noise((h, w), 1), noise((w, h), 2));
        let [half_a, half_b] = [&a, &b].map(|it| it.mapv(f16::from_f32));
        let [byte_a, byte_b] = [&a, &b].map(|it| it.mapv(|v| (v * 1e4) as i32 as u8));
        like_plain(0, |on| {
            let (mut sum, mut bytes) = (Array2::zeros((h, w)), Array2::zeros((h, w)));
            (axpby::on(on).map_into(2.0, b.t(), 3.0, b.slice(s![.., ..;-1]).t(), &mut sum))
                .unwrap();
            (blend::on(on).map_into(&byte_a, byte_b.t(), &mut bytes)).unwrap();
            (sum, bytes)
        });
        same_everywhere(|on| {
            let mut scaled = half_a.clone();
            (
                product::on(on).update(&mut scaled, half_b.t()).unwrap(),
                scaled,
            )
        });
    }
}

#[test]
fn batches_and_small_arrays() {
    let (a, b): (Array3<f32>, Array3<f32>) = (noise((3, 40, 64), 3), noise((3, 64, 40), 4));
    like_plain(0, |on| {
        axpby::on(on).map(1.0, &a, -1.0, b.view().permuted_axes([0, 2, 1]))
    })
    .unwrap();
    let (a, b): (Array3<f32>, Array3<f32>) = (noise((40, 64, 3), 5), noise((64, 40, 3), 6));
    like_plain(0, |on| {
        cross::on(on).map(&a, b.view().permuted_axes([1, 0, 2]))
    })
    .unwrap();
}

#[fused_kernel]
fn marked(#[index] [y, x]: [usize; 2], value: f64, rng: &mut Rng) -> (f64, usize) {
    (value + rng.uniform::<f64>(), 1000 * y + x)
}

#[test]
fn coordinates_and_random_numbers_follow_the_lanes() {
    let b: Array2<f64> = noise((35, 21), 7);
    like_plain(0, |on| {
        marked::on(on).map([3..24, 5..40], b.t(), Seed::new(1, 2))
    })
    .unwrap();
}

#[test]
fn each_sector_is_touched_once() {
    let Some(_) = test_driver() else { return };
    let (gpu, n) = (&stream(), 128 * 128);
    let bytes = gpu.zeros::<u8>(&[128, 128]).unwrap();
    let counts = count("bytes", n, || blend::on(gpu).map(&bytes, bytes.view().t()));
    assert_eq!((counts.launches, counts.sectors * 32.0), (1, 3.0));
    let halves = gpu.zeros::<f16>(&[128, 128]).unwrap();
    let counts = count("f16", n, || {
        product::on(gpu).map(&halves, halves.view().t())
    });
    assert_eq!((counts.launches, counts.sectors * 32.0), (1, 6.0));
    assert!(counts.instructions <= 54.0);
    let singles = gpu.zeros::<f32>(&[128, 128]).unwrap();
    let counts = count("f32", n, || {
        product::on(gpu).map(&singles, singles.view().t())
    });
    assert_eq!((counts.launches, counts.sectors * 32.0), (1, 12.0));
}
