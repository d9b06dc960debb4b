//! Copies a plane of scalars from one layout to another.
//!
//! The loops with constant strides are written for the optimiser, which makes shuffles of them.

use std::mem::{self, MaybeUninit};
use std::ptr;

use super::transpose::transpose;
use crate::simd::{Detected, per_level};

/// One axis of a plane, with its strides in scalars.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub(super) len: usize,
    pub(super) to: isize,
    pub(super) from: isize,
}

impl Run {
    pub(super) fn new(len: usize, to: isize, from: isize) -> Self {
        Self { len, to, from }
    }

    /// The same length with other strides.
    #[inline(always)]
    pub(super) fn with(self, to: isize, from: isize) -> Self {
        Self::new(self.len, to, from)
    }
}

/// Copies scalars of `size` bytes.
///
/// # Safety
/// Both pointers are valid and aligned for every offset of the plane, and do not overlap.
pub(super) unsafe fn copy(
    level: Detected,
    size: usize,
    to: *mut u8,
    from: *const u8,
    mut a: Run,
    mut b: Run,
) {
    type Plane = [unsafe fn(Detected, *mut u8, *const u8, &Run, &Run); 3];
    macro_rules! plane {
        ($bits:ty) => {
            per_level!([x1, x1, x1] fn(level: Detected, to: *mut u8, from: *const u8, a: &Run, b: &Run) {
                plane::<$bits>(level, to.cast(), from.cast(), *a, *b)
            })
        };
    }
    // Bytes may be a record's padding.
    static BY_SIZE: [Plane; 4] = [
        plane!(MaybeUninit<u8>),
        plane!(u16),
        plane!(u32),
        plane!(u64),
    ];

    if b.len > 1 && (a.len == 1 || (a.to != 1 && b.to == 1)) {
        mem::swap(&mut a, &mut b);
    }
    // SAFETY: the plane is the caller's, whichever of its axes comes first.
    unsafe { level.pick(&BY_SIZE[size.ilog2() as usize])(level, to, from, &a, &b) }
}

/// Lines shorter than this are not worth a vector loop each.
const SHORT: usize = 8;

/// `a` is the axis along which `to` is dense, if there is one.
///
/// # Safety
/// As for [`copy`].
#[inline(always)]
unsafe fn plane<T: Copy>(level: Detected, to: *mut T, from: *const T, a: Run, b: Run) {
    let size = size_of::<T>();
    // SAFETY: each arm copies the plane, given the strides that it matches.
    unsafe {
        if a.to == 1 && b.from == 1 && b.len > 1 && a.from != 1 {
            let (is_to_dense, is_from_dense) = (b.to == a.len as isize, a.from == b.len as isize);
            match (is_to_dense, a.len, is_from_dense, b.len) {
                (true, 2, ..) => return interleave::<T, 2>(to, from, a.from, b.len),
                (true, 3, ..) => return interleave::<T, 3>(to, from, a.from, b.len),
                (true, 4, ..) => return interleave::<T, 4>(to, from, a.from, b.len),
                (true, 6, ..) => return interleave::<T, 6>(to, from, a.from, b.len),
                (true, 8, ..) if size == 1 => return interleave::<T, 8>(to, from, a.from, b.len),
                (.., true, 2) => return deinterleave::<T, 2>(to, from, b.to, a.len),
                (.., true, 3) => return deinterleave::<T, 3>(to, from, b.to, a.len),
                (.., true, 4) => return deinterleave::<T, 4>(to, from, b.to, a.len),
                (.., true, 6) => return deinterleave::<T, 6>(to, from, b.to, a.len),
                (.., true, 8) if size == 1 => return deinterleave::<T, 8>(to, from, b.to, a.len),
                _ if a.from != 0 && transpose(level, size, to.cast(), from.cast(), a, b) => return,
                _ => {}
            }
        }
        match (a.to, a.from) {
            (1, 1) => {
                let b = b.with(b.to * size as isize, b.from * size as isize);
                dense_lines(to.cast(), from.cast(), a.len * size, b)
            }
            _ if a.len < SHORT && b.len > a.len => lines(to, from, b, a),
            (1, 0) => lines(to, from, a.with(1, 0), b),
            (1, -1) => lines(to, from, a.with(1, -1), b),
            (1, 2) => lines(to, from, a.with(1, 2), b),
            (1, 3) => lines(to, from, a.with(1, 3), b),
            (1, 4) => lines(to, from, a.with(1, 4), b),
            (2, 1) => lines(to, from, a.with(2, 1), b),
            (-1, 1) => lines(to, from, a.with(-1, 1), b),
            _ => lines(to, from, a, b),
        }
    }
}

/// Copies the plane scalar by scalar.
///
/// # Safety
/// As for [`copy`].
#[inline(always)]
unsafe fn lines<T: Copy>(to: *mut T, from: *const T, a: Run, b: Run) {
    for line in 0..b.len as isize {
        // SAFETY: the offsets are those of the plane.
        unsafe {
            let (to, from) = (to.offset(line * b.to), from.offset(line * b.from));
            if a.from == 0 {
                let value = *from;
                (0..a.len as isize).for_each(|i| *to.offset(i * a.to) = value);
            } else {
                (0..a.len as isize).for_each(|i| *to.offset(i * a.to) = *from.offset(i * a.from));
            }
        }
    }
}

/// Copies dense lines of `bytes` each. A short one is two moves that overlap, which is much faster than a call of `memcpy`.
///
/// # Safety
/// As for [`copy`], where the strides of `b` count bytes.
#[inline(always)]
unsafe fn dense_lines(to: *mut u8, from: *const u8, bytes: usize, b: Run) {
    macro_rules! each_line {
        ($($start:expr, $len:expr);*) => {
            for line in 0..b.len as isize {
                // SAFETY: the bytes are part of the line.
                unsafe { $(ptr::copy_nonoverlapping(from.offset(line * b.from).add($start), to.offset(line * b.to).add($start), $len);)* }
            }
        };
    }
    match bytes {
        2..4 => each_line!(0, 2; bytes - 2, 2),
        4..8 => each_line!(0, 4; bytes - 4, 4),
        8..16 => each_line!(0, 8; bytes - 8, 8),
        16..32 => each_line!(0, 16; bytes - 16, 16),
        32..64 => each_line!(0, 32; bytes - 32, 32),
        64..=128 => each_line!(0, 64; bytes - 64, 64),
        _ => each_line!(0, bytes),
    }
}

/// From `K` lines that are `pitch` apart, into groups of `K`.
///
/// # Safety
/// As for [`copy`], for a plane of that shape.
#[inline(always)]
unsafe fn interleave<T: Copy, const K: usize>(
    to: *mut T,
    from: *const T,
    pitch: isize,
    len: usize,
) {
    for i in 0..len {
        for k in 0..K {
            // SAFETY: the offsets are those of the plane.
            unsafe { *to.add(i * K + k) = *from.offset(k as isize * pitch).add(i) };
        }
    }
}

/// From groups of `K`, into `K` lines that are `pitch` apart.
///
/// # Safety
/// As for [`copy`], for a plane of that shape.
#[inline(always)]
unsafe fn deinterleave<T: Copy, const K: usize>(
    to: *mut T,
    from: *const T,
    pitch: isize,
    len: usize,
) {
    for i in 0..len {
        for k in 0..K {
            // SAFETY: the offsets are those of the plane.
            unsafe { *to.offset(k as isize * pitch).add(i) = *from.add(i * K + k) };
        }
    }
}
