//! Views of the pieces of an array.

use super::split::axis_length;
use super::{Data, DataMut, Output, Split, SplitMut};
use crate::call::Element;
use crate::error::Error;

/// Cuts an array into views along an axis. Nothing is copied.
///
/// ```
/// use fused_kernel::ndarray::array;
/// use fused_kernel::prelude::*;
///
/// let gates = array![[1, 2, 3, 4], [5, 6, 7, 8]];
/// let [left, right] = gates.chunk::<2>(1)?;
/// assert_eq!(right, array![[3, 4], [7, 8]]);
/// let [first, rest] = gates.split_sizes(1, [1, 3])?;
/// assert_eq!(first, array![[1], [5]]);
/// # Ok::<(), fused_kernel::Error>(())
/// ```
pub trait Chunk: Data {
    /// A view of one piece.
    type Piece<'a>: Chunk<Memory = Self::Memory, Elem = Self::Elem>
    where
        Self: 'a;

    /// Pieces of the given sizes, which must add up to the length of the axis.
    fn split_sizes<const N: usize>(
        &self,
        axis: usize,
        sizes: [usize; N],
    ) -> Result<[Self::Piece<'_>; N], Error>;

    /// `N` equal pieces. `N` must divide the length of the axis.
    fn chunk<const N: usize>(&self, axis: usize) -> Result<[Self::Piece<'_>; N], Error> {
        self.split_sizes(axis, chunk_sizes(self.arg().shape(), axis)?)
    }
}

/// Cuts an array into mutable views along an axis, so that a kernel can write a concatenation.
///
/// ```
/// use fused_kernel::prelude::*;
///
/// #[fused_kernel]
/// fn both_signs(x: i32) -> (i32, i32) {
///     (x, -x)
/// }
///
/// let mut joined = [0; 4];
/// both_signs::map_into(&[1, 2], joined.chunk_mut::<2>(0)?)?;
/// assert_eq!(joined, [1, 2, -1, -2]);
/// # Ok::<(), fused_kernel::Error>(())
/// ```
pub trait ChunkMut: DataMut {
    /// A mutable view of one piece.
    type PieceMut<'a>: ChunkMut<Memory = Self::Memory, Elem = Self::Elem>
        + Output<Memory = Self::Memory, Elem = Self::Elem>
    where
        Self: 'a;

    /// Pieces of the given sizes, which must add up to the length of the axis.
    fn split_sizes_mut<const N: usize>(
        &mut self,
        axis: usize,
        sizes: [usize; N],
    ) -> Result<[Self::PieceMut<'_>; N], Error>;

    /// `N` equal pieces. `N` must divide the length of the axis.
    fn chunk_mut<const N: usize>(&mut self, axis: usize) -> Result<[Self::PieceMut<'_>; N], Error> {
        let sizes = chunk_sizes(self.arg().shape(), axis)?;
        self.split_sizes_mut(axis, sizes)
    }
}

impl<A: Split<Stored: Element> + ?Sized> Chunk for A {
    type Piece<'a>
        = A::Part<'a>
    where
        Self: 'a;

    fn split_sizes<const N: usize>(
        &self,
        axis: usize,
        sizes: [usize; N],
    ) -> Result<[Self::Piece<'_>; N], Error> {
        self.parts(axis, sizes)
    }
}

impl<A: SplitMut<Stored: Element> + ?Sized> ChunkMut for A {
    type PieceMut<'a>
        = A::PartMut<'a>
    where
        Self: 'a;

    fn split_sizes_mut<const N: usize>(
        &mut self,
        axis: usize,
        sizes: [usize; N],
    ) -> Result<[Self::PieceMut<'_>; N], Error> {
        self.parts_mut(axis, sizes)
    }
}

fn chunk_sizes<const N: usize>(shape: &[usize], axis: usize) -> Result<[usize; N], Error> {
    let len = axis_length(shape, axis)?;
    if len.checked_rem(N) != Some(0) {
        return Err(Error::Shape(format!(
            "cannot cut axis {axis} of shape {shape:?} into {N} equal pieces: its length is {len}"
        )));
    }
    Ok([len / N; N])
}
