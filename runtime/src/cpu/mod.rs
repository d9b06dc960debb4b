//! Runs calls on the CPU. Nothing here is generic over kernels.

mod aligned;
mod arena;
mod backends;
mod buffer;
mod cache;
mod dense;
mod fold;
mod grid;
mod large;
mod line;
mod plain;
mod plan;
mod port;
mod rows;
mod schedule;
mod sums;
mod threads;
mod tile;
mod transfer;
mod worker;

use smallvec::SmallVec;

pub use self::backends::{Cpu, Parallel, Reference, Serial};
pub use self::buffer::Buffer;
use self::cache::{Claim, Key};
use self::schedule::Schedule;
pub use self::threads::Threads;
use self::worker::Operands;
use crate::call::{ArgKind, Call, HostMemory};
use crate::error::Error;
use crate::simd::Level;

/// The least work that is worth waking a thread for, in the unit of `Kernel::cost`: some 40 microseconds.
const THREADED_WORK: u64 = 1 << 22;
/// Calls that move more than this do not fit the last-level cache.
const CACHE_BYTES: usize = 48 << 20;
/// Enough that a thread which starts late, or is slow, holds no one up for long.
const TASKS_PER_THREAD: usize = 32;

/// One value for each operand, on the stack for all but the largest kernels.
type PerOperand<T> = SmallVec<[T; 16]>;

#[inline]
fn level() -> Result<Level, Error> {
    Level::try_current().map_err(|error| Error::Argument(error.to_string()))
}

fn launch(cpu: &Cpu<'_>, call: &mut Call<'_, '_, HostMemory>) -> Result<Vec<Buffer>, Error> {
    let level = level()?;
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
    let (mut key, mut own) = (Key::new(), None);
    let key = key.describe(call).filter(|_| !cpu.reference && !cpu.eager);
    let mut claim = key.and_then(Claim::new);
    let schedule = match key.zip(claim.as_mut()) {
        Some((key, claim)) => {
            claim.schedule(key, &mut own, |place| Schedule::make(place, cpu, call))?
        }
        None => Schedule::make(&mut own, cpu, call)?,
    };
    let bound = &schedule.plan.bound;

    let mut buffers = Vec::new();
    let mut addresses = PerOperand::new();
    for position in 0..call.args.len() {
        let arg = &call.args[position];
        addresses.push(if arg.kind() == ArgKind::Fresh {
            // SAFETY: the call writes all of it, or else fails and drops it.
            buffers.push(unsafe {
                Buffer::new(arg.ty(), &bound.result_shape(call, position), false)
            }?);
            buffers[buffers.len() - 1].address()
        } else {
            arg.address()
        });
    }
    if bound.count == 0 {
        // SAFETY: the addresses are those of the arrays, and the level is the machine's.
        unsafe { sums::fill_empty(call, bound, &addresses, level) };
        return Ok(buffers);
    }
    for (address, arg) in addresses
        .iter_mut()
        .zip(&mut *call.args)
        .filter(|(_, arg)| arg.kind() == ArgKind::Value)
    {
        *address = arg.value_mut().as_mut_ptr().cast();
    }
    let operands = Operands {
        addresses: &addresses,
        seed: [call.seed.key, call.seed.offset],
        level,
    };
    // SAFETY: the schedule is for this call, whose arguments are borrowed.
    unsafe { schedule.run(cpu, &operands) }?;
    Ok(buffers)
}
