//! The Rust items that the attributes expand to.
//!
//! A macro sees only its own item. So each marked function also exports a `macro_rules!` of its own
//! name, which hands its source to whoever asks. A function that calls helpers expands in steps:
//! it invokes the next helper's macro, which invokes [`resume`] with that helper's source added.

mod calls;
mod combine;
mod confirm;
mod cuda_entries;
mod described;
mod item;
mod plain;
mod profile;
mod statics;

use std::rc::Rc;

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::parse::{ParseStream, Parser};

use crate::cuda::CudaSource;
use crate::driver::{self, dump, dump::DUMP_VARIABLE};
use crate::ir::Scalar;
use crate::lower::type_tokens;
use crate::syntax::hygiene::regrouped;
use crate::syntax::limits::with_large_stack;
use crate::syntax::{AnnotatedItem, Marker, ParsedFn, bundle};

/// What an expansion needs from the world outside the compiler.
pub trait Environment {
    /// An expression for the GPU code of the kernel with this name and CUDA source. Its errors point `at` that.
    fn cuda_image(&self, kernel: &str, at: Span, source: Option<&CudaSource>) -> TokenStream;

    /// Offers readable forms of a kernel, to whoever wants them.
    fn dump(&self, kernel: &str, forms: &dyn Fn() -> Vec<(String, String)>) -> Result<(), String>;

    /// Whether the crate is only being checked, so that none of its code will run.
    fn is_check_only(&self) -> bool {
        false
    }
}

