//! What a call does about arrays that are too large for the caches: it asks for inputs early, and
//! stores outputs past the caches.

use super::arena::CACHE_LINE;
use super::plan::{Mode, Plan};
use super::port::Access;
use super::tile::{SHORT_LINE, TILE_BYTES};
use super::transfer::{HAS_STREAMING, at};
use crate::abi::{FrameView, Role};
use crate::call::{ArgKind, Call, CallKind, HostMemory};
use crate::support::prefetch_line;

/// A loop gets through this many bytes of an input in about the time that memory takes to deliver them.
pub(super) const LEAD: usize = 2 << 10;
/// Reading ahead past the end of a line of this many bytes wastes little.
const LONG_LINE: usize = 32 * LEAD;

impl Plan {
    /// How many bytes the arrays hold, as the body sees them.
    pub(super) fn moved_bytes(&self) -> usize {
        let arrays = self
            .ports
            .iter()
            .enumerate()
            .filter(|(_, port)| port.is_array());
        let moved = arrays.map(|(position, port)| {
            let axes = self
                .walk
                .lens
                .iter()
                .enumerate()
                .filter(|&(axis, _)| self.walk.stride(axis, position) != 0);
            axes.fold(port.bytes(), |bytes, (_, &len)| bytes.saturating_mul(len))
        });
        moved.fold(0, usize::saturating_add)
    }

    /// For [`crate::abi::Frame::prefetch_distances`]. What follows a short line may never be read, so there the
    /// lead is to the same place in a later line.
    pub(super) fn lead(&self, position: usize) -> isize {
        let (walk, flat, port) = (&self.walk, self.tile.flat, &self.ports[position]);
        if port.access != Access::Direct {
            return 0;
        }
        let size = port.dtype.size();
        let line = walk.lens[..flat]
            .iter()
            .fold(size, |bytes, &len| bytes.saturating_mul(len));
        if line >= LONG_LINE || walk.continues(flat, position) {
            return LEAD as isize;
        }
        let pitch = walk.stride(flat, position).wrapping_mul(size as isize);
        pitch.wrapping_mul(LEAD.div_ceil(line.max(1)) as isize)
    }

    /// Gives a line of working memory to each output that is better stored past the cache.
    pub(super) fn stream_outputs(&mut self, call: &Call<'_, '_, HostMemory>) {
        if !HAS_STREAMING || self.mode == Mode::Plain {
            return;
        }
        for (port, arg) in self.ports.iter_mut().zip(&*call.args) {
            let long = match self.mode {
                Mode::Across => {
                    self.walk.lens[0] >= SHORT_LINE
                        && port.scalars() == 1
                        && self.program.dims.is_empty()
                }
                _ => port.cells[1].len >= SHORT_LINE && port.bytes() <= TILE_BYTES,
            };

            // The system has just zeroed a fresh output's pages, and so they are in the cache.
            let overwritten = port.role == Role::Out
                && !port.load
                && !port.add
                && arg.kind() == ArgKind::Unique
                && call.kind != CallKind::Update;
            if port.access == Access::Direct && overwritten && long {
                (port.access, port.streamed) = (Access::Staged, true);
            }
        }
    }
}

fn prefetch(start: *const u8, bytes: usize) {
    for byte in (0..bytes + CACHE_LINE - 1).step_by(CACHE_LINE) {
        prefetch_line(start.wrapping_add(byte));
    }
}

/// Asks for the line after these `count` elements, in each array that the body works in. The lines of
/// a transposed tile are too short and far apart for the CPU to foresee.
pub(super) fn prefetch_next_line(plan: &Plan, streams: &[FrameView<'_>], count: usize) {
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
pub(super) fn prefetch_next_tile(plan: &Plan, position: &[usize], arrays: &[*mut u8], line: usize) {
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
