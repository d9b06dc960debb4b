//! A vector loop, whose iterations the threads of a group take `Lanes` at a time.
//!
//! Which thread takes an iteration depends on neither strides nor alignment, and so neither do the
//! bits of a reduction. The body is printed twice: unrolled between the accesses to its fragments, and
//! then as a scalar loop, for the end of a row.

use super::expression::type_name;
use super::instructions::Writer;
use super::text::{commas, emit};
use crate::cuda::schedule::{VectorAccess, VectorLoop};
use crate::ir::{Inst, InstKind, ParallelLoop, Value};

/// One printing of a vector loop's body.
#[derive(Clone, Copy)]
pub(super) struct OpenLoop<'a> {
    /// Makes the names of its label and its fragments unique.
    pub(super) number: usize,
    pub(super) index: Value,
    /// Each has a `RowFragment` in registers. The scalar loop has none.
    pub(super) accesses: &'a [VectorAccess],
}

impl OpenLoop<'_> {
    pub(super) fn fragment_name(&self, position: usize) -> String {
        format!("fragment{}x{position}", self.number)
    }

    /// The fragment that a load or a store goes to.
    pub(super) fn fragment(&self, inst: &Inst) -> Option<String> {
        let (access, _, indices) = inst.access()?;
        let serves =
            |vector: &VectorAccess| vector.operand == access.operand && vector.indices == indices;
        Some(self.fragment_name(self.accesses.iter().position(serves)?))
    }

    /// The statement for a failure. A thread takes its iterations in order, so it can skip the rest.
    pub(super) fn fail(&self, index: &str, code: u32) -> String {
        let number = self.number;
        format!("{{ failure = failure_at({index}, {code}); goto done{number}; }}")
    }
}

pub(super) fn can_fail(parallel: &ParallelLoop) -> bool {
    (parallel.body).contains(&|inst| matches!(inst.kind, InstKind::Check(_)))
}

impl<'a> Writer<'a> {
    pub(super) fn vector_loop(
        &mut self,
        parallel: &ParallelLoop,
        plan: &'a VectorLoop,
        count: &str,
        results: &[Value],
    ) {
        let open = OpenLoop {
            number: self.number(),
            index: parallel.index,
            accesses: &[],
        };
        let can_fail = can_fail(parallel);
        let reductions = || parallel.reducers.iter().zip(results).enumerate();
        self.text.open("");
        for (n, (how, &result)) in reductions() {
            let ty = type_name(self.function.ty(result));
            let levels = plan.levels[n];
            emit!(self.text, "Accumulator<{ty}, {levels}> total{n}({how:?});");
        }
        if can_fail {
            self.text.line("u64 failure = no_failure;");
        }
        self.streaming_steps(parallel, plan, count, open);
        if can_fail {
            self.share_failure(open);
        }
        for (n, (how, &result)) in reductions() {
            // A phase combines its threads' totals itself.
            let total = match &self.open_phase {
                Some(phase) if phase.outer.is_none() => format!("total{n}.total({how:?})"),
                _ => format!("group.reduce({how:?}, total{n}.total({how:?}))"),
            };
            emit!(self.text, "{} = {total};", self.name(result));
        }
        self.text.close("");
    }

    /// Ends a loop that can fail. All the group's threads leave the row if one has failed.
    pub(super) fn share_failure(&mut self, open: OpenLoop<'_>) {
        let (number, leave) = (open.number, self.leave_with("failure"));
        let least = match self.control.residents {
            Some(_) => "group.reduce_each(Total<Min, u64>{failure})",
            None => "failure = group.reduce(Min, failure)",
        };
        emit!(self.text, "done{number}: {least};");
        emit!(self.text, "if (failure != no_failure) {leave}");
    }

