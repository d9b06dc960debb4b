//! Chooses the shape of the tiles in which a body is fed.
//!
//! A tile is a box in the iteration space, small enough that copies of its operands stay in the
//! cache. It is made of lines, and each line is one call of the body. Here the space has lengths
//! `[3, 100, 40]`, innermost first, and the first two axes are collapsed into lines:
//!
//! ```text
//!              axis 1: 64 of 100, each with all 3 of axis 0
//!             +---------------------------+--------------+
//!   axis 2:   | line 0: 192 elements      | the next     |
//!   2 of 40   | line 1: 192 elements      | tile, at the |
//!             +---------------------------+ edge         |
//!             :  extents [3, 64, 2, 1]    :              :
//! ```

use super::cost::LANES;
use super::groups::walks_columns;
use super::info::OperandInfo;
use super::nest::{LoopNest, MAX_COLLAPSED_AXES, Mode, ROWS_TILE_LIMIT};
use super::partials::{TERMS_PER_COMBINE, adds_to_one_row};
use super::{Access, Strategy};
use crate::abi::MAX_LANES;
use crate::cpu::transfer::CACHE_LINE;
use crate::shape::Usage;

pub(super) const TILE_AXES: usize = MAX_COLLAPSED_AXES + 1;

/// The bytes of the first-level cache that the operands of a tile share.
const TILE_BYTES: usize = 16 << 10;
/// The same for a transposition, which needs long runs in both directions.
const TRANSPOSED_TILE_BYTES: usize = 32 << 10;
/// The same with non-temporal stores, which overlap with loads and arithmetic only in short bursts.
const NON_TEMPORAL_TILE_BYTES: usize = 4 << 10;
/// The bytes in a tile that has a row for each lane. It should fit the second-level cache.
const ROWS_TILE_BYTES: usize = 256 << 10;
/// The cache lines that a tile takes from each dense run of a transposed operand.
const TRANSPOSED_CACHE_LINES: usize = 2;
/// A dense run of up to this many cache lines is taken whole.
const FEW_CACHE_LINES: usize = 3;
/// A transposition of more bytes than this is far: it misses the second-level cache. Long runs of
/// memory then matter more, so its tiles are larger and take more of each run.
const FAR_BYTES: usize = 1 << 20;
const FAR_TILE_BYTES: usize = 128 << 10;
const FAR_CACHE_LINES: usize = 8;
/// The work in a tile: a few microseconds, so that threads can share the tiles evenly.
const TILE_WORK: u64 = 1 << 19;
/// The number and the length of the lines of a tile that share hoisted results.
const HOISTING_LINES: usize = 16;
const HOISTING_LINE: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cpu) struct Tile {
    /// How many axes a line covers. All but the last of them are whole.
    pub(in crate::cpu) collapsed_axes: usize,
    /// The extents of those axes, then the number of lines, then ones.
    pub(in crate::cpu) extents: [usize; TILE_AXES],
}

impl Tile {
    /// The elements or rows in one line.
    pub(in crate::cpu) fn count(&self) -> usize {
        self.extents[..self.collapsed_axes].iter().product()
    }

    pub(in crate::cpu) fn lines(&self) -> usize {
        self.extents[self.collapsed_axes]
    }

    pub(in crate::cpu) fn extent(&self, axis: usize) -> usize {
        self.extents.get(axis).copied().unwrap_or(1)
    }
}

pub(super) fn is_far_transposition(nest: &LoopNest) -> bool {
    let run = |stride| nest.space.lens[nest.collapsed_axes] * stride;
    nest.transposed.map_or(0, run) > FEW_CACHE_LINES * CACHE_LINE && nest.array_bytes > FAR_BYTES
}

pub(super) fn choose(nest: &LoopNest, accesses: &[Access]) -> Tile {
    let (axes, lens) = (nest.collapsed_axes, &nest.space.lens);
    let (per_element, per_line) = working_set(nest, accesses);
    let grain = grain(nest, accesses, per_element, per_line);
    let elements = most_elements(nest, accesses, per_element).max(grain);
    let mut lines = match nest.transposed {
        Some(stride) if lens[axes] * stride <= FEW_CACHE_LINES * CACHE_LINE => lens[axes],
        Some(stride) if is_far_transposition(nest) => FAR_CACHE_LINES * CACHE_LINE / stride,
        Some(stride) => TRANSPOSED_CACHE_LINES * CACHE_LINE / stride,
        None if nest.hoists() => HOISTING_LINES.min(lens[axes]),
        None => 1,
    };

    let mut extents = [1; TILE_AXES];
    extents[..axes].copy_from_slice(&lens[..axes]);
    let inner: usize = lens[..axes - 1].iter().product();
    let (whole_line, wanted) = (inner * lens[axes - 1], (elements / lines).max(grain));
    if whole_line <= wanted + wanted / 4 {
        lines = lines.max((elements / whole_line).min(TILE_BYTES / per_line.max(1)));
    } else {
        // A line is a multiple of the grain, if some multiple of the inner axes can be.
        let unit = grain >> inner.trailing_zeros().min(grain.ilog2());
        let extent = (wanted / inner).max(1);
        extents[axes - 1] = extent - if extent >= unit { extent % unit } else { 0 };
    }
    extents[axes] = lines.min(lens[axes]);
    Tile {
        collapsed_axes: axes,
        extents,
    }
}

