//! The runtime's `Item` for a marked function: what only rustc can resolve, in the function's scope.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::quote;

use super::with_types;
use crate::lower::{Declared, Lowered};
use crate::syntax::ParsedFn;

/// `lowered` has the function for each choice of its types.
pub(super) fn description(source: &ParsedFn, lowered: &[Lowered]) -> TokenStream {
    let (name, text) = (&source.function.sig.ident, source.name());
    let declared = lowered.iter().flat_map(|each| &each.declared);
    let distinct = BTreeMap::from_iter(declared.map(|constant| (constant.key, constant)));
    let constants = distinct.into_values().map(|Declared { key, ty, value }| {
        quote!({
            const __VALUE: &#ty = &{ #value };
            unsafe { ::fused_kernel::__private::Constant::new(#key, __VALUE) }
        })
    });
    let identity = |path: &dyn quote::ToTokens, of: &ParsedFn| {
        let function = with_types(path, &of.options.variants()[0]);
        quote!(|| ::fused_kernel::__private::support::type_of(#function))
    };
    let callees = std::iter::zip(&source.calls, &source.callees).map(|(path, callee)| {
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
