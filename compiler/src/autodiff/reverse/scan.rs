//! The reverse of a loop whose iterations depend on each other: one loop from the last iteration to
//! the first, whose state is the adjoint of the original's.
//!
//! ```text
//!                                 d_s, d_a = loop [j; g, total] n, d_y, 0 {
//! y = loop [i; s] n, s0 {             if j % 512 == 0 { .. }      // fills the trace
//!     t = mul s, a        =>          s = load trace ..
//!     yield true, t                   yield true, g * a, total + g * s
//! }                               }
//! ```

use std::collections::HashMap;

use super::Differentiator;
use super::adjoint::{Seeds, Variable};
use super::checkpoints::Blocks;
use super::loops::Reversed;
use super::operands::Replay;
use super::storage::Storage;
use super::totals::{LoopState, Totals};
use crate::autodiff::derivative::Derivative;
use crate::autodiff::only_if;
use crate::ir::{InstKind, Op, Reducer, Scalar, Value};
use crate::rewrite::Builder;

impl Differentiator<'_> {
    pub(super) fn reverse_scan(
        &mut self,
        b: &mut Builder,
        reversed: Reversed,
        storage: Option<&Storage>,
        seeds: Seeds,
    ) {
        let (inst, serial, count) = (reversed.inst, reversed.serial, reversed.count);
        let memory = storage.map(|storage| (storage, self.start_scan(b, reversed, storage)));
        // The adjoint of a sum is the same in every iteration. The others are carried.
        let (mut state, mut totals) = (LoopState::default(), Totals::new(b));
        let (mut sums, mut carried) = (Vec::new(), Vec::new());
        for (at, seed) in seeds.iter().enumerate() {
            let ty = self.function.ty(serial.state[at]);
            if reversed.plan.reducers[at] == Some(Reducer::Add) {
                sums.extend(seed.map(|seed| (at, seed)));
            } else if seed.is_some() || (ty.is_float() && self.activity.has(serial.state[at])) {
                let initial = seed.unwrap_or_else(|| Derivative::zero(b, ty)).masked(b);
                carried.push((at, state.add(b, initial)));
            }
        }
        let (index, body) = b.loop_body(count, |b, step| {
            let last = b.op_with(Op::Sub, count, 1);
            let iteration = b.op(Op::Sub, &[last, step]);
            let replay = self.recall(b, reversed, memory, [step, iteration]);
            self.copies.define(&[serial.index], &[iteration]);
            let mut added = self.replaying(replay, |this| {
                this.primal(b, &serial.body);
                this.isolated(|this| {
                    for &(at, adjoint) in &carried {
                        let adjoint = Derivative::of_number(b, adjoint);
                        this.give(b, serial.next_state()[at], adjoint);
                    }
                    for &(at, seed) in &sums {
                        this.give(b, serial.next_state()[at], seed);
                    }
                    this.reverse(b, &serial.body);
                })
            });
            for &(at, adjoint) in &carried {
                let earlier = added.or_zero(b, Variable::Value(serial.state[at]), b.ty(adjoint));
                state.next.push(earlier.masked(b));
            }
            for value in &serial.state {
                added.0.remove(&Variable::Value(*value));
            }
            totals.add(b, &mut state, added);
            state.yields(b)
        });
        let results = state.finish(b, (index, body), count, false);
        for (&(at, _), result) in carried.iter().zip(&results) {
            let adjoint = Derivative::of_number(b, *result);
            self.give(b, inst.initial_state()[at], adjoint);
        }
        for (at, seed) in sums {
            self.give(b, inst.initial_state()[at], seed);
        }
        self.collect(b, reversed, totals, &results);
    }

    /// Saves the first checkpoint. If one block holds the whole loop, it fills the trace instead, and gives `None`.
    fn start_scan(
        &mut self,
        b: &mut Builder,
        reversed: Reversed,
        storage: &Storage,
    ) -> Option<Blocks> {
        let (initial, zero) = (
            self.copies.all(reversed.inst.initial_state()),
            b.integer(0, Scalar::Usize),
        );
        if storage.slots > 1 {
            storage.save_state(b, zero, &initial);
            return Some(Blocks::new(b, storage, reversed.count));
        }
        storage.copy_rows(b, zero, true);
        let always = b.boolean(true);
        self.run_block(
            b,
            reversed,
            storage,
            [zero, reversed.count],
            &initial,
            always,
        );
        None
    }

    /// Defines the state of one iteration, which is reversed after `step` others, and says how to replay it.
    fn recall(
        &mut self,
        b: &mut Builder,
        reversed: Reversed,
        memory: Option<(&Storage, Option<Blocks>)>,
        [step, iteration]: [Value; 2],
    ) -> Replay {
        let (serial, depth) = (reversed.serial, reversed.plan.depth + 1);
        let (mut saved, mut writes) = (HashMap::new(), Vec::new());
        match memory {
            // Nothing that is left of the gradient uses these, so they stay undefined.
            None => {
                self.copies.fresh(b, &serial.state);
                serial.body.walk(&mut |inst| {
                    if let InstKind::Load(_) = inst.kind
                        && let Some(reload) = self.operands.reloads.get(&inst.results[0])
                        && reload.stable_from >= depth
                    {
                        saved.insert(inst.results[0], b.fresh(self.function.ty(inst.results[0])));
                    }
                });
            }
            Some((storage, Some(blocks))) if storage.block == 1 => {
                let state = self.rewind(b, reversed, (storage, blocks), step);
                self.copies.define(&serial.state, &state);
                writes.clone_from(&reversed.plan.carried_rows);
            }
            Some((storage, blocks)) => {
                let mut entry = iteration;
                if let Some(blocks) = blocks {
                    let within = b.op_with(Op::Rem, step, storage.block.into());
                    let is_new = b.op_with(Op::Eq, within, 0);
                    only_if(b, is_new, &mut |b| {
                        let later = b.op_with(Op::Div, step, storage.block.into());
                        self.rewind(b, reversed, (storage, blocks), later);
                    });
                    let last = b.integer(i128::from(storage.block) - 1, Scalar::Usize);
                    let in_full_block = b.op(Op::Sub, &[last, within]);
                    entry = b.op(Op::Min, &[in_full_block, iteration]);
                }
                saved.extend((storage.trace.iter()).map(|(value, at)| (*value, at.load(b, entry))));
                let state = Vec::from_iter(serial.state.iter().map(|value| saved[value]));
                self.copies.define(&serial.state, &state);
            }
        }
        Replay {
            depth,
            writes,
            saved,
        }
    }
}
