//! Asks the cache for memory before the loops need it.

use super::memory::in_memory;
use super::writer::{Writer, put};
use crate::signature::{Operand, Role};

fn is_input(operand: &Operand) -> bool {
    matches!(operand.role, Role::In | Role::InOut)
}

impl<'p> Writer<'p> {
    /// In each step of an elementwise loop. Arrays that the caches hold would only lose by it.
    pub(super) fn prefetch_inputs(&mut self) {
        let signature = &self.program.signature;
        if !signature.dims.is_empty() {
            return;
        }
        put!(self, "if !leads.is_empty() {{");
        for (operand, info) in signature.operands.iter().enumerate() {
            if is_input(info) {
                put!(
                    self,
                    "prefetch_ahead::<_, LANES>(data{operand}, leads, {operand});"
                );
            }
        }
        put!(self, "}}");
    }

    /// In a step of `lanes` iterations. Rows that take several sweeps would leave memory idle during
    /// most, so the second asks for the next rows' inputs.
    pub(super) fn prefetch_rows(&mut self, index: &str, lanes: &str) {
        if self.sweeps != 2 {
            return;
        }
        let ask = |operand: usize| {
            format!(
                "prefetch_step::<_, {lanes}>(data{operand}.wrapping_add({index} as usize).wrapping_offset(ahead{operand}));"
            )
        };
        // The first input nearly always moves, and the others are often weights that all rows share.
        let mut rows = self.rows_read().into_iter().map(|(operand, _)| operand);
        let first = rows.next().map(ask).unwrap_or_default();
        let (mut any, mut others) = ("0".to_owned(), String::new());
        for operand in rows {
            any += &format!(" | ahead{operand}");
            others += &format!("if ahead{operand} != 0 {{ {} }}", ask(operand));
        }
        put!(self, "{first} if {any} != 0 {{ cold(); {others} }}");
    }

    /// Before the loop over rows.
    pub(super) fn declare_ahead(&mut self) {
        for (operand, info) in self.rows_read() {
            let (stored, dim) = (in_memory(info.scalar), info.core[0]);
            put!(
                self,
                "let ahead{operand} = ahead::<{stored}>(view{operand}.step, together, dim{dim});"
            );
        }
    }

    fn rows_read(&self) -> Vec<(usize, &'p Operand)> {
        let (operands, body) = (
            &self.program.signature.operands,
            &self.program.on_cpu().body,
        );
        let is_read = |(operand, info): &(usize, &Operand)| {
            is_input(info)
                && info.core.len() == 1
                && body.insts.iter().any(|inst| inst.touches(*operand))
        };
        operands.iter().enumerate().filter(is_read).collect()
    }
}
