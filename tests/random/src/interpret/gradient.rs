//! The gradient against finite differences of the front end's IR.
//!
//! The loss is the sum of each output times its cotangent. Its slope along a random direction of
//! the inputs must be the dot product of that direction and the gradient.

use super::Tally;
use super::trial::{Numbers, Trial, modest, numbers, scalar};
use crate::{Verdict, weighted_sum};
use fastrand::Rng;
use fused_kernel_compiler::testing::{Arguments, Parameter};

/// A cotangent for each scalar of each float output. Some are zero, and so are all those of values
/// that are not finite.
fn cotangents(trial: &Trial<'_>, rng: &mut Rng) -> Numbers {
    let values = match &trial.wanted {
        Ok(wanted) => numbers(&trial.parameters, &wanted.arguments),
        Err(_) => numbers(&trial.parameters, &trial.arguments),
    };
    let each = trial.parameters.iter().zip(values).map(|(output, values)| {
        if !has_cotangent(output) {
            return Vec::new();
        }
        let (ty, is_unused) = (scalar(output), rng.u8(..10) == 0);
        let one = |value: &f64| match is_unused || !value.is_finite() || rng.u8(..10) == 0 {
            true => 0.0,
            false => ty.float(ty.float_bits(modest(rng))).expect("it is a float"),
        };
        values.iter().map(one).collect()
    });
    each.collect()
}

fn has_cotangent(parameter: &Parameter) -> bool {
    parameter.is_output && scalar(parameter).is_float()
}

/// The gradient's arguments: the inputs, the cotangents, and the gradients, of which some are absent.
fn arguments(
    trial: &Trial<'_>,
    parameters: &[Parameter],
    cotangents: &Numbers,
    rng: &mut Rng,
) -> Arguments {
    let inputs =
        (trial.parameters.iter().zip(&trial.arguments)).filter(|(input, _)| input.is_input);
    let mut arguments = Vec::from_iter(inputs.map(|(_, bits)| bits.clone()));
    for (output, values) in trial.parameters.iter().zip(cotangents) {
        if has_cotangent(output) {
            let bits = values.iter().map(|x| scalar(output).float_bits(*x));
            arguments.push(Some(bits.collect()));
        }
    }
    for input in parameters.iter().filter_map(|it| it.gradient_of) {
        let is_wanted = arguments[input].is_some() && rng.u8(..8) > 0;
        arguments.push(is_wanted.then(Vec::new));
    }
    arguments
}

pub(super) fn check(trial: &Trial<'_>, rng: &mut Rng, tally: &mut Tally) -> Result<(), String> {
    for executable in &trial.variant.gradient {
        let parameters = executable.parameters(&trial.dims);
        let cotangents = cotangents(trial, rng);
        let arguments = arguments(trial, &parameters, &cotangents, rng);
        let Some(got) = trial.run(executable, &arguments)? else {
            continue;
        };
        if !trial.is_modest() {
            tally.skipped += 1;
            continue;
        }
        // The gradient of each of the kernel's parameters, empty where there is none.
        let mut gradients = vec![Vec::new(); trial.parameters.len()];
        let inputs =
            Vec::from_iter((0..gradients.len()).filter(|at| trial.parameters[*at].is_input));
        for (parameter, values) in parameters.iter().zip(numbers(&parameters, &got.arguments)) {
            if let Some(input) = parameter.gradient_of {
                gradients[inputs[input]] = values;
            }
        }
        let mut verdict = |moves: &dyn Fn(usize) -> bool| {
            let direction = trial.direction(rng, |at| moves(at) && !gradients[at].is_empty());
            let loss = |step| {
                let outputs = trial.moved(&direction, step);
                outputs.map_or(f64::NAN, |outputs| dot(&outputs, &cotangents))
            };
            let slope = dot(&gradients, &direction);
            (slope, trial.precision().judge(slope, loss))
        };
        match verdict(&|_| true) {
            (_, Verdict::Right) => tally.gradients += 1,
            (_, Verdict::Zero) => {}
            (_, Verdict::NotSmooth) => tally.skipped += 1,
            (got, Verdict::Wrong { wanted }) => {
                let is_wrong =
                    |at: &usize| matches!(verdict(&|it| it == *at).1, Verdict::Wrong { .. });
                let wrong = inputs.into_iter().filter(is_wrong);
                let wrong =
                    wrong.map(|at| format!("`{}` {:?}", trial.parameters[at].name, gradients[at]));
                return Err(format!(
                    "in {}, a slope is {got}, not {wanted}; wrong are the gradients of {}; the cotangents are {:?}",
                    executable.name,
                    Vec::from_iter(wrong).join(", "),
                    cotangents.concat()
                ));
            }
        }
    }
    Ok(())
}

fn dot(values: &Numbers, weights: &Numbers) -> f64 {
    let pairs = values.iter().zip(weights);
    pairs
        .map(|(values, weights)| weighted_sum(values, weights))
        .sum()
}
