//! The CUDA sources of a crate's kernels, for the build script.
//!
//! Only rustc can tell which item a path names. So each marked item of that name is tried, unless one
//! stands beside the path, and the macro later finds the right source by its hash. Methods are never
//! looked up by name alone: they come with their type's module.

use std::collections::HashMap;
use std::rc::Rc;

use syn::Path;
use syn::ext::IdentExt;

use crate::cuda::CudaSource;
use crate::syntax::module::item_name;
use crate::syntax::path::names;
use crate::syntax::{AnnotatedItem, ItemRef, Marked, Marker, Module, ParsedFn, last_name};

/// The most ways of resolving one item's paths that are tried.
const MOST_CHOICES: usize = 64;

/// A marked item that the build script has found.
#[derive(Clone, Debug)]
pub struct ScannedItem {
    /// The item.
    pub annotated: AnnotatedItem,
    /// Identifies the module or block that it stands in.
    pub scope: usize,
    /// For a module, the scope of its own items.
    pub inner_scope: usize,
    /// Whether it has `#[cfg]`, so that its name may be another item's.
    pub is_conditional: bool,
    /// Whether it is in another crate, which compiles its own kernels.
    pub is_foreign: bool,
}

impl ScannedItem {
    /// An item of this crate, in scope 0.
    pub fn new(annotated: AnnotatedItem) -> Self {
        Self {
            annotated,
            scope: 0,
            inner_scope: usize::MAX,
            is_conditional: false,
            is_foreign: false,
        }
    }
}

/// The CUDA source of every kernel that can be compiled. `renames` has `(a, b)` for each `use a as b`.
pub fn cuda_sources(items: &[ScannedItem], renames: &[(String, String)]) -> Vec<CudaSource> {
    let (mut resolver, mut sources) = (Resolver::new(items, renames), Vec::new());
    for kernel in resolver.kernels() {
        for choice in resolver.choices(kernel) {
            let Choice::Function(choice) = choice else {
                continue;
            };
            for instance in choice.instances() {
                let compiled = crate::driver::kernel(&instance).ok();
                sources.extend(compiled.and_then(|(kernel, _)| CudaSource::of(&kernel)));
            }
        }
    }
    sources
}

/// Whether some kernel names, perhaps through other items, one that may be in another crate.
pub fn needs_other_crates(items: &[ScannedItem], renames: &[(String, String)]) -> bool {
    let mut resolver = Resolver::new(items, renames);
    for kernel in resolver.kernels() {
        resolver.choices(kernel);
    }
    resolver.has_guessed
}

/// The last function, with the first way of resolving its paths.
#[cfg(feature = "testing")]
pub(crate) fn last_function(items: &[ScannedItem]) -> syn::Result<Rc<ParsedFn>> {
    let mut resolver = Resolver::new(items, &[]);
    if let Some(error) = resolver.parsed.iter().find_map(|each| each.as_ref().err()) {
        return Err(error.clone());
    }
    let last = items
        .iter()
        .rposition(|item| item.annotated.marker != Marker::Item);
    match (
        last.and_then(|last| resolver.choices(last).into_iter().next()),
        resolver.unknown,
    ) {
        (Some(Choice::Function(function)), _) => Ok(function),
        (_, Some(path)) => Err(syn::Error::new_spanned(
            &path,
            format!("`{}` is not marked", last_name(&path)),
        )),
        _ => Err(syn::Error::new(
            proc_macro2::Span::call_site(),
            "no marked function",
        )),
    }
}

/// An item, with one way of resolving its paths once it is in [`Resolver::resolved`].
#[derive(Clone)]
enum Choice {
    Function(Rc<ParsedFn>),
    Module(Rc<Module>),
}

/// An item that a path may name: a position among those scanned, and one in its module.
type Named = (usize, usize);

struct Resolver<'a> {
    items: &'a [ScannedItem],
    parsed: Vec<syn::Result<Choice>>,
    by_name: HashMap<String, Vec<Named>>,
    renames: &'a [(String, String)],
    resolved: HashMap<usize, Vec<Choice>>,
    /// The items being resolved, none of which can name itself.
    open: Vec<usize>,
    /// How often an item has been left out for being open.
    cycles: usize,
    /// How many modules have been given an id.
    modules: u64,
    /// Whether some path had no item beside it.
    has_guessed: bool,
    /// A path that names nothing.
    unknown: Option<Path>,
}

impl<'a> Resolver<'a> {
    fn new(items: &'a [ScannedItem], renames: &'a [(String, String)]) -> Self {
        let parse = |item: &ScannedItem| match item.annotated.marker {
            Marker::Item => {
                Module::parse(item.annotated.clone(), 0).map(|it| Choice::Module(Rc::new(it)))
            }
            _ => ParsedFn::parse(item.annotated.clone()).map(|it| Choice::Function(Rc::new(it))),
        };
        let (parsed, mut by_name) = (
            Vec::from_iter(items.iter().map(parse)),
            HashMap::<_, Vec<_>>::new(),
        );
        for (item, parsed) in parsed.iter().enumerate() {
            let names = match parsed {
                Ok(Choice::Function(function)) => vec![Some(&function.function.sig.ident)],
                Ok(Choice::Module(module)) => module.items.iter().map(item_name).collect(),
                Err(_) => Vec::new(),
            };
            for (position, name) in names.into_iter().enumerate() {
                let name = name.map_or_else(String::new, |name| name.unraw().to_string());
                by_name.entry(name).or_default().push((item, position));
            }
        }
        Self {
            items,
            parsed,
            by_name,
            renames,
            resolved: HashMap::new(),
            open: Vec::new(),
            cycles: 0,
            modules: 0,
            has_guessed: false,
            unknown: None,
        }
    }

