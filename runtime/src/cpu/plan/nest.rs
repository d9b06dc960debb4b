//! The first step of planning: which body runs, and in what order it visits the broadcast shape.

use super::Strategy;
use super::cost::{Cost, CostModel, Interchanged};
use super::index::{coordinates, intervals_over};
use super::info::OperandInfo;
use crate::abi::{Addressing, HoistedGroup, Kernel, KernelKind, LoopKind, LoopProfile, MAX_LANES};
use crate::call::{ArgKind, Call, HostMemory, Reduction};
use crate::cpu::transfer::{Axis, CACHE_LINE};
use crate::shape::{
    AxisOrder, BoundCall, IterationSpace, List, PerOperand, Strides, ToList, Usage,
};

/// The most axes of the iteration space that one call of the body covers.
pub(super) const MAX_COLLAPSED_AXES: usize = 3;
/// The most bytes in a tile of rows.
pub(super) const ROWS_TILE_LIMIT: usize = 16 << 20;
/// Lines are joined up to this many elements, if that pays.
const LONG_LINE: usize = 1024;
/// In the unit of `Kernel::cost`: one call of the body, and what each operand adds to that.
const CALL: (usize, usize) = (800, 100);
/// Likewise: copying one short line of an operand to or from a tile, and what each byte adds to that.
const COPY: (usize, usize) = (80, 3);

/// Which of a kernel's bodies runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cpu) enum Mode {
    /// Each lane is an element, or a row.
    Across,
    /// Each lane is a position in one row.
    Along,
    /// The plain function.
    Plain,
}

impl Mode {
    /// Whether its body uses vectors at all.
    pub(super) fn has_lanes(self, program: &Kernel) -> bool {
        self != Self::Plain
            && self
                .loops(program)
                .iter()
                .any(|it| it.kind == LoopKind::Vectorized)
    }

    /// The loops of its body. The plain function is taken to have those of a compiled one.
    pub(super) fn loops(self, program: &Kernel) -> &'static [LoopProfile] {
        match self == Self::Across || program.along.is_none() {
            true => program.profile.across,
            false => program.profile.along,
        }
    }
}

/// The loops of a call, before they are tiled.
pub(super) struct LoopNest {
    pub(super) program: &'static Kernel,
    pub(super) strategy: Strategy,
    /// The number of elements or rows.
    pub(super) count: usize,
    /// How summed outputs are combined.
    pub(super) reduction: Option<Reduction>,
    pub(super) operands: PerOperand<OperandInfo>,
    pub(super) mode: Mode,
    pub(super) cost: Cost,
    pub(super) interchanged: Interchanged,
    /// How many bytes the arrays hold, as the body sees them.
    pub(super) array_bytes: usize,
    pub(super) order: AxisOrder,
    /// It has at least one more axis than those that are collapsed.
    pub(super) space: IterationSpace,
    /// How many of its first axes one call of the body covers. Such a run of elements is a line.
    pub(super) collapsed_axes: usize,
    /// If an operand is densest from line to line, and so is transposed into lanes: its stride there, in bytes.
    pub(super) transposed: Option<usize>,
}

