//! A marked item and all that it names, as tokens that one macro can hand to another.
//!
//! A bundle is a list of entries, and ends with that of the item itself. Each entry lists what it has
//! fetched, by positions of earlier entries. Whatever is reached twice is listed once.
//!
//! ```text
//! item (options) {module} id [fetched]
//! member position [module]
//! helper (options) {function} [fetched]
//! ```

use std::collections::HashMap;
use std::rc::Rc;

use proc_macro2::{Delimiter, Literal, TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};

use super::{AnnotatedItem, ItemRef, Marked, Marker, Module, ParsedFn};

pub(crate) fn write(root: &Marked) -> TokenStream {
    let mut writer = Writer::default();
    writer.add(root);
    writer.tokens
}

/// The bundle of each item of a module, by position. They differ only in their last entry.
pub(crate) fn write_members(module: &Rc<Module>) -> impl Fn(usize) -> TokenStream {
    let mut writer = Writer::default();
    let module = writer.add_module(module);
    move |position| {
        let (shared, member) = (&writer.tokens, member_entry(position, &module));
        quote!(#shared #member)
    }
}

fn member_entry(position: usize, module: &Literal) -> TokenStream {
    let position = Literal::usize_unsuffixed(position);
    quote!(member #position [#module])
}

#[derive(Default)]
struct Writer {
    tokens: TokenStream,
    /// The position of each entry, by its text.
    positions: HashMap<String, usize>,
    /// The position of each function that has been added. Two copies of one function share an entry.
    functions: HashMap<*const ParsedFn, Literal>,
    /// The position of each module that has been added, by its id.
    modules: HashMap<u64, Literal>,
}

impl Writer {
    fn add(&mut self, marked: &Marked) -> Literal {
        let function = match marked {
            Marked::Function(function) => function,
            Marked::Item(member) => {
                let module = self.add_module(&member.module);
                return self.add_entry(member_entry(member.position, &module));
            }
        };
        if let Some(position) = self.functions.get(&Rc::as_ptr(function)) {
            return position.clone();
        }
        let item = write_item(&function.annotated);
        let fetched = self.add_all(&function.namespace.fetched());
        let position = self.add_entry(quote!(#item #fetched));
        self.functions
            .insert(Rc::as_ptr(function), position.clone());
        position
    }

    fn add_module(&mut self, module: &Module) -> Literal {
        if let Some(position) = self.modules.get(&module.id) {
            return position.clone();
        }
        let (item, id) = (write_item(&module.annotated), module.id);
        let fetched = self.add_all(&module.fetched);
        let position = self.add_entry(quote!(#item #id #fetched));
        self.modules.insert(id, position.clone());
        position
    }

    fn add_all(&mut self, fetched: &[Marked]) -> TokenStream {
        let positions = fetched.iter().map(|each| self.add(each));
        quote!([#(#positions)*])
    }

    fn add_entry(&mut self, entry: TokenStream) -> Literal {
        let next = self.positions.len();
        let position = *self
            .positions
            .entry(spelling(entry.clone()))
            .or_insert(next);
        self.tokens.extend((position == next).then_some(entry));
        Literal::usize_unsuffixed(position)
    }
}

pub(crate) fn write_item(annotated: &AnnotatedItem) -> TokenStream {
    let (options, item) = (&annotated.options, &annotated.item);
    match annotated.marker {
        Marker::Kernel => quote!(kernel (#options) {#item}),
        Marker::Helper => quote!(helper (#options) {#item}),
        Marker::Item => quote!(item (#options) {#item}),
    }
}

pub(crate) fn read_item(input: ParseStream) -> syn::Result<AnnotatedItem> {
    let marker = match &*input.parse::<syn::Ident>()?.to_string() {
        "kernel" => Marker::Kernel,
        "helper" => Marker::Helper,
        _ => Marker::Item,
    };
    Ok(AnnotatedItem {
        marker,
        options: read_group(input)?,
        item: read_group(input)?,
    })
}

pub(crate) fn read_group(input: ParseStream) -> syn::Result<TokenStream> {
    Ok(input.parse::<proc_macro2::Group>()?.stream())
}

/// The item of each bundle. A module that several of them carry is parsed once.
pub(crate) fn read(bundles: &[TokenStream]) -> syn::Result<Vec<Marked>> {
    let mut modules = HashMap::new();
    let read = |tokens: &TokenStream| {
        (|input: ParseStream| read_entries(input, &mut modules)).parse2(tokens.clone())
    };
    bundles.iter().map(read).collect()
}

fn read_entries(input: ParseStream, modules: &mut HashMap<u64, Rc<Module>>) -> syn::Result<Marked> {
    syn::custom_keyword!(member);
    // A module's entry stands here as its first item.
    let mut entries: Vec<Marked> = Vec::new();
    let malformed = || input.error("malformed helper");
    while !input.is_empty() {
        let is_member = input.parse::<Option<member>>()?.is_some();
        let annotated = (!is_member).then(|| read_item(input)).transpose()?;
        let number = input.parse::<Option<syn::LitInt>>()?;
        let number: u64 = number.map_or(Ok(0), |number| number.base10_parse())?;
        let earlier = |position: TokenTree| {
            let entry = entries.get(position.to_string().parse().unwrap_or(usize::MAX));
            entry.cloned().ok_or_else(malformed)
        };
        let fetched = read_group(input)?.into_iter().map(earlier);
        let fetched = fetched.collect::<syn::Result<Vec<_>>>()?;
        let item = |module, position| Marked::Item(ItemRef { module, position });
        entries.push(match (annotated, &fetched[..], modules.get(&number)) {
            (None, [Marked::Item(first)], _) => item(first.module.clone(), number as usize),
            (None, ..) => return Err(malformed()),
            (Some(function), ..) if function.marker != Marker::Item => {
                let mut function = ParsedFn::parse(function)?;
                function.link(&fetched);
                Marked::Function(Rc::new(function))
            }
            (Some(_), _, Some(module)) => item(module.clone(), 0),
            (Some(module), _, None) => {
                let module = Rc::new(Module {
                    fetched,
                    ..Module::parse(module, number)?
                });
                modules.insert(number, module.clone());
                item(module, 0)
            }
        });
    }
    entries.pop().ok_or_else(malformed)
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
