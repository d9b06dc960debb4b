//! Code that compiles only if a [`Claim`] about a marked type holds.

use std::rc::Rc;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};

use crate::expand::{generated, item::listed_by_id};
use crate::lower::{Claim, ClaimKind, Receiver, generic_key, may_be_hidden};
use crate::syntax::module::item_name;
use crate::syntax::{ItemRef, Module};

/// The import that spelled types need.
pub(crate) fn names() -> TokenStream {
    quote!(
        use ::fused_kernel::__private::support::probe::names as __names;
    )
}

/// What lets other expansions spell a struct or an enum. It needs [`names`].
pub(crate) fn named(member: &ItemRef) -> Option<TokenStream> {
    let ((generics, key), name) = (generic_key(member)?, generated(item_name(member.item())?));
    let (params, arguments, bounds) = generics.split_for_impl();
    Some(
        quote!(impl #params __names::Named<#name #arguments> for #key #bounds { type Type = #name #arguments; }),
    )
}

/// The method that `#[fused]` adds to the trait with this name, which can be called only where that is in scope.
pub(crate) fn scope_witness(name: &str, span: Span) -> Ident {
    Ident::new(&format!("__fused_trait_{}", name.to_lowercase()), span)
}

/// An expression for whether each of the module's [`may_be_hidden`] is.
pub(crate) fn hidden_in(module: &Rc<Module>) -> TokenStream {
    let questions = may_be_hidden(module).into_iter().map(|each| {
        let (name, instances) = (generated(&each.name), each.instances);
        quote!([#name #(#instances),*])
    });
    match Vec::from_iter(questions) {
        questions if questions.is_empty() => quote!(&[]),
        questions => quote!(__names::has_inherent!(#(#questions)*)),
    }
}

/// A statement, which needs [`names`].
pub(crate) fn statement(Claim { name, ty, kind }: &Claim) -> TokenStream {
    let refused_if = |test: TokenStream, message: String| {
        let failure = quote_spanned!(name.span()=> ::core::panic!(#message));
        quote!(const _: () = if #test { #failure };)
    };
    let hidden = || {
        format!(
            "Rust takes the `{name}` of an unmarked `impl` here, but the kernel would take a trait's; move that `impl` into the type's `#[fused] mod`, or call the trait's by its path"
        )
    };
    let own = generated(name);
    match kind {
        ClaimKind::NotHidden => refused_if(quote!(__names::has_inherent!([#own #ty])[0]), hidden()),
        ClaimKind::NotHiddenIn(module, position) => {
            let answers = listed_by_id(*module, quote!(HIDDEN));
            refused_if(quote!(#answers[#position]), hidden())
        }
        // The trait has the method for every type, so a rival's is ambiguous with it.
        ClaimKind::NoRival(way, count) => {
            let units = vec![quote!(()); *count];
            let reference = match way {
                Receiver::Value => quote!(),
                Receiver::Shared => quote!(&),
                Receiver::Mutable => quote!(&mut),
            };
            quote!({
                trait TheKernelCallsTheMarkedMethod: ::core::marker::Sized { fn #own(self, #(_: #units),*) {} }
                impl<__T> TheKernelCallsTheMarkedMethod for __T {}
                let _ = __names::value::<#reference #ty>().#name(#(#units),*);
            })
        }
        ClaimKind::Visible => quote!({
            trait TheMarkedItemIsPrivateHere { const #own: () = (); }
            impl<__T> TheMarkedItemIsPrivateHere for __T {}
            let _ = &<#ty>::#name;
        }),
        ClaimKind::TraitInScope(of) => {
            let witness = scope_witness(of, name.span());
            quote!(__names::value::<&#ty>().#witness();)
        }
        ClaimKind::NoOperator(of) => {
            let bound = format_ident!("{of}");
            let test = quote!({
                struct __Pair<T>(T);
                trait __Lacks { const HAS: bool = false; }
                impl<T> __Lacks for __Pair<T> {}
                impl<A: ::core::ops::#bound<B>, B> __Pair<(A, B)> { const HAS: bool = true; }
                <__Pair<#ty>>::HAS
            });
            refused_if(quote!((#test)), format!(
                "an unmarked `impl {of}` fits here too, and Rust may take it; write the number's type, as in `2.0_f32`, or move that `impl` into the type's `#[fused] mod`"
            ))
        }
        ClaimKind::NoDrop => refused_if(
            quote!(::core::mem::needs_drop::<#ty>()),
            "a type with `Drop` is not available in a kernel; call a method where the value's life ends".into(),
        ),
    }
}
