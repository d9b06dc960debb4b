//! Blocks and statements.

use syn::visit::Visit;
use syn::{Block, Item, Local, Pat, Stmt, UseTree};

use super::infer::Var;
use super::literal::CONSTS;
use super::place::Place;
use super::scope::Binding;
use super::val::Val;
use super::{Lowerer, Res, Stop, unsupported};
use crate::syntax::path::is_std;
use crate::syntax::shape::Shape;

impl Lowerer {
    /// A refused statement is noted and skipped, so that the user sees every refusal at once.
    pub(super) fn block(&mut self, block: &Block, cast_to: Option<Var>) -> Res<Val> {
        let expected = self.expected.take();
        self.scoped(|this| {
            this.items(block)?;
            this.statements(&block.stmts, expected, cast_to)
        })
    }

    fn statements(
        &mut self,
        statements: &[Stmt],
        expected: Option<Shape>,
        cast_to: Option<Var>,
    ) -> Res<Val> {
        let mut refused = false;
        let mut value = Ok(Val::unit());
        for (position, statement) in statements.iter().enumerate() {
            let rest = &statements[position + 1..];
            let outcome = refuse_cfg(statement).and_then(|()| match statement {
                Stmt::Expr(tail, None) if rest.is_empty() => match cast_to {
                    Some(_) => self.expr_for(tail, cast_to),
                    None => self.expecting(expected.clone(), tail),
                },
                _ => self.statement(statement),
            });
            match outcome {
                Ok(result) => value = Ok(result),
                Err(Stop::Diverged) => {
                    // rustc infers types from unreachable code too.
                    if !rest.is_empty() && !self.types.dry_run {
                        self.dry_run(&mut |this| this.statements(rest, None, None));
                    }
                    return Err(if refused {
                        Stop::Poisoned
                    } else {
                        Stop::Diverged
                    });
                }
                Err(stop) => {
                    self.note(stop);
                    refused = true;
                    value = Err(Stop::Poisoned);
                    if let Stmt::Local(local) = statement {
                        self.bind_all(&local.pat, |_| Binding::Value(Val::Poison));
                    }
                }
            }
        }
        value
    }

    pub(super) fn note(&mut self, stop: Stop) {
        const MOST_ERRORS: usize = 32;
        let error = match stop {
            Stop::Refused(error) => Some(error),
            Stop::Poisoned if self.errors.is_empty() => self.deferred.clone().or_else(|| {
                Some(crate::syntax::error::refuse_at(
                    self.span,
                    "this outlives the variable that it borrows",
                    "use the value",
                ))
            }),
            _ => None,
        };
        if let Some(error) = error
            && self.errors.len() < MOST_ERRORS
        {
            // An inlined or unrolled body is lowered more than once.
            let key = |error: &syn::Error| (error.to_string(), error.span().start());
            if self.errors.iter().all(|known| key(known) != key(&error)) {
                self.errors.push(error);
            }
        }
    }

    fn statement(&mut self, statement: &Stmt) -> Res<Val> {
        match statement {
            Stmt::Local(local) => self.local(local).map(|()| Val::unit()),
            Stmt::Expr(expr, _) => self.expr(expr).map(|_| Val::unit()),
            Stmt::Macro(call) if call.semi_token.is_none() => self.macro_call(&call.mac),
            Stmt::Macro(call) => self.macro_call(&call.mac).map(|_| Val::unit()),
            Stmt::Item(_) => Ok(Val::unit()),
        }
    }

    fn local(&mut self, local: &Local) -> Res<()> {
        let Some(init) = &local.init else {
            return self.declare(&local.pat);
        };
        let subject = match &local.pat {
            Pat::Type(typed) => {
                Place::of(self.expecting(Some(self.shape(&typed.ty)?), &init.expr)?)
            }
            _ => self.place(&init.expr)?,
        };
        self.span = local.let_token.span;
        let Some((_, otherwise)) = &init.diverge else {
            return self.pattern(&local.pat, subject).map(drop);
        };
        let outer = self.env.clone();
        if let Some(matches) = self.refutable_pattern(&local.pat, subject)? {
            self.branch(matches, &mut |_| Ok(Val::unit()), &mut |this| {
                this.within(&outer, |this| this.expr(otherwise))
            })?;
        }
        Ok(())
    }

    /// `let x;`, where a written type still guides inference.
    fn declare(&mut self, pattern: &Pat) -> Res<()> {
        match pattern {
            Pat::Type(typed) => {
                let shape = self.shape(&typed.ty)?;
                let placeholder = self.ascribe(Val::Unset, &shape)?;
                self.declare_as(&typed.pat, placeholder);
            }
            _ => self.declare_as(pattern, Val::Unset),
        }
        Ok(())
    }

