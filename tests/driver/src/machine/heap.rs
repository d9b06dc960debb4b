//! Global memory.
//!
//! An address holds its allocation's number, and numbers are never used again, so that no stray or
//! stale address lands in other live memory.

use super::POISON;
use crate::error::{Error, Result, ensure, error};
use std::collections::BTreeMap;

/// A stream, and the position of a piece of work in it.
pub(crate) type Moment = (u64, u64);

/// For each stream, how much of its work comes before some point.
#[derive(Clone, Default)]
pub(crate) struct Clock(pub(crate) BTreeMap<u64, u64>);

impl Clock {
    pub(crate) fn covers(&self, (stream, position): Moment) -> bool {
        self.0
            .get(&stream)
            .is_some_and(|&reached| position <= reached)
    }

    pub(crate) fn tick(&mut self, stream: u64) {
        *self.0.entry(stream).or_default() += 1;
    }

    pub(crate) fn join(&mut self, other: &Self) {
        for (&stream, &position) in &other.0 {
            let reached = self.0.entry(stream).or_default();
            *reached = position.max(*reached);
        }
    }
}

pub(super) const NUMBER_SHIFT: u32 = 38;
/// Lower numbers belong to the other state spaces.
const FIRST_NUMBER: u64 = 4;
/// Leaves room for underruns, and gives no more alignment than CUDA promises.
const ORIGIN: u64 = (1 << 36) + 256;

enum State {
    Reserved,
    Live(Vec<u8>),
    Freed,
}

struct Allocation {
    size: usize,
    context: u64,
    state: State,
    /// Once a free is queued: the work that is ordered before it.
    last_use: Option<Clock>,
}

#[derive(Default)]
pub(crate) struct Heap {
    allocations: Vec<Allocation>,
    /// The work that is running.
    pub(crate) now: Moment,
}

fn split(address: u64) -> (usize, usize) {
    let number = (address >> NUMBER_SHIFT).wrapping_sub(FIRST_NUMBER);
    (
        number as usize,
        (address % (1 << NUMBER_SHIFT)).wrapping_sub(ORIGIN) as usize,
    )
}

impl Heap {
    /// An address, which has no memory until [`Heap::commit`].
    pub(crate) fn reserve(&mut self, size: usize, context: u64) -> u64 {
        let number = self.allocations.len() as u64 + FIRST_NUMBER;
        self.allocations.push(Allocation {
            size,
            context,
            state: State::Reserved,
            last_use: None,
        });
        number << NUMBER_SHIFT | ORIGIN
    }

    pub(crate) fn place(&mut self, bytes: Vec<u8>, context: u64) -> u64 {
        let address = self.reserve(bytes.len(), context);
        self.allocations[split(address).0].state = State::Live(bytes);
        address
    }

    fn starting_at(&mut self, address: u64) -> Result<&mut Allocation> {
        let (number, offset) = split(address);
        let found = self.allocations.get_mut(number).filter(|_| offset == 0);
        found.ok_or_else(|| error!(INVALID_VALUE, "no allocation starts at {address:#x}"))
    }

    pub(crate) fn size_of(&mut self, address: u64) -> Result<usize> {
        Ok(self.starting_at(address)?.size)
    }

    pub(crate) fn commit(&mut self, address: u64) -> Result {
        let allocation = self.starting_at(address)?;
        allocation.state = State::Live(vec![POISON as u8; allocation.size.next_multiple_of(4)]);
        Ok(())
    }

    /// Notes that a free was queued after the work in `clock`, or with `None` that a graph will
    /// allocate the address anew.
    pub(crate) fn set_last_use(&mut self, address: u64, clock: Option<Clock>) -> Result {
        let allocation = self.starting_at(address)?;
        let twice = clock.is_some() && allocation.last_use.is_some();
        ensure!(!twice, INVALID_VALUE, "{address:#x} is freed twice");
        allocation.last_use = clock;
        Ok(())
    }

    /// Whether a free has been queued.
    pub(crate) fn is_freed(&mut self, address: u64) -> bool {
        self.starting_at(address)
            .is_ok_and(|allocation| allocation.last_use.is_some())
    }

    pub(crate) fn free(&mut self, address: u64) -> Result {
        self.starting_at(address)?.state = State::Freed;
        Ok(())
    }

    pub(crate) fn free_context(&mut self, context: u64) {
        for allocation in self.allocations.iter_mut().filter(|a| a.context == context) {
            allocation.state = State::Freed;
        }
    }

    #[inline]
    pub(crate) fn bytes(&mut self, address: u64, length: usize) -> Result<&mut [u8]> {
        self.reach(address, length, 1)
    }

    /// As [`Self::bytes`], where an allocation extends to a multiple of `unit` bytes. No atomic is
    /// shorter than a word, so one that updates a last byte must reach a little further.
    #[inline]
    pub(super) fn reach(&mut self, address: u64, length: usize, unit: usize) -> Result<&mut [u8]> {
        let (number, offset) = split(address);
        let Some(Allocation {
            size,
            state,
            last_use,
            ..
        }) = self.allocations.get_mut(number)
        else {
            return Err(stray(address, "is in no allocation"));
        };
        match state {
            State::Reserved => Err(stray(address, "is used before its stream has allocated it")),
            State::Freed => Err(stray(address, "is used after free")),
            State::Live(_)
                if last_use
                    .as_ref()
                    .is_some_and(|clock| !clock.covers(self.now)) =>
            {
                Err(stray(
                    address,
                    "is used after free: the free does not wait for this work",
                ))
            }
            State::Live(bytes) => bytes
                .get_mut(offset..offset.wrapping_add(length))
                .filter(|_| offset + length < *size + unit)
                .ok_or_else(|| overrun("an allocation", *size, offset, length)),
        }
    }
}

#[cold]
pub(super) fn stray(address: u64, reason: &str) -> Error {
    error!(ILLEGAL_ADDRESS, "address {address:#x} {reason}")
}

#[cold]
pub(super) fn overrun(what: &str, size: usize, offset: usize, length: usize) -> Error {
    error!(
        ILLEGAL_ADDRESS,
        "out of bounds: {length} bytes at offset {} of {what} of {size} bytes", offset as isize
    )
}
