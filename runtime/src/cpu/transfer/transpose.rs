//! Transposes a plane in blocks that fit the registers.
//!
//! Zipping each of the first `N / 2` vectors with its counterpart in the second half, `log2(N)` times,
//! transposes `N` vectors of `N` scalars. Where zips stay inside 128-bit lanes, each lane of a vector
//! is loaded from another line, and so a block is taller than it is wide.

use std::ops::Range;

use super::copy::Run;
use crate::simd::Detected;

/// Copies a plane whose `to` is dense along `a` and whose `from` is dense along `b`, unless it is
/// smaller than any block. Tells whether it did.
///
/// # Safety
/// As for [`super::copy::copy`].
pub(super) unsafe fn transpose(
    level: Detected,
    size: usize,
    to: *mut u8,
    from: *const u8,
    a: Run,
    b: Run,
) -> bool {
    let plane = Plane {
        to,
        from,
        lines: a.len,
        columns: b.len,
        to_pitch: b.to * size as isize,
        from_pitch: a.from * size as isize,
    };
    // SAFETY: it is the same plane, with pitches in bytes.
    unsafe { arch::transpose(level, size, &plane) }
}

/// Pitches are in bytes. A line of `from` becomes a column of `to`.
#[allow(dead_code, reason = "a target without SIMD has no blocks")]
struct Plane {
    to: *mut u8,
    from: *const u8,
    lines: usize,
    columns: usize,
    to_pitch: isize,
    from_pitch: isize,
}

/// The part of an axis that whole blocks cover and, if that is not all of it, its last block.
#[inline(always)]
fn whole_and_last(len: usize, block: usize) -> impl Iterator<Item = Range<usize>> {
    let parts = if len.is_multiple_of(block) { 1 } else { 2 };
    (0..parts).map(move |part| {
        if part == 0 {
            0..len / block * block
        } else {
            len - block..len
        }
    })
}

