//! What a caller may pass for an `#[index]` parameter.

use std::ops::{Range, RangeFull};

use ndarray::{Dim, Dimension};

use crate::call::Ranges;

/// The argument for an `#[index]` parameter of `RANK` coordinates.
///
/// | Form | Examples |
/// |---|---|
/// | a shape | `n`, `[h, w]`, `(h, w)`, `image.dim()`, `image.raw_dim()` |
/// | ranges | `1..n`, `[1..h - 1, 1..w - 1]` |
/// | the last axes of the other arguments' and the outputs' broadcast shape | `..` |
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the shape of an index of rank {RANK}",
    note = "pass a `usize` for each axis, as in `n` or `[h, w]`; a range for each, as in `[1..h, 1..w]`; or `..`"
)]
pub trait IndexShape<const RANK: usize>: Sealed {
    #[doc(hidden)]
    fn ranges(&self) -> Ranges;
}

pub trait Sealed {}

fn from_zero(shape: &[usize]) -> Ranges {
    Ranges::new(shape.iter().map(|&len| 0..len))
}

macro_rules! shapes {
    ($([$($own:tt)*] [$($more:tt)*] $ty:ty => $rank:tt, |$this:pat_param| $ranges:expr;)*) => {$(
        impl<$($own)*> Sealed for $ty {}

        #[diagnostic::do_not_recommend]
        impl<$($own)* $($more)*> IndexShape<$rank> for $ty {
            #[inline]
            fn ranges(&self) -> Ranges {
                let $this = self;
                $ranges
            }
        }
    )*};
}

shapes! {
    [] [const N: usize] RangeFull => N, |_| Ranges::default();
    [] [] usize => 1, |&len| from_zero(&[len]);
    [] [] Range<usize> => 1, |range| Ranges::new([range.clone()]);
    [const N: usize] [] [usize; N] => N, |shape| from_zero(shape);
    [const N: usize] [] [Range<usize>; N] => N, |ranges| Ranges::new(ranges.clone());
    [] [] (usize,) => 1, |&shape| from_zero(&<[_; 1]>::from(shape));
    [] [] (usize, usize) => 2, |&shape| from_zero(&<[_; 2]>::from(shape));
    [] [] (usize, usize, usize) => 3, |&shape| from_zero(&<[_; 3]>::from(shape));
    [] [] (usize, usize, usize, usize) => 4, |&shape| from_zero(&<[_; 4]>::from(shape));
    [] [] (usize, usize, usize, usize, usize) => 5, |&shape| from_zero(&<[_; 5]>::from(shape));
}

impl<const N: usize> Sealed for Dim<[usize; N]> {}

#[diagnostic::do_not_recommend]
impl<const N: usize> IndexShape<N> for Dim<[usize; N]>
where
    Self: Dimension,
{
    fn ranges(&self) -> Ranges {
        Ranges::new((0..N).map(|axis| 0..self[axis]))
    }
}
