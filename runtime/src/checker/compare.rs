//! Compares one output with the plain function's, scalar by scalar.

use super::elements::{Scalar, Snapshot};
use super::replay::Replay;
use crate::abi::{Reducer, Role};

/// The default tolerance, in ULP: for `f32` and `f64`, and for 16-bit floats.
const DEFAULT_ULPS: [u64; 2] = [64, 2];

pub(super) enum Tolerance {
    Default,
    Ulps(u64),
    Custom(Box<dyn Fn(f64, f64) -> bool + Send + Sync>),
}

/// How badly a scalar differs: whether it is refused, and its distance in ULP.
pub(super) type Badness = (bool, u64);

pub(super) struct Comparison<'c> {
    pub(super) tolerance: &'c Tolerance,
    /// Whether the back end may keep any one of several stores to a place.
    pub(super) is_unordered: bool,
}

impl Comparison<'_> {
    /// The worst scalar of the output at `position`, if that has any.
    pub(super) fn worst(
        &self,
        replay: &Replay<'_, '_, '_>,
        position: usize,
        [found, expected]: [&Snapshot; 2],
    ) -> Option<(Badness, usize)> {
        let fields = expected.fields();
        let typical = Vec::from_iter((0..fields).map(|field| {
            match self.tolerance {
                Tolerance::Default => median_size(
                    (field..expected.len())
                        .step_by(fields)
                        .map(|at| expected.scalar(at)),
                ),
                _ => 0.0,
            }
        }));
        let agrees = |at: usize, other| {
            (self.tolerance).allows(found.scalar(at), other, typical[at % fields])
        };
        let mut refused =
            Vec::from_iter((0..found.len()).filter(|&at| !agrees(at, expected.scalar(at))));
        let operand = &replay.call.kernel.operands[position];
        let excused = match (operand.role, self.tolerance) {
            (Role::Shared(None), _) if self.is_unordered => {
                Some(replay.are_stored(position, (found, &refused), agrees))
            }
            (Role::Shared(Some(Reducer::Add)), Tolerance::Default) if operand.dtype.is_float() => {
                Some(replay.are_sums(position, (found, &refused), DEFAULT_ULPS[0] as f64))
            }
            _ => None,
        };
        if let Some(excused) = excused {
            let unexplained = refused
                .iter()
                .zip(excused)
                .filter(|(_, is_excused)| !is_excused);
            refused = unexplained.map(|(at, _)| *at).collect();
        }
        let badness = |at: usize| {
            let distance = found.scalar(at).distance(expected.scalar(at));
            ((refused.binary_search(&at).is_ok(), distance), at)
        };
        // Of equals, the first is reported.
        (0..found.len())
            .rev()
            .map(badness)
            .max_by_key(|(badness, _)| *badness)
    }
}

fn median_size(values: impl Iterator<Item = Scalar>) -> f64 {
    let sizes = values.map(|value| value.to_f64().abs());
    let mut sizes = Vec::from_iter(sizes.filter(|size| size.is_finite() && *size != 0.0));
    let Some(last) = sizes.len().checked_sub(1) else {
        return 0.0;
    };
    *sizes.select_nth_unstable_by(last / 2, f64::total_cmp).1
}

impl Tolerance {
    fn allows(&self, found: Scalar, expected: Scalar, typical: f64) -> bool {
        let distance = found.distance(expected);
        let Some(epsilon) = found.epsilon().filter(|_| distance != 0) else {
            return distance == 0;
        };
        match self {
            Self::Default => {
                let ulps = DEFAULT_ULPS[usize::from(found.dtype().is_half())];
                distance <= ulps
                    || (found.to_f64() - expected.to_f64()).abs() <= ulps as f64 * epsilon * typical
            }
            Self::Ulps(ulps) => distance <= *ulps,
            Self::Custom(agree) => agree(found.to_f64(), expected.to_f64()),
        }
    }
}
