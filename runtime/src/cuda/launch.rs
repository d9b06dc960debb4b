//! Runs a call on a stream: binds and checks it, plans its launches, and queues them.

use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, result, sys};

use super::array::{Buffer, allocate};
use super::check::{check_context, check_overlap, check_wait};
use super::module::Module;
use super::order::Uses;
use super::plan::{CELL_BYTES, Limit, Plan, cell_offset};
use super::{Call, refuse_capture};
use crate::call::ArgKind;
use crate::error::Error;
use crate::shape::{List, Usage, bind};

/// Returns the arrays of the call's `Fresh` arguments.
pub(super) fn launch(stream: &Arc<CudaStream>, call: Call<'_, '_>) -> Result<Vec<Buffer>, Error> {
    let (program, bound) = (call.program(), bind(&call)?);
    let module = Module::get(stream, program)?;
    let positions_of = |kind| {
        (0..call.args.len())
            .filter(|&at| call.args[at].kind() == kind)
            .collect::<List<_>>()
    };
    let mut scalar_results = positions_of(ArgKind::Value);
    scalar_results.retain(|position| bound.usages[*position] != Usage::Read);
    let waits = program.can_fail() || !scalar_results.is_empty();
    check_context(stream, &call)?;
    if waits {
        check_wait(stream, program, &bound)?;
    }

    let constants = module.constants(stream, program)?;
    let mut buffers = Vec::new();
    for position in positions_of(ArgKind::Fresh) {
        let shape = bound.result_shape(&call, position);
        // SAFETY: the launches write every element, or else the buffer is dropped with an error.
        buffers.push(unsafe { Buffer::new(stream, call.args[position].ty(), &shape) }?);
    }
    let mut uses = Uses::new(stream);
    let addresses = acquire(&mut uses, &call, &bound.usages, &mut buffers)?;
    check_overlap(&call, &bound.usages, &addresses)?;
    let plan = Plan::new(
        &call,
        &bound,
        &addresses,
        module.fatbin.entries,
        module.multiprocessors,
    )?;
    let mut cells = vec![[0; 2]; if waits { 1 + call.args.len() } else { 0 }];
    enqueue(stream, &module, &plan, &constants, &mut cells)?;
    drop(uses);

    if let Some(&[failure, _]) = cells.first()
        && failure != u64::MAX
    {
        let codes = 1 << Limit::FailureCodeBits as u32;
        return Err(Error::failed(
            program,
            (failure % codes) as u32,
            (failure / codes) as usize,
        ));
    }
    for position in scalar_results {
        *call.args[position].value_mut() = cells[1 + position];
    }
    Ok(buffers)
}

/// Adds each argument to `uses`, and returns their device addresses.
fn acquire<'s>(
    uses: &mut Uses<'s>,
    call: &'s Call<'_, '_>,
    usages: &[Usage],
    buffers: &'s mut [Buffer],
) -> Result<List<u64>, Error> {
    let (mut addresses, mut buffers) = (List::<u64>::new(), buffers.iter_mut());
    for (arg, &usage) in call.args.iter().zip(usages) {
        let offset = arg.address().addr() as u64;
        addresses.push(match (arg.handle(), arg.kind(), usage) {
            (_, _, Usage::Replace { input }) => addresses[input as usize],
            (Some(handle), kind, _) => handle
                .acquire(uses, kind == ArgKind::Unique)?
                .wrapping_add(offset),
            (None, ArgKind::Fresh, _) => {
                let buffer = buffers.next().expect("each has a buffer");
                uses.add(uses.stream, buffer.bytes.device_ptr_mut(uses.stream))?
            }
            _ => 0,
        });
    }
    Ok(addresses)
}

/// Queues the launches. If there are `cells`, waits and reads them from the start of the workspace.
fn enqueue(
    stream: &Arc<CudaStream>,
    module: &Module,
    plan: &Plan<'_>,
    constants: &[u64],
    cells: &mut [[u64; 2]],
) -> Result<(), Error> {
    let (entries, program) = (module.fatbin.entries, plan.program);
    let mut functions = List::new();
    for launch in &plan.launches {
        if entries[launch.entry].spilled {
            let why = "has so many operands that it uploads them for each launch";
            refuse_capture(stream, || format!("kernel `{}` {why}", program.name))?;
        }
        functions.push(module.function(stream, program, launch.entry)?);
    }
    let bytes = usize::try_from(plan.workspace_bytes).unwrap_or(usize::MAX);
    let memory = (bytes > 0).then(|| allocate(stream, bytes)).transpose()?;
    // Only this stream uses the workspace and frees it, so no event is needed.
    let workspace = memory
        .as_ref()
        .map_or(0, |memory| memory.device_ptr(stream).0);
    let handle = stream.cu_stream();
    if !cells.is_empty() {
        // SAFETY: the workspace starts with the cells. All ones means that nothing has failed.
        unsafe { result::memset_d8_async(workspace, 0xff, size_of_val(cells), handle) }?;
    }
    // Unlike a copy from the host, a fill holds its value itself, and so may be captured.
    for &(position, value) in &plan.cell_inputs {
        for word in 0..CELL_BYTES / 4 {
            let to = workspace + cell_offset(position) + 4 * word;
            let bits = (value[word as usize / 2] >> (32 * (word % 2))) as u32;
            // SAFETY: the workspace has this cell.
            unsafe { sys::cuMemsetD32Async(to, bits, 1, handle) }.result()?;
        }
    }

    for (launch, function) in plan.launches.iter().zip(functions) {
        let mut parameter = plan.parameter(launch, constants, workspace);
        let upload = || stream.clone_htod(&parameter[..]);
        let uploaded = entries[launch.entry].spilled.then(upload).transpose()?;
        if let Some(uploaded) = &uploaded {
            parameter[..8].copy_from_slice(&uploaded.device_ptr(stream).0.to_le_bytes());
        }
        let (grid, block) = ((launch.blocks, 1, 1), (launch.threads, 1, 1));
        let parameters = &mut [parameter.as_mut_ptr().cast()];
        // SAFETY: the bytes are the entry's parameter, and lead only to memory that the call borrows
        // or has allocated. None of it is freed before the stream's work is done.
        unsafe { result::launch_kernel(function, grid, block, 0, handle, parameters) }?;
    }

    if !cells.is_empty() {
        // SAFETY: the workspace starts with as many cells, and the copy is waited for.
        unsafe { result::memcpy_dtoh_async(cells, workspace, handle) }?;
        stream.synchronize()?;
    }
    Ok(())
}
