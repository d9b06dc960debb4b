//! Cutting an array of any stored type, structs included, along an axis.

use super::{Destination, Readable, Writable};
use crate::error::Error;

/// An array that can be cut into views: a [`Chunk`](crate::Chunk), or such an array of structs.
pub trait Split: Readable {
    /// A view of one part.
    type Part<'a>: Split<StoredIn = Self::StoredIn, Stored = Self::Stored>
    where
        Self: 'a;

    /// Parts of the given sizes, which must add up to the length of the axis.
    fn parts<const N: usize>(
        &self,
        axis: usize,
        sizes: [usize; N],
    ) -> Result<[Self::Part<'_>; N], Error>;
}

/// An array that can be cut into mutable views: a [`ChunkMut`](crate::ChunkMut), or such an array of structs.
pub trait SplitMut: Writable {
    /// A mutable view of one part.
    type PartMut<'a>: SplitMut<StoredIn = Self::StoredIn, Stored = Self::Stored>
        + Destination<StoredIn = Self::StoredIn, Stored = Self::Stored>
    where
        Self: 'a;

    /// Parts of the given sizes, which must add up to the length of the axis.
    fn parts_mut<const N: usize>(
        &mut self,
        axis: usize,
        sizes: [usize; N],
    ) -> Result<[Self::PartMut<'_>; N], Error>;
}

pub(super) fn axis_length(shape: &[usize], axis: usize) -> Result<usize, Error> {
    let missing = || {
        Error::Shape(format!(
            "cannot cut axis {axis} of shape {shape:?}: there is no such axis"
        ))
    };
    shape.get(axis).copied().ok_or_else(missing)
}

/// Checks that `sizes` cover the axis exactly.
pub(crate) fn check_split(shape: &[usize], axis: usize, sizes: &[usize]) -> Result<(), Error> {
    let len = axis_length(shape, axis)?;
    if sizes
        .iter()
        .try_fold(len, |left, &size| left.checked_sub(size))
        != Some(0)
    {
        return Err(Error::Shape(format!(
            "cannot cut axis {axis} of shape {shape:?} into pieces of {sizes:?}: its length is {len}"
        )));
    }
    Ok(())
}
