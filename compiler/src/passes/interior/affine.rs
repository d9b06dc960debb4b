//! Integers as sums of the position, loop indices and values that are the same along a line.

use std::collections::{BTreeMap, BTreeSet};

use crate::ir::{Scalar, Value};

/// The largest size of a term, which the bounds test, and of a constant. With the next two limits it keeps
/// every sum far below 2^63.
pub(super) const LARGEST_TERM: i128 = 1 << 40;
const LARGEST_FACTOR: i128 = 1 << 12;
const MOST_TERMS: usize = 8;

/// `position * the position + each term * its factor + constant`, in unbounded integers. A term of 64 bits
/// counts as signed.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sum {
    pub(super) position: i128,
    pub(super) terms: BTreeMap<Value, i128>,
    pub(super) constant: i128,
}

impl Sum {
    pub(super) fn constant(constant: i128) -> Self {
        Self {
            constant,
            ..Self::default()
        }
    }

    pub(super) fn term(term: Value) -> Self {
        Self {
            terms: [(term, 1)].into(),
            ..Self::default()
        }
    }

    /// `self + other * factor`.
    pub(super) fn plus(&self, other: &Self, factor: i128) -> Self {
        let mut sum = self.clone();
        sum.position += other.position * factor;
        sum.constant += other.constant * factor;
        for (term, own) in &other.terms {
            *sum.terms.entry(*term).or_default() += own * factor;
        }
        sum.terms.retain(|_, factor| *factor != 0);
        sum
    }

    pub(super) fn offset(&self, by: i128) -> Self {
        self.plus(&Self::constant(by), 1)
    }

    pub(super) fn times(&self, factor: i128) -> Self {
        Self::default().plus(self, factor)
    }

    fn is_small(&self) -> bool {
        let mut factors = self.terms.values().chain([&self.position]);
        self.terms.len() <= MOST_TERMS
            && self.constant.abs() <= LARGEST_TERM
            && factors.all(|factor| factor.abs() <= LARGEST_FACTOR)
    }
}

/// An integer that equals `sum`, wrapped to its type, wherever none of `needs` is negative.
#[derive(Clone, Debug, Default)]
pub(super) struct Affine {
    pub(super) sum: Sum,
    pub(super) needs: BTreeSet<Sum>,
}

impl Affine {
    /// `None` if its numbers are too large.
    pub(super) fn of(sum: Sum) -> Option<Self> {
        let needs = BTreeSet::new();
        sum.is_small().then_some(Self { sum, needs })
    }

    /// Whether it differs from lane to lane.
    pub(super) fn moves(&self) -> bool {
        self.sum.position != 0
    }

    /// `self + other * factor`. `None` if its numbers are too large.
    pub(super) fn plus(&self, other: &Self, factor: i128) -> Option<Self> {
        Some(Self {
            needs: &self.needs | &other.needs,
            ..Self::of(self.sum.plus(&other.sum, factor))?
        })
    }

    /// The same integer, with the further need that its sum does not wrap.
    pub(super) fn exact(mut self, ty: Scalar) -> Self {
        let (low, high) = ty.range();
        // No sum is as low as this limit, but each need also keeps its terms small.
        self.needs.insert(self.sum.offset(-low.max(-1 << 58)));
        if ty.bits() < 64 {
            self.needs.insert(self.sum.times(-1).offset(high));
        }
        self
    }
}
