//! Plans the outputs that several elements may write: shared outputs, and gradients by tables.
//!
//! A body writes such an output with plain loads and stores, so two tasks that run at once must not
//! reach one place. There are two ways to ensure that, and each output takes one:
//!
//! - Each task but the first gets a *private copy*. The copies are merged in the order of the tasks.
//! - The tasks run in *phases*, and those of one phase write places that lie apart. The strips of a
//!   stencil's gradient take two phases: the even strips, and then the odd ones.
//!
//! Where copies would cost more than the threads gain, and no places can be told apart, there is one task.
//! If an input then says where each row writes, as an embedding's id does, the threads split the rows by that *key*.
//! All this is decided from shapes and strides, so the order of float additions does not depend on the threads.

use smallvec::SmallVec;

use super::access::fits;
use super::index::Coordinate;
use super::info::OperandInfo;
use super::nest::{LoopNest, Mode};
use super::reach::{Reach, keys};
use super::{Access, Grid, Strategy, THREADED_WORK, Tile, partials};
use crate::abi::{DType, Operand, Reducer};
use crate::cpu::transfer::{Axis, CACHE_LINE, CopyLoops};
use crate::shape::{List, ToList, Usage};

/// The most tasks of a call that has shared outputs. A set of them is a `u64`.
const MOST_TASKS: usize = 64;
/// The work of filling and merging one byte of a private copy, in the unit of `Kernel::cost`.
const WORK_PER_BYTE: u64 = 8;
/// Copies may add one part in this many to a call's work; or, so that there are two tasks at least, one in the second number.
const COPYING_SHARE: (u64, u64) = (16, 3);
/// The copies of one output may take this many bytes in all, and there may always be [`FEW_COPIES`].
const COPIES_BYTES: usize = 16 << 20;
const FEW_COPIES: usize = 4;
/// With this much work for each place of an output, its sums are taken to be long.
const LONG_SUM_WORK: u64 = 1024;
/// The least work in a row that is worth a call of the body by itself.
const KEYED_ROW_WORK: u64 = 1000;
/// A stand-in of up to this many bytes is always filled in full.
const SMALL_STAND_IN_BYTES: usize = 64 << 10;

/// A set of tasks, as a bit for each.
type Tasks = u64;

/// How a call writes its shared outputs.
#[derive(Default)]
pub(in crate::cpu) struct Scatter {
    /// Empty if the call has none.
    pub(in crate::cpu) outputs: SmallVec<[SharedOutput; 4]>,
    /// The tasks, in the order in which one thread runs them and their copies are merged.
    pub(in crate::cpu) order: SmallVec<[u8; MOST_TASKS]>,
    /// Where each phase ends in `order`.
    pub(in crate::cpu) phase_ends: SmallVec<[u8; MOST_TASKS]>,
    /// Whether any output's bits depend on the tasks.
    pub(in crate::cpu) depends_on_order: bool,
    /// The input by whose values threads may split the rows of the only task. Each place then still
    /// gets its terms in the order of the rows.
    pub(in crate::cpu) key: Option<usize>,
}

/// One shared output. Its *total* is the array that ends up with the results: the caller's, or a stand-in.
pub(in crate::cpu) struct SharedOutput {
    /// Its position among the operands.
    pub(in crate::cpu) operand: usize,
    pub(in crate::cpu) reducer: Option<Reducer>,
    /// Whether the total must start as zeros. It is then dense.
    pub(in crate::cpu) clears: bool,
    /// The type of the scalars in the caller's array.
    pub(in crate::cpu) stored: DType,
    /// The type of the scalars in the total and in the copies.
    pub(in crate::cpu) dtype: DType,
    /// The size of a dense total, and of each copy.
    pub(in crate::cpu) bytes: usize,
    /// Set if the body cannot work in the caller's array.
    pub(in crate::cpu) stand_in: Option<StandIn>,
    /// Whether each task but the first has a private copy. The total is then dense.
    pub(in crate::cpu) has_copies: bool,
}

/// The array that a body works in instead of the caller's, and when its parts are filled from that one.
///
/// The last two serve a narrow table that is too large to widen whole. They differ in who knows the place.
pub(in crate::cpu) enum StandIn {
    /// A dense array, which these loops fill before the first task and store after the last.
    Whole(CopyLoops),
    /// A key says which slice each row adds to, so the runtime widens that slice before it calls the body.
    /// Threads can split such rows, and the table may have any strides.
    Slices(Slicing),
    /// Only the body knows its places, so it widens each block of a `LazyCopy` when it first touches it.
    /// That takes one thread, and a table with no gaps, whose layout the copy has.
    Blocks,
}

