//! What panics in the plain function is an error that names the element.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array, Array2};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

const FIRST_LINE: u32 = line!() + 4;

#[fused_kernel]
fn picky(x: i32, total: &mut i32) -> i32 {
    assert!(x < 1000, "too large: {x}");
    assert_ne!(x, 13);
    *total += 1;
    let clamped = 5.clamp(x.min(9), 8 + i32::from(x != 99));
    match x {
        -1 => unreachable!(),
        -2 => [1, 2][-x as usize],
        _ => clamped + 100 / (x + 3),
    }
}

#[test]
fn an_error_has_the_cause_and_its_line() {
    let cases = [
        (1000, "too large", 0),
        (13, "x != 13", 1),
        (99, "min <= max", 3),
        (-1, "unreachable", 5),
        (-2, "out of bounds", 6),
        (-3, "by zero", 7),
    ];
    for ((x, expected, offset), on) in cases
        .into_iter()
        .flat_map(|case| On::compiled().into_iter().map(move |on| (case, on)))
    {
        let Err(Error::Failed {
            kernel,
            cause,
            file,
            line,
            index,
            ..
        }) = picky::on(on).map(&[0, x], &mut [0, 0])
        else {
            panic!("{x} did not fail");
        };
        assert!(
            cause.contains(expected) && file.ends_with("failures.rs"),
            "{cause} in {file}"
        );
        assert_eq!((kernel, line, index), ("picky", FIRST_LINE + offset, 1));
    }
}

#[test]
fn the_lowest_index_is_reported_and_the_others_are_computed() {
    let mut x = Array2::<i32>::zeros((90, 70)).reversed_axes();
    (x[[3, 80]], x[[60, 2]]) = (-3, 13);
    for on in On::compiled() {
        let (mut total, mut out) = (Array::zeros((70, 90)), Array::from_elem((70, 90), -7));
        let error = picky::on(on)
            .map_into(&x, &mut total, &mut out)
            .unwrap_err();
        assert!(matches!(error, Error::Failed { index: 350, .. }), "{error}");
        assert_eq!(total, x.mapv(|x| i32::from(x == 0)));
        assert_eq!(out, x.mapv(|x| if x == 0 { 38 } else { -7 }));
    }
}

#[fused_kernel]
fn guarded(n: u32, d: u32) -> u32 {
    assert!(n < 100);
    let mut total = 0;
    for k in 0..n {
        total += if d != 0 && k / d < 3 { n % d } else { 1 };
    }
    total
}

#[test]
fn a_lane_that_is_off_neither_fails_nor_loops() {
    elementwise(0, |on, l| {
        guarded::on(on)
            .map(&l.array(&[9, 9, 0]), &l.array(&[0, 2, 5]))
            .unwrap()
    });
    for on in On::compiled() {
        assert!(guarded::on(on).map(&[1, u32::MAX], 1).is_err());
    }
}

#[fused_kernel]
fn gathered(table: &[f32], #[dim(m)] at: &[usize]) -> f32 {
    at.iter()
        .map(|at| {
            assert!(*at != 1, "one");
            table[*at]
        })
        .sum()
}

#[test]
fn the_first_failing_iteration_gives_the_cause() {
    for (rows, len) in [(40, 4), (2, 100), (1, 20_000)] {
        let mut at = Array2::zeros((rows, len));
        (at[[rows - 1, len - 3]], at[[rows - 1, len - 2]]) = (usize::MAX / 8, 1);
        for on in On::all() {
            let error = gathered::on(on).map(&[1.0, 2.0], &at).unwrap_err();
            assert!(
                matches!(&error, Error::Failed { index, cause, .. } if *index == rows - 1 && cause.contains("out of bounds")),
                "{error}"
            );
        }
    }
}
