//! Range analysis: the interval of each integer, and the comparisons that hold at the current point.
//!
//! It is updated as a function is built. It is what removes bounds checks, and so lets a GPU launch
//! return without waiting: inside `for i in 1..n`, it proves `i - 1 < n`.

use rustc_hash::FxHashMap;

use crate::ir::{Op, Scalar, Value};

/// How many facts and definitions one proof may chain.
const DEPTH: u32 = 3;
/// How many of the latest facts about a value are tried.
const BREADTH: usize = 4;

/// The integers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Interval {
    pub(crate) low: i128,
    pub(crate) high: i128,
}

impl Interval {
    pub(crate) fn of(ty: Scalar) -> Self {
        let (low, high) = ty.range();
        Self { low, high }
    }

    fn point(value: i128) -> Self {
        Self {
            low: value,
            high: value,
        }
    }

    fn union(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
        }
    }

    fn intersection(self, other: Self) -> Self {
        Self {
            low: self.low.max(other.low),
            high: self.high.min(other.high),
        }
    }

    pub(crate) fn fits(self, ty: Scalar) -> bool {
        let all = Self::of(ty);
        all.low <= self.low && self.high <= all.high
    }
}

/// How a value is computed, as far as that helps to simplify its uses.
#[derive(Clone)]
pub(crate) enum Def {
    Literal(u64),
    Op(Op, Vec<Value>),
    Other,
}

/// What holds of a value wherever it is used.
struct Known {
    ty: Scalar,
    def: Def,
    interval: Interval,
}

/// A fact that ends with its block.
enum Fact {
    Truth(Value),
    Order(Value, Value),
}

/// For each value, others on one side of it, and whether strictly so.
type Neighbours = FxHashMap<Value, Vec<(Value, bool)>>;

#[derive(Default)]
pub(crate) struct Ranges {
    values: Vec<Known>,
    truths: FxHashMap<Value, bool>,
    above: Neighbours,
    below: Neighbours,
    /// The facts of the open blocks, in the order in which they were noted.
    log: Vec<Fact>,
    /// What follows from the result of a short-circuit `&&` that is true, or `||` that is false.
    implied: FxHashMap<(Value, bool), (Value, bool)>,
}

fn latest(facts: &Neighbours, value: Value) -> impl Iterator<Item = (Value, bool)> {
    facts
        .get(&value)
        .into_iter()
        .flatten()
        .rev()
        .take(BREADTH)
        .copied()
}

impl Ranges {
    /// Adds the function's next value, of which nothing is known yet.
    pub(crate) fn declare(&mut self, ty: Scalar) {
        let (def, interval) = (Def::Other, Interval::of(ty));
        self.values.push(Known { ty, def, interval });
    }

    pub(crate) fn define(&mut self, value: Value, def: Def) {
        let ty = self.values[value.index()].ty;
        let interval = match &def {
            Def::Literal(bits) if !ty.is_float() => Interval::point(ty.integer(*bits)),
            Def::Op(op, args) => self.interval_of(*op, args, ty),
            _ => Interval::of(ty),
        };
        self.values[value.index()] = Known { ty, def, interval };
    }

    pub(crate) fn def(&self, value: Value) -> &Def {
        &self.values[value.index()].def
    }

    pub(crate) fn bits(&self, value: Value) -> Option<u64> {
        match self.def(value) {
            Def::Literal(bits) => Some(*bits),
            _ => None,
        }
    }

    pub(crate) fn interval(&self, value: Value) -> Interval {
        self.values[value.index()].interval
    }

    /// Notes that an integer lies in this interval, wherever it is used.
    pub(crate) fn bound(&mut self, value: Value, interval: Interval) {
        self.values[value.index()].interval = self.interval(value).intersection(interval);
    }

    /// Notes that a value equals one of `choices`.
    pub(crate) fn bound_by(&mut self, value: Value, choices: &[Value]) {
        let intervals = choices.iter().map(|choice| self.interval(*choice));
        if let Some(interval) = intervals.reduce(Interval::union) {
            self.bound(value, interval);
        }
    }

    /// The outcome of a condition, if that is known here.
    pub(crate) fn truth(&self, condition: Value) -> Option<bool> {
        self.truths.get(&condition).copied()
    }

    /// Notes a condition's outcome, and gives another's that follows from it.
    pub(crate) fn note_truth(&mut self, condition: Value, holds: bool) -> Option<(Value, bool)> {
        self.truths.insert(condition, holds);
        self.log.push(Fact::Truth(condition));
        self.implied.get(&(condition, holds)).copied()
    }

    /// Notes that `low <= high`, or `low < high` if `strict`.
    pub(crate) fn note_order(&mut self, low: Value, high: Value, strict: bool) {
        self.above.entry(low).or_default().push((high, strict));
        self.below.entry(high).or_default().push((low, strict));
        self.log.push(Fact::Order(low, high));
    }

    pub(crate) fn note_implication(&mut self, premise: (Value, bool), conclusion: (Value, bool)) {
        self.implied.insert(premise, conclusion);
    }

    /// A point to which [`Ranges::forget`] can return.
    pub(crate) fn mark(&self) -> usize {
        self.log.len()
    }

    pub(crate) fn forget(&mut self, mark: usize) {
        for fact in self.log.drain(mark..) {
            match fact {
                Fact::Truth(condition) => _ = self.truths.remove(&condition),
                Fact::Order(low, high) => {
                    self.above.entry(low).or_default().pop();
                    self.below.entry(high).or_default().pop();
                }
            }
        }
    }

    /// The interval of an operation's result, which holds wherever it is computed.
    fn interval_of(&self, op: Op, args: &[Value], ty: Scalar) -> Interval {
        let all = Interval::of(ty);
        let (a, b) = (self.interval(args[0]), self.interval(args[args.len() - 1]));
        if !ty.is_int() || self.values[args[0].index()].ty.is_float() {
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
                .reduce(Interval::union)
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
            Op::Select => self.interval(args[1]).union(b),
            Op::Cast => a,
            _ => all,
        };
        if interval.fits(ty) { interval } else { all }
    }

    /// Whether `a <= b` is certain here.
    pub(crate) fn at_most(&self, a: Value, b: Value) -> bool {
        self.ordered(a, b, false, DEPTH)
    }

    /// Whether `a < b` is certain here.
    pub(crate) fn less(&self, a: Value, b: Value) -> bool {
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
        if latest(&self.below, b).any(clears)
            || latest(&self.above, a).any(|(above, gap)| holds(above, b, strict && !gap))
            || latest(&self.below, b).any(|(below, gap)| holds(a, below, strict && !gap))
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
        self.interval(value).low > 0 || latest(&self.below, value).any(above_zero)
    }

    /// `x + y < b`, because `x < d - e` with `y <= e <= d <= b`.
    fn sum_is_below(
        &self,
        x: Value,
        y: Value,
        b: Value,
        holds: &dyn Fn(Value, Value, bool) -> bool,
    ) -> bool {
        latest(&self.above, x).any(|(above, strict)| match self.def(above) {
            Def::Op(Op::Sub, d) if strict && self.interval(d[1]).low >= 0 => {
                holds(y, d[1], false) && holds(d[1], d[0], false) && holds(d[0], b, false)
            }
            _ => false,
        })
    }
}
