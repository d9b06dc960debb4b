//! If-conversion: a branch whose arms are cheap and have no effect runs both, and selects.
//!
//! ```text
//! y = if c { a = neg x; yield a }     =>      a = neg x
//!     else { yield x }                        y = select c, a, x
//! ```

use crate::ir::{Inst, InstKind, Value};
use crate::rewrite::{Builder, Rewrite, Rewriter, is_cheap};

pub(super) struct IfConvert;

pub(super) fn applies(inst: &Inst) -> bool {
    matches!(inst.kind, InstKind::If(_)) && inst.blocks().all(is_cheap)
}

impl Rewrite for IfConvert {
    fn inst(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        inst: &Inst,
        args: &[Value],
    ) -> Option<Vec<Value>> {
        let InstKind::If(arms) = &inst.kind else {
            return None;
        };
        let condition =
            Some(b.known_condition(args[0])).filter(|value| b.bits(*value).is_none())?;
        let arms = [0, 1].map(|side| b.arm(condition, side == 0, |b| r.block(b, &arms[side])));
        Some(match arms.iter().all(is_cheap) {
            true => b.speculate(condition, arms),
            false => b.join(condition, arms),
        })
    }
}
