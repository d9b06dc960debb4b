//! Checks the axes and the operation of a reduction.

use crate::abi::DType;
use crate::call::{Call, CallKind, ElementType, Memory, Reduction};
use crate::error::Error;

/// A bit for each axis that a `reduce` removes from the broadcast shape.
pub(super) fn reduced_axes<M: Memory>(
    call: &Call<'_, '_, M>,
    shape: &[usize],
) -> Result<u64, Error> {
    let (axes, without_identity) = match call.kind {
        CallKind::Reduce(Reduction::Min, axes) => (axes, Some("Min")),
        CallKind::Reduce(Reduction::Max, axes) => (axes, Some("Max")),
        CallKind::Reduce(_, axes) => (axes, None),
        CallKind::Combine(axes) => (axes, Some("combine")),
        _ => return Ok(0),
    };
    let mut reduced = 0u64;
    for position in 0..axes.map_or(shape.len(), <[usize]>::len) {
        let axis = axes.map_or(position, |axes| axes[position]);
        if axis >= shape.len() {
            refuse!(
                call,
                Shape,
                "cannot reduce axis {axis} of the broadcast shape {shape:?}"
            );
        }
        if reduced >> axis & 1 == 1 {
            refuse!(call, Shape, "axis {axis} is listed twice");
        }
        if let (0, Some(reduction)) = (shape[axis], without_identity) {
            refuse!(
                call,
                Shape,
                "`{reduction}` of nothing: axis {axis} of the broadcast shape {shape:?} is empty"
            );
        }
        reduced |= 1 << axis;
    }
    Ok(reduced)
}

pub(super) fn reduces(reduction: Reduction, ty: ElementType) -> bool {
    match reduction {
        Reduction::Sum => ty.dtype != DType::Bool,
        Reduction::Mean => ty.dtype.is_float(),
        Reduction::Prod => ty.dtype != DType::Bool && !ty.complex,
        Reduction::Min | Reduction::Max => !ty.complex,
    }
}