/// The slices of a table, one of which each row's key picks. The total is one slice.
pub(in crate::cpu) struct Slicing {
    /// The position of the key among the operands.
    pub(in crate::cpu) key: usize,
    pub(in crate::cpu) count: usize,
    /// From one to the next, in scalars.
    pub(in crate::cpu) stride: isize,
    /// The loops between a slice and its copy.
    pub(in crate::cpu) loops: CopyLoops,
}

impl SharedOutput {
    pub(in crate::cpu) fn is_widened_by_blocks(&self) -> bool {
        matches!(self.stand_in, Some(StandIn::Blocks))
    }

    pub(in crate::cpu) fn slicing(&self) -> Option<&Slicing> {
        match &self.stand_in {
            Some(StandIn::Slices(slicing)) => Some(slicing),
            _ => None,
        }
    }

    /// The distance in bytes from one copy to the next. No two share a cache line, or a pair that is fetched together.
    pub(in crate::cpu) fn pitch(&self) -> usize {
        (self.bytes.div_ceil(CACHE_LINE) + 2).saturating_mul(CACHE_LINE)
    }
}

impl Scatter {
    /// Whether any of its lists is on the heap.
    pub(super) fn spilled(&self) -> bool {
        let is_spilled = |output: &SharedOutput| match &output.stand_in {
            Some(StandIn::Whole(loops) | StandIn::Slices(Slicing { loops, .. })) => loops.spilled(),
            Some(StandIn::Blocks) | None => false,
        };
        self.outputs.spilled() || self.outputs.iter().any(is_spilled)
    }
}

/// Plans a call that has shared outputs. An output that gets a stand-in has that one's layout in `nest` afterwards.
pub(super) fn plan(
    nest: &mut LoopNest,
    tile: &Tile,
    accesses: &[Access],
    coordinates: &[Coordinate],
    dims: &[usize],
) -> (Grid, Scatter) {
    let shared: List<usize> = (nest
        .operands
        .iter()
        .filter(|info| info.is_shared())
        .map(|info| info.position))
    .to_list();
    let mut wanted = match nest.strategy {
        Strategy::Reference => 1,
        Strategy::ForceAllPaths if !nest.depends_on_order() => FEW_COPIES,
        _ if nest.work() < THREADED_WORK => 1,
        _ => 1 << partials::wanted_tasks(nest).min(MOST_TASKS).ilog2(),
    };
    let (grid, phases, copied) = loop {
        let grid = match nest.has_sums() {
            true => partials::partition(nest, tile, wanted),
            false => Grid::even(&nest.space, tile, wanted),
        };
        let tasks = grid.tasks();
        if tasks > MOST_TASKS || (nest.has_sums() && nest.order.keeps_rows()) {
            // Sums may be cut finer than was asked, and not in row-major order.
            break (
                Grid::whole(&nest.space),
                SmallVec::from_elem(0, 1),
                List::new(),
            );
        }
        let reach = Reach::new(nest, &grid, coordinates, dims);
        let (mut conflicts, mut copied, mut affordable) =
            ([0; MOST_TASKS], List::new(), MOST_TASKS);
        for info in shared.iter().map(|&position| &nest.operands[position]) {
            let own: SmallVec<[Tasks; MOST_TASKS]> = (0..tasks)
                .map(|task| reach.earlier_conflicts(info, task))
                .to_list();
            if own.iter().all(|&set| set == 0) {
                continue;
            }
            let most = affordable_copies(nest, info);
            if most >= tasks {
                copied.push(info.position);
            } else {
                affordable = affordable.min(most);
                conflicts
                    .iter_mut()
                    .zip(own)
                    .for_each(|(all, own)| *all |= own);
            }
        }
        let phases = phases(&conflicts[..tasks], nest.order.keeps_rows());
        let count = 1 + usize::from(phases.iter().copied().max().unwrap_or(0));
        // The tasks that can run at once, on average, against what copies would allow.
        if wanted == 1 || count == 1 || tasks / count >= affordable.max(2) {
            break (grid, phases, copied);
        }
        wanted = affordable.min(wanted / 2).max(1);
    };

    let mut order: SmallVec<[u8; MOST_TASKS]> = (0..phases.len() as u8).to_list();
    order.sort_unstable_by_key(|&task| (phases[usize::from(task)], task));
    let phase = |at: usize| order.get(at).map(|&task| phases[usize::from(task)]);
    let phase_ends = (1..=order.len()).filter(|&end| phase(end) != phase(end - 1));
    let key = common_key(nest, accesses, &shared).filter(|_| grid.tasks() == 1);
    let lay_out = |&position: &usize| {
        let sliced = key.and_then(|key| lay_out_slices(nest, position, key));
        sliced.unwrap_or_else(|| lay_out(nest, position, copied.contains(&position), grid.tasks()))
    };
    let outputs: SmallVec<[_; 4]> = shared.iter().map(lay_out).to_list();
    let has_blocks = outputs.iter().any(SharedOutput::is_widened_by_blocks);
    let scatter = Scatter {
        key: key.filter(|_| !has_blocks && nest.cost.typical >= KEYED_ROW_WORK),
        phase_ends: phase_ends.map(|end| end as u8).to_list(),
        order,
        depends_on_order: nest.depends_on_order(),
        outputs,
    };
    (grid, scatter)
}

