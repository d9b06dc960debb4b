//! Runs a call on a stream: checks it, gets its script, and queues what that lists.

use std::cell::Cell;
use std::sync::Arc;

use cudarc::driver::{CudaStream, result, sys};

use super::array::Buffer;
use super::check::{check_context, check_overlap, check_wait};
use super::deferred::{Deferred, Scope, Ticket};
use super::module::Module;
use super::order::{Uses, is_capturing};
use super::plan::{Base, Script, Setting, VECTOR_BYTES, Word};
use super::pool::{Allocator, Workspace};
use super::{Call, cache};
use crate::call::{ArgKind, explains};
use crate::error::Error;
use crate::shape::{PerOperand, ToList, bind};

/// The most bytes that fills write sooner than a copy does.
const MAX_FILLED: usize = 16;

/// Returns the arrays of the call's `Fresh` arguments.
pub(super) fn launch(
    stream: &Arc<CudaStream>,
    call: Call<'_, '_>,
    deferred: Option<(&Deferred, Scope)>,
) -> Result<Vec<Buffer>, Error> {
    let program = call.program();
    let module =
        Module::get(stream, program).map_err(|error| bind(&call).err().unwrap_or(error))?;
    check_context(stream, &call)?;
    let mut buffers = Vec::new();
    let (mut uses, mut addresses) = (Uses::new(stream), PerOperand::new());
    for arg in &*call.args {
        addresses.push(match arg.handle() {
            Some(handle) => (handle.acquire(&mut uses, arg.kind() == ArgKind::Unique)?)
                .wrapping_add(arg.address().addr() as u64),
            None => 0,
        });
    }
    let misalignments = addresses.iter().map(|at| (at % VECTOR_BYTES) as u8);
    let misalignments: PerOperand<_> = misalignments.to_list();
    let setting = Setting {
        entries: module.fatbin.entries,
        multiprocessors: module.multiprocessors,
        misalignments: &misalignments,
        defers: deferred.is_some(),
    };
    let script = cache::script(&call, &setting)?;
    check_overlap(&call, &script.usages, &addresses)?;
    if script.waits {
        check_wait(stream, program, deferred.is_some())?;
    }

    if explains() {
        call.explain("the GPU", || explanation(&script, &module));
    }

    let constants = module.constants(stream, program)?;
    let mut workspace = None;
    if !script.fresh.is_empty() || script.workspace_bytes > 0 {
        let allocator = Allocator::during(stream, uses.is_capturing()?);
        buffers.reserve_exact(script.fresh.len());
        for (position, geometry) in &script.fresh {
            let ty = call.args[*position].ty();
            // SAFETY: the script writes every element, unless one fails. Then the buffer is dropped or, if
            // failures are deferred, the script has first filled it wherever not all bits are a value.
            buffers.push(unsafe { Buffer::new(allocator, ty, geometry.clone()) }?);
        }
        for ((position, _), buffer) in script.fresh.iter().zip(&mut buffers) {
            addresses[*position] = uses.add_new(&mut buffer.bytes)?;
        }
        if script.workspace_bytes > 0 {
            workspace = Some(Workspace::new(allocator, script.workspace_bytes)?);
        }
    }
    let workspace_address = workspace.as_ref().map_or(0, |it| it.address);
    let deferred = deferred.filter(|_| program.can_fail() && !script.waits);
    let ticket = (deferred.map(|(it, scope)| it.ticket(program, scope))).transpose()?;
    let bases = Bases {
        call: &call,
        addresses: &addresses,
        constants: &constants,
        workspace: workspace_address,
        ticket: ticket.as_ref(),
    };
    enqueue(stream, &module, &script, &bases)?;
    drop(ticket);
    drop(uses);

    if script.waits {
        let mut slots = vec![[0u64; 2]; 1 + call.args.len()];
        // SAFETY: the workspace starts with as many slots, and the copy is waited for.
        unsafe { result::memcpy_dtoh_async(&mut slots, workspace_address, stream.cu_stream()) }?;
        stream.synchronize()?;
        Scope::Whole.failure(program, slots[0][0])?;
        for &position in &script.scalars {
            *call.args[position].value_mut() = slots[1 + position];
        }
    }
    Ok(buffers)
}

