//! The plain function, and the type of the same name that carries its calls.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Attribute, FnArg, ItemFn, Meta, MetaList, Pat};

use super::{generated, type_tokens, visibility};
use crate::ir::Scalar;
use crate::syntax::bundle::spelling;
use crate::syntax::{Marker, ParsedFn, params};

/// Removes `#[out]`, `#[dim]` and `#[index]`, which rustc does not know.
fn stripped(mut function: ItemFn) -> ItemFn {
    for input in &mut function.sig.inputs {
        if let FnArg::Typed(param) = input {
            param
                .attrs
                .retain(|each| !is_one_of(each, &["out", "dim", "index"]));
        }
    }
    function
}

/// The item alone, once it is refused, so that its callers still compile. One that nests too deeply
/// to parse is dropped.
pub(super) fn unprocessed(item: TokenStream) -> TokenStream {
    match crate::syntax::limits::check_depth(&item).map(|()| syn::parse2(item.clone())) {
        Ok(Ok(function)) => stripped(function).into_token_stream(),
        Ok(Err(_)) => item,
        Err(_) => TokenStream::new(),
    }
}

/// Clippy's advice against these does not suit kernels. The expansion allows as few lints as it can,
/// since a crate that forbids a lint cannot allow it.
fn idioms() -> TokenStream {
    quote!(#[allow(clippy::manual_contains, clippy::needless_range_loop, clippy::too_many_arguments, reason = "kernels are written so")])
}

/// The plain function, and a helper's type. A kernel's type comes with its calls.
pub(super) fn function(source: &ParsedFn) -> TokenStream {
    let (function, idioms) = (stripped(source.function.clone()), idioms());
    let plain = if source.has_aliases() {
        forwarding(source, &function)
    } else {
        quote!(#idioms #function)
    };

    // A function that no one calls but through its kernel is not dead code.
    let used = (!source.is_generic_helper()).then(|| {
        let name = generated(&function.sig.ident);
        let function = super::instance_path(name, source, &source.options.variants()[0]);
        quote!(const _: () = { let _ = #function; };)
    });
    let own_type = (source.annotated.marker != Marker::Kernel).then(|| own_type(source));
    quote!(#plain #own_type #used)
}

/// The type that has the function's name.
pub(super) fn own_type(source: &ParsedFn) -> TokenStream {
    let signature = &source.function.sig;
    let (visibility, name) = (visibility(source), generated(&signature.ident));
    let documentation = match source.annotated.marker {
        Marker::Kernel => {
            let text = format!("Runs [`{name}()`] on arrays.");
            quote!(#[doc = #text])
        }
        Marker::Helper | Marker::Item => quote!(#[doc(hidden)]),
    };
    // With the defaults, the name alone is a type too.
    let params = std::iter::zip(
        signature.generics.const_params(),
        super::const_arguments(source),
    );
    let params =
        params.map(|(syn::ConstParam { ident, ty, .. }, first)| quote!(const #ident: #ty = #first));
    quote!(#documentation #visibility struct #name<#(#params),*> {})
}

const LINT_LEVELS: &[&str] = &["allow", "expect", "warn", "deny"];

fn is_one_of(attribute: &Attribute, names: &[&str]) -> bool {
    names.iter().any(|name| attribute.path().is_ident(name))
}

/// The function's lint attributes, for a copy of its code. A lint that it expects may not fire there.
pub(super) fn lint_levels(function: &ItemFn) -> impl Iterator<Item = TokenStream> {
    let levels = function
        .attrs
        .iter()
        .filter(|each| is_one_of(each, LINT_LEVELS));
    levels.map(|attribute| match &attribute.meta {
        Meta::List(MetaList { path, tokens, .. }) if path.is_ident("expect") => {
            quote!(#[allow(#tokens)])
        }
        _ => quote!(#attribute),
    })
}

/// A function `__call` with the signature of the user's and this body, for one choice of `types(..)`.
/// `place` puts it in an `impl`, if need be.
pub(super) fn copy(
    source: &ParsedFn,
    types: &[Scalar],
    body: &TokenStream,
    place: impl FnOnce(TokenStream) -> TokenStream,
) -> TokenStream {
    let function = stripped(source.function.clone());
    let (sig, idioms) = (&function.sig, idioms());
    let (lifetimes, inputs, output) = (&sig.generics.params, &sig.inputs, &sig.output);
    let (bounds, types) = (
        &sig.generics.where_clause,
        if source.has_aliases() { types } else { &[] },
    );
    let generics = source
        .options
        .types
        .iter()
        .map(|(generic, _)| generated(generic));
    let (chosen, lints) = (
        types.iter().copied().map(type_tokens),
        lint_levels(&function),
    );
    // Another of the listed types needs the digits, or the cast.
    let casts = (!types.is_empty() && spelling(body.clone()).contains(" as "))
        .then(|| quote!(clippy::unnecessary_cast, trivial_numeric_casts,));
    let generic = (!types.is_empty()).then(|| quote!(#[allow(#casts clippy::excessive_precision, clippy::useless_conversion, reason = "another type needs it")]));
    let item = place(
        quote!(#idioms #generic #(#lints)* #[inline] fn __call<#lifetimes>(#inputs) #output #bounds #body),
    );
    quote!(#(type #generics = #chosen;)* #item)
}

/// A generic function that forwards, through a trait, to a copy of the body for each choice of types.
/// rustc then checks each copy with real types, and literals need no conversion.
fn forwarding(source: &ParsedFn, function: &ItemFn) -> TokenStream {
    let (vis, sig, block) = (&function.vis, &function.sig, &function.block);
    let (name, output, lifetimes) = (&sig.ident, &sig.output, &sig.generics.params);
    let listed = format_ident!("__{}_types", source.name());
    let generics = Vec::from_iter(source.options.types.iter().map(|(generic, _)| generic));
    let types: Vec<_> = params(sig).map(|param| &param.ty).collect();
    let names = params(sig)
        .enumerate()
        .map(|(position, param)| match &*param.pat {
            Pat::Ident(variable) if !variable.ident.to_string().starts_with('_') => {
                variable.ident.clone()
            }
            _ => format_ident!("argument_{position}"),
        });
    let names: Vec<_> = names.collect();
    let others = function
        .attrs
        .iter()
        .filter(|each| !is_one_of(each, LINT_LEVELS));
    let copies = source.options.variants().into_iter().map(|variant| {
        copy(
            source,
            &variant,
            &quote!(#block),
            |call| quote!(impl #listed<#(#generics),*> for #name { #call }),
        )
    });
    let message = format!("`{name}` does not list these types");
    let (lifetime_list, idioms, trait_visibility) =
        (lifetimes.iter(), idioms(), visibility(source));
    quote! {
        #[doc(hidden)]
        #idioms
        #[diagnostic::on_unimplemented(message = #message)]
        #trait_visibility trait #listed<#(#generics),*> {
            fn __call<#lifetimes>(#(_: #types),*) #output;
        }
        #(const _: () = { #copies };)*
        #idioms
        #(#others)*
        #vis fn #name<#(#lifetime_list,)* #(#generics),*>(#(#names: #types),*) #output
        where
            #name: #listed<#(#generics),*>,
        {
            <#name as #listed<#(#generics),*>>::__call(#(#names),*)
        }
    }
}
