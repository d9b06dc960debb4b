//! The operations of `reduce`.

/// How `reduce` combines a kernel's outputs.
///
/// `f16` and `bf16` are combined in `f32`, and integers wrap. `Complex` has only `Sum` and `Mean`,
/// and `bool` only `Min` (all) and `Max` (any). To count, or to add up bytes, return a wider integer.
///
/// ```
/// use fused_kernel::prelude::*;
///
/// #[fused_kernel(reduce)]
/// fn difference(a: u8, b: u8) -> u64 {
///     a.abs_diff(b).into()
/// }
///
/// let frame = [[200, 100], [250, 0]];
/// assert_eq!(difference::reduce(Sum, .., &frame, 0)?, 550);
/// assert_eq!(difference::reduce(Max, 0, &frame, 0)?[0], 250);
/// # Ok::<(), fused_kernel::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum; 0 for nothing.
    Sum,
    /// The sum divided by the count; NaN for nothing. Not for integers.
    Mean,
    /// The product; 1 for nothing.
    Prod,
    /// The least value, with -0 below +0; NaN if any value is NaN. An error for nothing.
    Min,
    /// The greatest value, with +0 above -0; NaN if any value is NaN. An error for nothing.
    Max,
}
