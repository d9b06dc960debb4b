//! Builds a function, and simplifies each instruction as it is added.

use std::collections::HashMap;
use std::sync::Arc;

use super::bounds::{Facts, Interval};
use crate::ir::{Access, Block, Context, Failure, Function, Inst, Kind, Op, Scalar, Value};
use crate::signature::{Role, Signature};

/// How far towards the back ends a function is taken.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// Math functions stay calls and branches stay branches, as the derivative needs.
    Source,
    /// The library is inlined, and cheap branches become selections.
    Expanded,
    /// Only the types and instructions of the back ends remain.
    Registers,
}

/// What a value is known to be.
#[derive(Clone)]
pub(super) enum Def {
    Literal(u64),
    Op(Op, Vec<Value>),
    Other,
}

/// Identifies an instruction whose results depend on its arguments alone.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Literal(u64),
    Op(Op),
    Context(Context),
    Constant(usize),
    Table(usize),
    Lookup(Arc<[u64]>),
    Load(Access),
    Call(Arc<str>),
    Pick,
}

type Computation = (Key, Scalar, Vec<Value>);

pub(super) struct Builder<'s> {
    pub(super) stage: Stage,
    pub(super) signature: &'s Signature,
    /// Whether the derivative comes next: helpers' rules are kept, and every loop of constant length
    /// that carries a float is unrolled.
    pub(super) differentiates: bool,
    /// Whether a GPU's approximate instructions replace the library's `rough_` functions.
    pub(super) on_gpu: bool,
    pub(super) facts: Facts,
    pub(super) function: Function,
    defs: Vec<(Def, Interval)>,
    /// Instructions without arguments, which go first so that every block can share them.
    head: Vec<Inst>,
    blocks: Vec<Vec<Inst>>,
    computed: HashMap<Computation, Vec<Value>>,
    /// What the open blocks added to `computed`.
    added: Vec<Computation>,
}

impl<'s> Builder<'s> {
    pub(super) fn new(stage: Stage, signature: &'s Signature) -> Self {
        Self {
            stage,
            signature,
            differentiates: false,
            on_gpu: false,
            facts: Facts::default(),
            function: Function::default(),
            defs: Vec::new(),
            head: Vec::new(),
            blocks: vec![Vec::new()],
            computed: HashMap::new(),
            added: Vec::new(),
        }
    }

    pub(super) fn finish(mut self, params: Vec<Value>, yields: Vec<Value>) -> Function {
        self.head.append(&mut self.blocks[0]);
        super::prune::prune(Function {
            params,
            body: Block {
                insts: self.head,
                yields,
            },
            ..self.function
        })
    }

    pub(super) fn size(&self) -> usize {
        self.defs.len()
    }

    pub(super) fn ty(&self, value: Value) -> Scalar {
        self.function.ty(value)
    }

    pub(super) fn def(&self, value: Value) -> &Def {
        &self.defs[value.index()].0
    }

    pub(super) fn interval(&self, value: Value) -> Interval {
        self.defs[value.index()].1
    }

    /// Notes that an integer lies in this interval, wherever it is used.
    pub(super) fn bound(&mut self, value: Value, interval: Interval) {
        let known = &mut self.defs[value.index()].1;
        *known = known.within(interval);
    }

    /// Notes that a value is one of these.
    pub(super) fn bound_by(&mut self, result: Value, choices: &[Value]) {
        if let Some(interval) = choices
            .iter()
            .map(|choice| self.interval(*choice))
            .reduce(Interval::or)
        {
            self.bound(result, interval);
        }
    }

    pub(super) fn bits(&self, value: Value) -> Option<u64> {
        match self.def(value) {
            Def::Literal(bits) => Some(*bits),
            _ => None,
        }
    }

    pub(super) fn name(&mut self, value: Value, name: &Option<Arc<str>>) {
        if self.function.values[value.index()].name.is_none() && self.bits(value).is_none() {
            self.function.values[value.index()].name.clone_from(name);
        }
    }

    pub(super) fn fresh(&mut self, ty: Scalar) -> Value {
        self.defs.push((Def::Other, Interval::of(ty)));
        self.function.new_value(ty)
    }

    pub(super) fn add(&mut self, inst: Inst) {
        self.blocks
            .last_mut()
            .expect("the body is always open")
            .push(inst);
    }

    /// Adds an instruction as it is.
    pub(super) fn push(&mut self, kind: Kind, args: &[Value], types: &[Scalar]) -> Vec<Value> {
        let results: Vec<_> = types.iter().map(|ty| self.fresh(*ty)).collect();
        self.add(Inst {
            kind,
            args: args.to_vec(),
            results: results.clone(),
        });
        results
    }

    /// The results of an equal computation that is in scope, or else those of `compute`.
    pub(super) fn shared(
        &mut self,
        computation: Computation,
        compute: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        if let Some(results) = self.computed.get(&computation) {
            return results.clone();
        }
        let results = compute(self);
        self.added.push(computation.clone());
        self.computed.insert(computation, results.clone());
        results
    }

