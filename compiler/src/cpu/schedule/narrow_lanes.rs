//! Finds the bodies that do a little arithmetic on bytes or 16-bit integers.
//!
//! Our vectors have lanes of at least 32 bits, so a register holds a quarter of the bytes that it could.
//! Such a body is printed as a plain loop, for which rustc finds the narrowest lanes.
//!
//! ```text
//! for chunk in elements.chunks(length) {
//!     for i in 0..chunk.len() { c[i] = a[i].saturating_add(b[i]) }        32 lanes on AVX2, and not 8
//! }
//! ```

use crate::ir::{Addressing, Inst, InstKind, KernelKind, Op, Operand, Program, Role};

/// A longer body tends to need wider lanes anyway.
const MOST_INSTRUCTIONS: usize = 48;

pub(super) fn has_narrow_lanes(program: &Program) -> bool {
    let (function, signature) = (program.on_cpu(), &program.signature);
    let is_narrow = |info: &Operand| {
        let is_summed = program.is_summed && info.role != Role::In;
        info.addressing == Addressing::PerElement
            && (info.scalar.bits() <= 16 && !info.scalar.is_float())
            && (info.record.is_none() && !info.optional)
            && (info.components() == 1 || (info.components() <= 4 && !is_summed))
    };
    let is_simple = |inst: &Inst| {
        let mut types = inst.results.iter().map(|result| function.ty(*result));
        let has_lanes = match inst.kind {
            InstKind::Op(op) => !matches!(op, Op::Div | Op::Rem | Op::MulHi | Op::LeadingZeros),
            InstKind::Literal(_) | InstKind::Constant(_) => true,
            _ => inst.access().is_some(),
        };
        has_lanes && types.all(|ty| ty.bits() <= 32 && !ty.is_float())
    };
    signature.kind == KernelKind::Elementwise
        && signature.operands.iter().all(is_narrow)
        && function.body.insts.len() <= MOST_INSTRUCTIONS
        && function.body.insts.iter().all(is_simple)
}

/// How many of such a body's lanes take the room, and the time, of one 32-bit lane.
pub(super) fn lanes_per_word(program: &Program) -> u32 {
    let operands = program.signature.operands.iter();
    32 / operands.fold(8, |bits, info| bits.max(info.scalar.bits()))
}
