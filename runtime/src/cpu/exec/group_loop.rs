//! Runs a [`GroupLoop`], with the order of operations that a reduction has along a row.
//!
//! That order has [`MAX_LANES`] running totals for each [`BLOCK`] of iterations. They are folded by halves,
//! and then the blocks are combined pairwise. Here each of those operations is on a *set*: one total
//! of each reduction for each lane of the group.

use std::ops::Range;

use super::body::Line;
use super::merge::Merger;
use super::region::{Region, with_arena};
use crate::abi::{BLOCK, GroupLoop, Iterations, Launcher, MAX_LANES};
use crate::cpu::plan::GROUP_TOTALS_BYTES;
use crate::error::Error;
use crate::simd::Detected;

/// The most tasks that one loop is split into.
const TASKS: u64 = 64;
/// The size of a set from which an iteration is long enough to be visited out of order.
const WIDE_BYTES: usize = 2 << 10;

/// A loop, with what its sets need.
struct Runner<'r> {
    looped: &'r GroupLoop<'r>,
    level: Detected,
    /// The size of a set.
    bytes: usize,
}

// SAFETY: the compiler has proved that the iterations are independent, and each task has sets of its own.
unsafe impl Sync for Runner<'_> {}

impl Line<'_> {
    /// # Safety
    /// As for [`Launcher::run_group`].
    pub(super) unsafe fn run_group_loop(&self, looped: &GroupLoop<'_>) {
        let sizes = looped.totals.iter().map(|(dtype, _)| dtype.size());
        let runner = Runner {
            looped,
            level: Detected::current().unwrap_or(Detected::BASELINE),
            bytes: sizes.sum::<usize>() * looped.lanes,
        };
        // Each byte of a term takes about as long as an addition.
        let work = (looped
            .work
            .saturating_mul(looped.lanes as u64)
            .saturating_add(runner.bytes as u64))
        .saturating_mul(looped.trips);
        let report = |outcome: Result<(), Error>| {
            outcome.unwrap_or_else(|error| self.failure.report(None, || error))
        };
        // SAFETY: the results are one set, and each task has its own iterations and its own set.
        unsafe {
            if self.threads_for(work) == 1 {
                return report(runner.total(0..looped.trips, looped.results));
            }
            // A power of two, so that each task is a subtree.
            let unit = if runner.bytes == 0 { 1 } else { BLOCK };
            let share = (looped.trips.div_ceil(unit * TASKS).next_power_of_two()) * unit;
            let tasks = looped.trips.div_ceil(share) as usize;
            runner.clear(looped.results);
            report(with_arena::<0>(tasks * runner.bytes, 0, &mut |sets| {
                let (sets, trips) = (&Sets(sets, runner.bytes), looped.trips);
                self.spread(tasks, work, &|task| {
                    let start = task as u64 * share;
                    let own = start..trips.min(start.saturating_add(share));
                    report(runner.total(own, sets.get(task)));
                });
                for distance in (0..).map(|level| 1 << level).take_while(|it| *it < tasks) {
                    for left in (0..tasks - distance).step_by(2 * distance) {
                        runner.merge(sets.get(left), sets.get(left + distance));
                    }
                }
                (looped.results).copy_from_nonoverlapping(sets.get(0), runner.bytes);
            }));
        }
    }
}

/// Memory that is divided into sets of this many bytes.
#[derive(Clone, Copy)]
struct Sets(Region, usize);

// SAFETY: it only gives out addresses.
unsafe impl Sync for Sets {}

impl Sets {
    fn get(self, number: usize) -> *mut u8 {
        self.after(number).first(1)
    }

    /// The address of so many sets.
    fn first(self, count: usize) -> *mut u8 {
        self.0.slice::<u8>(count * self.1).cast()
    }

    fn after(self, count: usize) -> Self {
        Self(self.0.offset(count as isize, self.1), self.1)
    }
}

/// The running totals that a block of so many iterations needs. In a short one, the first fold happens as the terms arrive.
fn slots(trips: u64) -> usize {
    (trips.min(BLOCK) as usize)
        .next_power_of_two()
        .clamp(2, 2 * MAX_LANES)
        / 2
}

