//! A foreign array: steps in bytes, and no promise of alignment or of distinct elements.

use smallvec::SmallVec;

use crate::call::ElementType;
use crate::cpu::{Axis, CopyLoops, copy_strided};
use crate::shape::footprint::Footprint;
use crate::shape::standard_strides;

pub(super) type PerAxis<T> = SmallVec<[T; 4]>;

/// One argument of a loop. Its first axis is that of the loop's elements, and the others are inside one of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct ByteView {
    pub(super) address: *mut u8,
    pub(super) ty: ElementType,
    pub(super) shape: PerAxis<usize>,
    /// The stride of each axis, in bytes; 0 if its length is at most 1.
    pub(super) steps: PerAxis<isize>,
}

impl ByteView {
    #[inline]
    pub(super) fn new(
        address: *mut u8,
        ty: ElementType,
        axes: impl Iterator<Item = (usize, isize)>,
    ) -> Self {
        let (mut shape, mut steps) = (PerAxis::new(), PerAxis::new());
        for (len, step) in axes {
            shape.push(len);
            steps.push(if len > 1 { step } else { 0 });
        }
        Self {
            address,
            ty,
            shape,
            steps,
        }
    }

    #[inline]
    pub(super) fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        self.shape.iter().copied().zip(self.steps.iter().copied())
    }

    /// `count` elements, from `start` on.
    pub(super) fn part(&self, start: usize, count: usize) -> Self {
        let first = self
            .address
            .wrapping_offset(self.steps[0].wrapping_mul(start as isize));
        let axes = [(count, self.steps[0])].into_iter();
        Self::new(first, self.ty, axes.chain(self.axes().skip(1)))
    }

    /// An array of the same shape at `address`, in row-major order with no gaps.
    pub(super) fn packed_at(&self, address: *mut u8) -> Self {
        let steps = standard_strides(&self.shape).into_iter();
        let steps = steps.map(|stride| stride * self.ty.size() as isize);
        Self::new(address, self.ty, self.shape.iter().copied().zip(steps))
    }

    /// The bytes in one element or row.
    pub(super) fn element_bytes(&self) -> usize {
        self.shape[1..].iter().product::<usize>() * self.ty.size()
    }

    #[inline]
    pub(super) fn is_aligned(&self) -> bool {
        let bits = self.steps.iter().map(|&step| step as usize);
        bits.fold(self.address.addr(), |all, bits| all | bits) & (self.ty.dtype.size() - 1) == 0
    }

    /// The bits that are set in any of the scalars, which have `SIZE` bytes.
    ///
    /// # Safety
    /// They may be read.
    pub(super) unsafe fn any_bits<const SIZE: usize>(&self) -> [u8; SIZE] {
        // Along a broadcast axis, one position has all the bits.
        let axes = self.axes().filter(|&(len, step)| step != 0 || len == 0);
        let loops = CopyLoops::new(axes.map(|(len, step)| Axis::new(len, step, step)));
        let (run, mut bits) = (loops.plane().0, [0; SIZE]);
        loops.runs(|start, _| {
            let or_each = |step: isize| {
                (0..run.len as isize).fold(bits, |bits, at| {
                    // SAFETY: the offset is that of a scalar of the array, and bytes need no alignment.
                    let more: [u8; SIZE] =
                        unsafe { *self.address.offset(start + at * step).cast() };
                    std::array::from_fn(|byte| bits[byte] | more[byte])
                })
            };
            // With a constant step, the optimiser uses vectors.
            bits = if run.array == SIZE as isize {
                or_each(SIZE as isize)
            } else {
                or_each(run.array)
            };
        });
        bits
    }

    /// # Safety
    /// The two have one shape and type, and do not overlap. This may be read, and `to` written.
    pub(super) unsafe fn copy_to(&self, to: &Self) {
        let axes = to.axes().zip(&self.steps);
        let axes = axes.map(|((len, to), &from)| Axis::new(len, to, from));
        // SAFETY: the axes are those of both arrays.
        unsafe { copy_strided(to.address, self.address, self.ty.size(), axes) }
    }

    #[inline]
    pub(super) fn footprint(&self) -> Footprint<'_> {
        Footprint {
            address: self.address.addr() as u64,
            size: self.ty.size(),
            unit: 1,
            shape: &self.shape,
            strides: &self.steps,
        }
    }
}
