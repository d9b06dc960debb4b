//! Where the scalars of one argument are.

use super::{Bound, List};
use crate::abi::Role;
use crate::backend::Memory;
use crate::call::{Call, Place};

/// The strides of one argument of a valid call, in scalars.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    /// One for each axis of the broadcast shape; 0 where the argument is broadcast or summed over.
    pub(crate) outer: List<isize>,
    /// Those of the core dimensions. With one core dimension, the first is 0.
    pub(crate) core: [isize; 2],
    /// The length and stride of each axis inside an element, outermost first, merged where they can
    /// be. The real and imaginary parts count as one. Empty if an element is one scalar.
    pub(crate) components: smallvec::SmallVec<[(usize, isize); 2]>,
}

impl Layout {
    /// The layout of the argument at `position`. A fresh result has standard layout.
    pub(crate) fn new<M: Memory>(call: &Call<'_, '_, M>, bound: &Bound, position: usize) -> Self {
        let (operand, arg) = (&call.program().operands[position], &call.args[position]);
        let mut layout = Self {
            outer: List::from_elem(0, bound.shape.len()),
            ..Self::default()
        };
        let fresh;
        let (shape, strides, unit) = match arg.place {
            Place::Absent => return layout,
            Place::Fresh => {
                let shape = bound.result_shape(call, position);
                fresh = (standard_strides(&shape), shape);
                (&*fresh.1, &*fresh.0, arg.kind.scalars() as isize)
            }
            _ => (arg.shape(), arg.strides(), isize::from(arg.unit)),
        };
        // An axis of one element may have any stride, however large.
        let stride = |(&len, &stride): (&usize, &isize)| {
            (
                len,
                if len > 1 {
                    stride.wrapping_mul(unit)
                } else {
                    0
                },
            )
        };
        let mut axes = shape.iter().zip(strides).map(stride).rev();

        let parts = arg.kind.complex.then_some((2, 1));
        // A cotangent may lack any of these axes, or have length 1 along them.
        let fixed = operand.fixed.iter().rev();
        let fixed = fixed.map(|&len| (len, axes.next().map_or(0, |(_, stride)| stride)));
        for (len, stride) in parts.into_iter().chain(fixed) {
            match layout.components.first_mut() {
                _ if len == 1 => {}
                Some(inner) if inner.1 * inner.0 as isize == stride => inner.0 *= len,
                _ => layout.components.insert(0, (len, stride)),
            }
        }
        for (core, (_, stride)) in layout
            .core
            .iter_mut()
            .rev()
            .take(operand.core.len())
            .zip(axes.by_ref())
        {
            *core = stride;
        }
        let removed = if operand.role == Role::Out {
            bound.reduced
        } else {
            0
        };
        let kept = layout
            .outer
            .iter_mut()
            .enumerate()
            .rev()
            .filter(|(axis, _)| removed >> axis & 1 == 0);
        for ((_, outer), (_, stride)) in kept.zip(axes) {
            *outer = stride;
        }
        layout
    }

    /// The distance from the first scalar of an element to number `component`, in row-major order.
    #[cfg(feature = "cuda")]
    pub(crate) fn component_offset(&self, mut component: usize) -> isize {
        let mut offset = 0;
        for &(len, stride) in self.components.iter().rev() {
            offset += (component % len) as isize * stride;
            component /= len;
        }
        offset
    }
}

/// The strides of an array of this shape in row-major order, with no gaps.
pub(crate) fn standard_strides(shape: &[usize]) -> List<isize> {
    let mut strides = List::from_elem(0, shape.len());
    let mut next = 1;
    for (stride, &len) in strides.iter_mut().zip(shape).rev() {
        *stride = next;
        next *= len.max(1) as isize;
    }
    strides
}
