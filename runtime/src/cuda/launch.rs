//! Runs a call on a stream.

use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, result, sys};
use smallvec::SmallVec;

use super::array::{Buffer, allocate};
use super::call::{
    AVERAGED, Array, COMBINES, IMMEDIATE, IN_WORKSPACE, PRESENT, REPLACES, Shared, Space,
};
use super::module::Module;
use super::order::Uses;
use super::plan::Plan;
use super::{DeviceMemory, refuse_capture};
use crate::abi::{Addressing, Kernel, KernelKind, Operand, Role};
use crate::call::{ArgKind, CallKind, Reduction};
use crate::error::Error;
use crate::shape::{BoundCall, Footprint, IterationSpace, List, Strides, Usage, bind};

type Call<'c, 'a> = crate::call::Call<'c, 'a, DeviceMemory>;

/// A failure is one word: the index, above this many bits of code. All ones is none.
const CODE_BITS: u32 = 17;
/// The workspace starts with cells of this many bytes: one for the failure, then one for each
/// argument, which holds its value if it is a scalar result, or a scalar that is broadcast to rows.
const CELL: usize = 16;

pub(super) fn launch(stream: &Arc<CudaStream>, call: Call<'_, '_>) -> Result<Vec<Buffer>, Error> {
    let program = call.program();
    let bound = bind(&call)?;
    let module = Module::get(stream, program)?;
    let scalar_result = |position: usize| {
        call.args[position].kind() == ArgKind::Value && program.operands[position].role == Role::Out
    };
    let scalar_results: List<_> = (0..call.args.len())
        .filter(|&position| scalar_result(position))
        .collect();
    let waits = !program.failures.is_empty() || !scalar_results.is_empty();
    check(stream, &call, &bound, waits)?;

    let mut words: List<u64> = [call.seed.key, call.seed.offset].into_iter().collect();
    words.extend(bound.dims.iter().map(|&dim| dim as u64));
    for constant in program.constants {
        words.push(module.constant(stream, program, constant)?);
    }
    let fresh = call
        .args
        .iter()
        .enumerate()
        .filter(|(_, arg)| arg.kind() == ArgKind::Fresh);
    // SAFETY: the launches write every element, or else the buffers are dropped with an error.
    let fresh = fresh.map(|(position, arg)| unsafe {
        Buffer::new(stream, arg.ty(), &bound.result_shape(&call, position))
    });
    let mut buffers = fresh.collect::<Result<Vec<_>, _>>()?;

    let mut cells = vec![[0u64; 2]; if waits { 1 + call.args.len() } else { 0 }];
    {
        let mut uses = Uses::new(stream);
        let addresses = acquire(&mut uses, &call, &mut buffers)?;
        check_overlap(&call, &addresses)?;
        let folds = bound.reduction.is_some();
        let broadcast: List<_> = (program.operands.iter().zip(&*call.args).enumerate())
            .filter(|(_, (operand, arg))| {
                arg.kind() == ArgKind::Value && is_read_from_cell(operand)
            })
            .map(|(position, (_, arg))| (1 + position, arg.value()))
            .collect();
        let used = broadcast.last().map_or(0, |(cell, _)| cell + 1);
        let reserved = (cells.len().max(used) * CELL) as u64;
        let mut plan = Plan::new(
            program,
            module.fatbin.entries,
            module.multiprocessors,
            folds,
            reserved,
        );
        cover(&mut plan, &call, &bound, &addresses)?;
        let reducer = match bound.reduction {
            Some(Reduction::Prod) => 1,
            Some(Reduction::Min) => 2,
            Some(Reduction::Max) => 3,
            _ => 0,
        };
        let shared = Shared {
            reducer,
            divisor: bound.reduced_count() as u64,
            workspace: 0,
            words: &words,
        };
        run(
            stream, program, &module, &plan, shared, &broadcast, &mut cells,
        )?;
    }

    if let Some(&[failure, _]) = cells.first()
        && failure != u64::MAX
    {
        let code = failure as u32 & ((1 << CODE_BITS) - 1);
        return Err(Error::failed(
            program,
            code,
            (failure >> CODE_BITS) as usize,
        ));
    }
    for position in scalar_results {
        *call.args[position].value_mut() = cells[1 + position];
    }
    Ok(buffers)
}

