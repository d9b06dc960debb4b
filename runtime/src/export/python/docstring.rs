//! A function's docstring: the doc comment, and then the types and axes of its parameters and results.

use std::iter::once;

use super::dlpack::{TYPES, type_number};
use super::signature::Signature;
use crate::abi::{Addressing, Role};
use crate::export::dynamic::field_count;

pub(super) fn docstring(summary: &str, signature: &Signature) -> String {
    let parameters = signature.parameters.iter().map(|it| match it.operand {
        Some(operand) => format!("{} : {}", it.name, describe(signature, operand)),
        None => format!("{} : seed, as a key or (key, offset)", it.name),
    });
    let options = [
        "array for each result, optional",
        "array of the results' library and device, optional",
        "names of the inputs whose gradients are wanted, optional",
    ];
    let options = (signature.names[signature.positional..].iter().zip(options))
        .map(|(name, text)| format!("{name} : {text}"));
    let results = signature.results.iter().map(|&operand| {
        let name = signature.operands()[operand].name;
        format!("{name} : {}", describe(signature, operand))
    });
    let sections = [
        summary.to_owned(),
        section("Parameters", parameters.chain(options).collect()),
        section("Returns", results.collect()),
    ];
    Vec::from_iter(sections.into_iter().filter(|it| !it.is_empty())).join("\n\n")
}

/// In NumPy's style.
fn section(title: &str, lines: Vec<String>) -> String {
    match lines.is_empty() {
        true => String::new(),
        false => format!("{title}\n{}\n{}", "-".repeat(title.len()), lines.join("\n")),
    }
}

/// As in `float32 or float16 [..., n], updated in place`.
fn describe(signature: &Signature, position: usize) -> String {
    let (program, operand) = (
        signature.variants[0].program,
        &signature.operands()[position],
    );
    if operand.addressing == Addressing::Index {
        return format!("shape or ranges of rank {}, or ...", operand.index_rank());
    }
    let mut types = Vec::new();
    for variant in &signature.variants {
        let name = TYPES[type_number(variant.foreign(&variant.operands()[position]))].2;
        types.extend((!types.contains(&name)).then_some(name));
    }
    let types = types.join(" or ");
    if let Some(input) = signature.input_of(operand) {
        let input = &signature.parameters[input].name;
        return format!("{types}, in the shape of {input}");
    }
    let outer = once("...".to_owned()).filter(|_| operand.addressing != Addressing::Whole);
    let core = operand.core.iter().map(|&dim| program.dims[dim].to_owned());
    let fixed = (operand.fixed.iter().copied()).chain(operand.record.and_then(field_count));
    let axes = Vec::from_iter(outer.chain(core).chain(fixed.map(|len| len.to_string())));
    let cotangents = &signature.parameters[signature.parameters.len() - signature.cotangents..];
    let notes = [
        (
            cotangents.iter().any(|it| it.operand == Some(position)),
            ", given in `cotangent`",
        ),
        (
            matches!(operand.role, Role::InOut | Role::Shared(_)),
            ", updated in place",
        ),
        (operand.optional, ", optional"),
    ];
    let notes = String::from_iter(notes.into_iter().filter(|it| it.0).map(|it| it.1));
    format!("{types} [{}]{notes}", axes.join(", "))
}
