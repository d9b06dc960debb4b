//! Work that one element or row cannot hold: stencils, loop nests, and rows that many groups share.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array1, Array2, Array3, ArrayView3, ArrayViewMut3, Axis, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{On, assert_near, assert_same, like_plain, noise, same_everywhere};

use crate::kernels::softmax;
use crate::rows::gather;

#[fused_kernel(storage(bf16))]
pub fn slope(#[index] [y, x]: [usize; 2], image: ArrayView2<f32>) -> f32 {
    image[[y, (x + 1).min(image.ncols() - 1)]] - image[[y.saturating_sub(1), x]]
}

#[test]
fn coordinates_follow_any_order_of_axes() {
    for (h, w) in [(5, 131), (70, 8), (9, 1)] {
        let image: Array2<f32> = noise((h, w), 1);
        like_plain(0, |on| slope::on(on).map([1..h, 0..w], &image)).unwrap();
        same_everywhere(|on| slope::on(on).map((w, h), image.mapv(bf16::from_f32).t())).unwrap();
        like_plain(0, |on| {
            let mut out = Array3::zeros((w, 2, h));
            let view = out.view_mut().permuted_axes([1, 2, 0]);
            (slope::on(on).map_into(.., &image, view).unwrap(), out)
        });
    }
}

#[fused_kernel]
pub fn heat(#[dim(l, m, n)] a: ArrayView3<f32>, #[dim(l, m, n)] mut b: ArrayViewMut3<f32>) {
    let (l, m, n) = a.dim();
    for i in 1..l - 1 {
        for j in 1..m - 1 {
            for k in 1..n - 1 {
                b[[i, j, k]] = a[[i + 1, j, k]] + a[[i, j - 1, k]] - a[[i, j, k + 1]];
            }
        }
    }
}

#[test]
fn a_nest_is_split_among_groups() {
    for shape in [(4, 5, 6), (34, 35, 36), (3, 4, 9001)] {
        let a: Array3<f32> = noise(shape, 2);
        like_plain(0, |on| {
            let mut b = Array3::from_elem(shape, 7.0);
            (heat::on(on).map(&a, &mut b).unwrap(), b)
        });
    }
}

#[test]
fn a_long_rows_bits_depend_on_its_length_alone() {
    let x: Array2<f32> = noise((2, 50_257), 3);
    let expected = softmax::on(On::gpus()[0]).map(&x).unwrap();
    assert_near(&(&expected * 1e4), &(softmax::map(&x).unwrap() * 1e4), 1e-5);
    for on in On::gpus() {
        let mut row = x.row(1).to_owned();
        softmax::on(on).update(&mut row).unwrap();
        assert_same(&row.into_dyn(), &expected.index_axis(Axis(0), 1));
    }
}

#[test]
fn the_first_failure_of_a_split_row_counts() {
    let table: Array1<f32> = noise(10, 4);
    let mut places = Array2::from_elem((2, 40_000), 3usize);
    places.slice_mut(s![1, 20_001..]).fill(10);
    places[[1, 20_000]] = 99;
    for on in On::gpus() {
        let error = gather::on(on).map(&table, &places).unwrap_err();
        assert!(
            matches!(&error, Error::Failed { index: 1, cause, .. } if cause == "reserved"),
            "{error}"
        );
    }
}
