//! The calls of a differentiable kernel, against its plain function in `f64`: `map` against the
//! function itself, `reduce` against a fold of it, and each derivative against its finite differences.

use crate::argument::{Argument, elements, lay_out};
use crate::plain::PlainCall;
use crate::sizes::Sizes;
use crate::{Calls, Case, Reduction, Role, Scalar, Target};
use fastrand::Rng;
use fused_random::{Bits, Precision, Verdict, is_close, weighted_sum};
use std::hash::{Hash, Hasher};

/// The real numbers in each operand, with real and imaginary parts in turn.
type Numbers = Vec<Vec<f64>>;

pub(crate) struct SmoothTrial {
    case: &'static Case,
    shape: Vec<usize>,
    arguments: Vec<Argument>,
    /// For an input, a random direction in which its floats move; for an output, its cotangent.
    weights: Numbers,
    /// What the plain function leaves in each operand.
    wanted: Numbers,
    precision: Precision,
}

/// `types` are those of an element's scalars.
fn to_numbers(bits: &[Bits], types: &[Scalar]) -> Vec<f64> {
    let each = bits.iter().zip(types.iter().cycle());
    let words = each.flat_map(|(bits, ty)| bits[..ty.words()].iter().map(move |word| (*word, ty)));
    Vec::from_iter(words.map(|(word, ty)| ty.float(word).unwrap_or(word as f64)))
}

fn to_bits(numbers: &[f64], types: &[Scalar]) -> Vec<Bits> {
    let element = |(parts, ty): (&[f64], &Scalar)| {
        let word = |x: &f64| ty.float(0).map_or(*x as u64, |_| ty.float_bits(*x));
        [word(&parts[0]), parts.get(1).map_or(0, word)]
    };
    let elements = numbers.chunks(types[0].words()).zip(types.iter().cycle());
    elements.map(element).collect()
}

fn numbers_in(argument: &Argument) -> Vec<f64> {
    let bits = argument.before.as_deref().unwrap_or_default();
    to_numbers(bits, argument.operand.stored)
}

/// An argument of the same shape with these numbers.
fn holding(argument: &Argument, numbers: &[f64]) -> Argument {
    let before = argument.before.as_ref();
    Argument {
        before: before.map(|_| to_bits(numbers, argument.operand.stored)),
        ..argument.clone()
    }
}

impl SmoothTrial {
    /// `None` if the plain function fails, or its values are too large to compare.
    pub(crate) fn new(case: &'static Case, rng: &mut Rng) -> Option<Self> {
        let sizes = Sizes::modest(case, rng);
        // Long sums must stay modest.
        let size = if sizes.longest_row() > 8 { 0.4 } else { 1.2 };
        let modest = |rng: &mut Rng| size * (2.0 * rng.f64() - 1.0);
        let arguments = Vec::from_iter(case.operands.iter().map(|operand| {
            Argument::new(operand, &sizes, rng, |ty, rng| match ty.float(0) {
                Some(_) => to_bits(&[modest(rng), modest(rng)], &[ty])[0],
                None => ty.sample(rng, 0.0),
            })
        }));
        let weights = Vec::from_iter(arguments.iter().map(|argument| {
            let each = numbers_in(argument)
                .into_iter()
                .zip(argument.operand.stored_types());
            let weight =
                |(_, ty): (f64, Scalar)| ty.float(ty.float_bits(modest(rng))).unwrap_or(0.0);
            each.map(weight).collect()
        }));
        let is_f32 = (case.operands.iter()).any(|operand| operand.stored == [Scalar::F32]);
        let mut trial = Self {
            precision: if is_f32 {
                Precision::Single
            } else {
                Precision::Double
            },
            case,
            shape: sizes.shape,
            arguments,
            weights,
            wanted: Vec::new(),
        };
        trial.wanted = trial.plain(0.0, |_| true)?;
        // The cotangents of outputs that are not finite are zero, and so are a few others.
        for at in trial.positions(|role| role != Role::In) {
            for (cotangent, value) in trial.weights[at].iter_mut().zip(&trial.wanted[at]) {
                if !value.is_finite() || rng.u8(..10) == 0 {
                    *cotangent = 0.0;
                }
            }
        }
        let is_large = |x: &f64| x.is_finite() && x.abs() > 1e3;
        (!trial.wanted.iter().flatten().any(is_large)).then_some(trial)
    }

    fn positions(&self, test: impl Fn(Role) -> bool) -> Vec<usize> {
        let operands = self.case.operands;
        Vec::from_iter((0..operands.len()).filter(|at| test(operands[*at].role)))
    }

    /// All operands after the plain function, with the inputs that `moves` selects moved by `step` times their direction.
    fn plain(&self, step: f64, moves: impl Fn(usize) -> bool) -> Option<Numbers> {
        let operands = self.arguments.iter().enumerate().map(|(at, argument)| {
            let is_free = argument.operand.role == Role::In && moves(at);
            let starts = numbers_in(argument).into_iter().zip(&self.weights[at]);
            let moved =
                starts.map(|(start, speed)| if is_free { start + step * speed } else { start });
            let bits = to_bits(&Vec::from_iter(moved), argument.operand.scalars);
            argument.before.as_ref().map(|_| bits)
        });
        let mut plain = PlainCall::new(self.case, &self.shape, &self.arguments, operands.collect());
        (0..self.shape.iter().product()).try_for_each(|index| plain.run(index).ok())?;
        let each = self.case.operands.iter().enumerate();
        Some(Vec::from_iter(each.map(|(at, operand)| {
            to_numbers(&plain.operand(at).unwrap_or_default(), operand.scalars)
        })))
    }

