//! The typed calls of a kernel: `map` and its kin, and `on`.

mod methods;
mod types;

use proc_macro2::TokenStream;
use quote::quote;

use self::methods::{Method, methods};
use self::types::Types;
use crate::program::Kernel;

/// The calls on `struct name {}`. Its constant `__FUSED_KERNELS` lists the variants.
pub(crate) fn calls(function: &syn::ItemFn, kernel: &Kernel) -> TokenStream {
    let name = &function.sig.ident;
    let types = Types::new(kernel);
    let target = types.unused("B");
    let variants = types.variant_impls();

    let on_host = methods(function, kernel, &types, None);
    let on_host = on_host.iter().map(|method| {
        let Method { name, params, .. } = method;
        let (generics, _) = &method.generics;
        let names = params.iter().map(|(name, _)| name);
        let header = method.header(None);
        quote!(#header { __On(::fused_kernel::Parallel).#name::<#(#generics),*>(#(#names),*) })
    });
    let on_target = methods(function, kernel, &types, Some(&target));
    let on_target = on_target.iter().map(|method| {
        let (header, body) = (method.header(Some(quote!(self,))), &method.body);
        quote!(#header { #body })
    });

    quote! {
        type __Kernel = #name;

        /// A kernel, and the back end that runs its calls.
        #[derive(::core::fmt::Debug, ::core::clone::Clone, ::core::marker::Copy)]
        #[must_use]
        pub struct __On<#target>(#target);

        #variants

        #[allow(dead_code, clippy::all, clippy::pedantic, reason = "generated")]
        impl #name {
            #(#on_host)*

            /// The same calls on another back end.
            pub fn on<#target: ::fused_kernel::Target>(backend: #target) -> __On<#target> {
                __On(backend)
            }
        }

        #[allow(dead_code, unused_mut, unused_variables, clippy::all, clippy::pedantic, reason = "generated")]
        impl<#target: ::fused_kernel::Target> __On<#target> {
            #(#on_target)*

            /// Does now what the first call would have to, such as loading the code on a GPU.
            pub fn preload(self) -> ::core::result::Result<(), ::fused_kernel::Error> {
                for kernel in __Kernel::__FUSED_KERNELS {
                    ::fused_kernel::Target::prepare(self.0, kernel)?;
                }
                ::core::result::Result::Ok(())
            }
        }
    }
}
