//! Branches, and the loops whose iterations one thread runs in order.

use super::expression::literal;
use super::instructions::Writer;
use super::text::emit;
use crate::ir::{Block, ParallelLoop, Scalar, SerialLoop, Value};

impl Writer<'_> {
    pub(super) fn branch(
        &mut self,
        [then, otherwise]: &[Block; 2],
        condition: &str,
        results: &[Value],
    ) {
        for &result in results {
            emit!(self.text, "{};", self.declare(result));
        }
        let arm = |this: &mut Self, block: &Block| {
            this.block(block);
            for (&result, &value) in results.iter().zip(&block.yields) {
                emit!(this.text, "{} = {};", this.name(result), this.name(value));
            }
        };
        self.text.open(&format!("if ({condition})"));
        arm(self, then);
        if !otherwise.insts.is_empty() || !results.is_empty() {
            self.text.otherwise();
            arm(self, otherwise);
        }
        self.text.close("");
    }

    /// Opens a loop over `0..count`.
    fn open_counted(&mut self, index: Value, count: &str) {
        let (declaration, index) = (self.declare(index), self.name(index));
        let is_unbounded = count == literal(Scalar::U64, u64::MAX);
        let test = if is_unbounded {
            ""
        } else {
            &format!("{index} < {count}")
        };
        let head = format!("for ({declaration} = 0; {test}; ++{index})");
        self.text.open(&head);
    }

    pub(super) fn parallel_loop(
        &mut self,
        parallel: &ParallelLoop,
        count: &str,
        results: &[Value],
    ) {
        for &result in results {
            emit!(self.text, "{} = {{}};", self.declare(result));
        }
        let (control, scans) = (self.control, &self.scope.plan.scans);
        if let Some(scan) = scans.get(&parallel.index) {
            self.scan(parallel, scan, count, results);
        } else if let Some(residents) = &control.residents {
            self.resident_loop(parallel, count, results, residents);
        } else if let Some(&phase) = control.phases.loops.get(&parallel.index) {
            self.phase(parallel, phase, count, results);
        } else if let Some(plan) = control.vector_loops.get(&parallel.index) {
            self.vector_loop(parallel, plan, count, results);
        } else {
            self.open_counted(parallel.index, count);
            self.block(&parallel.body);
            self.text.close("");
        }
    }

    pub(super) fn serial_loop(&mut self, serial: &SerialLoop, args: &[String], results: &[Value]) {
        for ((&state, first), result) in serial.state.iter().zip(&args[1..]).zip(results) {
            self.bind(state, first);
            self.names[result.index()] = self.name(state).to_owned();
        }
        if !self.control.unrolled.contains(&serial.index) {
            self.text.line("#pragma unroll 1");
        }
        self.open_counted(serial.index, &args[0]);
        self.block(&serial.body);
        // A yield may be a state that is assigned before it, so it needs a copy.
        let mut yields = Vec::new();
        for &value in &serial.body.yields {
            let mut name = self.name(value).to_owned();
            if serial.state.contains(&value) {
                let copy = format!("last{}", self.number());
                emit!(self.text, "const auto {copy} = {name};");
                name = copy;
            }
            yields.push(name);
        }
        for (&state, next) in serial.state.iter().zip(&yields[1..]) {
            emit!(self.text, "{} = {next};", self.name(state));
        }
        if yields[0] != "true" {
            emit!(self.text, "if (!{}) break;", yields[0]);
        }
        self.text.close("");
    }
}
