//! Decides whether short rows can stay in registers, from one vector loop to the next.
//!
//! Every vector loop gives the same indices to the same thread. So a row that is only accessed at its
//! loop's index is *resident*: it is loaded once and stored once. So is a costly value that two loops compute.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::bounds::Bounds;
use super::loops::{is_parallel, vector_loop};
use super::numbering::Numbering;
use super::phases::is_check;
use super::{BodyPlan, Split};
use crate::analysis::cost::code_size;
use crate::analysis::memory::{Memory, Site};
use crate::ir::{Addressing, Effect, Inst, InstKind, Op, Program, Role, Scalar, Value};

/// The scalars of a row in each thread.
pub(super) const SCALARS: usize = 16;
/// The most rows and kept values with which a thread may have twice as many.
const MAX_DOUBLED: usize = 4;
/// The most instructions in a thread's unrolled loops.
const MAX_UNROLLED: usize = 2560;
/// The most registers for the rows that the caller sees.
const MAX_REGISTERS: usize = 96;

#[derive(Default)]
pub(in crate::cuda) struct Residents {
    pub(in crate::cuda) rows: BTreeSet<usize>,
    /// The rows that are loaded before each outermost instruction, by its position in the body.
    pub(in crate::cuda) fetches: BTreeMap<usize, Vec<usize>>,
    /// Those of them that are converted once, and not at each use.
    pub(in crate::cuda) widened: BTreeSet<usize>,
    /// Each value that an earlier loop has computed, and that loop's value.
    pub(in crate::cuda) kept: BTreeMap<Value, Value>,
    /// The loops whose bodies may run beyond their trip counts, which saves a branch for each lane.
    pub(in crate::cuda) speculatable: BTreeSet<Value>,
    /// The loops that go along all of a dimension, and that dimension.
    pub(in crate::cuda) whole: BTreeMap<Value, usize>,
    /// The quotients, in such loops, whose divisor is the same in every iteration. Its reciprocal is computed once.
    pub(in crate::cuda) divisions: BTreeSet<Value>,
    /// How a row that is too long for one block is divided among several, if it can be.
    pub(in crate::cuda) split: Option<Split>,
    /// The dimensions that the threads divide among them.
    pub(in crate::cuda) dims: BTreeSet<usize>,
}

