//! Computes once what depends only on arguments that are the same for a whole call of the body.
//!
//! Which arguments are scalars or broadcast is known only at run time. So costly work is grouped by
//! the operands it depends on, and a group whose operands all have step 0 runs in the first step only.
//! One whose operands are the same for several lines, as a broadcast row is, runs in the first line only.

use std::collections::{BTreeMap, BTreeSet};

use super::cost;
use super::writer::{MOST_LETS, Writer, put};
use crate::ir::{Block, Context, Inst, Kind, Value};
use crate::program::Program;
use crate::signature::Role;

/// The least work, for each value kept, that pays for a branch and a reload.
const WORTH_KEEPING: u32 = 8;
/// A group with more results would hold too many registers while the rest of the kernel runs.
const MOST_KEPT: usize = 4;

/// One bit for each operand.
type Operands = u128;

/// A stretch of the reordered body.
pub(super) struct Section<'p> {
    pub(super) insts: Vec<&'p Inst>,
    /// Its number among the groups that are worth keeping, if it is one.
    pub(super) group: Option<usize>,
    /// For such a group, the operands that it depends on, and the results that other code uses.
    operands: Operands,
    pub(super) kept: Vec<Value>,
}

/// An elementwise body, reordered: each section needs only earlier ones.
pub(super) struct Schedule<'p> {
    pub(super) sections: Vec<Section<'p>>,
}

/// The operands that each instruction depends on, unless it has an effect or depends on more.
fn dependencies(program: &Program, body: &Block) -> Vec<Option<Operands>> {
    let mut of_value = vec![Some(0); program.on_cpu().values.len()];
    let own = |inst: &Inst| match inst.kind {
        Kind::Load(access) if program.signature.operands[access.operand].role == Role::In => {
            Operands::checked_shl(1, access.operand as u32)
        }
        Kind::Load(_) | Kind::Context(Context::Index) => None,
        // These must not run ahead of a check that keeps an index in range, or a loop short.
        Kind::Table(_) | Kind::Loop(_) | Kind::Sweep(_) if !program.failures.is_empty() => None,
        _ => (!inst.has_effect()).then_some(0),
    };
    let of_inst = |inst: &Inst| {
        let mut operands = own(inst);
        let mut add = |more: Option<Operands>| operands = operands.zip(more).map(|(a, b)| a | b);
        for block in inst.blocks() {
            block.walk(&mut |nested| add(own(nested)));
        }
        inst.uses(&mut |value| add(of_value[value.index()]));
        for result in &inst.results {
            of_value[result.index()] = operands;
        }
        operands
    };
    body.insts.iter().map(of_inst).collect()
}

impl<'p> Section<'p> {
    /// One that always runs.
    pub(super) fn plain(insts: Vec<&'p Inst>) -> Self {
        Self {
            insts,
            group: None,
            operands: 0,
            kept: Vec::new(),
        }
    }
}

