//! Comparing, selecting and sorting, on rows that are full of ties and special values.

use std::cmp::{Ordering, Reverse};

use fused_kernel::ndarray::{Array2, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

/// Rows that are too short for lanes, of one block, and of several.
const SHAPES: [(usize, usize); 5] = [(3, 0), (9, 1), (20, 7), (10, 150), (2, 2500)];

/// Rows of few different values, with zeros of both signs.
fn tied(shape: (usize, usize), seed: u64) -> Array2<f32> {
    noise::<f32, _>(shape, seed).mapv(|v| (v * 1.6).trunc())
}

/// As [`tied`], where some rows have NaNs of either sign or infinities: first, last, or throughout.
fn special(shape: (usize, usize), seed: u64) -> Array2<f32> {
    let mut x = tied(shape, seed);
    for ((row, at), value) in x.indexed_iter_mut() {
        *value = match row % 8 {
            0 if at % 1100 == 5 => f32::NAN,
            2 if at == 0 => f32::NAN,
            3 if at + 1 == shape.1 => -f32::NAN,
            4 => f32::NAN,
            5 => f32::NEG_INFINITY,
            6 => *value * 0.0,
            _ => *value,
        };
    }
    x
}

#[fused_kernel]
fn winners(x: &[f32], allowed: &[bool]) -> [usize; 6] {
    let (mut best, mut at) = (f32::NEG_INFINITY, 9999);
    for (i, &v) in x.iter().enumerate() {
        if v > best {
            (best, at) = (v, i);
        }
    }
    let lenient = |a: f32, b: f32| a.partial_cmp(&b).unwrap_or(Ordering::Equal);
    let candidates = x
        .iter()
        .zip(allowed)
        .enumerate()
        .filter(|(_, (_, ok))| **ok);
    let places = [
        x.iter()
            .enumerate()
            .max_by(|a, b| a.1.total_cmp(b.1))
            .map(|best| best.0),
        (0..x.len()).min_by(|&a, &b| x[a].total_cmp(&x[b]).reverse()),
        candidates
            .min_by(|a, b| lenient(*a.1.0, *b.1.0))
            .map(|best| best.0),
        (0..x.len()).max_by_key(|&i| x[i].abs() as u64),
        x.iter()
            .zip(0..)
            .min_by_key(|(v, i)| (**v as i8, Reverse(i % 3)))
            .map(|best| best.1),
        Some(at),
    ];
    places.map(|place| place.unwrap_or(9999))
}

#[test]
fn the_first_least_and_the_last_greatest_win() {
    for shape in SHAPES {
        let allowed = noise::<f32, _>(shape, 3).mapv(|v| v > 0.5);
        for x in [tied(shape, 1), special(shape, 2), noise(shape, 4)] {
            like_plain(0, |on| winners::on(on).map(&x, &allowed).unwrap());
            let none = allowed.mapv(|_| false);
            like_plain(0, |on| {
                winners::on(on).map(x.slice(s![.., ..;-1]), &none).unwrap()
            });
        }
    }
}

#[fused_kernel(grad)]
fn least(x: &[f32]) -> f32 {
    *x.iter().min_by(|a, b| a.partial_cmp(b).unwrap()).unwrap()
}

#[test]
fn an_unordered_pair_or_an_empty_row_fails() {
    for shape in SHAPES {
        let (x, unordered) = (tied(shape, 1), special(shape, 2));
        assert_eq!(
            like_plain(0, |on| least::on(on).map(&x)).is_ok(),
            shape.1 > 0
        );
        let failed = like_plain(0, |on| least::on(on).map(&unordered));
        assert_eq!(failed.is_ok(), shape.1 == 1);
    }
}

#[fused_kernel(grad)]
fn ranked(x: &[f32], mut three: [f32; 3], #[out] y: &mut [f32]) -> f32 {
    y.copy_from_slice(x);
    y.sort_by(f32::total_cmp);
    three.sort_by(f32::total_cmp);
    three[1]
}

#[test]
fn a_gradient_goes_to_the_element_that_was_chosen() {
    let x = [3.0, -1.0, 7.0, -1.0, 0.0];
    let by_x = same_everywhere(|on| least::on(on).vjp(&x, 2.0).unwrap());
    assert_eq!(by_x.as_slice().unwrap(), [0.0, 2.0, 0.0, 0.0, 0.0]);
    let cotangents = (&[1.0, 2.0, 3.0, 4.0, 5.0], 6.0);
    let (by_x, by_three) = same_everywhere(|on| {
        ranked::on(on)
            .vjp(&x, &[9.0, 1.0, 4.0], cotangents)
            .unwrap()
    });
    assert_eq!(by_x.as_slice().unwrap(), [4.0, 1.0, 5.0, 2.0, 3.0]);
    assert_eq!(by_three.as_slice().unwrap(), [0.0, 0.0, 6.0]);
}

#[test]
fn a_gradient_goes_back_through_merges() {
    // 11 and 45 have no common factor, so each value is its own place in the sorted row.
    let x = Vec::from_iter((0..45).map(|i| (i * 11 % 45) as f32));
    let places = Vec::from_iter((0..45).map(|i| i as f32));
    let three = [1.0, 2.0, 3.0];
    let (by_x, _) = same_everywhere(|on| ranked::on(on).vjp(&x, &three, (&places, 0.0)).unwrap());
    assert_eq!(by_x.as_slice().unwrap(), x);
}

#[fused_kernel]
fn argsort(x: &[f32], #[out] order: &mut [u32], #[out] by_size: &mut [f32]) {
    order
        .iter_mut()
        .enumerate()
        .for_each(|(i, place)| *place = i as u32);
    order.sort_unstable_by(|&a, &b| x[b as usize].total_cmp(&x[a as usize]).then(a.cmp(&b)));
    by_size.copy_from_slice(x);
    by_size[x.len() / 3..].sort_by_key(|v| v.abs() as u32);
}

#[test]
fn rows_sort_stably() {
    for shape in [(3, 0), (9, 1), (20, 7), (10, 64), (1, 333)] {
        for x in [special(shape, 1), noise(shape, 2)] {
            like_plain(0, |on| argsort::on(on).map(&x).unwrap());
        }
    }
}

#[test]
fn every_length_of_the_last_runs_is_sorted() {
    let x = noise::<f32, _>(70, 3);
    for len in 0..=70 {
        let row = &x.as_slice().unwrap()[..len];
        assert_same(
            &argsort::map(row).unwrap(),
            &argsort::on(Reference).map(row).unwrap(),
        );
    }
}

/// Each kind of key that a radix sort takes: signed and falling, a float's, and one of 64 bits.
#[fused_kernel]
fn by_keys(
    x: &[f32],
    #[out] falling: &mut [i16],
    #[out] order: &mut [u32],
    #[out] wide: &mut [u64],
) {
    for i in 0..x.len() {
        (falling[i], order[i], wide[i]) = (
            (x[i] * 900.0) as i16,
            i as u32,
            !((x[i].abs() * 1e3) as u64),
        );
    }
    falling.sort_by_key(|v| Reverse(v / 4));
    order.sort_by(|&a, &b| x[a as usize].partial_cmp(&x[b as usize]).unwrap());
    wide.sort_unstable();
}

#[test]
fn long_rows_sort_stably_by_their_keys() {
    let rising = Array2::from_shape_fn((2, 150), |(_, i)| i as f32 / 7.0);
    let nearly = Array2::from_shape_fn((2, 150), |(row, i)| (i % 149) as f32 * (row as f32 - 0.5));
    for x in [
        noise((2, 600), 1),
        tied((2, 129), 2),
        -&rising,
        rising,
        nearly,
    ] {
        like_plain(0, |on| by_keys::on(on).map(&x).unwrap());
    }
    let mut x = noise::<f32, _>(600, 1);
    x[599] = f32::NAN;
    assert!(by_keys::map(&x).is_err());
}

#[fused_kernel]
fn shuffled(x: &mut [u32]) {
    x.sort_by(|a, b| (a * 7 % 3).cmp(&(b % 5)));
}

#[test]
fn a_comparison_that_is_no_order_loses_no_element() {
    for len in [100, 200] {
        let mut x = same_everywhere(|on| {
            let mut x = Vec::from_iter(0..len);
            shuffled::on(on).map(&mut x).map(|()| x).unwrap()
        });
        x.sort_unstable();
        assert!(x.into_iter().eq(0..len));
    }
}

#[fused_kernel]
fn small_sorts(mut window: [u8; 9], mut x: [f32; 5]) -> (u8, [f32; 5], [f32; 5], [bool; 4]) {
    let (a, b) = ((window[0] / 64, x[0]), (window[1] / 64, x[1]));
    let tests = [
        window[..4].contains(&window[8]),
        a.partial_cmp(&b).is_some_and(Ordering::is_ge),
        a.0.cmp(&b.0).then_with(|| a.1.total_cmp(&b.1)) == Ordering::Less,
        a.0.checked_sub(1).cmp(&b.0.checked_sub(2)).is_gt(),
    ];
    window.sort_unstable();
    let mut by_size = x;
    by_size.sort_by_key(|v| Reverse(v.abs() as u32));
    x.sort_by(f32::total_cmp);
    x.reverse();
    (window[4], x, by_size, tests)
}

#[test]
fn small_arrays_sort_stably() {
    let window = noise::<f32, _>((200, 9), 1).mapv(|v| (v * 5.0 + 10.0) as u8 * 12);
    let x = special((200, 5), 2);
    like_plain(0, |on| small_sorts::on(on).map(&window, &x).unwrap());
}

#[fused_kernel]
#[allow(clippy::useless_vec, reason = "a `Vec` is sorted in another way")]
fn long_sorts(mut x: [i16; 40], kept: u32) -> (i16, i16) {
    let mut pairs = vec![(0, 0.0); 12];
    for i in 0..12 {
        pairs[i] = (x[i] / 4, f32::from(x[i + 1]));
    }
    pairs[..kept as usize].sort_by_key(|pair| pair.0);
    x.sort_by_key(|v| v.abs());
    (x[13], pairs[3].1 as i16)
}

#[test]
fn long_arrays_and_working_memory_sort_stably() {
    let x = noise::<f32, _>((26, 40), 1).mapv(|v| (v * 9.0) as i16);
    let kept = Vec::from_iter((0..26).map(|row| row % 13));
    like_plain(0, |on| long_sorts::on(on).map(&x, &kept).unwrap());
}

#[fused_kernel]
#[allow(
    clippy::double_ended_iterator_last,
    clippy::filter_map_bool_then,
    reason = "these forms are tested"
)]
fn flattened(m: [[i32; 2]; 3], x: &[i32], #[dim(k)] pairs: &[[i32; 2]]) -> [i32; 7] {
    let weighted = m.iter().flatten().zip(1..).map(|(v, weight)| v * weight);
    let chunks = x.chunks_exact(x.len() / 3 + 1);
    [
        weighted.reduce(|a, b| a * 3 - b).unwrap_or_default(),
        pairs.iter().flatten().sum(),
        pairs
            .iter()
            .flatten()
            .rev()
            .find(|v| **v > 0)
            .map_or(-1, |v| *v),
        chunks.flatten().map(|v| v * v).sum(),
        x.iter()
            .filter_map(|v| (*v > 0).then(|| 100 / v))
            .last()
            .unwrap_or_default(),
        x.iter()
            .copied()
            .reduce(i32::max)
            .filter(|v| v % 2 == 1)
            .or(m[0].iter().copied().min())
            .unwrap(),
        pairs.iter().map(|&[a, b]| (a, b)).max().unwrap_or((0, 0)).1 + i32::from(x.contains(&3)),
    ]
}