/// A key of all the shared outputs, if the rows can be run one at a time.
fn common_key(nest: &LoopNest, accesses: &[Access], shared: &[usize]) -> Option<usize> {
    // Every thread visits every tile, so none may be stored as a whole.
    let is_own = |(info, access): (&OperandInfo, &Access)| {
        info.usage == Usage::Read
            || matches!(
                access,
                Access::Absent | Access::Direct | Access::Scratch | Access::Shared
            )
    };
    let can_split = nest.mode == Mode::Along
        && !nest.program.random
        && nest.operands.iter().zip(accesses).all(is_own);
    let is_common = |key: &usize| {
        nest.operands[*key].usage == Usage::Read
            && shared
                .iter()
                .all(|&output| keys(nest.program, output).any(|(own, _)| own == *key))
    };
    keys(nest.program, shared[0])
        .map(|(key, _)| key)
        .find(is_common)
        .filter(|_| can_split)
}

/// The type in which the body combines values into the output.
fn total_type(nest: &LoopNest, info: &OperandInfo) -> DType {
    match info.usage {
        _ if nest.mode == Mode::Plain => info.operand.unit(),
        // A long sum in `f32` would stall.
        _ if info.operand.may_add_in_f64()
            && nest.work() / LONG_SUM_WORK >= dense_len(nest, info) as u64 =>
        {
            DType::F64
        }
        Usage::Shared {
            reducer: Some(Reducer::Add),
            ..
        } => info.stored.widened(),
        _ => info.stored,
    }
}

/// The number of scalars in the output.
fn dense_len(nest: &LoopNest, info: &OperandInfo) -> usize {
    let own = nest
        .space
        .axes(info.position)
        .filter(|&(_, stride)| stride != 0);
    own.fold(info.scalars(), |all, (len, _)| all.saturating_mul(len))
}

/// The size of a dense copy of the output.
fn dense_bytes(nest: &LoopNest, info: &OperandInfo) -> usize {
    dense_len(nest, info).saturating_mul(total_type(nest, info).size())
}

/// For how many tasks private copies of the output are worth their time and memory. It is a power of two.
fn affordable_copies(nest: &LoopNest, info: &OperandInfo) -> usize {
    match info.usage {
        Usage::Shared { reducer: None, .. } => return 1,
        _ if nest.strategy == Strategy::ForceAllPaths && !nest.depends_on_order() => {
            return FEW_COPIES;
        }
        _ => {}
    }
    let bytes = dense_bytes(nest, info).max(1);
    let copies = nest.work() / (bytes as u64).saturating_mul(WORK_PER_BYTE);
    let by_time = (copies / COPYING_SHARE.0).max(1 + u64::from(copies >= COPYING_SHARE.1));
    let by_memory = (COPIES_BYTES / bytes).clamp(FEW_COPIES, MOST_TASKS);
    1 << by_time.min(by_memory as u64).ilog2()
}

/// The phase of each task, given the earlier tasks that it conflicts with. It is the first phase that has
/// none of those or, if the order of the elements `is_kept`, the first after all of them.
fn phases(conflicts: &[Tasks], is_kept: bool) -> SmallVec<[u8; MOST_TASKS]> {
    let mut phases = SmallVec::<[u8; MOST_TASKS]>::new();
    for &earlier in conflicts {
        let others = phases
            .iter()
            .enumerate()
            .filter(|(task, _)| earlier >> task & 1 == 1);
        let taken = others.fold(0u64, |taken, (_, phase)| taken | 1 << phase);
        phases.push(if is_kept {
            u64::BITS - taken.leading_zeros()
        } else {
            taken.trailing_ones()
        } as u8);
    }
    phases
}

/// Whether the output is narrow and keeps what it held, and widening all of it would take longer than the call's own work.
fn is_too_large_to_widen(nest: &LoopNest, info: &OperandInfo) -> bool {
    let bytes = dense_bytes(nest, info);
    (info.stored.is_half() && total_type(nest, info) == DType::F32)
        && matches!(info.usage, Usage::Shared { clears: false, .. })
        && nest.mode != Mode::Plain
        && bytes > SMALL_STAND_IN_BYTES
        && nest.work() < (bytes as u64).saturating_mul(WORK_PER_BYTE)
        && fits(nest, info)
}

