//! Samples against higher precision.

use fused_kernel::__private::library::{digamma_f32, digamma_f64};
use fused_kernel_accuracy::table::{FUNCTIONS, Function, Second, find, markdown};
use fused_kernel_accuracy::ulp::ulp_error;
use fused_kernel_accuracy::{Real, inputs, oracle, widen};
use fused_kernel_tests::On;

use crate::everywhere;

#[track_caller]
fn assert_within<T: Real>(name: &str, bound: f64, errors: &[f64], [x, y, results]: [&[T]; 3]) {
    let i = (0..errors.len())
        .max_by(|&a, &b| errors[a].total_cmp(&errors[b]))
        .unwrap();
    let report = format!(
        "{name}, {} {:e}, {:e}: {:e} is off by {:.3} ULP",
        T::DTYPE,
        x[i],
        y[i],
        results[i],
        errors[i]
    );
    println!("{report}");
    assert!(errors[i] <= bound, "{report}");
}

/// Samples without zeros, infinities and NaN, which mpmath does not treat as C99 does.
fn regular<T: Real>(function: &Function, count: usize) -> (Vec<T>, Vec<T>) {
    let (x, y) = inputs::sample::<T>(function, count);
    let is_regular = |x: T| x.into().is_finite() && x.into() != 0.0;
    let pairs = x.into_iter().zip(y).chain(special(function));
    pairs
        .filter(|&(x, y)| is_regular(x) && is_regular(y))
        .unzip()
}

fn special<T: Real>(function: &Function) -> Vec<(T, T)> {
    let (x, y) = inputs::special_pairs::<T>();
    match function.second {
        Second::None => inputs::special().into_iter().map(|x| (x, x)).collect(),
        Second::WholePower => x
            .into_iter()
            .zip(y.into_iter().map(inputs::whole))
            .collect(),
        Second::Any | Second::Power => x.into_iter().zip(y).collect(),
    }
}

/// `ACCURACY_SAMPLES` asks for a longer run.
fn against_mpmath<T: Real>(usual_count: usize) {
    let count =
        std::env::var("ACCURACY_SAMPLES").map_or(usual_count, |count| count.parse().unwrap());
    for function in FUNCTIONS {
        let (x, y) = regular::<T>(function, count);
        let columns = [&x[..], &y, &everywhere(function, &x, &y)];
        let errors = oracle::errors(function.name(), columns);
        assert_within(function.name(), T::variant(function).1, &errors, columns);
    }
}

#[test]
fn f64_is_within_its_bounds() {
    against_mpmath::<f64>(4000);
}

#[test]
fn f32_is_within_its_bounds() {
    against_mpmath::<f32>(1000);
}

/// The plain `f64` functions are std's, but for the prelude's.
#[test]
fn f32_is_within_its_bounds_of_the_plain_f64_function() {
    for function in FUNCTIONS {
        let (mut x, mut y) = inputs::sample::<f32>(function, 50_000);
        for (special_x, special_y) in special(function) {
            x.push(special_x);
            y.push(special_y);
        }
        let results = function.apply(On::Parallel, &x, &y);
        // The error of std's `powi` grows with the power.
        let plain = if function.name() == "powi" {
            find("powf").unwrap()
        } else {
            function
        };
        let exact = plain.apply(On::Reference, &widen(&x), &widen(&y));
        let error = |i: usize| ulp_error(results[i], exact[i], function.least(x[i].into())).into();
        let errors: Vec<f64> = (0..x.len()).map(error).collect();
        assert_within(
            function.name(),
            function.bounds[0],
            &errors,
            [&x, &y, &results],
        );
    }
}

/// The derivative of `lgamma`. Its error is absolute below 1, and at a negative `x` grows with `ln |x|`.
#[test]
fn digamma_is_accurate() {
    fn check<T: Real>(digamma: fn(T) -> T) {
        let (mut x, _) = regular::<T>(find("lgamma").unwrap(), 2000);
        x.retain(|&x| x.into() > -30.0);
        let columns = [
            &x[..],
            &x,
            &x.iter().map(|&x| digamma(x)).collect::<Vec<_>>(),
        ];
        assert_within("digamma", 8.0, &oracle::errors("digamma", columns), columns);
    }
    check(digamma_f32);
    check(digamma_f64);
}

#[test]
fn the_manual_has_the_table() {
    let manual = include_str!("../../../../docs/accuracy.md");
    let table = format!("\n\n{}\n", markdown());
    assert!(
        manual.contains(&table),
        "docs/accuracy.md should hold:{table}"
    );
}
