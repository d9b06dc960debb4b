//! The Rust items that the attributes expand to.
//!
//! A macro sees only its own item. So each marked function also exports a `macro_rules!` of its own
//! name, which hands its source to whoever asks. A function that calls helpers expands in steps:
//! it invokes the next helper's macro, which invokes [`resume`] with that helper's source added.

mod calls;
mod described;
mod item;
mod plain;
mod statics;

use std::rc::Rc;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::parse::{ParseStream, Parser};

use crate::ir::Scalar;
use crate::source::{Marked, Marker, Source, bundle};
use crate::{DUMP_VARIABLE, compile, dump, with_large_stack};

/// What an expansion needs from the world outside the compiler.
pub trait Environment {
    /// An expression for the GPU code of the kernel with this name and CUDA source. Its errors point `at` that.
    fn cuda_image(&self, kernel: &str, at: Span, source: Option<&str>) -> TokenStream;

    /// Offers readable forms of a kernel, to whoever wants them.
    fn dump(&self, kernel: &str, forms: &dyn Fn() -> Vec<(String, String)>) -> Result<(), String>;
}

/// Expands an attribute.
pub fn expand(marked: Marked, environment: &dyn Environment) -> TokenStream {
    with_large_stack(|| match Source::parse(marked.clone()) {
        Ok(source) => {
            let (plain, calls) = (plain::function(&source), declared_calls(&source));
            let rest = fetch_or_finish(source, Vec::new(), environment);
            quote!(#plain #calls #rest)
        }
        Err(error) => {
            let (error, plain) = (error.into_compile_error(), plain::unprocessed(marked.item));
            quote!(#error #plain)
        }
    })
}

/// Goes on with an expansion, given the marked function and the bundles of the helpers so far.
pub fn resume(state: TokenStream, environment: &dyn Environment) -> TokenStream {
    let read = |input: ParseStream| {
        let (mut source, mut bundles) = (Source::parse(bundle::read_marked(input)?)?, Vec::new());
        while !input.is_empty() {
            bundles.push(bundle::read_group(input)?);
        }
        if bundles.len() == source.calls.len() {
            source.callees = bundles
                .iter()
                .cloned()
                .map(bundle::read)
                .collect::<syn::Result<_>>()?;
        }
        Ok(fetch_or_finish(source, bundles, environment))
    };
    with_large_stack(|| read.parse2(state)).unwrap_or_else(syn::Error::into_compile_error)
}

fn fetch_or_finish(
    source: Source,
    bundles: Vec<TokenStream>,
    environment: &dyn Environment,
) -> TokenStream {
    if let Some(helper) = source.calls.get(bundles.len()) {
        let marked = bundle::write_marked(&source.marked);
        return quote!(#helper! { @fused_source #marked #({#bundles})* });
    }
    let source = Rc::new(source);
    let export = export(&source);
    let definitions = match source.marked.marker {
        Marker::Kernel => kernel(&source, environment),
        Marker::Helper => {
            compile::helper(&source).map(|lowered| item::description(&source, &lowered))
        }
    };
    let definitions = hidden(definitions.unwrap_or_else(|error| {
        let (error, description) = (error.into_compile_error(), item::description(&source, &[]));
        quote!(#error #description)
    }));
    quote!(#export #definitions)
}

fn kernel(source: &Rc<Source>, environment: &dyn Environment) -> syn::Result<TokenStream> {
    let (kernel, lowered) = compile::kernel(source)?;
    let cuda = crate::emit::cuda::source(&kernel);
    let dumped = environment.dump(&kernel.name, &|| {
        dump::forms(source, &kernel, cuda.as_deref())
    });
    dumped.map_err(|problem| syn::Error::new(source.function.sig.ident.span(), problem))?;

    let name = &source.function.sig.ident;
    let image = environment.cuda_image(&kernel.name, name.span(), cuda.as_deref());
    let cuda = cuda.unwrap_or_default();
    let (description, statics) = (
        item::description(source, &lowered),
        statics::statics(source, &kernel),
    );
    let variants = (0..kernel.variants.len()).map(|variant| format_ident!("KERNEL_{variant}"));
    Ok(quote! {
        // Makes cargo expand the kernel again when the variable changes.
        const _: ::core::option::Option<&str> = ::core::option_env!(#DUMP_VARIABLE);
        #description
        const CUDA_IMAGE: ::fused_kernel::__private::CudaImage = #image;
        #statics
        impl #name {
            #[inline]
            fn __fused_kernels() -> &'static [&'static ::fused_kernel::__private::Kernel] {
                static VARIANTS: &[&::fused_kernel::__private::Kernel] = &[#(&#variants),*];
                VARIANTS
            }

            /// The generated CUDA C. It is empty if an opaque helper has none.
            pub const CUDA_SOURCE: &'static str = #cuda;
        }
    })
}

/// The calls come before the helpers are fetched, so that a refusal causes no errors in callers.
fn declared_calls(source: &Source) -> Option<TokenStream> {
    let (name, kernel) = (&source.function.sig.ident, compile::outline(source)?);
    let calls = calls::calls(&source.function, &kernel);
    let described = described::described(&source.function, &kernel);
    Some(hidden(quote! {
        // The inherent function hides this one, once the kernel has compiled.
        trait __Refused {
            fn __fused_kernels() -> &'static [&'static ::fused_kernel::__private::Kernel] { &[] }
        }
        impl __Refused for #name {}
        #calls
        #described
    }))
}

/// Items whose names stay out of the user's scope, and out of the user's warnings.
fn hidden(items: TokenStream) -> TokenStream {
    quote! {
        #[allow(
            non_local_definitions, non_snake_case, private_interfaces, unreachable_code, unreachable_pub, unused, unsafe_op_in_unsafe_fn,
            clippy::all, clippy::nursery, clippy::pedantic, clippy::restriction,
            reason = "generated"
        )]
        const _: () = { #items };
    }
}

/// The macro that hands this function's source to its callers.
fn export(source: &Source) -> TokenStream {
    let (name, bundle) = (&source.function.sig.ident, bundle::write(source));
    // An exported macro lives at the crate's root, where its name must be unique.
    let (start, call) = (name.span().start(), Span::call_site().start());
    let place = format!(
        "{} {start:?} {call:?} {}",
        name.span().file(),
        bundle::spelling(bundle.clone())
    );
    let unique = format_ident!(
        "__fused_source_{:016x}",
        crate::content_hash(place.as_bytes()) as u64
    );
    let visibility = &source.function.vis;
    let exported =
        matches!(visibility, syn::Visibility::Public(_)).then(|| quote!(#[macro_export]));
    quote! {
        #[doc(hidden)]
        #[allow(unused_macros, non_local_definitions, clippy::crate_in_macro_def, reason = "generated")]
        #exported
        macro_rules! #unique {
            (@fused_source $($state:tt)*) => {
                ::fused_kernel::__private::resume! { $($state)* { #bundle } }
            };
        }
        #[doc(hidden)]
        #[allow(unused_imports, unreachable_pub, clippy::pedantic, clippy::nursery, clippy::restriction, reason = "generated")]
        #visibility use #unique as #name;
    }
}

/// A number type, by a path that no user's name can hide.
pub(crate) fn type_tokens(ty: Scalar) -> TokenStream {
    let name = Ident::new(ty.name(), Span::call_site());
    if ty.is_half() {
        quote!(::fused_kernel::half::#name)
    } else {
        quote!(::core::primitive::#name)
    }
}

/// The path with the types of one variant, if the function has `types(..)`.
fn with_types(path: impl quote::ToTokens, types: &[Scalar]) -> TokenStream {
    let arguments = types.iter().copied().map(type_tokens);
    if types.is_empty() {
        quote!(#path)
    } else {
        quote!(#path::<#(#arguments),*>)
    }
}
