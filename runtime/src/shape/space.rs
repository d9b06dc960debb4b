//! The order in which to visit the broadcast shape.

use std::ops::RangeTo;

use smallvec::SmallVec;

use super::{BoundCall, List, Strides, ToList, Usage, standard_strides};
use crate::call::{Call, Memory};

/// The axes of a broadcast shape, sorted so that the first is the one along which memory is
/// densest, and merged where every operand allows. There is at least one.
///
/// Beside each operand's strides it has those of the row-major index, which failures and random
/// numbers need.
#[derive(Clone, Debug)]
pub(crate) struct IterationSpace {
    /// The length of each axis, innermost first.
    pub(crate) lens: List<usize>,
    /// For each axis, the stride of each operand and then that of the index.
    strides: SmallVec<[isize; 64]>,
    /// The number of operands, plus one.
    columns: usize,
}

/// What an [`IterationSpace`] may do to the axes of the broadcast shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AxisOrder {
    /// Sort and merge them.
    Densest,
    /// Merge them, so that elements are still visited in row-major order.
    RowMajor,
    /// Merge none, and keep the last one innermost, even if its length is 1. Sort the others, unless `row_major`.
    Coordinates { row_major: bool },
}

impl AxisOrder {
    /// Whether elements must be visited in row-major order.
    pub(crate) fn keeps_rows(self) -> bool {
        matches!(self, Self::RowMajor | Self::Coordinates { row_major: true })
    }

    pub(crate) fn has_coordinates(self) -> bool {
        matches!(self, Self::Coordinates { .. })
    }
}

impl IterationSpace {
    /// The space of a call whose broadcast shape is not empty, given each operand's strides.
    /// `needs_index` asks for the row-major index even if the kernel itself has no use for it.
    #[cfg(feature = "cuda")]
    pub(crate) fn new<M: Memory>(
        call: &Call<'_, '_, M>,
        bound: &BoundCall,
        operands: &[Strides],
        needs_index: bool,
    ) -> Self {
        let is_indexed = needs_index || call.program().random || call.program().can_fail();
        Self::in_order(call, bound, operands, is_indexed, AxisOrder::Densest)
    }

    /// A space in this order, where the index has strides only if `is_indexed`. Those keep some axes from merging.
    pub(crate) fn in_order<M: Memory>(
        call: &Call<'_, '_, M>,
        bound: &BoundCall,
        operands: &[Strides],
        is_indexed: bool,
        order: AxisOrder,
    ) -> Self {
        let mut axes = match order.keeps_rows() {
            true => (0..bound.shape.len())
                .rev()
                .filter(|&axis| bound.shape[axis] != 1)
                .to_list(),
            false => densest_first(call, bound, operands),
        };
        if order.has_coordinates() {
            let last = bound.shape.len() - 1;
            axes.retain(|axis| *axis != last);
            axes.insert(0, last);
        }
        let (index, columns) = (standard_strides(&bound.shape), operands.len() + 1);
        let mut this = Self {
            lens: List::new(),
            strides: SmallVec::new(),
            columns,
        };
        for axis in axes {
            let strides = operands.iter().map(|strides| strides.outer[axis]);
            this.strides
                .extend(strides.chain([index[axis] * isize::from(is_indexed)]));
            this.lens.push(bound.shape[axis]);
            let last = this.lens.len() - 1;
            if last != 0
                && !order.has_coordinates()
                && (0..columns).all(|column| this.continues(last, column))
            {
                this.lens.truncate(last);
                this.lens[last - 1] *= bound.shape[axis];
                this.strides.truncate(last * columns);
            }
        }
        this.pad(1);
        this
    }

    /// Adds axes of length 1, until there are `axes`.
    pub(crate) fn pad(&mut self, axes: usize) {
        self.lens.resize(axes.max(self.lens.len()), 1);
        self.strides.resize(self.lens.len() * self.columns, 0);
    }

