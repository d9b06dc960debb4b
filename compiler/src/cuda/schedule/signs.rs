//! Finds the floats that are never positive, because they follow from a term less the maximum of all the terms.
//!
//! The exponential of such a difference cannot overflow, which saves a quarter of its instructions.

use std::collections::{BTreeSet, HashSet};

use super::loops::{reductions, vector_loop};
use super::numbering::Numbering;
use crate::ir::{Function, Inst, InstKind, Op, Reducer, Scalar, Value};

pub(super) type Definitions<'f> = [Option<&'f Inst>];

/// The arguments of the operation that gives the value, if that is `op`.
pub(super) fn arguments<'f>(
    definitions: &Definitions<'f>,
    value: Value,
    op: Op,
) -> Option<&'f [Value]> {
    let inst = definitions[value.index()]?;
    matches!(inst.kind, InstKind::Op(own) if own == op).then_some(&inst.args)
}

/// A loop's maximum of the terms, if `bound` is certainly no less than that.
pub(super) fn maximum_below(
    definitions: &Definitions,
    numbering: &Numbering,
    term: Value,
    bound: Value,
) -> Option<Value> {
    let args = |value, op| arguments(definitions, value, op);
    let candidates = match (args(bound, Op::Select), args(bound, Op::Max)) {
        (Some(&[test, greater, other]), _) if args(test, Op::Lt) == Some(&[other, greater]) => {
            vec![greater]
        }
        (_, Some(both)) => both.to_vec(),
        _ => vec![bound],
    };
    candidates.into_iter().find(|&total| {
        let found = definitions[total.index()].and_then(|inst| Some((inst, vector_loop(inst)?)));
        let mut totals = found
            .into_iter()
            .flat_map(|(inst, parallel)| reductions(parallel).zip(&inst.results));
        totals.any(|((how, earlier), &result)| {
            (how, result) == (Reducer::Max, total) && numbering.are_equal(earlier, term)
        })
    })
}

/// What follows from the signs, in every iteration that has an element.
#[derive(Default)]
pub(in crate::cuda) struct Signs {
    /// The comparisons that never hold.
    pub(in crate::cuda) false_tests: BTreeSet<Value>,
    /// The results of [`Op::Scale`] by a power that is at most 1.
    pub(in crate::cuda) scaled_down: BTreeSet<Value>,
}

impl Signs {
    pub(super) fn of(function: &Function, numbering: &Numbering) -> Self {
        let (definitions, literals) = (function.definitions(), function.literals());
        let literal =
            |value: Value| literals[value.index()].map(|bits| f32::from_bits(bits as u32));
        // Each of these is negative, zero or NaN.
        let (mut this, mut nonpositive) = (Self::default(), HashSet::new());
        function.body.walk(&mut |inst| {
            let (InstKind::Op(op), Some(&last)) = (&inst.kind, inst.args.last()) else {
                return;
            };
            if function.ty(last) != Scalar::F32 {
                return;
            }
            let holds = |value: Value| nonpositive.contains(&value) || literal(value).is_some_and(|it| it <= 0.0);
            let is_positive = |value: Value| literal(value).is_some_and(|it| it > 0.0);
            let result = inst.results[0];
            let follows = match (op, &inst.args[..]) {
                // The second pattern rounds a product to a whole number.
                (Op::Sub, &[a, b]) => {
                    maximum_below(&definitions, numbering, a, b).is_some()
                        || matches!(arguments(&definitions, a, Op::MulAdd), Some(&[x, y, c]) if c == b && holds(x) && is_positive(y))
                }
                (Op::Mul, &[a, b]) => holds(a) && is_positive(b) || holds(b) && is_positive(a),
                (Op::Select, &[test, a, b]) => (holds(a) || this.false_tests.contains(&test)) && holds(b),
                (Op::Lt, &[a, b]) if is_positive(a) && holds(b) => { this.false_tests.insert(result); false }
                (Op::Scale, &[_, power]) if holds(power) => { this.scaled_down.insert(result); false }
                _ => false,
            };
            nonpositive.extend(follows.then_some(result));
        });
        this
    }
}
