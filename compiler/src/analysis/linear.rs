//! Induction analysis: the indices that change by a fixed step from one iteration of a loop to the next.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::memory::loop_variant;
use crate::ir::{Function, Inst, InstKind, Op, Scalar, Value};

/// With no larger step, a `usize` cannot go all the way round in [`MOST_ITERATIONS`].
const LARGEST_STEP: i128 = 1 << 12;
pub(crate) const MOST_ITERATIONS: i128 = 1 << 48;

/// A `usize` that is `step * the loop's index + each term * its factor + constant`, wrapped.
#[derive(Clone, Default)]
pub(crate) struct Linear {
    pub(crate) step: i128,
    /// Values that the loop does not change.
    pub(crate) terms: BTreeMap<Value, i128>,
    pub(crate) constant: i128,
}

impl Linear {
    fn plus(mut self, other: &Self, factor: i128) -> Option<Self> {
        self.step += other.step * factor;
        self.constant = self
            .constant
            .checked_add(other.constant.checked_mul(factor)?)?;
        for (term, own) in &other.terms {
            let known = self.terms.entry(*term).or_default();
            *known = known.checked_add(own.checked_mul(factor)?)?;
        }
        (self.step.abs() <= LARGEST_STEP).then_some(self)
    }
}

/// The linear values of one loop.
pub(crate) struct Induction<'f> {
    pub(crate) definitions: HashMap<Value, &'f Inst>,
    variant: HashSet<Value>,
    linear: HashMap<Value, Linear>,
    literals: &'f [Option<u64>],
}

impl<'f> Induction<'f> {
    pub(crate) fn of(function: &Function, of: &'f Inst, literals: &'f [Option<u64>]) -> Self {
        let index = Linear {
            step: 1,
            ..Linear::default()
        };
        let mut this = Self {
            definitions: HashMap::new(),
            variant: loop_variant(of),
            linear: of
                .loop_index()
                .map(|own| (own, index))
                .into_iter()
                .collect(),
            literals,
        };
        for inst in of.blocks().flat_map(|body| body.flatten()) {
            this.definitions
                .extend(inst.results.iter().map(|result| (*result, inst)));
            if let (InstKind::Op(op), &[a, b]) = (&inst.kind, &inst.args[..])
                && function.ty(inst.results[0]) == Scalar::Usize
                && let Some(linear) = this.operation(*op, a, b)
            {
                this.linear.insert(inst.results[0], linear);
            }
        }
        this
    }

    fn operation(&self, op: Op, a: Value, b: Value) -> Option<Linear> {
        let (first, second) = (self.linear(a)?, self.linear(b)?);
        match op {
            Op::Add => first.plus(&second, 1),
            Op::Sub => first.plus(&second, -1),
            Op::Mul => Linear::default().plus(&first, self.literal(b)?),
            _ => None,
        }
    }

    fn literal(&self, value: Value) -> Option<i128> {
        Some(Scalar::I64.integer((*self.literals.get(value.index())?)?))
    }

    pub(crate) fn is_invariant(&self, value: Value) -> bool {
        !self.variant.contains(&value)
    }

    /// The form of a `usize`, if it is linear. An invariant one has a step of 0.
    pub(crate) fn linear(&self, value: Value) -> Option<Linear> {
        let invariant = || match self.literal(value) {
            Some(constant) => Linear {
                constant,
                ..Linear::default()
            },
            None => Linear {
                terms: [(value, 1)].into(),
                ..Linear::default()
            },
        };
        let known = self.linear.get(&value).cloned();
        known.or_else(|| self.is_invariant(value).then(invariant))
    }
}