/// Whether a scalar for this operand must be in device memory: an immediate is only one element.
fn is_read_from_cell(operand: &Operand) -> bool {
    operand.role == Role::In && operand.inner_rank() != 0
}

fn check(
    stream: &CudaStream,
    call: &Call<'_, '_>,
    bound: &BoundCall,
    waits: bool,
) -> Result<(), Error> {
    let Kernel {
        name,
        operands,
        failures,
        ..
    } = call.program();
    for (operand, arg) in operands.iter().zip(&*call.args) {
        let home = arg.handle().and_then(|handle| handle.home());
        if home.is_some_and(|home| home.context() != stream.context()) {
            let message = format!(
                "kernel `{name}`: `{}` belongs to another CUDA context than the stream",
                operand.name
            );
            return Err(Error::Argument(message));
        }
    }
    let most = u64::MAX >> CODE_BITS;
    if !failures.is_empty() && bound.count as u64 > most {
        return Err(Error::Limit(format!(
            "kernel `{name}`: shape {:?} is past the GPU's limit of {most} elements for a kernel that can fail",
            bound.shape
        )));
    }
    if !waits {
        return Ok(());
    }
    refuse_capture(stream, || match failures.first() {
        Some(first) => format!(
            "kernel `{name}` can fail ({} at {}:{}), so it waits for the GPU",
            first.cause, first.file, first.line
        ),
        None => format!("kernel `{name}`: a reduction to a scalar waits for the GPU"),
    })
}

/// Adds each argument to `uses`, and returns their device addresses.
fn acquire<'s>(
    uses: &mut Uses<'s>,
    call: &'s Call<'_, '_>,
    buffers: &'s mut [Buffer],
) -> Result<List<u64>, Error> {
    let mut addresses = List::<u64>::new();
    let (mut buffers, mut updated) = (buffers.iter_mut(), 0..);
    for arg in &*call.args {
        let start = match (arg.handle(), arg.kind()) {
            (Some(handle), place) => handle.acquire(uses, place == ArgKind::Unique)?,
            (None, ArgKind::Fresh) => {
                let buffer = buffers.next().expect("each has a buffer");
                uses.add(uses.stream, buffer.bytes.device_ptr_mut(uses.stream))?
            }
            (None, ArgKind::Unique) => {
                addresses.extend(updated.next().map(|input| addresses[input]));
                continue;
            }
            _ => 0,
        };
        addresses.push(start.wrapping_add(arg.address().addr() as u64));
    }
    Ok(addresses)
}

/// Refuses to write what another argument also holds. Only raw pointers escape the borrow checker.
fn check_overlap(call: &Call<'_, '_>, addresses: &[u64]) -> Result<(), Error> {
    let args = || {
        call.args
            .iter()
            .enumerate()
            .filter(|(_, arg)| arg.handle().is_some() && !arg.shape().contains(&0))
    };
    let is_raw = |position: usize| {
        call.args[position]
            .handle()
            .is_some_and(|handle| handle.is_raw())
    };
    let footprint = |position: usize| {
        let arg = &call.args[position];
        let unit = (usize::from(arg.unit()) * arg.ty().dtype.size()) as i64;
        let axes = arg
            .shape()
            .iter()
            .zip(arg.strides())
            .filter(|(len, _)| **len > 1);
        let axes = axes
            .map(|(&len, &stride)| (len, stride as i64 * unit))
            .collect();
        Footprint {
            address: addresses[position],
            size: arg.ty().size(),
            axes,
        }
    };
    let program = call.program();
    for (written, arg) in args().filter(|(_, arg)| arg.kind() == ArgKind::Unique) {
        for (other, other_arg) in
            args().filter(|&(other, _)| other != written && (is_raw(written) || is_raw(other)))
        {
            let (own, others) = (footprint(written), footprint(other));
            // An element is read before it is written, by the same thread.
            let in_place = (call.kind, other_arg.kind()) == (CallKind::Map, ArgKind::Shared)
                && program.kind == KernelKind::Elementwise
                && program.operands[written].fixed == program.operands[other].fixed
                && (&own, arg.shape()) == (&others, other_arg.shape());
            if !in_place && !own.is_apart_from(&others) {
                let [written, other] =
                    [written, other].map(|position| program.operands[position].name);
                return Err(Error::Argument(format!(
                    "kernel `{}`: `{written}` is written, but may overlap `{other}`",
                    program.name
                )));
            }
        }
    }
    Ok(())
}

