//! Adding instructions, while types are still open.

use super::infer::{Class, Var};
use super::literal::Literal;
use super::val::Val;
use super::{Draft, Lowerer, Res};
use crate::builtins::operations::{Domain, Operation, Slot};
use crate::ir::{Call, Failure, FailureKind, Inst, InstKind, Op, Scalar, SystemValue, Value};

impl Lowerer {
    pub(super) fn var(&self, value: Value) -> Var {
        self.values[value.index()].var
    }

    pub(super) fn var_of(&mut self, ty: Scalar) -> Var {
        self.types.fresh(Class::Is(ty))
    }

    pub(super) fn new_value(&mut self, var: Var) -> Value {
        self.values.push(Draft {
            var,
            name: None,
            literal: None,
            alias: None,
            wraps: false,
        });
        Value(self.values.len() as u32 - 1)
    }

    pub(super) fn push(&mut self, kind: InstKind, args: Vec<Value>, results: Vec<Value>) {
        let span = (!self.in_library()).then_some(self.span);
        let block = self.blocks.last_mut().expect("the body is always open");
        block.push(Inst {
            kind,
            args,
            results,
            span,
        });
    }

    pub(super) fn emit(&mut self, kind: InstKind, args: &[Value], var: Var) -> Value {
        let result = self.new_value(var);
        self.push(kind, args.to_vec(), vec![result]);
        result
    }

    pub(super) fn context(&mut self, context: SystemValue, ty: Scalar) -> Value {
        let var = self.var_of(ty);
        self.emit(InstKind::SystemValue(context), &[], var)
    }

    /// A primitive on operands whose types already agree. Arithmetic on lengths is folded at once,
    /// so that loops over arrays can be unrolled here.
    pub(super) fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let var = match op {
            Op::Eq | Op::Ne | Op::Lt | Op::Le => self.var_of(Scalar::Bool),
            Op::Select => self.var(args[1]),
            _ => self.var(args[0]),
        };
        if let [a, b] = *args
            && self.types.known(var) == Some(Scalar::Usize)
            && let (Some(a), Some(b)) = (self.known(a), self.known(b))
            && let Some(folded) = fold_lengths(op, a, b)
        {
            return self.literal(Literal::Int(folded as i128), var);
        }
        self.emit(InstKind::Op(op), args, var)
    }

    pub(super) fn cast(&mut self, value: Value, to: Var) -> Value {
        self.emit(InstKind::Op(Op::Cast), &[value], to)
    }

    pub(super) fn cast_to(&mut self, value: Value, ty: Scalar) -> Value {
        if self.types.known(self.var(value)) == Some(ty) {
            return value;
        }
        let var = self.var_of(ty);
        self.cast(value, var)
    }

    pub(super) fn check(&mut self, holds: Value, cause: &str) {
        self.check_as(FailureKind::Other, holds, cause);
    }

    pub(super) fn check_as(&mut self, kind: FailureKind, holds: Value, cause: &str) {
        let failure = Failure {
            kind,
            cause: cause.into(),
            code: 0,
        };
        self.push(InstKind::Check(failure), vec![holds], Vec::new());
    }

    /// Calls the library, or an operation whose lowering depends on its final type.
    pub(super) fn call_named(
        &mut self,
        name: &str,
        args: Vec<Value>,
        results: &[Var],
    ) -> Vec<Value> {
        let results: Vec<_> = results.iter().map(|var| self.new_value(*var)).collect();
        let call = Call {
            name: name.into(),
            can_fail: true,
        };
        self.push(InstKind::Call(call), args, results.clone());
        results
    }

    pub(super) fn operation(&mut self, operation: &Operation, args: &[Value]) -> Res<Val> {
        if args.len() != operation.params.len() + 1 {
            let problem = format!("`{}` has the wrong number of arguments", operation.name);
            return self.error(problem, "see its documentation");
        }
        let first = self.var(args[0]);
        self.types.mark_computed(first);
        match operation.domain {
            Domain::Float => self.constrain(args[0], Class::Float)?,
            Domain::Int => self.constrain(args[0], Class::Int)?,
            Domain::Number => {}
        }
        for (slot, arg) in operation.params.iter().zip(&args[1..]) {
            let expected = self.slot_type(*slot, first)?;
            self.unify_vars(expected, self.var(*arg))?;
        }
        let results = operation
            .results
            .iter()
            .map(|slot| self.slot_type(*slot, first));
        let results = results.collect::<Res<Vec<_>>>()?;
        let index_math = [("div", Op::Div), ("rem", Op::Rem)]
            .into_iter()
            .find(|(name, _)| *name == operation.name);
        let foldable = operation.primitive[1].or(index_math.map(|(_, op)| op));
        if let (Some(op), [a, b]) = (foldable, args)
            && self.types.known(first) == Some(Scalar::Usize)
            && self
                .known(*a)
                .zip(self.known(*b))
                .and_then(|(a, b)| fold_lengths(op, a, b))
                .is_some_and(|folded| !self.is_32_bit || u32::try_from(folded).is_ok())
        {
            return Ok(Val::Scalar(self.op(op, args)));
        }
        Ok(
            match self.call_named(operation.name, args.to_vec(), &results)[..] {
                [only] => Val::Scalar(only),
                ref several => Val::tuple(several.iter().copied().map(Val::Scalar).collect()),
            },
        )
    }

    fn slot_type(&mut self, slot: Slot, first: Var) -> Res<Var> {
        let ty = match (slot, self.types.known(first)) {
            (Slot::Same, _) => return Ok(first),
            (Slot::Is(ty), _) => ty,
            (Slot::Unsigned, Some(ty)) => ty.unsigned(),
            (Slot::Signed, Some(ty)) => ty.signed(),
            (_, None) => {
                return self.error(
                    "the type of this number is not known here",
                    "bind it first, with its type: `let x: u32 = …;`",
                );
            }
        };
        Ok(self.var_of(ty))
    }

    fn mismatch(&self, outcome: Result<(), String>) -> Res<()> {
        outcome
            .or_else(|types| self.error(format!("mismatched types: {types}"), "convert with `as`"))
    }

    pub(super) fn constrain(&mut self, value: Value, class: Class) -> Res<()> {
        let outcome = self.types.constrain(self.var(value), class);
        self.mismatch(outcome)
    }

    pub(super) fn unify_vars(&mut self, expected: Var, found: Var) -> Res<()> {
        let outcome = self.types.unify(expected, found);
        self.mismatch(outcome)
    }

    pub(super) fn unify(&mut self, expected: Value, found: Value) -> Res<()> {
        self.unify_vars(self.var(expected), self.var(found))
    }

    /// Gives two values one type, as far as they have one structure.
    pub(super) fn unify_vals(&mut self, expected: &Val, found: &Val) -> Res<()> {
        let mut pairs = Vec::new();
        let _ = expected.zip(found, &mut |a, b| {
            pairs.extend(a.zip(b));
            Value(0)
        });
        pairs.into_iter().try_for_each(|(a, b)| self.unify(a, b))
    }
}

fn fold_lengths(op: Op, a: usize, b: usize) -> Option<usize> {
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
