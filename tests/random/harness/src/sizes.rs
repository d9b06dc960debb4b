//! The lengths of a call's axes.

use crate::{Addressing, Case, Extent, Operand};
use fastrand::Rng;

pub(crate) struct Sizes {
    /// The broadcast shape.
    pub(crate) shape: Vec<usize>,
    /// The first coordinate along each of its axes.
    pub(crate) starts: Vec<usize>,
    /// The core dimensions `n`, `m` and `l`.
    dims: [usize; 3],
    /// The greatest length of an [`Extent::Free`] axis.
    longest: usize,
}

/// The most core dimensions that a row has.
fn row_rank(case: &Case) -> u32 {
    let rows = case.operands.iter().filter(|operand| operand.is_row());
    rows.map(|row| row.core.len() as u32).max().unwrap_or(0)
}

impl Sizes {
    /// Gives the shape at least the index's rank.
    fn new(
        case: &Case,
        mut shape: Vec<usize>,
        dims: [usize; 3],
        longest: usize,
        rng: &mut Rng,
    ) -> Self {
        let index = case.operands.iter().find(|it| it.addressing.is_index());
        while shape.len() < index.map_or(0, |index| index.fixed.iter().product()) {
            shape.insert(0, rng.usize(1..=if shape.len() < 3 { 3 } else { 2 }));
        }
        let has_starts = index.is_some_and(|index| index.addressing == Addressing::Ranges);
        let start = |_| if has_starts { rng.usize(..4) } else { 0 };
        Self {
            starts: shape.iter().map(start).collect(),
            shape,
            dims,
            longest,
        }
    }

    /// From empty to a few hundred elements or a few thousand entries of a row.
    pub(crate) fn varied(case: &Case, rng: &mut Rng) -> Self {
        let rank = row_rank(case);
        let may_be_long = case.degree < 2 && rank < 2;
        let [n, mut m] = [(); 2].map(|()| match rng.u8(..16) {
            _ if rank == 0 => 1,
            0 if may_be_long => rng.usize(4000..9000),
            1 | 2 if may_be_long => rng.usize(70..600),
            3..7 => rng.usize(15..70),
            7 => 0,
            _ => rng.usize(1..10),
        });
        let mut l = 1;
        if rank > 2 {
            (m, l) = (m % 7, rng.usize(1..5));
        }
        let work = n
            .max(m)
            .max(1)
            .pow(case.degree.max(1))
            .max(l * m * n * usize::from(rank > 2));
        let most = (if rank > 0 { 1500 / work } else { 300 }).clamp(2, 300);
        let shape = match rng.u8(..20) {
            0 => vec![],
            1 => vec![rng.usize(..3), rng.usize(..2)],
            2..10 => vec![rng.usize(most / 4 + 1..=most)],
            roll => {
                let mut shape =
                    Vec::from_iter((0..1 + roll % 2).map(|_| rng.usize(1..=4.min(most))));
                shape.push(rng.usize(1..=(most / shape.iter().product::<usize>()).max(1)));
                rng.shuffle(&mut shape);
                shape
            }
        };
        Self::new(case, shape, [n, m, l], 300, rng)
    }

    /// Enough work for several tasks, and shared outputs that may be too large to copy for each.
    pub(crate) fn large(case: &Case, rng: &mut Rng) -> Self {
        let (rows, columns) = (rng.usize(20..40), rng.usize(700..1100));
        let (shape, dims) = match (row_rank(case), case.degree) {
            (0, 0) => (vec![rows, columns], [1; 3]),
            (2.., 0..3) if rng.bool() => (vec![], [columns / 10, rows, 9]),
            (0 | 1, 0 | 1) => (vec![rows, columns / 20], [rng.usize(1..40), 5, 1]),
            _ => (vec![rows, 3], [rng.usize(1..20), 5, 2]),
        };
        Self::new(case, shape, dims, 200_000, rng)
    }

    /// Few elements and short rows, so that sums stay modest.
    pub(crate) fn modest(case: &Case, rng: &mut Rng) -> Self {
        let longest = if case.degree < 3 { 40 } else { 12 };
        let [n, m] = [(); 2].map(|()| rng.usize(1..=8).max(rng.usize(..2) * rng.usize(..longest)));
        let work = n.max(m).pow(case.degree);
        let elements = rng.usize(1..=(400 / work).clamp(2, 70));
        let shapes = [
            &[elements][..],
            &[elements.div_ceil(2), 2],
            &[2, elements.div_ceil(2)],
        ];
        Self::new(case, shapes[rng.usize(..3)].to_vec(), [n, m, 1], 40, rng)
    }

    pub(crate) fn longest_row(&self) -> usize {
        self.dims[0].max(self.dims[1])
    }

    /// The lengths of the operand's core axes.
    pub(crate) fn core(&self, operand: &Operand, rng: &mut Rng) -> Vec<usize> {
        let length = |extent: &Extent| match *extent {
            Extent::Core(dim) => self.dims[dim],
            Extent::Computed { times, plus, over } => (self.dims[0] * times + plus) / over,
            Extent::Along { from_end, times } => {
                let axis = self.shape.len() - 1 - from_end;
                let end = times * (self.starts[axis] + self.shape[axis]);
                match rng.u8(..40) {
                    0 => end.saturating_sub(1),
                    1..10 => end + rng.usize(1..3),
                    _ => end,
                }
            }
            _ if rng.u8(..60) == 0 => 0,
            Extent::Free if rng.bool() => rng.usize(1..self.longest),
            Extent::Free => rng.usize(1..20),
            Extent::Short => rng.usize(1..5),
        };
        operand.core.iter().map(length).collect()
    }
}
