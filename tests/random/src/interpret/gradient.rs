//! Derivatives against finite differences of the front end's IR, and against each other.
//!
//! The loss is the sum of each output times its cotangent. Its slope along a random direction of
//! the inputs must be the dot product of that direction and the gradient, and also that of the
//! cotangents and the tangents which forward mode gives for that direction.

use super::trial::{Numbers, Trial, has_floats, modest, numbers, rounded, scalar, to_bits};
use super::{Tally, forward};
use crate::{Precision, Verdict, is_close, weighted_sum};
use fastrand::Rng;
use fused_kernel_compiler::testing::{Arguments, Executable, Parameter};

/// The gradient of the loss by each of the kernel's parameters, empty where there is none.
struct Gradient<'a> {
    source: &'a Executable,
    values: Numbers,
}

struct Loss<'a> {
    trial: &'a Trial<'a>,
    cotangents: Numbers,
    /// The positions of the kernel's inputs among its parameters.
    inputs: Vec<usize>,
    /// The same for its outputs that hold floats.
    outputs: Vec<usize>,
}

pub(super) fn check(trial: &Trial<'_>, rng: &mut Rng, tally: &mut Tally) -> Result<(), String> {
    let variant = trial.variant;
    if variant.gradient.is_empty() && variant.jvp.is_empty() && variant.jacobian.is_empty() {
        return Ok(());
    }
    let loss = Loss::new(trial, rng);
    let mut gradients = Vec::new();
    for executable in &variant.gradient {
        gradients.extend(loss.by_reverse_mode(executable, rng)?);
    }
    for executable in &variant.jacobian {
        gradients.extend(loss.by_jacobian(executable, rng, tally)?);
    }
    for gradient in &gradients {
        loss.check_gradient(gradient, rng, tally)?;
    }
    for executable in &variant.jvp {
        loss.check_forward_mode(executable, &gradients, rng, tally)?;
    }
    Ok(())
}

fn dot(values: &Numbers, weights: &Numbers) -> f64 {
    let pairs = values.iter().zip(weights);
    pairs
        .map(|(values, weights)| weighted_sum(values, weights))
        .sum()
}

impl<'a> Loss<'a> {
    /// Some cotangents are zero, and so are all those of values that are not finite.
    fn new(trial: &'a Trial<'a>, rng: &mut Rng) -> Self {
        let positions = |test: fn(&Parameter) -> bool| {
            Vec::from_iter((0..trial.parameters.len()).filter(|at| test(&trial.parameters[*at])))
        };
        let outputs = positions(|it| it.is_output && has_floats(it));
        let values = match &trial.wanted {
            Ok(wanted) => numbers(&trial.parameters, &wanted.arguments),
            Err(_) => numbers(&trial.parameters, &trial.arguments),
        };
        let mut cotangents = vec![Vec::new(); values.len()];
        for &output in &outputs {
            let parameter = &trial.parameters[output];
            let is_unused = rng.u8(..10) == 0 || parameter.is_shared != parameter.is_summed;
            let one = |(at, value): (usize, &f64)| match value.is_finite() && rng.u8(..10) > 0 {
                true if !is_unused => rounded(modest(rng), scalar(&trial.parameters[output], at)),
                _ => 0.0,
            };
            cotangents[output] = values[output].iter().enumerate().map(one).collect();
        }
        Self {
            trial,
            cotangents,
            inputs: positions(|it| it.is_input),
            outputs,
        }
    }

    fn input_arguments(&self) -> Arguments {
        let arguments = self.inputs.iter().map(|at| &self.trial.arguments[*at]);
        arguments.cloned().collect()
    }

    /// The inputs that a `jvp` or a `jacobian` with these parameters differentiates by.
    fn listed(&self, parameters: &[Parameter]) -> Vec<usize> {
        let mut listed = Vec::from_iter(parameters.iter().filter_map(|it| it.tangent_of));
        listed.retain(|at| self.inputs.contains(at));
        listed.dedup();
        listed
    }

    fn judge(&self, slope: f64, direction: &Numbers, tally: &mut Tally) -> Verdict {
        let loss = |step| {
            let outputs = self.trial.moved(direction, step);
            outputs.map_or(f64::NAN, |outputs| dot(&outputs, &self.cotangents))
        };
        let verdict = match self.trial.is_modest() {
            true => self.trial.precision().judge(slope, loss),
            false => Verdict::NotSmooth,
        };
        tally.gradients += usize::from(verdict == Verdict::Right);
        tally.skipped += usize::from(verdict == Verdict::NotSmooth);
        verdict
    }

