//! If-conversion by masks: where a condition varies, both arms run, each on its own lanes.
//!
//! ```text
//! y = if c { x.ln() } else { -x }        y = -x                                   speculated
//!                                        if any(c) { y = select(c, x.ln(), y) }   guarded
//! ```

use std::collections::HashSet;

use super::Scheduler;
use super::plan::{Arm, Guard, Masks, Step};
use crate::analysis::uniformity::Uniformity;
use crate::ir::{Block, Inst, InstKind, Op, Scalar, Value};

/// The most operations in an arm that is speculated.
const TINY_ARM: usize = 4;

fn guard(arm: &Block) -> Guard {
    let is_op = |inst: &Inst| matches!(inst.kind, InstKind::Op(_));
    let needs_active_lanes = |inst: &Inst| {
        !is_op(inst)
            && !matches!(
                inst.kind,
                InstKind::LiteralTable(_) | InstKind::If(_) | InstKind::Call(_)
            )
    };
    if arm.insts.len() <= TINY_ARM && arm.insts.iter().all(is_op) {
        Guard::Speculated
    } else if arm.contains(&needs_active_lanes) {
        Guard::AnyActiveLane
    } else {
        Guard::AnyLane
    }
}

/// The instructions that no varying branch, divergent loop or failed lane of a parallel loop masks.
pub(super) fn unmasked(block: &Block, uniformity: &Uniformity) -> HashSet<*const Inst> {
    let mut found = HashSet::new();
    for inst in &block.insts {
        found.insert(std::ptr::from_ref(inst));
        let masks = match &inst.kind {
            InstKind::If(_) => uniformity.varies(inst.args[0]),
            InstKind::SerialLoop(serial) => uniformity.diverges(serial, inst.trip_count()),
            InstKind::ParallelLoop(parallel) if parallel.is_innermost() => {
                inst.contains(&|inst| matches!(inst.kind, InstKind::Check(_)))
            }
            _ => false,
        };
        for nested in inst.blocks().filter(|_| !masks) {
            found.extend(unmasked(nested, uniformity));
        }
    }
    found
}

impl<'p> Scheduler<'p, '_> {
    pub(super) fn branch(&self, inst: &'p Inst, blocks: &'p [Block; 2]) -> Step<'p> {
        let mut arms = [(true, &blocks[0]), (false, &blocks[1])].map(|(holds, block)| Arm {
            holds,
            guard: guard(block),
            steps: self.steps(&block.insts),
            yields: &block.yields,
        });
        if !self.uniformity.varies(inst.args[0]) {
            return Step::Branch(inst, arms);
        }
        // A speculated arm goes first, so that the blend is skipped together with the other arm.
        if arms[1].guard == Guard::Speculated {
            arms.reverse();
        }
        Step::MaskedBranch(inst, arms)
    }

    /// A comparison's mask is as wide as its operands, and control flow takes the commoner width. Both
    /// save conversions.
    pub(super) fn masks(&self) -> Masks {
        let varies = |value: &&Value| self.uniformity.varies(**value);
        let ty = |value: &Value| self.function.ty(*value);
        let mut ops = self.function.body.flatten();
        ops.retain(|inst| matches!(inst.kind, InstKind::Op(_)) && varies(&&inst.results[0]));
        let has_mask = |inst: &&&Inst| {
            matches!(
                inst.kind,
                InstKind::Op(Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Select)
            )
        };
        let voters = ops.iter().filter(has_mask);
        let wide = voters.clone().filter(|inst| ty(&inst.args[1]).bits() == 64);
        let is_mostly_wide = 2 * wide.count() > voters.count();
        let control = if is_mostly_wide { 64 } else { 32 };
        let mut of_values = vec![control; self.function.values.len()];
        for inst in ops {
            let first = inst.args.iter().find(varies).expect("the result varies");
            of_values[inst.results[0].index()] = match ty(&inst.args[inst.args.len() - 1]) {
                Scalar::Bool => of_values[first.index()],
                compared => compared.bits(),
            };
        }
        Masks { control, of_values }
    }
}
