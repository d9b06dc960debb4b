//! Finds the elementwise bodies whose lanes lie one below another. `prelude/stencil.cuh` explains why.

use super::BodyPlan;
use crate::analysis::memory::{Memory, moving_values};
use crate::ir::{Addressing, ProgramKind};

/// The position among the arrays of the last coordinate but one, if the body indexes a whole input by the last.
pub(super) fn rising_coordinate(plan: &BodyPlan) -> Option<usize> {
    let (function, signature) = (&plan.program.function, &plan.program.signature);
    if plan.has_rows() || plan.scatters() || plan.kind == ProgramKind::Vjp {
        return None;
    }
    let moving = moving_values(function, signature);
    let slides = Memory::of(&function.body.insts).sites.iter().any(|site| {
        signature.operands[site.access.operand].addressing == Addressing::Whole
            && site.indices.iter().any(|index| moving.contains(index))
    });
    let coordinates = plan.arrays().enumerate();
    let coordinates = coordinates.filter(|(_, (_, info))| info.is_index());
    let owner = |position: usize| plan.columns[position].operand;
    match Vec::from_iter(coordinates.map(|(array, (position, _))| (array, owner(position))))[..] {
        [(_, first), .., (_, last)] if first != last => None,
        [.., (rising, _), _] if slides => Some(rising),
        _ => None,
    }
}
