//! Has rustc confirm that a name means the item whose source was fetched, or a trait of num-traits.
//!
//! Macros have names of their own, so an unmarked item can hide a marked one from all but macros.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Path;
use syn::spanned::Spanned;

use super::claims::scope_witness;
use crate::lower::{Identity, identity};
use crate::syntax::generics::bounds;
use crate::syntax::path::names;
use crate::syntax::{Kind, Marked, Namespace, last_name};

/// A statement that compiles only if the path names what was fetched by it. It needs
/// [`names`](super::claims::names).
pub(crate) fn fetched(path: &Path, marked: &Marked) -> Option<TokenStream> {
    let Marked::Item(member) = marked else {
        return None;
    };
    let at = path.span();
    Some(match identity(member)? {
        Identity::Type(arguments, ty) => {
            let check = quote!(__names::is_marked::<::core::marker::PhantomData<#ty>>);
            let arguments = quote!(<#(#arguments),*>);
            quote_spanned!(at=> #check(::core::marker::PhantomData::<#path #arguments>);)
        }
        // The method of a bound comes before that of any other trait.
        Identity::Trait(arguments) => {
            let witness = scope_witness(&member.name(), Span::call_site());
            let (check, result) = (quote!(__names::is_marked::<()>), Ident::new("__result", at));
            let check = quote_spanned!(at=> #check(#result););
            quote!({
                trait __Unmarked { fn #witness(&self) -> bool { false } }
                impl<__T> __Unmarked for __T {}
                fn __confirm<__T: #path<#(#arguments),*>>(__value: &__T) {
                    let #result = __value.#witness();
                    #check
                }
            })
        }
        Identity::Integer(value) => {
            let (value, name) = (Literal::i128_suffixed(value), last_name(path));
            let message = format!(
                "this `{name}` is not marked, and hides one that is; mark it with `#[fused]`"
            );
            let failure = quote_spanned!(at=> ::core::panic!(#message));
            quote!(const _: () = if #path as i128 != #value { #failure };)
        }
    })
}

/// Items that compile only if each bound that is spelled as a trait of num-traits is that trait.
pub(crate) fn num_traits(generics: &syn::Generics, namespace: &Namespace) -> TokenStream {
    let confirm = |(_, path): (String, &Path)| {
        let name = &path.segments.last()?.ident;
        crate::syntax::path::is_num_trait(&name.to_string()).then_some(())?;
        namespace
            .item(&names(path), Kind::Type)
            .is_none()
            .then_some(())?;
        let message = format!(
            "a kernel takes a bound named `{name}` for the trait of num-traits, which this is not"
        );
        let call = quote_spanned!(name.span()=> __is::<__T>());
        Some(quote!(const _: () = {
            #[diagnostic::on_unimplemented(message = #message, note = "put yours in a `#[fused] mod`, and import it under another name")]
            trait __Known {}
            #[diagnostic::do_not_recommend]
            impl<__T: ::fused_kernel::__private::num_traits::#name> __Known for __T {}
            fn __is<__T: __Known>() {}
            fn __confirm<__T: #path>() { #call }
        };))
    };
    bounds(generics).into_iter().filter_map(confirm).collect()
}
