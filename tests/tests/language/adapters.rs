//! Iterators that join others, keep a state or end early, and slice patterns on rows.

use fused_kernel::ndarray::Array2;
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

const SHAPES: [(usize, usize); 6] = [(3, 0), (40, 1), (40, 2), (70, 5), (19, 67), (2, 700)];

fn integers(shape: (usize, usize), seed: u64) -> Array2<i32> {
    noise::<f32, _>(shape, seed).mapv(|v| (v * 50.0) as i32)
}

#[fused_kernel]
fn joined(x: &[i32], y: &[i32], #[out] padded: &mut [i32]) -> ([i32; 4], f64) {
    let shifted = x.iter().skip(2).copied().chain(std::iter::repeat(-1));
    padded.iter_mut().zip(shifted).for_each(|(to, v)| *to = v);
    let hash = |hash: i32, v: i32| hash.wrapping_mul(31) ^ v;
    let totals = [
        x.iter().chain(y).sum(),
        x.iter()
            .chain(y.iter().filter(|v| **v > 0))
            .rev()
            .copied()
            .fold(0, hash),
        (std::iter::once(7).chain(x.iter().copied()).zip(y))
            .fold(0, |all, (a, b)| hash(all, a - b)),
        x.chunks(3).rev().fold(0, |all, chunk| {
            hash(all, chunk.iter().sum::<i32>() + chunk.len() as i32)
        }),
    ];
    // The literal has the type of the other side's items.
    let widened = std::iter::once(0.1)
        .chain(x.iter().map(|v| *v as f32))
        .map(|v| v as f64);
    (totals, widened.fold(0.0, |total, v| total + v))
}

#[test]
fn a_chain_runs_through_both_sides() {
    for shape in SHAPES {
        let (x, y) = (integers(shape, 1), integers(shape, 2));
        like_plain(0, |on| joined::on(on).map(&x, &y).unwrap());
    }
}

#[fused_kernel]
fn stateful(x: &[i32], n: u32, #[out] running: &mut [i32]) -> [i32; 8] {
    let totals = x.iter().scan(0, |total, v| {
        *total += v;
        (*total < 300).then_some(*total)
    });
    running.iter_mut().zip(totals).for_each(|(to, v)| *to = v);
    let mut rest = x.iter();
    let small = rest.by_ref().take_while(|v| **v < 60).count() as i32;
    let mut calls = 0;
    let after = x.iter().skip_while(|v| {
        calls += 1;
        **v < 0
    });
    let after = after.fold(0, |all: i32, v| all.wrapping_mul(3) ^ v);
    let runs = x
        .chunks(4)
        .flat_map(|chunk| chunk.iter().take_while(|v| **v != 0 && **v < 70));
    [
        small,
        rest.next().copied().unwrap_or(-1),
        after + calls,
        (0..)
            .take_while(|root| root * root <= n)
            .last()
            .unwrap_or(0) as i32,
        // The division is reached only before the first zero.
        x.iter()
            .map(|v| v / 20)
            .take_while(|v| *v != 0)
            .map(|v| 100 / v)
            .sum(),
        x.iter()
            .map_while(|v| 100_i32.checked_div(v / 20))
            .max()
            .unwrap_or(0),
        runs.take_while(|v| **v > -90).sum(),
        [1, 2, n as i32, 4]
            .into_iter()
            .take_while(|v| *v < 30)
            .product(),
    ]
}

#[test]
fn adapters_keep_their_state_and_end_early() {
    for shape in SHAPES {
        let (x, n) = (
            integers(shape, 3),
            Vec::from_iter((0..shape.0 as u32).map(|n| n * n * 3)),
        );
        like_plain(0, |on| stateful::on(on).map(&x, &n).unwrap());
    }
}

#[fused_kernel]
fn searched(x: &[i32], at: usize) -> ([i32; 8], [bool; 3]) {
    let (mut items, mut pairs) = (x.iter(), 0);
    while let (Some(a), Some(b)) = (items.next(), items.next()) {
        pairs += a * b;
    }
    let ends = match x {
        [] => -1,
        [only] => *only,
        [-200..0, second, ..] => *second,
        [first, middle @ .., last] => first - last + middle.iter().sum::<i32>(),
    };
    let rising = x.windows(2).filter(|pair| matches!(pair, [a, b] if a < b));
    let found = [
        pairs,
        ends,
        rising.count() as i32,
        x.iter().rposition(|v| *v > 50).map_or(-1, |at| at as i32),
        x.iter().rfind(|v| **v < 0).copied().unwrap_or(1),
        x.iter().rev().nth(at).copied().unwrap_or(1000),
        x.iter()
            .find_map(|v| (v % 7 == 0).then_some(v / 7))
            .unwrap_or(99),
        x.split_first()
            .zip(x.split_last())
            .map_or(0, |((a, rest), (b, _))| a * b + rest.len() as i32),
    ];
    let part = &x[..at.min(x.len())];
    (
        found,
        [x.is_sorted(), x.starts_with(part), x.ends_with(part)],
    )
}

#[test]
fn searches_and_patterns_find_what_rust_does() {
    for shape in SHAPES {
        let (x, at) = (
            integers(shape, 4),
            Vec::from_iter((0..shape.0).map(|at| at % 7)),
        );
        like_plain(0, |on| searched::on(on).map(&x, &at).unwrap());
    }
}

#[fused_kernel(grad)]
fn collected(x: &[f64]) -> (f64, f64) {
    let squares: Vec<f64> = x.iter().map(|v| v * v).collect();
    let mut positive = x
        .iter()
        .zip(&squares)
        .filter(|(v, _)| **v > 0.0)
        .map(|(v, square)| (*v, *square))
        .collect::<Vec<_>>();
    positive.sort_by(|a, b| a.0.total_cmp(&b.0));
    let median = positive.get(positive.len() / 2).map_or(0.0, |pair| pair.1);
    (squares.last().copied().unwrap_or(0.0), median)
}

#[test]
fn collect_fills_working_memory() {
    for shape in SHAPES {
        let x = noise::<f64, _>(shape, 5);
        like_plain(0, |on| collected::on(on).map(&x).unwrap());
    }
    let slope = collected::vjp(&[3.0, -1.0, 1.0, 2.0, -4.0], (1.0, 10.0)).unwrap();
    assert_eq!(slope.as_slice().unwrap(), [0.0, 0.0, 0.0, 40.0, -8.0]);
}
