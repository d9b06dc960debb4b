//! Whether the iterations of a loop depend on one another.

use std::collections::{HashMap, HashSet};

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
pub(super) fn carries_floats(function: &Function, repeat: &Loop) -> bool {
    let literals = function.literals();
    let literal = |value: Value| literals[value.index()];
    let scans = |at: usize| {
        function.ty(repeat.state[at]).is_float() && carry(function, repeat, at) == Carry::Scan
    };
    literal(repeat.body.yields[0]) != Some(1)
        || conflict(repeat, &literal).is_some()
        || (0..repeat.state.len()).any(scans)
}

/// The values that differ from one iteration to the next.
pub(super) fn varying(repeat: &Loop) -> HashSet<Value> {
    let mut varying: HashSet<_> = repeat.state.iter().copied().chain([repeat.index]).collect();
    repeat.body.walk(&mut |inst| {
        let pure = matches!(
            inst.kind,
            Kind::Op(_) | Kind::Literal(_) | Kind::Context(_) | Kind::Constant(_)
        );
        if !pure || inst.args.iter().any(|arg| varying.contains(arg)) {
            varying.extend(&inst.results);
        }
        match &inst.kind {
            Kind::Loop(inner) => varying.extend(inner.state.iter().chain([&inner.index])),
            Kind::Sweep(inner) => varying.extend([inner.index]),
            _ => {}
        }
    });
    varying
}

/// An index that is `base * scale + offset`, where no two iterations have the same base.
#[derive(Clone, Copy)]
struct Form {
    base: Value,
    scale: u64,
    offset: u64,
}

/// An operand that one iteration may write where another reads or writes it.
pub(super) fn conflict(repeat: &Loop, literal: &dyn Fn(Value) -> Option<u64>) -> Option<usize> {
    conflicts(repeat, literal).first().copied()
}

/// All such operands, once for each store to blame.
pub(super) fn conflicts(repeat: &Loop, literal: &dyn Fn(Value) -> Option<u64>) -> Vec<usize> {
    let varying = varying(repeat);
    let plain = |base| Form {
        base,
        scale: 1,
        offset: 0,
    };
    let mut forms = HashMap::from([(repeat.index, plain(repeat.index))]);
    let mut accesses = Vec::new();
    repeat
        .body
        .walk(&mut |inst| match (&inst.kind, &inst.args[..]) {
            (Kind::Op(op @ (Op::Add | Op::Sub | Op::Mul)), [a, b]) => {
                let small = literal(*b).filter(|number| (1..=4096).contains(number));
                let shifted = [(a, b), (b, a)]
                    .into_iter()
                    .any(|(a, b)| forms.contains_key(a) && !varying.contains(b));
                let form = match (op, forms.get(a), small) {
                    (
                        Op::Mul,
                        Some(&Form {
                            base,
                            scale: 1,
                            offset: 0,
                        }),
                        Some(scale),
                    ) => Form {
                        base,
                        scale,
                        offset: 0,
                    },
                    (Op::Add, Some(form), Some(step)) if form.offset + step < form.scale => Form {
                        offset: form.offset + step,
                        ..*form
                    },
                    (Op::Add | Op::Sub, ..) if shifted => plain(inst.results[0]),
                    _ => return,
                };
                forms.insert(inst.results[0], form);
            }
            (Kind::Load(access), indices) => accesses.push((access.operand, indices, false)),
            (Kind::Store(access), [indices @ .., _]) => {
                accesses.push((access.operand, indices, true))
            }
            _ => {}
        });
    let owner = |index: Value| forms.get(&index).map(|form| (form.base, form.scale));
    let stores = accesses.iter().filter(|(_, _, stores)| *stores);
    let clashing = stores.filter(|(operand, written, _)| {
        let private_along = |axis: usize| {
            let mut others = accesses.iter().filter(|(other, ..)| other == operand);
            owner(written[axis]).is_some()
                && others.all(|(_, indices, _)| owner(indices[axis]) == owner(written[axis]))
        };
        !(0..written.len()).any(private_along)
    });
    clashing.map(|(operand, ..)| *operand).collect()
}
