//! Software prefetching, which changes the speed of generated code and never its results.

use super::BATCH;

/// The longest row that is prefetched, in bytes. A longer one would evict the current row from the nearest caches.
const LONGEST_PREFETCHED: u64 = 16 << 10;

/// The prefetch distance for rows of `len` scalars that lie `step` apart: the scalars from one group of `rows`
/// to the next, or 0 if the rows are too long.
#[inline(always)]
pub fn row_distance<T>(step: isize, rows: usize, len: u64) -> isize {
    let is_short = len <= LONGEST_PREFETCHED / size_of::<T>() as u64;
    if is_short {
        step.wrapping_mul(rows as isize)
    } else {
        0
    }
}

/// Prefetches one vector of an operand, at its distance in bytes beyond `at`.
///
/// # Safety
/// `distances` has an entry for the operand.
#[inline(always)]
pub unsafe fn prefetch_input<T, const LANES: usize>(
    at: *mut T,
    distances: &[isize],
    operand: usize,
) {
    // SAFETY: the index is in range.
    let distance = unsafe { *distances.get_unchecked(operand) };
    prefetch_lanes::<T, LANES>(at.wrapping_byte_offset(distance));
}

/// An operand's prefetch distance in a fissioned body, in bytes. Such a body loads in bursts, so it prefetches
/// the next batch even where the frame has no distances.
#[inline(always)]
pub fn batch_distance<T>(_: *mut T, distances: &[isize], operand: usize) -> isize {
    let batch = (BATCH * size_of::<T>()) as isize;
    *distances.get(operand).unwrap_or(&batch)
}

/// Prefetches the `LANES` scalars at `at`, unless they fill less than half a cache line.
#[inline(always)]
pub fn prefetch_lanes<T, const LANES: usize>(at: *mut T) {
    let bytes = LANES * size_of::<T>();
    if bytes >= 32 {
        for line in 0..bytes.div_ceil(64) {
            prefetch_line(at.cast::<u8>().wrapping_add(64 * line));
        }
    }
}

/// Prefetches the cache line that holds an address, which need not be valid.
#[inline(always)]
#[cfg_attr(
    not(target_arch = "x86_64"),
    expect(unused_variables, reason = "stable Rust can prefetch only there")
)]
pub(crate) fn prefetch_line(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it may be given any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
}
