//! Takes a few rows through each stage of a body in turn.
//!
//! A sweep that needs an earlier one's total has to wait for the fold, and for any division or root
//! behind it. With the next row's sweep in between, the core has other work meanwhile.

use std::collections::BTreeSet;

use super::writer::{MOST_LETS, Writer, put};
use crate::ir::{Block, Context, Inst, Kind, Value};

fn sweeps(inst: &Inst) -> bool {
    inst.contains(&|inst| matches!(inst.kind, Kind::Sweep(_)))
}

fn folds(inst: &Inst) -> bool {
    inst.contains(&|inst| matches!(&inst.kind, Kind::Sweep(sweep) if !sweep.reducers.is_empty()))
}

/// Whether it is the same for every row, and free to repeat.
fn is_known(inst: &Inst) -> bool {
    match inst.kind {
        Kind::Context(context) => context != Context::Index,
        Kind::Literal(_) | Kind::Constant(_) => true,
        _ => false,
    }
}

/// Cuts the body before each sweep that follows a fold.
fn split(body: &Block) -> Vec<&[Inst]> {
    let (mut stages, mut rest) = (Vec::new(), &body.insts[..]);
    // An opaque helper would see its calls for different rows mixed, and a long body would build slowly.
    let stays_whole =
        rest.len() > MOST_LETS || body.contains(&|inst| matches!(inst.kind, Kind::Opaque(_)));
    while let Some(fold) = rest.iter().position(folds).filter(|_| !stays_whole)
        && let Some(between) = rest[fold + 1..].iter().position(sweeps)
    {
        let stage;
        (stage, rest) = rest.split_at(fold + 1 + between);
        stages.push(stage);
    }
    stages.push(rest);
    stages
}

/// The values from earlier stages that these need.
fn needed(earlier: &[&[Inst]], later: &[&[Inst]]) -> Vec<Value> {
    let mut used = BTreeSet::new();
    for inst in later.iter().copied().flatten() {
        inst.uses(&mut |value| _ = used.insert(value));
    }
    let computed = earlier
        .iter()
        .copied()
        .flatten()
        .filter(|inst| !is_known(inst));
    let values = computed.flat_map(|inst| inst.results.iter().copied());
    values.filter(|value| used.contains(value)).collect()
}

impl<'p> Writer<'p> {
    /// The loops over all the rows, with lanes along each.
    pub(super) fn in_stages(&mut self) {
        let stages = split(&self.program.on_cpu().body);
        let together = if stages.len() > 1 {
            "frame.rows_per_group"
        } else {
            "1usize"
        };
        put!(self, "let (count, together) = (frame.count, {together});");
        let code = if self.program.failures.is_empty() {
            "Never"
        } else {
            "u32"
        };
        put!(self, "type Code = {code};");
        self.declare_ahead();
        put!(
            self,
            "let mut first = 0usize; while first < count {{ let end = count.min(first + together);"
        );
        for number in 0..stages.len() {
            self.stage(&stages, number);
        }
        put!(self, "first = end; }}");
    }

    /// Each stage hands the next what that and later ones need, or else the row's failure.
    fn stage(&mut self, stages: &[&'p [Inst]], number: usize) {
        let [taken, given] =
            [number, number + 1].map(|cut| self.names(&needed(&stages[..cut], &stages[cut..])));
        put!(
            self,
            "let mut handed{number} = handover(); for at in first..end {{"
        );
        self.point_at_step();
        if let Some(before) = number.checked_sub(1) {
            put!(self, "let taken = handed{before}.get(at - first);");
        }
        put!(self, "let row = move || -> Outcome<_, Code> {{");
        if number > 0 {
            put!(self, "let {taken} = taken?;");
        }
        let earlier = stages[..number].iter().copied().flatten();
        earlier
            .filter(|inst| is_known(inst))
            .for_each(|inst| self.inst(inst));
        self.insts(stages[number]);
        put!(
            self,
            "Ok({given}) }}; let outcome = row(); handed{number}.set(at - first, outcome);"
        );
        if number + 1 == stages.len() {
            put!(
                self,
                "if let Err(code) = outcome {{ frame.launcher.fail(at, u32::from(code)); }}"
            );
        }
        put!(self, "}}");
    }
}
