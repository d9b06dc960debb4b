//! Decides how each loop runs: who takes its iterations, and which of its accesses are vectors.

use std::collections::{BTreeSet, HashSet};

use super::{ControlPlan, Phases, Residents, Scans, barriers};
use crate::analysis::memory::{Memory, Site};
use crate::ir::{
    AccessKind, Addressing, Block, Inst, InstKind, Operand, ParallelLoop, Program, Reducer, Value,
};

/// The levels of a float sum or product: each takes 32 results of the one below, which bounds the error.
const FLOAT_LEVELS: usize = 3;

/// An innermost parallel loop. Each thread of a group takes a vector of iterations at a time.
pub(in crate::cuda) struct VectorLoop {
    pub(in crate::cuda) accesses: Vec<VectorAccess>,
    /// The levels in the accumulator of each of its reductions.
    pub(in crate::cuda) levels: Vec<usize>,
}

/// Loads and stores at consecutive scalars of a row, which move between memory and registers as one vector.
pub(in crate::cuda) struct VectorAccess {
    pub(in crate::cuda) operand: usize,
    /// One for each core dimension. The last is the loop's index, and the others are known before the loop.
    pub(in crate::cuda) indices: Vec<Value>,
    pub(in crate::cuda) loads: bool,
    pub(in crate::cuda) stores: bool,
}

pub(super) fn vector_loop(inst: &Inst) -> Option<&ParallelLoop> {
    match &inst.kind {
        InstKind::ParallelLoop(parallel) if parallel.is_innermost() => Some(parallel),
        _ => None,
    }
}

/// How each of a loop's reductions combines its terms, and the term.
pub(in crate::cuda) fn reductions(
    parallel: &ParallelLoop,
) -> impl Iterator<Item = (Reducer, Value)> {
    (parallel.reducers.iter().copied()).zip(parallel.body.yields.iter().copied())
}

pub(super) fn is_parallel(inst: &Inst) -> bool {
    matches!(inst.kind, InstKind::ParallelLoop(_))
}

/// Returns [`ControlPlan::shares_rows`].
pub(super) fn shares_rows(program: &Program) -> bool {
    let (body, operands) = (&program.function.body, &program.signature.operands);
    // Each thread has local memory of its own, which the others would not see.
    let shares_local = |site: &Site| {
        operands[site.access.operand].addressing == Addressing::Local
            && site.writes()
            && site.loops().any(is_parallel)
    };
    body.contains(&is_parallel)
        && !scans_row(body)
        && !Memory::of(&body.insts).sites.iter().any(shares_local)
}

impl ControlPlan {
    pub(super) fn new(program: &Program, scans: &Scans, residents: Option<Residents>) -> Self {
        let (body, operands) = (&program.function.body, &program.signature.operands);
        let mut plan = Self {
            shares_rows: shares_rows(program),
            ..Self::default()
        };
        body.walk(&mut |inst| {
            if let Some(parallel) = vector_loop(inst) {
                let mut vector = VectorLoop::new(program, inst, parallel);
                if scans.contains_key(&parallel.index) {
                    // A leading index could follow the state.
                    vector.accesses.retain(|access| access.indices.len() == 1);
                }
                plan.vector_loops.insert(parallel.index, vector);
            }
            // Unrolling a scan puts several loads in flight. Any other loop would only grow.
            if let InstKind::SerialLoop(serial) = &inst.kind
                && !plan.shares_rows
                && inst.contains(&|inst| matches!(inst.kind, InstKind::Load(_)))
            {
                plan.unrolled.insert(serial.index);
            }
        });
        if plan.shares_rows {
            let is_private = |at: usize, info: &Operand| {
                matches!(info.addressing, Addressing::Local | Addressing::Index)
                    || residents.as_ref().is_some_and(|it| it.rows.contains(&at))
            };
            plan.barriers = barriers::place(body, operands, &is_private);
        }
        if plan.shares_rows && residents.is_none() {
            plan.phases = Phases::of(program, scans, &BTreeSet::new()).unwrap_or_default();
        }
        Self { residents, ..plan }
    }
}

impl VectorLoop {
    fn new(program: &Program, inst: &Inst, parallel: &ParallelLoop) -> Self {
        let (memory, mut defined) = (Memory::of([inst]), HashSet::new());
        inst.walk(&mut |inst| {
            defined.extend(inst.results.iter().copied().chain(inst.block_params()))
        });
        let mut accesses: Vec<VectorAccess> = Vec::new();
        for &Site {
            access, indices, ..
        } in &memory.sites
        {
            let (operand, sites) = (access.operand, memory.to(access.operand));
            let is_consecutive = indices.split_last().is_some_and(|(last, leading)| {
                *last == parallel.index && !leading.iter().any(|index| defined.contains(index))
            });
            // Other indices may reach the same element, which would then be stale in registers.
            let stores = memory.writes(operand);
            if is_consecutive
                && program.signature.operands[operand].components() == 1
                && program.signature.operands[operand].addressing != Addressing::Local
                && !memory.has(operand, AccessKind::Combine)
                && (!stores || sites.clone().all(|site| site.indices == indices))
                && !accesses
                    .iter()
                    .any(|known| known.operand == operand && known.indices == indices)
            {
                accesses.push(VectorAccess {
                    operand,
                    indices: indices.to_vec(),
                    loads: sites.clone().any(|site| !site.writes()),
                    stores,
                });
            }
        }
        let levels = |(reducer, &result): (&Reducer, &Value)| match reducer {
            Reducer::Add | Reducer::Mul if program.function.ty(result).is_float() => FLOAT_LEVELS,
            _ => 1,
        };
        let levels = parallel
            .reducers
            .iter()
            .zip(&inst.results)
            .map(levels)
            .collect();
        Self { accesses, levels }
    }
}

/// Whether a serial loop goes along a row. Every thread of a group would repeat it, so one takes the row.
fn scans_row(block: &Block) -> bool {
    block.insts.iter().any(|inst| match &inst.kind {
        _ if vector_loop(inst).is_some() => false,
        InstKind::SerialLoop(serial) if serial.is_fallback => false,
        InstKind::SerialLoop(serial) if !inst.contains(&is_parallel) => {
            // A search, whose indices depend on its state and not on its count, takes few steps.
            let mut counted = HashSet::from([serial.index]);
            serial.body.walk(&mut |inst| {
                if inst.args.iter().any(|arg| counted.contains(arg)) {
                    counted.extend(&inst.results);
                }
            });
            let follows = |site: &Site| site.indices.iter().any(|index| counted.contains(index));
            Memory::of([inst])
                .sites
                .iter()
                .any(|site| site.writes() || follows(site))
        }
        _ => inst.blocks().any(scans_row),
    })
}
