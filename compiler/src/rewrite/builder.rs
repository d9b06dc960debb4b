//! Builds a function, and simplifies each instruction as it is added.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::analysis::ranges::{Def, Interval, Ranges};
use crate::ir::{
    Access, Block, Function, Inst, InstKind, Op, Role, Scalar, Signature, SourceSpan, SystemValue,
    Value,
};

/// An instruction whose results depend on its arguments alone, less those arguments.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Computation {
    Literal(u64),
    Op(Op),
    SystemValue(SystemValue),
    Constant(usize),
    LoadConst(usize),
    LiteralTable(Arc<[u64]>),
    /// A load of an input, which nothing writes.
    Load(Access),
    Call(Arc<str>),
    DynamicExtract,
}

/// A computation with a type and its arguments. Equal keys give equal results.
type Key = (Computation, Scalar, Vec<Value>);

pub(crate) struct Builder<'s> {
    pub(crate) signature: &'s Signature,
    pub(crate) ranges: Ranges,
    /// The span that new instructions get.
    pub(crate) span: SourceSpan,
    pub(super) function: Function,
    /// Instructions without arguments, which go first so that every block can share them.
    head: Vec<Inst>,
    /// The instructions of each open block, outermost first.
    blocks: Vec<Vec<Inst>>,
    /// The results of each computation that is in scope.
    computed: FxHashMap<Key, Vec<Value>>,
    /// What the open blocks added to `computed`.
    added: Vec<Key>,
}

impl<'s> Builder<'s> {
    pub(crate) fn new(signature: &'s Signature) -> Self {
        Self {
            signature,
            ranges: Ranges::default(),
            span: None,
            function: Function::default(),
            head: Vec::new(),
            blocks: vec![Vec::new()],
            computed: FxHashMap::default(),
            added: Vec::new(),
        }
    }

    pub(crate) fn finish(mut self, params: Vec<Value>, yields: Vec<Value>) -> Function {
        self.head.append(&mut self.blocks[0]);
        let body = Block {
            insts: self.head,
            yields,
        };
        super::remove_dead_code(Function {
            params,
            body,
            ..self.function
        })
    }

    /// The number of values so far. Values are numbered in the order in which they are made.
    pub(crate) fn value_count(&self) -> usize {
        self.function.values.len()
    }

    pub(crate) fn ty(&self, value: Value) -> Scalar {
        self.function.ty(value)
    }

    /// The bits of a value that is a literal.
    pub(crate) fn bits(&self, value: Value) -> Option<u64> {
        self.ranges.bits(value)
    }

    /// Names a value after a user's variable, unless it has a name or is a literal.
    pub(super) fn name(&mut self, value: Value, name: &Option<Arc<str>>) {
        if self.function.values[value.index()].name.is_none() && self.bits(value).is_none() {
            self.function.values[value.index()].name.clone_from(name);
        }
    }

    pub(crate) fn fresh(&mut self, ty: Scalar) -> Value {
        self.ranges.declare(ty);
        self.function.new_value(ty)
    }

    pub(crate) fn add(&mut self, inst: Inst) {
        let block = self.blocks.last_mut().expect("the body is always open");
        block.push(Inst {
            span: self.span,
            ..inst
        });
    }

    /// Adds an instruction as it is, with new results of these types.
    pub(crate) fn push(&mut self, kind: InstKind, args: &[Value], types: &[Scalar]) -> Vec<Value> {
        let results: Vec<_> = types.iter().map(|ty| self.fresh(*ty)).collect();
        self.add(Inst::new(kind, args, &results));
        results
    }

    /// Common subexpression elimination: the results of an equal computation that is in scope, or else those of `compute`.
    pub(crate) fn cse(
        &mut self,
        key: Key,
        compute: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        if let Some(results) = self.computed.get(&key) {
            return results.clone();
        }
        let results = compute(self);
        self.added.push(key.clone());
        self.computed.insert(key, results.clone());
        results
    }

    /// The result of an instruction without arguments, which stands once, at the head of the function.
    fn in_head(&mut self, computation: Computation, kind: &InstKind, ty: Scalar) -> Value {
        let key = (computation, ty, Vec::new());
        if let Some(results) = self.computed.get(&key) {
            return results[0];
        }
        let result = self.fresh(ty);
        self.head.push(Inst::new(kind.clone(), &[], &[result]));
        self.computed.insert(key, vec![result]);
        result
    }

    pub(crate) fn literal(&mut self, bits: u64, ty: Scalar) -> Value {
        let value = self.in_head(Computation::Literal(bits), &InstKind::Literal(bits), ty);
        self.ranges.define(value, Def::Literal(bits));
        value
    }

    pub(crate) fn integer(&mut self, value: i128, ty: Scalar) -> Value {
        self.literal(ty.wrap(value), ty)
    }

    pub(crate) fn float(&mut self, value: f64, ty: Scalar) -> Value {
        self.literal(ty.float_bits(value), ty)
    }

