//! Decides whether short rows can stay in registers, from one vector loop to the next.
//!
//! Every vector loop gives the same indices to the same thread. So a row that is only accessed at its
//! loop's index is *resident*: it is loaded once and stored once. So is a costly value that two loops compute.
//! Between the loops, one scalar of such a row may be stored or updated, which the thread that holds it does.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::bounds::Bounds;
use super::loops::{is_parallel, reductions, vector_loop};
use super::numbering::Numbering;
use super::phases::is_check;
use super::signs::{Signs, arguments};
use super::{BodyPlan, Split};
use crate::analysis::cost::code_size;
use crate::analysis::memory::{Memory, Site};
use crate::ir::{
    Addressing, Block, Effect, Function, Inst, InstKind, Op, Program, ProgramKind, Reducer, Role,
    Scalar, Value,
};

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
    /// The rows of one list have all their loads under way at once, which takes more registers.
    pub(in crate::cuda) fetches: BTreeMap<usize, Vec<Vec<usize>>>,
    /// Those of them that are converted once, and not at each use.
    pub(in crate::cuda) widened: BTreeSet<usize>,
    /// The gradient that goes to memory row by row, even where it is summed over rows.
    pub(in crate::cuda) streamed: Option<usize>,
    /// Each value that an earlier loop has computed, and that loop's value.
    pub(in crate::cuda) kept: BTreeMap<Value, Value>,
    /// The loops whose bodies may run beyond their trip counts, which saves a branch for each lane.
    pub(in crate::cuda) speculatable: BTreeSet<Value>,
    /// The loops that go along all of a dimension, and that dimension.
    pub(in crate::cuda) whole: BTreeMap<Value, usize>,
    /// The quotients, in such loops, whose divisor is the same in every iteration. Its reciprocal is computed once.
    pub(in crate::cuda) divisions: BTreeSet<Value>,
    pub(in crate::cuda) signs: Signs,
    /// Each term of a derivative's sum that is zero unless a condition holds: that condition, and the value where it does.
    /// Those zeros are left out, which can change only the sign of a total of zero.
    pub(in crate::cuda) guarded: BTreeMap<Value, [Value; 2]>,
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
            let is_patched = !(info.role == Role::Out && plan.program.is_summed)
                && info.role != Role::In
                && others.iter().all(|site| is_patch(body, site));
            let fits = info.addressing == Addressing::PerRow
                && (info.components(), info.in_place) == (1, false)
                && (others.is_empty() || is_patched || plan.read_only.contains(&at))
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
        this.streamed = streamed_gradient(plan, &loops);
        let numbering = Numbering::of(function, &this.rows);
        this.kept = numbering.common.clone();
        this.place_fetches(&plan.program);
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
        if plan.kind != ProgramKind::Forward {
            this.guarded = guarded_terms(function, &loops);
        }
        this.signs = Signs::of(function, &numbering);
        this.split = Split::of(plan, &this, &numbering);
        Some(this)
    }

    /// Decides where each row is loaded, and whether it is converted there.
    fn place_fetches(&mut self, program: &Program) {
        // A sum over rows needs the registers for its totals.
        let has_room =
            !program.is_summed && (!self.are_few(program) || self.rows.len() < MAX_DOUBLED);
        let mut early = Vec::new();
        for &row in &self.rows {
            let role = program.signature.operands[row].role;
            if !matches!(role, Role::In | Role::InOut) {
                continue;
            }
            let insts = program.function.body.insts.iter().enumerate();
            let users = Vec::from_iter(insts.filter(|(_, inst)| inst.touches(row)));
            // A row that one loop uses is usually a weight, which the cache has. In a gradient it may be a cotangent.
            match users[..] {
                [(position, _)] if !program.is_summed => {
                    self.fetches.entry(position).or_default().push(vec![row])
                }
                _ => early.push(row),
            }
            if role == Role::InOut || (users.len() > 1 && has_room) {
                self.widened.insert(row);
            }
        }
        if !early.is_empty() {
            self.fetches.entry(0).or_default().insert(0, early);
        }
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
}

/// Whether the access is outside the vector loops, and matters only to the thread that holds its scalar:
/// a store, or a load whose value reaches nothing but stores to the same place.
fn is_patch(body: &Block, site: &Site) -> bool {
    let mut private = HashSet::<Value>::from_iter(site.inst.results.iter().copied());
    let mut escapes = false;
    body.walk(&mut |inst| {
        if inst.args.iter().any(|arg| private.contains(arg)) {
            let stores_back =
                |(access, _, indices)| (access, indices) == (site.access, site.indices);
            match inst.kind {
                InstKind::Op(_) => private.extend(&inst.results),
                InstKind::Store(_) if inst.access().is_some_and(stores_back) => {}
                _ => escapes = true,
            }
        }
    });
    body.walk(&mut |inst| {
        let mut yields = inst.blocks().flat_map(|block| &block.yields);
        escapes |= yields.any(|value| private.contains(value));
    });
    !escapes && !site.loops().any(is_parallel)
}

/// Returns [`Residents::guarded`]. A gradient has many, since a cotangent of zero must not make a NaN of an infinity.
fn guarded_terms(function: &Function, loops: &[&Inst]) -> BTreeMap<Value, [Value; 2]> {
    let (definitions, literals) = (function.definitions(), function.literals());
    let terms = loops
        .iter()
        .filter_map(|inst| vector_loop(inst))
        .flat_map(reductions);
    let guard = |(_, term): (Reducer, Value)| match *arguments(&definitions, term, Op::Select)? {
        [test, value, zero]
            if literals[zero.index()] == Some(0) && function.ty(term).is_float() =>
        {
            Some((term, [test, value]))
        }
        _ => None,
    };
    terms.filter_map(guard).collect()
}

/// The gradient by the first row, if that is the only row from which alone some total follows. The total would be
/// the same for every row if that one were broadcast, so its gradient is hardly ever summed, and needs no registers for that.
fn streamed_gradient(plan: &BodyPlan, loops: &[&Inst]) -> Option<usize> {
    let operands = &plan.program.signature.operands;
    let mut alone = BTreeSet::new();
    for parallel in loops.iter().filter_map(|inst| vector_loop(inst)) {
        let mut sources = HashMap::<Value, BTreeSet<usize>>::new();
        for inst in &parallel.body.insts {
            let mut rows = BTreeSet::new();
            inst.walk(&mut |inst| rows.extend(inst.access().map(|(access, ..)| access.operand)));
            inst.uses(&mut |value| rows.extend(sources.get(&value).into_iter().flatten()));
            sources.extend(inst.results.iter().map(|&result| (result, rows.clone())));
        }
        let rows = reductions(parallel).filter_map(|(_, term)| sources.get(&term));
        alone.extend(rows.filter(|rows| rows.len() == 1).flatten());
    }
    let is_differentiated = |row: usize| {
        operands
            .iter()
            .position(|it| it.gradient_of == Some(plan.columns[row].operand))
    };
    let first = operands.iter().position(|it| !it.core.is_empty())?;
    let others = alone
        .iter()
        .any(|&row| row != first && is_differentiated(row).is_some());
    is_differentiated(first).filter(|_| alone.contains(&first) && !others)
}
