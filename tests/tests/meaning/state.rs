//! Closures, iterators and variables keep their state as Rust does.

use fused_kernel::prelude::*;
use fused_kernel_tests::*;

like_rust!(compiled: closure_copies closure_outlives_block range_resumes iterator_clones option_starts_as_none);

#[fused_kernel]
fn closure_copies(n: i32) -> [i32; 4] {
    let mut count = n;
    let mut next = move |step: i32| {
        count += step;
        count
    };
    let (mut copy, first) = (next, next(1));
    let borrowed: i32 = (0..n).map(&mut next).sum();
    let copied: i32 = (0..n).map(next).sum::<i32>() + (0..n).map(next).sum::<i32>();
    [first + borrowed, copied, copy(10), next(0)]
}

#[fused_kernel]
fn closure_outlives_block(n: i32) -> i32 {
    let times;
    #[expect(unused_labels, reason = "a labelled block frees its variables")]
    'block: {
        let mut factor = n;
        factor += 1;
        times = move |v: i32| v * factor;
    }
    let (mut a, mut b, mut c, mut d) = (100, 200, 300, 400);
    (a, b, c, d) = (a + 1, b + 1, c + 1, d + 1);
    times(2) + a + b + c + d
}

#[fused_kernel]
fn range_resumes(n: i32) -> [i32; 4] {
    let mut range = 0..n;
    let head: i32 = (&mut range).take(2).sum();
    for i in &mut range {
        if i % 4 == 0 {
            break;
        }
    }
    let mut bytes = 240..=255_u8;
    let found = bytes.any(|byte| i32::from(byte) == 243 + n);
    [head, range.sum(), found.into(), bytes.count() as i32]
}

#[fused_kernel]
fn iterator_clones(n: i32) -> [i32; 3] {
    let mut total = 0;
    let mut sums = (1..n).map(move |i| {
        total += i;
        total
    });
    let passed = sums.position(|sum| sum > 2).unwrap_or(9) as i32;
    [passed, sums.clone().sum(), sums.sum()]
}

#[fused_kernel]
fn option_starts_as_none(n: i32) -> [i32; 2] {
    let (mut previous, mut total) = (None, 0);
    for i in 1..n {
        total += previous.unwrap_or(100);
        previous = Some(i * i);
    }
    let mut last = None;
    let mut rises = 0;
    for i in 0..n {
        if let Some(before) = last {
            rises += i32::from(i % 3 > before);
        }
        last = Some(i % 3);
    }
    [total, rises]
}

#[test]
fn an_iterator_over_a_row_resumes() {
    #[fused_kernel]
    fn scan(x: &[f32]) -> (f32, bool, u32) {
        let mut items = x.iter();
        items.position(|v| *v < 0.0);
        let mut zeros = x.iter();
        let two_zeros = zeros.any(|v| *v == 0.0) && zeros.any(|v| *v == 0.0);
        let (mut nonzero, mut runs) = (x.iter().filter(|v| **v != 0.0), 0);
        while let Some(length) = nonzero.position(|v| *v < 0.0) {
            runs = 10 * runs + length as u32 + 1;
        }
        (items.sum(), two_zeros, runs)
    }
    let rows = fused_kernel::ndarray::array![
        [1.0, 0.0, -5.0, 10.0, 20.0],
        [0.0, -1.0, 0.0, 2.0, -4.0],
        [1.0, 2.0, 3.0, 4.0, 5.0]
    ];
    let (tails, two_zeros, runs) = like_plain(0, |on| scan::on(on).map(&rows)).unwrap();
    assert_eq!(
        (tails[0], two_zeros[0], two_zeros[1], runs[1]),
        (30.0, false, true, 12)
    );
}

#[test]
fn a_cloned_generator_repeats_the_stream() {
    #[fused_kernel]
    fn twice(x: u32, rng: &mut Rng) -> (u32, u32) {
        let mut copy = rng.clone();
        (x ^ copy.bits::<u32>(), x ^ rng.bits::<u32>())
    }
    let (copy, original) =
        like_plain(0, |on| twice::on(on).map(&[0, 1, 2], Seed::new(1, 0))).unwrap();
    assert_eq!(copy, original);
}
