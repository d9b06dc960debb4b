//! Finds the accesses that move with an element's position, as a stencil's do.

use std::collections::HashSet;

use super::{Memory, Site};
use crate::ir::{Addressing, Function, Inst, InstKind, Role, Signature, Value};

/// The values that arithmetic computes from the position: the element's last coordinate.
pub(crate) fn moving_values(function: &Function, signature: &Signature) -> HashSet<Value> {
    let mut moving = HashSet::<Value>::new();
    for inst in function.body.flatten() {
        let mut moves =
            matches!(inst.kind, InstKind::Load(access) if signature.is_position(access));
        if matches!(
            inst.kind,
            InstKind::Op(_) | InstKind::If(_) | InstKind::Call(_)
        ) {
            inst.uses(&mut |value| moves |= moving.contains(&value));
        }
        if moves {
            moving.extend(&inst.results);
        }
    }
    moving
}

/// Whether the body's loops all slide over a whole array as the position rises, and its rows are only
/// their weights. Neighbouring elements then make better lanes than the iterations of those loops.
pub(crate) fn is_stencil(function: &Function, signature: &Signature) -> bool {
    let moving = moving_values(function, signature);
    let memory = Memory::of(&function.body.insts);
    let slides = |site: &&Site| {
        signature.operands[site.access.operand].addressing == Addressing::Whole
            && site
                .indices
                .last()
                .is_some_and(|index| moving.contains(index))
    };
    let sliding: Vec<_> = memory.sites.iter().filter(slides).collect();
    let has_sliding = |outer: &Inst| {
        (sliding.iter()).any(|site| site.loops().any(|around| std::ptr::eq(around, outer)))
    };
    let is_weight = |site: &Site| {
        let info = &signature.operands[site.access.operand];
        let is_input_or_gradient = info.role == Role::In || info.is_shared();
        info.addressing != Addressing::PerRow
            || (is_input_or_gradient && site.loops().next().is_none_or(has_sliding))
    };
    !sliding.is_empty() && memory.sites.iter().all(is_weight)
}
