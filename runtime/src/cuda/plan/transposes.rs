//! Elementwise launches in which some array is contiguous along another axis than the first.
//! `compiler/src/cuda/prelude/transpose.cuh` explains tiles.

use super::grid::{Axis, Lanes};
use super::{BLOCK_THREADS, Domain, Flag, Launch, Limit, OperandPlan, Plan, WARP_THREADS};
use crate::error::Error;
use crate::shape::{List, Usage};

/// The shortest axis of a tile.
const MIN_SIDE: u64 = 16;

/// Whether the array is contiguous along the domain's axis `source`, and not along `first`.
fn is_transposed(operand: &OperandPlan, source: usize, first: usize) -> bool {
    let stride = |source: usize| operand.outer[source].unsigned_abs();
    operand.is_streamed() && stride(source) == operand.bytes() && stride(first) > operand.bytes()
}

/// The position of an axis, other than the first, along which some array is contiguous.
pub(super) fn transposed_axis(axes: &[Axis], operands: &[OperandPlan]) -> Option<usize> {
    let own = |operand| (axes.iter()).position(|axis| is_transposed(operand, axis.source, 0));
    operands.iter().find_map(own)
}

impl Plan<'_> {
    /// A launch whose blocks are tiles, if the entry has those and both axes are long enough for them to help.
    pub(super) fn tiled_launch(
        &self,
        entry: usize,
        domain: &Domain,
        operands: &[OperandPlan],
        other: usize,
    ) -> Result<Option<Launch>, Error> {
        let (info, height) = (&self.entries[entry], domain.lens[other]);
        if !info.transposes || height.min(domain.lens[0]) < MIN_SIDE {
            return Ok(None);
        }
        let lanes = u64::from(info.lanes);
        let bands = (height.div_ceil(lanes).next_power_of_two()).min(BLOCK_THREADS / WARP_THREADS);
        let Some(mut launch) = self.launch_across(entry, domain, operands, other, bands)? else {
            return Ok(None);
        };
        for input in launch.operands.iter_mut().filter(|_| bands > 1) {
            if input.usage == Usage::Read && input.scalars() == 1 && is_transposed(input, 0, 1) {
                input.set(Flag::Transposed);
                // A register has at least 32 bits.
                let bytes = lanes * input.bytes().max(4) * Limit::TransposedSlots as u64;
                launch.shared_bytes = launch.shared_bytes.max(bytes);
            }
        }
        Ok(Some(launch))
    }
}

/// Without tiles, makes each warp cover a patch of both axes, which still uses most of each memory sector that it touches.
pub(super) fn arrange_patches(lanes: Lanes, axes: &mut List<Axis>, operands: &[OperandPlan]) {
    let (first, Some(at)) = (axes[0], transposed_axis(axes, operands)) else {
        return;
    };
    let side = if first.scale == 1 { 8 } else { 4 };
    if first.len <= side || lanes.span > 1 {
        return;
    }
    let other = axes.remove(at);
    let rest = Axis {
        len: first.len.div_ceil(side),
        scale: first.scale * side,
        ..first
    };
    axes[0].len = side;
    axes.insert_from_slice(1, &[other, rest]);
}
