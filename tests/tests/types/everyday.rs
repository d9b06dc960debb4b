//! Each kernel of `kernels.rs`: against the plain function, and against what is known of its job.

use fused_kernel::ndarray::{Array1, Array2, ArrayD, Axis, arr0, array, s};
use fused_kernel::tape::Tape;
use fused_kernel::{Checker, prelude::*};
use fused_kernel_tests::*;

use crate::kernels::geometry::{Ball, Vec3};
use crate::kernels::*;

impl Outcome for Vec3 {
    fn flatten(&self, items: &mut Vec<Item>) {
        [self.x, self.y, self.z].flatten(items);
    }
}

impl Outcome for Particle {
    fn flatten(&self, items: &mut Vec<Item>) {
        (self.position, self.velocity, self.id, self.alive).flatten(items);
    }
}

fn points(len: usize, seed: u64) -> Array1<Vec3> {
    noise::<f32, _>((len, 3), seed).map_axis(Axis(1), |p| Vec3::new(p[0], p[1], p[2]))
}

fn blocks(rows: usize, len: usize, seed: u64) -> Array2<Q8> {
    noise::<f32, _>((rows, len, 32), seed).map_axis(Axis(2), |values| Q8 {
        scale: f16::from_f32(values[0] / 64.0),
        values: std::array::from_fn(|at| (values[at] * 64.0) as i8),
    })
}

#[test]
fn a_ray_meets_a_ball() {
    let (rows, columns) = (
        noise::<f32, _>((7, 1), 1) / 4.0,
        noise::<f32, _>(19, 2) / 4.0,
    );
    let ball = Ball(Vec3::new(0.0, 0.0, 3.0), 1.0);
    let picture = like_plain(0, |on| shade::on(on).map(&rows, &columns, ball).unwrap());
    assert!(picture.iter().any(|v| *v == 0.0) && picture.iter().any(|v| *v > 0.0));
    // Straight ahead, one step of 2 reaches the surface.
    assert_near(
        &shade::map(0.0, 0.0, ball).unwrap(),
        &arr0(1.0_f32 / 3.01).into_dyn(),
        1e-6,
    );
    assert_eq!(ball.0.to_string(), "(0, 0, 3)");
}

#[test]
fn an_acceleration_has_the_gradient_of_finite_differences() {
    let (bodies, mass) = (points(21, 3), noise::<f32, _>(21, 4) + 3.0);
    let probes = points(5, 5);
    like_plain(0, |on| {
        acceleration::on(on)
            .map(&probes, &bodies, &mass, 0.5)
            .unwrap()
    });
    let weight = Vec3::new(1.0, -2.0, 0.5);
    let found = same_on_cpus(1e-4, |on| {
        acceleration::on(on)
            .vjp(&probes, &bodies, &mass, 0.5, weight)
            .unwrap()
    });
    let pull = |me| {
        weight.dot(acceleration(
            me,
            bodies.as_slice().unwrap(),
            mass.as_slice().unwrap(),
            0.5,
        ))
    };
    let slope = |me: Vec3, step: Vec3| (pull(me + step * 1e-2) - pull(me - step * 1e-2)) / 2e-2;
    let axes = [
        Vec3::new(1.0, 0.0, 0.0),
        Vec3::new(0.0, 1.0, 0.0),
        Vec3::new(0.0, 0.0, 1.0),
    ];
    let expected =
        probes.mapv(|me| Vec3::new(slope(me, axes[0]), slope(me, axes[1]), slope(me, axes[2])));
    assert_near(&found, &expected.into_dyn(), 2e-3);
}

#[test]
fn particles_bounce_or_are_absorbed() {
    let particle = |(id, (&position, velocity))| Particle {
        position,
        velocity,
        id: id as u32,
        alive: id % 5 != 0,
    };
    let start = Array1::from_iter(
        points(70, 6)
            .iter()
            .zip(points(70, 7))
            .enumerate()
            .map(particle),
    );
    let [bounced, absorbed] = [Floor::Bounce, Floor::Absorb].map(|floor| {
        like_plain(0, |on| {
            let mut particles = start.clone();
            advance::on(on).map(&mut particles, 0.01, floor).unwrap();
            advance::on(on)
                .map(particles.slice_mut(s![..;-3]), 0.02, floor)
                .unwrap();
            particles
        })
    });
    assert!(
        bounced
            .iter()
            .zip(&start)
            .all(|(new, old)| new.alive == old.alive && new.id == old.id)
    );
    assert!(
        absorbed
            .iter()
            .all(|each| each.position.y >= 0.0 || !each.alive)
    );
    let checker = Checker::new(Parallel).ulps(0);
    advance::on(&checker)
        .map(&mut start.clone(), 0.01, Floor::Bounce)
        .unwrap();
}

#[test]
fn a_quantised_dot_is_that_of_the_dequantised_values() {
    let (w, x) = (blocks(5, 19, 8), blocks(1, 19, 9));
    let [wide_w, wide_x] =
        [&w, &x].map(|blocks| like_plain(0, |on| dequantise::on(on).map(blocks).unwrap()));
    let expected = (wide_w.mapv(f64::from) * wide_x.mapv(f64::from))
        .sum_axis(Axis(2))
        .sum_axis(Axis(1));
    let found = near_plain(1e-5, |on| quantised_dot::on(on).map(&w, &x).unwrap());
    assert_near(&found, &expected.mapv(|v| v as f32), 1e-4);
    quantised_dot::on(&Checker::new(Serial))
        .map(
            &w.mapv(|q| Q8 {
                scale: f16::ONE,
                ..q
            }),
            &w.mapv(|q| Q8 {
                scale: f16::ONE,
                ..q
            }),
        )
        .unwrap();
}

