//! The gradients of recurrences and open loops, against formulas and finite differences.

use fused_kernel::ndarray::{Array1, Array2, Array3, ArrayD, Axis, Zip, array};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

use crate::differences::{arrays, check};
use crate::kernels::*;

#[test]
fn a_running_sum_gives_the_cotangents_summed_from_the_end() {
    let x: Array2<f32> = noise((19, 4), 1);
    let slope = same_everywhere(|on| cumsum::on(on).vjp(&x, &[1.0, 2.0, 4.0, 8.0]).unwrap());
    let expected = array![15.0, 14.0, 12.0, 8.0];
    assert_eq!(slope, expected.broadcast((19, 4)).unwrap().into_dyn());
}

#[test]
fn scans_work_on_the_tape() {
    check(arrays([&[17, 6], &[]]), |tape, [x, alpha]| {
        let once = ewma::on(tape).map(x, alpha)?;
        Ok(vec![horner::on(tape).map(alpha, &once)?, once])
    });
}

/// The gradient of `ewma` with every level stored.
fn ewma_by_hand(x: &[f64], alpha: f64, g: &[f64]) -> (Vec<f64>, f64) {
    let mut levels = vec![0.0; x.len()];
    ewma(x, alpha, &mut levels);
    let (mut dx, mut dalpha, mut adjoint) = (vec![0.0; x.len()], 0.0, 0.0);
    for t in (0..x.len()).rev() {
        adjoint += g[t];
        dx[t] = adjoint * alpha;
        dalpha += adjoint * (x[t] - t.checked_sub(1).map_or(x[0], |before| levels[before]));
        adjoint *= 1.0 - alpha;
    }
    dx[0] += adjoint;
    (dx, dalpha)
}

#[test]
fn a_scan_of_any_length_recomputes_what_its_memory_cannot_hold() {
    // One block, two blocks, and more blocks than there are checkpoints.
    for (rows, len) in [(1, 1), (17, 512), (17, 513), (1, 1500), (1, 140_000)] {
        let [x, g]: [Array2<f64>; 2] = [1, 2].map(|seed| noise((rows, len), seed));
        let (mut dx, mut dalpha) = (Array2::zeros((rows, len)), Array1::zeros(rows));
        for row in 0..rows {
            let [x, g] = [&x, &g].map(|array| array.row(row).to_vec());
            let expected = ewma_by_hand(&x, 0.01, &g);
            dx.row_mut(row).assign(&Array1::from(expected.0));
            dalpha[row] = expected.1;
        }
        let (alphas, expected) = (vec![0.01; rows], (dx.into_dyn(), dalpha.into_dyn()));
        let backends = if len > 2000 {
            On::cpus()
        } else {
            On::compiled()
        };
        for on in backends {
            assert_near(&ewma::on(on).vjp(&x, &alphas, &g).unwrap(), &expected, 1e-9);
        }
    }
}

#[test]
fn a_polynomial_has_its_derivative_and_the_powers() {
    let slopes = same_everywhere(|on| {
        horner::on(on)
            .vjp(&[2.0], &[5.0, 3.0, -1.0, 0.5], 1.0)
            .unwrap()
    });
    assert_eq!(slopes.0, array![5.0].into_dyn());
    assert_eq!(slopes.1, array![1.0, 2.0, 4.0, 8.0].into_dyn());
    let empty = same_everywhere(|on| horner::on(on).vjp(&[2.0], &[0.0; 0], 1.0).unwrap());
    assert_eq!(empty.0, array![0.0].into_dyn());
}

/// Asserts that each gradient gives the slope of `loss` along a random direction of its input.
#[track_caller]
fn assert_slopes<const N: usize>(
    inputs: [ArrayD<f32>; N],
    gradients: [ArrayD<f32>; N],
    loss: impl Fn(&[ArrayD<f64>; N]) -> f64,
) {
    let inputs = inputs.map(|input| input.mapv(f64::from));
    for (at, gradient) in gradients.iter().enumerate() {
        let direction: ArrayD<f64> = noise(gradient.raw_dim(), 50 + at as u64);
        let [above, below] = [1e-6, -1e-6].map(|step| {
            let mut moved = inputs.clone();
            moved[at].scaled_add(step, &direction);
            loss(&moved)
        });
        let terms = gradient.mapv(f64::from) * direction;
        let (found, expected) = (terms.sum(), (above - below) / 2e-6);
        let scale = terms.mapv(|term| term * term).sum().sqrt();
        assert!(
            (found - expected).abs() < 1e-4 * scale,
            "input {at}: {found}, not {expected}"
        );
    }
}

