//! Elementwise launches in which some array is contiguous along another axis than the first.
//! `compiler/src/cuda/prelude/transpose.cuh` explains tiles.

use super::grid::{Axis, Lanes};
use super::{BLOCK_THREADS, Flag, OperandPlan, aligned};
use crate::abi::CudaEntry;
use crate::shape::{List, Usage};

/// A tile's threads along the first axis, if each has adjacent lanes and if its lanes are spread out.
const ADJACENT_SIDE: u64 = 8;
pub(super) const SPREAD_SIDE: u64 = 16;

/// What a launch needs for its blocks to be tiles.
pub(super) struct Tile {
    pub(super) side: u64,
    pub(super) shared_bytes: u64,
}

/// Whether the array is contiguous along the domain's axis `source`, and not along the first.
fn is_transposed(operand: &OperandPlan, source: usize) -> bool {
    let stride = |source: usize| operand.outer[source].unsigned_abs();
    operand.is_streamed() && stride(source) == operand.bytes() && stride(0) > operand.bytes()
}

/// The position of an axis, other than the first, along which some array is contiguous.
pub(super) fn transposed_axis(axes: &[Axis], operands: &[OperandPlan]) -> Option<usize> {
    let own = |operand| (axes.iter()).position(|axis| is_transposed(operand, axis.source));
    operands.iter().find_map(own)
}

/// Whether the entry has tiles, and the axis is long enough for them to help.
pub(super) fn has_tiles(entry: &CudaEntry, other: Axis) -> bool {
    entry.transposes && other.len >= BLOCK_THREADS / SPREAD_SIDE
}

/// Makes adjacent threads cover a part of both axes. That is a block's tile, through which inputs pass; or
/// else a patch for each warp, which still uses most of each memory sector that it touches.
pub(super) fn arrange(
    entry: &CudaEntry,
    lanes: Lanes,
    axes: &mut List<Axis>,
    operands: &mut [OperandPlan],
) -> Option<Tile> {
    let (first, at) = (axes[0], transposed_axis(axes, operands)?);
    let side = match lanes.span {
        1 => ADJACENT_SIDE,
        _ => SPREAD_SIDE,
    };
    let is_tile = has_tiles(entry, axes[at]) && first.len >= side;
    let side = match first.scale {
        _ if is_tile => side,
        1 => 8,
        _ => 4,
    };
    if !is_tile && (first.len <= side || lanes.span > 1) {
        return None;
    }
    let other = axes.remove(at);
    let rest = Axis {
        len: first.len.div_ceil(side),
        scale: first.scale * side,
        ..first
    };
    axes[0].len = side;
    axes.insert_from_slice(1, &[other, rest]);

    let mut widest = None;
    for input in operands.iter_mut().filter(|_| is_tile) {
        if input.usage == Usage::Read && input.scalars() == 1 && is_transposed(input, other.source)
        {
            input.set(Flag::Transposed);
            widest = widest.max(Some(aligned(lanes.count * input.bytes())));
        }
    }
    let shared_bytes = widest? * (BLOCK_THREADS + BLOCK_THREADS / side);
    Some(Tile { side, shared_bytes })
}
