//! The coordinates that an `#[index]` parameter takes.

use std::ops::Range;

use smallvec::SmallVec;

/// A range of coordinates for each axis of an index, or none at all for `..`.
#[derive(Clone, Debug, Default)]
pub struct Ranges {
    pub(super) starts: SmallVec<[usize; 5]>,
    pub(super) lens: SmallVec<[usize; 5]>,
}

impl Ranges {
    /// A range that ends before it starts is empty.
    #[inline]
    pub fn new(ranges: impl IntoIterator<Item = Range<usize>>) -> Self {
        let mut this = Self::default();
        for range in ranges {
            this.starts.push(range.start);
            this.lens.push(range.len());
        }
        this
    }
}
