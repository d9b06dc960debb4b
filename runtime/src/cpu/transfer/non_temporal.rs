//! Non-temporal stores, which bypass the cache, for outputs that are too large to stay in it. An ordinary store
//! first reads the line that it replaces.

use super::CACHE_LINE;
use crate::simd::Detected;

/// Whether this architecture has such stores.
pub(crate) const HAS_NON_TEMPORAL_STORES: bool = cfg!(all(target_arch = "x86_64", not(miri)));

/// Copies `bytes`. Another thread may see them only after this one has dropped a [`Fence`].
///
/// # Safety
/// As for `ptr::copy_nonoverlapping`.
pub(super) unsafe fn copy(level: Detected, to: *mut u8, from: *const u8, bytes: usize) {
    let head = (to.addr().wrapping_neg() % CACHE_LINE).min(bytes);
    let whole = (bytes - head) / CACHE_LINE * CACHE_LINE * usize::from(HAS_NON_TEMPORAL_STORES);
    let tail = head + whole;
    // SAFETY: the three parts make up the caller's bytes, and the second starts at a cache line.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        #[cfg(target_arch = "x86_64")]
        level.pick::<unsafe fn(_, _, _)>(&[x86::sse, x86::avx2, x86::avx512])(
            to.add(head),
            from.add(head),
            whole,
        );
        to.add(tail)
            .copy_from_nonoverlapping(from.add(tail), bytes - tail);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = level;
}

/// Orders this thread's non-temporal stores before whatever it does next, when dropped.
pub(crate) struct Fence;

impl Drop for Fence {
    fn drop(&mut self) {
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        // SAFETY: every x86-64 machine has SSE.
        unsafe {
            std::arch::x86_64::_mm_sfence()
        };
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    macro_rules! lines {
        ($level:ident $name:ident, $bytes:literal, $load:ident, $store:ident) => {
            crate::simd::target! { $level
                /// # Safety
                /// As for [`copy`](super::copy), where the bytes at `to` are whole cache lines.
                pub(super) unsafe fn $name(to: *mut u8, from: *const u8, bytes: usize) {
                    for at in (0..bytes).step_by($bytes) {
                        // SAFETY: the caller gives whole cache lines of `to`.
                        unsafe { $store(to.add(at).cast(), $load(from.add(at).cast())) };
                    }
                }
            }
        };
    }
    lines!(baseline sse, 16, _mm_loadu_si128, _mm_stream_si128);
    lines!(avx2 avx2, 32, _mm256_loadu_si256, _mm256_stream_si256);
    lines!(avx512 avx512, 64, _mm512_loadu_si512, _mm512_stream_si512);
}
