//! The `grad`, `jvp` and `jacobian` options: which inputs each one names.

use proc_macro2::Ident;
use quote::ToTokens;

use crate::ir::{Operand, ProgramKind, Role, Scalar, Signature};
use crate::syntax::error::refuse;
use crate::syntax::{ParsedFn, params};

/// Each derivative that the kernel asks for, with the operands to differentiate by.
pub(crate) fn requests(
    source: &ParsedFn,
    signature: &Signature,
) -> syn::Result<Vec<(ProgramKind, Vec<usize>)>> {
    let options = [
        (ProgramKind::Vjp, &source.options.grad),
        (ProgramKind::Jvp, &source.options.jvp),
        (ProgramKind::Jacobian, &source.options.jacobian),
    ];
    let requests = options.into_iter().filter_map(|(kind, option)| {
        let (option, names) = option.as_ref()?;
        Some(inputs(source, signature, kind, option, names).map(|inputs| (kind, inputs)))
    });
    requests.collect()
}

fn inputs(
    source: &ParsedFn,
    signature: &Signature,
    kind: ProgramKind,
    option: &Ident,
    names: &[Ident],
) -> syn::Result<Vec<usize>> {
    let (operands, types) = (&signature.operands, &source.options.types);
    let refusal = |at: &dyn ToTokens, problem: &str, help| Err(refuse(at, problem, help));
    let written = |operand: usize| {
        let position = operand + usize::from(signature.rng.is_some_and(|rng| rng <= operand));
        let param = params(&source.function.sig).nth(position);
        param.map(|param| &param.ty)
    };
    if let Some(operand) = operands.iter().position(|each| each.role == Role::InOut) {
        let problem = "a kernel that updates a parameter in place cannot be differentiated";
        let help = "take the value and return the new one, or mark a row `#[out]`";
        return refusal(&written(operand), problem, help);
    }
    let shared = operands.iter().position(Operand::is_shared);
    if let Some(operand) = shared.filter(|_| kind != ProgramKind::Vjp) {
        let problem = format!("`{option}` has no place for the derivative of a shared output");
        let help =
            "return the term, and scatter it and its derivative in a second kernel; or use `grad`";
        return refusal(&written(operand), &problem, help);
    }
    let is_mixed = |list: &[Scalar]| list.iter().any(|ty| ty.is_float() != list[0].is_float());
    if types.iter().any(|(_, list)| is_mixed(list)) {
        let problem = format!("`{option}` needs a list of types to be all floats, or none");
        return refusal(option, &problem, "write a second kernel for the integers");
    }
    let floats = || {
        (0..operands.len())
            .filter(|at| operands[*at].role == Role::In && operands[*at].scalar.is_float())
    };
    let mut inputs = Vec::from_iter(floats().filter(|_| names.is_empty()));
    for name in names {
        let Some(input) = floats().find(|at| *name == operands[*at].name) else {
            let problem = format!("`{name}` is not a float input of this kernel");
            return refusal(name, &problem, "list parameters that hold floats");
        };
        if inputs.contains(&input) {
            return refusal(name, &format!("`{name}` is listed twice"), "remove one");
        }
        inputs.push(input);
    }
    let is_output = |info: &Operand| info.role == Role::Out || info.is_shared();
    if inputs.is_empty()
        || !operands
            .iter()
            .any(|it| is_output(it) && it.scalar.is_float())
    {
        let problem = format!("`{option}` needs a float input and a float output");
        return refusal(option, &problem, "remove the option");
    }
    for (at, input) in inputs.iter().enumerate() {
        let info = &operands[*input];
        let what = match info {
            _ if kind != ProgramKind::Jacobian => break,
            _ if !info.core.is_empty() => "a row or a whole array",
            Operand { complex: true, .. } => "complex",
            Operand {
                record: Some(_), ..
            } => "a struct",
            _ => continue,
        };
        let problem = format!("`{}` is {what}, so `jacobian` cannot list it", info.name);
        let help =
            "list only real numbers and fixed arrays of them; `jvp` and `grad` take any input";
        return refusal(names.get(at).unwrap_or(option), &problem, help);
    }
    Ok(inputs)
}
