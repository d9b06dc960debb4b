//! Loads, stores, atomics and shuffles.

use anyhow::{Context, Result, bail};

use super::registers::{Lanes, Registers, each, lanes_in};
use crate::Memory;
use crate::caches::{AccessKind, Caches};
use crate::gpu::{L1_LATENCY, PIPE_LATENCY};
use crate::memory::little_endian;
use crate::replay::Traffic;
use crate::sass::{Instruction, Operand};

pub(super) const STACK_BYTES: u32 = 1024;
const SHARED_BYTES: usize = 64 << 10;
const BANKS: usize = 32;

/// The memory that a block reaches.
pub(super) struct Spaces<'a> {
    global: &'a mut Memory,
    caches: &'a mut Caches,
    shared: Vec<u8>,
    /// Each thread's stack, in turn.
    local: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Space {
    Global,
    Shared,
    Local,
}

impl<'a> Spaces<'a> {
    pub(super) fn new(global: &'a mut Memory, caches: &'a mut Caches) -> Self {
        Self {
            global,
            caches,
            shared: vec![0; SHARED_BYTES],
            local: Vec::new(),
        }
    }

    fn bytes(
        &mut self,
        space: Space,
        address: u64,
        size: usize,
        stores: bool,
    ) -> Result<&mut [u8]> {
        let range = address as u32 as usize..address as u32 as usize + size;
        match space {
            Space::Global => self.global.access(address, size, stores),
            Space::Shared => self
                .shared
                .get_mut(range)
                .context("an access beyond shared memory"),
            Space::Local => {
                self.local.resize(self.local.len().max(range.end), 0);
                Ok(&mut self.local[range])
            }
        }
    }

    fn traffic(
        &mut self,
        space: Space,
        kind: AccessKind,
        addresses: &[u64],
        size: usize,
    ) -> Result<Traffic> {
        let l1_cycles = match space {
            Space::Global => {
                let allocation = self.global.allocation_bytes(addresses[0])?;
                return Ok(self.caches.access(kind, addresses, size as u64, allocation));
            }
            Space::Shared => bank_conflicts(addresses, size),
            Space::Local => size.div_ceil(4) as u8,
        };
        Ok(Traffic {
            latency: L1_LATENCY,
            l1_cycles,
            ..Traffic::default()
        })
    }
}

/// The most words that an access needs from one bank of shared memory.
fn bank_conflicts(addresses: &[u64], size: usize) -> u8 {
    let mut words = Vec::from_iter(
        addresses
            .iter()
            .flat_map(|&at| (at as usize / 4..).take(size.div_ceil(4))),
    );
    words.sort_unstable();
    words.dedup();
    let mut counts = [0; BANKS];
    words.iter().for_each(|word| counts[word % BANKS] += 1);
    counts.into_iter().fold(0, u8::max)
}

/// The bytes that each thread moves.
pub(super) fn size(inst: &Instruction) -> usize {
    let sizes = [("128", 16), ("64", 8), ("U16", 2), ("U8", 1)];
    sizes.iter().find(|it| inst.has(it.0)).map_or(4, |it| it.1)
}

