//! Arrays of [`Element`]s. Code that is generic over one of these traits may rely on all that an
//! element has, such as `Default`, which a `#[fused]` struct need not have.

use super::{Destination, Readable, Writable};
use crate::call::Element;

/// An array that a kernel can read: on the host a slice, `Vec`, `[T; N]` or ndarray array or view,
/// and on a GPU a cudarc slice or a device array or view; or a reference to one. A slice, `Vec` or array
/// of `[T; N]` has two axes.
pub trait Data: Readable<Elem: Element> {
    /// The length of each axis.
    fn lengths(&self) -> Vec<usize> {
        self.arg().shape().to_vec()
    }
}

impl<A: Readable<Elem: Element> + ?Sized> Data for A {}

/// An array that a kernel can write.
pub trait DataMut: Data + Writable {}

impl<A: Writable<Elem: Element> + ?Sized> DataMut for A {}

/// An array to write: a `&mut` to one, or a mutable view. On the host, also a `&mut` to a scalar.
pub trait Output: Destination<Elem: Element> {}

impl<A: Destination<Elem: Element>> Output for A {}
