//! Short rows and columns, which go through a body's loops in groups, with one in each lane.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array1, Array2, Axis, ShapeBuilder, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

#[fused_kernel]
fn total(x: &[f32]) -> f32 {
    x.iter().sum()
}

/// Has totals of several types in one loop, a scan that starts from one of them, and a loop without any.
#[fused_kernel]
fn staged(x: &[f32], gain: f32, #[out] y: &mut [f32]) -> (f64, u32) {
    let squares = x.iter().map(|&v| f64::from(v * v)).sum::<f64>();
    let (mut least, mut positive) = (1.0f32, 0u32);
    for &v in x {
        least = least.min(v);
        positive += u32::from(v > 0.0);
    }
    let (is_low, mut level) = (least < -0.9, least);
    for i in 0..x.len() {
        level = 0.5 * level + x[i];
        y[i] = level;
    }
    for y in y {
        *y *= if is_low { gain } else { positive as f32 };
    }
    (squares, positive)
}

#[fused_kernel]
fn checked_steps(x: &[i32], #[out] y: &mut [i32]) {
    assert!(x[0] >= 0);
    let sum = x.iter().sum::<i32>();
    y[0] = 1000 / sum;
    for i in 1..x.len() {
        y[i] = x[i] - x[i - 1];
    }
}

/// A sum in the order that both of a kernel's bodies must have.
fn in_order(terms: &[f32]) -> f32 {
    if terms.len() > 4096 {
        let (left, right) = terms.split_at(terms.len().next_power_of_two() / 2);
        return in_order(left) + in_order(right);
    }
    let mut totals = [-0.0; 64];
    for (at, term) in terms.iter().enumerate() {
        totals[at % 64] += term;
    }
    for half in [32, 16, 8, 4, 2, 1] {
        for at in 0..half {
            totals[at] += totals[at + half];
        }
    }
    totals[0]
}

#[test]
fn a_sum_has_one_order_for_any_length_and_layout() {
    let short = (0..70).chain([127, 129]).map(|len| (35, len));
    let wide = [1, 2, 3, 5, 33, 130].map(|len| (1100, len));
    let long = [
        (3, 4097),
        (19, 4098),
        (16, 5 * 4096 + 7),
        (2, 64 * 4096 + 1),
    ];
    for shape in short.chain(wide).chain(long) {
        let rows: Array2<f32> = noise(shape, 1);
        let expected = rows.map_axis(Axis(1), |row| in_order(&row.to_vec()));
        let mut columns = Array2::zeros(shape.f());
        columns.assign(&rows);
        for x in [rows, columns] {
            let found = same_on_cpus(1e-3, |on| total::on(on).map(&x).unwrap());
            assert_same(&found, &expected.clone().into_dyn());
        }
    }
}

#[test]
fn values_pass_from_one_loop_to_the_next() {
    for shape in [(70, 0), (300, 3), (1100, 19), (21, 9000)] {
        let rows: Array2<f32> = noise(shape, 2);
        let expected = near_plain(1e-4, |on| staged::on(on).map(&rows, 3.0).unwrap());
        let mut columns = Array2::zeros(shape.f());
        columns.assign(&rows);
        for on in On::cpus() {
            let mut y = Array2::zeros(shape.f());
            let (mut squares, mut positive) = (Array1::zeros(shape.0), Array1::zeros(shape.0));
            let outputs = (&mut y, &mut squares, &mut positive);
            staged::on(on).map_into(&columns, 3.0, outputs).unwrap();
            let found = (y.into_dyn(), squares.into_dyn(), positive.into_dyn());
            assert_same(&found, &expected);
        }
    }
}

#[test]
fn a_column_that_fails_between_two_loops_leaves_its_neighbours_right() {
    let shape = (90, 20);
    let good = Array2::from_shape_fn(shape.f(), |(row, i)| 1 + (row * i % 7) as i32);
    let expected = checked_steps::on(On::Reference).map(&good).unwrap();
    for (early, late) in [(5, 4), (4, 5), (89, 40)] {
        let mut x = good.clone();
        x[[early, 0]] = -1;
        x.row_mut(late).fill(0);
        for on in On::cpus() {
            let mut y = Array2::zeros(shape.f());
            let error = checked_steps::on(on).map_into(&x, &mut y).unwrap_err();
            let first = early.min(late);
            assert!(matches!(error, Error::Failed { index, .. } if index == first));
            assert_eq!(error.to_string().contains("zero"), late < early, "{error}");
            for row in (0..shape.0).filter(|row| ![early, late].contains(row)) {
                assert_eq!(y.row(row).into_dyn(), expected.index_axis(Axis(0), row));
            }
        }
    }
    let error = checked_steps::map(good.slice(s![.., ..0])).unwrap_err();
    assert!(matches!(error, Error::Failed { index: 0, .. }), "{error}");
}
