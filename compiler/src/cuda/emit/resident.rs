//! A body whose rows stay in registers. Its vector loops are unrolled in full, so that each scalar has a register.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::body::Scope;
use super::expression::type_name;
use super::instructions::Writer;
use super::split::own_total;
use super::text::{Text, commas, emit};
use super::vector_loop::{OpenLoop, can_fail};
use crate::cuda::schedule::{ControlPlan, Residents, SplitLoop, reductions};
use crate::ir::{Inst, InstKind, ParallelLoop, Reducer, Role, Value};

const SLOT: &str = "step * Lanes + lane";

/// The register of a value that a later loop uses.
fn kept(value: Value) -> String {
    format!("kept{}[{SLOT}]", value.0)
}

/// One of the reductions in a loop.
pub(super) struct Reduction {
    pub(super) how: Reducer,
    pub(super) ty: &'static str,
    term: Value,
    /// A condition without which the term is left out.
    guard: Option<Value>,
    /// The variable that holds its result.
    pub(super) total: String,
}

/// The arguments of `reduce_each`. Two like totals take hardly more instructions than one.
fn paired(reductions: &[Reduction]) -> Vec<String> {
    let mut alike = BTreeMap::<String, Vec<&str>>::new();
    for Reduction { how, ty, total, .. } in reductions {
        alike
            .entry(format!("<{how:?}, {ty}>"))
            .or_default()
            .push(total);
    }
    let pairs = alike
        .iter()
        .flat_map(|(kind, totals)| totals.chunks(2).map(move |pair| (kind, pair)));
    let argument = |(kind, pair): (&String, &[&str])| {
        let name = if pair.len() == 2 { "Pair" } else { "Total" };
        format!("{name}{kind}{{{}}}", commas(pair))
    };
    pairs.map(argument).collect()
}

/// Declares the types and constants by which `run_resident` knows the body.
pub(super) fn declare_resident(
    text: &mut Text,
    scope: &Scope,
    control: &ControlPlan,
    residents: &Residents,
) {
    let split = residents.split.as_ref();
    let own = control.vector_loops.values().map(|it| it.levels.len());
    let centred = split
        .iter()
        .flat_map(|it| it.centred_sums())
        .map(|(_, sums)| sums.terms.len());
    emit!(
        text,
        "using Threads = RowGroup<{}>;",
        own.chain(centred).fold(1, usize::max)
    );
    let (splits, words) = (split.is_some(), split.map_or(0, |split| split.words));
    emit!(
        text,
        "using Parts = Split<Call, {splits}, {words}, Lanes * Batch>;"
    );
    let rows = scope.plan.arrays().map(|(at, _)| at);
    let keeping = rows.map(|at| match () {
        _ if scope.plan.repeatable.contains(&at) => "MayRepeat",
        _ if residents.streamed == Some(at) => "Streamed",
        _ => "Plain",
    });
    emit!(
        text,
        "static constexpr Keeping keeping[] = {{{}}};",
        commas(keeping)
    );
}

