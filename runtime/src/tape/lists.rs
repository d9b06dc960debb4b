//! What `backward` takes: roots, and variables.

use std::fmt;
use std::ops::RangeFull;

use super::Var;
use super::graph::Tensor;
use super::view::ErasedView;
use crate::args::ArrayMemory;
use crate::call::Element;

/// A root and its cotangent, from [`Var::with_cotangent`].
pub struct Root<M: ArrayMemory> {
    pub(super) tensor: Tensor<M>,
    pub(super) cotangent: Option<ErasedView<M>>,
}

impl<M: ArrayMemory> Root<M> {
    pub(super) fn new(tensor: Tensor<M>, cotangent: Option<ErasedView<M>>) -> Self {
        Self { tensor, cotangent }
    }
}

impl<M: ArrayMemory> fmt::Debug for Root<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = self.tensor.elements.shape();
        f.debug_struct("Root")
            .field("shape", &shape)
            .finish_non_exhaustive()
    }
}

/// Where [`backward`](super::Tape::backward) starts: a [`Var`] or a reference to one, whose
/// cotangent is ones; a [`Root`]; or a tuple, array or `Vec` of any of these.
#[diagnostic::on_unimplemented(
    message = "backward cannot start from `{Self}`",
    note = "pass a `Var` of this tape's memory, `var.with_cotangent(..)`, or a tuple, array or `Vec` of those"
)]
pub trait Roots<M: ArrayMemory>: Sealed {
    #[doc(hidden)]
    fn list(self, roots: &mut Vec<Root<M>>);
}

/// What [`backward`](super::Tape::backward) finds the gradients of: a reference to a [`Var`], to
/// a slice, array or `Vec` of them, `..` for every variable, or a tuple, array or `Vec` of any of these.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not name variables",
    note = "pass `&var`, a tuple, array or `Vec` of those, or `..` for all"
)]
pub trait Variables<M: ArrayMemory>: Sealed {
    /// `None` stands for every variable.
    #[doc(hidden)]
    fn list(self, variables: &mut Vec<Option<Tensor<M>>>);
}

pub trait Sealed {}

impl<S: Sealed + ?Sized> Sealed for &S {}
impl<T, M: ArrayMemory> Sealed for Var<T, M> {}
impl<M: ArrayMemory> Sealed for Root<M> {}
impl Sealed for RangeFull {}
impl<S> Sealed for [S] {}
impl<S, const N: usize> Sealed for [S; N] {}
impl<S> Sealed for Vec<S> {}

impl<M: ArrayMemory> Roots<M> for Root<M> {
    fn list(self, roots: &mut Vec<Self>) {
        roots.push(self);
    }
}

impl<T: Element, M: ArrayMemory> Roots<M> for Var<T, M> {
    fn list(self, roots: &mut Vec<Root<M>>) {
        roots.push(Root::new(self.tensor, None));
    }
}

impl<T: Element, M: ArrayMemory> Roots<M> for &Var<T, M> {
    fn list(self, roots: &mut Vec<Root<M>>) {
        Roots::list(self.clone(), roots);
    }
}

impl<T: Element, M: ArrayMemory> Variables<M> for &Var<T, M> {
    fn list(self, variables: &mut Vec<Option<Tensor<M>>>) {
        variables.push(Some(self.tensor.clone()));
    }
}

impl<M: ArrayMemory> Variables<M> for RangeFull {
    fn list(self, variables: &mut Vec<Option<Tensor<M>>>) {
        variables.push(None);
    }
}

/// Implements both traits for what can be iterated over.
macro_rules! sequences {
    ($($generics:tt $ty:ty: $item:ty;)*) => {$(
        sequences!(@impl Roots Root<M>; $generics $ty: $item);
        sequences!(@impl Variables Option<Tensor<M>>; $generics $ty: $item);
    )*};
    (@impl $trait:ident $entry:ty; [$($generics:tt)*] $ty:ty: $item:ty) => {
        impl<$($generics)*, M: ArrayMemory> $trait<M> for $ty where $item: $trait<M> {
            fn list(self, list: &mut Vec<$entry>) {
                self.into_iter().for_each(|item| $trait::list(item, list));
            }
        }
    };
}

sequences! {
    [S, const N: usize] [S; N]: S;
    [S] Vec<S>: S;
    ['a, T] &'a [Var<T, M>]: &'a Var<T, M>;
    ['a, T, const N: usize] &'a [Var<T, M>; N]: &'a Var<T, M>;
    ['a, T] &'a Vec<Var<T, M>>: &'a Var<T, M>;
}

macro_rules! tuples {
    ($(($($member:ident $i:tt),*))*) => {$(
        impl<$($member),*> Sealed for ($($member,)*) {}

        impl<M: ArrayMemory, $($member: Roots<M>),*> Roots<M> for ($($member,)*) {
            fn list(self, roots: &mut Vec<Root<M>>) {
                $(self.$i.list(roots);)*
            }
        }

        impl<M: ArrayMemory, $($member: Variables<M>),*> Variables<M> for ($($member,)*) {
            fn list(self, variables: &mut Vec<Option<Tensor<M>>>) {
                $(self.$i.list(variables);)*
            }
        }
    )*};
}

tuples! {
    (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6) (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
