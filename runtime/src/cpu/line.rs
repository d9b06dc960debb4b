//! The launcher as a body sees it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use super::THREADED_WORK;
use super::worker::Shared;
use crate::abi::{Kernel, Launcher};
use crate::error::Error;
use crate::simd::per_level;

/// The failure with the lowest index so far.
pub(super) struct Lowest {
    index: AtomicUsize,
    code: AtomicU32,
}

impl Lowest {
    pub(super) fn new() -> Self {
        Self {
            index: AtomicUsize::new(usize::MAX),
            code: AtomicU32::new(0),
        }
    }

    /// Threads race here only over one row, when a body spreads it.
    pub(super) fn report(&self, index: usize, code: u32) {
        if index < self.index.load(Relaxed) {
            self.index.store(index, Relaxed);
            self.code.store(code, Relaxed);
        }
    }

    #[inline]
    pub(super) fn result(&self, program: &Kernel) -> Result<(), Error> {
        match self.code.load(Relaxed) {
            0 => Ok(()),
            code => Err(Error::failed(program, code, self.index.load(Relaxed))),
        }
    }
}

/// One line of a tile, as the host of the body that works on it.
pub(super) struct Line<'w> {
    pub(super) shared: &'w Shared<'w>,
    /// The row-major index of its first element.
    pub(super) first: usize,
    pub(super) lowest: &'w Lowest,
}

impl Line<'_> {
    /// The row-major index of an element of the line.
    pub(super) fn index(&self, mut position: usize) -> usize {
        let (tile, walk) = (&self.shared.plan.tile, &self.shared.plan.walk);
        let mut index = self.first;
        for axis in 0..tile.flat - 1 {
            index += position % tile.extents[axis] * walk.index_stride(axis);
            position /= tile.extents[axis];
        }
        index + position * walk.index_stride(tile.flat - 1)
    }

    /// Writes the index of each element.
    ///
    /// # Safety
    /// `indices` has room for the line's `count`.
    pub(super) unsafe fn write_indices(&self, indices: *mut u64, count: usize) {
        static SEQUENCE: [unsafe fn(*mut u64, usize, u64, u64); 3] = per_level!(
            [x1, x1, x1] fn(to: *mut u64, len: usize, first: u64, step: u64) {
                let mut index = first;
                for i in 0..len {
                    *to.add(i) = index;
                    index = index.wrapping_add(step);
                }
            }
        );
        let plan = self.shared.plan;
        let (run, step) = (plan.tile.extents[0], plan.walk.index_stride(0) as u64);
        for start in (0..count).step_by(run) {
            // SAFETY: the run is part of the line.
            unsafe {
                SEQUENCE[self.shared.operands.level as usize](
                    indices.add(start),
                    run.min(count - start),
                    self.index(start) as u64,
                    step,
                )
            };
        }
    }
}

impl Launcher for Line<'_> {
    fn fail(&self, position: usize, code: u32) {
        self.lowest.report(self.index(position), code);
    }

    fn spread(&self, tasks: usize, work: u64, task: &(dyn Fn(usize) + Sync)) {
        let spare = self.shared.spare;
        let threads = if work < THREADED_WORK {
            1
        } else {
            spare.count()
        };
        spare.share(threads, tasks, work, &|claims| {
            claims.flatten().for_each(task)
        });
    }
}
