//! Inlining of the library. Equal calls are inlined once, and literal arguments fold.
//!
//! ```text
//!                                     a = 1.0
//! y = call recip_float x      =>      y = div a, x
//! ```

use crate::builtins::{library::is_cold, operations};
use crate::ir::{Call, Inst, InstKind, Scalar, Value};
use crate::lower::library;
use crate::rewrite::{Builder, Computation, Rewrite, Rewriter, inline};

/// Which calls are inlined. Those of `#[cold]` functions never are.
pub(super) enum Inline {
    /// Leaves the float functions that have a derivative rule. Differentiation, `fast_math` and the
    /// reuse of results all need to see those as calls.
    AllButMath,
    All,
}

impl Rewrite for Inline {
    fn inst(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        inst: &Inst,
        args: &[Value],
    ) -> Option<Vec<Value>> {
        if let InstKind::Assume = inst.kind {
            // An assumption has served once the integer functions that follow it are inlined.
            b.assume(args[0], true);
            return Some(Vec::new());
        }
        let InstKind::Call(Call { name, .. }) = &inst.kind else {
            return None;
        };
        let ty = r.function.ty(inst.args[0]);
        let is_math = || {
            let operation = operations::implemented_by(name);
            matches!(ty, Scalar::F32 | Scalar::F64)
                && operation.is_some_and(|operation| !operation.derivative.is_empty())
        };
        if is_cold(name) || (matches!(self, Self::AllButMath) && is_math()) {
            let call = Call {
                name: name.clone(),
                can_fail: false,
            };
            return Some(b.inst(&InstKind::Call(call), args, &r.types(&inst.results)));
        }
        let key = (Computation::Call(name.clone()), ty, args.to_vec());
        Some(b.cse(key, |b| {
            inline(b, &library::lowered(name, ty), args, r.rule)
        }))
    }
}
