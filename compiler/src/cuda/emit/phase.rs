//! An outermost parallel loop of a row that may be split among groups. `Parts` in `prelude/rows.cuh` has the scheme.

use super::expression::type_name;
use super::instructions::Writer;
use super::text::emit;
use super::vector_loop::can_fail;
use crate::cuda::schedule::Phase;
use crate::ir::{ParallelLoop, Value};

pub(super) struct OpenPhase {
    number: usize,
    /// The index of a nest's outer loop.
    pub(super) outer: Option<Value>,
    /// An expression for this group's `Share` of a vector loop, if it divides that with others.
    pub(super) share: Option<String>,
}

impl Writer<'_> {
    pub(super) fn phase(
        &mut self,
        parallel: &ParallelLoop,
        phase: Phase,
        count: &str,
        results: &[Value],
    ) {
        let (number, can_fail) = (phase.number, can_fail(parallel));
        emit!(self.text, "if (parts.ends_before({number})) return 0;");
        if can_fail {
            emit!(self.text, "u64 lowest{number} = no_failure;");
        }
        self.text.open(&format!("if (parts.runs({number}))"));
        match self.control.vector_loops.get(&parallel.index) {
            Some(plan) => {
                let (outer, share) = (None, Some("parts.share".to_owned()));
                self.open_phase = Some(OpenPhase {
                    number,
                    outer,
                    share,
                });
                self.vector_loop(parallel, plan, count, results);
            }
            None => self.nest(parallel, phase, count),
        }
        self.open_phase = None;

        let reductions = || (phase.first_reduction..).zip(parallel.reducers.iter().zip(results));
        if can_fail {
            emit!(self.text, "failed{number}:;");
        }
        self.text.otherwise();
        if can_fail {
            emit!(self.text, "lowest{number} = parts.failure({number});");
        }
        for (slot, (how, &result)) in reductions() {
            let ty = type_name(self.function.ty(result));
            let total = format!("parts.template collect<{ty}>(group, {how:?}, {slot})");
            emit!(self.text, "{} = {total};", self.name(result));
        }
        self.text.close("");
        for (_, (how, &result)) in reductions() {
            let name = self.name(result);
            emit!(self.text, "{name} = group.reduce({how:?}, {name});");
        }

        self.text.open(&format!("if (parts.phase == {number})"));
        if can_fail {
            let test = format!("group.rank == 0 && lowest{number} != no_failure");
            let fail = format!("parts.fail({number}, lowest{number})");
            emit!(self.text, "if ({test}) {fail};");
        }
        for (slot, (_, &result)) in reductions() {
            let publish = format!("parts.publish({slot}, {})", self.name(result));
            emit!(self.text, "if (group.rank == 0) {publish};");
        }
        self.text.line("return 0;");
        self.text.close("");
        if can_fail {
            let lowest = format!("lowest{number}");
            emit!(
                self.text,
                "if ({lowest} != no_failure) return code_of({lowest});"
            );
        }
    }

    /// The outer loop of a nest, whose iterations the groups divide.
    fn nest(&mut self, parallel: &ParallelLoop, phase: Phase, count: &str) {
        let (outer, inner) = match phase.divides_inner {
            true => {
                let [outer, inner] =
                    ["outer", "inner"].map(|it| format!("parts.share.{it}({count})"));
                (outer, Some(inner))
            }
            false => ("parts.share".to_owned(), None),
        };
        self.open_phase = Some(OpenPhase {
            number: phase.number,
            outer: Some(parallel.index),
            share: inner,
        });
        let (declaration, index) = (self.declare(parallel.index), self.name(parallel.index));
        let step = format!("{index} += 1u << {outer}.log2");
        let head = format!("for ({declaration} = {outer}.number; {index} < {count}; {step})");
        self.text.line("#pragma unroll 1");
        self.text.open(&head);
        self.block(&parallel.body);
        self.text.close("");
    }

    /// The statement that abandons the row, outside any vector loop, with a failure's code.
    pub(super) fn leave(&self, code: &str) -> String {
        match &self.open_phase {
            None => format!("return {code};"),
            Some(OpenPhase { number, outer, .. }) => {
                let index = outer.map_or("0", |index| self.name(index));
                format!("{{ lowest{number} = failure_at({index}, {code}); goto failed{number}; }}")
            }
        }
    }

    /// The same after a vector loop, whose `failure` has its iteration too.
    pub(super) fn leave_with(&self, failure: &str) -> String {
        match &self.open_phase {
            Some(OpenPhase {
                number,
                outer: None,
                ..
            }) => format!("{{ lowest{number} = {failure}; goto failed{number}; }}"),
            _ => self.leave(&format!("code_of({failure})")),
        }
    }
}
