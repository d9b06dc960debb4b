//! Sums what the iterations of a reversed loop add to the adjoints of outer values.
//!
//! A factor that no iteration changes is applied once, to the total. Besides saving arithmetic, that
//! often frees the sum from an earlier loop's result, so that the two loops can be fused.
//!
//! ```text
//! total += -((g + g) * x[i])          =>      total += x[i]       // and then total * -1 * 2 * g
//! ```

use std::collections::HashMap;

use super::Differentiator;
use super::adjoint::{Adjoints, Variable};
use super::loops::Reversed;
use crate::analysis::ranges::Def;
use crate::autodiff::derivative::Derivative;
use crate::ir::{Block, InstKind, Op, Reducer, Scalar, SerialLoop, Value};
use crate::rewrite::Builder;

/// How many operations deep a term is searched for factors.
const FACTOR_DEPTH: u32 = 6;

/// The state of a loop that is being built, which may grow while the body is.
#[derive(Default)]
pub(super) struct LoopState {
    state: Vec<Value>,
    initial: Vec<Value>,
    pub(super) next: Vec<Value>,
    /// The position of the total of each term.
    totals: HashMap<(Reducer, Value), usize>,
    /// See [`SerialLoop::is_fallback`].
    pub(super) is_fallback: bool,
}

impl LoopState {
    /// One more part, whose next value the caller must push before any total.
    pub(super) fn add(&mut self, b: &mut Builder, initial: Value) -> Value {
        self.initial.push(initial);
        self.state.push(b.fresh(b.ty(initial)));
        self.state[self.state.len() - 1]
    }

    /// Combines a term over all iterations, and gives the position of the total among the loop's results.
    pub(super) fn total(&mut self, b: &mut Builder, reducer: Reducer, term: Value) -> usize {
        if let Some(known) = self.totals.get(&(reducer, term)) {
            return *known;
        }
        let (ty, at) = (b.ty(term), self.state.len());
        let identity = b.literal(reducer.identity(ty), ty);
        let total = self.add(b, identity);
        let combined = b.push(InstKind::ReassocOp(reducer), &[total, term], &[ty]);
        self.next.extend(combined);
        self.totals.insert((reducer, term), at);
        at
    }

    pub(super) fn yields(&self, b: &mut Builder) -> Vec<Value> {
        [&[b.boolean(true)], &self.next[..]].concat()
    }

    pub(super) fn finish(
        self,
        b: &mut Builder,
        (index, body): (Value, Block),
        count: Value,
        reproducible: bool,
    ) -> Vec<Value> {
        let serial = SerialLoop {
            reproducible,
            is_fallback: self.is_fallback,
            ..SerialLoop::new(index, self.state, body)
        };
        b.push_loop(serial, count, &self.initial)
    }
}

/// One variable's total.
struct Total {
    of: Variable,
    /// Its position among the loop's results.
    at: usize,
    factors: Vec<Value>,
    /// The condition under which it is reached, if no iteration changes that.
    reached: Option<Value>,
}

pub(super) struct Totals {
    /// The values that are numbered below this one were made before the loop.
    first_inner: usize,
    totals: Vec<Total>,
}

impl Totals {
    /// The loop's own values must not have been made yet.
    pub(super) fn new(b: &Builder) -> Self {
        Self {
            first_inner: b.value_count(),
            totals: Vec::new(),
        }
    }

    fn is_invariant(&self, b: &Builder, value: Value) -> bool {
        value.index() < self.first_inner || b.bits(value).is_some()
    }

    /// Ends an iteration, which has `added` these adjoints.
    pub(super) fn add(&mut self, b: &mut Builder, state: &mut LoopState, added: Adjoints) {
        for (of, adjoint) in added.0 {
            let reached = Some(adjoint.reached).filter(|it| self.is_invariant(b, *it));
            let term = reached.map_or_else(|| adjoint.masked(b), |_| adjoint.value);
            let (factors, term) = match of {
                // An element of a row's gradient collects its terms in double precision.
                Variable::Loaded(_) => (Vec::new(), b.cast(term, Scalar::F64)),
                _ => self.factored(b, term, FACTOR_DEPTH),
            };
            let at = state.total(b, Reducer::Add, term);
            self.totals.push(Total {
                of,
                at,
                factors,
                reached,
            });
        }
    }

    /// Some invariant factors of a term, and what they multiply.
    fn factored(&self, b: &mut Builder, term: Value, depth: u32) -> (Vec<Value>, Value) {
        let Def::Op(op, args) = b.ranges.def(term).clone() else {
            return (Vec::new(), term);
        };
        if depth == 0 || self.is_invariant(b, term) {
            return (Vec::new(), term);
        }
        let scaled = |b: &mut Builder, factor: Value, rest: Value| {
            let (factors, rest) = self.factored(b, rest, depth - 1);
            ([factors, vec![factor]].concat(), rest)
        };
        match (op, &args[..]) {
            (Op::Neg, &[x]) => {
                let factor = b.float(-1.0, b.ty(term));
                scaled(b, factor, x)
            }
            (Op::Add, &[x, y]) if x == y => {
                let factor = b.float(2.0, b.ty(term));
                scaled(b, factor, x)
            }
            (Op::Mul, &[x, y]) => {
                for (factor, rest) in [(x, y), (y, x)] {
                    let (own, last) = self.factored(b, factor, depth - 1);
                    if self.is_invariant(b, last) {
                        let (factors, rest) = scaled(b, last, rest);
                        return ([factors, own].concat(), rest);
                    }
                }
                (Vec::new(), term)
            }
            (Op::Select, &[holds, x, zero]) if b.bits(zero) == Some(0) => {
                let (factors, rest) = self.factored(b, x, depth - 1);
                (factors, b.select(holds, rest, zero))
            }
            _ => (Vec::new(), term),
        }
    }
}

impl Differentiator<'_> {
    /// Adds the totals, which are among the `results` of the reversed loop, to the adjoints.
    pub(super) fn collect(
        &mut self,
        b: &mut Builder,
        reversed: Reversed,
        totals: Totals,
        results: &[Value],
    ) {
        let runs = b.op_with(Op::Ne, reversed.count, 0);
        for total in totals.totals {
            let sum = Derivative::of_number(b, results[total.at]);
            let factors = total.factors.iter();
            let value = factors.fold(sum.value, |value, factor| b.op(Op::Mul, &[value, *factor]));
            let adjoint = match total.reached {
                Some(reached) => Derivative::new(b, value, reached).only_if(b, runs),
                None => sum.scaled_to(value),
            };
            match total.of {
                Variable::Loaded(load) => self.collect_load(b, load, reversed.plan.depth, adjoint),
                of => self.adjoints.add(b, of, adjoint),
            }
        }
    }
}
