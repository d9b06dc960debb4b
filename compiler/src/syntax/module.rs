//! The items under `#[fused]`. A struct, enum, constant or alias on its own is a module of one item.

use std::rc::Rc;

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Item, Meta, Path, UseTree};

use super::error::refuse;
use super::limits::check_depth;
use super::{AnnotatedItem, Marked, Marker, Namespace, Options, hygiene, last_name, wanted};

/// What kernels see of a marked module or item.
#[derive(Clone)]
pub(crate) struct Module {
    /// The marked tokens, less the items that kernels do not see.
    pub(crate) annotated: AnnotatedItem,
    pub(crate) options: Options,
    /// Tells it from every other module of a program, even from one with the same text.
    pub(crate) id: u64,
    /// `None` for an item on its own.
    pub(crate) name: Option<Ident>,
    pub(crate) items: Vec<Item>,
    /// The path that each `use` without `#[fused]` gives a name to.
    pub(crate) imports: Vec<(String, Vec<String>)>,
    /// The marked items that it names from outside: how it spells each, and where that is.
    pub(crate) wanted: Vec<(Path, Path)>,
    /// The positions of those that may be traits, and that it does not import.
    pub(crate) possible_traits: Vec<usize>,
    /// Those items, once they are known.
    pub(crate) fetched: Vec<Marked>,
}

/// One item of a module.
#[derive(Clone)]
pub(crate) struct ItemRef {
    pub(crate) module: Rc<Module>,
    pub(crate) position: usize,
}

impl PartialEq for ItemRef {
    fn eq(&self, other: &Self) -> bool {
        (self.module.id, self.position) == (other.module.id, other.position)
    }
}

impl ItemRef {
    pub(crate) fn item(&self) -> &Item {
        &self.module.items[self.position]
    }

    pub(crate) fn namespace(&self) -> Namespace {
        Namespace::Module(self.module.clone())
    }

    pub(crate) fn name(&self) -> String {
        item_name(self.item()).map_or_else(String::new, |name| name.unraw().to_string())
    }
}

impl Module {
    pub(crate) fn parse(mut annotated: AnnotatedItem, id: u64) -> syn::Result<Self> {
        check_depth(&annotated.item)?;
        let options = Options::parse(Marker::Item, annotated.options.clone())?;
        let (name, mut items) = match syn::parse2(hygiene::parenthesise_fragments(annotated.item))?
        {
            Item::Mod(module) => match module.content {
                Some((_, items)) => (Some(module.ident), items),
                None => {
                    let help = "write the module's items between braces";
                    return Err(refuse(module, "`#[fused]` cannot see a file", help));
                }
            },
            item @ (Item::Struct(_) | Item::Enum(_) | Item::Const(_) | Item::Type(_)) => {
                (None, vec![item])
            }
            other => return Err(misplaced(&other)),
        };
        items.retain_mut(is_seen);
        if name.is_none() {
            // rustc has found that it holds.
            let attributes = items.iter_mut().filter_map(attributes_mut);
            attributes.for_each(|all| all.retain(|each| !each.path().is_ident("cfg")));
        }
        annotated.item = match &name {
            Some(name) => quote!(mod #name { #(#items)* }),
            None => quote!(#(#items)*),
        };
        let (mut imports, mut wanted, mut possible_traits) = (Vec::new(), Vec::new(), Vec::new());
        for item in &items {
            match item {
                Item::Use(import) => read_use(import, &mut imports, &mut wanted)?,
                _ if name.is_none() => {
                    let found = wanted::in_item(item);
                    wanted.extend(found.paths.into_iter().map(|at| (at.clone(), at)));
                    possible_traits = found.possible_traits;
                }
                _ => {}
            }
        }
        Ok(Self {
            annotated,
            options,
            id,
            name,
            items,
            imports,
            wanted,
            possible_traits,
            fetched: Vec::new(),
        })
    }

    pub(crate) fn members(self: &Rc<Self>) -> impl Iterator<Item = ItemRef> {
        (0..self.items.len()).map(|position| ItemRef {
            module: self.clone(),
            position,
        })
    }
}

fn misplaced(item: &Item) -> syn::Error {
    let help = match item {
        Item::Fn(_) => "mark a function with `#[fused_fn]`",
        Item::Impl(_) | Item::Trait(_) => {
            "put it in a `#[fused] mod`, with the types that it is for"
        }
        Item::Use(_) => {
            "only a `#[fused] mod` needs `#[fused] use`; elsewhere, remove the attribute"
        }
        _ => "put it in a `#[fused] mod`",
    };
    let first = item
        .to_token_stream()
        .into_iter()
        .find(|token| matches!(token, TokenTree::Ident(_)));
    let problem = "`#[fused]` goes on a struct, an enum, a constant, a type alias or a module";
    refuse(first, problem, help)
}

/// The name by which other code can fetch it.
pub(crate) fn item_name(item: &Item) -> Option<&Ident> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    };
    (name != "_").then_some(name)
}

/// The attributes of an item of a kind that kernels can see.
pub(crate) fn attributes(item: &Item) -> Option<&Vec<Attribute>> {
    macro_rules! of {
        ($($kind:ident)*) => { match item { $(Item::$kind(item) => Some(&item.attrs),)* _ => None } };
    }
    of!(Const Enum Fn Impl Static Struct Trait Type Use)
}

pub(crate) fn attributes_mut(item: &mut Item) -> Option<&mut Vec<Attribute>> {
    macro_rules! of {
        ($($kind:ident)*) => { match item { $(Item::$kind(item) => Some(&mut item.attrs),)* _ => None } };
    }
    of!(Const Enum Fn Impl Static Struct Trait Type Use)
}

