//! Jobs along rows of several lengths, and down columns.

use fused_kernel::prelude::*;
use fused_kernel_suites::{Calls, Job, for_each};
use ndarray::{Array1, Array2, Zip};
use rayon::prelude::*;

use crate::data::{matrix, sample};

type Matrix = Array2<f32>;

mod kernels {
    use fused_kernel::prelude::*;

    #[fused_kernel(reduce)]
    pub(super) fn square(x: f32) -> f32 {
        x * x
    }

    #[fused_kernel]
    pub(super) fn total(x: &[f32]) -> f32 {
        x.iter().sum()
    }

    #[fused_kernel]
    pub(super) fn peak(x: &[f32]) -> f32 {
        x.iter().copied().fold(f32::NEG_INFINITY, maximum)
    }

    #[fused_kernel]
    pub(super) fn welford(x: &[f64]) -> (f64, f64) {
        let (mut mean, mut m2) = (0.0, 0.0);
        for (i, &v) in x.iter().enumerate() {
            let step = v - mean;
            mean += step / (i + 1) as f64;
            m2 += step * (v - mean);
        }
        (mean, m2 / x.len() as f64)
    }

    #[fused_kernel]
    pub(super) fn rope(x: &mut [f32], #[dim(h)] cos: &[f32], #[dim(h)] sin: &[f32]) {
        let (low, high) = x.split_at_mut(cos.len());
        for i in 0..cos.len() {
            (low[i], high[i]) = (
                low[i] * cos[i] - high[i] * sin[i],
                high[i] * cos[i] + low[i] * sin[i],
            );
        }
    }

    #[fused_kernel]
    pub(super) fn rope_interleaved(x: &mut [f32], #[dim(h)] cos: &[f32], #[dim(h)] sin: &[f32]) {
        for (i, pair) in x.chunks_exact_mut(2).enumerate() {
            (pair[0], pair[1]) = (
                pair[0] * cos[i] - pair[1] * sin[i],
                pair[1] * cos[i] + pair[0] * sin[i],
            );
        }
    }

    #[fused_kernel]
    pub(super) fn cumsum(x: &[f32], #[out] y: &mut [f32]) {
        let mut total = 0.0;
        for (y, v) in y.iter_mut().zip(x) {
            total += v;
            *y = total;
        }
    }

    #[fused_kernel]
    pub(super) fn rms_norm(x: &[f32], #[out] y: &mut [f32]) {
        let scale = 1.0 / (x.iter().map(|v| v * v).sum::<f32>() / x.len() as f32 + 1e-5).sqrt();
        for (y, x) in y.iter_mut().zip(x) {
            *y = x * scale;
        }
    }
}

/// Calls `body` on each row of `x`, and on that row's equal share of `out`.
pub(super) fn each_row<I: Sync, O: Send, D: ndarray::Dimension>(
    x: &ndarray::Array2<I>,
    out: &mut ndarray::Array<O, D>,
    threads: bool,
    body: impl Fn(&[I], &mut [O]) + Sync,
) {
    let (columns, share) = (x.ncols(), out.len() / x.nrows());
    let x = x.as_slice().expect("it is dense");
    let out = out.as_slice_mut().expect("it is dense");
    if threads {
        (x.par_chunks_exact(columns)
            .zip(out.par_chunks_exact_mut(share)))
        .for_each(|(x, out)| body(x, out));
    } else {
        (x.chunks_exact(columns).zip(out.chunks_exact_mut(share)))
            .for_each(|(x, out)| body(x, out));
    }
}

fn one_per_row(x: &Matrix) -> Array1<f32> {
    Array1::zeros(x.nrows())
}

pub(super) fn sum_rows(shape: (usize, usize)) -> impl Job {
    Calls::new(sample(1, shape), one_per_row, |x, out| {
        kernels::total::map_into(x, out)
    })
    .loops(|x, out, threads| each_row(x, out, threads, |x, out| out[0] = kernels::total(x)))
}

pub(super) fn sum_rows_of_8(n: usize) -> impl Job {
    sum_rows(matrix(n, 8))
}

pub(super) fn sum_rows_of_20(n: usize) -> impl Job {
    sum_rows(matrix(n, 20))
}

pub(super) fn sum_rows_of_1000(n: usize) -> impl Job {
    sum_rows(matrix(n, 1000))
}

pub(super) fn sum_one_row(n: usize) -> impl Job {
    Calls::new(sample(1, (1, n)), one_per_row, |x, out| {
        kernels::total::map_into(x, out)
    })
    .loops(|x, out, threads| {
        let x = x.as_slice().expect("it is dense");
        out[0] = match threads {
            true => x.par_chunks(1 << 12).map(kernels::total).sum(),
            false => kernels::total(x),
        };
    })
    // One running total of many terms is this inexact.
    .within(1e-2)
}

