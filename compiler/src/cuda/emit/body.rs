//! A program's `struct`, with its operands and its `body`, and the tables and functions that it uses.

use std::sync::Arc;

use super::expression::{bits_name, type_name};
use super::instructions::Writer;
use super::opaque::Helpers;
use super::text::{Text, commas, emit};
use crate::cuda::names::ascii;
use crate::cuda::schedule::{BodyPlan, ControlPlan};
use crate::ir::{InstKind, Operand, Role, Scalar};

/// What the functions of one program are printed from.
pub(super) struct Scope<'a> {
    pub(super) plan: &'a BodyPlan,
    pub(super) operands: &'a [Operand],
    pub(super) helpers: &'a Helpers<'a>,
    /// The type and the entries of each distinct table of literals.
    pub(super) tables: Vec<(Scalar, Arc<[u64]>)>,
}

pub(super) fn define(text: &mut Text, plan: &BodyPlan, helpers: &Helpers<'_>) {
    let (name, program, operands) = (&plan.name, &plan.program, &plan.program.signature.operands);
    let tables = define_tables(text, plan);
    let scope = Scope {
        plan,
        operands,
        helpers,
        tables,
    };
    (0..program.outlined.len()).for_each(|position| scope.define_outlined(text, position));

    text.open(&format!(
        "template <class Narrow, int Lanes, Role Output> struct {name}"
    ));
    emit!(text, "using Call = {name}_call;");
    text.line("static constexpr int lanes = Lanes;");
    text.line("static constexpr bool uses_vectors = !same<Narrow, any>;");
    let mut params = vec!["const Call& call".to_owned(), "u64 index".to_owned()];
    if plan.has_rows() {
        emit!(text, "using Threads = Group<{}>;", plan.control.shares_rows);
        params.insert(1, "const Threads& group".to_owned());
    } else {
        emit!(
            text,
            "static constexpr bool is_speculatable = {};",
            plan.is_speculatable
        );
    }
    let mut first_stride = 0;
    for (position, operand) in operands.iter().enumerate() {
        let (register, memory) = match operand.scalar {
            _ if operand.narrow => ("f32", "Narrow"),
            half if scope.is_widened(position) => ("f32", half.name()),
            ty => (type_name(ty.register()), bits_name(ty)),
        };
        let role = match operand.role {
            Role::Out => "Output".to_owned(),
            other => format!("{other:?}"),
        };
        let (read_only, rank) = (plan.read_only.contains(&position), [operand.core.len()]);
        let axes = commas(
            rank.iter()
                .chain(&operand.fixed)
                .chain(operand.complex.then_some(&2)),
        );
        emit!(
            text,
            "using O{position} = Operand<{position}, {first_stride}, {role}, {read_only}, {register}, {memory}, {axes}>;"
        );
        first_stride += operand.inner_rank();
        params.push(match plan.has_rows() {
            true => format!("const O{position}& {}", scope.operand_name(position)),
            false => format!("{register}* {}", scope.operand_name(position)),
        });
    }
    let all = commas((0..operands.len()).map(|position| format!("O{position}")));
    emit!(text, "using Operands = List<{all}>;\n");

    text.open(&format!("static FK_INLINE u32 body({})", commas(params)));
    Writer::new(text, &scope, &program.function, &plan.control).block(&program.function.body);
    for &(output, input) in &plan.replacements {
        let lengths = commas(
            operands[output]
                .core
                .iter()
                .map(|dim| format!("call.dims[{dim}]")),
        );
        let [output, input] = [output, input].map(|position| scope.operand_name(position));
        emit!(text, "replace(group, {output}, {input}, {lengths});");
    }
    text.line("return 0;");
    text.close("");
    text.close(";\n");
}

fn define_tables(text: &mut Text, plan: &BodyPlan) -> Vec<(Scalar, Arc<[u64]>)> {
    let mut tables = Vec::new();
    let outlined = plan.program.outlined.iter().map(|(_, function)| function);
    for function in outlined.chain([&plan.program.function]) {
        function.body.walk(&mut |inst| {
            if let InstKind::LiteralTable(entries) = &inst.kind {
                let table = (function.ty(inst.results[0]), entries.clone());
                tables.extend((!tables.contains(&table)).then_some(table));
            }
        });
    }
    for (position, (ty, entries)) in tables.iter().enumerate() {
        let (name, bits) = (&plan.name, ty.bits().max(32));
        text.open(&format!(
            "static __device__ const u{bits} {name}_table{position}[] ="
        ));
        for line in entries.chunks(6) {
            text.line(&(commas(line.iter().map(|bits| format!("{bits:#x}"))) + ","));
        }
        text.close(";\n");
    }
    tables
}

impl Scope<'_> {
    pub(super) fn operand_name(&self, position: usize) -> String {
        format!("{}_o{position}", ascii(&self.operands[position].name))
    }

    pub(super) fn outlined_name(&self, position: usize) -> String {
        let (name, _) = &self.plan.program.outlined[position];
        format!("{}_{}{position}", self.plan.name, ascii(name))
    }

    /// Whether the prelude takes an `f16` or `bf16` output as `f32`, to reduce it. The IR has its bits.
    pub(super) fn is_widened(&self, position: usize) -> bool {
        let operand = &self.operands[position];
        self.plan.program.is_summed && operand.role == Role::Out && operand.scalar.is_half()
    }

    fn define_outlined(&self, text: &mut Text, position: usize) {
        let (name, (_, function)) = (
            self.outlined_name(position),
            &self.plan.program.outlined[position],
        );
        let yields = &function.body.yields;
        text.result_struct(
            &name,
            yields.iter().map(|&value| type_name(function.ty(value))),
        );
        let control = ControlPlan::default();
        let mut writer = Writer::new(text, self, function, &control);
        let params = commas(function.params.iter().map(|&param| writer.declare(param)));
        writer.text.open(&format!(
            "static __device__ __noinline__ {name}_result {name}({params})"
        ));
        writer.block(&function.body);
        let results = commas(yields.iter().map(|&value| writer.name(value)));
        emit!(text, "return {{{results}}};");
        text.close("\n");
    }
}
