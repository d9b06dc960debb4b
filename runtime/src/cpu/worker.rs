//! Runs tasks on one thread, tile by tile.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::{ptr, slice};

use smallvec::SmallVec;

use super::grid::Grid;
use super::plan::{Mode, Plan, Tile};
use super::port::Access;
use super::sums::{Home, Sum, Sums, total_type};
use super::threads::Threads;
use super::transfer::{Conversion, Direction, Nest, at};
use super::{THREADED_WORK, plain};
use crate::abi::{Frame, Host, Kernel, Role, Stream};
use crate::error::Error;
use crate::shape::List;
use crate::simd::per_level;

/// What the threads of one call share.
pub(super) struct Shared<'p> {
    pub(super) plan: &'p Plan<'p>,
    pub(super) grid: &'p Grid,
    pub(super) sums: &'p Sums,
    /// The accumulators that outlive their tasks.
    pub(super) kept: *mut u64,
    /// The threads that a body may use for one row.
    pub(super) spare: Threads<'p>,
}

// SAFETY: each task has its own part of `kept`.
unsafe impl Sync for Shared<'_> {}

/// The failure with the lowest index so far.
pub(super) struct Lowest {
    index: AtomicUsize,
    code: AtomicU32,
}

impl Lowest {
    pub(super) fn new() -> Self {
        Self {
            index: AtomicUsize::new(usize::MAX),
            code: AtomicU32::new(0),
        }
    }

    /// Threads race here only over one row, when a body spreads it.
    pub(super) fn report(&self, index: usize, code: u32) {
        if index < self.index.load(Relaxed) {
            self.index.store(index, Relaxed);
            self.code.store(code, Relaxed);
        }
    }

    #[inline]
    pub(super) fn into_result(self, program: &Kernel) -> Result<(), Error> {
        match self.code.into_inner() {
            0 => Ok(()),
            code => Err(Error::failed(program, code, self.index.into_inner())),
        }
    }
}

/// One line of a tile, as the host of the body that works on it.
pub(super) struct Line<'w> {
    shared: &'w Shared<'w>,
    /// The row-major index of its first element.
    first: usize,
    lowest: &'w Lowest,
}

impl Line<'_> {
    /// The row-major index of an element of the line.
    pub(super) fn index(&self, mut position: usize) -> usize {
        let Plan { tile, walk, .. } = self.shared.plan;
        let mut index = self.first;
        for axis in 0..tile.flat - 1 {
            index += position % tile.extents[axis] * walk.index_stride(axis);
            position /= tile.extents[axis];
        }
        index + position * walk.index_stride(tile.flat - 1)
    }

    /// Writes the index of each element.
    fn write_indices(&self, indices: *mut u64, count: usize) {
        static SEQUENCE: [unsafe fn(*mut u64, usize, u64, u64); 3] = per_level!(
            [x1, x1, x1] fn(to: *mut u64, len: usize, first: u64, step: u64) {
                let mut index = first;
                for i in 0..len {
                    *to.add(i) = index;
                    index = index.wrapping_add(step);
                }
            }
        );
        let plan = self.shared.plan;
        let (run, step) = (plan.tile.extents[0], plan.walk.index_stride(0) as u64);
        for start in (0..count).step_by(run) {
            // SAFETY: the plan has reserved room for the indices of a whole line.
            unsafe {
                SEQUENCE[plan.level as usize](
                    indices.add(start),
                    run.min(count - start),
                    self.index(start) as u64,
                    step,
                )
            };
        }
    }
}

impl Host for Line<'_> {
    fn fail(&self, position: usize, code: u32) {
        self.lowest.report(self.index(position), code);
    }

    fn spread(&self, tasks: usize, work: u64, task: &(dyn Fn(usize) + Sync)) {
        let spare = self.shared.spare;
        let threads = if work < THREADED_WORK {
            1
        } else {
            spare.count()
        };
        // Neighbours are claimed together, since a task may be well under a microsecond.
        let batch = tasks.div_ceil(threads * super::TASKS_PER_THREAD).max(1);
        spare.share(threads, tasks.div_ceil(batch), &|batches| {
            batches
                .flat_map(|first| first * batch..tasks.min((first + 1) * batch))
                .for_each(task);
        });
    }
}

/// What a worker knows about one port.
#[derive(Clone)]
struct Slot {
    /// The loops over its tile.
    nest: Nest,
    /// The first element of the tile in the caller's array.
    array: *mut u8,
}

