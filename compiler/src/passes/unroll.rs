//! Full unrolling of loops whose trip count is a literal.
//!
//! ```text
//! y = loop [i; s] 2, x {              a = mul x, x
//!     t = mul s, s            =>      y = mul a, a
//!     yield true, t
//! }
//! ```

use crate::analysis::cost::inlined_size;
use crate::ir::{Inst, InstKind, SerialLoop, Value};
use crate::rewrite::{Builder, Rewrite, Rewriter};
use crate::syntax::limits;

/// A loop of at most this many iterations is unrolled, if that gives at most [`SMALL`] instructions.
const SHORT: u64 = 16;
const SMALL: usize = 512;

/// Unrolls the loops that are short and small, and short ones that index an array in registers.
pub(super) struct Unroll;

pub(super) fn applies(inst: &Inst) -> bool {
    matches!(inst.kind, InstKind::SerialLoop(_))
}

impl Rewrite for Unroll {
    fn inst(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        inst: &Inst,
        args: &[Value],
    ) -> Option<Vec<Value>> {
        let InstKind::SerialLoop(serial) = &inst.kind else {
            return None;
        };
        let count = b.bits(args[0])?;
        let size = (count as usize).saturating_mul(1 + inlined_size(&serial.body));
        let fits = b.value_count().saturating_add(size) <= 4 * limits::OPERATIONS;
        let extracts = || inst.contains(&|inst| matches!(inst.kind, InstKind::DynamicExtract));
        let is_wanted = || count <= SHORT && (size <= SMALL || extracts());
        (count <= 1 || (fits && !serial.reproducible && is_wanted()))
            .then(|| unrolled(r, b, serial, count, &args[1..]))
    }
}

/// Each copy of the body stands in a branch on whether the loop is still running, which usually folds.
fn unrolled(
    r: &mut Rewriter,
    b: &mut Builder,
    serial: &SerialLoop,
    count: u64,
    initial: &[Value],
) -> Vec<Value> {
    // Without the loop there is nothing to reassociate.
    let mut body = serial.body.clone();
    for inst in &mut body.insts {
        if let InstKind::ReassocOp(reducer) = inst.kind {
            inst.kind = InstKind::Op(reducer.op());
        }
    }
    let mut yields = [&[b.boolean(true)], initial].concat();
    for index in 0..count {
        let index = b.literal(index, r.function.ty(serial.index));
        yields = b.branch(yields[0], &mut |b, goes_on| {
            if !goes_on {
                return yields.clone();
            }
            r.define(&[serial.index], &[index]);
            r.define(&serial.state, &yields[1..]);
            r.block(b, &body)
        });
    }
    yields.split_off(1)
}