    /// Whether it owns memory on the heap.
    pub(crate) fn spilled(&self) -> bool {
        self.lens.spilled() || self.strides.spilled()
    }

    /// Moves an axis inwards, to position `to`.
    pub(crate) fn promote(&mut self, axis: usize, to: usize) {
        self.lens[to..=axis].rotate_right(1);
        self.strides[to * self.columns..(axis + 1) * self.columns].rotate_right(self.columns);
    }

    /// The stride of the operand at `position` along `axis`, in scalars.
    #[inline]
    pub(crate) fn stride(&self, axis: usize, position: usize) -> isize {
        self.strides[axis * self.columns + position]
    }

    /// Gives the operand at `position` another stride along `axis`.
    pub(crate) fn set_stride(&mut self, axis: usize, position: usize, stride: isize) {
        self.strides[axis * self.columns + position] = stride;
    }

    /// The stride of the row-major index along `axis`.
    #[inline]
    pub(crate) fn index_stride(&self, axis: usize) -> usize {
        self.stride(axis, self.columns - 1) as usize
    }

    /// The length of each axis, and the operand's stride along it.
    pub(crate) fn axes(&self, position: usize) -> impl Iterator<Item = (usize, isize)> {
        let lens = self.lens.iter().enumerate();
        lens.map(move |(axis, &len)| (len, self.stride(axis, position)))
    }

    /// Whether the operand has different elements along any of these axes.
    pub(crate) fn moves(&self, axes: RangeTo<usize>, position: usize) -> bool {
        (0..axes.end).any(|axis| self.stride(axis, position) != 0)
    }

    /// Whether, in the operand's array, `axis` goes on where the axis inside it ends.
    pub(crate) fn continues(&self, axis: usize, position: usize) -> bool {
        let inner = self.stride(axis - 1, position);
        inner.checked_mul(self.lens[axis - 1] as isize) == Some(self.stride(axis, position))
    }

    /// The offset, in the operand's array, of the element with these coordinates.
    #[inline]
    pub(crate) fn offset(
        &self,
        coordinates: impl Iterator<Item = usize>,
        position: usize,
    ) -> isize {
        let offset = |(axis, at)| at as isize * self.stride(axis, position);
        coordinates.enumerate().map(offset).sum()
    }

    /// The row-major index of the element with these coordinates.
    #[inline]
    pub(crate) fn index(&self, coordinates: &[usize]) -> usize {
        self.offset(coordinates.iter().copied(), self.columns - 1) as usize
    }
}

/// The axes of the broadcast shape whose length is not 1, in order of their strides. Where the
/// operands disagree they vote, and a tie keeps row-major order.
fn densest_first<M: Memory>(
    call: &Call<'_, '_, M>,
    bound: &BoundCall,
    operands: &[Strides],
) -> List<usize> {
    // A reduction's bits must not depend on the layout of its results, and a store costs more than a load.
    let weight = |position: usize| match bound.usages[position] {
        Usage::Absent | Usage::Scratch | Usage::Reduce | Usage::Index => 0,
        Usage::Read => call.args[position].ty().size() as isize * 2,
        _ => call.args[position].ty().size() as isize * 3,
    };
    let votes_for_inside = |axis: usize, other: usize| {
        let vote = |(position, strides): (usize, &Strides)| match (
            strides.outer[axis].abs(),
            strides.outer[other].abs(),
        ) {
            (0, _) | (_, 0) => 0,
            (own, others) => weight(position) * (others - own).signum(),
        };
        operands.iter().enumerate().map(vote).sum::<isize>()
    };
    let mut order = List::<usize>::new();
    let axes = (0..bound.shape.len()).rev();
    for axis in axes.filter(|&axis| bound.shape[axis] != 1) {
        let mut at = order.len();
        for (position, &other) in order.iter().enumerate().rev() {
            match votes_for_inside(axis, other) {
                1.. => at = position,
                0 => {}
                _ => break,
            }
        }
        order.insert(at, axis);
    }
    order
}
