//! What changes the speed of generated code, and not its results.

use std::mem::MaybeUninit;

use crate::abi::{Frame, HoistBuffer, MAX_LANES, SHORTEST_ALIGNED};

/// Beyond this many bytes, the next row would push the current one out of the nearest caches.
const LONGEST_PREFETCHED: u64 = 16 << 10;

/// The elements that go through one phase of a body before the next: enough for its steps to overlap.
pub const BATCH: usize = 256;

/// Room for one value of each element of a batch.
#[repr(align(64))]
pub struct Batch(#[expect(dead_code, reason = "used through a pointer")] [u64; BATCH]);

/// Where the batch that starts at `first` ends. The optimiser would unroll loops that it knew to be so short.
#[inline(always)]
pub fn batch_end(first: usize, count: usize) -> usize {
    std::hint::black_box(count.min(first + BATCH))
}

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

/// Where the frame keeps some work from one line to the next, if it does.
#[inline(always)]
pub fn memo(frame: &Frame<'_>, number: usize) -> HoistBuffer {
    *frame
        .hoist_buffers
        .get(number)
        .unwrap_or(&HoistBuffer::UNWANTED)
}

impl HoistBuffer {
    pub(crate) const UNWANTED: Self = Self {
        ptr: std::ptr::null_mut(),
        is_filled: false,
    };

    /// Where a body in phases keeps one result for the batch that starts at `first`: `own`, if it is not wanted.
    #[inline(always)]
    pub fn batch(self, result: usize, first: usize, count: usize, own: *mut Batch) -> *mut Batch {
        if self.ptr.is_null() {
            return own;
        }
        let at = result * count.next_multiple_of(MAX_LANES) + first;
        self.ptr.cast::<u64>().wrapping_add(at).cast()
    }

    /// Keeps the results of one step, if they are wanted.
    ///
    /// # Safety
    /// The step is one of the frame's, and `T` holds the results of this memo's work.
    #[inline(always)]
    pub unsafe fn write<T>(self, step: usize, results: T) {
        if !self.ptr.is_null() {
            // SAFETY: there is room for each step.
            unsafe { self.ptr.cast::<T>().add(step).write(results) };
        }
    }

    /// # Safety
    /// As for [`Self::write`], and it is filled.
    #[inline(always)]
    pub unsafe fn read<T>(self, step: usize) -> T {
        // SAFETY: the same step of the last line wrote it.
        unsafe { self.ptr.cast::<T>().add(step).read() }
    }
}

/// The scalars from one group of rows to the next, or 0 if that is not worth prefetching.
#[inline(always)]
pub fn ahead<T>(step: isize, together: usize, row: u64) -> isize {
    let is_short = row <= LONGEST_PREFETCHED / size_of::<T>() as u64;
    if is_short {
        step.wrapping_mul(together as isize)
    } else {
        0
    }
}

/// Where the first piece of a sweep ends, so that no register of the second straddles cache lines of
/// the row. Registers of four lanes seldom do, since allocations are aligned for them.
#[inline(always)]
pub fn aligned_end<T, const LANES: usize>(row: *mut T, start: u64, end: u64) -> u64 {
    let head = row.wrapping_add(start as usize).addr().wrapping_neg() / size_of::<T>()
        % LANES.min(64 / size_of::<T>());
    let is_long = end - start >= (SHORTEST_ALIGNED / size_of::<T>()) as u64;
    if LANES > 4 && is_long && head != 0 {
        start + head as u64
    } else {
        end
    }
}

/// Asks the cache for the `LANES` scalars that a loop reaches about when memory can deliver them.
///
/// # Safety
/// There is a lead for the operand.
#[inline(always)]
pub unsafe fn prefetch_ahead<T, const LANES: usize>(at: *mut T, leads: &[isize], operand: usize) {
    // SAFETY: as the caller says.
    let lead = unsafe { *leads.get_unchecked(operand) };
    prefetch_step::<T, LANES>(at.wrapping_byte_offset(lead));
}

/// The same in a body with phases, which asks for its next batch even from the caches.
#[inline(always)]
pub fn prefetch_batch<T, const LANES: usize>(at: *mut T, leads: &[isize], operand: usize) {
    let batch = (BATCH * size_of::<T>()) as isize;
    prefetch_step::<T, LANES>(at.wrapping_byte_offset(*leads.get(operand).unwrap_or(&batch)));
}

/// Asks the cache for the `LANES` scalars at `at`, unless they are a small part of a line.
#[inline(always)]
pub fn prefetch_step<T, const LANES: usize>(at: *mut T) {
    let bytes = LANES * size_of::<T>();
    if bytes >= 32 {
        for line in 0..bytes.div_ceil(64) {
            prefetch_line(at.cast::<u8>().wrapping_add(64 * line));
        }
    }
}

/// Asks the cache for the line that holds an address, which need not be valid.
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
