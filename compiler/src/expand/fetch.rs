//! The macros by which marked items hand their source to each other.

use super::{generated, generated_visibility};
use crate::syntax::{AnnotatedItem, ParsedFn, bundle, last_name};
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
pub(super) fn advice(source: &ParsedFn, count: usize) -> TokenStream {
    let name = &source.function.sig.ident;
    let step = |position: usize| {
        let path = source.wanted.paths.get(position)?;
        let is_type = crate::syntax::path::is_capitalised(&last_name(path));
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
        quote!(const _: () = {
            trait __Unmarked { const #flag: bool = false; }
            impl __Unmarked for #name {}
            if !<#name>::#flag { #failure }
        };)
    });
    quote!(#cancelled #asserted)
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
