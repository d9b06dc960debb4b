//! Working memory, and dimensions that follow from others.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array2, ArrayView1};
use fused_kernel::prelude::*;
use fused_kernel_tests::{On, assert_near, like_plain, noise};

use crate::layouts::below;

/// A tridiagonal solve.
#[fused_kernel]
fn thomas(a: &[f64], b: &[f64], c: &[f64], d: &[f64], #[out] x: &mut [f64]) {
    let n = d.len();
    let mut w = vec![0.0; n];
    (w[0], x[0]) = (c[0] / b[0], d[0] / b[0]);
    for i in 1..n {
        let m = 1.0 / (b[i] - a[i] * w[i - 1]);
        (w[i], x[i]) = (c[i] * m, (d[i] - a[i] * x[i - 1]) * m);
    }
    for i in (0..n - 1).rev() {
        x[i] -= w[i] * x[i + 1];
    }
}

#[test]
fn each_row_has_its_own_vec() {
    for shape in [(1, 300), (37, 9), (3, 1)] {
        let [a, b, c, d] = [1, 2, 3, 4].map(|seed| noise::<f64, _>(shape, seed));
        let b = b + 7.0;
        let x = like_plain(0, |on| thomas::on(on).map(&a, &b, &c, &d)).unwrap();
        let product = Array2::from_shape_fn(shape, |(row, i)| {
            let at = |i: usize| x.get([row, i]).copied().unwrap_or(0.0);
            a[[row, i]] * at(i.wrapping_sub(1)) + b[[row, i]] * at(i) + c[[row, i]] * at(i + 1)
        });
        assert_near(&product, &d, 1e-12);
    }
}

/// The only dimension is a whole array's, and the lengths are arithmetic on it.
#[fused_kernel]
#[allow(clippy::useless_vec, reason = "a literal length is tested too")]
fn runs(start: u32, steps: ArrayView1<u32>) -> (u32, f32, u32) {
    let mut gaps: Vec<(u8, [f32; 2], u8)> = vec![(1, [0.5; 2], 2); steps.len() - 1];
    let mut copy = steps.to_vec();
    let before = copy.clone();
    let mut total = 0;
    for i in 0..gaps.len() {
        let mut fresh = vec![start; 3];
        fresh[i % 3] += steps[i];
        copy[i] += fresh[0] + copy[i + 1];
        let gap = &mut gaps[(start as usize + i * i) % (i + 1)];
        (gap.0, gap.1[i % 2]) = (gap.0 ^ gap.2.wrapping_add(i as u8), gap.1[0] + 1.0);
        total += copy[i] - before[i];
    }
    let bytes = gaps.iter().map(|gap| u32::from(gap.0)).sum();
    (
        total,
        gaps.iter().fold(0.0, |sum, gap| sum * 0.5 + gap.1[1]),
        bytes,
    )
}

#[test]
fn a_vec_holds_any_plain_data_and_its_copies_are_separate() {
    let starts = below(100, 35, 5);
    for len in [1, 2, 23] {
        let steps = below(100, len, 6);
        like_plain(0, |on| runs::on(on).map(&starts, &steps)).unwrap();
    }
    for on in On::all() {
        let outcome = runs::on(on).map(&starts, &[0u32; 0]);
        assert!(
            matches!(outcome, Err(Error::Failed { index: 0, .. })),
            "{on}: {outcome:?}"
        );
    }
}

#[fused_kernel]
fn halves(
    x: &[f32],
    #[out]
    #[dim(n / 2)]
    y: &mut [f32],
    #[out]
    #[dim((n - 1).div_ceil(3), 2)]
    mut pairs: ArrayViewMut2<f32>,
) {
    let (gate, up) = x.split_at(x.len() / 2);
    for ((y, &g), &u) in y.iter_mut().zip(gate).zip(up) {
        *y = g * u;
    }
    for i in 0..pairs.nrows() {
        pairs[[i, i % 2]] = x[3 * i + 1];
    }
}

#[test]
fn map_sizes_an_output_from_the_other_dimensions() {
    for (n, half, thirds) in [(1, 0, 0), (7, 3, 2), (80, 40, 27)] {
        let x = noise::<f32, _>((19, n), 7);
        let (y, pairs) = like_plain(0, |on| halves::on(on).map(&x)).unwrap();
        assert_eq!(
            (y.shape(), pairs.shape()),
            (&[19, half][..], &[19, thirds, 2][..])
        );
    }
    for on in On::all() {
        let wrong = (&mut [0.0; 4], &mut [[0.0; 2]; 2][..]);
        let outcomes = [
            halves::on(on).map(&[0.0f32; 0]).map(drop),
            halves::on(on).map_into(&[0.0; 6], wrong),
        ];
        for (outcome, dim) in outcomes.into_iter().zip(["n - 1", "n / 2"]) {
            let is_named = matches!(&outcome, Err(Error::Shape(message)) if message.contains(dim));
            assert!(is_named, "{on}: {outcome:?}");
        }
    }
}

/// A walk of a search tree, with a stack.
#[fused_kernel]
fn leaves_within(x: f32, radius: f32, splits: &[f32]) -> u32 {
    let (mut stack, mut depth, mut found) = ([0usize; 64], 1, 0);
    while depth > 0 {
        depth -= 1;
        let node = stack[depth];
        if node >= splits.len() {
            found += 1;
            continue;
        }
        if x - radius <= splits[node] {
            stack[depth] = 2 * node + 1;
            depth += 1;
        }
        if x + radius >= splits[node] {
            stack[depth] = 2 * node + 2;
            depth += 1;
        }
    }
    found
}

#[fused_fn]
fn bumped(mut counts: [u16; 20], at: usize) -> u16 {
    counts[at] += 100;
    counts[3]
}

/// `counts` is kept in memory, and must still be copied as an array is.
#[fused_kernel]
fn digits(mut number: u64, base: u64) -> (u16, [u16; 20]) {
    let mut counts: [u16; 20] = std::array::from_fn(|digit| digit as u16);
    while number > 0 {
        counts[(number % base) as usize] += 1;
        number /= base;
    }
    counts.swap(0, base as usize - 1);
    (bumped(counts, 3) + counts[3], counts)
}

#[test]
fn a_long_local_array_is_indexed_by_data() {
    let (x, splits) = (noise::<f32, _>(70, 8), noise::<f32, _>(63, 9));
    like_plain(0, |on| leaves_within::on(on).map(&x, 0.4, &splits)).unwrap();
    let numbers = below(1 << 30, 70, 10).mapv(|number| u64::from(number).pow(2));
    like_plain(0, |on| digits::on(on).map(&numbers, 19)).unwrap();
    assert!(like_plain(0, |on| digits::on(on).map(&numbers, 23)).is_err());
}
