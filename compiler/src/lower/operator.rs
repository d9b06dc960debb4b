//! Unary and binary operators, and assignment.

use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{BinOp, Expr, ExprAssign, ExprBinary, ExprUnary, UnOp};

use super::infer::{Class, Var};
use super::val::Val;
use super::{Lowerer, Res, unsupported};
use crate::ir::{Op, Scalar, Value};

#[derive(Clone, Copy)]
enum Operator {
    /// The name of an operation in the table.
    Arithmetic(&'static str),
    Shift(&'static str),
    Bitwise(Op),
    /// The comparison, and whether its operands are swapped.
    Compare(Op, bool),
    /// The left operand's value at which the right one is evaluated.
    Lazy(bool),
}

/// The operator, and whether it also assigns.
fn classify(op: &BinOp) -> Option<(Operator, bool)> {
    use Operator::*;
    let operator = match op {
        BinOp::Add(_) | BinOp::AddAssign(_) => Arithmetic("add"),
        BinOp::Sub(_) | BinOp::SubAssign(_) => Arithmetic("sub"),
        BinOp::Mul(_) | BinOp::MulAssign(_) => Arithmetic("mul"),
        BinOp::Div(_) | BinOp::DivAssign(_) => Arithmetic("div"),
        BinOp::Rem(_) | BinOp::RemAssign(_) => Arithmetic("rem"),
        BinOp::Shl(_) | BinOp::ShlAssign(_) => Shift("shl"),
        BinOp::Shr(_) | BinOp::ShrAssign(_) => Shift("shr"),
        BinOp::BitAnd(_) | BinOp::BitAndAssign(_) => Bitwise(Op::And),
        BinOp::BitOr(_) | BinOp::BitOrAssign(_) => Bitwise(Op::Or),
        BinOp::BitXor(_) | BinOp::BitXorAssign(_) => Bitwise(Op::Xor),
        BinOp::Eq(_) => Compare(Op::Eq, false),
        BinOp::Ne(_) => Compare(Op::Ne, false),
        BinOp::Lt(_) => Compare(Op::Lt, false),
        BinOp::Le(_) => Compare(Op::Le, false),
        BinOp::Gt(_) => Compare(Op::Lt, true),
        BinOp::Ge(_) => Compare(Op::Le, true),
        BinOp::And(_) => Lazy(true),
        BinOp::Or(_) => Lazy(false),
        _ => return None,
    };
    use BinOp::*;
    let assigns = matches!(
        op,
        AddAssign(_)
            | SubAssign(_)
            | MulAssign(_)
            | DivAssign(_)
            | RemAssign(_)
            | ShlAssign(_)
            | ShrAssign(_)
            | BitAndAssign(_)
            | BitOrAssign(_)
            | BitXorAssign(_)
    );
    Some((operator, assigns))
}

impl Lowerer {
    pub(super) fn unary(&mut self, unary: &ExprUnary, cast_to: Option<Var>) -> Res<Val> {
        let operand = self.expr_for(&unary.expr, cast_to)?;
        self.span = unary.op.span();
        let operand = self.plain(operand)?;
        if matches!(operand, Val::Complex(..)) {
            return self.complex_function("complex_neg", vec![operand]);
        }
        let operand = self.scalar(operand)?;
        self.types.mark_computed(self.var(operand));
        let op = if matches!(unary.op, UnOp::Neg(_)) {
            Op::Neg
        } else {
            Op::Not
        };
        let result = self.op(op, &[operand]);
        Ok(Val::Scalar(self.wrapping(result)))
    }

    /// A chain leans to the left, and may be thousands long, so that side is a loop.
    pub(super) fn binary(&mut self, binary: &ExprBinary) -> Res<Val> {
        let mut chain = vec![binary];
        while let Expr::Binary(inner) = &*chain[chain.len() - 1].left {
            chain.push(inner);
        }
        let mut value = None;
        for link in chain.into_iter().rev() {
            let Some((operator, assigns)) = classify(&link.op) else {
                return unsupported(link.op, "this operator", "use a method");
            };
            value = Some(match value {
                _ if assigns => self.compound(operator, link)?,
                Some(left) => self.link(operator, left, link)?,
                None => {
                    let left = self.expr(&link.left)?;
                    self.link(operator, left, link)?
                }
            });
        }
        Ok(value.expect("a chain has a link"))
    }

    fn link(&mut self, operator: Operator, left: Val, link: &ExprBinary) -> Res<Val> {
        let left = self.plain(left)?;
        if let Operator::Lazy(goes_on) = operator {
            self.span = link.op.span();
            let left = self.scalar(left)?;
            self.constrain(left, Class::Is(Scalar::Bool))?;
            let mut right = |this: &mut Self| this.condition(&link.right).map(Val::Scalar);
            let mut decided = |this: &mut Self| Ok(Val::Scalar(this.boolean(!goes_on)));
            return if goes_on {
                self.branch(left, &mut right, &mut decided)
            } else {
                self.branch(left, &mut decided, &mut right)
            };
        }
        let right = self.right_operand(operator, link)?;
        self.operate(operator, left, right)
    }

    fn right_operand(&mut self, operator: Operator, link: &ExprBinary) -> Res<Val> {
        // A shift count can have any integer type, so a constant one would have no known type.
        let count_type = self.var_of(Scalar::U32);
        let count = matches!(operator, Operator::Shift(_))
            .then(|| self.constant_cast(&link.right, count_type));
        let right = match count.flatten() {
            Some(count) => Val::Scalar(count),
            None => self.expr(&link.right)?,
        };
        self.span = link.op.span();
        self.plain(right)
    }

    /// `a += b` evaluates `b` first if both are primitive numbers. Otherwise it is the method call
    /// `a.add_assign(b)`. The order can show only where `a` is computed, and some part has an effect.
    fn evaluates_place_first(&mut self, link: &ExprBinary) -> bool {
        #[derive(Default)]
        struct Parts {
            computed: bool,
            effects: bool,
        }
        impl Visit<'_> for Parts {
            fn visit_expr(&mut self, expr: &Expr) {
                self.computed |= matches!(expr, Expr::Index(_) | Expr::Block(_) | Expr::Call(_));
                self.effects |= match expr {
                    Expr::Binary(binary) => {
                        classify(&binary.op).is_some_and(|(_, assigns)| assigns)
                    }
                    _ => matches!(expr, Expr::Assign(_) | Expr::Call(_) | Expr::MethodCall(_)),
                };
                syn::visit::visit_expr(self, expr);
            }
        }
        let mut parts = Parts::default();
        parts.visit_expr(&link.left);
        if !parts.computed {
            return false;
        }
        parts.visit_expr(&link.right);
        parts.effects
            && (matches!(*link.right, Expr::Reference(_))
                || match self.dry_run(&mut |this| this.expr(&link.left)) {
                    Some((Val::Scalar(left), _)) => self
                        .types
                        .known(self.var(left))
                        .is_some_and(Scalar::is_half),
                    other => matches!(other, Some((Val::Complex(..), _))),
                })
    }

    fn compound(&mut self, operator: Operator, link: &ExprBinary) -> Res<Val> {
        let (place, right) = if self.evaluates_place_first(link) {
            (self.place(&link.left)?, self.right_operand(operator, link)?)
        } else {
            let right = self.right_operand(operator, link)?;
            (self.place(&link.left)?, right)
        };
        self.span = link.op.span();
        let left = self.read(&place)?;
        let left = self.plain(left)?;
        let result = self.operate(operator, left, right)?;
        self.write(&place, result).map(|()| Val::unit())
    }

    fn operate(&mut self, operator: Operator, left: Val, right: Val) -> Res<Val> {
        let complex = [&left, &right].map(|side| matches!(side, Val::Complex(..)));
        match (operator, complex) {
            (Operator::Arithmetic(name), [true, true]) => {
                return self.complex_function(&format!("complex_{name}"), vec![left, right]);
            }
            (Operator::Arithmetic(name), [true, false]) => {
                return self.complex_function(&format!("complex_{name}_real"), vec![left, right]);
            }
            (Operator::Arithmetic(name), [false, true]) => {
                return self.complex_function(&format!("real_{name}_complex"), vec![left, right]);
            }
            (Operator::Compare(op @ (Op::Eq | Op::Ne), _), _)
                if !matches!(left, Val::Scalar(_) | Val::Path(_)) =>
            {
                let equal = self.equal(left, right)?;
                return Ok(Val::Scalar(if op == Op::Eq {
                    equal
                } else {
                    self.op(Op::Not, &[equal])
                }));
            }
            _ => {}
        }
        let (left, mut right) = (self.scalar(left)?, self.scalar(right)?);
        match operator {
            Operator::Arithmetic(name) | Operator::Shift(name) => {
                if matches!(operator, Operator::Shift(_)) {
                    self.constrain(right, Class::Int)?;
                    right = self.cast_to(right, Scalar::U32);
                }
                self.operation(
                    crate::builtins::operations::find(name)
                        .expect("every operator is in the table"),
                    &[left, right],
                )
            }
            Operator::Bitwise(op) | Operator::Compare(op, _) => {
                self.unify(left, right)?;
                if matches!(operator, Operator::Bitwise(_)) {
                    self.types.mark_computed(self.var(left));
                }
                let swapped = matches!(operator, Operator::Compare(_, true));
                Ok(Val::Scalar(self.op(
                    op,
                    &if swapped {
                        [right, left]
                    } else {
                        [left, right]
                    },
                )))
            }
            Operator::Lazy(_) => unreachable!("lazy operators branch before their right side"),
        }
    }

    pub(super) fn equal(&mut self, left: Val, right: Val) -> Res<Value> {
        let (left, right) = (self.plain(left)?, self.plain(right)?);
        let pairs: Vec<_> = match (&left, &right) {
            (Val::Tuple(a), Val::Tuple(b)) | (Val::Array(a), Val::Array(b))
                if a.len() == b.len() =>
            {
                a.iter().cloned().zip(b.iter().cloned()).collect()
            }
            (Val::Complex(a, b), Val::Complex(c, d)) => [(*a, *c), (*b, *d)]
                .map(|(a, b)| (Val::Scalar(a), Val::Scalar(b)))
                .into(),
            _ => {
                let (left, right) = (self.scalar(left)?, self.scalar(right)?);
                self.unify(left, right)?;
                return Ok(self.op(Op::Eq, &[left, right]));
            }
        };
        let all = self.boolean(true);
        pairs.into_iter().try_fold(all, |all, (a, b)| {
            let equal = self.equal(a, b)?;
            Ok(self.op(Op::And, &[all, equal]))
        })
    }

    pub(super) fn assign(&mut self, assign: &ExprAssign) -> Res<Val> {
        let variable = match &*assign.left {
            Expr::Unary(deref) => &*deref.expr,
            other => other,
        };
        let current = matches!(variable, Expr::Path(_))
            .then(|| self.expr(&assign.left))
            .transpose()?;
        let value = self.expecting(current.as_ref().map(Val::lengths), &assign.right)?;
        self.assign_to(&assign.left, value, assign.eq_token.span)
            .map(|()| Val::unit())
    }

    fn assign_to(&mut self, target: &Expr, value: Val, span: proc_macro2::Span) -> Res<()> {
        let targets = match target {
            Expr::Infer(_) => return Ok(()),
            Expr::Tuple(tuple) => &tuple.elems,
            Expr::Array(array) => &array.elems,
            _ => {
                let place = self.place(target)?;
                self.span = span;
                return self.write(&place, value);
            }
        };
        match self.plain(value)? {
            Val::Tuple(parts) | Val::Array(parts) if parts.len() == targets.len() => targets
                .iter()
                .zip(parts.iter())
                .try_for_each(|(target, part)| self.assign_to(target, part.clone(), span)),
            _ => unsupported(
                target,
                "this way of destructuring",
                "name each part, or write `_` for it",
            ),
        }
    }
}
