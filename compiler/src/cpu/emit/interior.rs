//! Prints the loop that takes elements one at a time, but the interior of their line in vectors.

use super::{Emitter, each};
use crate::cpu::schedule::plan::{InteriorPlan, Layout, Step};

/// Leaves the current vector, of which nothing has been stored, to the scalar code.
pub(super) const LEAVE_VECTOR: &str = "cold(); stop = at + LANES; break 'vectors;";

impl<'e> Emitter<'e> {
    pub(super) fn elements(
        self,
        steps: &[Step<'_>],
        interior: Option<&'e InteriorPlan<'e>>,
    ) -> String {
        let (pointers, steps) = (self.pointers(), self.steps(steps));
        let element = format!(
            "let first = at; {pointers}
            let element = move || -> Outcome<(), u32> {{ {steps} Ok(()) }};
            if let Err(code) = element() {{ break 'elements code; }}
            at += 1;"
        );
        let rounds = match self.schedule.unroll {
            unroll @ 2.. if interior.is_none() => self.for_usual_steps(&format!(
                "while stop - at > {unroll} {{ for _ in 0..{unroll} {{ {element} }} }}"
            )),
            _ => String::new(),
        };
        // A failure leaves the inner loops, which then call nothing and keep their values in registers.
        let scalars = format!(
            "while at < stop {{
                let code = 'elements: {{ {rounds} while at < stop {{ {element} }} 0 }};
                if code != 0 {{ cold(); frame.launcher.fail(at, code); at += 1; }}
            }}"
        );
        let Some(plan) = interior else {
            return format!(
                "let (mut at, stop) = (0usize, frame.count); {}",
                self.for_dense_rows(|_| scalars.clone())
            );
        };
        let inner = Self {
            version: &plan.version,
            interior: Some(plan),
            has_lanes: true,
            ..self
        };
        let (bounds, overlaps) = (self.bounds(plan), self.overlaps(plan));
        let (batch, multiple) = (inner.batch(plan), plan.multiple);
        let buffers = self.deferred_buffers(plan);
        // The first vector then runs alone, and the next goes back to the first aligned element.
        let aligned = plan.aligned_to.map_or("end".to_owned(), |output| {
            let (pointers, row) = (self.pointers(), self.origin(self.target(output)));
            format!(
                "if {overlaps} {{ let at = 0usize; {pointers} aligned_end::<_, REGISTER_LANES>({row}, start as u64, end as u64) as usize }} else {{ end }}"
            )
        });
        let ends = each(&plan.near, |&n| {
            let shape = each(&self.operand(n).core, |dim| format!("dim{dim}, "));
            format!("let len{n} = view{n}.len_if_dense([{shape}]);")
        });
        format!(
            "let count = frame.count; {ends}
            let (start, end) = {bounds};
            let end = if end - start < LANES {{ start }} else {{ end - (end - start) % {multiple} }};
            let (mut at, mut stop) = (0usize, start); {buffers}
            let aligned = {aligned};
            let mut limit = if aligned < end {{ start + LANES }} else {{ end }};
            loop {{
                {scalars}
                if limit < end && at == limit {{ (at, stop, limit) = (aligned, 0, end); }}
                if at == count {{ break; }}
                if at + LANES > end {{
                    if at < end && {overlaps} {{ at = end - LANES; }} else {{ stop = count; continue; }}
                }}
                {batch}
            }}"
        )
    }

    /// The code, and before it a copy for arrays in place that are dense, as they nearly always are.
    pub(super) fn for_dense_rows(self, code: impl Fn(Self) -> String) -> String {
        let layouts = self.schedule.layouts.iter().enumerate();
        let in_place = layouts.filter(|(_, layout)| **layout == Layout::InPlace);
        let strides =
            in_place.map(|(n, _)| (n, self.operand(n).core.len() - 1, self.dense_stride(n)));
        let tests = each(strides.clone(), |(n, axis, stride)| {
            format!(" && (view{n}.strides[{axis}] == {stride} || view{n}.ptr.is_null())")
        });
        let views = each(strides, |(n, _, stride)| {
            format!("let view{n} = view{n}.with_last_stride({stride});")
        });
        let general = code(self);
        if !self.schedule.has_dense_copy {
            return general;
        }
        // A loop's closure may not be inlined, and would then not see the strides of these views.
        let dense = code(Self {
            is_dense: true,
            ..self
        });
        format!("if true{tests} {{ {views} {dense} }} else {{ cold(); {general} }}")
    }

    /// The code, if each element follows the last and all share the arrays in place.
    fn for_usual_steps(self, code: &str) -> String {
        let steps =
            self.schedule
                .layouts
                .iter()
                .enumerate()
                .filter_map(|(n, layout)| match layout {
                    Layout::InPlace => Some((n, 0)),
                    Layout::Interleaved if self.operand(n).core.is_empty() => {
                        Some((n, self.dense_stride(n)))
                    }
                    Layout::Tiled if self.operand(n).core.is_empty() => Some((n, 1)),
                    _ => None,
                });
        let tests = each(steps.clone(), |(n, step)| {
            format!(" && view{n}.step == {step}")
        });
        let views = each(steps, |(n, step)| {
            format!("let view{n} = view{n}.with_step({step});")
        });
        format!("if true{tests} {{ {views} {code} }}")
    }

    /// The last stride of an array in place whose elements lie side by side.
    fn dense_stride(self, operand: usize) -> usize {
        let info = self.operand(operand);
        match info.record {
            Some(_) => info.offset_of(info.components()),
            None => info.components(),
        }
    }

    /// The positions in the frame at which the interior starts and ends.
    fn bounds(self, plan: &'e InteriorPlan<'e>) -> String {
        let view = |n: usize, test: String| match self.operand(n).optional {
            true => format!(" && (view{n}.ptr.is_null() || {test})"),
            false => format!(" && {test}"),
        };
        let layouts = self.schedule.layouts.iter().enumerate();
        let indices = layouts.filter(|(_, layout)| **layout == Layout::Index);
        let mut tests = each(indices, |(n, _)| format!(" && view{n}.step == 1"));
        let lazy = (0..self.schedule.layouts.len()).filter(|n| self.may_be_lazy(*n));
        tests += &each(lazy, |n| format!(" && view{n}.lazy.is_null()"));
        let double = (0..self.schedule.layouts.len()).filter(|n| self.may_be_double(*n));
        tests += &each(double, |n| format!(" && view{n}.stored.size() != 8"));
        tests += &each(&plan.broadcast, |n| format!(" && view{n}.step == 0"));
        tests += &each(&plan.dense, |&n| {
            let (axis, stride) = (self.operand(n).core.len() - 1, self.dense_stride(n));
            let components = format!("({stride} == 1 || view{n}.component == 1)");
            let dense = format!("view{n}.strides[{axis}] == {stride}");
            view(
                n,
                if self.operand(n).record.is_some() {
                    dense
                } else {
                    format!("{dense} && {components}")
                },
            )
        });
        tests += &each(&plan.near, |&n| {
            let shape = each(&self.operand(n).core, |dim| format!("dim{dim}, "));
            view(n, format!("view{n}.is_near([{shape}])"))
        });
        let inner = Self {
            version: &plan.bounds,
            ..self
        };
        let (pointers, steps) = (inner.pointers(), inner.steps(&plan.bounds_steps));
        let ends = each(&plan.bounds.function.body.yields, |end| {
            inner.name(*end) + ", "
        });
        format!(
            "if count >= LANES{tests} {{ let at = 0usize; {pointers} {steps} clip_positions({ends} count) }} else {{ (0, 0) }}"
        )
    }

    /// Whether the last vector may take some elements a second time.
    fn overlaps(self, plan: &InteriorPlan<'_>) -> String {
        let Some(pairs) = &plan.overlaps else {
            return "false".into();
        };
        let adding = (0..self.schedule.can_add.len()).filter(|n| self.schedule.can_add[*n]);
        let apart = each(pairs, |[a, b]| format!(" && view{a}.ptr != view{b}.ptr"));
        format!(
            "true{apart}{}",
            each(adding, |n| format!(" && !view{n}.adds"))
        )
    }

    /// Vectors up to the interior's end, or until the buffers are full, and then the writes that waited.
    fn batch(self, plan: &InteriorPlan<'_>) -> String {
        let (places, blanks) = (self.deferred_places(plan), self.deferred_blanks(plan));
        let is_full = if plan.deferred.is_empty() {
            ""
        } else {
            "|| filled == DEFERRED"
        };
        let (pointers, steps, flush) = (self.pointers(), self.steps(&plan.steps), self.flush(plan));
        format!(
            "let (mut filled, rest) = (0usize, LANES); {places}
            'vectors: loop {{
                {pointers} {blanks} {steps}
                at += LANES; filled += LANES;
                if at + LANES > limit {is_full} {{ break 'vectors; }}
            }}
            {flush}"
        )
    }
}
