//! What every back end does before it runs a call: check it, and find out how to visit its elements.

#![forbid(unsafe_code)]

mod bind;
mod bound;
pub(crate) mod footprint;
mod geometry;
mod space;
mod strides;

pub(crate) use self::bind::bind;
pub(crate) use self::bound::{BoundCall, Usage};
pub(crate) use self::geometry::Geometry;
pub(crate) use self::space::{AxisOrder, IterationSpace};
pub(crate) use self::strides::{Strides, standard_strides};
use crate::error::Error;

/// One value for each axis, on the stack unless there are unusually many.
pub(crate) type List<T> = smallvec::SmallVec<[T; 8]>;

/// One value for each operand, on the stack for all but the largest kernels.
pub(crate) type PerOperand<T> = smallvec::SmallVec<[T; 16]>;

/// Collects short lists. `SmallVec`'s own `collect` costs a hundred instructions before the first item.
pub(crate) trait ToList: Iterator + Sized {
    #[inline(always)]
    fn to_list<A: smallvec::Array<Item = Self::Item>>(self) -> smallvec::SmallVec<A> {
        let mut list = smallvec::SmallVec::new();
        self.for_each(|item| list.push(item));
        list
    }
}

impl<I: Iterator> ToList for I {}

/// The most axes that an argument may have.
pub(crate) const MAX_RANK: usize = 64;

/// The number of elements in an array of this shape, if its bytes can be addressed.
pub(crate) fn checked_len(shape: &[usize], size: usize) -> Result<usize, Error> {
    const LIMIT: usize = isize::MAX as usize;
    // As in ndarray, an empty axis does not excuse the others.
    let mut lens = shape.iter().map(|&len| len.max(1));
    match lens.try_fold(size, usize::checked_mul) {
        Some(..=LIMIT) => Ok(shape.iter().product()),
        _ => Err(Error::Limit(format!(
            "shape {shape:?} is past the limit of {LIMIT} bytes"
        ))),
    }
}