impl Residents {
    /// `None` if that is not possible, or would save no loads.
    pub(super) fn of(plan: &BodyPlan) -> Option<Self> {
        let (function, operands) = (&plan.program.function, &plan.program.signature.operands);
        let (body, bounds) = (&function.body, Bounds::new(function));
        let memory = Memory::of(&body.insts);
        let loops = Vec::from_iter(body.flatten().into_iter().filter(|inst| is_parallel(inst)));
        let holds_loop = |inst: &Inst| {
            inst.loop_index().is_some() && inst.blocks().any(|it| it.contains(&is_parallel))
        };
        if !plan.control.shares_rows
            || body.contains(&holds_loop)
            || code_size(body) > MAX_UNROLLED / SCALARS
        {
            return None;
        }

        let mut this = Self::default();
        let is_own = |site: &Site| {
            let around = site.loops().find_map(vector_loop);
            around.is_some_and(|parallel| site.indices == [parallel.index])
        };
        let (mut registers, mut saves_loads) = (0, false);
        for (at, info) in operands.iter().enumerate() {
            let is_replaced = plan.replacements.iter().any(|it| it.0 == at || it.1 == at);
            let (own, others): (Vec<_>, Vec<_>) = memory.to(at).partition(|site| is_own(site));
            let fits = info.addressing == Addressing::PerRow
                && (info.components(), info.in_place) == (1, false)
                && (others.is_empty() || plan.read_only.contains(&at))
                // A row that fails keeps the updates before the failure.
                && !(info.role == Role::InOut && body.contains(&is_check));
            if fits && !own.is_empty() {
                this.rows.insert(at);
                this.dims.insert(info.core[0]);
                let size = SCALARS * info.scalar.bits().div_ceil(32) as usize;
                registers += if info.role == Role::Scratch { 0 } else { size };
                saves_loads |= loops.iter().filter(|inst| inst.touches(at)).count() > 1;
            } else if !info.core.is_empty() && info.addressing != Addressing::Local {
                let mut vectors = plan
                    .control
                    .vector_loops
                    .values()
                    .flat_map(|it| &it.accesses);
                let is_passed_over = info.role == Role::In || info.is_shared();
                if is_replaced || !is_passed_over || vectors.any(|it| it.operand == at) {
                    return None;
                }
            }
        }
        if !saves_loads || registers > MAX_REGISTERS {
            return None;
        }

        for inst in loops.iter() {
            this.dims.insert(bounds.within_dim(inst.trip_count())?);
            let whole = bounds.dim(inst.trip_count());
            this.whole.extend(inst.loop_index().zip(whole));
            let needs_element = |inst: &Inst| match inst.access() {
                Some((access, ..)) => {
                    let row = access.operand;
                    !this.rows.contains(&row)
                        || Some(operands[row].core[0]) != whole
                        || memory
                            .to(row)
                            .any(|it| std::ptr::eq(it.inst, inst) && !is_own(it))
                }
                None => inst.effect() != Effect::Pure || inst.loop_index().is_some(),
            };
            if !inst.blocks().any(|body| body.contains(&needs_element)) {
                this.speculatable.extend(inst.loop_index());
            }
        }
        for &row in &this.rows {
            let insts = body.insts.iter().enumerate();
            let users = Vec::from_iter(insts.filter(|(_, inst)| inst.touches(row)));
            // A row that one loop uses is usually a weight, which the cache has.
            let position = if users.len() > 1 { 0 } else { users[0].0 };
            if matches!(operands[row].role, Role::In | Role::InOut) {
                this.fetches.entry(position).or_default().push(row);
                // A sum over rows needs the registers for its totals.
                let is_reused = users.len() > 1 && !plan.program.is_summed;
                let must = operands[row].role == Role::InOut || plan.repeatable.contains(&row);
                this.widened.extend((must || is_reused).then_some(row));
            }
        }
        let inputs = (this.rows.iter().copied()).filter(|&row| operands[row].role == Role::In);
        let numbering = Numbering::of(function, &inputs.collect());
        this.kept = numbering.common.clone();
        for parallel in loops.iter().filter_map(|inst| vector_loop(inst)) {
            let results = parallel.body.insts.iter().flat_map(|inst| &inst.results);
            let varying = HashSet::<&Value>::from_iter(results);
            let is_shared = |inst: &&Inst| {
                matches!(inst.kind, InstKind::Op(Op::Div))
                    && function.ty(inst.results[0]) == Scalar::F32
                    && !varying.contains(&inst.args[1])
                    && !this.kept.contains_key(&inst.results[0])
                    && this.speculatable.contains(&parallel.index)
            };
            let divisions = parallel.body.insts.iter().filter(is_shared);
            this.divisions.extend(divisions.map(|inst| inst.results[0]));
        }
        this.split = Split::of(plan, &this, &numbering);
        Some(this)
    }

    /// Whether 64 registers hold the body, and with narrow rows twice [`SCALARS`] for each thread.
    pub(super) fn are_few(&self, program: &Program) -> bool {
        let kept = BTreeSet::from_iter(self.kept.values());
        let is_wide = |&row: &usize| program.signature.operands[row].scalar.bits() > 32;
        !program.is_summed
            && !self.rows.iter().any(is_wide)
            && self.rows.len() + 2 * kept.len() <= MAX_DOUBLED
            && code_size(&program.function.body) <= MAX_UNROLLED / (2 * SCALARS)
    }

    /// The values that stay in registers after their loops.
    pub(in crate::cuda) fn held(&self) -> impl Iterator<Item = Value> {
        let sums = self.split.iter().flat_map(Split::centred_sums);
        self.kept
            .values()
            .copied()
            .chain(sums.map(|(_, sum)| sum.term))
    }
}
