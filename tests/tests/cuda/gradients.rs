//! Gradients: their sums over broadcast axes, and adding to what memory holds.

use fused_kernel::ndarray::{Array1, Array2, Array3, Axis};
use fused_kernel::prelude::*;
use fused_kernel_tests::{On, assert_near, assert_same, noise, same_on_cpus, stream};
use proptest::prelude::*;

use crate::elements::{layouts, seeded};
use crate::kernels::{bias_gelu, product, rms_norm};
use crate::rows::{gather, matvec};
use crate::{costs, test_driver};

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn any_layouts([x, y] in layouts()) {
        let dy = product::map(&x, &y).unwrap();
        same_on_cpus(1e-4, |on| product::on(on).vjp(&x, &y, &dy)).unwrap();
    }
}

#[test]
fn two_core_dimensions() {
    for len in [3, 64, 1030] {
        let (a, x): (Array3<f32>, Array1<f32>) = (noise((6, 5, len), 7), noise(len, 8));
        same_on_cpus(1e-4, |on| {
            matvec::on(on).vjp(&a, &x, noise::<f32, _>((6, 5), 9).view())
        })
        .unwrap();
    }
}

#[test]
fn one_pass_gives_both_gradients() {
    let Some(driver) = test_driver() else { return };
    let stream = stream();
    let zeros = |shape: &[usize]| stream.zeros::<f32>(shape).unwrap();
    let (x, row, mut dx, mut drow) = (
        zeros(&[64, 128]),
        zeros(&[128]),
        zeros(&[64, 128]),
        zeros(&[128]),
    );
    let on = bias_gelu::on(&stream);
    assert_eq!(
        costs(driver, || on
            .vjp_add_into(&x, &x, &x, (&mut dx, Absent))
            .unwrap()),
        [1, 0, 0]
    );
    // The second launch finishes the sum.
    assert_eq!(
        costs(driver, || on
            .vjp_into(&x, &row, &x, (&mut dx, &mut drow))
            .unwrap()),
        [2, 1, 0]
    );
}

#[test]
fn gradients_summed_over_different_axes() {
    let (x, y, dy): (Array3<f32>, Array3<f32>, Array3<f32>) = (
        noise((40, 1, 12), 3),
        noise((1, 50, 1), 4),
        noise((40, 50, 12), 5),
    );
    for on in On::gpus() {
        let (mut dx, mut dweights) = (x.clone(), y.clone());
        product::on(on)
            .vjp_add_into(&x, &y, &dy, (&mut dx, &mut dweights))
            .unwrap();
        assert_near(
            &dx,
            &(&x + (&dy * &y).sum_axis(Axis(1)).insert_axis(Axis(1))),
            1e-4,
        );
        let sums = (&dy * &x).sum_axis(Axis(2)).sum_axis(Axis(0));
        assert_near(
            &dweights,
            &(&y + sums.into_shape_with_order((1, 50, 1)).unwrap()),
            1e-4,
        );

        let mut alone = y.clone();
        product::on(on)
            .vjp_add_into(&x, &y, &dy, (Absent, &mut alone))
            .unwrap();
        assert_same(&alone, &dweights);
    }
}

#[test]
fn a_bias_gradient_in_narrow_storage() {
    let [x, dy] = [6, 7].map(|seed| noise::<f32, _>((300, 64), seed).mapv(bf16::from_f32));
    same_on_cpus(1e-2, |on| bias_gelu::on(on).vjp(&x, x.row(0), &dy)).unwrap();
    same_on_cpus(1e-4, |on| {
        bias_gelu::on(on).vjp(&x, 0.3, &dy).map(|(_, dbias)| dbias)
    })
    .unwrap();
}

#[test]
fn a_gradient_that_is_read_back_is_summed_and_added() {
    let (table, dy): (Array1<f32>, Array2<f32>) = (noise(10, 10), noise((13, 40), 11));
    let places = Array2::from_shape_fn((13, 40), |(i, j)| (i + j * j) % 9);
    let mut expected = table.clone();
    places
        .iter()
        .zip(&dy)
        .for_each(|(&place, dy)| expected[place] += dy);
    for on in On::gpus() {
        let mut sum = table.clone();
        gather::on(on)
            .vjp_add_into(&table, &places, &dy, &mut sum)
            .unwrap();
        assert_near(&sum, &expected, 1e-5);
    }
}

#[test]
fn a_norms_weight_gradient_is_summed_over_rows() {
    for (rows, len) in [(0, 8), (1, 19), (3, 128), (70, 500), (9, 4100), (3000, 4)] {
        let (x, w, dy): (Array2<f32>, Array1<f32>, Array2<f32>) = (
            noise((rows, len), 12),
            noise(len, 13),
            noise((rows, len), 14),
        );
        same_on_cpus(1e-4, |on| rms_norm::on(on).vjp(&x, &w, 1e-5, &dy)).unwrap();
        let (x, w, dy) = (
            x.mapv(bf16::from_f32),
            w.mapv(bf16::from_f32),
            dy.mapv(bf16::from_f32),
        );
        same_on_cpus(1e-2, |on| {
            let (mut dx, mut dw) = (x.clone(), w.clone());
            rms_norm::on(on)
                .vjp_add_into(&x, &w, 1e-5, &dy, (&mut dx, &mut dw))
                .unwrap();
            (dx, dw)
        });
    }
}

#[fused_kernel(grad, jvp, storage(f16))]
fn dimmed(x: &[f32], #[out] y: &mut [f32]) {
    let total: f32 = x.iter().sum();
    for i in 0..x.len() {
        y[i] = (x[i] + total * 0.0078125) / 4096.0;
    }
}

#[test]
fn a_scalar_for_a_narrow_row_is_not_rounded() {
    for len in [3, 128] {
        let x = noise::<f32, _>((2, len), 1).mapv(f16::from_f32);
        // It is past the greatest `f16`.
        let (seed, slope) = (131_072.0, 32.0 + len as f32 / 4.0);
        let expected = Array2::from_elem((2, len), f16::from_f32(slope)).into_dyn();
        for on in On::compiled() {
            assert_same(&dimmed::on(on).jvp(&x, seed).unwrap().1, &expected);
            assert_same(&dimmed::on(on).vjp(&x, seed).unwrap(), &expected);
        }
    }
}

/// Its rows stay in registers, but it reads the first tangent from memory too.
#[fused_kernel(jvp, storage(f16))]
fn anchored(x: &[f32], #[out] y: &mut [f32]) {
    let total: f32 = x.iter().sum();
    for i in 0..x.len() {
        y[i] = (x[i] + x[0] + total * 0.0078125) / 4096.0;
    }
}

#[test]
fn a_scalar_for_a_narrow_row_serves_any_index() {
    let x = noise::<f32, _>((2, 128), 1).mapv(f16::from_f32);
    let expected = Array2::from_elem((2, 128), f16::from_f32(96.0)).into_dyn();
    for on in On::compiled() {
        assert_same(&anchored::on(on).jvp(&x, 131_072.0).unwrap().1, &expected);
    }
}
