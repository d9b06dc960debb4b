//! Several arrays in one argument.

use super::{Destination, Input, OptionalOutput};
use crate::call::{Arg, Memory};

/// The `N` cotangents of a kernel: a tuple or an array of [`Input`]s, or a reference to one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not {N} cotangents",
    note = "pass a tuple of scalars `{T}` or of arrays of `{Stored}`, in `{M}`"
)]
pub trait Inputs<M: Memory, T, Stored, const N: usize> {
    #[doc(hidden)]
    fn inputs(&self) -> [Arg<'_, M>; N];
}

impl<M: Memory, T, Stored, A: Inputs<M, T, Stored, N>, const N: usize> Inputs<M, T, Stored, N>
    for &A
{
    fn inputs(&self) -> [Arg<'_, M>; N] {
        A::inputs(self)
    }
}

/// The `N` outputs of a kernel, of the types in the tuple `T`: a tuple or an array of [`Destination`]s.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot write its {N} outputs to `{Self}`",
    note = "pass a tuple of mutable arrays of `{T}` in `{M}`, or an array of mutable views"
)]
pub trait Outputs<M: Memory, T, const N: usize> {
    #[doc(hidden)]
    fn outputs(&mut self) -> [Arg<'_, M>; N];
}

/// As [`Outputs`], where any may be [`Absent`](crate::Absent) or an `Option`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot write its {N} gradients to `{Self}`",
    note = "pass a tuple of mutable arrays of `{T}` in `{M}`, with `Absent` for any that is not wanted"
)]
pub trait Gradients<M: Memory, T, const N: usize> {
    #[doc(hidden)]
    fn outputs(&mut self) -> [Arg<'_, M>; N];
}

macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($done:tt)*] ($n:literal $($member:tt)*) $($rest:tt)*) => {
        tuples!(@impl $n $($done)* ($($member)*));
        tuples!([$($done)* ($($member)*)] $($rest)*);
    };
    (@impl $n:literal $(($i:tt $A:ident $T:ident $S:ident))*) => {
        impl<M: Memory, $($A: Input<M, $T, $S>, $T, $S),*> Inputs<M, ($($T,)*), ($($S,)*), $n> for ($($A,)*) {
            #[inline]
            fn inputs(&self) -> [Arg<'_, M>; $n] {
                [$(self.$i.input()),*]
            }
        }

        impl<M: Memory, A, $($T, $S),*> Inputs<M, ($($T,)*), ($($S,)*), $n> for [A; $n]
        where
            $(A: Input<M, $T, $S>),*
        {
            #[inline]
            fn inputs(&self) -> [Arg<'_, M>; $n] {
                [$(Input::<M, $T, $S>::input(&self[$i])),*]
            }
        }

        impl<M: Memory, $($A: Destination<StoredIn = M>),*> Outputs<M, ($($A::Stored,)*), $n> for ($($A,)*) {
            #[inline]
            fn outputs(&mut self) -> [Arg<'_, M>; $n] {
                [$(Destination::output(&mut self.$i)),*]
            }
        }

        impl<A: Destination> Outputs<A::StoredIn, ($(tuples!(@same $i A::Stored),)*), $n> for [A; $n] {
            #[inline]
            fn outputs(&mut self) -> [Arg<'_, A::StoredIn>; $n] {
                self.each_mut().map(Destination::output)
            }
        }

        impl<M: Memory, $($A: OptionalOutput<M, $T>, $T),*> Gradients<M, ($($T,)*), $n> for ($($A,)*) {
            #[inline]
            fn outputs(&mut self) -> [Arg<'_, M>; $n] {
                [$(self.$i.output()),*]
            }
        }

        impl<M: Memory, A: OptionalOutput<M, T>, T> Gradients<M, ($(tuples!(@same $i T),)*), $n> for [A; $n] {
            #[inline]
            fn outputs(&mut self) -> [Arg<'_, M>; $n] {
                self.each_mut().map(A::output)
            }
        }
    };
    (@same $i:tt $ty:ty) => { $ty };
}

tuples! {
    [(0 A0 T0 S0)]
    (2 1 A1 T1 S1) (3 2 A2 T2 S2) (4 3 A3 T3 S3) (5 4 A4 T4 S4) (6 5 A5 T5 S5) (7 6 A6 T6 S6)
    (8 7 A7 T7 S7) (9 8 A8 T8 S8) (10 9 A9 T9 S9) (11 10 A10 T10 S10) (12 11 A11 T11 S11)
    (13 12 A12 T12 S12) (14 13 A13 T13 S13) (15 14 A14 T14 S14) (16 15 A15 T15 S15)
}
