//! Outputs that are combined over axes: those of `reduce`, and gradients of broadcast inputs.
//!
//! Each task has accumulators of its own. If it covers all the axes that an output is combined over,
//! it stores the results itself. Otherwise they are kept, and merged in the order of the tasks once
//! all are done. The tasks depend only on the shapes, so neither do the bits depend on the threads.

use std::slice;

use smallvec::SmallVec;

use super::THREADED_WORK;
use super::fold::Fold;
use super::grid::{Grid, Task};
use super::plan::{Mode, Plan};
use super::port::{Access, Port};
use super::tile::Tile;
use super::transfer::{Axis, Conversion, Direction, Nest, at};
use super::worker::Shared;
use crate::abi::{DType, Role};
use crate::call::{ArgKind, Call, CallKind, HostMemory, Reduction};
use crate::error::Error;
use crate::shape::{BoundCall, List, standard_strides};
use crate::simd::Level;

/// About ten microseconds.
const TASK_WORK: u64 = 1 << 20;
const MOST_TASKS: usize = 256;
/// A task's accumulators for one output should fit the first-level cache.
const TASK_TOTALS: usize = 2048;
/// The accumulators that are kept for one output: always this few, and never more than this many.
const KEPT_TOTALS: (usize, usize) = (256, 1 << 18);
/// Merging is done by one thread, so there is at most one kept accumulator for this much work.
const WORK_PER_TOTAL: u64 = 4096;

/// Few enough terms that a running sum of them loses little.
const RUN: usize = 16;

/// One output that is combined.
pub(super) struct Sum {
    pub(super) port: usize,
    pub(super) fold: Fold,
    divisor: f64,
    /// How many tiles the body may add up by itself, in their own type, before they are combined.
    pub(super) run: usize,
    /// The accumulators of one task.
    pub(super) len: usize,
    /// Their strides along each axis of the walk, 0 where it is combined.
    pub(super) strides: List<isize>,
    /// Their strides along each of the port's cells.
    cells: List<isize>,
    pub(super) home: Home,
}

#[derive(Clone, Copy)]
pub(super) enum Home {
    /// At this offset in the arena, in bytes.
    Arena(usize),
    /// Those of task 0 are at this position among the kept accumulators, and the others follow.
    Kept(usize),
}

#[derive(Default)]
pub(super) struct Sums {
    pub(super) outputs: SmallVec<[Sum; 6]>,
    /// The number of accumulators that are kept.
    pub(super) kept: usize,
}

/// The type of the values that are combined, and of the results.
pub(super) fn total_type(dtype: DType) -> DType {
    if matches!(dtype, DType::F16 | DType::Bf16) {
        DType::F32
    } else {
        dtype
    }
}

fn rule(op: CallKind<'_>, bound: &BoundCall) -> (Reduction, f64) {
    match op {
        CallKind::Reduce(Reduction::Mean, _) => (Reduction::Mean, bound.reduced_count() as f64),
        CallKind::Reduce(reduction, _) => (reduction, 1.0),
        _ => (Reduction::Sum, 1.0),
    }
}

fn summed(plan: &Plan) -> impl Iterator<Item = (usize, &Port)> + Clone {
    plan.ports
        .iter()
        .enumerate()
        .filter(|(_, port)| port.access == Access::Summed)
}

/// The tasks of a call that combines outputs; of any other call, just one.
pub(super) fn partition(plan: &Plan) -> Grid {
    let wanted = ((plan.work() / TASK_WORK) as usize).clamp(1, MOST_TASKS);
    let keeps = |position: usize, axis: usize| plan.walk.stride(axis, position) != 0;
    let mut grid = Grid::whole(plan);
    if summed(plan).next().is_none() {
        return grid;
    }
    // Axes that every output keeps come first, since cutting them costs nothing.
    for free in [true, false] {
        for axis in (0..grid.parts.len()).rev() {
            if summed(plan).all(|(position, _)| keeps(position, axis)) != free {
                continue;
            }
            let tasks = grid.tasks();
            let (mut parts, mut most) = (wanted / tasks, usize::MAX);
            for (position, port) in summed(plan) {
                let spans = grid
                    .spans
                    .iter()
                    .enumerate()
                    .filter(|&(axis, _)| keeps(position, axis));
                let totals = spans.fold(port.scalars().max(1), |n, (_, &span)| {
                    n.saturating_mul(span)
                });
                if keeps(position, axis) {
                    parts = parts.max(totals.div_ceil(TASK_TOTALS));
                } else {
                    // Two halves pay even so, if there is work for two threads.
                    let halves = if plan.work() >= THREADED_WORK {
                        totals.saturating_mul(2)
                    } else {
                        0
                    };
                    let allowed = halves
                        .max((plan.work() / WORK_PER_TOTAL) as usize)
                        .clamp(KEPT_TOTALS.0, KEPT_TOTALS.1);
                    most = most.min(allowed / totals / tasks);
                }
            }
            grid.split(plan, axis, parts.min(most));
        }
    }
    grid
}

