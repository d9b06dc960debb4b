//! Decides which level of memory serves each access of one launch.
//!
//! A small allocation is always in a cache. A sector of a large one is there if an earlier block of the
//! sample touched it, or if this block did and the blocks on its multiprocessor have moved little since.

use rustc_hash::FxHashMap;

use crate::gpu::{L1_BYTES, L1_LATENCY, L2_LATENCY, L2_SHARE_BYTES};
use crate::replay::Traffic;

const SECTOR_BYTES: u64 = 32;
const LINE_BYTES: u64 = 128;
/// The largest allocations that stay in the L1 and the L2 cache.
const ALWAYS_IN_L1: u64 = 64 << 10;
const ALWAYS_IN_L2: u64 = 33 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AccessKind {
    Load,
    Store,
    Atomic,
    /// It brings sectors to the L2 cache. They are taken to be there by the time that they are loaded.
    Prefetch,
}

/// A sector's last access.
#[derive(Clone, Copy)]
struct Touch {
    /// Blocks count from 1, and a prefetch is of none.
    block: u32,
    /// What that block had touched by then.
    bytes: u64,
    is_written: bool,
}

#[derive(Default)]
pub(crate) struct Caches {
    resident_blocks: u64,
    block: u32,
    touched_bytes: u64,
    sectors: FxHashMap<u64, Touch>,
    /// From the allocations that are not always in a cache.
    pub(crate) loaded_bytes: u64,
}

impl Caches {
    pub(crate) fn new(resident_blocks: usize) -> Self {
        Self {
            resident_blocks: resident_blocks as u64,
            ..Self::default()
        }
    }

    pub(crate) fn start_block(&mut self) {
        (self.block, self.touched_bytes) = (self.block + 1, 0);
    }

    /// One warp accesses `size` bytes at each address, in an allocation of `allocation` bytes.
    pub(crate) fn access(
        &mut self,
        kind: AccessKind,
        addresses: &[u64],
        size: u64,
        allocation: u64,
    ) -> Traffic {
        let units = |unit: u64| {
            let mut units = Vec::from_iter(addresses.iter().map(|address| address / unit));
            units.sort_unstable();
            units.dedup();
            units
        };
        let bytes = size * addresses.len() as u64;
        let mut traffic = Traffic {
            latency: if kind == AccessKind::Load {
                L1_LATENCY
            } else {
                L2_LATENCY
            },
            l1_cycles: (units(LINE_BYTES).len() as u64).max(bytes / LINE_BYTES) as u8,
            ..Traffic::default()
        };
        if allocation <= ALWAYS_IN_L1 {
            return traffic;
        } else if allocation > ALWAYS_IN_L2 && matches!(kind, AccessKind::Load | AccessKind::Atomic)
        {
            self.loaded_bytes += bytes;
        }
        let writes = matches!(kind, AccessKind::Store | AccessKind::Atomic);
        for sector in units(SECTOR_BYTES) {
            let last = self.sectors.get(&sector).copied();
            let is_own = last.is_some_and(|last| last.block == self.block);
            let since = last.filter(|_| is_own).map_or(0, |last| {
                (self.touched_bytes - last.bytes) * self.resident_blocks
            });
            let last = last.filter(|_| since <= L2_SHARE_BYTES);
            let was_written = last.is_some_and(|last| last.is_written);
            if !is_own || was_written || since > L1_BYTES {
                traffic.latency = L2_LATENCY;
                self.touched_bytes += SECTOR_BYTES;
            }
            if kind != AccessKind::Store && last.is_none() && allocation > ALWAYS_IN_L2 {
                traffic.dram_read += SECTOR_BYTES as u16;
            }
            if writes && !was_written {
                traffic.dram_written += SECTOR_BYTES as u16;
            }
            let touch = Touch {
                block: if kind == AccessKind::Prefetch {
                    0
                } else {
                    self.block
                },
                bytes: self.touched_bytes,
                is_written: was_written || writes,
            };
            self.sectors.insert(sector, touch);
        }
        traffic
    }
}
