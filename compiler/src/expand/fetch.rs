//! The macros by which marked items hand their source to each other.

use super::{generated, generated_visibility};
use crate::syntax::module::attribute;
use crate::syntax::path::is_capitalised;
use crate::syntax::{AnnotatedItem, Marker, ParsedFn, bundle, last_name, params};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};

/// What [`resume`] is given.
pub(super) fn state(annotated: &AnnotatedItem, bundles: &[TokenStream]) -> TokenStream {
    let annotated = bundle::write_item(annotated);
    quote!(#annotated #({#bundles})*)
}

pub(super) fn fetch(path: &syn::Path, state: &TokenStream) -> TokenStream {
    quote!(#path! { @fused_source [::fused_kernel::__private::resume] #state })
}

/// Of an item that is not marked, rustc says only that it cannot find its macro. So an assertion says what
/// to do, unless the next step cancels it. This gives that for the step after `count` items.
///
/// A fallback macro cannot replace rustc's error. rustc learns that a scope lacks a macro only once all
/// invocations there have expanded, yet the fetch must stand in the item's scope to export the item's own macro.
pub(super) fn advice(source: &ParsedFn, count: usize) -> TokenStream {
    let name = &source.function.sig.ident;
    let step = |position: usize| {
        let path = source.wanted.paths.get(position)?;
        let is_type = position < source.wanted.in_signature || is_capitalised(&last_name(path));
        is_type.then(|| (path, format_ident!("__FUSED_FETCHED_{position}")))
    };
    let cancelled = count
        .checked_sub(1)
        .and_then(step)
        .map(|(_, flag)| quote!(impl #name { const #flag: bool = true; }));
    let asserted = step(count).map(|(path, flag)| {
        let (wanted, span) = (last_name(path), path.segments[path.segments.len() - 1].ident.span());
        let message = format!("kernels cannot see `{wanted}`: mark `{wanted}` with `#[fused]`, and each type that it holds; methods and traits go in a `#[fused] mod`");
        let failure = quote_spanned!(span=> ::core::panic!(#message));
        let lacks_calls = source.annotated.marker == Marker::Kernel && count < source.wanted.in_signature;
        let check = match lacks_calls {
            true => stand_ins(source, &quote!(<#name>::#flag), &failure),
            false => quote!(if !<#name>::#flag { #failure }),
        };
        quote!(const _: () = {
            trait __Unmarked { const #flag: bool = false; }
            impl __Unmarked for #name {}
            #check
        };)
    });
    quote!(#cancelled #asserted)
}

/// A kernel has no calls until its signature can be read. So that callers give no further errors, constants
/// stand in for them unless `is_fetched`. Their type holds the `failure`, and rustc lets any use of such a type pass.
fn stand_ins(source: &ParsedFn, is_fetched: &TokenStream, failure: &TokenStream) -> TokenStream {
    let (signature, options) = (&source.function.sig, &source.options);
    let has_outputs = !matches!(signature.output, syn::ReturnType::Default)
        || params(signature).any(|param| attribute(&param.attrs, "out").is_some());
    let calls = [
        (true, "map on"),
        (has_outputs, "map_into update"),
        (options.reduce.is_some(), "reduce reduce_into"),
        (options.combine.is_some(), "combine combine_into"),
        (options.grad.is_some(), "vjp vjp_into vjp_add_into"),
        (options.jvp.is_some(), "jvp jvp_into"),
        (options.jacobian.is_some(), "jacobian jacobian_into"),
    ];
    let calls = calls.iter().filter(|(exists, _)| *exists);
    let calls = calls
        .flat_map(|(_, names)| names.split(' '))
        .map(|name| format_ident!("{name}"));
    let (name, constants) = (&signature.ident, signature.generics.const_params());
    let (constants, types): (Vec<_>, Vec<_>) =
        constants.map(|it| (generated(&it.ident), &it.ty)).unzip();
    // Without the binder, a bound that does not hold would be an error here.
    quote! {
        pub struct __Fetched<const IS: bool>;
        pub trait OnlyIfTheKernelIsRefused {}
        impl OnlyIfTheKernelIsRefused for __Fetched<false> {}
        pub type __Refused = [(); if #is_fetched { 0 } else { #failure }];
        #[doc(hidden)]
        impl<#(const #constants: #types),*> #name<#(#constants),*>
        where
            for<'any> __Fetched<{ #is_fetched }>: OnlyIfTheKernelIsRefused,
        {
            #(pub const #calls: __Refused = [];)*
        }
    }
}

/// The macro that hands an item's bundle to those who name it. `identity` tells the item from others
/// at its place in the source, and `attributes` go on what is defined.
pub(super) fn export(
    name: &Ident,
    written: &syn::Visibility,
    bundle: &TokenStream,
    identity: &str,
    attributes: &TokenStream,
) -> TokenStream {
    let name = generated(name);
    // An exported macro lives at the crate's root, where its name must be unique.
    let (start, call) = (name.span().start(), Span::call_site().start());
    let place = format!("{} {start:?} {call:?} {identity}", name.span().file());
    let unique = format_ident!(
        "__fused_source_{:016x}",
        crate::content_hash(place.as_bytes()) as u64
    );
    let visibility = generated_visibility(written);
    let exported = matches!(written, syn::Visibility::Public(_))
        .then(|| quote!(#[allow(non_local_definitions, reason = "generated")] #[macro_export]));
    quote! {
        #attributes
        #[doc(hidden)]
        #exported
        macro_rules! #unique {
            (@fused_source [$($resume:tt)*] $($state:tt)*) => {
                $($resume)*! { $($state)* { #bundle } }
            };
        }
        #attributes
        #[doc(hidden)]
        #visibility use #unique as #name;
    }
}

/// The attribute for the export of a bundle with this text. Clippy would ask for `$crate` in place of
/// each `crate`, but the paths in a bundle are only read.
pub(super) fn allowance(text: &str) -> TokenStream {
    let attribute =
        quote!(#[cfg_attr(clippy, allow(clippy::crate_in_macro_def, reason = "generated"))]);
    if text.contains("crate : :") {
        attribute
    } else {
        TokenStream::new()
    }
}
