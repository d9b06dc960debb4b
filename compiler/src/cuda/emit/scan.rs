//! A scan that a group's threads share. `prelude/scan.cuh` has the method.

use super::expression::type_name;
use super::instructions::Writer;
use super::text::{commas, emit};
use super::vector_loop::OpenLoop;
use crate::cuda::schedule::{Scan, ScanPart, VectorAccess};
use crate::ir::{Inst, ParallelLoop, Value};

impl<'a> Writer<'a> {
    pub(super) fn scan(
        &mut self,
        parallel: &ParallelLoop,
        scan: &Scan,
        count: &str,
        results: &[Value],
    ) {
        // A row that cannot be split is in no phase, so any numbers serve.
        let phase = self.control.phases.loops.get(&parallel.index);
        let (phase, first_slot) = phase.map_or((0, 0), |it| (it.number, it.first_reduction));
        emit!(self.text, "if (parts.ends_before({phase})) return 0;");
        self.text.open("");
        self.text.line("const u32 step = group.width * Lanes;");
        emit!(self.text, "Stretch left(parts, {phase}, {count}, step);");
        for (n, part) in scan.parts.iter().enumerate() {
            let (ty, join) = (type_name(self.function.ty(part.state)), part.join);
            let (slot, initial) = (first_slot + n, self.name(part.initial));
            let args = format!("group, parts, {phase}, {slot}, {initial}");
            emit!(self.text, "Scan<{ty}, Join::{join:?}> scan{n}({args});");
        }
        let accesses = &self.control.vector_loops[&parallel.index].accesses;
        if !accesses.is_empty() {
            // The body may never reach an access, so its row may be shorter than the loop.
            let end = accesses.iter().fold("left.end".to_owned(), |end, access| {
                let dim = self.scope.operands[access.operand].core[0];
                format!("min({end}, call.dims[{dim}])")
            });
            let test = format!("left.start + step <= {end}");
            self.scan_steps(parallel, scan, phase, &test, accesses);
        }
        self.scan_steps(parallel, scan, phase, "left.start < left.end", &[]);
        for (n, &result) in results.iter().enumerate() {
            let publish = format!("parts.publish({}, scan{n}.state)", first_slot + n);
            let test = format!("parts.phase == {phase} && group.rank == 0");
            emit!(self.text, "if ({test}) {publish};");
            emit!(self.text, "{} = scan{n}.state;", self.name(result));
        }
        self.text.close("");
        emit!(self.text, "if (parts.ends_before({})) return 0;", phase + 2);
    }

    /// The steps for which `test` holds. With `accesses`, every thread has whole vectors in each.
    fn scan_steps(
        &mut self,
        parallel: &ParallelLoop,
        scan: &Scan,
        phase: usize,
        test: &str,
        accesses: &'a [VectorAccess],
    ) {
        let open = OpenLoop {
            number: self.number(),
            index: parallel.index,
            accesses,
        };
        self.text.line("#pragma unroll 1");
        let head = format!("for (; {test}; left.start += step)");
        self.text.open(&head);
        self.text
            .line("const u64 first = left.start + group.rank * Lanes;");
        let flushes = self.load_fragments(open);
        for (n, part) in scan.parts.iter().enumerate() {
            self.bind(part.state, &format!("scan{n}.identity()"));
        }
        let body = &parallel.body.insts;
        self.scan_lanes(scan, scan.terms.iter().map(|&at| &body[at]), open);
        for (n, part) in scan.parts.iter().enumerate() {
            let state = self.name(part.state);
            emit!(self.text, "{state} = scan{n}.step(group, {state});");
        }
        emit!(self.text, "if (parts.phase == {phase}) continue;");
        self.scan_lanes(scan, body.iter(), open);
        flushes.iter().for_each(|line| self.text.line(line));
        self.text.close("");
    }

    /// Runs the instructions for each of a thread's iterations, and carries the state along.
    fn scan_lanes<'i>(
        &mut self,
        scan: &Scan,
        insts: impl Iterator<Item = &'i Inst>,
        open: OpenLoop<'a>,
    ) {
        let (unroll, test) = match open.accesses {
            [] => ("#pragma unroll 1", " && first + lane < left.end"),
            _ => ("#pragma unroll", ""),
        };
        self.text.line(unroll);
        let head = format!("for (int lane = 0; lane < Lanes{test}; ++lane)");
        self.text.open(&head);
        self.bind(open.index, "first + lane");
        self.open_loop = Some(open);
        insts.for_each(|inst| self.statement(inst));
        self.open_loop = None;
        let carry =
            |part: &ScanPart| format!("{} = {}", self.name(part.state), self.name(part.next));
        emit!(self.text, "{};", commas(scan.parts.iter().map(carry)));
        self.text.close("");
    }
}
