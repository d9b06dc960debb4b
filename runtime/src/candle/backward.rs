//! What `Tensor::backward` runs for a call.

#![forbid(unsafe_code)]

use candle_core::{DType, Shape, Tensor};

use super::call::{TensorCall, Value};
use super::graph::{self, Gradients};
use super::record::{is_tracked, run};
use super::reductions::Reduced;
use super::types::tensor_type;
use crate::abi::{ProgramKind, Role};
use crate::call::{CallKind, ElementType};
use crate::error::Error;

/// A call that has run, and whose inputs are kept for its gradient.
pub(super) struct Recorded {
    call: TensorCall,
    reduced: Option<Reduced>,
    /// The position, type and shape of each float output.
    outputs: Vec<(usize, DType, Shape)>,
    /// Why no input has a gradient, and what to do.
    obstacle: Option<&'static str>,
}

impl Recorded {
    pub(super) fn new(
        mut call: TensorCall,
        kind: CallKind<'_>,
        outputs: Vec<(usize, DType, Shape)>,
    ) -> Result<Self, Error> {
        let reduced = match kind {
            CallKind::Reduce(reduction, _) => Some(Reduced::new(reduction, &call.bind(kind)?)),
            _ => None,
        };
        let obstacle = obstacle(&call, kind, reduced.as_ref());
        for (operand, value) in call.variant.operands().iter().zip(&mut call.values) {
            if !matches!(operand.role, Role::In | Role::InOut) {
                *value = Value::Absent;
            }
        }
        Ok(Self {
            call,
            reduced,
            outputs,
            obstacle,
        })
    }

    /// The gradient of each tracked input, given that of each float output.
    pub(super) fn backward(&self, cotangents: Gradients) -> candle_core::Result<Gradients> {
        let call = &self.call;
        let vjp = call.variant.kernel.vjp.filter(|_| self.obstacle.is_none());
        let operands = vjp.map_or(&[][..], |vjp| vjp.operands);
        // A kernel with a gradient updates nothing, so these are the first arguments of its gradient.
        let inputs = Vec::from_iter(
            call.pairs()
                .filter(|it| matches!(it.0.role, Role::In | Role::InOut)),
        );
        // For each tracked input, the position of its gradient among the operands.
        let mut wanted = Vec::new();
        for (input, (operand, value)) in inputs.iter().enumerate() {
            let Some(tensor) = value.array().filter(|it| is_tracked(it)) else {
                continue;
            };
            let gradient = operands.iter().position(|it| it.gradient_of == Some(input));
            // candle also tracks what passes no gradient on, such as the result of `floor`.
            if gradient.is_none() && !tensor.sorted_nodes().is_empty() {
                let problem = self
                    .obstacle
                    .unwrap_or("`grad(..)` leaves it out; list it there");
                let reason = format!(
                    "depends on a variable, but {problem}, or pass `{}.detach()`",
                    operand.name
                );
                return Err(call.variant.refusal(operand, reason).into());
            }
            wanted.push(gradient);
        }
        let Some(vjp) = vjp else {
            return Ok(vec![None; wanted.len()]);
        };

        let mut variant = call.variant;
        variant.program = vjp;
        let mut values = Vec::from_iter(inputs.into_iter().map(|(_, value)| value.clone()));
        values.extend(self.cotangents(cotangents)?.into_iter().map(Value::Read));
        let gradients = values.len()..variant.operands().len();
        values.extend(
            gradients
                .clone()
                .map(|position| match wanted.contains(&Some(position)) {
                    true => Value::Fresh(variant.stored(&operands[position])),
                    false => Value::Absent,
                }),
        );
        let gradient_call = TensorCall {
            variant,
            seed: call.seed,
            device: call.device.clone(),
            values,
        };
        let results = run(gradient_call, CallKind::Vjp { add: false }, Vec::new())?;
        let positions = gradients.filter(|&position| wanted.contains(&Some(position)));
        let results = Vec::from_iter(positions.zip(results));
        let result = |position: &Option<usize>| results.iter().find(|it| Some(it.0) == *position);
        Ok(Vec::from_iter(
            wanted.iter().map(|it| Some(result(it)?.1.clone())),
        ))
    }

    /// What the kernel's gradient takes for each float output.
    fn cotangents(&self, given: Gradients) -> candle_core::Result<Vec<Tensor>> {
        let (variant, mut replayed) = (self.call.variant, self.replay()?.into_iter());
        let cotangent =
            |((position, dtype, shape), given): (&(usize, DType, Shape), Option<Tensor>)| {
                let operand = &variant.program.operands[*position];
                let cotangent = match given {
                    Some(given) => given,
                    None => Tensor::zeros((), *dtype, &self.call.device)?.broadcast_as(shape)?,
                };
                let Some(reduced) = self.reduced.as_ref().filter(|_| operand.role == Role::Out)
                else {
                    return Ok(cotangent);
                };
                // A total is wider than a narrow output. A GPU needs all of a call's rows in one type.
                let ty = match operand.core {
                    [] => ElementType::of(operand),
                    _ => variant.stored(operand),
                };
                let dtype = tensor_type(ty).expect("a tensor holds any real float");
                reduced
                    .cotangent(cotangent, replayed.next())?
                    .to_dtype(dtype)
            };
        self.outputs.iter().zip(given).map(cotangent).collect()
    }

    /// For each float output, the values that a `reduce` combined, if its gradient depends on them.
    fn replay(&self) -> Result<Vec<Tensor>, Error> {
        if !self.reduced.as_ref().is_some_and(Reduced::is_replayed) {
            return Ok(Vec::new());
        }
        let values = self
            .call
            .pairs()
            .map(|(operand, value)| match operand.role {
                Role::Out => Value::Fresh(ElementType::of(operand)),
                _ => value.clone(),
            });
        let call = TensorCall {
            device: self.call.device.clone(),
            values: values.collect(),
            ..self.call
        };
        let results = call.launch(CallKind::Map)?.into_iter().map(graph::constant);
        Ok(results.filter(|it| it.dtype().is_float()).collect())
    }
}

fn obstacle(
    call: &TensorCall,
    kind: CallKind<'_>,
    reduced: Option<&Reduced>,
) -> Option<&'static str> {
    let program = call.variant.program;
    let shared = || {
        call.pairs()
            .filter(|it| matches!(it.0.role, Role::Shared(_)))
    };
    Some(if program.program != ProgramKind::Forward {
        "a derivative has no gradient; write it as a kernel with `grad`"
    } else if let CallKind::Combine(_) = kind {
        "`combine` has no gradient; use `reduce`"
    } else if program.vjp.is_none() {
        "the kernel has no gradient; add the `grad` option"
    } else if reduced.is_some_and(Reduced::is_replayed) && shared().next().is_some() {
        "the gradient of this reduction would write the shared output again; use `map`"
    } else if shared().any(|(it, value)| it.dtype.is_float() && matches!(value, Value::Absent)) {
        "the gradient needs every shared output of floats; pass a tensor for each"
    } else {
        return None;
    })
}
