//! Core dimensions, and the lengths that follow from others.

use super::Op;

/// A core dimension: a length that is the same for every element or row of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Dim {
    /// What errors call it. It need not be an identifier.
    pub(crate) name: String,
    /// Its length, unless the arguments' shapes give that.
    pub(crate) expr: Option<DimExpr>,
}

/// Arithmetic on lengths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum DimExpr {
    Literal(u64),
    /// A position in [`Signature::dims`](super::Signature::dims). That dimension has no expression.
    Dim(usize),
    /// `Add`, `Sub`, `Mul`, `Div`, `Rem`, `Min` or `Max`. Overflow and division by zero make the call an error.
    Binary(Op, Box<[DimExpr; 2]>),
}

impl Dim {
    /// A dimension whose length the arguments give.
    pub(crate) fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            expr: None,
        }
    }

    /// The length, if it is the same for every call.
    pub(crate) fn literal(&self) -> Option<u64> {
        match self.expr {
            Some(DimExpr::Literal(len)) => Some(len),
            _ => None,
        }
    }
}

impl DimExpr {
    /// The operation, or its result if both sides are literals.
    pub(crate) fn binary(op: Op, left: Self, right: Self) -> Self {
        let expr = Self::Binary(op, Box::new([left, right]));
        expr.evaluate(&[]).map_or(expr, Self::Literal)
    }

    pub(crate) fn div_ceil(self, divisor: Self) -> Self {
        let spare = Self::binary(Op::Sub, divisor.clone(), Self::Literal(1));
        Self::binary(Op::Div, Self::binary(Op::Add, self, spare), divisor)
    }

    /// The length, where dimension `d` has the length `dims[d]`. `None` on overflow or division by zero.
    pub(crate) fn evaluate(&self, dims: &[u64]) -> Option<u64> {
        match self {
            Self::Literal(len) => Some(*len),
            Self::Dim(dim) => dims.get(*dim).copied(),
            Self::Binary(op, args) => {
                let (a, b) = (args[0].evaluate(dims)?, args[1].evaluate(dims)?);
                match op {
                    Op::Add => a.checked_add(b),
                    Op::Sub => a.checked_sub(b),
                    Op::Mul => a.checked_mul(b),
                    Op::Div => a.checked_div(b),
                    Op::Rem => a.checked_rem(b),
                    Op::Min => Some(a.min(b)),
                    Op::Max => Some(a.max(b)),
                    _ => None,
                }
            }
        }
    }

    /// The expression in Rust's syntax.
    pub(crate) fn text(&self, dims: &[Dim]) -> String {
        let (op, args) = match self {
            Self::Literal(len) => return len.to_string(),
            Self::Dim(dim) => return dims[*dim].name.clone(),
            Self::Binary(op, args) => (op, args),
        };
        let [a, b] = args.each_ref().map(|arg| match arg {
            Self::Binary(..) => format!("({})", arg.text(dims)),
            _ => arg.text(dims),
        });
        match op {
            Op::Add => format!("{a} + {b}"),
            Op::Sub => format!("{a} - {b}"),
            Op::Mul => format!("{a} * {b}"),
            Op::Div => format!("{a} / {b}"),
            Op::Rem => format!("{a} % {b}"),
            _ => format!("{a}.{}({})", op.name(), args[1].text(dims)),
        }
    }
}
