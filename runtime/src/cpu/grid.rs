//! Divides the walk into tasks: boxes of whole tiles.

use super::plan::Plan;
use crate::shape::List;

pub(super) struct Grid {
    /// A task's extent along each axis of the walk. The last along an axis may be shorter.
    pub(super) spans: List<usize>,
    /// The number of tasks along each axis. Task numbers count along the first axis first.
    pub(super) parts: List<usize>,
}

/// The elements of one task: from `start` up to `end` along each axis of the walk.
pub(super) struct Task {
    pub(super) start: List<usize>,
    pub(super) end: List<usize>,
}

impl Grid {
    /// One task.
    pub(super) fn whole(plan: &Plan<'_>) -> Self {
        Self {
            spans: List::from_slice(&plan.walk.lens),
            parts: List::from_elem(1, plan.walk.lens.len()),
        }
    }

    /// About `wanted` tasks, each as contiguous as can be.
    pub(super) fn even(plan: &Plan<'_>, wanted: usize) -> Self {
        let mut grid = Self::whole(plan);
        for axis in (0..grid.parts.len()).rev().take_while(|_| wanted > 1) {
            grid.split(plan, axis, wanted / grid.tasks());
        }
        grid
    }

    /// Cuts an axis into at most `parts`.
    pub(super) fn split(&mut self, plan: &Plan<'_>, axis: usize, parts: usize) {
        let (len, extent) = (plan.walk.lens[axis], plan.tile.extent(axis));
        if parts > 1 {
            self.spans[axis] = (len.div_ceil(extent).div_ceil(parts) * extent).min(len);
            self.parts[axis] = len.div_ceil(self.spans[axis]);
        }
    }

    pub(super) fn tasks(&self) -> usize {
        self.parts.iter().product()
    }

    pub(super) fn task(&self, plan: &Plan<'_>, mut number: usize) -> Task {
        let mut task = Task {
            start: List::from_elem(0, self.parts.len()),
            end: List::from_slice(&self.spans),
        };
        for (axis, &parts) in self
            .parts
            .iter()
            .enumerate()
            .filter(|&(_, &parts)| parts > 1)
        {
            task.start[axis] = number % parts * self.spans[axis];
            task.end[axis] = plan.walk.lens[axis].min(task.start[axis] + self.spans[axis]);
            number /= parts;
        }
        task
    }
}
