//! Prefetching for a large transposition, whose runs are too short and far apart for the CPU to foresee.

use super::region::Region;
use crate::abi::FrameView;
use crate::cpu::plan::{Access, Plan};
use crate::cpu::transfer::CACHE_LINE;
use crate::support::prefetch_line;

fn prefetch(start: usize, bytes: usize) {
    for byte in (0..bytes + CACHE_LINE - 1).step_by(CACHE_LINE) {
        prefetch_line(std::ptr::without_provenance(start.wrapping_add(byte)));
    }
}

/// Prefetches the line after these `count` elements, in each array that the body works in.
pub(super) fn next_line(plan: &Plan, views: &[FrameView<'_>], count: usize) {
    for (view, operand) in views.iter().zip(&plan.operands) {
        if operand.access == Access::Direct && view.step == 1 {
            let next = view.ptr.wrapping_offset(operand.line_pitch);
            prefetch(next.addr(), count * operand.dtype.size());
        }
    }
}

/// Prefetches one line's share of what the next tile transposes. The current tile is whole, and
/// starts at `corner` in the iteration space and at `arrays` in memory.
pub(super) fn next_tile(plan: &Plan, corner: &[usize], arrays: &[Region], line: usize) {
    let (axis, tile) = (plan.tile.collapsed_axes - 1, &plan.tile);
    if corner[axis] + tile.extents[axis] >= plan.space.lens[axis] {
        return;
    }
    let operands = plan.operands.iter().enumerate();
    for (position, operand) in operands.filter(|(_, it)| it.access == Access::Staged) {
        let ((runs, run), size) = (plan.loops[position].plane(), operand.stored.size());
        let next = plan.space.stride(axis, position) * tile.extents[axis] as isize;
        let share = runs.len.div_ceil(tile.lines()) * usize::from(run.array == 1);
        for number in line * share..runs.len.min((line + 1) * share) {
            let start = arrays[position].offset(next + number as isize * runs.array, size);
            prefetch(start.address(), run.len * size);
        }
    }
}
