//! A body whose rows stay in registers. Its vector loops are unrolled in full, so that each scalar has a register.

use std::collections::BTreeSet;

use super::expression::type_name;
use super::instructions::Writer;
use super::text::emit;
use super::vector_loop::OpenLoop;
use crate::cuda::schedule::Residents;
use crate::ir::{Inst, ParallelLoop, Role, Value};

/// The register of a value that a later loop uses.
fn kept(value: Value) -> String {
    format!("kept{}[step * Lanes + lane]", value.0)
}

impl<'a> Writer<'a> {
    pub(super) fn resident_body(&mut self, residents: &Residents) {
        let scope = self.scope;
        let on_row = |row: usize, method: &str| {
            let (name, dim) = (scope.operand_name(row), scope.operands[row].core[0]);
            format!("{name}.{method}(group, call.dims[{dim}]);")
        };
        for &value in BTreeSet::from_iter(residents.kept.values()) {
            let ty = type_name(self.function.ty(value));
            emit!(self.text, "{ty} kept{}[ResidentScalars];", value.0);
        }
        for (position, inst) in self.function.body.insts.iter().enumerate() {
            for &row in residents.fetches.get(&position).into_iter().flatten() {
                self.text.line(&on_row(row, "fetch"));
            }
            self.statement(inst);
        }
        for &row in &residents.rows {
            if matches!(scope.operands[row].role, Role::Out | Role::InOut) {
                self.text.line(&on_row(row, "flush"));
            }
        }
    }

    pub(super) fn resident_steps(
        &mut self,
        parallel: &ParallelLoop,
        count: &str,
        open: OpenLoop<'a>,
        residents: &Residents,
    ) {
        self.text.line("#pragma unroll");
        self.text
            .open("for (int step = 0; step < ResidentScalars / Lanes; ++step)");
        self.text
            .line("const u32 first = first_of_step<Lanes>(group, step);");
        emit!(self.text, "const i32 left = u32({count}) - first;");
        let is_speculatable = residents.speculatable.contains(&parallel.index);
        for (n, &term) in parallel.body.yields.iter().enumerate() {
            let ty = type_name(self.function.ty(term));
            emit!(self.text, "{ty} terms{n}[Lanes];");
        }
        self.text.line("#pragma unroll");
        let test = match is_speculatable {
            true => "lane < Lanes",
            false => "lane < Lanes && lane < left",
        };
        self.lanes(parallel, test, open);
        for (n, how) in parallel.reducers.iter().enumerate() {
            emit!(self.text, "total{n}.take_first({how:?}, terms{n}, left);");
        }
        self.text.close("");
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

    /// Keeps an instruction's result, if a later loop uses it.
    pub(super) fn keep(&mut self, inst: &Inst) {
        let twins = self
            .control
            .residents
            .iter()
            .flat_map(|it| it.kept.values());
        if let Some(&value) = twins.into_iter().find(|it| inst.results.contains(it)) {
            emit!(self.text, "{} = {};", kept(value), self.name(value));
        }
    }
}
