//! `reduce`, and the sums of gradients: values, accuracy, and bits that do not depend on threads.

use fused_kernel::ndarray::{Array1, Array2, Axis, array};
use fused_kernel::prelude::*;
use fused_kernel_tests::{assert_near, assert_same, like_plain, near_plain, noise, same_on_cpus};

use crate::kernels::{add, blend, weigh};

#[fused_kernel(reduce)]
fn describe(x: f32) -> (bool, f16, [i8; 2]) {
    (x > 0.0, f16::from_f32(x), [x as i8, -x as i8])
}

#[fused_kernel(reduce)]
fn square(z: Complex<f64>, visits: &mut u8) -> Complex<f64> {
    *visits += 1;
    z * z
}

#[fused_kernel(reduce)]
fn narrowed(x: f32) -> f16 {
    f16::from_f32(x)
}

#[fused_kernel(reduce)]
fn doubled(x: f64) -> f64 {
    x + x
}

#[test]
fn each_operation_on_floats() {
    let x = array![[1.0f32, -2.0, 4.0], [0.5, 3.0, -8.0]];
    let found = like_plain(0, |on| {
        [Sum, Mean, Prod, Min, Max].map(|op| add::on(on).reduce(op, .., &x, 0.0).unwrap())
    });
    assert_eq!(found, [-1.5, -0.25, 96.0, -8.0, 4.0]);
    let found = like_plain(0, |on| {
        [Mean, Prod, Min].map(|op| add::on(on).reduce(op, 0, &x, 0.0).unwrap())
    });
    assert_same(
        &found,
        &[[0.75f32, 0.5, -2.0], [0.5, -6.0, -32.0], [0.5, -2.0, -8.0]],
    );
}

#[test]
fn extremes_keep_nan_and_order_the_zeros() {
    for len in [2, 67, 5000] {
        let mut x = Array1::from_elem(len, 0.0f64);
        x[len / 2] = -0.0;
        let extremes = |x: &Array1<f64>| {
            like_plain(0, |on| {
                [Min, Max].map(|op| add::on(on).reduce(op, .., x, -0.0).unwrap())
            })
        };
        assert_same(&extremes(&x), &[-0.0f64, 0.0]);
        (x[0], x[len - 1]) = (f64::NEG_INFINITY, f64::INFINITY);
        assert_same(&extremes(&x), &[f64::NEG_INFINITY, f64::INFINITY]);
        for nan in [f64::NAN, -f64::NAN] {
            x[len / 2] = nan;
            assert!(extremes(&x).iter().all(|extreme| extreme.is_nan()));
        }
    }
}

#[test]
fn integers_wrap_and_keep_their_sign() {
    let found = like_plain(0, |on| {
        let add = add::on(on);
        let bytes =
            [Sum, Prod, Min, Max].map(|op| add.reduce(op, .., &[200u8, 3, 101], 0).unwrap());
        let shorts =
            [Sum, Prod, Min, Max].map(|op| add.reduce(op, .., &[-300i16, 7, 200], 0).unwrap());
        (
            bytes,
            shorts,
            [Min, Max].map(|op| add.reduce(op, .., &[u64::MAX, 1 << 63, 5], 0).unwrap()),
        )
    });
    assert_eq!(
        found,
        (
            [48, 184, 3, 200],
            [-93, -420_000_i32 as i16, -300, 200],
            [5, u64::MAX]
        )
    );
}

#[test]
fn every_kind_of_output_is_reduced() {
    let (all, least, pairs) = like_plain(0, |on| {
        describe::on(on).reduce(Min, .., &[3.0, -2.0, 5.0]).unwrap()
    });
    assert_eq!(
        (all, least, pairs),
        (false, -2.0f32, array![-2, -5].into_dyn())
    );
    assert!(describe::reduce(Max, .., &[3.0, -2.0]).unwrap().0);

    let (mean, visits) = like_plain(0, |on| {
        let mut visits = [0; 2];
        (
            square::on(on)
                .reduce(
                    Mean,
                    ..,
                    &[Complex::new(1.0, 2.0), Complex::new(3.0, 0.0)],
                    &mut visits,
                )
                .unwrap(),
            visits,
        )
    });
    assert_eq!((mean, visits), (Complex::new(3.0, 2.0), [1; 2]));

    let x = array![[1.0f32, 2.0], [3.0, 4.0]];
    let (rows, total) = like_plain(0, |on| {
        weigh::on(on)
            .reduce(Sum, .., &x, &[1.0, 10.0], 0.0)
            .unwrap()
    });
    assert_eq!((rows, total), (array![4.0, 60.0].into_dyn(), 10.0));
}

