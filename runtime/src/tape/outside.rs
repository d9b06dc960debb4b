//! Operations that the caller computes, and differentiates, itself.

use super::graph::{Node, Step};
use super::view::{ErasedView, ViewOn};
use super::{Tape, Var};
use crate::args::ArrayMemory;
use crate::backend::Backend;
use crate::call::Element;
use crate::error::Error;

/// What the backward closure of an [outside operation](Tape::record) is given.
#[non_exhaustive]
pub struct Outside<'a, M: ArrayMemory, T: Element, U: Element, const N: usize> {
    /// The operation's inputs.
    pub inputs: [M::View<'a, T>; N],
    /// The gradient of its result, in standard layout.
    pub cotangent: M::View<'a, U>,
    /// Whether each input's gradient is needed.
    pub wanted: [bool; N],
}

impl<B: Backend> Tape<B> {
    /// Puts an outside operation on the tape: `result`, which the caller computed from `inputs`.
    ///
    /// `backward` gives the gradient of each input that is wanted, in that input's shape. The tape
    /// hands it the inputs; it captures whatever else it needs.
    ///
    /// ```
    /// use fused_kernel::ndarray::{Axis, array};
    /// use fused_kernel::{prelude::*, tape::Tape};
    ///
    /// let tape = Tape::new(Parallel);
    /// let x = tape.variable(array![1.0, 2.0, 3.0].into_dyn());
    /// let mut sums = x.value().to_owned();
    /// sums.accumulate_axis_inplace(Axis(0), |before, sum| *sum += before);
    /// let sums = tape.record([&x], sums, |step| {
    ///     let mut gradient = step.cotangent.to_owned();
    ///     gradient.invert_axis(Axis(0));
    ///     gradient.accumulate_axis_inplace(Axis(0), |after, sum| *sum += after);
    ///     gradient.invert_axis(Axis(0));
    ///     Ok([Some(gradient)])
    /// });
    /// assert_eq!(tape.backward(sums, &x)?.get(&x)?, array![3.0, 2.0, 1.0].into_dyn());
    /// # Ok::<(), fused_kernel::Error>(())
    /// ```
    pub fn record<T: Element, U: Element, const N: usize>(
        &self,
        inputs: [&Var<T, B::Memory>; N],
        result: B::Array<U>,
        backward: impl Fn(Outside<'_, B::Memory, T, U, N>) -> Result<[Option<B::Array<T>>; N], Error>
        + Send
        + Sync
        + 'static,
    ) -> Var<U, B::Memory> {
        if !self.recording.get() || inputs.iter().all(|input| input.is_constant()) {
            return self.constant(result);
        }
        let erased = move |inputs: &[ViewOn<B>], cotangent: &ViewOn<B>, wanted: &[bool]| {
            let gradients = backward(Outside {
                inputs: std::array::from_fn(|input| inputs[input].view()),
                cotangent: cotangent.view(),
                wanted: std::array::from_fn(|input| wanted[input]),
            })?;
            Ok(gradients
                .map(|gradient| gradient.map(ErasedView::new))
                .into())
        };
        let inputs = inputs.map(|input| input.tensor.input()).into();
        let step = Step::Outside(Box::new(erased));
        let mut results = Node::record(step, inputs, vec![ErasedView::new(result)]);
        Var::new(results.remove(0))
    }
}
