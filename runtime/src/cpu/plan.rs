//! Chooses the body for a call, and the tiles in which to feed it.
//!
//! A tile is a box on the first few axes of the walk. One call of the body covers its first `flat`
//! axes, and the next axis gives it several such lines. Nothing here depends on the SIMD level or
//! on the threads, so neither do the bits of a sum.

use smallvec::SmallVec;

use super::PerOperand;
use super::arena::CACHE_LINE;
use super::backends::Cpu;
use super::port::{Access, Port};
use super::transfer::HAS_STREAMING;
use crate::abi::{Body, DType, Kept, Kernel, MAX_LANES, Role};
use crate::backend::HostMemory;
use crate::call::{Call, Op, Place};
use crate::error::Error;
use crate::shape::{Bound, Layout, Walk};
use crate::simd::Level;

/// Which of a kernel's bodies runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Across,
    Along,
    /// The plain function.
    Plain,
}

pub(super) const TILE_AXES: usize = 4;

/// The staged operands of a tile share this much of the first-level cache.
const TILE_BYTES: usize = 16 << 10;
/// Transposed operands need longer lines in both directions.
const TRANSPOSED_TILE_BYTES: usize = 32 << 10;
/// A tile of rows across lanes should fit the second-level cache, and must not be far larger.
const ROWS_TILE_BYTES: usize = 256 << 10;
const ROWS_TILE_LIMIT: usize = 16 << 20;
/// The cache lines that it reads from each line of a transposed operand.
const TRANSPOSED_LINES: usize = 2;
/// It reads a line whole if that is no more than this many.
const FEW_LINES: usize = 3;
/// The same two for arrays that are beyond the second-level cache, where long runs of memory matter more.
const FAR_BYTES: usize = 1 << 20;
const FAR_TILE_BYTES: usize = 128 << 10;
const FAR_LINES: usize = 8;
/// Streamed stores overlap with the loads and the arithmetic only if they come in short bursts.
const STREAMED_TILE_BYTES: usize = 4 << 10;
/// Calls that move more than this do not fit the last-level cache.
const STREAMED_BYTES: usize = 48 << 20;
/// A few microseconds, so that threads can share the tiles evenly.
const TILE_WORK: u64 = 1 << 19;
/// The lines of a tile that share work on a broadcast row, and their length.
const SHARING_LINES: usize = 16;
const SHARING_LINE: usize = 512;
/// A call of the body on fewer elements than this costs more than copying them into one line.
const SHORT_LINE: usize = 128;
/// The same, where nothing more has to be copied.
const SHORT_FREE_LINE: usize = 1024;
/// Rows up to this long leave too many lanes idle along them.
const SHORT_ROW: usize = 56;
/// The fewest rows that are worth transposing into lanes.
const FEW_ROWS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tile {
    pub(super) flat: usize,
    /// 1 beyond axis `flat`. Axes before `flat - 1` are whole.
    pub(super) extents: [usize; TILE_AXES],
}

impl Tile {
    /// The elements or rows in one line.
    pub(super) fn count(&self) -> usize {
        self.extents[..self.flat].iter().product()
    }

    pub(super) fn lines(&self) -> usize {
        self.extents[self.flat]
    }

    pub(super) fn extent(&self, axis: usize) -> usize {
        self.extents.get(axis).copied().unwrap_or(1)
    }
}

pub(super) struct Plan {
    pub(super) program: &'static Kernel,

    pub(super) mode: Mode,

    pub(super) bound: Bound,
    pub(super) walk: Walk,
    pub(super) tile: Tile,
    /// One for each operand.
    pub(super) ports: PerOperand<Port>,
    /// The estimate for one element or row, in the unit of [`Kernel::cost`].
    cost: u64,
    /// Whether a tile's lines are short and far apart, so that the next one is worth asking for.
    pub(super) prefetches: bool,
    /// The bytes that each thread needs.
    pub(super) arena: usize,
    /// Where in them a random kernel's indices are.
    pub(super) indices: usize,
    /// Where in them each of the kernel's [`Kernel::kept`] is, if a tile's lines share it. Empty if none is.
    pub(super) memos: SmallVec<[Option<usize>; 8]>,
}

