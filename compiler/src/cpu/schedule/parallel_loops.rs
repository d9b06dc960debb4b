//! Decides how each parallel loop of a row kernel runs: on lanes or on threads, aligned, unrolled, prefetching.
//!
//! ```text
//! for i in 0..n in parallel {        y[0..h] = ..                    peeled, so that y + h is aligned
//!     y[i] = x[i] * scale            for i in (h..n).step_by(LANES) {
//! }                                      prefetch next_x[i]          only in a body's second loop
//!                                        y[i..i + LANES] = ..
//!                                    }
//! ```

use super::plan::{Iterations, Layout, Unrolling, VectorLoop};
use super::{Scheduler, is_parallel_loop};
use crate::analysis::cost::registers;
use crate::analysis::memory::{Memory, Site, can_add};
use crate::ir::{
    Access, AccessKind, Block, Effect, Inst, InstKind, ParallelLoop, SystemValue, Value,
};

/// The most instructions in a light loop.
const LIGHT: usize = 24;

/// Whether this is a parallel loop that does so little that, on AVX2, it would suffer from totals in memory,
/// or from testing for the row's end after each branch. Unrolling cures both.
pub(super) fn is_light(inst: &Inst) -> bool {
    let InstKind::ParallelLoop(parallel) = &inst.kind else {
        return false;
    };
    let is_branch = |inst: &Inst| matches!(inst.kind, InstKind::If(_));
    let is_heavy = |inst: &Inst| {
        !is_branch(inst) && !matches!(inst.kind, InstKind::Op(_)) && inst.access().is_none()
    };
    (!parallel.reducers.is_empty() || parallel.body.contains(&is_branch))
        && parallel.body.size() <= LIGHT
        && !parallel.body.contains(&is_heavy)
}

/// Whether some serial loop is neither inside a vectorised loop nor around one.
pub(super) fn has_scan(block: &Block) -> bool {
    block.insts.iter().any(|inst| match &inst.kind {
        InstKind::ParallelLoop(parallel) if parallel.is_innermost() => false,
        InstKind::SerialLoop(serial) if serial.is_fallback => false,
        InstKind::SerialLoop(_) if !inst.contains(&is_parallel_loop) => true,
        _ => inst.blocks().any(has_scan),
    })
}

/// The row to align the loop to, since a store that straddles cache lines costs about double. A loop with
/// reductions has none: peeling would change the order of its sums.
fn aligned_row(parallel: &ParallelLoop, layouts: &[Layout]) -> Option<Access> {
    let is_dense_store = |site: &&Site| {
        site.writes()
            && site.indices == [parallel.index]
            && layouts[site.access.operand] == Layout::Tiled
    };
    let memory = Memory::of(&parallel.body.insts);
    let row = memory
        .sites
        .iter()
        .rfind(is_dense_store)
        .map(|site| site.access);
    row.filter(|_| parallel.reducers.is_empty())
}

impl Scheduler<'_, '_> {
    pub(super) fn iterations(&self, inst: &Inst, parallel: &ParallelLoop) -> Iterations {
        if self.uniformity.is_across() {
            return Iterations::InOrder;
        }
        let work = self.work.of(&parallel.body.insts);
        if !parallel.is_innermost() {
            return Iterations::Threaded(work);
        }
        if !self.uniformity.varies(parallel.index) {
            return Iterations::Scalar(work);
        }
        // The first loop brings the row into the cache, and memory would be idle during the others.
        let prefetches = self.second_loop == Some(parallel.index);
        Iterations::Vectorized(VectorLoop {
            work,
            aligned_to: aligned_row(parallel, self.layouts),
            overlaps: !is_light(inst) && self.is_idempotent(parallel),
            unrolling: self.unrolling(inst),
            assumed: self.gradient_tests(parallel),
            prefetched: Vec::from_iter(self.input_rows().filter(|_| prefetches)),
        })
    }

    /// The conditions of the loop's own branches on whether a gradient is wanted.
    fn gradient_tests(&self, parallel: &ParallelLoop) -> Vec<Value> {
        let is_wanted = |test: &Value| match self.definitions[test.index()].map(|inst| &inst.kind) {
            Some(InstKind::SystemValue(SystemValue::Present(operand))) => {
                self.program.signature.operands[*operand]
                    .gradient_of
                    .is_some()
            }
            _ => false,
        };
        let branches = parallel
            .body
            .insts
            .iter()
            .filter(|inst| matches!(inst.kind, InstKind::If(_)));
        branches
            .map(|inst| inst.args[0])
            .filter(is_wanted)
            .collect()
    }

    fn unrolling(&self, inst: &Inst) -> Unrolling {
        let totals = inst
            .results
            .iter()
            .map(|total| registers(self.function, *total));
        match totals.sum::<u32>() {
            _ if !(self.unrolls && is_light(inst)) => Unrolling::None,
            // The 64 running totals of one sum in `f32` take half of AVX2's registers.
            ..=1 => Unrolling::Whole,
            _ => Unrolling::ByPart,
        }
    }

    /// Whether running an iteration a second time changes nothing.
    fn is_idempotent(&self, parallel: &ParallelLoop) -> bool {
        let memory = Memory::of(&parallel.body.insts);
        let updates = |site: &Site| {
            let operand = site.access.operand;
            site.kind != AccessKind::Write && memory.writes(operand)
                || can_add(self.program, operand)
        };
        parallel.reducers.is_empty()
            && !memory.sites.iter().any(updates)
            && !parallel
                .body
                .contains(&|inst| inst.effect() == Effect::Unknown)
    }

    /// The inputs with one core dimension that the body uses.
    pub(super) fn input_rows(&self) -> impl Iterator<Item = usize> {
        let operands = &self.program.signature.operands;
        let is_used = |at: usize| self.memory.to(at).next().is_some();
        self.inputs().filter(move |&at| {
            operands[at].core.len() == 1 && self.layouts[at] == Layout::Tiled && is_used(at)
        })
    }
}

/// The index of the body's second innermost parallel loop.
pub(super) fn second_loop(body: &Block) -> Option<Value> {
    let index = |inst: &Inst| match &inst.kind {
        InstKind::ParallelLoop(parallel) if parallel.is_innermost() => Some(parallel.index),
        _ => None,
    };
    body.flatten().into_iter().filter_map(index).nth(1)
}
