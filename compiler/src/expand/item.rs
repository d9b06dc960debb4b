//! The runtime's `Item` for a marked function: what only rustc can resolve, in the function's scope.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::quote;

use super::{const_arguments, instance_path};
use crate::lower::{Declared, Lowered, sample_arguments};
use crate::syntax::{Marked, Module, ParsedFn, generics};

/// `lowered` has the function for each choice of its types.
pub(super) fn description(source: &ParsedFn, lowered: &[Lowered]) -> TokenStream {
    let name = &source.function.sig.ident;
    let declared = constants(lowered.iter().flat_map(|each| &each.declared));
    let fetched = std::iter::zip(&source.wanted.paths, source.namespace.fetched());
    let fetched = fetched.map(|(path, marked)| callee(path, &marked));
    let modules = source.namespace.modules();
    let modules = modules
        .iter()
        .map(|module| unchecked(&listed(module, quote!(ITEM))));
    let contents = quote!(constants: &[#(#declared),*], callees: &[#(#fetched,)* #(#modules),*]);
    let item = function(source, &contents);
    let assumptions = super::confirm::assumptions(source, lowered);
    let params = source
        .function
        .sig
        .generics
        .const_params()
        .take(const_arguments(source).len());
    let (params, types): (Vec<_>, Vec<_>) = params.map(|param| (&param.ident, &param.ty)).unzip();
    quote! {
        impl<#(const #params: #types),*> #name<#(#params),*> {
            #[doc(hidden)]
            pub const __FUSED_ITEM: &'static ::fused_kernel::__private::Item = #item;
        }

        #assumptions
    }
}

/// The `Item` of a function, given the fields `constants` and `callees`.
pub(super) fn function(source: &ParsedFn, contents: &TokenStream) -> TokenStream {
    let (name, text) = (&source.function.sig.ident, source.name());
    let function = identity(&super::generated(name), source)
        .unwrap_or_else(|| quote!(::core::any::TypeId::of::<#name>));
    let opaque = match source.options.opaque {
        true => opaque(source),
        false => quote!(::core::option::Option::None),
    };
    quote!(&::fused_kernel::__private::Item { name: #text, function: #function, #contents, opaque: #opaque })
}

/// The runtime's `Constant` for each distinct one.
pub(super) fn constants<'a>(declared: impl IntoIterator<Item = &'a Declared>) -> Vec<TokenStream> {
    let distinct = BTreeMap::from_iter(
        declared
            .into_iter()
            .map(|constant| (constant.key, constant)),
    );
    let constant = |Declared { key, ty, value }: &Declared| {
        quote!({
            const __VALUE: &#ty = &{ #value };
            unsafe { ::fused_kernel::__private::Constant::new(#key, __VALUE) }
        })
    };
    distinct.into_values().map(constant).collect()
}

/// Gives the type of the function that a path names. For a generic helper it is that of some instance,
/// if one can be written.
pub(super) fn identity(path: &dyn quote::ToTokens, of: &ParsedFn) -> Option<TokenStream> {
    let (signature, names) = (&of.function.sig, super::confirm::claims::names());
    let is_open =
        of.is_generic_helper() || (of.member.is_some() && generics::is_generic(signature));
    if !is_open {
        let function = instance_path(path, of, &of.options.variants()[0]);
        return Some(quote!(|| ::fused_kernel::__private::support::type_of(#function)));
    }
    let arguments = sample_arguments(&signature.generics, &of.namespace);
    let arguments = arguments.filter(|_| !generics::has_impl_trait(signature))?;
    Some(
        quote!(|| { #names ::fused_kernel::__private::support::type_of(#path::<#(#arguments),*>) }),
    )
}

/// An entry of `Item::callees`, for what was fetched by this path.
pub(super) fn callee(path: &syn::Path, marked: &Marked) -> TokenStream {
    let item = match marked {
        Marked::Function(_) => quote!(<#path>::__FUSED_ITEM),
        Marked::Item(member) => {
            let (module, position) = (
                listed(&member.module, quote!(ITEM)),
                member.module.fetched.len() + member.position,
            );
            quote!(#module.callees[#position].0)
        }
    };
    let function = marked.function().and_then(Result::ok);
    let is_conditional = |it: &ParsedFn| {
        it.member.is_some()
            && it
                .function
                .attrs
                .iter()
                .any(|each| each.path().is_ident("cfg"))
    };
    match function
        .filter(|it| !is_conditional(it))
        .and_then(|function| identity(path, &function))
    {
        Some(called) => quote!((#item, #called)),
        None => unchecked(&item),
    }
}

/// An entry of `Item::callees` that no other function could hide.
pub(super) fn unchecked(item: &TokenStream) -> TokenStream {
    quote!(::fused_kernel::__private::Item::entry(#item))
}

/// A constant of a module's `Listed`.
pub(super) fn listed(module: &Module, constant: TokenStream) -> TokenStream {
    listed_by_id(module.id, constant)
}

pub(super) fn listed_by_id(id: u64, constant: TokenStream) -> TokenStream {
    quote!(<::fused_kernel::__private::ModuleId<#id> as ::fused_kernel::__private::Listed<_>>::#constant)
}

/// A function that calls an opaque helper on numbers held as 64-bit words.
fn opaque(source: &ParsedFn) -> TokenStream {
    let signature = &source.function.sig;
    let (name, positions) = (&signature.ident, 0..signature.inputs.len());
    let (results, pattern) = super::result_pattern(source);
    quote! {
        ::core::option::Option::Some(|__arguments, __results| {
            let #pattern = #name(#(::fused_kernel::__private::support::from_word(__arguments[#positions])),*);
            __results.copy_from_slice(&[#(::fused_kernel::__private::support::to_word(#results)),*]);
        })
    }
}
