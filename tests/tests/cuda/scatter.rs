//! Shared outputs under heavy collisions. The test driver reports any race, in both orders of threads.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array1, Array2, ArrayView1, ArrayViewMut1, array, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{
    On, assert_near, assert_same, like_plain, near_plain, noise, same_everywhere, stream,
};

use crate::counts::count;
use crate::kernels::{cache_write, histogram};
use crate::test_driver;

/// What every run on the GPU gives, bit for bit.
fn repeatable<R: fused_kernel_tests::Outcome>(body: impl Fn(On) -> R) -> R {
    let first = body(On::gpus()[0]);
    (On::gpus().into_iter()).for_each(|on| assert_same(&body(on), &first));
    first
}

#[test]
fn counts_in_shared_memory_and_in_place() {
    let pixels = Array1::from_shape_fn(9001, |i| (i * i % 7 * 40) as u8);
    for (len, step) in [(9001, 1), (100, 1), (9001, -2)] {
        like_plain(0, |on| {
            let mut bins = Array1::from_elem(512, 5u32);
            let (pixels, view) = (pixels.slice(s![..len]), bins.slice_mut(s![..;step]));
            (histogram::on(on).map(pixels, view).unwrap(), bins)
        });
    }
    for on in On::gpus() {
        let error = histogram::on(on).map(&pixels, &mut [0u32; 100]);
        assert!(matches!(error, Err(Error::Failed { index: 2, .. })));
    }
}

#[fused_kernel]
fn by_group(
    value: f64,
    group: u32,
    mut sum: ArrayViewMut1<f64>,
    mut count: ArrayViewMut1<u8>,
    mut least: ArrayViewMut1<i64>,
    mut peak: ArrayViewMut1<f16>,
) {
    let at = group as usize;
    sum[at] += value;
    count[at] += 1;
    least[at] = least[at].min((value * 1e6) as i64);
    peak[at] = peak[at].max(f16::from_f32(value as f32));
}

fn grouped(on: On, values: &[f64], groups: &[u32]) -> (Vec<f64>, Vec<u8>, Vec<i64>, Vec<f16>) {
    let mut all = (vec![0.5; 5], vec![3; 5], vec![7; 5], vec![f16::NAN; 5]);
    let (sum, count, least, peak) = &mut all;
    (by_group::on(on).map(values, groups, sum, count, least, peak)).unwrap();
    all
}

#[test]
fn sums_counts_and_extremes_of_every_width() {
    let values = noise::<f64, _>(600, 1).mapv(|v| v.powi(9)).to_vec();
    let groups = Vec::from_iter((0..600).map(|i| i * i % 5));
    repeatable(|on| grouped(on, &values, &groups));
    near_plain(1e-12, |on| grouped(on, &values, &groups));
}

#[test]
fn a_sum_keeps_infinities_and_the_smallest_numbers() {
    let (inf, tiny, huge) = (f64::INFINITY, f64::from_bits(3), f64::MAX / 2.0);
    let values = [
        inf,
        1.0,
        inf,
        -inf,
        f64::NAN,
        2.0,
        huge,
        huge,
        -huge,
        -0.5,
        -0.5,
    ];
    let groups = [0, 0, 1, 1, 2, 2, 3, 3, 3, 4, 4];
    let sums = repeatable(|on| grouped(on, &values, &groups).0);
    assert_same(&sums, &vec![inf, f64::NAN, f64::NAN, huge, -0.5]);
    for on in On::gpus() {
        let (mut sums, mut rest) = ([-0.0, -0.0, 0.0], ([0u8; 3], [0i64; 3], [f16::ZERO; 3]));
        let (values, groups) = ([-0.0, 0.0, tiny, tiny], [0u32, 1, 2, 2]);
        let kernel = by_group::on(on);
        (kernel.map(
            &values,
            &groups,
            &mut sums,
            &mut rest.0,
            &mut rest.1,
            &mut rest.2,
        ))
        .unwrap();
        assert_same(&sums.to_vec(), &vec![-0.0, 0.0, 2.0 * tiny]);
    }
}

/// The terms are read from a row that it has just changed, and must be the same in the survey.
#[fused_kernel]
fn decay(row: &mut [f32], mut totals: ArrayViewMut1<f32>) {
    for v in row.iter_mut() {
        *v *= 1024.0;
    }
    for i in 0..row.len() {
        totals[i % 3] += row[row.len() - 1 - i];
    }
}

#[fused_kernel(fast_math)]
fn tally(value: f32, group: u8, mut sum: ArrayViewMut1<f32>) {
    sum[group as usize] += value;
}

