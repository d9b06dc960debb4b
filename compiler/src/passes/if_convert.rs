//! If-conversion: a branch whose arms are cheap and have no effect runs both, and selects.
//!
//! ```text
//! y = if c { a = neg x; yield a }     =>      a = neg x
//!     else { yield x }                        y = select c, a, x
//! ```

use crate::analysis::ranges::Def;
use crate::ir::{Inst, InstKind, Op, Value};
use crate::rewrite::{Builder, Rewrite, Rewriter, is_cheap};

pub(super) struct IfConvert;

pub(super) fn applies(inst: &Inst) -> bool {
    matches!(inst.kind, InstKind::If(_)) && inst.blocks().all(is_cheap)
}

/// Whether the condition is `x & mask == mask` on at least the six lowest bits, as at the end of each run of a
/// blocked sum. A branch on that is nearly free, and selections would run every time.
fn is_rare(b: &Builder, condition: Value) -> bool {
    let Def::Op(Op::Eq, sides) = b.ranges.def(condition) else {
        return false;
    };
    matches!(b.ranges.def(sides[0]), Def::Op(Op::And, masked) if masked[1] == sides[1])
        && (b.bits(sides[1])).is_some_and(|mask| mask >= 63 && mask & mask.wrapping_add(1) == 0)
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
        Some(match arms.iter().all(is_cheap) && !is_rare(b, condition) {
            true => b.speculate(condition, arms),
            false => b.join(condition, arms),
        })
    }
}
