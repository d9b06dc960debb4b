//! `vjp`, `vjp_into` and `vjp_add_into`, and the types that they take.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array1, Array2, Axis, array, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

#[fused_kernel(types(Real = [f32, f64]), storage(f16, bf16), grad(w, x))]
fn weighted(x: Real, w: Real, shift: Real) -> Real {
    x * x * w + shift
}

#[test]
fn gradients_come_in_the_listed_order_and_a_scalar_gets_its_total() {
    let x = array![[1.0, 2.0], [3.0, 4.0]];
    let (dw, dx) = same_everywhere(|on| {
        weighted::on(on)
            .vjp(&x, 0.5_f64, 9.0, &[1.0, 10.0])
            .unwrap()
    });
    assert_eq!((dw.shape(), dw[[]]), (&[][..], 210.0));
    assert_eq!(dx, array![[1.0, 20.0], [3.0, 40.0]].into_dyn());
}

#[test]
fn into_overwrites_and_add_into_adds_to_any_layout() {
    let (x, w, dy): (Array2<f64>, Array1<f64>, Array2<f64>) =
        (noise((37, 67), 1), noise(67, 2), noise((37, 67), 3));
    let (dw, dx) = ((&x * &x * &dy).sum_axis(Axis(0)), 2.0 * &x * &w * &dy);
    for add in [false, true] {
        let (wide_w, x_by_column) = same_on_cpus(1e-13, |on| {
            let (mut wide_w, mut x_by_column) = (
                Array1::from_elem(134, 5.0),
                Array2::from_elem((67, 37), 7.0),
            );
            let out = (
                wide_w.slice_mut(s![..;-2]),
                x_by_column.view_mut().reversed_axes(),
            );
            let kernel = weighted::on(on);
            if add {
                kernel.vjp_add_into(&x, &w, 0.0, &dy, out)
            } else {
                kernel.vjp_into(&x, &w, 0.0, &dy, out)
            }
            .unwrap();
            (wide_w, x_by_column)
        });
        let kept = f64::from(u8::from(add));
        assert_near(&wide_w.slice(s![..;-2]), &(&dw + 5.0 * kept), 1e-13);
        assert!(wide_w.slice(s![..;2]).iter().all(|&between| between == 5.0));
        assert_near(&x_by_column.t(), &(&dx + 7.0 * kept), 1e-13);
    }
}

#[test]
fn any_gradient_may_be_left_out() {
    let x = array![1.0_f32, 2.0];
    let found = same_everywhere(|on| {
        let (mut dw, mut dx) = (0.5_f32, [f32::NAN; 2]);
        weighted::on(on)
            .vjp_add_into(&x, 3.0, 0.0, 1.0, (&mut dw, Absent))
            .unwrap();
        weighted::on(on)
            .vjp_into(&x, 3.0, 0.0, 1.0, (None::<&mut f32>, Some(&mut dx)))
            .unwrap();
        weighted::on(on)
            .vjp_into(&x, 3.0, 0.0, 1.0, (Absent, Absent))
            .unwrap();
        (dw, dx)
    });
    assert_eq!(found, (5.5, [6.0, 12.0]));
}

#[test]
fn the_sum_of_nothing_is_zero() {
    let x = Array2::<f32>::zeros((0, 2));
    let found = same_everywhere(|on| {
        let (mut overwritten, mut added) = ([3.0; 2], [3.0; 2]);
        weighted::on(on)
            .vjp_into(&x, &[1.0; 2], 0.0, 1.0, (&mut overwritten, Absent))
            .unwrap();
        weighted::on(on)
            .vjp_add_into(&x, &[1.0; 2], 0.0, 1.0, (&mut added, Absent))
            .unwrap();
        (overwritten, added)
    });
    assert_eq!(found, ([0.0; 2], [3.0; 2]));
}

#[test]
fn wrong_shapes_are_refused_before_anything_is_written() {
    for on in On::compiled() {
        let (x, mut dw, mut dx) = ([1.0_f32; 3], [9.0; 3], [9.0; 2]);
        let error = weighted::on(on)
            .vjp_into(&x, &x, 0.0, 1.0, (&mut dw, &mut dx))
            .unwrap_err();
        assert!(
            matches!(&error, Error::Shape(text) if text.contains("`d_x` has shape [2], but must have [3]")),
            "{error}"
        );
        assert_eq!((dw, dx), ([9.0; 3], [9.0; 2]));
        let error = weighted::on(on)
            .vjp(&x, &x, 0.0, &Array2::ones((2, 3)))
            .unwrap_err();
        assert!(
            matches!(&error, Error::Shape(text) if text.contains("[2, 3] does not fit")),
            "{error}"
        );
    }
}

#[test]
fn narrow_sums_are_rounded_once() {
    // A running sum of ones stops at 256 in bf16, and at 2,048 in f16.
    let ones = Array2::<f32>::ones((4096, 3));
    let (dw, dx) = same_everywhere(|on| {
        let ones = ones.mapv(bf16::from_f32);
        weighted::on(on)
            .vjp(&ones, ones.row(0), 0.0_f32, &ones)
            .unwrap()
    });
    assert!(
        dw.iter().all(|sum| sum.to_f32() == 4096.0) && dx.iter().all(|each| each.to_f32() == 2.0)
    );
    let dw = same_everywhere(|on| {
        let (ones, mut dw) = (ones.mapv(f16::from_f32), [f16::from_f32(4.0); 3]);
        weighted::on(on)
            .vjp_add_into(&ones, ones.row(0), 0.0_f32, &ones, (&mut dw, Absent))
            .unwrap();
        dw
    });
    assert_eq!(dw, [f16::from_f32(4100.0); 3]);
}

#[fused_kernel(grad)]
fn mixed(half: f16, single: f32, double: f64, count: u8) -> (f16, f64) {
    let product = half.to_f32() * single;
    (
        f16::from_f32(product) * half,
        product as f64 * double * count as f64 + (single as i32) as f64,
    )
}

#[test]
fn casts_pass_gradients_between_float_types_and_not_through_integers() {
    let found = same_everywhere(|on| {
        mixed::on(on)
            .vjp(&[f16::from_f32(2.0)], &[3.0], &[5.0], 7, (f16::ONE, 10.0))
            .unwrap()
    });
    assert_eq!(
        (found.0[0].to_f32(), found.1[0], found.2[0]),
        (1062.0, 704.0, 420.0)
    );
}

#[fused_kernel(storage(f16, bf16), grad(x))]
fn dropout(x: f32, p: f32, rng: &mut Rng) -> f32 {
    if rng.uniform::<f32>() < p {
        0.0
    } else {
        x / (1.0 - p)
    }
}

#[test]
fn backward_draws_again() {
    let (ones, seed) = (Array2::<f32>::ones((8, 8)), Seed::new(11, 5));
    let y = dropout::on(Reference).map(&ones, 0.5, seed).unwrap();
    assert!((16..48).contains(&y.iter().filter(|&&kept| kept == 2.0).count()));
    for x in [ones.view(), ones.t()] {
        assert_same(
            &same_everywhere(|on| dropout::on(on).vjp(x, 0.5, seed, x).unwrap()),
            &y,
        );
    }
    let by_column = same_everywhere(|on| {
        dropout::on(on)
            .vjp(ones.row(0), &(0.5 * &ones), seed, 1.0)
            .unwrap()
    });
    assert_same(&by_column, &y.sum_axis(Axis(0)));
}
