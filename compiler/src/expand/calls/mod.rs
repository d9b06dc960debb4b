//! The typed calls of a kernel: `map`, `reduce`, `vjp` and their other forms, and `on`.

mod methods;
mod types;

use proc_macro2::TokenStream;
use quote::quote;

use self::methods::methods;
use self::types::Types;
use crate::ir::{Kernel, Role};
use crate::syntax::ParsedFn;

/// The calls on `struct name {}`. That type also has `__fused_kernels`, which lists the variants.
pub(crate) fn calls(source: &ParsedFn, kernel: &Kernel) -> TokenStream {
    let (function, name) = (&source.function, &source.function.sig.ident);
    let types = Types::new(kernel, &function.sig);
    // A struct's written type may name the const parameters.
    let constants = std::iter::zip(
        function.sig.generics.const_params(),
        super::const_arguments(source),
    )
    .map(|(param, value)| {
        let (name, ty) = (super::generated(&param.ident), &param.ty);
        quote!(const #name: #ty = #value;)
    });
    let target = types.unused("B");
    let variants = types.variant_impls();

    let [on_host, on_target] = [None, Some(&target)].map(|target| methods(kernel, &types, target));
    let [missing, missing_on_target] =
        [quote!(), quote!(self,)].map(|receiver| missing(function, kernel, &receiver));
    let preload = preload();
    // The runtime's macro drops these unless its `candle` feature is on.
    let on_tensors = types.dynamic().map(|types| {
        let methods = methods(kernel, &types, Some(&target));
        quote!(::fused_kernel::__private::tensor_calls! {
            impl<#target: ::fused_kernel::bounds::Target> __OnTensors<#target> { #methods #missing_on_target #preload }
        })
    });

    quote! {
        type __Kernel = #name;
        #(#constants)*

        /// A kernel, and the back end that runs its calls.
        #[derive(::core::fmt::Debug, ::core::clone::Clone, ::core::marker::Copy)]
        #[must_use]
        pub struct __On<#target>(#target);

        #variants

        impl #name {
            #on_host
            #missing

            /// The same calls on another back end.
            pub fn on<#target: ::fused_kernel::__private::AnyTarget>(backend: #target) -> __On<#target> {
                __On(backend)
            }
        }

        impl<#target: ::fused_kernel::bounds::Target> __On<#target> {
            #on_target
            #missing_on_target
            #preload
        }

        #on_tensors
    }
}

fn preload() -> TokenStream {
    quote! {
        /// Does now what the first call would have to, such as loading the code on a GPU.
        pub fn preload(self) -> ::core::result::Result<(), ::fused_kernel::Error> {
            for kernel in __Kernel::__fused_kernels() {
                ::fused_kernel::bounds::Target::prepare(self.0, kernel)?;
            }
            ::core::result::Result::Ok(())
        }
    }
}

/// Stands in for the calls whose option is not given, so that the error names it. Otherwise rustc
/// would say that the kernel is not an iterator.
fn missing(function: &syn::ItemFn, kernel: &Kernel, receiver: &TokenStream) -> TokenStream {
    let variant = &kernel.variants[0];
    let operands = variant.forward.signature.operands.iter();
    let output_rows =
        operands.filter(|operand| operand.role == Role::Out && !operand.core.is_empty());
    let passed = function.sig.inputs.len() - output_rows.count();
    let stub = |name: TokenStream, option: TokenStream, params: usize| {
        let params = std::iter::repeat_n(quote!(_: impl ::core::marker::Sized), params);
        quote! {
            #[doc(hidden)]
            pub fn #name<R>(#receiver _: impl ::fused_kernel::__private::support::#option, #(#params),*) -> ::core::result::Result<R, ::fused_kernel::Error> {
                ::core::unreachable!()
            }
        }
    };
    let reduce = (!kernel.reduce).then(|| stub(quote!(reduce), quote!(ReduceOption), passed + 1));
    let vjp = variant
        .vjp
        .is_none()
        .then(|| stub(quote!(vjp), quote!(GradOption), passed));
    let combine = (!kernel.combine).then(|| stub(quote!(combine), quote!(CombineOption), passed));
    quote!(#reduce #combine #vjp)
}
