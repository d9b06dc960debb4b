//! The reverse of a loop in which no iteration uses another's values, apart from reductions.
//!
//! The loop is *replayed*: each iteration is computed again, and reversed at once. What it adds to the
//! adjoints of outer values is summed over the iterations. Their order matters only if one may overwrite
//! another's output: the last store counts, so the replay then runs from the last iteration to the first.
//!
//! A term's part in a `min`, `max` or product depends on how it compares with the other terms, which
//! an earlier copy of the loop computed. Such a loop is [`SerialLoop::reproducible`], so that every copy
//! gives each term the same bits. The winner's index alone would not do: a tie is split among all the
//! terms in it, and a product divides by each factor.

use std::collections::HashMap;

use super::adjoint::{Adjoint, Variable};
use super::reverse::Seeds;
use super::{Differentiator, copy_row};
use crate::analysis::memory::{Memory, conflicts};
use crate::analysis::recurrence::recurrence;
use crate::ir::{AccessKind, Function, Inst, InstKind, Op, Reducer, Scalar, SerialLoop, Value};
use crate::rewrite::Builder;

/// Marks the loops that take a float `min`, `max` or product.
pub(super) fn mark_reproducible(function: &mut Function) {
    function.replace_each(&mut |function, insts, mut inst| {
        if let InstKind::SerialLoop(serial) = &mut inst.kind {
            serial.reproducible = (0..serial.state.len()).any(|at| {
                let reducer = recurrence(function, serial, at).reducer();
                reducer.is_some_and(|reducer| reducer != Reducer::Add)
                    && function.ty(serial.state[at]).is_float()
            });
        }
        insts.push(inst);
    });
}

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
    fn partial(self, b: &mut Builder, term: Value, g: Adjoint) -> Adjoint {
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
        Adjoint { value, ..g }.only_if(b, has_part)
    }
}

/// The term, or one in place of zero; and whether it is zero.
fn nonzero_factor(b: &mut Builder, term: Value) -> (Value, Value) {
    let [zero, one] = [0.0, 1.0].map(|number| b.float(number, b.ty(term)));
    let is_zero = b.op(Op::Eq, &[term, zero]);
    (b.select(is_zero, one, term), is_zero)
}

/// A loop that can be reversed.
struct Reversible<'f> {
    inst: &'f Inst,
    serial: &'f SerialLoop,
    /// For each part of the state: its reducer if it is active, and `None` if it needs no derivative.
    reducers: Vec<Option<Reducer>>,
    /// Whether the replay starts at the last iteration.
    descends: bool,
}

