//! Adds an operation with any number of inputs and outputs to candle's graph.
//!
//! A custom operation of candle's has one output and at most three inputs, so ours may take several nodes:
//!
//! ```text
//! a, b, c, d, e -> y, z     becomes     link(c, d, e) -> hub(a, b, link) -> y(hub), z(hub)
//! ```
//!
//! The gradient must run once, for all of them. So tensors go from one node's backward function to the next
//! through a [`Mailbox`], and the gradient that candle passes between the two is only a ticket. That keeps apart
//! backward passes over one graph, whether they overlap in time or stop halfway.

#![forbid(unsafe_code)]

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use candle_core::op::BackpropOp;
use candle_core::{
    CpuStorage, CudaStorage, CustomOp1, CustomOp2, CustomOp3, DType, Device, Layout, Result, Shape,
    Storage, Tensor, bail,
};

use crate::error::lock;

/// The elements of a tensor that is yet to be made, in standard layout, and its shape.
pub(super) type Contents = (Storage, Shape);

/// A gradient for each of several tensors, or `None` where no backward pass reaches it.
pub(super) type Gradients = Vec<Option<Tensor>>;

/// A tensor that depends on nothing.
pub(super) fn constant((storage, shape): Contents) -> Tensor {
    Tensor::from_storage(storage, shape, BackpropOp::none(), false)
}

/// A copy of a tensor that is all of its storage.
pub(super) fn copy_of(tensor: &Tensor) -> Result<Contents> {
    let (storage, layout) = tensor.storage_and_layout();
    Ok((storage.try_clone(layout)?, tensor.shape().clone()))
}

/// Makes the outputs of an operation on one or more inputs. `backward` maps their gradients to those of the inputs.
pub(super) fn operation(
    inputs: &[Tensor],
    mut outputs: Vec<Contents>,
    backward: impl Fn(Gradients) -> Result<Gradients> + Send + Sync + 'static,
) -> Result<Vec<Tensor>> {
    let count = outputs.len();
    if count == 1 {
        let backward = move |gradient: &Tensor| backward(vec![Some(gradient.clone())]);
        return Ok(vec![node(inputs, outputs.remove(0), Box::new(backward))?]);
    }
    let mailbox = Mailbox::<Tensor>::new(count, inputs[0].device());
    let inbox = mailbox.clone();
    let collect = move |tickets: &Tensor| backward(inbox.collect(tickets)?);
    let hub = [node(inputs, mailbox.contents()?, Box::new(collect))?];
    let output = |(slot, contents)| {
        let outbox = mailbox.clone();
        let post = move |gradient: &Tensor| Ok(vec![Some(outbox.post(slot, gradient.clone())?)]);
        node(&hub, contents, Box::new(post))
    };
    outputs.into_iter().enumerate().map(output).collect()
}

type Backward = Box<dyn Fn(&Tensor) -> Result<Gradients> + Send + Sync>;

/// Makes one tensor that depends on one or more inputs.
fn node(inputs: &[Tensor], contents: Contents, backward: Backward) -> Result<Tensor> {
    if let [a, b, rest @ ..] = inputs
        && rest.len() > 1
    {
        let outbox = Mailbox::<Gradients>::new(1, a.device());
        let inbox = outbox.clone();
        let collect =
            move |ticket: &Tensor| Ok(inbox.collect(ticket)?.remove(0).unwrap_or_default());
        let link = node(rest, outbox.contents()?, Box::new(collect))?;
        let post = move |gradient: &Tensor| {
            let mut gradients = backward(gradient)?;
            let rest = gradients.split_off(2);
            gradients.push(Some(outbox.post(0, rest)?));
            Ok(gradients)
        };
        return node(&[a.clone(), b.clone(), link], contents, Box::new(post));
    }
    let node = Node {
        contents: Mutex::new(Some(contents)),
        backward,
    };
    match inputs {
        [a] => a.apply_op1(node),
        [a, b] => a.apply_op2(b, node),
        [a, b, c] => a.apply_op3(b, c, node),
        _ => unreachable!("there is an input"),
    }
}

/// A custom operation whose result is already computed.
struct Node {
    contents: Mutex<Option<Contents>>,
    backward: Backward,
}

macro_rules! custom_operations {
    ($($name:ident($($input:ident),*) -> $gradients:ty;)*) => {$(
        impl $name for Node {
            fn name(&self) -> &'static str {
                "fused-kernel"
            }

            custom_operations!(@forward cpu_fwd Cpu CpuStorage $($input)*);
            custom_operations!(@forward cuda_fwd Cuda CudaStorage $($input)*);

            fn bwd(&self, $(_: custom_operations!(@each $input &Tensor),)* _: &Tensor, gradient: &Tensor) -> Result<$gradients> {
                let mut gradients = (self.backward)(gradient)?.into_iter();
                $(let $input = gradients.next().flatten();)*
                Ok(($($input),*))
            }
        }
    )*};
    (@forward $method:ident $device:ident $storage:ident $($input:ident)*) => {
        fn $method(&self, $(_: custom_operations!(@each $input &$storage), _: &Layout),*) -> Result<($storage, Shape)> {
            match lock(&self.contents).take() {
                Some((Storage::$device(storage), shape)) => Ok((storage, shape)),
                _ => unreachable!("candle asks once, on the inputs' device"),
            }
        }
    };
    (@each $input:ident $ty:ty) => { $ty };
}

custom_operations! {
    CustomOp1(a) -> Option<Tensor>;
    CustomOp2(a, b) -> (Option<Tensor>, Option<Tensor>);
    CustomOp3(a, b, c) -> (Option<Tensor>, Option<Tensor>, Option<Tensor>);
}

/// Carries values to the backward function of one node, whose tensor has an `f64` for each sender's slot.
/// A sender's gradient by that tensor is its ticket's number in its own slot, and zero in the others.
struct Mailbox<T> {
    slots: usize,
    device: Device,
    /// The last ticket's number, and what has not been collected.
    mail: Mutex<(u64, HashMap<u64, T>)>,
}

impl<T> Mailbox<T> {
    fn new(slots: usize, device: &Device) -> Arc<Self> {
        Arc::new(Self {
            slots,
            device: device.clone(),
            mail: Mutex::default(),
        })
    }

    /// The contents of the receiving node's tensor, which nothing reads.
    fn contents(&self) -> Result<Contents> {
        copy_of(&Tensor::zeros(self.slots, DType::F64, &self.device)?)
    }

    fn post(&self, slot: usize, value: T) -> Result<Tensor> {
        let mut tickets = vec![0.0; self.slots];
        {
            let (last, waiting) = &mut *lock(&self.mail);
            *last += 1;
            waiting.insert(*last, value);
            tickets[slot] = *last as f64;
        }
        Tensor::from_vec(tickets, self.slots, &self.device)
    }

    /// What each slot's sender has posted in this backward pass, if anything.
    fn collect(&self, tickets: &Tensor) -> Result<Vec<Option<T>>> {
        let take = |ticket: f64| match lock(&self.mail).1.remove(&(ticket as u64)) {
            None if ticket != 0.0 => bail!("`backward` cannot start from a node inside a kernel"),
            value => Ok(value),
        };
        tickets.to_vec1()?.into_iter().map(take).collect()
    }
}
