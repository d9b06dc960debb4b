//! Derived gradients, beside loops whose derivatives are written out.

use ndarray::{Array1, Array2, ArrayView1, ArrayViewMut1, Zip};

use super::{Calls, Job, matrix};
use crate::kernels::exact;
use fused_kernel_benches::data::{Random, blank};

/// Calls `row(x, dy, dx, sums)` on each row, where `sums` are `N` accumulators that all rows add
/// to, and returns those.
fn sum_over_rows<const N: usize>(
    (x, dy, dx): (&Array2<f32>, &Array2<f32>, &mut Array2<f32>),
    threads: bool,
    row: impl Fn(ArrayView1<f32>, ArrayView1<f32>, ArrayViewMut1<f32>, &mut [Array1<f32>; N]) + Sync,
) -> [Array1<f32>; N] {
    let zeros = || std::array::from_fn(|_| Array1::zeros(x.ncols()));
    let zip = Zip::from(x.rows()).and(dy.rows()).and(dx.rows_mut());
    let add_row = |mut sums, x, dy, dx| {
        row(x, dy, dx, &mut sums);
        sums
    };
    if threads {
        zip.par_fold(zeros, add_row, |a, b| {
            std::array::from_fn(|k| &a[k] + &b[k])
        })
    } else {
        zip.fold(zeros(), add_row)
    }
}

pub(super) fn bias_gelu_backward(n: usize) -> impl Job {
    let (mut random, shape) = (Random(15), matrix(n));
    Calls::<_, (Array2<f32>, Array1<f32>)> {
        inputs: (
            random.normal(shape),
            random.normal(shape.1),
            random.normal(shape),
        ),
        outputs: |(x, bias, _)| (blank(x.dim()), blank(bias.dim())),
        fused: both!(k, |(x, bias, dy), (dx, dbias)| k::bias_gelu::vjp_into(
            x,
            bias,
            dy,
            (dx, dbias)
        )),
        allocating: Some(|(x, bias, dy)| exact::bias_gelu::vjp(x, bias, dy).map(drop)),
        zip: |(x, bias, dy), (dx, dbias), threads| {
            [*dbias] = sum_over_rows((x, dy, dx), threads, |x, dy, dx, [dbias]| {
                let zip = Zip::from(dx).and(dbias).and(x).and(bias).and(dy);
                zip.for_each(|dx, dbias, x, bias, dy| {
                    let v: f32 = x + bias;
                    let t = (0.797_884_6 * (v + 0.044_715 * v * v * v)).tanh();
                    let inner = 0.797_884_6 * (1.0 + 0.134_145 * v * v);
                    *dx = dy * 0.5 * (1.0 + t + v * (1.0 - t * t) * inner);
                    *dbias += *dx;
                });
            });
        },
    }
    .job()
}

pub(super) fn layer_norm_backward(n: usize) -> impl Job {
    let (mut random, shape) = (Random(16), matrix(n));
    Calls::<_, (Array2<f32>, Array1<f32>, Array1<f32>)> {
        inputs: (
            random.normal(shape),
            random.normal(shape.1),
            random.normal(shape.1),
            random.normal(shape),
        ),
        outputs: |(x, w, b, _)| (blank(x.dim()), blank(w.dim()), blank(b.dim())),
        fused: both!(k, |(x, w, b, dy), (dx, dw, db)| k::layer_norm::vjp_into(
            x,
            w,
            b,
            1e-5,
            dy,
            (dx, dw, db)
        )),
        allocating: Some(|(x, w, b, dy)| exact::layer_norm::vjp(x, w, b, 1e-5, dy).map(drop)),
        zip: |(x, w, _, dy), (dx, dw, db), threads| {
            [*dw, *db] = sum_over_rows((x, dy, dx), threads, |x, dy, dx, [dw, db]| {
                let n = x.len() as f32;
                let mean = x.sum() / n;
                let scale =
                    1.0 / (x.fold(0.0, |sum, x| sum + (x - mean).powi(2)) / n + 1e-5).sqrt();
                let shift = dy.dot(w) / n;
                let along = |sum, x: &f32, dy: &f32, w: &f32| sum + (x - mean) * scale * dy * w;
                let slope = Zip::from(x).and(dy).and(w).fold(0.0, along) / n;
                let zip = Zip::from(dx).and(dw).and(db).and(x).and(dy).and(w);
                zip.for_each(|dx, dw, db, x, dy, w| {
                    let normal = (x - mean) * scale;
                    *dx = scale * (dy * w - shift - normal * slope);
                    *dw += dy * normal;
                    *db += dy;
                });
            });
        },
    }
    .job()
}
