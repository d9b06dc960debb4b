//! The calls of a differentiable kernel, against its plain function in `f64`: `map` against the
//! function itself, `reduce` against a fold of it, and `vjp` against its finite differences.

use crate::argument::{Argument, elements, lay_out};
use crate::{Calls, Case, Operand, Reduction, Role, Scalar, Target, Values, panics};
use fastrand::Rng;
use fused_random::{Bits, Precision, Verdict, is_close, weighted_sum};
use std::hash::{Hash, Hasher};

/// The real numbers in each operand, with real and imaginary parts in turn.
type Numbers = Vec<Vec<f64>>;

pub(crate) struct SmoothTrial {
    case: &'static Case,
    shape: Vec<usize>,
    /// An output's values are its cotangent.
    arguments: Vec<Argument>,
    /// A random direction in which the float inputs move.
    direction: Numbers,
    /// What the plain function leaves in each operand.
    wanted: Numbers,
    precision: Precision,
}

fn to_numbers(bits: &[Bits], ty: Scalar) -> Vec<f64> {
    let words = bits.iter().flat_map(|bits| &bits[..ty.words()]);
    Vec::from_iter(words.map(|&word| ty.float(word).unwrap_or(word as f64)))
}

fn to_bits(numbers: &[f64], ty: Scalar) -> Vec<Bits> {
    let word = |x: &f64| ty.float(0).map_or(*x as u64, |_| ty.float_bits(*x));
    let element = |parts: &[f64]| [word(&parts[0]), parts.get(1).map_or(0, word)];
    numbers.chunks(ty.words()).map(element).collect()
}

fn numbers_in(argument: &Argument) -> Vec<f64> {
    let bits = argument.before.as_deref().unwrap_or_default();
    to_numbers(bits, argument.operand.stored)
}

fn is_float(operand: &Operand) -> bool {
    operand.stored.float(0).is_some()
}

impl SmoothTrial {
    /// `None` if the plain function fails, or its values are too large to compare.
    pub(crate) fn new(case: &'static Case, rng: &mut Rng) -> Option<Self> {
        let longest = if case.degree < 3 { 40 } else { 12 };
        let dims = [(); 2].map(|()| rng.usize(1..=8).max(rng.usize(..2) * rng.usize(..longest)));
        let work = dims[0].max(dims[1]).pow(case.degree);
        let elements = rng.usize(1..=(400 / work).clamp(2, 40));
        let shape = [&[elements][..], &[elements.div_ceil(2), 2]][rng.usize(..2)].to_vec();
        // Long sums must stay modest.
        let size = if dims[0].max(dims[1]) > 8 { 0.4 } else { 1.2 };
        let modest = |rng: &mut Rng| size * (2.0 * rng.f64() - 1.0);
        let arguments = Vec::from_iter(case.operands.iter().map(|operand| {
            Argument::new(operand, &shape, dims, rng, |rng| match is_float(operand) {
                true => to_bits(&[modest(rng), modest(rng)], operand.stored)[0],
                false => [rng.u64(..12), 0],
            })
        }));
        let direction = Vec::from_iter(arguments.iter().map(|argument| {
            let moves = argument.operand.role == Role::In && is_float(argument.operand);
            let speed = |_| if moves { modest(rng) } else { 0.0 };
            numbers_in(argument).into_iter().map(speed).collect()
        }));
        let is_f32 = (case.operands.iter()).any(|operand| operand.stored == Scalar::F32);
        let mut trial = Self {
            precision: if is_f32 {
                Precision::Single
            } else {
                Precision::Double
            },
            case,
            shape,
            arguments,
            direction,
            wanted: Vec::new(),
        };
        trial.wanted = trial.plain(0.0)?;
        trial.zero_some_cotangents(rng);
        let is_large = |x: &f64| x.is_finite() && x.abs() > 1e3;
        (!trial.wanted.iter().flatten().any(is_large)).then_some(trial)
    }

