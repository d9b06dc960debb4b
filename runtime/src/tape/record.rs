//! How a kernel's call gets on the tape.

use std::sync::Arc;

use super::graph::{Input, KernelCall, Node, Reduced, Step, Tensor, Value};
use super::view::{ErasedView, launch};
use super::{Tape, Taped, Var, kernels, shared};
use crate::abi::{Kernel, Operand, Reducer, Role};
use crate::args::ArrayMemory;
use crate::backend::{Backend, Results, Target};
use crate::buffer::Buffer;
use crate::call::{Arg, ArgKind, Call, CallKind, Element, Ranges, Reduction, Sealed, Storable};
use crate::error::Error;
use crate::shape::{BoundCall, bind};

impl<B> Sealed for &Tape<B> {}

impl<B: Backend> Target for &Tape<B> {
    type Memory = Taped<B::Memory>;
    type Array<T: Storable> = Var<T, B::Memory>;
    type Scalar<T: Storable> = Var<T, B::Memory>;
    type Buffer = Tensor<B::Memory>;

    fn run(self, call: Call<'_, '_, Self::Memory>) -> Result<Vec<Self::Buffer>, Error> {
        // SAFETY: this is the only look at those arguments.
        let mut shared = Vec::from_iter(call.args.iter().map(|arg| unsafe { shared::tensor(arg) }));
        let recorded = self.recording.get() && needs_gradient(&call, &shared)?;
        for (operand, tensor) in call.program().operands.iter().zip(&mut shared) {
            (tensor.as_mut())
                .map_or(Ok(()), |tensor| shared::claim(call.kernel, operand, tensor))?;
        }
        let mut args = Vec::new();
        for ((operand, arg), shared) in call.pairs().zip(&mut shared) {
            args.push(match (arg.handle(), shared) {
                (_, Some(tensor)) => tensor.elements.whole_mut(),
                (Some(&tensor), _) => tensor.elements.arg(),
                // A total stays in an array, for which a GPU need not be waited for.
                _ if arg.kind() == ArgKind::Value && operand.role == Role::Out => {
                    Arg::fresh(arg.ty())
                }
                _ => arg.in_other_memory(),
            });
        }
        let has_index = call.args.iter().any(|arg| arg.kind() == ArgKind::Index);
        let needs_shapes = recorded && (has_index || call.kind != CallKind::Map);
        let bound = needs_shapes
            .then(|| bind(&call.with_args(&mut args)))
            .transpose()?;
        let results = launch(self.backend, call.kernel, call.kind, call.seed, &mut args)?;
        drop(args);
        if !recorded {
            shared
                .into_iter()
                .flatten()
                .for_each(|tensor| tensor.source = None);
            return Ok(results.into_iter().map(Tensor::constant).collect());
        }
        record(&call, bound.as_ref(), shared, results)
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
        self.backend.preload(kernel)?;
        kernels::preload(self.backend)
    }
}

/// Whether a kernel's gradient has a cotangent for this operand, if it holds floats.
pub(super) fn is_differentiable_output(operand: &Operand) -> bool {
    matches!(operand.role, Role::Out | Role::Shared(Some(Reducer::Add)))
}

