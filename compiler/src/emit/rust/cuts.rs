//! Chooses where to cut a step's instructions into phases, by a model of an out-of-order core.
//!
//! Such a core holds only so many waiting instructions. The longer a loop's chain of dependent ones,
//! the fewer steps overlap. Each cut shortens the chains, and costs a store and a load for what crosses it.

use std::iter::successors;
use std::ops::Range;

use crate::ir::{Function, Inst, Kind, Op, Value};

// A loop's time is its instructions times this plus its longest chain, in cycles. All were fitted on Zen 3.
const ISSUE: u32 = 25;
/// In that unit, for each register that a phase reads from or writes to a buffer.
const CROSSING: u32 = 100;
/// And for each phase's own loop.
const LOOP: u32 = 200;

/// The instructions and the latency, in cycles, for one register on AVX2.
fn weigh(function: &Function, inst: &Inst) -> (u32, u32) {
    let is_float = |value: &Value| function.ty(*value).is_float();
    match &inst.kind {
        Kind::Literal(_) => (0, 0),
        Kind::Op(op) => match op {
            Op::ToBits | Op::FromBits => (0, 0),
            Op::Div | Op::Rem => (op.cost() / 2, 12),
            Op::Sqrt => (op.cost() / 2, 16),
            Op::Scale | Op::Exponent | Op::Mantissa => (7, 9),
            Op::Copysign => (3, 2),
            Op::MulAdd | Op::MulHi | Op::Cast => (op.cost(), 4),
            Op::Neg | Op::Abs | Op::Select => (1, 1),
            _ if inst.results.iter().any(is_float) || *op == Op::Mul => (op.cost(), 3),
            _ => (op.cost(), 1),
        },
        // A branch that calls the library is for rare arguments.
        Kind::If(_) if !inst.contains(&|inst| matches!(inst.kind, Kind::Call(_))) => {
            let nested = inst.blocks().flat_map(|arm| &arm.insts);
            let (size, latency) = nested.fold((0, 0), |total, inst| {
                let own = weigh(function, inst);
                (total.0 + own.0, total.1 + own.1)
            });
            (2 + size / 2, 2 + latency / 4)
        }
        _ => (4, 8),
    }
}

/// One instruction.
struct Node {
    /// What it uses of the others' results, and where they are.
    args: Vec<(Value, usize)>,
    size: u32,
    latency: u32,
}

/// The phases, unless one loop is about as fast. Each lies within one of the `groups`, and none starts
/// after instruction `last`. What the instructions use and do not define is at hand in every phase.
pub(super) fn choose(
    function: &Function,
    insts: &[&Inst],
    groups: &[Option<usize>],
    last: usize,
) -> Option<Vec<Range<usize>>> {
    let registers = |value: &Value| function.ty(*value).bits().div_ceil(32);
    let mut defined = vec![None; function.values.len()];
    let mut last_use = vec![0; function.values.len()];
    let mut nodes = Vec::new();
    for (at, inst) in insts.iter().enumerate() {
        let mut args = Vec::new();
        inst.uses(&mut |value| {
            last_use[value.index()] = at;
            args.extend(defined[value.index()].map(|source: usize| (value, source)));
        });
        for result in &inst.results {
            defined[result.index()] = Some(at);
        }
        let (size, latency) = weigh(function, inst);
        let wide = inst.args.iter().chain(&inst.results).map(registers).max();
        let size = size * wide.unwrap_or(1);
        nodes.push(Node {
            args,
            size,
            latency,
        });
    }

    // For each end: the least time up to it, and the start of its last phase.
    let mut best = vec![(u64::MAX, 0); insts.len() + 1];
    best[0].0 = 0;
    let (mut ready, mut uncut) = (vec![0; insts.len()], 0);
    for start in 0..=last {
        let (mut size, mut chain, mut in_group) = (0, 0, true);
        let (mut read, mut written) = (Vec::new(), Vec::new());
        for (at, node) in nodes.iter().enumerate().skip(start) {
            ready[at] = node.latency;
            for &(value, source) in &node.args {
                if source >= start {
                    ready[at] = ready[at].max(ready[source] + node.latency);
                } else if !read.contains(&value) {
                    read.push(value);
                }
            }
            written.extend(&insts[at].results);
            written.retain(|value: &Value| last_use[value.index()] > at);
            (size, chain) = (size + node.size, chain.max(ready[at]));
            let moved: u32 = read.iter().chain(&written).map(registers).sum();
            let time =
                u64::from(size) * u64::from(ISSUE + chain) + u64::from(moved * CROSSING + LOOP);
            in_group &= groups[at] == groups[start];
            if in_group {
                best[at + 1] = best[at + 1].min((best[start].0 + time, start));
            }
            if start == 0 {
                uncut = time;
            } else if !in_group {
                break;
            }
        }
    }
    if best[insts.len()].0 >= uncut / 10 * 9 {
        return None;
    }
    let ending_at = |end: usize| (end != 0).then(|| best[end].1..end);
    let phases = successors(ending_at(insts.len()), |later| ending_at(later.start));
    let mut phases: Vec<_> = phases.collect();
    phases.reverse();
    Some(phases)
}