/// The lines for `FUSED_KERNEL_EXPLAIN`.
fn explanation(script: &Script, module: &Module) -> Vec<String> {
    let launches = script.launches.iter().map(|launch| {
        let name = module.fatbin.entries[launch.entry].name;
        let (blocks, threads) = (launch.grid.0 * launch.grid.1, launch.block.0);
        format!("launch: {name}, {blocks} blocks of {threads} threads")
    });
    let memory = format!("working memory: {} bytes", script.workspace_bytes);
    let waits = match (script.waits, script.scalars.is_empty()) {
        (false, _) => "waits: no",
        (true, true) => "waits: yes, since it can fail; `cuda::Deferred` would not",
        (true, false) => "waits: yes, for a scalar result",
    };
    launches.chain([memory, waits.to_owned()]).collect()
}

/// What each [`Base`] is in one call.
struct Bases<'b, 'c, 'a> {
    call: &'b Call<'c, 'a>,
    addresses: &'b [u64],
    constants: &'b [u64],
    workspace: u64,
    ticket: Option<&'b Ticket<'b>>,
}

impl Bases<'_, '_, '_> {
    #[inline(always)]
    fn value(&self, Word { base, offset }: Word) -> u64 {
        offset.wrapping_add(match base {
            Base::Zero => 0,
            Base::Argument(position) => self.addresses[position] & !(VECTOR_BYTES - 1),
            Base::Value {
                position,
                start,
                len,
            } => {
                let (value, mut bytes) = (self.call.args[position].first(), [0; 8]);
                // SAFETY: these bytes are scalars of the value, whose type the script was made for.
                unsafe { value.add(start).copy_to(bytes.as_mut_ptr(), len) };
                u64::from_le_bytes(bytes)
            }
            Base::Workspace => self.workspace,
            Base::Failure => self.ticket.map_or(0, |ticket| ticket.address),
            Base::Ticket => self.ticket.map_or(0, |ticket| ticket.number),
            Base::SeedKey => self.call.seed.key,
            Base::SeedOffset => self.call.seed.offset,
            Base::Constant(position) => self.constants[position],
        })
    }
}

fn enqueue(
    stream: &CudaStream,
    module: &Module,
    script: &Script,
    bases: &Bases<'_, '_, '_>,
) -> Result<(), Error> {
    thread_local!(static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
    let (handle, value) = (stream.cu_stream(), |word| bases.value(word));
    let function = |entry| module.function(stream, bases.call.program(), entry);
    // Nothing is written unless all the code loads.
    (script.launches.iter()).try_for_each(|launch| function(launch.entry).map(drop))?;
    for fill in script.fills.iter().filter(|fill| fill.bytes > 0) {
        // SAFETY: it covers part of the workspace or of an output.
        unsafe { result::memset_d8_async(value(fill.to), fill.byte, fill.bytes as usize, handle) }?;
    }
    let mut bytes = SPARE.try_with(Cell::take).unwrap_or_default();
    for (to, blob) in &script.uploads {
        blob.resolve(&mut bytes, value);
        // SAFETY: the workspace has room for the blob.
        unsafe { upload(stream, value(*to), &bytes) }?;
    }
    for launch in &script.launches {
        launch.parameter.resolve(&mut bytes, value);
        let (function, parameters) = (function(launch.entry)?, &mut [bytes.as_mut_ptr().cast()]);
        let (grid, block, shared) = (launch.grid, launch.block, launch.shared_bytes);
        // SAFETY: the bytes are the entry's parameter, and lead only to memory that the call borrows
        // or has allocated. None of it is freed before the stream's work is done.
        unsafe { result::launch_kernel(function, grid, block, shared, handle, parameters) }?;
    }
    _ = SPARE.try_with(|spare| spare.set(bytes));
    Ok(())
}

/// Queues a write of whole words.
///
/// # Safety
/// The device has room for the bytes at `to`, which is aligned.
unsafe fn upload(stream: &CudaStream, to: u64, bytes: &[u8]) -> Result<(), Error> {
    if bytes.len() > MAX_FILLED && !is_capturing(stream)? {
        // SAFETY: the caller's promise. The driver has read pageable memory when it returns.
        return Ok(unsafe { result::memcpy_htod_async(to, bytes, stream.cu_stream()) }?);
    }
    // Unlike a copy from the host, a fill holds its value itself, and so may be captured.
    let mut to = to;
    for run in bytes.as_chunks::<4>().0.chunk_by(PartialEq::eq) {
        let bits = u32::from_le_bytes(run[0]);
        // SAFETY: the caller's promise.
        unsafe { sys::cuMemsetD32Async(to, bits, run.len(), stream.cu_stream()) }.result()?;
        to += size_of_val(run) as u64;
    }
    Ok(())
}
