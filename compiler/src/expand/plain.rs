//! The plain function, and the type of the same name that carries its calls.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{FnArg, ItemFn, Pat};

use super::type_tokens;
use crate::source::{Marker, Source, params};

/// Removes `#[out]` and `#[dim]`, which rustc does not know.
fn stripped(mut function: ItemFn) -> ItemFn {
    for input in &mut function.sig.inputs {
        if let FnArg::Typed(param) = input {
            param.attrs.retain(|attribute| {
                !["out", "dim"]
                    .iter()
                    .any(|ours| attribute.path().is_ident(ours))
            });
        }
    }
    function
}

/// An item that was refused, so that its users still resolve. One that is too deep is dropped.
pub(super) fn unprocessed(item: TokenStream) -> TokenStream {
    match crate::check_depth(&item).map(|()| syn::parse2(item.clone())) {
        Ok(Ok(function)) => stripped(function).into_token_stream(),
        Ok(Err(_)) => item,
        Err(_) => TokenStream::new(),
    }
}

pub(super) fn function(source: &Source) -> TokenStream {
    let function = stripped(source.function.clone());
    let (visibility, name) = (&function.vis, &function.sig.ident);
    let documentation = match source.marked.marker {
        Marker::Kernel => {
            let text = format!("Runs [`{name}()`] on arrays.");
            quote!(#[doc = #text])
        }
        Marker::Helper => quote!(#[doc(hidden)]),
    };
    let idioms = quote! {
        #[allow(clippy::manual_contains, clippy::needless_range_loop, clippy::too_many_arguments, reason = "kernels are written so")]
    };
    let plain = if source.options.types.is_empty() {
        quote!(#idioms #function)
    } else {
        forwarding(source, &function, &idioms)
    };
    quote! {
        #plain
        #documentation
        #[allow(
            dead_code, missing_copy_implementations, missing_debug_implementations, non_camel_case_types, unreachable_pub,
            clippy::pedantic, clippy::restriction,
            reason = "generated"
        )]
        #visibility struct #name {}
    }
}

/// A generic function that forwards, through a trait, to a copy of the body for each choice of types.
/// rustc then checks each copy with real types, and literals need no conversion.
fn forwarding(source: &Source, function: &ItemFn, idioms: &TokenStream) -> TokenStream {
    let ItemFn {
        attrs,
        vis,
        sig,
        block,
        ..
    } = function;
    let (name, output, lifetimes) = (&sig.ident, &sig.output, &sig.generics.params);
    let listed = format_ident!("__{}_types", source.name());
    let generics: Vec<_> = source
        .options
        .types
        .iter()
        .map(|(generic, _)| generic)
        .collect();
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
    let is_lint = |attribute: &&syn::Attribute| {
        ["allow", "expect", "warn", "deny"]
            .iter()
            .any(|level| attribute.path().is_ident(level))
    };
    let (lints, others): (Vec<_>, Vec<_>) = attrs.iter().partition(is_lint);
    let inputs = &sig.inputs;
    let copies = source.options.variants().into_iter().map(|variant| {
        let chosen = variant.into_iter().map(type_tokens);
        quote! {
            #[allow(non_local_definitions, reason = "generated")]
            const _: () = {
                #(type #generics = #chosen;)*
                impl #listed<#(#generics),*> for #name {
                    #idioms
                    #[allow(
                        clippy::excessive_precision, clippy::unnecessary_cast, clippy::useless_conversion, trivial_numeric_casts,
                        reason = "another of the listed types needs it"
                    )]
                    #(#lints)*
                    #[inline]
                    fn call<#lifetimes>(#inputs) #output #block
                }
            };
        }
    });
    let message = format!("`{name}` does not list these types");
    let lifetime_list = lifetimes.iter();
    quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, unreachable_pub, clippy::all, clippy::pedantic, reason = "generated")]
        #[diagnostic::on_unimplemented(message = #message)]
        #vis trait #listed<#(#generics),*> {
            fn call<#lifetimes>(#(_: #types),*) #output;
        }
        #(#copies)*
        #idioms
        #(#others)*
        #vis fn #name<#(#lifetime_list,)* #(#generics),*>(#(#names: #types),*) #output
        where
            #name: #listed<#(#generics),*>,
        {
            <#name as #listed<#(#generics),*>>::call(#(#names),*)
        }
    }
}