#[test]
fn other_outputs_are_written_once_and_only_fast_math_adds_atomically() {
    near_plain(1e-4, |on| {
        let (mut rows, mut totals) = (noise::<f32, _>((7, 90), 2).mapv(f32::abs), vec![1.0; 3]);
        decay::on(on).map(&mut rows, &mut totals).unwrap();
        (rows, totals)
    });
    let groups = Array1::from_shape_fn(700, |i| (i % 3) as u8);
    like_plain(0, |on| {
        let mut sums = vec![1.0; 3];
        (tally::on(on).map(0.5, &groups, &mut sums).unwrap(), sums)
    });
    assert!(decay::CUDA_SOURCE.contains("decay_settle_f32"));
    assert!(!tally::CUDA_SOURCE.contains("tally_settle_f32"));
}

/// The compiler cannot tell that it reads a whole row.
#[fused_kernel(grad, storage(bf16))]
pub fn wrapped(id: u32, #[dim(v, n)] table: ArrayView2<f32>, #[out] y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] = table[[id as usize, i % table.ncols()]];
    }
}

#[test]
fn a_tables_gradient_is_added_in_f32_and_rounded_once() {
    assert!(wrapped::CUDA_SOURCE.contains("wrapped_settle_f32"));
    // The first table has a cell for each place, and the second is a hash table.
    for rows in [6, 3000] {
        let ids = Array1::from_shape_fn(300, |i| [5, 0, 5, rows as u32 - 3][i % 4]);
        let (table, dy): (Array2<f32>, Array2<f32>) = (noise((rows, 9), 3), noise((300, 9), 4));
        let [table, dy] = [table, dy].map(|array| array.mapv(bf16::from_f32));
        let mut expected = table.mapv(f64::from);
        for (&id, dy) in ids.iter().zip(dy.rows()) {
            expected
                .row_mut(id as usize)
                .scaled_add(1.0, &dy.mapv(f64::from));
        }
        let added = repeatable(|on| {
            let mut sum = table.clone();
            (wrapped::on(on).vjp_add_into(&ids, &table, &dy, &mut sum)).unwrap();
            sum
        });
        assert_same(&added, &expected.mapv(|v| bf16::from_f32(v as f32)));

        let (table, dy) = (table.mapv(f32::from), dy.mapv(f32::from));
        let mut spaced = Array2::from_elem((rows, 18), 9.0);
        let view = spaced.slice_mut(s![..;-1, ..;2]);
        (wrapped::on(On::gpus()[0]).vjp_into(&ids, &table, &dy, view)).unwrap();
        let gradient = (expected - table.mapv(f64::from)).mapv(|v| v as f32);
        assert_near(&spaced.slice(s![..;-1, ..;2]).to_owned(), &gradient, 1e-6);
        assert!(spaced.slice(s![.., 1..;2]).iter().all(|&v| v == 9.0));
    }
}

/// How many rows it reads depends on the data.
#[fused_kernel(grad(table))]
fn bag(start: u32, end: u32, ids: ArrayView1<u32>, table: ArrayView2<f32>) -> f32 {
    let mut total = 0.0;
    for at in start..end {
        total += table[[ids[at as usize] as usize, at as usize % 8]];
    }
    total
}

#[test]
fn terms_without_a_bound_are_counted_first() {
    let table = Array2::<f32>::zeros((8192, 8));
    let ids = Array1::from_shape_fn(1200, |i| (i * i * 31 % 8192) as u32);
    // With no terms, with the most that a hash table takes, and with more.
    for end in [0, 1023, 1024, 1200] {
        let (starts, ends) = ([0, end / 3], [end / 3, end]);
        like_plain(0, |on| bag::on(on).map(&starts, &ends, &ids, &table)).unwrap();
        same_everywhere(|on| {
            let mut sum = Array2::from_elem((8192, 8), 0.5);
            (bag::on(on).vjp_add_into(&starts, &ends, &ids, &table, &[1.0, -0.25], &mut sum))
                .unwrap();
            sum
        });
    }

    let Some(_) = test_driver() else { return };
    let gpu = &stream();
    let ids = gpu.upload(&ids).unwrap();
    let [small, large] = [1 << 13, 1 << 17].map(|rows| {
        let [table, mut sum] = [(); 2].map(|()| gpu.zeros::<f32>(&[rows, 8]).unwrap());
        let add = || bag::on(gpu).vjp_add_into(0, 500, &ids, &table, 1.0, &mut sum);
        count("a bag's gradient", 500, add)
    });
    assert!(large.instructions < 1.1 * small.instructions, "{large:?}");
    assert_eq!(large.stored_bytes.round(), small.stored_bytes.round());
}

#[test]
fn one_of_several_stores_stays() {
    let keys = Array2::from_shape_fn((5, 67), |(i, _)| i as f32 + 1.0);
    for on in On::gpus() {
        let mut cache = Array2::from_elem((3, 72), f16::ZERO);
        let slots = array![2i64, -1, 0, 2, 2];
        cache_write::on(on).map(&keys, &slots, &mut cache).unwrap();
        for ((slot, i), value) in cache.indexed_iter() {
            let allowed = [&[3.0][..], &[0.0], &[1.0, 4.0, 5.0]][if i < 67 { slot } else { 1 }];
            assert!(allowed.contains(&value.to_f32()), "{value} in slot {slot}");
        }
    }
}