pub(super) struct Worker<'w> {
    shared: &'w Shared<'w>,
    arena: *mut u8,
    /// The shape that the nests are for.
    tile: Tile,
    slots: SmallVec<[Slot; 12]>,
    streams: SmallVec<[Stream; 12]>,
    lowest: Lowest,
    /// The panic of the plain function with the lowest index so far.
    panicked: Option<plain::Panic>,
}

impl<'w> Worker<'w> {
    /// # Safety
    /// `arena` is this worker's own, and as large as the plan asks. The plan's arrays outlive the worker.
    pub(super) unsafe fn new(shared: &'w Shared<'w>, arena: *mut u8) -> Self {
        let plan = shared.plan;
        // A body that fails leaves holes in its tiles, and a narrow tile is widened with its padding.
        let is_read_whole = |port: &&super::port::Port| match port.access {
            Access::Staged => plan.can_fail() && port.role == Role::Out && !port.load,
            Access::Summed => plan.can_fail() || total_type(port.dtype) != port.dtype,
            _ => false,
        };
        for port in plan.ports.iter().filter(is_read_whole) {
            // SAFETY: the tile is inside the arena.
            unsafe {
                arena
                    .add(port.offset)
                    .write_bytes(0, port.span * port.dtype.size())
            };
        }
        Self {
            shared,
            arena,
            tile: Tile {
                flat: 0,
                ..plan.tile
            },
            slots: SmallVec::new(),
            streams: SmallVec::new(),
            lowest: Lowest::new(),
            panicked: None,
        }
    }

    /// Does the tasks, and gives the failure with the lowest index.
    ///
    /// # Safety
    /// No other worker does any of these tasks.
    pub(super) unsafe fn run(
        &mut self,
        tasks: &mut dyn Iterator<Item = usize>,
    ) -> Result<(), Error> {
        let program = self.shared.plan.program;
        self.streams
            .extend(self.shared.plan.ports.iter().map(|port| port.stream));
        for task in tasks {
            // SAFETY: the task is this worker's.
            unsafe { self.task(task) };
        }
        match self.panicked.take() {
            Some(panic) => Err(panic.into_error(program)),
            None => std::mem::replace(&mut self.lowest, Lowest::new()).into_result(program),
        }
    }

    fn totals(&self, sum: &Sum, task: usize) -> *mut u64 {
        match sum.home {
            Home::Arena(offset) => self.arena.wrapping_add(offset).cast(),
            Home::Kept(first) => self.shared.kept.wrapping_add(first + task * sum.len),
        }
    }

