//! Puts together the plan of each kind of body.

use super::hoist::Section;
use super::plan::{self, BodyPlan, Nest, Step, Version};
use super::{Scheduler, is_parallel_loop, parallel_loops};
use crate::analysis::uniformity::{Uniformity, Vectorization};

impl<'p> Scheduler<'p, '_> {
    pub(super) fn elements(
        self,
        interior: Option<(plan::InteriorPlan<'p>, [u32; 3])>,
    ) -> BodyPlan<'p> {
        let (interior, widths) = interior.map_or((None, [1; 3]), |(plan, widths)| {
            (Some(Box::new(plan)), widths)
        });
        let nest = Nest::Elements(self.steps(&self.function.body.insts), interior);
        self.finish(widths, nest, None)
    }

    pub(super) fn version(self) -> Version<'p> {
        Version {
            masks: self.masks(),
            function: self.function,
            definitions: self.definitions,
            uniformity: self.uniformity,
        }
    }

    pub(super) fn elementwise(
        self,
        sections: &[Section<'p>],
        groups: &[plan::HoistedGroup],
    ) -> BodyPlan<'p> {
        let mut steps = vec![Step::Prefetch(self.inputs().collect())];
        for section in sections {
            let own = self.steps(section.insts.iter().copied());
            match section.group {
                Some(group) => steps.push(Step::Hoisted(group, own)),
                None => steps.extend(own),
            }
        }
        self.delay_stores(&mut steps);
        let (on_avx2, mut widths) = (self.fission(sections, groups), self.widths());
        if on_avx2.is_some() {
            widths[1] = self.width_for_latency();
        }
        self.finish(widths, Nest::Single(steps), on_avx2)
    }

    pub(super) fn across_rows(self, scans: bool) -> BodyPlan<'p> {
        // Each lane needs a whole row in the cache. Only a scan lacks other independent work.
        let widest = if scans { self.width_for_latency() } else { 1 };
        let [avx512, avx2, baseline] = self.widths();
        // On AVX2 it takes two registers to use all of each cache line of a column.
        let widths = [
            avx512.min(widest),
            avx2.min(widest.max(2)),
            baseline.min(widest),
        ];
        let nest = match self.row_groups() {
            Some(groups) => Nest::Groups(groups),
            None => Nest::Single(self.steps(&self.function.body.insts)),
        };
        self.finish(widths, nest, None)
    }

    pub(super) fn along_rows(mut self) -> BodyPlan<'p> {
        if !self.function.body.contains(&is_parallel_loop) {
            return self.elements(None);
        }
        self.uniformity = Uniformity::along_all_but(self.function, self.scalar_loops());
        let (widths, nest) = (self.widths(), self.interleave_rows());
        self.unrolls = self.function.body.contains(&parallel_loops::is_light);
        let on_avx2 = self.unrolls.then(|| self.interleave_rows());
        self.finish(widths, nest, on_avx2)
    }

    pub(super) fn finish(
        self,
        widths: [u32; 3],
        nest: Nest<'p>,
        on_avx2: Option<Nest<'p>>,
    ) -> BodyPlan<'p> {
        BodyPlan {
            searches: self.searches(),
            vectorization: match self.uniformity.vectorization {
                Vectorization::Scalar => Vectorization::Across,
                other => other,
            },
            version: self.version(),
            widths,
            nest,
            on_avx2,
        }
    }
}
