//! The gradient of a `reduce`, as a cotangent for the values that it combined.

#![forbid(unsafe_code)]

use candle_core::{Result, Tensor};

use super::Candle;
use crate::call::Reduction;
use crate::shape::BoundCall;
use crate::tape::kernels::{tape_mark, tape_share};

/// What a `reduce` did.
pub(super) struct Reduced {
    reduction: Reduction,
    /// In ascending order.
    axes: Vec<usize>,
    /// How many values make each total.
    count: usize,
}

impl Reduced {
    pub(super) fn new(reduction: Reduction, bound: &BoundCall) -> Self {
        Self {
            reduction,
            axes: bound.reduced_axes().collect(),
            count: bound.reduced_count(),
        }
    }

    /// Whether the gradient depends on the values, so that the kernel must run again.
    pub(super) fn is_replayed(&self) -> bool {
        !matches!(self.reduction, Reduction::Sum | Reduction::Mean)
    }

    /// The cotangent of the values, given that of their totals. The values are there if it [is replayed](Self::is_replayed).
    pub(super) fn cotangent(&self, of_totals: Tensor, values: Option<Tensor>) -> Result<Tensor> {
        let g = self.with_axes(of_totals)?;
        let Some(y) = values else {
            return match self.reduction {
                Reduction::Mean => g / self.count as f64,
                _ => Ok(g),
            };
        };
        let (y, axes) = (y.to_dtype(g.dtype())?, &self.axes);
        let (marks, product) = (tape_mark::on(Candle), self.reduction == Reduction::Prod);
        // A product leaves out its zeros, and counts them. An extreme counts the values that attain it.
        let total = marks.reduce(self.reduction, axes, &y, u8::from(!product), true)?;
        let total = self.with_axes(total)?;
        let count = match product {
            true => marks.reduce(Reduction::Sum, axes, &y, 0, false)?,
            false => marks.reduce(Reduction::Sum, axes, &y, &total, false)?,
        };
        Ok(tape_share::on(Candle).map(y, g, total, self.with_axes(count)?, product)?)
    }

    fn with_axes(&self, totals: Tensor) -> Result<Tensor> {
        (self.axes.iter()).try_fold(totals, |totals, &axis| totals.unsqueeze(axis))
    }
}