    unsafe fn task(&mut self, number: usize) {
        let Shared {
            plan, grid, sums, ..
        } = *self.shared;
        let task = grid.task(plan, number);
        for sum in &sums.outputs {
            let totals = self
                .totals(sum, number)
                .cast::<std::mem::MaybeUninit<u64>>();
            // SAFETY: these accumulators are the task's own.
            unsafe { slice::from_raw_parts_mut(totals, sum.len) }
                .fill(std::mem::MaybeUninit::new(sum.fold.identity()));
        }
        let mut position = List::from_slice(&task.start);
        let position = &mut *position;
        'tiles: loop {
            let mut tile = plan.tile;
            for axis in [tile.flat - 1, tile.flat] {
                tile.extents[axis] = tile.extents[axis].min(task.end[axis] - position[axis]);
            }
            if tile != self.tile {
                self.reshape(tile);
            }
            // SAFETY: the tile is part of the task.
            unsafe { self.run_tile(position) };
            for sum in &sums.outputs {
                let steps = position
                    .iter()
                    .zip(&task.start)
                    .map(|(at, start)| (at - start) as isize);
                let offset: isize = steps
                    .zip(&sum.strides)
                    .map(|(steps, stride)| steps * stride)
                    .sum();
                // SAFETY: the offset is that of the tile among the task's accumulators.
                unsafe { self.combine(sum, self.totals(sum, number).offset(offset)) };
            }
            for (axis, at) in position.iter_mut().enumerate().skip(tile.flat - 1) {
                *at += plan.tile.extent(axis);
                if *at < task.end[axis] {
                    continue 'tiles;
                }
                *at = task.start[axis];
            }
            break;
        }
        for sum in sums
            .outputs
            .iter()
            .filter(|sum| matches!(sum.home, Home::Arena(_)))
        {
            // SAFETY: the accumulators are filled, and no other task has that part of the output.
            unsafe {
                sum.finish(
                    plan,
                    &task,
                    slice::from_raw_parts_mut(self.totals(sum, number), sum.len),
                )
            };
        }
    }

    fn reshape(&mut self, tile: Tile) {
        let Shared { plan, sums, .. } = *self.shared;
        self.tile = tile;
        self.slots.clear();
        for (position, port) in plan.ports.iter().enumerate() {
            let nest = if port.access == Access::Staged && port.is_array() {
                let axes = port.tile_axes(&tile, |axis| plan.walk.stride(axis, position));
                Nest::for_moving(axes.chain(port.cells.iter().copied()))
            } else {
                Nest::default()
            };
            self.slots.push(Slot {
                nest,
                array: ptr::null_mut(),
            });
        }
        for sum in &sums.outputs {
            self.slots[sum.port].nest = sum.nest(&plan.ports[sum.port], &tile);
        }
    }

    unsafe fn run_tile(&mut self, position: &[usize]) {
        let (plan, tile) = (self.shared.plan, self.tile);
        let (ports, slots, streams) = (&*plan.ports, &mut *self.slots, &mut *self.streams);
        for (number, ((port, slot), stream)) in
            ports.iter().zip(&mut *slots).zip(&mut *streams).enumerate()
        {
            if port.access == Access::Absent {
                continue;
            }
            stream.ptr = self.arena.wrapping_add(port.offset);
            if port.access == Access::Summed || port.role == Role::Scratch {
                continue;
            }
            let array = at(
                port.address,
                plan.walk.offset(position, number),
                port.stored.size(),
            );
            if port.access == Access::Direct {
                stream.ptr = array;
            } else if port.load && (slot.array != array || port.role != Role::In) {
                // SAFETY: the nest is for a tile of this shape, which is inside the array.
                unsafe {
                    slot.nest.transfer(
                        plan.level,
                        Direction::Load,
                        port.loading(),
                        array,
                        stream.ptr,
                    )
                };
            }
            slot.array = array;
        }

        let (body, count) = (plan.body(), tile.count());
        let indices = self.arena.wrapping_add(plan.indices).cast::<u64>();
        let mut line = Line {
            shared: self.shared,
            first: plan.walk.index(position),
            lowest: &self.lowest,
        };
        for _ in 0..tile.lines() {
            if plan.program.random {
                line.write_indices(indices, count);
            }
            let frame = Frame {
                count,
                streams,
                dims: &plan.bound.dims,
                seed: plan.seed,
                indices,
                host: &line,
            };
            // SAFETY: each stream has the layout that the mode asks, and the machine has the level.
            unsafe {
                match plan.mode {
                    Mode::Plain => plain::run(plan, &frame, &line, &mut self.panicked),
                    _ => body(&frame),
                }
            }
            line.first += plan.walk.index_stride(tile.flat);
            for (stream, port) in streams.iter_mut().zip(ports) {
                stream.ptr = stream.ptr.wrapping_offset(port.line);
            }
        }

        for (port, slot) in ports
            .iter()
            .zip(slots)
            .filter(|(port, _)| port.access == Access::Staged && port.store)
        {
            // SAFETY: as for the load.
            unsafe {
                slot.nest.transfer(
                    plan.level,
                    Direction::Store,
                    port.storing(),
                    slot.array,
                    self.arena.add(port.offset),
                )
            };
        }
    }

    /// Combines the tile that the body has just written into `totals`.
    unsafe fn combine(&self, sum: &Sum, totals: *mut u64) {
        let plan = self.shared.plan;
        let (port, nest) = (&plan.ports[sum.port], &self.slots[sum.port].nest);
        let dtype = total_type(port.dtype);
        // SAFETY: the nest is for this tile and these accumulators. A narrow tile has room after it for a wide one.
        unsafe {
            let mut tile = self.arena.add(port.offset);
            if dtype != port.dtype {
                let wide = tile.add(port.span * dtype.size());
                Conversion::new(port.dtype, dtype).line(plan.level, wide, tile, port.span);
                tile = wide;
            }
            let (a, b) = nest.plane();
            nest.planes(|in_totals, in_tile| {
                sum.fold.plane(
                    plan.level,
                    totals.offset(in_totals),
                    at(tile, in_tile, dtype.size()),
                    a,
                    b,
                )
            });
        }
    }
}
