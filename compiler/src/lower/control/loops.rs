//! `loop`, `while` and `for`, and the jumps out of them.

use std::collections::HashMap;

use syn::visit::{self, Visit};
use syn::{Expr, ExprBreak, ExprContinue, ExprForLoop, ExprLoop, ExprWhile, Ident, Label};

use super::Jump;
use crate::ir::{InstKind, Op, Scalar, SerialLoop, Value};
use crate::lower::iter::Iter;
use crate::lower::value::either;
use crate::lower::{Consume, Env, FALSE, Lower, Lowerer, Res, Stop, SymValue, Ty};
use crate::syntax::hygiene::same_name;

/// The most items for which a loop that indexes an array is always unrolled.
const SHORT: usize = 16;

fn name(label: &Option<Label>) -> Option<Ident> {
    label.as_ref().map(|label| label.name.ident.clone())
}

/// Whether a jump to the label `wanted`, or to none, can mean a target that has `label`.
fn names(wanted: &Option<syn::Lifetime>, label: &Option<Ident>) -> bool {
    let is_label =
        |wanted: &syn::Lifetime| label.iter().any(|label| same_name(label, &wanted.ident));
    wanted.as_ref().is_none_or(is_label)
}

impl Lowerer {
    /// Emits a loop of at most `count` iterations, which any jump out of `body` ends.
    ///
    /// Each scalar in a slot gets a fresh value for the body to read. Those that the body changes become
    /// the loop's state, and the others become aliases of their first values.
    pub(crate) fn repeat(
        &mut self,
        count: Value,
        body: &mut dyn FnMut(&mut Self, Value) -> Res<SymValue>,
    ) -> Res<SymValue> {
        if let Some(shape) = self.flattened.shape_of(count) {
            return self.loop_nest(&shape, &[], &|this, inner| inner(this), body);
        }
        let (span, errors) = (self.span, self.errors.len());
        let (before, mut first) = (self.slots.values.clone(), HashMap::new());
        for (slot, value) in before.iter().enumerate() {
            let mut carry = |initial| {
                let state = self.value_like(initial);
                let name = &mut self.values[state.index()].name;
                *name = self.slots.owners[slot].1.clone().or(name.take());
                first.insert(state, initial);
                state
            };
            self.slots.values[slot] = value.map(&mut carry).unwrap_or_else(|| value.clone());
        }
        // A jump ends the loop, so every iteration starts with the flags as they were.
        for target in &self.flow.targets {
            self.slots[target.flag] = before[target.flag.index].clone();
        }
        let (entry, index_type) = (self.slots.values.clone(), self.types.exactly(Scalar::Usize));
        let index = self.new_value(index_type);
        let lowered = self.nested(|this| {
            this.region(&mut |this| body(this, index).map(|_| SymValue::Unset))?;
            let jumped = this.jumped().unwrap_or(FALSE);
            Ok(this.op(Op::Not, &[jumped]))
        });
        let exit = std::mem::replace(&mut self.slots.values, before);
        self.span = span;
        if self.fill_variants(&exit) && !self.is_over_budget() {
            self.errors.truncate(errors);
            return self.repeat(count, body);
        }
        let (mut body, again) = lowered?;
        body.yields.push(again);

        let (mut args, mut state, mut results) = (vec![count], Vec::new(), Vec::new());
        for (slot, (entry, exit)) in entry.iter().zip(&exit).enumerate() {
            if matches!(exit, SymValue::Poison) && !matches!(entry, SymValue::Poison) {
                return Err(Stop::Poisoned);
            }
            if !entry.is(exit) && entry.map(&mut |scalar| scalar).is_none() {
                return self.cannot_choose(exit);
            }
            let after = entry.zip(exit, &mut |carried, next| {
                let like = either(carried, next);
                let initial = carried.map(|carried| *first.get(&carried).unwrap_or(&carried));
                let Some(next) = next.filter(|next| Some(*next) != carried) else {
                    self.values[like.index()].alias = initial.filter(|initial| *initial != like);
                    return initial.unwrap_or(like);
                };
                let carried = carried.filter(|carried| first.contains_key(carried));
                args.push(initial.unwrap_or_else(|| self.zero(self.var(like))));
                state.push(carried.unwrap_or_else(|| self.value_like(like)));
                body.yields.push(next);
                results.push(self.value_like(like));
                results[results.len() - 1]
            });
            self.slots.values[slot] = after.map_or_else(|| self.cannot_choose(exit), Ok)?;
        }
        let repeat = SerialLoop::new(index, state, body);
        self.push(InstKind::SerialLoop(Box::new(repeat)), args, results);
        self.continue_with(SymValue::unit())
    }

