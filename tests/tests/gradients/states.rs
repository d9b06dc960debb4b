//! Loops whose state lies in rows, in structs or in a random stream.

use fused_kernel::fused;
use fused_kernel::ndarray::{Array1, Array2, ArrayView1, ArrayViewMut1, array};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

use crate::differences::{arrays, check};

/// Solves a tridiagonal system whose diagonal is 6 more than `b`.
#[fused_kernel(grad)]
fn tridiagonal(a: f64, b: &[f64], d: &[f64], #[out] x: &mut [f64]) {
    let n = d.len();
    let mut w = vec![0.0; n];
    (w[0], x[0]) = (a / (6.0 + b[0]), d[0] / (6.0 + b[0]));
    for i in 1..n {
        let m = 1.0 / (6.0 + b[i] - a * w[i - 1]);
        (w[i], x[i]) = (a * m, (d[i] - a * x[i - 1]) * m);
    }
    for i in (0..n - 1).rev() {
        x[i] -= w[i] * x[i + 1];
    }
}

const SWEEPS: usize = 70;

/// Each sweep overwrites the row, so the row is the outer loop's state.
#[fused_kernel(grad)]
fn relaxed(start: &[f64], #[out] u: &mut [f64]) {
    u.copy_from_slice(start);
    for _ in 0..SWEEPS {
        for i in 1..u.len() {
            u[i] += 0.01 * u[i - 1] * (1.0 - u[i] * u[i]).max(-1.0);
        }
    }
}

#[test]
fn rows_that_are_overwritten_give_the_values_that_they_had() {
    check(arrays([&[], &[9, 3], &[9, 3]]), |tape, [a, b, d]| {
        let solution = tridiagonal::on(tape).map(a, b, d)?;
        Ok(vec![relaxed::on(tape).map(&solution)?])
    });
}

#[fused]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Spring {
    place: f64,
    speed: f64,
    steps: u32,
}

/// Each element takes its own number of steps, and reads a table as it goes.
#[fused_kernel(grad, jvp)]
fn swing(mut spring: Spring, stiffness: ArrayView1<f64>) -> f64 {
    while spring.steps > 0 {
        spring.steps -= 1;
        let k = stiffness[spring.steps as usize % stiffness.len()];
        spring.speed -= 0.01 * k * spring.place * (1.0 + spring.place * spring.place);
        spring.place += 0.01 * spring.speed;
    }
    spring.place
}

#[test]
fn lanes_may_take_different_numbers_of_steps() {
    let spring = |steps: u32| Spring {
        place: 0.5,
        speed: f64::from(steps % 3),
        steps,
    };
    let (springs, table) = (
        [0, 1, 7, 255, 256, 257, 700, 2, 40].map(spring),
        array![1.0, 3.0, 2.0],
    );
    let slope = |change: &dyn Fn(&mut Spring, &mut Array1<f64>, f64), spring: Spring| {
        let [above, below] = [1e-6, -1e-6].map(|step| {
            let (mut spring, mut table) = (spring, table.clone());
            change(&mut spring, &mut table, step);
            swing(spring, table.view())
        });
        (above - below) / 2e-6
    };
    let by_place = springs.map(|it| slope(&|spring, _, step| spring.place += step, it));
    let by_speed = springs.map(|it| slope(&|spring, _, step| spring.speed += step, it));
    let by_entry =
        [0, 1, 2].map(|at| springs.map(|it| slope(&|_, table, step| table[at] += step, it)));
    for on in On::compiled() {
        let (found, d_table) = swing::on(on).vjp(&springs, &table, 1.0).unwrap();
        assert!(found.iter().all(|it| it.steps == 0));
        assert_near(
            &found.map(|it| it.place),
            &Array1::from_iter(by_place).into_dyn(),
            1e-7,
        );
        assert_near(
            &found.map(|it| it.speed),
            &Array1::from_iter(by_speed).into_dyn(),
            1e-7,
        );
        let totals = by_entry.map(|slopes| slopes.iter().sum::<f64>());
        assert_near(&d_table, &Array1::from_iter(totals).into_dyn(), 1e-7);

        let along = Spring {
            place: 1.0,
            speed: 0.0,
            steps: 0,
        };
        let (_, tangent) = swing::on(on)
            .jvp(&springs, &table, (along, &[0.0, 2.0, 0.0]))
            .unwrap();
        let expected =
            Array1::from_shape_fn(springs.len(), |at| by_place[at] + 2.0 * by_entry[1][at]);
        assert_near(&tangent, &expected.into_dyn(), 1e-7);
    }
}

/// The greatest level of a row that decays by random factors.
#[fused_kernel(grad, jvp, storage(bf16))]
fn peak(x: &[f32], rng: &mut Rng) -> f32 {
    let mut level = 0.0;
    let levels = x.iter().map(|v| {
        level = level * rng.uniform::<f32>() + v;
        level
    });
    levels.fold(f32::NEG_INFINITY, maximum)
}

#[test]
fn a_fold_of_maximum_over_a_random_scan_may_be_stored_narrow() {
    let (x, seed) = (
        noise::<f32, _>((17, 9), 1).mapv(bf16::from_f32),
        Seed::new(5, 0),
    );
    let wide = x.mapv(f32::from);
    // The result is linear in the row, near any point without a tie.
    let expected = Array2::from_shape_fn(x.dim(), |at| {
        let [above, below] = [1e-3, -1e-3].map(|step| {
            let mut moved = wide.clone();
            moved[at] += step;
            peak::on(Reference).map(&moved, seed).unwrap()[at.0]
        });
        (above - below) / 2e-3
    });
    let found = same_everywhere(|on| peak::on(on).vjp(&x, seed, 1.0).unwrap());
    assert_near(&found.mapv(f32::from), &expected.clone().into_dyn(), 5e-3);
    let (_, tangent) = same_everywhere(|on| peak::on(on).jvp(&x, seed, &[bf16::ONE]).unwrap());
    let sums = expected.sum_axis(fused_kernel::ndarray::Axis(1)).into_dyn();
    assert_near(&tangent.mapv(f32::from), &sums, 8e-3);
}

#[fused_kernel(grad)]
fn binned(v: f64, bin: u8, mut squares: ArrayViewMut1<f64>, mut counts: ArrayViewMut1<u32>) {
    squares[bin as usize] += v * v;
    counts[bin as usize] += 1;
}

#[test]
fn the_gradient_of_a_scatter_is_a_gather() {
    let (v, bins) = ([1.0, 2.0, 3.0], [1_u8, 0, 1]);
    let slope = same_everywhere(|on| binned::on(on).vjp(&v, &bins, &[10.0, 100.0]).unwrap());
    assert_eq!(slope, array![200.0, 40.0, 600.0].into_dyn());
    for on in On::compiled() {
        assert!(binned::on(on).vjp(&v, &bins, &[10.0]).is_err());
    }
}