/// Makes the node for a call that has run, and gives its results. Each shared output that was added to
/// becomes one of the node's outputs too. `bound` is there if the call has an index or reduces.
fn record<M: ArrayMemory>(
    call: &Call<'_, '_, Taped<M>>,
    bound: Option<&BoundCall>,
    mut shared: Vec<Option<&mut Tensor<M>>>,
    results: Vec<ErasedView<M>>,
) -> Result<Vec<Tensor<M>>, Error> {
    let mut inputs = Vec::new();
    for (position, (_, arg)) in call
        .pairs()
        .enumerate()
        .filter(|(_, (it, _))| it.role == Role::In)
    {
        let value = match (arg.handle(), arg.kind(), bound) {
            (Some(tensor), ..) => Value::Array(tensor.elements.save()),
            (_, ArgKind::Index, Some(bound)) => {
                Value::Index(Ranges::new(bound.index_ranges(call, position)))
            }
            (_, ArgKind::Value, _) if arg.ty().is_record() => {
                Value::Record(Arc::new(Buffer::of_record(arg)?))
            }
            (_, ArgKind::Value, _) => Value::Scalar(arg.ty(), arg.value()),
            _ => Value::Absent,
        };
        let source = arg.handle().and_then(|tensor| tensor.source.clone());
        inputs.push(Input { value, source });
    }
    let (mut results, mut outputs, mut added_to) = (results.into_iter(), Vec::new(), Vec::new());
    let pairs = call.program().operands.iter().zip(&mut shared);
    let mut places = Vec::from_iter(
        pairs
            .filter(|(it, _)| is_differentiable_output(it))
            .map(|(_, tensor)| tensor),
    );
    for place in &mut places {
        let Some(tensor) = place else {
            outputs.extend(results.next());
            continue;
        };
        added_to.push(outputs.len());
        outputs.push(tensor.elements.clone());
        inputs.push(Input {
            value: Value::Absent,
            source: tensor.source.take(),
        });
    }
    let reduced = bound.and_then(|bound| {
        let (axes, count) = (bound.reduced_axes().collect(), bound.reduced_count());
        Some(Reduced {
            reduction: bound.reduction?,
            axes,
            count,
        })
    });
    let step = Step::Kernel(KernelCall {
        kernel: call.kernel,
        seed: call.seed,
        reduced,
        added_to,
    });
    let mut fresh = Vec::new();
    for (place, tensor) in places.into_iter().zip(Node::record(step, inputs, outputs)) {
        match place {
            Some(shared) => **shared = tensor,
            None => fresh.push(tensor),
        }
    }
    Ok(fresh)
}

/// Whether a float output depends on a variable. It is an error if no gradient could then reach that.
fn needs_gradient<M: ArrayMemory>(
    call: &Call<'_, '_, Taped<M>>,
    shared: &[Option<&mut Tensor<M>>],
) -> Result<bool, Error> {
    let operands = call.program().operands;
    let is_float_output =
        |it: &&Operand| !matches!(it.role, Role::In | Role::Scratch) && it.dtype.is_float();
    if !operands.iter().any(|it| is_float_output(&it)) {
        return Ok(false);
    }
    let was_recorded = shared
        .iter()
        .flatten()
        .any(|tensor| tensor.source.is_some());
    let needed = inputs_need_gradient(call)? || was_recorded;
    let is_replayed = matches!(
        call.kind,
        CallKind::Reduce(Reduction::Prod | Reduction::Min | Reduction::Max, _)
    );
    for (operand, arg) in call
        .pairs()
        .filter(|(it, _)| needed && matches!(it.role, Role::Shared(_)))
    {
        let (problem, remedy) = match operand.role {
            _ if operand.gradient_of.is_some() => continue,
            _ if is_replayed => (
                "the gradient of this reduction runs the kernel again",
                "use `map`, and reduce its result",
            ),
            _ if !arg.is_present() => ("it is absent", "pass an array"),
            _ if is_differentiable_output(operand) || !operand.dtype.is_float() => continue,
            _ => (
                "only `+=` and `-=` have a gradient",
                "compute it in a call of its own, from detached inputs",
            ),
        };
        let message = format_args!(
            "the shared output `{}` cannot be recorded, since {problem}; {remedy}",
            operand.name
        );
        return Err(call.kernel.error(Error::Argument, message));
    }
    Ok(needed)
}

/// Whether an input depends on a variable. It is an error if the kernel has no gradient by that input.
fn inputs_need_gradient<M: ArrayMemory>(call: &Call<'_, '_, Taped<M>>) -> Result<bool, Error> {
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