/// The attribute whose path ends in this name.
pub(crate) fn attribute<'a>(attributes: &'a [Attribute], name: &str) -> Option<&'a Attribute> {
    attributes
        .iter()
        .find(|each| last_name(each.path()) == name)
}

/// What is between an attribute's parentheses.
pub(crate) fn arguments(attribute: &Attribute) -> TokenStream {
    match &attribute.meta {
        Meta::List(list) => list.tokens.clone(),
        _ => TokenStream::new(),
    }
}

/// The last name of each entry in the attributes of this name, such as `derive` or `repr`.
pub(crate) fn listed(attributes: &[Attribute], name: &str) -> Vec<String> {
    let entries = attributes.iter().filter(|each| each.path().is_ident(name));
    let words = entries.flat_map(arguments).filter_map(|token| match token {
        TokenTree::Ident(word) => Some(word.to_string()),
        _ => None,
    });
    words.collect()
}

/// Whether kernels see the item. Removes its documentation, which they do not need.
pub(crate) fn is_seen(item: &mut Item) -> bool {
    let Some(attributes) = attributes_mut(item) else {
        return false;
    };
    attributes.retain(|each| !each.path().is_ident("doc"));
    let is_skipped =
        attribute(attributes, "fused").is_some_and(|mark| arguments(mark).to_string() == "skip");
    !is_skipped && !has_dollar(item.to_token_stream())
}

/// An item that defines a macro cannot travel in the body of another.
fn has_dollar(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => has_dollar(group.stream()),
        TokenTree::Punct(punct) => punct.as_char() == '$',
        _ => false,
    })
}

fn read_use(
    import: &syn::ItemUse,
    imports: &mut Vec<(String, Vec<String>)>,
    wanted: &mut Vec<(Path, Path)>,
) -> syn::Result<()> {
    let is_marked = attribute(&import.attrs, "fused").is_some();
    if let (Some(cfg), true) = (attribute(&import.attrs, "cfg"), is_marked) {
        let help = "put it on the whole module";
        return Err(refuse(cfg, "`#[fused] use` cannot have `#[cfg]`", help));
    }
    for (segments, name) in use_paths(&import.tree) {
        let spelled = Vec::from_iter(segments.iter().map(|each| each.unraw().to_string()));
        match name {
            // A trait that is imported as `_` has no name to fetch it by, but it has a path.
            Some(name) if is_marked => {
                let path: Path = syn::parse_quote!(#(#segments)::*);
                wanted.push((
                    if name == "_" {
                        path.clone()
                    } else {
                        name.into()
                    },
                    path,
                ));
            }
            None if is_marked => {
                let help = "name each item: `#[fused] use path::{A, B};`";
                return Err(refuse(
                    &import.tree,
                    "`#[fused] use` cannot see through `*`",
                    help,
                ));
            }
            name => imports.push((
                name.map_or("*".into(), |it| it.unraw().to_string()),
                spelled,
            )),
        }
    }
    Ok(())
}

/// Each path in a `use`, and the name that it gets. A glob has none.
pub(crate) fn use_paths(tree: &UseTree) -> Vec<(Vec<Ident>, Option<Ident>)> {
    match tree {
        UseTree::Path(path) => {
            let prefixed = |(mut rest, mut name): (Vec<Ident>, Option<Ident>)| {
                if rest.last().is_some_and(|last| last == "self") && rest.len() == 1 {
                    rest.clear();
                    name = name.map(|name| {
                        if name == "self" {
                            path.ident.clone()
                        } else {
                            name
                        }
                    });
                }
                rest.insert(0, path.ident.clone());
                (rest, name)
            };
            use_paths(&path.tree).into_iter().map(prefixed).collect()
        }
        UseTree::Group(group) => group.items.iter().flat_map(use_paths).collect(),
        UseTree::Name(name) => vec![(vec![name.ident.clone()], Some(name.ident.clone()))],
        UseTree::Rename(name) => vec![(vec![name.ident.clone()], Some(name.rename.clone()))],
        UseTree::Glob(_) => vec![(Vec::new(), None)],
    }
}

/// The integer type that holds the discriminant of an enum without fields: the one in its `repr`, or
/// else the one that `#[fused]` adds. `None` if some variant has fields.
pub(crate) fn discriminant_type(item: &syn::ItemEnum) -> Option<crate::ir::Scalar> {
    use crate::ir::Scalar;
    let variants = &item.variants;
    if variants.is_empty()
        || variants
            .iter()
            .any(|each| !matches!(each.fields, syn::Fields::Unit))
    {
        return None;
    }
    let written = listed(&item.attrs, "repr");
    if let Some(ty) = written.iter().find_map(|word| Scalar::from_name(word)) {
        return Some(ty);
    }
    // Any discriminant but a plain literal may need the type that it has without a `repr`.
    let (mut next, mut lowest, mut highest) = (0_i128, 0, 0);
    for variant in variants {
        if let Some((_, value)) = &variant.discriminant {
            let text = value.to_token_stream().to_string().replace([' ', '_'], "");
            let literal = match text.strip_prefix("0x") {
                Some(digits) => i64::from_str_radix(digits, 16),
                None => text.parse(),
            };
            match literal {
                Ok(literal) => next = literal.into(),
                Err(_) if written.is_empty() => return Some(Scalar::Isize),
                Err(_) => {}
            }
        }
        (lowest, highest, next) = (lowest.min(next), highest.max(next), next + 1);
    }
    let narrow = [Scalar::U8, Scalar::I32, Scalar::I64].into_iter();
    // `repr(C)` is C's `int`.
    let mut types = narrow.skip(usize::from(written.iter().any(|word| word == "C")));
    types.find(|ty| ty.range().0 <= lowest && highest <= ty.range().1)
}
