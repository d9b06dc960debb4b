//! Store-to-load forwarding: a load of what the same block has just stored is that value, and a store
//! that is overwritten before anything reads it is dropped. A loop that reads back only its own
//! iteration's stores then reads no memory, and its derivative needs none.
//!
//! ```text
//! store y k, a
//! b = load y k        =>      c = mul a, a
//! c = mul b, b                store y k, c
//! store y k, c
//! ```

use crate::ir::{AccessKind, Function, Inst, InstKind, Role, Signature};
use crate::rewrite::{Simplify, rewrite};

pub(super) fn forward_stores(mut function: Function, signature: &Signature) -> Function {
    let mut has_changed = false;
    function.replace_each(&mut |_, insts, mut inst| {
        let is_private =
            |operand: usize| matches!(signature.operands[operand].role, Role::Out | Role::Scratch);
        if let Some((access, kind, indices)) = inst.access()
            && is_private(access.operand)
            && let Some(last) = insts.iter().rposition(|earlier| earlier.writes(access))
            && insts[last].access() == Some((access, AccessKind::Write, indices))
        {
            let reads = |inst: &Inst| matches!(inst.kind, InstKind::Load(from) if from == access);
            if kind == AccessKind::Read {
                inst = Inst::copy(insts[last].args[indices.len()], inst.results[0]);
                has_changed = true;
            } else if kind == AccessKind::Write
                && !insts[last..].iter().any(|it| it.contains(&reads))
            {
                insts.remove(last);
            }
        }
        insts.push(inst);
    });
    match has_changed {
        true => rewrite(&function, signature, &Simplify),
        false => function,
    }
}
