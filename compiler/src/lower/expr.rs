//! Expressions.

use std::rc::Rc;

use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Expr, ExprCast, ExprRange, ExprStruct, RangeLimits, Token, UnOp};

use super::flow::Jump;
use super::infer::{Class, Var};
use super::place::Root;
use super::val::{Range, Val};
use super::{Lowerer, Res, unsupported};
use crate::ir::{Scalar, Value};
use crate::syntax::limits;
use crate::syntax::shape::{Shape, array_len, check_array_size};

/// Bounds the work of inlining even where it emits nothing.
const MOST_STEPS: usize = 8 * limits::OPERATIONS;

impl Lowerer {
    pub(super) fn expr(&mut self, expr: &Expr) -> Res<Val> {
        self.expr_for(expr, None)
    }

    /// Lowers an expression for which the source writes a type, perhaps.
    pub(super) fn expecting(&mut self, shape: Option<Shape>, expr: &Expr) -> Res<Val> {
        self.expected = shape.clone();
        let value = self.expr(expr)?;
        match (&value, shape) {
            (Val::Path(_), Some(shape)) => self.ascribe(value, &shape),
            _ => Ok(value),
        }
    }

    /// Lowers an expression, which may be the operand of a cast.
    pub(super) fn expr_for(&mut self, expr: &Expr, cast_to: Option<Var>) -> Res<Val> {
        self.spend()?;
        let passes_on = matches!(
            expr,
            Expr::Paren(_)
                | Expr::Group(_)
                | Expr::Block(_)
                | Expr::If(_)
                | Expr::Match(_)
                | Expr::Call(_)
                | Expr::Tuple(_)
                | Expr::Array(_)
        );
        self.expected.take_if(|_| !passes_on);
        match expr {
            Expr::Lit(written) => self.written_literal(&written.lit, cast_to).map(Val::Scalar),
            Expr::Paren(inner) => self.expr_for(&inner.expr, cast_to),
            Expr::Group(inner) => self.expr_for(&inner.expr, cast_to),

            Expr::Unary(unary) if !matches!(unary.op, UnOp::Deref(_)) => self.unary(unary, cast_to),
            Expr::Path(_) | Expr::Unary(_) | Expr::Field(_) | Expr::Index(_) => {
                self.place_value(expr)
            }
            Expr::Binary(binary) => self.binary(binary),
            Expr::Assign(assign) => self.assign(assign),
            Expr::Cast(cast) => self.cast_expr(cast),
            Expr::Call(call) => self.call_expr(call),
            Expr::MethodCall(call) => self.method_expr(call),
            Expr::If(choice) => self.if_expr(choice),
            Expr::Block(block) if block.label.is_none() => self.block(&block.block, cast_to),
            Expr::Const(block) => self.block(&block.block, None),
            _ => self.rarer_expr(expr),
        }
    }

    /// Kept apart so that the frames of a long chain stay small.
    fn rarer_expr(&mut self, expr: &Expr) -> Res<Val> {
        match expr {
            Expr::Match(choice) => self.match_expr(choice),
            Expr::Loop(repeat) => self.loop_expr(repeat),
            Expr::While(repeat) => self.while_expr(repeat),
            Expr::ForLoop(repeat) => self.for_expr(repeat),
            Expr::Break(exit) => self.break_expr(exit),
            Expr::Continue(next) => self.continue_expr(next),
            Expr::Return(exit) => {
                let value = exit.expr.as_ref().map_or(Ok(Val::unit()), |value| {
                    self.expecting(self.flow.output(), value)
                })?;
                self.span = exit.return_token.span;
                self.jump(value, |jump| matches!(jump, Jump::Return(_)))
            }
            Expr::Block(block) => {
                let label = block.label.as_ref().map(|label| label.name.ident.clone());
                self.catch(Jump::Block(label), &mut |this| {
                    this.block(&block.block, None)
                })
            }
            Expr::Tuple(tuple) => self.parts(&tuple.elems).map(Val::tuple),
            Expr::Array(array) => {
                let elements = self.parts(&array.elems)?;
                self.span = array.bracket_token.span.join();
                self.array(elements, array)
            }
            Expr::Repeat(repeat) => {
                let element = self.expr(&repeat.expr)?;
                let element = self.settle(element)?;
                self.array(vec![element; array_len(&repeat.len)?], repeat)
            }
            Expr::Reference(borrow) if borrow.mutability.is_some() => self.borrow(&borrow.expr),
            Expr::Reference(borrow) => self.expr(&borrow.expr),
            Expr::Range(range) => self.range_expr(range),
            Expr::Closure(closure) => self.closure(closure),
            Expr::Struct(literal) => self.struct_expr(literal),
            Expr::Macro(call) => self.macro_call(&call.mac),
            Expr::Unsafe(block) => unsupported(
                block.unsafe_token,
                "`unsafe`",
                "move it into a `#[fused_fn(opaque)]` helper",
            ),
            Expr::Try(attempt) => unsupported(
                attempt.question_token,
                "`?`",
                "fail with `assert!`, or return a `bool` beside the result",
            ),
            _ => unsupported(
                expr,
                "this expression",
                "move it into a `#[fused_fn(opaque)]` helper",
            ),
        }
    }

    pub(super) fn spend(&mut self) -> Res<()> {
        self.steps += 1;
        if self.is_spent() {
            return Err(super::Stop::Poisoned);
        }
        Ok(())
    }

    pub(super) fn is_spent(&self) -> bool {
        self.steps > MOST_STEPS || self.values.len() > 8 * limits::OPERATIONS
    }

