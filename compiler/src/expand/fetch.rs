//! The macros by which marked items hand their source to each other.
//!
//! A macro cannot ask whether a name is marked, and of one that is not, rustc would say only that it cannot
//! find a macro. So a *guard* stands beside each fetch:
//!
//! ```text
//! Vec3! { @fused_source .. }
//! #[__fused_fetched_1] #[unfetched(..)] const _: () = ();
//! ```
//!
//! The step after the fetch defines the first attribute, as one that discards its item. If that step never
//! comes, rustc in the end passes over the attribute, and [`unfetched`] runs. It reports the cause, and defines
//! both missing names: after an error, rustc is silent about a macro that was defined too late.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};

use super::{generated, generated_visibility, refusal, with_crate_path};
use crate::syntax::limits::with_large_stack;
use crate::syntax::{AnnotatedItem, Options, bundle, last_name};

/// What [`resume`](super::resume) is given.
pub(super) fn state(annotated: &AnnotatedItem, bundles: &[TokenStream]) -> TokenStream {
    let annotated = bundle::write_item(annotated);
    quote!(#annotated #({#bundles})*)
}

/// A number that tells this expansion of the tokens from all others in a program.
pub(super) fn unique_id(tokens: TokenStream) -> u64 {
    // The span's text has the place in the crate, and the macro expansion that this is part of.
    let (site, text) = (Span::call_site(), bundle::spelling(tokens));
    crate::content_hash(format!("{site:?} {} {text}", site.file()).as_bytes()) as u64
}

/// An item's request for the source of another.
pub(super) struct Fetch<'a> {
    /// The [`unique_id`] of the item that asks.
    pub(super) id: u64,
    pub(super) annotated: &'a AnnotatedItem,
    /// What it has fetched so far.
    pub(super) bundles: &'a [TokenStream],
    pub(super) path: &'a syn::Path,
    pub(super) is_function: bool,
    pub(super) may_be_trait: bool,
    /// Whether the item is a kernel whose type still waits for its signature.
    pub(super) lacks_type: bool,
}

impl Fetch<'_> {
    /// The invocation of the other item's macro, and its guard.
    pub(super) fn tokens(&self) -> TokenStream {
        let Self {
            id,
            path,
            is_function,
            lacks_type,
            ..
        } = self;
        let guard = guard(*id, self.bundles.len());
        // A guard can define only a name in its own scope, so a longer path is imported first. A trait
        // must not be, since its methods would come into the user's scope.
        let name = path
            .get_ident()
            .cloned()
            .unwrap_or_else(|| format_ident!("__{}{guard}", last_name(path)));
        let invoked = match path.get_ident().is_some() || self.may_be_trait {
            true => quote!(#path),
            false => {
                let path = import_path(path);
                quote!(use #path as #name; #name)
            }
        };
        let (state, annotated) = (
            state(self.annotated, self.bundles),
            bundle::write_item(self.annotated),
        );
        quote! {
            #invoked! { @fused_source [::fused_kernel::__private::resume] [#id] #state }
            #[#guard]
            #[::fused_kernel::__private::unfetched(#id #guard #name #is_function #lacks_type #annotated #path)]
            const _: () = ();
        }
    }
}

/// The name of the attribute that guards an item's fetch, after `count` others.
fn guard(id: u64, count: usize) -> Ident {
    format_ident!("__fused_fetched_{id:016x}_{count}")
}

/// Removes the guard of the last of an item's `count` fetches.
pub(super) fn arrived(id: u64, count: usize) -> TokenStream {
    let guard = guard(id, count.saturating_sub(1));
    quote!(use ::fused_kernel::__private::discard as #guard;)
}

/// The path for a `use`, which in the 2015 edition would otherwise start from the crate's root.
fn import_path(path: &syn::Path) -> syn::Path {
    let mut path = path.clone();
    if path.leading_colon.is_none() && path.segments[0].ident != "$crate" {
        path.segments[0].ident = generated(&path.segments[0].ident);
    }
    path
}

/// Expands a guard whose fetch is stuck.
pub fn unfetched(arguments: TokenStream) -> TokenStream {
    let read = |input: ParseStream| {
        let id = input.parse::<syn::LitInt>()?.base10_parse()?;
        let (guard, name): (Ident, Ident) = (input.parse()?, Ident::parse_any(input)?);
        let (is_function, lacks_type): (syn::LitBool, syn::LitBool) =
            (input.parse()?, input.parse()?);
        let (annotated, path) = (bundle::read_item(input)?, input.parse()?);
        let kernel = lacks_type.value.then(|| syn::parse2(annotated.item));
        let refusal =
            refusal::refuse_fetch(id, &path, is_function.value, kernel.transpose()?.as_ref());
        // Several guards in a scope may define one name, which only globs allow.
        let (module, name) = (format_ident!("{guard}_missing"), generated(&name));
        let tokens = quote! {
            #refusal
            mod #module {
                pub use ::fused_kernel::__private::{discard as #guard, nothing as #name};
            }
            use #module::*;
        };
        Ok(with_crate_path(
            tokens,
            Options::crate_path(&annotated.options).as_ref(),
        ))
    };
    with_large_stack(|| read.parse2(arguments)).unwrap_or_else(syn::Error::into_compile_error)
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