    fn kernels(&self) -> Vec<usize> {
        let is_own =
            |item: &ScannedItem| item.annotated.marker == Marker::Kernel && !item.is_foreign;
        (0..self.items.len())
            .filter(|at| is_own(&self.items[*at]))
            .collect()
    }

    /// The item, with each way of resolving its paths.
    fn choices(&mut self, item: usize) -> Vec<Choice> {
        if let Some(choices) = self.resolved.get(&item) {
            return choices.clone();
        }
        let (cycles, parsed) = (self.cycles, self.parsed[item].clone());
        self.open.push(item);
        let choices: Vec<_> = match parsed {
            Ok(Choice::Function(source)) => {
                let mut choices = Vec::new();
                for first in self.extended(Vec::new(), &source.wanted.paths, item) {
                    let mut linked = (*source).clone();
                    linked.link(&first);
                    for all in self.extended(first, &linked.wanted.paths, item) {
                        let mut linked = linked.clone();
                        linked.link(&all);
                        choices.push(Choice::Function(Rc::new(linked)));
                    }
                }
                choices.truncate(MOST_CHOICES);
                choices
            }
            Ok(Choice::Module(source)) => {
                let paths = Vec::from_iter(source.wanted.iter().map(|(_, path)| path.clone()));
                let lists = self.extended(Vec::new(), &paths, item).into_iter();
                let with = |fetched| {
                    self.modules += 1;
                    Choice::Module(Rc::new(Module {
                        id: self.modules,
                        fetched,
                        ..(*source).clone()
                    }))
                };
                lists.map(with).collect()
            }
            Err(_) => Vec::new(),
        };
        self.open.pop();
        if self.cycles == cycles {
            self.resolved.insert(item, choices.clone());
        }
        choices
    }

    /// Each way to go on from the items in `first` to one for every path, which item `user` names.
    fn extended(&mut self, first: Vec<Marked>, paths: &[Path], user: usize) -> Vec<Vec<Marked>> {
        let (rest, mut lists) = (&paths[first.len()..], vec![first]);
        for path in rest {
            let mut targets = Vec::new();
            for (item, position) in self.named(path, user) {
                if self.open.contains(&item) {
                    self.cycles += usize::from(item != user);
                    continue;
                }
                targets.extend(self.choices(item).into_iter().map(|choice| match choice {
                    Choice::Function(function) => Marked::Function(function),
                    Choice::Module(module) => Marked::Item(ItemRef { module, position }),
                }));
            }
            if targets.is_empty() {
                self.unknown.get_or_insert_with(|| path.clone());
            }
            let extend = |list: &Vec<Marked>| {
                Vec::from_iter(
                    targets
                        .iter()
                        .map(|target| [&list[..], std::slice::from_ref(target)].concat()),
                )
            };
            lists = lists.iter().flat_map(extend).take(MOST_CHOICES).collect();
        }
        lists
    }

    /// The name of a marked module, and the scope of what an item defines.
    fn home(&self, item: usize) -> (Option<&syn::Ident>, usize) {
        match &self.parsed[item] {
            Ok(Choice::Module(module)) if module.name.is_some() => {
                (module.name.as_ref(), self.items[item].inner_scope)
            }
            _ => (None, self.items[item].scope),
        }
    }

    /// The items that a path in item `user` may name, the likeliest first.
    fn named(&mut self, path: &Path, user: usize) -> Vec<Named> {
        let (spelled, (_, scope)) = (names(path), self.home(user));
        let mut aliases = vec![last_name(path)];
        let own = self.by_name.get(&aliases[0]).cloned().unwrap_or_default();
        let is_certain = |(item, _): &Named| {
            let is_beside = match (&spelled[..], self.home(*item)) {
                ([_], (_, home)) => home == scope,
                ([first, _], (Some(module), _)) => {
                    module == first && self.items[*item].scope == scope
                }
                _ => false,
            };
            is_beside && !self.items[*item].is_conditional
        };
        if own.iter().any(is_certain) {
            return own.into_iter().filter(is_certain).collect();
        }
        self.has_guessed = true;
        while let Some((original, _)) = (self.renames.iter())
            .find(|(original, alias)| aliases.contains(alias) && !aliases.contains(original))
        {
            aliases.push(original.clone());
        }
        let mut all = Vec::from_iter(
            aliases
                .iter()
                .filter_map(|name| self.by_name.get(name))
                .flatten()
                .copied(),
        );
        all.sort_by_key(|(item, _)| {
            (
                self.items[*item].is_foreign,
                self.items[*item].scope.abs_diff(scope),
            )
        });
        all
    }
}
