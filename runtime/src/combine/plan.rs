//! The tree of a `combine`, which follows from shapes and strides alone.

#![forbid(unsafe_code)]

use std::cmp::Reverse;
use std::ops::Range;

use crate::abi::{Addressing, Role};
use crate::call::{Call, Memory};
use crate::shape::{BoundCall, Geometry, List, ToList};

/// The fewest slabs in a chain, unless there is just one chain. A chain ends with several launches.
const SHORTEST_CHAIN: usize = 32;
/// The fewest launches of a tree accumulator in such a chain.
const FEWEST_TREES: usize = 8;
/// The most chains for one result, which bounds the memory for their totals.
const MOST_CHAINS: usize = 256;

/// Some positions of the broadcast shape: a range along each axis.
pub(crate) type Slab = List<Range<usize>>;

pub(super) struct Plan {
    pub(super) shape: List<usize>,
    /// A bit for each axis that is reduced.
    reduced: u64,
    /// The axes, from the one whose neighbours are nearest in memory.
    order: List<usize>,
    /// The lengths of a slab. At most one is neither 1 nor that of the axis.
    extents: List<usize>,
    /// How many slabs give the same results.
    slabs_per_group: usize,
    /// How many groups of such slabs there are.
    pub(super) groups: usize,
    /// How many chains a group is cut into.
    pub(super) chains: usize,
}

impl Plan {
    /// For a call that has elements, and slabs of at most `capacity` of them, which are taken `leaves` at a time.
    pub(super) fn new<M: Memory>(
        call: &Call<'_, '_, M>,
        bound: &BoundCall,
        capacity: usize,
        leaves: usize,
    ) -> Self {
        let (shape, order) = (bound.shape.clone(), axis_order(call, bound.shape.len()));
        let (mut extents, mut room) = (shape.clone(), capacity);
        for &axis in &order {
            extents[axis] = shape[axis].min(room);
            room /= extents[axis];
        }
        let slabs = |axis: usize| shape[axis].div_ceil(extents[axis]);
        let slabs_per_group: usize = bound.reduced_axes().map(slabs).product();
        Self {
            groups: (0..shape.len()).map(slabs).product::<usize>() / slabs_per_group,
            chains: (slabs_per_group / SHORTEST_CHAIN.max(FEWEST_TREES * leaves))
                .clamp(1, MOST_CHAINS),
            slabs_per_group,
            reduced: bound.reduced,
            shape,
            order,
            extents,
        }
    }

    pub(super) fn is_reduced(&self, axis: usize) -> bool {
        self.reduced >> axis & 1 == 1
    }

    /// The reduced axes, from the outermost in memory.
    pub(super) fn reduced_axes(&self) -> impl Iterator<Item = usize> {
        (self.order.iter().rev().copied()).filter(|axis| self.is_reduced(*axis))
    }

    /// The slabs of one chain, in the order in which they are combined: the whole ones, and then the short
    /// ones from the end of an axis.
    pub(super) fn chain(&self, group: usize, chain: usize) -> impl Iterator<Item = Slab> {
        let boundary = |chain: usize| {
            (self.slabs_per_group as u128 * chain as u128 / self.chains as u128) as usize
        };
        let numbers = boundary(chain)..boundary(chain + 1);
        // The axis that is cut comes first among those that a slab's number counts along.
        let cut = self
            .reduced_axes()
            .find(|&axis| !self.shape[axis].is_multiple_of(self.extents[axis]));
        let period = cut.map(|axis| self.shape[axis].div_ceil(self.extents[axis]));
        let is_short =
            move |number: &usize| period.is_some_and(|period| (number + 1).is_multiple_of(period));
        let whole = numbers.clone().filter(move |number| !is_short(number));
        whole
            .chain(numbers.filter(is_short))
            .map(move |number| self.slab(group, number))
    }

    fn slab(&self, mut group: usize, mut number: usize) -> Slab {
        let mut slab: Slab = self.shape.iter().map(|&len| 0..len).to_list();
        for &axis in &self.order {
            let (len, extent) = (self.shape[axis], self.extents[axis]);
            if extent < len {
                let digits = if self.is_reduced(axis) {
                    &mut number
                } else {
                    &mut group
                };
                let start = *digits % len.div_ceil(extent) * extent;
                *digits /= len.div_ceil(extent);
                slab[axis] = start..len.min(start + extent);
            }
        }
        slab
    }

    /// A dense layout with these lengths, in the plan's order of axes, for elements with `fixed` axes.
    pub(super) fn layout(&self, lens: &[usize], fixed: &[usize]) -> Geometry {
        let mut layout = Geometry::standard(&[lens, fixed].concat());
        let mut stride = fixed.iter().product::<usize>();
        for &axis in &self.order {
            layout.strides[axis] = stride as isize;
            stride *= lens[axis];
        }
        layout
    }
}

/// The row-major index in the broadcast `shape` of the element that has this one in a slab.
pub(crate) fn index_in(shape: &[usize], slab: &Slab, mut within: usize) -> usize {
    let (mut index, mut stride) = (0, 1);
    for (range, len) in slab.iter().zip(shape).rev() {
        index += (range.start + within % range.len()) * stride;
        (within, stride) = (within / range.len(), stride * len);
    }
    index
}

/// The axes of the broadcast shape, by their strides in the largest argument. Random numbers depend on an
/// element's row-major index, so a slab that draws them must be a run of such indices.
fn axis_order<M: Memory>(call: &Call<'_, '_, M>, rank: usize) -> List<usize> {
    let mut order: List<usize> = (0..rank).rev().to_list();
    let arrays = call.pairs().filter(|(operand, arg)| {
        operand.role == Role::In
            && operand.addressing != Addressing::Whole
            && !arg.strides().is_empty()
    });
    let largest = arrays.min_by_key(|(_, arg)| Reverse(arg.shape().iter().product::<usize>()));
    if let Some((operand, arg)) = largest.filter(|_| !call.kernel.random) {
        let own = arg.shape().len() - operand.inner_rank();
        let stride = |axis: usize| match (axis + own).checked_sub(rank) {
            Some(axis) if arg.shape()[axis] > 1 && arg.strides()[axis] != 0 => {
                arg.strides()[axis].unsigned_abs()
            }
            _ => usize::MAX,
        };
        order.sort_by_key(|axis| stride(*axis));
    }
    order
}
