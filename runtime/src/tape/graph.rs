//! The graph of recorded calls. Each node holds the nodes that made its inputs, and so lives as long as a result may need it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::view::{ErasedView, Saved};
use crate::abi::{Kernel, Record};
use crate::args::ArrayMemory;
use crate::buffer::Buffer;
use crate::call::{Arg, ElementType, Ranges, Reduction, Seed};
use crate::error::Error;
use crate::shape::{Geometry, List};

/// A [`Var`](super::Var) whose element type is erased.
pub struct Tensor<M: ArrayMemory> {
    pub(super) elements: ErasedView<M>,
    /// Where its gradient goes. A constant has no source.
    pub(super) source: Option<Source<M>>,
}

impl<M: ArrayMemory> Clone for Tensor<M> {
    fn clone(&self) -> Self {
        Self {
            elements: self.elements.clone(),
            source: self.source.clone(),
        }
    }
}

impl<M: ArrayMemory> Tensor<M> {
    pub(super) fn constant(elements: ErasedView<M>) -> Self {
        Self {
            elements,
            source: None,
        }
    }

    pub(super) fn input(&self) -> Input<M> {
        Input {
            value: Value::Array(self.elements.save()),
            source: self.source.clone(),
        }
    }
}

/// One output of one node: the node's id, and the output's position.
pub(super) type Key = (u64, usize);

/// Where a tensor's gradient goes: into part of the gradient of a node's output, which is in standard layout.
pub(super) struct Source<M: ArrayMemory> {
    pub(super) node: Arc<Node<M>>,
    output: usize,
    pub(super) part: Geometry,
}

impl<M: ArrayMemory> Clone for Source<M> {
    fn clone(&self) -> Self {
        Self {
            node: self.node.clone(),
            output: self.output,
            part: self.part.clone(),
        }
    }
}

impl<M: ArrayMemory> Source<M> {
    pub(super) fn key(&self) -> Key {
        (self.node.id, self.output)
    }

    pub(super) fn base(&self) -> &Base {
        &self.node.outputs[self.output]
    }

    pub(super) fn is_whole(&self) -> bool {
        self.part.shape == self.base().shape && self.part.is_standard()
    }
}

/// The type and shape of an output.
pub(super) struct Base {
    pub(super) ty: ElementType,
    pub(super) record: Option<&'static Record>,
    pub(super) shape: List<usize>,
}

pub(super) struct Node<M: ArrayMemory> {
    /// Unique, and greater than the id of every node that it depends on.
    pub(super) id: u64,
    pub(super) step: Step<M>,
    pub(super) inputs: Vec<Input<M>>,
    pub(super) outputs: Vec<Base>,
}

pub(super) struct Input<M: ArrayMemory> {
    pub(super) value: Value<Saved<M>>,
    pub(super) source: Option<Source<M>>,
}

pub(super) enum Value<A> {
    Absent,
    Scalar(ElementType, [u64; 2]),
    /// One struct or enum.
    Record(Arc<Buffer>),
    Index(Ranges),
    Array(A),
}

/// An input that is ready for a launch.
pub(super) type Operand<M> = Value<ErasedView<M>>;

impl<M: ArrayMemory> Operand<M> {
    pub(super) fn arg(&self) -> Arg<'_, M> {
        match self {
            Self::Absent => Arg::absent(),
            // SAFETY: the two come from one scalar argument.
            Self::Scalar(ty, value) => unsafe { Arg::from_value(*ty, *value) },
            // SAFETY: the buffer holds a copy of an argument of its type.
            Self::Record(copy) => unsafe { Arg::record_at(copy.ty(), copy.address()) },
            Self::Index(ranges) => Arg::index(ranges),
            Self::Array(elements) => elements.arg(),
        }
    }
}

/// The backward function of an outside operation. It takes the inputs, the cotangent and which gradients are wanted.
pub(super) type Closure<M> = dyn Fn(&[ErasedView<M>], &ErasedView<M>, &[bool]) -> Result<Vec<Option<ErasedView<M>>>, Error>
    + Send
    + Sync;

pub(super) enum Step<M: ArrayMemory> {
    Variable,
    Kernel(KernelCall),
    Outside(Box<Closure<M>>),
}

pub(super) struct KernelCall {
    pub(super) kernel: &'static Kernel,
    pub(super) seed: Seed,
    pub(super) reduced: Option<Reduced>,
    /// The positions among the outputs of those that are added to. The node's last inputs are what they held.
    pub(super) added_to: Vec<usize>,
}

pub(super) struct Reduced {
    pub(super) reduction: Reduction,
    /// The reduced axes, in ascending order.
    pub(super) axes: List<usize>,
    /// How many values went into each result.
    pub(super) count: usize,
}

impl<M: ArrayMemory> Node<M> {
    /// Records a step, and gives its results. Those that hold no float are constants.
    pub(super) fn record(
        step: Step<M>,
        inputs: Vec<Input<M>>,
        results: Vec<ErasedView<M>>,
    ) -> Vec<Tensor<M>> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let base = |result: &ErasedView<M>| Base {
            ty: result.ty,
            record: result.record,
            shape: result.shape().into(),
        };
        let node = Arc::new(Self {
            id: NEXT.fetch_add(1, Ordering::Relaxed),
            step,
            inputs,
            outputs: results.iter().map(base).collect(),
        });
        let tensor = |(output, elements): (usize, ErasedView<M>)| Tensor {
            source: elements.has_floats().then(|| Source {
                node: node.clone(),
                output,
                part: Geometry::standard(elements.shape()),
            }),
            elements,
        };
        results.into_iter().enumerate().map(tensor).collect()
    }

    pub(super) fn is_variable(&self) -> bool {
        matches!(self.step, Step::Variable)
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = &Source<M>> {
        self.inputs.iter().filter_map(|input| input.source.as_ref())
    }

    /// The inputs, as they were when the step was recorded.
    pub(super) fn operands(&self) -> Result<Vec<Operand<M>>, Error> {
        let operand = |(position, input): (usize, &Input<M>)| match &input.value {
            Value::Array(saved) => {
                (saved.restore().map(Value::Array)).ok_or_else(|| self.overwritten(position))
            }
            Value::Scalar(ty, value) => Ok(Value::Scalar(*ty, *value)),
            Value::Record(copy) => Ok(Value::Record(copy.clone())),
            Value::Index(ranges) => Ok(Value::Index(ranges.clone())),
            Value::Absent => Ok(Value::Absent),
        };
        self.inputs.iter().enumerate().map(operand).collect()
    }

    fn overwritten(&self, input: usize) -> Error {
        let place = match &self.step {
            Step::Kernel(KernelCall { kernel, .. }) => {
                let name = kernel.vjp.unwrap_or(kernel).operands[input].name;
                format!("kernel `{}`: `{name}`", kernel.name)
            }
            _ => format!("input {input} of an outside operation"),
        };
        Error::Argument(format!(
            "{place} was changed by `value_mut` after the call was recorded; run backward first, or make the call again"
        ))
    }
}

impl<M: ArrayMemory> Drop for Node<M> {
    // Frees the nodes before it in a loop, since recursion along a long chain would overflow the stack.
    fn drop(&mut self) {
        self.step = Step::Variable;
        let mut pending = std::mem::take(&mut self.inputs);
        while let Some(input) = pending.pop() {
            if let Some(mut node) = input.source.and_then(|source| Arc::into_inner(source.node)) {
                pending.append(&mut node.inputs);
            }
        }
    }
}
