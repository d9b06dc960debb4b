//! Prints the loops over a frame's elements or rows, and what waits from one iteration to the next.

use super::addresses::in_memory;
use super::memory::delayed;
use super::values::splat;
use super::{Emitter, each};
use crate::cpu::schedule::plan::{Buffer, Layout, Nest, Phase, Segment, Step};
use crate::ir::{Access, InstKind, Role, Scalar};

impl<'e> Emitter<'e> {
    pub(super) fn nest(self, nest: &'e Nest<'e>) -> String {
        match nest {
            Nest::Single(steps) => self.single_loop(steps),
            Nest::Groups(groups) => self.groups_of_vectors(groups),
            Nest::Plain(steps) => self.plain_loop(steps),
            Nest::Elements(steps, interior) => self.elements(steps, interior.as_deref()),
            Nest::Fission(invariant, buffers, phases) => {
                self.steps(invariant) + &self.batches(buffers, phases)
            }
            Nest::Rows(segments, prefetched) => {
                self.for_dense_rows(|inner| inner.row_groups(segments, prefetched))
            }
        }
    }

    /// Defines `dataN` for every operand.
    pub(super) fn pointers(self) -> String {
        each(0..self.schedule.layouts.len(), |n| self.pointer(n))
    }

    fn pointer(self, n: usize) -> String {
        let operand = self.operand(n);
        let stored = match operand.record {
            Some(_) => Scalar::U8,
            None => self.stored(Access {
                operand: n,
                component: 0,
            }),
        };
        let is_dense =
            self.schedule.layouts[n] == Layout::Tiled && !self.version.uniformity.is_along();
        let address = match (is_dense, operand.role) {
            (true, Role::Out | Role::InOut) => format!("ptr.cast::<{stored}>().wrapping_add(at)"),
            _ => format!("at::<{stored}>({})", self.position(n)),
        };
        format!("let data{n} = view{n}.{address};")
    }

