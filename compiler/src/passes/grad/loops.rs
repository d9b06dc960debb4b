//! The reverse of a loop whose iterations are independent, apart from reductions.
//!
//! A term's share of a `min`, `max` or product depends on how it compares with the other terms, which
//! an earlier copy of the loop computed. Such a loop is [`Loop::reproducible`], so that every copy
//! gives each term the same bits. The winner's index alone would not do: a tie is split among all the
//! terms in it, and a product divides by each factor.

use std::collections::HashMap;

use super::rules::Adjoint;
use super::{Reverse, copy_row};
use crate::analysis::memory::{Memory, conflicts};
use crate::ir::{AccessKind, Block, Function, Inst, Kind, Loop, Op, Reducer, Scalar, Value};
use crate::passes::builder::Builder;
use crate::passes::dependence::{Carry, carry};
use crate::signature::{Role, Signature};

const LOOP_WORDS: &[&str] = &["for", "while", "loop", "fold", "for_each", "sum", "product"];

/// For each outermost loop, by its index: the output rows that it reads back, each with the scratch
/// row that remembers how the loop found it.
pub(super) struct Snapshots(HashMap<Value, Vec<(usize, usize)>>);

impl Snapshots {
    pub(super) fn of(&self, repeat: &Loop) -> impl Iterator<Item = (usize, usize)> {
        self.0.get(&repeat.index).into_iter().flatten().copied()
    }
}

/// Marks the loops that take a float `min`, `max` or product.
pub(super) fn mark_reproducible(function: &mut Function) {
    function.replace_each(&mut |function, insts, mut inst| {
        if let Kind::Loop(repeat) = &mut inst.kind {
            repeat.reproducible = (0..repeat.state.len()).any(|at| {
                let compares = matches!(carry(function, repeat, at), Carry::Reduction(reducer) | Carry::Ordered(reducer) if reducer != Reducer::Add);
                compares && function.ty(repeat.state[at]).is_float()
            });
        }
        insts.push(inst);
    });
}

pub(super) fn snapshots(function: &Function, signature: &mut Signature) -> Snapshots {
    let rows: Vec<_> = (0..signature.operands.len())
        .filter(|row| signature.operands[*row].role == Role::Scratch)
        .collect();
    let (mut snapshots, mut pending) = (HashMap::new(), vec![&function.body]);
    while let Some(block) = pending.pop() {
        for inst in &block.insts {
            let Kind::Loop(repeat) = &inst.kind else {
                pending.extend(inst.blocks());
                continue;
            };
            let memory = Memory::of([inst]);
            let read = rows
                .iter()
                .filter(|row| memory.has(**row, AccessKind::Read));
            snapshots.insert(
                repeat.index,
                read.map(|row| {
                    (
                        *row,
                        signature.add_scratch(
                            &signature.operands[*row].clone(),
                            signature.operands[*row].scalar,
                        ),
                    )
                })
                .collect(),
            );
        }
    }
    Snapshots(snapshots)
}

/// What a reduction's terms need to know of each other, to find their shares of its cotangent.
#[derive(Clone, Copy)]
enum Peers {
    Sum,
    /// The extreme, and how many terms equal it.
    Extreme(Value, Value),
    /// The product of the terms that are not zero, and how many are.
    Product(Value, Value),
}

impl Peers {
    fn share(self, b: &mut Builder<'_>, term: Value, g: Adjoint) -> Adjoint {
        let ty = b.ty(g.value);
        match self {
            Self::Sum => g,
            Self::Extreme(extreme, ties) => {
                let (value, wins) = (
                    b.op(Op::Div, &[g.value, ties]),
                    b.op(Op::Eq, &[term, extreme]),
                );
                Adjoint { value, ..g }.only_if(b, wins)
            }
            Self::Product(product, zeros) => {
                let (factor, is_zero) = factor(b, term);
                let (others, own) = (b.op(Op::Div, &[product, factor]), b.cast(is_zero, ty));
                let (value, alone) = (
                    b.op(Op::Mul, &[g.value, others]),
                    b.op(Op::Eq, &[zeros, own]),
                );
                Adjoint { value, ..g }.only_if(b, alone)
            }
        }
    }
}

/// The term, or one in place of zero; and whether it is zero.
fn factor(b: &mut Builder<'_>, term: Value) -> (Value, Value) {
    let [zero, one] = [0.0, 1.0].map(|number| b.float(number, b.ty(term)));
    let is_zero = b.op(Op::Eq, &[term, zero]);
    (b.select(is_zero, one, term), is_zero)
}

type Terms = Vec<(Reducer, Value)>;

