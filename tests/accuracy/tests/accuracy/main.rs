//! The math functions against mpmath, NumPy, C99 and std, with equal bits on every back end.

mod bounds;
mod exact;
mod validation;
mod values;

use fused_kernel_accuracy::Real;
use fused_kernel_accuracy::table::Function;
use fused_kernel_tests::On;

/// A function's results, once every SIMD level and the GPU have given the same bits.
fn everywhere<T: Real>(function: &Function, x: &[T], y: &[T]) -> Vec<T> {
    let results = function.apply(On::Parallel, x, y);
    for on in On::compiled() {
        let other = function.apply(on, x, y);
        assert_agree(
            &format!("{} on {on}", function.name()),
            [x, y, &other, &results],
        );
    }
    results
}

#[track_caller]
fn assert_agree<T: Real>(what: &str, [x, y, found, expected]: [&[T]; 4]) {
    assert_eq!(found.len(), expected.len(), "{what}");
    if let Some(i) = (0..found.len()).find(|&i| !found[i].same(expected[i])) {
        panic!(
            "{what}, {} {:e}, {:e}: {:e}, not {:e}",
            T::DTYPE,
            x[i],
            y[i],
            found[i],
            expected[i]
        );
    }
}
