//! Runs a loop along one row, on several threads if it is long.

use std::ops::Range;
use std::sync::OnceLock;

use super::{Outcome, Stack, Workspace, cold};
use crate::abi::{BLOCK, Frame};

/// The most tasks that one loop is split into.
const TASKS: usize = 256;

/// A closure of generated code, which holds raw pointers.
struct Shared<'a, F: ?Sized>(&'a F);

// SAFETY: the compiler has proved that the iterations which it runs are independent.
unsafe impl<F: ?Sized> Sync for Shared<'_, F> {}

impl<F: ?Sized> Shared<'_, F> {
    fn get(&self) -> &F {
        self.0
    }
}

/// Runs `block(start, end)` over `count` iterations that each cost `work`, and combines the blocks'
/// totals in a tree that depends on `count` alone. The lowest failure wins.
///
/// # Safety
/// `block` may run on several threads at once.
#[inline(always)]
pub unsafe fn sweep<T: Copy + Send + Sync, E: Copy + Send + Sync>(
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

/// Runs `count` iterations that each cost `work`, and hold sweeps of their own.
///
/// # Safety
/// `iteration` may run on several threads at once.
#[inline]
pub unsafe fn each<E: Copy + Send + Sync>(
    frame: &Frame<'_>,
    count: u64,
    work: u64,
    iteration: impl Fn(u64) -> Outcome<(), E>,
) -> Outcome<(), E> {
    if count == 0 {
        Ok(())
    } else {
        spread(
            frame,
            count,
            count.saturating_mul(work),
            &iteration,
            |(), ()| (),
        )
    }
}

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
    let (mut stack, leaf) = (Stack::<8>::uninit(), Shared(leaf));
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
            .get_or_init(|| in_pairs(start..leaves.min(start + share), leaf.get(), combine));
    });
    in_pairs(
        0..tasks,
        &|task| *totals[task as usize].get().expect("every task has run"),
        combine,
    )
}

fn in_pairs<T, E>(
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
        in_pairs(leaves.start..middle, leaf, combine)?,
        in_pairs(middle..leaves.end, leaf, combine)?,
    ))
}
