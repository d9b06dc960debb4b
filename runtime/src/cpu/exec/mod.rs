//! Runs a call: finds or makes its plan, allocates its results, and shares its tasks among threads.

mod body;
mod cache;
mod combine;
mod dense;
mod group_loop;
mod keyed;
mod line;
mod machine;
mod merge;
mod partials;
mod plain;
mod prefetch;
mod reducer;
mod region;
mod scatter;
mod short_runs;
mod slices;
mod threads;
mod worker;

pub(crate) use self::body::{FirstFailure, Line, invoke};
use self::cache::{Claim, Key};
use self::keyed::KeyedPart;
use self::machine::Machine;
use self::region::{Region, with_arena};
use self::slices::Slices;
use self::threads::Claims;
pub use self::threads::Threads;
use self::worker::Worker;
use super::plan::{Grid, Plan, Strategy, admit};
use super::transfer::CACHE_LINE;
use crate::abi::LazyCopy;
use crate::buffer::Buffer;
use crate::call::{ArgKind, Call, CallKind, HostMemory, explains};
use crate::error::Error;
use crate::shape::footprint::Footprint;
use crate::shape::{BoundCall, PerOperand, Usage, bind};
use crate::simd::Detected;

type HostCall<'c, 'a> = Call<'c, 'a, HostMemory>;
/// A buffer for each fresh argument.
type Launched = Result<Vec<Buffer>, Error>;

#[inline]
pub(super) fn level() -> Result<Detected, Error> {
    Detected::current().map_err(|error| Error::Argument(error.to_string()))
}

pub(super) fn launch(
    call: &mut HostCall<'_, '_>,
    threads: Threads<'_>,
    strategy: Strategy,
) -> Launched {
    let level = level()?;
    if explains() {
        Machine {
            threads,
            strategy,
            level,
        }
        .explain(call);
    }
    match admit(call, !matches!(threads, Threads::One)) {
        // SAFETY: `admit` gave the shape and the count.
        Some((shape, count)) if strategy == Strategy::Fast => unsafe {
            dense::run(call, shape, count, level)
        },
        _ => launch_planned(
            call,
            Machine {
                threads,
                strategy,
                level,
            },
        ),
    }
}

#[inline(never)]
fn launch_planned(call: &mut HostCall<'_, '_>, machine: Machine<'_>) -> Launched {
    if let CallKind::Combine(_) = call.kind {
        return crate::combine::run(combine::Host(machine.threads, machine.strategy), call);
    }
    let mut key = Key::new();
    let key = key
        .describe(call)
        .filter(|_| machine.strategy == Strategy::Fast);
    let claim = key.and_then(Claim::new);
    match claim.as_ref().and_then(Claim::plan) {
        // SAFETY: the key holds all that a plan depends on, so this is the call's plan.
        Some(plan) if plan.is_one_line => unsafe { line::run(plan, call, machine.level) },
        // SAFETY: the key holds all that a plan depends on, so this is the call's plan.
        Some(plan) => unsafe { run(plan, call, machine) },
        None => plan_and_run(call, machine, claim),
    }
}

/// It is apart so that a call with a cached plan needs no stack for one.
#[inline(never)]
fn plan_and_run(
    call: &mut HostCall<'_, '_>,
    machine: Machine<'_>,
    claim: Option<Claim<'_>>,
) -> Launched {
    let bound = bind(call)?;
    if machine.strategy == Strategy::Reference && call.program().reference.is_none() {
        let message = "`Reference` runs the plain function, which has no gradient";
        return Err(call.kernel.error(Error::Argument, message));
    }
    if bound.count == 0 {
        let mut arrays = PerOperand::new();
        let buffers = locate(call, &bound, &mut arrays)?;
        // SAFETY: the regions are those of the call's arguments, which it borrows.
        unsafe { partials::store_identities(call, &bound, &arrays, machine.level) };
        return Ok(buffers);
    }
    let plan = Plan::new(call, bound, machine.strategy);
    // SAFETY: the plan was made for this call.
    let launched = unsafe { run(&plan, call, machine) };
    if let Some(claim) = claim {
        claim.store(plan);
    }
    launched
}

