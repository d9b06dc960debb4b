//! Float scatter-adds of whole rows, which are sorted by destination and summed in registers.

use fused_kernel::Error;
use fused_kernel::cuda::Deferred;
use fused_kernel::ndarray::{Array, Array1, Array2, ArrayViewMut1, ArrayViewMut3, Dimension};
use fused_kernel::ndarray::{ShapeBuilder, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{
    On, assert_near, assert_same, like_plain, noise, same_everywhere, same_on_cpus, stream,
};

use crate::kernels::embedding;

/// Small whole numbers, whose sums are exact in any order.
fn whole<D: Dimension>(shape: impl ShapeBuilder<Dim = D>, seed: u64) -> Array<f32, D> {
    noise::<f32, _>(shape, seed).mapv(|v| (v * 2.0).round())
}

fn scattered(count: usize, rows: usize) -> Array1<u32> {
    Array1::from_shape_fn(count, |i| (i * i * 31 % 100_003 % rows) as u32)
}

#[fused_kernel(storage(bf16))]
fn segment_sum(x: &[f32], segment: i64, weight: f32, mut sums: ArrayViewMut2<f32>) {
    if segment >= 0 {
        for i in 0..x.len() {
            sums[[segment as usize, i]] += weight * x[i];
        }
    }
}

#[test]
fn lists_of_any_length_are_sorted_by_any_number_of_digits() {
    assert!(!segment_sum::CUDA_SOURCE.contains("segment_sum_settle"));
    for (count, rows) in [(1, 1), (33, 1), (700, 256), (1025, 257), (1500, 70_000)] {
        let (x, weights) = (whole((count, 2), 1), whole(count, 2));
        // Every fifth row adds nothing.
        let segments = scattered(count, rows).mapv(i64::from);
        let segments = Array1::from_shape_fn(count, |i| if i % 5 == 4 { -1 } else { segments[i] });
        like_plain(0, |on| {
            let mut sums = Array2::from_elem((rows, 2), 0.5);
            let result = segment_sum::on(on).map(&x, &segments, &weights, &mut sums);
            (result, sums)
        })
        .0
        .unwrap();
    }
}

/// The sum that the manual describes: in order, in runs of 32, of which each but the first is summed apart.
fn tree_sum(first: f32, terms: &[f32]) -> f32 {
    let mut run = 1;
    while run * 32 < terms.len() {
        run *= 32;
    }
    match run {
        1 => terms.iter().fold(first, |sum, term| sum + term),
        _ => (terms[run..].chunks(run)).fold(tree_sum(first, &terms[..run]), |sum, run| {
            sum + tree_sum(-0.0, run)
        }),
    }
}

#[test]
fn a_rows_bits_follow_from_its_own_terms_in_row_major_order() {
    let lengths = [31, 32, 33, 0, 64, 65, 1024, 1, 1025, 2100];
    let mut segments = Vec::from_iter((0..).zip(lengths).flat_map(|(row, len)| vec![row; len]));
    let count = segments.len();
    (0..count).for_each(|i| segments.swap(i, i * 7919 % count));
    let x = noise::<f32, _>((count, 1), 3).mapv(|v| v.powi(5));
    let expected = Array2::from_shape_fn((lengths.len(), 1), |(row, _)| {
        let own = x.iter().zip(&segments).filter(|it| *it.1 == row as i64);
        tree_sum(0.1, &Vec::from_iter(own.map(|it| *it.0)))
    });
    // The rows are visited along another axis first, and the destinations lie backwards.
    let mut by_columns = Array::zeros((25, count / 25, 1).f());
    by_columns.assign(&x.to_shape((25, count / 25, 1)).unwrap());
    let grid = Array2::from_shape_vec((25, count / 25), segments.clone()).unwrap();
    let mut transposed = Array2::zeros(grid.dim().f());
    transposed.assign(&grid);
    let mut sums = [(); 2].map(|()| Array2::from_elem(expected.dim(), 0.1));
    let [first, last] = [0, On::gpus().len() - 1].map(|at| segment_sum::on(On::gpus()[at]));
    first.map(&x, &segments, 1.0, &mut sums[0]).unwrap();
    sums[1].invert_axis(fused_kernel::ndarray::Axis(0));
    last.map(&by_columns, &transposed, 1.0, &mut sums[1])
        .unwrap();
    sums.iter().for_each(|sums| assert_same(sums, &expected));
}

#[test]
#[ignore = "slow: a segment of four levels, in a list of many tiles"]
fn one_row_takes_all_of_a_long_list() {
    let x = noise::<f32, _>((140_000, 1), 4).mapv(|v| v.powi(5));
    let mut sums = Array2::zeros((3, 1));
    (segment_sum::on(On::gpus()[0]).map(&x, 1, 1.0, &mut sums)).unwrap();
    assert_same(&sums[[1, 0]], &tree_sum(0.0, x.as_slice().unwrap()));
}

#[test]
fn rows_have_any_length_strides_and_storage() {
    for (count, len) in [(70, 0), (70, 7), (70, 48), (40, 531), (3, 4104)] {
        let (ids, dy) = (scattered(count, 2), whole((count, 2 * len), 5));
        let table = whole((3, len), 6);
        for dy in [dy.slice(s![.., ..len]), dy.slice(s![..;-1, ..;2])] {
            let mut expected = table.clone();
            for (&id, dy) in ids.iter().zip(dy.rows()) {
                expected.row_mut(id as usize).scaled_add(1.0, &dy);
            }
            let [narrow, narrow_dy] = [table.view(), dy].map(|it| it.mapv(bf16::from_f32));
            let on = embedding::on(On::gpus()[0]);
            let (mut sum, mut transposed) = (narrow.clone(), Array2::ones((len, 3)));
            on.vjp_add_into(&ids, &narrow, &narrow_dy, &mut sum)
                .unwrap();
            assert_same(&sum, &expected.mapv(bf16::from_f32));
            let mut sum = table.clone();
            on.vjp_add_into(&ids, &table, dy, &mut sum).unwrap();
            assert_same(&sum, &expected);
            (on.vjp_into(&ids, &table, dy, transposed.view_mut().reversed_axes())).unwrap();
            assert_near(&transposed.t().to_owned(), &(expected - &table), 0.0);
        }
    }
}

#[test]
fn tables_may_be_batched_and_a_cotangent_one_number() {
    let ids = scattered(30, 5).into_shape_with_order((3, 10)).unwrap();
    let tables = whole((3, 1, 5, 12), 7);
    let narrow = tables.mapv(bf16::from_f32);
    same_everywhere(|on| embedding::on(on).vjp(&ids, &tables, &whole((3, 10, 12), 8))).unwrap();
    same_everywhere(|on| embedding::on(on).vjp(&ids, &narrow, 0.75)).unwrap();
}

#[test]
fn a_bad_index_fails_at_its_element_and_touches_nothing_else() {
    let (mut ids, table, dy) = (scattered(90, 4), whole((4, 8), 1), whole((90, 8), 2));
    (ids[37], ids[60]) = (4, u32::MAX);
    let failure = same_everywhere(|on| embedding::on(on).vjp(&ids, &table, &dy));
    assert!(matches!(failure, Err(Error::Failed { index: 37, .. })));
    // The row is too long for the output.
    let failure = like_plain(0, |on| {
        segment_sum::on(on).map(&dy, 0, 1.0, &mut Array2::<f32>::zeros((1, 7)))
    });
    assert!(matches!(failure, Err(Error::Failed { index: 0, .. })));

    let gpu = &Deferred::new(&stream()).unwrap();
    let [table, dy] = [&table, &dy].map(|array| gpu.upload(array).unwrap());
    (embedding::on(gpu).vjp(&gpu.upload(&ids).unwrap(), &table, &dy)).unwrap();
    assert!(matches!(gpu.check(), Err(Error::Failed { index: 37, .. })));
}

/// It has a list of rows, whose index it loads for each column, and two rows of a second table.
#[fused_kernel(grad(weights, table, places))]
fn weighted_bag(
    #[dim(k)] ids: &[u32],
    #[dim(k)] weights: &[f32],
    place: u32,
    table: ArrayView2<f32>,
    places: ArrayView2<f32>,
    #[out]
    #[dim(12)]
    y: &mut [f32],
) {
    for i in 0..y.len() {
        y[i] = places[[place as usize, i]] - 2.0 * places[[place as usize + 1, i]];
    }
    for j in 0..ids.len() {
        for i in 0..y.len() {
            y[i] += weights[j] * table[[ids[j] as usize, i]];
        }
    }
}

/// Its terms depend on a sum along the row.
#[fused_kernel(grad)]
fn score(x: &[f64], id: u32, table: ArrayView2<f64>) -> f64 {
    let products = (0..x.len()).map(|i| x[i] * table[[id as usize, i]]);
    products.sum::<f64>().tanh()
}

#[test]
fn gradients_capture_what_their_terms_need() {
    assert!(!weighted_bag::CUDA_SOURCE.contains("weighted_bag_settle"));
    let ids = scattered(120, 9).into_shape_with_order((40, 3)).unwrap();
    let (place, table, dy) = (scattered(40, 8), whole((9, 14), 1), whole((40, 12), 2));
    let weights = whole(3, 3);
    let gradients = |on| weighted_bag::on(on).vjp(&ids, &weights, &place, &table, &table, &dy);
    same_everywhere(gradients).unwrap();

    assert!(!score::CUDA_SOURCE.contains("score_settle"));
    for (count, len) in [(40, 50), (2, 9000)] {
        let (x, table) = (noise::<f64, _>((count, len), 4) / 50.0, noise((3, len), 5));
        let (ids, dy) = (scattered(count, 3), noise::<f64, _>(count, 6));
        same_on_cpus(1e-12, |on| score::on(on).vjp(&x, &ids, &table, &dy)).unwrap();
    }
}

/// Only some columns get a term, so an index that is out of range need not fail. `norms` goes through a table.
#[fused_kernel]
fn accumulate(
    #[dim(h, n)] x: ArrayView2<f32>,
    slot: u32,
    mut cache: ArrayViewMut3<f16>,
    mut norms: ArrayViewMut1<f32>,
) {
    for head in 0..x.nrows() {
        for i in 0..x.ncols() {
            if x[[head, i]] > 0.0 {
                cache[[slot as usize, head, i]] += f16::from_f32(x[[head, x.ncols() - 1 - i]]);
            }
        }
    }
    norms[slot as usize % 3] += x[[0, 0]];
}

#[test]
fn a_nest_adds_some_columns_beside_another_kind_of_sum() {
    assert!(accumulate::CUDA_SOURCE.contains("accumulate_sort"));
    let (mut x, mut slots) = (whole((50, 3, 10), 1), scattered(50, 4));
    slots[7] = u32::MAX;
    x.slice_mut(s![7, .., ..]).fill(-1.0);
    like_plain(0, |on| {
        let (mut cache, mut norms) = (Array::from_elem((4, 3, 11), f16::NEG_ZERO), vec![0.0; 3]);
        (accumulate::on(on).map(&x, &slots, &mut cache, &mut norms)).unwrap();
        (cache, norms)
    });
}

#[fused_kernel]
fn to_all_rows(x: &[f32], mut sums: ArrayViewMut2<f32>) {
    for row in 0..sums.nrows() {
        for i in 0..x.len() {
            sums[[row, i]] += x[i];
        }
    }
}

#[test]
fn a_loop_over_the_outputs_own_rows_is_not_listed() {
    assert!(!to_all_rows::CUDA_SOURCE.contains("to_all_rows_sort"));
}
