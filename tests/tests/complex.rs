//! The functions of `Complex` at extreme arguments, and their gradients at special ones.

use fused_kernel::ndarray::{ArrayD, Axis};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

type C = Complex<f64>;
const INF: f64 = f64::INFINITY;

const NAMES: [&str; 13] = [
    "exp", "ln", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "finv", "fdiv", "powf",
    "powc",
];

#[fused_kernel(types(T = [f32, f64]))]
fn functions(z: Complex<T>) -> [Complex<T>; 13] {
    [
        z.exp(),
        z.ln(),
        z.sqrt(),
        z.sin(),
        z.cos(),
        z.tan(),
        z.sinh(),
        z.cosh(),
        z.tanh(),
        z.finv(),
        z.conj().fdiv(z),
        z.powf(0.25),
        z.powc(Complex::new(0.0625, 0.0)),
    ]
}

/// num-complex's values in `f64`, where no `f32` argument is extreme. Only `tanh` and `tan` need help.
fn in_double(z: C) -> [C; 13] {
    let near = |x: f64| x.clamp(-300.0, 300.0);
    let (wide, tall) = (C::new(near(z.re), z.im), C::new(z.re, near(z.im)));
    [
        wide.exp(),
        z.ln(),
        z.sqrt(),
        tall.sin(),
        tall.cos(),
        tall.sin() / tall.cos(),
        wide.sinh(),
        wide.cosh(),
        wide.sinh() / wide.cosh(),
        z.inv(),
        z.conj() / z,
        z.powf(0.25),
        z.powf(0.0625),
    ]
}

/// Asserts that each part is the expected one, or within `tolerance` times the larger finite part.
#[track_caller]
fn assert_parts_near(found: C, expected: C, tolerance: f64, least: f64, what: &str) {
    let finite = |x: f64| if x.is_finite() { x.abs() } else { 0.0 };
    let room = tolerance * finite(expected.re).max(finite(expected.im)).max(least);
    let is_near = |a: f64, b: f64| a == b || (a - b).abs() <= room;
    assert!(
        is_near(found.re, expected.re) && is_near(found.im, expected.im),
        "{what} is {found:e}, not {expected:e}"
    );
}

#[test]
fn single_precision_is_right_over_its_whole_range() {
    let sizes = [
        0.0,
        1e-45,
        3e-42,
        2e-38,
        1e-30,
        1e-20,
        1e-4,
        0.6,
        0.8,
        1.0001,
        std::f32::consts::FRAC_PI_2,
        9.0,
        45.0,
        60.0,
        88.9,
        89.6,
        120.0,
        185.0,
        1e4,
        1e20,
        1e38,
        3e38,
    ];
    let parts = || sizes.iter().flat_map(|&size| [size, -size]);
    let z = parts().flat_map(|re| parts().map(move |im| Complex::new(re, im)));
    let z: Vec<_> = z.filter(|z| z.l1_norm() != 0.0).collect();
    let found = same_everywhere(|on| functions::on(on).map(&z).unwrap());
    let widen = |z: Complex<f32>| C::new(z.re.into(), z.im.into());
    let in_range = |x: f64| if (x as f32).is_finite() { x } else { x * INF };
    for (&z, row) in z.iter().zip(found.axis_iter(Axis(0))) {
        for ((name, &found), exact) in NAMES.iter().zip(&row).zip(in_double(widen(z))) {
            let expected = C::new(in_range(exact.re), in_range(exact.im));
            let (tolerance, least) = (8.0 * f64::from(f32::EPSILON), f32::MIN_POSITIVE.into());
            assert_parts_near(
                widen(found),
                expected,
                tolerance,
                least,
                &format!("{name}({z:e})"),
            );
        }
    }
}

#[test]
#[expect(clippy::approx_constant, reason = "some results are multiples of pi")]
fn double_precision_is_right_at_its_extremes() {
    // The results are mpmath's, at 3,000 bits.
    let cases = [
        ("exp", [710.0, 1.5], [1.5802653829857376e307, INF]),
        ("exp", [1000.0, 1e-300], [INF, 1.970071114017047e134]),
        ("exp", [800.0, 0.0], [INF, 0.0]),
        (
            "ln",
            [1.7e308, -1.7e308],
            [710.0734104835083, -0.7853981633974483],
        ),
        (
            "ln",
            [5e-324, 5e-324],
            [-744.0934983311013, 0.7853981633974483],
        ),
        (
            "ln",
            [1.000000001, 1e-09],
            [1.000000082740371e-09, 9.99999999e-10],
        ),
        (
            "sqrt",
            [1.7e308, 1.7e308],
            [1.4325088230154573e154, 5.933645827121221e153],
        ),
        (
            "sqrt",
            [-1.7e308, 1.0],
            [3.8348249442368524e-155, 1.3038404810405297e154],
        ),
        (
            "sqrt",
            [0.0, 5e-324],
            [1.5717277847026288e-162, 1.5717277847026288e-162],
        ),
        ("sinh", [-711.0, 1.0], [-1.640527287432755e308, INF]),
        ("cosh", [-1000.0, 1e-300], [INF, -9.850355570085236e133]),
        ("sin", [1e-300, 1000.0], [9.850355570085236e133, INF]),
        ("cos", [1.0, 711.0], [1.640527287432755e308, -INF]),
        ("tanh", [400.0, 1.0], [1.0, 0.0]),
        (
            "tanh",
            [0.5, 1.7e308],
            [0.640638751820623, -0.5214830413955647],
        ),
        (
            "tan",
            [1.5707963267948966, 1e-10],
            [6123.233995734469, 9999999999.99625],
        ),
        ("tan", [1.0, -300.0], [4.819997531428952e-261, -1.0]),
        (
            "powf",
            [1.7e308, 1.7e308],
            [1.221279083563095e77, 2.4292751374279437e76],
        ),
        (
            "finv",
            [1.7e308, 1.7e308],
            [2.941176470588236e-309, -2.941176470588236e-309],
        ),
    ];
    let z = cases.map(|(_, [re, im], _)| C::new(re, im));
    let found = same_everywhere(|on| functions::on(on).map(&z).unwrap());
    for (row, (name, z, [re, im])) in cases.into_iter().enumerate() {
        let found = found[[row, NAMES.iter().position(|own| *own == name).unwrap()]];
        let (tolerance, what) = (8.0 * f64::EPSILON, format!("{name}({z:?})"));
        assert_parts_near(found, C::new(re, im), tolerance, f64::MIN_POSITIVE, &what);
    }
}

