//! Where the scalars of one argument are.

use smallvec::SmallVec;

use super::{BoundCall, List};
use crate::abi::Addressing;
use crate::call::{ArgKind, Call, ElementType, Memory};

/// The strides of one operand of a valid call, in scalars. They are all 0 if it has no array.
#[derive(Clone, Debug)]
pub(crate) struct Strides {
    /// One for each axis of the broadcast shape; 0 where the argument is broadcast or summed over.
    pub(crate) outer: List<isize>,
    /// One for each core dimension, outermost first.
    pub(crate) core: SmallVec<[isize; 2]>,
    /// The length and stride of each axis inside an element, outermost first, merged where they can
    /// be. The real and imaginary parts count as one, and so do a record's bytes, which are its scalars. Empty if an element is one scalar.
    pub(crate) components: SmallVec<[(usize, isize); 2]>,
}

impl Strides {
    /// Those of each operand.
    pub(crate) fn of_each<M: Memory>(
        call: &Call<'_, '_, M>,
        bound: &BoundCall,
    ) -> impl Iterator<Item = Self> {
        (0..bound.usages.len()).map(|position| Self::new(call, bound, position))
    }

    /// Those of the operand at `position`. A fresh result has standard layout.
    pub(crate) fn new<M: Memory>(
        call: &Call<'_, '_, M>,
        bound: &BoundCall,
        position: usize,
    ) -> Self {
        let operand = &call.program().operands[position];
        let fresh;
        let (shape, strides, unit) = match call.args.get(position) {
            None => (&[][..], &[][..], 0),
            Some(arg) if arg.kind() == ArgKind::Fresh => {
                let shape = bound.result_shape(call, position);
                fresh = (standard_strides(&shape), shape);
                (&*fresh.1, &*fresh.0, arg.unit())
            }
            Some(arg) => (arg.shape(), arg.strides(), arg.unit()),
        };
        // The strides from the last axis back. An axis of length 1 may have any stride, however
        // large, and so gets 0, as does one that is missing: the argument is broadcast along both.
        let mut axes = shape.iter().zip(strides).rev();
        let mut next = || match axes.next() {
            Some((2.., stride)) => stride.wrapping_mul(unit),
            _ => 0,
        };

        let mut this = Self {
            outer: List::from_elem(0, bound.shape.len()),
            core: SmallVec::from_elem(0, operand.core.len()),
            components: SmallVec::new(),
        };
        if operand.addressing == Addressing::Index {
            return this;
        }
        let parts = [(ElementType::of(operand).scalars(), 1)].into_iter();
        for (len, stride) in parts.chain(operand.fixed.iter().rev().map(|&len| (len, next()))) {
            match this.components.first_mut() {
                _ if len == 1 => {}
                Some(inner) if inner.1 * inner.0 as isize == stride => inner.0 *= len,
                _ => this.components.insert(0, (len, stride)),
            }
        }
        this.core.iter_mut().rev().for_each(|core| *core = next());
        for axis in bound.kept_axes(position).rev() {
            this.outer[axis] = next();
        }
        this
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
    let mut next = 1isize;
    for (stride, &len) in strides.iter_mut().zip(shape).rev() {
        *stride = next;
        // A shape that is too large is refused when its memory is allocated.
        next = next.wrapping_mul(len.max(1) as isize);
    }
    strides
}