impl Sums {
    /// Lays out the accumulators.
    pub(super) fn prepare(
        &mut self,
        plan: &mut Plan,
        grid: &Grid,
        op: CallKind<'_>,
    ) -> Result<(), Error> {
        let (reduction, divisor) = rule(op, &plan.bound);
        for position in 0..plan.ports.len() {
            let port = &plan.ports[position];
            if port.access != Access::Summed {
                continue;
            }
            let axes = grid.spans.len();
            let (mut strides, mut cells) = (
                List::from_elem(0, axes),
                List::from_elem(0, port.cells.len()),
            );
            // The accumulators are in the order of the tile, so that lines of it meet lines of them.
            let mut len = 1usize;
            let mut take = |stride: &mut isize, span: usize| {
                *stride = len as isize;
                len = len.saturating_mul(span);
            };
            let mut order: List<usize> = (0..cells.len()).collect();
            order.sort_unstable_by_key(|&cell| port.cells[cell].tile);
            let cells_at = if plan.mode == Mode::Across {
                plan.tile.flat + 1
            } else {
                0
            };
            for axis in 0..=axes {
                if axis == cells_at {
                    order
                        .iter()
                        .for_each(|&cell| take(&mut cells[cell], port.cells[cell].len));
                }
                if axis < axes && plan.walk.stride(axis, position) != 0 {
                    take(&mut strides[axis], grid.spans[axis]);
                }
            }
            if len == 0 {
                continue;
            }
            let fold = Fold::new(reduction, total_type(port.dtype));
            let home = if (0..axes).any(|axis| grid.parts[axis] > 1 && strides[axis] == 0) {
                let first = self.kept;
                self.kept = first.saturating_add(len.saturating_mul(grid.tasks()));
                Home::Kept(first)
            } else {
                Home::Arena(plan.reserve(len.saturating_mul(size_of::<u64>()))?)
            };
            let adds = matches!(reduction, Reduction::Sum | Reduction::Mean)
                && plan.mode != Mode::Plain
                && plan.program.operands[position].can_add;
            let sum = Sum {
                port: position,
                fold,
                divisor,
                run: if adds { RUN } else { 1 },
                len,
                strides,
                cells,
                home,
            };
            plan.ports[position].nest = sum.nest(&plan.ports[position], &plan.tile);
            self.outputs.push(sum);
        }
        Ok(())
    }

    /// Merges and stores the accumulators that were kept.
    ///
    /// # Safety
    /// Every task is done.
    pub(super) unsafe fn finish_kept(&self, shared: &Shared<'_>) {
        let Shared {
            plan, grid, kept, ..
        } = *shared;
        for sum in &self.outputs {
            let Home::Kept(first) = sum.home else {
                continue;
            };
            // SAFETY: each task has filled its own accumulators.
            let totals =
                unsafe { slice::from_raw_parts_mut(kept.add(first), sum.len * grid.tasks()) };
            let leader = |task: usize| {
                let (mut leader, mut unit) = (0, 1);
                for (&parts, &stride) in grid
                    .parts
                    .iter()
                    .zip(&sum.strides)
                    .filter(|(parts, _)| **parts > 1)
                {
                    leader += if stride == 0 {
                        0
                    } else {
                        task / unit % parts * unit
                    };
                    unit *= parts;
                }
                leader
            };
            for task in (0..grid.tasks()).filter(|&task| leader(task) != task) {
                let (before, own) = totals.split_at_mut(task * sum.len);
                sum.fold.merge(
                    &mut before[leader(task) * sum.len..][..sum.len],
                    &own[..sum.len],
                );
            }
            for task in (0..grid.tasks()).filter(|&task| leader(task) == task) {
                let totals = &mut totals[task * sum.len..][..sum.len];
                // SAFETY: no thread is at work on the call's arrays.
                grid.with_tasks(plan, task, 1, |task| unsafe {
                    sum.finish(shared, task, totals)
                });
            }
        }
    }
}