impl Writer<'_> {
    pub(super) fn resident_body(&mut self, residents: &Residents) {
        let (scope, insts) = (self.scope, &self.function.body.insts);
        let live = |row: usize| format!("masks[{}]", scope.operands[row].core[0]);
        for value in BTreeSet::from_iter(residents.kept.values()) {
            let ty = type_name(self.function.ty(*value));
            emit!(self.text, "{ty} kept{}[Lanes * Batch];", value.0);
        }
        let split = residents.split.as_ref();
        (split.iter()).for_each(|split| self.define_exponentials(split));
        let mut position = 0;
        while let Some(inst) = insts.get(position) {
            for rows in residents.fetches.get(&position).into_iter().flatten() {
                let args = rows
                    .iter()
                    .map(|&row| format!("{}.with({})", scope.operand_name(row), live(row)));
                emit!(self.text, "fetch(slots, {});", commas(args));
                for &row in rows.iter().filter(|row| residents.widened.contains(row)) {
                    emit!(self.text, "{}.widen();", scope.operand_name(row));
                }
            }
            self.statement(inst);
            let gap = split.and_then(|split| Some((split, split.gaps.get(&position)?)));
            position += 1;
            if let Some((split, gap)) = gap {
                self.gap(inst, &insts[position..gap.end], gap, split);
                position = gap.end;
            }
        }
        self.text.line("if (!parts.stores_rows()) return 0;");
        for &row in &residents.rows {
            if matches!(scope.operands[row].role, Role::Out | Role::InOut) {
                emit!(
                    self.text,
                    "{}.with({}).flush(slots);",
                    scope.operand_name(row),
                    live(row)
                );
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
                emit!(self.text, "if (parts.ends_before({})) return 0;", own.host);
            }
            head.extend((!own.is_rerun).then(|| format!("if (!parts.collects({}))", own.phase)));
        }
        let centred = phase.and_then(|(_, own)| own.centred.as_ref());
        let terms = centred.map_or(reductions(parallel).collect(), |it| it.terms.clone());
        let mut all = Vec::new();
        for (position, (how, term)) in terms.into_iter().enumerate() {
            let ty = type_name(self.function.ty(term));
            let (total, declared) = match results.get(position) {
                Some(&result) => (self.name(result).to_owned(), String::new()),
                None => (format!("sum{}", self.number()), format!("{ty} ")),
            };
            let (start, term, guard) = match residents.guarded.get(&term) {
                // The zeros that are left out would have made a sum of -0.0 positive.
                Some(&[guard, value]) if how == Reducer::Add => {
                    (format!("{count} == 0 ? -{ty}(0) : 0"), value, Some(guard))
                }
                _ => (format!("identity<{ty}>({how:?})"), term, None),
            };
            emit!(self.text, "{declared}{total} = {start};");
            all.push(Reduction {
                how,
                ty,
                term,
                guard,
                total,
            });
        }
        self.text.open(&head);
        self.resident_steps(parallel, count, &all, residents);
        self.text.close("");
        if all.is_empty() {
            return;
        }
        (phase.iter()).for_each(|(split, own)| self.collect(split, own, count, &all, results));
        emit!(self.text, "group.reduce_each({});", commas(paired(&all)));
        let Some((_, own)) = phase else { return };
        self.publish(own, &all);
        for &total in results
            .iter()
            .filter(|_| own.is_followed && centred.is_none())
        {
            emit!(
                self.text,
                "auto {} = {};",
                own_total(total),
                self.name(total)
            );
        }
    }

    /// The expression for an instruction in a loop, where the schedule has another than the usual one.
    fn special_expression(
        &self,
        inst: &Inst,
        residents: &Residents,
        own: Option<&SplitLoop>,
    ) -> Option<String> {
        let result = inst
            .results
            .first()
            .filter(|it| !residents.kept.contains_key(it))?;
        if residents.signs.false_tests.contains(result) {
            return Some("false".to_owned());
        } else if residents.signs.scaled_down.contains(result) {
            let (x, biased) = (inst.args[0], *self.biased.get(&inst.args[1])?);
            return Some(format!(
                "scale_down({}, {})",
                self.name(x),
                self.name(biased)
            ));
        }
        let (host, tie) = (own?.host, own?.centred.as_ref()?.ties.get(result)?);
        let (term, centre) = (self.name(tie.term), self.name(tie.centre));
        Some(format!(
            "{term} == (parts.phase() == {host} ? {} : {centre})",
            own_total(tie.total)
        ))
    }

    /// Runs the loop on this thread's slots. Its body is cut at each division that all lanes make together.
    fn resident_steps(
        &mut self,
        parallel: &ParallelLoop,
        count: &str,
        reductions: &[Reduction],
        residents: &Residents,
    ) {
        let own = (residents.split.as_ref()).and_then(|split| split.loops.get(&parallel.index));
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
            Some(dim) => emit!(self.text, "const u32 live = pinned(masks[{dim}]);"),
            None => emit!(self.text, "const u32 live = slots.live({count});"),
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
            false => format!("lane < Lanes && is_live(live, {SLOT})"),
        };
        let cuts = (0..body.len()).filter(|&at| divides(&body[at]));
        let mut start = 0;
        for end in cuts.chain([body.len()]) {
            let mut later = HashSet::<Value>::from_iter(
                reductions
                    .iter()
                    .flat_map(|it| it.guard.into_iter().chain([it.term])),
            );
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
                } else if let Some(expression) = self.special_expression(inst, residents, own) {
                    self.bind(inst.results[0], &expression);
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
        for Reduction {
            how,
            term,
            guard,
            total,
            ..
        } in reductions
        {
            let term = self.name(*term);
            let guard = String::from_iter(guard.map(|guard| format!(", {}", self.name(guard))));
            emit!(
                self.text,
                "take_if(live, {SLOT}, {how:?}, {total}, {term}{guard});"
            );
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
        let mut held = (self.control.residents.iter()).flat_map(|it| it.kept.values());
        if let Some(&value) = held.find(|it| inst.results.contains(it)) {
            emit!(self.text, "{} = {};", kept(value), self.name(value));
        }
    }
}
