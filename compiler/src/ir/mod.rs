//! The intermediate representation: typed SSA over scalars, with structured control flow.
//!
//! A [`Function`] computes one element, or one row. Tuples, small arrays, complex numbers, closures
//! and helpers are gone by the time it exists, and so are `break` and `return`: a block always
//! runs to its end, unless a [`Kind::Check`] fails. A value is visible in the rest of the block
//! that defines it, nested blocks included.

mod op;
mod print;
mod scalar;
#[cfg(any(test, feature = "testing"))]
mod verify;

use std::sync::Arc;

pub(crate) use op::{Op, Reducer};
pub(crate) use print::Listing;
pub(crate) use scalar::Scalar;
#[cfg(feature = "testing")]
pub(crate) use verify::verify;

/// How far a function has been taken towards the back ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    /// Math functions are calls and branches are branches, as the derivative needs.
    High,
    /// The library is inlined, and every sum has its order.
    Inlined,
    /// Only the types and instructions of the back ends remain.
    Legal,
}

/// An SSA value: an index into [`Function::values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Value(pub(crate) u32);

impl Value {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ValueInfo {
    pub(crate) ty: Scalar,
    /// The user's variable, if the value was bound to one. Any Rust identifier, and not unique.
    pub(crate) name: Option<Arc<str>>,
}

/// A kernel's body, or a library function. Only the latter has parameters and yields.
#[derive(Clone, Debug, Default)]
pub(crate) struct Function {
    pub(crate) values: Vec<ValueInfo>,
    pub(crate) params: Vec<Value>,
    pub(crate) body: Block,
}

impl Function {
    pub(crate) fn ty(&self, value: Value) -> Scalar {
        self.values[value.index()].ty
    }

    pub(crate) fn new_value(&mut self, ty: Scalar) -> Value {
        self.values.push(ValueInfo { ty, name: None });
        Value(self.values.len() as u32 - 1)
    }

    /// Appends an instruction with one result to a block that is being edited.
    pub(crate) fn emit(
        &mut self,
        insts: &mut Vec<Inst>,
        kind: Kind,
        args: &[Value],
        ty: Scalar,
    ) -> Value {
        let result = self.new_value(ty);
        insts.push(Inst {
            kind,
            args: args.to_vec(),
            results: vec![result],
        });
        result
    }

    /// Converts a value to `ty`, with a cast appended to `insts` if it needs one.
    pub(crate) fn cast(&mut self, insts: &mut Vec<Inst>, value: Value, ty: Scalar) -> Value {
        match self.ty(value) == ty {
            true => value,
            false => self.emit(insts, Kind::Op(Op::Cast), &[value], ty),
        }
    }

    /// Takes each instruction out of its block, in program order and after those nested in it.
    /// `replace` appends what stands in its place.
    pub(crate) fn replace_each(
        &mut self,
        replace: &mut dyn FnMut(&mut Self, &mut Vec<Inst>, Inst),
    ) {
        for mut inst in std::mem::take(&mut self.body.insts) {
            for block in inst.blocks_mut() {
                std::mem::swap(&mut self.body, block);
                self.replace_each(replace);
                std::mem::swap(&mut self.body, block);
            }
            let mut insts = std::mem::take(&mut self.body.insts);
            replace(self, &mut insts, inst);
            self.body.insts = insts;
        }
    }

    /// How often each value is used.
    pub(crate) fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.values.len()];
        self.body.uses(&mut |value| counts[value.index()] += 1);
        counts
    }

    /// The bits of each value that is a literal.
    pub(crate) fn literals(&self) -> Vec<Option<u64>> {
        let bits = |inst: Option<&Inst>| match inst?.kind {
            Kind::Literal(bits) => Some(bits),
            _ => None,
        };
        self.definitions().into_iter().map(bits).collect()
    }

    /// The instruction that gives each value. Parameters, indices and state have none.
    pub(crate) fn definitions(&self) -> Vec<Option<&Inst>> {
        let mut definitions = vec![None; self.values.len()];
        self.body.walk(&mut |inst| {
            for result in &inst.results {
                definitions[result.index()] = Some(inst);
            }
        });
        definitions
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    pub(crate) insts: Vec<Inst>,
    pub(crate) yields: Vec<Value>,
}

