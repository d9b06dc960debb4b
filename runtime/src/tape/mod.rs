//! Gradients of a whole program, by recording its kernel calls as it makes them.
//!
//! A `&Tape` goes where a back end goes. Its calls take and give [`Var`]s.
//!
//! ```
//! use fused_kernel::ndarray::array;
//! use fused_kernel::{prelude::*, tape::Tape};
//!
//! #[fused_kernel(grad, reduce)]
//! fn squared_miss(w: f32, x: f32, y: f32) -> f32 {
//!     (w * x - y).powi(2)
//! }
//!
//! #[fused_kernel]
//! fn descend(w: &mut f32, gradient: f32) {
//!     *w -= 0.1 * gradient;
//! }
//!
//! let tape = Tape::new(Parallel);
//! let x = tape.constant(array![1.0, 2.0, 3.0]);
//! let y = tape.constant(array![2.0, 4.0, 6.0]);
//! let mut w = tape.variable(array![0.0]);
//! for _ in 0..20 {
//!     let loss = squared_miss::on(&tape).reduce(Mean, .., &w, &x, &y)?;
//!     let grads = tape.backward(loss, &w)?;
//!     let gradient = grads.get(&w)?;
//!     descend::map(w.value_mut()?, gradient)?;
//! }
//! assert!((w.value()[0] - 2.0).abs() < 1e-5);
//! # Ok::<(), fused_kernel::Error>(())
//! ```

mod backward;
mod grads;
mod graph;
pub(crate) mod kernels;
mod lists;
mod outside;
mod record;
mod records;
mod shared;
mod sums;
mod var;
mod view;

use std::cell::Cell;

use ndarray::ArrayD;

use self::backward::Pass;
pub use self::grads::Grads;
use self::graph::{Node, Step, Tensor};
pub use self::lists::{Root, Roots, Variables};
pub use self::outside::Outside;
pub use self::var::{IntoArray, Taped, Var};
use self::view::ErasedView;
use crate::backend::Backend;
use crate::call::{Element, Storable};
use crate::cpu::Parallel;
use crate::error::Error;

/// Runs kernel calls on a back end, and records those that depend on a variable.
///
/// The record belongs to the results: a call and its inputs are freed with the last [`Var`] that
/// depends on them. So one tape serves a whole program, and a `Var` works with any tape of its memory.
#[derive(Debug)]
pub struct Tape<B = Parallel> {
    backend: B,
    recording: Cell<bool>,
}

impl<B: Backend> Tape<B> {
    /// A tape whose calls, forward and backward, run on `backend`.
    pub fn new(backend: B) -> Self {
        Self {
            backend,
            recording: Cell::new(true),
        }
    }

    /// The back end, for calls that are not to be recorded.
    pub fn backend(&self) -> B {
        self.backend
    }

    /// Takes an array of floats or complex numbers that can have a gradient. Nothing is copied.
    pub fn variable<T: Element>(&self, array: impl IntoArray<B::Array<T>>) -> Var<T, B::Memory> {
        const {
            assert!(
                T::TYPE.dtype.is_float(),
                "a variable holds floats; use `Tape::constant` for other types"
            )
        };
        let elements = vec![ErasedView::new(array.into_array())];
        Var::new(Node::record(Step::Variable, Vec::new(), elements).remove(0))
    }

    /// Takes an array that has no gradient, of numbers or of structs. Nothing is copied.
    pub fn constant<T: Storable>(&self, array: impl IntoArray<B::Array<T>>) -> Var<T, B::Memory> {
        Var::new(Tensor::constant(ErasedView::new(array.into_array())))
    }

    /// A copy on the host, in standard layout. For a view, a GPU sends all of its base.
    pub fn download<T: Storable>(&self, var: &Var<T, B::Memory>) -> Result<ArrayD<T>, Error> {
        var.tensor.elements.download(self.backend)
    }

    /// Runs `body` with nothing recorded: every result is a constant, and any kernel takes variables.
    pub fn without_recording<R>(&self, body: impl FnOnce() -> R) -> R {
        struct Restore<'a>(&'a Cell<bool>, bool);

        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                self.0.set(self.1);
            }
        }
        let _restore = Restore(&self.recording, self.recording.replace(false));
        body()
    }

    /// The gradients, with respect to `variables`, of the sum of the roots' elements, each weighted by its cotangent.
    ///
    /// Only the calls that lie between are run. A recorded result may be among the `variables`.
    /// Pass a root by reference to run backward from it again, or by value to free each call's
    /// inputs as soon as that call is done.
    pub fn backward(
        &self,
        roots: impl Roots<B::Memory>,
        variables: impl Variables<B::Memory>,
    ) -> Result<Grads<B>, Error> {
        let mut grads = Grads::new();
        self.backward_into(roots, variables, &mut grads)?;
        Ok(grads)
    }

    /// As [`Self::backward`], replacing all that `grads` holds, and writing over its arrays where it can.
    ///
    /// Wrong arguments leave `grads` as it was. A step that fails leaves it empty.
    pub fn backward_into(
        &self,
        roots: impl Roots<B::Memory>,
        variables: impl Variables<B::Memory>,
        grads: &mut Grads<B>,
    ) -> Result<(), Error> {
        grads.overwrite(self.backend, Self::pass(roots, variables)?)
    }

    /// As [`Self::backward`], adding to what `grads` holds.
    ///
    /// Wrong arguments leave `grads` as it was. After a step fails, the gradients of `variables` are unspecified.
    pub fn backward_add_into(
        &self,
        roots: impl Roots<B::Memory>,
        variables: impl Variables<B::Memory>,
        grads: &mut Grads<B>,
    ) -> Result<(), Error> {
        grads.add(self.backend, Self::pass(roots, variables)?)
    }

    fn pass(
        roots: impl Roots<B::Memory>,
        variables: impl Variables<B::Memory>,
    ) -> Result<Pass<B::Memory>, Error> {
        let (mut from, mut to) = (Vec::new(), Vec::new());
        roots.list(&mut from);
        variables.list(&mut to);
        Pass::new(from, to)
    }
}
