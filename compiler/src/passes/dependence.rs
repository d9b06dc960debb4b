//! Whether the iterations of a loop depend on one another.

use std::collections::HashSet;

use crate::analysis::memory::conflicts;
use crate::ir::{Block, Function, Inst, Kind, Loop, Op, Reducer, Scalar, Value};

/// How a part of a loop's state changes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Carry {
    /// Terms are combined into it, and nothing else reads it.
    Reduction(Reducer),
    /// The same, but the source fixes the order, and the order changes the bits.
    Ordered(Reducer),
    Scan,
}

pub(super) fn carry(function: &Function, repeat: &Loop, at: usize) -> Carry {
    let mut trace = Trace {
        function,
        running: HashSet::from([repeat.state[at]]),
        carry: None,
    };
    let only_combined = trace.block(&repeat.body).is_some();
    let mut yields = repeat.body.yields.iter().enumerate();
    let only_carried =
        yields.all(|(position, value)| trace.running.contains(value) == (position == at + 1));
    trace
        .carry
        .filter(|_| only_combined && only_carried)
        .unwrap_or(Carry::Scan)
}

/// Follows a running total through a loop's body.
struct Trace<'f> {
    function: &'f Function,
    running: HashSet<Value>,
    carry: Option<Carry>,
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
        if let (Kind::If(arms), false) = (&inst.kind, running.contains(&true)) {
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
        if let Kind::Loop(inner) = &inst.kind {
            return self.inner_loop(inst, inner, &running);
        }
        let ty = self.function.ty(*inst.results.first()?);
        let arithmetic = if ty.is_float() {
            Carry::Ordered
        } else {
            Carry::Reduction
        };
        let carry = match (&inst.kind, &running[..]) {
            (Kind::Op(Op::Select), [false, true, true]) => None,
            (Kind::Accumulate(reducer), [true, false]) => Some(Carry::Reduction(*reducer)),
            (Kind::Op(Op::Sub), [true, false]) => Some(arithmetic(Reducer::Add)),
            (Kind::Op(Op::MulAdd), [false, false, true]) => Some(Carry::Ordered(Reducer::Add)),
            (Kind::Op(op), [true, false] | [false, true]) => Some(match op {
                Op::Add => arithmetic(Reducer::Add),
                Op::Mul => arithmetic(Reducer::Mul),
                Op::Min => Carry::Reduction(Reducer::Min),
                Op::Max => Carry::Reduction(Reducer::Max),
                Op::And if ty == Scalar::Bool => Carry::Reduction(Reducer::Min),
                Op::Or if ty == Scalar::Bool => Carry::Reduction(Reducer::Max),
                _ => return None,
            }),
            _ => return None,
        };
        if carry.is_some_and(|carry| *self.carry.get_or_insert(carry) != carry) {
            return None;
        }
        self.running.insert(inst.results[0]);
        Some(())
    }

    /// Follows a float total into a loop that combines further terms into it.
    fn inner_loop(&mut self, inst: &Inst, inner: &Loop, running: &[bool]) -> Option<()> {
        let at = running
            .iter()
            .position(|running| *running)?
            .checked_sub(1)?;
        let mut read = running[at + 2..].contains(&true);
        inner
            .body
            .uses(&mut |value| read |= self.running.contains(&value));
        let (Carry::Reduction(reducer) | Carry::Ordered(reducer)) = carry(self.function, inner, at)
        else {
            return None;
        };
        let ordered = Carry::Ordered(reducer);
        let fits = !read
            && self.function.ty(inner.state[at]).is_float()
            && *self.carry.get_or_insert(ordered) == ordered;
        fits.then(|| self.running.extend([inst.results[at]]))
    }
}

/// Whether the derivative would have to follow the loop's iterations one by one.
pub(super) fn carries_floats(function: &Function, inst: &Inst, repeat: &Loop) -> bool {
    let literals = function.literals();
    let scans = |at: usize| {
        function.ty(repeat.state[at]).is_float() && carry(function, repeat, at) == Carry::Scan
    };
    literals[repeat.body.yields[0].index()] != Some(1)
        || !conflicts(inst, &literals).is_empty()
        || (0..repeat.state.len()).any(scans)
}
