//! The final IR against the front end's.

use super::Tally;
use super::trial::{Inputs, Trial, numbers, scalar};
use crate::is_close;
use fastrand::Rng;
use fused_kernel_compiler::testing::{Finished, Stop};

pub(super) fn check(trial: &Trial<'_>, rng: &mut Rng, tally: &mut Tally) -> Result<(), String> {
    if let Err(Stop::Fault(fault)) = &trial.wanted {
        return Err(format!("in {}, {fault}", trial.variant.reference.name));
    }
    for executable in &trial.variant.forward {
        let (Some(got), Ok(wanted)) = (trial.run(executable, &trial.arguments)?, &trial.wanted)
        else {
            continue;
        };
        let may_differ = wanted.may_reorder || trial.variant.fast_math;
        let problem = match trial.inputs {
            Inputs::Awkward { reorders: true } if may_differ => Some(None),
            Inputs::Modest if may_differ => far_apart(trial, &got, wanted)
                .map(|problem| (trial.is_modest() && !jumps(trial, rng)).then_some(problem)),
            _ => unequal(trial, &got, wanted).map(Some),
        };
        match problem {
            None => tally.values += 1,
            Some(None) => tally.skipped += 1,
            Some(Some(problem)) => return Err(format!("in {}, {problem}", executable.name)),
        }
    }
    Ok(())
}

/// Describes the first scalar whose bits differ. All NaNs are alike.
fn unequal(trial: &Trial<'_>, got: &Finished, wanted: &Finished) -> Option<String> {
    first_difference(trial, got, wanted, |ty, got, wanted| {
        ty.canonical([got, 0]) != ty.canonical([wanted, 0])
    })
}

/// Describes the first scalar that differs by more than rounding explains.
fn far_apart(trial: &Trial<'_>, got: &Finished, wanted: &Finished) -> Option<String> {
    let tolerance = trial.precision().tolerance();
    first_difference(trial, got, wanted, |ty, got, wanted| {
        match ty.float(got).zip(ty.float(wanted)) {
            Some((got, wanted)) => !is_close(got, wanted, tolerance),
            None => got != wanted,
        }
    })
}

fn first_difference(
    trial: &Trial<'_>,
    got: &Finished,
    wanted: &Finished,
    differ: impl Fn(crate::Scalar, u64, u64) -> bool,
) -> Option<String> {
    let pairs = got.arguments.iter().zip(&wanted.arguments);
    pairs.zip(&trial.parameters).find_map(|(pair, parameter)| {
        let (got, wanted, ty) = (pair.0.as_ref()?, pair.1.as_ref()?, scalar(parameter));
        let at = (0..got.len()).find(|at| differ(ty, got[*at], wanted[*at]))?;
        let [got, wanted] = [got, wanted].map(|bits| ty.show([bits[at], 0]));
        let name = &parameter.name;
        Some(format!("scalar {at} of `{name}` is {got}, not {wanted}"))
    })
}

/// Whether a tiny change of the inputs changes a result by more than the tolerance. Rounding can
/// then do so too.
fn jumps(trial: &Trial<'_>, rng: &mut Rng) -> bool {
    let Ok(wanted) = &trial.wanted else {
        return false;
    };
    let wanted = numbers(&trial.parameters, &wanted.arguments).concat();
    let (tolerance, step) = (
        trial.precision().tolerance(),
        trial.precision().nudge() / 10.0,
    );
    let direction = trial.direction(rng, |_| true);
    [step, -step].into_iter().any(|step| {
        trial.moved(&direction, step).is_none_or(|moved| {
            let mut pairs = moved.concat().into_iter().zip(&wanted);
            pairs.any(|(moved, wanted)| !is_close(moved, *wanted, tolerance))
        })
    })
}