impl Block {
    /// Visits every instruction, each before those nested in it.
    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Inst)) {
        self.insts.iter().for_each(|inst| inst.walk(visit));
    }

    /// Every instruction, each before those nested in it.
    pub(crate) fn flatten(&self) -> Vec<&Inst> {
        let mut insts = Vec::new();
        self.walk(&mut |inst| insts.push(inst));
        insts
    }

    /// Visits this block and every nested one, each after those nested in it.
    pub(crate) fn edit(&mut self, edit: &mut impl FnMut(&mut Block)) {
        for inst in &mut self.insts {
            inst.blocks_mut().for_each(|block| block.edit(edit));
        }
        edit(self);
    }

    /// The number of instructions, at any depth.
    pub(crate) fn size(&self) -> usize {
        let mut size = 0;
        self.walk(&mut |_| size += 1);
        size
    }

    /// Visits every use of a value, at any depth.
    pub(crate) fn uses(&self, visit: &mut impl FnMut(Value)) {
        self.insts.iter().for_each(|inst| inst.uses(visit));
        self.yields.iter().copied().for_each(visit);
    }

    /// Whether any instruction, at any depth, passes the test.
    pub(crate) fn contains(&self, test: &impl Fn(&Inst) -> bool) -> bool {
        self.insts.iter().any(|inst| inst.contains(test))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Inst {
    pub(crate) kind: Kind,
    pub(crate) args: Vec<Value>,
    pub(crate) results: Vec<Value>,
}

impl Inst {
    pub(crate) fn store(access: Access, indices: &[Value], value: Value) -> Self {
        Self {
            kind: Kind::Store(access),
            args: [indices, &[value]].concat(),
            results: Vec::new(),
        }
    }

    /// What a load or store accesses, how, and at which indices.
    pub(crate) fn access(&self) -> Option<(Access, AccessKind, &[Value])> {
        let (access, kind, values) = match self.kind {
            Kind::Load(access) => (access, AccessKind::Read, 0),
            Kind::Store(access) => (access, AccessKind::Write, 1),
            Kind::Combine(access, _) => (access, AccessKind::Combine, 1),
            _ => return None,
        };
        Some((access, kind, &self.args[..self.args.len() - values]))
    }

    pub(crate) fn loop_index(&self) -> Option<Value> {
        match &self.kind {
            Kind::Loop(serial) => Some(serial.index),
            Kind::Sweep(parallel) => Some(parallel.index),
            _ => None,
        }
    }

    /// The values that this instruction defines for its block: a loop's index and state, or a rule's cotangents.
    pub(crate) fn block_params(&self) -> impl Iterator<Item = Value> {
        let others: &[Value] = match &self.kind {
            Kind::Loop(serial) => &serial.state,
            Kind::Rule(rule) => &rule.cotangents,
            _ => &[],
        };
        self.loop_index().into_iter().chain(others.iter().copied())
    }

    /// Visits this instruction, and then those nested in it.
    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Inst)) {
        visit(self);
        self.blocks().for_each(|block| block.walk(visit));
    }

    pub(crate) fn loads(&self, operand: usize) -> bool {
        matches!(self.kind, Kind::Load(access) if access.operand == operand)
    }

    pub(crate) fn stores(&self, operand: usize) -> bool {
        matches!(self.kind, Kind::Store(access) if access.operand == operand)
    }

    /// Whether this instruction, or any nested in it, loads or stores the operand.
    pub(crate) fn touches(&self, operand: usize) -> bool {
        self.contains(&|inst| {
            inst.access()
                .is_some_and(|(access, ..)| access.operand == operand)
        })
    }

    /// Visits every use of a value, by it or by its blocks.
    pub(crate) fn uses(&self, visit: &mut impl FnMut(Value)) {
        self.args.iter().copied().for_each(&mut *visit);
        self.blocks().for_each(|block| block.uses(visit));
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = &Block> {
        let blocks = match &self.kind {
            Kind::If(arms) => &arms[..],
            Kind::Loop(repeat) => std::slice::from_ref(&repeat.body),
            Kind::Sweep(sweep) => std::slice::from_ref(&sweep.body),
            Kind::Rule(rule) => std::slice::from_ref(&rule.body),
            _ => &[],
        };
        blocks.iter()
    }

    pub(crate) fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let blocks = match &mut self.kind {
            Kind::If(arms) => &mut arms[..],
            Kind::Loop(repeat) => std::slice::from_mut(&mut repeat.body),
            Kind::Sweep(sweep) => std::slice::from_mut(&mut sweep.body),
            Kind::Rule(rule) => std::slice::from_mut(&mut rule.body),
            _ => &mut [],
        };
        blocks.iter_mut()
    }

    /// Whether this instruction, or any nested in it, passes the test.
    pub(crate) fn contains(&self, test: &impl Fn(&Inst) -> bool) -> bool {
        test(self) || self.blocks().any(|block| block.contains(test))
    }

    /// Whether the instruction itself matters even when its results are unused.
    pub(crate) fn has_effect(&self) -> bool {
        matches!(
            self.kind,
            Kind::Store(_) | Kind::Combine(..) | Kind::Check(_) | Kind::Opaque(_)
        )
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    /// The value's bits, zero-extended.
    Literal(u64),
    Op(Op),
    /// A fact about the call, the row or the element.
    Context(Context),
    /// The named constant `Program::constants[n]`, a scalar that only rustc knows.
    Constant(usize),
    /// Element `args[0]` (`u64`, in range) of the flattened array `Program::constants[n]`.
    Table(usize),
    /// Element `args[0]` (`u32`) of a table of literals. An index beyond the table may reach here,
    /// and must give some value without a fault.
    Lookup(Arc<[u64]>),
    /// Reads an operand. `args` has one `u64` index, in range, for each of its core dimensions.
    Load(Access),
    /// Writes the last argument; the others are as for `Load`. Operands without core dimensions
    /// are stored last of all, after every `Load` and `Check`.
    Store(Access),
    /// A store that combines: the last argument, converted to the operand's type, is combined with
    /// what the element holds. A pass may widen the operand. Back ends never see it.
    Combine(Access, Reducer),
    /// Abandons the element or row unless `args[0]` holds.
    Check(Failure),
    /// Calls `Program::opaques[n]`, with arrays and tuples flattened.
    Opaque(usize),
    /// Calls the library. Back ends see only the calls in `Program::cold`.
    Call(Call),
    /// Runs the first block if `args[0]` holds, else the second. The results are its yields.
    If(Box<[Block; 2]>),
    Loop(Box<Loop>),
    Sweep(Box<Sweep>),
    /// `args[1 + args[0]]`, where the `usize` index is in range. Back ends never see it.
    Pick,
    /// Adds or multiplies the term `args[1]` into the loop state `args[0]`, where the order is
    /// ours to choose. Back ends never see it.
    Accumulate(Reducer),
    /// Says that `args[0]` holds, to help prove indices in range. Back ends never see it.
    Assume,
    /// Gives its last arguments unchanged, with a derivative of their own with respect to the
    /// others. Back ends never see it.
    Rule(Box<Rule>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Context {
    /// The length of a core dimension, as `u64`.
    Dim(usize),
    /// Whether an optional operand was passed. An absent one is never loaded or stored.
    Present(usize),
    /// The element's or row's row-major index in the broadcast shape, as `u64`.
    Index,
    /// The random seed's key, as `u64`.
    SeedKey,
    /// The random seed's offset, as `u64`.
    SeedOffset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AccessKind {
    Read,
    Write,
    Combine,
}

/// One scalar of an operand's element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Access {
    pub(crate) operand: usize,
    /// The row-major position among the fixed axes, with real and imaginary parts innermost.
    pub(crate) component: usize,
}

/// A place in the user's source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    pub(crate) file: Arc<str>,
    pub(crate) line: u32,
}

impl Location {
    pub(crate) fn of(span: proc_macro2::Span) -> Self {
        Self {
            file: span.file().into(),
            line: span.start().line as u32,
        }
    }
}

/// The class of a failure. The runtime has an enum with the same variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FailureKind {
    DivisionByZero,
    Overflow,
    OutOfBounds,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Failure {
    pub(crate) kind: FailureKind,
    pub(crate) cause: Arc<str>,
    pub(crate) location: Location,
    /// Its position in `Program::failures` plus one, once the passes are done.
    pub(crate) code: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub(crate) name: Arc<str>,
    /// The call's place, which the callee's failures report.
    pub(crate) location: Location,
}

/// A helper's own derivative. The body yields the gradient of each input.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub(crate) cotangents: Vec<Value>,
    pub(crate) body: Block,
}

