//! Decides whether a resident row can be split among blocks, each of which keeps its part in registers.
//! `prelude/split.cuh` has the scheme.

use std::collections::{BTreeMap, BTreeSet};

use super::centred_sums::{CentredSums, Chain, StandIn};
use super::loops::{is_parallel, vector_loop};
use super::numbering::Numbering;
use super::{BodyPlan, Phases, Residents};
use crate::analysis::memory::{Memory, Site};
use crate::ir::{Addressing, Effect, Inst, Value};

#[derive(Default)]
pub(in crate::cuda) struct Split {
    /// The loops that have reductions, by their indices.
    pub(in crate::cuda) loops: BTreeMap<Value, SplitLoop>,
    /// The code before each loop of centred sums, by the position in the body of the loop that precedes it.
    pub(in crate::cuda) gaps: BTreeMap<usize, Gap>,
    /// What a part uses in place of each of these values, in a host's phase, and the word in which it publishes that.
    pub(in crate::cuda) stand_ins: BTreeMap<Value, (StandIn, usize)>,
    /// The word of each total.
    pub(in crate::cuda) totals: BTreeMap<Value, usize>,
    /// The numbers that each part publishes.
    pub(in crate::cuda) words: usize,
    /// Whether a branch may skip one of the loops, so that a row does not reach the end of its phase.
    pub(in crate::cuda) has_optional_loops: bool,
    /// Whether the body stores anything to memory outside its loops.
    pub(super) has_tail: bool,
}

pub(in crate::cuda) struct SplitLoop {
    pub(in crate::cuda) phase: usize,
    /// The phase in which the parts compute its totals: its own, or its host's.
    pub(in crate::cuda) host: usize,
    pub(in crate::cuda) first_word: usize,
    /// Whether later phases run it again, for the registers that it sets.
    pub(in crate::cuda) is_rerun: bool,
    /// Whether the next loop has the same host.
    pub(in crate::cuda) is_followed: bool,
    pub(in crate::cuda) centred: Option<CentredSums>,
}

/// The instructions between two loops, which the phase `host` skips.
pub(in crate::cuda) struct Gap {
    pub(in crate::cuda) host: usize,
    /// The position of the second loop.
    pub(in crate::cuda) end: usize,
}

impl Split {
    /// `None` unless the body may run any number of times, up to its last stores.
    pub(super) fn of(
        plan: &BodyPlan,
        residents: &Residents,
        numbering: &Numbering,
    ) -> Option<Self> {
        let (function, operands) = (&plan.program.function, &plan.program.signature.operands);
        let is_seen = |inst: &Inst| match inst.access() {
            Some((access, ..)) if residents.rows.contains(&access.operand) => false,
            _ => inst.has_side_effect(),
        };
        Phases::of(&plan.program, &plan.scans, &residents.rows)?;
        if (function.body).contains(&|inst| is_parallel(inst) && inst.contains(&is_seen)) {
            return None;
        }
        let is_lone_store = |site: &Site| {
            let is_local = operands[site.access.operand].addressing == Addressing::Local;
            is_seen(site.inst) && !is_local
        };
        let mut this = Self {
            has_tail: (Memory::of(&function.body.insts).sites.iter()).any(is_lone_store),
            ..Self::default()
        };
        this.add_loops(plan, residents, numbering);
        Some(this)
    }

    fn add_loops(&mut self, plan: &BodyPlan, residents: &Residents, numbering: &Numbering) {
        let function = &plan.program.function;
        let (definitions, kept) = (
            function.definitions(),
            BTreeSet::from_iter(residents.kept.values()),
        );
        let sets_registers = |inst: &Inst| {
            inst.effect() == Effect::Writes || inst.results.iter().any(|it| kept.contains(it))
        };
        // The chain that the next loop may join, and the position and the index of its last loop.
        let mut open: Option<(Chain, usize, Value)> = None;
        for (position, top) in function.body.insts.iter().enumerate() {
            let mut loops = Vec::new();
            top.walk(&mut |inst| loops.extend(vector_loop(inst).map(|it| (inst, it))));
            if loops.is_empty() {
                open.iter_mut().for_each(|(chain, ..)| chain.skip(top));
            }
            for (inst, parallel) in loops {
                let earlier = open.take();
                if parallel.reducers.is_empty() {
                    continue;
                }
                let is_certain = std::ptr::eq(top, inst);
                self.has_optional_loops |= !is_certain;
                // Every row runs it, over all of every part, and on any values.
                let is_whole = residents.dims.len() == 1
                    && residents.speculatable.contains(&parallel.index)
                    && residents.whole.contains_key(&parallel.index)
                    && is_certain;
                let phase = self.loops.len();
                let mut own = SplitLoop {
                    phase,
                    host: phase,
                    first_word: self.words,
                    is_rerun: parallel.body.contains(&sets_registers),
                    is_followed: false,
                    centred: None,
                };
                self.totals
                    .extend(inst.results.iter().copied().zip(self.words..));
                if let Some((mut chain, start, last)) = earlier.filter(|_| is_whole)
                    && let Some(sums) = chain.follow(inst, parallel)
                {
                    let last = self.loops.get_mut(&last).expect("it was added");
                    (last.is_followed, own.host) = (true, last.host);
                    self.gaps.insert(
                        start,
                        Gap {
                            host: own.host,
                            end: position,
                        },
                    );
                    self.words += sums.terms.len();
                    own.centred = Some(sums);
                    self.add_stand_ins(&chain);
                    open = Some((chain, position, parallel.index));
                } else {
                    self.words += inst.results.len();
                    let chain = Chain::new((function, &definitions), numbering, inst);
                    open = is_whole.then_some((chain, position, parallel.index));
                }
                self.loops.insert(parallel.index, own);
            }
        }
    }

    fn add_stand_ins(&mut self, chain: &Chain) {
        for (&value, stand_in) in &chain.stand_ins {
            self.stand_ins.entry(value).or_insert_with(|| {
                let word = self.words;
                self.words += usize::from(!matches!(stand_in, StandIn::One));
                (stand_in.clone(), word)
            });
        }
    }

    /// The loops that need no launch of their own.
    pub(in crate::cuda) fn centred_sums(&self) -> impl Iterator<Item = (&SplitLoop, &CentredSums)> {
        (self.loops.values()).filter_map(|own| Some((own, own.centred.as_ref()?)))
    }
}
