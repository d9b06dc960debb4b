//! Finds the helpers, types and constants that an item names, so that their source can be fetched
//! before lowering.
//!
//! Fetching what is not marked is an error. So a path is wanted only where lowering could not do
//! without its source: in a type, an array's length, a struct literal, a pattern with fields or a call.

mod walk;

use syn::visit::{self, Visit};
use syn::{Expr, Item, ItemFn, Path};

use super::Options;
use super::hygiene::same_name;
use super::path::{Callee, classify, is_capitalised, is_foreign, names, prefix};
use crate::syntax::error::refuse;

/// What a function names.
#[derive(Clone, Default)]
pub(crate) struct Wanted {
    /// Each path once, with those of the signature first.
    pub(crate) paths: Vec<Path>,
    /// How many of them the signature names.
    pub(crate) in_signature: usize,
    /// The positions of those that may name a trait.
    pub(crate) possible_traits: Vec<usize>,
    /// The last name of a callee, and an argument of it that is a helper if the callee takes a function.
    pub(super) passed: Vec<(String, Path)>,
    /// The types before the last name of other paths, such as `Kind` in `Kind::Solid`, which need no mark.
    pub(crate) owners: Vec<Path>,
    /// The lone names that may be unit structs, which need no mark either.
    pub(crate) units: Vec<Path>,
    /// The calls of the prelude's functions by their bare names.
    pub(crate) prelude: Vec<syn::Ident>,
}

pub(crate) fn in_function(function: &ItemFn, options: &Options) -> Wanted {
    let mut finder = Finder::new(options);
    finder.generics.extend(options.generic_names());
    if !options.opaque {
        finder.visit_generics(&function.sig.generics);
        super::params(&function.sig).for_each(|param| finder.visit_type(&param.ty));
        finder.visit_return_type(&function.sig.output);
        finder.found.in_signature = finder.found.paths.len();
        super::params(&function.sig).for_each(|param| finder.visit_pat(&param.pat));
        finder.visit_block(&function.block);
    }
    finder.locals.clear();
    let named = [&options.vjp, &options.jvp_rule, &options.combine];
    named
        .into_iter()
        .flatten()
        .for_each(|helper| finder.note(helper));
    finder.found
}

/// What a struct, enum, constant or alias names.
pub(super) fn in_item(item: &Item) -> Wanted {
    let options = Options::default();
    let mut finder = Finder::new(&options);
    let own = super::module::item_name(item).map(ToString::to_string);
    finder.generics.extend(own);
    // Bounds are rustc's to check, so their traits need no mark.
    finder.reads_bounds = false;
    finder.reads_constants = true;
    visit::visit_item(&mut finder, item);
    finder.found
}

pub(super) fn check_recursion(function: &ItemFn, wanted: &Wanted) -> syn::Result<()> {
    let name = &function.sig.ident;
    match wanted.paths.iter().find(|path| path.is_ident(name)) {
        Some(own) => Err(refuse(
            own,
            "a kernel or helper cannot call itself",
            "use a loop",
        )),
        None => Ok(()),
    }
}

/// The `k` of a call such as `view.len_of(Axis(k))`, where `Axis` is ndarray's and no helper.
pub(crate) fn axis_argument(call: &syn::ExprMethodCall) -> Option<&Expr> {
    let name = call.method.to_string();
    let takes_axis = ["len_of", "index_axis", "axis_iter"].contains(&name.trim_end_matches("_mut"));
    match call.args.first().filter(|_| takes_axis)? {
        Expr::Call(axis) => match &*axis.func {
            Expr::Path(path) if super::last_name(&path.path) == "Axis" => axis.args.first(),
            _ => None,
        },
        _ => None,
    }
}

/// Collects paths. It tracks the variables in scope, since calling a closure fetches nothing.
struct Finder<'a> {
    options: &'a Options,
    locals: Vec<syn::Ident>,
    /// The names that the item itself gives to types, constants and variants. `*` is a glob of variants.
    generics: Vec<String>,
    /// The `const` items of the enclosing blocks, until their values are needed.
    constants: Vec<syn::ItemConst>,
    /// Whether the value of the current expression is needed at compile time.
    reads_constants: bool,
    reads_bounds: bool,
    found: Wanted,
}

impl<'a> Finder<'a> {
    fn new(options: &'a Options) -> Self {
        Self {
            options,
            locals: Vec::new(),
            generics: vec!["Self".into()],
            constants: Vec::new(),
            reads_constants: false,
            reads_bounds: true,
            found: Wanted::default(),
        }
    }

