//! Decides how a call runs on the CPU. [`Plan::new`] is a chain of pure functions.
//!
//! A plan depends on the types, shapes and strides of the arguments. It does not depend on their
//! addresses, the SIMD level or the threads, and so neither do the bits of a sum.

#![forbid(unsafe_code)]

mod access;
mod cost;
mod dense;
mod explain;
mod grid;
mod groups;
mod index;
mod info;
mod large;
mod nest;
mod operand;
mod partials;
mod reach;
mod scatter;
mod tile;

use std::ops::Range;

use smallvec::SmallVec;

pub(super) use self::access::Access;
pub(super) use self::dense::{MAX_DENSE_OPERANDS, admit};
pub(super) use self::grid::Grid;
pub(super) use self::groups::GROUP_TOTALS_BYTES;
use self::index::Coordinates;
pub(super) use self::large::PREFETCH_DISTANCE;
use self::nest::LoopNest;
pub(super) use self::nest::Mode;
pub(super) use self::operand::OperandPlan;
pub(super) use self::partials::{Partials, PartialsLocation};
pub(super) use self::scatter::{Scatter, SharedOutput, Slicing, StandIn};
pub(super) use self::tile::Tile;
use super::transfer::{CACHE_LINE, CopyLoops};
use crate::abi::{Body, HoistedGroup, Kernel, LoopKind, MAX_LANES};
use crate::call::{Call, HostMemory};
use crate::shape::{BoundCall, IterationSpace, PerOperand, ToList, Usage};
use crate::simd::Detected;

/// The least work that is worth waking a thread for, in the unit of `Kernel::cost`: some 40 microseconds.
pub(super) const THREADED_WORK: u64 = 1 << 22;
/// The least that is worth sharing with a thread that is still awake from an earlier call.
pub(super) const SHARED_WORK: u64 = 1 << 20;
/// About how much of that unit a thread does in a nanosecond.
pub(super) const WORK_PER_NANOSECOND: u64 = 100;
/// Enough that a thread which starts late, or is slow, holds no one up for long.
const TASKS_PER_THREAD: usize = 32;

/// What the back end asks of a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// The fastest code.
    Fast,
    /// Threads, small tiles, prefetching and non-temporal stores, even for little work. For tests.
    ForceAllPaths,
    /// The plain function.
    Reference,
}

/// All that is decided about a call before it runs.
pub(super) struct Plan {
    pub(super) program: &'static Kernel,
    pub(super) bound: BoundCall,
    pub(super) mode: Mode,
    pub(super) space: IterationSpace,
    /// The estimate for the whole call, in the unit of [`Kernel::cost`].
    pub(super) work: u64,
    /// The same, if the loops whose length depends on data are long.
    pub(super) most_work: u64,
    /// Whether it is too small for threads, and one call of the body on the arguments themselves does it all.
    pub(super) is_one_line: bool,
    pub(super) tile: Tile,
    /// Whether a tile may be as large as its task, since no working memory grows with it.
    pub(super) unbounded_tile: bool,
    pub(super) operands: PerOperand<OperandPlan>,
    /// The [`copy_loops`] of each operand, for a whole tile.
    pub(super) loops: PerOperand<CopyLoops>,
    /// The tasks of a call that has partials or shared outputs. Any other call has one, which is split among the threads at run time.
    pub(super) grid: Grid,
    /// One for each output that is combined over axes.
    pub(super) partials: SmallVec<[Partials; 6]>,
    pub(super) scatter: Scatter,
    /// Those of each `#[index]` parameter.
    pub(super) coordinates: Coordinates,
    /// As [`Frame::rows_per_group`](crate::abi::Frame::rows_per_group).
    pub(super) rows_per_group: usize,
    /// If the body walks the columns of a matrix: how many threads are left to the loops of one task.
    column_threads: Option<usize>,
    /// As [`Frame::prefetch_distances`](crate::abi::Frame::prefetch_distances).
    pub(super) prefetch_distances: PerOperand<isize>,
    /// Whether to prefetch the next line and tile, which the CPU cannot foresee in a large transposition.
    pub(super) prefetches_tiles: bool,
    /// The output whose offset in a cache line each arena takes on.
    pub(super) align_to_operand: Option<usize>,
    /// Where in an arena a random kernel's indices are.
    pub(super) indices: Range<usize>,
    /// Where in an arena the results of each [`HoistedGroup`] are, if the lines of a tile share them.
    /// Empty if they share none.
    pub(super) hoist_buffers: SmallVec<[Option<Range<usize>>; 8]>,
    /// The size of each thread's working memory.
    pub(super) arena: ArenaLayout,
    /// The size of the memory for the partials that outlive their tasks.
    pub(super) shared_arena: ArenaLayout,
}

