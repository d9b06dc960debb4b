//! Store-to-load forwarding: a load of what the same block has just stored is that value. A loop that
//! reads back only its own iteration's stores then reads no memory, and can be reversed.
//!
//! ```text
//! store y k, a                store y k, a
//! b = load y k        =>      b = cast a      // a copy
//! ```

use crate::ir::{AccessKind, Function, Inst, InstKind, Role, Signature};

pub(super) fn forward_stores(mut function: Function, signature: &Signature) -> Function {
    function.replace_each(&mut |_, insts, mut inst| {
        if let InstKind::Load(access) = inst.kind
            && signature.operands[access.operand].role != Role::In
            && let Some(last) = insts.iter().rfind(|earlier| earlier.writes(access))
            && last.access() == Some((access, AccessKind::Write, &inst.args))
        {
            inst = Inst::copy(last.args[inst.args.len()], inst.results[0]);
        }
        insts.push(inst);
    });
    function
}
