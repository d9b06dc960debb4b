//! Runs a parallel loop along one row, on several threads if the row is long.

use std::ops::Range;
use std::sync::OnceLock;

use super::{Outcome, Stack, Workspace, cold};
use crate::abi::{BLOCK, Frame, SHORTEST_ALIGNED};

/// The most tasks that one loop is split into.
const TASKS: usize = 256;

/// Lets threads share a closure of generated code, although it holds raw pointers.
struct AssertSync<'a, F: ?Sized>(&'a F);

// SAFETY: the compiler has proved that the iterations which it runs are independent.
unsafe impl<F: ?Sized> Sync for AssertSync<'_, F> {}

impl<F: ?Sized> AssertSync<'_, F> {
    fn get(&self) -> &F {
        self.0
    }
}

/// Runs `count` iterations that each cost `work`, by calling `block(start, end)` for each [`BLOCK`] of them.
/// The blocks' totals are combined pairwise, in an order that depends on `count` alone. If several blocks
/// fail, the first one's failure is returned.
///
/// # Safety
/// `block` may run on several threads at once.
#[inline(always)]
pub unsafe fn vector_loop<T: Copy + Send + Sync, E: Copy + Send + Sync>(
    frame: &Frame<'_>,
    count: u64,
    work: u64,
    block: impl Fn(u64, u64) -> Outcome<T, E>,
    combine: fn(T, T) -> T,
) -> Outcome<T, E> {
    if count <= BLOCK {
        return block(0, count);
    }
    cold();
    // A move keeps the closure's fields in registers on the path above.
    let block = block;
    let numbered = |number: u64| {
        block(
            number * BLOCK,
            count.min((number * BLOCK).saturating_add(BLOCK)),
        )
    };
    spread(
        frame,
        count.div_ceil(BLOCK),
        count.saturating_mul(work),
        &numbered,
        combine,
    )
}

/// Runs `count` iterations that each cost `work`, and hold vectorised loops of their own.
///
/// # Safety
/// `iteration` may run on several threads at once.
#[inline]
pub unsafe fn outer_loop<E: Copy + Send + Sync>(
    frame: &Frame<'_>,
    count: u64,
    work: u64,
    iteration: impl Fn(u64) -> Outcome<(), E>,
) -> Outcome<(), E> {
    if count == 0 {
        return Ok(());
    }
    let share = count.div_ceil(TASKS as u64);
    let run = |task: u64| {
        (task * share..count.min((task * share).saturating_add(share))).try_for_each(&iteration)
    };
    spread(
        frame,
        count.div_ceil(share),
        count.saturating_mul(work),
        &run,
        |(), ()| (),
    )
}

/// Combines `leaves` results pairwise, with a subtree for each task. `work` is the estimate for them all.
#[inline(never)]
fn spread<T: Copy + Send + Sync, E: Copy + Send + Sync>(
    frame: &Frame<'_>,
    leaves: u64,
    work: u64,
    leaf: &dyn Fn(u64) -> Outcome<T, E>,
    combine: fn(T, T) -> T,
) -> Outcome<T, E> {
    // A power of two, so that each task is a subtree.
    let share = leaves.div_ceil(TASKS as u64).next_power_of_two();
    let tasks = leaves.div_ceil(share);
    let (mut stack, leaf) = (Stack::<8>::uninit(), AssertSync(leaf));
    let mut workspace = Workspace::new(&mut stack);
    let slots = workspace.reserve(tasks as usize * size_of::<OnceLock<Outcome<T, E>>>());
    let slots = slots.cast::<OnceLock<Outcome<T, E>>>();
    const { assert!(align_of::<OnceLock<Outcome<T, E>>>() <= align_of::<Stack<1>>()) };
    // SAFETY: there is aligned room for a slot for each task, and slots of `Copy` values need no drop.
    let totals = unsafe {
        (0..tasks as usize).for_each(|task| slots.add(task).write(OnceLock::new()));
        std::slice::from_raw_parts(slots, tasks as usize)
    };
    frame.launcher.spread(tasks as usize, work, &|task| {
        let start = task as u64 * share;
        totals[task]
            .get_or_init(|| pairwise(start..leaves.min(start + share), leaf.get(), combine));
    });
    pairwise(
        0..tasks,
        &|task| *totals[task as usize].get().expect("every task has run"),
        combine,
    )
}

/// Combines at least one leaf. The left subtree takes the greatest power of two below their number.
fn pairwise<T, E>(
    leaves: Range<u64>,
    leaf: &dyn Fn(u64) -> Outcome<T, E>,
    combine: fn(T, T) -> T,
) -> Outcome<T, E> {
    let count = leaves.end - leaves.start;
    if count == 1 {
        return leaf(leaves.start);
    }
    let middle = leaves.start + (1 << (count - 1).ilog2());
    Ok(combine(
        pairwise(leaves.start..middle, leaf, combine)?,
        pairwise(middle..leaves.end, leaf, combine)?,
    ))
}

/// The end of the iterations to peel off the start of `start..end`, so that the others access `row` in
/// registers that do not straddle cache lines. It is `end` where peeling does not pay: in a short row, and
/// with registers of four lanes, for which allocations are aligned already.
#[inline(always)]
pub fn aligned_end<T, const LANES: usize>(row: *mut T, start: u64, end: u64) -> u64 {
    let head = row.wrapping_add(start as usize).addr().wrapping_neg() / size_of::<T>()
        % LANES.min(64 / size_of::<T>());
    let is_long = end - start >= (SHORTEST_ALIGNED / size_of::<T>()) as u64;
    if LANES > 4 && is_long && head != 0 {
        start + head as u64
    } else {
        end
    }
}

/// The running totals, with the first moved to the end.
#[inline(always)]
pub fn rotated<V: Copy, const N: usize>(totals: [V; N]) -> [V; N] {
    let (mut moved, mut at) = ([totals[0]; N], 1);
    while at < N {
        moved[at - 1] = totals[at];
        at += 1;
    }
    moved
}

/// The running totals, with the identity in place of all but the first.
#[inline(always)]
pub fn first_only<V: Copy, const N: usize>(totals: [V; N], identity: V) -> [V; N] {
    let mut only = [identity; N];
    only[0] = totals[0];
    only
}

/// The end of the whole rounds of 64 iterations, from `start` on, that a loop passes over once for each part of its
/// running totals. They are few enough to stay in the first-level cache.
#[inline(always)]
pub fn rounds_end(start: u64, end: u64) -> u64 {
    start + ((end - start) / 64 * 64).min(1024)
}
