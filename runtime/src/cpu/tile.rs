//! Chooses the tiles in which a body is fed.
//!
//! A tile is a box on the first few axes of the walk. One call of the body covers its first `flat`
//! axes, and the next axis gives it several such lines.

use super::arena::CACHE_LINE;
use super::plan::{FEW_ROWS, Mode, Plan};
use super::port::{Access, Port};
use crate::abi::{HoistedGroup, MAX_LANES, Role};

pub(super) const TILE_AXES: usize = 4;

/// The staged operands of a tile share this much of the first-level cache.
pub(super) const TILE_BYTES: usize = 16 << 10;
/// Transposed operands need longer lines in both directions.
const TRANSPOSED_TILE_BYTES: usize = 32 << 10;
/// A tile of rows across lanes should fit the second-level cache, and must not be far larger.
const ROWS_TILE_BYTES: usize = 256 << 10;
pub(super) const ROWS_TILE_LIMIT: usize = 16 << 20;
/// The cache lines that it reads from each line of a transposed operand.
const TRANSPOSED_LINES: usize = 2;
/// It reads a line whole if that is no more than this many.
const FEW_LINES: usize = 3;
/// Beyond the second-level cache, long runs of memory matter more: a transposed tile is larger, and reads more.
const FAR_BYTES: usize = 1 << 20;
const FAR_TILE_BYTES: usize = 128 << 10;
const FAR_LINES: usize = 8;
/// Streamed stores overlap with the loads and the arithmetic only if they come in short bursts.
const STREAMED_TILE_BYTES: usize = 4 << 10;
/// A few microseconds, so that threads can share the tiles evenly.
const TILE_WORK: u64 = 1 << 19;
/// The lines of a tile that share work on a broadcast row, and their length.
const SHARING_LINES: usize = 16;
const SHARING_LINE: usize = 512;
/// A call of the body on fewer elements than this costs more than copying them into one line.
pub(super) const SHORT_LINE: usize = 128;
/// The same, where nothing more has to be copied.
const SHORT_FREE_LINE: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tile {
    pub(super) flat: usize,
    /// 1 beyond axis `flat`. Axes before `flat - 1` are whole.
    pub(super) extents: [usize; TILE_AXES],
}

impl Tile {
    /// The elements or rows in one line.
    pub(super) fn count(&self) -> usize {
        self.extents[..self.flat].iter().product()
    }

    pub(super) fn lines(&self) -> usize {
        self.extents[self.flat]
    }

    pub(super) fn extent(&self, axis: usize) -> usize {
        self.extents.get(axis).copied().unwrap_or(1)
    }
}

impl Plan {
    /// Whether the work differs along a line, but not from one line to the next.
    pub(super) fn is_shared(&self, kept: &HoistedGroup) -> bool {
        let arguments = 0..self.ports.len().min(u128::BITS as usize);
        let mut inputs = arguments.filter(|position| kept.operands >> position & 1 == 1);
        let moves = |axis: usize, position: usize| self.walk.stride(axis, position) != 0;
        inputs
            .clone()
            .all(|position| !moves(self.tile.flat, position))
            && inputs.any(|position| (0..self.tile.flat).any(|axis| moves(axis, position)))
    }

    pub(super) fn shares_work(&self) -> bool {
        self.mode == Mode::Across
            && self.walk.lens[self.tile.flat] > 1
            && self.program.hoisted.iter().any(|kept| self.is_shared(kept))
    }

    /// Whether all the elements or rows of a tile can share this operand's.
    pub(super) fn has_one_copy(&self, position: usize) -> bool {
        match self.ports[position].role {
            Role::Scratch => true,
            Role::In => (0..=self.tile.flat).all(|axis| self.walk.stride(axis, position) == 0),
            Role::InOut | Role::Out => false,
        }
    }

    /// For [`Plan::stretches`], once the ports are laid out.
    pub(super) fn can_stretch(&self) -> bool {
        let is_fixed = |(position, port): (usize, &Port)| match port.access {
            Access::Absent | Access::Direct => true,
            Access::Summed => false,
            Access::Staged => {
                (port.uniform || self.mode != Mode::Across) && self.has_one_copy(position)
            }
        };
        let has_all_copies = self.mode != Mode::Across || self.tile.count() >= MAX_LANES;
        self.ports.iter().enumerate().all(is_fixed)
            && has_all_copies
            && self.memos.is_empty()
            && !self.program.random
    }

    /// How many axes one call of the body covers: enough to make it long.
    pub(super) fn flat_axes(&self) -> usize {
        let lens = &self.walk.lens;
        let (mut flat, mut count) = (1, lens[0]);
        while self.mode == Mode::Across && flat < lens.len().min(TILE_AXES - 1) {
            let is_free = |(position, port): (usize, &Port)| {
                !port.is_array()
                    || port.access == Access::Summed
                    || self.walk.continues(flat, position)
                    || (port.role == Role::In && self.walk.stride(flat, position) == 0)
            };
            let short = if self.ports.iter().enumerate().all(is_free) {
                SHORT_FREE_LINE
            } else {
                SHORT_LINE
            };
            if count >= short {
                break;
            }
            count *= lens[flat];
            flat += 1;
        }
        flat
    }

