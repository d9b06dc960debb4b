//! What a call runs on, and how much of that it uses.

use super::{HostCall, Threads};
use crate::call::CallKind;
use crate::cpu::plan::{Plan, Strategy, THREADED_WORK, WORK_PER_NANOSECOND, admit};
use crate::shape::bind;
use crate::simd::Detected;

#[derive(Clone, Copy)]
pub(super) struct Machine<'p> {
    pub(super) threads: Threads<'p>,
    pub(super) strategy: Strategy,
    pub(super) level: Detected,
}

impl Machine<'_> {
    /// How many threads the plan has work for, and whether only the time of its first tasks can tell
    /// that they pay. That is so where the data decides how long a loop runs.
    #[inline]
    pub(super) fn threads_for(self, plan: &Plan) -> (usize, bool) {
        if self.strategy == Strategy::ForceAllPaths {
            return (self.threads.count(), false);
        }
        match self.threads.count_for(plan.work) {
            1 if is_timed(plan) => (self.threads.counts_for(plan.most_work)[0], true),
            threads => (threads, false),
        }
    }

    /// Prints how the call runs, if it is valid and has elements. A `combine` is made of other calls, which are explained.
    #[cold]
    #[inline(never)]
    pub(super) fn explain(self, call: &HostCall<'_, '_>) {
        let Some(bound) = bind(call)
            .ok()
            .filter(|bound| bound.count != 0 && !matches!(call.kind, CallKind::Combine(_)))
        else {
            return;
        };
        let available = self.threads.count();
        let backend = match self.strategy {
            Strategy::Reference => "the plain function".into(),
            _ => format!("the CPU ({})", self.level.level().name()),
        };
        let plural = if available == 1 { "" } else { "s" };
        call.explain(
            &format!("{backend} with {available} thread{plural}"),
            || {
                let plan = Plan::new(call, bound, self.strategy);
                let mut lines = plan.explanation();
                // Such a call is run without its plan.
                let is_dense = self.strategy == Strategy::Fast && admit(call, true).is_some();
                let threads = if is_dense { Threads::One } else { self.threads };
                lines.insert(1, Self { threads, ..self }.explain_threads(&plan));
                lines
            },
        );
    }

    fn explain_threads(self, plan: &Plan) -> String {
        let [asleep, awake] = match self.strategy {
            Strategy::ForceAllPaths => [self.threads.count(); 2],
            _ => self.threads.counts_for(plan.work),
        };
        let tasks = |threads| {
            plan.tasks_for(threads)
                .as_ref()
                .unwrap_or(&plan.grid)
                .tasks()
        };
        let used = |threads: usize| match tasks(threads) {
            _ if plan.scatter.key.is_some() && plan.bound.count >= threads => threads.to_string(),
            tasks if tasks < threads && plan.spreads_loops() => {
                format!("{tasks}, or {threads} in each loop that is long enough to share")
            }
            tasks => threads.min(tasks).to_string(),
        };
        let [most, _] = self.threads.counts_for(plan.most_work);
        let used = match (used(asleep), used(awake)) {
            _ if asleep == 1 && is_timed(plan) && most.min(tasks(most)) > 1 => {
                format!(
                    "1, or up to {} if the first tasks are slow",
                    most.min(tasks(most))
                )
            }
            (asleep, awake) if asleep != awake => {
                format!("{asleep} (in a quick series of calls, {awake})")
            }
            (asleep, _) => asleep,
        };
        let microseconds = plan.work / WORK_PER_NANOSECOND / 1000;
        match plan.program.profile.depends_on_data {
            true => format!("threads: {used}; the data decides how much work there is"),
            false if microseconds < 2 => format!("threads: {used}, for very little work"),
            false => {
                format!("threads: {used}, for an estimated {microseconds} microseconds of work")
            }
        }
    }
}

/// Whether the call is too small for threads, unless the data makes its loops long.
fn is_timed(plan: &Plan) -> bool {
    plan.work < THREADED_WORK && plan.most_work >= THREADED_WORK && plan.scatter.outputs.is_empty()
}
