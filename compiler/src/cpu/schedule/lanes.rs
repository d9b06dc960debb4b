//! Decides whether lanes pay at all. They speed up arithmetic and dense accesses, but an access that each
//! lane makes by itself costs more than in scalar code.
//!
//! ```text
//! bins[v] += 1                    scalar: the vector would only be taken apart again
//! table[i].exp() * x              lanes
//! ```

use super::Scheduler;
use super::layouts::{MOST_PARTS, is_separable, is_shuffled};
use super::plan::Layout;
use crate::analysis::memory::{Memory, Site};
use crate::analysis::uniformity::Variation;
use crate::ir::{Addressing, Block, Inst, InstKind, Op, Role, Scalar, Value};

/// The arithmetic, in additions, whose gain makes up for one access by lane.
const BY_LANE: u64 = 5;
/// The gain of a dense access to an array in place, in the same unit.
const DENSE: u64 = 3;
/// The arithmetic that makes up for storing one field through a transposition.
const TRANSPOSED: u64 = 1;
/// How much more an instruction counts for each loop around it.
const LOOP_WEIGHT: u64 = 8;

impl Scheduler<'_, '_> {
    /// `scattered` are further writes that go by lane.
    pub(super) fn lanes_pay(&self, scattered: &[&Inst]) -> bool {
        let (mut gain, mut loss) = (self.arithmetic(&self.function.body), 0u64);
        for site in &self.memory.sites {
            let weight = LOOP_WEIGHT.saturating_pow(site.loops().count() as u32);
            if self.goes_by_lane(site) || scattered.iter().any(|it| std::ptr::eq(*it, site.inst)) {
                loss = loss.saturating_add(weight.saturating_mul(BY_LANE));
            } else if self.layouts[site.access.operand] == Layout::InPlace {
                gain = gain.saturating_add(weight.saturating_mul(DENSE));
            } else if site.writes() && self.is_transposed(site) {
                loss = loss.saturating_add(weight.saturating_mul(TRANSPOSED));
            }
        }
        gain >= loss
    }

    /// Whether the access is to one field of elements that are neither alike enough for dense vectors, nor in a tile.
    fn is_transposed(&self, site: &Site) -> bool {
        let info = &self.program.signature.operands[site.access.operand];
        self.layouts[site.access.operand] == Layout::Interleaved
            && info.components() > 1
            && !is_shuffled(info)
    }

    /// The indices of the loops along a row of large elements, whose lanes would each read their own.
    pub(super) fn scalar_loops(&self) -> Vec<Value> {
        let by_lane = |site: &&Site| {
            let info = &self.program.signature.operands[site.access.operand];
            let is_consecutive =
                |index: &Value| self.uniformity.variation(*index) == Variation::Linear(1);
            let is_grouped = self.is_transposed(site)
                && is_separable(info)
                && site.indices.last().is_some_and(is_consecutive)
                && self.unmasked.contains(&std::ptr::from_ref(site.inst));
            self.layouts[site.access.operand] != Layout::Tiled
                && (info.components() > 1 && !is_shuffled(info) && !is_grouped)
                && site
                    .indices
                    .iter()
                    .any(|index| self.uniformity.varies(*index))
        };
        let is_scalar = |inst: &Inst| match &inst.kind {
            InstKind::ParallelLoop(parallel) if parallel.is_innermost() => {
                let accesses = Memory::of([inst]).sites.iter().filter(by_lane).count();
                (self.arithmetic(&parallel.body) < BY_LANE * accesses as u64)
                    .then_some(parallel.index)
            }
            _ => None,
        };
        self.function
            .body
            .flatten()
            .into_iter()
            .filter_map(is_scalar)
            .collect()
    }

    /// The work on vectors, less the casts and tests that scalar code gets almost free.
    fn arithmetic(&self, block: &Block) -> u64 {
        let work = |inst: &Inst| match inst.kind {
            InstKind::Op(op) => {
                let (result, from) = (inst.results[0], self.function.ty(inst.args[0]));
                let ty = self.function.ty(result);
                let is_free =
                    ty == Scalar::Bool || (op == Op::Cast && ty.is_int() && from.is_int());
                u64::from(op.cost()) * u64::from(!is_free && self.uniformity.varies(result))
            }
            _ => {
                let weight = inst.loop_index().map_or(1, |_| LOOP_WEIGHT);
                let nested = inst.blocks().map(|block| self.arithmetic(block));
                nested.fold(0, u64::saturating_add).saturating_mul(weight)
            }
        };
        block.insts.iter().map(work).fold(0, u64::saturating_add)
    }

    fn goes_by_lane(&self, site: &Site) -> bool {
        let operands = &self.program.signature.operands;
        let info = &operands[site.access.operand];
        let varies = site
            .indices
            .iter()
            .any(|index| self.uniformity.varies(*index));
        let diverges = |inst: &Inst| matches!(&inst.kind, InstKind::SerialLoop(serial) if self.uniformity.diverges(serial, inst.trip_count()));
        match self.layouts[site.access.operand] {
            Layout::InPlace => self.step_along_row(site).is_none(),
            // A struct that is only read beside arrays of numbers is likely one value for the whole call.
            Layout::Interleaved
                if self.is_transposed(site) && !(is_separable(info) && info.core.is_empty()) =>
            {
                let mut others = operands
                    .iter()
                    .filter(|other| other.record.is_none() && other.components() <= MOST_PARTS);
                let has_array = others
                    .any(|other| other.role != Role::Out && other.addressing != Addressing::Whole);
                info.role != Role::In || !has_array
            }
            // Elsewhere the lanes' indices often agree, which the body tests.
            Layout::Local | Layout::Tiled => {
                varies && self.memory.writes(site.access.operand) && site.loops().any(diverges)
            }
            Layout::Interleaved | Layout::Index => false,
        }
    }
}