impl Sum {
    /// The loops that combine a tile into the accumulators.
    pub(super) fn nest(&self, port: &Port, tile: &Tile) -> Nest {
        let cells = port
            .cells
            .iter()
            .zip(&self.cells)
            .map(|(&cell, &array)| Axis { array, ..cell });
        Nest::new(port.tile_axes(tile, |axis| self.strides[axis]).chain(cells))
    }

    /// Stores the results for the part of the output that a task covers.
    ///
    /// # Safety
    /// No other thread is at work on that part.
    pub(super) unsafe fn finish(&self, shared: &Shared<'_>, task: Task<'_>, totals: &mut [u64]) {
        let Shared { plan, operands, .. } = *shared;
        let port = &plan.ports[self.port];
        self.fold.finish(totals, self.divisor);
        let kept = self
            .strides
            .iter()
            .enumerate()
            .filter(|&(_, &stride)| stride != 0);
        let kept = kept.map(|(axis, &tile)| Axis {
            len: task.end[axis] - task.start[axis],
            array: plan.walk.stride(axis, self.port),
            tile,
        });
        let cells = port
            .cells
            .iter()
            .zip(&self.cells)
            .map(|(&cell, &tile)| Axis { tile, ..cell });
        let conversion = Conversion {
            from: total_type(port.dtype),
            ..port.storing()
        };
        let array = at(
            operands.addresses[self.port],
            plan.walk.offset(task.start, self.port),
            port.stored.size(),
        );
        // SAFETY: the axes are those of the task's part of the output, and of its accumulators.
        unsafe {
            Nest::for_moving(kept.chain(cells)).transfer(
                operands.level,
                Direction::Store,
                conversion,
                array,
                totals.as_mut_ptr().cast(),
            )
        };
    }
}

/// Stores what combining nothing gives, for a call whose broadcast shape is empty.
///
/// # Safety
/// `addresses` are those of the call's arrays, and the machine has `level`.
pub(super) unsafe fn fill_empty(
    call: &mut Call<'_, '_, HostMemory>,
    bound: &BoundCall,
    addresses: &[*mut u8],
    level: Level,
) {
    let (reduction, divisor) = rule(call.kind, bound);
    for (position, &address) in addresses.iter().enumerate() {
        let (operand, arg) = (&call.program().operands[position], &call.args[position]);
        let overwritten = match call.kind {
            CallKind::Map | CallKind::Update => false,
            CallKind::Reduce(..) => true,
            CallKind::Vjp { add } => !add || arg.kind() == ArgKind::Fresh,
        };
        if operand.role != Role::Out || !arg.is_present() || !overwritten {
            continue;
        }
        // Only a gradient can be narrow, and its zero has the bits of an `f32`'s.
        let fold = Fold::new(reduction, total_type(arg.ty().dtype));
        let mut value = [fold.identity()];
        fold.finish(&mut value, divisor);

        let shape = bound.result_shape(call, position);
        let strides = if arg.kind() == ArgKind::Fresh {
            standard_strides(&shape)
        } else {
            List::from_slice(arg.strides())
        };
        let axes = shape
            .iter()
            .zip(strides)
            .map(|(&len, stride)| (len, stride.wrapping_mul(arg.unit().into())));
        let axes = axes
            .chain([(arg.ty().scalars(), 1)])
            .map(|(len, array)| Axis {
                len,
                array,
                tile: 0,
            });
        let (nest, copy) = (
            Nest::new(axes),
            Conversion::new(arg.ty().dtype, arg.ty().dtype),
        );
        let arg = &mut call.args[position];
        let address = if arg.kind() == ArgKind::Value {
            arg.value_mut().as_mut_ptr().cast()
        } else {
            address
        };
        // SAFETY: the axes are those of the output, and each of its scalars comes from `value`.
        unsafe {
            nest.transfer(
                level,
                Direction::Store,
                copy,
                address,
                value.as_mut_ptr().cast(),
            )
        };
    }
}
