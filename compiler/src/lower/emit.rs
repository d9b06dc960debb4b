//! Adding instructions, while their types are still being inferred.

use std::sync::Arc;

use super::expr::Literal;
use super::{Lowerer, Res, SymValue, TyConstraint, TyVar};
use crate::builtins::operations::{self, Domain, Operation, Slot};
use crate::ir::{Call, Failure, FailureKind, Inst, InstKind, Op, Scalar, SystemValue, Value};

/// An SSA value whose type may not be known yet.
#[derive(Default)]
pub(super) struct PendingValue {
    pub(super) var: TyVar,
    pub(super) name: Option<Arc<str>>,
    pub(super) literal: Option<Literal>,
    /// For a loop's state that turned out never to change, its first value.
    pub(super) alias: Option<Value>,
    /// Whether it wraps around to the width of its type, which the target or a constant may decide.
    pub(super) wraps: bool,
}

impl Lowerer {
    pub(super) fn var(&self, value: Value) -> TyVar {
        self.values[value.index()].var
    }

    /// The value's type, if inference has found it yet.
    pub(super) fn known_type(&self, value: Value) -> Option<Scalar> {
        self.types.known(self.var(value))
    }

    pub(super) fn new_value(&mut self, var: TyVar) -> Value {
        let value = Value(self.values.len() as u32);
        self.values.push(PendingValue::default());
        self.values[value.index()].var = var;
        value
    }

    pub(super) fn push(&mut self, kind: InstKind, args: Vec<Value>, results: Vec<Value>) {
        let block = self.blocks.last_mut().expect("the body is always open");
        block.push(Inst {
            kind,
            args,
            results,
            span: self.span,
        });
    }

    pub(super) fn emit(&mut self, kind: InstKind, args: &[Value], var: TyVar) -> Value {
        let result = self.new_value(var);
        self.push(kind, args.to_vec(), vec![result]);
        result
    }

    pub(super) fn system_value(&mut self, which: SystemValue, ty: Scalar) -> Value {
        let var = self.types.exactly(ty);
        self.emit(InstKind::SystemValue(which), &[], var)
    }

    /// A primitive operation on operands whose types already agree.
    pub(super) fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let var = match op {
            Op::Eq | Op::Ne | Op::Lt | Op::Le => self.types.exactly(Scalar::Bool),
            Op::Select => self.var(args[1]),
            _ => self.var(args[0]),
        };
        match self.folded(op, args) {
            Some(size) => self.size(size),
            None => self.emit(InstKind::Op(op), args, var),
        }
    }

    /// As [`Self::op`], with a `usize` literal on the right.
    pub(super) fn op_by(&mut self, op: Op, left: Value, right: usize) -> Value {
        let right = self.size(right);
        self.op(op, &[left, right])
    }

    /// Constant-folds arithmetic on `usize`, so that loops over arrays have literal bounds and indices.
    fn folded(&self, op: Op, args: &[Value]) -> Option<usize> {
        let &[a, b] = args else { return None };
        self.known_type(a).filter(|ty| *ty == Scalar::Usize)?;
        let (a, b) = (self.known(a)?, self.known(b)?);
        match op {
            Op::Add => a.checked_add(b),
            Op::Sub => a.checked_sub(b),
            Op::Mul => a.checked_mul(b),
            Op::Div => a.checked_div(b),
            Op::Rem => a.checked_rem(b),
            Op::Min => Some(a.min(b)),
            Op::Max => Some(a.max(b)),
            _ => None,
        }
    }

    pub(super) fn cast(&mut self, value: Value, to: TyVar) -> Value {
        self.emit(InstKind::Op(Op::Cast), &[value], to)
    }

    pub(super) fn cast_to(&mut self, value: Value, ty: Scalar) -> Value {
        if self.known_type(value) == Some(ty) {
            return value;
        }
        let var = self.types.exactly(ty);
        self.cast(value, var)
    }

    /// Fails the element unless `holds` is true.
    pub(super) fn check(&mut self, kind: FailureKind, holds: Value, cause: &str) {
        let failure = Failure {
            kind,
            cause: cause.into(),
            code: 0,
        };
        self.push(InstKind::Check(failure), vec![holds], Vec::new());
    }

    /// Calls the library function or operation `name`, which is resolved once the types are known.
    pub(super) fn call_named(&mut self, name: &str, args: Vec<Value>, results: Vec<Value>) {
        let (name, can_fail) = (name.into(), true);
        self.push(InstKind::Call(Call { name, can_fail }), args, results);
    }

    /// Applies the operation of this name, which is in the table.
    pub(super) fn operation_named(&mut self, name: &str, args: &[Value]) -> Res<SymValue> {
        self.operation(operations::find(name).expect("it is in the table"), args)
    }

    /// Applies an operation from the table, and infers the types of its arguments and results.
    pub(super) fn operation(&mut self, operation: &Operation, args: &[Value]) -> Res<SymValue> {
        if args.len() != operation.params.len() + 1 {
            let problem = format!("`{}` has the wrong number of arguments", operation.name);
            return self.error(problem, "see its documentation");
        }
        let first = self.var(args[0]);
        self.types.mark_computed(first);
        let domain = match operation.domain {
            Domain::Float => TyConstraint::Float,
            Domain::Int => TyConstraint::Int,
            Domain::Number => TyConstraint::Number,
        };
        self.constrain(args[0], domain)?;
        for (param, arg) in operation.params.iter().zip(&args[1..]) {
            let expected = self.relative_type(*param, first)?;
            self.unify_vars(expected, self.var(*arg))?;
        }
        let primitive = match operation.name {
            "div" => Some(Op::Div),
            "rem" => Some(Op::Rem),
            _ => operation.primitive_for(Scalar::Usize),
        };
        let folded = primitive.and_then(|op| self.folded(op, args));
        if let Some(size) = folded.filter(|size| !self.is_32_bit || u32::try_from(*size).is_ok()) {
            return Ok(self.size(size).into());
        }
        let result = |ty: &Slot| {
            self.relative_type(*ty, first)
                .map(|var| self.new_value(var))
        };
        let results = operation
            .results
            .iter()
            .map(result)
            .collect::<Res<Vec<_>>>()?;
        self.call_named(operation.name, args.to_vec(), results.clone());
        Ok(match results[..] {
            [only] => only.into(),
            _ => SymValue::tuple(results.into_iter().map(SymValue::from).collect()),
        })
    }

    /// The type that the table gives in terms of an operation's first argument.
    fn relative_type(&mut self, ty: Slot, first: TyVar) -> Res<TyVar> {
        let ty = match (ty, self.types.known(first)) {
            (Slot::Same, _) => return Ok(first),
            (Slot::Is(ty), _) => ty,
            (Slot::Unsigned, Some(ty)) => ty.unsigned(),
            (Slot::Signed, Some(ty)) => ty.signed(),
            (_, None) => {
                let help = "bind it first, with its type: `let x: u32 = …;`";
                return self.error("the type of this number is not known here", help);
            }
        };
        Ok(self.types.exactly(ty))
    }
}
