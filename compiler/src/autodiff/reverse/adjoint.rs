//! Adjoints: the derivative of the kernel's outputs, weighted by their cotangents, by one of its values.

use std::collections::BTreeMap;

use crate::autodiff::derivative::Derivative;
use crate::ir::{Access, Scalar, Value};
use crate::rewrite::Builder;

/// The adjoint of each of an instruction's results.
pub(super) type Seeds<'a> = &'a [Option<Derivative>];

/// What has an adjoint.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Variable {
    /// One of the kernel's values.
    Value(Value),
    /// A scalar of an input without core dimensions, named by its place in that input's gradient.
    Element(Access),
    /// The element of an input row that one of the [fixed loads](super::fixed_loads) reads, by its result.
    Loaded(Value),
}

/// The adjoints so far. A variable without an entry has none yet.
#[derive(Default)]
pub(super) struct Adjoints(pub(super) BTreeMap<Variable, Derivative>);

impl Adjoints {
    pub(super) fn add(&mut self, b: &mut Builder, of: Variable, more: Derivative) {
        let sum = self.0.get(&of).map_or(more, |known| known.plus(b, more));
        self.0.insert(of, sum);
    }

    /// A variable's adjoint, or a zero for type `ty` that is never reached.
    pub(super) fn or_zero(&self, b: &mut Builder, of: Variable, ty: Scalar) -> Derivative {
        let known = self.0.get(&of).copied();
        known.unwrap_or_else(|| Derivative::zero(b, ty))
    }
}