    /// Zeroes the cotangents of outputs that are not finite, and a few others.
    fn zero_some_cotangents(&mut self, rng: &mut Rng) {
        for (argument, values) in self.arguments.iter_mut().zip(&self.wanted) {
            if argument.operand.role == Role::Out {
                let mut cotangents = numbers_in(argument);
                for (cotangent, value) in cotangents.iter_mut().zip(values) {
                    if !value.is_finite() || rng.u8(..10) == 0 || !is_float(argument.operand) {
                        *cotangent = 0.0;
                    }
                }
                argument.before = Some(to_bits(&cotangents, argument.operand.stored));
            }
        }
    }

    /// All operands after the plain function, with the inputs moved by `step` times the direction.
    fn plain(&self, step: f64) -> Option<Numbers> {
        let each = self.arguments.iter().zip(&self.direction);
        let mut operands = Vec::from_iter(each.map(|(argument, direction)| {
            let starts = numbers_in(argument).into_iter().zip(direction);
            let moved = starts.map(|(start, speed)| match argument.operand.role {
                Role::Out => 0.0,
                _ => start + step * speed,
            });
            to_bits(&Vec::from_iter(moved), argument.operand.scalar)
        }));
        for index in 0..self.shape.iter().product() {
            let each = self.arguments.iter().zip(&operands);
            let mut values = Vec::from_iter(each.map(|(argument, bits)| {
                Values {
                    bits: (argument.before.as_ref())
                        .map(|_| bits[argument.span(&self.shape, index)].to_vec()),
                    core: argument.core.clone(),
                }
            }));
            panics::line_of(|| (self.case.plain)(&mut values, index as u64)).ok()?;
            for ((argument, bits), values) in self.arguments.iter().zip(&mut operands).zip(values) {
                if let Some(values) = values.bits {
                    bits[argument.span(&self.shape, index)].copy_from_slice(&values);
                }
            }
        }
        let each = operands.iter().zip(self.case.operands);
        Some(Vec::from_iter(
            each.map(|(bits, operand)| to_numbers(bits, operand.scalar)),
        ))
    }

    /// Checks each call, and gives the number of gradients that were compared and not zero.
    /// `digest` takes in the results of `map`, which must be the same at every SIMD level.
    pub(crate) fn check(
        &self,
        target: &Target,
        rng: &mut Rng,
        digest: &mut impl Hasher,
    ) -> Result<usize, String> {
        let mut checks = || {
            let is_output = |at: usize| self.case.operands[at].role == Role::Out;
            let got = call(target, &self.case.map, &self.arguments, is_output, rng)?;
            let numbers = got.iter().flatten().filter(|x| !x.is_nan());
            numbers.for_each(|x| x.to_bits().hash(digest));
            self.compare("map", &got, &self.wanted)?;
            if let Some((reduction, calls)) = &self.case.reduce {
                let (arguments, wanted) = self.reduced(*reduction);
                let got = call(target, calls, &arguments, is_output, rng)?;
                self.compare("reduce", &got, &wanted)?;
            }
            self.check_gradient(target, rng)
        };
        checks().map_err(|problem| {
            let inputs = self.arguments.iter().map(|argument| {
                let values = argument.show(argument.before.as_deref().unwrap_or_default());
                format!("{} {:?} = {values}", argument.operand.name, argument.outer)
            });
            format!("{problem}; {}", Vec::from_iter(inputs).join(", "))
        })
    }

