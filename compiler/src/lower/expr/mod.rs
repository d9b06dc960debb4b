//! Expressions.

mod adt;
mod call;
mod constant;
mod helper;
mod index;
mod literal;
mod macros;
mod method;
mod ndarray;
mod number;
mod operator;
mod std_functions;

use syn::punctuated::Punctuated;
use syn::{Expr, ExprCast, ExprRange, RangeLimits, Stmt, Token, UnOp};

use super::ty::check_array_size;
use super::{Lowerer, Place, Range, Res, Root, Stop, SymValue, Ty, TyConstraint, USE_OPAQUE};
use crate::ir::{Scalar, Value};
pub(super) use call::last_arguments;
pub(super) use constant::{ANNOTATE, PendingConstant, declaration};
pub(super) use literal::{ASSOCIATED, CONSTS, Literal};
pub(super) use operator::method_of;

/// The most expressions and values to lower. It bounds inlining even where that emits nothing.
const BUDGET: usize = 8 * crate::syntax::limits::OPERATIONS;

type Exprs = Punctuated<Expr, Token![,]>;

impl Lowerer {
    pub(crate) fn expr(&mut self, expr: &Expr) -> Res<SymValue> {
        self.expr_as(expr, &Ty::Infer)
    }

    /// A missing expression, as in `return;`, is `()`.
    pub(crate) fn optional_expr(&mut self, expr: Option<&Expr>, expected: &Ty) -> Res<SymValue> {
        expr.map_or(Ok(SymValue::unit()), |expr| self.expr_as(expr, expected))
    }

    /// Lowers an expression whose context expects a type. That is only a hint, for what has no type of
    /// its own: a named constant, or the length of `array::from_fn`.
    pub(crate) fn expr_as(&mut self, expr: &Expr, expected: &Ty) -> Res<SymValue> {
        self.steps += 1;
        if self.is_over_budget() {
            return Err(Stop::Poisoned);
        }
        match expr {
            Expr::Lit(written) => self.written_literal(&written.lit).map(SymValue::from),
            Expr::Paren(inner) => self.expr_as(&inner.expr, expected),
            Expr::Group(inner) => self.expr_as(&inner.expr, expected),
            Expr::Unary(unary) if !matches!(unary.op, UnOp::Deref(_)) => self.unary(unary),
            Expr::Path(_) | Expr::Unary(_) | Expr::Field(_) | Expr::Index(_) => {
                self.place_value(expr, expected)
            }
            Expr::Binary(binary) => self.binary(binary),
            Expr::Assign(assign) => self.assign(assign),
            Expr::Cast(cast) => self.cast_expr(cast).map(SymValue::from),
            Expr::Call(call) => self.call_expr(call, expected),
            Expr::MethodCall(call) => self.method_expr(call, expected),
            Expr::If(choice) => self.if_expr(choice, expected),
            Expr::Block(block) if block.label.is_none() => self.block(&block.block, expected),
            _ => self.rarer_expr(expr, expected),
        }
    }

    /// Kept apart so that the stack frames of a deeply nested expression stay small.
    fn rarer_expr(&mut self, expr: &Expr, expected: &Ty) -> Res<SymValue> {
        match expr {
            Expr::Match(choice) => self.match_expr(choice, expected),
            Expr::Loop(repeat) => self.loop_expr(repeat),
            Expr::While(repeat) => self.while_expr(repeat),
            Expr::ForLoop(repeat) => self.for_expr(repeat),
            Expr::Break(exit) => self.break_expr(exit),
            Expr::Continue(next) => self.continue_expr(next),
            Expr::Return(exit) => self.return_expr(exit),
            Expr::Block(block) => self.labelled_block(block),
            Expr::Const(block) => self.block(&block.block, expected),
            Expr::Tuple(tuple) => self.parts(&tuple.elems, expected).map(SymValue::tuple),
            Expr::Array(array) => {
                let elements = self.parts(&array.elems, expected)?;
                self.blame(array.bracket_token.span.join());
                self.array(elements, array)
            }
            Expr::Repeat(repeat) => {
                let element = self.expr(&repeat.expr)?;
                let element = self.materialize(element)?;
                self.array(vec![element; self.array_len(&repeat.len)?], repeat)
            }
            Expr::Reference(borrow) if borrow.mutability.is_some() => self.borrow(&borrow.expr),
            Expr::Reference(borrow) if self.types.deep(expected).is_marked() => {
                self.expr_as(&borrow.expr, expected)
            }
            Expr::Reference(borrow) => self.expr(&borrow.expr),
            Expr::Range(range) => self.range_expr(range).map(SymValue::Range),
            Expr::Closure(closure) => self.closure(closure),
            Expr::Struct(literal) => self.struct_expr(literal, expected),
            Expr::Macro(call) => self.macro_call(&call.mac),
            Expr::Unsafe(block) => self.unsupported(block.unsafe_token, "`unsafe`", USE_OPAQUE),
            Expr::Try(attempt) => self.try_expr(attempt),
            _ => self.unsupported(expr, "this expression", USE_OPAQUE),
        }
    }

    pub(crate) fn is_over_budget(&self) -> bool {
        self.steps.max(self.values.len()) > BUDGET
    }

