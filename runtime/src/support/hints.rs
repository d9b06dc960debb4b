//! What changes the speed of generated code, and not its results.

use std::mem::MaybeUninit;

/// Beyond this many bytes, the next row would push the current one out of the nearest caches.
const LONGEST_PREFETCHED: u64 = 16 << 10;

/// Room for values that one step computes and the next ones reuse.
#[inline(always)]
pub fn empty_slot<T>() -> MaybeUninit<T> {
    MaybeUninit::uninit()
}

/// The slot's address, hidden from the optimiser, which would otherwise hold registers for it in every call.
#[inline(always)]
pub fn in_memory<T>(slot: &mut MaybeUninit<T>) -> *mut T {
    std::hint::black_box(slot.as_mut_ptr())
}

/// Asks the cache for the `LANES` scalars that lie one row, or `step` scalars, after `at`.
#[inline(always)]
#[cfg_attr(
    not(target_arch = "x86_64"),
    expect(unused_variables, reason = "stable Rust can prefetch only there")
)]
pub fn prefetch<T, const LANES: usize>(at: *mut T, step: isize, row: u64) {
    let bytes = LANES * size_of::<T>();
    if step != 0 && bytes >= 32 && row <= LONGEST_PREFETCHED / size_of::<T>() as u64 {
        for line in 0..bytes.div_ceil(64) {
            let address = at
                .wrapping_offset(step)
                .cast::<i8>()
                .wrapping_add(64 * line);
            #[cfg(target_arch = "x86_64")]
            // SAFETY: every x86-64 has the instruction, and it may be given any address.
            unsafe {
                use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
                _mm_prefetch::<_MM_HINT_T0>(address);
            }
        }
    }
}
