//! The `grad` option: which inputs it names.

use crate::ir::{Role, Signature};
use crate::syntax::error::refuse;
use crate::syntax::{ParsedFn, params};

/// The operands to differentiate by, if the kernel has the option.
pub(crate) fn inputs(source: &ParsedFn, signature: &Signature) -> syn::Result<Option<Vec<usize>>> {
    let Some((option, names)) = &source.options.grad else {
        return Ok(None);
    };
    let operands = &signature.operands;
    if let Some(operand) = operands
        .iter()
        .position(|operand| operand.role == Role::InOut)
    {
        let position = operand + usize::from(signature.rng.is_some_and(|rng| rng <= operand));
        let help = "take the value and return the new one, or mark a row `#[out]`";
        let param = params(&source.function.sig)
            .nth(position)
            .map(|param| &param.ty);
        return Err(refuse(
            param,
            "a kernel that updates a parameter in place cannot be differentiated",
            help,
        ));
    }
    if source.options.types.iter().any(|(_, listed)| {
        listed
            .iter()
            .any(|ty| ty.is_float() != listed[0].is_float())
    }) {
        return Err(refuse(
            option,
            "`grad` needs a list of types to be all floats, or none",
            "write a second kernel for the integers",
        ));
    }
    let is_float = |operand: &usize, role: Role| {
        operands[*operand].role == role && operands[*operand].scalar.is_float()
    };
    let mut inputs = Vec::new();
    for name in names {
        let named = (0..operands.len()).find(|operand| {
            *name == operands[*operand].name && operands[*operand].role == Role::In
        });
        match named {
            Some(input) if inputs.contains(&input) => {
                return Err(refuse(
                    name,
                    format!("`{name}` is listed twice"),
                    "remove one",
                ));
            }
            Some(input) if is_float(&input, Role::In) => inputs.push(input),
            _ => {
                return Err(refuse(
                    name,
                    format!("`{name}` is not a float input of this kernel"),
                    "list parameters that hold floats",
                ));
            }
        }
    }
    if names.is_empty() {
        inputs.extend((0..operands.len()).filter(|operand| is_float(operand, Role::In)));
    }
    match !inputs.is_empty() && (0..operands.len()).any(|operand| is_float(&operand, Role::Out)) {
        true => Ok(Some(inputs)),
        false => Err(refuse(
            option,
            "`grad` needs a float input and a float output",
            "remove the option",
        )),
    }
}
