//! Promotion: a row that would lose digits in its own type is computed in wider working memory, and
//! rounded once at the end.
//!
//! ```text
//!                              loop [i] m { combine d_x_scratch k, t }    // f64
//! loop [i] m {          =>     loop [j] n {
//!     combine d_x k, t             a = load d_x_scratch j
//! }                                store d_x j, cast a
//!                              }
//! ```

use crate::analysis::memory::Memory;
use crate::ir::{AccessKind, Function, Inst, IrLevel, Scalar, Signature};
use crate::rewrite::rows::redirect;

/// The most terms that one instruction may add to an `f32` element, one by one. A blocked sum has runs of this length too.
const MOST_TERMS_IN_F32: u64 = 64;

pub(super) fn promote_narrow(mut function: Function, signature: &mut Signature) -> Function {
    for operand in 0..signature.operands.len() {
        let info = &signature.operands[operand];
        // A copy of what is reached in place could cost far more than the accesses to it.
        let is_row = !info.core.is_empty() && !info.in_place && info.record.is_none();
        if !is_row || !matches!(info.scalar, Scalar::F16 | Scalar::Bf16 | Scalar::F32) {
            continue;
        }
        let (memory, literals) = (Memory::of(&function.body.insts), function.literals());
        let mut sums: Vec<_> = memory
            .to(operand)
            .filter(|site| site.kind == AccessKind::Combine)
            .collect();
        sums.dedup_by_key(|site| (site.indices, site.loops().last().map(Inst::loop_index)));
        let scalar = match sums
            .iter()
            .map(|site| site.visits_per_element(&literals))
            .max()
        {
            Some(terms) if terms > MOST_TERMS_IN_F32 => Scalar::F64,
            Some(_) if info.scalar.is_half() => Scalar::F32,
            // A row that may be stored narrow must not be rounded between a write and a read.
            _ if info.narrow && memory.reads_after_write(operand, &literals) => Scalar::F32,
            _ => continue,
        };
        redirect(&mut function, signature, operand, scalar, IrLevel::High);
    }
    function
}
