//! Runs tasks on one thread, tile by tile.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::{ptr, slice};

use smallvec::SmallVec;

use super::grid::{Grid, Task};
use super::line::{Line, Lowest};
use super::plan::{Mode, Plan};
use super::port::Access;
use super::sums::{Home, Sum, Sums, total_type};
use super::threads::{Claims, Threads};
use super::tile::Tile;
use super::transfer::{Conversion, Direction, Fence, Nest, at};
use super::{PerOperand, aligned, large, plain};
use crate::abi::{Frame, FrameView, HoistBuffer, Role};
use crate::error::Error;
use crate::shape::List;
use crate::simd::Level;

/// What differs between calls that have one schedule.
pub(super) struct Operands<'o> {
    /// That of each argument's first element.
    pub(super) addresses: &'o [*mut u8],
    pub(super) seed: [u64; 2],
    pub(super) level: Level,
}

/// What the threads of one call share.
pub(super) struct Shared<'s> {
    pub(super) plan: &'s Plan,
    pub(super) grid: &'s Grid,
    pub(super) sums: &'s Sums,
    pub(super) operands: &'s Operands<'s>,
    /// The accumulators that outlive their tasks.
    pub(super) kept: *mut u64,
    /// The threads that a body may use for one row.
    pub(super) spare: Threads<'s>,
}

// SAFETY: each task writes its own part of the arrays, and of `kept`.
unsafe impl Sync for Shared<'_> {}

pub(super) struct Worker<'w> {
    shared: &'w Shared<'w>,
    arena: *mut u8,
    /// The shape of the current tile, and whether that is less than the plan's.
    tile: Tile,
    at_edge: bool,
    /// The loops for each port, and the shape at the edge that they are for.
    edge_nests: PerOperand<Nest>,
    edge: Option<Tile>,
    /// For each port, the first element of its tile in the caller's array.
    arrays: PerOperand<*mut u8>,
    streams: PerOperand<FrameView<'w>>,
    lowest: Lowest,
    /// The panic of the plain function with the lowest index so far.
    panicked: Option<plain::Panic>,
}

impl<'w> Worker<'w> {
    /// Does the tasks, and gives the failure with the lowest index.
    ///
    /// # Safety
    /// The tasks and the arena are this thread's own, and the arena is as large as the plan asks.
    pub(super) unsafe fn run(
        shared: &'w Shared<'w>,
        arena: *mut u8,
        claims: &mut Claims<'_>,
    ) -> Result<(), Error> {
        let plan = shared.plan;
        let mut worker = Self {
            shared,
            arena,
            tile: plan.tile,
            at_edge: false,
            edge_nests: PerOperand::new(),
            edge: None,
            arrays: PerOperand::new(),
            streams: PerOperand::new(),
            lowest: Lowest::new(),
            panicked: None,
        };
        for (port, operand) in plan.ports.iter().zip(plan.program.operands) {
            worker.arrays.push(ptr::null_mut());
            worker.streams.push(FrameView {
                strides: &port.strides[2 - operand.core.len()..],
                ..port.stream
            });
            // A body that fails leaves holes in its tiles, and a narrow tile is widened with its padding.
            let is_read_whole = match port.access {
                Access::Staged => plan.can_fail() && port.role == Role::Out && !port.load,
                Access::Summed => plan.can_fail() || total_type(port.dtype) != port.dtype,
                _ => false,
            };
            if is_read_whole {
                // SAFETY: the tile is inside the arena.
                unsafe {
                    arena
                        .add(port.offset)
                        .write_bytes(0, port.span * port.dtype.size())
                };
            }
        }
        let _fence = plan.ports.iter().any(|port| port.streamed).then(|| Fence);
        for Range { mut start, end } in claims {
            while start < end {
                // Each task has its own accumulators.
                let count = match shared.sums.outputs[..] {
                    [] => shared.grid.adjacent(start).min(end - start),
                    _ => 1,
                };
                // SAFETY: the tasks are this worker's.
                let run = |task: Task<'_>| unsafe { worker.task(start, task) };
                shared.grid.with_tasks(plan, start, count, run);
                start += count;
            }
        }
        match worker.panicked.take() {
            Some(panic) => Err(panic.into_error(plan.program)),
            None => worker.lowest.result(plan.program),
        }
    }

    fn totals(&self, sum: &Sum, task: usize) -> *mut u64 {
        match sum.home {
            Home::Arena(offset) => self.arena.wrapping_add(offset).cast(),
            Home::Kept(first) => self.shared.kept.wrapping_add(first + task * sum.len),
        }
    }

