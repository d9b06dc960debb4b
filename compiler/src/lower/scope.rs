//! Name resolution: the scopes of variables, and the function whose body is being lowered.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use proc_macro2::Ident;
use syn::ext::IdentExt;

use super::marked::Bound;
use super::{Assumption, Generics, Lowerer, Res, Slot, SymValue};
use crate::ir::CalleePath;
use crate::syntax::{ParsedFn, hygiene};

/// One inlined call of a kernel, helper or library function.
#[derive(Default)]
pub(super) struct InlineFrame {
    /// `None` in the library.
    pub(super) function: Option<Rc<ParsedFn>>,
    pub(super) callee_path: CalleePath,
    pub(super) generics: Generics,
    /// The traits that the generic parameters must have.
    pub(super) bounds: Vec<Bound>,
    /// The frame of the marked function in whose text the call stands.
    pub(super) caller: Option<Rc<InlineFrame>>,
    /// The call.
    pub(super) call: Option<proc_macro2::Span>,
}

impl InlineFrame {
    /// Whether this is the function under the attribute, rather than one that it calls.
    pub(super) fn is_outermost(&self) -> bool {
        self.function.is_some() && self.callee_path.is_empty()
    }
}

#[derive(Clone)]
pub(super) enum Binding {
    Value(SymValue),
    /// A variable that can be assigned to.
    Slot(Slot),
    /// A `const` item in the body.
    Const(Rc<syn::ItemConst>),
    /// A constant of std that the body imports.
    Import(crate::ir::Value),
}

impl Binding {
    /// Unlike variables, items are not hygienic, and a pattern that names one compares with it.
    pub(super) fn is_item(&self) -> bool {
        matches!(self, Self::Const(_) | Self::Import(_))
    }
}

/// A point in the source, for looking names up. A closure keeps the one where it was written.
#[derive(Clone, Default)]
pub(super) struct Env {
    pub(super) frame: Rc<InlineFrame>,
    scope: usize,
    /// Bindings are numbered in order, and those from this number on come later in the source.
    visible_before: usize,
}

#[derive(Default)]
struct Scope {
    parent: Option<Env>,
    /// The bindings of each spelling, with their numbers, oldest first.
    names: HashMap<String, Vec<(usize, Ident, Binding)>>,
    /// The number after the block's items, which are bound before its variables.
    items_end: usize,
    constants: Vec<Rc<syn::ItemConst>>,
    /// The name and the path of each import of an enum's variants. A glob's name is `*`.
    imports: Vec<(String, Vec<String>)>,
}

#[derive(Default)]
pub(super) struct Scopes {
    scopes: Vec<Scope>,
    /// How many names have been bound so far.
    pub(super) bindings: usize,
    has_items: bool,
    /// The guesses about hygiene that look-ups have made.
    pub(super) guesses: RefCell<Vec<Assumption>>,
}

impl Scopes {
    pub(super) fn open(&mut self, frame: Rc<InlineFrame>, parent: Option<Env>) -> Env {
        let (scope, visible_before) = (self.scopes.len(), self.bindings);
        self.scopes.push(Scope::default());
        self.scopes[scope].parent = parent;
        Env {
            frame,
            scope,
            visible_before,
        }
    }

    pub(super) fn bind(&mut self, env: &mut Env, name: &Ident, binding: Binding) {
        let scope = &mut self.scopes[env.scope];
        if binding.is_item() {
            scope.items_end = self.bindings + 1;
        }
        if let Binding::Const(item) = &binding {
            scope.constants.push(item.clone());
            self.has_items = true;
        }
        let bindings = scope.names.entry(name.unraw().to_string()).or_default();
        bindings.push((self.bindings, name.clone(), binding));
        self.bindings += 1;
        env.visible_before = self.bindings;
    }

    /// The enclosing blocks, innermost first. Most functions have no item in any, and so get none.
    fn with_items<'a>(&'a self, env: &Env) -> impl Iterator<Item = &'a Scope> + use<'a> {
        let innermost = self.scopes.get(env.scope).filter(|_| self.has_items);
        std::iter::successors(innermost, |scope| {
            Some(&self.scopes[scope.parent.as_ref()?.scope])
        })
    }

    /// The `const` items of the enclosing blocks, innermost first.
    pub(super) fn constants(&self, env: &Env) -> Vec<Rc<syn::ItemConst>> {
        self.with_items(env)
            .flat_map(|scope| scope.constants.iter().cloned())
            .collect()
    }

    pub(super) fn imports(&self, env: &Env) -> impl Iterator<Item = &(String, Vec<String>)> {
        self.with_items(env).flat_map(|scope| &scope.imports)
    }

    pub(super) fn import(&mut self, env: &Env, name: String, path: Vec<String>) {
        self.scopes[env.scope].imports.push((name, path));
        self.has_items = true;
    }

    /// What the innermost scope itself binds, in order.
    pub(super) fn variables(&self, env: &Env) -> Vec<(Ident, Binding)> {
        let mut all = Vec::from_iter(self.scopes[env.scope].names.values().flatten().cloned());
        all.sort_by_key(|(number, ..)| *number);
        all.into_iter()
            .map(|(_, name, binding)| (name, binding))
            .collect()
    }

    /// Whether the innermost scope itself has this name.
    pub(super) fn binds(&self, env: &Env, name: &str) -> bool {
        self.scopes[env.scope].names.contains_key(name)
    }

    pub(super) fn find(&self, env: &Env, name: &Ident) -> Option<&Binding> {
        self.locate(env, name).map(|(binding, _)| binding)
    }

    /// A name's binding, and the point just after the items of the block that has it.
    pub(super) fn locate(&self, env: &Env, name: &Ident) -> Option<(&Binding, Env)> {
        let text = name.unraw().to_string();
        let is_meant = |bound: &Ident| {
            let guess = env
                .frame
                .function
                .as_ref()
                .and_then(|_| hygiene::guess(bound, name));
            if let (Some(same), true) = (guess, env.frame.is_outermost()) {
                let pair = [bound.clone(), name.clone()];
                self.guesses
                    .borrow_mut()
                    .push(Assumption::Hygiene(pair, same));
            }
            guess.unwrap_or(true)
        };
        let mut enclosing =
            std::iter::successors(Some(env), |env| self.scopes[env.scope].parent.as_ref());
        enclosing.find_map(|env| {
            let scope = &self.scopes[env.scope];
            let (.., binding) =
                scope
                    .names
                    .get(&text)?
                    .iter()
                    .rfind(|(number, bound, binding)| {
                        *number < env.visible_before && (binding.is_item() || is_meant(bound))
                    })?;
            let mut after_items = env.clone();
            after_items.visible_before = scope.items_end;
            Some((binding, after_items))
        })
    }
}

impl Lowerer {
    /// Runs `lower` in a new scope inside `env`.
    pub(super) fn within<T>(&mut self, env: &Env, lower: impl FnOnce(&mut Self) -> T) -> T {
        let inner = self.scopes.open(env.frame.clone(), Some(env.clone()));
        let outer = std::mem::replace(&mut self.env, inner);
        let result = lower(self);
        self.env = outer;
        result
    }

    pub(super) fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.within(&self.env.clone(), lower)
    }

    /// Runs `lower` with the generics of `frame`, and no variables.
    pub(super) fn in_frame<T>(
        &mut self,
        frame: impl Into<Rc<InlineFrame>>,
        lower: impl FnOnce(&mut Self) -> Res<T>,
    ) -> Res<T> {
        let env = self.scopes.open(frame.into(), None);
        self.deeper(|this| this.within(&env, lower))
    }
}
