//! Moves the bounds checks out of a parallel loop, so that its lanes never fail.
//!
//! A comparison of linear indices holds in every iteration if it does in the first and the last. Where it
//! does not, a loop of the checks alone finds the first failure.
//!
//! ```text
//! parallel [i] n {                 if !(1 < m && n < m) {
//!     j = add i, 1                     loop [i] n { check add i, 1 < m }
//!     check j < m          =>      }
//!     store y i, x[j]              parallel [i] n { store y i, x[add i, 1] }
//! }
//! ```

use std::cell::RefCell;
use std::collections::HashSet;

use crate::analysis::linear::{Induction, MOST_ITERATIONS};
use crate::ir::{Effect, Function, Inst, InstKind, Op, Scalar, SerialLoop, Value};
use crate::rewrite::{Builder, Rewrite, Rewriter};

pub(super) struct HoistChecks {
    literals: Vec<Option<u64>>,
    /// The checks that have been made before their loops.
    hoisted: RefCell<HashSet<*const Inst>>,
}

fn is_check(inst: &Inst) -> bool {
    matches!(inst.kind, InstKind::Check(_))
}

pub(super) fn applies(inst: &Inst) -> bool {
    matches!(&inst.kind, InstKind::ParallelLoop(parallel) if parallel.is_innermost())
        && inst.contains(&is_check)
}

impl HoistChecks {
    pub(super) fn new(function: &Function) -> Self {
        Self {
            literals: function.literals(),
            hoisted: RefCell::default(),
        }
    }
}

/// Whether a condition that holds in two iterations holds between them, if none of the indices wraps. Those
/// are added to `indices`, each with whether it rises.
fn is_monotonic(
    function: &Function,
    induction: &Induction,
    condition: Value,
    indices: &mut Vec<(Value, bool)>,
) -> bool {
    let inst = induction.definitions.get(&condition);
    let Some(inst) = inst.filter(|_| !induction.is_invariant(condition)) else {
        return induction.is_invariant(condition);
    };
    match inst.kind {
        InstKind::Op(Op::And) => {
            (inst.args.iter()).all(|arg| is_monotonic(function, induction, *arg, indices))
        }
        InstKind::Op(Op::Lt | Op::Le) if function.ty(inst.args[0]) == Scalar::Usize => {
            inst.args.iter().all(|&arg| {
                let linear = induction.linear(arg);
                indices.extend(
                    linear
                        .iter()
                        .filter(|it| it.step != 0)
                        .map(|it| (arg, it.step > 0)),
                );
                linear.is_some()
            })
        }
        _ => false,
    }
}

impl Rewrite for HoistChecks {
    fn inst(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        inst: &Inst,
        args: &[Value],
    ) -> Option<Vec<Value>> {
        if self.hoisted.borrow().contains(&std::ptr::from_ref(inst)) {
            return Some(Vec::new());
        }
        let body = inst.blocks().next().filter(|_| applies(inst))?;
        let (checks, others): (Vec<_>, Vec<_>) = body.insts.iter().partition(|inst| is_check(inst));
        let conditions = Vec::from_iter(checks.iter().map(|check| check.args[0]));
        let (induction, mut indices) =
            (Induction::of(r.function, inst, &self.literals), Vec::new());
        // A failure that stayed in the loop might have come first.
        if others
            .iter()
            .any(|inst| inst.contains(&|inst| inst.effect() >= Effect::Fails))
            || !conditions
                .iter()
                .all(|each| is_monotonic(r.function, &induction, *each, &mut indices))
        {
            return None;
        }

        let (count, zero) = (args[0], b.integer(0, Scalar::Usize));
        let last = b.op_with(Op::Sub, count, 1);
        let mut tests = vec![b.op_with(Op::Lt, last, MOST_ITERATIONS)];
        let (values, rises): (Vec<_>, Vec<_>) = indices.into_iter().unzip();
        let [starts, ends] = [zero, last].map(|index| {
            tests.extend(r.at_iteration(b, inst, index, &conditions));
            r.at_iteration(b, inst, index, &values)
        });
        for ((start, end), rises) in starts.into_iter().zip(ends).zip(rises) {
            tests.push(b.op(Op::Le, &if rises { [start, end] } else { [end, start] }));
        }
        let always = b.boolean(true);
        let all_hold = tests
            .into_iter()
            .fold(always, |all, test| b.op(Op::And, &[all, test]));
        b.branch(all_hold, &mut |b, holds| {
            if !holds {
                let (index, body) = b.loop_body(count, |b, index| {
                    for check in &checks {
                        let holds = r.at_iteration(b, inst, index, &check.args);
                        b.span = check.span.or(inst.span);
                        b.inst(&check.kind, &holds, &[]);
                    }
                    vec![always]
                });
                b.span = None;
                let serial = SerialLoop {
                    serial_because: Some("it only looks for the first failure".into()),
                    is_fallback: true,
                    ..SerialLoop::new(index, Vec::new(), body)
                };
                b.push_loop(serial, count, &[]);
            }
            Vec::new()
        });
        b.span = inst.span;
        self.hoisted
            .borrow_mut()
            .extend(checks.into_iter().map(std::ptr::from_ref));
        None
    }
}
