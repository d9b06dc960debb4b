//! Code that makes rustc confirm what lowering assumed about names. None of it runs.

pub(super) mod built_ins;
pub(super) mod claims;
pub(super) mod identities;

use std::collections::BTreeSet;

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};

use super::{generated, plain};
use crate::lower::{Assumption, Lowered, scope_claims};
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
            Assumption::Marked(claim) => statements.push(claims::statement(claim)),
            // A value of a generic type has the methods of its bounds, which the probe would warn of.
            Assumption::StdMethod(_)
                if is_generic || !generics::has_references(source.annotated.item.clone()) => {}
            Assumption::StdMethod(name) => methods.push(name),
        }
    }
    let function = &source.function;
    let probes = (!methods.is_empty()).then(|| {
        let body = with_probes(function.block.to_token_stream(), &methods);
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
    let bounds = identities::num_traits(&function.sig.generics, &source.namespace);
    let item = [syn::Item::Fn(function.clone())];
    let built_ins = (!source.options.opaque)
        .then(|| built_ins::statements(&source.namespace, source.options.generic_names(), &item));
    if source.is_generic_helper() {
        statements.extend(
            scope_claims(&source.namespace, &item)
                .iter()
                .map(claims::statement),
        );
    }
    let names = claims::names();
    quote!(#(#lints)* fn __confirm() { #names #(#statements)* #built_ins #(#fetched)* } #probes #bounds)
}

/// A statement that compiles only if this bare name is the prelude's function.
pub(super) fn is_prelude(name: &Ident) -> TokenStream {
    quote_spanned!(name.span()=>
        ::fused_kernel::__private::support::is_prelude((#name, ::fused_kernel::prelude::#name::<f32>));
    )
}

/// The tokens with a probe before each call of these methods. The runtime's `probe` module explains it.
fn with_probes(tokens: TokenStream, methods: &[&Ident]) -> TokenStream {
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
                if methods.iter().copied().any(is_here) && can_repeat(args) {
                    output.extend(probe(name, args));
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
