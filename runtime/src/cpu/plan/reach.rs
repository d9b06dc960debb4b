//! Finds which tasks may write the same place of a shared output.

use std::ops::Range;

use super::Grid;
use super::index::Coordinate;
use super::nest::{LoopNest, OperandInfo};
use crate::shape::List;

/// What is known of the places that each task of a grid writes.
pub(super) struct Reach<'r> {
    nest: &'r LoopNest,
    grid: &'r Grid,
}

impl<'r> Reach<'r> {
    pub(super) fn new(nest: &'r LoopNest, grid: &'r Grid, _: &[Coordinate], _: &[usize]) -> Self {
        Self { nest, grid }
    }

    fn ranges(&self, task: usize) -> List<Range<usize>> {
        self.grid.task(&self.nest.space, task, 1)
    }

    /// A bit for each task before this one that may write a place of the output that this one does.
    pub(super) fn earlier_conflicts(&self, info: &OperandInfo, task: usize) -> u64 {
        let own = self.ranges(task);
        let conflicts = |&other: &usize| {
            let axes = self
                .nest
                .space
                .axes(info.position)
                .zip(own.iter().zip(self.ranges(other)));
            axes.into_iter()
                .all(|((_, stride), (own, other))| stride == 0 || *own == other)
        };
        (0..task)
            .filter(conflicts)
            .fold(0, |set, other| set | 1 << other)
    }
}
