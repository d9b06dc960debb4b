//! The order in which a sweep combines floats, for code that gets its terms one at a time.

use std::mem::MaybeUninit;

use crate::abi::{BLOCK, MAX_LANES};

/// Gives the bits that [`sweep`](super::sweep()) and the SIMD `fold_*` functions give together.
pub struct Tree<V> {
    /// The running totals of the current block; the first `terms % BLOCK` are set.
    totals: [MaybeUninit<V>; MAX_LANES],
    /// Entry `n` is set, and holds `2^n` blocks, where the number of whole blocks has bit `n`.
    blocks: [MaybeUninit<V>; (u64::BITS - BLOCK.ilog2()) as usize],
    terms: u64,
}

impl<V: Copy> Tree<V> {
    /// A tree with no terms.
    #[inline(always)]
    #[expect(clippy::new_without_default, reason = "only generated code makes one")]
    pub fn new() -> Self {
        let mut tree = MaybeUninit::<Self>::uninit();
        // SAFETY: the other fields need no value. A struct literal would clear their kilobytes.
        unsafe {
            (&raw mut (*tree.as_mut_ptr()).terms).write(0);
            tree.assume_init()
        }
    }

    /// Adds the next term, and says whether that ends a block, which must then be carried.
    #[inline(always)]
    pub(crate) fn push(&mut self, term: V, combine: impl Fn(V, V) -> V) -> bool {
        let position = (self.terms % BLOCK) as usize;
        let total = &mut self.totals[position % MAX_LANES];
        total.write(if position < MAX_LANES {
            term
        } else {
            // SAFETY: the block's first terms set each total.
            combine(unsafe { total.assume_init() }, term)
        });
        self.terms += 1;
        position + 1 == BLOCK as usize
    }

    /// Combines the block that has just ended with the earlier ones.
    #[inline(always)]
    pub(crate) fn carry(&mut self, combine: impl Fn(V, V) -> V) {
        let (mut total, carries) = (
            self.fold(MAX_LANES, &combine),
            (self.terms / BLOCK).trailing_zeros() as usize,
        );
        for earlier in &self.blocks[..carries] {
            // SAFETY: the count of blocks had these bits before it grew.
            total = combine(unsafe { earlier.assume_init() }, total);
        }
        self.blocks[carries].write(total);
    }

    /// Folds the first `set` totals, of which there is at least one, by halves.
    #[inline(always)]
    fn fold(&mut self, mut set: usize, combine: &impl Fn(V, V) -> V) -> V {
        // SAFETY: every index is below `set`.
        unsafe {
            while set > 1 {
                let half = set.next_power_of_two() / 2;
                for upper in half..set {
                    let total = combine(
                        self.totals[upper - half].assume_init(),
                        self.totals[upper].assume_init(),
                    );
                    self.totals[upper - half].write(total);
                }
                set = half;
            }
            self.totals[0].assume_init()
        }
    }

    /// The total.
    #[inline(always)]
    pub(crate) fn finish(&mut self, identity: V, combine: impl Fn(V, V) -> V) -> V {
        let set = ((self.terms % BLOCK) as usize).min(MAX_LANES);
        let mut total = if set == 0 {
            identity
        } else {
            self.fold(set, &combine)
        };
        for level in super::set_lanes(self.terms / BLOCK) {
            // SAFETY: the count of blocks has this bit.
            total = combine(unsafe { self.blocks[level].assume_init() }, total);
        }
        total
    }
}