impl Plan {
    /// A plan that is yet to be [prepared](Self::prepare).
    pub(super) fn new(program: &'static Kernel, bound: Bound) -> Self {
        Self {
            program,
            mode: Mode::Across,

            bound,
            walk: Walk::default(),
            tile: Tile {
                flat: 1,
                extents: [1; TILE_AXES],
            },
            ports: PerOperand::new(),
            cost: 0,
            prefetches: false,
            arena: 0,
            indices: 0,
            memos: SmallVec::new(),
        }
    }

    /// The call's broadcast shape is not empty.
    pub(super) fn prepare(
        &mut self,
        cpu: &Cpu<'_>,
        call: &Call<'_, '_, HostMemory>,
    ) -> Result<(), Error> {
        let program = self.program;
        let mut layouts = PerOperand::new();
        for position in 0..call.args.len() {
            layouts.push(Layout::new(call, &self.bound, position));
        }
        self.walk
            .arrange(call, &self.bound, &layouts, cpu.reference);
        self.open_ports(call, &layouts, cpu.reference);

        self.mode = if cpu.reference {
            Mode::Plain
        } else {
            self.choose_mode()
        };
        self.cost = self.estimate_cost();
        self.tile.flat = self.flat_axes();
        self.walk.pad(self.tile.flat + 1);
        let transposed = self.promote_transposed_axis();
        let lines = self.walk.lens[self.tile.flat];
        self.prefetches = transposed.is_some_and(|bytes| lines * bytes > FEW_LINES * CACHE_LINE)
            && self.moved_bytes() > FAR_BYTES;
        for (position, port) in self.ports.iter_mut().enumerate() {
            port.choose_access(self.mode, &self.walk, position, self.tile.flat);
        }
        // Whether an output is streamed must not change the order of a sum.
        let sums = self.ports.iter().any(|port| port.access == Access::Summed);
        if !sums {
            self.stream_large_outputs(call, cpu.eager);
        }
        self.size_tile(transposed, cpu.eager && !sums);
        if sums {
            self.stream_large_outputs(call, cpu.eager);
        }

        for position in 0..self.ports.len() {
            let port = &mut self.ports[position];
            if port.access != Access::Absent {
                port.lay_out(self.mode, &self.walk, position, &self.tile);
            }
            if port.is_transferred() {
                port.nest = port.transfer_nest(&self.walk, position, &self.tile);
            }
            if port.has_tile() {
                // Sums of `f16` and `bf16` are made from a second tile, of `f32`.
                let widened =
                    port.access == Access::Summed && matches!(port.dtype, DType::F16 | DType::Bf16);
                let bytes = port
                    .span
                    .saturating_mul(if widened { 8 } else { port.dtype.size() });
                self.ports[position].offset = self.reserve(bytes)?;
            }
        }
        if program.random {
            self.indices = self.reserve(self.tile.count() * size_of::<u64>())?;
        }
        if self.shares_work() {
            let values = self.tile.count().next_multiple_of(MAX_LANES);
            for kept in program.kept {
                let memo = self
                    .is_shared(kept)
                    .then(|| self.reserve(values * kept.values * size_of::<u64>()));
                self.memos.push(memo.transpose()?);
            }
        }
        Ok(())
    }

    /// Whether the work differs along a line, but not from one line to the next.
    fn is_shared(&self, kept: &Kept) -> bool {
        let arguments = 0..self.ports.len().min(u128::BITS as usize);
        let mut inputs = arguments.filter(|position| kept.operands >> position & 1 == 1);
        let moves = |axis: usize, position: usize| self.walk.stride(axis, position) != 0;
        inputs
            .clone()
            .all(|position| !moves(self.tile.flat, position))
            && inputs.any(|position| (0..self.tile.flat).any(|axis| moves(axis, position)))
    }

