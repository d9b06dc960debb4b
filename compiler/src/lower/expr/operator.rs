//! Unary and binary operators, and assignment.

use quote::ToTokens;
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{BinOp, Expr, ExprAssign, ExprBinary, ExprUnary, UnOp};

use crate::ir::{Op, Scalar, Value};
use crate::lower::{Lowerer, Place, Res, SymValue, Ty, TyConstraint};

#[derive(Clone, Copy)]
enum Operator {
    /// The name of the trait's method, which for numbers is an operation in the table.
    Method(&'static str),
    Shift(&'static str),
    Bitwise(Op),
    /// The comparison, and whether its operands are swapped.
    Compare(Op, bool),
    /// `&&` or `||`: the left operand's value at which the right one is evaluated.
    Lazy(bool),
}

/// The operator, and whether it also assigns, as `+=` does.
fn classify(op: &BinOp) -> (Operator, bool) {
    use Operator::{Bitwise, Compare, Lazy, Method, Shift};
    let symbol = op.to_token_stream().to_string();
    let operator = match (symbol.as_str(), symbol.trim_end_matches('=')) {
        ("==", _) => Compare(Op::Eq, false),
        ("!=", _) => Compare(Op::Ne, false),
        ("<" | ">", side) => Compare(Op::Lt, side == ">"),
        ("<=" | ">=", side) => Compare(Op::Le, side == ">"),
        (_, "+") => Method("add"),
        (_, "-") => Method("sub"),
        (_, "*") => Method("mul"),
        (_, "/") => Method("div"),
        (_, "%") => Method("rem"),
        (_, "<<") => Shift("shl"),
        (_, ">>") => Shift("shr"),
        (_, "&") => Bitwise(Op::And),
        (_, "|") => Bitwise(Op::Or),
        (_, "^") => Bitwise(Op::Xor),
        (lazy, _) => Lazy(lazy == "&&"),
    };
    (
        operator,
        symbol.ends_with('=') && !matches!(operator, Compare(..)),
    )
}

impl Operator {
    /// The name of the method of its trait in `std::ops`.
    fn method(self) -> Option<&'static str> {
        match self {
            Self::Method(name) | Self::Shift(name) => Some(name),
            Self::Bitwise(Op::And) => Some("bitand"),
            Self::Bitwise(Op::Or) => Some("bitor"),
            Self::Bitwise(_) => Some("bitxor"),
            Self::Compare(..) | Self::Lazy(_) => None,
        }
    }
}

/// The method that an arithmetic operator calls, such as `add` or `add_assign`.
pub(crate) fn method_of(op: &BinOp) -> Option<String> {
    let (operator, assigns) = classify(op);
    Some(format!(
        "{}{}",
        operator.method()?,
        if assigns { "_assign" } else { "" }
    ))
}

impl Lowerer {
    pub(super) fn unary(&mut self, unary: &ExprUnary) -> Res<SymValue> {
        let operand = self
            .expr(&unary.expr)
            .and_then(|operand| self.deref_value(operand))?;
        self.blame(unary.op.span());
        let op = if let UnOp::Neg(_) = unary.op {
            Op::Neg
        } else {
            Op::Not
        };
        if operand.is_marked() {
            return self.marked_operator(Place::of(operand), op.name(), Vec::new());
        }
        if let SymValue::Adt(..) = operand {
            return self.method(Place::of(operand), op.name(), Vec::new(), &Ty::Infer);
        }
        let operand = self.scalar(operand)?;
        self.types.mark_computed(self.var(operand));
        let result = self.op(op, &[operand]);
        Ok(self.wrapping(result).into())
    }

    /// A chain nests to the left, and may be thousands of operators long, so it is walked by a loop.
    pub(super) fn binary(&mut self, binary: &ExprBinary) -> Res<SymValue> {
        if let (operator, true) = classify(&binary.op) {
            return self.compound_assignment(operator, binary);
        }
        let chain = Vec::from_iter(std::iter::successors(Some(binary), |link| {
            match &*link.left {
                Expr::Binary(inner) => Some(inner),
                _ => None,
            }
        }));
        let first = self.expr(&chain[chain.len() - 1].left)?;
        chain
            .into_iter()
            .try_rfold(first, |left, link| self.link(left, link))
    }

