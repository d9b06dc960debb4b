//! A body whose rows stay in registers. Its vector loops are unrolled in full, so that each scalar has a register.

use std::collections::{BTreeSet, HashSet};

use super::expression::type_name;
use super::instructions::Writer;
use super::text::{commas, emit};
use super::vector_loop::{OpenLoop, can_fail};
use crate::cuda::schedule::Residents;
use crate::ir::{Inst, InstKind, ParallelLoop, Role, Value};

const IS_LIVE: &str = "step * Lanes + lane < live";

/// The register of a value that a later loop uses.
fn kept(value: Value) -> String {
    format!("kept{}[step * Lanes + lane]", value.0)
}

impl Writer<'_> {
    pub(super) fn resident_body(&mut self, residents: &Residents) {
        let scope = self.scope;
        let on_row = |row: usize, method: &str| {
            let (name, dim) = (scope.operand_name(row), scope.operands[row].core[0]);
            format!("{name}.{method}(slots, live{dim});")
        };
        for dim in &residents.dims {
            emit!(
                self.text,
                "const u32 live{dim} = slots.live(parts.own(call.dims[{dim}]));"
            );
        }
        for value in BTreeSet::from_iter(residents.held()) {
            let ty = type_name(self.function.ty(value));
            emit!(self.text, "{ty} kept{}[Lanes * Batch];", value.0);
        }
        (residents.split.iter()).for_each(|split| self.define_exponentials(split));
        for (position, inst) in self.function.body.insts.iter().enumerate() {
            let fetched = residents.fetches.get(&position).into_iter().flatten();
            (fetched.clone()).for_each(|&row| self.text.line(&on_row(row, "fetch")));
            for &row in fetched {
                if residents.widened.contains(&row) {
                    let repeats = scope.plan.repeatable.contains(&row);
                    emit!(
                        self.text,
                        "{}.template widen<{repeats}>();",
                        scope.operand_name(row)
                    );
                }
            }
            self.statement(inst);
        }
        self.text.line("if (!parts.stores_rows()) return 0;");
        for &row in &residents.rows {
            if matches!(scope.operands[row].role, Role::Out | Role::InOut) {
                self.text.line(&on_row(row, "flush"));
            }
        }
    }

    pub(super) fn resident_loop(
        &mut self,
        parallel: &ParallelLoop,
        count: &str,
        results: &[Value],
        residents: &Residents,
    ) {
        let split = residents.split.as_ref();
        let phase = split.and_then(|split| Some((split, split.loops.get(&parallel.index)?)));
        let mut head = String::new();
        if let Some((split, own)) = phase {
            if split.has_optional_loops {
                emit!(self.text, "if (parts.ends_before({})) return 0;", own.phase);
            }
            head.extend((!own.is_rerun).then(|| format!("if (!parts.collects({}))", own.phase)));
        }
        let mut totals = Vec::new();
        for (how, &result) in parallel.reducers.iter().zip(results) {
            let (ty, name) = (type_name(self.function.ty(result)), self.name(result));
            totals.push(format!("Total<{how:?}, {ty}>{{{name}}}"));
            emit!(self.text, "{name} = identity<{ty}>({how:?});");
        }
        self.text.open(&head);
        self.resident_steps(parallel, count, results, residents);
        self.text.close("");
        (phase.iter()).for_each(|(_, own)| self.collect(parallel, own, count, results));
        if !totals.is_empty() {
            emit!(self.text, "group.reduce_each({});", commas(totals));
        }
        (phase.iter()).for_each(|(split, own)| self.publish(parallel, split, own, count, results));
    }

    /// Runs the loop on this thread's slots. Its body is cut at each division that all lanes make together.
    fn resident_steps(
        &mut self,
        parallel: &ParallelLoop,
        count: &str,
        results: &[Value],
        residents: &Residents,
    ) {
        let open = OpenLoop {
            number: self.number(),
            index: parallel.index,
            accesses: &[],
        };
        let divides = |inst: &Inst| {
            inst.results
                .iter()
                .any(|it| residents.divisions.contains(it))
        };
        let body = &parallel.body.insts;
        // Unless it is pinned, nvcc keeps the tests of all slots from one loop to the next.
        match residents.whole.get(&parallel.index) {
            Some(dim) => emit!(self.text, "const u32 live = pinned(live{dim});"),
            None => emit!(
                self.text,
                "const u32 live = slots.live(parts.own({count}));"
            ),
        }
        if can_fail(parallel) {
            self.text.line("u64 failure = no_failure;");
        }
        for division in body.iter().filter(|inst| divides(inst)) {
            let (number, divisor) = (division.results[0].0, self.name(division.args[1]));
            emit!(self.text, "const Divisor divisor{number}({divisor});");
        }
        self.text.line("#pragma unroll");
        self.text.open("for (int step = 0; step < Batch; ++step)");
        let test = match residents.speculatable.contains(&parallel.index) {
            true => "lane < Lanes".to_owned(),
            false => format!("lane < Lanes && {IS_LIVE}"),
        };
        let cuts = (0..body.len()).filter(|&at| divides(&body[at]));
        let mut start = 0;
        for end in cuts.chain([body.len()]) {
            let mut later = HashSet::<Value>::from_iter(parallel.body.yields.iter().copied());
            body[end..]
                .iter()
                .for_each(|inst| inst.uses(&mut |value| later.extend([value])));
            let computed = (body[start..end].iter())
                .filter(|inst| !matches!(inst.kind, InstKind::Literal(_)) && !divides(inst));
            let held = computed
                .flat_map(|inst| &inst.results)
                .filter(|it| end < body.len() && later.contains(it));
            let held = Vec::from_iter(held.copied());
            for &value in held.iter().chain(body.get(end).map(|it| &it.results[0])) {
                emit!(
                    self.text,
                    "{} held{}[Lanes];",
                    type_name(self.function.ty(value)),
                    value.0
                );
            }
            if end < body.len() {
                emit!(self.text, "f32 dividends{end}[Lanes];");
            }
            self.text.line("#pragma unroll");
            self.text
                .open(&format!("for (int lane = 0; {test}; ++lane)"));
            self.bind(parallel.index, "slots.index(step, lane)");
            self.open_loop = Some(open);
            for inst in &body[start..end] {
                if divides(inst) {
                    self.keep(inst)
                } else {
                    self.statement(inst)
                }
            }
            self.open_loop = None;
            let Some(division) = body.get(end) else { break };
            emit!(
                self.text,
                "dividends{end}[lane] = {};",
                self.name(division.args[0])
            );
            for &value in &held {
                emit!(self.text, "held{}[lane] = {};", value.0, self.name(value));
            }
            self.text.close("");
            let quotient = division.results[0];
            emit!(
                self.text,
                "divisor{0}.divide(dividends{end}, held{0});",
                quotient.0
            );
            for value in held.into_iter().chain([quotient]) {
                self.names[value.index()] = format!("held{}[lane]", value.0);
            }
            // What they name is out of scope now.
            self.biased.clear();
            start = end;
        }
        for ((how, &term), &total) in parallel
            .reducers
            .iter()
            .zip(&parallel.body.yields)
            .zip(results)
        {
            let (total, term) = (self.name(total), self.name(term));
            emit!(self.text, "take_if({IS_LIVE}, {how:?}, {total}, {term});");
        }
        self.text.close("");
        self.text.close("");
        if can_fail(parallel) {
            self.share_failure(open);
        }
    }

    pub(super) fn is_resident_output(&self, operand: usize) -> bool {
        let is_resident = |residents: &Residents| residents.rows.contains(&operand);
        self.scope.operands[operand].role == Role::Out
            && self.control.residents.iter().any(is_resident)
    }

    /// Binds an instruction's result to what an earlier loop kept, if it did.
    pub(super) fn restore_kept(&mut self, inst: &Inst) -> bool {
        let residents = self.control.residents.as_ref();
        let twin = residents.and_then(|it| it.kept.get(inst.results.first()?));
        if let Some(&twin) = twin {
            self.bind(inst.results[0], &kept(twin));
        }
        twin.is_some()
    }

    /// Keeps an instruction's result, if it is used after its loop.
    pub(super) fn keep(&mut self, inst: &Inst) {
        let mut held = self.control.residents.iter().flat_map(Residents::held);
        if let Some(value) = held.find(|it| inst.results.contains(it)) {
            emit!(self.text, "{} = {};", kept(value), self.name(value));
        }
    }
}
