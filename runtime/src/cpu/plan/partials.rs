//! Plans the outputs that are combined over axes: those of `reduce`, and gradients of broadcast inputs.
//!
//! Each task has accumulators of its own: its partials. If it covers all the axes that an output is
//! combined over, it stores the results itself. Otherwise the partials are merged in the order of the
//! tasks, once all are done. The tasks depend only on the shapes, so the bits do not depend on the threads.

use std::ops::Range;

use smallvec::SmallVec;

use super::info::OperandInfo;
use super::nest::{LoopNest, Mode};
use super::{ArenaLayout, Grid, OperandPlan, THREADED_WORK, Tile};
use crate::call::Reduction;
use crate::cpu::transfer::{Axis, CopyLoops};
use crate::shape::{List, ToList};

/// The work in a task: about ten microseconds.
const TASK_WORK: u64 = 1 << 20;
const MOST_TASKS: usize = 256;
/// The accumulators of one task for one output. They should fit the first-level cache.
const TASK_ACCUMULATORS: usize = 2048;
/// The accumulators to be merged for one output: this few are always allowed, and never more than this many.
const MERGED_ACCUMULATORS: (usize, usize) = (256, 1 << 18);
/// One thread does the merging, so it gets at most one accumulator for this much of the call's work.
const WORK_PER_ACCUMULATOR: u64 = 4096;
/// The terms that a body may add up in their own type: so few that a running sum loses little.
pub(super) const TERMS_PER_COMBINE: usize = 16;

/// The accumulators of one task for one output, each of 64 bits.
pub(in crate::cpu) struct Partials {
    /// The output's position.
    pub(in crate::cpu) operand: usize,
    /// How many tiles the body adds into one, before that is combined into the accumulators.
    pub(in crate::cpu) tiles_per_combine: usize,
    /// Whether all the rows of a tile add to one, which must then start as zeros.
    pub(in crate::cpu) is_one_row: bool,
    /// The number of accumulators.
    pub(in crate::cpu) len: usize,
    /// Their strides along each axis of the iteration space; 0 where the output is combined.
    pub(in crate::cpu) strides: List<isize>,
    /// Their strides along each of the operand's inner axes.
    pub(in crate::cpu) inner_strides: List<isize>,
    pub(in crate::cpu) location: PartialsLocation,
}

pub(in crate::cpu) enum PartialsLocation {
    /// In these bytes of the thread's arena, since each task stores its own results.
    Thread(Range<usize>),
    /// In these bytes of the shared arena, task after task, until they are merged.
    Shared(Range<usize>),
}

impl Partials {
    /// The loops that combine a tile into the accumulators, which take the array's place.
    pub(super) fn combining_loops(&self, operand: &OperandPlan, tile: &Tile) -> CopyLoops {
        let inner = operand.inner_axes.iter().zip(&self.inner_strides);
        let inner = inner.map(|(&axis, &array)| Axis { array, ..axis });
        let outer = operand.tile_axes(tile, |axis| self.strides[axis]);
        CopyLoops::new(outer.chain(inner))
    }
}

/// Whether the body can add to a summed output's tile.
fn body_adds(nest: &LoopNest, info: &OperandInfo) -> bool {
    matches!(nest.reduction, Some(Reduction::Sum | Reduction::Mean))
        && nest.mode != Mode::Plain
        && info.operand.can_add
        && info.operand.record.is_none()
}

/// Whether all the rows of a tile add to one copy of a summed row, such as the gradient by a norm's weights.
/// That leaves more of the cache to the rows themselves.
pub(super) fn adds_to_one_row(nest: &LoopNest, info: &OperandInfo) -> bool {
    (info.is_summed && nest.mode == Mode::Along && body_adds(nest, info))
        && !info.operand.core.is_empty()
        && !nest.space.moves(..nest.collapsed_axes + 1, info.position)
}

/// How many tasks the call has work for.
pub(super) fn wanted_tasks(nest: &LoopNest) -> usize {
    (nest.work().div_ceil(TASK_WORK)).clamp(1, MOST_TASKS as u64) as usize
}

