//! Strided copies, which move scalars between an array, in any layout, and a tile.

mod caches;
mod convert;
mod copy;
mod loops;
mod non_temporal;
mod records;
mod transpose;

use std::mem::MaybeUninit;

pub(super) use self::caches::Caches;
pub(super) use self::convert::Conversion;
use self::copy::{Run, copy};
pub(crate) use self::loops::{Axis, CopyLoops};
pub(super) use self::non_temporal::{Fence, HAS_NON_TEMPORAL_STORES};
use crate::abi::DType;
use crate::simd::Detected;

/// In bytes.
pub(super) const CACHE_LINE: usize = 64;

/// Copies elements of `size` bytes, which need not be aligned. Each axis has its stride in bytes at
/// `to` as `array`, and at `from` as `tile`.
///
/// # Safety
/// Both pointers are valid for every element of the axes, and those at `to` overlap none at `from`.
pub(crate) unsafe fn copy_strided(
    to: *mut u8,
    from: *const u8,
    size: usize,
    axes: impl Iterator<Item = Axis>,
) {
    let loops = CopyLoops::new(axes.chain([Axis::new(size, 1, 1)]));
    let bytes = Conversion::new(DType::U8, DType::U8);
    // SAFETY: the loops cover the bytes of those elements, and bytes need no alignment.
    unsafe { loops.store(Detected::BASELINE, bytes, to, from) }
}

impl CopyLoops {
    /// Moves the block from the array into the tile.
    ///
    /// # Safety
    /// Both pointers are valid and aligned for every offset of the loops, with the types that
    /// `conversion` gives them, and the two blocks do not overlap.
    pub(super) unsafe fn load(
        &self,
        level: Detected,
        conversion: Conversion,
        array: *const u8,
        tile: *mut u8,
    ) {
        let (a, b) = self.plane();
        let [a, b] = [a, b].map(|axis| Run::new(axis.len, axis.tile, axis.array));
        self.planes(|in_array, in_tile| {
            let to = at(tile, in_tile, conversion.to.size());
            let from = at(array.cast_mut(), in_array, conversion.from.size());
            // SAFETY: the plane is part of the block.
            unsafe { move_plane(level, conversion, to, from, a, b) }
        });
    }

    /// Moves the block from the tile into the array.
    ///
    /// # Safety
    /// As for [`Self::load`].
    pub(super) unsafe fn store(
        &self,
        level: Detected,
        conversion: Conversion,
        array: *mut u8,
        tile: *const u8,
    ) {
        let (a, b) = self.plane();
        let [a, b] = [a, b].map(|axis| Run::new(axis.len, axis.array, axis.tile));
        self.planes(|in_array, in_tile| {
            let to = at(array, in_array, conversion.to.size());
            let from = at(tile.cast_mut(), in_tile, conversion.from.size());
            // SAFETY: the plane is part of the block.
            unsafe { move_plane(level, conversion, to, from, a, b) }
        });
    }

    /// Stores the block unconverted, past the caches if it is made of dense runs.
    ///
    /// # Safety
    /// As for [`Self::load`]. The caller holds a [`Fence`].
    pub(super) unsafe fn store_non_temporal(
        &self,
        level: Detected,
        dtype: DType,
        array: *mut u8,
        tile: *mut u8,
    ) {
        let ((run, _), size) = (self.plane(), dtype.size());
        if (run.array, run.tile) != (1, 1) {
            // SAFETY: an ordinary store needs no more than this function does.
            return unsafe { self.store(level, Conversion::new(dtype, dtype), array, tile) };
        }
        self.runs(|in_array, in_tile| {
            let (to, from) = (at(array, in_array, size), at(tile, in_tile, size));
            // SAFETY: the run is part of the block, and dense on both sides.
            unsafe { non_temporal::copy(level, to, from, run.len * size) };
        });
    }
}

/// The address `offset` scalars of `size` bytes from `base`.
#[inline]
pub(super) fn at(base: *mut u8, offset: isize, size: usize) -> *mut u8 {
    base.wrapping_offset(offset.wrapping_mul(size as isize))
}

/// # Safety
/// As for [`copy`], with the types of `conversion`.
#[inline]
unsafe fn move_plane(
    level: Detected,
    conversion: Conversion,
    to: *mut u8,
    from: *mut u8,
    a: Run,
    b: Run,
) {
    // SAFETY: these functions touch just the plane.
    unsafe {
        match conversion.record {
            _ if conversion.is_copy() => copy(level, conversion.to.size(), to, from, a, b),
            // A record's bytes are the innermost axis of any loops.
            Some(record) => (0..b.len as isize).for_each(|line| {
                record.add(at(to, line * b.to, 1), at(from, line * b.from, 1), a.len)
            }),
            None => convert_plane(level, conversion, to, from, a, b),
        }
    }
}

/// Converts piece by piece. A side whose runs are short or have gaps goes through a dense buffer.
///
/// # Safety
/// As for [`copy`], with the types of `conversion`.
unsafe fn convert_plane(
    level: Detected,
    conversion: Conversion,
    to: *mut u8,
    from: *mut u8,
    a: Run,
    b: Run,
) {
    /// The scalars in a piece.
    const BUFFER: usize = 1024;
    const SHORT_RUN: usize = 16;
    let (to_size, from_size) = (conversion.to.size(), conversion.from.size());
    let mut buffers = [[MaybeUninit::<u64>::uninit(); BUFFER]; 2];
    let [to_buffer, from_buffer] = buffers.each_mut().map(|it| it.as_mut_ptr().cast::<u8>());

    let width = a.len.min(BUFFER / b.len.min(16) / 64 * 64);
    let height = BUFFER / width;
    for top in (0..b.len).step_by(height) {
        for left in (0..a.len).step_by(width) {
            let a = Run::new(width.min(a.len - left), a.to, a.from);
            let b = Run::new(height.min(b.len - top), b.to, b.from);
            let (left, top, pitch) = (left as isize, top as isize, a.len as isize);
            let to = at(to, left * a.to + top * b.to, to_size);
            let mut from = at(from, left * a.from + top * b.from, from_size);
            let has_runs = |along: isize, down: isize| {
                along == 1 && (a.len >= SHORT_RUN || b.len == 1 || down == pitch)
            };
            let (mut target, mut to_pitch, mut from_pitch) = (to, b.to, b.from);
            // SAFETY: the piece is part of the plane, and fits either buffer.
            unsafe {
                let gather = |size, buffer, from, along, down| {
                    copy(
                        level,
                        size,
                        buffer,
                        from,
                        a.with(1, along),
                        b.with(pitch, down),
                    )
                };
                if !has_runs(a.from, b.from) {
                    gather(from_size, from_buffer, from, a.from, b.from);
                    (from, from_pitch) = (from_buffer, pitch);
                }
                if !has_runs(a.to, b.to) {
                    if conversion.add {
                        gather(to_size, to_buffer, to, a.to, b.to);
                    }
                    (target, to_pitch) = (to_buffer, pitch);
                }
                let is_one_run = to_pitch == pitch && from_pitch == pitch;
                let (runs, len) = if is_one_run {
                    (1, a.len * b.len)
                } else {
                    (b.len, a.len)
                };
                for run in 0..runs as isize {
                    let to = at(target, run * to_pitch, to_size);
                    conversion.line(level, to, at(from, run * from_pitch, from_size), len);
                }
                if target != to {
                    let (a, b) = (a.with(a.to, 1), b.with(b.to, pitch));
                    copy(level, to_size, to, to_buffer, a, b);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests;
