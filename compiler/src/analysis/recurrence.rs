//! Recurrence analysis: how each part of a loop's state changes from one iteration to the next.
//!
//! `total += x[i]` is a reduction, whose terms do not depend on each other. `level = 0.9 * level + x[i]`
//! is a scan, and so is a total that anything else reads.

use std::collections::HashSet;

use crate::ir::{Block, Function, Inst, InstKind, Op, Reducer, Scalar, SerialLoop, Value};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Recurrence {
    /// Terms are combined into it, and nothing else reads it.
    Reduction(Reducer),
    /// As `Reduction`, but the terms must keep their order: the source fixes that of a float sum or
    /// product, or an inner loop combines terms too.
    Ordered(Reducer),
    /// Anything else.
    Scan,
}

impl Recurrence {
    pub(crate) fn reducer(self) -> Option<Reducer> {
        match self {
            Self::Reduction(reducer) | Self::Ordered(reducer) => Some(reducer),
            Self::Scan => None,
        }
    }
}

/// Classifies part `at` of the loop's state.
pub(crate) fn recurrence(function: &Function, serial: &SerialLoop, at: usize) -> Recurrence {
    let mut trace = Trace {
        function,
        running: HashSet::from([serial.state[at]]),
        recurrence: None,
    };
    let only_combined = trace.block(&serial.body).is_some();
    let mut yields = serial.body.yields.iter().enumerate();
    let only_carried =
        yields.all(|(position, value)| trace.running.contains(value) == (position == at + 1));
    trace
        .recurrence
        .filter(|_| only_combined && only_carried)
        .unwrap_or(Recurrence::Scan)
}

/// Follows a running total through a loop's body.
struct Trace<'f> {
    function: &'f Function,
    /// The values that hold the total so far.
    running: HashSet<Value>,
    recurrence: Option<Recurrence>,
}

impl Trace<'_> {
    fn block(&mut self, block: &Block) -> Option<()> {
        block.insts.iter().try_for_each(|inst| self.inst(inst))
    }

    fn inst(&mut self, inst: &Inst) -> Option<()> {
        let running: Vec<_> = inst
            .args
            .iter()
            .map(|arg| self.running.contains(arg))
            .collect();
        if let (InstKind::If(arms), false) = (&inst.kind, running.contains(&true)) {
            arms.iter().try_for_each(|arm| self.block(arm))?;
            for (at, result) in inst.results.iter().enumerate() {
                match arms
                    .each_ref()
                    .map(|arm| self.running.contains(&arm.yields[at]))
                {
                    [true, true] => self.running.extend([*result]),
                    [false, false] => {}
                    _ => return None,
                }
            }
            return Some(());
        }
        if !running.contains(&true) {
            let mut read = false;
            inst.blocks()
                .for_each(|block| block.uses(&mut |value| read |= self.running.contains(&value)));
            return (!read).then_some(());
        }
        if let InstKind::SerialLoop(inner) = &inst.kind {
            return self.inner_loop(inst, inner, &running);
        }
        let ty = self.function.ty(*inst.results.first()?);
        let arithmetic = if ty.is_float() {
            Recurrence::Ordered
        } else {
            Recurrence::Reduction
        };
        let recurrence = match (&inst.kind, &running[..]) {
            (InstKind::Op(Op::Select), [false, true, true]) => None,
            (InstKind::ReassocOp(reducer), [true, false]) => Some(Recurrence::Reduction(*reducer)),
            (InstKind::Op(Op::Sub), [true, false]) => Some(arithmetic(Reducer::Add)),
            (InstKind::Op(Op::MulAdd), [false, false, true]) => {
                Some(Recurrence::Ordered(Reducer::Add))
            }
            (InstKind::Op(op), [true, false] | [false, true]) => Some(match op {
                Op::Add => arithmetic(Reducer::Add),
                Op::Mul => arithmetic(Reducer::Mul),
                Op::Min => Recurrence::Reduction(Reducer::Min),
                Op::Max => Recurrence::Reduction(Reducer::Max),
                Op::And if ty == Scalar::Bool => Recurrence::Reduction(Reducer::Min),
                Op::Or if ty == Scalar::Bool => Recurrence::Reduction(Reducer::Max),
                _ => return None,
            }),
            _ => return None,
        };
        if recurrence
            .is_some_and(|recurrence| *self.recurrence.get_or_insert(recurrence) != recurrence)
        {
            return None;
        }
        self.running.insert(inst.results[0]);
        Some(())
    }

    /// Follows a float total into a loop that combines further terms into it.
    fn inner_loop(&mut self, inst: &Inst, inner: &SerialLoop, running: &[bool]) -> Option<()> {
        let at = running
            .iter()
            .position(|running| *running)?
            .checked_sub(1)?;
        let mut read = running[at + 2..].contains(&true);
        inner
            .body
            .uses(&mut |value| read |= self.running.contains(&value));
        let reducer = recurrence(self.function, inner, at).reducer()?;
        let ordered = Recurrence::Ordered(reducer);
        let fits = !read
            && self.function.ty(inner.state[at]).is_float()
            && *self.recurrence.get_or_insert(ordered) == ordered;
        fits.then(|| self.running.extend([inst.results[at]]))
    }
}

/// The literal by which part `at` of the state grows in every iteration, if it does.
pub(crate) fn counter_step(
    serial: &SerialLoop,
    at: usize,
    literals: &[Option<u64>],
) -> Option<Value> {
    let next = serial
        .body
        .insts
        .iter()
        .find(|inst| inst.results == [serial.next_state()[at]])?;
    match (&next.kind, &next.args[..]) {
        (InstKind::Op(Op::Add), &[state, step]) if state == serial.state[at] => {
            literals[step.index()].map(|_| step)
        }
        _ => None,
    }
}

/// Whether the loop is `any` or `all` of a test on a row, with no side effect. Its one piece of state
/// starts as false, and says whether this iteration ends the loop.
pub(crate) fn is_search(
    function: &Function,
    inst: &Inst,
    serial: &SerialLoop,
    literals: &[Option<u64>],
) -> bool {
    let (&[state], &[found]) = (&serial.state[..], serial.next_state()) else {
        return false;
    };
    let operation = |value: Value| {
        let inst = serial
            .body
            .insts
            .iter()
            .find(|inst| inst.results == [value])?;
        match inst.kind {
            InstKind::Op(op) => Some((op, &inst.args[..])),
            _ => None,
        }
    };
    let negates = |a: Value, b: Value| match (operation(a), operation(b)) {
        (Some((Op::Not, x)), _) => x == [b],
        (Some((Op::Eq, x)), Some((Op::Ne, y))) => x == y,
        (Some((Op::Lt, x)), Some((Op::Le, y))) => function.ty(x[0]).is_int() && x == [y[1], y[0]],
        _ => false,
    };
    let (body, mut reads_state) = (&serial.body, false);
    body.uses(&mut |value| reads_state |= value == state);
    !body.contains(&|inst| inst.has_side_effect() || matches!(inst.kind, InstKind::SerialLoop(_)))
        && body.contains(&|inst| inst.access().is_some())
        && !reads_state
        && literals[inst.initial_state()[0].index()] == Some(0)
        && (negates(serial.goes_on(), found) || negates(found, serial.goes_on()))
}
