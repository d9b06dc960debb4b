//! A small call down each path of the runtime that has `unsafe`. `tests/slow/miri` runs these under
//! Miri, which is slow and adds errors to std's math: so the arrays are tiny and the arithmetic exact.

use std::ffi::c_int;

use fused_kernel::ndarray::{Array, Array2, ArrayD, ArrayView2, Axis, ShapeBuilder, s};
use fused_kernel::prelude::*;
use fused_kernel::tape::Tape;
use fused_kernel::{Checker, Error};
use fused_kernel_tests::{On, like_plain, same_everywhere};

#[fused_kernel(reduce, grad, storage(f16))]
fn scale(x: f32, by: f32) -> f32 {
    x * by
}

#[fused_kernel(storage(f16))]
fn shift(#[dim(m, n)] a: ArrayView2<f32>, x: &[f32], #[out] y: &mut [f32]) {
    for i in 0..x.len() {
        y[i] = x[i] + a[[1, i]];
    }
    y[0] = y.iter().sum();
}

#[fused_kernel]
fn spend(balance: &mut [i32; 2], amount: i32, rng: &mut Rng) {
    balance[0] -= amount;
    balance[1] = (rng.bits::<u32>() % 100) as i32;
    assert!(balance[0] >= 0, "overdrawn");
}

fn counting(shape: &[usize]) -> ArrayD<f32> {
    let values = (0..shape.iter().product()).map(|i: usize| (i % 7) as f32);
    Array::from_shape_vec(shape, values.collect()).unwrap()
}

#[test]
fn dense_broadcast_and_strided_elements() {
    let (x, row) = (counting(&[9, 10]), counting(&[10]));
    like_plain(0, |on| scale::on(on).map(&x, 2.0)).unwrap();
    like_plain(0, |on| scale::on(on).map(x.slice(s![..;-2, ..]), &row)).unwrap();
    like_plain(0, |on| {
        let mut transposed = Array2::zeros((9, 10).f());
        scale::on(on).map_into(&x, 2.0, &mut transposed).unwrap();
        transposed
    });
}

#[test]
fn rows_across_and_along_lanes() {
    for (rows, len) in [(9, 3), (2, 20)] {
        let a = counting(&[2, len]).mapv(f16::from_f32);
        like_plain(0, |on| {
            let mut x = counting(&[len, rows]).mapv(f16::from_f32).reversed_axes();
            shift::on(on).map_into(&a, &x.clone(), &mut x).unwrap();
            x
        });
    }
}

#[test]
fn reductions_and_gradients() {
    let (x, row) = (counting(&[5, 6]), counting(&[6]));
    let total = like_plain(0, |on| scale::on(on).reduce(Sum, .., &x, 2.0));
    assert_eq!(total, Ok(2.0 * x.sum()));
    like_plain(0, |on| scale::on(on).reduce(Max, 0, &x, &row)).unwrap();
    let nothing = like_plain(0, |on| scale::on(on).reduce(Prod, .., &[0f32; 0], 2.0));
    assert_eq!(nothing, Ok(1.0));
    let (_, by_row) = same_everywhere(|on| scale::on(on).vjp(&x, &row, 1.0)).unwrap();
    assert_eq!(by_row, x.sum_axis(Axis(0)));
}

#[test]
fn random_numbers_and_failures() {
    let (result, _) = like_plain(0, |on| {
        let mut balances = [[5, 0], [1, 0], [4, 0], [0, 0]];
        let result = spend::on(on).map(&mut balances, 2, Seed::new(1, 2));
        (result, Array2::from(balances.to_vec()))
    });
    assert!(matches!(result, Err(Error::Failed { index: 1, .. })));
}

#[test]
fn the_checker_and_the_tape() {
    let x = counting(&[3, 4]);
    let mut y = x.clone();
    let checker = Checker::new(On::Pool).ulps(0);
    let reversed = y.slice_mut(s![..;-1, ..]);
    scale::on(&checker).update(reversed, 2.0).unwrap();
    assert_eq!(y, &x * 2.0);

    let tape = Tape::new(Serial);
    let w = tape.variable(x.clone());
    let squares = scale::on(&tape).reduce(Sum, .., &w.t(), &w.t()).unwrap();
    assert_eq!(*tape.backward(squares, &w).unwrap().get(&w).unwrap(), y);
}

fused_kernel::export_c! {
    library portable;
    portable_scale = scale;
}

unsafe extern "C" {
    fn portable_scale(args: *const *mut u8, dimensions: *const isize, steps: *const isize)
    -> c_int;
}

#[test]
fn foreign_arrays_may_be_unaligned_and_overlap() {
    assert!(c_header().contains("portable_scale"));
    // Each result is the input of the element that is `lag` further on.
    for lag in [1, 16] {
        let (mut memory, mut by) = ([[0u8; 4]; 37], 2f32);
        let x = memory.as_mut_ptr().cast::<u8>().wrapping_add(1);
        let args = [x, (&raw mut by).cast(), x.wrapping_add(4 * lag)];
        // SAFETY: 20 elements from each address lie inside `memory`, and the lists are as the header says.
        let last = unsafe {
            (0..lag).for_each(|i| x.cast::<f32>().add(i).write_unaligned(1.0));
            assert_eq!(portable_scale(args.as_ptr(), &20, [4, 0, 4].as_ptr()), 0);
            args[2].cast::<f32>().add(19).read_unaligned()
        };
        assert_eq!(last, (2 << (19 / lag)) as f32);
    }
}