impl Plan {
    /// Plans a call whose broadcast shape is not empty.
    #[inline(never)]
    pub(super) fn new(
        call: &Call<'_, '_, HostMemory>,
        bound: BoundCall,
        strategy: Strategy,
    ) -> Self {
        let mut nest = LoopNest::new(call, &bound, strategy);
        let (cached, align_to_operand) = access::choose(&nest);
        let accesses = match cached.contains(&Access::Shared) {
            true => cached.clone(),
            false => large::with_non_temporal_stores(&nest, &cached),
        };
        // The tile fixes the order of a sum, which must not depend on whether the machine has such stores.
        let tile = tile::choose(
            &nest,
            if nest.depends_on_order() {
                &cached
            } else {
                &accesses
            },
        );
        let coordinates = index::coordinates(call, &bound, &nest.space);
        let (grid, scatter) = match accesses.contains(&Access::Shared) {
            true => scatter::plan(&mut nest, &tile, &cached, &coordinates, &bound.dims),
            false => (
                partials::partition(&nest, &tile, partials::wanted_tasks(&nest)),
                Scatter::default(),
            ),
        };

        let (mut arena, mut shared_arena) = Default::default();
        // The long lists are filled in place, since moving one would copy kilobytes of spare room.
        let (mut operands, mut loops) = (PerOperand::new(), PerOperand::new());
        for (info, &access) in nest.operands.iter().zip(&accesses) {
            operands.push(OperandPlan::new(&nest, info, access, &tile, &mut arena));
        }
        let words = |count: usize| count * size_of::<u64>();
        let indices = arena.reserve(words(tile.count()) * usize::from(nest.program.random));
        let hoist_buffer = |group: &HoistedGroup| {
            let bytes = words(tile.count().next_multiple_of(MAX_LANES) * group.values);
            nest.is_line_invariant(group).then(|| arena.reserve(bytes))
        };
        let groups = nest.program.hoisted.iter().filter(|_| nest.hoists());
        let hoist_buffers = groups.map(hoist_buffer).to_list();
        let arenas = [&mut arena, &mut shared_arena];
        let partials = partials::lay_out(&nest, &operands, (&tile, &grid), arenas);
        copy_loops(&nest.space, &operands, &partials, &tile).for_each(|it| loops.push(it));

        let most_work = nest.cost.high.saturating_mul(nest.count as u64);
        let is_one_line = strategy == Strategy::Fast
            && most_work < SHARED_WORK
            && !nest.program.random
            && nest.space.lens[nest.collapsed_axes..]
                .iter()
                .all(|&len| len == 1)
            && (nest.operands.iter().zip(&accesses))
                .all(|(info, &access)| access == Access::Direct || info.usage == Usage::Absent);
        Self {
            is_one_line,
            program: nest.program,
            mode: nest.mode,
            work: nest.work(),
            most_work,
            unbounded_tile: tile::may_be_unbounded(&nest, &accesses, &tile),
            // Rows that take turns would add in another order than threads that split them by key.
            rows_per_group: if scatter.key.is_some() {
                1
            } else {
                groups::rows_per_group(&nest, &accesses)
            },
            column_threads: groups::threads_per_task(&nest, &accesses),
            prefetch_distances: large::prefetch_distances(&nest, &cached),
            prefetches_tiles: large::is_large(&nest) && tile::is_far_transposition(&nest),
            space: nest.space,
            bound,
            tile,
            operands,
            loops,
            grid,
            partials,
            scatter,
            coordinates,
            align_to_operand,
            indices,
            hoist_buffers,
            arena,
            shared_arena,
        }
    }

