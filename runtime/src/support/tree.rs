//! The order of a float sum or product along a row, for code that gets its terms one at a time.

use super::{Stack, Workspace};
use crate::abi::{BLOCK, MAX_LANES};

/// The part of a body's stack that its trees share.
pub type TreeStack = Stack<32>;

/// The memory of the trees of one loop.
pub struct Trees {
    next: *mut u8,
    /// How many partial totals each tree has.
    slots: usize,
}

impl Trees {
    /// Room for trees of at most `terms` terms, where one term of each makes `bytes` in all.
    #[inline]
    pub fn new(workspace: &mut Workspace<'_>, terms: u64, bytes: usize) -> Self {
        let levels = u64::BITS - (terms / BLOCK).leading_zeros();
        let slots = terms.min(MAX_LANES as u64) as usize + levels as usize;
        let next = workspace.reserve(slots * bytes);
        Self { next, slots }
    }

    /// The next tree, with no terms.
    ///
    /// # Safety
    /// `V` is a vector whose size was counted in `bytes`. The tree gets at most `terms` terms, and is
    /// finished before the workspace is used again.
    #[inline]
    pub unsafe fn take<V>(&mut self) -> Tree<V> {
        let totals = self.next.cast::<V>();
        self.next = totals.wrapping_add(self.slots).cast();
        Tree { totals, terms: 0 }
    }
}

/// A blocked pairwise sum. It gives the bits that [`vector_loop`](super::vector_loop) and the SIMD `fold_*`
/// functions give together.
pub struct Tree<V> {
    /// First the `MAX_LANES` running totals of the current block, of which `terms % BLOCK` at most are set.
    /// Then one total for each level `n`: that of `2^n` blocks, set if the number of whole blocks has bit `n`.
    totals: *mut V,
    terms: u64,
}

impl<V: Copy> Tree<V> {
    /// Adds the next term. If that ends a block, gives a copy of the tree on which to call `carry`.
    #[inline(always)]
    pub(crate) fn push(&mut self, term: V, combine: impl Fn(V, V) -> V) -> Option<Self> {
        let position = (self.terms % BLOCK) as usize;
        // SAFETY: there is a total for each of a block's first terms, which sets it.
        unsafe {
            let total = self.totals.add(position % MAX_LANES);
            total.write(match position < MAX_LANES {
                true => term,
                false => combine(total.read(), term),
            });
        }
        self.terms += 1;
        // A copy, so that the tree's address does not escape, and its fields stay in registers.
        (position + 1 == BLOCK as usize).then_some(Self { ..*self })
    }

    /// Combines the block that has just ended with the earlier ones.
    #[inline(always)]
    pub(crate) fn carry(self, combine: impl Fn(V, V) -> V) {
        let mut total = self.fold(MAX_LANES, &combine);
        let carries = (self.terms / BLOCK).trailing_zeros() as usize;
        // SAFETY: the number of blocks has bit `carries`, and had all the lower ones before it grew.
        unsafe {
            let levels = self.totals.add(MAX_LANES);
            for level in 0..carries {
                total = combine(levels.add(level).read(), total);
            }
            levels.add(carries).write(total);
        }
    }

    /// Folds the first `set` running totals, of which there is at least one, by halves.
    #[inline(always)]
    fn fold(&self, mut set: usize, combine: &impl Fn(V, V) -> V) -> V {
        // SAFETY: every index is below `set`.
        unsafe {
            while set > 16 {
                let half = set.next_power_of_two() / 2;
                for upper in half..set {
                    let lower = self.totals.add(upper - half);
                    lower.write(combine(lower.read(), self.totals.add(upper).read()));
                }
                set = half;
            }
            // The last steps stay in registers, which is most of the time of a short row.
            macro_rules! halves {
                ($at:expr;) => { self.totals.add($at).read() };
                ($at:expr; $half:literal) => {
                    match $at + $half < set {
                        true => combine(halves!($at;), halves!($at + $half;)),
                        false => halves!($at;),
                    }
                };
                ($at:expr; $half:literal $($greater:literal)+) => {
                    combine(halves!($at; $($greater)+), halves!($at + $half; $($greater)+))
                };
            }
            match set {
                ..=2 => halves!(0; 1),
                3..=4 => halves!(0; 1 2),
                5..=8 => halves!(0; 1 2 4),
                _ => halves!(0; 1 2 4 8),
            }
        }
    }

    /// The total.
    #[inline(always)]
    pub(crate) fn finish(self, identity: V, combine: impl Fn(V, V) -> V) -> V {
        let mut total = match ((self.terms % BLOCK) as usize).min(MAX_LANES) {
            0 => identity,
            set => self.fold(set, &combine),
        };
        for level in super::set_lanes(self.terms / BLOCK) {
            // SAFETY: the number of blocks has this bit.
            total = combine(unsafe { self.totals.add(MAX_LANES + level).read() }, total);
        }
        total
    }
}
