//! From a marked function to programs for the back ends.

pub(crate) mod build_scan;
pub(crate) mod dump;

use std::rc::Rc;

use crate::ir::{Function, Kernel, Program, Scalar, Signature, Variant};
use crate::lower::{self, Lowered};
use crate::syntax::error::refuse_at;
use crate::syntax::{Marker, ParsedFn};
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
        let combine = lower::lower_combine(source, types, signature, &mut lowered)?;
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
        let inputs = gradient::inputs(source, &lowered.signature)?;
        let vjp = inputs.map(|inputs| passes::backward(&lowered, &inputs, &observe("vjp")));
        let vjp = vjp.transpose().map_err(|error| {
            let span = error.span.unwrap_or(source.function.sig.ident.span());
            refuse_at(span, error.problem, error.help)
        })?;
        let [accumulator, combiner] = [(0, "accumulator"), (1, "combiner")].map(|(at, name)| {
            Some(passes::forward(
                &combine.as_ref()?[at],
                false,
                &observe(name),
            ))
        });
        let variant = Variant {
            forward,
            vjp,
            accumulator,
            combiner,
            ..Variant::default()
        };
        if variant
            .programs()
            .any(|(_, program)| program.function.body.size() > limits::OPERATIONS)
        {
            return Err(limits::too_large(source.function.sig.ident.span()));
        }
        all.push(lowered);
        Ok(variant)
    })?;
    Ok((kernel, all))
}

pub(crate) fn helper(source: &Rc<ParsedFn>) -> syn::Result<Vec<Lowered>> {
    source
        .options
        .variants()
        .iter()
        .map(|types| lower::lower_helper(source, types))
        .collect()
}

/// A kernel with signatures but no code, whose calls can be declared although its body was refused.
pub(crate) fn outline(source: &ParsedFn) -> Option<Kernel> {
    let empty = |signature| Program {
        signature,
        ..Program::default()
    };
    let kernel = with_variants(source, |_, signature| {
        let inputs = gradient::inputs(source, &signature).unwrap_or_default();
        let vjp = inputs.map(|inputs| empty(autodiff::signature(&signature, &inputs)));
        Ok(Variant {
            forward: empty(signature),
            vjp,
            ..Variant::default()
        })
    });
    kernel
        .ok()
        .filter(|_| source.annotated.marker == Marker::Kernel)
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
