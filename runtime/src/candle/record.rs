//! Which calls are recorded for `Tensor::backward`.
//!
//! candle has no way to switch recording off, so a model whose weights are variables records even when
//! it only infers. A result with no gradient is therefore an error only once `backward` reaches it, as for
//! candle's own operations. A tensor that is written in place cannot carry such an error, so that call is refused.

#![forbid(unsafe_code)]

use candle_core::Tensor;

use super::backward::Recorded;
use super::call::{TensorCall, Value, Written};
use super::launch::is_whole;
use super::{device_error, graph};
use crate::abi::{Operand, Reducer, Role};
use crate::call::CallKind;
use crate::error::Error;

/// Whether it may depend on a variable.
pub(super) fn is_tracked(tensor: &Tensor) -> bool {
    tensor.track_op() && tensor.dtype().is_float()
}

/// Runs a call, and gives its fresh results. If an input is tracked, so is each float result; and each
/// of the caller's tensors that floats were added to is replaced by a copy that is.
pub(super) fn run(
    call: TensorCall,
    kind: CallKind<'_>,
    mut written: Written<'_>,
) -> Result<Vec<Tensor>, Error> {
    let records_writes = check_writes(&call)?;
    let mut results = call.launch(kind)?.into_iter();
    let is_source = |(operand, tensor): &(&Operand, &Tensor)| {
        matches!(operand.role, Role::In | Role::InOut) && is_tracked(tensor)
    };
    let sources = call.tensors().filter(is_source);
    let sources = Vec::from_iter(sources.map(|(_, tensor)| tensor.clone()));
    if sources.is_empty() {
        return Ok(results.map(graph::constant).collect());
    }

    // Each result's place holds it once it is a tensor. Those of floats wait for their node.
    let (mut places, mut floats, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
    for (position, value) in call.values.iter().enumerate() {
        let contents = match value {
            Value::Fresh(_) => results.next().expect("each has a result"),
            Value::Written(sums) if records_writes && sums.dtype().is_float() => {
                graph::copy_of(sums).map_err(device_error)?
            }
            _ => continue,
        };
        if contents.0.dtype().is_float() {
            outputs.push((position, contents.0.dtype(), contents.1.clone()));
            floats.push(contents);
            places.push((position, None));
        } else {
            places.push((position, Some(graph::constant(contents))));
        }
    }
    let mut nodes = Vec::new().into_iter();
    if !floats.is_empty() {
        let recorded = Recorded::new(call, kind, outputs)?;
        let backward = move |cotangents| recorded.backward(cotangents);
        let tensors = graph::operation(&sources, floats, backward);
        nodes = tensors.map_err(device_error)?.into_iter();
    }
    let mut fresh = Vec::new();
    for (position, place) in places {
        let tensor = place
            .or_else(|| nodes.next())
            .expect("each float has a node");
        match written.iter_mut().find(|it| it.0 == position) {
            Some((_, sums)) => **sums = tensor,
            None => fresh.push(tensor),
        }
    }
    Ok(fresh)
}

/// Refuses a write that would spoil or cut a gradient. Gives whether the floats that are written depend on a variable.
fn check_writes(call: &TensorCall) -> Result<bool, Error> {
    let source =
        (call.pairs()).find(|(_, value)| matches!(value, Value::Read(it) if is_tracked(it)));
    for (operand, value) in call.pairs() {
        let tensor = match value {
            Value::Written(tensor) if tensor.dtype().is_float() => tensor,
            _ => continue,
        };
        if tensor.track_op() && !tensor.is_variable() {
            let remedy = "write a new tensor, or pass `detach()` of it";
            let reason = format!("is written, but `backward` may need its values; {remedy}");
            return Err(call.variant.refusal(operand, reason));
        }
        let Some((source, _)) = source else { continue };
        let problem = match operand.role {
            _ if tensor.is_variable() => "a variable cannot depend on another",
            Role::Shared(Some(Reducer::Add)) if operand.gradient_of.is_none() => {
                match is_whole(tensor) {
                    true => continue,
                    false => "the tensor that it is a view of would have no gradient",
                }
            }
            Role::Shared(_) if operand.gradient_of.is_none() => {
                "only `+=` and `-=` have a gradient"
            }
            _ => "only a new result has a gradient",
        };
        let name = source.name;
        let reason = format!(
            "is written from `{name}`, which depends on a variable, but {problem}; pass `{name}.detach()`"
        );
        return Err(call.variant.refusal(operand, reason));
    }
    Ok(source.is_some())
}
