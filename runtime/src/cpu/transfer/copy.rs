//! Copies a plane of scalars from one layout to another.
//!
//! The loops with constant strides are written for the optimiser, which makes shuffles of them.

use std::{mem, ptr};

use super::transpose::transpose;
use crate::simd::{Level, per_level};

/// One axis of a plane, with its strides in scalars.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub(super) len: usize,
    pub(super) to: isize,
    pub(super) from: isize,
}

/// Copies scalars of `size` bytes.
///
/// # Safety
/// Both pointers are valid and aligned for every offset of the plane, and do not overlap. The machine has `level`.
pub(super) unsafe fn copy(
    level: Level,
    size: usize,
    to: *mut u8,
    from: *const u8,
    mut a: Run,
    mut b: Run,
) {
    type Plane = [unsafe fn(Level, *mut u8, *const u8, &Run, &Run); 3];
    macro_rules! plane {
        ($bits:ty) => {
            per_level!([x1, x1, x1] fn(level: Level, to: *mut u8, from: *const u8, a: &Run, b: &Run) {
                plane::<$bits>(level, to.cast(), from.cast(), *a, *b)
            })
        };
    }
    static BY_SIZE: [Plane; 4] = [plane!(u8), plane!(u16), plane!(u32), plane!(u64)];

    if b.len > 1 && (a.len == 1 || (a.to != 1 && b.to == 1)) {
        mem::swap(&mut a, &mut b);
    }
    // SAFETY: as the caller says.
    unsafe { BY_SIZE[size.ilog2() as usize][level as usize](level, to, from, &a, &b) }
}

/// Lines shorter than this are not worth a vector loop each.
const SHORT: usize = 8;

/// `a` is the axis along which `to` is dense, if there is one.
#[inline(always)]
unsafe fn plane<T: Copy>(level: Level, to: *mut T, from: *const T, a: Run, b: Run) {
    // SAFETY: each arm copies the plane, given the strides that it matches.
    unsafe {
        if a.to == 1 && b.from == 1 && b.len > 1 && a.from != 1 {
            match (
                b.to == a.len as isize,
                a.len,
                a.from == b.len as isize,
                b.len,
            ) {
                (true, 2, ..) => return interleave::<T, 2>(to, from, a.from, b.len),
                (true, 3, ..) => return interleave::<T, 3>(to, from, a.from, b.len),
                (true, 4, ..) => return interleave::<T, 4>(to, from, a.from, b.len),
                (true, 6, ..) => return interleave::<T, 6>(to, from, a.from, b.len),
                (true, 8, ..) if size_of::<T>() == 1 => {
                    return interleave::<T, 8>(to, from, a.from, b.len);
                }
                (.., true, 2) => return deinterleave::<T, 2>(to, from, b.to, a.len),
                (.., true, 3) => return deinterleave::<T, 3>(to, from, b.to, a.len),
                (.., true, 4) => return deinterleave::<T, 4>(to, from, b.to, a.len),
                (.., true, 6) => return deinterleave::<T, 6>(to, from, b.to, a.len),
                (.., true, 8) if size_of::<T>() == 1 => {
                    return deinterleave::<T, 8>(to, from, b.to, a.len);
                }
                _ if a.from != 0
                    && transpose(level, size_of::<T>(), to.cast(), from.cast(), a, b) =>
                {
                    return;
                }
                _ => {}
            }
        }
        match (a.to, a.from) {
            (1, 1) => dense_lines(
                to.cast(),
                from.cast(),
                a.len * size_of::<T>(),
                in_bytes::<T>(b),
            ),
            _ if a.len < SHORT && b.len > a.len => lines(to, from, b, a),
            (1, 0) => lines(
                to,
                from,
                Run {
                    to: 1,
                    from: 0,
                    ..a
                },
                b,
            ),
            (1, -1) => lines(
                to,
                from,
                Run {
                    to: 1,
                    from: -1,
                    ..a
                },
                b,
            ),
            (1, 2) => lines(
                to,
                from,
                Run {
                    to: 1,
                    from: 2,
                    ..a
                },
                b,
            ),
            (1, 3) => lines(
                to,
                from,
                Run {
                    to: 1,
                    from: 3,
                    ..a
                },
                b,
            ),
            (1, 4) => lines(
                to,
                from,
                Run {
                    to: 1,
                    from: 4,
                    ..a
                },
                b,
            ),
            (2, 1) => lines(
                to,
                from,
                Run {
                    to: 2,
                    from: 1,
                    ..a
                },
                b,
            ),
            (-1, 1) => lines(
                to,
                from,
                Run {
                    to: -1,
                    from: 1,
                    ..a
                },
                b,
            ),
            _ => lines(to, from, a, b),
        }
    }
}

#[inline(always)]
fn in_bytes<T>(run: Run) -> Run {
    let size = size_of::<T>() as isize;
    Run {
        to: run.to * size,
        from: run.from * size,
        ..run
    }
}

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

/// A short line is two moves that overlap, which is much faster than a call of `memcpy`.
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
