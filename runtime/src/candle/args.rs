//! Tensors as arguments.

use std::cell::Cell;
use std::ptr;

use candle_core::{Tensor, Var};

use crate::args::{Destination, Input};
use crate::call::{Arg, ArgKind, Fused, Memory, Sealed, Storable, elements};

/// The memory of candle's tensors, on any device.
#[derive(Debug)]
pub enum Tensors {}

impl Sealed for Tensors {}

impl Memory for Tensors {
    type Handle<'a> = Passed<'a>;
}

/// How a tensor is passed.
pub enum Passed<'a> {
    Read(&'a Tensor),
    /// The call takes the reference out, since it may replace the tensor.
    Written(Cell<Option<&'a mut Tensor>>),
    Assigned(&'a Var),
}

/// Stands in a call's signature for a type that the tensors decide at run time.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AnyType(u8);

// SAFETY: no kernel takes the type.
unsafe impl Fused for AnyType {}

fn arg(kind: ArgKind, tensor: Passed<'_>) -> Arg<'_, Tensors> {
    // SAFETY: the array is empty. Only the handle is used.
    unsafe { Arg::dense(kind, AnyType::ERASED, ptr::null(), 0) }.with_handle(tensor)
}

macro_rules! inputs {
    ($($ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T> Input<Tensors, T, AnyType> for $ty {
            fn input(&self) -> Arg<'_, Tensors> {
                arg(ArgKind::Shared, Passed::Read(self))
            }
        }
    )*};
}
inputs!(Tensor, &Tensor, &&Tensor, &mut Tensor, Var, &Var, &&Var);

/// A parameter whose type is in `types(..)` takes any scalar, which is converted once the type is known.
macro_rules! scalars {
    ($($ty:ty: $dtype:ident $complex:literal),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Input<Tensors, AnyType> for $ty {
            fn input(&self) -> Arg<'_, Tensors> {
                Arg::scalar(*self)
            }
        }

        #[diagnostic::do_not_recommend]
        impl Input<Tensors, AnyType> for &$ty {
            fn input(&self) -> Arg<'_, Tensors> {
                Arg::scalar(**self)
            }
        }
    )*};
}
elements!(scalars);

macro_rules! destinations {
    ($($ty:ty: |$this:ident| $passed:expr),*) => {$(
        impl Destination for $ty {
            type StoredIn = Tensors;
            type Stored = AnyType;

            fn output(&mut self) -> Arg<'_, Tensors> {
                let $this = self;
                arg(ArgKind::Unique, $passed)
            }
        }
    )*};
}
destinations! {
    &mut Tensor: |tensor| Passed::Written(Cell::new(Some(tensor))),
    &Var: |variable| Passed::Assigned(variable),
    &mut Var: |variable| Passed::Assigned(variable)
}