    /// Its arguments are the inputs, the cotangents, and the gradients, of which some are absent.
    fn by_reverse_mode(
        &self,
        source: &'a Executable,
        rng: &mut Rng,
    ) -> Result<Option<Gradient<'a>>, String> {
        let parameters = self.trial.parameters_of(source)?;
        let mut arguments = self.input_arguments();
        for &at in &self.outputs {
            arguments.push(Some(to_bits(
                &self.trial.parameters[at],
                &self.cotangents[at],
            )));
        }
        for gradient in &parameters[arguments.len()..] {
            let input = gradient.gradient_of.ok_or("a gradient has no input")?;
            let is_wanted = arguments[input].is_some() && rng.u8(..8) > 0;
            arguments.push(is_wanted.then(|| to_bits(gradient, &vec![0.0; gradient.len])));
        }
        let Some(got) = self.trial.run(source, &arguments)? else {
            return Ok(None);
        };
        let mut values = vec![Vec::new(); self.cotangents.len()];
        for (parameter, numbers) in parameters.iter().zip(numbers(&parameters, &got.arguments)) {
            if let Some(input) = parameter.gradient_of {
                values[self.inputs[input]] = numbers;
            }
        }
        Ok(Some(Gradient { source, values }))
    }

    /// Its arguments are the kernel's, and then for each listed input and each float output the
    /// derivatives of the one by the other.
    fn by_jacobian(
        &self,
        source: &'a Executable,
        rng: &mut Rng,
        tally: &mut Tally,
    ) -> Result<Option<Gradient<'a>>, String> {
        let (parameters, own) = (self.trial.parameters_of(source)?, self.cotangents.len());
        let mut arguments = self.trial.arguments.clone();
        arguments.resize(parameters.len(), Some(Vec::new()));
        let Some(got) = self.trial.run(source, &arguments)? else {
            return Ok(None);
        };
        forward::compare(self.trial, source, &got.arguments[..own], rng, tally)?;
        let mut values = vec![Vec::new(); own];
        let blocks = numbers(&parameters, &got.arguments).into_iter().skip(own);
        let pairs = self.listed(&parameters).into_iter().flat_map(|input| {
            let outputs = self.outputs.iter();
            outputs.map(move |output| (input, *output))
        });
        for ((input, output), block) in pairs.zip(blocks) {
            let len = self.trial.parameters[input].len;
            values[input].resize(len, 0.0);
            for (at, total) in values[input].iter_mut().enumerate() {
                let column = Vec::from_iter(block.iter().skip(at).step_by(len).copied());
                *total += weighted_sum(&column, &self.cotangents[output]);
            }
        }
        Ok(Some(Gradient { source, values }))
    }

    fn check_gradient(
        &self,
        Gradient { source, values }: &Gradient<'_>,
        rng: &mut Rng,
        tally: &mut Tally,
    ) -> Result<(), String> {
        let mut verdict = |moves: &dyn Fn(usize) -> bool| {
            let direction = (self.trial).direction(rng, |at| moves(at) && !values[at].is_empty());
            let slope = dot(values, &direction);
            (slope, self.judge(slope, &direction, tally))
        };
        let (got, Verdict::Wrong { wanted }) = verdict(&|_| true) else {
            return Ok(());
        };
        let is_wrong = |at: &usize| matches!(verdict(&|it| it == *at).1, Verdict::Wrong { .. });
        let wrong = self.inputs.iter().copied().filter(is_wrong);
        let wrong =
            wrong.map(|at| format!("`{}` {:?}", self.trial.parameters[at].name, values[at]));
        Err(format!(
            "in {}, a slope is {got}, not {wanted}; wrong are the gradients of {}; the cotangents are {:?}",
            source.name,
            Vec::from_iter(wrong).join(", "),
            self.cotangents.concat()
        ))
    }

    /// Its arguments are the kernel's, the listed inputs' tangents, and the float outputs' tangents.
    fn check_forward_mode(
        &self,
        source: &Executable,
        gradients: &[Gradient<'_>],
        rng: &mut Rng,
        tally: &mut Tally,
    ) -> Result<(), String> {
        let trial = self.trial;
        let parameters = trial.parameters_of(source)?;
        let other = gradients.first();
        let is_shared = |at: usize| other.is_none_or(|other| !other.values[at].is_empty());
        let (own, listed) = (self.cotangents.len(), self.listed(&parameters));
        let direction = trial.direction(rng, |at| listed.contains(&at) && is_shared(at));
        let mut arguments = trial.arguments.clone();
        for &at in listed.iter().chain(&self.outputs) {
            let mut tangent = direction[at].clone();
            tangent.resize(trial.parameters[at].len, 0.0);
            let is_present = self.inputs.contains(&at) || trial.arguments[at].is_some();
            arguments.push(is_present.then(|| to_bits(&trial.parameters[at], &tangent)));
        }
        let Some(got) = trial.run(source, &arguments)? else {
            return Ok(());
        };
        forward::compare(trial, source, &got.arguments[..own], rng, tally)?;
        let tangents = numbers(&parameters, &got.arguments).split_off(own + listed.len());
        let terms = tangents.iter().zip(&self.outputs);
        let slope = terms.map(|(tangent, at)| weighted_sum(tangent, &self.cotangents[*at]));
        let slope: f64 = slope.sum();
        let wrong = |wanted: f64, by: &str| {
            Err(format!(
                "in {}, a slope is {slope}, not {wanted} as by {by}; the tangents are {direction:?}, and the cotangents {:?}",
                source.name,
                self.cotangents.concat()
            ))
        };
        if let Verdict::Wrong { wanted } = self.judge(slope, &direction, tally) {
            return wrong(wanted, "finite differences");
        }
        // The two modes agree at a kink too, and to nearly every digit.
        let is_exact = trial.precision() == Precision::Double && !trial.variant.fast_math;
        if let Some(other) = other.filter(|_| is_exact && trial.is_modest()) {
            let wanted = dot(&other.values, &direction);
            if slope.is_finite() && wanted.is_finite() && !is_close(slope, wanted, 1e-9) {
                return wrong(wanted, &other.source.name);
            }
            tally.modes += 1;
        }
        Ok(())
    }
}
