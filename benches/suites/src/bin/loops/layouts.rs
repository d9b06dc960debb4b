//! Cheap elementwise jobs on views that are not dense.

use fused_kernel::prelude::*;
use fused_kernel_suites::{Calls, Job, for_each};
use ndarray::{Array2, Array3, ArrayView3, Zip, s};

use crate::data::{matrix, sample};
use crate::dense::kernels::axpby;

type Matrix = Array2<f32>;
type Views = for<'a> fn(&'a Matrix, &'a Matrix) -> [ArrayView2<'a, f32>; 2];

/// `axpby` on views of two matrices of these shapes. The second view may broadcast.
fn on_views(shapes: [(usize, usize); 2], views: Views) -> impl Job {
    Calls::<_, Matrix>::new(
        (sample(1, shapes[0]), sample(2, shapes[1]), views),
        |(x, y, views)| Matrix::zeros(views(x, y)[0].dim()),
        |(x, y, views), out| {
            let [x, y] = views(x, y);
            axpby::map_into(x, y, out)
        },
    )
    .loops(|(x, y, views), out, threads| {
        let [x, y] = views(x, y);
        let zip = Zip::from(out).and(x).and_broadcast(y);
        for_each!(threads, zip, |out, &x, &y| *out = axpby(x, y));
    })
}

pub(super) fn stride_2(n: usize) -> impl Job {
    strided(n, 2)
}

pub(super) fn strided(n: usize, stride: usize) -> impl Job {
    on_views([(n, stride); 2], |x, y| {
        [x, y].map(|a| a.slice(s![.., ..1]).reversed_axes())
    })
}

pub(super) fn reversed(n: usize) -> impl Job {
    on_views([(1, n); 2], |x, y| [x.view(), y.slice(s![.., ..;-1])])
}

pub(super) fn transposed(n: usize) -> impl Job {
    on_views([(n.isqrt(), n.isqrt()); 2], |x, y| [x.view(), y.t()])
}

pub(super) fn five_of_8_columns(n: usize) -> impl Job {
    all_but_3_columns(n, 5)
}

/// The views have `n` elements, in so many columns.
pub(super) fn all_but_3_columns(n: usize, columns: usize) -> impl Job {
    on_views([(n.div_ceil(columns), columns + 3); 2], |x, y| {
        [x, y].map(|a| a.slice(s![.., ..-3]))
    })
}

pub(super) fn bias_on_rows_of_12(n: usize) -> impl Job {
    bias_on_rows(matrix(n, 12))
}

pub(super) fn bias_on_rows(shape: (usize, usize)) -> impl Job {
    on_views([shape, (1, shape.1)], |x, y| [x.view(), y.view()])
}

pub(super) fn column_on_rows_of_100(n: usize) -> impl Job {
    let shape = matrix(n, 100);
    on_views([shape, (shape.0, 1)], |x, y| [x.view(), y.view()])
}

#[fused_kernel]
fn laplacian(centre: f32, a: f32, b: f32, c: f32, d: f32, e: f32, f: f32) -> f32 {
    a + b + c + d + e + f - 6.0 * centre
}

/// The interior of a box, and its six neighbours.
fn shifted(cube: &Array3<f32>) -> [ArrayView3<'_, f32>; 7] {
    let (l, m, n) = cube.dim();
    let shifts = [
        [1, 1, 1],
        [0, 1, 1],
        [2, 1, 1],
        [1, 0, 1],
        [1, 2, 1],
        [1, 1, 0],
        [1, 1, 2],
    ];
    shifts.map(|[i, j, k]| cube.slice(s![i..i + l - 2, j..j + m - 2, k..k + n - 2]))
}

pub(super) fn seven_views_of_126(n: usize) -> impl Job {
    let side = n.div_ceil(126).isqrt() + 2;
    Calls::<_, Array3<f32>>::new(
        sample(1, (side, side, 128)),
        |cube| Array3::zeros(shifted(cube)[0].dim()),
        |cube, out| {
            let [centre, a, b, c, d, e, f] = shifted(cube);
            laplacian::map_into(centre, a, b, c, d, e, f, out)
        },
    )
    .loops(|cube, out, threads| {
        let views = shifted(cube);
        for_each!(threads, Zip::indexed(out.rows_mut()), |(i, j), mut out| {
            let out = out.as_slice_mut().expect("it is dense");
            let [centre, a, b, c, d, e, f] = views.map(|view| {
                let row = view
                    .index_axis_move(ndarray::Axis(0), i)
                    .index_axis_move(ndarray::Axis(0), j);
                &row.to_slice().expect("it is dense")[..out.len()]
            });
            for (k, out) in out.iter_mut().enumerate() {
                *out = laplacian(centre[k], a[k], b[k], c[k], d[k], e[k], f[k]);
            }
        });
    })
}
