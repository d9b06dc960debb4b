//! Divides the walk into tasks: boxes of whole tiles.

use std::mem::MaybeUninit;
use std::slice;

use super::plan::Plan;
use crate::shape::{List, MAX_RANK};

/// A walk may be padded with one more axis than its shape has.
const MAX_AXES: usize = MAX_RANK + 1;

#[derive(Default)]
pub(super) struct Grid {
    /// A task's extent along each axis of the walk. The last along an axis may be shorter.
    pub(super) spans: List<usize>,
    /// The number of tasks along each axis. Task numbers count along the first axis first.
    pub(super) parts: List<usize>,
}

/// The elements of one task: from `start` up to `end` along each axis of the walk.
#[derive(Clone, Copy)]
pub(super) struct Task<'t> {
    pub(super) start: &'t [usize],
    pub(super) end: &'t [usize],
}

impl Grid {
    /// One task.
    pub(super) fn whole(plan: &Plan) -> Self {
        Self {
            spans: List::from_slice(&plan.walk.lens),
            parts: List::from_elem(1, plan.walk.lens.len()),
        }
    }

    /// About `wanted` tasks, each as contiguous as can be.
    pub(super) fn even(plan: &Plan, wanted: usize) -> Self {
        let mut grid = Self::whole(plan);
        for axis in (0..grid.parts.len()).rev().take_while(|_| wanted > 1) {
            grid.split(plan, axis, wanted / grid.tasks());
        }
        grid
    }

    /// Cuts an axis into at most `parts`.
    pub(super) fn split(&mut self, plan: &Plan, axis: usize, parts: usize) {
        let (len, extent) = (plan.walk.lens[axis], plan.tile.extent(axis));
        if parts > 1 {
            self.spans[axis] = (len.div_ceil(extent).div_ceil(parts) * extent).min(len);
            self.parts[axis] = len.div_ceil(self.spans[axis]);
        }
    }

    pub(super) fn tasks(&self) -> usize {
        self.parts.iter().product()
    }

    /// How many tasks from this one on make up one box.
    pub(super) fn adjacent(&self, number: usize) -> usize {
        let parts = self.parts.iter().find(|&&parts| parts > 1);
        parts.map_or(1, |parts| parts - number % parts)
    }

    /// Calls `then` with `count` [adjacent](Self::adjacent) tasks as one.
    #[inline]
    pub(super) fn with_tasks(
        &self,
        plan: &Plan,
        mut number: usize,
        mut count: usize,
        then: impl FnOnce(Task<'_>),
    ) {
        let axes = self.parts.len();
        let mut bounds = [const { MaybeUninit::<usize>::uninit() }; 2 * MAX_AXES];
        let (start, end) = bounds[..2 * axes].split_at_mut(axes);
        for (axis, (&parts, &span)) in self.parts.iter().zip(&self.spans).enumerate() {
            let (mut first, mut span) = (0, span);
            if parts > 1 {
                (first, number) = (number % parts * span, number / parts);
                (span, count) = (span * count, 1);
            }
            start[axis].write(first);
            end[axis].write(plan.walk.lens[axis].min(first + span));
        }
        // SAFETY: the loop has written them.
        let (start, end) =
            unsafe { slice::from_raw_parts(bounds.as_ptr().cast::<usize>(), 2 * axes) }
                .split_at(axes);
        then(Task { start, end });
    }
}
