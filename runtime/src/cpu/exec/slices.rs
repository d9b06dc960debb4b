//! Copies in `f32` of those slices of a narrow table that some rows add to, each of which a key picks.

use std::cell::RefCell;
use std::collections::HashMap;

use super::region::Region;
use crate::buffer::Allocation;
use crate::cpu::plan::{SharedOutput, Slicing};
use crate::cpu::transfer::Conversion;
use crate::error::Error;
use crate::simd::Detected;

/// The copies of one shared output, for the rows that one thread runs.
pub(super) struct Slices<'s> {
    pub(super) output: &'s SharedOutput,
    slicing: &'s Slicing,
    /// The caller's table.
    array: Region,
    level: Detected,
    memory: Allocation,
    /// The number of each key's copy.
    numbers: RefCell<HashMap<usize, usize>>,
}

impl<'s> Slices<'s> {
    /// Room for the slices of so many rows, if the output is sliced.
    pub(super) fn new(
        output: &'s SharedOutput,
        array: Region,
        rows: usize,
        level: Detected,
    ) -> Option<Result<Self, Error>> {
        let slicing = output.slicing()?;
        let most = rows.min(slicing.count);
        let memory = Allocation::new(most * output.bytes, output.dtype.size(), false);
        let numbers = RefCell::new(HashMap::with_capacity(most));
        Some(memory.map(|memory| Self {
            output,
            slicing,
            array,
            level,
            memory,
            numbers,
        }))
    }

    /// The copy of this key's slice, unless the table has no such slice.
    ///
    /// # Safety
    /// The array is the output's. No other thread has rows with this key, and it is asked for once for each row at most.
    pub(super) unsafe fn get(&self, key: u64) -> Option<*mut u8> {
        let key = usize::try_from(key)
            .ok()
            .filter(|key| *key < self.slicing.count)?;
        let mut numbers = self.numbers.borrow_mut();
        let next = numbers.len();
        let number = *numbers.entry(key).or_insert(next);
        let (slice, copy) = self.places(key, number);
        if number == next {
            let widen = Conversion::new(self.output.stored, self.output.dtype);
            // SAFETY: the loops cover a slice and a copy, and there is room for one for each row or each key.
            unsafe { self.slicing.loops.load(self.level, widen, slice, copy) };
        }
        Some(copy)
    }

    /// Rounds each copy, and stores it to its slice.
    ///
    /// # Safety
    /// As for [`Self::get`], for each key that was asked for.
    pub(super) unsafe fn store(&self) {
        let narrow = Conversion::new(self.output.dtype, self.output.stored);
        for (&key, &number) in self.numbers.borrow().iter() {
            let (slice, copy) = self.places(key, number);
            // SAFETY: `get` has filled this copy from this slice.
            unsafe { self.slicing.loops.store(self.level, narrow, slice, copy) };
        }
    }

    /// The addresses of a slice and of a copy.
    fn places(&self, key: usize, number: usize) -> (*mut u8, *mut u8) {
        let size = self.output.stored.size();
        let slice = self.array.offset(key as isize * self.slicing.stride, size);
        let copy = self
            .memory
            .address()
            .wrapping_add(number * self.output.bytes);
        (slice.checked(size, || self.slicing.loops.in_array()), copy)
    }
}
