//! Removes the functions' own derivatives, once nothing more is to be differentiated.
//!
//! ```text
//! y = custom_vjp [g] x, r { yield g }     =>      y = cast r      // a copy
//! ```

use crate::ir::{Function, Inst, InstKind, OtherMode, Signature};
use crate::rewrite::scratch::remove_unread;

pub(super) fn drop_custom_rules(mut function: Function, signature: &Signature) -> Function {
    let mut uses_memory = false;
    function.replace_each(&mut |_, insts, inst| match inst.kind {
        InstKind::CustomRule(rule) => {
            uses_memory |= rule.other_mode != OtherMode::Transposed;
            let pairs = inst.args.iter().rev().zip(inst.results.iter().rev());
            insts.extend(pairs.map(|(output, result)| Inst::copy(*output, *result)));
        }
        _ => insts.push(inst),
    });
    match uses_memory {
        true => remove_unread(function, signature),
        false => function,
    }
}
