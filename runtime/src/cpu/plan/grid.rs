//! Divides the iteration space into tasks: boxes of whole tiles, each of which one thread runs.

use std::ops::Range;

use super::Tile;
use crate::shape::{IterationSpace, List, ToList};

pub(in crate::cpu) struct Grid {
    /// A task's extent along each axis. The last task along an axis may be shorter.
    pub(super) spans: List<usize>,
    /// The number of tasks along each axis. Task numbers count along the first axis first.
    pub(super) parts: List<usize>,
}

impl Grid {
    /// One task.
    pub(super) fn whole(space: &IterationSpace) -> Self {
        Self {
            spans: space.lens.clone(),
            parts: List::from_elem(1, space.lens.len()),
        }
    }

    /// About `wanted` tasks, each as contiguous as can be.
    pub(in crate::cpu) fn even(space: &IterationSpace, tile: &Tile, wanted: usize) -> Self {
        let mut grid = Self::whole(space);
        for axis in (0..grid.parts.len()).rev() {
            grid.split(tile, axis, wanted / grid.tasks());
        }
        grid
    }

    /// Cuts an axis that is whole into at most `parts`.
    pub(super) fn split(&mut self, tile: &Tile, axis: usize, parts: usize) {
        let (len, extent) = (self.spans[axis], tile.extent(axis));
        if parts > 1 {
            self.spans[axis] = (len.div_ceil(extent).div_ceil(parts) * extent).min(len);
            self.parts[axis] = len.div_ceil(self.spans[axis]);
        }
    }

    pub(in crate::cpu) fn tasks(&self) -> usize {
        self.parts.iter().product()
    }

    /// How many tasks from this one on make up one box.
    pub(in crate::cpu) fn adjacent(&self, number: usize) -> usize {
        let parts = self.parts.iter().find(|&&parts| parts > 1);
        parts.map_or(1, |parts| parts - number % parts)
    }

    /// The range along each axis of `count` [adjacent](Self::adjacent) tasks, from task `number` on.
    #[inline]
    pub(in crate::cpu) fn task(
        &self,
        space: &IterationSpace,
        mut number: usize,
        mut count: usize,
    ) -> List<Range<usize>> {
        let range = |((&parts, &span), &len): ((&usize, &usize), &usize)| {
            if parts == 1 {
                return 0..len;
            }
            let (start, spans) = (number % parts * span, count);
            (number, count) = (number / parts, 1);
            start..len.min(start + spans * span)
        };
        let axes = self.parts.iter().zip(&self.spans).zip(&space.lens);
        axes.map(range).to_list()
    }

    /// The first task that differs from task `number` only along axes whose stride is 0.
    pub(in crate::cpu) fn first_sharing(&self, mut number: usize, strides: &[isize]) -> usize {
        let (mut first, mut unit) = (0, 1);
        for (&parts, &stride) in self.parts.iter().zip(strides).filter(|it| *it.0 > 1) {
            first += usize::from(stride != 0) * (number % parts) * unit;
            (number, unit) = (number / parts, unit * parts);
        }
        first
    }
}
