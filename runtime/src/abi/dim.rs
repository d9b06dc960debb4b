//! Lengths that follow from a call's core dimensions.

/// Arithmetic on lengths.
#[derive(Clone, Copy, Debug)]
pub enum DimExpr {
    /// This length.
    Literal(u64),
    /// The length of one of [`Kernel::dims`](super::Kernel::dims) that the arguments give.
    Dim(usize),
    /// An operation on two lengths.
    Binary(DimOp, &'static [DimExpr; 2]),
}

/// An operation on two unsigned integers.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the names are those of Rust's operations")]
pub enum DimOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Min,
    Max,
}

impl DimExpr {
    /// The length, given those of the dimensions. `None` on overflow or division by zero.
    pub fn evaluate(&self, dims: &[usize]) -> Option<usize> {
        match *self {
            Self::Literal(len) => len.try_into().ok(),
            Self::Dim(dim) => Some(dims[dim]),
            Self::Binary(op, [a, b]) => {
                let (a, b) = (a.evaluate(dims)?, b.evaluate(dims)?);
                match op {
                    DimOp::Add => a.checked_add(b),
                    DimOp::Sub => a.checked_sub(b),
                    DimOp::Mul => a.checked_mul(b),
                    DimOp::Div => a.checked_div(b),
                    DimOp::Rem => a.checked_rem(b),
                    DimOp::Min => Some(a.min(b)),
                    DimOp::Max => Some(a.max(b)),
                }
            }
        }
    }
}
