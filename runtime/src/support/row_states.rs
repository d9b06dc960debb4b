//! Row interleaving: the values that one segment of a body leaves for the next, for each row of a group.

use std::mem::MaybeUninit;

use crate::abi::MAX_ROWS_PER_GROUP;

/// One state for each row of a group.
pub struct RowStates<T>([MaybeUninit<T>; MAX_ROWS_PER_GROUP]);

/// States of which none is set.
#[inline(always)]
pub fn row_states<T>() -> RowStates<T> {
    RowStates([const { MaybeUninit::uninit() }; MAX_ROWS_PER_GROUP])
}

impl<T: Copy> RowStates<T> {
    /// Sets the state of the row with this position in its group.
    #[inline(always)]
    pub fn set(&mut self, row: usize, state: T) {
        self.0[row % MAX_ROWS_PER_GROUP].write(state);
    }

    /// The state of the row with this position in its group.
    ///
    /// # Safety
    /// The row's state has been set.
    #[inline(always)]
    pub unsafe fn get(&self, row: usize) -> T {
        // SAFETY: `set` has initialised this entry.
        unsafe { self.0[row % MAX_ROWS_PER_GROUP].assume_init() }
    }
}
