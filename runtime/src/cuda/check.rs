//! What a GPU must check of a call, beyond what `bind` does.

use cudarc::driver::CudaStream;

use super::{Call, refuse_capture};
use crate::abi::{Kernel, KernelKind};
use crate::call::ArgKind;
use crate::error::Error;
use crate::shape::Usage;
use crate::shape::footprint::Footprint;

pub(super) fn check_context(stream: &CudaStream, call: &Call<'_, '_>) -> Result<(), Error> {
    let program = call.program();
    for (operand, arg) in program.operands.iter().zip(&*call.args) {
        let home = arg.handle().and_then(|handle| handle.home());
        if home.is_some_and(|home| home.context() != stream.context()) {
            let message = format!(
                "`{}` belongs to another CUDA context than the stream",
                operand.name
            );
            return Err(program.error(Error::Argument, message));
        }
    }
    Ok(())
}

/// Refuses a call that waits for a failure or a scalar result, if it is being captured.
pub(super) fn check_wait(stream: &CudaStream, program: &Kernel, defers: bool) -> Result<(), Error> {
    let name = program.name;
    refuse_capture(stream, || {
        match program.failures.first().filter(|_| !defers) {
            Some(first) => format!(
                "kernel `{name}` can fail ({} at {}:{}), so without `cuda::Deferred` it waits for the GPU",
                first.cause, first.file, first.line
            ),
            None => format!("kernel `{name}`: a reduction to a scalar waits for the GPU"),
        }
    })
}

/// Refuses to write memory that another argument also holds. Only raw views escape the borrow checker.
pub(super) fn check_overlap(
    call: &Call<'_, '_>,
    usages: &[Usage],
    addresses: &[u64],
) -> Result<(), Error> {
    let (program, args) = (call.program(), &*call.args);
    let arrays = (0..args.len()).filter(|&at| args[at].handle().is_some());
    let is_raw = |at: usize| {
        args[at]
            .handle()
            .is_some_and(|handle| handle.home().is_none())
    };
    if !(0..args.len()).any(is_raw) {
        return Ok(());
    }
    let footprint = |at: usize| Footprint::of(&args[at], addresses[at]);
    for written in arrays
        .clone()
        .filter(|&at| args[at].kind() == ArgKind::Unique)
    {
        for other in arrays
            .clone()
            .filter(|&at| at != written && (is_raw(written) || is_raw(at)))
        {
            let (own, others) = (footprint(written), footprint(other));
            let [target, source] = [written, other].map(|at| &program.operands[at]);
            // An element is read before it is written, by the same thread.
            let in_place = matches!(usages[written], Usage::Write | Usage::ReadWrite)
                && args[other].kind() == ArgKind::Shared
                && program.kind == KernelKind::Elementwise
                && (target.fixed, source.core) == (source.fixed, &[])
                && own.is_same_as(others);
            if !in_place && own.overlaps(others) {
                let message = format!(
                    "`{}` is written, but may overlap `{}`",
                    target.name, source.name
                );
                return Err(program.error(Error::Argument, message));
            }
        }
    }
    Ok(())
}
