//! What one stage of a body leaves for the next, for each row of a group.

use std::mem::MaybeUninit;

use crate::abi::MAX_ROWS_PER_GROUP;

/// The values of each row.
pub struct Handover<T>([MaybeUninit<T>; MAX_ROWS_PER_GROUP]);

/// An empty one.
#[inline(always)]
pub fn handover<T>() -> Handover<T> {
    Handover([const { MaybeUninit::uninit() }; MAX_ROWS_PER_GROUP])
}

impl<T: Copy> Handover<T> {
    /// Keeps a row's values.
    #[inline(always)]
    pub fn set(&mut self, row: usize, values: T) {
        self.0[row % MAX_ROWS_PER_GROUP].write(values);
    }

    /// # Safety
    /// The row's values are set.
    #[inline(always)]
    pub unsafe fn get(&self, row: usize) -> T {
        // SAFETY: as the caller says.
        unsafe { self.0[row % MAX_ROWS_PER_GROUP].assume_init() }
    }
}
