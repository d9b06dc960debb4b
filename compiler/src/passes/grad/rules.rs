//! Adjoints, and how one operation passes them to its arguments.

use std::collections::BTreeMap;

use crate::ir::{Location, Op, Scalar, Value};
use crate::library;
use crate::ops::{Operation, Slot};
use crate::passes::builder::Builder;
use crate::passes::simplify::inline;

/// A cotangent, which counts as zero unless `reached` holds. The condition is applied last, so that
/// an untaken branch gives exactly zero even where its slope is infinite or NaN.
#[derive(Clone, Copy)]
pub(super) struct Adjoint {
    pub(super) value: Value,
    pub(super) reached: Value,
}

impl Adjoint {
    pub(super) fn always(b: &mut Builder<'_>, value: Value) -> Self {
        let value = b.cast(value, wide(b.ty(value)));
        Self {
            value,
            reached: b.boolean(true),
        }
    }

    pub(super) fn never(b: &mut Builder<'_>, ty: Scalar) -> Self {
        Self {
            value: b.literal(0, ty),
            reached: b.boolean(false),
        }
    }

    pub(super) fn only_if(self, b: &mut Builder<'_>, condition: Value) -> Self {
        Self {
            reached: b.op(Op::And, &[self.reached, condition]),
            ..self
        }
    }

    pub(super) fn amount(self, b: &mut Builder<'_>) -> Value {
        let zero = b.literal(0, b.ty(self.value));
        b.select(self.reached, self.value, zero)
    }
}

/// The type of a float's adjoint.
pub(super) fn wide(ty: Scalar) -> Scalar {
    if ty.is_half() { Scalar::F32 } else { ty }
}

/// The adjoint of each value of the kernel that has one so far.
#[derive(Default)]
pub(super) struct Adjoints(pub(super) BTreeMap<Value, Adjoint>);

impl Adjoints {
    pub(super) fn add(&mut self, b: &mut Builder<'_>, of: Value, more: Adjoint) {
        let sum = match self.0.get(&of) {
            None => more,
            Some(known) if known.reached == more.reached => Adjoint {
                value: b.op(Op::Add, &[known.value, more.value]),
                ..more
            },
            Some(known) => {
                let amounts = [known.amount(b), more.amount(b)];
                Adjoint {
                    value: b.op(Op::Add, &amounts),
                    reached: b.op(Op::Or, &[known.reached, more.reached]),
                }
            }
        };
        self.0.insert(of, sum);
    }
}

/// Applies the table's rule for one argument. `None` if its derivative is zero.
pub(super) fn share(
    b: &mut Builder<'_>,
    operation: &Operation,
    argument: usize,
    args: &[Value],
    result: Value,
    g: Adjoint,
) -> Option<Adjoint> {
    let rule = operation.derivative[argument];
    let (amount, condition) = rule.split_once(" if ").unwrap_or((rule, "true"));
    if amount.is_empty() {
        return None;
    }
    let further = operation
        .params
        .iter()
        .zip(["b", "c"])
        .map(|(slot, name)| match slot {
            Slot::Is(ty) => format!("{name}: {ty}, "),
            _ => format!("{name}: T, "),
        });
    let text = format!(
        "fn rule(a: T, {}y: T, g: T) -> (T, bool) {{ ({amount}, {condition}) }}",
        further.collect::<String>()
    );
    let function = library::lowered_text(&text, b.ty(result));
    let outcome = inline(
        b,
        &function,
        &[args, &[result, g.value]].concat(),
        &Location::default(),
    );
    Some(
        Adjoint {
            value: outcome[0],
            ..g
        }
        .only_if(b, outcome[1]),
    )
}
