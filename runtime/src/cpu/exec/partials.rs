//! Combines tiles into partials, merges those, and stores the results.

use std::ops::Range;

use super::reducer::Reducer;
use super::region::Region;
use super::short_runs::{self, SHORT_RUNS};
use super::{HostCall, Job};
use crate::call::{ArgKind, Reduction};
use crate::cpu::plan::{Partials, PartialsLocation};
use crate::cpu::transfer::{Axis, CACHE_LINE, Conversion, CopyLoops, at};
use crate::shape::{BoundCall, List, Usage, standard_strides};
use crate::simd::Detected;

const ACCUMULATOR: usize = size_of::<u64>();

impl Job<'_> {
    pub(super) fn reducer(&self, partials: &Partials) -> Reducer {
        Reducer::new(
            &self.plan.bound,
            &self.plan.program.operands[partials.operand],
        )
    }

    /// The accumulators of task `number`, which runs on the thread that has `arena`.
    pub(super) fn accumulators(&self, partials: &Partials, number: usize, arena: Region) -> Region {
        let bytes = partials.len * ACCUMULATOR;
        match &partials.location {
            PartialsLocation::Thread(own) => arena.part(own),
            PartialsLocation::Shared(all) => {
                (self.shared_arena.part(all)).part(&(number * bytes..(number + 1) * bytes))
            }
        }
    }

    /// Combines the output's tile in `arena` into `accumulators`. `next` is the corner of the tile that follows.
    ///
    /// # Safety
    /// The body has written the tile, the loops are for its shape, and the accumulators are its own
    /// among those of this thread's task.
    pub(super) unsafe fn combine(
        &self,
        partials: &Partials,
        loops: &CopyLoops,
        arena: Region,
        accumulators: Region,
        next: Option<&[usize]>,
    ) {
        let operand = &self.plan.operands[partials.operand];
        let (mut tile, dtype) = (arena.part(&operand.tile), operand.dtype.widened());
        if dtype != operand.dtype {
            let (bytes, start) = (
                operand.tile.len(),
                operand.tile.end.next_multiple_of(CACHE_LINE),
            );
            let (from, wide) = (
                tile.slice::<u8>(bytes).cast(),
                arena.part(&(start..start + 2 * bytes)),
            );
            let (widen, to) = (
                Conversion::new(operand.dtype, dtype),
                wide.slice::<u8>(2 * bytes).cast(),
            );
            // SAFETY: the tile was zeroed, so all of it may be read, and the plan left room for the copy.
            unsafe { widen.line(self.level, to, from, bytes / 2) };
            tile = wide;
        }
        let accumulators = accumulators.checked(ACCUMULATOR, || loops.in_array());
        let tile = tile.checked(dtype.size(), || loops.in_tile());
        let (reducer, (a, b)) = (self.reducer(partials), loops.plane());
        let has_runs = (a.array, a.tile, b.array) == (0, 1, 1);
        let adds_runs = has_runs
            && a.len.min(b.len) >= 4
            && dtype.is_float()
            && self.sums_single_terms(partials);
        let is_short = has_runs && SHORT_RUNS.contains(&a.len) && b.len >= 16;
        let upcoming = next
            .filter(|_| adds_runs)
            .and_then(|it| self.dense_input(it));
        loops.planes(|in_array, in_tile| {
            let totals = at(accumulators, in_array, ACCUMULATOR).cast();
            // SAFETY: the plane is part of the loops, which stay inside the tile and the accumulators.
            unsafe {
                let values = at(tile, in_tile, dtype.size());
                match is_short {
                    _ if adds_runs => short_runs::add(dtype, totals, values, [a, b], upcoming),
                    true => short_runs::combine(reducer, self.level, dtype, totals, values, a, b),
                    false => reducer.plane(self.level, totals, values, a, b),
                }
            }
        });
    }

    /// The address of the first input that has no gaps, in the tile at this corner.
    fn dense_input(&self, corner: &[usize]) -> Option<usize> {
        let space = &self.plan.space;
        let (position, operand) =
            self.plan
                .operands
                .iter()
                .enumerate()
                .find(|&(at, operand)| {
                    operand.loads && space.stride(0, at) == 1 && space.continues(1, at)
                })?;
        let offset = space.offset(corner.iter().copied(), position);
        Some(
            self.arrays[position]
                .offset(offset, operand.stored.size())
                .address(),
        )
    }

    /// Whether the output is a sum, and the body never adds one of its tiles to another.
    fn sums_single_terms(&self, partials: &Partials) -> bool {
        let plan = self.plan;
        let mut axes = partials.strides.iter().zip(&plan.space.lens).enumerate();
        matches!(
            plan.bound.reduction,
            None | Some(Reduction::Sum | Reduction::Mean)
        ) && (partials.tiles_per_combine == 1
            || axes.all(|(axis, (&stride, &len))| stride != 0 || len <= plan.tile.extent(axis)))
    }

    /// Stores the results for the part of the output that a task covers.
    ///
    /// # Safety
    /// The accumulators are the task's, and complete. No other thread is at work on them, or on that part.
    pub(super) unsafe fn store_results(
        &self,
        partials: &Partials,
        task: &[Range<usize>],
        accumulators: Region,
    ) {
        let (space, position) = (&self.plan.space, partials.operand);
        let operand = &self.plan.operands[position];
        let kept = (0..task.len()).filter(|&axis| partials.strides[axis] != 0);
        let outer = kept.map(|at| {
            Axis::new(
                task[at].len(),
                space.stride(at, position),
                partials.strides[at],
            )
        });
        let inner = operand.inner_axes.iter().zip(&partials.inner_strides);
        let loops =
            CopyLoops::for_moving(outer.chain(inner.map(|(&axis, &tile)| Axis { tile, ..axis })));
        let corner = space.offset(task.iter().map(|range| range.start), position);
        let array = self.arrays[position].offset(corner, operand.stored.size());
        let mut conversion = operand.store.expect("a summed operand is an output");
        conversion.from = conversion.from.widened();
        // SAFETY: the loops cover the task's accumulators, which become results in place, and its part of the output.
        unsafe {
            self.reducer(partials)
                .finish(&mut *accumulators.slice(partials.len));
            store(self.level, &loops, conversion, array, accumulators);
        }
    }

    /// Merges the partials that outlived their tasks, in the order of the tasks, and stores the results.
    ///
    /// # Safety
    /// Every task is done.
    pub(super) unsafe fn merge_partials(&self) {
        let is_shared = |it: &&Partials| matches!(it.location, PartialsLocation::Shared(_));
        for partials in self.plan.partials.iter().filter(is_shared) {
            let of = |number| self.accumulators(partials, number, Region::NULL);
            let first = |number| self.grid.first_sharing(number, &partials.strides);
            let (reducer, tasks) = (self.reducer(partials), 0..self.grid.tasks());
            for number in tasks.clone().filter(|&number| first(number) != number) {
                let [total, own] = [first(number), number].map(|it| of(it).slice(partials.len));
                // SAFETY: two different tasks have filled these, and no thread is at work on them.
                unsafe { reducer.merge(&mut *total, &*own) };
            }
            for number in tasks.filter(|&number| first(number) == number) {
                let task = self.grid.task(&self.plan.space, number, 1);
                // SAFETY: all the partials for this part are merged, and no other thread is at work.
                unsafe { self.store_results(partials, &task, of(number)) };
            }
        }
    }
}

