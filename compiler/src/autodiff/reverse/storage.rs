//! The working memory with which a scan is reversed. Its size does not depend on the number of iterations.
//!
//! The iterations are divided into *blocks*. The *trace* holds what each iteration of one block needs:
//! its state, its unstable loads and its costly results. A *checkpoint* holds the state at the start of a block.

use std::collections::{HashMap, HashSet};

use crate::analysis::memory::Site;
use crate::ir::{
    Access, Block, DimExpr, Function, Inst, InstKind, Op, Operand, Scalar, SerialLoop, Signature,
    Value,
};
use crate::rewrite::Builder;

/// The bytes that the trace may take for each element or row, and likewise the checkpoints.
const BUDGET: u64 = 8 << 10;
/// The fewest and most iterations in a block, and the fewest and most checkpoints.
const BLOCK: [u64; 2] = [8, 512];
const CHECKPOINTS: [u64; 2] = [32, 256];

#[cfg(feature = "testing")]
thread_local! {
    /// Makes blocks and checkpoints so few that a loop of ten iterations needs several levels.
    pub(crate) static IS_STORAGE_TINY: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// [`BLOCK`] and [`CHECKPOINTS`], unless a test asks for less.
fn limits() -> [[u64; 2]; 2] {
    #[cfg(feature = "testing")]
    if IS_STORAGE_TINY.get() {
        return [[2, 2], [4, 4]];
    }
    [BLOCK, CHECKPOINTS]
}

pub(super) struct Storage {
    /// The iterations in a block. It is 1, with no trace, if an inner loop has an unstable load.
    pub(super) block: u64,
    pub(super) trace: Vec<(Value, Saved)>,
    /// The number of checkpoints. It is 1 if one block is certain to hold the whole loop.
    pub(super) slots: u64,
    /// The checkpoints of each part of the state.
    pub(super) state: Vec<Saved>,
    /// Each carried row, and its checkpoints, which follow each other along the first axis.
    pub(super) rows: Vec<(usize, usize)>,
}

/// What a gradient reads of a [`Storage`].
pub(super) struct Demand {
    is_needed: bool,
    traced: Vec<Value>,
    checkpoint_bytes: u64,
}

/// By each loop's index.
pub(super) type Demands = HashMap<Value, Demand>;

impl Storage {
    /// Adds the memory to the signature, unless the `demand` shows that none is needed. The loop comes
    /// with its literal bound, if any, and its unstable loads with the gradient's copies of their rows.
    pub(super) fn plan(
        function: &Function,
        (serial, bound): (&SerialLoop, Option<u64>),
        (loads, rows): (&[&Site], &[usize]),
        demand: Option<&Demand>,
        signature: &mut Signature,
    ) -> Option<Self> {
        if demand.is_some_and(|demand| !demand.is_needed) {
            return None;
        }
        let needed = demand.map_or(&[][..], |demand| &demand.traced);
        let costly = costly_results(function, serial, needed);
        let bytes = (needed.iter().chain(&costly)).map(|value| Saved::bytes(function.ty(*value)));
        let [block_limits, checkpoint_limits] = limits();
        let mut block = fitting(bytes.sum(), block_limits);
        let mut slots = match rows {
            [] => fitting(
                demand.map_or(0, |it| it.checkpoint_bytes),
                checkpoint_limits,
            ),
            _ => checkpoint_limits[0],
        };
        let loaded = loads.iter().map(|site| site.inst.results[0]);
        let mut traced = Vec::from_iter(serial.state.iter().copied().chain(loaded).chain(costly));
        if loads.iter().any(|site| site.loops().count() > 1) {
            (block, traced) = (1, Vec::new());
        } else if let Some(bound) = bound.filter(|bound| *bound <= block) {
            (block, slots) = (bound.max(2), 1);
        }
        // One more entry keeps the arrays from starting in the same set of the cache.
        let mut saved = |name, value, len| Saved::new(signature, name, function.ty(value), len + 1);
        let trace = Vec::from_iter(traced.iter().map(|it| (*it, saved("trace", *it, block))));
        let state = Vec::from_iter((serial.state.iter()).map(|it| saved("checkpoint", *it, slots)));
        let rows = (rows.iter()).map(|row| (*row, add_row_checkpoints(signature, *row, slots)));
        Some(Self {
            block,
            trace,
            slots,
            state,
            rows: rows.collect(),
        })
    }

    /// `read` has the operands that the gradient reads.
    pub(super) fn demand(&self, read: &HashSet<usize>) -> Demand {
        let is_read = |saved: &Saved| read.contains(&saved.access.operand);
        let traced = self.trace.iter().filter(|(_, saved)| is_read(saved));
        let traced = Vec::from_iter(traced.map(|(value, _)| *value));
        let state = self.state.iter().filter(|saved| is_read(saved));
        let checkpoint_bytes = state.map(|saved| Saved::bytes(saved.ty)).sum();
        Demand {
            is_needed: match self.block {
                1 => checkpoint_bytes > 0 || self.rows.iter().any(|it| read.contains(&it.1)),
                _ => !traced.is_empty(),
            },
            traced,
            checkpoint_bytes,
        }
    }
}

/// The power of two, within these bounds, of entries that fit the budget.
fn fitting(bytes: u64, [fewest, most]: [u64; 2]) -> u64 {
    1 << (BUDGET / bytes.max(1)).clamp(fewest, most).ilog2()
}

/// The results that are cheaper to load than to compute, and that tracing `needed` computes anyway.
fn costly_results(function: &Function, serial: &SerialLoop, needed: &[Value]) -> Vec<Value> {
    let mut used: HashSet<_> = needed.iter().copied().collect();
    loop {
        let (before, mut costly) = (used.len(), Vec::new());
        for (state, next) in serial.state.iter().zip(serial.next_state()) {
            used.extend(used.contains(state).then_some(*next));
        }
        slice(function, &serial.body, &mut used, &mut costly);
        if used.len() == before {
            return costly;
        }
    }
}

/// Adds to `used` what the block computes those values from, and lists the costly ones outside its loops.
fn slice(function: &Function, block: &Block, used: &mut HashSet<Value>, costly: &mut Vec<Value>) {
    for inst in block.insts.iter().rev() {
        if !inst.results.iter().any(|result| used.contains(result)) {
            continue;
        }
        match (&inst.kind, &inst.results[..]) {
            (InstKind::If(arms), _) => {
                for arm in arms.iter() {
                    used.extend(&arm.yields);
                    slice(function, arm, used, costly);
                }
            }
            (InstKind::Call(_) | InstKind::Op(Op::Div | Op::Sqrt), &[result])
                if function.ty(result).is_float() =>
            {
                costly.push(result)
            }
            _ => {}
        }
        inst.uses(&mut |value| _ = used.insert(value));
    }
}

fn add_row_checkpoints(signature: &mut Signature, row: usize, slots: u64) -> usize {
    let mut info = signature.operands[row].clone();
    let len = signature.dim_expr(info.core[0]);
    info.core[0] = signature.computed_dim(DimExpr::binary(Op::Mul, len, DimExpr::Literal(slots)));
    signature.operands.push(Operand {
        name: format!("checkpoint_{}", signature.operands.len()),
        zeroed: false,
        ..info
    });
    signature.operands.len() - 1
}

/// An array of values of one type, private to the element or row.
#[derive(Clone, Copy)]
pub(super) struct Saved {
    access: Access,
    ty: Scalar,
}

impl Saved {
    fn new(signature: &mut Signature, name: &str, ty: Scalar, len: u64) -> Self {
        let operand = signature.add_local(name, Self::in_memory(ty), len);
        let info = &mut signature.operands[operand];
        info.zeroed = false;
        let component = 0;
        let access = Access { operand, component };
        Self { access, ty }
    }

    fn in_memory(ty: Scalar) -> Scalar {
        match ty {
            Scalar::Bool => Scalar::U32,
            Scalar::F16 | Scalar::Bf16 => Scalar::F32,
            _ => ty.register(),
        }
    }

    fn bytes(ty: Scalar) -> u64 {
        u64::from(Self::in_memory(ty).bits() / 8)
    }

    pub(super) fn store(self, b: &mut Builder, at: Value, value: Value) {
        let value = b.cast(value, Self::in_memory(self.ty));
        b.add(Inst::store(self.access, &[at], value));
    }

    pub(super) fn load(self, b: &mut Builder, at: Value) -> Value {
        let value = b.value(
            &InstKind::Load(self.access),
            &[at],
            Self::in_memory(self.ty),
        );
        match self.ty {
            Scalar::Bool => b.op_with(Op::Ne, value, 0),
            ty => b.cast(value, ty),
        }
    }
}