    pub(crate) fn boolean(&mut self, value: bool) -> Value {
        self.literal(value.into(), Scalar::Bool)
    }

    /// An operation whose result type follows from its operands.
    pub(crate) fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let ty = match op {
            Op::Eq | Op::Ne | Op::Lt | Op::Le => Scalar::Bool,
            _ => self.ty(args[args.len() - 1]),
        };
        self.op_to(op, args, ty)
    }

    /// An operation whose second operand is a literal integer.
    pub(crate) fn op_with(&mut self, op: Op, left: Value, right: i128) -> Value {
        let right = self.integer(right, self.ty(left));
        self.op(op, &[left, right])
    }

    pub(crate) fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.op(Op::Select, &[condition, then, otherwise])
    }

    pub(crate) fn cast(&mut self, value: Value, ty: Scalar) -> Value {
        self.op_to(Op::Cast, &[value], ty)
    }

    /// An operation whose result has type `ty`.
    pub(crate) fn op_to(&mut self, op: Op, args: &[Value], ty: Scalar) -> Value {
        let mut args: Vec<_> = args.iter().map(|arg| self.known_condition(*arg)).collect();
        if let Some(folded) = self.fold(op, &mut args, ty) {
            return folded;
        }
        let result = self.cse((Computation::Op(op), ty, args.clone()), |this| {
            let result = this.push(InstKind::Op(op), &args, &[ty]);
            this.ranges.define(result[0], Def::Op(op, args));
            result
        });
        self.known_condition(result[0])
    }

    /// A literal in place of a condition whose outcome is known here. Any other value stays.
    pub(crate) fn known_condition(&mut self, value: Value) -> Value {
        let truth = self.ranges.truth(value);
        truth.map_or(value, |holds| self.boolean(holds))
    }

    /// Adds any instruction that has no nested block, and gives its results, which have these types.
    pub(crate) fn inst(&mut self, kind: &InstKind, args: &[Value], types: &[Scalar]) -> Vec<Value> {
        let computation = match kind {
            InstKind::Literal(bits) => return vec![self.literal(*bits, types[0])],
            InstKind::Op(op) => return vec![self.op_to(*op, args, types[0])],
            InstKind::Constant(number) => {
                return vec![self.in_head(Computation::Constant(*number), kind, types[0])];
            }
            InstKind::SystemValue(which) => {
                let value = self.in_head(Computation::SystemValue(*which), kind, types[0]);
                if matches!(which, SystemValue::Dim(_)) {
                    self.ranges.bound(value, Interval::of(Scalar::Isize));
                }
                return vec![value];
            }
            InstKind::DynamicExtract => return vec![self.extract(args, types[0])],
            InstKind::Check(_) | InstKind::Assume => {
                let holds = self.known_condition(args[0]);
                if self.bits(holds) != Some(1) {
                    self.push(kind.clone(), &[holds], &[]);
                }
                self.assume(holds, true);
                return Vec::new();
            }
            InstKind::LoadConst(number) => Computation::LoadConst(*number),
            InstKind::LiteralTable(table) => Computation::LiteralTable(table.clone()),
            InstKind::Load(access) if self.signature.operands[access.operand].role == Role::In => {
                Computation::Load(*access)
            }
            InstKind::Call(call) => Computation::Call(call.name.clone()),
            _ => return self.push(kind.clone(), args, types),
        };
        // A call may have no result, but always has an argument.
        let ty = types.first().copied().unwrap_or_else(|| self.ty(args[0]));
        self.cse((computation, ty, args.to_vec()), |this| {
            this.push(kind.clone(), args, types)
        })
    }

    /// As [`Builder::inst`], for an instruction with one result.
    pub(crate) fn value(&mut self, kind: &InstKind, args: &[Value], ty: Scalar) -> Value {
        self.inst(kind, args, &[ty])[0]
    }

    fn extract(&mut self, args: &[Value], ty: Scalar) -> Value {
        let (index, choices) = (args[0], &args[1..]);
        if let Some(index) = self.bits(index) {
            return choices[(index as usize).min(choices.len() - 1)];
        }
        if choices.iter().all(|choice| *choice == choices[0]) {
            return choices[0];
        }
        let key = (Computation::DynamicExtract, ty, args.to_vec());
        let result = self.cse(key, |this| this.push(InstKind::DynamicExtract, args, &[ty]))[0];
        self.ranges.bound_by(result, choices);
        result
    }

    /// Builds a nested block, whose values and facts end with it.
    pub(crate) fn block(&mut self, build: impl FnOnce(&mut Self) -> Vec<Value>) -> Block {
        let (added, facts) = (self.added.len(), self.ranges.mark());
        self.blocks.push(Vec::new());
        let yields = build(self);
        for key in self.added.drain(added..) {
            self.computed.remove(&key);
        }
        self.ranges.forget(facts);
        let insts = self.blocks.pop().expect("it was just opened");
        Block { insts, yields }
    }
}
