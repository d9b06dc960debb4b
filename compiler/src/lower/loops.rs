//! `loop`, `while`, `for`, and the jumps out of them.

use syn::visit::{self, Visit};
use syn::{Expr, ExprBreak, ExprContinue, ExprForLoop, ExprLoop, ExprWhile, Ident, Label};

use super::flow::Jump;
use super::iter::Iter;
use super::scope::{Binding, Env};
use super::val::Val;
use super::{Lowerer, Res, Stop};
use crate::syntax::hygiene::same_name;
use crate::syntax::limits;

fn label(label: &Option<Label>) -> Option<Ident> {
    label.as_ref().map(|label| label.name.ident.clone())
}

/// Receives each item of an iterator.
pub(super) type Consume<'a> = &'a mut dyn FnMut(&mut Lowerer, Val) -> Res<Val>;

impl Lowerer {
    fn endless(&mut self, label: Option<Ident>, body: super::flow::Lower) -> Res<Val> {
        self.catch(Jump::Break(label.clone()), &mut |this| {
            let count = this.size(usize::MAX);
            this.repeat(count, &mut |this, _| {
                this.catch(Jump::Continue(label.clone()), body)
            })?;
            Err(Stop::Diverged)
        })
    }

    pub(super) fn loop_expr(&mut self, repeat: &ExprLoop) -> Res<Val> {
        self.span = repeat.loop_token.span;
        self.endless(label(&repeat.label), &mut |this| {
            this.block(&repeat.body, None)
        })
    }

    pub(super) fn while_expr(&mut self, repeat: &ExprWhile) -> Res<Val> {
        self.span = repeat.while_token.span;
        self.endless(label(&repeat.label), &mut |this| {
            this.test(
                &repeat.cond,
                &mut |this| this.block(&repeat.body, None),
                &mut |this| this.leave_loop(Val::unit()),
            )
        })
    }

    pub(super) fn for_expr(&mut self, repeat: &ExprForLoop) -> Res<Val> {
        let items = self.expr(&repeat.expr)?;
        self.span = repeat.for_token.span;
        let items = self.iterator(items)?;
        let unroll = self.indexes_array(&self.env, |finder| finder.visit_block(&repeat.body));
        let label = label(&repeat.label);
        self.catch(Jump::Break(label.clone()), &mut |this| {
            this.for_each(&items, unroll, &mut |this, item| {
                this.catch(Jump::Continue(label.clone()), &mut |this| {
                    this.scoped(|this| {
                        this.bind(&repeat.pat, item.clone())?;
                        this.block(&repeat.body, None)
                    })
                })
            })?;
            Ok(Val::unit())
        })
    }

    /// Whether a loop over these items is unrolled here, which turns its indices into literals.
    pub(super) fn unrolled_count(&self, items: &Iter, indexes_array: bool) -> Option<usize> {
        let wanted = indexes_array || items.touches_array;
        self.known(items.count)
            .filter(|count| wanted && (1..=limits::ARRAY).contains(count))
    }

    pub(super) fn for_each(
        &mut self,
        items: &Iter,
        indexes_array: bool,
        consume: Consume,
    ) -> Res<()> {
        let span = self.span;
        let Some(count) = self.unrolled_count(items, indexes_array) else {
            return self.repeat(items.count, &mut |this, index| {
                this.item(items, index, consume)
            });
        };
        for index in 0..count {
            self.region(&mut |this| {
                this.guard();
                this.span = span;
                let index = this.size(index);
                this.item(items, index, consume).map(|_| Val::Unset)
            })?;
        }
        self.guard();
        Ok(())
    }

    /// Whether the code indexes an array variable that is in scope at `env`.
    pub(super) fn indexes_array(&self, env: &Env, walk: impl FnOnce(&mut Indexed)) -> bool {
        let mut indexed = Indexed(Vec::new());
        walk(&mut indexed);
        indexed.0.iter().any(|name| {
            let mut value = match self.scopes.find(env, name) {
                Some(Binding::Value(value)) => value,
                Some(Binding::Slot(slot)) => self.slot_value(*slot).unwrap_or(&Val::Unset),
                _ => return false,
            };
            if let Val::Ref(place) = value {
                value = place
                    .slot()
                    .and_then(|slot| self.slot_value(slot))
                    .unwrap_or(value);
            }
            matches!(value, Val::Array(_))
        })
    }

    pub(super) fn leave_loop(&mut self, value: Val) -> Res<Val> {
        self.jump(value, |jump| matches!(jump, Jump::Break(_)))
    }

    pub(super) fn break_expr(&mut self, exit: &ExprBreak) -> Res<Val> {
        let value = exit
            .expr
            .as_ref()
            .map_or(Ok(Val::unit()), |value| self.expr(value))?;
        self.span = exit.break_token.span;
        let Some(wanted) = exit.label.as_ref().map(|label| label.ident.clone()) else {
            return self.leave_loop(value);
        };
        self.jump(value, |jump| matches!(jump, Jump::Break(Some(label)) | Jump::Block(Some(label)) if same_name(label, &wanted)))
    }

    pub(super) fn continue_expr(&mut self, next: &ExprContinue) -> Res<Val> {
        self.span = next.continue_token.span;
        let wanted = next.label.as_ref().map(|label| label.ident.clone());
        self.jump(
            Val::unit(),
            |jump| matches!(jump, Jump::Continue(label) if wanted.as_ref().is_none_or(|wanted| label.as_ref().is_some_and(|label| same_name(label, wanted)))),
        )
    }
}

/// The variables that are indexed by something other than a literal.
pub(super) struct Indexed(Vec<Ident>);

impl Visit<'_> for Indexed {
    fn visit_expr_index(&mut self, index: &syn::ExprIndex) {
        let mut base = &*index.expr;
        while let Expr::Index(syn::ExprIndex { expr, .. })
        | Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Unary(syn::ExprUnary { expr, .. }) = base
        {
            base = expr;
        }
        if let (Expr::Path(base), false) = (base, matches!(*index.index, Expr::Lit(_))) {
            self.0.extend(base.path.get_ident().cloned());
        }
        visit::visit_expr_index(self, index);
    }
}
