//! Schedules the interior of a line: whole vectors, with no failed lanes and no borders.
//!
//! Lanes would write a shared output in another order than the elements do. So their writes wait in buffers,
//! and take effect after each batch, in an order that does not depend on the number of lanes.
//!
//! ```text
//! for x in line {                 for batch in line.chunks(128) {
//!     d[x - 1] += a                   for x in batch { first[x] = a; second[x] = b }      vectors
//!     d[x + 1] += b                   for x in batch { d[x + 1] += second[x] }            dense
//! }                                   for x in batch { d[x - 1] += first[x] }             dense
//!                                 }
//! ```

use std::collections::BTreeSet;

use super::Scheduler;
use super::plan::{Deferred, InteriorPlan, Layout, Places};
use crate::analysis::memory::Site;
use crate::analysis::uniformity::Variation;
use crate::ir::{Addressing, Interior, Reducer, Role};

/// The most writes that wait. Their buffers lie on the stack, and should stay in the first-level cache.
const MOST_DEFERRED: usize = 56;

/// The running totals of a [`Places::One`], and so the most lanes that it allows.
const TOTALS: usize = 16;

impl<'p> Scheduler<'p, '_> {
    /// The plan, and its widths. `None` if scalar code is as fast, or the writes cannot wait.
    pub(super) fn interior(
        self,
        interior: &'p Interior,
        bounds: Self,
    ) -> Option<(InteriorPlan<'p>, [u32; 3])> {
        let operands = &self.program.signature.operands;
        let deferred = self.deferred(interior).filter(|_| self.lanes_pay(&[]))?;
        let scattered = deferred
            .iter()
            .filter(|write| write.places == Places::Scattered);
        let scattered: Vec<_> = scattered.map(|write| write.inst).collect();
        if !self.lanes_pay(&scattered) {
            return None;
        }
        let sites = self.memory.sites.iter();
        let sites = sites.filter(|site| self.layouts[site.access.operand] == Layout::InPlace);
        let (mut dense, mut near) = (BTreeSet::new(), BTreeSet::new());
        for site in sites {
            let is_scattered = scattered.iter().any(|inst| std::ptr::eq(*inst, site.inst));
            match self.step_along_row(site) {
                Some(0) if !is_scattered => {}
                Some(step @ 1..) if !is_scattered => {
                    dense.insert(site.access.operand);
                    near.extend((step > 1).then_some(site.access.operand));
                }
                _ => _ = near.insert(site.access.operand),
            }
        }
        let has_total = deferred.iter().any(|write| write.places == Places::One);
        let overlaps = self.overlaps(interior);
        let is_tiled =
            |site: &&Site| site.writes() && self.layouts[site.access.operand] == Layout::Tiled;
        let aligned_to = self
            .memory
            .sites
            .iter()
            .rfind(is_tiled)
            .map(|site| site.access);
        let aligned_to = aligned_to.filter(|_| overlaps.is_some() && !dense.is_empty());
        let has_index = self.layouts.contains(&Layout::Index);
        let widths = match self.widths() {
            _ if has_total => [1, 2, 2],
            // Wider vectors would leave too much of a short line to scalar code.
            [avx512, avx2, baseline] => [avx512.min(if has_index { 1 } else { 2 }), avx2, baseline],
        };
        let is_row = |at: &usize| operands[*at].addressing == Addressing::PerRow;
        let rows = (0..operands.len()).filter(|at| is_row(at) && operands[*at].in_place);
        let plan = InteriorPlan {
            bounds_steps: bounds.steps(&bounds.function.body.insts),
            bounds: bounds.version(),
            steps: self.steps(&self.function.body.insts),
            broadcast: interior.broadcast.iter().copied().chain(rows).collect(),
            dense: dense.into_iter().collect(),
            near: near.into_iter().collect(),
            deferred,
            multiple: if has_total { TOTALS } else { 1 },
            aligned_to,
            overlaps,
            version: self.version(),
        };
        Some((plan, widths))
    }

    /// How far the last index rises from lane to lane, unless the lanes differ in any other way.
    pub(super) fn step_along_row(&self, site: &Site) -> Option<i64> {
        let (last, leading) = site.indices.split_last()?;
        match self.uniformity.variation(*last) {
            _ if leading.iter().any(|index| self.uniformity.varies(*index)) => None,
            Variation::Uniform => Some(0),
            Variation::Linear(step) => Some(step),
            Variation::Varying => None,
        }
    }

    /// The writes to shared outputs, in the order in which they take effect.
    fn deferred(&self, interior: &Interior) -> Option<Vec<Deferred<'p>>> {
        let mut deferred = Vec::new();
        for (operand, info) in self.program.signature.operands.iter().enumerate() {
            let Role::Shared(reducer) = info.role else {
                continue;
            };
            let mut sites: Vec<_> = self.memory.to(operand).collect();
            let is_converted = (info.narrow || (info.scalar.is_half() && reducer.is_some()))
                && reducer != Some(Reducer::Add);
            if sites
                .iter()
                .any(|site| is_converted || site.loops().next().is_some())
            {
                return None;
            }
            let Some(first) = sites.first() else {
                continue;
            };
            let last_index = |site: &Site| self.split_literal(site.indices[site.indices.len() - 1]);
            let step = self.step_along_row(first);
            let step = step.filter(|_| sites.iter().all(|site| self.step_along_row(site) == step));
            let is_line = |site: &&Site| {
                self.unmasked.contains(&std::ptr::from_ref(site.inst))
                    && last_index(site).0 == last_index(first).0
            };
            let places = match step {
                // Where a guard fails depends on the lanes, and would move the ends of the batches.
                Some(0) if reducer.is_some() && !interior.speculates => Places::One,
                Some(1..) if sites.iter().all(is_line) => Places::Line,
                _ => Places::Scattered,
            };
            // An earlier element reaches a place by a greater offset.
            if places == Places::Line {
                sites.sort_by_key(|site| -last_index(site).1);
            }
            deferred.extend(sites.iter().map(|site| Deferred {
                inst: site.inst,
                access: site.access,
                places,
                always_runs: site.path.is_empty(),
            }));
        }
        (deferred.len() <= MOST_DEFERRED).then_some(deferred)
    }

    /// If an element may be computed twice, unless an output is an input: the pairs of those.
    fn overlaps(&self, interior: &Interior) -> Option<Vec<[usize; 2]>> {
        let operands = &self.program.signature.operands;
        let of_role = |role| {
            let is_element = move |at: &usize| {
                operands[*at].role == role && operands[*at].addressing == Addressing::PerElement
            };
            (0..operands.len()).filter(is_element)
        };
        let updates = operands
            .iter()
            .any(|info| info.is_shared() || info.role == Role::InOut);
        let inputs = of_role(Role::In).filter(|at| !interior.broadcast.contains(at));
        let pairs = inputs.flat_map(|input| of_role(Role::Out).map(move |output| [input, output]));
        (!updates).then(|| pairs.collect())
    }
}
