//! Results that must be exact: C99's special values, and those that programs compare with `==`.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use fused_kernel::prelude::*;
use fused_kernel_accuracy::table::{FUNCTIONS, Second, find};
use fused_kernel_accuracy::{Real, inputs, kernels, widen};
use fused_kernel_tests::{On, elementwise, gives, same_everywhere};

use crate::{assert_agree, everywhere};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// The results at +0, -0, +infinity and -infinity; then other arguments with their results.
type Row = (&'static str, [f64; 4], &'static [(f64, f64)]);

const LOGARITHM: [f64; 4] = [-INF, -INF, INF, NAN];
const UNBOUNDED: [f64; 4] = [0.0, -0.0, INF, -INF];

#[rustfmt::skip]
const UNARY: &[Row] = &[
    ("exp", [1.0, 1.0, INF, 0.0], &[(1e3, INF), (-1e3, 0.0)]),
    ("exp2", [1.0, 1.0, INF, 0.0], &[(1024.0, INF), (-1080.0, 0.0)]),
    ("exp_m1", [0.0, -0.0, INF, -1.0], &[(1e3, INF), (-50.0, -1.0)]),
    ("ln", LOGARITHM, &[(1.0, 0.0), (-2.0, NAN)]),
    ("log2", LOGARITHM, &[(1.0, 0.0), (-2.0, NAN)]),
    ("log10", LOGARITHM, &[(1.0, 0.0), (-2.0, NAN)]),
    ("ln_1p", [0.0, -0.0, INF, NAN], &[(-1.0, -INF), (-2.0, NAN)]),
    ("sin", [0.0, -0.0, NAN, NAN], &[(FRAC_PI_2, 1.0)]),
    ("cos", [1.0, 1.0, NAN, NAN], &[(PI, -1.0)]),
    ("tan", [0.0, -0.0, NAN, NAN], &[]),
    ("asin", [0.0, -0.0, NAN, NAN], &[(1.0, FRAC_PI_2), (-1.0, -FRAC_PI_2), (1.5, NAN)]),
    ("acos", [FRAC_PI_2, FRAC_PI_2, NAN, NAN], &[(1.0, 0.0), (-1.0, PI), (-1.5, NAN)]),
    ("atan", [0.0, -0.0, FRAC_PI_2, -FRAC_PI_2], &[(1.0, FRAC_PI_4)]),
    ("sinh", UNBOUNDED, &[(-1e3, -INF)]),
    ("cosh", [1.0, 1.0, INF, INF], &[(-1e3, INF)]),
    ("tanh", [0.0, -0.0, 1.0, -1.0], &[(45.0, 1.0), (100.0, 1.0), (-100.0, -1.0)]),
    ("asinh", UNBOUNDED, &[]),
    ("acosh", [NAN, NAN, INF, NAN], &[(1.0, 0.0), (0.5, NAN), (-1.0, NAN), (-1e30, NAN)]),
    ("atanh", [0.0, -0.0, NAN, NAN], &[(1.0, INF), (-1.0, -INF), (1.5, NAN)]),
    ("cbrt", UNBOUNDED, &[]),
    ("sigmoid", [0.5, 0.5, 1.0, 0.0], &[(40.0, 1.0), (-1e3, 0.0)]),
    ("rsqrt", [INF, -INF, 0.0, NAN], &[(4.0, 0.5), (-1.0, NAN)]),
    ("erf", [0.0, -0.0, 1.0, -1.0], &[(6.0, 1.0)]),
    ("erfc", [1.0, 1.0, 0.0, 2.0], &[(30.0, 0.0), (-6.0, 2.0)]),
    ("lgamma", [INF; 4], &[(1.0, 0.0), (2.0, 0.0), (-1.0, INF), (-7.0, INF), (-1e30, INF)]),
];

/// Asserts the results for some `(x, y, result)`.
#[track_caller]
fn assert_gives<T: Real>(name: &str, cases: impl IntoIterator<Item = (f64, f64, f64)>) {
    let narrow = |(x, y, result)| (T::nearest(x), T::nearest(y), T::nearest(result));
    let (x, y, expected): (Vec<T>, Vec<T>, Vec<T>) = cases.into_iter().map(narrow).collect();
    assert_agree(
        name,
        [&x, &y, &everywhere(find(name).unwrap(), &x, &y), &expected],
    );
}

#[test]
fn special_values_follow_c99() {
    for function in FUNCTIONS
        .iter()
        .filter(|function| function.second == Second::None)
    {
        let &(name, results, others) = UNARY.iter().find(|row| row.0 == function.name()).unwrap();
        let usual = [0.0, -0.0, INF, -INF].into_iter().zip(results);
        let cases = usual
            .chain([(NAN, NAN), (-NAN, NAN)])
            .chain(others.iter().copied());
        let cases = cases.map(|(x, result)| (x, x, result));
        assert_gives::<f32>(name, cases.clone());
        assert_gives::<f64>(name, cases);
    }
}

/// std's are those of the C library.
#[test]
fn special_pairs_follow_the_c_library() {
    fn check<T: Real>(name: &str, plain: fn(f64, f64) -> f64, second: fn(T) -> T) {
        let (x, y) = inputs::special_pairs::<T>();
        let y: Vec<T> = y.into_iter().map(second).collect();
        let is_special = |x: f64| x == 0.0 || !x.is_finite();
        let pairs = widen(&x).into_iter().zip(widen(&y));
        let cases = pairs.map(|(x, y)| (x, y, plain(x, y)));
        assert_gives::<T>(
            name,
            cases.filter(|&(x, y, result)| is_special(x) || is_special(y) || result.is_nan()),
        );
    }
    fn all<T: Real>() {
        check::<T>("powf", f64::powf, |y| y);
        check::<T>("powi", f64::powf, inputs::whole);
        check::<T>("atan2", f64::atan2, |y| y);
        check::<T>("hypot", f64::hypot, |y| y);
        check::<T>("log", f64::log, |y| y);
    }
    all::<f32>();
    all::<f64>();
}

