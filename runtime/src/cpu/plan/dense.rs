//! Recognises the calls that need no plan: elementwise, on one thread, with arrays of one shape and no gaps.
//!
//! This repeats the checks of [`bind`](crate::shape::bind) for those calls, in a tenth of the time.

use super::SHARED_WORK;
use crate::abi::{Addressing, KernelKind, Role};
use crate::call::{ArgKind, Call, CallKind, ElementType, HostMemory};
use crate::shape::MAX_RANK;

pub(in crate::cpu) const MAX_DENSE_OPERANDS: usize = 16;

/// The call's broadcast shape and number of elements, if it is valid and dense. A call that `has_threads`
/// must also be too small for them.
#[inline]
pub(in crate::cpu) fn admit<'c>(
    call: &'c Call<'_, '_, HostMemory>,
    has_threads: bool,
) -> Option<(&'c [usize], usize)> {
    let (kernel, args) = (call.kernel, &*call.args);
    let is_simple = matches!(call.kind, CallKind::Map | CallKind::Update)
        && kernel.kind == KernelKind::Elementwise
        && !kernel.random
        && kernel.dims.is_empty()
        && args.len() == kernel.operands.len()
        && args.len() <= MAX_DENSE_OPERANDS
        && kernel.shadowed.get() == Some(&None);
    is_simple.then_some(())?;
    // The first array that is written, or has several elements, decides the shape.
    let (mut decided, mut rank, mut cost) = (None, 0, u64::from(kernel.cost[0]));
    for (operand, arg) in kernel.operands.iter().zip(args) {
        if !arg.is_present() {
            operand.optional.then_some(())?;
            continue;
        }
        let ty = ElementType::of(operand);
        let is_element = operand.addressing == Addressing::PerElement
            && !matches!(operand.role, Role::Shared(_))
            && (operand.interleaved || (ty.scalars() == 1 && operand.fixed.is_empty()));
        if !is_element || !arg.kind().serves(operand.role) || arg.ty() != ty {
            return None;
        }
        let parts: usize = operand.fixed.iter().product();
        cost += (ty.size() * parts) as u64;
        if !operand.fixed.is_empty()
            && (parts == 0
                || matches!(arg.kind(), ArgKind::Value | ArgKind::Fresh)
                || !arg.shape().ends_with(operand.fixed))
        {
            return None;
        }
        if matches!(arg.kind(), ArgKind::Value | ArgKind::Fresh) {
            continue;
        }
        let (shape, is_read, mut count) = (arg.shape(), arg.kind() == ArgKind::Shared, 1);
        for (&len, &stride) in shape.iter().zip(arg.strides()).rev() {
            (len == 1 || (stride == count as isize && arg.unit() as usize == ty.scalars()))
                .then_some(())?;
            count *= len;
        }
        if parts != 1 {
            count /= parts;
        }
        let shape = &shape[..shape.len() - operand.fixed.len()];
        match decided {
            _ if count == 1 && is_read => rank = rank.max(shape.len()),
            None => decided = Some((shape, count)),
            // Only leading axes of length 1 may be missing, and only from what is read.
            Some((first, all)) => {
                let has_rank = shape.len() == first.len() || (shape.len() < first.len() && is_read);
                let mut lens = first.iter().rev().zip(shape.iter().rev());
                (has_rank && count == all && lens.all(|(a, b)| a == b)).then_some(())?;
            }
        }
    }
    let (shape, count) = decided?;
    // A loop whose length depends on data may run far longer than the estimate.
    let cost = cost << if kernel.profile.depends_on_data { 6 } else { 0 };
    let is_alone = !has_threads || cost.saturating_mul(count as u64) < SHARED_WORK;
    let is_valid = count != 0 && (rank..MAX_RANK / 2).contains(&shape.len());
    (is_alone && is_valid).then_some((shape, count))
}