    /// An enum such as `None` has no value for the fields of its other variants, so a loop cannot carry
    /// them. Gives zeros to those that are set at the loop's `exit`, and says whether there were any.
    fn fill_variants(&mut self, exit: &[SymValue]) -> bool {
        let lacks_fields = |value: &SymValue| matches!(value, SymValue::Adt(_, parts) if parts.iter().any(SymValue::is_unset));
        let mut filled = false;
        for (slot, before) in self.slots.values.clone().into_iter().enumerate() {
            let mut fill = |old: Option<Value>, new| {
                filled |= old.is_none();
                old.unwrap_or_else(|| self.zero(self.var(either(old, new))))
            };
            if before.contains(lacks_fields) {
                self.slots.values[slot] = before.zip(&exit[slot], &mut fill).unwrap_or(before);
            }
        }
        filled
    }

    fn endless(&mut self, label: &Option<Label>, body: Lower) -> Res<SymValue> {
        self.catch(Jump::Break(name(label)), &mut |this| {
            let count = this.size(usize::MAX);
            this.repeat(count, &mut |this, _| {
                this.catch(Jump::Continue(name(label)), body)
            })?;
            Err(Stop::Diverged)
        })
    }

    pub(crate) fn loop_expr(&mut self, repeat: &ExprLoop) -> Res<SymValue> {
        self.blame(repeat.loop_token.span);
        self.endless(&repeat.label, &mut |this| {
            this.block(&repeat.body, &Ty::Infer)
        })
    }

    pub(crate) fn while_expr(&mut self, repeat: &ExprWhile) -> Res<SymValue> {
        self.blame(repeat.while_token.span);
        let mut body = |this: &mut Self| this.block(&repeat.body, &Ty::Infer);
        self.endless(&repeat.label, &mut |this| {
            this.test(&repeat.cond, &mut body, &mut Self::leave_loop)
        })
    }

    pub(crate) fn for_expr(&mut self, repeat: &ExprForLoop) -> Res<SymValue> {
        let items = self.expr(&repeat.expr)?;
        self.blame(repeat.for_token.span);
        let items = self.iterator(items)?;
        let unroll = self.indexes_array(&self.env, |finder| finder.visit_block(&repeat.body))
            && !self.cycles_through_arrays(&items, &repeat.body);
        let mut body = |this: &mut Self, item: SymValue| {
            this.catch(Jump::Continue(name(&repeat.label)), &mut |this| {
                this.scoped(|this| {
                    this.bind(&repeat.pat, item.clone())?;
                    this.block(&repeat.body, &Ty::Infer)
                })
            })
        };
        let exit = Jump::Break(name(&repeat.label));
        self.catch(exit, &mut |this| this.for_each(&items, unroll, &mut body))
    }

    /// The number of items, if a loop over them is to be unrolled. That is so where they come from a
    /// small array, or the body indexes one: with literal indices, the array can stay in registers.
    pub(crate) fn unrolled_count(&self, items: &Iter, indexes_array: bool) -> Option<usize> {
        let count = self
            .known(items.count)
            .filter(|_| indexes_array || items.touches_array);
        count.filter(|count| (1..=crate::syntax::limits::ARRAY).contains(count))
    }

    pub(crate) fn for_each(&mut self, items: &Iter, unroll: bool, body: Consume) -> Res<SymValue> {
        self.until_ended(items, &mut |this| this.each_index(items, unroll, body))
    }

