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
//!
//! A cheap serial loop over arrays in place, such as a sparse matrix's row, gets a copy without such checks.

use std::cell::RefCell;
use std::collections::HashSet;

use super::blocked_sum::{self, PERIODS};
use crate::analysis::cost::inlined_size;
use crate::analysis::linear::{Induction, MOST_ITERATIONS};
use crate::ir::{Effect, Function, Inst, InstKind, Op, Scalar, SerialLoop, Signature, Value};
use crate::rewrite::{Builder, Rewrite, Rewriter};

/// The most instructions of a serial loop that is copied.
const SMALL_BODY: usize = 24;

pub(super) struct HoistChecks {
    literals: Vec<Option<u64>>,
    /// The checks that have been made before their loops.
    hoisted: RefCell<HashSet<*const Inst>>,
}

fn is_check(inst: &Inst) -> bool {
    matches!(inst.kind, InstKind::Check(_))
}

/// The checks of a loop that can be made before it, and the indices in them that must not wrap.
struct Hoistable<'f> {
    checks: Vec<&'f Inst>,
    indices: Vec<(Value, bool)>,
}

impl HoistChecks {
    pub(super) fn applies(&self, function: &Function, signature: &Signature) -> bool {
        function
            .body
            .contains(&|inst| self.hoistable(function, signature, inst).is_some())
    }

    fn hoistable<'f>(
        &self,
        function: &Function,
        signature: &Signature,
        inst: &'f Inst,
    ) -> Option<Hoistable<'f>> {
        let body = inst.blocks().next()?;
        let is_unfit = |inst: &Inst| {
            let operand = inst
                .access()
                .map(|(to, ..)| &signature.operands[to.operand]);
            inst.loop_index().is_some() || operand.is_some_and(|info| !info.in_place)
        };
        let is_candidate = match &inst.kind {
            InstKind::ParallelLoop(parallel) => parallel.is_innermost(),
            InstKind::SerialLoop(serial) => {
                !(serial.is_fallback || serial.reproducible)
                    && self.literals[serial.goes_on().index()] == Some(1)
                    && inlined_size(body) <= SMALL_BODY
                    && !body.contains(&is_unfit)
            }
            _ => false,
        };
        let induction = (is_candidate && body.contains(&is_check))
            .then(|| Induction::of(function, inst, &self.literals))?;
        let (mut checks, mut indices, mut all_are) = (Vec::new(), Vec::new(), true);
        for inst in &body.insts {
            let mut own = Vec::new();
            if is_check(inst) && is_monotonic(function, &induction, inst.args[0], &mut own) {
                checks.push(inst);
                indices.append(&mut own);
            } else {
                all_are &= !inst.contains(&|inst| inst.effect() >= Effect::Fails);
            }
        }
        // A parallel loop is not copied, and a failure that stayed in it might have come first.
        let is_copied = matches!(inst.kind, InstKind::SerialLoop(_));
        (!checks.is_empty() && (all_are || is_copied)).then_some(Hoistable { checks, indices })
    }

    /// The loop without the checks if `all_hold`, and otherwise as it is.
    fn copy_serial(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        (inst, serial): (&Inst, &SerialLoop),
        args: &[Value],
        mut all_hold: Value,
        checks: &[&Inst],
    ) -> Vec<Value> {
        // A short sum needs no blocks either, which shows in the range of its count.
        let mut short = args.to_vec();
        if inst.contains(&blocked_sum::applies) {
            short[0] = b.op_with(Op::Min, args[0], PERIODS[0] - 1);
            let is_short = b.op_with(Op::Lt, args[0], PERIODS[0]);
            all_hold = b.op(Op::And, &[all_hold, is_short]);
        }
        b.branch(all_hold, &mut |b, holds| {
            let version = SerialLoop {
                is_fallback: !holds,
                ..serial.clone()
            };
            let pairs = serial.body.insts.iter().zip(&version.body.insts);
            let dropped =
                pairs.filter(|(own, _)| holds && checks.iter().any(|it| std::ptr::eq(*it, *own)));
            self.hoisted
                .replace(dropped.map(|(_, copy)| std::ptr::from_ref(copy)).collect());
            let args = if holds { &short } else { args };
            let results = r.serial_loop(b, inst, &version, args, &|_, _, next, _| next);
            self.hoisted.take();
            results
        })
    }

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
        let Hoistable { checks, indices } = self.hoistable(r.function, b.signature, inst)?;
        let conditions = Vec::from_iter(checks.iter().map(|check| check.args[0]));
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
        if let InstKind::SerialLoop(serial) = &inst.kind {
            return Some(self.copy_serial(r, b, (inst, serial), args, all_hold, &checks));
        }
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
