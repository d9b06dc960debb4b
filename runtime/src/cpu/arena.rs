//! Working memory for one call: on the stack, unless it is large.

use std::mem::MaybeUninit;

use super::buffer::Allocation;
use crate::error::Error;

pub(super) const CACHE_LINE: usize = 64;

#[repr(align(64))]
pub(super) struct Stack<const BYTES: usize>([u8; BYTES]);

/// Bytes that are aligned to a cache line, and not initialised.
pub(super) enum Arena<'s> {
    Stack(*mut u8, std::marker::PhantomData<&'s mut ()>),
    Heap(Allocation),
}

impl<'s> Arena<'s> {
    pub(super) fn new<const BYTES: usize>(
        stack: &'s mut MaybeUninit<Stack<BYTES>>,
        bytes: usize,
    ) -> Result<Self, Error> {
        if bytes <= BYTES {
            return Ok(Self::Stack(
                stack.as_mut_ptr().cast(),
                std::marker::PhantomData,
            ));
        }
        Allocation::new(bytes, CACHE_LINE, false).map(Self::Heap)
    }

    pub(super) fn address(&self) -> *mut u8 {
        match self {
            Self::Stack(address, _) => *address,
            Self::Heap(allocation) => allocation.address(),
        }
    }
}
