//! The order in which to visit the broadcast shape.

use smallvec::SmallVec;

use super::strides::standard_strides;
use super::{BoundCall, List, Strides, Usage};
use crate::call::{Call, Memory};

/// The axes of a broadcast shape, sorted so that the first is the one along which memory is
/// densest, and merged where every argument allows. There is at least one, and only an only axis
/// has length 1.
#[derive(Clone, Debug, Default)]
pub(crate) struct IterationSpace {
    /// The length of each axis, innermost first.
    pub(crate) lens: List<usize>,
    /// For each axis, the stride of each argument and then that of the row-major index.
    strides: SmallVec<[isize; 64]>,
    columns: usize,
}

impl IterationSpace {
    /// `layouts` has one entry for each argument. The broadcast shape is not empty.
    #[cfg(feature = "cuda")]
    pub(crate) fn new<M: Memory>(
        call: &Call<'_, '_, M>,
        bound: &BoundCall,
        layouts: &[Strides],
    ) -> Self {
        let mut walk = Self::default();
        walk.arrange(call, bound, layouts, false);
        walk
    }

    /// As [`Self::new`], in place. With `indexed`, it keeps track of the index for any kernel.
    pub(crate) fn arrange<M: Memory>(
        &mut self,
        call: &Call<'_, '_, M>,
        bound: &BoundCall,
        layouts: &[Strides],
        indexed: bool,
    ) {
        let program = call.program();
        // A reduction's bits must not depend on the layout of its results, and a store costs more than a load.
        let weight = |position: usize| match bound.usages[position] {
            Usage::Absent | Usage::Scratch | Usage::Reduce => 0,
            Usage::Read => call.args[position].ty().size() as isize * 2,
            _ => call.args[position].ty().size() as isize * 3,
        };
        let belongs_inside = |axis: usize, other: usize| {
            let votes = layouts.iter().enumerate().map(|(position, layout)| {
                let (own, others) = (layout.outer[axis].abs(), layout.outer[other].abs());
                if own == 0 || others == 0 {
                    0
                } else {
                    weight(position) * (others - own).signum()
                }
            });
            votes.sum::<isize>()
        };
        let mut order = List::<usize>::new();
        for axis in (0..bound.shape.len())
            .rev()
            .filter(|&axis| bound.shape[axis] != 1)
        {
            let mut at = order.len();
            for (position, &other) in order.iter().enumerate().rev() {
                match belongs_inside(axis, other) {
                    1.. => at = position,
                    0 => {}
                    _ => break,
                }
            }
            order.insert(at, axis);
        }

        let indexed = indexed || program.random || !program.failures.is_empty();
        let index = standard_strides(&bound.shape);
        let columns = layouts.len() + 1;
        self.columns = columns;
        for axis in order {
            let index = if indexed { index[axis] } else { 0 };
            let strides = layouts
                .iter()
                .map(|layout| layout.outer[axis])
                .chain([index]);
            let inner = &self.strides[self.strides.len().saturating_sub(columns)..];
            match self.lens.last_mut() {
                Some(len)
                    if strides
                        .clone()
                        .zip(inner)
                        .all(|(s, inner)| inner.checked_mul(*len as isize) == Some(s)) =>
                {
                    *len *= bound.shape[axis];
                }
                _ => {
                    self.lens.push(bound.shape[axis]);
                    self.strides.extend(strides);
                }
            }
        }
        self.pad(1);
    }

    /// Adds axes of length 1, until there are `axes`.
    pub(crate) fn pad(&mut self, axes: usize) {
        while self.lens.len() < axes {
            self.lens.push(1);
            self.strides.extend(std::iter::repeat_n(0, self.columns));
        }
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

    /// Whether, for the argument at `position`, `axis` goes on where the axis inside it ends.
    pub(crate) fn continues(&self, axis: usize, position: usize) -> bool {
        self.stride(axis - 1, position)
            .checked_mul(self.lens[axis - 1] as isize)
            == Some(self.stride(axis, position))
    }

    /// The offset, in the argument at `position`, of the element with these coordinates.
    #[inline]
    pub(crate) fn offset(&self, coordinates: &[usize], position: usize) -> isize {
        let axes = coordinates.iter().enumerate();
        axes.map(|(axis, &at)| at as isize * self.stride(axis, position))
            .sum()
    }

    /// The row-major index of the element with these coordinates.
    #[inline]
    pub(crate) fn index(&self, coordinates: &[usize]) -> usize {
        self.offset(coordinates, self.columns - 1) as usize
    }

    /// The stride of the argument at `position` along `axis`, in scalars.
    #[inline]
    pub(crate) fn stride(&self, axis: usize, position: usize) -> isize {
        self.strides[axis * self.columns + position]
    }

    /// The stride of the row-major index along `axis`. It is 0 unless the kernel is random or can fail.
    #[inline]
    pub(crate) fn index_stride(&self, axis: usize) -> usize {
        self.stride(axis, self.columns - 1) as usize
    }
}
