//! Runs tasks on one thread: each task tile by tile, and each tile line by line.

mod lines;

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use smallvec::SmallVec;

use super::Job;
use super::partials::store;
use super::region::Region;
use super::threads::Claims;
use crate::abi::{Body, DType, FrameView};
use crate::cpu::plan::{Access, Mode, OperandPlan, Partials, PartialsLocation, Tile, copy_loops};
use crate::cpu::transfer::{Conversion, CopyLoops, Fence};
use crate::shape::{List, PerOperand, ToList};

pub(super) struct Worker<'w> {
    job: &'w Job<'w>,
    arena: Region,
    body: Body,
    /// The shape of the current tile.
    tile: Tile,
    /// Whether that is cut short by the end of the task, and so needs `edge_loops`.
    at_edge: bool,
    /// The last such shape, and each operand's copy loops for it.
    edge: Option<Tile>,
    edge_loops: PerOperand<CopyLoops>,
    /// For each operand, where the current tile starts in its array.
    arrays: PerOperand<Region>,
    views: PerOperand<FrameView<'w>>,
    /// It is there if any output is stored past the caches.
    fence: Option<Fence>,
}

impl<'w> Worker<'w> {
    #[inline]
    pub(super) fn new(job: &'w Job<'w>, arena: Region) -> Self {
        let plan = job.plan;
        Self {
            job,
            arena,
            body: plan.body(job.level),
            tile: plan.tile,
            at_edge: false,
            edge: None,
            edge_loops: PerOperand::new(),
            arrays: PerOperand::new(),
            views: PerOperand::new(),
            fence: None,
        }
    }

    /// Runs the tasks that it claims.
    ///
    /// # Safety
    /// The job's arrays are those of a call that has its plan. The tasks and the arena are this
    /// thread's own, and the arena is as large as the plan asks.
    pub(super) unsafe fn run(&mut self, claims: &mut Claims<'_>) {
        let Job { plan, grid, .. } = *self.job;
        for operand in &plan.operands {
            self.arrays.push(Region::NULL);
            self.views.push(operand.view());
            if operand.is_zeroed {
                let tile = self.arena.part(&operand.tile).slice(operand.tile.len());
                // SAFETY: the tile is part of this thread's arena.
                unsafe { &mut *tile }.fill(MaybeUninit::new(0u8));
            }
            if operand.access == Access::NonTemporal {
                self.fence.get_or_insert_with(|| Fence);
            }
        }
        for coordinate in &plan.coordinates {
            self.views[coordinate.operand].step = (coordinate.axis == Some(0)).into();
        }
        for &(position, copy) in self.job.lazy_copies {
            self.views[position].lazy = ptr::from_ref(copy).cast();
        }
        for Range { mut start, end } in claims {
            while start < end {
                // Tasks with partials cannot be joined, since each has its own.
                let most = if plan.partials.is_empty() {
                    end - start
                } else {
                    1
                };
                let count = grid.adjacent(start).min(most);
                // SAFETY: this thread has claimed these tasks.
                unsafe { self.run_task(start, &grid.task(&plan.space, start, count)) };
                start += count;
            }
        }
    }

    /// # Safety
    /// As for [`Self::run`], and `task` starts with task `number` of the job's grid.
    unsafe fn run_task(&mut self, number: usize, task: &[Range<usize>]) {
        let (job, plan, arena) = (self.job, self.job.plan, self.arena);
        let accumulators = |partials: &Partials| job.accumulators(partials, number, arena);
        // For each summed output: how many tiles the body has added up, and the accumulators that they are for.
        let mut pending = SmallVec::<[_; 6]>::new();
        for partials in &plan.partials {
            let identity = MaybeUninit::new(job.reducer(partials).identity());
            // SAFETY: these accumulators are the task's own.
            unsafe { &mut *accumulators(partials).slice(partials.len) }.fill(identity);
            pending.push((0, Region::NULL));
        }
        let mut corner: List<_> = task.iter().map(|range| range.start).to_list();
        let (corner, lines) = (&mut *corner, plan.tile.collapsed_axes);
        let step = |axis: usize| match plan.unbounded_tile {
            true if axis <= lines => task[axis].len(),
            _ => plan.tile.extent(axis),
        };
        loop {
            let mut tile = self.tile;
            for axis in [lines - 1, lines] {
                tile.extents[axis] = step(axis).min(task[axis].end - corner[axis]);
            }
            for (partials, (tiles, target)) in plan.partials.iter().zip(&mut pending) {
                let axes = corner.iter().zip(task).zip(&partials.strides);
                let offsets =
                    axes.map(|((at, range), stride)| (at - range.start) as isize * stride);
                let next = accumulators(partials).offset(offsets.sum(), size_of::<u64>());
                let is_done =
                    tile != self.tile || next != *target || *tiles == partials.tiles_per_combine;
                if *tiles != 0 && is_done {
                    // SAFETY: the previous tile is written, and `target` was found for it.
                    unsafe {
                        job.combine(
                            partials,
                            self.loops(partials.operand),
                            arena,
                            *target,
                            Some(corner),
                        )
                    };
                    *tiles = 0;
                }
                if partials.is_one_row && *tiles == 0 {
                    // SAFETY: the arena is this thread's, and what the tile held has been combined.
                    unsafe { self.clear_tile(partials) };
                }
                self.views[partials.operand].adds = *tiles != 0 || partials.is_one_row;
                (*tiles, *target) = (*tiles + 1, next);
            }
            self.reshape(tile);
            // SAFETY: the tile at this corner is part of the task.
            unsafe { self.run_tile(corner) };

            let has_room = |&axis: &usize| corner[axis] + step(axis) < task[axis].end;
            let Some(next) = (lines - 1..task.len()).find(has_room) else {
                break;
            };
            (lines - 1..next).for_each(|axis| corner[axis] = task[axis].start);
            corner[next] += step(next);
        }
        for (partials, (_, target)) in plan.partials.iter().zip(pending) {
            // SAFETY: the last tile is written, and `target` was found for it. Partials are in a
            // thread's arena only if no other task has their part of the output.
            unsafe {
                job.combine(partials, self.loops(partials.operand), arena, target, None);
                if let PartialsLocation::Thread(_) = partials.location {
                    job.store_results(partials, task, accumulators(partials));
                }
            }
        }
    }

