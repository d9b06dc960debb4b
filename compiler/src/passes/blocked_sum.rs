//! Blocked summation: keeps the error of a `.sum()` or `.product()` small where it runs as a serial
//! loop. The running total is moved to a second one every 64 terms, and that to a third every 4,096.
//!
//! ```text
//! y = loop [i; s] n, -0.0 {           a, b, c = loop [i; s, s2, s3] n, -0.0, -0.0, -0.0 {
//!     t = reassoc add s, x    =>          t = add s, x
//!     yield true, t                       ..  // if i % 64 == 63, s2 += t and t = -0.0; likewise s3
//! }                                   }
//!                                     y = add (add a, b), c
//! ```

use crate::ir::{Inst, InstKind, Op, Reducer, SerialLoop, Value};
use crate::rewrite::{Builder, Rewrite, Rewriter};

/// The iterations after which the first and the second total are moved on.
pub(super) const PERIODS: [i128; 2] = [64, 4096];

pub(super) struct BlockedSum;

pub(super) fn applies(inst: &Inst) -> bool {
    matches!(inst.kind, InstKind::ReassocOp(_))
}

impl Rewrite for BlockedSum {
    fn inst(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        inst: &Inst,
        args: &[Value],
    ) -> Option<Vec<Value>> {
        match &inst.kind {
            InstKind::ReassocOp(reducer) => Some(vec![b.op(reducer.op(), args)]),
            InstKind::SerialLoop(serial) => Some(blocked(r, b, inst, serial, args)),
            _ => None,
        }
    }
}

fn blocked(
    r: &mut Rewriter,
    b: &mut Builder,
    inst: &Inst,
    serial: &SerialLoop,
    args: &[Value],
) -> Vec<Value> {
    // Each sum's reducer, its identity, and the positions of its three totals in the new state.
    let (mut sums, mut args) = (Vec::<(Reducer, Value, [usize; 3])>::new(), args.to_vec());
    for step in &serial.body.insts {
        if let InstKind::ReassocOp(reducer) = step.kind
            && let Some(at) = serial.state.iter().position(|state| *state == step.args[0])
            && let ty = r.function.ty(step.results[0])
            && ty.is_float()
            && serial.next_state()[at] == step.results[0]
        {
            let (identity, end) = (b.literal(reducer.identity(ty), ty), args.len() - 1);
            sums.push((reducer, identity, [at, end, end + 1]));
            args.extend([identity; 2]);
        }
    }
    let mut results = r.serial_loop(b, inst, serial, &args, &|b, index, mut next, further| {
        next.extend(further);
        for (level, period) in PERIODS.into_iter().enumerate() {
            let position = b.op_with(Op::And, index, period - 1);
            let is_due = b.op_with(Op::Eq, position, period - 1);
            next = b.branch(is_due, &mut |b, is_due| {
                let mut moved = next.clone();
                for (reducer, identity, totals) in sums.iter().filter(|_| is_due) {
                    let (inner, outer) = (totals[level], totals[level + 1]);
                    moved[outer] = b.op(reducer.op(), &[next[outer], next[inner]]);
                    moved[inner] = *identity;
                }
                moved
            });
        }
        next
    });
    for (reducer, _, [first, further @ ..]) in sums {
        for at in further {
            results[first] = b.op(reducer.op(), &[results[first], results[at]]);
        }
    }
    results.truncate(serial.state.len());
    results
}
