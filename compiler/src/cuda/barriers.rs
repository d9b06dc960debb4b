//! Finds where the threads that share a row must wait for each other.

use std::collections::BTreeSet;

use crate::ir::{Block, Inst, InstKind, Operand};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Read,
    /// By the group's first thread, outside the shared sweeps.
    WriteAlone,
    WriteShared,
}

/// Uses of memory. Operands without core dimensions count as one, `None`: an output may be an input.
#[derive(Clone, Default)]
pub(super) struct Uses(BTreeSet<(Option<usize>, Use)>);

impl Uses {
    /// All that an instruction does, at any depth.
    pub(super) fn of(inst: &Inst, operands: &[Operand]) -> Self {
        let mut uses = Self::default();
        uses.collect(inst, operands, Use::WriteAlone);
        uses
    }

    fn collect(&mut self, inst: &Inst, operands: &[Operand], mut write: Use) {
        let memory = |operand: usize| (!operands[operand].core.is_empty()).then_some(operand);
        match &inst.kind {
            InstKind::Load(access) => self.0.extend([(memory(access.operand), Use::Read)]),
            InstKind::Store(access) => self.0.extend([(memory(access.operand), write)]),
            InstKind::ParallelLoop(sweep) if sweep.is_innermost() => write = Use::WriteShared,
            _ => {}
        }
        for inst in inst.blocks().flat_map(|block: &Block| &block.insts) {
            self.collect(inst, operands, write);
        }
    }

    /// Whether `next` must wait until all threads have done these.
    pub(super) fn conflicts(&self, next: &Self) -> bool {
        next.0.iter().any(|&(memory, later)| {
            let mut earlier = self
                .0
                .range((memory, Use::Read)..=(memory, Use::WriteShared));
            earlier.any(|&(_, earlier)| earlier != later || later == Use::WriteShared)
        })
    }

    pub(super) fn add(&mut self, others: &Self) {
        self.0.extend(&others.0);
    }
}
