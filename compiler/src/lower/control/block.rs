//! Blocks, and their statements and items.

use std::rc::Rc;

use syn::visit::Visit;
use syn::{Block, Expr, Ident, Item, Local, Pat, Stmt, UseTree};

use super::skip;
use crate::lower::expr::CONSTS;
use crate::lower::{Binding, Lowerer, Place, Res, Stop, SymValue, Ty};
use crate::syntax::hygiene::same_name;
use crate::syntax::path::is_std;

const MOVE_OUT: &str = "move it out of the function";

/// Whether the statement is a `let` of the variable with which the `rest` of its block ends.
fn binds_tail(statement: &Stmt, rest: &[Stmt]) -> bool {
    let (
        Stmt::Local(Local {
            pat: Pat::Ident(own),
            ..
        }),
        [between @ .., Stmt::Expr(Expr::Path(tail), None)],
    ) = (statement, rest)
    else {
        return false;
    };
    let rebinds =
        |other: &Stmt| matches!(other, Stmt::Local(it) if variables(&it.pat).contains(&own.ident));
    tail.path
        .get_ident()
        .is_some_and(|name| same_name(name, &own.ident))
        && !between.iter().any(rebinds)
}

/// The variables that a pattern binds.
fn variables(pattern: &Pat) -> Vec<Ident> {
    struct Variables(Vec<Ident>);
    impl Visit<'_> for Variables {
        fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
            self.0.push(pattern.ident.clone());
            syn::visit::visit_pat_ident(self, pattern);
        }
    }
    let mut found = Variables(Vec::new());
    found.visit_pat(pattern);
    found.0
}

impl Lowerer {
    pub(crate) fn block(&mut self, block: &Block, expected: &Ty) -> Res<SymValue> {
        self.scoped(|this| {
            // Items are in scope in the whole block.
            for statement in &block.stmts {
                if let Stmt::Item(item) = statement {
                    this.declare_item(item)?;
                }
            }
            this.statements(&block.stmts, expected)
        })
    }

    /// A refused statement is noted and skipped, so that the user sees every refusal at once.
    fn statements(&mut self, mut statements: &[Stmt], expected: &Ty) -> Res<SymValue> {
        let (mut value, mut divergence) = (Ok(SymValue::unit()), Stop::Diverged);
        while let [statement, rest @ ..] = statements {
            statements = rest;
            let gives_value = rest.is_empty()
                || (self.types.deep(expected).is_marked() && binds_tail(statement, rest));
            let mut lowered = self.statement(statement, gives_value.then_some(expected));
            if let (Stmt::Local(local), Ok(_)) = (statement, &lowered) {
                lowered = self.place_local_arrays(local, rest).and(lowered);
            }
            value = match lowered {
                Ok(value) => Ok(value),
                Err(Stop::Diverged) => {
                    // rustc infers types from unreachable code too.
                    if !rest.is_empty() && !self.types.dry_run {
                        self.dry_run(&mut |this| this.statements(rest, &Ty::Infer));
                    }
                    return Err(divergence);
                }
                Err(stop) => {
                    self.note(stop);
                    if let Stmt::Local(local) = statement {
                        self.bind_all(&local.pat, |_| Binding::Value(SymValue::Poison));
                    }
                    divergence = Stop::Poisoned;
                    Err(Stop::Poisoned)
                }
            };
        }
        value
    }

    /// `tail` is the block's expected type, if this is its last statement, or binds the variable that is.
    fn statement(&mut self, statement: &Stmt, tail: Option<&Ty>) -> Res<SymValue> {
        if let Some(attribute) = find_cfg(statement) {
            let help = "put it on a whole kernel or helper, or test a constant: `const FAST: bool = cfg!(…);`";
            return self.unsupported(attribute, "`#[cfg]`", help);
        }
        match (statement, tail) {
            (Stmt::Expr(expr, None), Some(expected)) => return self.expr_as(expr, expected),
            (Stmt::Macro(call), _) if call.semi_token.is_none() => {
                return self.macro_call(&call.mac);
            }
            (Stmt::Expr(expr, _), _) => drop(self.expr(expr)?),
            (Stmt::Macro(call), _) => drop(self.macro_call(&call.mac)?),
            (Stmt::Local(local), _) => {
                self.local(local, &self.types.deep(tail.unwrap_or(&Ty::Infer)))?
            }
            (Stmt::Item(_), _) => {}
        }
        Ok(SymValue::unit())
    }