    fn place_value(&mut self, expr: &Expr, expected: &Ty) -> Res<SymValue> {
        // The expected type may show the generic arguments of a constant such as `Matrix::ZERO`.
        if let Expr::Path(path) = expr
            && path.path.segments.len() > 1
            && self.types.deep(expected).is_marked()
        {
            self.blame(path.path.segments[0].ident.span());
            if let Some(value) = self.marked_constant(path, expected)? {
                return Ok(value);
            }
        }
        let place = self.place(expr)?;
        match self.read(&place)? {
            constant @ SymValue::Path(_) => self.ascribe(constant, expected),
            SymValue::View(view) => Ok(self
                .local_array_value(&view)?
                .unwrap_or(SymValue::View(view))),
            value => self.copied(value),
        }
    }

    pub(crate) fn number(&mut self, expr: &Expr) -> Res<Value> {
        let value = self.expr(expr)?;
        self.scalar(value)
    }

    pub(crate) fn scalar_of(&mut self, value: &SymValue, ty: Scalar) -> Res<Value> {
        let value = self.scalar(value.clone())?;
        self.constrain(value, TyConstraint::Is(ty))
    }

    pub(crate) fn condition(&mut self, expr: &Expr) -> Res<Value> {
        let holds = self.expr(expr)?;
        self.scalar_of(&holds, Scalar::Bool)
    }

    /// The fields of a tuple, or the elements of an array.
    fn parts(&mut self, exprs: &Exprs, expected: &Ty) -> Res<Vec<SymValue>> {
        let expected = &self.types.deep(expected);
        let stride = usize::from(matches!(expected, Ty::Tuple(_)));
        let expected = if matches!(expected, Ty::Adt(..)) {
            &Ty::Infer
        } else {
            expected
        };
        let part = |(position, expr)| {
            let part = self.expr_as(
                expr,
                expected.args().get(position * stride).unwrap_or(&Ty::Infer),
            )?;
            self.materialize(part)
        };
        exprs.iter().enumerate().map(part).collect()
    }

    fn array(&mut self, elements: Vec<SymValue>, at: impl quote::ToTokens) -> Res<SymValue> {
        if let Some(first) = elements.first() {
            check_array_size(first.scalars().len().max(1) * elements.len(), at)?;
            elements
                .iter()
                .try_for_each(|element| self.unify_values(first, element))?;
        }
        Ok(SymValue::array(elements))
    }

    /// An array of the results of a function.
    fn collect(&mut self, function: &SymValue, args: &[SymValue], element: &Ty) -> Res<SymValue> {
        let result = |arg: &SymValue| {
            let value = self.apply(function, vec![arg.clone()], element)?;
            let value = self.ascribe(value, element)?;
            self.materialize(value)
        };
        let elements = args.iter().map(result).collect::<Res<_>>()?;
        self.array(elements, syn::token::Dot(self.blamed()))
    }

    /// `&mut expr`.
    fn borrow(&mut self, expr: &Expr) -> Res<SymValue> {
        let place = self.mutable_place(expr)?;
        let Root::Value(_) = place.root else {
            return Ok(place.borrow());
        };
        match self.read(&place)? {
            SymValue::View(view) if !view.is_constant() => Ok(SymValue::View(view)),
            temporary => {
                let temporary = self
                    .materialize(temporary)
                    .and_then(|value| self.copied(value))?;
                Ok(Place::at(Root::Slot(self.slots.add(temporary))).borrow())
            }
        }
    }

    pub(crate) fn range_expr(&mut self, range: &ExprRange) -> Res<Range> {
        let mut bound =
            |bound: &Option<Box<Expr>>| bound.as_ref().map(|at| self.number(at)).transpose();
        let (start, end) = (bound(&range.start)?, bound(&range.end)?);
        start
            .zip(end)
            .map_or(Ok(()), |(start, end)| self.unify(start, end))?;
        let inclusive = matches!(range.limits, RangeLimits::Closed(_));
        Ok(Range {
            start,
            end,
            inclusive,
        })
    }

    fn cast_expr(&mut self, cast: &ExprCast) -> Res<Value> {
        let target = match self.ty(&cast.ty)? {
            Ty::Infer => Some(self.types.fresh(TyConstraint::Number)),
            ty => self.types.number(&ty),
        };
        let Some(target) = target else {
            return self.unsupported(
                &cast.ty,
                "a cast to this type",
                "`as` converts between number types",
            );
        };
        if let Some(constant) = self.constant_cast(&cast.expr, target) {
            return Ok(constant);
        }
        let value = self.expr(&cast.expr)?;
        self.blame(cast.as_token.span);
        let value = match self.deref_value(value)? {
            SymValue::Adt(def, parts) if def.is_enum() => {
                self.discriminant(&def, parts[0].scalars()[0])
            }
            value => self.scalar(value)?,
        };
        // As in rustc, a literal that is cast to a type of its own kind has that type.
        if let (true, Some(ty)) = (is_literal(&cast.expr), self.types.known(target)) {
            let _ = self.constrain(value, TyConstraint::Is(ty));
        }
        let cast = self.cast(value, target);
        Ok(self.wrapping(cast))
    }
}

/// The expression inside any parentheses.
pub(super) fn ungrouped(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => ungrouped(&inner.expr),
        Expr::Group(inner) => ungrouped(&inner.expr),
        _ => expr,
    }
}

/// Whether it is a literal, perhaps negated or at the end of a block.
fn is_literal(expr: &Expr) -> bool {
    match ungrouped(expr) {
        Expr::Unary(unary) if !matches!(unary.op, UnOp::Deref(_)) => is_literal(&unary.expr),
        Expr::Block(block) if block.label.is_none() => {
            matches!(block.block.stmts.last(), Some(Stmt::Expr(tail, None)) if is_literal(tail))
        }
        expr => matches!(expr, Expr::Lit(_)),
    }
}
