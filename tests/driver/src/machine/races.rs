//! Finds data races within a launch.
//!
//! Two accesses to one byte race if at least one writes, they are not both atomic, and neither
//! happens before the other. Only program order, a block's barrier and `bar.warp.sync` order
//! accesses: shuffles, votes and fences do not. A non-coherent load (`ld.global.nc`) conflicts with
//! any write in the launch, ordered or not.
//!
//! Each 4-byte word has shadow memory for a few earlier accesses. Once that is full an access is
//! forgotten, so a race can be missed, but what is reported is always a race.

use super::heap::NUMBER_SHIFT;
use super::memory::Space;
use super::program::{Program, lanes};
use crate::error::{Error, Result, error};
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

const PAGE_WORDS: usize = 64;
/// Global memory is watched in the first pages that a launch touches, 1 MiB in all.
const MOST_PAGES: usize = 4096;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum AccessKind {
    #[default]
    Load,
    NonCoherentLoad,
    Store,
    Atomic,
}

/// One access to one word.
#[derive(Clone, Copy, Default)]
struct Record {
    block: u32,
    time: u32,
    instruction: u32,
    thread: u16,
    /// A bit for each byte of the word. Zero marks an unused record.
    bytes: u8,
    kind: AccessKind,
}

/// The default hasher would double the cost of an access.
#[derive(Default)]
struct PageHasher(u64);

impl Hasher for PageHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("a page number is a `u64`")
    }

    fn write_u64(&mut self, page: u64) {
        let product = page.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.0 = product ^ product >> 32;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

type Page = [[Record; 4]; PAGE_WORDS];

/// The happens-before relation of the block that is running.
struct Order {
    block: u32,
    /// Advances at each barrier.
    time: u32,
    /// The time of the last barrier of the whole block.
    barrier: u32,
    /// A vector clock for each thread: it follows what each lane of its warp did before that time.
    clocks: Vec<[u32; 32]>,
}

impl Order {
    fn follows(&self, thread: u16, earlier: &Record) -> bool {
        earlier.block == self.block
            && (earlier.thread == thread
                || earlier.time < self.barrier
                || (earlier.thread / 32 == thread / 32
                    && earlier.time < self.clocks[thread as usize][earlier.thread as usize % 32]))
    }
}

pub(super) struct Races {
    order: Order,
    pages: HashMap<u64, Box<Page>, BuildHasherDefault<PageHasher>>,
}

impl Races {
    pub(super) fn new(threads: usize) -> Self {
        Self {
            order: Order {
                block: 0,
                time: 0,
                barrier: 0,
                clocks: vec![[0; 32]; threads],
            },
            pages: HashMap::default(),
        }
    }

    pub(super) fn start_block(&mut self, block: u64) {
        self.order.block = block as u32;
    }

    pub(super) fn block_barrier(&mut self) {
        self.order.time += 1;
        self.order.barrier = self.order.time;
    }

    /// The `members` of the warp that starts at thread `first` have met at `bar.warp.sync`.
    pub(super) fn warp_barrier(&mut self, first: usize, members: u32) {
        let Order { time, clocks, .. } = &mut self.order;
        *time += 1;
        let mut joined = [0; 32];
        for lane in lanes(members, false) {
            joined = std::array::from_fn(|other| joined[other].max(clocks[first + lane][other]));
            joined[lane] = *time;
        }
        lanes(members, false).for_each(|lane| clocks[first + lane] = joined);
    }

    /// Checks and records an aligned access of `length` bytes.
    #[inline]
    pub(super) fn access(
        &mut self,
        program: &Program,
        instruction: usize,
        thread: usize,
        kind: AccessKind,
        address: u64,
        length: usize,
    ) -> Result {
        let is_shared = address >> NUMBER_SHIFT == Space::Shared as u64;
        if !is_shared && address >> NUMBER_SHIFT < Space::Global as u64 {
            return Ok(());
        }
        let (word, has_room) = (address / 4, is_shared || self.pages.len() < MOST_PAGES);
        let number = word / PAGE_WORDS as u64;
        let page = match self.pages.get_mut(&number) {
            Some(page) => page,
            None if !has_room => return Ok(()),
            None => (self.pages.entry(number)).or_insert(Box::new([Default::default(); _])),
        };
        let order = &self.order;
        let new = Record {
            block: order.block,
            time: order.time,
            instruction: instruction as u32,
            thread: thread as u16,
            bytes: ((1 << length.min(4)) - 1) << (address % 4),
            kind,
        };
        for records in &mut page[word as usize % PAGE_WORDS..][..length.div_ceil(4)] {
            for old in records.iter_mut() {
                // Each block has shared memory of its own, at the same addresses.
                if is_shared && old.block != new.block {
                    old.bytes = 0;
                }
                if old.bytes & new.bytes == 0 {
                    continue;
                }
                let is_ordered = order.follows(new.thread, old);
                if conflict(old.kind, kind, is_ordered) {
                    return Err(report(program, old, address, is_ordered));
                }
                // Whatever would race with the old access then races with the new one.
                if is_ordered && (kind == old.kind || kind == AccessKind::Store) {
                    old.bytes &= !new.bytes;
                }
            }
            let unused = records.iter().position(|old| old.bytes == 0);
            let load = || records.iter().rposition(|old| old.kind == AccessKind::Load);
            records[unused.or_else(load).unwrap_or(3)] = new;
        }
        Ok(())
    }
}

fn conflict(earlier: AccessKind, later: AccessKind, is_ordered: bool) -> bool {
    use AccessKind::{Atomic, Load, NonCoherentLoad};
    match (earlier, later) {
        (Load | NonCoherentLoad, Load | NonCoherentLoad) | (Atomic, Atomic) => false,
        (NonCoherentLoad, _) | (_, NonCoherentLoad) => true,
        _ => !is_ordered,
    }
}

#[cold]
fn report(program: &Program, earlier: &Record, address: u64, is_ordered: bool) -> Error {
    let fault = if is_ordered {
        "a non-coherent load of memory that the launch writes"
    } else {
        "a data race"
    };
    error!(
        LAUNCH_FAILED,
        "{fault}, at {address:#x}: the other access is `{}` in block {}, thread {}",
        program.sources[program.code[earlier.instruction as usize].source],
        earlier.block,
        earlier.thread
    )
}
