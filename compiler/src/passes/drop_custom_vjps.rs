//! Removes the functions' own derivatives, once nothing more is to be differentiated.
//!
//! ```text
//! y = custom_vjp [g] x, r { yield g }     =>      y = cast r      // a copy
//! ```

use crate::ir::{Function, Inst, InstKind};

pub(super) fn drop_custom_vjps(mut function: Function) -> Function {
    function.replace_each(&mut |_, insts, inst| match inst.kind {
        InstKind::CustomVjp(_) => {
            let pairs = inst.args.iter().rev().zip(inst.results.iter().rev());
            insts.extend(pairs.map(|(output, result)| Inst::copy(*output, *result)));
        }
        _ => insts.push(inst),
    });
    function
}
