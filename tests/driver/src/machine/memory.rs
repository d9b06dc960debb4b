//! What a thread can address. Each variable has addresses of its own, so that an overrun shows.

use super::counts::Counts;
use super::heap::{Heap, NUMBER_SHIFT, overrun, stray};
use super::program::{Lanes, Program, Register};
use super::races::{AccessKind, Races};
use crate::error::{Result, ensure};
use std::ops::Range;

/// The number is the top of an address. Shared addresses must fit 32 bits.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Space {
    Shared = 0,
    Local = 1,
    Parameter = 2,
    Global,
}

const VARIABLE_SHIFT: u32 = 22;
const ORIGIN: u64 = 1 << (VARIABLE_SHIFT - 1);

/// The variables of one state space.
#[derive(Default)]
pub(crate) struct Layout {
    pub(crate) variables: Vec<Range<usize>>,
    pub(crate) size: usize,
}

impl Layout {
    /// Returns the new variable's address. One of size zero is dynamic shared memory.
    pub(crate) fn add(&mut self, space: Space, size: usize, align: usize) -> u64 {
        let start = self.size.next_multiple_of(align);
        self.size = start + size;
        self.variables.push(start..self.size);
        (space as u64) << NUMBER_SHIFT | (self.variables.len() as u64) << VARIABLE_SHIFT | ORIGIN
    }

    #[inline]
    fn bytes<'m>(&self, memory: &'m mut [u8], address: u64, length: usize) -> Result<&'m mut [u8]> {
        let number = (address % (1 << NUMBER_SHIFT)) >> VARIABLE_SHIFT;
        let variable = match self.variables.get((number as usize).wrapping_sub(1)) {
            None => return Err(stray(address, "is in no variable")),
            Some(range) if range.is_empty() => &mut memory[self.size..],
            Some(range) => &mut memory[range.clone()],
        };
        let (size, offset) = (
            variable.len(),
            (address % (1 << VARIABLE_SHIFT)).wrapping_sub(ORIGIN) as usize,
        );
        variable
            .get_mut(offset..offset.wrapping_add(length))
            .ok_or_else(|| overrun("a variable", size, offset, length))
    }
}

/// The address operand of an instruction, and the type of each value there.
pub(crate) struct Access {
    /// `None` if generic.
    pub(crate) space: Option<Space>,
    pub(crate) base: Register,
    pub(crate) offset: u64,
    pub(crate) size: usize,
    pub(crate) signed: bool,
    pub(crate) kind: AccessKind,
}

impl Access {
    #[inline]
    pub(super) fn read(&self, bytes: &[u8]) -> u64 {
        let value = match *bytes {
            [a, b, c, d, e, f, g, h] => return u64::from_le_bytes([a, b, c, d, e, f, g, h]),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            [a, b] => u16::from_le_bytes([a, b]).into(),
            _ => u64::from(bytes[0]),
        };
        let sign = u64::from(self.signed) << (8 * self.size - 1);
        (value ^ sign).wrapping_sub(sign)
    }
}

#[inline]
pub(super) fn write(bytes: &mut [u8], value: u64) {
    let value = value.to_le_bytes();
    // Copies of a constant length need no call.
    match bytes.len() {
        8 => bytes.copy_from_slice(&value),
        4 => bytes.copy_from_slice(&value[..4]),
        2 => bytes.copy_from_slice(&value[..2]),
        _ => bytes[0] = value[0],
    }
}

/// The memory that a block's threads have in common.
pub(super) struct Memory<'a> {
    pub(super) program: &'a Program,
    pub(super) heap: &'a mut Heap,
    pub(super) parameters: Vec<u8>,
    pub(super) shared: Vec<u8>,
    pub(super) races: Option<Races>,
    pub(super) counts: Option<Counts>,
}

impl Memory<'_> {
    /// The `count` values that a thread accesses. `local` holds the whole warp's local memory.
    #[inline]
    pub(super) fn locate<'m>(
        &'m mut self,
        access: &Access,
        count: usize,
        registers: &[Lanes],
        local: &'m mut [u8],
        thread: usize,
        instruction: usize,
    ) -> Result<&'m mut [u8]> {
        let lane = thread % 32;
        let mut address = registers[access.base][lane].wrapping_add(access.offset);
        if access.space == Some(Space::Shared) {
            address &= u64::from(u32::MAX);
        }
        let length = access.size * count;
        let aligned = address & (length as u64 - 1) == 0;
        ensure!(
            aligned,
            MISALIGNED_ADDRESS,
            "misaligned access of {length} bytes at {address:#x}"
        );
        let program = self.program;
        if let Some(races) = &mut self.races {
            races.access(program, instruction, thread, access.kind, address, length)?;
        }
        match (address >> NUMBER_SHIFT, access.space) {
            (3.., None | Some(Space::Global)) => {
                if let Some(counts) = &mut self.counts {
                    counts.access(&program.code[instruction].op, address, length);
                }
                let unit = if access.kind == AccessKind::Atomic {
                    4
                } else {
                    1
                };
                self.heap.reach(address, length, unit)
            }
            (2, None) => program
                .parameters
                .bytes(&mut self.parameters, address, length),
            (1, None | Some(Space::Local)) => self.local(local, lane, address, length),
            (0, None | Some(Space::Shared)) => {
                program.shared.bytes(&mut self.shared, address, length)
            }
            _ => Err(stray(address, "is not in the instruction's state space")),
        }
    }

    pub(super) fn local<'m>(
        &self,
        local: &'m mut [u8],
        lane: usize,
        address: u64,
        length: usize,
    ) -> Result<&'m mut [u8]> {
        let layout = &self.program.local;
        layout.bytes(
            &mut local[lane * layout.size..][..layout.size],
            address,
            length,
        )
    }
}