    fn shares_work(&self) -> bool {
        self.mode == Mode::Across
            && self.walk.lens[self.tile.flat] > 1
            && self.program.kept.iter().any(|kept| self.is_shared(kept))
    }

    /// Adds to each thread's arena, and gives the offset.
    pub(super) fn reserve(&mut self, bytes: usize) -> Result<usize, Error> {
        let offset = self.arena;
        let end = offset
            .checked_add(bytes)
            .and_then(|end| end.checked_next_multiple_of(CACHE_LINE));
        self.arena = end.ok_or(Error::OutOfMemory { bytes })?;
        Ok(offset)
    }

    pub(super) fn body(&self, level: Level) -> Body {
        let body = match self.mode {
            Mode::Across => Some(self.program.across[level as usize]),
            Mode::Along => self.program.along.map(|along| along[level as usize]),
            Mode::Plain => self.program.reference,
        };
        body.expect("a mode is chosen only if the kernel has it")
    }

    /// The estimate for the whole call, in the unit of [`Kernel::cost`].
    pub(super) fn work(&self) -> u64 {
        self.cost.saturating_mul(self.bound.count as u64)
    }

    /// Whether the body may leave outputs unwritten.
    pub(super) fn can_fail(&self) -> bool {
        self.mode == Mode::Plain || !self.program.failures.is_empty()
    }

    fn open_ports(&mut self, call: &Call<'_, '_, HostMemory>, layouts: &[Layout], plain: bool) {
        let has_rows = !self.program.dims.is_empty();
        let keeps_failed = !has_rows && (plain || !self.program.failures.is_empty());
        let scratch = Layout::default();
        for (position, operand) in self.program.operands.iter().enumerate() {
            self.ports.push(Port::new(
                operand,
                layouts.get(position).unwrap_or(&scratch),
                &self.bound.dims,
            ));
            let port = &mut self.ports[position];
            let Some(arg) = call.args.get(position) else {
                // The plain function has no use for scratch rows.
                port.access = if plain {
                    Access::Absent
                } else {
                    Access::Staged
                };
                continue;
            };
            port.stored = arg.kind.dtype;
            (port.load, port.store) = (operand.role != Role::Out, operand.role != Role::In);
            let mut axes = self.walk.lens.iter().enumerate();
            match (operand.role, call.op) {
                _ if arg.place == Place::Absent => port.access = Access::Absent,
                (Role::Out, Op::Reduce(..)) => port.access = Access::Summed,
                (Role::Out, Op::Vjp { add }) => {
                    port.add = add && arg.place != Place::Fresh;
                    port.indirect = port.add && !operand.can_add;
                    if axes.any(|(axis, &len)| len > 1 && self.walk.stride(axis, position) == 0) {
                        port.access = Access::Summed;
                    }
                }
                (Role::Out, op) => {
                    port.load = keeps_failed && arg.place != Place::Fresh;
                    // A row is read again after the first of its outputs is written.
                    port.indirect = has_rows && op == Op::Update;
                }
                _ => {}
            }
        }
    }

    fn longest_row(&self) -> usize {
        self.bound.dims.iter().copied().max().unwrap_or(0)
    }

    fn choose_mode(&self) -> Mode {
        if self.program.along.is_none() {
            return Mode::Across;
        }
        let present = self
            .ports
            .iter()
            .filter(|port| port.access != Access::Absent);
        let bytes = present.fold(0usize, |bytes, port| bytes.saturating_add(port.bytes()));
        if self.bound.count < FEW_ROWS || bytes > ROWS_TILE_LIMIT / (2 * FEW_ROWS) {
            return Mode::Along;
        }
        let across = self.program.scans || self.longest_row() <= SHORT_ROW;
        if across { Mode::Across } else { Mode::Along }
    }