    /// Checks each call, and gives the number of derivatives that were compared and not zero.
    /// `digest` takes in the results of `map`, which must be the same at every SIMD level.
    pub(crate) fn check(
        &self,
        target: &Target,
        rng: &mut Rng,
        digest: &mut impl Hasher,
    ) -> Result<usize, String> {
        let mut checks = || {
            let is_output = |at: usize| self.case.operands[at].role != Role::In;
            let got = call(target, &self.case.map, &self.arguments, is_output, rng)?;
            let numbers = got.iter().flatten().filter(|x| !x.is_nan());
            numbers.for_each(|x| x.to_bits().hash(digest));
            self.compare("map", &got, &self.wanted)?;
            if let Some((reduction, calls)) = &self.case.reduce {
                let (arguments, wanted) = self.reduced(*reduction);
                let got = call(target, calls, &arguments, is_output, rng)?;
                self.compare("reduce", &got, &wanted)?;
            }
            Ok(self.check_both_modes(target, rng)? + self.check_jacobian(target, rng)?)
        };
        checks().map_err(|problem: String| {
            let inputs = self.arguments.iter().map(|argument| {
                let values = argument.show(argument.before.as_deref().unwrap_or_default(), 0);
                let Argument { outer, core, .. } = argument;
                format!("{} {outer:?} {core:?} = {values}", argument.operand.name)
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
                let moved = self.plain(step, |_| true).unwrap_or_default().concat();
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
            Reduction::Xor => unreachable!("only integers are combined so"),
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

    /// The dot product of the weights and these values, over the inputs or over the outputs.
    fn weigh(&self, values: &[Vec<f64>], of_inputs: bool) -> f64 {
        let positions = self
            .positions(|role| (role == Role::In) == of_inputs)
            .into_iter();
        positions
            .map(|at| weighted_sum(&values[at], &self.weights[at]))
            .sum()
    }

    /// Compares a slope of the sum of the outputs times their cotangents, along the direction of
    /// the inputs that `moves` selects, with finite differences. Gives 1 if it is right and not zero.
    fn judge(&self, call: &str, got: f64, moves: impl Fn(usize) -> bool) -> Result<usize, String> {
        let loss =
            |step| (self.plain(step, &moves)).map_or(f64::NAN, |all| self.weigh(&all, false));
        match self.precision.judge(got, loss) {
            Verdict::Right => Ok(1),
            Verdict::Zero | Verdict::NotSmooth => Ok(0),
            Verdict::Wrong { wanted } => {
                Err(format!("after `{call}`, a slope is {got}, not {wanted}"))
            }
        }
    }

    /// That slope is the direction times the gradient, and also the cotangents times the outputs' tangents.
    fn check_both_modes(&self, target: &Target, rng: &mut Rng) -> Result<usize, String> {
        let count = self.arguments.len();
        let mut arguments = self.arguments.clone();
        let each = self.arguments.iter().zip(&self.weights);
        arguments.extend(each.map(|(argument, weights)| holding(argument, weights)));
        let is_input = |at: usize| self.case.operands[at % count].role == Role::In;
        let vjp = self.case.vjp.as_ref().expect("it is differentiable");
        let got = call(
            target,
            vjp,
            &arguments,
            |at| at >= count && is_input(at),
            rng,
        )?;
        let reverse = self.weigh(&got[count..], true);
        let compared = self.judge("vjp", reverse, |_| true)?;
        let Some(jvp) = &self.case.jvp else {
            return Ok(compared);
        };
        let got = call(target, jvp, &arguments, |at| !is_input(at), rng)?;
        self.compare("jvp", &got, &self.wanted)?;
        let forward = self.weigh(&got[count..], false);
        let is_finite = forward.is_finite() && reverse.is_finite();
        if self.precision == Precision::Double && is_finite && !is_close(forward, reverse, 1e-8) {
            return Err(format!(
                "a slope is {forward} by `jvp`, but {reverse} by `vjp`"
            ));
        }
        Ok(compared + self.judge("jvp", forward, |_| true)?)
    }

    /// For a kernel whose one output is a scalar.
    fn check_jacobian(&self, target: &Target, rng: &mut Rng) -> Result<usize, String> {
        let Some((listed, calls)) = &self.case.jacobian else {
            return Ok(0);
        };
        let (count, elements) = (self.arguments.len(), self.shape.iter().product());
        let mut arguments = self.arguments.clone();
        for input in listed.iter().map(|at| &self.arguments[*at]) {
            let len = input.span(&self.shape, 0).len() * elements;
            arguments.push(Argument {
                outer: self.shape.clone(),
                ..holding(input, &vec![7.0; len])
            });
        }
        let got = call(target, calls, &arguments, |at| at >= count - 1, rng)?;
        self.compare("jacobian", &got, &self.wanted)?;
        let tangent = |index| {
            let terms = listed.iter().zip(&got[count..]).map(|(at, derivatives)| {
                let direction = &self.weights[*at][self.arguments[*at].span(&self.shape, index)];
                weighted_sum(&derivatives[index * direction.len()..], direction)
            });
            terms.sum::<f64>()
        };
        let slope = weighted_sum(
            &Vec::from_iter((0..elements).map(tangent)),
            &self.weights[count - 1],
        );
        self.judge("jacobian", slope, |at| listed.contains(&at))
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
