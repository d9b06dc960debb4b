//! The calls of forward mode: `jvp` and `jacobian`.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array1, Array2, Array3, array};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

use crate::kernels::{ewma, residual};

#[test]
fn a_jacobian_has_a_row_for_each_element() {
    let ([x, y], p) = (
        [1, 2].map(|seed| noise::<f64, _>(67, seed)),
        [2.0, 0.3, 0.8, 0.1],
    );
    let expected = Array2::from_shape_fn((67, 4), |(at, column)| {
        let z = (x[at] - p[1]) / p[2];
        let bell = (-0.5 * z * z).exp();
        [
            bell,
            p[0] * bell * z / p[2],
            p[0] * bell * z * z / p[2],
            1.0,
        ][column]
    });
    let (value, found) = same_everywhere(|on| residual::on(on).jacobian(&x, &y, &p).unwrap());
    assert_eq!(value, residual::map(&x, &y, &p).unwrap());
    assert_near(&found, &expected.into_dyn(), 1e-14);

    let (mut r, mut transposed) = (Array1::zeros(67), Array2::zeros((4, 67)));
    residual::jacobian_into(&x, &y, &p, (&mut r, transposed.view_mut().reversed_axes())).unwrap();
    assert_eq!(
        (r.into_dyn(), transposed.t().into_dyn()),
        (value, found.view())
    );
}

#[test]
fn a_tangent_is_the_transpose_of_the_gradient() {
    let [x, dx, g]: [Array2<f64>; 3] = [1, 2, 3].map(|seed| noise((17, 30), seed));
    let (y, dy) = same_everywhere(|on| ewma::on(on).jvp(&x, 0.3, (&dx, 2.0)).unwrap());
    assert_eq!(y, ewma::map(&x, 0.3).unwrap());
    let (by_x, by_alpha) = ewma::vjp(&x, 0.3, &g).unwrap();
    assert_near(
        &(&dy * &g).sum(),
        &((by_x * &dx).sum() + 2.0 * by_alpha.sum()),
        1e-12,
    );

    let mut out = [(); 2].map(|()| Array2::zeros((17, 30)));
    let [value, tangent] = &mut out;
    ewma::jvp_into(&x, 0.3, (&dx, 2.0), (value, tangent)).unwrap();
    assert_eq!(out.map(Array2::into_dyn), [y, dy]);
}

#[test]
fn a_tangent_broadcasts_to_its_input_and_no_further() {
    let x: Array2<f64> = noise((2, 5), 1);
    // Raising every value by one raises every average by one.
    let (_, dy) = same_everywhere(|on| ewma::on(on).jvp(&x, 0.3, (1.0, 0.0)).unwrap());
    assert_near(&dy, &Array2::<f64>::ones((2, 5)).into_dyn(), 1e-15);
    for on in On::compiled() {
        let longer = ewma::on(on).jvp(&x, 0.3, (&[1.0; 6], 0.0));
        assert!(matches!(longer, Err(Error::Shape(_))), "{longer:?}");
        let wider = ewma::on(on).jvp(&x, 0.3, (&Array3::zeros((3, 2, 5)), 0.0));
        assert!(matches!(wider, Err(Error::Shape(_))), "{wider:?}");
    }
}

#[fused_kernel(jvp(v, gain), jacobian(gain, v))]
fn polar(v: [f32; 2], gain: Option<f32>) -> (f32, bool, [f32; 2]) {
    let (radius, gain) = ((v[0] * v[0] + v[1] * v[1]).sqrt(), gain.unwrap_or(1.0));
    (radius, radius > 1.0, [gain * v[1], v[0] * v[1]])
}

#[test]
fn only_float_outputs_have_derivatives() {
    let v = array![3.0, 4.0];
    for on in On::compiled() {
        let (radius, is_far, _, by_gain, pair_by_gain, by_v, pair_by_v) =
            polar::on(on).jacobian(&v, Some(2.0)).unwrap();
        assert_eq!((radius[[]], is_far[[]], by_gain[[]]), (5.0, true, 0.0));
        assert_eq!(pair_by_gain, array![4.0, 0.0].into_dyn());
        assert_eq!(by_v, array![0.6, 0.8].into_dyn());
        assert_eq!(pair_by_v, array![[0.0, 2.0], [4.0, 3.0]].into_dyn());

        let ((radius, ..), (d_radius, d_pair)) =
            polar::on(on).jvp(&v, Absent, (&[0.0, 1.0], 7.0)).unwrap();
        assert_eq!((radius[[]], d_radius[[]]), (5.0, 0.8));
        assert_eq!(d_pair, array![1.0, 3.0].into_dyn());
    }
}

#[test]
fn a_zero_tangent_passes_no_infinite_slope() {
    let found = same_everywhere(|on| {
        polar::on(on)
            .jvp(&[0.0, 0.0], Some(2.0), (0.0, 1.0))
            .unwrap()
            .1
    });
    assert_eq!(found.0[[]], 0.0);
}
