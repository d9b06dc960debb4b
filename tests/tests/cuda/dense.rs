//! The entries for contiguous arrays: broadcasts, lines that end inside a vector, stencils, failures and gradients.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array1, Array2, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{On, like_plain, noise, same_everywhere, same_on_cpus};

use crate::kernels::{bias_gelu, product, quotient};
use crate::large::slope;

#[test]
fn broadcast_inputs_follow_lanes_into_the_next_line() {
    for len in [8, 257, 263, 1024] {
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
fn a_stencil_takes_adjacent_elements() {
    let image: Array2<f32> = noise((6, 272), 4);
    like_plain(0, |on| slope::on(on).map([1..6, 3..267], &image)).unwrap();
    same_everywhere(|on| {
        slope::on(on).map((6, 272), image.mapv(bf16::from_f32).slice(s![..;-1, ..]))
    })
    .unwrap();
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
    for (rows, len) in [(1, 64), (17, 8), (1100, 16), (40, 2056)] {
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
