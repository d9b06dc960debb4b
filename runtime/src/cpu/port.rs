//! How one operand reaches the body: where it lies, or through a tile.

use smallvec::SmallVec;

use super::arena::CACHE_LINE;
use super::plan::Mode;
use super::tile::{TILE_AXES, Tile};
use super::transfer::{Axis, Conversion, Nest};
use crate::abi::{DType, FrameView, MAX_LANES, Operand, Role};
use crate::shape::{IterationSpace, Strides};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Absent,
    /// The body works in the caller's array.
    Direct,
    /// The body works in a tile, which is loaded, stored, both or neither.
    Staged,
    /// The body writes a tile, which is combined into accumulators.
    Summed,
}

#[derive(Debug)]
pub(super) struct Port {
    pub(super) role: Role,
    pub(super) access: Access,
    /// The type of the scalars in the caller's array.
    pub(super) stored: DType,
    /// The type of the scalars that the body sees.
    pub(super) dtype: DType,
    pub(super) load: bool,
    pub(super) store: bool,
    /// Whether a store adds to what is there.
    pub(super) add: bool,
    /// Whether each line is stored past the cache, as soon as it is computed.
    pub(super) streamed: bool,
    /// Whether it may not be direct, whatever its layout.
    pub(super) indirect: bool,
    /// The axes inside one element or row: two core axes, then those of the components.
    pub(super) cells: SmallVec<[Axis; 3]>,
    /// Whether it is the same in every lane, so that [`MAX_LANES`] copies serve.
    pub(super) uniform: bool,
    /// Its strides in the tile along the tile's axes; 0 where one copy serves.
    pub(super) in_tile: [isize; TILE_AXES],
    /// Where its tile is in the arena, and how many scalars that has.
    pub(super) offset: usize,
    pub(super) span: usize,
    /// What the body is told, but for the pointer.
    pub(super) stream: FrameView<'static>,
    pub(super) strides: [isize; 2],
    /// From one line of the tile to the next, in bytes, in whichever memory the body works.
    pub(super) line: isize,
    /// The loops over a whole tile, between it and the array or the accumulators.
    pub(super) nest: Nest,
}

// SAFETY: the only pointer is that of `stream`, which is null.
unsafe impl Sync for Port {}

impl Port {
    pub(super) fn new(operand: &Operand, layout: &Strides, dims: &[usize]) -> Self {
        let mut core = [1; 2];
        for (len, &dim) in core.iter_mut().rev().zip(operand.core.iter().rev()) {
            *len = dims[dim];
        }
        let mut strides = [0; 2];
        strides[2 - layout.core.len()..].copy_from_slice(&layout.core);
        let axis = |(len, array)| Axis {
            len,
            array,
            tile: 0,
        };
        let mut cells: SmallVec<_> = core.into_iter().zip(strides).map(axis).collect();
        if operand.role == Role::Scratch {
            let parts = 1 + usize::from(operand.complex);
            cells.push(axis((operand.fixed.iter().product::<usize>() * parts, 0)));
        } else if layout.components.is_empty() {
            cells.push(axis((1, 0)));
        } else {
            cells.extend(layout.components.iter().copied().map(axis));
        }
        Self {
            role: operand.role,
            access: Access::Staged,
            stored: operand.dtype,
            dtype: operand.dtype,
            load: false,
            store: false,
            add: false,
            streamed: false,
            indirect: operand.role == Role::Scratch,
            cells,
            uniform: false,
            in_tile: [0; TILE_AXES],
            offset: 0,
            span: 0,
            stream: FrameView::elements(std::ptr::null_mut(), 0),
            strides: [0; 2],
            line: 0,
            nest: Nest::default(),
        }
    }

    /// The number of scalars in one element or row.
    pub(super) fn scalars(&self) -> usize {
        self.cells
            .iter()
            .fold(1, |n, cell| n.saturating_mul(cell.len))
    }

    /// The bytes of one element or row, as the body sees it.
    pub(super) fn bytes(&self) -> usize {
        self.scalars().saturating_mul(self.dtype.size())
    }

    pub(super) fn has_tile(&self) -> bool {
        matches!(self.access, Access::Staged | Access::Summed)
    }

    pub(super) fn is_array(&self) -> bool {
        self.access != Access::Absent && self.role != Role::Scratch
    }

    pub(super) fn loading(&self) -> Conversion {
        Conversion::new(self.stored, self.dtype)
    }

    pub(super) fn storing(&self) -> Conversion {
        Conversion {
            from: self.dtype,
            to: self.stored,
            add: self.add,
        }
    }

    /// Decides between the caller's array and a tile, for calls that cover `flat` axes of the walk.
    pub(super) fn choose_access(
        &mut self,
        mode: Mode,
        walk: &IterationSpace,
        position: usize,
        flat: usize,
    ) {
        if !self.is_transferred() {
            return;
        }
        let dense = |cells: &[Axis]| {
            let mut axes = cells.iter().rev().filter(|cell| cell.len > 1);
            axes.try_fold(1, |next, cell| {
                (cell.array == next).then(|| next * cell.len as isize)
            })
            .is_some()
        };
        let fits = match mode {
            Mode::Across => {
                (walk.lens[0] == 1 || walk.stride(0, position) == 1)
                    && (1..flat).all(|axis| walk.continues(axis, position))
            }
            Mode::Along => dense(&self.cells[1..2]),
            Mode::Plain => dense(&self.cells),
        };
        if fits && !self.indirect && self.stored == self.dtype && self.cells.len() == 3 {
            self.access = Access::Direct;
        } else {
            self.uniform = mode == Mode::Across
                && self.role == Role::In
                && (0..flat).all(|axis| walk.stride(axis, position) == 0);
        }
    }