    fn hoisted(&mut self, key: Key, kind: Kind, ty: Scalar) -> Value {
        let computation = (key, ty, Vec::new());
        if let Some(results) = self.computed.get(&computation) {
            return results[0];
        }
        let result = self.fresh(ty);
        self.head.push(Inst {
            kind,
            args: Vec::new(),
            results: vec![result],
        });
        self.computed.insert(computation, vec![result]);
        result
    }

    pub(super) fn literal(&mut self, bits: u64, ty: Scalar) -> Value {
        let value = self.hoisted(Key::Literal(bits), Kind::Literal(bits), ty);
        let interval = if ty.is_float() {
            Interval::of(ty)
        } else {
            Interval::point(ty.integer(bits))
        };
        self.defs[value.index()] = (Def::Literal(bits), interval);
        value
    }

    pub(super) fn integer(&mut self, value: i128, ty: Scalar) -> Value {
        self.literal(ty.wrap(value), ty)
    }

    pub(super) fn float(&mut self, value: f64, ty: Scalar) -> Value {
        self.literal(ty.float_bits(value), ty)
    }

    pub(super) fn boolean(&mut self, value: bool) -> Value {
        self.literal(value.into(), Scalar::Bool)
    }

    /// An operation whose result type follows from its operands.
    pub(super) fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let ty = match op {
            Op::Eq | Op::Ne | Op::Lt | Op::Le => Scalar::Bool,
            _ => self.ty(args[args.len() - 1]),
        };
        self.op_to(op, args, ty)
    }

    /// An operation whose second operand is a literal integer.
    pub(super) fn op_with(&mut self, op: Op, left: Value, right: i128) -> Value {
        let right = self.integer(right, self.ty(left));
        self.op(op, &[left, right])
    }

    pub(super) fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.op(Op::Select, &[condition, then, otherwise])
    }

    pub(super) fn cast(&mut self, value: Value, ty: Scalar) -> Value {
        self.op_to(Op::Cast, &[value], ty)
    }

    pub(super) fn op_to(&mut self, op: Op, args: &[Value], ty: Scalar) -> Value {
        let mut args: Vec<_> = args.iter().map(|arg| self.settled(*arg)).collect();
        if let Some(folded) = self.fold(op, &mut args, ty) {
            return folded;
        }
        let result = self.shared((Key::Op(op), ty, args.clone()), |this| {
            let result = this.push(Kind::Op(op), &args, &[ty]);
            this.defs[result[0].index()] =
                (Def::Op(op, args.clone()), this.interval_of(op, &args, ty));
            result
        });
        self.settled(result[0])
    }

    /// A condition that is known here, as a literal.
    pub(super) fn settled(&mut self, value: Value) -> Value {
        self.facts
            .truth(value)
            .map_or(value, |holds| self.boolean(holds))
    }

    /// Any instruction that has one result and no nested block, and is not an `Op` or a `Call`.
    pub(super) fn read(&mut self, kind: &Kind, args: &[Value], ty: Scalar) -> Value {
        let key = match kind {
            Kind::Constant(number) => {
                return self.hoisted(Key::Constant(*number), kind.clone(), ty);
            }
            Kind::Context(context) => {
                let value = self.hoisted(Key::Context(*context), kind.clone(), ty);
                if matches!(context, Context::Dim(_)) {
                    self.bound(value, Interval::of(Scalar::Isize));
                }
                return value;
            }
            Kind::Table(number) => Key::Table(*number),
            Kind::Lookup(table) => Key::Lookup(table.clone()),
            Kind::Load(access) if self.signature.operands[access.operand].role == Role::In => {
                Key::Load(*access)
            }
            Kind::Pick => return self.pick(args, ty),
            _ => return self.push(kind.clone(), args, &[ty])[0],
        };
        self.shared((key, ty, args.to_vec()), |this| {
            this.push(kind.clone(), args, &[ty])
        })[0]
    }

    fn pick(&mut self, args: &[Value], ty: Scalar) -> Value {
        let (index, choices) = (args[0], &args[1..]);
        if let Some(index) = self.bits(index) {
            return choices[(index as usize).min(choices.len() - 1)];
        }
        if choices.iter().all(|choice| *choice == choices[0]) {
            return choices[0];
        }
        let result = self.shared((Key::Pick, ty, args.to_vec()), |this| {
            this.push(Kind::Pick, args, &[ty])
        })[0];
        self.bound_by(result, choices);
        result
    }

    pub(super) fn check(&mut self, holds: Value, failure: Failure) {
        let holds = self.settled(holds);
        if self.bits(holds) != Some(1) {
            self.push(Kind::Check(failure), &[holds], &[]);
            self.assume(holds, true);
        }
    }

    /// Builds a nested block, whose values and facts end with it.
    pub(super) fn block(&mut self, build: impl FnOnce(&mut Self) -> Vec<Value>) -> Block {
        let (added, facts) = (self.added.len(), self.facts.mark());
        self.blocks.push(Vec::new());
        let yields = build(self);
        for computation in self.added.drain(added..) {
            self.computed.remove(&computation);
        }
        self.facts.forget(facts);
        Block {
            insts: self.blocks.pop().expect("it was just opened"),
            yields,
        }
    }
}
