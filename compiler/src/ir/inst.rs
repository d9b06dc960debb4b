//! Instructions.

use std::sync::Arc;

use super::{Block, Op, Reducer, Value};

/// The place in the user's source that an instruction comes from. The compiler's own instructions have none.
pub(crate) type SourceSpan = Option<proc_macro2::Span>;

#[derive(Clone, Debug)]
pub(crate) struct Inst {
    pub(crate) kind: InstKind,
    pub(crate) args: Vec<Value>,
    pub(crate) results: Vec<Value>,
    pub(crate) span: SourceSpan,
}

impl Inst {
    pub(crate) fn new(kind: InstKind, args: &[Value], results: &[Value]) -> Self {
        Self {
            kind,
            args: args.to_vec(),
            results: results.to_vec(),
            span: None,
        }
    }

    /// Defines `to` as equal to `from`. A cast to the same type does that, and folds away in the next rewrite.
    pub(crate) fn copy(from: Value, to: Value) -> Self {
        Self::new(InstKind::Op(Op::Cast), &[from], &[to])
    }

    pub(crate) fn store(access: Access, indices: &[Value], value: Value) -> Self {
        Self::new(InstKind::Store(access), &[indices, &[value]].concat(), &[])
    }

    /// The most iterations of a loop.
    pub(crate) fn trip_count(&self) -> Value {
        self.args[0]
    }

    /// The state with which a serial loop starts.
    pub(crate) fn initial_state(&self) -> &[Value] {
        &self.args[1..]
    }

    pub(crate) fn loop_index(&self) -> Option<Value> {
        match &self.kind {
            InstKind::SerialLoop(serial) => Some(serial.index),
            InstKind::ParallelLoop(parallel) => Some(parallel.index),
            _ => None,
        }
    }

    /// The values that this instruction defines for its block: a loop's index and state, or a rule's seeds.
    pub(crate) fn block_params(&self) -> impl Iterator<Item = Value> {
        let others: &[Value] = match &self.kind {
            InstKind::SerialLoop(serial) => &serial.state,
            InstKind::CustomRule(rule) => &rule.seeds,
            _ => &[],
        };
        self.loop_index().into_iter().chain(others.iter().copied())
    }

    pub(crate) fn blocks(&self) -> std::slice::Iter<'_, Block> {
        let blocks = match &self.kind {
            InstKind::If(arms) => &arms[..],
            InstKind::SerialLoop(serial) => std::slice::from_ref(&serial.body),
            InstKind::ParallelLoop(parallel) => std::slice::from_ref(&parallel.body),
            InstKind::CustomRule(rule) => std::slice::from_ref(&rule.body),
            _ => &[],
        };
        blocks.iter()
    }

    pub(crate) fn blocks_mut(&mut self) -> std::slice::IterMut<'_, Block> {
        let blocks = match &mut self.kind {
            InstKind::If(arms) => &mut arms[..],
            InstKind::SerialLoop(serial) => std::slice::from_mut(&mut serial.body),
            InstKind::ParallelLoop(parallel) => std::slice::from_mut(&mut parallel.body),
            InstKind::CustomRule(rule) => std::slice::from_mut(&mut rule.body),
            _ => &mut [],
        };
        blocks.iter_mut()
    }

    /// Visits this instruction, and then those nested in it.
    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Inst)) {
        visit(self);
        self.blocks().for_each(|block| block.walk(visit));
    }

    /// Visits every use of a value, by this instruction or by its blocks.
    pub(crate) fn uses(&self, visit: &mut impl FnMut(Value)) {
        self.args.iter().copied().for_each(&mut *visit);
        self.blocks().for_each(|block| block.uses(visit));
    }

    /// Whether this instruction, or any nested in it, passes the test.
    pub(crate) fn contains(&self, test: &impl Fn(&Inst) -> bool) -> bool {
        test(self) || self.blocks().any(|block| block.contains(test))
    }
}

/// What an instruction does. An index or a count is a `usize`, which legalisation makes a `u64`.
#[derive(Clone, Debug)]
pub(crate) enum InstKind {
    /// The value's bits, zero-extended.
    Literal(u64),
    Op(Op),
    SystemValue(SystemValue),
    /// The named constant `Program::constants[n]`, a scalar whose value only rustc knows.
    Constant(usize),
    /// Element `args[0]`, which is in range, of the flattened array `Program::constants[n]`.
    LoadConst(usize),
    /// Element `args[0]` (`u32`) of a table of literals. An index beyond the table may reach here,
    /// and must give some value without a fault.
    LiteralTable(Arc<[u64]>),
    /// Reads an operand. `args` has one index, in range, for each of its core dimensions.
    Load(Access),
    /// Writes the last argument; the others are as for `Load`. Operands without core dimensions
    /// are stored last of all, after every `Load` and `Check`.
    Store(Access),
    /// A store that combines: the last argument, converted to the operand's type, is combined with
    /// what the element holds. A pass may widen the operand. Back ends see it only for a `Shared` operand,
    /// with a term of that operand's type, or of `f32` if that is `f16` or `bf16`.
    Combine(Access, Reducer),
    /// Abandons the element or row unless `args[0]` holds.
    Check(Failure),
    /// Calls `Program::opaques[n]`, with arrays and tuples flattened.
    Opaque(usize),
    /// Calls the library. Back ends see only calls of the functions in `Program::outlined`.
    Call(Call),
    /// Runs the first block if `args[0]` holds, else the second. The results are that block's yields.
    If(Box<[Block; 2]>),
    SerialLoop(Box<SerialLoop>),
    ParallelLoop(Box<ParallelLoop>),

