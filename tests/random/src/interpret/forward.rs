//! The final IR against the front end's.

use super::Tally;
use super::trial::{Inputs, Trial, numbers, sample, scalar};
use crate::is_close;
use fastrand::Rng;
use fused_kernel_compiler::testing::{Executable, Stop};

type Arguments<'a> = &'a [Option<Vec<u64>>];

pub(super) fn check(trial: &Trial<'_>, rng: &mut Rng, tally: &mut Tally) -> Result<(), String> {
    if let Err(Stop::Fault(fault)) = &trial.wanted {
        return Err(format!("in {}, {fault}", trial.variant.reference.name));
    }
    for executable in &trial.variant.forward {
        if let Some(got) = trial.run(executable, &trial.arguments)? {
            compare(trial, executable, &got.arguments, rng, tally)?;
        }
    }
    // It has no reference here, but must keep the IR's rules.
    for combiner in &trial.variant.combiner {
        let parameters = trial.parameters_of(combiner)?;
        let arguments = (parameters.iter()).map(|it| Some(sample(it, trial.inputs, 0, rng)));
        let outcome = combiner.run(
            &trial.dims,
            &arguments.collect(),
            |_, _| Vec::new(),
            100_000,
        );
        if let Err(Stop::Fault(fault)) = outcome {
            return Err(format!("in {}, {fault}", combiner.name));
        }
    }
    Ok(())
}

/// Compares what `executable` left in the kernel's parameters with what the front end's IR did.
pub(super) fn compare(
    trial: &Trial<'_>,
    executable: &Executable,
    got: Arguments<'_>,
    rng: &mut Rng,
    tally: &mut Tally,
) -> Result<(), String> {
    let Ok(wanted) = &trial.wanted else {
        return Ok(());
    };
    let may_differ = wanted.may_reorder || trial.variant.fast_math;
    let wanted = &wanted.arguments;
    let problem = match trial.inputs {
        Inputs::Awkward { reorders: true } if may_differ => Some(None),
        Inputs::Modest if may_differ => far_apart(trial, got, wanted)
            .map(|problem| (trial.is_modest() && !jumps(trial, rng)).then_some(problem)),
        _ => unequal(trial, got, wanted).map(Some),
    };
    match problem {
        None => tally.values += 1,
        Some(None) => tally.skipped += 1,
        Some(Some(problem)) => return Err(format!("in {}, {problem}", executable.name)),
    }
    Ok(())
}

/// Describes the first scalar whose bits differ. All NaNs are alike.
fn unequal(trial: &Trial<'_>, got: Arguments<'_>, wanted: Arguments<'_>) -> Option<String> {
    first_difference(trial, got, wanted, |ty, got, wanted| {
        ty.canonical([got, 0]) != ty.canonical([wanted, 0])
    })
}

/// Describes the first scalar that differs by more than rounding explains.
fn far_apart(trial: &Trial<'_>, got: Arguments<'_>, wanted: Arguments<'_>) -> Option<String> {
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
    got: Arguments<'_>,
    wanted: Arguments<'_>,
    differ: impl Fn(crate::Scalar, u64, u64) -> bool,
) -> Option<String> {
    let pairs = got.iter().zip(wanted);
    pairs.zip(&trial.parameters).find_map(|(pair, parameter)| {
        let (got, wanted) = (pair.0.as_ref()?, pair.1.as_ref()?);
        let at = (0..got.len()).find(|at| differ(scalar(parameter, *at), got[*at], wanted[*at]))?;
        let [got, wanted] = [got, wanted].map(|bits| scalar(parameter, at).show([bits[at], 0]));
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
