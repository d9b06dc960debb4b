//! Prefetching and non-temporal stores, for arrays that are too large for the caches.

use super::info::OperandInfo;
use super::nest::{LoopNest, Mode};
use super::{Access, Strategy};
use crate::abi::KernelKind;
use crate::cpu::transfer::{Caches, HAS_NON_TEMPORAL_STORES};
use crate::shape::{PerOperand, ToList, Usage};

/// In bytes. A loop gets through this much of an input in about the time that memory takes to deliver it.
pub(in crate::cpu) const PREFETCH_DISTANCE: usize = 2 << 10;
/// Prefetching past the end of a line of this many bytes wastes little.
const LONG_LINE: usize = 32 * PREFETCH_DISTANCE;
/// Lines and rows of fewer elements than this are not stored past the caches.
const SHORT_LINE: usize = 128;
/// The most bytes in a row that is stored past the caches. It must first fit the first-level one.
const LONGEST_NON_TEMPORAL_ROW: usize = 16 << 10;

/// Whether the arrays exceed the caches, and the machine then gains from help with this loop.
pub(super) fn is_large(nest: &LoopNest) -> bool {
    let is_stream = nest.program.kind == KernelKind::Elementwise && nest.transposed.is_none();
    nest.strategy == Strategy::ForceAllPaths
        || Caches::exceeded_by(nest.array_bytes)
            .is_some_and(|caches| !(is_stream && caches.streams_unaided))
}

/// The prefetch distance of each operand, in bytes, or none at all. What follows a short line may
/// never be read, so there the distance leads to the same place in a later line.
pub(super) fn prefetch_distances(nest: &LoopNest, accesses: &[Access]) -> PerOperand<isize> {
    let (space, axes) = (&nest.space, nest.collapsed_axes);
    let distance = |(info, &access): (&OperandInfo, &Access)| {
        let size = info.stored.size();
        let line = (space.lens[..axes].iter().copied()).fold(size, usize::saturating_mul);
        if access != Access::Direct || info.is_table() {
            0
        } else if line >= LONG_LINE || space.continues(axes, info.position) {
            PREFETCH_DISTANCE as isize
        } else {
            let lines = PREFETCH_DISTANCE.div_ceil(line);
            (space.stride(axes, info.position)).wrapping_mul((lines * size) as isize)
        }
    };
    let is_wanted = is_large(nest) && nest.transposed.is_none();
    let operands = nest.operands.iter().zip(accesses).filter(|_| is_wanted);
    operands.map(distance).to_list()
}

/// The accesses, with non-temporal stores for each large output that is simply overwritten.
pub(super) fn with_non_temporal_stores(nest: &LoopNest, accesses: &[Access]) -> PerOperand<Access> {
    let is_wanted = HAS_NON_TEMPORAL_STORES && is_large(nest);
    let choose = |(info, &access): (&OperandInfo, &Access)| {
        // The system has just zeroed a fresh output's pages, and so they are in the cache.
        let is_overwritten = matches!(info.usage, Usage::Write | Usage::Gradient { add: false })
            && !nest.preserves(info)
            && !info.is_fresh
            && !info.takes_any_step();
        let is_long = match (nest.mode, nest.program.kind) {
            (Mode::Across, KernelKind::Elementwise) => {
                nest.space.lens[0] >= SHORT_LINE && info.scalars() == 1
            }
            (Mode::Along, _) => {
                info.row().is_some_and(|row| row.len >= SHORT_LINE)
                    && info.bytes() <= LONGEST_NON_TEMPORAL_ROW
            }
            _ => false,
        };
        match access {
            Access::Direct if is_wanted && is_overwritten && is_long => Access::NonTemporal,
            _ => access,
        }
    };
    nest.operands.iter().zip(accesses).map(choose).to_list()
}
