//! The runtime's `Item` for a marked function: what only rustc can resolve, in the function's scope.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::with_types;
use crate::lower::Lowered;
use crate::syntax::ParsedFn;

/// `lowered` has the function for each choice of its types.
pub(super) fn description(source: &ParsedFn, lowered: &[Lowered]) -> TokenStream {
    let (name, text) = (&source.function.sig.ident, source.name());
    let declared: BTreeMap<_, _> = lowered
        .iter()
        .flat_map(|each| &each.declared)
        .map(|constant| (constant.key, constant))
        .collect();
    let constants = declared.into_values().map(|constant| {
        let (key, ty, value) = (constant.key, &constant.ty, &constant.value);
        quote!({
            const __VALUE: &#ty = &{ #value };
            unsafe { ::fused_kernel::__private::Constant::new(#key, __VALUE) }
        })
    });
    let identity = |path: &dyn quote::ToTokens, of: &ParsedFn| {
        let function = with_types(path, &of.options.variants()[0]);
        quote!(|| ::fused_kernel::__private::support::type_of(#function))
    };
    let callees = source
        .calls
        .iter()
        .zip(&source.callees)
        .map(|(path, callee)| {
            let called = identity(path, callee);
            quote!((#path::__FUSED_ITEM, #called))
        });
    let assumptions = super::confirm::assumptions(source, lowered);
    let function = identity(name, source);
    let opaque = match source.options.opaque && !lowered.is_empty() {
        true => opaque(source),
        false => quote!(::core::option::Option::None),
    };
    quote! {
        impl #name {
            #[doc(hidden)]
            pub const __FUSED_ITEM: &'static ::fused_kernel::__private::Item = &::fused_kernel::__private::Item {
                name: #text,
                function: #function,
                constants: &[#(#constants),*],
                callees: &[#(#callees),*],
                opaque: #opaque,
            };
        }

        #assumptions
    }
}

fn opaque(source: &ParsedFn) -> TokenStream {
    let signature = &source.function.sig;
    let (name, positions) = (&signature.ident, 0..signature.inputs.len());
    let (results, pattern) = match crate::lower::returned_fields(&signature.output) {
        Some(fields) => {
            let results: Vec<_> = (0..fields)
                .map(|position| format_ident!("__result{position}"))
                .collect();
            (results.clone(), quote!((#(#results,)*)))
        }
        _ => (vec![format_ident!("__result")], quote!(__result)),
    };
    quote! {
        ::core::option::Option::Some(|__arguments, __results| {
            let #pattern = #name(#(::fused_kernel::__private::support::from_word(__arguments[#positions])),*);
            __results.copy_from_slice(&[#(::fused_kernel::__private::support::to_word(#results)),*]);
        })
    }
}
