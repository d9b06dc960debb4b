//! The order in which to visit the broadcast shape.

use smallvec::SmallVec;

use super::layout::standard_strides;
use super::{Bound, Layout, List};
use crate::abi::Role;
use crate::backend::Memory;
use crate::call::{Call, Op};

/// The axes of a broadcast shape, sorted so that the first is the one along which memory is
/// densest, and merged where every argument allows. There is at least one, and only an only axis
/// has length 1.
#[derive(Clone, Debug)]
pub(crate) struct Walk {
    /// The length of each axis, innermost first.
    pub(crate) lens: List<usize>,
    /// For each axis, the stride of each argument and then that of the row-major index.
    strides: SmallVec<[isize; 64]>,
    columns: usize,
}

impl Walk {
    /// `layouts` has one entry for each argument. The broadcast shape is not empty.
    pub(crate) fn new<M: Memory>(
        call: &Call<'_, '_, M>,
        bound: &Bound,
        layouts: &[Layout],
    ) -> Self {
        let program = call.program();
        // A reduction's bits must not depend on the layout of its results, and a store costs more than a load.
        let weight = |position: usize| match (program.operands[position].role, call.op) {
            (Role::Out, Op::Reduce(..)) => 0,
            (Role::In, _) => call.args[position].kind.size() as isize * 2,
            _ => call.args[position].kind.size() as isize * 3,
        };
        let belongs_inside = |axis: usize, other: usize| {
            let votes = layouts.iter().enumerate().map(|(position, layout)| {
                let (own, others) = (layout.outer[axis].abs(), layout.outer[other].abs());
                if own == 0 || others == 0 {
                    0
                } else {
                    weight(position) * (others - own).signum()
                }
            });
            votes.sum::<isize>()
        };
        let mut order = List::<usize>::new();
        for axis in (0..bound.shape.len())
            .rev()
            .filter(|&axis| bound.shape[axis] != 1)
        {
            let mut at = order.len();
            for (position, &other) in order.iter().enumerate().rev() {
                match belongs_inside(axis, other) {
                    1.. => at = position,
                    0 => {}
                    _ => break,
                }
            }
            order.insert(at, axis);
        }

        let indexed = program.random || !program.failures.is_empty();
        let index = standard_strides(&bound.shape);
        let columns = layouts.len() + 1;
        let mut walk = Self {
            lens: List::new(),
            strides: SmallVec::new(),
            columns,
        };
        for axis in order {
            let index = if indexed { index[axis] } else { 0 };
            let strides = layouts
                .iter()
                .map(|layout| layout.outer[axis])
                .chain([index]);
            let inner = &walk.strides[walk.strides.len().saturating_sub(columns)..];
            match walk.lens.last_mut() {
                Some(len)
                    if strides
                        .clone()
                        .zip(inner)
                        .all(|(s, inner)| inner.checked_mul(*len as isize) == Some(s)) =>
                {
                    *len *= bound.shape[axis];
                }
                _ => {
                    walk.lens.push(bound.shape[axis]);
                    walk.strides.extend(strides);
                }
            }
        }
        if walk.lens.is_empty() {
            walk.lens.push(1);
            walk.strides.resize(columns, 0);
        }
        walk
    }

    /// The stride of the argument at `position` along `axis`, in scalars.
    #[inline]
    pub(crate) fn stride(&self, axis: usize, position: usize) -> isize {
        self.strides[axis * self.columns + position]
    }

    /// The stride of the row-major index along `axis`. It is 0 unless the kernel is random or can fail.
    #[inline]
    pub(crate) fn index_stride(&self, axis: usize) -> usize {
        self.stride(axis, self.columns - 1) as usize
    }
}
