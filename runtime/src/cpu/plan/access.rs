//! Chooses how each operand reaches the body: where it lies, or through a tile.

use std::ops::RangeInclusive;

use super::info::OperandInfo;
use super::nest::{LoopNest, Mode};
use crate::abi::{Addressing, KernelKind, SHORTEST_ALIGNED};
use crate::cpu::transfer::{Axis, CACHE_LINE};
use crate::shape::{PerOperand, ToList, Usage};

/// The sizes, in bytes, of the rows whose stores a body aligns and which stay in the first-level cache.
const ALIGNED_BYTES: RangeInclusive<usize> = SHORTEST_ALIGNED..=16 << 10;
/// With fewer rows, copying the inputs that they share takes longer than alignment saves.
const MANY_ROWS: usize = 64;

/// Where the body finds an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cpu) enum Access {
    /// Nowhere.
    Absent,
    /// In the caller's array.
    Direct,
    /// In a tile, which is loaded from the array, stored to it, or both.
    Staged,
    /// In a tile that holds a copy for each lane, since the input is the same along a whole line.
    Splatted,
    /// In a tile of one line, which is stored past the caches as soon as it is computed.
    NonTemporal,
    /// In a tile that only the body uses.
    Scratch,
    /// In a tile, which is combined into partials.
    Summed,
    /// In a few words of the arena, which hold the coordinates of each line's first element.
    Index,
    /// In the array of a shared output, or in the copy of it that the task is given.
    Shared,
}

impl Access {
    pub(in crate::cpu) fn has_tile(self) -> bool {
        !matches!(
            self,
            Self::Absent | Self::Direct | Self::Index | Self::Shared
        )
    }

    /// Whether the operand is copied between its array and a tile.
    pub(in crate::cpu) fn is_copied(self) -> bool {
        matches!(self, Self::Staged | Self::Splatted | Self::NonTemporal)
    }
}

/// The access of each operand, and the output to which the tiles are aligned.
///
/// A body can align its steps to the cache lines of only one row: that of its output. So where all
/// the output's rows start at one offset in a cache line, the tiles are put at that offset too, and
/// the inputs that all rows share are copied into tiles.
pub(super) fn choose(nest: &LoopNest) -> (PerOperand<Access>, Option<usize>) {
    let mut accesses: PerOperand<_> = nest.operands.iter().map(|it| by_layout(nest, it)).to_list();
    let strides = |info: &OperandInfo| nest.space.axes(info.position).map(|(_, stride)| stride);
    let has_long_rows = |info: &&OperandInfo| {
        by_layout(nest, info) == Access::Direct
            && !info.takes_any_step()
            && ALIGNED_BYTES.contains(&info.bytes())
    };
    let is_along = nest.mode == Mode::Along && nest.count >= MANY_ROWS;
    let rows = nest
        .operands
        .iter()
        .filter(|it| is_along && has_long_rows(it));
    let output = rows.clone().rfind(|info| {
        let line = (CACHE_LINE / info.stored.size()) as isize;
        info.usage != Usage::Read && strides(info).all(|stride| stride % line == 0)
    });
    for info in rows.filter(|info| output.is_some() && info.usage == Usage::Read) {
        if strides(info).all(|stride| stride == 0) {
            accesses[info.position] = Access::Staged;
        }
    }
    (accesses, output.map(|info| info.position))
}

/// Direct if the array has the layout and the type that the body needs.
fn by_layout(nest: &LoopNest, info: &OperandInfo) -> Access {
    let (space, position, operand) = (&nest.space, info.position, info.operand);
    let needs_tile = match info.usage {
        Usage::Absent => return Access::Absent,
        Usage::Scratch if nest.mode == Mode::Plain => return Access::Absent,
        Usage::Scratch => return Access::Scratch,
        Usage::Index => return Access::Index,
        Usage::Shared { .. } => return Access::Shared,
        _ if info.is_summed => return Access::Summed,
        Usage::Gradient { add } => add && !(operand.can_add && operand.record.is_none()),
        // A row is read again after the first of its results is written.
        Usage::Replace { .. } => nest.program.kind == KernelKind::Rows,
        _ => false,
    };
    let is_uniform = info.usage == Usage::Read && !space.moves(..nest.collapsed_axes, position);
    if fits(nest, info) && !needs_tile {
        Access::Direct
    } else if is_uniform && nest.mode == Mode::Across && !info.takes_any_step() {
        Access::Splatted
    } else {
        Access::Staged
    }
}

/// Whether the body can work in the operand's array, with its layout and its type.
pub(super) fn fits(nest: &LoopNest, info: &OperandInfo) -> bool {
    let (space, position, operand) = (&nest.space, info.position, info.operand);
    let (core, components) = info.inner_axes.split_at(operand.core.len());
    let has_layout = match nest.mode {
        // A view's strides count whole elements.
        Mode::Plain if operand.addressing == Addressing::Whole => {
            let element: usize = components.iter().map(|axis| axis.len).product();
            is_dense(components.iter())
                && core
                    .iter()
                    .all(|axis| axis.array % element.max(1) as isize == 0)
        }
        Mode::Plain => is_dense(info.inner_axes.iter()),
        Mode::Across => {
            (info.takes_any_step() || space.lens[0] == 1 || space.stride(0, position) == 1)
                && (1..nest.collapsed_axes).all(|axis| space.continues(axis, position))
        }
        Mode::Along => info.takes_any_step() || is_dense(info.row().into_iter()),
    };
    // A view has one stride for all components.
    let has_components = match (operand.interleaved, operand.in_place) {
        (false, _) => components.len() <= 1,
        (true, true) => is_dense(components.iter()),
        (true, false) => is_dense(info.row().into_iter().chain(components)),
    };
    let converts = operand.in_place && nest.mode != Mode::Plain;
    has_layout && has_components && (converts || info.stored == operand.unit())
}

/// Whether the axes are in row-major order in the array, with no gaps.
fn is_dense<'a>(axes: impl DoubleEndedIterator<Item = &'a Axis>) -> bool {
    let follows = |next: isize, axis: &Axis| (axis.array == next).then(|| next * axis.len as isize);
    let mut axes = axes.rev().filter(|axis| axis.len > 1);
    axes.try_fold(1, follows).is_some()
}
