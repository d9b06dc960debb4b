//! Finds the coordinates that an `#[index]` parameter has at each place of the iteration space.

use std::ops::Range;

use smallvec::SmallVec;

use crate::abi::{Intervals, Kernel};
use crate::call::{Call, HostMemory};
use crate::shape::{BoundCall, IterationSpace, ToList, Usage, standard_strides};

/// One coordinate of one index.
#[derive(Clone, Copy, Debug)]
pub(in crate::cpu) struct Coordinate {
    /// The position of the index among the operands.
    pub(in crate::cpu) operand: usize,
    /// Which of its coordinates this is.
    pub(in crate::cpu) component: usize,
    /// Its value at the first element.
    pub(in crate::cpu) start: usize,
    /// The axis of the iteration space along which it rises, unless it is broadcast.
    pub(in crate::cpu) axis: Option<usize>,
}

pub(in crate::cpu) type Coordinates = SmallVec<[Coordinate; 5]>;

/// The intervals of the program's integers, over a box of the iteration space.
pub(super) fn intervals_over(
    program: &Kernel,
    dims: &[usize],
    coordinates: &[Coordinate],
    ranges: &[Range<usize>],
) -> Intervals {
    Intervals::new(program.profile.intervals, dims, |operand, component| {
        let own = coordinates
            .iter()
            .find(|it| (it.operand, it.component) == (operand, component));
        let Coordinate { start, axis, .. } = own.expect("an index is never absent");
        let along = axis.map_or(0..1, |axis| ranges[axis].clone());
        start + along.start..start + along.end
    })
}

/// The coordinates of each index of a call, whose space has merged no axes.
pub(super) fn coordinates(
    call: &Call<'_, '_, HostMemory>,
    bound: &BoundCall,
    space: &IterationSpace,
) -> Coordinates {
    let mut all = Coordinates::new();
    for operand in (0..bound.usages.len()).filter(|&at| bound.usages[at] == Usage::Index) {
        let (ranges, strides) = (
            bound.index_ranges(call, operand),
            standard_strides(&bound.shape),
        );
        let strides = &strides[strides.len() - ranges.len()..];
        let own: Coordinates = (ranges.iter().zip(strides).enumerate())
            .map(|(component, (range, &stride))| {
                // Among the axes that are longer than 1, no two have one stride in the row-major index.
                let is_own = |&axis: &usize| {
                    space.lens[axis] > 1 && space.index_stride(axis) == stride as usize
                };
                let axis = (0..space.lens.len())
                    .find(is_own)
                    .filter(|_| range.len() > 1);
                Coordinate {
                    operand,
                    component,
                    start: range.start,
                    axis,
                }
            })
            .to_list();
        all.extend(own);
    }
    all
}