/// Each function here needs `to` to be an aligned set, the spare sets to be as many as [`Self::total`]
/// reserves, and the iterations to start at a block, if there are reductions.
impl Runner<'_> {
    /// Runs these iterations, and puts their totals in `to`. Without memory, those are the identities.
    unsafe fn total(&self, iterations: Range<u64>, to: *mut u8) -> Result<(), Error> {
        let trips = iterations.end - iterations.start;
        // SAFETY: the spare sets are those of a block, and one for each level of the tree of blocks.
        unsafe {
            if trips == 0 {
                self.clear(to);
                return Ok(());
            }
            if self.bytes == 0 || trips <= 2 {
                self.run(iterations, 1, 1, to);
                return Ok(());
            }
            let levels = trips.div_ceil(BLOCK).next_power_of_two().ilog2() as usize;
            let in_block = match self.is_wide() {
                true => slots(trips).ilog2() as usize,
                false => slots(trips),
            };
            let bytes = (levels + in_block) * self.bytes;
            with_arena::<GROUP_TOTALS_BYTES>(bytes, 0, &mut |spare| {
                self.blocks(iterations.clone(), to, Sets(spare, self.bytes));
            })
            .inspect_err(|_| self.clear(to))
        }
    }

    fn is_wide(&self) -> bool {
        self.bytes >= WIDE_BYTES
    }

    /// Combines blocks pairwise. The left subtree takes the greatest power of two below their number.
    unsafe fn blocks(&self, Range { start, end }: Range<u64>, to: *mut u8, spare: Sets) {
        // SAFETY: each level takes one spare set.
        unsafe {
            if end - start > BLOCK {
                let middle = start + (1 << (end - start - 1).ilog2());
                self.blocks(start..middle, to, spare);
                self.blocks(middle..end, spare.get(0), spare.after(1));
                self.merge(to, spare.get(0));
            } else if self.is_wide() || end - start <= 2 {
                self.depth_first(start..end, 1, to, spare);
            } else {
                self.in_order(start..end, to, spare);
            }
        }
    }

    /// Runs one block in order, with all its running totals in memory at once.
    unsafe fn in_order(&self, block: Range<u64>, to: *mut u8, spare: Sets) {
        let slots = slots(block.end - block.start);
        let totals = spare.first(slots);
        // SAFETY: the block has an iteration for each slot, so all are set before they are folded.
        unsafe {
            self.run(block, 1, slots, totals);
            for (merger, Range { start, end }) in self.reductions() {
                let (first, bytes) = (totals.add(start * slots), end - start);
                merger.fold(to.add(start), first, slots, bytes);
            }
        }
    }

    /// Runs each `step`-th iteration of a part of one block. It finishes one running total before it starts the
    /// next, so the few that are in memory stay in the first-level cache.
    unsafe fn depth_first(
        &self,
        Range { start, end }: Range<u64>,
        step: u64,
        to: *mut u8,
        spare: Sets,
    ) {
        // SAFETY: each level takes one spare set.
        unsafe {
            if step == MAX_LANES as u64 || end - start <= 2 * step {
                return self.run(start..end, step, 1, to);
            }
            self.depth_first(start..end, 2 * step, to, spare);
            self.depth_first(start + step..end, 2 * step, spare.get(0), spare.after(1));
            self.merge(to, spare.get(0));
        }
    }

    /// `totals` has room for as many sets as there are slots.
    unsafe fn run(
        &self,
        Range { start, end }: Range<u64>,
        step: u64,
        slots: usize,
        totals: *mut u8,
    ) {
        (self.looped.run)(Iterations {
            start,
            end,
            step,
            slots,
            totals,
        });
    }

    /// Combines the set `from` into `to`. Both are filled.
    unsafe fn merge(&self, to: *mut u8, from: *const u8) {
        for (merger, part) in self.reductions() {
            // SAFETY: the part is inside both sets.
            unsafe { merger.merge(to.add(part.start), from.add(part.start), part.len()) };
        }
    }

    /// Fills a set with the identities.
    unsafe fn clear(&self, to: *mut u8) {
        for (merger, part) in self.reductions() {
            // SAFETY: the part is inside the set.
            unsafe { merger.fill(to.add(part.start), part.len()) };
        }
    }

    /// Each reduction, and its bytes in a set.
    fn reductions(&self) -> impl Iterator<Item = (Merger, Range<usize>)> {
        self.looped.totals.iter().scan(0, |end, &(dtype, reducer)| {
            let (start, level) = (*end, self.level);
            *end += dtype.size() * self.looped.lanes;
            Some((
                Merger {
                    reducer,
                    dtype,
                    record: None,
                    level,
                },
                start..*end,
            ))
        })
    }
}