/// Defines a function that transposes a plane in blocks of `$lanes * $n` lines by `$n` columns.
/// The last blocks overlap those before them.
#[allow(unused_macros, reason = "a target without SIMD has no blocks")]
macro_rules! blocks {
    ($level:ident $name:ident: $size:literal bytes, $n:literal by $lanes:literal, $load:expr, $zip:expr, $store:expr) => {
        crate::simd::target! { $level
            /// # Safety
            /// As for [`transpose`], and the machine has this level.
            unsafe fn $name(plane: &Plane) -> bool {
                const LINES: usize = $n * $lanes;
                let &Plane { to, from, lines, columns, to_pitch, from_pitch } = plane;
                if lines < LINES || columns < $n {
                    return false;
                }
                // SAFETY: each block is inside the plane, and the caller has checked the level.
                let block = |from: *const u8, to: *mut u8| unsafe {
                    let mut vectors = [$load(from, $n * from_pitch); $n];
                    for i in 1..$n {
                        vectors[i] = $load(from.offset(i as isize * from_pitch), $n * from_pitch);
                    }
                    for _ in 0..usize::ilog2($n) {
                        let before = vectors;
                        for i in 0..$n / 2 {
                            (vectors[2 * i], vectors[2 * i + 1]) = $zip(before[i], before[i + $n / 2]);
                        }
                    }
                    for i in 0..$n {
                        $store(to.offset(i as isize * to_pitch).cast(), vectors[i]);
                    }
                };
                let blocks = |columns: Range<usize>, lines: Range<usize>| {
                    let mut from = from.wrapping_offset(lines.start as isize * from_pitch).wrapping_add(columns.start * $size);
                    let mut to = to.wrapping_offset(columns.start as isize * to_pitch).wrapping_add(lines.start * $size);
                    for _ in 0..lines.len() / LINES {
                        for column in (0..columns.len() / $n).map(|block| block * $n) {
                            block(from.wrapping_add(column * $size), to.wrapping_offset(column as isize * to_pitch));
                        }
                        (from, to) = (from.wrapping_offset(LINES as isize * from_pitch), to.wrapping_add(LINES * $size));
                    }
                };
                for lines in whole_and_last(lines, LINES) {
                    for columns in whole_and_last(columns, $n) {
                        blocks(columns, lines.clone());
                    }
                }
                true
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
mod arch {
    use std::arch::x86_64::*;

    use super::{Detected, Plane, Range, whole_and_last};
    use crate::simd::Level;

    macro_rules! in_lanes {
        ($narrow:ident $wide:ident: $size:literal $n:literal, $low:ident $high:ident $wide_low:ident $wide_high:ident) => {
            blocks!(baseline $narrow: $size bytes, $n by 1,
                |from: *const u8, _| _mm_loadu_si128(from.cast()),
                |a, b| ($low(a, b), $high(a, b)),
                _mm_storeu_si128);
            blocks!(avx2 $wide: $size bytes, $n by 2,
                |from: *const u8, next| _mm256_loadu2_m128i(from.offset(next).cast(), from.cast()),
                |a, b| ($wide_low(a, b), $wide_high(a, b)),
                _mm256_storeu_si256);
        };
    }
    in_lanes!(sse_1 avx2_1: 1 16, _mm_unpacklo_epi8 _mm_unpackhi_epi8 _mm256_unpacklo_epi8 _mm256_unpackhi_epi8);
    in_lanes!(sse_2 avx2_2: 2 8, _mm_unpacklo_epi16 _mm_unpackhi_epi16 _mm256_unpacklo_epi16 _mm256_unpackhi_epi16);
    in_lanes!(sse_4 avx2_4: 4 4, _mm_unpacklo_epi32 _mm_unpackhi_epi32 _mm256_unpacklo_epi32 _mm256_unpackhi_epi32);
    in_lanes!(sse_8 avx2_8: 8 2, _mm_unpacklo_epi64 _mm_unpackhi_epi64 _mm256_unpacklo_epi64 _mm256_unpackhi_epi64);

    blocks!(avx512 avx512_4: 4 bytes, 16 by 1,
        |from: *const u8, _| _mm512_loadu_si512(from.cast()),
        |a, b| {
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
            (_mm512_permutex2var_epi32(a, low, b), _mm512_permutex2var_epi32(a, high, b))
        },
        _mm512_storeu_si512);
    blocks!(avx512 avx512_8: 8 bytes, 8 by 1,
        |from: *const u8, _| _mm512_loadu_si512(from.cast()),
        |a, b| {
            let low = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
            let high = _mm512_add_epi64(low, _mm512_set1_epi64(4));
            (_mm512_permutex2var_epi64(a, low, b), _mm512_permutex2var_epi64(a, high, b))
        },
        _mm512_storeu_si512);

    /// # Safety
    /// As for [`super::transpose`].
    pub(super) unsafe fn transpose(level: Detected, size: usize, plane: &Plane) -> bool {
        type Blocks = unsafe fn(&Plane) -> bool;
        let by_level: &[Blocks] = match size {
            1 => &[sse_1, avx2_1],
            2 => &[sse_2, avx2_2],
            4 => &[sse_4, avx2_4, avx512_4],
            _ => &[sse_8, avx2_8, avx512_8],
        };
        // Sixteen lines that are whole pages apart share one set of the cache, and would push out each other's halves.
        let straddles = plane.from_pitch % 1024 == 0 && !plane.from.addr().is_multiple_of(64);
        let level = level.level().min(if straddles {
            Level::Avx2
        } else {
            Level::Avx512
        });
        // SAFETY: the machine has each level up to `level`.
        by_level
            .iter()
            .take(level as usize + 1)
            .rev()
            .any(|blocks| unsafe { blocks(plane) })
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use std::arch::aarch64::*;

    use super::{Detected, Plane, Range, whole_and_last};

    macro_rules! neon {
        ($name:ident: $size:literal $n:literal, $load:ident $low:ident $high:ident $store:ident) => {
            blocks!(baseline $name: $size bytes, $n by 1,
                |from: *const u8, _| $load(from.cast()),
                |a, b| ($low(a, b), $high(a, b)),
                $store);
        };
    }
    neon!(neon_1: 1 16, vld1q_u8 vzip1q_u8 vzip2q_u8 vst1q_u8);
    neon!(neon_2: 2 8, vld1q_u16 vzip1q_u16 vzip2q_u16 vst1q_u16);
    neon!(neon_4: 4 4, vld1q_u32 vzip1q_u32 vzip2q_u32 vst1q_u32);
    neon!(neon_8: 8 2, vld1q_u64 vzip1q_u64 vzip2q_u64 vst1q_u64);

    /// # Safety
    /// As for [`super::transpose`].
    pub(super) unsafe fn transpose(_: Detected, size: usize, plane: &Plane) -> bool {
        // SAFETY: every AArch64 machine has NEON.
        unsafe { [neon_1, neon_2, neon_4, neon_8][size.ilog2() as usize](plane) }
    }
}

#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
mod arch {
    use std::arch::wasm32::*;

    use super::{Detected, Plane, Range, whole_and_last};

    macro_rules! simd128 {
        ($name:ident: $size:literal $n:literal, $shuffle:ident [$($low:literal)*] [$($high:literal)*]) => {
            blocks!(baseline $name: $size bytes, $n by 1,
                |from: *const u8, _| v128_load(from.cast()),
                |a, b| ($shuffle::<$($low),*>(a, b), $shuffle::<$($high),*>(a, b)),
                v128_store);
        };
    }
    simd128!(simd128_1: 1 16, u8x16_shuffle
        [0 16 1 17 2 18 3 19 4 20 5 21 6 22 7 23] [8 24 9 25 10 26 11 27 12 28 13 29 14 30 15 31]);
    simd128!(simd128_2: 2 8, u16x8_shuffle [0 8 1 9 2 10 3 11] [4 12 5 13 6 14 7 15]);
    simd128!(simd128_4: 4 4, u32x4_shuffle [0 4 1 5] [2 6 3 7]);
    simd128!(simd128_8: 8 2, u64x2_shuffle [0 2] [1 3]);

    /// # Safety
    /// As for [`super::transpose`].
    pub(super) unsafe fn transpose(_: Detected, size: usize, plane: &Plane) -> bool {
        // SAFETY: the whole program is built for SIMD128.
        unsafe { [simd128_1, simd128_2, simd128_4, simd128_8][size.ilog2() as usize](plane) }
    }
}

#[cfg(not(any(
    target_arch = "x86_64",
    target_arch = "aarch64",
    all(target_arch = "wasm32", target_feature = "simd128")
)))]
mod arch {
    /// # Safety
    /// As for [`super::transpose`].
    pub(super) unsafe fn transpose(_: super::Detected, _: usize, _: &super::Plane) -> bool {
        false
    }
}