/// Describes the call's operands to the plan.
fn cover(
    plan: &mut Plan<'_>,
    call: &Call<'_, '_>,
    bound: &BoundCall,
    addresses: &[u64],
) -> Result<(), Error> {
    let layouts: SmallVec<[_; 8]> = (0..call.args.len())
        .map(|position| Strides::new(call, bound, position))
        .collect();
    let operands = call.program().operands.iter().enumerate();
    let array = |position, operand, outer: &mut dyn Iterator<Item = isize>| {
        array(
            call,
            bound,
            position,
            operand,
            addresses.get(position).zip(layouts.get(position)),
            outer,
        )
    };
    if bound.count > 0 {
        let walk = IterationSpace::new(call, bound, &layouts);
        let axes = 0..walk.lens.len();
        let space = Space {
            lens: walk.lens.iter().map(|&len| len as u64).collect(),
            index: axes
                .clone()
                .map(|axis| walk.index_stride(axis) as u64)
                .collect(),
        };
        let stride = |axis, position| {
            if position < layouts.len() {
                walk.stride(axis, position)
            } else {
                0
            }
        };
        let arrays = operands.map(|(position, operand)| {
            array(
                position,
                operand,
                &mut axes.clone().map(|axis| stride(axis, position)),
            )
        });
        return plan.cover(&space, arrays.collect());
    }
    let space = Space {
        lens: bound.shape.iter().map(|&len| len as u64).collect(),
        ..Space::default()
    };
    for (position, operand) in operands.filter(|(position, operand)| {
        operand.role == Role::Out && call.args[*position].is_present()
    }) {
        if !bound.result_shape(call, position).contains(&0) {
            plan.fill(
                &space,
                array(
                    position,
                    operand,
                    &mut layouts[position].outer.iter().copied(),
                ),
            )?;
        }
    }
    Ok(())
}

/// An operand, with its address and layout unless it is a scratch row. `outer` counts scalars.
fn array(
    call: &Call<'_, '_>,
    bound: &BoundCall,
    position: usize,
    operand: &Operand,
    given: Option<(&u64, &Strides)>,
    outer: &mut dyn Iterator<Item = isize>,
) -> Array {
    let arg = call.args.get(position).filter(|arg| arg.is_present());
    let dtype = arg.map_or(operand.dtype, |arg| arg.ty().dtype);
    let bytes = |scalars: isize| scalars as i64 * dtype.size() as i64;
    let layout = given.map(|(_, layout)| layout);

    let mut inner = SmallVec::new();
    let mut components = 1;
    for &len in operand
        .complex
        .then_some(&2)
        .into_iter()
        .chain(operand.fixed.iter().rev())
    {
        inner.push((
            len as u64,
            layout.map_or(0, |layout| bytes(layout.component_offset(components))),
        ));
        components *= len;
    }
    for (axis, &dim) in operand.core.iter().enumerate().rev() {
        inner.push((
            bound.dims[dim] as u64,
            layout.map_or(0, |layout| bytes(layout.core[axis])),
        ));
    }
    inner.reverse();

    let outer = outer.map(bytes).chain([0]).collect();
    let mut array = Array {
        at: given.map_or(0, |(&at, _)| at),
        step: None,
        flags: 0,
        dtype,
        outer,
        inner,
    };
    let Some(arg) = arg else { return array };
    array.flags = PRESENT;
    match bound.usages[position] {
        Usage::Gradient { add: true } => array.flags |= COMBINES,
        Usage::Replace { .. } if operand.addressing == Addressing::PerRow => {
            array.flags |= REPLACES
        }
        Usage::Reduce if bound.reduction == Some(Reduction::Mean) => array.flags |= AVERAGED,
        _ => {}
    }
    if arg.kind() == ArgKind::Value && (operand.role == Role::Out || is_read_from_cell(operand)) {
        array.flags |= IN_WORKSPACE;
        array.at = ((1 + position) * CELL) as u64;
    } else if arg.kind() == ArgKind::Value {
        array.flags |= IMMEDIATE;
        array.at = arg.value()[0];
        array.step = Some(if dtype.size() == 8 {
            arg.value()[1]
        } else {
            arg.value()[0] >> 32
        });
    }
    array
}

