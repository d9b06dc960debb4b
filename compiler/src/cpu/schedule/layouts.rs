//! Decides how each operand lies in memory for the bodies, which the runtime is then told.

use super::plan::Layout;
use crate::ir::{Addressing, KernelKind, Operand, Program, Role, Scalar};

/// The most components that are separated from dense vectors. The shuffles grow with the square of their number.
pub(super) const MOST_PARTS: usize = 4;

/// The most components that are separated in registers at all. The work on a larger element tends to be the same
/// for each component, which rustc vectorises in scalar code.
pub(super) const MOST_FIELDS: usize = 16;

/// `is_scalar` says that the kernel runs without lanes, and so gains nothing from a tile.
pub(super) fn layouts(program: &Program, is_scalar: bool) -> Vec<Layout> {
    let is_elementwise = program.signature.kind == KernelKind::Elementwise;
    let layout = |info: &Operand| {
        // The runtime converts and sums whole vectors of one component, in tiles.
        let needs_tile = info.narrow || (program.is_summed && info.role != Role::In);
        let has_parts = info.components() > 1 && (is_scalar || is_separable(info));
        let is_block = info.components() > 2 * MOST_PARTS
            && info.scalar.bits() == 8
            && info.role != Role::Scratch;
        match info.addressing {
            Addressing::Index => Layout::Index,
            Addressing::Local => Layout::Local,
            _ if info.in_place => Layout::InPlace,
            _ if info.record.is_some() => Layout::Interleaved,
            Addressing::PerElement if is_elementwise && has_parts && !needs_tile => {
                Layout::Interleaved
            }
            // Rows of quantised blocks are too cheap to work on for a copy to pay.
            Addressing::PerRow if is_block && !needs_tile => Layout::Interleaved,
            _ => Layout::Tiled,
        }
    };
    program.signature.operands.iter().map(layout).collect()
}

/// Whether an element has several components, and few enough to be separated in registers.
pub(super) fn is_separable(info: &Operand) -> bool {
    (2..=MOST_FIELDS).contains(&info.components())
}

/// Whether an element is a few numbers of one type with no gaps, which shuffles of dense vectors can separate.
pub(super) fn is_shuffled(info: &Operand) -> bool {
    let (count, first) = (info.components(), info.scalar_of(0));
    let bytes = first.bits() as usize / 8;
    (2..=MOST_PARTS).contains(&count)
        && first != Scalar::Bool
        && (0..count).all(|component| info.scalar_of(component) == first)
        && (info.record.iter()).all(|record| record.size == record.fields.len() * bytes)
}
