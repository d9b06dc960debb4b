//! Writes to a shared output that wait in buffers until a batch of elements is done.

use std::mem::MaybeUninit;

/// The most elements whose writes wait.
pub const DEFERRED: usize = 128;

/// The offset of an element that writes nothing.
pub const NO_PLACE: i32 = i32::MIN;

/// The running totals of a sum over a batch.
const TOTALS: usize = 16;

/// A term or an offset for each element of a batch.
#[repr(align(64))]
pub struct Pending<T>([MaybeUninit<T>; DEFERRED]);

/// A buffer with nothing in it.
#[inline(always)]
pub fn pending<T>() -> Pending<T> {
    Pending([const { MaybeUninit::uninit() }; DEFERRED])
}

impl<T> Pending<T> {
    /// The address of one element's entry.
    #[inline(always)]
    pub fn entry(&mut self, element: usize) -> *mut T {
        self.0.as_mut_ptr().cast::<T>().wrapping_add(element)
    }

    /// The first `count` entries.
    ///
    /// # Safety
    /// They have been written.
    #[inline(always)]
    pub unsafe fn first(&self, count: usize) -> &[T] {
        // SAFETY: those entries are initialised.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), count) }
    }
}

/// The place of a write that has not run.
#[inline(always)]
pub fn no_place<T>() -> *mut T {
    std::ptr::null_mut()
}

/// Updates one place with a term.
///
/// # Safety
/// The place may be read and written.
#[inline(always)]
pub unsafe fn update_place<S: Copy, T>(place: *mut S, term: T, update: impl Fn(S, T) -> S) {
    // SAFETY: the caller vouches for the place.
    unsafe { place.write(update(place.read(), term)) }
}

/// Updates a place for each term, from `to` on and `stride` apart.
///
/// # Safety
/// Those places may be read and written, and no other thread uses them.
#[inline(always)]
pub(crate) unsafe fn update_line<S: Copy, T: Copy>(
    to: *mut S,
    stride: isize,
    terms: &[T],
    update: impl Fn(S, T) -> S,
) {
    for (at, &term) in terms.iter().enumerate() {
        // SAFETY: the caller vouches for the place. The optimiser makes a dense loop for a stride of 1.
        unsafe {
            match stride {
                1 => update_place(to.add(at), term, &update),
                _ => update_place(to.offset(at as isize * stride), term, &update),
            }
        }
    }
}

/// Combines a multiple of [`TOTALS`] terms into that many running totals, and then those by halves.
#[inline(always)]
pub(crate) fn fold_terms<T: Copy>(terms: &[T], identity: T, combine: impl Fn(T, T) -> T) -> T {
    let mut totals = [identity; TOTALS];
    for chunk in terms.chunks_exact(TOTALS) {
        for (total, &term) in totals.iter_mut().zip(chunk) {
            *total = combine(*total, term);
        }
    }
    for half in [8, 4, 2, 1] {
        for at in 0..half {
            totals[at] = combine(totals[at], totals[at + half]);
        }
    }
    totals[0]
}