#[test]
fn whole_results_are_exact() {
    fn all<T: Real>() {
        let (least, most) = (
            T::LIMITS[2].log2() as i32,
            T::LIMITS[0].log2().round() as i32,
        );
        let twos = (least..most).map(|n| (f64::from(n), f64::from(n).exp2()));
        assert_gives::<T>("exp2", twos.clone().map(|(n, power)| (n, n, power)));
        assert_gives::<T>("log2", twos.clone().map(|(n, power)| (power, power, n)));
        assert_gives::<T>("powf", twos.clone().map(|(n, power)| (2.0, n, power)));
        assert_gives::<T>("powi", twos.map(|(n, power)| (2.0, n, power)));
        let tens = (0..=22).map(|n| (10_f64.powi(n), 0.0, n.into()));
        assert_gives::<T>("log10", tens);
        let roots = (-255..=255).map(f64::from);
        assert_gives::<T>("cbrt", roots.clone().map(|n| (n * n * n, 0.0, n)));
        assert_gives::<T>("hypot", roots.map(|n| (3.0 * n, 4.0 * n, 5.0 * n.abs())));
    }
    all::<f32>();
    all::<f64>();
}

#[test]
fn bounded_functions_stay_in_their_range() {
    fn all<T: Real>() {
        let ranges = [
            ("sin", -1.0..=1.0),
            ("cos", -1.0..=1.0),
            ("tanh", -1.0..=1.0),
            ("erf", -1.0..=1.0),
            ("erfc", 0.0..=2.0),
            ("sigmoid", 0.0..=1.0),
            ("cosh", 1.0..=INF),
        ];
        for (name, range) in ranges {
            let function = find(name).unwrap();
            let (x, y) = inputs::sample::<T>(function, 50_000);
            for (x, result) in x.iter().zip(widen(&function.apply(On::Parallel, &x, &y))) {
                assert!(
                    result.is_nan() || range.contains(&result),
                    "{name}({x:e}) is {result:e}"
                );
            }
        }
    }
    all::<f32>();
    all::<f64>();
}

#[test]
fn denormal_results_and_saturation_hold_in_every_layout() {
    let denormals = [1, 0x1b].map(f32::from_bits);
    gives(&denormals, |on, layout| {
        kernels::exp_of::on(on).map(&layout.array(&[-103.0_f32, -100.0]))
    });
    gives(
        &[1.0, 1.0, -1.0, 0.999_999_7, 0.999_999_76_f32],
        |on, layout| {
            kernels::tanh_of::on(on).map(&layout.array(&[45.0, 100.0, -100.0, 7.9, 8.0_f32]))
        },
    );
    gives(&[f32::NAN, f32::NEG_INFINITY, f32::NAN], |on, layout| {
        kernels::ln_of::on(on).map(&layout.array(&[f32::NAN, 0.0, -2.0]))
    });
    gives(&[f32::NAN, 0.5], |on, layout| {
        kernels::sigmoid_of::on(on).map(&layout.array(&[f32::NAN, 0.0]))
    });
    elementwise(2, |on, layout| {
        kernels::sin_of::on(on).map(&layout.array(&[0.5, 1e7, -3.0, 3e38_f32]))
    });
}

#[test]
fn the_prelude_gives_the_same_bits_outside_a_kernel() {
    fn all<T: Real>() {
        for name in ["sigmoid", "rsqrt", "erf", "erfc", "lgamma"] {
            let function = find(name).unwrap();
            let (x, y) = inputs::sample::<T>(function, 10_000);
            let [plain, kernel] =
                [On::Reference, On::Parallel].map(|on| function.apply(on, &x, &y));
            assert_agree(name, [&x, &y, &plain, &kernel]);
        }
    }
    all::<f32>();
    all::<f64>();
}

#[fused_kernel(types(Real = [f32, f64]))]
fn shortcuts(x: Real) -> [Real; 6] {
    let (sin, cos) = x.sin_cos();
    [sin, cos, x.powi(2), x.powi(-1), x.powi(7), x.powi(-6)]
}

#[test]
fn sin_cos_and_literal_powers_give_the_general_functions_bits() {
    let (x, _) = inputs::sample::<f32>(find("sin").unwrap(), 500);
    let wide = widen(&x);
    let single = same_everywhere(|on| shortcuts::on(on).map(&x)).unwrap();
    let double = same_everywhere(|on| shortcuts::on(on).map(&wide)).unwrap();
    fn check<T: Real>(x: &[T], found: &[T]) {
        let columns = [
            ("sin", 0.0),
            ("cos", 0.0),
            ("powi", 2.0),
            ("powi", -1.0),
            ("powi", 7.0),
            ("powi", -6.0),
        ];
        for (column, (name, n)) in columns.into_iter().enumerate() {
            let y = vec![T::nearest(n); x.len()];
            let found: Vec<T> = found[column..]
                .iter()
                .step_by(columns.len())
                .copied()
                .collect();
            assert_agree(
                name,
                [
                    x,
                    &y,
                    &found,
                    &find(name).unwrap().apply(On::Parallel, x, &y),
                ],
            );
        }
    }
    check(&x, single.as_slice().unwrap());
    check(&wide, double.as_slice().unwrap());
}
