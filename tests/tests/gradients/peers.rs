//! The derivatives of the kernels with loops, against PyTorch's autograd in `f64`.

use fused_kernel::ndarray::{Array2, ArrayD, IxDyn, arr0};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

use crate::kernels::*;

fn array<T: From<f32>>(shape: &[usize], seed: u64) -> ArrayD<T> {
    noise(IxDyn(shape), seed)
}

fn single_precision(cases: &mut PeerCases) {
    const TOLERANCE: f64 = 2e-4;
    let [u, dt, g] = [1, 2, 3].map(|seed| array::<f32>(&[18, 300], seed));
    let [b, c] = [4, 5].map(|seed| array::<f32>(&[300, 16], seed));
    let a = array::<f32>(&[18, 16], 6) * 0.2 - 0.5;
    cases.add("cumsum", TOLERANCE, &[&u, &g], |on| {
        cumsum::on(on).vjp(&u, &g)
    });
    cases.add(
        "selective_scan",
        TOLERANCE,
        &[&u, &dt, &a, &b, &c, &g],
        |on| selective_scan::on(on).vjp(&u, &dt, &a, &b, &c, &g),
    );

    let [x, w, dy] = [7, 8, 9].map(|seed| array::<f32>(&[40], seed));
    cases.add("best_gain", TOLERANCE, &[&x, &w, &dy], |on| {
        best_gain::on(on).vjp(&x, &w, &dy)
    });
    let [image, g] = [10, 11].map(|seed| array::<f32>(&[3, 40, 37], seed));
    cases.add("group_norm", TOLERANCE, &[&image, &x, &w, &g], |on| {
        group_norm::on(on).vjp(&image, &x, &w, &g)
    });

    // PyTorch has other draws, so it is given ours.
    let (seed, [spot, sigma]) = (Seed::new(3, 0), [10.0, 0.3].map(arr0));
    let mut draws = Array2::zeros((40, 20));
    for (path, mut row) in (0..).zip(draws.rows_mut()) {
        let mut rng = Rng::new(seed, path);
        row.map_inplace(|draw| *draw = rng.normal::<f32>());
    }
    cases.add("asian", TOLERANCE, &[&spot, &sigma, &draws, &dy], |on| {
        asian::on(on).vjp(40, &spot, 9.5, &sigma, 0.05, 20_u32, seed, &dy)
    });
}

fn double_precision(cases: &mut PeerCases) {
    const TOLERANCE: f64 = 1e-11;
    let ([rows, g], alpha) = ([1, 2].map(|seed| array::<f64>(&[9, 700], seed)), arr0(0.1));
    cases.add("ewma", TOLERANCE, &[&rows, &alpha, &g], |on| {
        ewma::on(on).vjp(&rows, &alpha, &g)
    });

    let [x, y, dy] = [3, 4, 5].map(|seed| array::<f64>(&[40], seed));
    let (coefficients, e) = (array::<f64>(&[7], 6), 0.4 + 0.15 * &y);
    cases.add("horner", TOLERANCE, &[&x, &coefficients, &dy], |on| {
        horner::on(on).vjp(&x, &coefficients, &dy)
    });
    cases.add("kepler", TOLERANCE, &[&x, &e, &dy], |on| {
        kepler::on(on).vjp(&x, &e, &dy)
    });

    // With parameters of its own for each element, the gradient of the sum is the Jacobian.
    let (p, ones) = (
        1.5 + 0.3 * array::<f64>(&[40, 4], 7),
        ArrayD::<f64>::ones(x.shape()),
    );
    cases.add("residual", TOLERANCE, &[&x, &y, &p, &ones], |on| {
        residual::on(on).jacobian(&x, &y, &p).unwrap().1
    });
}

#[test]
#[ignore = "slow: runs PyTorch"]
fn derivatives_of_loops_are_pytorchs() {
    let mut cases = PeerCases::default();
    single_precision(&mut cases);
    double_precision(&mut cases);
    cases.assert_agree_with(include_str!("peers.py"));
}
