//! The one check of gradients against finite differences.

use fused_kernel::Error;
use fused_kernel::ndarray::{ArrayD, IxDyn};
use fused_kernel::tape::{Tape, Var};
use fused_kernel_tests::{On, assert_near, noise, same_on_cpus};

pub(crate) type Outputs = Result<Vec<Var<f64>>, Error>;

/// Noise of these shapes.
pub(crate) fn arrays<const N: usize>(shapes: [&[usize]; N]) -> [ArrayD<f64>; N] {
    std::array::from_fn(|input| noise(IxDyn(shapes[input]), input as u64 + 1))
}

/// Asserts that every back end finds the gradients of `program`, for random cotangents, that central
/// differences of the plain functions give. It returns them.
#[track_caller]
pub(crate) fn check<const N: usize>(
    inputs: [ArrayD<f64>; N],
    program: impl Fn(&Tape<On>, &[Var<f64>; N]) -> Outputs,
) -> [ArrayD<f64>; N] {
    const STEP: f64 = 1e-6;
    let plain = |inputs: [ArrayD<f64>; N]| {
        let tape = Tape::new(On::Reference);
        program(&tape, &inputs.map(|input| tape.constant(input))).unwrap()
    };
    let outputs = plain(inputs.clone());
    let cotangents = outputs.iter().zip(100..);
    let cotangents: Vec<ArrayD<f64>> = cotangents
        .map(|(output, seed)| noise(IxDyn(output.shape()), seed))
        .collect();
    let expected: [_; N] = std::array::from_fn(|input| {
        ArrayD::from_shape_fn(inputs[input].shape(), |index| {
            let [above, below] = [STEP, -STEP].map(|step| {
                let mut moved = inputs.clone();
                moved[input][&index] += step;
                plain(moved)
            });
            let changes = above
                .iter()
                .zip(&below)
                .map(|(above, below)| &above.value() - &below.value());
            let change: f64 = changes
                .zip(&cotangents)
                .map(|(change, weight)| (change * weight).sum())
                .sum();
            assert!(
                change.is_finite(),
                "input {input} is outside the program's domain"
            );
            change / (2.0 * STEP)
        })
    });

    let found = same_on_cpus(1e-12, |on| {
        let tape = Tape::new(on);
        let variables = inputs.clone().map(|input| tape.variable(input));
        let outputs = program(&tape, &variables).unwrap();
        let roots = outputs.iter().zip(&cotangents);
        let roots = roots
            .map(|(output, cotangent)| output.with_cotangent(&tape.constant(cotangent.clone())));
        let grads = tape
            .backward(roots.collect::<Vec<_>>(), &variables)
            .unwrap();
        variables.map(|variable| grads.get(&variable).unwrap().clone())
    });
    assert_near(&found, &expected, 2e-6);
    found
}
