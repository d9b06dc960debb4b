//! Code that makes rustc confirm what lowering assumed about names. None of it runs.

pub(super) mod identities;

use std::collections::BTreeSet;

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};

use syn::visit::Visit;

use super::{generated, plain};
use crate::lower::{Assumption, Lowered};
use crate::syntax::hygiene::regrouped;
use crate::syntax::{ParsedFn, generics};

pub(super) fn assumptions(source: &ParsedFn, lowered: &[Lowered]) -> TokenStream {
    let support = quote!(::fused_kernel::__private::support);
    let (mut seen, mut statements, mut methods) = (BTreeSet::new(), Vec::new(), Vec::new());
    let is_generic = generics::is_generic(&source.function.sig);
    for assumption in lowered.iter().flat_map(|each| &each.assumptions) {
        // Unrolling and `types(..)` repeat each assumption.
        if !seen.insert(format!("{assumption:?}")) {
            continue;
        }
        match assumption {
            Assumption::Prelude(name) => statements.push(is_prelude(name)),
            Assumption::Variable(name) => {
                let name = generated(name);
                statements.push(quote!({ let #name = #support::probe::ConstantsInKernelPatternsStartWithACapital; }));
            }
            Assumption::Hygiene([first, second], same) => {
                let message = format!(
                    "macros give `{first}` two meanings, which a kernel cannot tell apart; rename one"
                );
                let failure = quote_spanned!(second.span()=> ::core::panic!(#message));
                statements.push(quote! {
                    const _: () = { let #first = false; let _ = #first; let #second = true; if (#first == #second) != #same { #failure } };
                });
            }
            Assumption::TraitMethod(name) => {
                let warning = Ident::new("not_in_std", name.span());
                statements.push(quote!(#support::probe::#warning();));
            }
            Assumption::NotHidden(name, module, position) => {
                let hidden = super::item::listed_by_id(*module, quote!(HIDDEN));
                let message = format!(
                    "Rust takes the `{name}` of an unmarked `impl` here, but the kernel would take a marked trait's; move that `impl` into the type's `#[fused] mod`"
                );
                let failure = quote_spanned!(name.span()=> ::core::panic!(#message));
                statements.push(quote!(const _: () = if #hidden[#position] { #failure };));
            }
            // A value of a generic type has the methods of its bounds, which the probe would warn of.
            Assumption::StdMethod(_)
                if is_generic || !has_references(source.annotated.item.clone()) => {}
            Assumption::StdMethod(name)
            | Assumption::InherentMethod(name, ..)
            | Assumption::TraitInScope(name, ..) => methods.push((name, assumption)),
        }
    }
    let function = &source.function;
    let probes = (!methods.is_empty()).then(|| {
        let mut body = with_probes(function.block.to_token_stream(), &methods);
        // These probes only read their receivers, so a variable may not need its `mut`.
        if methods.iter().any(|(_, assumption)| !matches!(assumption, Assumption::StdMethod(_))) {
            body = quote!({ #![allow(unused, reason = "generated")] #body });
        }
        let copy = plain::copy(source, &source.options.variants()[0], &body, |header| header);
        // Clippy would report the body's faults twice.
        quote! {
            #[cfg(not(clippy))]
            const _: () = { use #support::probe::{Probed as _, Receiver as _, Single as _, Warning as _}; #copy };
        }
    });
    let lints = plain::lint_levels(function);
    let fetched = std::iter::zip(&source.wanted.paths, source.namespace.fetched());
    let fetched = fetched.chain(
        source
            .recognised
            .iter()
            .map(|(path, marked)| (path, marked.clone())),
    );
    let fetched = fetched.filter_map(|(path, marked)| identities::fetched(path, &marked));
    let bounds = identities::num_traits(&function.sig.generics);
    let complex = (!source.options.opaque && !lowered.is_empty())
        .then(|| identities::complex(&source.namespace, |found| found.visit_item_fn(function)));
    quote!(#(#lints)* fn __confirm() { #(#statements)* #complex } #probes #(#fetched)* #bounds)
}

/// A statement that compiles only if this bare name is the prelude's function.
pub(super) fn is_prelude(name: &Ident) -> TokenStream {
    quote_spanned!(name.span()=>
        ::fused_kernel::__private::support::is_prelude((#name, ::fused_kernel::prelude::#name::<f32>));
    )
}

/// The method that `#[fused]` adds to the trait with this name, which can be called only where that is in scope.
pub(super) fn scope_witness(name: &str, span: Span) -> Ident {
    Ident::new(&format!("__fused_trait_{}", name.to_lowercase()), span)
}

/// Whether anything in the function could make a reference to a number.
fn has_references(tokens: TokenStream) -> bool {
    let sources = "ref iter get first last filter as_ref row";
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => has_references(group.stream()),
        TokenTree::Ident(word) => sources.split(' ').any(|source| word == source),
        TokenTree::Punct(punct) => punct.as_char() == '&',
        TokenTree::Literal(_) => false,
    })
}

/// The tokens with a probe before each call of these methods. The runtime's `probe` module explains it.
fn with_probes(tokens: TokenStream, methods: &[(&Ident, &Assumption)]) -> TokenStream {
    let (tokens, mut output) = (Vec::from_iter(tokens), TokenStream::new());
    for (at, token) in tokens.iter().enumerate() {
        match &tokens[at..] {
            [TokenTree::Group(group), ..] => {
                let inner = with_probes(group.stream(), methods);
                output.extend([regrouped(group, group.delimiter(), inner)]);
                continue;
            }
            [TokenTree::Ident(name), TokenTree::Group(args), ..] => {
                let is_here =
                    |method: &Ident| method == name && method.span().start() == name.span().start();
                for (_, assumption) in methods.iter().filter(|(method, _)| is_here(method)) {
                    output.extend(match assumption {
                        Assumption::InherentMethod(_, borrows, count) => {
                            Some(inherent_probe(name, *borrows, *count))
                        }
                        Assumption::TraitInScope(_, borrows, of) => {
                            let (inspect, witness) =
                                (inspection(*borrows), scope_witness(of, name.span()));
                            Some(quote!(#inspect(|__receiver| __receiver.#witness()).))
                        }
                        _ => can_repeat(args).then(|| probe(name, args)),
                    });
                }
            }
            _ => {}
        }
        output.extend([token.clone()]);
    }
    output
}

/// Whether the arguments are plain arithmetic, which compiles a second time inside a closure.
fn can_repeat(args: &Group) -> bool {
    let mut after_word = false;
    args.stream().into_iter().all(|token| {
        let is_call = std::mem::replace(&mut after_word, matches!(token, TokenTree::Ident(_)));
        match token {
            TokenTree::Group(group) => {
                !matches!(
                    (group.delimiter(), is_call),
                    (Delimiter::Brace, _) | (Delimiter::Parenthesis, true)
                ) && can_repeat(&group)
            }
            TokenTree::Punct(punct) => !"<|!".contains(punct.as_char()),
            TokenTree::Ident(word) => !["return", "break", "continue"]
                .iter()
                .any(|jump| word == jump),
            TokenTree::Literal(_) => true,
        }
    })
}

/// The method of the runtime's `Receiver` that goes before a call of one that borrows `self`, or not.
fn inspection(borrows: bool) -> TokenStream {
    if borrows {
        quote!(__fused_lend)
    } else {
        quote!(__fused_give)
    }
}

/// A trait's method can win over an inherent one only if it takes `self` in the other way. So this calls
/// the method in that way, with a trait in scope that has it for every type: a rival's is ambiguous with that.
fn inherent_probe(method: &Ident, borrows: bool, arguments: usize) -> TokenStream {
    let (name, units) = (generated(method), vec![quote!(()); arguments]);
    let (inspect, args) = (inspection(borrows), vec![quote!(loop {}); arguments]);
    let reference = (!borrows).then(|| quote!(&));
    quote! {
        #inspect(|__receiver| {
            trait TheKernelCallsTheMarkedMethod: ::core::marker::Sized { fn #name(self, #(_: #units),*) {} }
            impl<__T> TheKernelCallsTheMarkedMethod for __T {}
            let _ = (#reference __receiver).#method(#(#args),*);
        }).
    }
}

fn probe(method: &Ident, args: &Group) -> TokenStream {
    let is_comma =
        |token: &TokenTree| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ',');
    let tokens = Vec::from_iter(args.stream());
    let params = tokens
        .split(is_comma)
        .filter(|arg| !arg.is_empty())
        .map(|_| quote!(_: impl ::core::marker::Sized));
    let (name, verdict) = (generated(method), Ident::new("hides_std", method.span()));
    let probe = quote!(::fused_kernel::__private::support::probe);
    let [receiver, result] =
        ["__receiver", "__result"].map(|name| Ident::new(name, Span::mixed_site()));
    quote! {
        __fused_probe(|#receiver| {
            trait __Probe { fn #name(&self, #(#params),*) -> #probe::Unclaimed { #probe::Unclaimed } }
            impl<T: #probe::Number> __Probe for &T {}
            impl<T: #probe::Number> __Probe for &mut T {}
            let #receiver = #probe::Reference(#receiver).single();
            let #result = #receiver.#name #args;
            #probe::Call(#receiver, #result).#verdict();
        }).
    }
}
