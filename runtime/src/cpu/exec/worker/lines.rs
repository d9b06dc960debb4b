//! Calls the body on each line of a tile.

use std::ops::Range;
use std::ptr;

use smallvec::SmallVec;

use super::Worker;
use crate::abi::{Frame, FrameView, HoistBuffer};
use crate::cpu::exec::body::{Line, invoke};
use crate::cpu::exec::keyed::KeyedPart;
use crate::cpu::exec::{plain, prefetch};
use crate::cpu::plan::{Access, Mode, Plan};
use crate::cpu::transfer::at;
use crate::simd::per_level;

/// Writes `len` numbers that rise from `first` by `step`.
static SEQUENCE: [unsafe fn(*mut u64, usize, u64, u64); 3] = per_level!([x1, x1, x1] fn(to: *mut u64, len: usize, first: u64, step: u64) {
    let mut index = first;
    for i in 0..len {
        *to.add(i) = index;
        index = index.wrapping_add(step);
    }
});

/// Moves the views and the coordinates on to the next line of a tile.
///
/// # Safety
/// The views are those of a line of the plan.
#[inline(always)]
unsafe fn next_line(plan: &Plan, views: &mut [FrameView<'_>]) {
    for (view, operand) in views.iter_mut().zip(&plan.operands) {
        view.ptr = view.ptr.wrapping_offset(operand.line_pitch);
    }
    for coordinate in plan.coordinates.iter().filter(|it| it.axis == Some(1)) {
        // SAFETY: an index has its coordinates in this thread's arena.
        unsafe {
            *views[coordinate.operand]
                .ptr
                .cast::<usize>()
                .add(coordinate.component) += 1
        };
    }
}

impl Worker<'_> {
    /// Runs the body on each line of the current tile, which starts at `corner`.
    ///
    /// # Safety
    /// As for [`Self::run_tile`]. The views are at the first line, and the inputs are loaded.
    #[inline]
    pub(super) unsafe fn run_lines(&mut self, corner: &[usize]) {
        let (job, plan, arena) = (self.job, self.job.plan, self.arena);
        for coordinate in &plan.coordinates {
            let (coordinates, along) = (
                self.views[coordinate.operand].ptr.cast::<usize>(),
                coordinate.axis.map_or(0, |axis| corner[axis]),
            );
            // SAFETY: an index has room for its coordinates in this thread's arena.
            unsafe { *coordinates.add(coordinate.component) = coordinate.start + along };
        }
        let mut line = Line {
            plan: Some(plan),
            first: plan.space.index(corner),
            threads: job.nested_threads,
            ..Line::whole(plan.program, job.failure)
        };
        let (count, index_stride) = (
            self.tile.count(),
            plan.space.index_stride(self.tile.collapsed_axes),
        );
        let has_extras = plan.program.random
            || plan.prefetches_tiles
            || plan.mode == Mode::Plain
            || self.fence.is_some()
            || !plan.hoist_buffers.is_empty();
        if let Some(part) = job.part {
            // SAFETY: the views are at the first line, and a plan that has a key has no extras.
            return unsafe { self.run_keyed(part, line) };
        }
        // Lines may be short, so the usual loop does no more between them than it must.
        if !has_extras {
            let (views, dims, prefetch_distances) = (
                &mut *self.views,
                &*plan.bound.dims,
                &*plan.prefetch_distances,
            );
            for _ in 0..self.tile.lines() {
                let frame = Frame {
                    dims,
                    rows_per_group: plan.rows_per_group,
                    prefetch_distances,
                    ..Frame::new(count, views, &line)
                };
                // SAFETY: the plan gave each view the layout that this body needs, and they are at a line of the tile.
                unsafe {
                    invoke(plan.program, self.body, &frame);
                    next_line(plan, views);
                }
                line.first += index_stride;
            }
            return;
        }
        let mut hoisted = SmallVec::<[_; 8]>::new();
        for bytes in &plan.hoist_buffers {
            let buffer = |bytes: &Range<usize>| arena.part(bytes).slice::<u8>(bytes.len()).cast();
            let ptr = bytes.as_ref().map_or(ptr::null_mut(), buffer);
            hoisted.push(HoistBuffer {
                ptr,
                is_filled: false,
            });
        }
        for number in 0..self.tile.lines() {
            if plan.prefetches_tiles {
                prefetch::next_line(plan, &self.views, count);
                if !self.at_edge {
                    prefetch::next_tile(plan, corner, &self.arrays, number);
                }
            }
            // SAFETY: the views are at this line of the tile, which the body writes before it is stored.
            unsafe {
                self.run_line(&line, count, &hoisted);
                if self.fence.is_some() {
                    self.store_non_temporal(number);
                }
                next_line(plan, &mut self.views);
            }
            (hoisted.iter_mut()).for_each(|buffer| buffer.is_filled = !buffer.ptr.is_null());
            line.first += index_stride;
        }
    }

    /// Runs, one at a time, the rows of the current tile that are in `part`.
    ///
    /// # Safety
    /// As for [`Self::run_lines`], where `line` is the tile's first, and the plan has the part's key.
    #[inline(never)]
    unsafe fn run_keyed(&mut self, part: KeyedPart, mut line: Line<'_>) {
        let plan = self.job.plan;
        let mut views = self.views.clone();
        for _ in 0..self.tile.lines() {
            // SAFETY: each row is one of this line's.
            let with_key = |row| Some((row, unsafe { part.key_of(&self.views, row) }?));
            for (row, key) in (0..self.tile.count()).filter_map(with_key) {
                for ((view, first), operand) in
                    views.iter_mut().zip(&self.views).zip(&plan.operands)
                {
                    // Each row starts anew in the same scratch.
                    let step = if operand.access == Access::Scratch {
                        0
                    } else {
                        first.step
                    };
                    view.ptr = at(first.ptr, row as isize * step, first.stored.size());
                }
                // A row whose key has no slice fails before it writes.
                for slices in self.job.slices {
                    // SAFETY: the key is in this thread's part.
                    if let Some(copy) = unsafe { slices.get(key) } {
                        views[slices.output.operand].ptr = copy;
                    }
                }
                let own = Line {
                    first: line.index(row),
                    ..line
                };
                let frame = Frame {
                    dims: &plan.bound.dims,
                    ..Frame::new(1, &views, &own)
                };
                // SAFETY: the views are at that row, and no other thread has a row with its key.
                unsafe { invoke(plan.program, self.body, &frame) };
            }
            // SAFETY: the views are those of a line.
            unsafe { next_line(plan, &mut self.views) };
            line.first += plan.space.index_stride(self.tile.collapsed_axes);
        }
    }

    /// Stores line `number` of the current tile past the caches, for each output that is stored so.
    ///
    /// # Safety
    /// As for [`Self::run_tile`], and the body has written that line.
    unsafe fn store_non_temporal(&self, number: usize) {
        let (job, plan, arena) = (self.job, self.job.plan, self.arena);
        for (position, operand) in plan.operands.iter().enumerate() {
            if operand.access == Access::NonTemporal {
                let (loops, size) = (self.loops(position), operand.dtype.size());
                let pitch = plan.space.stride(self.tile.collapsed_axes, position);
                let array = self.arrays[position].offset(number as isize * pitch, size);
                let array = array.checked(size, || loops.in_array());
                let from = arena.part(&operand.tile).checked(size, || loops.in_tile());
                // SAFETY: the loops are for one line of this tile, and the worker holds a fence.
                unsafe { loops.store_non_temporal(job.level, operand.dtype, array, from) };
            }
        }
    }

    /// # Safety
    /// The views are those of `line`, which is one of the current tile's and has `count` elements.
    #[inline]
    unsafe fn run_line(&self, line: &Line<'_>, count: usize, hoist_buffers: &[HoistBuffer]) {
        let (job, plan) = (self.job, self.job.plan);
        let indices = self.arena.part(&plan.indices);
        let indices = indices.slice::<u64>(if plan.program.random { count } else { 0 });
        let mut start = 0;
        while start < indices.len() {
            let (len, step) = (
                plan.tile.extents[0].min(count - start),
                plan.space.index_stride(0),
            );
            let (to, first) = (indices.cast::<u64>().wrapping_add(start), line.index(start));
            // SAFETY: the run is part of the line, for whose indices the arena has room.
            unsafe { job.level.pick(&SEQUENCE)(to, len, first as u64, step as u64) };
            start += len;
        }
        let frame = Frame {
            dims: &plan.bound.dims,
            seed: job.seed,
            indices: indices.cast(),
            hoist_buffers,
            rows_per_group: plan.rows_per_group,
            prefetch_distances: &plan.prefetch_distances,
            ..Frame::new(count, &self.views, line)
        };
        // SAFETY: the plan gave each view the layout that this body needs, and room to the hoist buffers.
        unsafe {
            match plan.mode {
                Mode::Plain => plain::run(self.body, &frame, line),
                _ => invoke(plan.program, self.body, &frame),
            }
        }
    }
}
