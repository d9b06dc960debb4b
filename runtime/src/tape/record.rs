//! How a kernel's call, or an outside operation, gets on the tape.

use super::graph::{Input, KernelCall, Node, Reduced, Step, Tensor, Value, is_float};
use super::view::{ErasedView, launch};
use super::{Tape, Taped, Var};
use crate::abi::{Kernel, Role};
use crate::args::ArrayMemory;
use crate::backend::{Backend, Results, Target};
use crate::call::{Arg, ArgKind, Call, CallKind, Element, Sealed};
use crate::error::Error;
use crate::shape::bind;

impl<B> Sealed for &Tape<B> {}

impl<B: Backend> Target for &Tape<B> {
    type Memory = Taped<B::Memory>;
    type Array<T: Element> = Var<T, B::Memory>;
    type Scalar<T: Element> = Var<T, B::Memory>;
    type Buffer = Tensor<B::Memory>;

    fn run(self, call: Call<'_, '_, Self::Memory>) -> Result<Vec<Self::Buffer>, Error> {
        let recorded = self.recording.get() && needs_gradient(&call)?;
        let inputs = || {
            let pairs = call.program().operands.iter().zip(&*call.args);
            pairs
                .filter(|(operand, _)| operand.role == Role::In)
                .map(|(_, arg)| arg)
        };
        let mut args: Vec<_> = (call.program().operands.iter().zip(&*call.args))
            .map(|(operand, arg)| match arg.handle() {
                Some(tensor) => tensor.window.arg(),
                // A total stays in an array, for which a GPU need not be waited for.
                None if arg.kind() == ArgKind::Value && operand.role == Role::Out => {
                    Arg::fresh(arg.ty())
                }
                None => arg.in_other_memory(),
            })
            .collect();
        let results = launch(self.backend, call.kernel, call.kind, call.seed, &mut args)?;
        if !recorded {
            return Ok(results.into_iter().map(Tensor::constant).collect());
        }
        let input = |arg: &Arg<'_, Self::Memory>| match (arg.handle(), arg.kind()) {
            (Some(tensor), _) => tensor.input(),
            (None, ArgKind::Value) => Input {
                value: Value::Scalar(arg.ty(), arg.value()),
                source: None,
            },
            (None, _) => Input {
                value: Value::Absent,
                source: None,
            },
        };
        let step = Step::Kernel(KernelCall {
            kernel: call.kernel,
            seed: call.seed,
            reduced: reduced(&call)?,
        });
        Ok(Node::record(step, inputs().map(input).collect(), results))
    }

    fn array<T: Element>(buffer: Self::Buffer) -> Self::Array<T> {
        Var::new(buffer)
    }

    fn scalar<T: Element>(
        results: &mut Results<Self>,
        _: &Arg<'_, Self::Memory>,
    ) -> Self::Scalar<T> {
        results.array()
    }

    fn prepare(self, kernel: &'static Kernel) -> Result<(), Error> {
        self.backend.preload(kernel)
    }
}

/// Whether a float result depends on a variable. It is an error if no gradient could then reach that.
fn needs_gradient<M: ArrayMemory>(call: &Call<'_, '_, Taped<M>>) -> Result<bool, Error> {
    let operands = call.program().operands;
    if !operands
        .iter()
        .any(|operand| operand.role == Role::Out && is_float(operand.dtype))
    {
        return Ok(false);
    }
    let inputs = operands
        .iter()
        .zip(&*call.args)
        .filter(|(operand, _)| operand.role == Role::In);
    let mut needed = false;
    for (position, (operand, arg)) in inputs.enumerate() {
        if arg.handle().is_none_or(|tensor| tensor.source.is_none()) {
            continue;
        }
        let (name, gradients) = (operand.name, call.program().vjp.map(|vjp| vjp.operands));
        let (problem, remedy) = match gradients {
            Some(gradients)
                if gradients
                    .iter()
                    .any(|gradient| gradient.gradient_of == Some(position)) =>
            {
                needed = true;
                continue;
            }
            Some(_) => ("`grad(..)` leaves it out", "list it there"),
            None if call.program().gradient => (
                "a `vjp` has no gradient",
                "call it inside `Tape::without_recording`",
            ),
            None => ("the kernel has no gradient", "add the `grad` option"),
        };
        return Err(Error::Argument(format!(
            "kernel `{}`: `{name}` depends on a variable, but {problem}; {remedy}, or pass `{name}.detach()`",
            call.kernel.name
        )));
    }
    Ok(needed)
}

fn reduced<M: ArrayMemory>(call: &Call<'_, '_, Taped<M>>) -> Result<Option<Reduced>, Error> {
    let CallKind::Reduce(reduction, _) = call.kind else {
        return Ok(None);
    };
    let bound = bind(call)?;
    let axes = (0..bound.shape.len()).filter(|axis| bound.reduced >> axis & 1 == 1);
    Ok(Some(Reduced {
        reduction,
        axes: axes.collect(),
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
        let erased = move |inputs: &[ErasedView<B::Memory>],
                           cotangent: &ErasedView<B::Memory>,
                           wanted: &[bool]| {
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
        let mut results = Node::record(
            Step::Outside(Box::new(erased)),
            inputs,
            vec![ErasedView::new(result)],
        );
        Var::new(results.remove(0))
    }
}
