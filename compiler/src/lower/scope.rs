//! Variables, and the function whose body is being lowered.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use syn::Ident;
use syn::ext::IdentExt;

use super::Assumption;
use super::infer::Var;
use super::slot::Slot;
use super::val::Val;
use crate::ir::Route;
use crate::syntax::{Source, hygiene};

/// One inlined call of a kernel, helper or library function.
#[derive(Default)]
pub(super) struct Frame {
    /// `None` in the library.
    pub(super) source: Option<Rc<Source>>,
    pub(super) route: Route,
    pub(super) generic_names: Vec<String>,
    pub(super) generics: Vec<Var>,
}

impl Frame {
    /// Whether this is the function under the attribute, rather than one that it calls.
    pub(super) fn is_outermost(&self) -> bool {
        self.source.is_some() && self.route.is_empty()
    }
}

#[derive(Clone)]
pub(super) enum Binding {
    Value(Val),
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
#[derive(Clone)]
pub(super) struct Env {
    pub(super) frame: Rc<Frame>,
    scope: usize,
    /// Bindings numbered from here on come later in the source.
    horizon: usize,
}

struct Scope {
    parent: Option<(usize, usize)>,
    names: HashMap<String, Vec<(usize, Ident, Binding)>>,
    /// The horizon after its items, and before its variables.
    items: usize,
}

#[derive(Default)]
pub(super) struct Scopes {
    scopes: Vec<Scope>,
    bindings: usize,
    /// The guesses about hygiene that look-ups have made.
    pub(super) guesses: RefCell<Vec<Assumption>>,
}

impl Scopes {
    fn open(&mut self, frame: Rc<Frame>, parent: Option<(usize, usize)>) -> Env {
        self.scopes.push(Scope {
            parent,
            names: HashMap::new(),
            items: 0,
        });
        Env {
            frame,
            scope: self.scopes.len() - 1,
            horizon: self.bindings,
        }
    }

    pub(super) fn root(&mut self, frame: Rc<Frame>) -> Env {
        self.open(frame, None)
    }

    pub(super) fn child(&mut self, env: &Env) -> Env {
        self.open(env.frame.clone(), Some((env.scope, env.horizon)))
    }

    pub(super) fn bind(&mut self, env: &mut Env, name: &Ident, binding: Binding) {
        self.scopes[env.scope]
            .names
            .entry(name.unraw().to_string())
            .or_default()
            .push((self.bindings, name.clone(), binding));
        self.bindings += 1;
        env.horizon = self.bindings;
    }

    /// How many names have been bound so far.
    pub(super) fn bindings(&self) -> usize {
        self.bindings
    }

    /// Whether the innermost scope itself has this name.
    pub(super) fn binds(&self, env: &Env, name: &Ident) -> bool {
        self.scopes[env.scope].names.contains_key(&name.to_string())
    }

    pub(super) fn seal_items(&mut self, env: &Env) {
        self.scopes[env.scope].items = env.horizon;
    }

    pub(super) fn find(&self, env: &Env, name: &Ident) -> Option<&Binding> {
        self.locate(env, name).map(|(binding, _)| binding)
    }

    /// A name's binding, and the point just after the items of the block that has it.
    pub(super) fn locate(&self, env: &Env, name: &Ident) -> Option<(&Binding, Env)> {
        let text = name.unraw().to_string();
        let is_meant = |bound: &Ident| {
            let Some(same) = env
                .frame
                .source
                .as_ref()
                .and_then(|_| hygiene::guess(bound, name))
            else {
                return true;
            };
            if env.frame.is_outermost() {
                self.guesses
                    .borrow_mut()
                    .push(Assumption::Hygiene([bound.clone(), name.clone()], same));
            }
            same
        };
        let mut next = Some((env.scope, env.horizon));
        while let Some((at, horizon)) = next {
            let scope = &self.scopes[at];
            let mut shadowing = scope.names.get(&text).into_iter().flatten().rev();
            if let Some((.., binding)) = shadowing.find(|(number, bound, binding)| {
                *number < horizon && (binding.is_item() || is_meant(bound))
            }) {
                return Some((
                    binding,
                    Env {
                        frame: env.frame.clone(),
                        scope: at,
                        horizon: scope.items,
                    },
                ));
            }
            next = scope.parent;
        }
        None
    }
}