    /// Fills a summed output's tile with -0, which keeps the sign of any sum.
    ///
    /// # Safety
    /// The arena is this thread's, and the tile holds `f32`s or `f64`s.
    unsafe fn clear_tile(&self, partials: &Partials) {
        let operand = &self.job.plan.operands[partials.operand];
        let (tile, len) = (
            self.arena.part(&operand.tile),
            operand.tile.len() / operand.dtype.size(),
        );
        // SAFETY: the tile has that many scalars, and nothing else uses it.
        unsafe {
            match operand.dtype {
                DType::F32 => (*tile.slice(len)).fill(MaybeUninit::new(-0f32)),
                _ => (*tile.slice(len)).fill(MaybeUninit::new(-0f64)),
            }
        }
    }

    /// Makes this the shape of the current tile.
    fn reshape(&mut self, tile: Tile) {
        let plan = self.job.plan;
        if std::mem::replace(&mut self.tile, tile) == tile || plan.unbounded_tile {
            return;
        }
        // A tile of another shape must be loaded again, even from the same place.
        self.arrays.fill(Region::NULL);
        self.at_edge = tile != plan.tile;
        if self.at_edge && self.edge.replace(tile) != Some(tile) {
            self.edge_loops.clear();
            let loops = copy_loops(&plan.space, &plan.operands, &plan.partials, &tile);
            self.edge_loops.extend(loops);
        }
    }

    /// An operand's copy loops for the current tile.
    fn loops(&self, position: usize) -> &CopyLoops {
        match self.at_edge {
            true => &self.edge_loops[position],
            false => &self.job.plan.loops[position],
        }
    }

    /// Loads the tile that starts at `corner`, runs the body on each line, and stores the tile.
    ///
    /// # Safety
    /// As for [`Self::run`], and the current tile at that corner is inside one of this thread's tasks.
    unsafe fn run_tile(&mut self, corner: &[usize]) {
        let (job, plan, arena) = (self.job, self.job.plan, self.arena);
        for (position, operand) in plan.operands.iter().enumerate() {
            // SAFETY: the tile is inside the task, and so inside the array.
            self.views[position].ptr = unsafe { self.load(position, operand, corner) };
        }
        // SAFETY: the views are at the first line of the tile, whose inputs are loaded.
        unsafe { self.run_lines(corner) };
        for (position, operand) in plan.operands.iter().enumerate() {
            if let (Access::Staged, Some(conversion)) = (operand.access, operand.store) {
                let (array, tile) = (self.arrays[position], arena.part(&operand.tile));
                // SAFETY: the loops are for a tile of this shape, which is inside the task.
                unsafe { store(job.level, self.loops(position), conversion, array, tile) };
            }
        }
    }

    /// Gives the address at which the body finds an operand's first line, after loading its tile if need be.
    ///
    /// # Safety
    /// As for [`Self::run_tile`].
    #[inline]
    unsafe fn load(&mut self, position: usize, operand: &OperandPlan, corner: &[usize]) -> *mut u8 {
        let (job, plan, size) = (self.job, self.job.plan, operand.dtype.size());
        let mut region = self.arena.part(&operand.tile);
        if operand.access == Access::Absent {
            return ptr::null_mut();
        } else if operand.access == Access::Index {
            return region.slice::<u8>(operand.tile.len()).cast();
        } else if !matches!(operand.access, Access::Scratch | Access::Summed) {
            let offset = plan.space.offset(corner.iter().copied(), position);
            let array = job.arrays[position].offset(offset, operand.stored.size());
            // The tile of a broadcast input may still hold this part of the array.
            let is_loaded = self.arrays[position] == array && operand.store.is_none();
            self.arrays[position] = array;
            if !operand.access.has_tile() {
                region = array;
            } else if operand.loads && !is_loaded {
                let (loops, widen) = (
                    self.loops(position),
                    Conversion::new(operand.stored, operand.dtype),
                );
                let from = array.checked(operand.stored.size(), || loops.in_array());
                // SAFETY: the loops are for a tile of this shape, which is inside the array and fits the arena.
                unsafe {
                    loops.load(
                        job.level,
                        widen,
                        from,
                        region.checked(size, || loops.in_tile()),
                    )
                };
            }
        }
        let count = match (operand.access, plan.mode) {
            (Access::Scratch, Mode::Along) => plan.rows_per_group,
            _ => self.tile.count(),
        };
        region.checked(size, || operand.viewed_axes(&self.tile, count))
    }
}