/// Expands an attribute.
pub fn expand(annotated: AnnotatedItem, environment: &dyn Environment) -> TokenStream {
    with_large_stack(|| match ParsedFn::parse(annotated.clone()) {
        Ok(source) => {
            let (plain, calls) = (plain::function(&source), declared_calls(&source));
            let rest = fetch_or_finish(&Rc::new(source.clone()), &[], environment);
            with_crate_path(quote!(#plain #calls #rest), &source)
        }
        Err(error) => {
            let (error, plain) = (
                error.into_compile_error(),
                plain::unprocessed(annotated.item),
            );
            quote!(#error #plain)
        }
    })
}

/// Goes on with an expansion, given the marked function and the bundles of the helpers so far. A
/// leading `32` asks for the kernel's code for a 32-bit target.
pub fn resume(state: TokenStream, environment: &dyn Environment) -> TokenStream {
    let read = |input: ParseStream| {
        let is_32_bit = input.parse::<Option<syn::LitInt>>()?.is_some();
        let (mut source, mut bundles) = (ParsedFn::parse(bundle::read_item(input)?)?, Vec::new());
        source.is_32_bit = is_32_bit;
        while !input.is_empty() {
            bundles.push(bundle::read_group(input)?);
        }
        if bundles.len() == source.calls.len() {
            let callees = bundles.iter().cloned().map(bundle::read);
            source.callees = callees.collect::<syn::Result<_>>()?;
        }
        let source = Rc::new(source);
        let rest = fetch_or_finish(&source, &bundles, environment);
        Ok(with_crate_path(rest, &source))
    };
    with_large_stack(|| read.parse2(state)).unwrap_or_else(syn::Error::into_compile_error)
}

/// Asks for the next helper's source, or compiles the function once all are there.
fn fetch_or_finish(
    source: &Rc<ParsedFn>,
    bundles: &[TokenStream],
    environment: &dyn Environment,
) -> TokenStream {
    let annotated = bundle::write_item(&source.annotated);
    let state = quote!(#annotated #({#bundles})*);
    if let Some(helper) = source.calls.get(bundles.len()) {
        return quote!(#helper! { @fused_source [::fused_kernel::__private::resume] #state });
    }
    let compiled = match source.annotated.marker {
        Marker::Kernel => kernel(source, environment),
        Marker::Helper => driver::helper(source).map(|lowered| (TokenStream::new(), lowered)),
    };
    let (code, lowered) = compiled.unwrap_or_else(|error| (error.into_compile_error(), Vec::new()));
    if source.is_32_bit {
        return quote!(const _: () = { #code };);
    }
    // A macro cannot see the target, so a kernel that uses `usize` is compiled again for a narrow one.
    let mut values = lowered.iter().flat_map(|each| &each.function.values);
    let for_32_bits = (source.annotated.marker == Marker::Kernel
        && values.any(|value| matches!(value.ty, Scalar::Usize | Scalar::Isize)))
    .then(|| {
        quote! {
            #[cfg(not(target_pointer_width = "64"))]
            ::fused_kernel::__private::resume! { 32 #state }
            #[cfg(target_pointer_width = "64")]
        }
    });
    let (export, description) = (export(source), item::description(source, &lowered));
    let description = hidden_from_clippy(description, environment);
    quote!(#export #description #for_32_bits const _: () = { #code };)
}

/// Unlike rustc, Clippy lints what macros generate. An `#[allow]` is an error in a crate that forbids
/// one of the lints, so the items are left out instead, unless Clippy is building code that will run.
fn hidden_from_clippy(items: TokenStream, environment: &dyn Environment) -> TokenStream {
    let attribute = match environment.is_check_only() {
        true => quote!(cfg(not(clippy))),
        false => quote!(cfg_attr(
            clippy,
            allow(
                clippy::all,
                clippy::nursery,
                clippy::pedantic,
                clippy::restriction,
                reason = "generated"
            )
        )),
    };
    quote!(#[#attribute] const _: () = { #items };)
}

/// Replaces `::fused_kernel` by the path that the option `crate` gives.
fn with_crate_path(tokens: TokenStream, source: &ParsedFn) -> TokenStream {
    let Some(path) = &source.options.crate_path else {
        return tokens;
    };
    let mut output = Vec::new();
    for token in tokens {
        match token {
            TokenTree::Ident(name) if name == "fused_kernel" && starts_absolute_path(&output) => {
                output.truncate(output.len() - 2);
                output.extend(quote!(#path));
            }
            TokenTree::Group(group) => output.push(regrouped(
                &group,
                group.delimiter(),
                with_crate_path(group.stream(), source),
            )),
            other => output.push(other),
        }
    }
    output.into_iter().collect()
}

/// Whether the tokens end in a `::` that follows no other segment of a path.
fn starts_absolute_path(tokens: &[TokenTree]) -> bool {
    let [rest @ .., TokenTree::Punct(first), TokenTree::Punct(second)] = tokens else {
        return false;
    };
    let keywords = ["impl", "use", "as", "for", "mut", "static", "const"];
    let is_segment = matches!(rest, [.., TokenTree::Ident(word)] if keywords.iter().all(|keyword| word != keyword));
    [first.as_char(), second.as_char()] == [':', ':'] && !is_segment
}

/// The name with the macro's own context. rustc's lints skip what a macro of another crate
/// generates, so the expansion need not allow them.
fn generated(name: &Ident) -> Ident {
    let mut name = name.clone();
    name.set_span(name.span().resolved_at(Span::call_site()));
    name
}

/// The function's visibility, with the macro's own context.
fn visibility(source: &ParsedFn) -> TokenStream {
    match &source.function.vis {
        syn::Visibility::Public(_) => quote!(pub),
        syn::Visibility::Restricted(syn::VisRestricted { in_token, path, .. }) => {
            quote!(pub(#in_token #path))
        }
        _ => TokenStream::new(),
    }
}

fn kernel(
    source: &Rc<ParsedFn>,
    environment: &dyn Environment,
) -> syn::Result<(TokenStream, Vec<crate::lower::Lowered>)> {
    let (kernel, lowered) = driver::kernel(source)?;
    let cuda = CudaSource::of(&kernel);
    let dumped = environment.dump(&kernel.name, &|| {
        dump::forms(source, &kernel, cuda.as_ref())
    });
    dumped.map_err(|problem| syn::Error::new(source.function.sig.ident.span(), problem))?;

    let name = &source.function.sig.ident;
    let image = environment.cuda_image(&kernel.name, name.span(), cuda.as_ref());
    let cuda = cuda.map(|source| source.text).unwrap_or_default();
    let statics = statics::statics(source, &kernel);
    let variants = (0..kernel.variants.len()).map(|variant| format_ident!("KERNEL_{variant}"));
    let code = quote! {
        // Makes cargo expand the kernel again when the variable changes.
        const _: ::core::option::Option<&str> = ::core::option_env!(#DUMP_VARIABLE);
        const CUDA_IMAGE: ::fused_kernel::__private::CudaImage = #image;
        #statics
        impl #name {
            #[inline]
            fn __fused_kernels() -> &'static [&'static ::fused_kernel::__private::Kernel] {
                static VARIANTS: &[&::fused_kernel::__private::Kernel] = &[#(&#variants),*];
                VARIANTS
            }

            #[inline]
            fn __fused_variant(position: usize) -> &'static ::fused_kernel::__private::Kernel {
                Self::__fused_kernels()[position]
            }
        }
    };
    let code = hidden_from_clippy(code, environment);
    let source = quote! {
        /// The generated CUDA C. It is empty if an opaque helper has none.
        pub const CUDA_SOURCE: &'static str = #cuda;
    };
    Ok((quote!(#code impl #name { #source }), lowered))
}

/// The calls come before the helpers are fetched, so that a refusal causes no errors in callers.
fn declared_calls(source: &ParsedFn) -> Option<TokenStream> {
    let (name, kernel) = (&source.function.sig.ident, driver::outline(source)?);
    let calls = calls::calls(&source.function, &kernel);
    let described = described::described(&source.function, &kernel);
    Some(
        quote! { #[allow(clippy::impl_trait_in_params, clippy::too_many_arguments, reason = "generated")] const _: () = {
            // The inherent functions hide these, once the kernel has compiled.
            trait __Refused {
                fn __fused_kernels() -> &'static [&'static ::fused_kernel::__private::Kernel] { &[] }
                fn __fused_variant(_: usize) -> &'static ::fused_kernel::__private::Kernel { ::core::unreachable!() }
            }
            impl __Refused for #name {}
            #calls
            #described
        }; },
    )
}

/// The macro that hands this function's source to its callers.
fn export(source: &ParsedFn) -> TokenStream {
    let (name, bundle) = (generated(&source.function.sig.ident), bundle::write(source));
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
    let visibility = visibility(source);
    let exported = matches!(source.function.vis, syn::Visibility::Public(_))
        .then(|| quote!(#[allow(non_local_definitions, reason = "generated")] #[macro_export]));
    quote! {
        #[doc(hidden)]
        #exported
        macro_rules! #unique {
            (@fused_source [$($resume:tt)*] $($state:tt)*) => {
                $($resume)*! { $($state)* { #bundle } }
            };
        }
        #[doc(hidden)]
        #visibility use #unique as #name;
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

/// The variant of the runtime's enum `ty` that has the name of this variant of the compiler's.
fn mirrored(ty: &str, variant: impl std::fmt::Debug) -> TokenStream {
    let [ty, variant] = [ty, &format!("{variant:?}")].map(|name| format_ident!("{name}"));
    quote!(::fused_kernel::__private::#ty::#variant)
}

/// A variable for each value that the function returns, and the pattern that binds them.
fn result_pattern(source: &ParsedFn) -> (Vec<Ident>, TokenStream) {
    let count = match &source.function.sig.output {
        syn::ReturnType::Type(_, ty) => tuple_len(ty),
        syn::ReturnType::Default => Some(0),
    };
    let results = Vec::from_iter((0..count.unwrap_or(1)).map(|at| format_ident!("__result{at}")));
    let pattern = count.map_or(quote!(#(#results)*), |_| quote!((#(#results,)*)));
    (results, pattern)
}

fn tuple_len(ty: &syn::Type) -> Option<usize> {
    match ty {
        syn::Type::Paren(inner) => tuple_len(&inner.elem),
        syn::Type::Group(inner) => tuple_len(&inner.elem),
        syn::Type::Tuple(tuple) => Some(tuple.elems.len()),
        _ => None,
    }
}
