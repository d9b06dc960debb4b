//! Lays out each operand's tile, and finds the strides that the body sees.

use std::ops::Range;

use smallvec::SmallVec;

use super::groups::interleaved_rows;
use super::info::OperandInfo;
use super::nest::{LoopNest, Mode};
use super::partials::adds_to_one_row;
use super::tile::TILE_AXES;
use super::{Access, ArenaLayout, Tile};
use crate::abi::{DType, FrameView, MAX_LANES};
use crate::cpu::transfer::{Axis, CACHE_LINE, Conversion};
use crate::shape::{ToList, Usage};

/// How one operand reaches the body. Strides count scalars.
pub(in crate::cpu) struct OperandPlan {
    pub(in crate::cpu) access: Access,
    /// The type of the scalars in the caller's array.
    pub(in crate::cpu) stored: DType,
    /// The type of the scalars that the body sees.
    pub(in crate::cpu) dtype: DType,
    /// Whether a tile is loaded from the array before the body runs.
    pub(in crate::cpu) loads: bool,
    /// How results get into the array, unless it is only read.
    pub(in crate::cpu) store: Option<Conversion>,
    /// Whether the tile must start as zeros, since it is read where the body may not have written.
    pub(in crate::cpu) is_zeroed: bool,
    /// The axes inside one element or row: first the core dimensions, then those of the components.
    pub(in crate::cpu) inner_axes: SmallVec<[Axis; 3]>,
    /// The tile's bytes in the arena.
    pub(in crate::cpu) tile: Range<usize>,
    /// The distance in bytes from one line of a tile to the next, where the body works.
    pub(in crate::cpu) line_pitch: isize,
    /// The strides along the tile's axes, in the tile or, if the access is direct, in the array.
    /// They are 0 where one copy serves, and for an absent operand, whose pointer must stay null.
    strides: [isize; TILE_AXES],
    /// The strides along `inner_axes`, in the same memory.
    inner_strides: SmallVec<[isize; 3]>,
    /// The number of core dimensions.
    rank: usize,
}

impl OperandPlan {
    pub(super) fn new(
        nest: &LoopNest,
        info: &OperandInfo,
        access: Access,
        tile: &Tile,
        arena: &mut ArenaLayout,
    ) -> Self {
        let (stored, mut inner_axes) = (info.stored, info.inner_axes.clone());
        let is_in_array = matches!(access, Access::Direct | Access::Shared);
        let dtype = if is_in_array {
            stored
        } else {
            info.operand.unit()
        };
        let (mut strides, mut bytes) = ([0; TILE_AXES], 0);
        if access.has_tile() {
            let scalars;
            (strides, scalars) = pack(nest, info, access, tile, &mut inner_axes);
            bytes = scalars.saturating_mul(dtype.size());
        } else if access == Access::Index {
            bytes = info.operand.index_rank() * size_of::<usize>();
        } else if is_in_array {
            (0..=tile.collapsed_axes)
                .for_each(|axis| strides[axis] = nest.space.stride(axis, info.position));
            // The only element of a line has stride 0 in the array.
            if nest.mode == Mode::Across && !info.takes_any_step() {
                strides[0] = 1;
            }
        }
        let seen = |axis: &Axis| {
            if access.has_tile() {
                axis.tile
            } else {
                axis.array
            }
        };
        let tile = arena.reserve(bytes);
        // Halves are summed from a copy in `f32`, which follows the tile.
        let is_widened = access == Access::Summed && dtype.is_half();
        arena.reserve(if is_widened {
            bytes.saturating_mul(2)
        } else {
            0
        });

        let loads = matches!(info.usage, Usage::Read | Usage::ReadWrite) || nest.preserves(info);
        let store = (info.has_array() && info.usage != Usage::Read).then(|| Conversion {
            record: info.operand.record,
            add: info.usage == Usage::Gradient { add: true },
            ..Conversion::new(dtype, stored)
        });
        Self {
            access,
            stored,
            dtype,
            loads,
            store,
            is_zeroed: is_widened
                || (access.has_tile() && nest.can_fail() && store.is_some() && !loads),
            inner_strides: inner_axes.iter().map(seen).to_list(),
            inner_axes,
            tile,
            line_pitch: strides[nest.collapsed_axes].wrapping_mul(dtype.size() as isize),
            strides,
            rank: info.operand.core.len(),
        }
    }

