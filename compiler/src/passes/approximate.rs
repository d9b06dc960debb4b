//! Under `fast_math`, calls the library's cheaper function wherever it has one. Those are built on
//! `approx_` functions, for which a GPU has instructions.
//!
//! ```text
//! y = call exp_f32 x      =>      y = call fast_exp_f32 x     =>      a = mul x, 1.442695
//!                                                     (on a GPU)      y = approx_exp2 a
//! ```

use super::inline::Inline;
use crate::builtins::library;
use crate::ir::{Call, Function, Inst, InstKind, Op, Value};
use crate::rewrite::{Builder, Rewrite, Rewriter};

pub(super) fn approximate(mut function: Function) -> Function {
    function.replace_each(&mut |function, insts, mut inst| {
        let exact = match &inst.kind {
            InstKind::Call(call) => call.name.to_string(),
            InstKind::Op(op @ (Op::Div | Op::Sqrt)) => {
                format!("{}_{}", op.name(), function.ty(inst.results[0]))
            }
            _ => return insts.push(inst),
        };
        let names = ["fast", "approx"].map(|prefix| format!("{prefix}_{exact}"));
        if let Some(name) = names.into_iter().find(|name| library::has(name)) {
            inst.kind = InstKind::Call(Call {
                name: name.into(),
                can_fail: false,
            });
        }
        insts.push(inst);
    });
    function
}

/// Inlines the library, with the GPU's instructions in place of the `approx_` functions.
pub(super) struct GpuIntrinsics;

impl Rewrite for GpuIntrinsics {
    fn inst(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        inst: &Inst,
        args: &[Value],
    ) -> Option<Vec<Value>> {
        let InstKind::Call(call) = &inst.kind else {
            return None;
        };
        let intrinsics = [
            Op::ApproxExp2,
            Op::ApproxLog2,
            Op::ApproxDiv,
            Op::ApproxSqrt,
            Op::ApproxRsqrt,
        ];
        match intrinsics
            .into_iter()
            .find(|op| call.name.strip_suffix("_f32") == Some(op.name()))
        {
            Some(op) => Some(vec![b.op(op, args)]),
            None => Inline::All.inst(r, b, inst, args),
        }
    }
}
