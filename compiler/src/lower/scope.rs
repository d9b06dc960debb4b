//! Variables, and the function whose body is being lowered.

use std::collections::HashMap;
use std::rc::Rc;

use super::infer::Var;
use super::val::Val;
use crate::program::Route;
use crate::source::Source;

/// One inlined call of a kernel, helper or library function.
#[derive(Default)]
pub(super) struct Frame {
    /// `None` in the library.
    pub(super) source: Option<Rc<Source>>,
    pub(super) route: Route,
    pub(super) generic_names: Vec<String>,
    pub(super) generics: Vec<Var>,
}

#[derive(Clone)]
pub(super) enum Binding {
    Value(Val),
    /// A variable that can be assigned to.
    Slot(usize),
    /// A `const` item in the body.
    Const(Rc<syn::ItemConst>),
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
    names: HashMap<String, Vec<(usize, Binding)>>,
    /// The horizon after its items, and before its variables.
    items: usize,
}

#[derive(Default)]
pub(super) struct Scopes {
    scopes: Vec<Scope>,
    bindings: usize,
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

    pub(super) fn bind(&mut self, env: &mut Env, name: String, binding: Binding) {
        self.scopes[env.scope]
            .names
            .entry(name)
            .or_default()
            .push((self.bindings, binding));
        self.bindings += 1;
        env.horizon = self.bindings;
    }

    /// How many names have been bound so far.
    pub(super) fn bindings(&self) -> usize {
        self.bindings
    }

    pub(super) fn seal_items(&mut self, env: &Env) {
        self.scopes[env.scope].items = env.horizon;
    }

    pub(super) fn find(&self, env: &Env, name: &str) -> Option<&Binding> {
        self.locate(env, name).map(|(binding, _)| binding)
    }

    /// A name's binding, and the point just after the items of the block that has it.
    pub(super) fn locate(&self, env: &Env, name: &str) -> Option<(&Binding, Env)> {
        let mut next = Some((env.scope, env.horizon));
        while let Some((at, horizon)) = next {
            let scope = &self.scopes[at];
            let mut shadowing = scope.names.get(name).into_iter().flatten().rev();
            if let Some((_, binding)) = shadowing.find(|(number, _)| *number < horizon) {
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
