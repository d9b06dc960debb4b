//! The Rust items that the attributes expand to.
//!
//! A macro sees only its own item. So each marked item also exports a `macro_rules!` of its own
//! name, which hands its source to whoever asks. An item that names others expands in steps:
//! it invokes the next one's macro, which invokes [`resume`] with that one's source added.

mod calls;
mod combine;
mod confirm;
mod cuda_entries;
mod described;
mod fetch;
mod instances;
mod item;
mod marked;
mod plain;
mod profile;
mod refusal;
mod statics;
mod wait_list;

use std::rc::Rc;

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::parse::{ParseStream, Parser};

pub use self::fetch::unfetched;
use self::fetch::{Fetch, export, state};
use self::instances::{const_arguments, in_instance, instance_path};
use crate::cuda::CudaSource;
use crate::driver::{self, dump, dump::DUMP_VARIABLE};
use crate::ir::Scalar;
use crate::lower::type_tokens;
use crate::syntax::hygiene::regrouped;
use crate::syntax::limits::with_large_stack;
use crate::syntax::path::is_capitalised;
use crate::syntax::{AnnotatedItem, Marked, Marker, Module, Options, ParsedFn, bundle, last_name};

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
    with_large_stack(|| {
        let id = fetch::unique_id(TokenStream::new());
        if annotated.marker == Marker::Item {
            return marked::expand(id, annotated, environment);
        }
        match ParsedFn::parse(annotated.clone()) {
            Ok(source) => {
                let (plain, root) = (plain::function(&source), source.options.crate_path.clone());
                let rest = fetch_or_finish(id, source, &[], environment);
                let rest = rest.unwrap_or_else(syn::Error::into_compile_error);
                with_crate_path(quote!(#plain #rest), root.as_ref())
            }
            Err(error) => {
                let is_kernel = annotated.marker == Marker::Kernel;
                let refusal = refusal::refuse_item(id, &annotated, is_kernel, error);
                let plain = plain::unprocessed(annotated.item);
                quote!(#refusal #plain)
            }
        }
    })
}

/// Goes on with an expansion, given the marked item and the bundles of those that it has fetched so
/// far. They follow the item's id in brackets, or a `32` that asks for a kernel's code for a 32-bit target.
pub fn resume(state: TokenStream, environment: &dyn Environment) -> TokenStream {
    let read = |input: ParseStream| {
        let is_32_bit = input.parse::<Option<syn::LitInt>>()?.is_some();
        let id = match is_32_bit {
            true => 0,
            false => syn::parse2::<syn::LitInt>(bundle::read_group(input)?)?.base10_parse()?,
        };
        let (annotated, mut bundles) = (bundle::read_item(input)?, Vec::new());
        while !input.is_empty() {
            bundles.push(bundle::read_group(input)?);
        }
        let root = Options::crate_path(&annotated.options);
        let arrived = (!is_32_bit).then(|| fetch::arrived(id, bundles.len()));
        let rest = match annotated.marker {
            Marker::Item => Module::parse(annotated, 0)
                .and_then(|module| marked::fetch_or_finish(id, module, &bundles, environment)),
            _ => ParsedFn::parse(annotated).and_then(|source| {
                fetch_or_finish(
                    id,
                    ParsedFn {
                        is_32_bit,
                        ..source
                    },
                    &bundles,
                    environment,
                )
            }),
        };
        let rest = rest.unwrap_or_else(syn::Error::into_compile_error);
        Ok(with_crate_path(quote!(#arrived #rest), root.as_ref()))
    };
    with_large_stack(|| read.parse2(state)).unwrap_or_else(syn::Error::into_compile_error)
}

/// Asks for the next item's source, or compiles the function once all are there.
fn fetch_or_finish(
    id: u64,
    mut source: ParsedFn,
    bundles: &[TokenStream],
    environment: &dyn Environment,
) -> syn::Result<TokenStream> {
    let (count, in_signature) = (bundles.len(), source.wanted.in_signature);
    let has_signature = count == in_signature && !source.is_32_bit;
    if has_signature || count >= source.wanted.paths.len() {
        source.link(&bundle::read(bundles)?);
    }
    let source = Rc::new(source);
    let (annotated, name) = (&source.annotated, &source.function.sig.ident);
    let is_kernel = annotated.marker == Marker::Kernel;
    let declared = match (has_signature && is_kernel).then(|| declaration(&source)) {
        Some(Err(error)) => return Ok(refusal::refuse_item(id, annotated, true, error)),
        declared => declared.transpose()?,
    };
    let rest = match source.wanted.paths.get(count) {
        Some(path) => {
            wait_list::insert([name], id, Some(&last_name(path)));
            let fetch = Fetch {
                id,
                annotated,
                bundles,
                path,
                is_function: count >= in_signature && !is_capitalised(&last_name(path)),
                may_be_trait: source.wanted.possible_traits.contains(&count),
                lacks_type: is_kernel && count < in_signature,
            };
            fetch.tokens()
        }
        None => {
            wait_list::remove([name]);
            finish(&source, &state(annotated, bundles), environment)
                .unwrap_or_else(|error| refusal::refuse_item(id, annotated, false, error))
        }
    };
    Ok(quote!(#declared #rest))
}

fn finish(
    source: &Rc<ParsedFn>,
    state: &TokenStream,
    environment: &dyn Environment,
) -> syn::Result<TokenStream> {
    let instance = |source: Rc<ParsedFn>| {
        let (code, lowered) = kernel(&source, environment)?;
        Ok((in_instance(&source, &code), lowered))
    };
    let compiled = match source.annotated.marker {
        Marker::Kernel => (source.instances().into_iter().map(instance))
            .collect::<syn::Result<(TokenStream, Vec<_>)>>()
            .map(|(code, lowered)| (code, Vec::from_iter(lowered.into_iter().flatten()))),
        _ => driver::helper(source).map(|lowered| (TokenStream::new(), lowered)),
    };
    let (code, lowered) = compiled?;
    if source.is_32_bit {
        return Ok(quote!(const _: () = { #code };));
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
    let (function, bundle) = (
        &source.function,
        bundle::write(&Marked::Function(source.clone())),
    );
    let place = bundle::spelling(bundle.clone());
    let export = export(
        &function.sig.ident,
        &function.vis,
        &bundle,
        &place,
        &fetch::allowance(&place),
    );
    let description = item::description(source, &lowered);
    let description = hidden_from_clippy(description, environment);
    Ok(quote!(#export #description #for_32_bits const _: () = { #code };))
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
fn with_crate_path(tokens: TokenStream, root: Option<&syn::Path>) -> TokenStream {
    let Some(path) = root else {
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
                with_crate_path(group.stream(), root),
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
    generated_visibility(&source.function.vis)
}

fn generated_visibility(written: &syn::Visibility) -> TokenStream {
    match written {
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
    let suffix: String = source
        .instance
        .iter()
        .map(|value| format!("_{value}"))
        .collect();
    let dumped = environment.dump(&format!("{}{suffix}", kernel.name), &|| {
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
    let source = quote!(impl #name { const __FUSED_CUDA_SOURCE: &'static str = #cuda; });
    Ok((quote!(#code #source), lowered))
}

/// A kernel's type and calls. They come as soon as the signature can be read, so that a refusal of the body
/// causes no errors in callers.
fn declaration(source: &Rc<ParsedFn>) -> syn::Result<TokenStream> {
    let calls = |each: Rc<ParsedFn>| Ok(in_instance(&each, &declared_calls(&each)?));
    let calls: TokenStream = source
        .instances()
        .into_iter()
        .map(calls)
        .collect::<syn::Result<_>>()?;
    let own_type = plain::own_type(source);
    Ok(quote!(#own_type #calls))
}

fn declared_calls(source: &ParsedFn) -> syn::Result<TokenStream> {
    let (name, kernel) = (&source.function.sig.ident, driver::outline(source)?);
    let calls = calls::calls(source, &kernel);
    let described = described::described(&source.function, &kernel);
    Ok(
        quote! { #[allow(clippy::impl_trait_in_params, clippy::too_many_arguments, reason = "generated")] const _: () = {
            // The inherent functions hide these, once the kernel has compiled.
            trait __Refused {
                const __FUSED_CUDA_SOURCE: &'static str = "";
                fn __fused_kernels() -> &'static [&'static ::fused_kernel::__private::Kernel] { &[] }
                fn __fused_variant(_: usize) -> &'static ::fused_kernel::__private::Kernel { ::core::unreachable!() }
            }
            impl __Refused for #name {}
            impl #name {
                /// The generated CUDA C. It is empty if an opaque helper has none.
                pub const CUDA_SOURCE: &'static str = Self::__FUSED_CUDA_SOURCE;
            }
            #calls
            #described
        }; },
    )
}

/// The variant of the runtime's enum `ty` that has the name of this variant of the compiler's.
fn mirrored(ty: &str, variant: impl std::fmt::Debug) -> TokenStream {
    let [ty, variant] = [ty, &format!("{variant:?}")].map(|name| format_ident!("{name}"));
    quote!(::fused_kernel::__private::#ty::#variant)
}

/// A variable for each value that the function returns, and the pattern that binds them.
fn result_pattern(source: &ParsedFn) -> (Vec<Ident>, TokenStream) {
    let count = crate::lower::returned_tuple_len(source);
    let results = Vec::from_iter((0..count.unwrap_or(1)).map(|at| format_ident!("__result{at}")));
    let pattern = count.map_or(quote!(#(#results)*), |_| quote!((#(#results,)*)));
    (results, pattern)
}