impl Differentiator<'_> {
    /// How to reverse the loop; or else what kind of loop it is, and what the user can do.
    fn reversible<'f>(
        &self,
        inst: &'f Inst,
        serial: &'f SerialLoop,
    ) -> Result<Reversible<'f>, (String, &'static str)> {
        if self.literals[serial.goes_on().index()] != Some(1) {
            let help = "bound it with literals, as in `for _ in 0..20`, or move it into a helper with its own `vjp`";
            return Err(("a loop whose exit depends on data".into(), help));
        }
        let help = "write it with `map`, `sum`, `product` or a `min` or `max` fold, or give the tape a backward closure for it";
        let memory = Memory::of([inst]);
        // An inner loop is replayed after the rest of the iteration, which must leave what it reads alone.
        let rereads = |depth: usize| {
            memory.sites.iter().any(|site| {
                !site.writes()
                    && site.loops().count() >= depth
                    && memory.writes(site.access.operand)
            })
        };
        let is_ordered = |row: usize| {
            self.operands.plans[row].adjoint.is_some()
                && memory.to(row).any(|site| site.kind != AccessKind::Combine)
        };
        let descends = conflicts(inst, &self.literals).into_iter().any(is_ordered);
        // State that needs no derivative is carried through the replay, which must then run in the original order.
        let carries_state = serial.state.iter().any(|state| !self.activity.has(*state));
        if rereads(2) || (descends && (rereads(1) || carries_state)) {
            return Err((
                "a loop whose iterations depend on each other through an output row".into(),
                help,
            ));
        }
        let reducer = |(at, state): (usize, &Value)| match recurrence(self.function, serial, at)
            .reducer()
        {
            _ if !self.activity.has(*state) => Ok(None),
            Some(reducer) if self.function.ty(*state).is_float() => Ok(Some(reducer)),
            _ => {
                let name = self.function.describe(*state);
                Err((
                    format!(
                        "a loop that carries {name} through a number of iterations that is not a literal"
                    ),
                    help,
                ))
            }
        };
        let reducers = serial
            .state
            .iter()
            .enumerate()
            .map(reducer)
            .collect::<Result<_, _>>()?;
        Ok(Reversible {
            inst,
            serial,
            reducers,
            descends,
        })
    }

    pub(super) fn reverse_loop(
        &mut self,
        b: &mut Builder,
        inst: &Inst,
        serial: &SerialLoop,
        seeds: Seeds,
    ) {
        // A store of a constant matters too if it may hide an earlier store.
        let memory = Memory::of([inst]);
        let mut writes = memory.sites.iter().filter(|site| site.writes());
        let matters = writes.any(|site| {
            self.operands.plans[site.access.operand].running.is_some()
                || self.activity.has(site.inst.args[site.indices.len()])
        });
        if !matters && seeds.iter().all(Option::is_none) {
            return;
        }
        match (self.reversible(inst, serial), self.literals[inst.trip_count().index()]) {
            (Ok(reversible), _) => self.reverse_iterations(b, &reversible, seeds),
            // A loop with a literal bound is only still here because it could not be unrolled.
            (Err(_), Some(count)) if count < u64::MAX => self.refuse(
                inst,
                format!("a loop of {count} iterations that depend on each other is too long to differentiate"),
                "it would be unrolled: use fewer iterations, or move it into a helper with its own `vjp`",
            ),
            (Err((what, help)), _) => self.refuse(inst, format!("{what} cannot be differentiated"), help),
        }
    }

    fn reverse_iterations(&mut self, b: &mut Builder, reversed: &Reversible, seeds: Seeds) {
        let (inst, serial, mut seeded) = (reversed.inst, reversed.serial, Vec::new());
        for (at, initial) in inst.initial_state().iter().enumerate() {
            if let (Some(reducer), Some(g)) = (reversed.reducers[at], seeds[at]) {
                let stats = self.stats(b, reversed, at, reducer);
                let partial = stats.partial(b, self.copies.get(*initial), g);
                self.give(b, *initial, partial);
                seeded.push((serial.next_state()[at], stats, g));
            }
        }
        let (mut outer, first_inner) = (Vec::new(), b.value_count());
        let totals = self.replay(b, reversed, |this, b| {
            let mut added = this.isolated(|this| {
                for (term, stats, g) in &seeded {
                    let partial = stats.partial(b, this.copies.get(*term), *g);
                    this.give(b, *term, partial);
                }
                this.reverse(b, &serial.body);
            });
            added.0.retain(
                |of, _| !matches!(of, Variable::Value(value) if serial.state.contains(value)),
            );
            let terms = added.0.into_iter().flat_map(|(of, adjoint)| {
                // A condition that no iteration changes is applied once, to the total.
                let is_invariant =
                    adjoint.reached.index() < first_inner || b.bits(adjoint.reached).is_some();
                outer.push((of, is_invariant.then_some(adjoint.reached)));
                let term = if is_invariant {
                    adjoint.value
                } else {
                    adjoint.masked(b)
                };
                [(Reducer::Add, term), (Reducer::Max, adjoint.reached)]
            });
            terms.collect()
        });
        let runs = b.op_with(Op::Ne, self.copies.get(inst.trip_count()), 0);
        for ((of, invariant), pair) in outer.into_iter().zip(totals.chunks(2)) {
            let (value, reached) = (
                pair[0],
                invariant.map_or(pair[1], |reached| b.op(Op::And, &[reached, runs])),
            );
            self.adjoints.add(b, of, Adjoint { value, reached });
        }
    }

    /// Replays the loop to gather the statistics of part `at` of its state, unless that is a sum.
    fn stats(
        &mut self,
        b: &mut Builder,
        reversed: &Reversible,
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
            vec![
                (reducer, factor),
                (Reducer::Add, b.cast(counts, b.ty(term))),
            ]
        };
        let totals = self.replay(b, reversed, |this, b| {
            of_term(b, this.copies.get(reversed.serial.next_state()[at]))
        });
        let initial = of_term(b, self.copies.get(reversed.inst.initial_state()[at]));
        let [product, count] =
            [0, 1].map(|part| b.op(initial[part].0.op(), &[initial[part].1, totals[part]]));
        match reducer {
            Reducer::Mul => ReductionStats::Product(product, count),
            _ => ReductionStats::Extreme(result, count),
        }
    }

    /// Runs the loop again, with each active total at its identity, so that the next state of such a
    /// total is just that iteration's term. `terms` ends each iteration, and its terms' totals are the result.
    fn replay(
        &mut self,
        b: &mut Builder,
        reversed: &Reversible,
        terms: impl FnOnce(&mut Self, &mut Builder) -> Vec<(Reducer, Value)>,
    ) -> Vec<Value> {
        let (inst, serial) = (reversed.inst, reversed.serial);
        for (row, snapshot) in self.operands.snapshots(inst) {
            copy_row(b, snapshot, row);
        }
        let (mut state, mut initial, mut carried) =
            (Vec::new(), Vec::new(), vec![serial.goes_on()]);
        for (at, original) in serial.state.iter().enumerate() {
            let ty = self.function.ty(*original);
            if let Some(reducer) = reversed.reducers[at] {
                self.copies
                    .define(&[*original], &[b.literal(reducer.identity(ty), ty)]);
            } else {
                state.extend(self.copies.fresh(b, &[*original]));
                initial.push(self.copies.get(inst.initial_state()[at]));
                carried.push(serial.next_state()[at]);
            }
        }
        // The primal run made the writes. They are repeated only where the loop reads them back, and
        // then the row has just been restored.
        let (memory, mut replayed) = (Memory::of([inst]), serial.body.clone());
        let is_needed = |inst: &Inst| {
            inst.access()
                .is_none_or(|(access, ..)| memory.has(access.operand, AccessKind::Read))
        };
        replayed.edit(&mut |block| block.insts.retain(is_needed));
        let (count, mut positions, mut known) = (
            self.copies.get(inst.trip_count()),
            Vec::new(),
            HashMap::new(),
        );
        let (index, body) = b.loop_body(count, |b, mut index| {
            if reversed.descends {
                let last = b.op_with(Op::Sub, count, 1);
                index = b.op(Op::Sub, &[last, index]);
            }
            self.copies.define(&[serial.index], &[index]);
            self.primal(b, &replayed);
            let mut yields = self.copies.all(&carried);
            for (reducer, term) in terms(self, b) {
                positions.push(*known.entry((reducer, term)).or_insert_with(|| {
                    let (ty, total) = (b.ty(term), b.fresh(b.ty(term)));
                    let kind = if ty == Scalar::Bool {
                        InstKind::Op(Op::Or)
                    } else {
                        InstKind::ReassocOp(reducer)
                    };
                    yields.extend(b.push(kind, &[total, term], &[ty]));
                    initial.push(b.literal(reducer.identity(ty), ty));
                    state.push(total);
                    state.len() - 1
                }));
            }
            yields
        });
        let replay = SerialLoop {
            reproducible: serial.reproducible,
            ..SerialLoop::new(index, state, body)
        };
        let totals = b.push_loop(replay, count, &initial);
        positions.into_iter().map(|at| totals[at]).collect()
    }
}
