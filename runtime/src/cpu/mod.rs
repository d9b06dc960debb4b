//! Runs calls on the CPU. Nothing here is generic over kernels.

mod arena;
mod backends;
mod buffer;
mod dense;
mod fold;
mod grid;
mod plain;
mod plan;
mod port;
mod sums;
mod threads;
mod transfer;
mod worker;

use std::mem::MaybeUninit;
use std::sync::{Mutex, PoisonError};

use smallvec::SmallVec;

use self::arena::{Arena, Stack};
pub use self::backends::{Cpu, Parallel, Reference, Serial};
pub use self::buffer::Buffer;
use self::grid::Grid;
use self::plan::Plan;
use self::sums::Sums;
pub use self::threads::Threads;
use self::worker::{Shared, Worker};
use crate::backend::HostMemory;
use crate::call::{Call, Place};
use crate::error::Error;
use crate::shape::bind;
use crate::simd::Level;

/// The least work that is worth waking a thread for, in the unit of `Kernel::cost`: some 40 microseconds.
const THREADED_WORK: u64 = 1 << 22;
/// Enough that a thread which starts late, or is slow, holds no one up for long.
const TASKS_PER_THREAD: usize = 32;

fn launch(cpu: &Cpu<'_>, call: &mut Call<'_, '_, HostMemory>) -> Result<Vec<Buffer>, Error> {
    let level = Level::try_current().map_err(|error| Error::Argument(error.to_string()))?;
    match dense::admit(cpu, call) {
        // SAFETY: it is admitted, and the level is the machine's.
        Some((shape, count)) => unsafe { dense::run(call, shape, count, level) },
        None => launch_any(cpu, call, level),
    }
}

#[inline(never)]
fn launch_any(
    cpu: &Cpu<'_>,
    call: &mut Call<'_, '_, HostMemory>,
    level: Level,
) -> Result<Vec<Buffer>, Error> {
    let bound = bind(call)?;
    if cpu.reference && call.program().reference.is_none() {
        let name = call.kernel.name;
        return Err(Error::Argument(format!(
            "kernel `{name}`: `Reference` runs the plain function, which has no gradient"
        )));
    }
    let mut buffers = Vec::new();
    let mut addresses = SmallVec::<[*mut u8; 16]>::new();
    // Apart from the arguments, which are still to be read while a result is written.
    let mut values: SmallVec<[[u64; 2]; 16]> = call.args.iter().map(|arg| arg.value).collect();
    for (position, (arg, value)) in call.args.iter().zip(&mut values).enumerate() {
        addresses.push(match arg.place {
            Place::Value => value.as_mut_ptr().cast(),
            Place::Fresh => {
                // SAFETY: the call writes all of it, or else fails and drops it.
                let buffer =
                    unsafe { Buffer::new(arg.kind, &bound.result_shape(call, position), false) }?;
                let address = buffer.address();
                buffers.push(buffer);
                address
            }
            _ => arg.address,
        });
    }

    if bound.count == 0 {
        // SAFETY: the addresses are those of the arguments, and the level is the machine's.
        unsafe { sums::fill_empty(call, &bound, &addresses, level) };
    } else {
        let mut plan = Plan::new(call, &bound, level);
        plan.prepare(cpu, call, &addresses)?;
        // SAFETY: the call is valid, and its arrays are borrowed.
        unsafe { execute(cpu, call, &mut plan) }?;
    }
    for (arg, &value) in call.args.iter_mut().zip(&values) {
        arg.value = value;
    }
    Ok(buffers)
}

/// # Safety
/// The plan is for this call, which is valid.
unsafe fn execute(
    cpu: &Cpu<'_>,
    call: &Call<'_, '_, HostMemory>,
    plan: &mut Plan<'_>,
) -> Result<(), Error> {
    let shares = if cpu.eager {
        u64::MAX
    } else {
        plan.work() / (THREADED_WORK / 2)
    };
    let threads = if shares < 2 {
        1
    } else {
        cpu.threads
            .count()
            .min(shares.try_into().unwrap_or(usize::MAX))
    };
    let grid = sums::partition(plan).unwrap_or_else(|| {
        Grid::even(
            plan,
            if threads == 1 {
                1
            } else {
                threads * TASKS_PER_THREAD
            },
        )
    });
    let mut sums = Sums::default();
    sums.prepare(plan, &grid, call.op)?;

    let mut stack = MaybeUninit::<Stack<{ 8 << 10 }>>::uninit();
    let kept = Arena::new(&mut stack, sums.kept.saturating_mul(size_of::<u64>()))?;
    let tasks = grid.tasks();
    let shared = Shared {
        plan,
        grid: &grid,
        sums: &sums,
        kept: kept.address().cast(),
        spare: if tasks < 2 * threads && threads > 1 {
            cpu.threads
        } else {
            Threads::One
        },
    };
    let work = |tasks: &mut dyn Iterator<Item = usize>| {
        let mut stack = MaybeUninit::<Stack<{ 48 << 10 }>>::uninit();
        let arena = Arena::new(&mut stack, plan.arena)?;
        // SAFETY: the arena is this thread's, and each task is claimed once.
        unsafe { Worker::new(&shared, arena.address()).run(tasks) }
    };
    if threads.min(tasks) == 1 {
        work(&mut (0..tasks))?;
    } else {
        let first = Mutex::new(None::<Error>);
        cpu.threads.share(threads, tasks, &|tasks| {
            if let Err(error) = work(tasks) {
                let rank = |error: &Error| {
                    if let Error::Failed { index, .. } = error {
                        Some(*index)
                    } else {
                        None
                    }
                };
                let mut first = first.lock().unwrap_or_else(PoisonError::into_inner);
                if first
                    .as_ref()
                    .is_none_or(|first| rank(&error) < rank(first))
                {
                    *first = Some(error);
                }
            }
        });
        first
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
            .map_or(Ok(()), Err)?;
    }
    // SAFETY: every task is done.
    unsafe { sums.finish_kept(plan, &grid, shared.kept) };
    Ok(())
}
