//! Arrays of [`Element`]s. Code that is generic over one of these traits may rely on all that an
//! element has, such as `Default`, which a `#[fused]` struct need not have.

use super::{Destination, Readable, Writable};
use crate::call::{Element, Memory};

/// An array that a kernel can read: on the host a slice, `Vec`, `[T; N]` or ndarray array or view,
/// and on a GPU a cudarc slice or a device array or view; or a reference to one. A slice, `Vec` or array
/// of `[T; N]` has two axes.
pub trait Data: Readable<StoredIn = <Self as Data>::Memory, Stored = <Self as Data>::Elem> {
    /// Where it is.
    type Memory: Memory;

    /// What it holds.
    type Elem: Element;

    /// The length of each axis.
    fn lengths(&self) -> Vec<usize> {
        self.arg().shape().to_vec()
    }
}

impl<A: Readable<Stored: Element> + ?Sized> Data for A {
    type Memory = A::StoredIn;
    type Elem = A::Stored;
}

/// An array that a kernel can write.
pub trait DataMut: Data + Writable {}

impl<A: Writable<Stored: Element> + ?Sized> DataMut for A {}

/// An array to write: a `&mut` to one, or a mutable view. On the host, also a `&mut` to a scalar.
pub trait Output:
    Destination<StoredIn = <Self as Output>::Memory, Stored = <Self as Output>::Elem>
{
    /// Where it is.
    type Memory: Memory;

    /// What it holds.
    type Elem: Element;
}

impl<A: Destination<Stored: Element>> Output for A {
    type Memory = A::StoredIn;
    type Elem = A::Stored;
}