    fn estimate_cost(&self) -> u64 {
        let row = self.longest_row() as u64;
        let parts = self.program.cost.iter().rev();
        let arithmetic = parts.fold(0u64, |cost, &part| {
            cost.saturating_mul(row).saturating_add(part.into())
        });
        let without_lanes =
            self.mode == Mode::Plain || (self.mode == Mode::Along && self.program.scans);
        let arithmetic = arithmetic.saturating_mul(if without_lanes { 16 } else { 1 });
        // Moving a byte takes about as long as an addition in a vector's lane.
        let arrays = self.ports.iter().filter(|port| port.is_array());
        arrays
            .fold(arithmetic, |cost, port| {
                cost.saturating_add(port.bytes() as u64)
            })
            .max(1)
    }

    /// How many axes one call of the body covers: enough to make it long.
    fn flat_axes(&self) -> usize {
        let lens = &self.walk.lens;
        let (mut flat, mut count) = (1, lens[0]);
        while self.mode == Mode::Across && flat < lens.len().min(TILE_AXES - 1) {
            let is_free = |(position, port): (usize, &Port)| {
                !port.is_array()
                    || port.access == Access::Summed
                    || self.walk.continues(flat, position)
                    || (port.role == Role::In && self.walk.stride(flat, position) == 0)
            };
            let short = if self.ports.iter().enumerate().all(is_free) {
                SHORT_FREE_LINE
            } else {
                SHORT_LINE
            };
            if count >= short {
                break;
            }
            count *= lens[flat];
            flat += 1;
        }
        flat
    }

    /// If an operand is dense along an axis that a line does not cover, makes that the axis of the
    /// lines. Gives the size of the operand's elements along it.
    fn promote_transposed_axis(&mut self) -> Option<usize> {
        let (flat, walk) = (self.tile.flat, &self.walk);
        let ports = self.ports.iter().enumerate();
        let mut arrays = ports.filter(|(_, port)| port.is_array() && port.access != Access::Summed);
        let (axis, bytes) = arrays.find_map(|(position, port)| {
            let strides =
                (0..walk.lens.len()).map(|axis| (walk.stride(axis, position).unsigned_abs(), axis));
            let (stride, axis) = strides.filter(|&(stride, _)| stride != 0).min()?;
            let moves = (0..flat).any(|axis| walk.stride(axis, position) != 0);
            let bytes = stride * port.stored.size();
            (moves && axis >= flat && bytes < CACHE_LINE).then_some((axis, bytes))
        })?;
        self.walk.promote(axis, flat);
        (self.mode == Mode::Across).then_some(bytes)
    }

    /// How many bytes the arrays hold, as the body sees them.
    fn moved_bytes(&self) -> usize {
        let arrays = self
            .ports
            .iter()
            .enumerate()
            .filter(|(_, port)| port.is_array());
        let moved = arrays.map(|(position, port)| {
            let axes = self
                .walk
                .lens
                .iter()
                .enumerate()
                .filter(|&(axis, _)| self.walk.stride(axis, position) != 0);
            axes.fold(port.bytes(), |bytes, (_, &len)| bytes.saturating_mul(len))
        });
        moved.fold(0, usize::saturating_add)
    }

    /// Gives a line of working memory to each output that is better stored past the cache.
    fn stream_large_outputs(&mut self, call: &Call<'_, '_, HostMemory>, eager: bool) {
        let large = eager || self.moved_bytes() >= STREAMED_BYTES;
        if !HAS_STREAMING || !large || self.mode == Mode::Plain {
            return;
        }
        for (port, arg) in self.ports.iter_mut().zip(&*call.args) {
            let long = match self.mode {
                Mode::Across => {
                    self.walk.lens[0] >= SHORT_LINE
                        && port.scalars() == 1
                        && self.program.dims.is_empty()
                }
                _ => port.cells[1].len >= SHORT_LINE && port.bytes() <= TILE_BYTES,
            };

            // The system has just zeroed a fresh output's pages, and so they are in the cache.
            let overwritten = port.role == Role::Out
                && !port.load
                && !port.add
                && arg.place == Place::Unique
                && call.op != Op::Update;
            if port.access == Access::Direct && overwritten && long {
                (port.access, port.streamed) = (Access::Staged, true);
            }
        }
    }

