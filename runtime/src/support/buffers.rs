//! Where values wait for reuse: the results of hoisted work, and what loop fission passes between its loops.

use std::mem::MaybeUninit;

use crate::abi::{Frame, HoistBuffer, MAX_LANES};

/// The elements that go through one loop of a fissioned body before the next: enough for iterations to overlap.
pub const BATCH: usize = 256;

/// Room for one value of each element of a batch.
#[repr(align(64))]
pub struct Batch(#[expect(dead_code, reason = "used through a pointer")] [u64; BATCH]);

/// The end of the batch that starts at `first`. It is hidden from the optimiser, which would fully unroll
/// loops that it knew to be so short.
#[inline(always)]
pub fn batch_end(first: usize, count: usize) -> usize {
    std::hint::black_box(count.min(first + BATCH))
}

/// An uninitialised stack slot.
#[inline(always)]
pub fn empty_slot<T>() -> MaybeUninit<T> {
    MaybeUninit::uninit()
}

/// The slot's address. It is hidden from the optimiser, which would otherwise keep the slot in registers, even
/// in calls that never use it.
#[inline(always)]
pub fn in_memory<T>(slot: &mut MaybeUninit<T>) -> *mut T {
    std::hint::black_box(slot.as_mut_ptr())
}

/// The frame's buffer for a hoisted group, which is null if the frame has none.
#[inline(always)]
pub fn hoist_buffer(frame: &Frame<'_>, group: usize) -> HoistBuffer {
    *frame
        .hoist_buffers
        .get(group)
        .unwrap_or(&HoistBuffer::UNWANTED)
}

impl HoistBuffer {
    pub(crate) const UNWANTED: Self = Self {
        ptr: std::ptr::null_mut(),
        is_filled: false,
    };

    /// Where a fissioned body keeps one of the group's results for the batch that starts at `first`: in this
    /// buffer, or in `own` if this one is null.
    #[inline(always)]
    pub fn batch(self, result: usize, first: usize, count: usize, own: *mut Batch) -> *mut Batch {
        if self.ptr.is_null() {
            return own;
        }
        let at = result * count.next_multiple_of(MAX_LANES) + first;
        self.ptr.cast::<u64>().wrapping_add(at).cast()
    }

    /// Saves the group's results for the frame's vector with this number, unless the buffer is null.
    ///
    /// # Safety
    /// The frame has that many vectors, and `T` is the tuple of the group's results.
    #[inline(always)]
    pub unsafe fn write<T>(self, vector: usize, results: T) {
        if !self.ptr.is_null() {
            // SAFETY: the buffer has room for the results of each vector.
            unsafe { self.ptr.cast::<T>().add(vector).write(results) };
        }
    }

    /// The results that were saved for the vector with this number.
    ///
    /// # Safety
    /// As for [`Self::write`], and the buffer is filled.
    #[inline(always)]
    pub unsafe fn read<T>(self, vector: usize) -> T {
        // SAFETY: the call that filled the buffer wrote this entry.
        unsafe { self.ptr.cast::<T>().add(vector).read() }
    }
}
