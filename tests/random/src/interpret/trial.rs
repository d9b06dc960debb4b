//! One set of random arguments, and what the front end's IR makes of them.

use crate::differentiable::opaque_helper;
use crate::generate::commas;
use crate::{Precision, Scalar};
use fastrand::Rng;
use fused_kernel_compiler::testing::{Arguments, Executable, Finished, Parameter, Stop, Variant};
use std::fmt;
use std::ops::Range;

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
    pub(super) inputs: Inputs,
    pub(super) dims: Vec<usize>,
    pub(super) parameters: Vec<Parameter>,
    pub(super) arguments: Arguments,
    pub(super) wanted: Result<Finished, Stop>,
}

/// A number for each scalar of each parameter. Those of an absent parameter are empty.
pub(super) type Numbers = Vec<Vec<f64>>;

/// The type of the parameter's scalar at this position.
pub(super) fn scalar(parameter: &Parameter, at: usize) -> Scalar {
    let name = parameter.scalars[at % parameter.scalars.len()];
    Scalar::from_name(name).expect("the compiler has the same types")
}

pub(super) fn has_floats(parameter: &Parameter) -> bool {
    (0..parameter.scalars.len()).any(|at| scalar(parameter, at).float(0).is_some())
}

/// The nearest float of this type. Zero for other types, which have no derivative.
pub(super) fn rounded(x: f64, ty: Scalar) -> f64 {
    ty.float(ty.float_bits(x)).unwrap_or(0.0)
}

/// A tangent or a cotangent of the parameter.
pub(super) fn to_bits(parameter: &Parameter, numbers: &[f64]) -> Vec<u64> {
    let one = |(at, x): (usize, &f64)| match scalar(parameter, at) {
        ty if ty.float(0).is_some() => ty.float_bits(*x),
        _ => (parameter.record_zero.as_ref()).map_or(0, |zero| zero[at % zero.len()]),
    };
    numbers.iter().enumerate().map(one).collect()
}

pub(super) fn modest(rng: &mut Rng) -> f64 {
    rng.f64() * 2.4 - 1.2
}

/// The arguments as numbers, of which integers are rounded.
pub(super) fn numbers(parameters: &[Parameter], arguments: &Arguments) -> Numbers {
    let each = parameters.iter().zip(arguments).map(|(parameter, bits)| {
        let number = |(at, bits): (usize, &u64)| {
            let ty = scalar(parameter, at);
            ty.float(*bits).unwrap_or_else(|| ty.integer(*bits) as f64)
        };
        bits.iter().flatten().enumerate().map(number).collect()
    });
    each.collect()
}

