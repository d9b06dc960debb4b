//! Removes the working memory that no result depends on.

use std::collections::HashSet;

use super::remove_dead_code;
use crate::ir::{Access, Function, Inst, InstKind, Role, Signature};

/// Dead store elimination. A load that only leads to dead stores, even of its own row, keeps nothing alive.
pub(crate) fn remove_unread(function: Function, signature: &Signature) -> Function {
    let is_scratch = |operand: usize| signature.operands[operand].role == Role::Scratch;
    if !(0..signature.operands.len()).any(is_scratch) {
        return function;
    }
    let mut read = HashSet::<Access>::new();
    loop {
        let is_live = |inst: &Inst| match inst.kind {
            InstKind::Store(to) | InstKind::Combine(to, _) => {
                !is_scratch(to.operand) || read.contains(&to)
            }
            _ => true,
        };
        let mut pruned = function.clone();
        pruned.body.edit(&mut |block| block.insts.retain(is_live));
        let (pruned, before) = (remove_dead_code(pruned), read.len());
        pruned.body.walk(&mut |inst| match inst.kind {
            InstKind::Load(from) if is_scratch(from.operand) => _ = read.insert(from),
            _ => {}
        });
        if read.len() == before {
            return pruned;
        }
    }
}
