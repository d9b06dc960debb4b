//! Pointers that know which bytes they may reach, and working memory.

use std::mem::MaybeUninit;
use std::ops::Range;

use crate::buffer::Allocation;
use crate::cpu::transfer::CACHE_LINE;
use crate::error::Error;
use crate::shape::footprint::Footprint;

/// A pointer into an array or an arena. Debug builds check every use against the bounds, and so
/// catch a wrong plan before it touches memory.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Region {
    ptr: *mut u8,
    /// The addresses of the first byte that may be used, and of the one after the last.
    #[cfg(debug_assertions)]
    bounds: (usize, usize),
}

#[cfg_attr(
    not(debug_assertions),
    expect(unused_variables, reason = "there are no bounds")
)]
impl Region {
    pub(super) const NULL: Self = Self {
        ptr: std::ptr::null_mut(),
        #[cfg(debug_assertions)]
        bounds: (0, 0),
    };

    pub(super) fn new(ptr: *mut u8, bytes: usize) -> Self {
        Self {
            ptr,
            #[cfg(debug_assertions)]
            bounds: (ptr.addr(), ptr.addr() + bytes),
        }
    }

    pub(super) fn of<T: ?Sized>(value: &mut T) -> Self {
        let bytes = size_of_val(value);
        Self::new(std::ptr::from_mut(value).cast(), bytes)
    }

    /// The array whose element at index zero is at `first`. The footprint has address 0.
    #[inline]
    pub(super) fn of_array(first: *mut u8, footprint: Footprint<'_>) -> Self {
        let extent = if cfg!(debug_assertions) {
            footprint.extent()
        } else {
            0..0
        };
        let (lowest, bytes) = (extent.start as isize, (extent.end - extent.start) as usize);
        Self::new(first.wrapping_offset(lowest), bytes).offset(-lowest, 1)
    }

    pub(super) fn address(self) -> usize {
        self.ptr.addr()
    }

    /// The same region, pointing `scalars` of `size` bytes further on.
    pub(super) fn offset(mut self, scalars: isize, size: usize) -> Self {
        self.ptr = self
            .ptr
            .wrapping_offset(scalars.wrapping_mul(size as isize));
        self
    }

    /// The region of just these bytes.
    pub(super) fn part(self, bytes: &Range<usize>) -> Self {
        let start = self.offset(bytes.start as isize, 1);
        Self::new(start.slice::<u8>(bytes.len()).cast(), bytes.len())
    }

    /// The pointer, for `len` values.
    pub(super) fn slice<T>(self, len: usize) -> *mut [T] {
        let first = self.checked(size_of::<T>(), || [(len, 1)]);
        std::ptr::slice_from_raw_parts_mut(first.cast(), len)
    }

    /// The pointer, for scalars of `size` bytes along axes with these lengths and strides.
    #[inline]
    pub(super) fn checked<A: IntoIterator<Item = (usize, isize)>>(
        self,
        size: usize,
        axes: impl FnOnce() -> A,
    ) -> *mut u8 {
        #[cfg(debug_assertions)]
        {
            let (used, at) = (
                crate::shape::footprint::reach(axes(), size, size),
                self.address() as i128,
            );
            let allowed = self.bounds.0 as i128 - at..self.bounds.1 as i128 - at;
            let is_inside = allowed.start <= used.start && used.end <= allowed.end;
            assert!(
                used.is_empty() || is_inside,
                "bytes {used:?} are outside {allowed:?}"
            );
        }
        self.ptr
    }
}

/// Calls `work` with an arena: `bytes` of working memory that are not initialised, and start
/// `misalignment` bytes into a cache line. They are on the stack if they fit in `STACK`.
#[inline(always)]
pub(super) fn with_arena<const STACK: usize>(
    bytes: usize,
    misalignment: usize,
    work: &mut dyn FnMut(Region),
) -> Result<(), Error> {
    // A function touches each page of its stack frame on entry, which would show in a small call.
    const SMALL: usize = 3 << 10;
    let part = misalignment..bytes.saturating_add(misalignment);
    if part.end <= SMALL {
        on_stack::<SMALL>(&part, work);
    } else if part.end <= STACK {
        on_stack::<STACK>(&part, work);
    } else {
        let heap = Allocation::new(part.end, CACHE_LINE, false)?;
        work(Region::new(heap.address(), part.end).part(&part));
    }
    Ok(())
}

#[inline(never)]
fn on_stack<const BYTES: usize>(part: &Range<usize>, work: &mut dyn FnMut(Region)) {
    #[repr(align(64))]
    struct Stack<const BYTES: usize>([u8; BYTES]);
    work(Region::of(&mut MaybeUninit::<Stack<BYTES>>::uninit()).part(part));
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use super::Region;

    #[test]
    #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
    fn a_use_outside_the_region_panics() {
        let is_allowed = |start: isize, axis: (usize, isize)| {
            let mut scalars = [0u32; 8];
            let region = Region::of(&mut scalars).part(&(4..28)).offset(start, 4);
            std::panic::catch_unwind(|| region.checked(4, || [axis])).is_ok()
        };
        assert!(is_allowed(0, (6, 1)) && is_allowed(5, (6, -1)) && is_allowed(9, (0, 1)));
        assert!(!is_allowed(0, (7, 1)) && !is_allowed(4, (6, -1)) && !is_allowed(0, (4, 2)));
    }
}
