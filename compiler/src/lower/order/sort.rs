//! Sorting arrays. A short one goes through a sorting network, and so stays in registers. A long one
//! becomes a row, which the library merge-sorts. Both are stable.

use crate::ir::{Op, Scalar};
use crate::lower::{Lowerer, Place, Res, SymValue, Ty};

/// The longest array that a network sorts. Its size grows as `n log² n`.
const LONGEST_NETWORK: usize = 32;

/// The pairs of positions that Batcher's merge exchange compares, in order.
fn network(len: usize) -> Vec<(usize, usize)> {
    let halved = |size: &usize| (*size > 1).then_some(size / 2);
    let top = len.next_power_of_two() / 2;
    let mut pairs = Vec::new();
    for bit in std::iter::successors((top > 0).then_some(top), halved) {
        let merges = std::iter::successors(Some(top), halved).take_while(|span| *span > bit);
        let rounds = std::iter::once((bit, 0)).chain(merges.map(|span| (span - bit, bit)));
        for (distance, side) in rounds {
            let lower = (0..len.saturating_sub(distance)).filter(|at| at & bit == side);
            pairs.extend(lower.map(|at| (at, at + distance)));
        }
    }
    pairs
}

impl Lowerer {
    /// Sorts the array in `place` by the user's comparison, or else by `Ord`.
    pub(super) fn sort_array(
        &mut self,
        place: &Place,
        compare: Option<&SymValue>,
    ) -> Res<SymValue> {
        let array = self.read(place)?;
        let mut items = array.parts().map_or(Vec::new(), |parts| parts.to_vec());
        if items.len() > LONGEST_NETWORK {
            let name = compare.map_or("sort", |_| "sort_by");
            let sorted = self.through_memory(&items, |this, row| {
                this.method(
                    Place::of(row),
                    name,
                    Vec::from_iter(compare.cloned()),
                    &Ty::Infer,
                )
            })?;
            return self.write(place, sorted);
        }
        // A network is not stable, so where a tie could show, the first positions break it.
        let ties_show =
            compare.is_some() || array.contains(|part| matches!(part, SymValue::Adt(..)));
        let mut positions =
            Vec::from_iter((0..items.len()).map(|at| self.integer(at as i128, Scalar::U32)));
        for (low, high) in network(items.len()) {
            let (a, b) = (items[low].clone(), items[high].clone());
            if let (SymValue::Scalar(a), SymValue::Scalar(b), false) = (&a, &b, ties_show) {
                items[low] = self.operation_named("min", &[*a, *b])?;
                items[high] = self.operation_named("max", &[*a, *b])?;
                continue;
            }
            let order = self.compare_by(compare, &a, &b)?;
            let mut swaps = order.greater;
            if ties_show {
                let (first, second) = (positions[low], positions[high]);
                let reversed = self.op(Op::Lt, &[second, first]);
                let tie = self.op(Op::And, &[order.equal, reversed]);
                swaps = self.op(Op::Or, &[swaps, tie]);
                positions[low] = self.op(Op::Select, &[swaps, second, first]);
                positions[high] = self.op(Op::Select, &[swaps, first, second]);
            }
            items[low] = self.select(swaps, &b, &a)?;
            items[high] = self.select(swaps, &a, &b)?;
        }
        self.write(place, SymValue::array(items))
    }
}

#[cfg(test)]
mod tests {
    /// A network that sorts every sequence of zeros and ones sorts everything.
    #[test]
    fn networks_sort_every_sequence_of_bits() {
        for len in 0..=13 {
            let pairs = super::network(len);
            for pattern in 0..1_u32 << len {
                let mut bits = Vec::from_iter((0..len).map(|at| pattern >> at & 1));
                for &(low, high) in &pairs {
                    if bits[low] > bits[high] {
                        bits.swap(low, high);
                    }
                }
                assert!(bits.is_sorted(), "{pattern:b} of length {len}");
            }
        }
    }
}
