//! The bounds that the manual gives for `fast_math`.

use fused_kernel::ndarray::{Array1, Array2};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

#[fused_kernel(fast_math)]
fn rough(x: f32, y: f32) -> [f32; 11] {
    [
        x.exp(),
        x.exp2(),
        sigmoid(x),
        x.ln(),
        x.log2(),
        x.log10(),
        x.tanh(),
        x.powf(y),
        y / x,
        x.sqrt(),
        rsqrt(x),
    ]
}

/// Each exact value, with the error that it may have.
fn exact(x: f64, y: f64) -> [(f64, f64); 11] {
    let relative = |value: f64, bound: f64| (value, bound * value.abs());
    let mixed = |value: f64| (value, 2e-6 * value.abs().max(1.0));
    [
        relative(x.exp(), 1e-5),
        relative(x.exp2(), 1e-5),
        relative(1.0 / (1.0 + (-x).exp()), 1e-5),
        mixed(x.ln()),
        mixed(x.log2()),
        mixed(x.log10()),
        (x.tanh(), 2e-6),
        relative(
            x.powf(y),
            1e-5 + 2e-6 * (y.abs() + (y * x.abs().ln()).abs()),
        ),
        relative(y / x, 5e-7),
        relative(x.sqrt(), 5e-7),
        relative(1.0 / x.sqrt(), 5e-7),
    ]
}

#[test]
fn functions_keep_their_stated_bounds() {
    let every_size = (0..u32::MAX).step_by(500_009).map(f32::from_bits);
    let special = [0.0, -0.0, 1.0, -1.0, f32::INFINITY, f32::NEG_INFINITY];
    let x: Array1<f32> = every_size
        .chain(noise::<f32, _>(4000, 1) * 44.0)
        .chain(noise::<f32, _>(4000, 2))
        .chain(special.repeat(7))
        .collect();
    let y = Array1::from_shape_fn(x.len(), |i| {
        [2.4, -0.5, 3.0, 0.0, -40.0, f32::INFINITY, f32::NAN][i % 7]
    });
    for on in On::compiled() {
        let found = rough::on(on).map(&x, &y).unwrap();
        for (i, (x, y)) in x.iter().zip(&y).enumerate() {
            for (function, (exact, bound)) in
                exact(f64::from(*x), f64::from(*y)).into_iter().enumerate()
            {
                let found = found[[i, function]];
                let same = found == exact as f32 || (found.is_nan() && exact.is_nan());
                let close = (f64::from(found) - exact).abs() <= bound.max(f32::MIN_POSITIVE.into());
                assert!(
                    same || close,
                    "function {function} of {x:e} and {y} is {found:e}, not {exact:e}"
                );
            }
        }
    }
}

#[fused_kernel(fast_math)]
fn contracted(a: f32, b: f32, c: f32) -> [f32; 3] {
    [a * b - c, c - b * (a + 0.0), a * 0.1 * 30.0 / 3.0]
}

#[test]
fn products_are_fused_and_factors_gathered() {
    // The product is 2^24 + 13, which an f32 rounds to 2^24 + 12.
    let found = same_everywhere(|on| {
        contracted::on(on)
            .map(&[2_396_747.0], 7.0, 16_777_228.0)
            .unwrap()
    });
    assert_eq!(found.as_slice().unwrap(), [1.0, -1.0, 2_396_747.0]);
}

#[fused_kernel(fast_math, grad)]
fn normalised(x: &[f32], #[out] y: &mut [f32]) {
    let mut squares = 0.0;
    for v in x {
        squares += v * v;
    }
    for i in 0..x.len() {
        y[i] = x[i] / squares;
    }
}

#[test]
fn a_running_total_is_reordered() {
    let x = Array2::from_elem((2, 100_000), 0.3_f32);
    let exact = 1.0 / (100_000.0 * f64::from(0.3_f32));
    let error = |y: f32| (f64::from(y) / exact - 1.0).abs();
    assert!(error(normalised::on(Reference).map(&x).unwrap()[[1, 7]]) > 1e-5);
    for on in On::compiled() {
        assert!(error(normalised::on(on).map(&x).unwrap()[[1, 7]]) < 2e-6);
        assert!(error(-normalised::on(on).vjp(&x, &x).unwrap()[[1, 7]]) < 1e-5);
    }
}