#[test]
fn a_generic_integrator_takes_a_closure() {
    let starts = noise::<f64, _>((11, 3), 10);
    like_plain(0, |on| lorenz::on(on).map(&starts, 28.0, 0.01, 20).unwrap());
    // On the z axis, the solution decays exponentially.
    let end = lorenz::map(&[0.0, 0.0, 1.0], 28.0, 0.01, 100).unwrap();
    assert_near(&end[2], &(-8.0_f64 / 3.0).exp(), 1e-8);
}

#[test]
fn a_kernel_is_generic_over_floats_and_constants() {
    let x = noise::<f32, _>(40, 11) * 10.0;
    let single = like_plain(4, |on| softplus::on(on).map(&x).unwrap());
    let double = like_plain(4, |on| softplus::on(on).map(&x.mapv(f64::from)).unwrap());
    assert_near(
        &single,
        &x.mapv(|x| f64::from(x).exp().ln_1p() as f32).into_dyn(),
        1e-6,
    );
    assert_near(
        &double,
        &x.mapv(|x| f64::from(x).exp().ln_1p()).into_dyn(),
        1e-12,
    );

    let logits = noise::<f32, _>((9, 13), 12);
    let (_, two) = near_plain(1e-6, |on| gate::<2>::on(on).map(&logits).unwrap());
    let (weights, eight) = near_plain(1e-6, |on| gate::<8>::on(on).map(&logits).unwrap());
    let order = like_plain(0, |on| argsort::on(on).map(&logits).unwrap());
    assert_eq!(
        (two.view(), eight.view()),
        (
            order.slice(s![.., ..2]).into_dyn(),
            order.slice(s![.., ..8]).into_dyn()
        )
    );
    assert_near(
        &weights.sum_axis(Axis(1)),
        &ArrayD::from_elem(vec![9], 1.0_f32),
        1e-6,
    );
    assert_eq!(
        gate::<4>::map(&[1.0, 5.0, 3.0, 4.0, 2.0])
            .unwrap()
            .1
            .as_slice()
            .unwrap(),
        [1, 3, 2, 4]
    );
}

#[test]
fn selection_finds_what_sorting_does() {
    let x = noise::<f32, _>((4, 77), 13);
    let best = like_plain(0, |on| argmax::on(on).map(&x).unwrap());
    assert_eq!(best, argsort::map(&x).unwrap().index_axis(Axis(1), 0));

    let centres = noise::<f32, _>((6, 5), 14);
    let nearest = like_plain(0, |on| {
        nearest_centre::on(on)
            .map(&(&centres + 0.01), &centres)
            .unwrap()
    });
    assert_eq!(nearest.as_slice().unwrap(), [0, 1, 2, 3, 4, 5]);

    let windows = noise::<f32, _>((70, 9), 15).mapv(|v| (v * 60.0 + 128.0) as u8);
    like_plain(0, |on| median::on(on).map(&windows).unwrap());
}

#[test]
fn the_question_mark_gives_none() {
    let matrices = array![[[0.0; 3]; 3], [[1.0, -6.0, 2.0], [0.0; 3], [3.0, 0.0, 5.0]]];
    let found = like_plain(0, |on| spread_or_zero::on(on).map(&matrices).unwrap());
    assert_eq!(found.as_slice().unwrap(), [0.0, 2.0]);
}

#[test]
fn a_tridiagonal_solve_has_no_residual() {
    let [a, c, d] = [16, 17, 18].map(|seed| noise::<f64, _>((3, 30), seed));
    let b = Array1::from_elem(30, 5.0);
    let x = like_plain(0, |on| thomas::on(on).map(&a, &b, &c, &d).unwrap());
    for (row, at) in [(0, 1), (1, 14), (2, 28)] {
        let product =
            a[[row, at]] * x[[row, at - 1]] + 5.0 * x[[row, at]] + c[[row, at]] * x[[row, at + 1]];
        assert_near(&product, &d[[row, at]], 1e-12);
    }
}

#[test]
fn an_output_of_half_the_length_goes_on_the_tape() {
    let x = noise::<f32, _>((3, 22), 19);
    assert_eq!(
        like_plain(4, |on| silu_and_mul::on(on).map(&x).unwrap()).shape(),
        [3, 11]
    );
    let direct = same_on_cpus(1e-6, |on| silu_and_mul::on(on).vjp(&x, 1.0).unwrap());
    assert_near(
        &direct[[1, 11 + 4]],
        &(x[[1, 4]] * sigmoid(x[[1, 4]])),
        1e-6,
    );

    let tape = Tape::new(Serial);
    let input = tape.variable(x.clone());
    let output = silu_and_mul::on(&tape).map(&input).unwrap();
    let gradients = tape.backward(output, &input).unwrap();
    assert_eq!(gradients.get(&input).unwrap(), direct);
}

#[test]
fn moments_are_combined_in_one_pass() {
    let x = noise::<f64, _>(1000, 20) + 100.0;
    let found = same_on_cpus(1e-10, |on| moments::on(on).combine(.., &x).unwrap());
    assert_near(
        &found,
        &(1000.0, x.mean().unwrap(), x.var(0.0) * 1000.0),
        1e-10,
    );
}