    unsafe fn task(&mut self, number: usize, task: Task<'_>) {
        let Shared { plan, sums, .. } = *self.shared;
        for sum in &sums.outputs {
            // SAFETY: these accumulators are the task's own.
            let totals =
                unsafe { slice::from_raw_parts_mut(self.totals(sum, number).cast(), sum.len) };
            totals.fill(MaybeUninit::new(sum.fold.identity()));
        }
        let mut position = List::from_slice(task.start);
        let (position, flat) = (&mut *position, plan.tile.flat);
        // For each sum: how many results its tile holds, and the accumulators that they are for.
        let mut held = SmallVec::<[_; 6]>::from_elem((0, ptr::null_mut()), sums.outputs.len());
        let most = |axis: usize| match plan.stretches {
            true if axis <= flat => task.end[axis] - task.start[axis],
            _ => plan.tile.extent(axis),
        };
        'tiles: loop {
            let extent = |axis: usize| most(axis).min(task.end[axis] - position[axis]);
            let extents = (extent(flat - 1), extent(flat));
            let reshapes = extents != (self.tile.extents[flat - 1], self.tile.extents[flat]);
            for (sum, (count, totals)) in sums.outputs.iter().zip(&mut held) {
                let steps = position
                    .iter()
                    .zip(task.start)
                    .map(|(at, start)| (at - start) as isize);
                let offset: isize = steps
                    .zip(&sum.strides)
                    .map(|(steps, stride)| steps * stride)
                    .sum();
                let next = self.totals(sum, number).wrapping_offset(offset);
                if *count != 0 && (reshapes || next != *totals || *count == sum.run) {
                    // SAFETY: those are the tile's among the task's accumulators.
                    unsafe { self.combine(sum, *totals) };
                    *count = 0;
                }
                self.streams[sum.port].adds = *count != 0;
                (*count, *totals) = (*count + 1, next);
            }
            if reshapes {
                (self.tile.extents[flat - 1], self.tile.extents[flat]) = extents;
                if !plan.stretches {
                    self.reshape();
                }
            }
            // SAFETY: the tile is part of the task.
            unsafe { self.run_tile(position) };
            for (axis, at) in position.iter_mut().enumerate().skip(flat - 1) {
                *at += most(axis);
                if *at < task.end[axis] {
                    continue 'tiles;
                }
                *at = task.start[axis];
            }
            break;
        }
        for (sum, (_, totals)) in sums.outputs.iter().zip(held) {
            // SAFETY: as above.
            unsafe { self.combine(sum, totals) };
        }
        for sum in sums
            .outputs
            .iter()
            .filter(|sum| matches!(sum.home, Home::Arena(_)))
        {
            // SAFETY: the accumulators are filled, and no other task has that part of the output.
            unsafe {
                sum.finish(
                    self.shared,
                    task,
                    slice::from_raw_parts_mut(self.totals(sum, number), sum.len),
                )
            };
        }
    }

    /// Follows a change in the shape of the tile.
    fn reshape(&mut self) {
        let (Shared { plan, sums, .. }, tile) = (self.shared, self.tile);
        self.arrays.fill(ptr::null_mut());
        self.at_edge = tile != plan.tile;
        if !self.at_edge || self.edge.replace(tile) == Some(tile) {
            return;
        }
        self.edge_nests.clear();
        for (position, port) in plan.ports.iter().enumerate() {
            let nest = port
                .is_transferred()
                .then(|| port.transfer_nest(&plan.walk, position, &tile));
            self.edge_nests.push(nest.unwrap_or_default());
        }
        for sum in &sums.outputs {
            self.edge_nests[sum.port] = sum.nest(&plan.ports[sum.port], &tile);
        }
    }

    unsafe fn run_tile(&mut self, position: &[usize]) {
        let (Shared { plan, operands, .. }, tile) = (self.shared, &self.tile);
        let (ports, arrays, streams) = (&*plan.ports, &mut *self.arrays, &mut *self.streams);
        let nest = |number: usize| {
            if self.at_edge {
                &self.edge_nests[number]
            } else {
                &ports[number].nest
            }
        };
        for (number, (port, stream)) in ports.iter().zip(&mut *streams).enumerate() {
            if port.access == Access::Absent {
                continue;
            }
            stream.ptr = self.arena.wrapping_add(port.offset);
            if port.access == Access::Summed || port.role == Role::Scratch {
                continue;
            }
            let array = at(
                operands.addresses[number],
                plan.walk.offset(position, number),
                port.stored.size(),
            );
            if port.access == Access::Direct {
                stream.ptr = array;
            } else if port.load && (arrays[number] != array || port.role != Role::In) {
                // SAFETY: the nest is for a tile of this shape, which is inside the array.
                unsafe {
                    nest(number).transfer(
                        operands.level,
                        Direction::Load,
                        port.loading(),
                        array,
                        stream.ptr,
                    )
                };
            }
            arrays[number] = array;
        }

        let (body, count) = (plan.body(operands.level), tile.count());
        let indices = self.arena.wrapping_add(plan.indices).cast::<u64>();
        let mut line = Line {
            shared: self.shared,
            first: plan.walk.index(position),
            lowest: &self.lowest,
        };
        let memo = |offset: &Option<usize>| HoistBuffer {
            ptr: offset.map_or(ptr::null_mut(), |offset| self.arena.wrapping_add(offset)),
            is_filled: false,
        };
        let mut memos = SmallVec::<[_; 8]>::new();
        plan.memos
            .iter()
            .for_each(|offset| memos.push(memo(offset)));
        for number in 0..tile.lines() {
            if number != 0 {
                memos
                    .iter_mut()
                    .for_each(|memo| memo.is_filled = !memo.ptr.is_null());
                line.first += plan.walk.index_stride(tile.flat);
                for (stream, port) in streams.iter_mut().zip(ports) {
                    stream.ptr = stream.ptr.wrapping_offset(port.line);
                }
            }
            if plan.prefetches {
                large::prefetch_next_line(plan, streams, count);
                if !self.at_edge {
                    large::prefetch_next_tile(plan, position, arrays, number);
                }
            }
            let mut run = |streams: &[FrameView<'_>], count| {
                let frame = Frame {
                    count,
                    views: streams,
                    dims: &plan.bound.dims,
                    seed: operands.seed,
                    indices,
                    hoist_buffers: &memos,
                    rows_per_group: plan.together,
                    prefetch_distances: &plan.leads,
                    launcher: &line,
                };
                // SAFETY: each stream has the layout that the mode asks, a random kernel's indices
                // and the memos have room in the arena, and the machine has the level.
                unsafe {
                    if plan.program.random {
                        line.write_indices(indices, count);
                    }
                    match plan.mode {
                        Mode::Plain => plain::run(plan, &frame, &line, &mut self.panicked),
                        _ => body(&frame),
                    }
                }
            };
            if plan.mode == Mode::Across && plan.bound.dims.is_empty() && memos.is_empty() {
                aligned::split(plan.program, streams, count, run);
            } else {
                run(streams, count);
            }
            for (position, port) in ports.iter().enumerate().filter(|(_, port)| port.streamed) {
                let offset = number as isize * plan.walk.stride(tile.flat, position);
                let (array, nest) = (
                    at(arrays[position], offset, port.stored.size()),
                    nest(position),
                );
                // SAFETY: the nest is for one line of this tile; and `run` holds a fence.
                unsafe {
                    nest.stream(operands.level, port.storing(), array, streams[position].ptr)
                };
            }
        }

        for (number, port) in ports.iter().enumerate() {
            if port.access == Access::Staged && port.store && !port.streamed {
                let tile = self.arena.wrapping_add(port.offset);
                // SAFETY: as for the load.
                unsafe {
                    nest(number).transfer(
                        operands.level,
                        Direction::Store,
                        port.storing(),
                        arrays[number],
                        tile,
                    )
                };
            }
        }
    }

    /// Combines the tile that the body has just written into `totals`.
    unsafe fn combine(&self, sum: &Sum, totals: *mut u64) {
        let (port, level) = (
            &self.shared.plan.ports[sum.port],
            self.shared.operands.level,
        );
        let nest = if self.at_edge {
            &self.edge_nests[sum.port]
        } else {
            &port.nest
        };
        let dtype = total_type(port.dtype);
        // SAFETY: the nest is for this tile and these accumulators. A narrow tile has room after it for a wide one.
        unsafe {
            let mut tile = self.arena.add(port.offset);
            if dtype != port.dtype {
                let wide = tile.add(port.span * dtype.size());
                Conversion::new(port.dtype, dtype).line(level, wide, tile, port.span);
                tile = wide;
            }
            let (a, b) = nest.plane();
            nest.planes(|in_totals, in_tile| {
                sum.fold.plane(
                    level,
                    totals.offset(in_totals),
                    at(tile, in_tile, dtype.size()),
                    a,
                    b,
                )
            });
        }
    }
}