impl LoopNest {
    #[inline(always)]
    pub(super) fn new(
        call: &Call<'_, '_, HostMemory>,
        bound: &BoundCall,
        strategy: Strategy,
    ) -> Self {
        let program = call.program();
        let mut strides = PerOperand::new();
        Strides::of_each(call, bound).for_each(|it| strides.push(it));
        let order = axis_order(bound, strategy);
        // The plain function may panic anywhere.
        let is_indexed = program.random
            || program.can_fail()
            || strategy == Strategy::Reference
            || order.has_coordinates();
        let mut space = IterationSpace::in_order(call, bound, &strides, is_indexed, order);
        let mut operands = PerOperand::new();
        for (position, strides) in strides.iter().enumerate() {
            let (operand, usage) = (&program.operands[position], bound.usages[position]);
            let arg = call.args.get(position);
            let core = operand.core.iter().map(|&dim| bound.dims[dim]);
            let core = core.zip(strides.core.iter().copied());
            let inner_axes = core.chain(strides.components.iter().copied());
            let is_broadcast = || space.axes(position).any(|axis| matches!(axis, (2.., 0)));
            operands.push(OperandInfo {
                position,
                operand,
                usage,
                is_fresh: arg.is_some_and(|arg| arg.kind() == ArgKind::Fresh),
                is_summed: usage == Usage::Reduce
                    || (matches!(usage, Usage::Gradient { .. }) && is_broadcast()),
                stored: arg.map_or(operand.unit(), |arg| arg.ty().dtype),
                inner_axes: inner_axes.map(|(len, at)| Axis::new(len, at, 0)).to_list(),
            });
        }

        let ranges: List<_> = space.lens.iter().map(|&len| 0..len).to_list();
        let model = CostModel {
            program,
            operands: &operands,
            space: &space,
            count: bound.count,
            intervals: intervals_over(
                program,
                &bound.dims,
                &coordinates(call, bound, &space),
                &ranges,
            ),
        };
        let mode = model.choose_mode(strategy);
        let (cost, interchanged) = (model.cost(mode), model.interchanged());
        let collapsed_axes = match mode {
            Mode::Across if !order.has_coordinates() => collapsed_axes(&space, &operands),
            _ => 1,
        };
        space.pad(collapsed_axes + 1);
        let transposed =
            transposed_axis(&space, &operands, collapsed_axes).filter(|_| !order.keeps_rows());
        if let Some((axis, _)) = transposed {
            space.promote(axis, collapsed_axes);
        }
        Self {
            program,
            strategy,
            count: bound.count,
            reduction: bound.reduction,
            cost,
            interchanged,
            array_bytes: array_bytes(&space, &operands),
            operands,
            mode,
            order,
            space,
            collapsed_axes,
            transposed: transposed.and_then(|(_, bytes)| (mode == Mode::Across).then_some(bytes)),
        }
    }

    /// The estimate for the whole call, in the unit of [`Kernel::cost`].
    pub(super) fn work(&self) -> u64 {
        self.cost.typical.saturating_mul(self.count as u64)
    }

    /// Whether the body may leave outputs unwritten.
    pub(super) fn can_fail(&self) -> bool {
        self.mode == Mode::Plain || self.program.can_fail()
    }

    pub(super) fn has_sums(&self) -> bool {
        self.operands.iter().any(|info| info.is_summed)
    }

    /// Whether some output's bits depend on the tiles and the tasks, which the arguments alone must then decide.
    pub(super) fn depends_on_order(&self) -> bool {
        self.operands.iter().any(OperandInfo::depends_on_order)
    }

    /// Whether the body must find an output's old values in its tile, since a failed element keeps them.
    pub(super) fn preserves(&self, info: &OperandInfo) -> bool {
        let keeps = match info.usage {
            // Zeros may be no value of a record.
            Usage::Write | Usage::Replace { .. } | Usage::Gradient { add: false }
                if info.operand.record.is_some() =>
            {
                !info.is_summed
            }
            Usage::Write | Usage::Replace { .. } => self.program.kind == KernelKind::Elementwise,
            _ => false,
        };
        keeps && self.can_fail() && !info.is_fresh
    }

    /// Whether the operand's tile has the same scalar of each lane side by side, and not each element's own scalars.
    pub(super) fn has_lanes_innermost(&self, info: &OperandInfo) -> bool {
        self.mode == Mode::Across
            && !info.operand.interleaved
            && !(info.operand.in_place && info.usage == Usage::Read)
    }

    /// Whether all the elements or rows of a tile can share one copy of the operand.
    pub(super) fn has_one_copy(&self, info: &OperandInfo) -> bool {
        matches!(info.usage, Usage::Read | Usage::Scratch)
            && !self.space.moves(..self.collapsed_axes + 1, info.position)
    }

