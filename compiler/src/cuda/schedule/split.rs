//! Decides whether a resident row can be split among blocks, each of which keeps its part in registers.
//! `prelude/split.cuh` has the scheme.

use std::collections::{BTreeMap, BTreeSet};

use super::centred_sums::CentredSum;
use super::loops::vector_loop;
use super::numbering::Numbering;
use super::{BodyPlan, Residents};
use crate::analysis::cost::code_size;
use crate::analysis::memory::{Memory, Site};
use crate::ir::{Addressing, Effect, Inst, Value};

/// The most instructions in a loop that runs although its results are known. A branch around it would
/// keep nvcc from sharing its work with later loops.
const MAX_REPEATED: usize = 12;

pub(in crate::cuda) struct Split {
    /// The loops that have reductions, by their indices.
    pub(in crate::cuda) loops: BTreeMap<Value, SplitLoop>,
    /// The numbers that each part publishes.
    pub(in crate::cuda) words: usize,
    /// Whether a branch may skip one of the loops, so that a row does not reach the end of its phase.
    pub(in crate::cuda) has_optional_loops: bool,
    /// Whether the body stores anything outside its loops.
    pub(super) has_tail: bool,
}

pub(in crate::cuda) struct SplitLoop {
    pub(in crate::cuda) phase: usize,
    pub(in crate::cuda) first_word: usize,
    /// Whether later phases run it again, for the registers that it sets, or to save a branch.
    pub(in crate::cuda) is_rerun: bool,
    pub(in crate::cuda) centred: Option<CentredSum>,
}

impl Split {
    /// `None` unless the body may run any number of times, up to its last stores.
    pub(super) fn of(
        plan: &BodyPlan,
        residents: &Residents,
        numbering: &Numbering,
    ) -> Option<Self> {
        let (function, operands) = (&plan.program.function, &plan.program.signature.operands);
        let insts = function.body.flatten();
        let loops = Vec::from_iter(
            insts
                .into_iter()
                .filter_map(|it| Some((it, vector_loop(it)?))),
        );
        let is_seen = |inst: &Inst| match inst.access() {
            Some((access, ..)) if residents.rows.contains(&access.operand) => false,
            _ => inst.has_side_effect(),
        };
        if plan.control.phases.loops.is_empty() || loops.iter().any(|it| it.0.contains(&is_seen)) {
            return None;
        }
        let is_lone_store = |site: &Site| {
            let is_local = operands[site.access.operand].addressing == Addressing::Local;
            site.writes() && !is_local && site.loops().find_map(vector_loop).is_none()
        };
        let mut this = Self {
            loops: BTreeMap::new(),
            words: 0,
            has_optional_loops: false,
            has_tail: Memory::of(&function.body.insts)
                .sites
                .iter()
                .any(is_lone_store),
        };
        let kept = BTreeSet::from_iter(residents.kept.values());
        let sets_registers = |inst: &Inst| {
            inst.effect() == Effect::Writes || inst.results.iter().any(|it| kept.contains(it))
        };
        // The loops that every row runs, in a launch of their own, over all of every part.
        let mut hosts = Vec::new();
        for (inst, parallel) in loops.into_iter().filter(|it| !it.1.reducers.is_empty()) {
            let is_certain = function
                .body
                .insts
                .iter()
                .any(|top| std::ptr::eq(top, inst));
            this.has_optional_loops |= !is_certain;
            let is_whole = residents.dims.len() == 1
                && residents.speculatable.contains(&parallel.index)
                && residents.whole.contains_key(&parallel.index)
                && is_certain;
            let centred = is_whole
                .then(|| CentredSum::of(function, parallel, &hosts, numbering))
                .flatten();
            hosts.extend((is_whole && centred.is_none()).then_some(inst));
            let words = centred
                .as_ref()
                .map_or(parallel.reducers.len(), CentredSum::words);
            let own = SplitLoop {
                phase: this.loops.len(),
                first_word: this.words,
                is_rerun: parallel.body.contains(&sets_registers)
                    || code_size(&parallel.body) <= MAX_REPEATED,
                centred,
            };
            this.loops.insert(parallel.index, own);
            this.words += words;
        }
        Some(this)
    }

    /// The centred sums, each with its loop.
    pub(in crate::cuda) fn centred_sums(&self) -> impl Iterator<Item = (&SplitLoop, &CentredSum)> {
        (self.loops.values()).filter_map(|own| Some((own, own.centred.as_ref()?)))
    }
}
