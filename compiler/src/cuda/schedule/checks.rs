//! Decides whether an elementwise body can make all its checks ahead of its other work, for all of a thread's lanes at once.

use std::collections::HashSet;

use super::is_in_memory;
use super::phases::is_check;
use crate::ir::{Effect, Inst, InstKind, KernelKind, Program};

/// The positions in the body of its checks, and of what they depend on. `None` if there are no checks, or if
/// one is under a branch or a loop, or depends on memory other than the element.
pub(super) fn ahead(program: &Program) -> Option<Vec<usize>> {
    let (insts, operands) = (&program.function.body.insts, &program.signature.operands);
    let needs_nothing = |inst: &Inst| match &inst.kind {
        InstKind::Load(access) => !is_in_memory(&operands[access.operand]),
        InstKind::Check(_) => true,
        _ => inst.effect() == Effect::Pure && inst.blocks().len() == 0,
    };
    let (mut needed, mut positions) = (HashSet::new(), Vec::new());
    for (position, inst) in insts.iter().enumerate().rev() {
        if inst.contains(&is_check) || inst.results.iter().any(|result| needed.contains(result)) {
            needs_nothing(inst).then(|| positions.push(position))?;
            needed.extend(inst.args.iter().copied());
        }
    }
    positions.reverse();
    (program.signature.kind == KernelKind::Elementwise && !positions.is_empty())
        .then_some(positions)
}