/// The bytes of working memory that a tile needs for each element, and for each line.
fn working_set(nest: &LoopNest, accesses: &[Access]) -> (usize, usize) {
    let index = usize::from(nest.program.random) * size_of::<u64>();
    let (mut per_element, mut per_line) = (index, 0usize);
    for (info, access) in nest.operands.iter().zip(accesses) {
        match access {
            Access::Absent | Access::Direct | Access::Index | Access::Shared => {}
            Access::NonTemporal if is_far_transposition(nest) => {}
            Access::Splatted => {
                per_line = per_line.saturating_add(info.bytes().saturating_mul(MAX_LANES));
            }
            _ if needs_one_copy(nest, info) || adds_to_one_row(nest, info) => {}
            _ => per_element = per_element.saturating_add(info.bytes()),
        }
    }
    (per_element, per_line)
}

/// Whether the operand's tile holds one element or row, however many the tile has.
fn needs_one_copy(nest: &LoopNest, info: &OperandInfo) -> bool {
    let has_copy_per_lane =
        nest.mode == Mode::Across && !(info.usage == Usage::Read && info.takes_any_step());
    nest.has_one_copy(info) && !has_copy_per_lane
}

/// How many elements or rows a tile should have, by the cache and by its work.
fn most_elements(nest: &LoopNest, accesses: &[Access], per_element: usize) -> usize {
    let (bytes, work) = match nest.transposed {
        Some(_) if is_far_transposition(nest) => (FAR_TILE_BYTES, 4 * TILE_WORK),
        Some(_) => (TRANSPOSED_TILE_BYTES, TILE_WORK),
        None if accesses.contains(&Access::NonTemporal) => (NON_TEMPORAL_TILE_BYTES, TILE_WORK),
        None => (TILE_BYTES, TILE_WORK),
    };
    let least = usize::from(nest.hoists()) * HOISTING_LINES * HOISTING_LINE;
    let elements = (bytes / per_element.max(1)).min(least.max((work / nest.cost.high) as usize));
    let has_running_row = nest.operands.iter().any(|info| adds_to_one_row(nest, info));
    // Smaller tiles would change the order of a sum.
    match nest.strategy {
        Strategy::ForceAllPaths if !nest.depends_on_order() => elements.min(MAX_LANES),
        _ if has_running_row => elements.min(TERMS_PER_COMBINE),
        _ => elements,
    }
}

/// The power of two of which the length of a line should be a multiple.
fn grain(nest: &LoopNest, accesses: &[Access], per_element: usize, per_line: usize) -> usize {
    if nest.mode == Mode::Across {
        // A few heavy elements or rows must still make tasks for several threads.
        let is_heavy = nest.cost.high.saturating_mul(LANES as u64) > TILE_WORK;
        let is_fine = match walks_columns(nest, accesses) {
            // Such a tile must be able to grow, and so needs all the copies of what is splatted.
            true => !accesses.contains(&Access::Splatted),
            false => is_heavy,
        };
        if is_fine && may_grow(nest, accesses) {
            return if nest.mode.has_lanes(nest.program) {
                LANES
            } else {
                1
            };
        }
        let lanes = ROWS_TILE_BYTES / per_element.saturating_add(per_line / MAX_LANES).max(1);
        return 1 << lanes.clamp(LANES, MAX_LANES).ilog2();
    }
    // Rows that lie side by side are transposed a cache line at a time.
    let rows_per_cache_line = |(info, access): (&OperandInfo, &Access)| {
        let bytes = nest.space.stride(0, info.position).unsigned_abs() * info.stored.size();
        let is_strided = access.is_copied() && info.row()?.array.abs() > 1;
        (is_strided && (1..CACHE_LINE).contains(&bytes)).then(|| CACHE_LINE / bytes)
    };
    let operands = nest.operands.iter().zip(accesses);
    let rows = operands.filter_map(rows_per_cache_line).max().unwrap_or(1);
    1 << rows
        .min(ROWS_TILE_LIMIT / per_element.max(1))
        .max(1)
        .ilog2()
}

/// Whether a tile of any size can take the place of this one, with the same working memory.
pub(super) fn may_be_unbounded(nest: &LoopNest, accesses: &[Access], tile: &Tile) -> bool {
    // A shorter line would have fewer than `MAX_LANES` copies of what is splatted.
    may_grow(nest, accesses) && (tile.count() >= MAX_LANES || !accesses.contains(&Access::Splatted))
}

/// Whether no working memory would grow if the tile did.
fn may_grow(nest: &LoopNest, accesses: &[Access]) -> bool {
    let is_fixed = |(info, &access): (&OperandInfo, &Access)| {
        !access.has_tile()
            || (access == Access::Splatted && nest.has_one_copy(info))
            || needs_one_copy(nest, info)
    };
    nest.operands.iter().zip(accesses).all(is_fixed) && !nest.hoists() && !nest.program.random
}
