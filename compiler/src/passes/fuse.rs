//! Merges sweeps over the same range into one pass.

use std::collections::HashSet;

use crate::analysis::memory::Memory;
use crate::ir::{Block, Function, Inst, Kind, Op, Sweep, Value};

pub(super) fn fuse(mut function: Function) -> Function {
    function.body.edit(&mut |block| {
        for inst in std::mem::take(&mut block.insts) {
            place(block, inst);
        }
    });
    function
}

fn lane_sweep(inst: &Inst) -> Option<&Sweep> {
    // The order of failures and of opaque calls can be seen.
    let ordered = |inst: &Inst| matches!(inst.kind, Kind::Check(_) | Kind::Opaque(_));
    match &inst.kind {
        Kind::Sweep(sweep) if sweep.is_innermost() && !inst.contains(&ordered) => Some(sweep),
        _ => None,
    }
}

/// Appends the instruction, or merges it into the last sweep if only arithmetic lies between.
fn place(block: &mut Block, second: Inst) {
    let is_arithmetic =
        |inst: &&Inst| matches!(inst.kind, Kind::Op(_) | Kind::Literal(_) | Kind::Call(_));
    let between = lane_sweep(&second).map_or(0, |_| {
        block.insts.iter().rev().take_while(is_arithmetic).count()
    });
    let at = block
        .insts
        .len()
        .checked_sub(between + 1)
        .filter(|at| compatible(&block.insts[*at], &second));
    let Some(at) = at else {
        return block.insts.push(second);
    };
    let mut late: HashSet<_> = block.insts[at].results.iter().copied().collect();
    for inst in &block.insts[at + 1..] {
        if inst.args.iter().any(|arg| late.contains(arg)) {
            late.extend(&inst.results);
        }
    }
    let mut waits = false;
    second.uses(&mut |value| waits |= late.contains(&value));
    if waits {
        return block.insts.push(second);
    }
    let mut tail = block.insts.split_off(at);
    let mut first = tail.remove(0);
    let (after, before): (Vec<_>, Vec<_>) = tail
        .into_iter()
        .partition(|inst| late.contains(&inst.results[0]));
    if let (Kind::Sweep(merged), Kind::Sweep(other)) = (&mut first.kind, second.kind) {
        merged.body.insts.push(Inst {
            kind: Kind::Op(Op::Cast),
            args: vec![merged.index],
            results: vec![other.index],
        });
        merged.body.insts.extend(other.body.insts);
        merged.body.yields.extend(other.body.yields);
        merged.reducers.extend(other.reducers);
        first.results.extend(second.results);
    }
    block
        .insts
        .extend(before.into_iter().chain([first]).chain(after));
}

/// Whether the sweeps have one range, and share written memory only at each iteration's own index.
fn compatible(first: &Inst, second: &Inst) -> bool {
    let (Some(a), Some(b)) = (lane_sweep(first), lane_sweep(second)) else {
        return false;
    };
    let loops = [
        (Memory::of([first]), a.index),
        (Memory::of([second]), b.index),
    ];
    let clashes = |operand: usize| {
        let is_shared = loops
            .iter()
            .all(|(memory, _)| memory.to(operand).next().is_some());
        let strays = |(memory, index): &(Memory, Value)| {
            memory.to(operand).any(|site| site.indices != [*index])
        };
        is_shared && loops.iter().any(strays)
    };
    let mut sites = loops.iter().flat_map(|(memory, _)| &memory.sites);
    first.args == second.args && !sites.any(|site| site.writes() && clashes(site.access.operand))
}
