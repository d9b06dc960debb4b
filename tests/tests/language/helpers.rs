//! `#[fused_fn]`, across modules.

use std::sync::atomic::{AtomicUsize, Ordering};

use fused_kernel::prelude::*;
use fused_kernel_tests::*;

mod metric {
    use fused_kernel::prelude::*;

    const FACTOR: f64 = 1000.0;

    #[fused_fn]
    fn factor() -> f64 {
        FACTOR
    }

    #[fused_fn]
    pub(super) fn convert(x: f64) -> f64 {
        x * factor()
    }
}

mod imperial {
    use fused_kernel::prelude::*;

    const FACTOR: f64 = 5280.0;

    #[fused_fn]
    fn factor() -> f64 {
        FACTOR
    }

    #[fused_fn]
    pub(super) fn convert(x: f64) -> f64 {
        x * factor() + 0.5
    }
}

use imperial::convert as to_feet;

const FACTOR: f64 = 2.0;

#[fused_kernel]
fn lengths(x: f64) -> [f64; 3] {
    let convert = metric::convert(x);
    let [feet] = [x].map(to_feet);
    [convert, feet, x * FACTOR]
}

#[test]
fn each_helper_sees_its_own_module() {
    let found = like_plain(0, |on| lengths::on(on).map(&[2.0]).unwrap());
    assert_eq!(found.as_slice().unwrap(), [2000.0, 10_560.5, 4.0]);
}

#[fused_fn(types(T = [f32, f64, i32]))]
fn accumulate(total: &mut T, terms: &[T]) -> bool {
    for term in terms {
        *total += *term * *term;
    }
    *total > 9 as T
}

#[fused_kernel]
fn relu(x: f32) -> f32 {
    x.max(0.25)
}

#[fused_kernel]
fn mixed(x: f32, n: i32) -> (f32, i32, bool) {
    let (mut real, mut whole) = (self::relu(x), 1);
    let large = accumulate(&mut real, &[x, 0.1]) | accumulate::<i32>(&mut whole, &[n, 2, 1]);
    (real, whole, large)
}

#[test]
fn a_helper_takes_types_references_and_slices() {
    elementwise(0, |on, l| {
        mixed::on(on)
            .map(&l.array(&[-1.0, 4.0, 0.0]), &l.array(&[1, 0, -3]))
            .unwrap()
    });
}

#[fused_fn(opaque, cuda = "x < 0 ? -digit : digit")]
fn signed_digit(x: i8, digit: u8) -> i16 {
    format!("{}{digit}", if x < 0 { "-" } else { "" })
        .parse()
        .unwrap()
}

#[fused_kernel]
fn parsed(x: i8) -> i16 {
    if x == 0 {
        7
    } else {
        signed_digit(x, x.unsigned_abs() % 10) * 2
    }
}

#[test]
fn an_opaque_helper_is_any_rust() {
    gives(&[-6, 7, 14], |on, l| {
        parsed::on(on).map(&l.array(&[-13, 0, 127]))
    });
}

static CALLS: AtomicUsize = AtomicUsize::new(0);

#[fused_fn(opaque)]
fn counted(x: f32) -> (f32, bool) {
    CALLS.fetch_add(1, Ordering::Relaxed);
    (-x, true)
}

#[fused_kernel]
fn counts(x: f32) -> f32 {
    assert!(x != 3.0);
    if x < 5.0 && counted(x).1 { 1.0 } else { 0.0 }
}

#[test]
fn only_lanes_that_reach_an_opaque_helper_call_it() {
    for on in On::cpus() {
        CALLS.store(0, Ordering::Relaxed);
        assert!(counts::on(on).map(&[1.0, 9.0, 3.0, 2.0, 7.0]).is_err());
        assert_eq!(CALLS.load(Ordering::Relaxed), 2);
    }
}

#[test]
fn an_unmarked_function_that_hides_a_helper_is_refused() {
    fn to_feet(x: f64) -> f64 {
        x
    }

    #[fused_kernel]
    fn hidden(x: f64) -> f64 {
        to_feet(x)
    }

    let error = hidden::map(&[1.0]).unwrap_err().to_string();
    assert!(error.contains("`convert`"), "{error}");
}