    fn link(&mut self, left: SymValue, link: &ExprBinary) -> Res<SymValue> {
        let (left, (operator, _)) = (self.deref_value(left)?, classify(&link.op));
        let Operator::Lazy(goes_on) = operator else {
            // Only a call, such as `into`, needs to be told its type.
            let is_call = matches!(*link.right, Expr::Call(_) | Expr::MethodCall(_));
            let name = operator.method().filter(|_| is_call);
            let expected = name.map_or(Ty::Infer, |name| self.right_operand_type(&left, name));
            let right = self.right_operand_as(operator, link, &expected)?;
            return self.operate(operator, left, right);
        };
        self.blame(link.op.span());
        let left = self.scalar_of(&left, Scalar::Bool)?;
        let mut right = |this: &mut Self| this.condition(&link.right).map(SymValue::from);
        let mut decided = |this: &mut Self| Ok(this.boolean(!goes_on).into());
        match goes_on {
            true => self.branch(left, &mut right, &mut decided),
            false => self.branch(left, &mut decided, &mut right),
        }
    }

    fn right_operand(&mut self, operator: Operator, link: &ExprBinary) -> Res<SymValue> {
        self.right_operand_as(operator, link, &Ty::Infer)
    }

    fn right_operand_as(
        &mut self,
        operator: Operator,
        link: &ExprBinary,
        expected: &Ty,
    ) -> Res<SymValue> {
        // A shift count can have any integer type, so nothing would show a constant's.
        let count_type =
            matches!(operator, Operator::Shift(_)).then(|| self.types.exactly(Scalar::U32));
        let count = count_type.and_then(|ty| self.constant_cast(&link.right, ty));
        let right = count.map_or_else(
            || self.expr_as(&link.right, expected),
            |count| Ok(count.into()),
        )?;
        self.blame(link.op.span());
        self.deref_value(right)
    }

    fn compound_assignment(&mut self, operator: Operator, link: &ExprBinary) -> Res<SymValue> {
        let (place, right) = if self.evaluates_place_first(link) {
            (
                self.mutable_place(&link.left)?,
                self.right_operand(operator, link)?,
            )
        } else {
            let right = self.right_operand(operator, link)?;
            (self.mutable_place(&link.left)?, right)
        };
        self.blame(link.op.span());
        self.update(&place, &mut |this, place| {
            let left = this.read(place).and_then(|left| this.deref_value(left))?;
            match method_of(&link.op).filter(|_| left.is_marked() || right.is_marked()) {
                Some(name) => this.marked_operator(place.clone(), &name, vec![right.clone()]),
                None => {
                    let result = this.operate(operator, left, right.clone())?;
                    this.write(place, result)
                }
            }
        })
    }

    /// `a += b` evaluates `b` first if both are primitive numbers. Otherwise it is the method call
    /// `a.add_assign(b)`. The order can show only where `a` is computed, and some part has an effect.
    fn evaluates_place_first(&mut self, link: &ExprBinary) -> bool {
        struct Parts {
            computed: bool,
            effects: bool,
        }
        impl Visit<'_> for Parts {
            fn visit_expr(&mut self, expr: &Expr) {
                self.computed |= matches!(expr, Expr::Index(_) | Expr::Block(_) | Expr::Call(_));
                self.effects |= matches!(expr, Expr::Binary(binary) if classify(&binary.op).1)
                    || matches!(expr, Expr::Assign(_) | Expr::Call(_) | Expr::MethodCall(_));
                syn::visit::visit_expr(self, expr);
            }
        }
        let mut parts = Parts {
            computed: false,
            effects: false,
        };
        parts.visit_expr(&link.left);
        if parts.computed {
            parts.visit_expr(&link.right);
        }
        let left = (parts.computed && parts.effects)
            .then(|| self.dry_run(&mut |this| this.expr(&link.left)));
        match left.flatten() {
            Some((SymValue::Scalar(left), _)) => {
                self.known_type(left).is_some_and(Scalar::is_half)
                    || matches!(*link.right, Expr::Reference(_))
            }
            other => other.is_some(),
        }
    }

