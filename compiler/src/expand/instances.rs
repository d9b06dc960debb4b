//! The instances of a function, for the choices of its `types(..)` and `consts(..)`.

use super::generated;
use crate::ir::Scalar;
use crate::lower::type_tokens;
use crate::syntax::ParsedFn;
use proc_macro2::TokenStream;
use quote::quote;

/// The path with the generic arguments of one instance, which has these types.
pub(super) fn instance_path(
    path: impl quote::ToTokens,
    source: &ParsedFn,
    types: &[Scalar],
) -> TokenStream {
    let (mut types, mut consts) = (
        types.iter().copied().map(type_tokens),
        const_arguments(source).into_iter(),
    );
    let declared = source.function.sig.generics.params.iter();
    let declared = Vec::from_iter(declared.filter_map(|param| match param {
        syn::GenericParam::Type(_) => types.next(),
        syn::GenericParam::Const(_) => consts.next(),
        syn::GenericParam::Lifetime(_) => None,
    }));
    match Vec::from_iter(declared.into_iter().chain(types)) {
        arguments if arguments.is_empty() => quote!(#path),
        arguments => quote!(#path::<#(#arguments),*>),
    }
}

/// The values of a kernel's const parameters in the current instance.
pub(super) fn const_arguments(source: &ParsedFn) -> Vec<TokenStream> {
    let argument = |(param, value): (&syn::ConstParam, &i128)| {
        let is_bool =
            crate::syntax::generics::simple_name(&param.ty).is_some_and(|ty| ty == "bool");
        let (flag, number) = (*value != 0, proc_macro2::Literal::i128_unsuffixed(*value));
        if is_bool {
            quote!(#flag)
        } else {
            quote!({ #number })
        }
    };
    let params = source.function.sig.generics.const_params();
    params.zip(&source.instance).map(argument).collect()
}

/// Items in which the kernel's name is the type of the current instance, such as `k<4>`.
pub(super) fn in_instance(source: &ParsedFn, items: &TokenStream) -> TokenStream {
    let (name, arguments) = (
        generated(&source.function.sig.ident),
        const_arguments(source),
    );
    if arguments.is_empty() {
        return items.clone();
    }
    quote!(const _: () = {
        type __Instance = #name<#(#arguments),*>;
        const _: () = { type #name = __Instance; #items };
    };)
}
