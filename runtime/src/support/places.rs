//! Finds and updates places in operands that do not come in tiles.

use super::Stack;
use super::word::Word;
use crate::abi::{DType, MAX_LANES, OperandView};

impl<const RANK: usize> OperandView<[isize; RANK]> {
    /// The view of the field at `offset` in each record, whose strides count scalars and not bytes.
    #[inline(always)]
    pub fn field<T>(mut self, offset: usize) -> Self {
        let (shift, mut axis) = (size_of::<T>().ilog2(), 0);
        self.ptr = self.ptr.wrapping_add(offset);
        self.step >>= shift;
        while axis < RANK {
            self.strides[axis] >>= shift;
            axis += 1;
        }
        self
    }

    /// The same view, for a last stride that is known to be `stride`, which the optimiser can then use.
    #[inline(always)]
    pub fn with_last_stride(mut self, stride: isize) -> Self {
        self.strides[RANK - 1] = stride;
        self
    }

    /// As [`Self::with_last_stride`], for the step.
    #[inline(always)]
    pub fn with_step(self, step: isize) -> Self {
        Self { step, ..self }
    }

    /// Whether the offset of every element, in an array of this shape, is small enough for 32-bit lanes.
    #[inline(always)]
    pub fn is_near(self, shape: [u64; RANK]) -> bool {
        let reach =
            |axis: usize| shape[axis].saturating_mul(self.strides[axis].unsigned_abs() as u64);
        (0..RANK).map(reach).fold(0, u64::saturating_add) <= i32::MAX as u64
    }

    /// The number of scalars in an array of this shape, if they lie in row-major order with no gaps.
    #[inline(always)]
    pub fn len_if_dense(self, shape: [u64; RANK]) -> Option<usize> {
        let extend = |len: usize, axis: usize| {
            (self.strides[axis] == len as isize).then(|| len.wrapping_mul(shape[axis] as usize))
        };
        (0..RANK).rev().try_fold(1, extend)
    }

    /// The address beyond such an array, or null without a length.
    #[inline(always)]
    pub fn end<T>(self, len: Option<usize>) -> *mut T {
        len.map_or(std::ptr::null_mut(), |len| {
            self.ptr.cast::<T>().wrapping_add(len)
        })
    }

    /// The coordinates of the frame's first element.
    ///
    /// # Safety
    /// The operand is an index with `N` axes.
    #[inline(always)]
    pub unsafe fn coordinates<const N: usize>(self) -> [u64; N] {
        // SAFETY: such a view points to the coordinates.
        unsafe { self.ptr.cast::<[usize; N]>().read() }.map(|coordinate| coordinate as u64)
    }
}

/// The part of a body's stack that its local arrays share. Larger ones lie on the heap.
pub type LocalStack = Stack<8>;

/// The view of an array that the body keeps for itself, whose entries are `stride` scalars apart.
#[inline(always)]
pub fn local_view(ptr: *mut u8, stride: usize) -> OperandView<[isize; 1]> {
    OperandView {
        ptr,
        step: 0,
        strides: [stride as isize],
        component: 1,
        adds: false,
        stored: DType::U8,
        lazy: std::ptr::null(),
    }
}

/// How many elements lie side by side in every operand at once, given each one's `step` and components.
#[inline(always)]
pub fn dense_run(count: usize, operands: &[(isize, isize)]) -> usize {
    let run = |&(step, components): &(isize, isize)| match step {
        _ if step == components => count,
        0 if components == 1 => MAX_LANES,
        _ => 1,
    };
    operands.iter().map(run).fold(count, usize::min)
}

/// The positions from `start` to `end` that a frame of `count` elements has.
#[inline(always)]
pub fn clip_positions(start: i64, end: i64, count: usize) -> (usize, usize) {
    let end = end.max(0).min(count as i64);
    (start.max(0).min(end) as usize, end as usize)
}

/// The scalar at each offset.
///
/// # Safety
/// Each may be read.
#[inline(always)]
pub(crate) unsafe fn read_offsets<S: Word, L: Word, const LANES: usize>(
    from: *const S,
    offsets: &[i32; LANES],
) -> [L; LANES] {
    let (mut lanes, mut lane) = ([L::from_word(0); LANES], 0);
    while lane < LANES {
        // The volatile read takes the offset from memory, which costs less than to extract it from a register.
        // SAFETY: the caller vouches for every lane.
        let scalar = unsafe {
            from.wrapping_offset(std::ptr::read_volatile(&offsets[lane]) as isize)
                .read()
        };
        lanes[lane] = L::from_word(scalar.to_word());
        lane += 1;
    }
    lanes
}

/// All the lanes, which lie `stride` apart. Unlike `read_strided`, it leaves them in registers.
///
/// # Safety
/// They may be read.
#[inline(always)]
pub unsafe fn read_each<S: Copy, L: From<S> + Copy, const LANES: usize>(
    from: *const S,
    stride: isize,
) -> [L; LANES] {
    // SAFETY: the caller vouches for every lane.
    let read = |lane: usize| L::from(unsafe { *from.offset(lane as isize * stride) });
    let (mut lanes, mut lane) = ([read(0); LANES], 1);
    while lane < LANES {
        lanes[lane] = read(lane);
        lane += 1;
    }
    lanes
}

/// The first `count` lanes, which lie `stride` apart. The others are zero.
///
/// # Safety
/// Those lanes may be read.
#[inline(never)]
pub(crate) unsafe fn read_strided<S: Word, L: Word, const LANES: usize>(
    from: *const S,
    stride: isize,
    count: usize,
) -> [L; LANES] {
    let mut lanes = [L::from_word(0); LANES];
    for (at, lane) in lanes.iter_mut().take(count).enumerate() {
        // SAFETY: the caller vouches for this lane.
        *lane = L::from_word(unsafe { from.offset(at as isize * stride).read() }.to_word());
    }
    lanes
}

/// Writes the first `count` lanes, `stride` apart.
///
/// # Safety
/// Those lanes may be written.
#[inline(never)]
pub(crate) unsafe fn write_strided<S: Word, L: Word, const LANES: usize>(
    to: *mut S,
    stride: isize,
    count: usize,
    lanes: [L; LANES],
) {
    for (at, lane) in lanes.iter().take(count).enumerate() {
        // SAFETY: the caller vouches for this lane.
        unsafe {
            to.offset(at as isize * stride)
                .write(S::from_word(lane.to_word()))
        };
    }
}
