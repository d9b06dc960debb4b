//! A cotangent broadcasts to its output's whole shape, core and `[T; N]` axes included.

use fused_kernel::ndarray::{Array1, Array2, ArrayD, array};
use fused_kernel::prelude::*;
use fused_kernel_tests::{On, assert_near, noise, same_on_cpus};

use crate::kernels::weigh;

#[fused_kernel(grad)]
fn turns(z: Complex<f64>) -> [Complex<f64>; 2] {
    [z * z, z * 3.0]
}

#[fused_kernel(grad)]
fn ramp(step: f32, #[out] y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] = step * i as f32;
    }
}

#[test]
fn a_cotangent_broadcasts_along_rows() {
    for (rows, len) in [(1, 2), (9, 3), (2, 70), (3, 0)] {
        let (x, w): (Array2<f32>, Array1<f32>) = (noise((rows, len), 1), noise(len, 2));
        // `y = x * w + shift`, and the row's sum has a cotangent of zero.
        let expected = |g: &ArrayD<f32>| {
            let g = g.broadcast((rows, len)).unwrap();
            let by_w = (&g * &x).sum_axis(fused_kernel::ndarray::Axis(0));
            ((&g * &w).into_dyn(), by_w.into_dyn())
        };
        for shape in [&[][..], &[1], &[1, 1], &[rows, 1]] {
            let g: ArrayD<f32> = noise(shape, 3);
            let found = same_on_cpus(1e-5, |on| weigh::on(on).vjp(&x, &w, 0.0, (&g, 0.0)));
            let (by_x, by_w, _) = found.unwrap();
            assert_near(&(by_x, by_w), &expected(&g), 1e-5);
        }
        let found = same_on_cpus(1e-5, |on| weigh::on(on).vjp(&x, &w, 0.0, (0.3, 0.0)));
        let (by_x, by_w, _) = found.unwrap();
        let g = ArrayD::from_elem(&[][..], 0.3);
        assert_near(&(by_x, by_w), &expected(&g), 1e-5);
    }
}

#[test]
fn a_cotangent_broadcasts_over_an_array_result() {
    let (z, g) = (Complex::new(1.0, 2.0), Complex::new(0.5, -0.25));
    let expected = array![(z * 2.0 + 3.0).conj() * g].into_dyn();
    for on in On::compiled() {
        assert_eq!(turns::on(on).vjp(&[z], g).unwrap(), expected, "{on}");
        assert_eq!(turns::on(on).vjp(&[z], &[g]).unwrap(), expected, "{on}");
    }
}

#[test]
fn a_cotangent_must_fit_and_may_give_a_length() {
    for on in On::compiled() {
        let by_step = |g: &[f32]| ramp::on(on).vjp(1.0, g).unwrap().sum();
        assert_eq!((by_step(&[1.0]), by_step(&[1.0; 4])), (0.0, 6.0), "{on}");
        assert_eq!(
            ramp::on(on).vjp(1.0, 1.0).unwrap_err().to_string(),
            "kernel `ramp`: no input gives core dimension `n`; pass a cotangent that has that axis"
        );
        let too_long = weigh::on(on).vjp(&[1.0f32], &[1.0f32], 0.0, (&[1.0f32; 2], 0.0));
        assert!(too_long.unwrap_err().to_string().contains("is 1 in `x`"));
        let too_long = turns::on(on).vjp(Complex::ONE, &[Complex::ONE; 3]);
        assert!(
            too_long
                .unwrap_err()
                .to_string()
                .contains("must end in [2]")
        );
    }
}
