//! Which marked item a path names.

use std::rc::Rc;

use syn::ext::IdentExt;
use syn::{Item, Path};

use super::ParsedFn;
use super::module::{ItemRef, Module, item_name};
use super::path::names;

/// What a macro has fetched.
#[derive(Clone)]
pub(crate) enum Marked {
    /// A kernel or helper under an attribute of its own.
    Function(Rc<ParsedFn>),
    Item(ItemRef),
}

impl Marked {
    /// The function, if it is one.
    pub(crate) fn function(&self) -> Option<syn::Result<Rc<ParsedFn>>> {
        match self {
            Self::Function(function) => Some(Ok(function.clone())),
            Self::Item(member) => match member.item() {
                Item::Fn(function) => Some(ParsedFn::member(member, function.clone()).map(Rc::new)),
                _ => None,
            },
        }
    }
}

/// The marked items that some code can name.
#[derive(Clone, Default)]
pub(crate) enum Namespace {
    #[default]
    Empty,
    /// Those that a function has fetched, each with the path that it is spelled by.
    Fetched(Rc<[(Vec<String>, Marked)]>),
    Module(Rc<Module>),
}

/// Rust keeps the names of types and traits apart from those of functions and constants.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Type,
    Value,
}

fn kind(item: &Item) -> Kind {
    match item {
        Item::Const(_) | Item::Fn(_) | Item::Static(_) => Kind::Value,
        _ => Kind::Type,
    }
}

impl Namespace {
    /// What the path with these names means. If that was fetched, also its position among those that were.
    pub(crate) fn locate(&self, path: &[String], wanted: Kind) -> Option<(Marked, Option<usize>)> {
        let fits = |marked: &Marked| match marked {
            Marked::Function(_) => wanted == Kind::Value,
            Marked::Item(member) => kind(member.item()) == wanted,
        };
        match self {
            Self::Empty => None,
            Self::Fetched(fetched) => {
                let is_meant =
                    |(spelled, marked): &(Vec<String>, _)| spelled == path && fits(marked);
                let position = fetched.iter().position(is_meant)?;
                Some((fetched[position].1.clone(), Some(position)))
            }
            Self::Module(module) => {
                let local = match path {
                    [first, rest @ ..] if first == "self" => rest,
                    _ => path,
                };
                let is_own = |member: &ItemRef| match (local, item_name(member.item())) {
                    ([name], Some(own)) => own.unraw() == name && kind(member.item()) == wanted,
                    _ => false,
                };
                let own = module.members().find(is_own);
                own.map(|own| (Marked::Item(own), None)).or_else(|| {
                    let is_meant = |((spelled, full), marked): (&(Path, Path), _)| {
                        (names(spelled) == local || names(spelled) == path || names(full) == path)
                            && fits(marked)
                    };
                    let position = module
                        .wanted
                        .iter()
                        .zip(&module.fetched)
                        .position(is_meant)?;
                    Some((module.fetched[position].clone(), Some(position)))
                })
            }
        }
    }

    /// The item of a module that the path with these names means.
    pub(crate) fn item(&self, path: &[String], kind: Kind) -> Option<ItemRef> {
        match self.locate(path, kind)? {
            (Marked::Item(member), _) => Some(member),
            (Marked::Function(_), _) => None,
        }
    }

    pub(crate) fn module(&self) -> Option<&Rc<Module>> {
        match self {
            Self::Module(module) => Some(module),
            _ => None,
        }
    }

    /// The names of a path, with the first replaced by what a `use` in the module says that it is.
    pub(crate) fn expanded(&self, path: &Path) -> Vec<String> {
        let mut names = names(path);
        let imports = self.module().into_iter().flat_map(|module| &module.imports);
        if let Some((_, full)) = { imports }.find(|(name, _)| *name == names[0]) {
            names.splice(..1, full.iter().cloned());
        }
        names
    }

    /// The whole path of one of std's functions that the module imports by this name.
    pub(crate) fn std_import(&self, path: &Path) -> Option<Path> {
        let (expanded, last) = (self.expanded(path), path.segments.last()?);
        let is_function = !super::path::is_capitalised(expanded.last()?);
        (path.segments.len() == 1
            && expanded.len() > 1
            && is_function
            && super::path::is_std(&expanded[0]))
        .then(|| {
            let (segments, arguments) = (
                expanded
                    .iter()
                    .map(|name| syn::Ident::new(name, last.ident.span())),
                &last.arguments,
            );
            syn::parse_quote!(#(#segments)::* #arguments)
        })
    }

    /// Every module that can be reached from here, in a fixed order. Their `impl`s hold everywhere.
    pub(crate) fn modules(&self) -> Vec<Rc<Module>> {
        let (mut modules, mut functions) = (Vec::<Rc<Module>>::new(), Vec::new());
        let mut pending = vec![self.clone()];
        while let Some(namespace) = pending.pop() {
            let fetched = match &namespace {
                Self::Empty => continue,
                Self::Fetched(all) if functions.iter().any(|seen| Rc::ptr_eq(seen, all)) => {
                    continue;
                }
                Self::Module(module) if modules.iter().any(|seen| seen.id == module.id) => continue,
                Self::Fetched(all) => {
                    functions.push(all.clone());
                    all.iter().map(|(_, marked)| marked.clone()).collect()
                }
                Self::Module(module) => {
                    modules.push(module.clone());
                    module.fetched.clone()
                }
            };
            pending.extend(fetched.iter().map(|marked| match marked {
                Marked::Function(function) => function.namespace.clone(),
                Marked::Item(member) => member.namespace(),
            }));
        }
        modules
    }

    /// Of the paths that name nothing here, those that are spelled as just one struct or enum in reach.
    pub(super) fn recognise(&self, wanted: &super::Wanted) -> Vec<(Path, Marked)> {
        let (modules, mut found) = (self.modules(), Vec::<(Path, Marked)>::new());
        let owners = wanted.owners.iter().map(|path| (path, false));
        for (path, is_value) in owners.chain(wanted.units.iter().map(|path| (path, true))) {
            let is_it = |member: &ItemRef| match member.item() {
                Item::Enum(_) if is_value => false,
                Item::Struct(it) if is_value && !matches!(it.fields, syn::Fields::Unit) => false,
                Item::Struct(syn::ItemStruct {
                    ident,
                    generics,
                    attrs,
                    ..
                })
                | Item::Enum(syn::ItemEnum {
                    ident,
                    generics,
                    attrs,
                    ..
                }) => {
                    ident.unraw() == super::last_name(path)
                        && generics.params.is_empty()
                        && super::module::attribute(attrs, "cfg").is_none()
                }
                _ => false,
            };
            let is_known = self.locate(&names(path), Kind::Type).is_some()
                || found.iter().any(|(known, _)| names(known) == names(path));
            let named = Vec::from_iter(modules.iter().flat_map(Module::members).filter(is_it));
            if let (false, [only]) = (is_known, &named[..]) {
                found.push((path.clone(), Marked::Item(only.clone())));
            }
        }
        found
    }

    /// Everything that was fetched for it.
    pub(crate) fn fetched(&self) -> Vec<Marked> {
        match self {
            Self::Empty => Vec::new(),
            Self::Fetched(all) => all.iter().map(|(_, marked)| marked.clone()).collect(),
            Self::Module(module) => module.fetched.clone(),
        }
    }
}
