//! A function and all that it calls, as tokens that one macro can hand to another.
//!
//! A bundle is a list of entries, callees first, each `marker (options) {function} [callees]`, where
//! the callees are positions in the list. A helper that is reached twice is listed once.

use std::collections::HashMap;
use std::rc::Rc;

use proc_macro2::{Delimiter, Literal, TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};

use super::{AnnotatedItem, Marker, ParsedFn};

pub(crate) fn write(root: &ParsedFn) -> TokenStream {
    let mut writer = Writer::default();
    writer.add(root);
    writer.tokens
}

#[derive(Default)]
struct Writer {
    tokens: TokenStream,
    /// The position of each entry, by its text.
    positions: HashMap<String, usize>,
    /// The position of each function that has been added. Two copies of one function share an entry.
    visited: HashMap<*const ParsedFn, usize>,
}

impl Writer {
    fn add(&mut self, function: &ParsedFn) -> usize {
        if let Some(position) = self.visited.get(&std::ptr::from_ref(function)) {
            return *position;
        }
        let item = write_item(&function.annotated);
        let callees = function.callees.iter().map(|callee| self.add(callee));
        let callees = callees.map(Literal::usize_unsuffixed);
        let (entry, next) = (quote!(#item [#(#callees)*]), self.positions.len());
        let position = *self
            .positions
            .entry(spelling(entry.clone()))
            .or_insert(next);
        self.tokens.extend((position == next).then_some(entry));
        self.visited.insert(function, position);
        position
    }
}

pub(crate) fn write_item(annotated: &AnnotatedItem) -> TokenStream {
    let (options, item) = (&annotated.options, &annotated.item);
    match annotated.marker {
        Marker::Kernel => quote!(kernel (#options) {#item}),
        Marker::Helper => quote!(helper (#options) {#item}),
    }
}

pub(crate) fn read_item(input: ParseStream) -> syn::Result<AnnotatedItem> {
    let is_kernel = input.parse::<syn::Ident>()? == "kernel";
    Ok(AnnotatedItem {
        marker: [Marker::Helper, Marker::Kernel][usize::from(is_kernel)],
        options: read_group(input)?,
        item: read_group(input)?,
    })
}

pub(crate) fn read_group(input: ParseStream) -> syn::Result<TokenStream> {
    Ok(input.parse::<proc_macro2::Group>()?.stream())
}

pub(crate) fn read(tokens: TokenStream) -> syn::Result<Rc<ParsedFn>> {
    let entries = |input: ParseStream| {
        let mut functions: Vec<Rc<ParsedFn>> = Vec::new();
        let malformed = || input.error("malformed helper");
        while !input.is_empty() {
            let mut function = ParsedFn::parse(read_item(input)?)?;
            for position in read_group(input)? {
                let callee = functions.get(position.to_string().parse().unwrap_or(usize::MAX));
                function.callees.push(callee.ok_or_else(malformed)?.clone());
            }
            functions.push(Rc::new(function));
        }
        functions.pop().ok_or_else(malformed)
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
