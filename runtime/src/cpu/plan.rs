//! Chooses the body for a call, and how each operand reaches it. Nothing here depends on the SIMD
//! level or on the threads, so neither do the bits of a sum.

use smallvec::SmallVec;

use super::arena::CACHE_LINE;
use super::backends::Cpu;
use super::port::{Access, Port};
use super::tile::{ROWS_TILE_LIMIT, TILE_AXES, Tile};
use super::{CACHE_BYTES, PerOperand};
use crate::abi::{Body, DType, Kernel, MAX_LANES, Role};
use crate::call::{ArgKind, Call, CallKind, HostMemory};
use crate::error::Error;
use crate::shape::{BoundCall, IterationSpace, Strides};
use crate::simd::Level;

/// Which of a kernel's bodies runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Across,
    Along,
    /// The plain function.
    Plain,
}

/// Rows up to this long leave too many lanes idle along them.
const SHORT_ROW: usize = 56;
/// The fewest rows that are worth transposing into lanes.
pub(super) const FEW_ROWS: usize = 8;

pub(super) struct Plan {
    pub(super) program: &'static Kernel,
    pub(super) mode: Mode,
    pub(super) bound: BoundCall,
    pub(super) walk: IterationSpace,
    pub(super) tile: Tile,
    /// One for each operand.
    pub(super) ports: PerOperand<Port>,
    /// The estimate for one element or row, in the unit of [`Kernel::cost`].
    pub(super) cost: u64,
    /// Whether a tile's lines are short and far apart, and beyond the caches.
    pub(super) prefetches: bool,
    /// The port that the arena is [skewed](Self::skew) to match.
    pub(super) guide: Option<usize>,
    /// As [`crate::abi::Frame::rows_per_group`].
    pub(super) together: usize,
    /// As [`crate::abi::Frame::prefetch_distances`].
    pub(super) leads: PerOperand<isize>,
    /// Whether a tile may be as large as its task, since no working memory grows with it.
    pub(super) stretches: bool,
    /// The bytes that each thread needs.
    pub(super) arena: usize,
    /// Where in them a random kernel's indices are.
    pub(super) indices: usize,
    /// Where in them each of the kernel's [`Kernel::hoisted`] is, if a tile's lines share it. Empty if none is.
    pub(super) memos: SmallVec<[Option<usize>; 8]>,
}

impl Plan {
    /// A plan that is yet to be [prepared](Self::prepare).
    pub(super) fn new(program: &'static Kernel, bound: BoundCall) -> Self {
        Self {
            program,
            mode: Mode::Across,
            bound,
            walk: IterationSpace::default(),
            tile: Tile {
                flat: 1,
                extents: [1; TILE_AXES],
            },
            ports: PerOperand::new(),
            cost: 0,
            prefetches: false,
            guide: None,
            together: 1,
            leads: PerOperand::new(),
            stretches: false,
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
        for position in 0..program.operands.len() {
            layouts.push(Strides::new(call, &self.bound, position));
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
        for (position, port) in self.ports.iter_mut().enumerate() {
            port.choose_access(self.mode, &self.walk, position, self.tile.flat);
        }
        self.align_rows();
        self.together = self.rows_together();
        let is_large = cpu.eager || self.moved_bytes() >= CACHE_BYTES;
        self.prefetches = is_large && transposed.is_some_and(|bytes| self.is_far(bytes));
        if is_large && transposed.is_none() {
            self.leads = (0..self.ports.len()).map(|port| self.lead(port)).collect();
        }
        // Whether an output is streamed must not change the order of a sum.
        let sums = self.ports.iter().any(|port| port.access == Access::Summed);
        if is_large && !sums {
            self.stream_outputs(call);
        }
        self.size_tile(transposed, cpu.eager && !sums);
        if is_large && sums {
            self.stream_outputs(call);
        }

        for position in 0..self.ports.len() {
            let port = &mut self.ports[position];
            if port.access != Access::Absent {
                port.lay_out(self.mode, &self.walk, position, &self.tile, self.together);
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
            for kept in program.hoisted {
                let memo = self
                    .is_shared(kept)
                    .then(|| self.reserve(values * kept.values * size_of::<u64>()));
                self.memos.push(memo.transpose()?);
            }
        }
        self.stretches = self.can_stretch();
        Ok(())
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

    fn open_ports(&mut self, call: &Call<'_, '_, HostMemory>, layouts: &[Strides], plain: bool) {
        let has_rows = !self.program.dims.is_empty();
        let keeps_failed = !has_rows && (plain || !self.program.failures.is_empty());
        for (position, operand) in self.program.operands.iter().enumerate() {
            self.ports
                .push(Port::new(operand, &layouts[position], &self.bound.dims));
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
            port.stored = arg.ty().dtype;
            (port.load, port.store) = (operand.role != Role::Out, operand.role != Role::In);
            let mut axes = self.walk.lens.iter().enumerate();
            match (operand.role, call.kind) {
                _ if arg.kind() == ArgKind::Absent => port.access = Access::Absent,
                (Role::Out, CallKind::Reduce(..)) => port.access = Access::Summed,
                (Role::Out, CallKind::Vjp { add }) => {
                    port.add = add && arg.kind() != ArgKind::Fresh;
                    port.indirect = port.add && !operand.can_add;
                    if axes.any(|(axis, &len)| len > 1 && self.walk.stride(axis, position) == 0) {
                        port.access = Access::Summed;
                    }
                }
                (Role::Out, op) => {
                    port.load = keeps_failed && arg.kind() != ArgKind::Fresh;
                    // A row is read again after the first of its outputs is written.
                    port.indirect = has_rows && op == CallKind::Update;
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
}