/// Stores a tile to an array.
///
/// # Safety
/// The loops stay inside both regions, and no other thread is at work on what they cover.
#[inline]
pub(super) unsafe fn store(
    level: Detected,
    loops: &CopyLoops,
    conversion: Conversion,
    array: Region,
    tile: Region,
) {
    let array = array.checked(conversion.to.size(), || loops.in_array());
    let tile = tile.checked(conversion.from.size(), || loops.in_tile());
    // SAFETY: an arena and an array never overlap, and the loops stay inside both.
    unsafe { loops.store(level, conversion, array, tile) }
}

/// Stores what combining nothing gives, for a call whose broadcast shape is empty.
///
/// # Safety
/// The regions are those of the call's arguments.
pub(super) unsafe fn store_identities(
    call: &HostCall<'_, '_>,
    bound: &BoundCall,
    arrays: &[Region],
    level: Detected,
) {
    for (position, (arg, usage)) in call.args.iter().zip(&bound.usages).enumerate() {
        if !matches!(
            usage,
            Usage::Reduce | Usage::Gradient { add: false } | Usage::Shared { clears: true, .. }
        ) {
            continue;
        }
        // Only a gradient can be `f16` or `bf16`, and its zero has the bits of an `f32`'s.
        let (ty, reducer) = (
            arg.ty(),
            Reducer::new(bound, &call.program().operands[position]),
        );
        let mut value = List::from_elem(reducer.identity(), ty.scalars());
        reducer.finish(&mut value);

        let shape = bound.result_shape(call, position);
        let standard = standard_strides(&shape);
        let strides = if arg.kind() == ArgKind::Fresh {
            &standard
        } else {
            arg.strides()
        };
        let axis =
            |(&len, stride): (&usize, &isize)| Axis::new(len, stride.wrapping_mul(arg.unit()), 0);
        let axes = shape.iter().zip(strides).map(axis);
        let loops = CopyLoops::new(axes.chain([Axis::new(ty.scalars(), 1, 1)]));
        let copy = Conversion::new(ty.dtype, ty.dtype);
        // SAFETY: the axes are those of the output, and each of its elements comes from `value`.
        unsafe {
            store(
                level,
                &loops,
                copy,
                arrays[position],
                Region::of(&mut *value),
            )
        };
    }
}
