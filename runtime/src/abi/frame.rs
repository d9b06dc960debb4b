//! What one call of a kernel's CPU code receives.

use std::ptr;

use super::{DType, GroupLoop, LazyCopy};

/// The most lanes that any body processes in one step.
pub const MAX_LANES: usize = 64;

/// The most rows whose loops a body interleaves.
pub const MAX_ROWS_PER_GROUP: usize = 4;

/// The shortest row, in bytes, whose stores a body aligns. In a shorter one, the extra step costs more than it saves.
pub const SHORTEST_ALIGNED: usize = 3 << 10;

/// The iterations of a row's loop that are reduced as one block. Blocks are then combined pairwise.
pub const BLOCK: u64 = 4096;

/// Compiled code that processes `frame.count` elements or rows.
pub type Body = unsafe fn(&Frame<'_>);

/// Where a body finds one operand. Strides count scalars.
///
/// The scalar for element or row `e`, core indices `i` and component `c` is at
/// `ptr + e * step + i[0] * strides[0] + i[1] * strides[1] + .. + c * component`.
///
/// For `across`, `step` is 1; or it is 0 for an input that is the same in every lane, and then each
/// scalar is followed by copies, [`MAX_LANES`] in all or `count` if that is fewer. For `along`, the
/// last of `strides` is 1. Nothing beyond `count` is touched. In an elementwise kernel, an output may
/// be exactly an input; nothing else that is written may overlap anything.
///
/// Some operands differ:
///
/// - One that is [`in_place`](super::Operand::in_place) has any `step` and `strides`, which count
///   scalars of type `stored`. A `step` of 0 is followed by no copies. A whole array has that step.
/// - One that is [`interleaved`](super::Operand::interleaved) has a `component` of 1, and any `step`,
///   with no copies. In a row, the last of `strides` is the number of components, unless it is in place.
/// - A record is interleaved, and its `step` and `strides` count bytes.
/// - For an index, `ptr` points to the coordinates of the frame's first element, as `usize`s. Element
///   `e` has the same ones, with `e * step` added to the last. `step` is 1, or 0 where it is broadcast.
/// - A shared output is in place, and no other thread touches the places that this frame writes.
///   Stores must take effect in the order of the elements. Float additions may come in any order that
///   depends on the frame's `count` and values alone, since the frames then depend only on the arguments.
///   If it adds `f16` or `bf16`, the runtime puts `f32`s in their place; or `f64`s, where
///   [`may_add_in_f64`](super::Operand::may_add_in_f64) allows.
///
/// A frame lends the strides as a slice. A body copies them to an array, which can stay in registers.
#[derive(Clone, Copy, Debug)]
pub struct OperandView<Strides> {
    /// Aligned to the scalar. Null if the operand is absent.
    pub ptr: *mut u8,
    /// From one element or row to the next. 0 if the operand is absent.
    pub step: isize,
    /// One for each core dimension, outermost first, even if the operand is absent.
    pub strides: Strides,
    /// From one scalar of an `[T; N]` or `Complex` to the next, in row-major order.
    pub component: isize,
    /// Whether the body adds its results to what is there.
    pub adds: bool,
    /// The type of the scalars at `ptr`. It is the operand's own, unless that is in place.
    pub stored: DType,
    /// Usually null. Otherwise the body must [`touch`](Self::touch) each place before it adds to it.
    pub lazy: *const LazyCopy<'static>,
}

/// An [`OperandView`] as a [`Frame`] holds it.
pub type FrameView<'a> = OperandView<&'a [isize]>;

impl FrameView<'_> {
    /// The view of an operand without core dimensions, whose components are adjacent.
    pub const fn elements(ptr: *mut u8, step: isize, stored: DType) -> Self {
        Self {
            ptr,
            step,
            strides: &[],
            component: 1,
            adds: false,
            stored,
            lazy: ptr::null(),
        }
    }
}

/// Room for the results of a [`HoistedGroup`](super::HoistedGroup) along one line, whose length is
/// rounded up to [`MAX_LANES`].
#[derive(Clone, Copy, Debug)]
pub struct HoistBuffer {
    /// Aligned to a cache line. Null if the results are not wanted.
    pub ptr: *mut u8,
    /// Whether the previous call of the body left the results there.
    pub is_filled: bool,
}

/// The argument of one call of a [`Body`].
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    /// How many elements or rows. At least one.
    pub count: usize,
    /// One for each operand.
    pub views: &'a [FrameView<'a>],
    /// The length of each core dimension.
    pub dims: &'a [usize],
    /// The random seed's key and offset.
    pub seed: [u64; 2],
    /// If the kernel is random, the row-major index of each of the `count` elements or rows.
    pub indices: *const u64,
    /// One for each of [`Kernel::hoisted`](super::Kernel::hoisted), or none at all.
    pub hoist_buffers: &'a [HoistBuffer],
    /// How many rows `along` may interleave: from 1 to [`MAX_ROWS_PER_GROUP`]. There are only that
    /// many of each scratch row. For `across`, how many rows should go through each loop together.
    pub rows_per_group: usize,
    /// The prefetch distance for each operand, in bytes. Empty turns prefetching off.
    pub prefetch_distances: &'a [isize],
    /// The runtime's side of the call.
    pub launcher: &'a dyn Launcher,
}

impl<'a> Frame<'a> {
    /// The frame of an elementwise kernel that draws no random numbers, with no hoisting or prefetching.
    #[inline]
    pub fn new(count: usize, views: &'a [FrameView<'a>], launcher: &'a dyn Launcher) -> Self {
        Self {
            count,
            views,
            dims: &[],
            seed: [0; 2],
            indices: ptr::null(),
            hoist_buffers: &[],
            rows_per_group: 1,
            prefetch_distances: &[],
            launcher,
        }
    }
}

/// What a body may ask of the runtime.
pub trait Launcher: Sync {
    /// Reports that element or row `position` of this frame failed with `code`. The body leaves a
    /// failed element's outputs as they were, and goes on with the others.
    fn fail(&self, position: usize, code: u32);

    /// Calls `task` once for each number below `tasks`, and returns when all are done. `work` is
    /// the estimate for all of them, in the unit of [`Kernel::cost`](super::Kernel::cost): where it
    /// pays, and the rows do not already keep every thread busy, they run on several threads.
    fn spread(&self, tasks: usize, work: u64, task: &(dyn Fn(usize) + Sync));

    /// Runs all the iterations of the loop, on threads as [`Self::spread`] does, and writes its results.
    ///
    /// # Safety
    /// The loop is as its fields say, and its results are aligned as a vector is.
    unsafe fn run_group(&self, looped: &GroupLoop<'_>);
}