    fn is_local(&self, path: &Path) -> bool {
        let is_variable = |name| self.locals.iter().any(|local| same_name(local, name));
        path.get_ident().is_some_and(is_variable)
    }

    /// Wants the path, less its last `dropped` segments.
    fn want(&mut self, path: &Path, dropped: usize) {
        let path = prefix(path, dropped);
        if let Some(position) = self
            .constants
            .iter()
            .rposition(|it| path.is_ident(&it.ident))
        {
            let constant = self.constants.remove(position);
            self.visit_constant(&constant.expr);
        }
        let spelled = names(&path);
        let is_known = self.found.paths.iter().any(|each| names(each) == spelled);
        if !is_known && !self.generics.contains(&spelled[0]) && !is_foreign(&spelled) {
            self.found.paths.push(path);
        }
    }

    fn want_possible_trait(&mut self, path: &Path, dropped: usize) {
        let known = self.found.paths.len();
        self.want(path, dropped);
        self.found
            .possible_traits
            .extend(known..self.found.paths.len());
    }

    /// Wants the type of a constructor or constant: `Ray` for `Ray::Hit`, but all of `shapes::Ball`.
    fn want_owner(&mut self, path: &Path) {
        if path.get_ident().is_some() && self.generics.iter().any(|name| name == "*") {
            return;
        }
        let has_owner = names(path)
            .iter()
            .nth_back(1)
            .is_some_and(|it| super::path::is_type(it));
        self.want(path, usize::from(has_owner));
    }

    /// Wants what a call of this path needs.
    fn note(&mut self, path: &Path) {
        match classify(path, Some(self.options)) {
            _ if self.is_local(path) => {}
            Callee::Helper => self.want(path, 0),
            Callee::Constructor => self.want_owner(path),
            Callee::Associated(owner, _)
                if is_capitalised(&owner) && !super::path::is_callable_trait(&owner) =>
            {
                self.want_possible_trait(path, 1)
            }
            Callee::Associated(..) => {}
            Callee::Prelude(_) => self.found.prelude.extend(path.get_ident().cloned()),
        }
    }

    fn note_function(&mut self, function: Option<&Expr>) {
        match function {
            Some(Expr::Path(function)) => {
                match &function.qself {
                    Some(owner) => {
                        self.visit_type(&owner.ty);
                        // The trait of `<Type as Trait>::name`.
                        let of = &names(&function.path)[..owner.position];
                        if !of.is_empty() && !super::path::is_foreign_trait(of) {
                            self.note(&function.path);
                        }
                    }
                    None => self.note(&function.path),
                }
                self.visit_path(&function.path);
            }
            Some(Expr::Paren(inner)) => self.note_function(Some(&inner.expr)),
            Some(Expr::Group(inner)) => self.note_function(Some(&inner.expr)),
            _ => {}
        }
    }

    /// Notes the arguments that may be functions. Only the callee's source can tell them from constants.
    fn note_passed<'e>(&mut self, callee: String, args: impl IntoIterator<Item = &'e Expr>) {
        for mut arg in args {
            while let Expr::Reference(syn::ExprReference { expr, .. })
            | Expr::Group(syn::ExprGroup { expr, .. }) = arg
            {
                arg = expr;
            }
            if let Expr::Path(syn::ExprPath {
                qself: None, path, ..
            }) = arg
                && !self.is_local(path)
                && !path.is_ident("self")
            {
                let mut finder = Finder::new(self.options);
                finder.generics.clone_from(&self.generics);
                if !is_capitalised(&super::last_name(path)) {
                    finder.note(path);
                }
                let paths = finder.found.paths.into_iter();
                self.found
                    .passed
                    .extend(paths.map(|path| (callee.clone(), path)));
            }
        }
    }

    /// Wants the enum whose variants a `use` imports. After a glob, any lone name may be one of them.
    fn import(&mut self, import: &syn::ItemUse) {
        for (mut segments, name) in super::module::use_paths(&import.tree) {
            segments.truncate(segments.len() - usize::from(name.is_some()));
            if segments
                .last()
                .is_some_and(|owner| is_capitalised(&owner.to_string()))
            {
                self.want(&syn::parse_quote!(#(#segments)::*), 0);
                self.generics
                    .push(name.map_or("*".into(), |name| name.to_string()));
            }
        }
    }

    fn visit_constant(&mut self, expr: &Expr) {
        let outer = std::mem::replace(&mut self.reads_constants, true);
        self.visit_expr(expr);
        self.reads_constants = outer;
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.locals.len();
        visit(self);
        self.locals.truncate(outer);
    }
}
