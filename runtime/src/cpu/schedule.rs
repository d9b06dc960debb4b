//! All that is decided about a call before it runs, and running it.

use std::iter;
use std::mem::MaybeUninit;
use std::sync::{Mutex, PoisonError};

use super::arena::{Arena, CACHE_LINE, Stack};
use super::backends::Cpu;
use super::grid::Grid;
use super::plan::Plan;
use super::sums::{self, Sums};
use super::threads::{Claims, Threads};
use super::worker::{Operands, Shared, Worker};
use super::{TASKS_PER_THREAD, THREADED_WORK};
use crate::call::{Call, HostMemory};
use crate::error::Error;
use crate::shape::bind;

/// It depends on the kinds, shapes and strides of a call's arguments, but not on their addresses.
pub(super) struct Schedule {
    pub(super) plan: Plan,
    /// The tasks on one thread. If there are sums, on any number.
    grid: Grid,
    sums: Sums,
}

impl Schedule {
    /// Checks the call, and makes its schedule in `place`: it is too large to move about.
    #[inline(never)]
    pub(super) fn make<'p>(
        place: &'p mut Option<Self>,
        cpu: &Cpu<'_>,
        call: &Call<'_, '_, HostMemory>,
    ) -> Result<&'p Self, Error> {
        let bound = bind(call)?;
        if cpu.reference && call.program().reference.is_none() {
            let name = call.kernel.name;
            return Err(Error::Argument(format!(
                "kernel `{name}`: `Reference` runs the plain function, which has no gradient"
            )));
        }
        let this = place.insert(Self {
            plan: Plan::new(call.program(), bound),
            grid: Grid::default(),
            sums: Sums::default(),
        });
        if this.plan.bound.count != 0 {
            this.plan.prepare(cpu, call)?;
            this.grid = sums::partition(&this.plan);
            this.sums.prepare(&mut this.plan, &this.grid, call.kind)?;
            // The skew shifts the whole arena, so the room for it must come last.
            if this.plan.guide.is_some() {
                this.plan.reserve(CACHE_LINE)?;
            }
        }
        Ok(this)
    }

    /// Whether any of its lists may be on the heap.
    pub(super) fn owns_memory(&self) -> bool {
        let Plan {
            bound,
            ports,
            walk,
            memos,
            ..
        } = &self.plan;
        let lists = [
            bound.shape.spilled(),
            bound.dims.spilled(),
            walk.spilled(),
            ports.spilled(),
            memos.spilled(),
            self.sums.outputs.spilled(),
        ];
        lists.contains(&true)
            || ports
                .iter()
                .any(|port| port.cells.spilled() || port.nest.spilled())
    }

    /// # Safety
    /// The operands are those of a call that has this schedule, and whose broadcast shape is not empty.
    #[inline]
    pub(super) unsafe fn run(&self, cpu: &Cpu<'_>, operands: &Operands<'_>) -> Result<(), Error> {
        let Self { plan, grid, sums } = self;
        let shares = if cpu.eager {
            u64::MAX
        } else {
            plan.work() / (THREADED_WORK / 2)
        };
        let threads = if shares < 2 {
            1
        } else {
            cpu.threads
                .count()
                .min(shares.try_into().unwrap_or(usize::MAX))
        };
        let even;
        let grid = if threads > 1 && sums.outputs.is_empty() {
            even = Grid::even(plan, threads * TASKS_PER_THREAD);
            &even
        } else {
            grid
        };

        let mut stack = MaybeUninit::<Stack<{ 8 << 10 }>>::uninit();
        let kept = Arena::new(&mut stack, sums.kept.saturating_mul(size_of::<u64>()))?;
        let tasks = grid.tasks();
        let spare = if threads > 1 && tasks < 2 * threads {
            cpu.threads
        } else {
            Threads::One
        };
        let shared = Shared {
            plan,
            grid,
            sums,
            operands,
            kept: kept.address().cast(),
            spare,
        };
        let skew = plan.skew(operands.addresses);
        let work = |claims: &mut Claims<'_>| {
            let mut stack = MaybeUninit::<Stack<{ 48 << 10 }>>::uninit();
            let arena = Arena::new(&mut stack, plan.arena)?;
            // SAFETY: the arena is this thread's and has room for the skew, and each task is claimed once.
            unsafe { Worker::run(&shared, arena.address().add(skew), claims) }
        };
        if threads.min(tasks) == 1 {
            work(&mut iter::once(0..tasks))?;
        } else {
            let first = Mutex::new(None);
            cpu.threads.share(threads, tasks, plan.work(), &|claims| {
                if let Err(error) = work(claims) {
                    keep_first(
                        &mut first.lock().unwrap_or_else(PoisonError::into_inner),
                        error,
                    );
                }
            });
            first
                .into_inner()
                .unwrap_or_else(PoisonError::into_inner)
                .map_or(Ok(()), Err)?;
        }
        if sums.kept != 0 {
            // SAFETY: every task is done.
            unsafe { sums.finish_kept(&shared) };
        }
        Ok(())
    }
}

/// Keeps the failure with the lower index, or else any other error.
fn keep_first(first: &mut Option<Error>, error: Error) {
    let rank = |error: &Error| match error {
        Error::Failed { index, .. } => Some(*index),
        _ => None,
    };
    if first
        .as_ref()
        .is_none_or(|first| rank(&error) < rank(first))
    {
        *first = Some(error);
    }
}
