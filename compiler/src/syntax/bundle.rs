//! A function and all that it calls, as tokens that one macro can hand to another.
//!
//! A bundle is a list of entries, callees first, each `marker (options) {function} [callees]`, where
//! the callees are positions in the list. A helper that is reached twice is listed once.

use std::rc::Rc;

use proc_macro2::{Delimiter, Literal, TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};

use super::{AnnotatedItem, Marker, ParsedFn};

pub(crate) fn write(root: &ParsedFn) -> TokenStream {
    let mut writer = Writer::default();
    writer.add(root);
    writer
        .entries
        .into_iter()
        .map(|(_, tokens)| tokens)
        .collect()
}

#[derive(Default)]
struct Writer {
    entries: Vec<(String, TokenStream)>,
    visited: Vec<(*const ParsedFn, usize)>,
}

impl Writer {
    fn add(&mut self, source: &ParsedFn) -> usize {
        if let Some((_, position)) = self
            .visited
            .iter()
            .find(|(seen, _)| std::ptr::eq(*seen, source))
        {
            return *position;
        }
        let callees: Vec<_> = source
            .callees
            .iter()
            .map(|callee| self.add(callee))
            .collect();
        let callees = callees.into_iter().map(Literal::usize_unsuffixed);
        let marked = write_marked(&source.marked);
        let tokens = quote!(#marked [#(#callees)*]);
        let text = spelling(tokens.clone());
        let position = self.entries.iter().position(|(known, _)| *known == text);
        let position = position.unwrap_or_else(|| {
            self.entries.push((text, tokens));
            self.entries.len() - 1
        });
        self.visited.push((source, position));
        position
    }
}

pub(crate) fn write_marked(
    AnnotatedItem {
        marker,
        options,
        item,
    }: &AnnotatedItem,
) -> TokenStream {
    match marker {
        Marker::Kernel => quote!(kernel (#options) {#item}),
        Marker::Helper => quote!(helper (#options) {#item}),
    }
}

pub(crate) fn read_marked(input: ParseStream) -> syn::Result<AnnotatedItem> {
    let marker: syn::Ident = input.parse()?;
    Ok(AnnotatedItem {
        marker: if marker == "kernel" {
            Marker::Kernel
        } else {
            Marker::Helper
        },
        options: read_group(input)?,
        item: read_group(input)?,
    })
}

pub(crate) fn read_group(input: ParseStream) -> syn::Result<TokenStream> {
    Ok(input.parse::<proc_macro2::Group>()?.stream())
}

pub(crate) fn read(tokens: TokenStream) -> syn::Result<Rc<ParsedFn>> {
    let entries = |input: ParseStream| {
        let mut sources: Vec<Rc<ParsedFn>> = Vec::new();
        while !input.is_empty() {
            let mut source = ParsedFn::parse(read_marked(input)?)?;
            for position in read_group(input)? {
                let callee = position
                    .to_string()
                    .parse()
                    .ok()
                    .and_then(|at: usize| sources.get(at));
                source.callees.push(
                    callee
                        .ok_or_else(|| input.error("malformed helper"))?
                        .clone(),
                );
            }
            sources.push(Rc::new(source));
        }
        sources.pop().ok_or_else(|| input.error("malformed helper"))
    };
    entries.parse2(tokens)
}

/// The tokens as text. Unlike `to_string`, it is the same in a macro and in a build script.
pub(crate) fn spelling(tokens: TokenStream) -> String {
    let mut text = String::new();
    for token in tokens {
        match token {
            TokenTree::Group(group) => {
                let (open, close) = match group.delimiter() {
                    Delimiter::Brace => ('{', '}'),
                    Delimiter::Bracket => ('[', ']'),
                    Delimiter::Parenthesis | Delimiter::None => ('(', ')'),
                };
                text += &format!("{open}{}{close}", spelling(group.stream()));
            }
            other => text += &format!("{other} "),
        }
    }
    text
}
