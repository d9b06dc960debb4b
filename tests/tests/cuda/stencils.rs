//! Kernels that index a whole array by their position, whose lanes lie one below another.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array2, Array3, ArrayView3, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{like_plain, noise, same_everywhere};

#[fused_kernel(storage(bf16))]
pub fn blur(#[index] [y, x]: [usize; 2], image: ArrayView2<f32>) -> f32 {
    let (h, w) = image.dim();
    let mut sum = 0.0;
    for dy in -1..=1 {
        for dx in -1..=1 {
            let row = (y as i32 + dy).clamp(0, h as i32 - 1);
            let column = (x as i32 + dx).clamp(0, w as i32 - 1);
            sum += image[[row as usize, column as usize]];
        }
    }
    sum / 9.0
}

#[fused_kernel]
fn rise(#[index] [z, y, x]: [usize; 3], field: ArrayView3<f32>, gain: f32, total: &mut f32) {
    *total += gain * (field[[z, y + 1, x]] - field[[z, y, x]]);
}

#[fused_kernel]
fn wrapped(#[index] [y, x]: [usize; 2], tile: ArrayView2<u8>) -> u64 {
    u64::from(tile[[y & 1, x & 1]]) + (y as u64) * 1000 + x as u64
}

#[test]
fn every_edge_and_layout() {
    // Whole bands of lanes, a partial band, and too few lines or columns for lanes.
    for (h, w) in [(16, 64), (21, 37), (7, 40), (40, 15)] {
        let image: Array2<f32> = noise((h, w), 1);
        like_plain(0, |on| blur::on(on).map((h, w), &image)).unwrap();
        like_plain(0, |on| {
            blur::on(on).map([1..h + 3, 3..w + 2], image.slice(s![..;-1, ..;-2]))
        })
        .unwrap();
        same_everywhere(|on| {
            let (narrow, mut out) = (image.mapv(bf16::from_f32), Array2::default((w, h)));
            let view = out.view_mut().reversed_axes();
            (blur::on(on).map_into(.., narrow.t(), view).unwrap(), out)
        });
    }
}

#[test]
fn other_arrays_follow_the_lanes() {
    let (field, gains): (Array3<f32>, Array2<f32>) = (noise((3, 20, 33), 2), noise((19, 1), 3));
    like_plain(0, |on| {
        let mut totals: Array3<f32> = noise((3, 19, 35), 4);
        let inner = totals.slice_mut(s![.., .., 1..34]);
        (rise::on(on).map(.., &field, &gains, inner).unwrap(), totals)
    });
}

#[test]
fn the_first_failure_counts() {
    // The failing line is a thread's last lane, and then one in the middle.
    for lines in [16, 13] {
        let field: Array3<f32> = noise((2, lines, 33), 5);
        let error = same_everywhere(|on| {
            rise::on(on).map(.., &field, 1.0, &mut Array3::zeros((2, 24, 33)))
        });
        let first = (lines - 1) * 33;
        assert!(
            matches!(error, Err(Error::Failed { index, .. }) if index == first),
            "{error:?}"
        );
    }
}

#[test]
fn coordinates_past_32_bits() {
    let tile = Array2::from_shape_fn((2, 2), |(y, x)| (2 * y + x) as u8);
    for start in [(1 << 31) - 17, (1 << 31) - 8, (1 << 32) - 8] {
        let far = start..start + 16;
        like_plain(0, |on| wrapped::on(on).map([far.clone(), 0..16], &tile)).unwrap();
        like_plain(0, |on| wrapped::on(on).map([0..16, far.clone()], &tile)).unwrap();
    }
}
