//! Loop fusion: merges neighbouring parallel loops with the same trip count, so that a row is read once.
//!
//! ```text
//! a = parallel [i] [add] n { yield x[i] }
//! b = parallel [j] [max] n { yield x[j] }     =>      a, b = parallel [i] [add, max] n { yield x[i], x[i] }
//! ```

use std::collections::HashSet;

use crate::analysis::memory::Memory;
use crate::ir::{Effect, Function, Inst, InstKind, Value};

pub(super) fn fuse_loops(mut function: Function) -> Function {
    function.replace_each(&mut |_, insts, second| match partner(insts, &second) {
        Some((at, dependent)) => fuse(insts, at, second, &dependent),
        None => insts.push(second),
    });
    function
}

/// The index of an innermost parallel loop, unless it has checks or opaque calls, whose order can be seen.
fn fusable_index(inst: &Inst) -> Option<Value> {
    let is_ordered = |inst: &Inst| inst.effect() >= Effect::Fails;
    matches!(&inst.kind, InstKind::ParallelLoop(parallel) if parallel.is_innermost() && !inst.contains(&is_ordered))
        .then(|| inst.loop_index())?
}

/// The position of the loop that `second` can join, with only arithmetic between them, and the values
/// that depend on that loop's results.
fn partner(insts: &[Inst], second: &Inst) -> Option<(usize, HashSet<Value>)> {
    let second_index = fusable_index(second)?;
    let at = insts.iter().rposition(|inst| {
        !matches!(
            inst.kind,
            InstKind::Op(_) | InstKind::Literal(_) | InstKind::Call(_)
        )
    })?;
    let first = &insts[at];
    let loops = [
        (Memory::of([first]), fusable_index(first)?),
        (Memory::of([second]), second_index),
    ];
    // Where one loop writes what both touch, each iteration must keep to its own element.
    let clashes = |operand: usize| {
        let strays = |(memory, index): &(Memory, Value)| {
            memory.to(operand).any(|site| site.indices != [*index])
        };
        first.touches(operand) && second.touches(operand) && loops.iter().any(strays)
    };
    let mut sites = loops.iter().flat_map(|(memory, _)| &memory.sites);
    if first.args != second.args || sites.any(|site| site.writes() && clashes(site.access.operand))
    {
        return None;
    }
    let mut dependent: HashSet<_> = first.results.iter().copied().collect();
    for inst in &insts[at + 1..] {
        if inst.args.iter().any(|arg| dependent.contains(arg)) {
            dependent.extend(&inst.results);
        }
    }
    let mut waits = false;
    second.uses(&mut |value| waits |= dependent.contains(&value));
    (!waits).then_some((at, dependent))
}

/// The arithmetic between the loops goes before the fused one, unless it is `dependent`.
fn fuse(insts: &mut Vec<Inst>, at: usize, second: Inst, dependent: &HashSet<Value>) {
    let (after, before): (Vec<_>, Vec<_>) = insts
        .drain(at + 1..)
        .partition(|inst| dependent.contains(&inst.results[0]));
    let mut first = insts.remove(at);
    if let (InstKind::ParallelLoop(fused), InstKind::ParallelLoop(other)) =
        (&mut first.kind, second.kind)
    {
        fused.body.insts.push(Inst::copy(fused.index, other.index));
        fused.body.insts.extend(other.body.insts);
        fused.body.yields.extend(other.body.yields);
        fused.reducers.extend(other.reducers);
        first.results.extend(second.results);
    }
    insts.extend(before.into_iter().chain([first]).chain(after));
}
