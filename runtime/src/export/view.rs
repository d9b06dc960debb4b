//! A foreign array: steps in bytes, and no promise of alignment or of distinct elements.

use std::ptr;

use smallvec::SmallVec;

use crate::call::ElementType;

pub(super) type PerAxis<T> = SmallVec<[T; 4]>;

/// The first axis is that of the loop's elements, and the others are inside one of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct View {
    pub(super) address: *mut u8,
    pub(super) ty: ElementType,
    pub(super) shape: PerAxis<usize>,
    /// In bytes; 0 for an axis that has no second position.
    pub(super) steps: PerAxis<isize>,
}

impl View {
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

    /// The first byte of an element.
    #[inline]
    pub(super) fn element(&self, index: usize) -> *mut u8 {
        self.address
            .wrapping_offset(self.steps[0].wrapping_mul(index as isize))
    }

    /// `count` elements, from `start` on.
    pub(super) fn part(&self, start: usize, count: usize) -> Self {
        let axes = [(count, self.steps[0])].into_iter();
        Self::new(
            self.element(start),
            self.ty,
            axes.chain(self.axes().skip(1)),
        )
    }

    /// An array of the same shape at `address`, in row-major order with no gaps.
    pub(super) fn packed_at(&self, address: *mut u8) -> Self {
        let step = |axis: usize| self.shape[axis + 1..].iter().product::<usize>() * self.ty.size();
        let axes = self.shape.iter().enumerate();
        Self::new(
            address,
            self.ty,
            axes.map(|(axis, &len)| (len, step(axis) as isize)),
        )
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
        let distinct = self.axes().map(|(len, step)| match step {
            0 => (len.min(1), step),
            _ => (len, step),
        });
        let (this, mut bits) = (Self::new(self.address, self.ty, distinct), [0; SIZE]);
        this.runs(&this, |run, _, bytes| {
            // SAFETY: the run is part of the array.
            let run = unsafe { std::slice::from_raw_parts(run.cast::<[u8; SIZE]>(), bytes / SIZE) };
            bits = run.iter().fold(bits, |bits, more| {
                std::array::from_fn(|byte| bits[byte] | more[byte])
            });
        });
        bits
    }

    /// # Safety
    /// The two have one shape and type, and do not overlap. This may be read, and `to` written.
    pub(super) unsafe fn copy_to(&self, to: &Self) {
        // SAFETY: each run is part of both arrays.
        self.runs(to, |from, to, bytes| unsafe { copy(from, to, bytes) });
    }

    /// Visits, in row-major order, each run of bytes that has no gap in either array.
    #[inline]
    fn runs(&self, other: &Self, mut visit: impl FnMut(*mut u8, *mut u8, usize)) {
        if self.shape.contains(&0) {
            return;
        }
        let mut axes: PerAxis<_> = self.axes().zip(other.steps.iter().copied()).collect();
        axes.retain(|((len, _), _)| *len > 1);
        let mut bytes = self.ty.size();
        while let Some(&((len, own), others)) = axes.last()
            && own == bytes as isize
            && own == others
        {
            bytes *= len;
            axes.pop();
        }
        let ((len, own_step), other_step) = axes.pop().unwrap_or(((1, 0), 0));
        for mut line in 0..axes.iter().map(|((len, _), _)| len).product() {
            let (mut own, mut others) = (self.address, other.address);
            for &((len, own_step), other_step) in axes.iter().rev() {
                let at = (line % len) as isize;
                own = own.wrapping_offset(at * own_step);
                others = others.wrapping_offset(at * other_step);
                line /= len;
            }
            for _ in 0..len {
                visit(own, others, bytes);
                own = own.wrapping_offset(own_step);
                others = others.wrapping_offset(other_step);
            }
        }
    }
}

/// As `ptr::copy_nonoverlapping`, without a call for the size of one number.
#[inline(always)]
pub(super) unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    #[inline(always)]
    unsafe fn sized<const BYTES: usize>(from: *const u8, to: *mut u8) {
        // SAFETY: as the caller says.
        unsafe { ptr::copy_nonoverlapping(from, to, BYTES) }
    }
    // SAFETY: as the caller says.
    unsafe {
        match bytes {
            1 => sized::<1>(from, to),
            2 => sized::<2>(from, to),
            4 => sized::<4>(from, to),
            8 => sized::<8>(from, to),
            _ => ptr::copy_nonoverlapping(from, to, bytes),
        }
    }
}