    fn each_index(&mut self, items: &Iter, unroll: bool, body: Consume) -> Res<SymValue> {
        let Some(count) = self.unrolled_count(items, unroll) else {
            for segment in self.segments(items) {
                self.repeat(segment.count, &mut |this, index| {
                    this.item(&segment, index, body)
                })?;
            }
            return Ok(SymValue::unit());
        };
        let span = self.span;
        for index in 0..count {
            self.region(&mut |this| {
                this.guard();
                this.span = span;
                let index = this.size(index);
                this.item(items, index, body).map(|_| SymValue::Unset)
            })?;
        }
        self.continue_with(SymValue::unit())
    }

    /// Whether the code that `walk` visits indexes an array variable that is in scope at `env`.
    pub(crate) fn indexes_array(&self, env: &Env, walk: impl FnOnce(&mut Indexed)) -> bool {
        let mut indexed = Indexed::default();
        walk(&mut indexed);
        self.arrays(env, &indexed).next().is_some()
    }

    /// Whether a long loop holds other loops, and indexes only arrays of numbers that are shorter than it.
    /// Selecting their elements then costs little, and a copy of the body for each item would cost much.
    fn cycles_through_arrays(&self, items: &Iter, body: &syn::Block) -> bool {
        let mut indexed = Indexed::default();
        indexed.visit_block(body);
        let count = self.known(items.count).unwrap_or(0);
        let is_short = |array: &SymValue| {
            matches!(array, SymValue::Array(elements) if elements.len() < count.min(SHORT))
                && array.map(&mut |scalar| scalar).is_some()
        };
        indexed.has_loop && count > SHORT && self.arrays(&self.env, &indexed).all(is_short)
    }

    /// The values of the indexed variables that are arrays, or hold one.
    fn arrays<'a>(
        &'a self,
        env: &'a Env,
        indexed: &'a Indexed,
    ) -> impl Iterator<Item = &'a SymValue> {
        let value = |name| match self.peek(self.scopes.find(env, name)?)? {
            SymValue::Ref(place) => self.slots.get(place.slot()?),
            value => Some(value),
        };
        let is_array = |value: &SymValue| matches!(value, SymValue::Array(_));
        let values = indexed.names.iter().filter_map(value);
        values
            .filter(move |value| is_array(value) || (value.is_marked() && value.contains(is_array)))
    }

    pub(crate) fn leave_loop(&mut self) -> Res<SymValue> {
        self.jump(SymValue::unit(), |jump| matches!(jump, Jump::Break(_)))
    }

    pub(crate) fn labelled_block(&mut self, block: &syn::ExprBlock) -> Res<SymValue> {
        let exit = Jump::Block(name(&block.label));
        self.catch(exit, &mut |this| this.block(&block.block, &Ty::Infer))
    }

    pub(crate) fn break_expr(&mut self, exit: &ExprBreak) -> Res<SymValue> {
        let value = self.optional_expr(exit.expr.as_deref(), &Ty::Infer)?;
        self.blame(exit.break_token.span);
        self.jump(value, |jump| match jump {
            Jump::Break(label) => names(&exit.label, label),
            Jump::Block(label) => exit.label.is_some() && names(&exit.label, label),
            _ => false,
        })
    }

    pub(crate) fn continue_expr(&mut self, next: &ExprContinue) -> Res<SymValue> {
        self.blame(next.continue_token.span);
        let test = |jump: &Jump| matches!(jump, Jump::Continue(label) if names(&next.label, label));
        self.jump(SymValue::unit(), test)
    }
}

/// Collects the variables that are indexed by something other than a literal.
#[derive(Default)]
pub(crate) struct Indexed {
    names: Vec<Ident>,
    has_loop: bool,
}

impl Visit<'_> for Indexed {
    fn visit_expr(&mut self, expr: &Expr) {
        self.has_loop |= matches!(expr, Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_));
        visit::visit_expr(self, expr);
    }

    fn visit_expr_index(&mut self, index: &syn::ExprIndex) {
        let mut base = &*index.expr;
        while let Expr::Index(syn::ExprIndex { expr, .. })
        | Expr::Field(syn::ExprField { base: expr, .. })
        | Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Unary(syn::ExprUnary { expr, .. }) = base
        {
            base = expr;
        }
        if let (Expr::Path(base), false) = (base, matches!(*index.index, Expr::Lit(_))) {
            self.names.extend(base.path.get_ident().cloned());
        }
        visit::visit_expr_index(self, index);
    }
}