    fn declare_as(&mut self, pattern: &Pat, placeholder: Val) {
        match (pattern, &placeholder) {
            (Pat::Tuple(tuple), Val::Tuple(fields)) if tuple.elems.len() == fields.len() => {
                tuple
                    .elems
                    .iter()
                    .zip(fields.iter())
                    .for_each(|(pattern, field)| self.declare_as(pattern, field.clone()));
            }
            (Pat::Ident(_), _) => self.bind_all(pattern, |this| {
                Binding::Slot(this.new_variable(placeholder.clone()))
            }),
            _ => self.bind_all(pattern, |this| Binding::Slot(this.new_variable(Val::Unset))),
        }
    }

    fn bind_all(&mut self, pattern: &Pat, mut binding: impl FnMut(&mut Self) -> Binding) {
        struct Names(Vec<syn::Ident>);
        impl Visit<'_> for Names {
            fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
                self.0.push(pattern.ident.clone());
                syn::visit::visit_pat_ident(self, pattern);
            }
        }
        let mut names = Names(Vec::new());
        names.visit_pat(pattern);
        for name in names.0 {
            let binding = binding(self);
            self.scopes.bind(&mut self.env, &name, binding);
        }
    }

    /// Items are in scope in the whole block, so each constant is lowered where it is used.
    fn items(&mut self, block: &Block) -> Res<()> {
        let items = block.stmts.iter().filter_map(|statement| match statement {
            Stmt::Item(item) => Some(item),
            _ => None,
        });
        for item in items {
            match item {
                Item::Const(constant) => {
                    let binding = Binding::Const(std::rc::Rc::new(constant.clone()));
                    self.scopes.bind(&mut self.env, &constant.ident, binding);
                }
                Item::Use(import) => self.import(&import.tree, &mut Vec::new())?,
                Item::Fn(inner) => {
                    return unsupported(
                        &inner.sig.ident,
                        "an inner function",
                        "use a closure, or a `#[fused_fn]` outside the kernel",
                    );
                }
                _ => return unsupported(item, "this item", "move it out of the function"),
            }
        }
        self.scopes.seal_items(&self.env);
        Ok(())
    }

    pub(super) fn constant_item(&mut self, constant: &syn::ItemConst) -> Res<Val> {
        self.deeper(|this| {
            let value = this.expr(&constant.expr)?;
            let shape = this.shape(&constant.ty)?;
            this.ascribe(value, &shape)
        })
    }

    fn import(&mut self, tree: &UseTree, prefix: &mut Vec<String>) -> Res<()> {
        let names = match tree {
            UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                self.import(&path.tree, prefix)?;
                prefix.pop();
                return Ok(());
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .try_for_each(|tree| self.import(tree, prefix));
            }
            UseTree::Name(name) => vec![(name.ident.to_string(), name.ident.clone())],
            UseTree::Rename(name) => vec![(name.ident.to_string(), name.rename.clone())],
            UseTree::Glob(_) => CONSTS
                .iter()
                .map(|(name, ..)| (name.to_string(), syn::Ident::new(name, self.span)))
                // A glob import yields to the other items of its block, wherever they stand.
                .filter(|(_, name)| !self.scopes.binds(&self.env, name))
                .collect(),
        };
        for (name, local) in names {
            let value = match &prefix[..] {
                [root, ty, module] if is_std(root) && module == "consts" => {
                    self.std_constant(ty, &name)
                }
                _ => None,
            };
            let Some(value) = value else {
                return unsupported(tree, "this `use`", "move it out of the function");
            };
            self.scopes
                .bind(&mut self.env, &local, Binding::Import(value));
        }
        Ok(())
    }

    /// Binds a pattern that always matches.
    pub(super) fn bind(&mut self, pattern: &Pat, value: Val) -> Res<()> {
        self.pattern(pattern, Place::of(value)).map(drop)
    }
}

/// A macro sees code that `cfg` will remove, and cannot tell whether it will.
fn refuse_cfg(statement: &Stmt) -> Res<()> {
    struct Find(Option<syn::Attribute>);
    impl Visit<'_> for Find {
        fn visit_attribute(&mut self, attribute: &syn::Attribute) {
            if attribute.path().is_ident("cfg") {
                self.0.get_or_insert_with(|| attribute.clone());
            }
        }

        fn visit_block(&mut self, _: &Block) {}
    }
    let mut find = Find(None);
    find.visit_stmt(statement);
    match find.0 {
        Some(attribute) => unsupported(
            attribute,
            "`#[cfg]`",
            "put it on a whole kernel or helper, or test a constant: `const FAST: bool = cfg!(…);`",
        ),
        None => Ok(()),
    }
}
