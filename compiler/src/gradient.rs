//! The `grad` option: which inputs it names, and its errors in the user's terms.

use proc_macro2::{Ident, TokenStream, TokenTree};

use crate::error::refuse;
use crate::passes::Obstacle;
use crate::signature::{Role, Signature};
use crate::source::{Source, params};

/// The operands to differentiate by, if the kernel has the option.
pub(crate) fn inputs(source: &Source, signature: &Signature) -> syn::Result<Option<Vec<usize>>> {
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

/// The error, on the word that is to blame if the kernel or a helper has it, else on `grad`.
pub(crate) fn error(source: &Source, obstacle: &Obstacle) -> syn::Error {
    let (mut pending, mut blamed) = (vec![source], None);
    while let Some(function) = pending.pop().filter(|_| blamed.is_none()) {
        blamed = find(
            quote::ToTokens::to_token_stream(&function.function.block),
            obstacle,
        );
        pending.extend(function.callees.iter().map(|callee| &**callee));
    }
    let option = source
        .options
        .grad
        .as_ref()
        .map(|(option, _)| option.clone());
    refuse(blamed.or(option), &obstacle.problem, obstacle.help)
}

fn find(tokens: TokenStream, obstacle: &Obstacle) -> Option<Ident> {
    tokens.into_iter().find_map(|token| match token {
        TokenTree::Group(group) => find(group.stream(), obstacle),
        TokenTree::Ident(word) if obstacle.words.iter().any(|known| word == known) => obstacle
            .line
            .is_none_or(|line| line as usize == word.span().start().line)
            .then_some(word),
        _ => None,
    })
}