#[test]
fn a_state_space_scan_has_the_slopes_of_its_double_precision_twin() {
    for (channels, steps) in [(18, 5), (2, 75)] {
        let [u, dt, g]: [Array2<f32>; 3] = [1, 2, 3].map(|seed| noise((channels, steps), seed));
        let [b, c]: [Array2<f32>; 2] = [4, 5].map(|seed| noise((steps, 16), seed));
        let a = noise::<f32, _>((channels, 16), 6) * 0.2 - 0.5;
        let found = same_on_cpus(1e-4, |on| {
            selective_scan::on(on).vjp(&u, &dt, &a, &b, &c, &g).unwrap()
        });
        let inputs = [u, dt, a, b, c].map(Array2::into_dyn);
        assert_slopes(inputs, found.into(), |[u, dt, a, b, c]| {
            let mut loss = 0.0;
            for (k, s) in (0..channels).flat_map(|k| (0..16).map(move |s| (k, s))) {
                let mut h = 0.0;
                for t in 0..steps {
                    let step = dt[[k, t]].exp().ln_1p();
                    h = h * (step * a[[k, s]]).exp() + step * b[[t, s]] * u[[k, t]];
                    loss += h * c[[t, s]] * f64::from(g[[k, t]]);
                }
            }
            loss
        });
    }
}

#[test]
fn a_group_norm_has_the_slopes_of_its_double_precision_twin() {
    let [x, g]: [Array3<f32>; 2] = [1, 2].map(|seed| noise((3, 4, 37), seed));
    let [gamma, beta]: [Array1<f32>; 2] = [3, 4].map(|seed| noise(4, seed));
    let found = same_on_cpus(1e-4, |on| {
        group_norm::on(on).vjp(&x, &gamma, &beta, &g).unwrap()
    });
    let inputs = [x.into_dyn(), gamma.into_dyn(), beta.into_dyn()];
    assert_slopes(inputs, found.into(), |[x, gamma, beta]| {
        let groups = x.outer_iter().zip(g.outer_iter()).map(|(x, g)| {
            let (mean, scale) = (x.mean().unwrap(), (x.var(0.0) + 1e-5).sqrt());
            let terms = g.indexed_iter().map(|((c, s), g)| {
                let z = (x[[c, s]] - mean) / scale * gamma[c] + beta[c];
                z / (1.0 + (-z).exp()) * f64::from(*g)
            });
            terms.sum::<f64>()
        });
        groups.sum()
    });
}

#[test]
fn the_best_so_far_passes_its_gradient_to_the_first_winner() {
    let gains = [1.0, 0.0, 3.0, -2.0, 3.0];
    let slopes = same_on_cpus(0.0, |on| {
        best_gain::on(on).vjp(&[2.0, -5.0], &gains, 1.0).unwrap()
    });
    assert_eq!(slopes.0, array![3.0, -2.0].into_dyn());
    assert_eq!(slopes.1, array![0.0, 0.0, 2.0, -5.0, 0.0].into_dyn());
}

#[test]
fn newtons_method_has_the_slopes_of_the_equation_that_it_solves() {
    let (m, e) = (noise::<f64, _>(67, 1), 0.45 + 0.2 * noise::<f64, _>(67, 2));
    let x = Zip::from(&m).and(&e).map_collect(|m, e| kepler(*m, *e));
    let by_m = (1.0 / (1.0 - &e * x.cos())).into_dyn();
    let by_e = &by_m * x.sin();
    let found = same_everywhere(|on| kepler::on(on).vjp(&m, &e, 1.0).unwrap());
    assert_near(&found, &(by_m.clone(), by_e.clone()), 1e-11);
    let found = same_everywhere(|on| kepler::on(on).jvp(&m, &e, (2.0, &m)).unwrap());
    assert_near(&found, &(x.into_dyn(), 2.0 * by_m + by_e * m), 1e-11);
}

#[test]
fn a_simulation_replays_its_draws() {
    let (paths, seed) = (40, Seed::new(3, 0));
    let payoffs = |sigma: f32| {
        asian::on(Reference)
            .map(paths, 10.0, 9.5, sigma, 0.05, 20_u32, seed)
            .unwrap()
    };
    let (value, delta, vega) = same_everywhere(|on| {
        asian::on(on)
            .jacobian(paths, 10.0, 9.5, 0.3, 0.05, 20_u32, seed)
            .unwrap()
    });
    assert_near(&value, &payoffs(0.3), 1e-5);
    assert!(value.iter().any(|it| *it == 0.0) && value.iter().any(|it| *it > 0.0));
    // The mean price is proportional to the spot price.
    let expected = value.mapv(|it| if it > 0.0 { (it + 9.5) / 10.0 } else { 0.0 });
    assert_near(&delta, &expected, 1e-5);
    assert_near(&vega, &((payoffs(0.301) - payoffs(0.299)) / 0.002), 5e-3);
    let totals = same_on_cpus(1e-5, |on| {
        asian::on(on)
            .vjp(paths, 10.0, 9.5, 0.3, 0.05, 20_u32, seed, 1.0)
            .unwrap()
    });
    assert_near(
        &totals,
        &(delta.sum_axis(Axis(0)), vega.sum_axis(Axis(0))),
        1e-5,
    );
}