    fn local(&mut self, local: &Local, expected: &Ty) -> Res<()> {
        let Some(init) = &local.init else {
            return self.declare(&local.pat, SymValue::Unset);
        };
        let subject = match &local.pat {
            Pat::Type(typed) => Place::of(self.expr_as(&init.expr, &self.ty(&typed.ty)?)?),
            _ if expected.is_marked() && matches!(*init.expr, Expr::Call(_)) => {
                Place::of(self.expr_as(&init.expr, expected)?)
            }
            _ => self.place(&init.expr)?,
        };
        self.blame(local.let_token.span);
        let outer = self.env.clone();
        let matches = self.pattern(&local.pat, subject, init.diverge.is_some())?;
        if let (Some(matches), Some((_, diverge))) = (matches, &init.diverge) {
            let mut otherwise = |this: &mut Self| this.within(&outer, |this| this.expr(diverge));
            self.branch(matches, &mut skip, &mut otherwise)?;
        }
        Ok(())
    }

    /// `let x;`. If a type is written, zeros of that type stand in, so that it guides inference.
    fn declare(&mut self, pattern: &Pat, zeros: SymValue) -> Res<()> {
        match (pattern, &zeros) {
            (Pat::Type(typed), _) => {
                let zeros = self.ascribe(SymValue::Unset, &self.ty(&typed.ty)?)?;
                self.declare(&typed.pat, zeros)?;
            }
            (Pat::Tuple(tuple), SymValue::Tuple(fields)) if tuple.elems.len() == fields.len() => {
                for (pattern, field) in tuple.elems.iter().zip(fields.iter()) {
                    self.declare(pattern, field.clone())?;
                }
            }
            (Pat::Ident(_), _) => {
                self.bind_all(pattern, |this| Binding::Slot(this.slots.add(zeros.clone())))
            }
            _ => self.bind_all(pattern, |this| {
                Binding::Slot(this.slots.add(SymValue::Unset))
            }),
        }
        Ok(())
    }

    /// Binds every variable in a pattern, without matching it against a value.
    fn bind_all(&mut self, pattern: &Pat, mut binding: impl FnMut(&mut Self) -> Binding) {
        for name in variables(pattern) {
            let binding = binding(self);
            self.scopes.bind(&mut self.env, &name, binding);
        }
    }

    fn declare_item(&mut self, item: &Item) -> Res<()> {
        match item {
            Item::Const(constant) => {
                let binding = Binding::Const(Rc::new(constant.clone()));
                self.scopes.bind(&mut self.env, &constant.ident, binding);
                Ok(())
            }
            Item::Use(import) => self.import(&import.tree, &[]),
            Item::Fn(inner) => {
                let help = "use a closure, or a `#[fused_fn]` outside the kernel";
                self.unsupported(&inner.sig.ident, "an inner function", help)
            }
            _ => self.unsupported(item, "this item", MOVE_OUT),
        }
    }

    /// A `use` of std's float constants, or of a marked enum's variants.
    fn import(&mut self, tree: &UseTree, prefix: &[String]) -> Res<()> {
        let is_marked = self
            .generics()
            .items
            .item(prefix, crate::syntax::Kind::Type)
            .is_some();
        let names = match tree {
            UseTree::Glob(_) if is_marked => {
                self.scopes.import(&self.env, "*".into(), prefix.into());
                return Ok(());
            }
            UseTree::Name(variant) if is_marked => {
                let name = variant.ident.to_string();
                self.scopes
                    .import(&self.env, name.clone(), [prefix, &[name]].concat());
                return Ok(());
            }
            UseTree::Path(path) => {
                return self.import(&path.tree, &[prefix, &[path.ident.to_string()]].concat());
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .try_for_each(|tree| self.import(tree, prefix));
            }
            UseTree::Name(name) => vec![(name.ident.to_string(), name.ident.clone())],
            UseTree::Rename(name) => vec![(name.ident.to_string(), name.rename.clone())],
            // A glob import yields to the other items of its block, wherever they stand.
            UseTree::Glob(glob) => {
                let free = CONSTS
                    .iter()
                    .filter(|(name, ..)| !self.scopes.binds(&self.env, name));
                let span = glob.star_token.span;
                Vec::from_iter(free.map(|(name, ..)| (name.to_string(), Ident::new(name, span))))
            }
        };
        for (name, local) in names {
            let value = match prefix {
                [root, ty, module] if is_std(root) && module == "consts" => {
                    self.std_constant(ty, &name)
                }
                _ => None,
            };
            let Some(value) = value else {
                return self.unsupported(tree, "this `use`", MOVE_OUT);
            };
            self.scopes
                .bind(&mut self.env, &local, Binding::Import(value));
        }
        Ok(())
    }
}

/// A macro sees code that `#[cfg]` will remove, and cannot tell whether it will.
fn find_cfg(statement: &Stmt) -> Option<&syn::Attribute> {
    struct Find<'a>(Option<&'a syn::Attribute>);
    impl<'a> Visit<'a> for Find<'a> {
        fn visit_attribute(&mut self, attribute: &'a syn::Attribute) {
            self.0 = self
                .0
                .or(attribute.path().is_ident("cfg").then_some(attribute));
        }

        fn visit_block(&mut self, _: &Block) {}
    }
    let mut find = Find(None);
    find.visit_stmt(statement);
    find.0
}
