//! Chooses how each loop is reversed.

use std::collections::{HashMap, HashSet};

use super::Differentiator;
use super::adjoint::Seeds;
use super::operands::Operands;
use super::storage::{Demands, Storage};
use crate::analysis::memory::{Memory, Site, conflicts};
use crate::analysis::recurrence::recurrence;
use crate::autodiff::activity::Activity;
use crate::ir::{
    AccessKind, Block, Function, Inst, InstKind, Op, Reducer, Scalar, SerialLoop, Signature, Value,
};
use crate::rewrite::Builder;

/// Gives each loop that can end early one more result, its last: how many iterations it ran.
pub(super) fn count_iterations(function: &mut Function) {
    let literals = function.literals();
    function.replace_each(&mut |function, insts, mut inst| {
        if let InstKind::SerialLoop(serial) = &mut inst.kind
            && literals[serial.goes_on().index()] != Some(1)
        {
            let [zero, one] =
                [0, 1].map(|n| function.emit(insts, InstKind::Literal(n), &[], Scalar::Usize));
            let (body, add) = (&mut serial.body, InstKind::Op(Op::Add));
            let done = function.emit(&mut body.insts, add, &[serial.index, one], Scalar::Usize);
            body.yields.push(done);
            serial.state.push(function.new_value(Scalar::Usize));
            inst.args.push(zero);
            inst.results.push(function.new_value(Scalar::Usize));
        }
        insts.push(inst);
    });
}

/// Marks the loops that take an active `min`, `max` or product, whose derivative compares the terms.
pub(super) fn mark_reproducible(function: &mut Function, activity: &Activity) {
    function.replace_each(&mut |function, insts, mut inst| {
        if let InstKind::SerialLoop(serial) = &mut inst.kind {
            serial.reproducible = (0..serial.state.len()).any(|at| {
                let reducer = || recurrence(function, serial, at).reducer();
                activity.has(serial.state[at]) && reducer().is_some_and(|it| it != Reducer::Add)
            });
        }
        insts.push(inst);
    });
}

pub(super) struct LoopPlan {
    /// The number of loops around it.
    pub(super) depth: usize,
    /// Whether it can end early, so that its last result counts its iterations.
    exits: bool,
    /// For each part of the state, its reducer if it is an active reduction.
    pub(super) reducers: Vec<Option<Reducer>>,
    /// The rows that are part of its state. See [`super::reloads`].
    pub(super) carried_rows: Vec<usize>,
    pub(super) order: Order,
}

pub(super) enum Order {
    /// No iteration needs another's values, and they may be reversed in their own order.
    Ascending,
    /// Likewise, but one may overwrite another's output. The last store counts, so it is reversed first.
    Descending,
    /// Each iteration needs the adjoints that the next one leaves, and perhaps its own state.
    Scan(Option<Storage>),
}

/// The loops through which a derivative passes, by their indices.
pub(super) struct Loops(HashMap<Value, LoopPlan>);

impl Loops {
    /// Adds the memory that the loops need to the gradient's signature. Without `demands`, that is all
    /// that they could need.
    pub(super) fn plan(
        function: &Function,
        activity: &Activity,
        operands: &Operands,
        signature: &mut Signature,
        demands: Option<&Demands>,
    ) -> Self {
        let mut planner = Planner {
            function,
            literals: function.literals(),
            activity,
            operands,
            signature,
            demands,
            plans: HashMap::new(),
        };
        planner.block(&function.body, 0);
        Self(planner.plans)
    }

    pub(super) fn storage(&self, inst: &Inst) -> Option<&Storage> {
        match &self.0.get(&inst.loop_index()?)?.order {
            Order::Scan(storage) => storage.as_ref(),
            _ => None,
        }
    }

    /// Which of the values that the loops save are read by a finished gradient.
    pub(super) fn demands(&self, gradient: &Function) -> Demands {
        let memory = Memory::of(&gradient.body.insts);
        let reads = memory.sites.iter().filter(|site| !site.writes());
        let read: HashSet<_> = reads.map(|site| site.access.operand).collect();
        let each = self.0.iter().filter_map(|(index, plan)| match &plan.order {
            Order::Scan(Some(storage)) => Some((*index, storage.demand(&read))),
            _ => None,
        });
        each.collect()
    }
}

