//! Splits the rows of a scatter among threads by the input that says where each row writes.

use crate::abi::FrameView;

/// One of the parts into which the rows of a call are split by their key.
#[derive(Clone, Copy)]
pub(super) struct KeyedPart {
    /// The position of the key among the operands.
    pub(super) key: usize,
    pub(super) number: usize,
    /// The number of parts.
    pub(super) of: usize,
}

impl KeyedPart {
    /// The bits of the key of the row at this position in a frame, if that row is in the part.
    ///
    /// # Safety
    /// The views are those of a frame that has that row.
    #[inline]
    pub(super) unsafe fn key_of(self, views: &[FrameView<'_>], row: usize) -> Option<u64> {
        let view = views[self.key];
        // SAFETY: the key is an integer of that size.
        let bits = unsafe {
            match view.stored.size() {
                1 => u64::from(*view.at::<u8>(row)),
                2 => u64::from(*view.at::<u16>(row)),
                4 => u64::from(*view.at::<u32>(row)),
                _ => *view.at::<u64>(row),
            }
        };
        // Keys are mixed first, so that the parts are even for any pattern of them.
        let mixed = bits.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        (((mixed * self.of as u64) >> 32) as usize == self.number).then_some(bits)
    }
}
