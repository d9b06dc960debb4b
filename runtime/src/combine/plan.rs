//! The tree of a `combine`, which follows from shapes and strides alone.

#![forbid(unsafe_code)]

use std::cmp::Reverse;
use std::iter;
use std::ops::Range;

use crate::abi::{Addressing, Role};
use crate::call::{Call, Memory};
use crate::shape::{BoundCall, Geometry, List, ToList};

/// The fewest elements in a chain, as a multiple of the largest slab, unless there is just one chain. A chain
/// ends with several launches.
const SHORTEST_CHAIN: usize = 32;
/// An innermost reduced axis that is shorter than the first number is taken a position at a time, if there are as
/// many results as the second. Folding it by halves would make lines of a few elements.
const SHORT_AXIS: usize = 32;
const MANY_RESULTS: usize = 256;
/// The most chains for one result, which bounds the memory for their totals.
const MOST_CHAINS: usize = 256;

/// Some positions of the broadcast shape: a range along each axis.
pub(crate) type Slab = List<Range<usize>>;

/// How many elements one launch may take.
#[derive(Clone, Copy)]
pub(super) struct Capacity {
    /// The most in a slab.
    pub(super) slab: usize,
    /// The most in one that is part of a series, unless its inner axes alone have more.
    pub(super) series_slab: usize,
    /// The slabs that the tree accumulator takes; 1 if there is none.
    pub(super) leaves: usize,
}

/// Slabs of one shape that follow each other along [`Plan::run_axis`].
pub(super) struct Run {
    pub(super) first: Slab,
    pub(super) len: usize,
}

pub(super) struct Plan {
    pub(super) shape: List<usize>,
    /// A bit for each axis that is reduced.
    reduced: u64,
    /// The axes, from the one whose neighbours are nearest in memory.
    order: List<usize>,
    /// The lengths of a slab. They divide those of all reduced axes but one.
    extents: List<usize>,
    /// The reduced axis along which a tree takes its leaves, if there are trees.
    pub(super) run_axis: Option<usize>,
    leaves: usize,
    /// How many slabs give the same results.
    slabs_per_group: usize,
    /// How many groups of such slabs there are.
    pub(super) groups: usize,
    /// How many chains a group is cut into.
    pub(super) chains: usize,
}

impl Plan {
    /// For a call that has elements.
    pub(super) fn new<M: Memory>(
        call: &Call<'_, '_, M>,
        bound: &BoundCall,
        capacity: Capacity,
    ) -> Self {
        let (shape, order) = (bound.shape.clone(), axis_order(call, bound.shape.len()));
        let (leaves, is_reduced) = (capacity.leaves, |axis: usize| {
            bound.reduced >> axis & 1 == 1
        });
        // The outermost of those that are long enough to leave few slabs over, or else the longest.
        let run_axis = (order.iter().copied())
            .filter(|&axis| leaves > 1 && is_reduced(axis) && shape[axis] >= leaves)
            .max_by_key(|&axis| shape[axis].min(leaves * leaves));
        let (mut extents, mut size, mut room) = (shape.clone(), 1, capacity.slab);
        let mut is_ragged = false;
        // A slab that draws random numbers cannot be a column.
        let kept = (0..shape.len()).filter(|&axis| !is_reduced(axis));
        let has_many_results =
            kept.map(|axis| shape[axis]).product::<usize>() >= MANY_RESULTS && !call.kernel.random;
        for &axis in &order {
            let len = shape[axis];
            extents[axis] = if Some(axis) == run_axis {
                let most = (capacity.series_slab / size).clamp(1, room);
                room /= (len / leaves).min(room);
                leaf_extent(len, most, leaves)
            } else if is_reduced(axis) && len < SHORT_AXIS && size == 1 && has_many_results {
                1
            } else {
                let is_cut_again = is_ragged && is_reduced(axis) && len > room;
                let extent = if is_cut_again { 1 } else { len.min(room) };
                room /= len.min(room);
                extent
            };
            is_ragged |= is_reduced(axis) && !len.is_multiple_of(extents[axis]);
            size *= extents[axis];
        }
        let slabs = |axis: usize| shape[axis].div_ceil(extents[axis]);
        let slabs_per_group: usize = bound.reduced_axes().map(slabs).product();
        let shortest = (SHORTEST_CHAIN * capacity.slab / size).max(2 * leaves);
        let chains = match slabs_per_group / shortest {
            // Trees are so quick that the end of a chain counts for more.
            chains @ 4.. if run_axis.is_some() => chains / 2,
            chains => chains,
        };
        Self {
            groups: (0..shape.len()).map(slabs).product::<usize>() / slabs_per_group,
            // A power of two suits most numbers of threads.
            chains: 1 << chains.clamp(1, MOST_CHAINS).ilog2(),
            slabs_per_group,
            reduced: bound.reduced,
            shape,
            order,
            extents,
            run_axis,
            leaves,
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
    pub(super) fn chain(&self, group: usize, chain: usize) -> impl Iterator<Item = Run> {
        // Along the axis of the runs: all the slabs, and the whole ones.
        let (period, whole) = self.run_axis.map_or((1, 1), |axis| {
            let (len, extent) = (self.shape[axis], self.extents[axis]);
            (len.div_ceil(extent), len / extent)
        });
        // No chain starts inside a tree.
        let boundary = |chain: usize| {
            let even =
                (self.slabs_per_group as u128 * chain as u128 / self.chains as u128) as usize;
            even - even % period % self.leaves
        };
        let (start, end) = (boundary(chain), boundary(chain + 1));
        let len = move |number: usize| whole.saturating_sub(number % period).clamp(1, end - number);
        let next = move |&number: &usize| Some(number + len(number)).filter(|next| *next < end);
        let runs = iter::successors(Some(start), next).map(move |number| Run {
            first: self.slab(group, number),
            len: len(number),
        });
        let is_whole = |run: &Run| {
            (self.reduced_axes()).all(|axis| run.first[axis].len() == self.extents[axis])
        };
        (runs.clone().filter(is_whole)).chain(runs.filter(move |run| !is_whole(run)))
    }

    /// A slab's number counts along the axis of the runs first.
    fn slab(&self, mut group: usize, mut number: usize) -> Slab {
        let mut slab: Slab = self.shape.iter().map(|&len| 0..len).to_list();
        let others = (self.order.iter().copied()).filter(|&axis| Some(axis) != self.run_axis);
        for axis in self.run_axis.into_iter().chain(others) {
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

/// The extent of at most `most` that cuts an axis into whole trees, with little left over.
fn leaf_extent(len: usize, most: usize, leaves: usize) -> usize {
    let trees = (len / leaves).div_ceil(most);
    let extent = len / leaves / trees;
    // Leaves that lie an odd multiple of this apart do not compete for the sets of the first-level cache. The
    // coarser unit spreads them better, but leaves more slabs over.
    let unit = if trees > 8 { 64 } else { 16 };
    match extent {
        ..256 => extent,
        _ => (extent - unit) / (2 * unit) * (2 * unit) + unit,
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
