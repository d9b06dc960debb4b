//! The reverse of a loop in which no iteration uses another's values, apart from reductions.
//!
//! Each iteration is computed again, and reversed at once. What it adds to the adjoints of outer values
//! is summed over the iterations.
//!
//! A term's part in a `min`, `max` or product depends on how it compares with the other terms, which
//! an earlier copy of the loop computed. Such a loop is *reproducible*, so that every copy
//! gives each term the same bits. The winner's index alone would not do: a tie is split among all the
//! terms in it, and a product divides by each factor.

use super::Differentiator;
use super::adjoint::{Seeds, Variable};
use super::loops::{Order, Reversed};
use super::operands::Replay;
use super::totals::{LoopState, Totals};
use crate::autodiff::derivative::Derivative;
use crate::ir::{Op, Reducer, Value};
use crate::rewrite::Builder;

/// What the derivative of a reduction by one term needs to know of all the terms.
#[derive(Clone, Copy)]
enum ReductionStats {
    Sum,
    /// The least or greatest term, and how many equal it.
    Extreme(Value, Value),
    /// The product of the terms that are not zero, and how many are zero.
    Product(Value, Value),
}

impl ReductionStats {
    /// The adjoint of one term, where `g` is that of the total.
    fn partial(self, b: &mut Builder, term: Value, g: Derivative) -> Derivative {
        let (value, has_part) = match self {
            Self::Sum => return g,
            Self::Extreme(extreme, ties) => (
                b.op(Op::Div, &[g.value, ties]),
                b.op(Op::Eq, &[term, extreme]),
            ),
            Self::Product(product, zeros) => {
                let (factor, is_zero) = nonzero_factor(b, term);
                let (others, own) = (
                    b.op(Op::Div, &[product, factor]),
                    b.cast(is_zero, b.ty(g.value)),
                );
                (
                    b.op(Op::Mul, &[g.value, others]),
                    b.op(Op::Eq, &[zeros, own]),
                )
            }
        };
        g.scaled_to(value).only_if(b, has_part)
    }
}

/// The term, or one in place of zero; and whether it is zero.
fn nonzero_factor(b: &mut Builder, term: Value) -> (Value, Value) {
    let [zero, one] = [0.0, 1.0].map(|number| b.float(number, b.ty(term)));
    let is_zero = b.op(Op::Eq, &[term, zero]);
    (b.select(is_zero, one, term), is_zero)
}

impl Differentiator<'_> {
    pub(super) fn reverse_independent(
        &mut self,
        b: &mut Builder,
        reversed: Reversed,
        seeds: Seeds,
    ) {
        let (inst, serial, mut seeded) = (reversed.inst, reversed.serial, Vec::new());
        for (at, initial) in inst.initial_state().iter().enumerate() {
            if let (Some(reducer), Some(g)) = (reversed.plan.reducers[at], seeds[at]) {
                let stats = self.stats(b, reversed, at, reducer);
                let partial = stats.partial(b, self.copies.get(*initial), g);
                self.give(b, *initial, partial);
                seeded.push((serial.next_state()[at], stats, g));
            }
        }
        let mut totals = Totals::new(b);
        let results = self.replay(b, reversed, |this, b, state| {
            let mut added = this.isolated(|this| {
                for (term, stats, g) in &seeded {
                    let partial = stats.partial(b, this.copies.get(*term), *g);
                    this.give(b, *term, partial);
                }
                this.reverse(b, &serial.body);
            });
            for value in &serial.state {
                added.0.remove(&Variable::Value(*value));
            }
            totals.add(b, state, added);
        });
        self.collect(b, reversed, totals, &results);
    }

    /// Replays the loop to gather the statistics of part `at` of its state, unless that is a sum.
    fn stats(
        &mut self,
        b: &mut Builder,
        reversed: Reversed,
        at: usize,
        reducer: Reducer,
    ) -> ReductionStats {
        if reducer == Reducer::Add {
            return ReductionStats::Sum;
        }
        let result = self.copies.get(reversed.inst.results[at]);
        let of_term = |b: &mut Builder, term: Value| {
            let (factor, counts) = match reducer {
                Reducer::Mul => nonzero_factor(b, term),
                _ => (term, b.op(Op::Eq, &[term, result])),
            };
            [
                (reducer, factor),
                (Reducer::Add, b.cast(counts, b.ty(term))),
            ]
        };
        let mut positions = [0; 2];
        let totals = self.replay(b, reversed, |this, b, state| {
            let terms = of_term(b, this.copies.get(reversed.serial.next_state()[at]));
            positions = terms.map(|(reducer, term)| state.total(b, reducer, term));
        });
        let initial = of_term(b, self.copies.get(reversed.inst.initial_state()[at]));
        let [product, count] = [0, 1].map(|part| {
            let (reducer, first) = initial[part];
            b.op(reducer.op(), &[first, totals[positions[part]]])
        });
        match reducer {
            Reducer::Mul => ReductionStats::Product(product, count),
            _ => ReductionStats::Extreme(result, count),
        }
    }

    /// Runs the loop again, with each active total at its identity, so that the next state of such a
    /// total is just that iteration's term. `finish` ends each iteration, and may add totals of its own.
    fn replay(
        &mut self,
        b: &mut Builder,
        reversed: Reversed,
        finish: impl FnOnce(&mut Self, &mut Builder, &mut LoopState),
    ) -> Vec<Value> {
        let (inst, serial, count) = (reversed.inst, reversed.serial, reversed.count);
        let (mut state, mut carried) = (LoopState::default(), Vec::new());
        state.is_fallback = serial.is_fallback;
        for (at, original) in serial.state.iter().enumerate() {
            let ty = self.function.ty(*original);
            let copy = match reversed.plan.reducers[at] {
                Some(reducer) => b.literal(reducer.identity(ty), ty),
                None => {
                    carried.push(serial.next_state()[at]);
                    state.add(b, self.copies.get(inst.initial_state()[at]))
                }
            };
            self.copies.define(&[*original], &[copy]);
        }
        let replay = Replay {
            depth: reversed.plan.depth + 1,
            ..Replay::default()
        };
        let body = b.loop_body(count, |b, mut index| {
            if matches!(reversed.plan.order, Order::Descending) {
                let last = b.op_with(Op::Sub, count, 1);
                index = b.op(Op::Sub, &[last, index]);
            }
            self.copies.define(&[serial.index], &[index]);
            self.replaying(replay, |this| {
                this.primal(b, &serial.body);
                state.next = this.copies.all(&carried);
                finish(this, b, &mut state);
            });
            state.yields(b)
        });
        state.finish(b, body, count, serial.reproducible)
    }
}