/// The parameter's scalars in the trial with this number. Later trials have wilder values.
pub(super) fn sample(
    parameter: &Parameter,
    inputs: Inputs,
    number: usize,
    rng: &mut Rng,
) -> Vec<u64> {
    let wildness = [0.0, 0.05, 0.3, 0.9][number % 4];
    let mut one = |at: usize| match (scalar(parameter, at), &parameter.record_zero) {
        (ty, _) if inputs == Inputs::Modest && ty.float(0).is_some() => ty.float_bits(modest(rng)),
        // Small whole numbers have the same sum in any order.
        (ty, _) if parameter.is_summed && ty.is_float() => ty.float_bits(rng.i8(-9..9).into()),
        (Scalar::Bool, _) => rng.bool().into(),
        // The field may be an enum, of which only the first two variants are likely to exist.
        (ty, Some(zero)) if ty.is_int() => zero[at % zero.len()] + rng.u64(..2),
        (_, _) if inputs == Inputs::Modest && number == 0 => rng.u64(..4),
        (ty, _) => ty.sample(rng, wildness)[0],
    };
    let mut bits = Vec::from_iter((0..parameter.len).map(&mut one));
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
    /// The first trial has rows of a useful length and every optional argument. With modest inputs it
    /// also looks for lengths at which the kernel does not fail. `None` if the lengths make the call an error.
    pub(super) fn new(
        variant: &'a Variant,
        inputs: Inputs,
        number: usize,
        rng: &mut Rng,
    ) -> Option<Self> {
        let mut with = |lengths| Self::with_lengths(variant, inputs, number, lengths, rng);
        // A stencil needs longer axes to have an interior.
        let is_small_stencil = || {
            let parameters = variant
                .reference
                .parameters(&vec![32; variant.reference.dims()]);
            let parameters = parameters.unwrap_or_default();
            parameters.iter().any(|it| it.is_index) && parameters.iter().all(|it| it.len < 5000)
        };
        let mut trial = with(match number {
            0 => 4..7,
            1 | 2 if inputs != Inputs::Modest && is_small_stencil() => 20..32,
            _ => 0..8,
        });
        for lengths in [8..9, 16..17] {
            let fails = trial.as_ref().is_none_or(|it| it.wanted.is_err());
            if fails && number == 0 && inputs == Inputs::Modest {
                trial = with(lengths);
            }
        }
        trial
    }

    fn with_lengths(
        variant: &'a Variant,
        inputs: Inputs,
        number: usize,
        lengths: Range<usize>,
        rng: &mut Rng,
    ) -> Option<Self> {
        let reference = &variant.reference;
        let dims = Vec::from_iter((0..reference.dims()).map(|_| rng.usize(lengths.clone())));
        let parameters = reference.parameters(&dims)?;
        let arguments = Vec::from_iter(parameters.iter().map(|parameter| {
            let is_present = number == 0 || !parameter.is_optional || rng.u8(..3) > 0;
            let coordinates = (0..parameter.len).map(|_| match number {
                0 => rng.u64(1..3),
                _ => rng.u64(..lengths.end as u64 * 3 / 4),
            });
            match parameter.is_index {
                true => Some(coordinates.collect()),
                false => is_present.then(|| sample(parameter, inputs, number, rng)),
            }
        }));
        Some(Self {
            wanted: reference.run(&dims, &arguments, opaque_helper, STEPS),
            variant,
            inputs,
            dims,
            parameters,
            arguments,
        })
    }

    pub(super) fn parameters_of(&self, executable: &Executable) -> Result<Vec<Parameter>, String> {
        let invalid = || {
            format!(
                "in {}, the length of a dimension overflows",
                executable.name
            )
        };
        executable.parameters(&self.dims).ok_or_else(invalid)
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
            (Err(Stop::NotInterior), _) => Ok(None),
            (Err(Stop::Fault(fault)), _) => Err(format!("in {}, {fault}", executable.name)),
            (Err(got), Err(wanted)) if got == *wanted => Ok(None),
            (Err(Stop::Failed { .. }), Err(_)) if is_gradient => Ok(None),
            (Ok(_), Err(Stop::Failed { .. })) if is_gradient && self.has_unpassed_output() => {
                Ok(None)
            }
            (Ok(_) | Err(Stop::Failed { .. }), _) if may_differ => Ok(None),
            (got, wanted) => Err(format!(
                "{} stops with {:?}, but the front end's with {:?}",
                executable.name,
                got.err(),
                wanted.as_ref().err()
            )),
        }
    }

    /// Whether a shared output has no cotangent, so that the gradient cannot check indices into it.
    fn has_unpassed_output(&self) -> bool {
        (self.parameters.iter()).any(|it| it.is_shared && !has_floats(it))
    }

    /// Whether values stay small enough for a comparison within a tolerance.
    pub(super) fn is_modest(&self) -> bool {
        (self.wanted.as_ref()).is_ok_and(|wanted| wanted.peak <= MODEST)
    }

    pub(super) fn precision(&self) -> Precision {
        match self.variant.has_narrow_floats {
            true => Precision::Single,
            false => Precision::Double,
        }
    }

    /// A random direction in which the float inputs that `moves` selects can move.
    pub(super) fn direction(&self, rng: &mut Rng, moves: impl Fn(usize) -> bool) -> Numbers {
        let each = self.parameters.iter().enumerate().map(|(at, parameter)| {
            let is_free = parameter.is_input && has_floats(parameter) && moves(at);
            let len = self.arguments[at].as_ref().map_or(0, Vec::len);
            let speed = |at| rounded(modest(rng), scalar(parameter, at));
            Vec::from_iter((0..len).filter(|_| is_free).map(speed))
        });
        each.collect()
    }

    /// All parameters after a run in `f64`, with the inputs moved by `step` times `direction`.
    pub(super) fn moved(&self, direction: &Numbers, step: f64) -> Option<Numbers> {
        let reference = &self.variant.widened;
        let parameters = reference.parameters(&self.dims)?;
        let mut arguments = self.arguments.clone();
        for (at, start) in numbers(&self.parameters, &arguments).iter().enumerate() {
            for (index, bits) in arguments[at].iter_mut().flatten().enumerate() {
                if scalar(&parameters[at], index).is_float() {
                    let speed = direction[at].get(index).unwrap_or(&0.0);
                    *bits = (start[index] + step * speed).to_bits();
                }
            }
        }
        let finished = reference.run(&self.dims, &arguments, opaque_helper, 2 * STEPS);
        Some(numbers(&parameters, &finished.ok()?.arguments))
    }
}

impl fmt::Display for Trial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = self.parameters.iter().zip(&self.arguments);
        let inputs = each.filter(|(parameter, _)| parameter.is_input || parameter.is_shared);
        let shown = inputs.map(|(parameter, bits)| {
            let show = |(at, bits): (usize, &u64)| scalar(parameter, at).show([*bits, 0]);
            let values = bits.as_ref().map_or("None".to_owned(), |bits| {
                format!("[{}]", commas(bits.iter().enumerate().map(show)))
            });
            format!(
                "{}: {} = {values}",
                parameter.name,
                commas(&parameter.scalars)
            )
        });
        write!(f, "with lengths {:?}, {}", self.dims, commas(shown))
    }
}
