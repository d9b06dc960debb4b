//! The axes that `reduce` takes.

use std::ops::RangeFull;

use ndarray::Axis;

use super::{Results, Target};
use crate::call::{Arg, Element, Storable};
use crate::error::Error;

/// The axes that `reduce` or `combine` removes from the broadcast shape: `..` for all, which gives a scalar;
/// or a `usize` or ndarray's `Axis`, or an array or slice of `usize`, which give an array.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not name axes",
    note = "write `..` for all axes, `1` for one, or `[0, 2]` for several"
)]
pub trait Axes: Sealed {
    /// The result of the reduction, for an output of type `T`.
    type Output<B: Target, T: Storable>;

    #[doc(hidden)]
    fn list(&self) -> Option<&[usize]>;

    #[doc(hidden)]
    fn slot<'a, B: Target, T: Element>() -> Arg<'a, B::Memory>;

    #[doc(hidden)]
    fn take<B: Target, T: Element>(
        results: &mut Results<B>,
        slot: &Arg<'_, B::Memory>,
    ) -> Self::Output<B, T>;

    /// As `take`, for a struct. No slot holds one, so the call has allocated an array for it.
    #[doc(hidden)]
    fn take_record<B: Target, T: Storable>(
        target: B,
        array: B::Array<T>,
    ) -> Result<Self::Output<B, T>, Error>;
}

pub trait Sealed {}

impl Sealed for RangeFull {}

impl Axes for RangeFull {
    type Output<B: Target, T: Storable> = B::Scalar<T>;

    fn list(&self) -> Option<&[usize]> {
        None
    }

    fn slot<'a, B: Target, T: Element>() -> Arg<'a, B::Memory> {
        Arg::scalar(T::default())
    }

    fn take<B: Target, T: Element>(
        results: &mut Results<B>,
        slot: &Arg<'_, B::Memory>,
    ) -> B::Scalar<T> {
        B::scalar(results, slot)
    }

    fn take_record<B: Target, T: Storable>(
        target: B,
        array: B::Array<T>,
    ) -> Result<B::Scalar<T>, Error> {
        target.only_element(array)
    }
}

macro_rules! listed {
    ($([$($generics:tt)*] $ty:ty => $list:expr;)*) => {$(
        impl<$($generics)*> Sealed for $ty {}

        impl<$($generics)*> Axes for $ty {
            type Output<B: Target, T: Storable> = B::Array<T>;

            fn list(&self) -> Option<&[usize]> {
                Some($list(self))
            }

            fn slot<'a, B: Target, T: Element>() -> Arg<'a, B::Memory> {
                Arg::fresh(T::TYPE)
            }

            fn take<B: Target, T: Element>(
                results: &mut Results<B>,
                _: &Arg<'_, B::Memory>,
            ) -> B::Array<T> {
                results.array()
            }

            fn take_record<B: Target, T: Storable>(_: B, array: B::Array<T>) -> Result<B::Array<T>, Error> {
                Ok(array)
            }
        }
    )*};
}

fn index_of(axis: &Axis) -> &[usize] {
    std::slice::from_ref(&axis.0)
}

listed! {
    [] usize => std::slice::from_ref;
    [] Axis => index_of;
    [const N: usize] [usize; N] => AsRef::as_ref;
    [const N: usize] &[usize; N] => AsRef::as_ref;
    [] &[usize] => AsRef::as_ref;
    [] &Vec<usize> => AsRef::as_ref;
}
