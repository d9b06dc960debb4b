//! Follows the first lane through a clamped index, to tell whether the lanes are still consecutive.

/// The first of `LANES` integers that rise by one. They all fit an `i32`, so no cast changes them. `None` if they may not.
#[derive(Clone, Copy)]
pub struct Consecutive<const LANES: usize>(pub Option<i64>);

impl<const LANES: usize> Consecutive<LANES> {
    /// The integers from `first` on.
    #[inline(always)]
    pub fn new(first: i64) -> Self {
        Self(Some(first).filter(|first| (0..i64::from(i32::MAX) - LANES as i64).contains(first)))
    }

    /// Each integer plus `more`.
    #[inline(always)]
    pub fn plus(self, more: i64) -> Self {
        self.0
            .map_or(self, |first| Self::new(first.wrapping_add(more)))
    }

    /// The same integers, if none is above `limit`.
    #[inline(always)]
    pub fn at_most(self, limit: i128) -> Self {
        Self(
            self.0
                .filter(|first| i128::from(first + LANES as i64 - 1) <= limit),
        )
    }

    /// The same integers, if none is below `limit`.
    #[inline(always)]
    pub fn at_least(self, limit: i128) -> Self {
        Self(self.0.filter(|first| i128::from(*first) >= limit))
    }

    /// The same integers, if `holds`.
    #[inline(always)]
    pub fn provided(self, holds: bool) -> Self {
        Self(self.0.filter(|_| holds))
    }
}
