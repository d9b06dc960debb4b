//! What the exports to Python and C need to know of a kernel.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;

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
    let mut operands = kernel.variants[0].forward.signature.operands.iter();
    let refusal = operands.find_map(|operand| {
        let (kernel, name, ty) = (&kernel.name, &operand.name, &operand.record.as_ref()?.name);
        let text = format!(
            "kernel `{kernel}` cannot be exported to C: `{name}` has the type `{ty}`, and an export's arrays hold only numbers; export a kernel that takes the fields, and calls this one"
        );
        Some(quote!(Some(#text)))
    });
    let refusal = refusal.unwrap_or(quote!(None));
    let rng = kernel.variants[0].forward.signature.rng.map(|position| {
        let param = crate::syntax::params(&function.sig).nth(position);
        let name = match param.map(|param| &*param.pat) {
            Some(syn::Pat::Ident(variable)) => variable.ident.unraw().to_string(),
            _ => "rng".to_owned(),
        };
        quote!((#position, #name))
    });
    let rng = super::statics::option(rng);
    quote! {
        impl #private::Described for #name {
            const C_REFUSAL: ::core::option::Option<&'static str> = ::core::option::Option::#refusal;

            #[inline]
            fn description() -> #private::Description {
                #private::Description {
                    variants: Self::__fused_kernels(),
                    generics: #generics,
                    storage: &[#(#storage),*],
                    rng: #rng,
                    doc: &[#(#doc),*],
                }
            }
        }
    }
}