#[test]
fn exp_and_sqrt_keep_their_limits() {
    let parts = [0.0, -0.0, 2.0, -2.0, INF, -INF, f64::NAN];
    let z: Vec<_> = parts
        .iter()
        .flat_map(|&re| parts.map(|im| C::new(re, im)))
        .collect();
    let found = same_everywhere(|on| functions::on(on).map(&z).unwrap());
    for (row, z) in z.iter().enumerate() {
        assert_near(&found[[row, 0]], &z.exp(), 1e-15);
        if z.is_finite() || z.im == 0.0 && !z.is_nan() {
            assert_near(&found[[row, 2]], &z.sqrt(), 1e-15);
        }
    }
}

#[fused_kernel(grad)]
fn chosen(which: u32, z: Complex<f64>, w: Complex<f64>) -> Complex<f64> {
    match which {
        0 => z.exp(),
        1 => z.ln(),
        2 => z.sqrt(),
        3 => z.sin(),
        4 => z.cos(),
        5 => z.tan(),
        6 => z.sinh(),
        7 => z.cosh(),
        8 => z.tanh(),
        9 => z.finv(),
        10 => w.fdiv(z),
        11 => z.powf(w.re),
        _ => z.powc(w),
    }
}

const G: C = C::new(1.0, 2.0);

fn gradients(name: &str, z: &[C], w: &[C]) -> (ArrayD<C>, ArrayD<C>) {
    let which = NAMES.iter().position(|own| *own == name).unwrap() as u32;
    same_everywhere(|on| chosen::on(on).vjp(which, z, w, G).unwrap())
}

#[test]
fn gradients_on_the_axes_and_at_special_exponents_match_differences() {
    let points = [
        (4.0, 0.0),
        (0.0, 2.0),
        (0.0, -0.5),
        (1.0, 0.0),
        (2.0, 1.0),
        (-0.6, 0.8),
    ];
    let exponents = [(0.0, 0.0), (1.0, 0.0), (0.0, 1.0), (-1.5, 0.5)];
    let pairs = points
        .iter()
        .flat_map(|z| exponents.map(|w| (C::new(z.0, z.1), C::new(w.0, w.1))));
    let (z, w): (Vec<_>, Vec<_>) = pairs.unzip();
    for (which, name) in (0..).zip(NAMES) {
        let (by_z, by_w) = gradients(name, &z, &w);
        for (at, (&z, &w)) in z.iter().zip(&w).enumerate() {
            let gradient = |f: &dyn Fn(C) -> C| {
                let slope = |step: C| ((f(step) - f(-step)) * G.conj()).re / 2e-6;
                C::new(slope(C::new(1e-6, 0.0)), slope(C::new(0.0, 1e-6)))
            };
            let what = format!("the gradient of {name}({z}, {w})");
            assert_parts_near(
                by_z[at],
                gradient(&|step| chosen(which, z + step, w)),
                1e-6,
                1.0,
                &what,
            );
            assert_parts_near(
                by_w[at],
                gradient(&|step| chosen(which, z, w + step)),
                1e-6,
                1.0,
                &what,
            );
        }
    }
}

#[test]
fn gradients_at_zero_on_the_cut_and_far_out() {
    let (zero, real) = (C::new(0.0, 0.0), C::from);
    let cases = [
        ("sqrt", real(-4.0), zero, C::new(0.0, -0.25)),
        ("powf", zero, zero, zero),
        ("powf", zero, real(1.0), real(1.0)),
        ("powf", zero, real(2.0), zero),
        ("powc", zero, real(1.0), real(1.0)),
        ("powc", zero, real(2.0), zero),
        ("tanh", real(800.0), zero, zero),
        ("tan", C::new(1.0, -800.0), zero, zero),
        ("ln", C::new(1e200, 1e200), zero, C::new(5e-201, -5e-201)),
    ];
    for (name, z, w, slope) in cases {
        let (by_z, by_w) = gradients(name, &[z], &[w]);
        assert_parts_near(
            by_z[0],
            slope.conj() * G,
            1e-14,
            0.0,
            &format!("{name}'({z}, {w})"),
        );
        assert_eq!(by_w[0], zero, "{name}({z}, {w})");
    }
}
