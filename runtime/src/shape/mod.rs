//! What every back end does before it runs a call: check it, and find out how to visit its elements.

mod bind;
mod geometry;
mod layout;
mod walk;

pub(crate) use bind::{Bound, bind, checked_len};
pub(crate) use geometry::{Footprint, Geometry};
pub(crate) use layout::{Layout, standard_strides};
pub(crate) use walk::Walk;

/// One number for each axis or operand, on the stack unless there are unusually many.
pub(crate) type List<T> = smallvec::SmallVec<[T; 8]>;

/// The most axes that an argument may have.
pub(crate) const MAX_RANK: usize = 64;
