//! The entries for contiguous arrays: broadcasts, lines that end inside a vector, stencils, failures and gradients.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array1, Array2, ArrayView1, Axis, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{On, like_plain, near_plain, noise, same_everywhere, same_on_cpus};

use crate::kernels::{axpby, bias_gelu, blend, cross, product, quotient, swiglu};

#[test]
fn broadcast_inputs_follow_lanes_into_the_next_line() {
    for len in [3, 8, 257, 263, 1024] {
        let (x, row, column): (Array2<f32>, Array1<f32>, Array2<f32>) =
            (noise((8, len), 1), noise(2 * len, 2), noise((8, 1), 3));
        like_plain(0, |on| product::on(on).map(&x, row.slice(s![1..;2]))).unwrap();
        like_plain(0, |on| product::on(on).map(&column, row.slice(s![1..=len]))).unwrap();
        let [x, column] = [x, column].map(|it| it.mapv(bf16::from_f32));
        same_everywhere(|on| bias_gelu::on(on).map(&x, x.row(3))).unwrap();
        same_everywhere(|on| bias_gelu::on(on).map(&column, &x)).unwrap();
    }
}

#[test]
fn a_thread_takes_several_terms() {
    // Each ends inside a vector. The test driver's few multiprocessors give a thread two terms or more.
    for (rows, len) in [(67, 1021), (22_001, 3)] {
        let (x, row, column): (Array2<f32>, Array1<f32>, Array2<f32>) =
            (noise((rows, len), 1), noise(len, 2), noise((rows, 1), 3));
        like_plain(0, |on| axpby::on(on).map(&column, &x, -0.0, &row)).unwrap();
        same_everywhere(|on| {
            let mut halves = x.mapv(f16::from_f32);
            let updated = product::on(on).update(&mut halves, &row.mapv(f16::from_f32));
            (updated.unwrap(), halves)
        });
    }
}

#[test]
fn the_last_vector_may_be_partial() {
    for len in [1, 7, 9, 31] {
        let (x, points): (Array1<f32>, Array2<f32>) = (noise(len, 7), noise((len, 3), 8));
        let bytes = x.mapv(|v| (v * 1e4) as i32 as u8);
        like_plain(0, |on| blend::on(on).map(&bytes, 200)).unwrap();
        like_plain(0, |on| cross::on(on).map(&points, &points.mapv(f32::abs))).unwrap();
        // No narrow type holds this immediate.
        same_everywhere(|on| swiglu::on(on).map(1.000_976_6, &x.mapv(bf16::from_f32))).unwrap();
        same_everywhere(|on| swiglu::on(on).map(&x.mapv(f16::from_f32), -70_000.0)).unwrap();
    }
}

#[fused_kernel]
fn difference(#[index] i: usize, samples: ArrayView1<f32>) -> f32 {
    samples[i + 1] - samples[i]
}

#[test]
fn a_stencil_on_one_axis_takes_adjacent_elements() {
    let samples: Array1<f32> = noise(40_002, 4);
    like_plain(0, |on| difference::on(on).map(40_001, &samples)).unwrap();
    like_plain(0, |on| {
        difference::on(on).map(3..270, samples.slice(s![..;-3]))
    })
    .unwrap();
    let error = same_everywhere(|on| difference::on(on).map(40_003, &samples)).unwrap_err();
    assert!(
        matches!(error, Error::Failed { index: 40_001, .. }),
        "{error}"
    );
}

#[test]
fn a_failed_lane_spares_its_neighbours() {
    for on in On::gpus() {
        let mut n = Array1::from_iter(0..64);
        let error = quotient::on(on).update(&mut n, -1).unwrap_err();
        assert!(matches!(error, Error::Failed { index: 13, .. }), "{error}");
        assert_eq!(
            n.slice(s![..14]).to_vec(),
            Vec::from_iter((0..13).map(|n| -n).chain([13]))
        );
    }
}

#[test]
fn a_gradient_sums_down_columns() {
    for (rows, len) in [
        (1, 64),
        (3, 67),
        (17, 8),
        (17, 1),
        (1100, 16),
        (40, 2056),
        (141, 259),
        (1001, 3),
    ] {
        let (x, bias): (Array2<f32>, Array1<f32>) = (noise((rows, len), 5), noise(len, 6));
        same_on_cpus(1e-4, |on| bias_gelu::on(on).vjp(&x, &bias, 0.5)).unwrap();
        same_on_cpus(1e-4, |on| {
            let (mut dx, mut d_bias) = (x.clone(), bias.clone());
            (
                bias_gelu::on(on)
                    .vjp_add_into(&x, &bias, &x, (&mut dx, &mut d_bias))
                    .unwrap(),
                dx,
                d_bias,
            )
        });
        let (x, bias) = (x.mapv(bf16::from_f32), bias.mapv(bf16::from_f32));
        same_on_cpus(1e-2, |on| bias_gelu::on(on).vjp(&x, &bias, &x)).unwrap();
    }
}

#[test]
fn columns_of_an_odd_length_are_summed_by_vectors() {
    for (rows, len) in [(17, 3), (141, 259)] {
        let (x, weights): (Array2<f32>, Array1<f32>) = (noise((rows, len), 5), noise(len, 6));
        for how in [Sum, Mean, Max] {
            near_plain(1e-4, |on| product::on(on).reduce(how, 0, &x, &weights)).unwrap();
        }
        let halves = x.mapv(f16::from_f32);
        same_on_cpus(1e-2, |on| product::on(on).reduce(Sum, 0, &halves, 0.5)).unwrap();
    }
}

#[test]
fn a_thread_adds_more_terms_than_its_totals_take() {
    // A column has at most 2^15 partial sums. These sums of small integers are exact.
    let rows = (33 << 15) + 1;
    let x = Array2::from_shape_fn((rows, 2), |(i, j)| ((i + j) % 3) as f32);
    for on in On::gpus().into_iter().take(1) {
        let (_, sums) = product::on(on)
            .vjp(&x, &Array1::<f32>::ones(2), 1.0)
            .unwrap();
        assert_eq!(sums, x.sum_axis(Axis(0)).into_dyn());
    }
}
