//! What is known of integers: their intervals, and the comparisons that hold at a point. This is
//! what removes bounds checks, and so lets a GPU launch return without waiting.

use std::collections::HashMap;

use super::builder::{Builder, Def};
use crate::ir::{Op, Scalar, Value};

/// How many facts and definitions one proof may chain.
const DEPTH: u32 = 3;
/// How many of the latest facts about a value are tried.
const BREADTH: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(super) struct Interval {
    pub(super) low: i128,
    pub(super) high: i128,
}

impl Interval {
    pub(super) fn of(ty: Scalar) -> Self {
        let (low, high) = ty.range();
        Self { low, high }
    }

    pub(super) fn point(value: i128) -> Self {
        Self {
            low: value,
            high: value,
        }
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
        }
    }

    pub(super) fn within(self, other: Self) -> Self {
        Self {
            low: self.low.max(other.low),
            high: self.high.min(other.high),
        }
    }

    pub(super) fn fits(self, ty: Scalar) -> bool {
        let all = Self::of(ty);
        all.low <= self.low && self.high <= all.high
    }
}

enum Fact {
    Truth(Value),
    Order(Value, Value),
}

/// The conditions that hold in the block being built.
#[derive(Default)]
pub(super) struct Facts {
    truths: HashMap<Value, bool>,
    /// For each value, others that are no smaller (or larger), and whether strictly so.
    above: HashMap<Value, Vec<(Value, bool)>>,
    below: HashMap<Value, Vec<(Value, bool)>>,
    log: Vec<Fact>,
    /// What follows from the result of a short-circuit `&&` that is true, or `||` that is false.
    implied: HashMap<(Value, bool), (Value, bool)>,
}

impl Facts {
    pub(super) fn truth(&self, condition: Value) -> Option<bool> {
        self.truths.get(&condition).copied()
    }

    pub(super) fn order(&mut self, low: Value, high: Value, strict: bool) {
        self.above.entry(low).or_default().push((high, strict));
        self.below.entry(high).or_default().push((low, strict));
        self.log.push(Fact::Order(low, high));
    }

    pub(super) fn implies(&mut self, premise: (Value, bool), conclusion: (Value, bool)) {
        self.implied.insert(premise, conclusion);
    }

    pub(super) fn mark(&self) -> usize {
        self.log.len()
    }

    pub(super) fn forget(&mut self, mark: usize) {
        for fact in self.log.drain(mark..) {
            match fact {
                Fact::Truth(condition) => {
                    self.truths.remove(&condition);
                }
                Fact::Order(low, high) => {
                    self.above.entry(low).or_default().pop();
                    self.below.entry(high).or_default().pop();
                }
            }
        }
    }
}

fn latest(
    facts: &HashMap<Value, Vec<(Value, bool)>>,
    value: Value,
) -> impl Iterator<Item = (Value, bool)> {
    facts
        .get(&value)
        .into_iter()
        .flatten()
        .rev()
        .take(BREADTH)
        .copied()
}

