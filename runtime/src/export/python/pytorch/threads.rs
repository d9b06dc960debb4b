//! Runs tasks on PyTorch's own threads, through its stable C interface.
//!
//! OpenMP's threads spin for milliseconds after each of PyTorch's operations. Threads of our own would
//! have to share the cores with them.

use std::ffi::c_void;
use std::mem::transmute;
use std::sync::OnceLock;

use crate::cpu::Threads;

type Body = unsafe extern "C" fn(i64, i64, *mut c_void);
/// `torch_parallel_for`: it takes a range, the least that a thread gets of it, the body and its context.
type ParallelFor = unsafe extern "C" fn(i64, i64, i64, Body, *mut c_void) -> i32;
/// `torch_get_num_threads`.
type Count = unsafe extern "C" fn(*mut u32) -> i32;

static FUNCTIONS: OnceLock<(ParallelFor, Count)> = OnceLock::new();

/// It must not be used before [`link`].
pub(super) const TEAM: Threads<'static> = Threads::Team { count, fork_join };

/// # Safety
/// Those are the addresses of the two functions.
pub(super) unsafe fn link(parallel_for: usize, count: usize) {
    // SAFETY: the caller's promise.
    FUNCTIONS.get_or_init(|| unsafe {
        (
            transmute::<usize, ParallelFor>(parallel_for),
            transmute::<usize, Count>(count),
        )
    });
}

fn functions() -> (ParallelFor, Count) {
    *FUNCTIONS.get().expect("PyTorch is loaded")
}

fn count() -> usize {
    let mut count = 1;
    // SAFETY: it writes one integer, or leaves it.
    unsafe { functions().1(&raw mut count) };
    count.max(1) as usize
}

/// If PyTorch cannot start its threads, the caller afterwards finds the tasks unclaimed, and does them.
fn fork_join(members: usize, mut work: &(dyn Fn(usize) + Sync)) {
    unsafe extern "C" fn body(start: i64, end: i64, work: *mut c_void) {
        // SAFETY: the context is the reference below, which outlives the loop.
        let work = unsafe { *work.cast::<&(dyn Fn(usize) + Sync)>() };
        (start as usize..end as usize).for_each(work);
    }
    // SAFETY: it returns once every call of the body has, and the work catches its own panics.
    unsafe { functions().0(0, members as i64, 1, body, (&raw mut work).cast()) };
}