    fn size_tile(&mut self, transposed: Option<usize>, eager: bool) {
        let (flat, lens) = (self.tile.flat, &self.walk.lens);
        let (mut per_element, mut per_line) = (
            if self.program.random {
                size_of::<u64>()
            } else {
                0
            },
            0usize,
        );
        let far = self.prefetches;
        for port in self.ports.iter().filter(|port| port.has_tile()) {
            match port.uniform {
                false if port.streamed && far => {}
                true => per_line = per_line.saturating_add(port.bytes().saturating_mul(MAX_LANES)),
                false if port.role == Role::Scratch && self.mode != Mode::Across => {}
                false => per_element = per_element.saturating_add(port.bytes()),
            }
        }
        let budget = if transposed.is_some() {
            if far {
                FAR_TILE_BYTES
            } else {
                TRANSPOSED_TILE_BYTES
            }
        } else {
            TILE_BYTES
        };
        let budget = if transposed.is_none() && self.ports.iter().any(|port| port.streamed) {
            STREAMED_TILE_BYTES
        } else {
            budget
        };
        let work = if far { 4 * TILE_WORK } else { TILE_WORK };
        let mut elements = (budget / per_element.max(1)).min((work / self.cost) as usize);
        let shares_work = self.shares_work();
        if shares_work {
            elements = (budget / per_element.max(1))
                .min(SHARING_LINES * SHARING_LINE)
                .max(elements);
        }
        if eager {
            elements = elements.min(MAX_LANES);
        }
        let grain = match self.mode {
            Mode::Across => {
                let fit =
                    ROWS_TILE_BYTES / (per_element.saturating_add(per_line / MAX_LANES)).max(1);
                1 << fit.clamp(2 * FEW_ROWS, MAX_LANES).ilog2()
            }
            // Rows that lie side by side are transposed a cache line at a time.
            _ => {
                let beside = |(position, port): (usize, &Port)| {
                    let bytes = self.walk.stride(0, position).unsigned_abs() * port.stored.size();
                    (port.is_transferred()
                        && port.cells[1].array.abs() > 1
                        && (1..CACHE_LINE).contains(&bytes))
                    .then(|| CACHE_LINE / bytes)
                };
                let rows = self
                    .ports
                    .iter()
                    .enumerate()
                    .filter_map(beside)
                    .max()
                    .unwrap_or(1);
                1 << rows
                    .min(ROWS_TILE_LIMIT / per_element.max(1))
                    .max(1)
                    .ilog2()
            }
        };
        let elements = elements.max(grain);

        let mut lines = match transposed {
            Some(bytes) if lens[flat] * bytes <= FEW_LINES * CACHE_LINE => lens[flat],
            Some(bytes) if far => FAR_LINES * CACHE_LINE / bytes,
            Some(bytes) => TRANSPOSED_LINES * CACHE_LINE / bytes,
            None if shares_work => SHARING_LINES.min(lens[flat]),
            None => 1,
        };
        let inner: usize = lens[..flat - 1].iter().product();
        let wanted = (elements / lines).max(grain);
        let extent = if inner * lens[flat - 1] <= wanted + wanted / 4 {
            let most = TILE_BYTES / per_line.max(1);
            lines = lines.max((elements / (inner * lens[flat - 1])).min(most));
            lens[flat - 1]
        } else {
            // Whole vectors, if a multiple of the inner axes can be.
            let unit = grain >> inner.trailing_zeros().min(grain.ilog2());
            let extent = (wanted / inner).max(1);
            if extent >= unit {
                extent / unit * unit
            } else {
                extent
            }
        };
        self.tile.extents[..flat - 1].copy_from_slice(&lens[..flat - 1]);
        self.tile.extents[flat - 1] = extent;
        self.tile.extents[flat] = lines.min(lens[flat]);
    }
}
