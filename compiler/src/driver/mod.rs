//! From a marked function to programs for the back ends.

pub(crate) mod build_scan;
pub(crate) mod dump;

use std::rc::Rc;

use crate::ir::{Function, Kernel, Program, ProgramKind, Scalar, Signature, Variant};
use crate::lower::{self, Lowered};
use crate::syntax::ParsedFn;
use crate::syntax::error::refuse_at;
use crate::{autodiff, lower::gradient, passes, syntax::limits};

/// Is shown a program's name and a pass's name, and what the pass made of the program.
pub(crate) type Observer<'a> = &'a dyn Fn(&str, &str, &Function, &Signature);

/// The kernel, and its function as the front end left it, for each choice of types.
pub(crate) fn kernel(source: &Rc<ParsedFn>) -> syn::Result<(Kernel, Vec<Lowered>)> {
    observed_kernel(source, &|_, _, _, _| {})
}

/// As [`kernel`], and shows each pass's result to the observer.
pub(crate) fn observed_kernel(
    source: &Rc<ParsedFn>,
    observer: Observer,
) -> syn::Result<(Kernel, Vec<Lowered>)> {
    let mut all = Vec::new();
    let kernel = with_variants(source, |types, signature| {
        let mut lowered = Lowered {
            fast_math: source.options.fast_math,
            ..lower::lower_kernel(source, types, signature.clone())?
        };
        let combine = lower::lower_combine(source, types, &signature, &mut lowered)?;
        let suffix: String = types.iter().map(|ty| format!("_{ty}")).collect();
        let observe = |program: &str| {
            let name = format!("{program}{suffix}");
            move |pass: &str, f: &Function, s: &Signature| observer(&name, pass, f, s)
        };
        let forward = passes::forward(
            &lowered,
            source.options.reduce.is_some(),
            &observe("forward"),
        );
        let [accumulator, combiner] = [(0, "accumulator"), (1, "combiner")].map(|(at, name)| {
            Some(passes::forward(
                &combine.as_ref()?[at],
                false,
                &observe(name),
            ))
        });
        let tree = accumulator.as_ref().and_then(|accumulator| {
            lower::lower_tree_accumulator(source, types, (&signature, accumulator), &mut lowered)
        });
        // A failure in a tree would not tell which element it came from.
        let tree_accumulator = tree
            .map(|tree| passes::forward(&tree, false, &observe("tree_accumulator")))
            .filter(|tree| tree.failures.is_empty());
        let mut variant = Variant {
            forward,
            accumulator,
            tree_accumulator,
            combiner,
            ..Variant::default()
        };
        for (kind, inputs) in gradient::requests(source, &lowered.signature)? {
            let observer = observe(&kind.suffix()[1..]);
            *variant.derived_mut(kind) =
                Some(derivative(source, &lowered, kind, &inputs, &observer)?);
        }
        let is_too_large = |(_, it): (_, &Program)| it.function.body.size() > limits::OPERATIONS;
        if variant.programs().any(is_too_large) {
            return Err(limits::too_large(source.function.sig.ident.span()));
        }
        all.push(lowered);
        Ok(variant)
    })?;
    Ok((kernel, all))
}

/// The program for `grad`, `jvp` or `jacobian`, by the operands `inputs`.
fn derivative(
    source: &ParsedFn,
    lowered: &Lowered,
    kind: ProgramKind,
    inputs: &[usize],
    observer: passes::Observer,
) -> syn::Result<Program> {
    let (name, operands) = (
        source.function.sig.ident.span(),
        &lowered.signature.operands,
    );
    // A Jacobian may copy the body for each of its columns.
    let columns: usize = inputs.iter().map(|at| operands[*at].components()).sum();
    let size = columns.saturating_mul(lowered.function.body.size());
    let program = match kind {
        ProgramKind::Vjp => passes::backward(lowered, inputs, observer),
        ProgramKind::Jacobian if size > 16 * limits::OPERATIONS => {
            return Err(limits::too_large(name));
        }
        _ => passes::tangents(lowered, (kind, inputs), observer),
    };
    program.map_err(|error| refuse_at(error.span.unwrap_or(name), error.problem, error.help))
}

pub(crate) fn helper(source: &Rc<ParsedFn>) -> syn::Result<Vec<Lowered>> {
    if source.is_generic_helper() {
        return Ok(vec![lower::lower_generic_helper(source)]);
    }
    source
        .options
        .variants()
        .iter()
        .map(|types| lower::lower_helper(source, types))
        .collect()
}

/// A kernel with signatures but no code, whose calls can be declared although its body was refused.
pub(crate) fn outline(source: &ParsedFn) -> syn::Result<Kernel> {
    let empty = |signature| Program {
        signature,
        ..Program::default()
    };
    with_variants(source, |_, signature| {
        let mut variant = Variant::default();
        for (kind, inputs) in gradient::requests(source, &signature).unwrap_or_default() {
            *variant.derived_mut(kind) = Some(empty(match kind {
                ProgramKind::Vjp => autodiff::reverse::signature(&signature, &inputs),
                _ => autodiff::forward::signature(&signature, kind, &inputs),
            }));
        }
        variant.forward = empty(signature);
        Ok(variant)
    })
}

fn with_variants(
    source: &ParsedFn,
    mut programs: impl FnMut(&[Scalar], Signature) -> syn::Result<Variant>,
) -> syn::Result<Kernel> {
    let variants = source.options.variants().into_iter().map(|types| {
        let variant = programs(&types, lower::signature(source, &types)?)?;
        Ok(Variant { types, ..variant })
    });
    Ok(Kernel {
        variants: variants.collect::<syn::Result<_>>()?,
        name: source.name(),
        generics: source.options.generic_names(),
        storage: source.options.storage.clone(),
        reduce: source.options.reduce.is_some(),
        combine: source.options.combine.is_some(),
    })
}
