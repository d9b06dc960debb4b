//! Calls a body, and answers what it asks of the runtime.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Threads;
use crate::abi::{
    Addressing, Body, Frame, FrameView, GroupLoop, Kernel, KernelKind, Launcher, Role,
};
use crate::cpu::plan::{Plan, SHARED_WORK};
use crate::cpu::transfer::{CACHE_LINE, at};
use crate::error::{Error, lock};
use crate::shape::PerOperand;

/// Lines of fewer elements lose more to a second call than they gain from alignment.
const SHORTEST_SPLIT: usize = 2048;
/// The same for an output of bytes or halves, of which a cache line holds so many that the odd ends take long.
const SHORTEST_NARROW_SPLIT: usize = 1 << 15;

/// The one place where the runtime calls a kernel's CPU code.
///
/// # Safety
/// The body is one of the program's, for a level that the machine has. The views are valid for
/// `frame.count` elements or rows, in the layout that [`OperandView`](crate::abi::OperandView)
/// describes for that body. The indices and the hoist buffers have room for as many.
#[inline(always)]
pub(crate) unsafe fn invoke(program: &Kernel, body: Body, frame: &Frame<'_>) {
    let ranks = frame.views.iter().map(|view| view.strides.len());
    debug_assert!(ranks.eq(program.operands.iter().map(|it| it.core.len())));
    debug_assert!(frame.count > 0 && frame.dims.len() == program.dims.len());
    // Failures, random numbers, hoist buffers, coordinates and the order of a scatter depend on an element's position in the frame.
    let may_split = frame.count >= SHORTEST_SPLIT
        && program.kind == KernelKind::Elementwise
        && !(program.can_fail() || program.random)
        && frame.hoist_buffers.is_empty()
        && (program.operands.iter())
            .all(|it| it.addressing != Addressing::Index && !matches!(it.role, Role::Shared(_)));
    // SAFETY: those are the conditions under which generated code is sound.
    unsafe {
        if may_split {
            invoke_aligned(program, body, frame)
        } else {
            body(frame)
        }
    }
}

/// Runs a long line in two pieces, so that most of the last output starts at a cache line. A vector
/// that straddles two costs about double. The other arrays usually gain too, since large allocations
/// start at the same offset in theirs.
///
/// # Safety
/// As for [`invoke`], and an element's results do not depend on its position in the frame.
#[inline(never)]
unsafe fn invoke_aligned(program: &Kernel, body: Body, frame: &Frame<'_>) {
    let mut pairs = frame.views.iter().zip(program.operands);
    let output = pairs.rfind(|(view, operand)| view.step == 1 && operand.role != Role::In);
    let head = output.map_or(0, |(view, _)| match view.stored.size() {
        ..4 if frame.count < SHORTEST_NARROW_SPLIT => 0,
        size => view.ptr.addr().wrapping_neg() % CACHE_LINE / size,
    });
    if head == 0 {
        // SAFETY: it is the whole frame.
        return unsafe { body(frame) };
    }
    let mut views = PerOperand::new();
    frame.views.iter().for_each(|&view| views.push(view));
    advance(program, &mut views, head as isize);
    for (views, count) in [(frame.views, head), (&views, frame.count - head)] {
        // SAFETY: the piece is part of the frame, and is not empty.
        unsafe {
            body(&Frame {
                views,
                count,
                ..*frame
            })
        };
    }
}

/// Moves the views on by some elements or rows. Those of indices stay.
#[inline]
pub(super) fn advance(program: &Kernel, views: &mut [FrameView<'_>], elements: isize) {
    for (view, operand) in views.iter_mut().zip(program.operands) {
        if operand.addressing != Addressing::Index {
            view.ptr = at(view.ptr, elements * view.step, view.stored.size());
        }
    }
}

/// The error that a call is to give: the failure with the lowest index, unless there is an error without one.
pub(crate) struct FirstFailure {
    /// That index plus one; 0 for an error without one, and `usize::MAX` for no error.
    rank: AtomicUsize,
    error: Mutex<Option<Error>>,
}

impl FirstFailure {
    pub(crate) fn new() -> Self {
        Self {
            rank: AtomicUsize::new(usize::MAX),
            error: Mutex::new(None),
        }
    }

    #[cold]
    pub(super) fn report(&self, index: Option<usize>, error: impl FnOnce() -> Error) {
        let rank = index.map_or(0, |index| index + 1);
        if rank < self.rank.load(Relaxed) {
            let mut first = lock(&self.error);
            if rank < self.rank.fetch_min(rank, Relaxed) {
                *first = Some(error());
            }
        }
    }

    #[inline]
    pub(super) fn is_set(&self) -> bool {
        self.rank.load(Relaxed) != usize::MAX
    }

    /// Gives the error and forgets it. No thread may be reporting one.
    #[inline]
    pub(crate) fn take(&self) -> Result<(), Error> {
        if !self.is_set() {
            return Ok(());
        }
        self.rank.store(usize::MAX, Relaxed);
        lock(&self.error).take().map_or(Ok(()), Err)
    }
}

/// The elements or rows of one call of a body, as that body's [`Launcher`].
pub(crate) struct Line<'l> {
    pub(super) program: &'l Kernel,
    pub(super) failure: &'l FirstFailure,
    /// Without a plan, the elements have consecutive indices.
    pub(super) plan: Option<&'l Plan>,
    /// The row-major index of the first element.
    pub(super) first: usize,
    /// The threads that the body may use within one row.
    pub(super) threads: Threads<'l>,
}

impl<'l> Line<'l> {
    /// All the elements of a call that has no plan, on the calling thread.
    pub(crate) fn whole(program: &'l Kernel, failure: &'l FirstFailure) -> Self {
        Self {
            program,
            failure,
            plan: None,
            first: 0,
            threads: Threads::One,
        }
    }

    /// How many threads share one of the body's loops. A line has any only if the call is worth waking them.
    pub(super) fn threads_for(&self, work: u64) -> usize {
        // A body's estimate leaves out the time of moving its data.
        match work < SHARED_WORK / 2 {
            true => 1,
            false => self.threads.count(),
        }
    }

    /// The row-major index of one of its elements.
    pub(super) fn index(&self, position: usize) -> usize {
        self.first + (self.plan).map_or(position, |plan| plan.index_in_line(position))
    }
}

impl Launcher for Line<'_> {
    fn fail(&self, position: usize, code: u32) {
        let index = self.index(position);
        let error = || Error::failed(self.program, code, index);
        self.failure.report(Some(index), error);
    }

    fn spread(&self, tasks: usize, work: u64, task: &(dyn Fn(usize) + Sync)) {
        self.threads
            .share(self.threads_for(work), tasks, work, &|claims| {
                claims.flatten().for_each(task)
            });
    }

    unsafe fn run_group(&self, looped: &GroupLoop<'_>) {
        // SAFETY: it needs the same of the loop.
        unsafe { self.run_group_loop(looped) }
    }
}