/// Lists the memory of each argument in `arrays`, and gives the buffers that it allocates for fresh ones.
#[inline(always)]
fn locate(
    call: &mut HostCall<'_, '_>,
    bound: &BoundCall,
    arrays: &mut PerOperand<Region>,
) -> Launched {
    let mut buffers = Vec::new();
    for position in 0..call.args.len() {
        let arg = &call.args[position];
        arrays.push(match arg.kind() {
            ArgKind::Fresh => {
                let shape = bound.result_shape(call, position);
                let is_shared = matches!(bound.usages[position], Usage::Shared { .. });
                // SAFETY: the call writes all of it that is not zero, or else fails and drops it.
                let buffer = unsafe { Buffer::new(arg.ty(), &shape, is_shared) }?;
                let region = Region::new(buffer.address(), buffer.bytes());
                buffers.push(buffer);
                region
            }
            ArgKind::Index => Region::NULL,
            ArgKind::Value if arg.ty().is_record() => Region::new(arg.address(), arg.ty().size()),
            ArgKind::Value => Region::of(call.args[position].value_mut()),
            _ => Region::of_array(arg.address(), Footprint::of(arg, 0)),
        });
    }
    Ok(buffers)
}

/// What the threads of one call share.
struct Job<'j> {
    plan: &'j Plan,
    grid: &'j Grid,
    /// The memory of each argument, at its first element.
    arrays: &'j [Region],
    /// Each operand whose memory is a lazy copy, and that copy.
    lazy_copies: &'j [(usize, &'j LazyCopy<'j>)],
    /// The copies of each output that is sliced. Only a part of the rows has any.
    slices: &'j [Slices<'j>],
    /// The rows that are to run, if not all.
    part: Option<KeyedPart>,
    /// The memory of the partials that outlive their tasks.
    shared_arena: Region,
    seed: [u64; 2],
    level: Detected,
    /// The threads that a body may use within one row.
    nested_threads: Threads<'j>,
    failure: &'j FirstFailure,
}

// SAFETY: the regions are raw pointers, through which each task writes only its own part of the
// arrays and of the shared arena.
unsafe impl Sync for Job<'_> {}

/// # Safety
/// The plan is for a call of this kind, with these types, shapes and strides.
#[inline]
unsafe fn run(plan: &Plan, call: &mut HostCall<'_, '_>, machine: Machine<'_>) -> Launched {
    let scatters = !plan.scatter.outputs.is_empty();
    if scatters {
        scatter::check_overlap(call, &plan.scatter)?;
    }
    let mut arrays = PerOperand::new();
    let buffers = locate(call, &plan.bound, &mut arrays)?;
    let (threads, is_timed) = machine.threads_for(plan);
    let even = plan.tasks_for(threads);
    let grid = even.as_ref().unwrap_or(&plan.grid);
    let has_idle_threads = threads > 1 && grid.tasks() < 2 * threads;

    let nested_threads = if has_idle_threads {
        machine.threads
    } else {
        Threads::One
    };
    // Rounded down, so that the arena stays aligned for any scalar.
    let offset_in_line = |output: usize| arrays[output].address() % CACHE_LINE / 16 * 16;
    let misalignment = plan.align_to_operand.map_or(0, offset_in_line);

    let failure = FirstFailure::new();
    with_arena::<{ 8 << 10 }>(plan.shared_arena.bytes, 0, &mut |shared_arena| {
        let job = Job {
            plan,
            grid,
            arrays: &arrays,
            lazy_copies: &[],
            slices: &[],
            part: None,
            shared_arena,
            seed: [call.seed.key, call.seed.offset],
            level: machine.level,
            nested_threads,
            failure: &failure,
        };
        let run_tasks = |job: &Job<'_>, claims: &mut Claims<'_>| {
            // SAFETY: the arena is this thread's own, and each task is claimed once.
            let mut run = |arena| unsafe { Worker::new(job, arena).run(claims) };
            if let Err(error) = with_arena::<{ 48 << 10 }>(plan.arena.bytes, misalignment, &mut run)
            {
                job.failure.report(None, || error);
            }
        };
        if is_timed {
            (machine.threads)
                .share_if_slow(threads, grid.tasks(), &|claims| run_tasks(&job, claims));
        } else if !scatters {
            (machine.threads).share(threads, grid.tasks(), plan.work, &|claims| {
                run_tasks(&job, claims)
            });
        // SAFETY: the arrays are the call's, and that closure runs the tasks.
        } else if let Err(error) = unsafe { job.scatter(machine.threads, threads, &run_tasks) } {
            failure.report(None, || error);
        }
        if !failure.is_set() {
            // SAFETY: nothing has failed, so every task is done.
            unsafe { job.merge_partials() };
        }
    })?;
    failure.take().map(|()| buffers)
}