    fn operate(&mut self, operator: Operator, left: SymValue, right: SymValue) -> Res<SymValue> {
        let on_adt = matches!(
            (&left, &right),
            (SymValue::Adt(..), _) | (_, SymValue::Adt(..))
        );
        if let Some(name) = operator
            .method()
            .filter(|_| left.is_marked() || right.is_marked())
        {
            return self.marked_operator(Place::of(left), name, vec![right]);
        }
        match operator {
            Operator::Method(name) if on_adt => {
                return self.method(Place::of(left), name, vec![right], &Ty::Infer);
            }
            Operator::Compare(op, swapped)
                if on_adt || left.parts().or(right.parts()).is_some() =>
            {
                let name = match (op, swapped) {
                    (Op::Eq, _) => "eq",
                    (Op::Ne, _) => "ne",
                    (Op::Lt, _) => ["lt", "gt"][usize::from(swapped)],
                    _ => ["le", "ge"][usize::from(swapped)],
                };
                return self
                    .compare_aggregates(left, name, right)
                    .map(SymValue::from);
            }
            _ => {}
        }
        let (left, right) = (self.scalar(left)?, self.scalar(right)?);
        let (op, args) = match operator {
            Operator::Method(name) => return self.operation_named(name, &[left, right]),
            Operator::Shift(name) => {
                let count = self.constrain(right, TyConstraint::Int)?;
                let count = self.cast_to(count, Scalar::U32);
                return self.operation_named(name, &[left, count]);
            }
            Operator::Bitwise(op) => {
                self.types.mark_computed(self.var(left));
                (op, [left, right])
            }
            Operator::Compare(op, false) => (op, [left, right]),
            Operator::Compare(op, true) => (op, [right, left]),
            Operator::Lazy(_) => unreachable!("lazy operators branch before their right side"),
        };
        self.unify(left, right)?;
        Ok(self.op(op, &args).into())
    }

    pub(crate) fn negated_if(&mut self, negate: bool, holds: Value) -> Value {
        if negate {
            self.op(Op::Not, &[holds])
        } else {
            holds
        }
    }

    pub(super) fn assign(&mut self, assign: &ExprAssign) -> Res<SymValue> {
        // The target comes second, so its type is known beforehand only if it is just a variable.
        let variable = match &*assign.left {
            Expr::Unary(deref) => &*deref.expr,
            other => other,
        };
        let current = matches!(variable, Expr::Path(_)).then(|| self.expr(&assign.left));
        let expected = self.type_of(&current.transpose()?.unwrap_or_default());
        let value = self.expr_as(&assign.right, &expected)?;
        self.assign_to(&assign.left, value, assign.eq_token.span)
    }

    fn assign_to(
        &mut self,
        target: &Expr,
        value: SymValue,
        span: proc_macro2::Span,
    ) -> Res<SymValue> {
        let targets = match target {
            Expr::Infer(_) => return Ok(SymValue::unit()),
            Expr::Tuple(tuple) => &tuple.elems,
            Expr::Array(array) => &array.elems,
            Expr::Call(syn::ExprCall { args, .. }) => args,
            _ => {
                let place = self.mutable_place(target)?;
                self.blame(span);
                return self.write(&place, value);
            }
        };
        let value = self.deref_value(value)?;
        let Some(parts) = value.parts().filter(|parts| parts.len() == targets.len()) else {
            return self.unsupported(
                target,
                "this way of destructuring",
                "name each part, or write `_` for it",
            );
        };
        for (target, part) in targets.iter().zip(parts.iter()) {
            self.assign_to(target, part.clone(), span)?;
        }
        Ok(SymValue::unit())
    }
}