    // Back ends never see the rest.
    /// `args[1 + args[0]]`, where the index is in range.
    DynamicExtract,
    /// Combines the term `args[1]` into the loop state `args[0]`. The terms may be reassociated.
    ReassocOp(Reducer),
    /// Says that `args[0]` holds, to help prove indices in range.
    Assume,
    CustomRule(Box<CustomRule>),
}

/// A fact about the call, the row or the element, which the runtime supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SystemValue {
    /// The length of a core dimension.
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

/// One scalar of an operand's element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Access {
    pub(crate) operand: usize,
    /// The row-major position among the fixed axes, with complex parts or a record's fields innermost.
    pub(crate) component: usize,
}

/// The class of a failure. The runtime has an enum with the same variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FailureKind {
    DivisionByZero,
    Overflow,
    OutOfBounds,
    Other,
}

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) kind: FailureKind,
    pub(crate) cause: Arc<str>,
    /// What a back end reports it by: its position in `Program::failures` plus one, once the passes are done.
    pub(crate) code: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub(crate) name: Arc<str>,
    /// Whether the callee may hold a check. That is assumed until inlining has looked at the call.
    pub(crate) can_fail: bool,
}

/// A function's own derivative. `args` are the function's float inputs and then its outputs, and the
/// results are those outputs, unchanged.
#[derive(Clone, Debug)]
pub(crate) struct CustomRule {
    pub(crate) mode: Mode,
    /// In reverse mode, the cotangent of each output. In forward mode, the tangent of each input.
    pub(crate) seeds: Vec<Value>,
    /// Yields the gradient of each input, or the tangent of each output.
    pub(crate) body: Block,
    pub(crate) other_mode: OtherMode,
}

/// Where a function with a [`CustomRule`] for one mode gets its derivative in the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OtherMode {
    /// From the same rule, which runs once for each unit vector.
    Transposed,
    /// From a second rule, on the same values.
    OwnRule,
    /// Nowhere. The rule passes a row's derivative through memory, and cannot be transposed.
    Missing,
}

/// The direction in which derivatives flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Forward,
    Reverse,
}

/// A loop whose iterations run in order.
///
/// `args` are the trip count (`u64::MAX` if only the body ends the loop) and then the initial state.
/// The body yields whether to go on, and then the next state. The results are the last state.
#[derive(Clone, Debug)]
pub(crate) struct SerialLoop {
    /// Counts from zero.
    pub(crate) index: Value,
    pub(crate) state: Vec<Value>,
    pub(crate) body: Block,
    /// Why the loop is not a [`ParallelLoop`], for the dump.
    pub(crate) serial_because: Option<Arc<str>>,
    /// Whether every copy of this loop must compute the same bits in its body. No pass unrolls such a
    /// loop, rearranges its arithmetic, or reorders a float sum in a loop inside it.
    pub(crate) reproducible: bool,
    /// Whether it only stands in for parallel loops, on short or unusual rows, so that its time hardly counts.
    pub(crate) is_fallback: bool,
    /// Whether a test before it has shown that no iteration writes an element which another uses.
    pub(crate) is_independent: bool,
}

impl SerialLoop {
    pub(crate) fn new(index: Value, state: Vec<Value>, body: Block) -> Self {
        Self {
            index,
            state,
            body,
            serial_because: None,
            reproducible: false,
            is_fallback: false,
            is_independent: false,
        }
    }

    /// Whether another iteration follows, if the trip count allows.
    pub(crate) fn goes_on(&self) -> Value {
        self.body.yields[0]
    }

    pub(crate) fn next_state(&self) -> &[Value] {
        &self.body.yields[1..]
    }
}

/// A loop along a row whose `args[0]` iterations may run in any order, or at once.
///
/// The body yields one term for each reducer, never a `bool`, and the results are the combined
/// terms: the identity, if there are none. If several iterations fail, the lowest one counts. A
/// parallel loop that holds another has no reducers, and is never itself inside one.
#[derive(Clone, Debug)]
pub(crate) struct ParallelLoop {
    /// Counts from zero.
    pub(crate) index: Value,
    pub(crate) reducers: Vec<Reducer>,
    pub(crate) body: Block,
}

impl ParallelLoop {
    /// Whether the iterations go to SIMD lanes. Otherwise they go to threads, and a nested loop's to lanes.
    pub(crate) fn is_innermost(&self) -> bool {
        !self
            .body
            .contains(&|inst| matches!(inst.kind, InstKind::ParallelLoop(_)))
    }
}
