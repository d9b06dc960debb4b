//! A copy in `f32` of a large narrow array, of which only the blocks that a body touches are ever filled.

use std::cell::Cell;
use std::ops::Range;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::{DType, OperandView};

/// The copy that takes the place of a shared output. One thread uses it.
#[derive(Debug)]
pub struct LazyCopy<'a> {
    /// The caller's scalars, with no gaps.
    pub(crate) array: *const u8,
    /// Their type: `f16` or `bf16`.
    pub(crate) stored: DType,
    /// Their number.
    pub(crate) len: usize,
    /// Room for as many.
    pub(crate) copy: *mut f32,
    /// One for each block.
    pub(crate) is_filled: &'a [Cell<bool>],
}

impl LazyCopy<'_> {
    /// The scalars in a block: a page of the copy, and more than any vector has.
    pub(crate) const BLOCK: usize = 1024;

    /// The positions of a block's scalars.
    pub(crate) fn block(&self, number: usize) -> Range<usize> {
        number * Self::BLOCK..self.len.min((number + 1) * Self::BLOCK)
    }

    #[cold]
    fn fill(&self, number: usize) {
        let Range { start, end } = self.block(number);
        self.is_filled[number].set(true);
        // SAFETY: the block is part of both arrays, and is zeroed before it becomes a slice.
        unsafe {
            let (to, len) = (self.copy.add(start), end - start);
            to.write_bytes(0, len);
            let (to, from) = (
                std::slice::from_raw_parts_mut(to, len),
                self.array.add(2 * start),
            );
            match self.stored {
                DType::F16 => {
                    std::slice::from_raw_parts(from.cast::<f16>(), len).convert_to_f32_slice(to)
                }
                _ => std::slice::from_raw_parts(from.cast::<bf16>(), len).convert_to_f32_slice(to),
            }
        }
    }
}

impl<Strides> OperandView<Strides> {
    /// Makes the scalars at these offsets from `place` ready to be added to. Those outside the array are ignored.
    ///
    /// # Safety
    /// The view's `lazy` is not null.
    #[inline(always)]
    pub unsafe fn touch(&self, place: *mut f32, offsets: impl IntoIterator<Item = isize>) {
        // SAFETY: the runtime keeps the copy alive while the body runs.
        let lazy = unsafe { &*self.lazy };
        for offset in offsets {
            let bytes = place
                .wrapping_offset(offset)
                .addr()
                .wrapping_sub(lazy.copy.addr());
            let number = bytes / size_of::<f32>() / LazyCopy::BLOCK;
            if lazy
                .is_filled
                .get(number)
                .is_some_and(|is_filled| !is_filled.get())
            {
                lazy.fill(number);
            }
        }
    }
}
