//! Rows on a thread, part of a warp, a warp and a block. `On::gpus` runs each in both orders.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array1, Array2, Array3, Axis, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{
    On, assert_near, assert_same, like_plain, near_plain, noise, same_on_cpus,
};

use crate::kernels::{rms_norm, softmax};

/// With `f32`, these give groups of 1, 1, 2, 8, 32, 64 and 256 threads.
const LENGTHS: [usize; 7] = [0, 5, 19, 128, 500, 1021, 4100];

#[test]
fn every_group_size() {
    for len in LENGTHS {
        let (x, w): (Array2<f32>, Array1<f32>) = (noise((11, len), 1), noise(len, 2));
        near_plain(1e-6, |on| softmax::on(on).map(&x)).unwrap();
        near_plain(1e-5, |on| rms_norm::on(on).map(&x, &w, 1e-5)).unwrap();
        let (x, w) = (x.mapv(bf16::from_f32), w.mapv(bf16::from_f32));
        same_on_cpus(1e-2, |on| rms_norm::on(on).map(&x, &w, 1e-5)).unwrap();
    }
}

#[test]
fn bits_depend_on_neither_layout_nor_other_rows_nor_order() {
    let first = On::gpus()[0];
    for len in LENGTHS {
        let x: Array2<f32> = noise((9, len), 3);
        let expected = softmax::on(first).map(&x).unwrap();
        let columns = x.t().as_standard_layout().into_owned();
        for on in On::gpus() {
            assert_same(&softmax::on(on).map(columns.t()).unwrap(), &expected);
            assert_same(
                &softmax::on(on).map(x.row(7)).unwrap(),
                &expected.index_axis(Axis(0), 7),
            );
        }
    }
}

#[test]
fn more_rows_than_groups_share_the_scratch_rows() {
    let x: Array2<f32> = noise((9000, 5), 4);
    near_plain(1e-6, |on| softmax::on(on).map(&x)).unwrap();
}

/// Each sweep reads what other threads wrote in the one before, with a lone store between.
#[fused_kernel]
fn shuffle(row: &mut [i32], #[out] y: &mut [i32]) -> i32 {
    let n = row.len();
    for i in 0..n {
        y[i] = row[n - 1 - i] + 1;
    }
    row[0] = y[n / 2];
    for i in 0..n {
        row[i] += y[n - 1 - i] * 3;
    }
    row[n - 1]
}

#[test]
fn sweeps_that_communicate_through_memory() {
    for len in &LENGTHS[1..] {
        like_plain(0, |on| {
            let mut rows = Array2::from_shape_fn((3, *len), |(i, j)| (i * 7 + j * j) as i32);
            (shuffle::on(on).map(&mut rows).unwrap(), rows)
        });
    }
}

#[fused_kernel]
fn mirrored(x: &[f32], #[out] y: &mut [f32]) {
    for i in 0..x.len() {
        y[i] = x[x.len() - 1 - i] - x[0];
    }
}

#[test]
fn update_reads_the_old_row() {
    for len in LENGTHS {
        like_plain(0, |on| {
            let mut x: Array2<f32> = noise((5, len), 5);
            mirrored::on(on).update(&mut x).unwrap();
            x
        });
    }
}

#[fused_kernel]
fn running_sum(x: &[f64], #[out] y: &mut [f64]) {
    let mut total = 0.0;
    for i in 0..x.len() {
        total += x[i];
        y[i] = total;
    }
}

#[test]
fn a_scan_has_a_thread_for_each_row() {
    assert!(running_sum::CUDA_SOURCE.contains("shares_rows: false"));
    let x: Array2<f64> = noise((300, 70), 6);
    like_plain(0, |on| running_sum::on(on).map(&x)).unwrap();
}

#[fused_kernel(grad)]
pub fn matvec(
    #[dim(m, n)] a: ArrayView2<f32>,
    x: &[f32],
    #[out]
    #[dim(m)]
    y: &mut [f32],
) {
    for i in 0..y.len() {
        y[i] = (0..x.len()).map(|j| a[[i, j]] * x[j]).sum();
    }
}

#[test]
fn two_core_dimensions() {
    for len in [3, 64, 1030] {
        let (a, x): (Array3<f32>, Array1<f32>) = (noise((6, 5, len), 7), noise(len, 8));
        near_plain(1e-4, |on| {
            matvec::on(on).map(a.slice(s![.., ..;-1, ..]), &x)
        })
        .unwrap();
    }
}

#[fused_kernel(grad(table))]
pub fn gather(
    table: &[f32],
    #[dim(m)] places: &[usize],
    #[out]
    #[dim(m)]
    y: &mut [f32],
) {
    for i in 0..y.len() {
        assert!(places[i] != 99, "reserved");
        y[i] = table[places[i]];
    }
}

#[test]
fn the_first_failure_of_the_first_failing_row_counts() {
    let table: Array1<f32> = noise(10, 9);
    let mut places = Array2::from_elem((6, 2000), 3usize);
    (
        places[[4, 0]],
        places[[2, 1500]],
        places[[2, 1900]],
        places[[2, 1501]],
    ) = (10, 99, 10, 10);
    for on in On::gpus() {
        let error = gather::on(on).map(&table, &places).unwrap_err();
        assert!(
            matches!(&error, Error::Failed { index: 2, cause, .. } if cause == "reserved"),
            "{error}"
        );
    }
}

#[fused_kernel(reduce)]
fn total(x: &[f32], #[out] doubled: &mut [f32]) -> f32 {
    for i in 0..x.len() {
        doubled[i] = 2.0 * x[i];
    }
    x.iter().sum()
}

#[test]
fn rows_reduce_across_each_other() {
    let x: Array3<f32> = noise((7, 30, 50), 15);
    for reduction in [Sum, Mean, Min, Max] {
        near_plain(1e-4, |on| total::on(on).reduce(reduction, 1, &x)).unwrap();
        near_plain(1e-4, |on| {
            total::on(on).reduce(reduction, 0, x.slice(s![..2, .., ..]))
        })
        .unwrap();
    }
}

#[test]
fn a_long_rows_sum_stays_accurate() {
    let x = Array1::from_elem(1 << 21, 0.1f32);
    let (_, sum) = total::on(On::gpus()[0]).map(&x).unwrap();
    assert_near(&sum[[]], &(0.1 * x.len() as f32), 3e-6);
}