    fn compare(&self, call: &str, got: &Numbers, wanted: &Numbers) -> Result<(), String> {
        let is_f32 = self.precision == Precision::Single;
        // In `f32` this also covers the bounds of `fast_math`.
        let tolerance = if is_f32 { 1e-3 } else { 1e-9 };
        let differ = |got: &f64, wanted: &f64| !is_close(*got, *wanted, tolerance);
        // Rounding to `f32` can cross a jump that is very near.
        let is_near_jump = || {
            [1e-5, -1e-5].into_iter().any(|step| {
                let moved = self.plain(step).unwrap_or_default().concat();
                (moved.iter().zip(&self.wanted.concat())).any(|(a, b)| differ(a, b))
            })
        };
        for ((operand, got), wanted) in self.case.operands.iter().zip(got).zip(wanted) {
            let at = got.iter().zip(wanted).position(|(a, b)| differ(a, b));
            if let Some(at) = at.filter(|_| !(is_f32 && is_near_jump())) {
                let (name, got, wanted) = (operand.name, got[at], wanted[at]);
                return Err(format!(
                    "after `{call}`, number {at} of `{name}` is {got}, not {wanted}"
                ));
            }
        }
        Ok(())
    }

    /// The arguments and the results of a reduction over the first axis.
    fn reduced(&self, reduction: Reduction) -> (Vec<Argument>, Numbers) {
        let combine = |a: f64, b: f64| match reduction {
            _ if a.is_nan() || b.is_nan() => f64::NAN,
            Reduction::Sum => a + b,
            Reduction::Min => a.min(b),
            Reduction::Max => a.max(b),
        };
        let (mut arguments, mut wanted) = (self.arguments.clone(), self.wanted.clone());
        for (argument, wanted) in arguments.iter_mut().zip(&mut wanted) {
            if argument.operand.role == Role::Out {
                let kept = wanted.len() / argument.outer.remove(0);
                let fold = |at| wanted[at..].iter().step_by(kept).copied().reduce(combine);
                *wanted = (0..kept).filter_map(fold).collect();
                argument.before = Some(to_bits(&vec![7.0; kept], argument.operand.stored));
            }
        }
        (arguments, wanted)
    }

    /// The slope of the sum of the outputs times their cotangents, along the direction, must be the
    /// dot product of the direction and the gradient.
    fn check_gradient(&self, target: &Target, rng: &mut Rng) -> Result<usize, String> {
        let count = self.arguments.len();
        let inputs =
            Vec::from_iter((0..count).filter(|at| self.case.operands[*at].role == Role::In));
        let mut arguments = self.arguments.clone();
        arguments.extend(inputs.iter().map(|at| self.arguments[*at].clone()));
        let calls = self.case.vjp.as_ref().expect("it is differentiable");
        let gradients = call(target, calls, &arguments, |at| at >= count, rng)?;
        let each = gradients[count..].iter().zip(&inputs);
        let terms = each.map(|(gradient, at)| weighted_sum(gradient, &self.direction[*at]));
        let got: f64 = terms.sum();

        let loss = |step| {
            let Some(operands) = self.plain(step) else {
                return f64::NAN;
            };
            let each = operands.iter().zip(&self.arguments);
            let outputs = each.filter(|(_, argument)| argument.operand.role == Role::Out);
            let terms = outputs.map(|(values, output)| weighted_sum(values, &numbers_in(output)));
            terms.sum()
        };
        match self.precision.judge(got, loss) {
            Verdict::Right => Ok(1),
            Verdict::Zero | Verdict::NotSmooth => Ok(0),
            Verdict::Wrong { wanted } => {
                Err(format!("after `vjp`, a slope is {got}, not {wanted}"))
            }
        }
    }
}

/// Makes a call on a random layout, and gives what it leaves in the arguments that it may write.
fn call(
    target: &Target,
    calls: &Calls,
    arguments: &[Argument],
    may_write: impl Fn(usize) -> bool,
    rng: &mut Rng,
) -> Result<Numbers, String> {
    let mut arrays = lay_out(arguments, rng, &target.stream);
    (target.call(calls, &mut arrays)).map_err(|error| error.to_string())?;
    let each = arguments.iter().zip(&arrays).enumerate();
    let results = each.map(|(at, (Argument { operand, .. }, array))| {
        let bits = elements(array, operand.name, may_write(at))?.filter(|_| may_write(at));
        Ok(to_numbers(&bits.unwrap_or_default(), operand.stored))
    });
    results.collect()
}
