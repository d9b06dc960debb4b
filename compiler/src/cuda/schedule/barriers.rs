//! Places a barrier wherever the threads of a group could otherwise race on a row's memory.

use std::collections::BTreeSet;

use super::loops::vector_loop;
use crate::analysis::memory::{Memory, Site};
use crate::ir::{AccessKind, Block, Inst, Operand};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Read,
    /// Outside vector loops, only the group's first thread stores.
    WriteByFirst,
    WriteByAny,
}

/// Uses of each operand. Those without core dimensions count as one, `None`: an output may be an input.
type Uses = BTreeSet<(Option<usize>, Use)>;

/// Whether no thread sees another's accesses to the operand at this position.
type IsPrivate<'p> = &'p dyn Fn(usize, &Operand) -> bool;

/// Returns [`ControlPlan::barriers`](super::ControlPlan::barriers).
pub(super) fn place(body: &Block, operands: &[Operand], is_private: IsPrivate) -> BTreeSet<usize> {
    let mut placer = Placer {
        operands,
        is_private,
        position: 0,
        barriers: BTreeSet::new(),
    };
    placer.block(body, Uses::new());
    placer.barriers
}

struct Placer<'p> {
    operands: &'p [Operand],
    is_private: IsPrivate<'p>,
    position: usize,
    barriers: BTreeSet<usize>,
}

impl Placer<'_> {
    /// Takes the uses since the last barrier at the start of the block, and returns those at its end.
    fn block(&mut self, block: &Block, mut pending: Uses) -> Uses {
        for inst in &block.insts {
            let position = self.position;
            self.position += 1;
            if inst.access().is_some() || vector_loop(inst).is_some() {
                let uses = self.uses(inst);
                if conflict(&pending, &uses) {
                    self.barriers.insert(position);
                    pending.clear();
                }
                pending.extend(uses);
            } else if inst.loop_index().is_some() {
                // An iteration may follow any other, and the loop may not run at all.
                pending.extend(self.uses(inst));
                inst.blocks()
                    .for_each(|body| drop(self.block(body, pending.clone())));
            } else if inst.blocks().next().is_some() {
                pending = inst
                    .blocks()
                    .flat_map(|arm| self.block(arm, pending.clone()))
                    .collect();
            }
        }
        pending
    }

    fn uses(&self, inst: &Inst) -> Uses {
        let of = |site: &Site| {
            let kind = match site.loops().find_map(vector_loop) {
                _ if !site.writes() => Use::Read,
                None => Use::WriteByFirst,
                Some(_) => Use::WriteByAny,
            };
            let is_row = |operand: &usize| !self.operands[*operand].core.is_empty();
            (Some(site.access.operand).filter(is_row), kind)
        };
        let can_race = |site: &&Site| {
            let at = site.access.operand;
            site.kind != AccessKind::Combine && !(self.is_private)(at, &self.operands[at])
        };
        let memory = Memory::of([inst]);
        memory.sites.iter().filter(can_race).map(of).collect()
    }
}

fn conflict(earlier: &Uses, later: &Uses) -> bool {
    later.iter().any(|&(operand, later)| {
        let mut earlier = earlier.range((operand, Use::Read)..=(operand, Use::WriteByAny));
        earlier.any(|&(_, earlier)| earlier != later || later == Use::WriteByAny)
    })
}
