//! Kernels that reduce or scan.

use fused_kernel::prelude::Sum;
use ndarray::{Array0, Array2, Zip};
use rayon::prelude::*;

use super::{Calls, Job, WINDOW, matrix};
use crate::kernels::exact;
use fused_kernel_benches::data::{Random, blank};

/// Calls a plain function on each row of `x` and of `y`.
fn for_each_row(
    x: &Array2<f32>,
    y: &mut Array2<f32>,
    threads: bool,
    row: impl Fn(&[f32], &mut [f32]) + Sync,
) {
    for_each!(threads, Zip::from(x.rows()).and(y.rows_mut()), |x, y| {
        row(
            x.to_slice().expect("rows are dense"),
            y.into_slice().expect("rows are dense"),
        );
    });
}

pub(super) fn softmax(n: usize) -> impl Job {
    Calls::<_, [Array2<f32>; 1]> {
        inputs: [Random(11).normal(matrix(n))],
        outputs: |[x]| [blank(x.dim())],
        fused: both!(k, |[x], [p]| k::softmax::map_into(x, p)),
        allocating: Some(|[x]| exact::softmax::map(x).map(drop)),
        zip: |[x], [p], threads| for_each_row(x, p, threads, exact::softmax),
    }
    .job()
}

pub(super) fn layer_norm(n: usize) -> impl Job {
    let (mut random, (rows, columns)) = (Random(12), matrix(n));
    Calls::<_, [Array2<f32>; 1]> {
        inputs: (
            random.normal((rows, columns)),
            random.normal(columns),
            random.normal(columns),
        ),
        outputs: |(x, ..)| [blank(x.dim())],
        fused: both!(k, |(x, w, b), [y]| k::layer_norm::map_into(
            x, w, b, 1e-5, y
        )),
        allocating: Some(|(x, w, b)| exact::layer_norm::map(x, w, b, 1e-5).map(drop)),
        zip: |(x, w, b), [y], threads| {
            let [w, b] = [w, b].map(|row| row.as_slice().expect("rows are dense"));
            for_each_row(x, y, threads, |x, y| exact::layer_norm(x, w, b, 1e-5, y));
        },
    }
    .job()
}

/// The plain loop sums in f64: a running f32 sum of this many terms is off by several per cent.
pub(super) fn logistic_loss(n: usize) -> impl Job {
    let mut random = Random(13);
    Calls::<_, [Array0<f32>; 1]> {
        inputs: [
            random.normal(n),
            random.array(n, |random| random.gaussian().signum()),
        ],
        outputs: |_| [blank(())],
        fused: both!(k, |[z, y], [total]| {
            k::logistic_loss::reduce(Sum, .., z, y).map(|sum| total[()] = sum)
        }),
        allocating: None,
        zip: |[z, y], [total], threads| {
            let (zip, loss) = (Zip::from(z).and(y), |z, y| {
                f64::from(exact::logistic_loss(z, y))
            });
            total[()] = if threads {
                zip.into_par_iter().map(|(&z, &y)| loss(z, y)).sum()
            } else {
                zip.fold(0.0, |sum, &z, &y| sum + loss(z, y))
            } as f32;
        },
    }
    .job()
}

/// One value in twenty is missing.
pub(super) fn moving_mean(n: usize) -> impl Job {
    let draw = |random: &mut Random| {
        if random.unit() < 0.05 {
            f32::NAN
        } else {
            random.gaussian()
        }
    };
    Calls::<_, [Array2<f32>; 1]> {
        inputs: [Random(14).array(matrix(n), draw)],
        outputs: |[a]| [blank(a.dim())],
        fused: both!(k, |[a], [y]| k::moving_mean::map_into(a, WINDOW, y)),
        allocating: Some(|[a]| exact::moving_mean::map(a, WINDOW).map(drop)),
        zip: |[a], [y], threads| {
            for_each_row(a, y, threads, |a, y| exact::moving_mean(a, WINDOW, y))
        },
    }
    .job()
}