    /// Defines the variables of the stores that these steps delay.
    fn delayed_stores(self, steps: &[Step<'_>]) -> String {
        each(steps, |step| match *step {
            Step::DelayStore(access, _) => {
                let zero = splat(0, self.stored(access).register());
                format!("let mut {} = {zero};", delayed(access))
            }
            _ => String::new(),
        })
    }

    fn plain_loop(self, steps: &[Step<'_>]) -> String {
        let operands = self.schedule.program.signature.operands.iter();
        let sizes = operands.map(|operand| operand.components()).enumerate();
        let steps_and_sizes = each(sizes.clone(), |(n, size)| {
            format!("(view{n}.step, {size}), ")
        });
        let moved = each(sizes, |(n, size)| {
            format!("let data{n} = data{n}.add({size} * lane);")
        });
        let (pointers, steps) = (self.pointers(), self.steps(steps));
        format!(
            "let (mut at, count) = (0usize, frame.count); let run = dense_run(count, &[{steps_and_sizes}]);
            while at < count {{ {pointers} for lane in 0..run.min(count - at) {{ {moved} {steps} }} at += run; }}"
        )
    }

    fn single_loop(self, steps: &[Step<'_>]) -> String {
        let program = self.schedule.program;
        let mut memory = each(0..self.schedule.hoisted.len(), |n| {
            format!("let mut slot{n} = empty_slot(); let hoisted{n} = in_memory(&mut slot{n});")
        }) + &self.delayed_stores(steps);
        let body = &program.on_cpu().body;
        if body.contains(
            &|inst| matches!(&inst.kind, InstKind::ParallelLoop(own) if !own.reducers.is_empty()),
        ) {
            memory += "let mut stack = TreeStack::uninit(); let mut workspace = Workspace::new(&mut stack);";
        }
        let report = |lanes: &str| format!("report(frame, at, &codes, {lanes});");
        let vector = self.one_vector(steps, !program.failures.is_empty(), report);
        let pointers = self.pointers();
        format!(
            "{memory}
            let (mut at, count, distances) = (0usize, frame.count, frame.prefetch_distances);
            while at < count {{ {pointers} let rest = count - at; {vector} at += LANES; }}"
        )
    }

    /// No lane has failed yet when a hoisted group runs, so it computes every lane.
    pub(super) fn hoisted(self, n: usize, steps: &[Step<'_>]) -> String {
        let results = self.names(&self.schedule.hoisted[n].results);
        let steps = self.steps(steps);
        format!(
            "let {results} = if is_scalar{n} && at != 0 {{ *hoisted{n} }}
            else if hoist{n}.is_filled {{ hoist{n}.read(at / LANES) }}
            else {{
                {steps}
                if is_scalar{n} {{ *hoisted{n} = {results}; }} else {{ hoist{n}.write(at / LANES, {results}); }}
                {results}
            }};"
        )
    }

    fn batches(self, buffers: &[Buffer], phases: &[Phase<'_>]) -> String {
        let delayed = each(phases, |phase| self.delayed_stores(&phase.steps));
        let slots = buffers.iter().fold(0, |slots, own| slots.max(own.slot + 1));
        let buffers = each(buffers, |buffer| {
            let (value, own) = (buffer.value.0, format!("buffers.add({})", buffer.slot));
            match buffer.hoisted {
                Some((n, at)) => {
                    format!("let buffer{value} = hoist{n}.batch({at}, first, count, {own});")
                }
                None => format!("let buffer{value} = {own};"),
            }
        });
        let pointers = self.pointers();
        let prefetches = phases.iter().flat_map(|phase| &phase.steps);
        let distances = each(prefetches, |step| match step {
            Step::PrefetchBatch(n) => format!(
                "let distance{n} = {{ let at = 0usize; {} batch_distance(data{n}, distances, {n}) }};",
                self.pointer(*n)
            ),
            _ => String::new(),
        });
        let inner = Self {
            has_lanes: true,
            ..self
        };
        let phases = each(phases, |phase| {
            // A group of scalars runs for the frame's first vector only, whose results stand for all.
            let stop = phase.group.map_or("end".to_owned(), |n| {
                format!("if hoist{n}.is_filled {{ 0 }} else if is_scalar{n} {{ 1 }} else {{ end }}")
            });
            let steps = inner.steps(&phase.steps);
            format!(
                "let (mut at, mut step, stop) = (first, 0usize, {stop});
                while at < stop {{ let rest = count - at; {pointers} {steps} at += LANES; step += 1; }}"
            )
        });
        format!(
            "{delayed}
            let mut room = empty_slot::<[Batch; {slots}]>(); let buffers = in_memory(&mut room).cast::<Batch>();
            let (mut first, count, distances) = (0usize, frame.count, frame.prefetch_distances); {distances}
            while first < count {{ let end = batch_end(first, count); {buffers} {phases} first = end; }}"
        )
    }

    /// The place of a spilled value, for the current vector.
    pub(super) fn spilled(self, &Buffer { value, hoisted, .. }: &Buffer) -> String {
        let ty = self.type_of(value);
        let unless_scalar = each(hoisted, |(n, _)| format!(" * (!is_scalar{n} as usize)"));
        format!("*buffer{}.cast::<{ty}>().add(step{unless_scalar})", value.0)
    }

    fn row_groups(self, segments: &[Segment<'_>], prefetched: &[usize]) -> String {
        let program = self.schedule.program;
        let rows = match segments {
            [_] => "1usize",
            _ => "frame.rows_per_group",
        };
        let can_fail = !program.failures.is_empty();
        let code = if can_fail { "u32" } else { "Never" };
        let distances = each(prefetched, |&n| {
            let operand = &program.signature.operands[n];
            let (stored, dim) = (in_memory(operand.scalar), operand.core[0]);
            format!("let distance{n} = row_distance::<{stored}>(view{n}.step, rows, dim{dim});")
        });
        let segments = each(0..segments.len(), |n| self.segment(segments, n, prefetched));
        format!(
            "let (count, rows) = (frame.count, {rows}); type Code = {code}; {distances}
            let distances = frame.prefetch_distances;
            let mut first = 0usize;
            while first < count {{ let end = count.min(first + rows); {segments} first = end; }}"
        )
    }

    /// Each segment leaves, for each row, either the values that later ones need or the row's failure.
    fn segment(self, segments: &[Segment<'_>], n: usize, prefetched: &[usize]) -> String {
        // A short row is read by masked loads, from which the processor does not learn what comes next.
        let prefetch = each(prefetched.iter().filter(|_| n == 0), |n| {
            format!(
                "if !distances.is_empty() {{ prefetch_input::<_, 16>(data{n}, distances, {n}); }}"
            )
        });
        let before = n.checked_sub(1);
        let fetch = each(before, |n| {
            format!("let state = states{n}.get(at - first);")
        });
        let live_in = each(before, |n| {
            format!("let {} = state?;", self.names(&segments[n].live_out))
        });
        let steps = self.steps(&segments[n].steps);
        let live_out = self.names(&segments[n].live_out);
        let report = "if let Err(code) = outcome { frame.launcher.fail(at, u32::from(code)); }";
        let pointers = self.pointers();
        let report = if n + 1 == segments.len() { report } else { "" };
        format!(
            "let mut states{n} = row_states();
            for at in first..end {{
                {pointers} {prefetch} {fetch}
                let row = move || -> Outcome<_, Code> {{ {live_in} {steps} Ok({live_out}) }};
                let outcome = row(); states{n}.set(at - first, outcome); {report}
            }}"
        )
    }
}
