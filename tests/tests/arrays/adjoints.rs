//! The gradients of the stencils and look-ups, against the plain function.

use fused_kernel::ndarray::{Array, ArrayD, Dimension, arr1};
use fused_kernel::prelude::*;
use fused_kernel_tests::{On, assert_near, noise, same_on_cpus};

use crate::kernels::*;
use crate::layouts::{below, layouts};

/// Checks the gradient of `forward`, which is linear near `input`, against a difference along each entry.
#[track_caller]
fn check<T, D>(
    input: &Array<T, D>,
    forward: impl Fn(&Array<T, D>) -> ArrayD<T>,
    gradient: impl Fn(On, &Array<T, D>, &ArrayD<T>) -> ArrayD<T>,
) where
    T: Copy + Default + From<f32> + Into<f64> + std::ops::AddAssign,
    D: Dimension,
{
    const STEP: f32 = 0.25;
    let value = forward(input);
    let cotangent = noise::<T, _>(value.raw_dim(), 99);
    let loss = |value: &ArrayD<T>| -> f64 {
        (value
            .iter()
            .zip(&cotangent)
            .map(|(v, g)| (*v).into() * (*g).into()))
        .sum()
    };
    let difference = |position| {
        let mut moved = input.clone();
        *moved.iter_mut().nth(position).unwrap() += T::from(STEP);
        (loss(&forward(&moved)) - loss(&value)) / f64::from(STEP)
    };
    let expected = Vec::from_iter((0..input.len()).map(difference));
    let expected = ArrayD::from_shape_vec(input.shape(), expected).unwrap();
    for input in layouts(input) {
        let found = same_on_cpus(1e-5, |on| {
            gradient(on, &input, &cotangent).mapv(Into::<f64>::into)
        });
        assert_near(&found, &expected, 1e-4);
    }
}

#[test]
fn the_gradient_of_a_stencil_is_its_transpose() {
    let inner = || [1..4, 1..20];
    check(
        &noise::<f64, _>((5, 21), 1),
        |a| jacobi::on(Reference).map(inner(), a).unwrap(),
        |on, a, g| jacobi::on(on).vjp(inner(), a, g).unwrap(),
    );
    check(
        &noise::<f32, _>((3, 19), 2),
        |image| blur::on(Reference).map(image.dim(), image).unwrap(),
        |on, image, g| blur::on(on).vjp(image.dim(), image, g).unwrap(),
    );
    let (x, taps) = (
        noise::<f32, _>((2, 2, 18), 3),
        noise::<f32, _>((2, 3, 3), 4),
    );
    check(
        &x,
        |x| depthwise::on(Reference).map(x.dim(), x, &taps).unwrap(),
        |on, x, g| depthwise::on(on).vjp(x.dim(), x, &taps, g).unwrap().0,
    );
    check(
        &taps,
        |taps| depthwise::on(Reference).map(x.dim(), &x, taps).unwrap(),
        |on, taps, g| depthwise::on(on).vjp(x.dim(), &x, taps, g).unwrap().1,
    );
    // The entries are whole numbers that all differ, so a small step changes no maximum's place.
    let distinct = Array::from_shape_fn((1, 2, 37), |(_, i, j)| ((i * 37 + j) * 29 % 74) as f32);
    check(
        &distinct,
        |x| max_pool::on(Reference).map([1, 1, 18], x).unwrap(),
        |on, x, g| max_pool::on(on).vjp([1, 1, 18], x, g).unwrap(),
    );
}

#[test]
fn the_gradient_of_a_gather_is_a_scatter_add() {
    let turn = [[0.4, 0.3, -1.5], [-0.1, 0.9, 1.25]];
    check(
        &noise::<f32, _>((4, 7), 5),
        |image| warp::on(Reference).map([3, 21], &turn, image).unwrap(),
        |on, image, g| warp::on(on).vjp([3, 21], &turn, image, g).unwrap().1,
    );
    let ids = below(5, 40, 6);
    check(
        &noise::<f32, _>((6, 18), 7),
        |table| embedding::on(Reference).map(&ids, table).unwrap(),
        |on, table, g| embedding::on(on).vjp(&ids, table, g).unwrap(),
    );
    check(
        &noise::<f64, _>(6, 8),
        |table| take::on(Reference).map(&ids, table).unwrap(),
        |on, table, g| take::on(on).vjp(&ids, table, g).unwrap(),
    );
    let (starts, ends, value) = (
        arr1(&[0, 3, 3, 9]),
        arr1(&[3, 3, 9, 40]),
        noise::<f64, _>(40, 9),
    );
    check(
        &noise::<f64, _>(6, 10),
        |x| {
            sparse_dot::on(Reference)
                .map(&starts, &ends, &ids, &value, x)
                .unwrap()
        },
        |on, x, g| {
            sparse_dot::on(on)
                .vjp(&starts, &ends, &ids, &value, x, g)
                .unwrap()
        },
    );
}
