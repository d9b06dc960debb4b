//! One set of random arguments, and what the front end's IR makes of them.

use crate::differentiable::opaque_helper;
use crate::{Precision, Scalar};
use fastrand::Rng;
use fused_kernel_compiler::testing::{Arguments, Executable, Finished, Parameter, Stop, Variant};
use std::fmt;

/// The most instructions that the front end's IR may run.
const STEPS: u64 = 200_000;

/// Up to this magnitude `exp` cannot overflow an `f32`, and rounding errors stay small.
const MODEST: f64 = 80.0;

/// The values that a kernel gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inputs {
    /// Floats between -1.2 and 1.2, for which results that are rounded differently stay close.
    Modest,
    /// Any values, with NaNs and extremes. Results must be equal bit for bit.
    Awkward {
        /// Whether the kernel takes a sum whose order matters. Results are then not compared.
        reorders: bool,
    },
}

pub(super) struct Trial<'a> {
    pub(super) variant: &'a Variant,
    /// The same kernel in `f64`, for finite differences.
    widest: &'a Variant,
    pub(super) inputs: Inputs,
    pub(super) dims: Vec<usize>,
    pub(super) parameters: Vec<Parameter>,
    pub(super) arguments: Arguments,
    pub(super) wanted: Result<Finished, Stop>,
}

/// A number for each scalar of each parameter. Those of an absent parameter are empty.
pub(super) type Numbers = Vec<Vec<f64>>;

pub(super) fn scalar(parameter: &Parameter) -> Scalar {
    Scalar::from_name(parameter.scalar).expect("the compiler has the same types")
}

pub(super) fn modest(rng: &mut Rng) -> f64 {
    rng.f64() * 2.4 - 1.2
}

/// The arguments as numbers, of which integers are rounded.
pub(super) fn numbers(parameters: &[Parameter], arguments: &Arguments) -> Numbers {
    let each = parameters.iter().zip(arguments).map(|(parameter, bits)| {
        let ty = scalar(parameter);
        let number = |bits: &u64| ty.float(*bits).unwrap_or_else(|| ty.integer(*bits) as f64);
        bits.iter().flatten().map(number).collect()
    });
    each.collect()
}

fn sample(parameter: &Parameter, inputs: Inputs, wildness: f64, rng: &mut Rng) -> Vec<u64> {
    let ty = scalar(parameter);
    let mut one = || match inputs {
        Inputs::Modest if ty.is_float() => ty.float_bits(modest(rng)),
        _ => ty.sample(rng, wildness)[0],
    };
    let mut bits = Vec::from_iter((0..parameter.len).map(|_| one()));
    // Complex functions have special cases on the axes.
    if parameter.is_complex && inputs == Inputs::Modest {
        for parts in bits.chunks_mut(2) {
            if rng.bool() {
                parts[rng.usize(..2)] = 0;
            }
        }
    }
    bits
}

impl<'a> Trial<'a> {
    /// The first trial has rows of a useful length and every optional argument.
    pub(super) fn new(
        variant: &'a Variant,
        widest: &'a Variant,
        inputs: Inputs,
        number: usize,
        rng: &mut Rng,
    ) -> Self {
        let reference = &variant.reference;
        let lengths = if number == 0 { 4..7 } else { 0..8 };
        let dims = Vec::from_iter((0..reference.dims()).map(|_| rng.usize(lengths.clone())));
        let parameters = reference.parameters(&dims);
        let wildness = [0.0, 0.05, 0.3, 0.9][number % 4];
        let arguments = Vec::from_iter(parameters.iter().map(|parameter| {
            let is_present = number == 0 || !parameter.is_optional || rng.u8(..3) > 0;
            is_present.then(|| sample(parameter, inputs, wildness, rng))
        }));
        Self {
            wanted: reference.run(&dims, &arguments, opaque_helper, STEPS),
            variant,
            widest,
            inputs,
            dims,
            parameters,
            arguments,
        }
    }