/// A loop whose iterations run in order.
///
/// `args` are the most iterations (`u64`; `u64::MAX` if only the body ends it) and then the first
/// state. The body yields whether to go on, and then the next state. The results are the last state.
#[derive(Clone, Debug)]
pub(crate) struct Loop {
    /// Counts from zero, as `u64`.
    pub(crate) index: Value,
    pub(crate) state: Vec<Value>,
    pub(crate) body: Block,
    pub(crate) location: Location,
    /// Why the loop is not a [`Sweep`], for the dump.
    pub(crate) serial_because: Option<Arc<str>>,
    /// Whether every copy of this loop must compute the same bits in its body. No pass unrolls such a
    /// loop, rearranges its arithmetic, or reorders a float sum in a loop inside it.
    pub(crate) reproducible: bool,
}

impl Loop {
    pub(crate) fn new(index: Value, state: Vec<Value>, body: Block, location: Location) -> Self {
        Self {
            index,
            state,
            body,
            location,
            serial_because: None,
            reproducible: false,
        }
    }
}

/// A loop along a row whose `args[0]` iterations may run in any order, or at once.
///
/// The body yields one term for each reducer, never a `bool`, and the results are the combined
/// terms: the identity, if there are none. If several iterations fail, the lowest one counts. A
/// sweep that holds another has no reducers, and is never itself inside one.
#[derive(Clone, Debug)]
pub(crate) struct Sweep {
    /// Counts from zero, as `u64`.
    pub(crate) index: Value,
    pub(crate) reducers: Vec<Reducer>,
    pub(crate) body: Block,
    pub(crate) location: Location,
}

impl Sweep {
    /// Whether the iterations go to lanes. Otherwise those of a nested sweep do.
    pub(crate) fn is_innermost(&self) -> bool {
        !self
            .body
            .contains(&|inst| matches!(inst.kind, Kind::Sweep(_)))
    }
}