    /// What the body is told, but for the address.
    pub(in crate::cpu) fn view(&self) -> FrameView<'_> {
        FrameView {
            ptr: std::ptr::null_mut(),
            step: self.strides[0],
            strides: &self.inner_strides[..self.rank],
            component: self.inner_strides.last().copied().unwrap_or(0),
            adds: self.access == Access::Direct && self.store.is_some_and(|store| store.add),
            stored: self.dtype,
            lazy: std::ptr::null(),
        }
    }

    /// The length and stride of each axis along which the body moves in one tile, where a line has `count` elements.
    pub(in crate::cpu) fn viewed_axes(
        &self,
        tile: &Tile,
        count: usize,
    ) -> impl Iterator<Item = (usize, isize)> {
        let line = match self.access {
            Access::Splatted => (count.min(MAX_LANES), 1),
            _ => (count, self.strides[0]),
        };
        let lines = (tile.lines(), self.strides[tile.collapsed_axes]);
        let lens = self.inner_axes.iter().map(|axis| axis.len);
        lens.zip(self.inner_strides.iter().copied())
            .chain([line, lines])
    }

    /// The axes along which its tile holds different elements, or copies. `array` gives the other stride.
    pub(super) fn tile_axes(
        &self,
        tile: &Tile,
        array: impl Fn(usize) -> isize,
    ) -> impl Iterator<Item = Axis> {
        let copies = Axis::new(tile.count().min(MAX_LANES), 0, 1);
        let own = (0..=tile.collapsed_axes).filter(|&axis| self.strides[axis] != 0);
        own.map(move |axis| Axis::new(tile.extents[axis], array(axis), self.strides[axis]))
            .chain((self.access == Access::Splatted).then_some(copies))
    }
}

/// Lays out an operand's tile, with the lanes innermost. Sets the tile strides of `inner_axes`, and
/// gives those of the tile's axes and the number of scalars.
fn pack(
    nest: &LoopNest,
    info: &OperandInfo,
    access: Access,
    tile: &Tile,
    inner_axes: &mut [Axis],
) -> ([isize; TILE_AXES], usize) {
    let lines = tile.collapsed_axes;
    let has_one_copy = |axis| match info.usage {
        // One step must lead through all the axes of a line.
        Usage::Read | Usage::Scratch if axis < lines => !nest.space.moves(..lines, info.position),
        Usage::Read | Usage::Scratch => nest.space.stride(axis, info.position) == 0,
        _ if adds_to_one_row(nest, info) => true,
        _ => axis == lines && access == Access::NonTemporal,
    };
    let cache_line = CACHE_LINE / info.operand.unit().size();
    let (mut strides, mut packer) = (
        [0; TILE_AXES],
        Packer {
            next: 1,
            cache_line,
        },
    );
    if nest.has_lanes_innermost(info) {
        if access == Access::Splatted {
            packer.take(tile.count().min(MAX_LANES));
        } else {
            (0..lines).for_each(|axis| strides[axis] = packer.take(tile.extents[axis]));
        }
        if !has_one_copy(lines) && tile.lines() > 1 {
            packer.align();
            strides[lines] = packer.take(tile.lines());
        }
        packer.align();
        packer.take_each(inner_axes);
        return (strides, packer.next);
    }
    // Along a row, the components follow the last core dimension. The plain function needs Rust's order.
    let rank = if nest.mode == Mode::Along && !info.operand.interleaved {
        info.operand.core.len()
    } else {
        0
    };
    let (core, components) = inner_axes.split_at_mut(rank);
    let (outer, row) = core.split_at_mut(rank.saturating_sub(1));
    packer.take_each(row);
    if outer.iter().chain(&*components).any(|axis| axis.len > 1) {
        packer.align();
    }
    packer.take_each(components);
    packer.take_each(outer);
    if !info.operand.interleaved {
        packer.align();
    }
    // Across rows, each lane has scratch of its own.
    let is_private = |axis| access == Access::Scratch && nest.mode == Mode::Across && axis < lines;
    for axis in (0..=lines).filter(|&axis| !has_one_copy(axis) || is_private(axis)) {
        strides[axis] = packer.take(tile.extents[axis]);
    }
    if access == Access::Scratch && nest.mode != Mode::Across {
        strides[0] = packer.take(interleaved_rows(nest));
    }
    (strides, packer.next)
}

/// Gives out the strides of a tile, innermost first.
struct Packer {
    /// It saturates, and then no arena can be allocated.
    next: usize,
    /// The scalars in a cache line.
    cache_line: usize,
}

impl Packer {
    fn take(&mut self, len: usize) -> isize {
        let stride = self.next;
        self.next = stride.saturating_mul(len.max(1));
        stride as isize
    }

    /// Packs axes in row-major order.
    fn take_each(&mut self, axes: &mut [Axis]) {
        for axis in axes.iter_mut().rev() {
            axis.tile = self.take(axis.len);
        }
    }

    /// Rounds the next stride up to whole cache lines, but not to 16, which would use few of the cache's sets.
    fn align(&mut self) {
        if self.next > self.cache_line {
            let lines = self.next.div_ceil(self.cache_line);
            let lines = lines + usize::from(lines.is_multiple_of(16));
            self.next = lines.saturating_mul(self.cache_line);
        }
    }
}