#[test]
fn narrow_floats_accumulate_wide() {
    // In `f16` itself, the sum would stop at 2048.
    assert_eq!(
        like_plain(0, |on| narrowed::on(on).reduce(Sum, .., &[1.0; 5001])),
        Ok(5001.0)
    );
    let ones = Array2::from_elem((3000, 2), f16::ONE);
    assert_eq!(
        like_plain(0, |on| blend::on(on).reduce(Sum, .., &ones, -1.0)),
        Ok(6000.0f32)
    );
    let (_, dy) = same_on_cpus(0.0, |on| {
        blend::on(on).vjp(&ones, &[f16::ONE; 2], 1.0).unwrap()
    });
    assert_same(&dy, &[f16::from_f32(3000.0); 2]);
}

#[test]
fn nothing_reduces_to_the_identity() {
    let empty = Array2::<f32>::zeros((0, 2));
    let found = like_plain(0, |on| {
        [Sum, Prod, Mean].map(|op| add::on(on).reduce(op, 0, &empty, 1.0).unwrap())
    });
    assert_same(&found, &[[0.0f32; 2], [1.0; 2], [f32::NAN; 2]]);
    assert_eq!(add::reduce(Max, 1, &empty, 1.0).unwrap().shape(), [0]);
}

#[test]
fn sums_of_several_tasks_do_not_depend_on_threads_or_level() {
    // With 53 significant bits, any change of order shows.
    let x = noise::<f64, _>((700, 300), 1).mapv(|x| (x + 7.0) / 3.0);
    for axes in [&[0][..], &[1], &[0, 1]] {
        let found = near_plain(1e-12, |on| add::on(on).reduce(Sum, axes, &x, 0.1).unwrap());
        let expected = axes
            .iter()
            .rev()
            .fold((&x + 0.1).into_dyn(), |sum, &axis| sum.sum_axis(Axis(axis)));
        assert_near(&found, &expected, 1e-12);
    }
}

#[test]
fn an_outer_product_is_summed_both_ways_in_one_pass() {
    let (x, y) = (noise::<f32, _>((90, 1), 1), noise::<f32, _>(5000, 2));
    let found = same_on_cpus(1e-4, |on| blend::on(on).vjp(&x, &y, 1.0).unwrap());
    let total = |values: &mut dyn Iterator<Item = &f32>| {
        values.map(|&value| f64::from(value)).sum::<f64>() as f32
    };
    let expected = (
        Array2::from_elem((90, 1), total(&mut y.iter()) + 10_000.0),
        Array1::from_elem(5000, total(&mut x.iter())),
    );
    assert_near(&found, &expected, 1e-5);
}

#[test]
fn long_sums_are_accurate_along_either_axis() {
    const LEN: usize = 1 << 25;
    let (pair, exact) = (
        array![0.1f32, 0.7],
        [0.1f32, 0.7].map(|value| value * LEN as f32),
    );
    let tall = pair.broadcast((LEN, 2)).unwrap();
    assert_near(&add::reduce(Sum, 0, tall, 0.0).unwrap(), &exact, 1e-6);
    assert_near(&add::reduce(Sum, 1, tall.t(), 0.0).unwrap(), &exact, 1e-6);
}

#[test]
fn each_short_row_is_summed_apart_from_its_neighbours() {
    for (rows, len) in (2..38)
        .flat_map(|len| [(4, len), (11, len)])
        .chain([(999, 13)])
    {
        // Sums of these integers are exact in any order.
        let mut x = Array2::from_shape_fn((rows, len), |(i, j)| ((i * 31 + j * j) % 101) as f32);
        x[[1, len / 2]] = f32::INFINITY;
        let expected = x.sum_axis(Axis(1)).into_dyn();
        let found = same_on_cpus(0.0, |on| add::on(on).reduce(Sum, 1, &x, 0.0).unwrap());
        assert_same(&found, &expected);
        let wide = x.mapv(f64::from);
        let found = same_on_cpus(0.0, |on| doubled::on(on).reduce(Sum, 1, &wide).unwrap());
        assert_same(&found, &expected.mapv(|sum| 2.0 * f64::from(sum)));
    }
}
