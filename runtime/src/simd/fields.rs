//! Reads and writes the fields of structs of any types, as 32-bit words.
//!
//! Each lane's element gives up to four adjacent words in one access, and a transposition then gives a vector
//! of each word. A narrow field is part of a word, and a 64-bit one is two.
//!
//! # Safety
//!
//! The words of the first `count` lanes must lie in valid memory, and hold no padding. They need no alignment,
//! and no other bytes are touched. A pitch counts bytes.

use std::ptr::copy_nonoverlapping;

/// Writes these functions for one width.
macro_rules! fields {
    ($level:ident [$($i:tt)*]) => { inlined! { $level
        /// Reads `K` adjacent words for each lane, where `K` is 1, 2 or 4. Only the first `K` vectors have a meaning.
        pub unsafe fn load_words<const K: usize>(mut from: *const u8, mut pitch: isize, count: usize) -> [U32; 4] {
            if pitch == 0 {
                // SAFETY: there is at least one lane.
                let word = |at: usize| splat_u32(unsafe { from.cast::<u32>().add(at % K).read_unaligned() });
                return [word(0), word(1), word(2), word(3)];
            }
            let mut padded = std::mem::MaybeUninit::<[[u32; K]; LANES]>::uninit();
            if count < LANES {
                let (to, size) = (padded.write([[0; K]; LANES]).as_mut_ptr().cast(), size_of::<[u32; K]>());
                // SAFETY: the caller vouches for the first `count` lanes, and the buffer has room for all.
                unsafe { crate::simd::fields::copy_lanes((to, size as isize), (from, pitch), size, count) };
                (from, pitch) = (to, size as isize);
            }
            let mut words = [splat_u32(0); 4];
            $(
                let first = from.wrapping_offset(register::first_lane($i) as isize * pitch);
                // SAFETY: every lane now has its words.
                let lanes = |at: isize| unsafe { register::load_quads::<K>(first.offset(at * pitch), 4 * pitch) };
                [words[0].$i, words[1].$i, words[2].$i, words[3].$i] =
                    register::transpose_quads([lanes(0), lanes(1), lanes(2), lanes(3)]);
            )*
            words
        }

        /// Writes `K` adjacent words for each lane, one from each vector.
        pub unsafe fn store_words<const K: usize>(to: *mut u8, pitch: isize, count: usize, words: [U32; K]) {
            let (mut padded, size) = (std::mem::MaybeUninit::<[[u32; K]; LANES]>::uninit(), size_of::<[u32; K]>());
            let (start, step) = if count < LANES { (padded.as_mut_ptr().cast(), size as isize) } else { (to, pitch) };
            $(
                let first = start.wrapping_offset(register::first_lane($i) as isize * step);
                let lanes = register::transpose_quads([words[0].$i, words[1 % K].$i, words[2 % K].$i, words[3 % K].$i]);
                // SAFETY: there is room for every lane's words.
                let store = |at: usize| unsafe { register::store_quads::<K>(first.offset(at as isize * step), 4 * step, lanes[at]) };
                store(0);
                store(1);
                store(2);
                store(3);
            )*
            if count < LANES {
                // SAFETY: the buffer is written, and the caller vouches for the first `count` lanes.
                unsafe { crate::simd::fields::copy_lanes((to, pitch), (start, step), size, count) };
            }
        }

        /// The word, shifted so that its top bits are the field of `size` bytes that starts at `byte`.
        pub fn raise_field(word: U32, byte: u32, size: u32) -> U32 {
            shl_by_u32(word, 32 - 8 * size - crate::simd::fields::shift_of(byte, size))
        }

        /// The word that has the low `size` bytes of `field` from `byte` on, and otherwise zeros.
        pub fn place_field(field: U32, byte: u32, size: u32) -> U32 {
            shl_by_u32(and_u32(field, splat_u32(u32::MAX >> (32 - 8 * size))), crate::simd::fields::shift_of(byte, size))
        }

        /// The 64-bit field that two words make, in the order of memory.
        pub fn join_words(first: U32, second: U32) -> U64 {
            let (low, high) = if cfg!(target_endian = "little") { (first, second) } else { (second, first) };
            or_u64(cast_u32_u64(low), shl_by_u64(cast_u32_u64(high), 32))
        }

        /// The inverse of `join_words`.
        pub fn split_words(field: U64) -> [U32; 2] {
            let (low, high) = (cast_u64_u32(field), cast_u64_u32(shr_by_u64(field, 32)));
            if cfg!(target_endian = "little") { [low, high] } else { [high, low] }
        }
    }};
}

/// The bits of a word that lie below its field of `size` bytes which starts at `byte`.
#[inline(always)]
pub(super) const fn shift_of(byte: u32, size: u32) -> u32 {
    8 * if cfg!(target_endian = "little") {
        byte
    } else {
        4 - size - byte
    }
}

/// Copies `size` bytes for each of `count` lanes. Each side is an address and a pitch.
///
/// # Safety
/// Those bytes may be read or written, and the two sides do not overlap.
#[cold]
#[inline(never)]
pub(super) unsafe fn copy_lanes(
    (to, to_pitch): (*mut u8, isize),
    (from, from_pitch): (*const u8, isize),
    size: usize,
    count: usize,
) {
    for lane in 0..count as isize {
        // SAFETY: the caller vouches for this lane.
        unsafe {
            copy_nonoverlapping(
                from.offset(lane * from_pitch),
                to.offset(lane * to_pitch),
                size,
            )
        };
    }
}
