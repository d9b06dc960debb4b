//! Prints the stages through which a group of vectors of rows goes together.
//!
//! | Variable | Holds |
//! |---|---|
//! | `first`, `vectors`, `vector` | the group's first row, the number of its vectors, and the current one's |
//! | `keptN` | the address of value `N` for each vector |
//! | `failures`, `alive` | the address of each vector's `failed`, and how many of the group's rows have not failed |

use std::iter::zip;

use super::parallel_loops::work;
use super::{Emitter, each, tuple};
use crate::analysis::cost::Work;
use crate::cpu::schedule::plan::{RowGroups, Stage, StageKind};
use crate::ir::{Inst, ParallelLoop, SerialLoop, Value};

impl Emitter<'_> {
    pub(super) fn groups_of_vectors(self, groups: &RowGroups<'_>) -> String {
        let can_fail = !self.schedule.program.failures.is_empty();
        let m = self.control();
        let kept = groups.stages.iter().flat_map(|stage| &stage.live_out);
        let mut arrays =
            Vec::from_iter(kept.map(|&it| (format!("kept{}", it.0), self.type_of(it))));
        let mut start = String::new();
        if can_fail {
            arrays.push(("failures".into(), m.to_uppercase()));
            start = format!(
                "let mut alive = rows; for vector in 0..vectors {{ *failures.add(vector) = splat_{m}(false); }}"
            );
        }
        let sizes = each(&arrays, |(_, ty)| format!("size_of::<{ty}>(), "));
        let arrays = each(&arrays, |(name, ty)| {
            format!("let {name} = room.take::<{ty}>(vectors);")
        });
        let inner = Self {
            has_lanes: true,
            can_fail,
            ..self
        };
        let invariant = self.steps(&groups.invariant);
        let stages = each(&groups.stages, |stage| inner.stage(stage));
        format!(
            "{invariant}
            let mut stack = GroupStack::uninit(); let mut workspace = Workspace::new(&mut stack);
            let memory = GroupMemory::new(&mut workspace, frame.rows_per_group / LANES, &[{sizes}]);
            let (mut next, count) = (0usize, frame.count);
            while next < count {{
                let (first, rows, mut room) = (next, (count - next).min(memory.vectors * LANES), memory);
                let vectors = rows.div_ceil(LANES); next += rows;
                {arrays} {start} {stages}
            }}"
        )
    }

    /// The Rust type of the value's variable.
    pub(super) fn type_of(self, value: Value) -> String {
        match self.varies(value) {
            true => self.suffix(value).to_uppercase(),
            false => self.ty(value).to_string(),
        }
    }

    /// A loop that runs `code` for each vector, with the values that the stage takes from earlier ones.
    /// `rest` has one of two values, so that the last vector's mask is computed outside the loops.
    fn each_vector(self, stage: &Stage<'_>, code: &str) -> String {
        let (pointers, live_in) = (self.pointers(), self.names(&stage.live_in));
        let kept = tuple(&stage.live_in, kept);
        let failed = if self.can_fail {
            "let mut failed = *failures.add(vector);"
        } else {
            ""
        };
        format!(
            "for vector in 0..vectors {{
                let at = first + vector * LANES; let rest = if count - at < LANES {{ count % LANES }} else {{ LANES }};
                {pointers} {failed} let {live_in} = {kept}; {code}
            }}"
        )
    }

    fn stage(self, stage: &Stage<'_>) -> String {
        // Where every row has failed, a trip count may be wrong.
        let exit = if self.can_fail {
            "if alive == 0 { continue; }"
        } else {
            ""
        };
        match stage.kind {
            StageKind::Once => self.once(stage),
            StageKind::Parallel(inst, parallel, cost) => {
                exit.to_owned() + &self.interchanged(stage, inst, parallel, cost)
            }
            StageKind::Serial(inst, serial) => {
                exit.to_owned() + &self.in_strips(stage, inst, serial)
            }
        }
    }

    fn once(self, stage: &Stage<'_>) -> String {
        let mut code = self.steps(&stage.steps);
        code += &each(&stage.live_out, |value| {
            format!("{} = {};", kept(value), self.name(*value))
        });
        if self.can_fail {
            let m = self.control();
            code = format!(
                "let mut codes = no_failures(); {code}
                if any_{m}(failed) {{
                    let lanes = bits_{m}(and_not_{m}(failed, failures.add(vector).replace(failed)));
                    report(frame, at, &codes, lanes); alive -= lanes.count_ones() as usize;
                }}"
            );
        }
        self.each_vector(stage, &code)
    }

    /// The runtime drives the loop, and leaves its totals where they are kept.
    fn interchanged(
        self,
        stage: &Stage<'_>,
        inst: &Inst,
        parallel: &ParallelLoop,
        cost: Work,
    ) -> String {
        let (index, trips) = (self.name(parallel.index), self.name(inst.trip_count()));
        let reductions = Vec::from_iter(zip(&parallel.reducers, &parallel.body.yields));
        let (mut totals, mut slots, mut updates) = (String::new(), String::new(), String::new());
        let mut before = "0".to_owned();
        for (n, &(reducer, &term)) in reductions.iter().enumerate() {
            let (ty, op) = (self.ty(term), reducer.op().name());
            let (vector, term) = (ty.name().to_uppercase(), self.vector(term));
            totals += &format!(
                "(::fused_kernel::__private::DType::{ty:?}, ::fused_kernel::__private::Reducer::{reducer:?}), "
            );
            slots += &format!("let total{n} = part.slot::<{vector}>({index}, vectors, {before});");
            updates += &format!(
                "let total = total{n}.add(vector); *total = if sets {{ {term} }} else {{ {op}_{ty}(*total, {term}) }};"
            );
            before += &format!(" + size_of::<{vector}>()");
        }
        let results = inst.results.first();
        let results = results.map_or("no_place()".into(), |it| format!("kept{}.cast()", it.0));
        let vectors = self.each_vector(stage, &(self.steps(&stage.steps) + &updates));
        let work = work(cost);
        format!(
            "frame.launcher.run_group(&::fused_kernel::__private::GroupLoop {{
                trips: {trips}, lanes: vectors * LANES, work: {work}, totals: &[{totals}], results: {results},
                run: &move |part: ::fused_kernel::__private::Iterations| {{
                    let mut {index} = part.start;
                    while {index} < part.end {{
                        let sets = part.sets({index}); {slots} {vectors} {index} += part.step;
                    }}
                }},
            }});"
        )
    }

    /// Between two strips, the state waits where the loop's results are kept.
    fn in_strips(self, stage: &Stage<'_>, inst: &Inst, serial: &SerialLoop) -> String {
        let (index, trips) = (self.name(serial.index), self.name(inst.trip_count()));
        let [initial, next] = [inst.initial_state(), serial.next_state()].map(|values| {
            tuple(zip(values, &serial.state), |(value, state)| {
                self.like(*value, *state)
            })
        });
        let mutable = tuple(&serial.state, |state| format!("mut {}", self.name(*state)));
        let (state, kept) = (self.names(&serial.state), tuple(&inst.results, kept));
        let steps = self.steps(&stage.steps);
        let strip = format!(
            "let {mutable} = if start == 0 {{ {initial} }} else {{ {kept} }};
            let mut {index} = start;
            while {index} < end {{ {steps} {state} = {next}; {index} += 1; }}
            {kept} = {state};"
        );
        let vectors = self.each_vector(stage, &strip);
        format!(
            "let mut start = 0u64;
            loop {{
                let end = strip_end(start, {trips}, vectors);
                {vectors}
                if end == {trips} {{ break; }}
                start = end;
            }}"
        )
    }
}

/// The place of a kept value, for the current vector.
fn kept(value: &Value) -> String {
    format!("*kept{}.add(vector)", value.0)
}
