//! The `grad` option: which inputs it names.

use quote::ToTokens;

use crate::ir::{Role, Scalar, Signature};
use crate::syntax::error::refuse;
use crate::syntax::{ParsedFn, params};

/// The operands to differentiate by, if the kernel has the option.
pub(crate) fn inputs(source: &ParsedFn, signature: &Signature) -> syn::Result<Option<Vec<usize>>> {
    let Some((option, names)) = &source.options.grad else {
        return Ok(None);
    };
    let (operands, types) = (&signature.operands, &source.options.types);
    let refusal = |at: &dyn ToTokens, problem: &str, help| Err(refuse(at, problem, help));
    if let Some(operand) = operands.iter().position(|each| each.role == Role::InOut) {
        let position = operand + usize::from(signature.rng.is_some_and(|rng| rng <= operand));
        let ty = params(&source.function.sig)
            .nth(position)
            .map(|param| &param.ty);
        let problem = "a kernel that updates a parameter in place cannot be differentiated";
        let help = "take the value and return the new one, or mark a row `#[out]`";
        return refusal(&ty, problem, help);
    }
    let is_mixed = |list: &[Scalar]| list.iter().any(|ty| ty.is_float() != list[0].is_float());
    if types.iter().any(|(_, list)| is_mixed(list)) {
        let problem = "`grad` needs a list of types to be all floats, or none";
        return refusal(option, problem, "write a second kernel for the integers");
    }
    let floats = |role| {
        (0..operands.len())
            .filter(move |at| operands[*at].role == role && operands[*at].scalar.is_float())
    };
    let mut inputs = Vec::from_iter(floats(Role::In).filter(|_| names.is_empty()));
    for name in names {
        let Some(input) = floats(Role::In).find(|at| *name == operands[*at].name) else {
            let problem = format!("`{name}` is not a float input of this kernel");
            return refusal(name, &problem, "list parameters that hold floats");
        };
        if inputs.contains(&input) {
            return refusal(name, &format!("`{name}` is listed twice"), "remove one");
        }
        inputs.push(input);
    }
    if inputs.is_empty() || floats(Role::Out).next().is_none() {
        let problem = "`grad` needs a float input and a float output";
        return refusal(option, problem, "remove the option");
    }
    Ok(Some(inputs))
}