pub(super) fn sum_down_64_columns(n: usize) -> impl Job {
    sum_columns(matrix(n, 64))
}

/// The plain function cannot take a column, so the loops add whole rows, as a user's would.
pub(super) fn sum_columns(shape: (usize, usize)) -> impl Job {
    Calls::<Matrix, Array1<f32>>::new(
        sample(1, shape),
        |x| Array1::zeros(x.ncols()),
        |x, out| kernels::total::map_into(x.t(), out),
    )
    .loops(|x, out, threads| {
        let columns = x.ncols();
        let sum = |rows: &[f32]| {
            let mut sums = vec![0.0; columns];
            for row in rows.chunks_exact(columns) {
                sums.iter_mut().zip(row).for_each(|(sum, x)| *sum += x);
            }
            Array1::from(sums)
        };
        let x = x.as_slice().expect("it is dense");
        *out = match threads {
            true => (x
                .par_chunks(((1 << 16) / columns).max(16) * columns)
                .map(sum))
            .reduce(|| Array1::zeros(columns), |a, b| a + b),
            false => sum(x),
        };
    })
    .within(1e-3)
}

pub(super) fn reduce_rows_of_12(n: usize) -> impl Job {
    reduce_rows(matrix(n, 12))
}

pub(super) fn reduce_rows(shape: (usize, usize)) -> impl Job {
    Calls::new(sample(1, shape), one_per_row, |x, out| {
        kernels::square::reduce_into(Sum, 1, x, out)
    })
    .loops(|x, out, threads| {
        each_row(x, out, threads, |x, out| {
            out[0] = x.iter().map(|&v| kernels::square(v)).sum()
        });
    })
}

pub(super) fn peak_rows_of_1000(n: usize) -> impl Job {
    Calls::new(sample(1, matrix(n, 1000)), one_per_row, |x, out| {
        kernels::peak::map_into(x, out)
    })
    .loops(|x, out, threads| each_row(x, out, threads, |x, out| out[0] = kernels::peak(x)))
}

pub(super) fn welford_down_8_columns(n: usize) -> impl Job {
    welford_columns(matrix(n, 8))
}

/// The loops copy each column, since the plain function takes a slice.
pub(super) fn welford_columns(shape: (usize, usize)) -> impl Job {
    Calls::<Array2<f64>, (Array1<f64>, Array1<f64>)>::new(
        sample(1, shape),
        |x| (Array1::zeros(x.ncols()), Array1::zeros(x.ncols())),
        |x, (means, variances)| kernels::welford::map_into(x.t(), (means, variances)),
    )
    .loops(|x, (means, variances), threads| {
        let zip = Zip::from(x.columns()).and(means).and(variances);
        for_each!(threads, zip, |x, mean, variance| (*mean, *variance) =
            kernels::welford(&x.to_vec()));
    })
}

pub(super) fn cumsum_rows_of_256(n: usize) -> impl Job {
    cumsum_rows(matrix(n, 256))
}

pub(super) fn cumsum_rows(shape: (usize, usize)) -> impl Job {
    Calls::<Matrix, _>::new(
        sample(1, shape),
        |x| Matrix::zeros(x.dim()),
        |x, y| kernels::cumsum::map_into(x, y),
    )
    .loops(|x, y, threads| each_row(x, y, threads, kernels::cumsum))
}

pub(super) fn rms_norm_rows_of_64(n: usize) -> impl Job {
    rms_norm_rows(matrix(n, 64))
}

pub(super) fn rms_norm_rows(shape: (usize, usize)) -> impl Job {
    Calls::<Matrix, _>::new(
        sample(1, shape),
        |x| Matrix::zeros(x.dim()),
        |x, y| kernels::rms_norm::map_into(x, y),
    )
    .loops(|x, y, threads| each_row(x, y, threads, kernels::rms_norm))
}

/// A job for each of these kernels, which rotates rows of 128 in place.
macro_rules! rotations {
    ($($name:ident),*) => {$(
        pub(super) fn $name(n: usize) -> impl Job {
            let angles: Array1<f32> = sample(2, 64);
            Calls::<_, Matrix>::new(
                (n, angles.cos().to_vec(), angles.sin().to_vec()),
                |(n, ..)| sample(1, matrix(*n, 128)),
                |(_, cos, sin), x| kernels::$name::map(x, cos, sin),
            )
            .loops(|(_, cos, sin), x, threads| {
                for_each!(threads, Zip::from(x.rows_mut()), |row| {
                    kernels::$name(row.into_slice().expect("it is dense"), cos, sin);
                });
            })
        }
    )*};
}
rotations!(rope, rope_interleaved);