    /// Whether the group's results differ along a line, but not from one line to the next.
    pub(super) fn is_line_invariant(&self, group: &HoistedGroup) -> bool {
        let positions = 0..self.operands.len().min(u128::BITS as usize);
        let mut inputs = positions.filter(|position| group.operands >> position & 1 == 1);
        let stays = |input: usize| {
            self.operands[input].usage != Usage::Index
                && self.space.stride(self.collapsed_axes, input) == 0
        };
        inputs.clone().all(stays)
            && inputs.any(|input| self.space.moves(..self.collapsed_axes, input))
    }

    /// Whether the lines of a tile share the results of any hoisted group.
    pub(super) fn hoists(&self) -> bool {
        self.mode == Mode::Across
            && !self.order.keeps_rows()
            && self.space.lens[self.collapsed_axes] > 1
            && (self.program.hoisted.iter()).any(|group| self.is_line_invariant(group))
    }
}

fn axis_order(bound: &BoundCall, strategy: Strategy) -> AxisOrder {
    let row_major = bound.usages.iter().any(|usage| match usage {
        Usage::Shared { reducer, .. } => reducer.is_none() || strategy == Strategy::Reference,
        _ => false,
    });
    match bound.usages.contains(&Usage::Index) {
        true => AxisOrder::Coordinates { row_major },
        false if row_major => AxisOrder::RowMajor,
        false => AxisOrder::Densest,
    }
}

fn array_bytes(space: &IterationSpace, operands: &[OperandInfo]) -> usize {
    let arrays = operands.iter().filter(|info| info.has_array());
    let held = arrays.map(|info| {
        let own = space.axes(info.position).filter(|&(_, at)| at != 0);
        own.fold(
            if info.operand.addressing == Addressing::Whole {
                info.bytes()
            } else {
                info.touched_bytes()
            },
            |bytes, (len, _)| bytes.saturating_mul(len),
        )
    });
    held.fold(0, usize::saturating_add)
}

/// How many axes make a line. Short lines are joined, unless copying those that do not follow on costs more than a call for each.
fn collapsed_axes(space: &IterationSpace, operands: &[OperandInfo]) -> usize {
    let (mut axes, mut count) = (1, space.lens[0]);
    while axes < space.lens.len().min(MAX_COLLAPSED_AXES) && count < LONG_LINE {
        let stays = |info: &&OperandInfo| {
            (!info.has_array() || info.is_summed || space.continues(axes, info.position))
                || (info.usage == Usage::Read && space.stride(axes, info.position) == 0)
        };
        let copy = |info: &OperandInfo| {
            // Each line of a broadcast input is copied to its lanes in any case.
            let is_splatted = info.usage == Usage::Read
                && !space.moves(..axes, info.position)
                && !info.takes_any_step();
            let (fixed, more) = if is_splatted {
                (0, count.saturating_sub(MAX_LANES))
            } else {
                (COPY.0, count)
            };
            (more * COPY.1)
                .saturating_mul(info.bytes())
                .saturating_add(fixed)
        };
        let copying = operands
            .iter()
            .filter(|info| !stays(info))
            .map(copy)
            .fold(0, usize::saturating_add);
        // A table is never copied into a tile.
        let is_blocked = operands
            .iter()
            .any(|info| info.is_table() && !space.continues(axes, info.position));
        if is_blocked || copying >= CALL.0 + CALL.1 * operands.len() {
            break;
        }
        count *= space.lens[axes];
        axes += 1;
    }
    axes
}

/// An axis outside the line along which some operand is dense, and that operand's stride in bytes.
fn transposed_axis(
    space: &IterationSpace,
    operands: &[OperandInfo],
    collapsed: usize,
) -> Option<(usize, usize)> {
    let mut arrays = operands
        .iter()
        .filter(|info| !info.is_summed && !info.is_table());
    arrays.find_map(|info| {
        let strides = space.axes(info.position).map(|(_, at)| at.unsigned_abs());
        let (stride, axis) = strides.zip(0..).filter(|&(at, _)| at != 0).min()?;
        let bytes = stride * info.stored.size();
        let is_dense = axis >= collapsed && bytes < CACHE_LINE;
        (is_dense && space.moves(..collapsed, info.position)).then_some((axis, bytes))
    })
}
