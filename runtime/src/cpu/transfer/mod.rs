//! Moves scalars between an array, in any layout, and a tile.

mod convert;
mod copy;
mod stream;
mod transpose;

use std::mem::MaybeUninit;

pub(super) use self::convert::Conversion;
use self::copy::{Run, copy};
pub(super) use self::stream::{Fence, HAS_STREAMING};
use crate::simd::Level;

/// One axis of a block of scalars, with its strides in scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Axis {
    pub(super) len: usize,
    pub(super) array: isize,
    pub(super) tile: isize,
}

impl Axis {
    const UNIT: Self = Self {
        len: 1,
        array: 1,
        tile: 1,
    };

    fn run(self, direction: Direction) -> Run {
        match direction {
            Direction::Load => Run {
                len: self.len,
                to: self.tile,
                from: self.array,
            },
            Direction::Store => Run {
                len: self.len,
                to: self.array,
                from: self.tile,
            },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    Load,
    Store,
}

/// The loops over a block, innermost in the tile first, and as few as can be. There are at least two.
#[derive(Clone, Debug, Default)]
pub(super) struct Nest(smallvec::SmallVec<[Axis; 4]>);

impl Nest {
    pub(super) fn new(axes: impl Iterator<Item = Axis>) -> Self {
        let mut nest = Self::default();
        let loops = &mut nest.0;
        for axis in axes.filter(|axis| axis.len != 1) {
            if axis.len == 0 {
                return Self(smallvec::smallvec![Axis::UNIT, axis]);
            }
            loops.insert(loops.partition_point(|inner| inner.tile <= axis.tile), axis);
        }
        loops.dedup_by(|outer, inner| {
            let len = inner.len as isize;
            let merges =
                outer.tile == inner.tile * len && outer.array == inner.array.wrapping_mul(len);
            if merges {
                inner.len *= outer.len;
            }
            merges
        });
        while loops.len() < 2 {
            loops.push(Axis::UNIT);
        }
        nest
    }

    /// As [`Self::new`], where the second loop is the one that is innermost in the array, so that the
    /// first two make a transposition.
    pub(super) fn for_moving(axes: impl Iterator<Item = Axis>) -> Self {
        let mut nest = Self::new(axes);
        let distance = |axis: &Axis| axis.array.unsigned_abs().wrapping_sub(1);
        if let Some(densest) = (1..nest.0.len()).min_by_key(|&axis| distance(&nest.0[axis])) {
            nest.0.swap(1, densest);
        }
        nest
    }

    pub(super) fn spilled(&self) -> bool {
        self.0.spilled()
    }

    /// The two innermost loops.
    pub(super) fn plane(&self) -> (Axis, Axis) {
        (self.0[0], self.0[1])
    }

    /// Calls `visit` with the offsets in the array and in the tile of each plane.
    pub(super) fn planes(&self, mut visit: impl FnMut(isize, isize)) {
        fn recurse(loops: &[Axis], array: isize, tile: isize, visit: &mut dyn FnMut(isize, isize)) {
            let Some((outer, inner)) = loops.split_last() else {
                return visit(array, tile);
            };
            for step in 0..outer.len as isize {
                recurse(
                    inner,
                    array + step * outer.array,
                    tile + step * outer.tile,
                    visit,
                );
            }
        }
        match &self.0[2..] {
            _ if self.0[1].len == 0 => {}
            [] => visit(0, 0),
            loops => recurse(loops, 0, 0, &mut visit),
        }
    }

    /// Stores the block, past the cache if it is made of dense lines. `copy` converts nothing.
    ///
    /// # Safety
    /// As for [`Self::transfer`]. The caller holds a [`Fence`].
    pub(super) unsafe fn stream(
        &self,
        level: Level,
        copy: Conversion,
        array: *mut u8,
        tile: *mut u8,
    ) {
        let ((a, b), size) = (self.plane(), copy.to.size());
        if (a.array, a.tile) != (1, 1) {
            // SAFETY: as the caller says.
            return unsafe { self.transfer(level, Direction::Store, copy, array, tile) };
        }
        self.planes(|in_array, in_tile| {
            for line in 0..b.len as isize {
                let (to, from) = (
                    at(array, in_array + line * b.array, size),
                    at(tile, in_tile + line * b.tile, size),
                );
                // SAFETY: the line is part of the block.
                unsafe { stream::stream(level, to, from, a.len * size) };
            }
        });
    }

    /// Moves the block into the tile, or out of it.
    ///
    /// # Safety
    /// Both pointers are valid for every offset of the nest, with the types that `conversion` gives
    /// them, and do not overlap. The machine has `level`.
    pub(super) unsafe fn transfer(
        &self,
        level: Level,
        direction: Direction,
        conversion: Conversion,
        array: *mut u8,
        tile: *mut u8,
    ) {
        let (a, b) = self.plane();
        let (a, b) = (a.run(direction), b.run(direction));
        let (to_size, from_size) = (conversion.to.size(), conversion.from.size());
        self.planes(|in_array, in_tile| {
            let (to, from) = match direction {
                Direction::Load => (at(tile, in_tile, to_size), at(array, in_array, from_size)),
                Direction::Store => (at(array, in_array, to_size), at(tile, in_tile, from_size)),
            };
            // SAFETY: the plane is part of the block.
            unsafe {
                if conversion.is_copy() {
                    copy(level, to_size, to, from, a, b);
                } else {
                    convert_plane(level, conversion, to, from, a, b);
                }
            }
        });
    }
}

/// The address `offset` scalars of `size` bytes from `base`.
#[inline]
pub(super) fn at(base: *mut u8, offset: isize, size: usize) -> *mut u8 {
    base.wrapping_offset(offset.wrapping_mul(size as isize))
}

/// Converts line by line, through buffers where the lines are short or have gaps.
///
/// # Safety
/// As for [`copy`], with the types of `conversion`.
unsafe fn convert_plane(
    level: Level,
    conversion: Conversion,
    to: *mut u8,
    from: *mut u8,
    a: Run,
    b: Run,
) {
    const BUFFER: usize = 1024;
    const SHORT_LINE: usize = 16;
    let (to_size, from_size) = (conversion.to.size(), conversion.from.size());
    let mut buffers = [[MaybeUninit::<u64>::uninit(); BUFFER]; 2];
    let [to_buffer, from_buffer] = buffers
        .each_mut()
        .map(|buffer| buffer.as_mut_ptr().cast::<u8>());

    let width = a.len.min(BUFFER / b.len.min(16) / 64 * 64);
    let height = BUFFER / width;
    for top in (0..b.len).step_by(height) {
        for left in (0..a.len).step_by(width) {
            let (a, b) = (
                Run {
                    len: width.min(a.len - left),
                    ..a
                },
                Run {
                    len: height.min(b.len - top),
                    ..b
                },
            );
            let (left, top, pitch) = (left as isize, top as isize, a.len as isize);
            let to = at(to, left * a.to + top * b.to, to_size);
            let mut from = at(from, left * a.from + top * b.from, from_size);
            let has_lines = |along: isize, down: isize| {
                along == 1 && (a.len >= SHORT_LINE || b.len == 1 || down == pitch)
            };
            let (mut target, mut to_pitch, mut from_pitch) = (to, b.to, b.from);
            // SAFETY: the piece is part of the plane, and fits either buffer.
            unsafe {
                if !has_lines(a.from, b.from) {
                    copy(
                        level,
                        from_size,
                        from_buffer,
                        from,
                        Run { to: 1, ..a },
                        Run { to: pitch, ..b },
                    );
                    (from, from_pitch) = (from_buffer, pitch);
                }
                if !has_lines(a.to, b.to) {
                    if conversion.add {
                        copy(
                            level,
                            to_size,
                            to_buffer,
                            to,
                            Run {
                                len: a.len,
                                to: 1,
                                from: a.to,
                            },
                            Run {
                                len: b.len,
                                to: pitch,
                                from: b.to,
                            },
                        );
                    }
                    (target, to_pitch) = (to_buffer, pitch);
                }
                if to_pitch == pitch && from_pitch == pitch {
                    conversion.line(level, target, from, a.len * b.len);
                } else {
                    for line in 0..b.len as isize {
                        conversion.line(
                            level,
                            at(target, line * to_pitch, to_size),
                            at(from, line * from_pitch, from_size),
                            a.len,
                        );
                    }
                }
                if target != to {
                    copy(
                        level,
                        to_size,
                        to,
                        to_buffer,
                        Run { from: 1, ..a },
                        Run { from: pitch, ..b },
                    );
                }
            }
        }
    }
}

#[cfg(test)]
mod tests;
