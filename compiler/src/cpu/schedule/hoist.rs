//! Hoisting: costly work on broadcast arguments is not repeated for each element.
//!
//! Which arguments are broadcast is known only at run time. So work is grouped by the operands that it
//! depends on, and moved to the front of the body. A group whose operands are all scalars runs for the first
//! vector only. One whose operands are the same for several lines, as a broadcast row is, runs in the first
//! line only, and leaves its results in the frame's hoist buffer.
//!
//! ```text
//! a = load x              b = load rate
//! b = load rate           c = hoisted on rate { exp b }
//! c = exp b               a = load x
//! store y, a * c          store y, a * c
//! ```

use std::collections::{BTreeMap, BTreeSet};

use super::plan::HoistedGroup;
use super::{LONG_BLOCK, Scheduler, is_load};
use crate::ir::{Addressing, Effect, Inst, InstKind, Role, SystemValue, Value};

/// The least work, for each result of a group, that pays for a branch and a reload.
const MIN_WORK: u32 = 8;
/// A group with more results would hold too many registers while the rest of the body runs.
const MAX_RESULTS: usize = 4;

/// One bit for each operand.
type Operands = u128;

/// A stretch of the reordered body, which needs only earlier ones.
pub(super) struct Section<'p> {
    pub(super) insts: Vec<&'p Inst>,
    /// The number of the hoisted group that it is, if it is one.
    pub(super) group: Option<usize>,
}

impl<'p> Scheduler<'p, '_> {
    /// The inputs that each instruction depends on. `None` if it depends on more, or must stay in place.
    fn dependencies(&self) -> Vec<Option<Operands>> {
        let operands = &self.program.signature.operands;
        let can_fail = !self.program.failures.is_empty();
        let own = |inst: &Inst| match inst.kind {
            InstKind::Load(access)
                if operands[access.operand].role == Role::In
                    && operands[access.operand].addressing == Addressing::PerElement =>
            {
                Operands::checked_shl(1, access.operand as u32)
            }
            InstKind::Load(_) | InstKind::SystemValue(SystemValue::Index) => None,
            // A table look-up or a loop must not run ahead of a check that bounds its index or its length.
            _ if can_fail && (inst.effect() == Effect::Reads || inst.loop_index().is_some()) => {
                None
            }
            _ => (!inst.has_side_effect()).then_some(0),
        };
        let mut of_value = vec![Some(0); self.function.values.len()];
        let of_inst = |inst: &Inst| {
            let mut all = Some(0);
            let mut add = |more: Option<Operands>| all = all.zip(more).map(|(a, b)| a | b);
            inst.walk(&mut |nested| add(own(nested)));
            inst.uses(&mut |value| add(of_value[value.index()]));
            for result in &inst.results {
                of_value[result.index()] = all;
            }
            all
        };
        self.function.body.insts.iter().map(of_inst).collect()
    }

    /// The body in its new order, and the groups that are worth hoisting.
    pub(super) fn hoist(&self) -> (Vec<Section<'p>>, Vec<HoistedGroup>) {
        let insts = &self.function.body.insts;
        // Sorted so that a set of operands follows its subsets, and its work follows its loads.
        let mut sets = BTreeMap::<(Operands, bool), Vec<usize>>::new();
        // Some argument is an array, or there would be just one element. So if every value comes from the
        // inputs, those cannot all be broadcast.
        let mut all_inputs = Some(0);
        let mut users = vec![BTreeSet::new(); self.function.values.len()];
        for (at, (inst, operands)) in insts.iter().zip(self.dependencies()).enumerate() {
            inst.uses(&mut |value| _ = users[value.index()].insert(at));
            if let Some(operands) = operands.filter(|_| insts.len() <= LONG_BLOCK) {
                sets.entry((operands, !is_load(inst))).or_default().push(at);
                all_inputs = all_inputs.map(|all| all | operands);
            } else if !inst.results.is_empty() {
                all_inputs = None;
            }
        }

        // The same holds for the inputs of one leaf of an accumulator.
        let has_leaf = |set: Operands| {
            let holds = |input: usize| set.checked_shr(input as u32).is_some_and(|it| it & 1 == 1);
            (self.program.signature.leaves.iter()).any(|inputs| inputs.clone().all(holds))
        };

        // From the last set to the first, since an instruction moves only if a hoisted one needs it.
        let (mut moves, mut candidates) = (vec![false; insts.len()], Vec::new());
        for (&(operands, is_work), members) in sets.iter().rev() {
            let own = members.iter().map(|&at| &insts[at]);
            let escapes =
                |value: &Value| users[value.index()].iter().any(|at| !members.contains(at));
            let results = own.clone().flat_map(|inst| inst.results.clone());
            let results: Vec<_> = results.filter(escapes).collect();
            let pays = is_work
                && operands != 0
                && Some(operands) != all_inputs
                && !has_leaf(operands)
                && (1..=MAX_RESULTS).contains(&results.len())
                && self.work.of(own)[0] >= MIN_WORK * results.len() as u32;
            for &at in members.iter().rev() {
                let mut users = insts[at]
                    .results
                    .iter()
                    .flat_map(|value| &users[value.index()]);
                moves[at] = pays || users.any(|&user| moves[user]);
            }
            let operands = Vec::from_iter((0..128).filter(|bit| operands >> bit & 1 == 1));
            candidates.push((members, pays.then_some(HoistedGroup { operands, results })));
        }

        let (mut sections, mut groups) = (Vec::new(), Vec::new());
        for (members, hoisted) in candidates.into_iter().rev() {
            let moved = members.iter().filter(|&&at| moves[at]);
            sections.push(Section {
                insts: moved.map(|&at| &insts[at]).collect(),
                group: hoisted.is_some().then_some(groups.len()),
            });
            groups.extend(hoisted);
        }
        let rest = (0..insts.len()).filter(|&at| !moves[at]);
        let insts = rest.map(|at| &insts[at]).collect();
        sections.push(Section { insts, group: None });
        (sections, groups)
    }
}
