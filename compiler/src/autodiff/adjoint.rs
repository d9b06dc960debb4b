//! Adjoints: the derivative of the kernel's outputs, weighted by their cotangents, by one of its values.

use std::collections::BTreeMap;

use crate::ir::{Access, Op, Scalar, Value};
use crate::rewrite::Builder;

/// An adjoint counts as zero unless `reached` holds. The condition is applied last, so that an untaken
/// branch gives exactly zero even where its slope is infinite or NaN.
#[derive(Clone, Copy)]
pub(super) struct Adjoint {
    pub(super) value: Value,
    pub(super) reached: Value,
}

impl Adjoint {
    pub(super) fn new(b: &mut Builder, value: Value, reached: Value) -> Self {
        let value = b.cast(value, adjoint_type(b.ty(value)));
        Self { value, reached }
    }

    pub(super) fn only_if(self, b: &mut Builder, condition: Value) -> Self {
        let reached = b.op(Op::And, &[self.reached, condition]);
        Self { reached, ..self }
    }

    /// The adjoint as one number.
    pub(super) fn masked(self, b: &mut Builder) -> Value {
        let zero = b.literal(0, b.ty(self.value));
        b.select(self.reached, self.value, zero)
    }
}

pub(super) fn adjoint_type(ty: Scalar) -> Scalar {
    if ty.is_half() { Scalar::F32 } else { ty }
}

/// What has an adjoint.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Variable {
    /// One of the kernel's values.
    Value(Value),
    /// A scalar of an input without core dimensions, named by its place in that input's gradient.
    Element(Access),
}

/// The adjoints so far. A variable without an entry has none yet.
#[derive(Default)]
pub(super) struct Adjoints(pub(super) BTreeMap<Variable, Adjoint>);

impl Adjoints {
    pub(super) fn add(&mut self, b: &mut Builder, of: Variable, more: Adjoint) {
        let sum = self.0.get(&of).map_or(more, |known| {
            let terms = match known.reached == more.reached {
                true => [known.value, more.value],
                false => [known.masked(b), more.masked(b)],
            };
            let (value, reached) = (
                b.op(Op::Add, &terms),
                b.op(Op::Or, &[known.reached, more.reached]),
            );
            Adjoint { value, reached }
        });
        self.0.insert(of, sum);
    }

    /// A variable's adjoint, or a zero of type `ty` that is never reached.
    pub(super) fn or_zero(&self, b: &mut Builder, of: Variable, ty: Scalar) -> Adjoint {
        self.0.get(&of).copied().unwrap_or_else(|| Adjoint {
            value: b.literal(0, ty),
            reached: b.boolean(false),
        })
    }
}
