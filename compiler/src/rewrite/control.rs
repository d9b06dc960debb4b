//! Builds branches and loops, and keeps track of the conditions that hold inside them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::builder::Builder;
use crate::analysis::cost::speculation_time;
use crate::analysis::ranges::{Def, Interval};
use crate::ir::{Block, Inst, InstKind, Op, Scalar, SerialLoop, Value};

/// An arm that takes no longer than this many additions is cheaper to run than to skip.
const CHEAP_ARM: u32 = 8;
/// How many conditions one assumption is followed to. A long chain of `&&` would otherwise be walked again at each link.
const MOST_CONSEQUENCES: usize = 32;

/// Whether an arm of a branch is pure arithmetic, and so little of it that it may as well always run.
pub(crate) fn is_cheap(arm: &Block) -> bool {
    arm.insts.len() <= 2 * CHEAP_ARM as usize
        && speculation_time(arm).is_some_and(|time| time <= CHEAP_ARM)
}

impl Builder<'_> {
    /// Notes that `condition` is `holds` for the rest of the block.
    pub(crate) fn assume(&mut self, condition: Value, holds: bool) {
        let mut pending = vec![(condition, holds)];
        for _ in 0..MOST_CONSEQUENCES {
            let Some((condition, holds)) = pending.pop() else {
                return;
            };
            if self.bits(condition).is_some() || self.ranges.truth(condition).is_some() {
                continue;
            }
            pending.extend(self.ranges.note_truth(condition, holds));
            let Def::Op(op, args) = self.ranges.def(condition).clone() else {
                continue;
            };
            match (op, holds) {
                (Op::Not, _) => pending.push((args[0], !holds)),
                (Op::And, true) | (Op::Or, false) => {
                    pending.extend(args.iter().map(|arg| (*arg, holds)))
                }
                _ if !self.ty(args[0]).is_int() => {}
                (Op::Lt | Op::Le, true) => self.ranges.note_order(args[0], args[1], op == Op::Lt),
                (Op::Lt | Op::Le, false) => self.ranges.note_order(args[1], args[0], op == Op::Le),
                (Op::Eq, true) | (Op::Ne, false) => {
                    self.ranges.note_order(args[0], args[1], false);
                    self.ranges.note_order(args[1], args[0], false);
                }
                (Op::Eq, false) | (Op::Ne, true) => {
                    let opposite = if op == Op::Eq { Op::Ne } else { Op::Eq };
                    pending.push((self.op(opposite, &args), !holds));
                    if self.ranges.at_most(args[1], args[0]) {
                        self.ranges.note_order(args[1], args[0], true);
                    }
                }
                _ => {}
            }
        }
    }

    /// Builds the arm of a branch in which `condition` is `holds`.
    pub(crate) fn arm(
        &mut self,
        condition: Value,
        holds: bool,
        build: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Block {
        self.block(|this| {
            this.assume(condition, holds);
            build(this)
        })
    }

    /// Builds a branch, or only the arm that is known to be taken. `arm` is told whether the condition holds.
    pub(crate) fn branch(
        &mut self,
        condition: Value,
        arm: &mut dyn FnMut(&mut Self, bool) -> Vec<Value>,
    ) -> Vec<Value> {
        let condition = self.known_condition(condition);
        if let Some(taken) = self.bits(condition) {
            return arm(self, taken == 1);
        }
        let arms = [true, false].map(|holds| self.arm(condition, holds, |this| arm(this, holds)));
        self.join(condition, arms)
    }

    /// Adds a branch between two finished arms, and gives its results.
    pub(crate) fn join(&mut self, condition: Value, mut arms: [Block; 2]) -> Vec<Value> {
        // `a && b` arrives as a branch. As one operation it proves more, and hides nothing from the derivative.
        let is_condition = |value: &Value| self.ty(*value) == Scalar::Bool;
        if arms[0].yields.iter().all(is_condition) && arms.iter().all(is_cheap) {
            return self.speculate(condition, arms);
        }
        let insts = arms.iter().flat_map(|arm| &arm.insts);
        let inner: FxHashSet<_> = insts.flat_map(|inst| inst.results.clone()).collect();
        let [then, otherwise] = arms.each_mut().map(|arm| std::mem::take(&mut arm.yields));
        let (mut results, mut merged) = (Vec::new(), FxHashMap::default());
        let all = then.into_iter().zip(otherwise).map(|(a, b)| {
            let outside = !inner.contains(&a) && !inner.contains(&b);
            if a == b || (outside && !self.ty(a).is_float()) {
                return self.select(condition, a, b);
            }
            *merged.entry((a, b)).or_insert_with(|| {
                let result = self.fresh(self.ty(a));
                self.ranges.bound_by(result, &[a, b]);
                for (yielded, taken) in [(a, true), (b, false)] {
                    if let (Scalar::Bool, Some(bits)) = (self.ty(yielded), self.bits(yielded)) {
                        self.ranges
                            .note_implication((result, bits == 0), (condition, !taken));
                    }
                }
                arms[0].yields.push(a);
                arms[1].yields.push(b);
                results.push(result);
                result
            })
        });
        let all = all.collect();
        self.add(Inst::new(
            InstKind::If(Box::new(arms)),
            &[condition],
            &results,
        ));
        all
    }

    /// Runs both arms, which are cheap, whatever the condition, and selects between their yields.
    pub(crate) fn speculate(&mut self, condition: Value, arms: [Block; 2]) -> Vec<Value> {
        let mut moved = FxHashMap::<Value, Value>::default();
        let renamed =
            |moved: &FxHashMap<Value, Value>, value: &Value| *moved.get(value).unwrap_or(value);
        for inst in arms.iter().flat_map(|arm| &arm.insts) {
            let args: Vec<_> = inst.args.iter().map(|arg| renamed(&moved, arg)).collect();
            let info = self.function.values[inst.results[0].index()].clone();
            let copy = self.value(&inst.kind, &args, info.ty);
            self.name(copy, &info.name);
            moved.insert(inst.results[0], copy);
        }
        let pairs = arms[0].yields.iter().zip(&arms[1].yields);
        pairs
            .map(|(a, b)| self.select(condition, renamed(&moved, a), renamed(&moved, b)))
            .collect()
    }

    /// Builds the body of a loop of `count` iterations, and gives it with its index.
    pub(crate) fn loop_body(
        &mut self,
        count: Value,
        build: impl FnOnce(&mut Self, Value) -> Vec<Value>,
    ) -> (Value, Block) {
        let (index, high) = (
            self.fresh(self.ty(count)),
            (self.ranges.interval(count).high - 1).max(0),
        );
        self.ranges.bound(index, Interval { low: 0, high });
        let body = self.block(|this| {
            this.ranges.note_order(index, count, true);
            build(this, index)
        });
        (index, body)
    }

    /// Adds a serial loop, and gives its last state. State that never changes is its initial value.
    pub(crate) fn push_loop(
        &mut self,
        serial: SerialLoop,
        count: Value,
        initial: &[Value],
    ) -> Vec<Value> {
        let results: Vec<_> = initial
            .iter()
            .map(|value| self.fresh(self.ty(*value)))
            .collect();
        let changes =
            |at: usize| ![serial.state[at], initial[at]].contains(&serial.next_state()[at]);
        let last = (0..initial.len())
            .map(|at| {
                if changes(at) {
                    results[at]
                } else {
                    initial[at]
                }
            })
            .collect();
        self.add(Inst::new(
            InstKind::SerialLoop(Box::new(serial)),
            &[&[count], initial].concat(),
            &results,
        ));
        last
    }
}