    /// Counts one level of inlining or of `else if`, which the passes recurse over.
    pub(super) fn deeper<T>(&mut self, lower: impl FnOnce(&mut Self) -> Res<T>) -> Res<T> {
        if self.depth + self.flow.open_guards() >= limits::NESTING {
            let problem = format!(
                "branches, early exits and calls nest deeper than the limit of {}",
                limits::NESTING
            );
            return self.error(problem, "use `match`, or a table");
        }
        self.depth += 1;
        let result = lower(self);
        self.depth -= 1;
        result
    }

    fn place_value(&mut self, expr: &Expr) -> Res<Val> {
        let place = self.place(expr)?;
        let value = self.read(&place)?;
        self.copied(value)
    }

    pub(super) fn number(&mut self, expr: &Expr) -> Res<Value> {
        let value = self.expr(expr)?;
        self.scalar(value)
    }

    pub(super) fn condition(&mut self, expr: &Expr) -> Res<Value> {
        let holds = self.number(expr)?;
        self.constrain(holds, Class::Is(Scalar::Bool))
            .map(|()| holds)
    }

    pub(super) fn exprs(&mut self, exprs: &Punctuated<Expr, Token![,]>) -> Res<Vec<Val>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    fn parts(&mut self, exprs: &Punctuated<Expr, Token![,]>) -> Res<Vec<Val>> {
        let expected = self.expected.take();
        let parts = exprs.iter().enumerate().map(|(position, expr)| {
            let shape = match &expected {
                Some(Shape::Tuple(fields)) => fields.get(position).cloned(),
                Some(Shape::Array(element, _)) => Some((**element).clone()),
                _ => None,
            };
            let part = self.expecting(shape, expr)?;
            self.settle(part)
        });
        parts.collect()
    }

    pub(super) fn array(&mut self, elements: Vec<Val>, at: impl quote::ToTokens) -> Res<Val> {
        if let Some(first) = elements.first() {
            check_array_size(first.scalars().len().max(1) * elements.len(), at)?;
            elements
                .iter()
                .try_for_each(|element| self.unify_vals(first, element))?;
        }
        Ok(Val::array(elements))
    }

    fn borrow(&mut self, expr: &Expr) -> Res<Val> {
        let place = self.place(expr)?;
        match (&place.root, self.read(&place)?) {
            (Root::Value(_), view @ (Val::Row(_) | Val::Matrix(_) | Val::Rng(_))) => Ok(view),
            (Root::Value(_), value) if is_in_slice(expr, matches!(value, Val::Array(_))) => {
                unsupported(
                    expr,
                    "a mutable slice of a small array",
                    "loop over the indices",
                )
            }
            (Root::Value(_), temporary) => {
                let temporary = self.settle(temporary)?;
                let temporary = self.copied(temporary)?;
                let slot = self.new_variable(temporary);
                Ok(Val::Ref(Rc::new(super::place::Place::at(Root::Slot(slot)))))
            }
            _ => Ok(Val::Ref(Rc::new(place))),
        }
    }

    fn range_expr(&mut self, range: &ExprRange) -> Res<Val> {
        let mut bound =
            |bound: &Option<Box<Expr>>| bound.as_ref().map(|bound| self.number(bound)).transpose();
        let (start, end) = (bound(&range.start)?, bound(&range.end)?);
        if let (Some(start), Some(end)) = (start, end) {
            self.unify(start, end)?;
        }
        Ok(Val::Range(Range {
            start,
            end,
            inclusive: matches!(range.limits, RangeLimits::Closed(_)),
        }))
    }

    fn cast_expr(&mut self, cast: &ExprCast) -> Res<Val> {
        let target = match self.shape(&cast.ty)? {
            Shape::Number(number) => self.number_type(&number),
            Shape::Infer => self.types.fresh(Class::Any),
            _ => {
                return unsupported(
                    &cast.ty,
                    "a cast to this type",
                    "`as` converts between number types",
                );
            }
        };
        if let Some(constant) = self.constant_cast(&cast.expr, target) {
            return Ok(Val::Scalar(constant));
        }
        let value = self.expr_for(&cast.expr, Some(target))?;
        self.span = cast.as_token.span;
        let value = self.scalar(value)?;
        let cast = self.cast(value, target);
        Ok(Val::Scalar(self.wrapping(cast)))
    }

    fn struct_expr(&mut self, literal: &ExprStruct) -> Res<Val> {
        let name = crate::syntax::last_name(&literal.path);
        if !name.starts_with("Complex") || literal.rest.is_some() {
            return unsupported(&literal.path, "this struct", "use a tuple or a fixed array");
        }
        let mut parts = [None; 2];
        for field in &literal.fields {
            let imaginary =
                matches!(&field.member, syn::Member::Named(name) if name.unraw() == "im");
            parts[usize::from(imaginary)] = Some(self.number(&field.expr)?);
        }
        let [Some(re), Some(im)] = parts else {
            return unsupported(literal, "this struct", "give both `re` and `im`");
        };
        self.unify(re, im)?;
        let shape = self.path_shape(&literal.path)?;
        self.ascribe(Val::Complex(re, im), &shape)
    }
}

/// Whether the place is a slice, or part of one. If it is an array, any index may be a range.
fn is_in_slice(place: &Expr, is_array: bool) -> bool {
    match place {
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
            is_in_slice(expr, is_array)
        }
        Expr::Field(field) => is_in_slice(&field.base, false),
        Expr::Index(index) => {
            is_array || matches!(*index.index, Expr::Range(_)) || is_in_slice(&index.expr, false)
        }
        _ => false,
    }
}