struct Planner<'a> {
    function: &'a Function,
    literals: Vec<Option<u64>>,
    activity: &'a Activity,
    operands: &'a Operands,
    signature: &'a mut Signature,
    demands: Option<&'a Demands>,
    plans: HashMap<Value, LoopPlan>,
}

impl Planner<'_> {
    fn block(&mut self, block: &Block, depth: usize) {
        for inst in &block.insts {
            match &inst.kind {
                InstKind::If(arms) => arms.iter().for_each(|arm| self.block(arm, depth)),
                InstKind::SerialLoop(serial) => {
                    let plan = self.plan(inst, serial, depth);
                    self.plans.extend(plan.map(|plan| (serial.index, plan)));
                    self.block(&serial.body, depth + 1);
                }
                _ => {}
            }
        }
    }

    fn plan(&mut self, inst: &Inst, serial: &SerialLoop, depth: usize) -> Option<LoopPlan> {
        let (memory, activity, plans) = (Memory::of([inst]), self.activity, &self.operands.plans);
        // A store of a constant matters too if it may hide an earlier store.
        let matters = |site: &Site| {
            plans[site.access.operand].running.is_some()
                || activity.has(site.inst.args[site.indices.len()])
        };
        let is_active = |values: &[Value]| values.iter().any(|value| activity.has(*value));
        if !is_active(&inst.results) && !memory.sites.iter().any(|it| it.writes() && matters(it)) {
            return None;
        }
        let needs_adjoint = |at: usize| is_active(&[serial.state[at], inst.results[at]]);
        let reducers = Vec::from_iter((0..serial.state.len()).map(|at| {
            let is_total = needs_adjoint(at) && self.function.ty(serial.state[at]).is_float();
            is_total.then(|| recurrence(self.function, serial, at).reducer())?
        }));
        let unstable = Vec::from_iter(memory.sites.iter().filter(|site| {
            let reload = (site.inst.results.first()).and_then(|it| self.operands.reloads.get(it));
            reload.is_some_and(|reload| reload.stable_from > depth)
        }));
        let mut carried_rows = Vec::from_iter(unstable.iter().map(|site| site.access.operand));
        carried_rows.sort_unstable();
        carried_rows.dedup();
        let is_ordered = |row: usize| {
            activity.has_operand(row) && memory.to(row).any(|it| it.kind != AccessKind::Combine)
        };
        let descends =
            !serial.is_independent && conflicts(inst, &self.literals).into_iter().any(is_ordered);
        // State that needs no derivative can be carried through a replay only in the original order.
        let is_scan = |at: usize| reducers[at].is_none() && (descends || needs_adjoint(at));
        let order = if !carried_rows.is_empty() || (0..reducers.len()).any(is_scan) {
            let rows = Vec::from_iter(carried_rows.iter().filter_map(|row| plans[*row].primal));
            let demand = self.demands.map(|demands| &demands[&serial.index]);
            Order::Scan(Storage::plan(
                self.function,
                (serial, self.literals[inst.trip_count().index()]),
                (&unstable, &rows),
                demand,
                self.signature,
            ))
        } else if descends {
            Order::Descending
        } else {
            Order::Ascending
        };
        Some(LoopPlan {
            depth,
            exits: self.literals[serial.goes_on().index()] != Some(1),
            reducers,
            carried_rows,
            order,
        })
    }
}

/// A loop that is being reversed.
#[derive(Clone, Copy)]
pub(super) struct Reversed<'f> {
    pub(super) inst: &'f Inst,
    pub(super) serial: &'f SerialLoop,
    pub(super) plan: &'f LoopPlan,
    /// How many iterations it ran.
    pub(super) count: Value,
}

impl Differentiator<'_> {
    pub(super) fn reverse_loop(
        &mut self,
        b: &mut Builder,
        inst: &Inst,
        serial: &SerialLoop,
        seeds: Seeds,
    ) {
        let Some(plan) = self.loops.0.get(&serial.index) else {
            return;
        };
        let count = self.copies.get(match plan.exits {
            true => inst.results[inst.results.len() - 1],
            false => inst.trip_count(),
        });
        let reversed = Reversed {
            inst,
            serial,
            plan,
            count,
        };
        match &plan.order {
            Order::Scan(storage) => self.reverse_scan(b, reversed, storage.as_ref(), seeds),
            _ => self.reverse_independent(b, reversed, seeds),
        }
    }
}