impl Reverse<'_> {
    /// The reducer of each part of the state that is active, or why the loop cannot be reversed.
    fn reducers(
        &self,
        inst: &Inst,
        repeat: &Loop,
    ) -> Result<Vec<Option<Reducer>>, (String, &'static str)> {
        let literal = |value: Value| self.literals[value.index()];
        if literal(repeat.body.yields[0]) != Some(1) {
            return Err((
                "a loop whose exit depends on data".into(),
                "bound it with literals, as in `for _ in 0..20`, or move it into a helper with its own `vjp`",
            ));
        }
        let scan = "write it with `map`, `sum`, `product` or a `min` or `max` fold, or give the tape a backward closure for it";
        let memory = Memory::of([inst]);
        // An inner loop is run again after the rest of the iteration, which must leave what it reads alone.
        let rewrites = |(row, _): (usize, usize)| {
            let mut reads = memory.to(row).filter(|site| !site.writes());
            memory.writes(row) && reads.any(|site| site.loops().count() > 1)
        };
        let ordered = |row: usize| {
            self.plans[&row].adjoint.is_some()
                && memory.to(row).any(|site| site.kind != AccessKind::Combine)
        };
        if conflicts(inst, &self.literals).into_iter().any(ordered)
            || self.snapshots.of(repeat).any(rewrites)
        {
            return Err((
                "a loop whose iterations depend on each other through an output row".into(),
                scan,
            ));
        }
        let reducer = |(at, state): (usize, &Value)| match carry(self.function, repeat, at) {
            _ if !self.activity.has(*state) => Ok(None),
            Carry::Reduction(reducer) | Carry::Ordered(reducer)
                if self.function.ty(*state).is_float() =>
            {
                Ok(Some(reducer))
            }
            _ => {
                let name = self.function.values[state.index()]
                    .name
                    .as_ref()
                    .map_or("a value".to_owned(), |name| format!("`{name}`"));
                Err((
                    format!(
                        "a loop that carries {name} through a number of iterations that is not a literal"
                    ),
                    scan,
                ))
            }
        };
        repeat.state.iter().enumerate().map(reducer).collect()
    }

    /// Whether anything that the loop computes needs a gradient, or hides an earlier store's.
    fn matters(&self, inst: &Inst, seeds: &[Option<Adjoint>]) -> bool {
        let stores = |inst: &Inst| match inst.kind {
            Kind::Store(access) | Kind::Combine(access, _) => {
                self.plans[&access.operand].running.is_some()
                    || self.activity.has(inst.args[inst.args.len() - 1])
            }
            _ => false,
        };
        seeds.iter().any(Option::is_some) || inst.contains(&stores)
    }

    pub(super) fn backward_loop(
        &mut self,
        b: &mut Builder<'_>,
        inst: &Inst,
        repeat: &Loop,
        seeds: &[Option<Adjoint>],
    ) {
        if !self.matters(inst, seeds) {
            return;
        }
        let reducers = match self.reducers(inst, repeat) {
            Ok(reducers) => reducers,
            Err((what, help)) => {
                // A loop with a literal bound is only still here because it could not be unrolled.
                let (problem, help) = match self.literals[inst.args[0].index()] {
                    Some(count) if count < u64::MAX => (
                        format!(
                            "a loop of {count} iterations that depend on each other is too long to differentiate"
                        ),
                        "it would be unrolled: use fewer iterations, or move it into a helper with its own `vjp`",
                    ),
                    _ => (format!("{what} cannot be differentiated"), help),
                };
                return self.refuse(problem, help, LOOP_WORDS, Some(repeat.location.line));
            }
        };
        let mut seeded = Vec::new();
        for (at, (reducer, g)) in reducers
            .iter()
            .zip(seeds)
            .enumerate()
            .filter_map(|(at, (reducer, g))| Some((at, reducer.zip(*g)?)))
        {
            let peers = self.peers(b, inst, repeat, &reducers, at, reducer);
            let share = peers.share(b, self.copier.get(inst.args[at + 1]), g);
            self.give(b, inst.args[at + 1], share);
            seeded.push((repeat.body.yields[at + 1], peers, g));
        }
        let (mut outer, first_inner) = (Vec::new(), b.size());
        let totals = self.replay(b, inst, repeat, &reducers, |this, b| {
            let added = this.isolated(|this| {
                for (next, peers, g) in &seeded {
                    let share = peers.share(b, this.copier.get(*next), *g);
                    this.give(b, *next, share);
                }
                this.backward(b, &repeat.body);
            });
            let added = added
                .0
                .into_iter()
                .filter(|(of, _)| !repeat.state.contains(of));
            let terms = added.flat_map(|(of, adjoint)| {
                // A condition that no iteration changes is applied once, to the total.
                let is_invariant =
                    adjoint.reached.index() < first_inner || b.bits(adjoint.reached).is_some();
                outer.push((of, is_invariant.then_some(adjoint.reached)));
                let term = if is_invariant {
                    adjoint.value
                } else {
                    adjoint.amount(b)
                };
                [(Reducer::Add, term), (Reducer::Max, adjoint.reached)]
            });
            terms.collect()
        });
        let runs = b.op_with(Op::Ne, self.copier.get(inst.args[0]), 0);
        for ((of, invariant), pair) in outer.into_iter().zip(totals.chunks(2)) {
            let reached = invariant.map_or(pair[1], |reached| b.op(Op::And, &[reached, runs]));
            self.adjoints.add(
                b,
                of,
                Adjoint {
                    value: pair[0],
                    reached,
                },
            );
        }
    }

    fn peers(
        &mut self,
        b: &mut Builder<'_>,
        inst: &Inst,
        repeat: &Loop,
        reducers: &[Option<Reducer>],
        at: usize,
        reducer: Reducer,
    ) -> Peers {
        if reducer == Reducer::Add {
            return Peers::Sum;
        }
        let result = self.copier.get(inst.results[at]);
        let statistics = |b: &mut Builder<'_>, term: Value| {
            let (kept, counts) = if reducer == Reducer::Mul {
                factor(b, term)
            } else {
                (term, b.op(Op::Eq, &[term, result]))
            };
            vec![(reducer, kept), (Reducer::Add, b.cast(counts, b.ty(term)))]
        };
        let totals = self.replay(b, inst, repeat, reducers, |this, b| {
            statistics(b, this.copier.get(repeat.body.yields[at + 1]))
        });
        let first = statistics(b, self.copier.get(inst.args[at + 1]));
        let [combined, count] =
            [0, 1].map(|part| b.op(first[part].0.op(), &[first[part].1, totals[part]]));
        if reducer == Reducer::Mul {
            Peers::Product(combined, count)
        } else {
            Peers::Extreme(result, count)
        }
    }

    /// Runs the loop again, with each active total at its identity, so that what an iteration yields
    /// for it is that iteration's term. Gives the totals of the terms that `each` adds.
    fn replay(
        &mut self,
        b: &mut Builder<'_>,
        inst: &Inst,
        repeat: &Loop,
        reducers: &[Option<Reducer>],
        each: impl FnOnce(&mut Self, &mut Builder<'_>) -> Terms,
    ) -> Vec<Value> {
        self.snapshots
            .of(repeat)
            .for_each(|(row, snapshot)| copy_row(b, snapshot, row));
        let (mut state, mut first, mut carried) = (Vec::new(), Vec::new(), Vec::new());
        for (at, original) in repeat.state.iter().enumerate() {
            let ty = self.function.ty(*original);
            if let Some(reducer) = reducers[at] {
                self.copier
                    .define(&[*original], &[b.literal(reducer.identity(ty), ty)]);
            } else {
                state.push(self.copier.fresh(b, *original));
                first.push(self.copier.get(inst.args[at + 1]));
                carried.push(repeat.body.yields[at + 1]);
            }
        }
        // The first run made the writes. They are repeated only where the loop reads them back,
        // and then the row has just been restored.
        let (memory, mut replayed) = (Memory::of([inst]), repeat.body.clone());
        let is_needed = |inst: &Inst| {
            inst.access()
                .is_none_or(|(access, ..)| memory.has(access.operand, AccessKind::Read))
        };
        replayed.edit(&mut |block| block.insts.retain(is_needed));
        let (count, mut positions) = (self.copier.get(inst.args[0]), Vec::new());
        let (index, body): (Value, Block) = b.loop_body(count, |b, index| {
            self.copier.define(&[repeat.index], &[index]);
            self.forward(b, &replayed, false);
            let mut yields = [vec![b.boolean(true)], self.copier.all(&carried)].concat();
            let mut known = HashMap::new();
            for (reducer, term) in each(self, b) {
                positions.push(*known.entry((reducer, term)).or_insert(state.len()));
                if positions.last() != Some(&state.len()) {
                    continue;
                }
                let ty = b.ty(term);
                let (total, kind) = (
                    b.fresh(ty),
                    if ty == Scalar::Bool {
                        Kind::Op(Op::Or)
                    } else {
                        Kind::Accumulate(reducer)
                    },
                );
                yields.extend(b.push(kind, &[total, term], &[ty]));
                state.push(total);
                first.push(b.literal(reducer.identity(ty), ty));
            }
            yields
        });
        let again = Loop {
            reproducible: repeat.reproducible,
            ..Loop::new(index, state, body, repeat.location.clone())
        };
        let totals = b.push_loop(again, count, &first);
        positions
            .into_iter()
            .map(|position| totals[position])
            .collect()
    }
}