    fn streaming_steps(
        &mut self,
        parallel: &ParallelLoop,
        plan: &'a VectorLoop,
        count: &str,
        open: OpenLoop<'a>,
    ) {
        let share = self.open_phase.as_ref().and_then(|it| it.share.as_deref());
        emit!(self.text, "const Share own = {};", share.unwrap_or("{}"));
        self.text
            .line("u64 first = (u64(own.number) * group.width + group.rank) * Lanes;");
        self.text.line("u32 steps = 1;");
        if !plan.accesses.is_empty() {
            let accesses = &plan.accesses;
            self.vector_steps(parallel, count, OpenLoop { accesses, ..open });
        }
        self.open_steps(count);
        self.text.line("#pragma unroll 1");
        let test = format!("lane < Lanes && first + lane < {count}");
        self.lanes(parallel, &test, open);
        self.close_steps(parallel);
    }

    /// The steps over whole vectors.
    fn vector_steps(&mut self, parallel: &ParallelLoop, count: &str, open: OpenLoop<'a>) {
        let (mut tests, mut end) = (Vec::new(), count.to_owned());
        for access in open.accesses {
            let operand = &self.scope.operands[access.operand];
            // The body may never reach the access, so its indices may be out of range.
            let (last, dims) = operand.core.split_last().expect("it is a row");
            let length = format!("call.dims[{last}]");
            if !end.contains(&length) {
                end = format!("min({end}, {length})");
            }
            let leading = access.indices[..dims.len()]
                .iter()
                .map(|&index| self.name(index));
            let in_range = |(index, dim)| format!("{index} < call.dims[{dim}]");
            tests.extend(leading.zip(dims).map(in_range));
        }
        self.text.open(&match tests.is_empty() {
            true => String::new(),
            false => format!("if ({})", tests.join(" && ")),
        });
        self.open_steps(&format!("{end} / Lanes * Lanes"));
        let flushes = self.load_fragments(open);
        self.text.line("#pragma unroll");
        self.lanes(parallel, "lane < Lanes", open);
        flushes.iter().for_each(|line| self.text.line(line));
        self.close_steps(parallel);
        self.text.close("");
    }

    /// Declares and loads the fragments that start at `first`. Returns the statements that store them.
    pub(super) fn load_fragments(&mut self, open: OpenLoop<'a>) -> Vec<String> {
        let [mut loads, mut flushes] = [const { Vec::new() }; 2];
        for (position, access) in open.accesses.iter().enumerate() {
            let (at, name) = (access.operand, open.fragment_name(position));
            let (optional, row) = (
                self.scope.operands[at].optional,
                self.scope.operand_name(at),
            );
            let leading = access.indices[..access.indices.len() - 1].iter();
            let leading = commas(leading.map(|&index| self.name(index)));
            let ty = format!("RowFragment<O{at}, Lanes, {optional}>");
            emit!(self.text, "{ty} {name}({row}.at({leading}), first);");
            loads.extend(access.loads.then(|| format!("{name}.load();")));
            flushes.extend(access.stores.then(|| format!("{name}.flush();")));
        }
        loads.iter().for_each(|line| self.text.line(line));
        flushes
    }

    fn open_steps(&mut self, end: &str) {
        self.text.line("#pragma unroll 1");
        let step = "first += u64(group.width * Lanes) << own.log2";
        let head = format!("for (; first < {end}; {step}, ++steps)");
        self.text.open(&head);
    }

    fn close_steps(&mut self, parallel: &ParallelLoop) {
        for (n, how) in parallel.reducers.iter().enumerate() {
            emit!(self.text, "total{n}.carry({how:?}, steps);");
        }
        self.text.close("");
    }

    /// The body, for each lane that passes the test.
    fn lanes(&mut self, parallel: &ParallelLoop, test: &str, open: OpenLoop<'a>) {
        self.text
            .open(&format!("for (int lane = 0; {test}; ++lane)"));
        self.bind(parallel.index, "first + lane");
        self.open_loop = Some(open);
        self.block(&parallel.body);
        self.open_loop = None;
        for (n, (how, &term)) in parallel
            .reducers
            .iter()
            .zip(&parallel.body.yields)
            .enumerate()
        {
            let term = self.name(term);
            emit!(self.text, "total{n}.take({how:?}, {term});");
        }
        self.text.close("");
    }
}