/// If the output is such a table, and a row has work enough to widen its key's slice, gives `nest` the layout of one slice.
fn lay_out_slices(nest: &mut LoopNest, position: usize, key: usize) -> Option<SharedOutput> {
    let info = &nest.operands[position];
    let (_, axis) = keys(nest.program, position).find(|&(own, _)| own == key)?;
    let Axis {
        len: count,
        array: stride,
        ..
    } = info.inner_axes[axis];
    let scalars = info.scalars().checked_div(count)?;
    let is_one_table = !nest.space.moves(..nest.space.lens.len(), position);
    (is_one_table && is_too_large_to_widen(nest, info) && scalars as u64 <= nest.cost.typical)
        .then_some(())?;

    let info = &mut nest.operands[position];
    let (mut axes, mut next) = (List::new(), 1);
    info.inner_axes[axis].array = 0;
    for (_, own) in (info.inner_axes.iter_mut().enumerate().rev()).filter(|(at, _)| *at != axis) {
        axes.push(Axis::new(own.len, own.array, next));
        own.array = next;
        next *= own.len as isize;
    }
    Some(SharedOutput {
        operand: position,
        reducer: Some(Reducer::Add),
        clears: false,
        stored: std::mem::replace(&mut info.stored, DType::F32),
        dtype: DType::F32,
        bytes: scalars * size_of::<f32>(),
        stand_in: Some(StandIn::Slices(Slicing {
            key,
            count,
            stride,
            loops: CopyLoops::for_moving(axes),
        })),
        has_copies: false,
    })
}

/// Decides whether the output needs a stand-in, and if so gives `nest` its layout.
fn lay_out(nest: &mut LoopNest, position: usize, has_copies: bool, tasks: usize) -> SharedOutput {
    let info = &nest.operands[position];
    let Usage::Shared { reducer, clears } = info.usage else {
        unreachable!("only a shared output is laid out here")
    };
    let (stored, dtype, bytes) = (info.stored, total_type(nest, info), dense_bytes(nest, info));
    // Each axis, innermost first, with its stride in a dense array as that in the tile.
    let inner = info
        .inner_axes
        .iter()
        .rev()
        .map(|axis| (axis.len, axis.array));
    let outer = nest
        .space
        .axes(position)
        .map(|(len, stride)| (if stride == 0 { 1 } else { len }, stride));
    let mut next = 1usize;
    let axes: List<_> = (inner.chain(outer).map(|(len, stride)| {
        let axis = Axis::new(len, stride, next as isize);
        next = next.saturating_mul(len);
        axis
    }))
    .to_list();
    let is_dense = axes
        .iter()
        .all(|axis| axis.len <= 1 || axis.array == axis.tile);
    // A fresh array starts as zeros, which only an enum's first variant may not be.
    let is_zero = info.is_fresh && !has_nonzero_fields(info.operand);
    let is_direct =
        dtype == stored && fits(nest, info) && (is_dense || !(has_copies || (clears && !is_zero)));
    let stand_in = if is_direct {
        None
    } else if tasks == 1 && is_too_large_to_widen(nest, info) && has_no_gaps(&axes) {
        Some(StandIn::Blocks)
    } else {
        let (inner, outer) = axes.split_at(info.inner_axes.len());
        for (axis, dense) in outer.iter().enumerate().filter(|(_, it)| it.array != 0) {
            nest.space.set_stride(axis, position, dense.tile);
        }
        let info = &mut nest.operands[position];
        (info.inner_axes.iter_mut().rev().zip(inner))
            .for_each(|(axis, dense)| axis.array = dense.tile);
        Some(StandIn::Whole(CopyLoops::for_moving(axes)))
    };
    nest.operands[position].stored = dtype;
    SharedOutput {
        operand: position,
        reducer,
        clears: clears && !(is_direct && is_zero),
        stored,
        dtype,
        bytes,
        stand_in,
        has_copies,
    }
}

/// Whether the axes, in some order, are those of a dense array.
fn has_no_gaps(axes: &[Axis]) -> bool {
    let mut axes: List<_> = axes.iter().filter(|axis| axis.len > 1).to_list();
    axes.sort_unstable_by_key(|axis| axis.array);
    let follows =
        |next: isize, axis: &&Axis| (axis.array == next).then(|| next * axis.len as isize);
    axes.iter().try_fold(1, follows).is_some()
}

/// Whether a zero of the operand's type has bits that are set.
fn has_nonzero_fields(operand: &Operand) -> bool {
    (operand.record).is_some_and(|record| record.fields.iter().any(|field| field.zero != 0))
}
