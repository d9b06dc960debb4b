//! Borders against `scipy.ndimage`, scatter against `np.add.at`, and gradients against PyTorch's.

use fused_kernel::ndarray::{Array1, Array2, array};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

use crate::kernels::*;

/// A correlation with each of SciPy's borders: `nearest`, `wrap`, `reflect`, `mirror` and `constant`.
#[fused_kernel]
fn borders(
    #[index] [y, x]: [usize; 2],
    image: ArrayView2<f32>,
    taps: ArrayView2<f32>,
) -> (f32, f32, f32, f32, f32) {
    let (h, w) = (image.nrows() as i32, image.ncols() as i32);
    let nearest = |i: i32, n: i32| i.clamp(0, n - 1) as usize;
    let wrap = |i: i32, n: i32| i.rem_euclid(n) as usize;
    let reflect = |i: i32, n: i32| i.max(-1 - i).min(2 * n - 1 - i) as usize;
    let mirror = |i: i32, n: i32| i.abs().min(2 * n - 2 - i) as usize;
    let mut sums = (0.0, 0.0, 0.0, 0.0, 0.0);
    for dy in 0..taps.nrows() {
        for dx in 0..taps.ncols() {
            let i = (y + dy) as i32 - taps.nrows() as i32 / 2;
            let j = (x + dx) as i32 - taps.ncols() as i32 / 2;
            let tap = taps[[dy, dx]];
            sums.0 += tap * image[[nearest(i, h), nearest(j, w)]];
            sums.1 += tap * image[[wrap(i, h), wrap(j, w)]];
            sums.2 += tap * image[[reflect(i, h), reflect(j, w)]];
            sums.3 += tap * image[[mirror(i, h), mirror(j, w)]];
            sums.4 += tap * image.get([i as usize, j as usize]).map_or(0.0, |v| *v);
        }
    }
    sums
}

fn add_stencils(cases: &mut PeerCases) {
    let (image, taps) = (noise::<f32, _>((9, 83), 1), noise::<f32, _>((3, 5), 2));
    cases.add("borders", 1e-5, &[&image, &taps], |on| {
        borders::on(on).map(image.dim(), &image, &taps)
    });
    cases.add("blur", 1e-6, &[&image], |on| {
        blur::on(on).map(image.dim(), &image)
    });
    let bytes = noise::<f32, _>((9, 150), 3).mapv(|v| (v * 40.0 + 100.0) as u8);
    cases.add("sobel", 0.0, &[&bytes], |on| {
        sobel::on(on).map(bytes.dim(), &bytes)
    });
    let u = noise::<f32, _>(83, 4);
    cases.add("advect", 1e-6, &[&u, &0.25], |on| {
        advect::on(on).map(u.len(), &u, 0.25)
    });
}

fn add_scatters(cases: &mut PeerCases) {
    let pixels = noise::<f32, _>(5000, 1).mapv(|v| (v * v * 60.0) as u8);
    let bins = Array1::from_iter(0..256_u32);
    cases.add("histogram", 0.0, &[&pixels, &bins], |on| {
        let mut bins = bins.clone();
        histogram::on(on).map(&pixels, &mut bins).map(|()| bins)
    });
    let (value, radius) = (
        noise::<f64, _>(3000, 2),
        noise::<f64, _>(3000, 3).abs() / 1.9,
    );
    let (sum, count, peak) = (
        noise::<f64, _>(7, 4),
        Array1::<u32>::ones(7),
        noise::<f64, _>(7, 5) + 1.0,
    );
    cases.add(
        "by_ring",
        1e-12,
        &[&value, &radius, &sum, &count, &peak],
        |on| {
            let (mut sum, mut count, mut peak) = (sum.clone(), count.clone(), peak.clone());
            let outcome = by_ring::on(on).map(&value, &radius, &mut sum, &mut count, &mut peak);
            outcome.map(|()| (sum, count, peak))
        },
    );
    let (places, table) = (
        radius.mapv(|v| (v * v * 200.0) as u32),
        noise::<f64, _>(300, 6),
    );
    cases.add("take", 1e-12, &[&places, &table, &value], |on| {
        (
            take::on(on).map(&places, &table),
            take::on(on).vjp(&places, &table, &value),
        )
    });
}

fn add_gradients(cases: &mut PeerCases) {
    // No place is a whole number, at which the slope jumps, and some are beyond each edge.
    let m: Array2<f32> = array![[1.125, 0.25, -3.0625], [-0.0625, 1.25, 0.03125]];
    let (image, dy) = (noise::<f32, _>((13, 41), 1), noise::<f32, _>((12, 43), 2));
    cases.add("warp", 1e-4, &[&m, &image, &dy], |on| {
        (
            warp::on(on).map(dy.dim(), &m, &image),
            warp::on(on).vjp(dy.dim(), &m, &image, &dy),
        )
    });
    let [x, dy] = [3, 4].map(|seed| noise::<f32, _>((3, 6, 38), seed));
    let taps = noise::<f32, _>((3, 3, 3), 5);
    cases.add("depthwise", 2e-5, &[&x, &taps, &dy], |on| {
        (
            depthwise::on(on).map(x.dim(), &x, &taps),
            depthwise::on(on).vjp(x.dim(), &x, &taps, &dy),
        )
    });
    let dy = noise::<f32, _>((3, 3, 19), 6);
    cases.add("max_pool", 0.0, &[&x, &dy], |on| {
        (
            max_pool::on(on).map(dy.dim(), &x),
            max_pool::on(on).vjp(dy.dim(), &x, &dy),
        )
    });
    let ids = noise::<f32, _>(50, 7).mapv(|v| (v * v * 4.0) as u32);
    let (table, dy) = (noise::<f32, _>((20, 67), 8), noise::<f32, _>((50, 67), 9));
    cases.add("embedding", 2e-6, &[&ids, &table, &dy], |on| {
        (
            embedding::on(on).map(&ids, &table),
            embedding::on(on).vjp(&ids, &table, &dy),
        )
    });
}

#[test]
#[ignore = "slow: runs SciPy and PyTorch"]
fn results_are_those_of_scipy_numpy_and_pytorch() {
    let mut cases = PeerCases::default();
    add_stencils(&mut cases);
    add_scatters(&mut cases);
    add_gradients(&mut cases);
    cases.assert_agree_with(include_str!("peers.py"));
}
