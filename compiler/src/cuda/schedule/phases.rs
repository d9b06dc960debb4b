//! Decides whether a large row can be split among many groups, which cannot wait for each other.
//!
//! Each outermost parallel loop is then a launch of its own, a *phase*. The code around those loops runs
//! again in every phase, so it must not read what the kernel writes, and its stores wait for a last phase.

use std::collections::{BTreeMap, BTreeSet};

use super::Scans;
use super::loops::{is_parallel, vector_loop};
use crate::analysis::memory::{Memory, Site};
use crate::ir::{Addressing, Block, Inst, InstKind, Program, Value};

/// The most launches for one call.
const MAX_PHASES: usize = 12;

#[derive(Default)]
pub(in crate::cuda) struct Phases {
    /// By the loop's index. Empty if a row cannot be split.
    pub(in crate::cuda) loops: BTreeMap<Value, Phase>,
    /// One for each loop, and two for a scan.
    pub(in crate::cuda) count: usize,
    /// The number of results that pass from one phase to later ones.
    pub(in crate::cuda) reductions: usize,
    /// Whether anything is left to store or to report after the last loop.
    pub(in crate::cuda) has_tail: bool,
}

#[derive(Clone, Copy)]
pub(in crate::cuda) struct Phase {
    pub(in crate::cuda) number: usize,
    pub(in crate::cuda) first_reduction: usize,
    /// For a nest: whether groups that its outer loop leaves idle may divide its inner loop.
    pub(in crate::cuda) divides_inner: bool,
}

impl Phases {
    /// The `resident` rows stay in registers, so their accesses may repeat.
    pub(super) fn of(program: &Program, scans: &Scans, resident: &BTreeSet<usize>) -> Option<Self> {
        let (body, operands) = (&program.function.body, &program.signature.operands);
        let memory = Memory::of(&body.insts);
        let is_lone = |site: &Site| !site.loops().any(is_parallel);
        let lone = (memory.sites.iter().filter(|site| is_lone(site)))
            .filter(|site| operands[site.access.operand].addressing != Addressing::Local)
            .filter(|site| !resident.contains(&site.access.operand));
        let can_repeat = |site: &Site| match site.writes() {
            true => (memory.to(site.access.operand)).all(|it| it.writes() && is_lone(it)),
            false => !memory.writes(site.access.operand),
        };
        let mut phases = Self {
            has_tail: lone.clone().any(Site::writes) || body.contains(&is_check),
            ..Self::default()
        };
        phases.add(body, scans)?;
        (phases.count <= MAX_PHASES && lone.clone().all(can_repeat)).then_some(phases)
    }

    /// `None` if a parallel loop is inside a serial one.
    fn add(&mut self, block: &Block, scans: &Scans) -> Option<()> {
        for inst in &block.insts {
            match &inst.kind {
                InstKind::ParallelLoop(parallel) => {
                    let phase = Phase {
                        number: self.count,
                        first_reduction: self.reductions,
                        divides_inner: !parallel.is_innermost() && divides_inner(inst),
                    };
                    self.loops.insert(parallel.index, phase);
                    self.count += 1 + usize::from(scans.contains_key(&parallel.index));
                    self.reductions += inst.results.len();
                }
                InstKind::SerialLoop(_) if inst.contains(&is_parallel) => return None,
                _ => inst.blocks().try_for_each(|arm| self.add(arm, scans))?,
            }
        }
        Some(())
    }
}

pub(super) fn is_check(inst: &Inst) -> bool {
    matches!(inst.kind, InstKind::Check(_))
}

/// Whether a nest has one inner loop, with no result, and uses what it writes only there.
fn divides_inner(nest: &Inst) -> bool {
    let mut loops = Vec::new();
    nest.walk(&mut |inst| loops.extend(inst.loop_index().map(|_| inst)));
    let [_, inner] = loops[..] else { return false };
    let memory = Memory::of([nest]);
    let is_inside = |site: &Site| site.loops().count() == 2 || !memory.writes(site.access.operand);
    vector_loop(inner).is_some_and(|parallel| parallel.reducers.is_empty())
        && !inner.contains(&is_check)
        && memory.sites.iter().all(is_inside)
}