    /// The code to run.
    #[inline]
    pub(super) fn body(&self, level: Detected) -> Body {
        let body = match self.mode {
            Mode::Across => self
                .program
                .across
                .as_ref()
                .map(|bodies| level.pick(bodies)),
            Mode::Along => self.program.along.as_ref().map(|bodies| level.pick(bodies)),
            Mode::Plain => self.program.reference,
        };
        body.expect("a mode is chosen only if the kernel has its body")
    }

    /// The tasks for so many threads, unless they are those of `grid`, on which the results may depend.
    #[inline]
    pub(super) fn tasks_for(&self, threads: usize) -> Option<Grid> {
        let is_free = threads > 1 && self.partials.is_empty() && self.scatter.outputs.is_empty();
        let mut tasks = threads * TASKS_PER_THREAD;
        // Narrow strips of a matrix would each fetch the cache lines of their neighbours too.
        if let Some(within) = self.column_threads {
            let groups = self.bound.count / groups::COLUMNS_PER_GROUP;
            let matrices = self.space.lens[self.tile.collapsed_axes..].iter().product();
            tasks = groups.max(matrices).clamp(threads.div_ceil(within), tasks);
        }
        is_free.then(|| Grid::even(&self.space, &self.tile, tasks))
    }

    /// Whether the body has loops that it can share among threads.
    pub(super) fn spreads_loops(&self) -> bool {
        let mut loops = self.mode.loops(self.program).iter().skip(1);
        self.mode != Mode::Plain && loops.any(|it| !matches!(it.kind, LoopKind::Serial(_)))
    }

    /// The row-major index of an element of a line, less that of the line's first element.
    pub(super) fn index_in_line(&self, mut position: usize) -> usize {
        let (last, mut index) = (self.tile.collapsed_axes - 1, 0);
        for (axis, extent) in self.tile.extents[..last].iter().enumerate() {
            index += position % extent * self.space.index_stride(axis);
            position /= extent;
        }
        index + position * self.space.index_stride(last)
    }

    /// Whether any of its lists may be on the heap. A list of a type that is not tested here is
    /// no longer than one that is.
    pub(super) fn owns_memory(&self) -> bool {
        let BoundCall { shape, dims, .. } = &self.bound;
        (shape.spilled() || dims.spilled() || self.space.spilled())
            || (self.operands.spilled() || self.partials.spilled() || self.hoist_buffers.spilled())
            || self.operands.iter().any(|it| it.inner_axes.spilled())
            || self.scatter.spilled()
            || self.coordinates.spilled()
            || self.loops.iter().any(CopyLoops::spilled)
    }
}

/// For each operand, the loops that move a tile of this shape to or from its array or its partials.
pub(super) fn copy_loops(
    space: &IterationSpace,
    operands: &[OperandPlan],
    partials: &[Partials],
    tile: &Tile,
) -> impl Iterator<Item = CopyLoops> {
    operands.iter().enumerate().map(|(position, operand)| {
        match partials.iter().find(|it| it.operand == position) {
            Some(partials) => partials.combining_loops(operand, tile),
            None if operand.access.is_copied() => {
                let axes = operand.tile_axes(tile, |axis| space.stride(axis, position));
                CopyLoops::for_moving(axes.chain(operand.inner_axes.iter().copied()))
            }
            None => CopyLoops::default(),
        }
    })
}

/// Gives out the parts of a block of working memory, each of which starts at a cache line.
#[derive(Default)]
pub(super) struct ArenaLayout {
    /// It saturates, and then the block cannot be allocated.
    pub(super) bytes: usize,
}

impl ArenaLayout {
    fn reserve(&mut self, bytes: usize) -> Range<usize> {
        let part = self.bytes..self.bytes.saturating_add(bytes);
        self.bytes = part.end.div_ceil(CACHE_LINE).saturating_mul(CACHE_LINE);
        part
    }
}
