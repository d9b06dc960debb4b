//! Branches, loops, early exits and closures.

use fused_kernel::ndarray::Array1;
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

fn counting() -> Array1<u32> {
    (0..200).collect()
}

const SPECIAL: u32 = 77;

#[fused_kernel]
fn classified(n: u32, flag: bool) -> i32 {
    let kind = match (n, flag) {
        (0 | 1, _) => return -1,
        (SPECIAL, true) => 7,
        (small @ 2..10, false) if small % 2 == 0 => small as i32,
        (10..=19, _) => 10,
        (150.., flag) => flag as i32,
        _ => 3,
    };
    let Some(less) = n.checked_sub(50) else {
        return kind;
    };
    if matches!(less, 5 | 7..9 if flag) {
        0
    } else {
        kind * 1000 + less as i32
    }
}

#[test]
fn match_takes_the_first_arm_that_fits() {
    for flag in [false, true] {
        like_plain(0, |on| classified::on(on).map(&counting(), flag).unwrap());
    }
}

#[fused_kernel]
fn collatz(mut n: u32) -> (u32, u64) {
    let (mut steps, mut highest) = (0, 0);
    let total = loop {
        if n <= 1 {
            break steps;
        }
        highest = highest.max(u64::from(n));
        steps += 1;
        if n & 1 == 0 {
            n /= 2;
            continue;
        }
        n = 3 * n + 1;
    };
    (total, highest)
}

#[test]
fn a_finished_lane_freezes() {
    let (steps, highest) = like_plain(0, |on| collatz::on(on).map(&counting()).unwrap());
    assert_eq!((steps[27], highest[27]), (111, 9232));
}

#[fused_kernel]
fn two_squares(n: u32) -> (u32, u32, i32) {
    let mut tried = 0;
    let pair = 'found: {
        'outer: for a in (0..=n.isqrt()).rev() {
            for b in (0..).step_by(1).take(99) {
                tried += 1;
                if a * a + b * b > n {
                    continue 'outer;
                }
                if a * a + b * b == n {
                    break 'found (a, b);
                }
                if tried > 40 {
                    break 'outer;
                }
            }
        }
        (99, 99)
    };
    (pair.0, pair.1, tried)
}

#[test]
fn labels_leave_several_loops() {
    let (a, b, _) = like_plain(0, |on| two_squares::on(on).map(&counting()).unwrap());
    assert_eq!((a[25], b[25], a[3]), (5, 0, 99));
}

#[fused_kernel]
fn until_one(mut x: f32) -> u8 {
    let mut doublings = 0;
    while x < 1.0 {
        x *= 2.0;
        doublings += 1;
    }
    doublings
}

/// Padding holds zeros, for which this loop never ends.
#[test]
fn padding_keeps_no_loop_alive() {
    gives(&[2, 0, 10], |on, l| {
        until_one::on(on).map(&l.array(&[0.25, 1.0, 0.001]))
    });
}

#[fused_kernel]
fn closures(x: i32, calls: &mut u8) -> i32 {
    let mut offset = 1;
    let frozen = move |v: i32| v + offset;
    offset = 100;
    let mut counted = |v: i32| {
        *calls += 1;
        if v < 0 {
            return 0;
        }
        v + offset
    };
    let both = counted(x) > 0 && counted(-x) == 0;
    let (mut a, mut b) = (frozen(x), both as i32);
    (a, b) = (b, a + b);
    let larger = &mut a;
    *larger *= 3;
    std::mem::swap(&mut a, &mut b);
    a - b
}

#[test]
fn closures_capture_as_in_rust() {
    elementwise(0, |on, l| {
        let mut calls = l.array(&[0; 3]);
        (
            closures::on(on)
                .map(&l.array(&[-5, 0, 5]), &mut calls)
                .unwrap(),
            calls,
        )
    });
}

#[fused_kernel]
fn optional(x: f32, scale: Option<f32>, limits: Option<[f32; 2]>, seen: Option<&mut u32>) -> f32 {
    let mut best = scale.map(|s| s * x);
    if let Some([low, high]) = limits
        && (low..high).contains(&x)
    {
        best = None;
    }
    match seen {
        Some(count) if best.is_some() => *count += 1,
        _ => {}
    }
    best.unwrap_or(-1.0)
}

#[test]
fn options_are_present_or_absent_for_a_whole_call() {
    elementwise(0, |on, l| {
        let (x, mut seen) = (l.array(&[0.5, 2.0, -3.0]), l.array(&[7; 3]));
        let all = optional::on(on)
            .map(&x, Some(3.0), Some(&[0.0, 1.0]), Some(&mut seen))
            .unwrap();
        (
            all,
            optional::on(on).map(&x, Some(&x), Absent, Absent).unwrap(),
            optional::on(on).map(&x, Absent, Absent, Absent).unwrap(),
            seen,
        )
    });
}

#[fused_kernel]
fn harmonic(terms: u32) -> f32 {
    (1..=terms).map(|k| 1.0 / k as f32).sum()
}

#[test]
fn a_sum_is_more_accurate_than_a_running_total() {
    let exact: f64 = (1..=200_000).map(|k| f64::from(1.0 / k as f32)).sum();
    let found = same_everywhere(|on| harmonic::on(on).map(&[200_000, 0]).unwrap());
    assert!(
        (f64::from(found[0]) - exact).abs() < 1e-5
            && (f64::from(harmonic(200_000)) - exact).abs() > 1e-4
    );
}