/// Queues the launches. If there are `cells`, waits and reads them from the start of the workspace.
fn run(
    stream: &Arc<CudaStream>,
    program: &Kernel,
    module: &Module,
    plan: &Plan<'_>,
    mut shared: Shared<'_>,
    broadcast: &[(usize, [u64; 2])],
    cells: &mut [[u64; 2]],
) -> Result<(), Error> {
    let entries = module.fatbin.entries;
    if plan
        .launches
        .iter()
        .any(|launch| entries[launch.entry].spilled)
    {
        refuse_capture(stream, || {
            format!(
                "kernel `{}` has so many operands that it uploads them for each launch",
                program.name
            )
        })?;
    }
    let functions = plan
        .launches
        .iter()
        .map(|launch| module.function(stream, program, launch.entry));
    let functions = functions.collect::<Result<List<_>, _>>()?;
    let bytes = usize::try_from(plan.workspace).unwrap_or(usize::MAX);
    let workspace = (bytes > 0).then(|| allocate(stream, bytes)).transpose()?;
    // Only this stream uses the workspace and frees it, so no event is needed.
    shared.workspace = workspace
        .as_ref()
        .map_or(0, |memory| memory.device_ptr(stream).0);
    if !cells.is_empty() {
        // SAFETY: the workspace starts with the cells.
        unsafe {
            result::memset_d8_async(
                shared.workspace,
                0xff,
                size_of_val(cells),
                stream.cu_stream(),
            )
        }?;
    }

    // Unlike a copy from the host, a fill holds its value itself, and so may be captured.
    for &(cell, value) in broadcast {
        for word in 0..CELL / 4 {
            let to = shared.workspace + (cell * CELL + 4 * word) as u64;
            let bits = (value[word / 2] >> (32 * (word % 2))) as u32;
            // SAFETY: the workspace has this cell.
            unsafe { sys::cuMemsetD32Async(to, bits, 1, stream.cu_stream()) }.result()?;
        }
    }

    for (launch, function) in plan.launches.iter().zip(functions) {
        let entry = &entries[launch.entry];
        let mut words = launch.encode(&shared, entry.axes);
        let uploaded = entry
            .spilled
            .then(|| stream.clone_htod(&words[..]))
            .transpose()?;
        if let Some(uploaded) = &uploaded {
            words[0] = uploaded.device_ptr(stream).0;
        }
        let (grid, block) = ((launch.blocks, 1, 1), (launch.threads, 1, 1));
        // SAFETY: the words are the entry's parameter, and lead only to memory that the call borrows
        // or has allocated. None of it is freed before the stream's work is done.
        unsafe {
            result::launch_kernel(
                function,
                grid,
                block,
                0,
                stream.cu_stream(),
                &mut [words.as_mut_ptr().cast()],
            )
        }?;
    }

    if !cells.is_empty() {
        // SAFETY: the workspace starts with as many cells, and the copy is waited for.
        unsafe { result::memcpy_dtoh_async(cells, shared.workspace, stream.cu_stream()) }?;
        stream.synchronize()?;
    }
    Ok(())
}