impl<'p> Schedule<'p> {
    /// `None` if there is nothing to keep.
    pub(super) fn of(program: &'p Program) -> Option<Self> {
        let (function, body) = (program.on_cpu(), &program.on_cpu().body);
        if !program.signature.dims.is_empty() || body.insts.len() > MOST_LETS {
            return None;
        }
        let dependencies = dependencies(program, body);
        let inputs = dependencies
            .iter()
            .flatten()
            .fold(0, |all, more| all | more);
        let only_inputs =
            |(inst, operands): (&Inst, &Option<_>)| operands.is_some() || inst.results.is_empty();
        // Some argument is an array, or there would be just one element.
        let impossible = body
            .insts
            .iter()
            .zip(&dependencies)
            .all(only_inputs)
            .then_some(inputs);

        // Sorted so that a set of operands follows its subsets, and its work follows its loads.
        let mut sets = BTreeMap::<(Operands, bool), Vec<usize>>::new();
        for (at, (inst, operands)) in body.insts.iter().zip(&dependencies).enumerate() {
            let is_work = !matches!(inst.kind, Kind::Load(_));
            if let Some(operands) = *operands {
                sets.entry((operands, is_work)).or_default().push(at);
            }
        }
        let mut users = vec![BTreeSet::new(); function.values.len()];
        for (at, inst) in body.insts.iter().enumerate() {
            inst.uses(&mut |value| _ = users[value.index()].insert(at));
        }

        let mut early = vec![false; body.insts.len()];
        let mut sections = Vec::new();
        for (&(operands, is_work), members) in sets.iter().rev() {
            let insts = members.iter().map(|&at| &body.insts[at]);
            let escapes = |value: &Value| {
                users[value.index()]
                    .iter()
                    .any(|at| members.binary_search(at).is_err())
            };
            let mut kept: Vec<_> = insts
                .clone()
                .flat_map(|inst| inst.results.clone())
                .filter(escapes)
                .collect();
            let worth = is_work
                && operands != 0
                && Some(operands) != impossible
                && (1..=MOST_KEPT).contains(&kept.len())
                && cost::of_insts(function, insts)[0] >= WORTH_KEEPING * kept.len() as u32;
            if !worth {
                kept.clear();
            }
            // Only what a kept group needs moves ahead of the rest.
            for &at in members.iter().rev() {
                let mut users = body.insts[at]
                    .results
                    .iter()
                    .flat_map(|result| &users[result.index()]);
                early[at] = worth || users.any(|&user| early[user]);
            }
            let insts = members
                .iter()
                .filter(|&&at| early[at])
                .map(|&at| &body.insts[at])
                .collect();
            sections.push(Section {
                insts,
                group: None,
                operands,
                kept,
            });
        }
        sections.reverse();
        let groups = sections.iter_mut().filter(|group| !group.kept.is_empty());
        for (number, section) in groups.enumerate() {
            section.group = Some(number);
        }
        let rest = body.insts.iter().zip(&early).filter(|(_, early)| !**early);
        sections.push(Section::plain(rest.map(|(inst, _)| inst).collect()));
        early.contains(&true).then_some(Self { sections })
    }

    /// The operands and the number of results of each group that is worth keeping.
    pub(super) fn kept(&self) -> Vec<(Operands, usize)> {
        let groups = self.sections.iter().filter(|group| group.group.is_some());
        groups
            .map(|group| (group.operands, group.kept.len()))
            .collect()
    }
}

impl<'p> Writer<'p> {
    /// Before the loop.
    pub(super) fn declare_kept(&mut self, schedule: &Schedule<'p>) {
        for (number, (operands, _)) in schedule.kept().into_iter().enumerate() {
            let operands = (0..Operands::BITS).filter(|operand| operands >> operand & 1 == 1);
            let steps: Vec<_> = operands
                .map(|operand| format!("view{operand}.step"))
                .collect();
            put!(self, "let memo{number} = memo(frame, {number});");
            put!(self, "let steady{number} = ({}) == 0;", steps.join(" | "));
        }
    }

    /// Before a single loop, which keeps a steady group's results in a slot.
    pub(super) fn declare_slots(&mut self, schedule: &Schedule<'p>) {
        for number in 0..schedule.kept().len() {
            put!(
                self,
                "let mut slot{number} = empty_slot(); let kept{number} = in_memory(&mut slot{number});"
            );
        }
    }

    /// One step of the loop. No lane has failed yet when the groups run, so they compute every lane.
    pub(super) fn scheduled(&mut self, schedule: &Schedule<'p>) {
        for Section {
            insts, group, kept, ..
        } in &schedule.sections
        {
            let Some(number) = group else {
                insts.iter().for_each(|inst| self.inst(inst));
                continue;
            };
            let kept = self.names(kept);
            put!(
                self,
                "let {kept} = if steady{number} && at != 0 {{ *kept{number} }} \
                 else if memo{number}.is_filled {{ memo{number}.read(at / LANES) }} else {{"
            );
            insts.iter().for_each(|inst| self.inst(inst));
            put!(
                self,
                "if steady{number} {{ *kept{number} = {kept}; }} else {{ memo{number}.write(at / LANES, {kept}); }} {kept} }};"
            );
        }
    }
}
