//! What a plan chooses for a body that has lanes along its rows.

use std::ops::RangeInclusive;

use super::arena::CACHE_LINE;
use super::plan::{Mode, Plan};
use super::port::Access;
use crate::abi::{MAX_ROWS_PER_GROUP, Role, SHORTEST_ALIGNED};

/// The rows that a body works on at a time share the first-level cache with the next ones.
const TOGETHER_BYTES: usize = 17 << 10;
/// The bytes of a row whose steps are aligned, and which stays in that cache.
const ALIGNED_BYTES: RangeInclusive<usize> = SHORTEST_ALIGNED..=16 << 10;
/// With fewer rows, copying those that they share takes longer than it saves.
const MANY_ROWS: usize = 64;

impl Plan {
    /// A sweep can align its steps in only one row, that of its output. So where all of those lie alike
    /// in their cache lines, the tiles are put there too, and get copies of the inputs that all rows share.
    pub(super) fn align_rows(&mut self) {
        let walk = &self.walk;
        let strides = |position| (0..walk.lens.len()).map(move |axis| walk.stride(axis, position));
        let can_guide = |position: &usize| {
            let port = &self.ports[*position];
            let pitch = |stride: isize| stride.unsigned_abs() * port.dtype.size();
            port.access == Access::Direct
                && port.store
                && ALIGNED_BYTES.contains(&port.bytes())
                && strides(*position).all(|stride| pitch(stride).is_multiple_of(CACHE_LINE))
        };
        if self.mode == Mode::Along && self.bound.count >= MANY_ROWS {
            self.guide = (0..self.ports.len()).rfind(can_guide);
        }
        for (position, port) in self.ports.iter_mut().enumerate() {
            let is_shared = port.role == Role::In && strides(position).all(|stride| stride == 0);
            let is_copied =
                self.guide.is_some() && is_shared && ALIGNED_BYTES.contains(&port.bytes());
            if is_copied && port.access == Access::Direct {
                port.access = Access::Staged;
            }
        }
    }

    /// How far into its first cache line each thread's arena starts. It stays aligned for any scalar.
    pub(super) fn skew(&self, addresses: &[*mut u8]) -> usize {
        self.guide
            .map_or(0, |guide| addresses[guide].addr() % CACHE_LINE / 16 * 16)
    }

    /// For [`crate::abi::Frame::rows_per_group`].
    pub(super) fn rows_together(&self) -> usize {
        let own = self.ports.iter().enumerate().filter(|(position, port)| {
            port.access != Access::Absent
                && !(port.role == Role::In && self.has_one_copy(*position))
        });
        let bytes = own.fold(1usize, |bytes, (_, port)| {
            bytes.saturating_add(port.bytes())
        });
        (TOGETHER_BYTES / bytes).clamp(1, MAX_ROWS_PER_GROUP)
    }
}
