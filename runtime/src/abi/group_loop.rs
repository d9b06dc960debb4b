//! A parallel loop that a body runs for a whole group of rows at once, with a row in each lane.
//!
//! The body gives the code for some iterations. The runtime chooses their order and their threads,
//! and combines their totals in the order that a sum has along a row.

use super::{DType, Reducer};

/// One run of such a loop.
pub struct GroupLoop<'a> {
    /// The number of iterations.
    pub trips: u64,
    /// The rows of the group, rounded up to whole vectors.
    pub lanes: usize,
    /// The work of one iteration in one row, in the unit of [`Kernel::cost`](super::Kernel::cost).
    pub work: u64,
    /// The type and the operation of each reduction.
    pub totals: &'a [(DType, Reducer)],
    /// Room for `lanes` results of each reduction, one reduction after another.
    pub results: *mut u8,
    /// Runs some iterations in every row. Several threads may call it at once.
    pub run: &'a dyn Fn(Iterations),
}

/// Some iterations of a [`GroupLoop`], and the running totals that their terms go to.
#[derive(Clone, Copy)]
pub struct Iterations {
    /// The first of them.
    pub start: u64,
    /// They are all below this.
    pub end: u64,
    /// From one to the next.
    pub step: u64,
    /// How many running totals each reduction has in each lane: a power of two. Iteration `i` has
    /// number `i % slots`. The first term of each sets it, and the others are combined into it.
    pub slots: usize,
    /// Those totals: reduction after reduction, and in each, slot after slot.
    pub totals: *mut u8,
}

impl Iterations {
    /// Whether this iteration gives the first term of its running totals.
    #[inline(always)]
    pub fn sets(self, index: u64) -> bool {
        index - self.start < self.slots as u64
    }

    /// The vectors that an iteration's terms go to, for a group of so many. `before` is the size of
    /// one vector of each earlier reduction.
    #[inline(always)]
    pub fn slot<V>(self, index: u64, vectors: usize, before: usize) -> *mut V {
        let first = self.totals.wrapping_add(before * self.slots * vectors);
        let slot = index as usize & (self.slots - 1);
        first.cast::<V>().wrapping_add(slot * vectors)
    }
}
