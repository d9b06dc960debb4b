//! The loops of a strided copy between an array and a tile.

#![forbid(unsafe_code)]

use smallvec::SmallVec;

/// One axis of a block of scalars, with its strides in scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    pub(crate) len: usize,
    pub(crate) array: isize,
    pub(crate) tile: isize,
}

impl Axis {
    const UNIT: Self = Self::new(1, 1, 1);

    pub(crate) const fn new(len: usize, array: isize, tile: isize) -> Self {
        Self { len, array, tile }
    }
}

/// The loops over a block, innermost in the tile first, and as few as can be. There are at least
/// two, which make a plane. The default, which has none, is for an operand that is not copied.
#[derive(Clone, Debug, Default)]
pub(crate) struct CopyLoops(SmallVec<[Axis; 4]>);

impl CopyLoops {
    pub(crate) fn new(axes: impl IntoIterator<Item = Axis>) -> Self {
        let mut loops = SmallVec::<[Axis; 4]>::new();
        for axis in axes.into_iter().filter(|axis| axis.len != 1) {
            if axis.len == 0 {
                return Self(smallvec::smallvec![Axis::UNIT, axis]);
            }
            let is_inside = |inner: &Axis| distance(inner.tile) <= distance(axis.tile);
            loops.insert(loops.partition_point(is_inside), axis);
        }
        loops.dedup_by(|outer, inner| {
            let after = |stride: isize| stride.wrapping_mul(inner.len as isize);
            let merges = outer.tile == after(inner.tile) && outer.array == after(inner.array);
            inner.len = inner.len.saturating_mul(if merges { outer.len } else { 1 });
            merges
        });
        while loops.len() < 2 {
            loops.push(Axis::UNIT);
        }
        Self(loops)
    }

    /// As [`Self::new`], where the second loop is the one that is innermost in the array, so that the
    /// plane is a transposition.
    pub(in crate::cpu) fn for_moving(axes: impl IntoIterator<Item = Axis>) -> Self {
        let Self(mut loops) = Self::new(axes);
        let densest = (1..loops.len()).min_by_key(|&axis| distance(loops[axis].array));
        loops.swap(1, densest.unwrap_or(1));
        Self(loops)
    }

    /// Whether it owns memory on the heap.
    pub(in crate::cpu) fn spilled(&self) -> bool {
        self.0.spilled()
    }

    /// The length of each loop, and its stride in the array.
    pub(in crate::cpu) fn in_array(&self) -> impl Iterator<Item = (usize, isize)> {
        self.0.iter().map(|axis| (axis.len, axis.array))
    }

    /// The length of each loop, and its stride in the tile.
    pub(in crate::cpu) fn in_tile(&self) -> impl Iterator<Item = (usize, isize)> {
        self.0.iter().map(|axis| (axis.len, axis.tile))
    }

    /// The two innermost loops.
    pub(crate) fn plane(&self) -> (Axis, Axis) {
        (self.0[0], self.0[1])
    }

    /// Calls `visit` with the offsets in the array and in the tile of each plane.
    pub(in crate::cpu) fn planes(&self, mut visit: impl FnMut(isize, isize)) {
        match &self.0[2..] {
            _ if self.0[1].len == 0 => {}
            [] => visit(0, 0),
            loops => visit_each(loops, 0, 0, &mut visit),
        }
    }

    /// Calls `visit` with the offsets in the array and in the tile of each run of the innermost loop.
    pub(crate) fn runs(&self, mut visit: impl FnMut(isize, isize)) {
        visit_each(&self.0[1..], 0, 0, &mut visit);
    }
}

/// Orders strides by size, with 0 last.
fn distance(stride: isize) -> usize {
    stride.unsigned_abs().wrapping_sub(1)
}

fn visit_each(loops: &[Axis], array: isize, tile: isize, visit: &mut dyn FnMut(isize, isize)) {
    let Some((outer, inner)) = loops.split_last() else {
        return visit(array, tile);
    };
    for step in 0..outer.len as isize {
        let (array, tile) = (array + step * outer.array, tile + step * outer.tile);
        visit_each(inner, array, tile, visit);
    }
}