/// `None` if it does not know the instruction.
pub(super) fn execute(
    r: &mut Registers,
    inst: &Instruction,
    spaces: &mut Spaces,
) -> Result<Option<Traffic>> {
    let (kind, space) = match inst.opcode.as_str() {
        "LDG" | "LD" => (AccessKind::Load, Space::Global),
        "LDS" => (AccessKind::Load, Space::Shared),
        "LDL" => (AccessKind::Load, Space::Local),
        "STG" => (AccessKind::Store, Space::Global),
        "STS" => (AccessKind::Store, Space::Shared),
        "STL" => (AccessKind::Store, Space::Local),
        "REDG" | "ATOMG" => (AccessKind::Atomic, Space::Global),
        "ATOMS" => (AccessKind::Atomic, Space::Shared),
        "CCTL" if inst.has("PF2") => (AccessKind::Prefetch, Space::Global),
        "SHFL" => return Ok(shuffle(r, inst)),
        "LDSM" | "STSM" => return move_matrices(r, inst, spaces).map(Some),
        _ => return Ok(None),
    };
    let address = inst
        .operands
        .iter()
        .enumerate()
        .find_map(|(at, operand)| match operand {
            // cuobjdump prints a prefetch's address without its width.
            Operand::Address(terms) if kind == AccessKind::Prefetch => {
                let (base, offsets) = terms.split_first()?;
                let (base, offset) = (r.wide(base), r.sum(offsets));
                Some((at, each(|lane| base[lane].wrapping_add(offset[lane]))))
            }
            Operand::Address(terms) => Some((at, r.sum(terms))),
            _ => None,
        });
    let (position, mut addresses) = address.context("it has no address")?;
    if space == Space::Local {
        addresses =
            each(|lane| addresses[lane] + u64::from((r.first_thread + lane as u32) * STACK_BYTES));
    }
    let active = Vec::from_iter(lanes_in(r.active).map(|lane| addresses[lane]));
    if kind == AccessKind::Prefetch {
        return spaces.traffic(space, kind, &active, 1).map(Some);
    }
    let (size, sources) = (size(inst), &inst.operands[position + 1..]);
    let words = size.div_ceil(4);
    let stored = Vec::from_iter(
        sources
            .iter()
            .take(1)
            .flat_map(|from| (0..words).map(|n| r.word(from, n))),
    );
    let terms = Vec::from_iter(
        sources
            .iter()
            .filter(|_| kind == AccessKind::Atomic)
            .map(|from| r.wide(from)),
    );
    let mut loaded: Vec<Lanes> = vec![[0; 32]; words];
    for lane in lanes_in(r.active) {
        let bytes = spaces.bytes(space, addresses[lane], size, kind != AccessKind::Load)?;
        for (word, bytes) in loaded.iter_mut().zip(bytes.chunks(4)) {
            word[lane] = little_endian(bytes) as u32;
        }
        if kind == AccessKind::Atomic {
            let term = |n: usize| {
                terms
                    .get(n)
                    .map_or(1, |term| little_endian(&term[lane].to_le_bytes()[..size]))
            };
            let next = atomic(inst, little_endian(bytes), term(0), term(1))?;
            bytes.copy_from_slice(&next.to_le_bytes()[..size]);
        } else {
            for (word, bytes) in stored.iter().zip(bytes.chunks_mut(4)) {
                bytes.copy_from_slice(&word[lane].to_le_bytes()[..bytes.len()]);
            }
        }
    }
    for (n, word) in loaded.into_iter().enumerate().filter(|_| position > 0) {
        r.set_word(&inst.operands[position - 1], n, word);
    }
    spaces.traffic(space, kind, &active, size).map(Some)
}

fn atomic(inst: &Instruction, old: u64, term: u64, replacement: u64) -> Result<u64> {
    let float = |bits: u64| f32::from_bits(bits as u32);
    Ok(match () {
        _ if inst.has("ADD") && inst.has("F32") => (float(old) + float(term)).to_bits().into(),
        _ if inst.has("ADD") || inst.has("POPC") => old.wrapping_add(term),
        _ if inst.has("MAX") => old.max(term),
        _ if inst.has("CAS") => {
            if old == term {
                replacement
            } else {
                old
            }
        }
        _ => bail!("the model lacks this atomic"),
    })
}

fn shuffle(r: &mut Registers, inst: &Instruction) -> Option<Traffic> {
    let [_, to, from, other, _] = &inst.operands[..] else {
        return None;
    };
    let (from, other) = (r.int(from), r.int(other).map(|other| other as usize % 32));
    match inst.modifiers[0].as_str() {
        "BFLY" => r.set(to, |lane| from[lane ^ other[lane]]),
        "IDX" => r.set(to, |lane| from[other[lane]]),
        _ => return None,
    }
    Some(Traffic {
        latency: PIPE_LATENCY,
        l1_cycles: 1,
        ..Traffic::default()
    })
}

/// Moves 8 x 8 matrices of 16-bit values between shared memory and registers. Each thread gives the address of one row.
fn move_matrices(r: &mut Registers, inst: &Instruction, spaces: &mut Spaces) -> Result<Traffic> {
    let ([Operand::Address(rows), register] | [register, Operand::Address(rows)]) =
        &inst.operands[..]
    else {
        bail!("it has no address")
    };
    let (rows, stores, is_transposed) = (r.sum(rows), inst.opcode == "STSM", inst.has("MT88"));
    let count = inst.modifiers.get(2).map_or(Ok(1), |count| count.parse())?;
    for matrix in 0..count {
        let mut pairs = r.word(register, matrix).map(u32::to_le_bytes);
        for (lane, pair) in pairs.iter_mut().enumerate() {
            for (half, own) in pair.chunks_mut(2).enumerate() {
                let (row, column) = (lane / 4, lane % 4 * 2 + half);
                let (row, column) = if is_transposed {
                    (column, row)
                } else {
                    (row, column)
                };
                let bytes = spaces.bytes(
                    Space::Shared,
                    rows[8 * matrix + row] + 2 * column as u64,
                    2,
                    stores,
                )?;
                if stores {
                    bytes.copy_from_slice(own)
                } else {
                    own.copy_from_slice(bytes)
                }
            }
        }
        r.set_word(register, matrix, pairs.map(u32::from_le_bytes));
    }
    spaces.traffic(Space::Shared, AccessKind::Load, &rows[..8 * count], 16)
}