    /// If an operand is dense along an axis that a line does not cover, makes that the axis of the
    /// lines. Gives the size of the operand's elements along it.
    pub(super) fn promote_transposed_axis(&mut self) -> Option<usize> {
        let (flat, walk) = (self.tile.flat, &self.walk);
        let ports = self.ports.iter().enumerate();
        let mut arrays = ports.filter(|(_, port)| port.is_array() && port.access != Access::Summed);
        let (axis, bytes) = arrays.find_map(|(position, port)| {
            let strides =
                (0..walk.lens.len()).map(|axis| (walk.stride(axis, position).unsigned_abs(), axis));
            let (stride, axis) = strides.filter(|&(stride, _)| stride != 0).min()?;
            let moves = (0..flat).any(|axis| walk.stride(axis, position) != 0);
            let bytes = stride * port.stored.size();
            (moves && axis >= flat && bytes < CACHE_LINE).then_some((axis, bytes))
        })?;
        self.walk.promote(axis, flat);
        (self.mode == Mode::Across).then_some(bytes)
    }

    /// Whether a transposed operand, with elements of this size, is beyond the second-level cache.
    pub(super) fn is_far(&self, bytes: usize) -> bool {
        self.walk.lens[self.tile.flat] * bytes > FEW_LINES * CACHE_LINE
            && self.moved_bytes() > FAR_BYTES
    }

    pub(super) fn size_tile(&mut self, transposed: Option<usize>, eager: bool) {
        let (flat, lens) = (self.tile.flat, &self.walk.lens);
        let (mut per_element, mut per_line) = (
            if self.program.random {
                size_of::<u64>()
            } else {
                0
            },
            0usize,
        );
        let far = transposed.is_some_and(|bytes| self.is_far(bytes));
        for (position, port) in self
            .ports
            .iter()
            .enumerate()
            .filter(|(_, port)| port.has_tile())
        {
            match port.uniform {
                false if port.streamed && far => {}
                true => per_line = per_line.saturating_add(port.bytes().saturating_mul(MAX_LANES)),
                false if self.mode != Mode::Across && self.has_one_copy(position) => {}
                false => per_element = per_element.saturating_add(port.bytes()),
            }
        }
        let budget = if transposed.is_some() {
            if far {
                FAR_TILE_BYTES
            } else {
                TRANSPOSED_TILE_BYTES
            }
        } else {
            TILE_BYTES
        };
        let budget = if transposed.is_none() && self.ports.iter().any(|port| port.streamed) {
            STREAMED_TILE_BYTES
        } else {
            budget
        };
        let work = if far { 4 * TILE_WORK } else { TILE_WORK };
        let mut elements = (budget / per_element.max(1)).min((work / self.cost) as usize);
        let shares_work = self.shares_work();
        if shares_work {
            elements = (budget / per_element.max(1))
                .min(SHARING_LINES * SHARING_LINE)
                .max(elements);
        }
        if eager {
            elements = elements.min(MAX_LANES);
        }
        let grain = match self.mode {
            Mode::Across => {
                let fit =
                    ROWS_TILE_BYTES / (per_element.saturating_add(per_line / MAX_LANES)).max(1);
                1 << fit.clamp(2 * FEW_ROWS, MAX_LANES).ilog2()
            }
            // Rows that lie side by side are transposed a cache line at a time.
            _ => {
                let beside = |(position, port): (usize, &Port)| {
                    let bytes = self.walk.stride(0, position).unsigned_abs() * port.stored.size();
                    (port.is_transferred()
                        && port.cells[1].array.abs() > 1
                        && (1..CACHE_LINE).contains(&bytes))
                    .then(|| CACHE_LINE / bytes)
                };
                let rows = self
                    .ports
                    .iter()
                    .enumerate()
                    .filter_map(beside)
                    .max()
                    .unwrap_or(1);
                1 << rows
                    .min(ROWS_TILE_LIMIT / per_element.max(1))
                    .max(1)
                    .ilog2()
            }
        };
        let elements = elements.max(grain);

        let mut lines = match transposed {
            Some(bytes) if lens[flat] * bytes <= FEW_LINES * CACHE_LINE => lens[flat],
            Some(bytes) if far => FAR_LINES * CACHE_LINE / bytes,
            Some(bytes) => TRANSPOSED_LINES * CACHE_LINE / bytes,
            None if shares_work => SHARING_LINES.min(lens[flat]),
            None => 1,
        };
        let inner: usize = lens[..flat - 1].iter().product();
        let wanted = (elements / lines).max(grain);
        let extent = if inner * lens[flat - 1] <= wanted + wanted / 4 {
            let most = TILE_BYTES / per_line.max(1);
            lines = lines.max((elements / (inner * lens[flat - 1])).min(most));
            lens[flat - 1]
        } else {
            // Whole vectors, if a multiple of the inner axes can be.
            let unit = grain >> inner.trailing_zeros().min(grain.ilog2());
            let extent = (wanted / inner).max(1);
            if extent >= unit {
                extent / unit * unit
            } else {
                extent
            }
        };
        self.tile.extents[..flat - 1].copy_from_slice(&lens[..flat - 1]);
        self.tile.extents[flat - 1] = extent;
        self.tile.extents[flat] = lines.min(lens[flat]);
    }
}
