//! How a kernel's call, or an outside operation, gets on the tape.

use super::graph::{Input, KernelCall, Node, Reduced, Step, Tensor, Value};
use super::view::{ErasedView, ViewOn, launch};
use super::{Tape, Taped, Var};
use crate::abi::{Kernel, Operand, Role};
use crate::args::ArrayMemory;
use crate::backend::{Backend, Results, Target};
use crate::call::{Arg, ArgKind, Call, CallKind, Element, Sealed, Storable};
use crate::error::Error;
use crate::shape::bind;

impl<B> Sealed for &Tape<B> {}

impl<B: Backend> Target for &Tape<B> {
    type Memory = Taped<B::Memory>;
    type Array<T: Storable> = Var<T, B::Memory>;
    type Scalar<T: Storable> = Var<T, B::Memory>;
    type Buffer = Tensor<B::Memory>;

    fn run<'a>(self, call: Call<'_, 'a, Self::Memory>) -> Result<Vec<Self::Buffer>, Error> {
        let recorded = self.recording.get() && needs_gradient(&call)?;
        let untaped = |(operand, arg): (&Operand, &Arg<'a, Self::Memory>)| match arg.handle() {
            Some(&tensor) => tensor.elements.arg(),
            // A total stays in an array, for which a GPU need not be waited for.
            None if arg.kind() == ArgKind::Value && operand.role == Role::Out => {
                Arg::fresh(arg.ty())
            }
            None => arg.in_other_memory(),
        };
        let mut args: Vec<_> = call.pairs().map(untaped).collect();
        let results = launch(self.backend, call.kernel, call.kind, call.seed, &mut args)?;
        if !recorded {
            return Ok(results.into_iter().map(Tensor::constant).collect());
        }
        let inputs = call.pairs().filter(|(operand, _)| operand.role == Role::In);
        let inputs = inputs.map(|(_, arg)| {
            let value = match (arg.handle(), arg.kind()) {
                (Some(tensor), _) => Value::Array(tensor.elements.save()),
                (None, ArgKind::Value) => Value::Scalar(arg.ty(), arg.value()),
                (None, _) => Value::Absent,
            };
            let source = arg.handle().and_then(|tensor| tensor.source.clone());
            Input { value, source }
        });
        let step = Step::Kernel(KernelCall {
            kernel: call.kernel,
            seed: call.seed,
            reduced: reduced(&call)?,
        });
        Ok(Node::record(step, inputs.collect(), results))
    }

    fn array<T: Storable>(buffer: Self::Buffer) -> Self::Array<T> {
        Var::new(buffer)
    }

    fn scalar<T: Element>(
        results: &mut Results<Self>,
        _: &Arg<'_, Self::Memory>,
    ) -> Self::Scalar<T> {
        results.array()
    }

    fn only_element<T: Storable>(self, array: Self::Array<T>) -> Result<Self::Scalar<T>, Error> {
        Ok(array)
    }

    fn prepare(self, kernel: &'static Kernel) -> Result<(), Error> {
        self.backend.preload(kernel)
    }
}

/// Whether a float result depends on a variable. It is an error if no gradient could then reach that.
fn needs_gradient<M: ArrayMemory>(call: &Call<'_, '_, Taped<M>>) -> Result<bool, Error> {
    let is_float_output = |it: &Operand| it.role == Role::Out && it.dtype.is_float();
    if !call.program().operands.iter().any(is_float_output) {
        return Ok(false);
    }
    let inputs = call.pairs().filter(|(operand, _)| operand.role == Role::In);
    let mut needed = false;
    for (position, (operand, arg)) in inputs.enumerate() {
        if arg.handle().is_none_or(|tensor| tensor.source.is_none()) {
            continue;
        }
        let (name, gradients) = (operand.name, call.program().vjp.map(|vjp| vjp.operands));
        let (problem, remedy) = match gradients {
            _ if matches!(call.kind, CallKind::Combine(_)) => {
                ("`combine` has no gradient", "use `reduce`")
            }
            Some(all) if all.iter().any(|it| it.gradient_of == Some(position)) => {
                needed = true;
                continue;
            }
            Some(_) => ("`grad(..)` leaves it out", "list it there"),
            None if call.program().is_gradient() => (
                "a `vjp` has no gradient",
                "call it inside `Tape::without_recording`",
            ),
            None => ("the kernel has no gradient", "add the `grad` option"),
        };
        let message = format!(
            "`{name}` depends on a variable, but {problem}; {remedy}, or pass `{name}.detach()`"
        );
        return Err(call.kernel.error(Error::Argument, message));
    }
    Ok(needed)
}

fn reduced<M: ArrayMemory>(call: &Call<'_, '_, Taped<M>>) -> Result<Option<Reduced>, Error> {
    let CallKind::Reduce(reduction, _) = call.kind else {
        return Ok(None);
    };
    let bound = bind(call)?;
    Ok(Some(Reduced {
        reduction,
        axes: bound.reduced_axes().collect(),
        count: bound.reduced_count(),
    }))
}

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
