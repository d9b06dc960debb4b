//! One value's derivative, and the chain rule through the table of operations.
//!
//! A rule in the table multiplies a number `g` by one partial derivative. Reverse mode passes it the
//! result's adjoint, and forward mode the argument's tangent.

use crate::builtins::operations::{self, Domain, OPERATIONS, Operation};
use crate::ir::{Inst, InstKind, Op, Scalar, Value};
use crate::lower::library;
use crate::rewrite::{Builder, Simplify, inline};

/// An adjoint or a tangent. It counts as zero unless `reached` holds. The condition is applied last, so
/// that an untaken branch gives exactly zero even where its slope is infinite or NaN.
#[derive(Clone, Copy)]
pub(super) struct Derivative {
    pub(super) value: Value,
    pub(super) reached: Value,
    /// Whether `value` is zero already where `reached` does not hold.
    pub(super) is_masked: bool,
}

/// The type in which the derivative of a value of type `ty` is computed.
pub(super) fn derivative_type(ty: Scalar) -> Scalar {
    if ty.is_half() { Scalar::F32 } else { ty }
}

impl Derivative {
    pub(super) fn new(b: &mut Builder, value: Value, reached: Value) -> Self {
        Self {
            value: b.cast(value, derivative_type(b.ty(value))),
            reached,
            is_masked: false,
        }
    }

    /// A derivative that is kept as one number. If that is zero, it gives zero through any slope.
    pub(super) fn of_number(b: &mut Builder, number: Value) -> Self {
        let value = b.cast(number, derivative_type(b.ty(number)));
        let zero = b.literal(0, b.ty(value));
        Self {
            value,
            reached: b.op(Op::Ne, &[value, zero]),
            is_masked: true,
        }
    }

    /// The derivative of a value of type `ty` that is never reached.
    pub(super) fn zero(b: &mut Builder, ty: Scalar) -> Self {
        Self {
            value: b.literal(0, derivative_type(ty)),
            reached: b.boolean(false),
            is_masked: true,
        }
    }

    /// The derivative of a value of type `ty` by itself.
    pub(super) fn one(b: &mut Builder, ty: Scalar) -> Self {
        Self {
            value: b.float(1.0, derivative_type(ty)),
            reached: b.boolean(true),
            is_masked: true,
        }
    }

    /// The same derivative, for a value of type `ty`.
    pub(super) fn cast(self, b: &mut Builder, ty: Scalar) -> Self {
        let value = b.cast(self.value, derivative_type(ty));
        Self { value, ..self }
    }

    pub(super) fn only_if(self, b: &mut Builder, condition: Value) -> Self {
        let reached = b.op(Op::And, &[self.reached, condition]);
        Self {
            value: self.value,
            reached,
            is_masked: self.is_masked && reached == self.reached,
        }
    }

    /// Another multiple of the derivative, which is reached where this one is.
    pub(super) fn scaled_to(self, value: Value) -> Self {
        Self {
            value,
            reached: self.reached,
            is_masked: self.is_masked && value == self.value,
        }
    }

    /// The derivative as one number.
    pub(super) fn masked(self, b: &mut Builder) -> Value {
        if self.is_masked {
            return self.value;
        }
        let zero = b.literal(0, b.ty(self.value));
        b.select(self.reached, self.value, zero)
    }

    pub(super) fn plus(self, b: &mut Builder, other: Self) -> Self {
        let agree = self.reached == other.reached;
        let terms = match agree {
            true => [self.value, other.value],
            false => [self.masked(b), other.masked(b)],
        };
        Self {
            value: b.op(Op::Add, &terms),
            reached: b.op(Op::Or, &[self.reached, other.reached]),
            is_masked: !agree || (self.is_masked && other.is_masked),
        }
    }

    /// Multiplies by the operation's partial derivative by one argument. `None` if that is zero.
    pub(super) fn through(
        self,
        b: &mut Builder,
        (operation, argument): (&Operation, usize),
        args: &[Value],
        result: Value,
    ) -> Option<Self> {
        let rule = library::derivative(operation, argument, b.ty(result))?;
        let outcome = inline(b, &rule, &[args, &[result, self.value]].concat(), &Simplify);
        Some(self.scaled_to(outcome[0]).only_if(b, outcome[1]))
    }
}

/// The row of the table that has the derivatives of an instruction on floats.
pub(super) fn operation_of(inst: &Inst) -> Option<&'static Operation> {
    let primitive = |op: Op| {
        let mut rows = OPERATIONS.iter();
        rows.find(|row| row.domain != Domain::Int && row.primitive[0] == Some(op))
    };
    let operation = match &inst.kind {
        InstKind::Op(op) => primitive(*op),
        InstKind::ReassocOp(reducer) => primitive(reducer.op()),
        InstKind::Call(call) => operations::implemented_by(&call.name),
        _ => None,
    };
    operation.filter(|operation| !operation.derivative.is_empty())
}
