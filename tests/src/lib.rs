//! Runs one test body on every back end, and compares what it gives.
//!
//! A body takes an [`On`], passes it to a kernel's `on` with host arrays, and returns any [`Outcome`]:
//! `elementwise(0, |on, layout| add::on(on).map(&layout.array(&[1.0, 2.0]), 0.5))`.

#[cfg(feature = "cuda")]
mod gpu;
mod layout;
#[cfg(doctest)]
mod manual;
mod on;
mod outcome;
mod peer;
mod trace;

use fused_kernel::ndarray::ArrayD;
use fused_kernel::{Element, Error};

#[cfg(feature = "cuda")]
pub use crate::gpu::stream;
pub use crate::layout::{Layout, noise};
pub use crate::on::{On, pool};
pub use crate::outcome::{Item, Outcome};
use crate::outcome::{Strictness, assert_close, has_failed};
pub use crate::peer::PeerCases;

/// Asserts that every compiled back end gives the same bits, and returns that.
#[track_caller]
pub fn same_everywhere<R: Outcome>(body: impl Fn(On) -> R) -> R {
    same_on(On::compiled(), "", &body)
}

/// As [`same_everywhere`], and the floats are within `ulps` of the plain function's.
#[track_caller]
pub fn like_plain<R: Outcome>(ulps: u64, body: impl Fn(On) -> R) -> R {
    let result = same_everywhere(&body);
    // The plain function fails by panicking.
    if cfg!(panic = "abort") && has_failed(&result) {
        return result;
    }
    assert_close(
        &result,
        &body(On::Reference),
        Strictness::Ulps(ulps),
        "the kernel against the plain function",
    );
    result
}

/// For sums, whose bits may differ on a GPU: asserts that every CPU back end gives the same bits,
/// that a GPU's floats are within `tolerance` of those (absolute below 1, relative above), and returns the CPU's.
#[track_caller]
pub fn same_on_cpus<R: Outcome>(tolerance: f64, body: impl Fn(On) -> R) -> R {
    let result = same_on(On::cpus(), "", &body);
    for gpu in On::gpus() {
        assert_close(
            &body(gpu),
            &result,
            Strictness::Within(tolerance),
            "the GPU against the CPU",
        );
    }
    result
}

/// As [`same_on_cpus`], and the plain function's floats are within `tolerance` too.
#[track_caller]
pub fn near_plain<R: Outcome>(tolerance: f64, body: impl Fn(On) -> R) -> R {
    let result = same_on_cpus(tolerance, &body);
    assert_near(&result, &body(On::Reference), tolerance);
    result
}

/// As [`like_plain`], for each [`Layout`]: lengths 1, 3, 8, 17, 67 and the values' own, dense and strided.
#[track_caller]
pub fn elementwise<R: Outcome>(ulps: u64, body: impl Fn(On, Layout) -> R) {
    for layout in Layout::all() {
        let result = same_on(On::compiled(), &format!(", {layout}"), &|on| {
            body(on, layout)
        });
        let context = format!("the kernel against the plain function, {layout}");
        assert_close(
            &result,
            &body(On::Reference, layout),
            Strictness::Ulps(ulps),
            &context,
        );
    }
}

/// Asserts that every compiled back end gives the bits of `expected`, for each [`Layout`].
#[track_caller]
pub fn gives<T: Element + Outcome>(
    expected: &[T],
    body: impl Fn(On, Layout) -> Result<ArrayD<T>, Error>,
) {
    for layout in Layout::all() {
        let result = same_on(On::compiled(), &format!(", {layout}"), &|on| {
            body(on, layout)
        });
        let expected = Ok(layout.array(expected).into_dyn());
        assert_close(&result, &expected, Strictness::Ulps(0), &layout.to_string());
    }
}

/// Asserts equal shapes, and floats within `tolerance`: absolute below 1, relative above.
#[track_caller]
pub fn assert_near(found: &impl Outcome, expected: &impl Outcome, tolerance: f64) {
    assert_close(
        found,
        expected,
        Strictness::Within(tolerance),
        "found against expected",
    );
}

/// Asserts equal shapes and equal bits. Any NaN equals any other.
#[track_caller]
pub fn assert_same(found: &impl Outcome, expected: &impl Outcome) {
    assert_close(
        found,
        expected,
        Strictness::Ulps(0),
        "found against expected",
    );
}

#[track_caller]
fn same_on<R: Outcome>(backends: Vec<On>, context: &str, body: &dyn Fn(On) -> R) -> R {
    let first = body(backends[0]);
    trace::record(&first, context);
    for &on in &backends[1..] {
        let context = format!("{on} against {}{context}", backends[0]);
        assert_close(&body(on), &first, Strictness::Ulps(0), &context);
    }
    first
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/guide.md")]
struct Guide;