    /// Sets the strides that the body sees, and the size of any tile.
    pub(super) fn lay_out(
        &mut self,
        mode: Mode,
        walk: &IterationSpace,
        position: usize,
        tile: &Tile,
        together: usize,
    ) {
        let stride = |axis| {
            if self.role == Role::Scratch {
                0
            } else {
                walk.stride(axis, position)
            }
        };
        let size = self.dtype.size();
        if self.access == Access::Direct {
            self.line = stride(tile.flat) * size as isize;
            self.stream = FrameView {
                step: if mode == Mode::Across { 1 } else { stride(0) },
                component: self.cells[2].array,
                adds: self.add,
                ..FrameView::elements(std::ptr::null_mut(), 0)
            };
            self.strides = [
                self.cells[0].array,
                if mode == Mode::Along {
                    1
                } else {
                    self.cells[1].array
                },
            ];
            return;
        }
        let repeats = |axis| matches!(self.role, Role::In | Role::Scratch) && stride(axis) == 0;
        let repeats: [bool; TILE_AXES] = std::array::from_fn(|axis| {
            axis > tile.flat || repeats(axis) || (axis == tile.flat && self.streamed)
        });
        let mut next = Packer { next: 1, size };
        let cells = self.cells.len();
        if mode == Mode::Across {
            if self.uniform {
                next.take(tile.count().min(MAX_LANES));
            } else {
                for axis in 0..tile.flat {
                    self.in_tile[axis] = next.take(tile.extents[axis]);
                }
            }
            if !repeats[tile.flat] && tile.lines() > 1 {
                next.align();
                self.in_tile[tile.flat] = next.take(tile.lines());
            }
            next.align();
            self.cells
                .iter_mut()
                .rev()
                .for_each(|cell| cell.tile = next.take(cell.len));
        } else {
            if mode == Mode::Along {
                self.cells[1].tile = next.take(self.cells[1].len);
                if self.cells[0].len > 1 || self.cells[2].len > 1 {
                    next.align();
                }
            }
            for cell in (0..cells)
                .rev()
                .filter(|&cell| mode == Mode::Plain || cell != 1)
            {
                self.cells[cell].tile = next.take(self.cells[cell].len);
            }
            next.align();
            for axis in (0..=tile.flat).filter(|&axis| !repeats[axis]) {
                self.in_tile[axis] = next.take(tile.extents[axis]);
            }
            if self.role == Role::Scratch {
                self.in_tile[0] = next.take(together);
            }
        }
        self.span = next.next;
        self.strides = [self.cells[0].tile, self.cells[1].tile];
        self.line = self.in_tile[tile.flat].wrapping_mul(size as isize);
        self.stream = FrameView {
            step: self.in_tile[0],
            component: self.cells[cells - 1].tile,
            ..FrameView::elements(std::ptr::null_mut(), 0)
        };
    }

    /// The loops that load and store a tile of this shape.
    pub(super) fn transfer_nest(
        &self,
        walk: &IterationSpace,
        position: usize,
        tile: &Tile,
    ) -> Nest {
        let axes = self.tile_axes(tile, |axis| walk.stride(axis, position));
        Nest::for_moving(axes.chain(self.cells.iter().copied()))
    }

    /// Whether it is loaded into a tile, or stored from one.
    pub(super) fn is_transferred(&self) -> bool {
        self.access == Access::Staged && self.role != Role::Scratch
    }

    /// The axes of the tile that have copies of their own, with `array` as the other stride.
    pub(super) fn tile_axes(
        &self,
        tile: &Tile,
        array: impl Fn(usize) -> isize,
    ) -> impl Iterator<Item = Axis> {
        let copies = self.uniform.then(|| Axis {
            len: tile.count().min(MAX_LANES),
            array: 0,
            tile: 1,
        });
        let own = (0..=tile.flat).filter(|&axis| self.in_tile[axis] != 0);
        own.map(move |axis| Axis {
            len: tile.extents[axis],
            array: array(axis),
            tile: self.in_tile[axis],
        })
        .chain(copies)
    }
}

/// Gives out the strides of a tile, innermost first.
struct Packer {
    /// It saturates, and then no arena can be allocated.
    next: usize,
    size: usize,
}

impl Packer {
    fn take(&mut self, len: usize) -> isize {
        let stride = self.next;
        self.next = stride.saturating_mul(len.max(1));
        stride as isize
    }

    /// Makes the next stride whole cache lines, and not so round that they all fall in a few sets.
    fn align(&mut self) {
        let line = CACHE_LINE / self.size;
        if self.next > line {
            let lines = self.next.div_ceil(line);
            self.next = (lines + usize::from(lines.is_multiple_of(16))).saturating_mul(line);
        }
    }
}