#[test]
fn flatten_and_reduce() {
    for (rows, len) in [(3, 0), (20, 7), (2, 300)] {
        let whole = |v: f32| (v * 2.0) as i32;
        let (m, x) = (
            noise((rows, 3, 2), 1).mapv(whole),
            noise((rows, len), 2).mapv(whole),
        );
        let pairs = noise((rows, len, 2), 3).mapv(whole);
        like_plain(0, |on| flattened::on(on).map(&m, &x, &pairs).unwrap());
    }
}

/// Loops that skip blocks: an insertion that changes its own test, a filter, and two searches.
#[fused_kernel]
fn rare(x: &[f32], limit: f32, #[out] kept: &mut [f32]) -> ([f32; 2], u32, bool) {
    let (mut best, mut count) = ([f32::NEG_INFINITY; 2], 0);
    for &v in x {
        if v > best[1] {
            kept[x.len() - 1] += 1.0;
            best = [v.max(best[0]), v.min(best[0])];
        }
    }
    for &v in x {
        if v > limit {
            kept[count] += v;
            count += 1;
        }
    }
    let first = x.iter().position(|v| *v > limit).unwrap_or(x.len());
    (best, first as u32, x.iter().skip(3).all(|v| *v <= limit))
}

#[test]
fn no_item_is_lost_in_a_block_that_is_skipped() {
    // One item at each place of the first blocks, and of the last; then one in every few.
    let single = Array2::from_shape_fn(
        (150, 149),
        |(row, i)| if row == i { 2.0 } else { -(i as f32) },
    );
    for x in [single, noise((3, 1000), 1)] {
        for row in x.rows() {
            assert_same(
                &rare::map(row, 0.9).unwrap(),
                &rare::on(Reference).map(row, 0.9).unwrap(),
            );
        }
        like_plain(0, |on| rare::on(on).map(x.slice(s![..3, ..]), 0.9).unwrap());
    }
}
