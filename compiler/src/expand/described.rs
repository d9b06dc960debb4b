//! What the NumPy and C exports need to know of a kernel.

use proc_macro2::TokenStream;
use quote::quote;

use crate::ir::Kernel;

pub(super) fn described(function: &syn::ItemFn, kernel: &Kernel) -> TokenStream {
    let (name, private) = (&function.sig.ident, quote!(::fused_kernel::__private));
    let generics = kernel.generics.len();
    let narrow = kernel.storage.iter().filter(|ty| ty.is_half());
    let storage = narrow.map(|ty| super::mirrored("DType", ty));
    let doc = function.attrs.iter().filter_map(|attribute| {
        let pair = attribute.meta.require_name_value().ok()?;
        pair.path.is_ident("doc").then_some(&pair.value)
    });
    quote! {
        impl #private::Described for #name {
            #[inline]
            fn description() -> #private::Description {
                #private::Description {
                    variants: Self::__fused_kernels(),
                    generics: #generics,
                    storage: &[#(#storage),*],
                    doc: &[#(#doc),*],
                }
            }
        }
    }
}
