//! `reduce`.

use fused_kernel::ndarray::{Array1, Array2, Axis, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{
    On, assert_near, assert_same, like_plain, near_plain, noise, same_on_cpus, stream,
};
use proptest::prelude::*;

use crate::elements::{layouts, seeded};
use crate::kernels::product;

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn any_axes_of_any_layouts([x, y] in layouts(), set in 0..16usize) {
        let axes: Vec<_> = (0..x.ndim()).filter(|axis| set >> axis & 1 == 1).collect();
        near_plain(1e-4, |on| product::on(on).reduce(Sum, &axes, &x, &y)).unwrap();
        near_plain(1e-5, |on| product::on(on).reduce(Mean, &axes, &x, &y)).unwrap();
    }
}

#[test]
fn split_sums_along_either_axis() {
    for shape in [(3000, 8), (5, 9001), (700, 3), (130, 260)] {
        let x: Array2<f32> = noise(shape, 1);
        let narrow = x.mapv(f16::from_f32);
        for axis in [0, 1] {
            let expected = x
                .mapv(f64::from)
                .sum_axis(Axis(axis))
                .mapv(|sum| sum as f32);
            let found = same_on_cpus(1e-4, |on| product::on(on).reduce(Sum, axis, &x, 1.0));
            assert_near(&found, &expected, 1e-4);
            same_on_cpus(1e-4, |on| {
                product::on(on).reduce(Mean, axis, &narrow, &narrow)
            })
            .unwrap();
            like_plain(0, |on| product::on(on).reduce(Max, axis, &x, -1.0)).unwrap();
        }
    }
}

#[test]
fn sums_repeat_in_any_order_of_threads() {
    let x: Array2<f32> = noise((900, 300), 2);
    let sums = |on| {
        (
            product::on(on).reduce(Sum, .., &x, &x),
            product::on(on).reduce(Sum, 0, &x, &x),
        )
    };
    let first = sums(On::gpus()[0]);
    On::gpus()
        .into_iter()
        .for_each(|on| assert_same(&sums(on), &first));
}

#[test]
fn two_to_the_25_values_keep_their_accuracy() {
    let stream = stream();
    let tenths = stream.upload(&Array1::from_elem(8, 0.1f32)).unwrap();
    let matrix = tenths.view().strided(0, &[1 << 22, 8], &[0, 1]).unwrap();
    let sum = product::on(&stream)
        .reduce(Sum, .., matrix.clone(), 1.0)
        .unwrap();
    assert_near(&sum, &(0.1 * (1 << 25) as f32), 2e-6);
    let columns = product::on(&stream).reduce(Sum, 0, matrix, 1.0).unwrap();
    assert_near(
        &stream.download(&columns),
        &Array1::from_elem(8, 0.1 * (1 << 22) as f32),
        2e-6,
    );
}

#[test]
fn extremes_products_and_nothing() {
    let mut x = Array1::from_elem(5000, 1.0f32);
    (x[17], x[4000], x[4999]) = (-2.0, 0.25, 3.0);
    assert_eq!(
        like_plain(0, |on| product::on(on).reduce(Prod, .., &x, 1.0)),
        Ok(-1.5)
    );
    x[2500] = f32::NAN;
    for reduction in [Min, Max] {
        assert!(
            like_plain(0, |on| product::on(on).reduce(reduction, .., &x, 1.0))
                .unwrap()
                .is_nan()
        );
        like_plain(0, |on| {
            product::on(on).reduce(reduction, .., &[0.0f32, -0.0, 0.0], 1.0)
        })
        .unwrap();
    }
    for reduction in [Sum, Mean, Prod] {
        like_plain(0, |on| {
            product::on(on).reduce(reduction, .., x.slice(s![..0]), 1.0)
        })
        .unwrap();
    }
}

#[fused_kernel(reduce)]
fn kinds(n: i8, seen: &mut u64) -> (i8, bool, f16, [u64; 2]) {
    *seen += 1;
    (n, n > -100, f16::from_f32(n as f32), [n as u64, 7])
}

#[fused_kernel(reduce)]
fn wrapping(n: i8, z: Complex<f64>) -> (i8, Complex<f64>) {
    (n, z * n as f64)
}

#[test]
fn other_types_and_updates_in_passing() {
    let n = Array2::from_shape_fn((70, 90), |(i, j)| (i * 3 + j) as i8);
    for axis in [0, 1] {
        for reduction in [Min, Max] {
            like_plain(0, |on| {
                let mut seen = Array2::from_elem((70, 90), 5u64);
                (
                    kinds::on(on)
                        .reduce(reduction, axis, &n, &mut seen)
                        .unwrap(),
                    seen,
                )
            });
        }
        like_plain(0, |on| {
            wrapping::on(on).reduce(Sum, axis, &n, Complex::new(0.5, -2.0))
        })
        .unwrap();
    }
    like_plain(0, |on| {
        wrapping::on(on).reduce(Sum, .., &n, Complex::new(0.5, -2.0))
    })
    .unwrap();
}
