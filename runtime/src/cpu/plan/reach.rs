//! Finds which tasks may write the same place of a shared output.
//!
//! Two tasks cannot if each has rows of the output to itself, or if the indices that they write along
//! some core dimension lie apart. The program's [`Profile`] bounds those indices.

use std::ops::{Range, RangeInclusive};

use super::Grid;
use super::index::{Coordinate, intervals_over};
use super::info::OperandInfo;
use super::nest::LoopNest;
use crate::abi::{IntervalRule, Kernel, Profile};
use crate::shape::List;

/// The inputs that are themselves the output's index along some core dimension, in every write.
/// Rows that differ in such a *key* write different places. Each comes with that dimension's axis.
pub(super) fn keys(program: &Kernel, output: usize) -> impl Iterator<Item = (usize, usize)> {
    let Profile {
        intervals, writes, ..
    } = program.profile;
    writes
        .iter()
        .filter(move |write| write.operand == output)
        .filter_map(|write| {
            // An index has 64 bits, so one cast to it keeps different values apart.
            let step = match intervals[write.interval].1 {
                IntervalRule::Cast(step) => step,
                _ => write.interval,
            };
            match intervals[step].1 {
                IntervalRule::Input(key) => Some((key, write.axis)),
                _ => None,
            }
        })
}

/// What is known of the places that one task writes.
struct Task {
    /// Its box in the iteration space.
    ranges: List<Range<usize>>,
    /// The indices of each of the profile's writes.
    indices: Vec<RangeInclusive<i128>>,
}

/// What is known of the places that each task of a grid writes.
pub(super) struct Reach<'r> {
    nest: &'r LoopNest,
    /// Empty if there is only one.
    tasks: Vec<Task>,
}

impl<'r> Reach<'r> {
    pub(super) fn new(
        nest: &'r LoopNest,
        grid: &Grid,
        coordinates: &[Coordinate],
        dims: &[usize],
    ) -> Self {
        let (program, count) = (nest.program, grid.tasks());
        let task = |number: usize| {
            let ranges = grid.task(&nest.space, number, 1);
            let intervals = intervals_over(program, dims, coordinates, &ranges);
            let indices = program.profile.writes.iter().map(|write| {
                let dim = program.operands[write.operand].core[write.axis];
                intervals.indices(write.interval, dims[dim])
            });
            Task {
                indices: indices.collect(),
                ranges,
            }
        };
        let tasks = (0..count).filter(|_| count > 1).map(task).collect();
        Self { nest, tasks }
    }

    /// A bit for each task before this one that may write a place of the output that this one does.
    pub(super) fn earlier_conflicts(&self, info: &OperandInfo, task: usize) -> u64 {
        let conflicts =
            |&other: &usize| self.conflict(info.position, &self.tasks[task], &self.tasks[other]);
        (0..task)
            .filter(conflicts)
            .fold(0, |set, other| set | 1 << other)
    }

    fn conflict(&self, position: usize, a: &Task, b: &Task) -> bool {
        let mut axes = self
            .nest
            .space
            .axes(position)
            .zip(a.ranges.iter().zip(&b.ranges));
        let writes = self
            .nest
            .program
            .profile
            .writes
            .iter()
            .zip(a.indices.iter().zip(&b.indices));
        let mut writes = writes.filter(|(write, _)| write.operand == position);
        axes.all(|((_, stride), (a, b))| stride == 0 || a == b)
            && writes.all(|(_, (a, b))| a.start().max(b.start()) <= a.end().min(b.end()))
    }
}
