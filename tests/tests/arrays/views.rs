//! The methods of views, and views of every rank.

use fused_kernel::ndarray::{
    Array2, ArrayView1, ArrayView3, ArrayView4, ArrayView5, ArrayViewMut1, ArrayViewMut3, Axis,
};
use fused_kernel::prelude::*;
use fused_kernel_tests::{assert_near, like_plain, same_on_cpus};

use crate::layouts::{below, layouts};

#[fused_kernel]
fn measure(
    k: usize,
    a: ArrayView1<u32>,
    b: &ArrayView2<u32>,
    e: ArrayView5<u32>,
) -> ([usize; 6], [u32; 8]) {
    let (p, _, _, _, t) = e.dim();
    let lengths = [
        a.dim() + 10 * a.shape()[0] + 100 * a.len_of(Axis(0)),
        b.nrows() + 10 * b.ncols() + 100 * b.len(),
        p + 10 * t + 100 * e.len_of(Axis(3)),
        e.shape()[k % 5] + 10 * e.ndim(),
        e.len() + usize::from(e.is_empty()),
        e.rows().into_iter().count(),
    ];
    let mut hash = 0u32;
    for (position, &entry) in e.index_axis(Axis(2), k % 2).iter().enumerate() {
        if position == k + 20 {
            break;
        }
        hash = hash.wrapping_mul(31).wrapping_add(entry);
    }
    let mut by_columns = 0u32;
    for column in b.columns() {
        by_columns = by_columns.wrapping_mul(7).wrapping_add(column[k % 3]);
    }
    let entries = [
        a[k % a.len()] + a.get(k).copied().unwrap_or(99) + a.sum() + a.dot(&a),
        b[(k % 3, 1)] + b.get((k, k)).map_or(99, |entry| *entry) + b.sum(),
        e[[1, k % 3, 0, 1, k % 4]] + e.get([0, 0, 1, k, 3]).map_or(99, |entry| *entry),
        b.row(k % 3)
            .iter()
            .zip(b.column(k % 4))
            .map(|(x, y)| x * y)
            .sum(),
        b.iter().skip(k).zip(e.iter()).map(|(x, y)| x * y).sum(),
        e.outer_iter().map(|part| part.sum()).max().unwrap(),
        hash,
        by_columns,
    ];
    (lengths, entries)
}

#[test]
fn a_whole_array_has_the_methods_of_its_view() {
    let k = Vec::from_iter(0..19);
    let (a, b) = (layouts(&below(50, 7, 1)), layouts(&below(50, (3, 4), 2)));
    for (layout, e) in layouts(&below(50, (2, 3, 2, 5, 4), 3)).iter().enumerate() {
        like_plain(0, |on| measure::on(on).map(&k, &a[layout], &b[layout], e)).unwrap();
    }
}

#[fused_kernel]
fn contract(
    #[dim(i, j, k, l)] x: ArrayView4<[i32; 2]>,
    #[dim(l)] w: ArrayView1<i32>,
    #[out]
    #[dim(i, j, k)]
    mut y: ArrayViewMut3<i32>,
    #[dim(j)] mut running: ArrayViewMut1<i32>,
    bias: Option<ArrayView3<i32>>,
) -> i32 {
    let weights = w.as_slice().unwrap();
    for (y, row) in y.iter_mut().zip(x.rows()) {
        *y = row.iter().zip(weights).map(|([a, b], w)| a * w + b).sum();
    }
    for j in 1..running.len() {
        running[j] += running[j - 1] + y[[0, j, 0]];
    }
    y.index_axis_mut(Axis(1), 0).fill(-1);
    y.sum() + bias.map_or(0, |bias| bias[[0, 1, 0]])
}

#[test]
fn a_view_with_core_dimensions_broadcasts_its_leading_axes() {
    let signed = |value: u32| value as i32 - 9;
    let (w, bias) = (
        below(20, 5, 4).mapv(signed),
        below(20, (1, 2, 1), 5).mapv(signed),
    );
    for batch in [1, 18] {
        for x in layouts(&below(20, (batch, 2, 3, 2, 5, 2), 6).mapv(signed)) {
            like_plain(0, |on| {
                let mut running = below(20, (batch, 3), 7).mapv(signed);
                let with = contract::on(on).map(&x, &w, &mut running, Some(&bias));
                let without = contract::on(on).map(&x, &w, &mut running, Absent);
                (with.unwrap(), without.unwrap(), running)
            });
        }
    }
}

#[fused_kernel(grad)]
fn squared_total(#[dim(m, n)] x: ArrayView2<f32>) -> f32 {
    x.sum().powi(2)
}

#[test]
fn a_views_sum_is_pairwise_along_every_axis() {
    // A running total of these rows is out by 2 parts in 10,000.
    let (x, total) = (Array2::from_elem((20_000, 2), 0.05), 2000.0f32);
    let (value, gradient) = same_on_cpus(1e-5, |on| {
        let on = squared_total::on(on);
        (on.map(&x).unwrap(), on.vjp(&x, 1.0).unwrap())
    });
    assert_near(&value[[]], &total.powi(2), 1e-5);
    assert_near(&gradient, &Array2::from_elem(x.dim(), 2.0 * total), 1e-5);
}
