//! Keeps memory busy during a large transposed tile, whose short and distant lines the CPU cannot foresee.

use super::arena::CACHE_LINE;
use super::plan::Plan;
use super::port::Access;
use super::transfer::at;
use crate::abi::Stream;
use crate::support::prefetch_line;

fn prefetch(start: *const u8, bytes: usize) {
    for byte in (0..bytes + CACHE_LINE - 1).step_by(CACHE_LINE) {
        prefetch_line(start.wrapping_add(byte));
    }
}

/// Asks for the line after these `count` elements, in each array that the body works in.
pub(super) fn next_line(plan: &Plan, streams: &[Stream], count: usize) {
    for (stream, port) in streams.iter().zip(&plan.ports) {
        if port.access == Access::Direct {
            prefetch(
                stream.ptr.wrapping_offset(port.line),
                count * port.dtype.size(),
            );
        }
    }
}

/// During one line of the whole tile at `position`, which starts at `arrays`, asks for that line's
/// share of what the next tile transposes.
pub(super) fn next_tile(plan: &Plan, position: &[usize], arrays: &[*mut u8], line: usize) {
    let (axis, tile) = (plan.tile.flat - 1, &plan.tile);
    if position[axis] + tile.extents[axis] >= plan.walk.lens[axis] {
        return;
    }
    for (number, port) in plan.ports.iter().enumerate() {
        if !port.is_transferred() || port.uniform || port.streamed {
            continue;
        }
        let ((across, along), size) = (port.nest.plane(), port.stored.size());
        if along.array != 1 {
            continue;
        }
        let next = plan.walk.stride(axis, number) * tile.extents[axis] as isize;
        let share = across.len.div_ceil(tile.lines());
        for run in line * share..across.len.min((line + 1) * share) {
            let start = at(arrays[number], next + run as isize * across.array, size);
            prefetch(start, along.len * size);
        }
    }
}