/// About `wanted` tasks for a call that has sums; for any other call, just one.
pub(super) fn partition(nest: &LoopNest, tile: &Tile, wanted: usize) -> Grid {
    let summed = || nest.operands.iter().filter(|info| info.is_summed);
    let keeps = |position: usize, axis: usize| nest.space.stride(axis, position) != 0;
    let is_kept = |axis: &usize| summed().all(|info| keeps(info.position, *axis));
    let axes = (0..nest.space.lens.len()).rev().filter(|_| nest.has_sums());

    let mut grid = Grid::whole(&nest.space);
    // The axes that every output keeps come first, since cutting them leaves nothing to merge.
    for axis in axes
        .clone()
        .filter(is_kept)
        .chain(axes.filter(|axis| !is_kept(axis)))
    {
        let (mut parts, mut most) = (wanted / grid.tasks(), usize::MAX);
        for info in summed() {
            let kept = (0..grid.spans.len()).filter(|&axis| keeps(info.position, axis));
            let spans = kept.map(|axis| grid.spans[axis]);
            let accumulators = spans.fold(info.scalars().max(1), usize::saturating_mul);
            if keeps(info.position, axis) {
                parts = parts.max(accumulators.div_ceil(TASK_ACCUMULATORS));
            } else {
                // With work for two threads, two sets of accumulators always pay.
                let halves =
                    accumulators.saturating_mul(2 * usize::from(nest.work() >= THREADED_WORK));
                let allowed = halves.max((nest.work() / WORK_PER_ACCUMULATOR) as usize);
                let allowed = allowed.clamp(MERGED_ACCUMULATORS.0, MERGED_ACCUMULATORS.1);
                most = most.min(allowed / accumulators / grid.tasks());
            }
        }
        grid.split(tile, axis, parts.min(most));
    }
    grid
}

/// The partials of each summed output that is not empty.
pub(super) fn lay_out(
    nest: &LoopNest,
    operands: &[OperandPlan],
    (tile, grid): (&Tile, &Grid),
    [arena, shared_arena]: [&mut ArenaLayout; 2],
) -> SmallVec<[Partials; 6]> {
    let summed = nest
        .operands
        .iter()
        .filter(|it| it.is_summed && it.scalars() != 0);
    let partials = summed.map(|info| {
        let (axes, inner_axes) = (grid.spans.len(), &operands[info.position].inner_axes);
        let mut strides = List::from_elem(0, axes);
        let mut inner_strides = List::from_elem(0, inner_axes.len());
        let mut len = 1usize;
        let mut take = |span: usize| {
            let stride = len as isize;
            len = len.saturating_mul(span);
            stride
        };
        // The accumulators are in the order of the tile, so that its dense runs are dense in them too.
        let mut order: List<usize> = (0..inner_axes.len()).to_list();
        order.sort_unstable_by_key(|&inner| inner_axes[inner].tile);
        let inner_at = if nest.has_lanes_innermost(info) {
            nest.collapsed_axes + 1
        } else {
            0
        };
        for axis in 0..=axes {
            for &inner in order.iter().filter(|_| axis == inner_at) {
                inner_strides[inner] = take(inner_axes[inner].len);
            }
            if axis < axes && nest.space.stride(axis, info.position) != 0 {
                strides[axis] = take(grid.spans[axis]);
            }
        }
        let bytes = len.saturating_mul(size_of::<u64>());
        let is_merged = (0..axes).any(|axis| grid.parts[axis] > 1 && strides[axis] == 0);
        let is_one_row = adds_to_one_row(nest, info);
        let terms = if is_one_row {
            tile.count() * tile.lines()
        } else {
            1
        };
        Partials {
            operand: info.position,
            tiles_per_combine: match body_adds(nest, info) {
                true => (TERMS_PER_COMBINE / terms).max(1),
                false => 1,
            },
            is_one_row,
            len,
            strides,
            inner_strides,
            location: match is_merged {
                true => PartialsLocation::Shared(
                    shared_arena.reserve(bytes.saturating_mul(grid.tasks())),
                ),
                false => PartialsLocation::Thread(arena.reserve(bytes)),
            },
        }
    });
    partials.to_list()
}