impl Builder<'_> {
    /// Notes that `condition` is `holds` for the rest of the block.
    pub(super) fn assume(&mut self, condition: Value, holds: bool) {
        let mut pending = vec![(condition, holds)];
        // A long chain of `&&` would otherwise be walked again at each link.
        for _ in 0..32 {
            let Some((condition, holds)) = pending.pop() else {
                return;
            };
            if self.bits(condition).is_some() || self.facts.truth(condition).is_some() {
                continue;
            }
            self.facts.truths.insert(condition, holds);
            self.facts.log.push(Fact::Truth(condition));
            pending.extend(self.facts.implied.get(&(condition, holds)));
            let Def::Op(op, args) = self.def(condition).clone() else {
                continue;
            };
            match (op, holds) {
                (Op::Not, _) => pending.push((args[0], !holds)),
                (Op::And, true) | (Op::Or, false) => {
                    pending.extend(args.iter().map(|arg| (*arg, holds)))
                }
                _ if !self.ty(args[0]).is_int() => {}
                (Op::Lt | Op::Le, true) => self.facts.order(args[0], args[1], op == Op::Lt),
                (Op::Lt | Op::Le, false) => self.facts.order(args[1], args[0], op == Op::Le),
                (Op::Eq, true) | (Op::Ne, false) => {
                    self.facts.order(args[0], args[1], false);
                    self.facts.order(args[1], args[0], false);
                }
                (Op::Eq, false) | (Op::Ne, true) => {
                    let opposite = if op == Op::Eq { Op::Ne } else { Op::Eq };
                    pending.push((self.op(opposite, &args), !holds));
                    if self.at_most(args[1], args[0]) {
                        self.facts.order(args[1], args[0], true);
                    }
                }
                _ => {}
            }
        }
    }

    /// The interval of an operation's result, which holds wherever it is computed.
    pub(super) fn interval_of(&self, op: Op, args: &[Value], ty: Scalar) -> Interval {
        let all = Interval::of(ty);
        let (a, b) = (self.interval(args[0]), self.interval(args[args.len() - 1]));
        if !ty.is_int() || self.ty(args[0]).is_float() {
            return all;
        }
        let span = |low, high| Interval { low, high };
        let corners = |combine: fn(i128, i128) -> i128| {
            let corners = [
                (a.low, b.low),
                (a.low, b.high),
                (a.high, b.low),
                (a.high, b.high),
            ];
            corners
                .map(|(a, b)| Interval::point(combine(a, b)))
                .into_iter()
                .reduce(Interval::or)
                .unwrap_or(all)
        };
        let counts = b.low >= 0 && b.high < ty.bits().into();
        let interval = match op {
            Op::Add => corners(|a, b| a + b),
            Op::Sub => corners(|a, b| a - b),
            Op::Mul => corners(i128::saturating_mul),
            Op::Min => corners(i128::min),
            Op::Max => corners(i128::max),
            Op::Div if b.low > 0 => corners(|a, b| a / b),
            Op::Shl if counts => corners(|a, b| a.saturating_mul(1 << b)),
            Op::Shr if counts => corners(|a, b| a >> b),
            Op::Rem if b.low > 0 => {
                span(a.low.max(1 - b.high).min(0), a.high.min(b.high - 1).max(0))
            }
            Op::Neg => span(-a.high, -a.low),
            Op::Abs => span(0, a.high.max(-a.low)),
            Op::And if a.low >= 0 || b.low >= 0 => span(
                0,
                [a, b]
                    .iter()
                    .filter(|side| side.low >= 0)
                    .map(|side| side.high)
                    .min()
                    .unwrap_or(all.high),
            ),
            Op::Or | Op::Xor if a.low >= 0 && b.low >= 0 => {
                let low = if op == Op::Or { a.low.max(b.low) } else { 0 };
                span(
                    low,
                    (a.high.max(b.high) as u128 + 1).next_power_of_two() as i128 - 1,
                )
            }
            Op::CountOnes | Op::LeadingZeros => span(0, ty.bits().into()),
            Op::Select => self.interval(args[1]).or(b),
            Op::Cast => a,
            _ => all,
        };
        if interval.fits(ty) { interval } else { all }
    }

    /// Whether `a <= b` is certain here.
    pub(super) fn at_most(&self, a: Value, b: Value) -> bool {
        self.ordered(a, b, false, DEPTH)
    }

    /// Whether `a < b` is certain here.
    pub(super) fn less(&self, a: Value, b: Value) -> bool {
        self.ordered(a, b, true, DEPTH)
    }

    fn ordered(&self, a: Value, b: Value, strict: bool, depth: u32) -> bool {
        let (left, right) = (self.interval(a), self.interval(b));
        if left.high + i128::from(strict) <= right.low || (a == b && !strict) {
            return true;
        }
        if depth == 0 || a == b || left.low + i128::from(strict) > right.high {
            return false;
        }
        let holds = |a: Value, b: Value, strict: bool| self.ordered(a, b, strict, depth - 1);
        let clears = |(below, gap): (Value, bool)| {
            left.high + i128::from(strict) <= self.interval(below).low + i128::from(gap)
        };
        if latest(&self.facts.below, b).any(clears)
            || latest(&self.facts.above, a).any(|(above, gap)| holds(above, b, strict && !gap))
            || latest(&self.facts.below, b).any(|(below, gap)| holds(a, below, strict && !gap))
        {
            return true;
        }
        let positive = |value: Value| self.interval(value).low > 0;
        let natural = |value: Value| self.interval(value).low >= 0;
        let by_left = match self.def(a) {
            Def::Op(Op::Min, x) => holds(x[0], b, strict) || holds(x[1], b, strict),
            Def::Op(Op::Max | Op::Select, x) => {
                x[x.len() - 2..].iter().all(|x| holds(*x, b, strict))
            }
            Def::Op(Op::Sub, x) if natural(x[1]) => {
                holds(x[0], b, strict && !positive(x[1])) && holds(x[1], x[0], false)
            }
            Def::Op(Op::Add, x) if natural(x[0]) && natural(x[1]) => {
                (self.bits(x[1]) == Some(1) && !strict && holds(x[0], b, true))
                    || self.sum_is_below(x[0], x[1], b, &holds)
                    || self.sum_is_below(x[1], x[0], b, &holds)
            }
            Def::Op(Op::Rem, x) if natural(x[0]) => self.is_positive(x[1]) && holds(x[1], b, false),
            Def::Op(Op::Shr, x) if natural(x[0]) => holds(x[0], b, strict),
            Def::Op(Op::Div, x) if natural(x[0]) && positive(x[1]) => holds(x[0], b, strict),
            _ => false,
        };
        by_left
            || match self.def(b) {
                Def::Op(Op::Min | Op::Select, x) => {
                    x[x.len() - 2..].iter().all(|x| holds(a, *x, strict))
                }
                Def::Op(Op::Sub, x) if self.bits(x[1]) == Some(1) => {
                    !strict && holds(a, x[0], true)
                }
                Def::Op(Op::Max, x) => holds(a, x[0], strict) || holds(a, x[1], strict),
                _ => false,
            }
    }

    fn is_positive(&self, value: Value) -> bool {
        let above_zero =
            |(below, strict): (Value, bool)| self.interval(below).low + i128::from(strict) > 0;
        self.interval(value).low > 0 || latest(&self.facts.below, value).any(above_zero)
    }

    /// `x + y < b`, because `x < d - e` with `y <= e <= d <= b`.
    fn sum_is_below(
        &self,
        x: Value,
        y: Value,
        b: Value,
        holds: &dyn Fn(Value, Value, bool) -> bool,
    ) -> bool {
        latest(&self.facts.above, x).any(|(above, strict)| match self.def(above) {
            Def::Op(Op::Sub, d) if strict && self.interval(d[1]).low >= 0 => {
                holds(y, d[1], false) && holds(d[1], d[0], false) && holds(d[0], b, false)
            }
            _ => false,
        })
    }
}