    /// Runs final IR, which must fail if the front end's does. `None` if both fail, or if the front
    /// end's takes too long.
    pub(super) fn run(
        &self,
        executable: &Executable,
        arguments: &Arguments,
    ) -> Result<Option<Finished>, String> {
        if matches!(self.wanted, Err(Stop::OutOfSteps)) {
            return Ok(None);
        }
        // A gradient computes inner loops again, and the library is inlined.
        let got = executable.run(&self.dims, arguments, opaque_helper, 1000 * STEPS);
        let is_gradient = (self.variant.gradient.iter()).any(|it| std::ptr::eq(it, executable));
        let may_differ = self.inputs == Inputs::Awkward { reorders: true };
        match (got, &self.wanted) {
            (Ok(got), Ok(_)) => Ok(Some(got)),
            (Err(Stop::Fault(fault)), _) => Err(format!("in {}, {fault}", executable.name)),
            (Err(got), Err(wanted)) if got == *wanted => Ok(None),
            (Err(Stop::Failed { .. }), Err(_)) if is_gradient => Ok(None),
            (Ok(_) | Err(Stop::Failed { .. }), _) if may_differ => Ok(None),
            (got, wanted) => Err(format!(
                "{} stops with {:?}, but the front end's with {:?}",
                executable.name,
                got.err(),
                wanted.as_ref().err()
            )),
        }
    }

    /// Whether values stay small enough for a comparison within a tolerance.
    pub(super) fn is_modest(&self) -> bool {
        (self.wanted.as_ref()).is_ok_and(|wanted| wanted.peak <= MODEST)
    }

    pub(super) fn precision(&self) -> Precision {
        match std::ptr::eq(self.variant, self.widest) {
            true => Precision::Double,
            false => Precision::Single,
        }
    }

    /// A random direction in which the float inputs that `moves` selects can move.
    pub(super) fn direction(&self, rng: &mut Rng, moves: impl Fn(usize) -> bool) -> Numbers {
        let each = self.parameters.iter().enumerate().map(|(at, parameter)| {
            let is_free = parameter.is_input && scalar(parameter).is_float() && moves(at);
            let scalars = self.arguments[at].iter().flatten();
            Vec::from_iter(scalars.filter(|_| is_free).map(|_| modest(rng)))
        });
        each.collect()
    }

    /// All parameters after a run in `f64`, with the inputs moved by `step` times `direction`.
    pub(super) fn moved(&self, direction: &Numbers, step: f64) -> Option<Numbers> {
        let reference = &self.widest.reference;
        let parameters = reference.parameters(&self.dims);
        let mut arguments = self.arguments.clone();
        for (at, start) in numbers(&self.parameters, &arguments).iter().enumerate() {
            let ty = scalar(&parameters[at]);
            let floats = arguments[at].iter_mut().flatten().filter(|_| ty.is_float());
            for (index, bits) in floats.enumerate() {
                let speed = direction[at].get(index).unwrap_or(&0.0);
                *bits = ty.float_bits(start[index] + step * speed);
            }
        }
        let finished = reference.run(&self.dims, &arguments, opaque_helper, 2 * STEPS);
        Some(numbers(&parameters, &finished.ok()?.arguments))
    }
}

impl fmt::Display for Trial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = self.parameters.iter().zip(&self.arguments);
        let inputs = each.filter(|(parameter, _)| parameter.is_input);
        let shown = inputs.map(|(parameter, bits)| {
            let show = |bits: &u64| scalar(parameter).show([*bits, 0]);
            let values = bits.as_ref().map_or("None".to_owned(), |bits| {
                format!("[{}]", Vec::from_iter(bits.iter().map(show)).join(", "))
            });
            format!("{}: {} = {values}", parameter.name, parameter.scalar)
        });
        write!(f, "with {}", Vec::from_iter(shown).join(", "))
    }
}
