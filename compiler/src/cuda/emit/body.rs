//! A program's `struct`, with its operands and its `body`, and the tables and functions that it uses.

use std::sync::Arc;

use super::expression::{bits_name, type_name};
use super::instructions::Writer;
use super::opaque::Helpers;
use super::resident::declare_resident;
use super::text::{Text, commas, emit};
use crate::cuda::names::ascii;
use crate::cuda::schedule::{Ahead, BodyPlan, ControlPlan, is_in_memory};
use crate::ir::{Addressing, InstKind, Operand, Reducer, Role, Scalar};

/// What the functions of one program are printed from.
pub(super) struct Scope<'a> {
    pub(super) plan: &'a BodyPlan,
    pub(super) operands: &'a [Operand],
    pub(super) helpers: &'a Helpers<'a>,
    /// The type and the entries of each distinct table of literals.
    pub(super) tables: Vec<(Scalar, Arc<[u64]>)>,
}

pub(super) fn define(text: &mut Text, plan: &BodyPlan, helpers: &Helpers<'_>) {
    let tables = define_tables(text, plan);
    let scope = Scope {
        plan,
        operands: &plan.program.signature.operands,
        helpers,
        tables,
    };
    (0..plan.program.outlined.len()).for_each(|position| scope.define_outlined(text, position));
    if !plan.splits_residents() {
        scope.define_struct(text, &plan.name, &plan.control);
    }
    if let Some(control) = &plan.resident {
        scope.define_struct(text, &resident_name(plan), control);
    }
    if !plan.segments.is_empty() {
        scope.define_terms(text);
    }
}

/// The name of the `struct` whose body keeps rows in registers.
pub(super) fn resident_name(plan: &BodyPlan) -> String {
    format!("{}_in_registers", plan.name)
}

fn define_tables(text: &mut Text, plan: &BodyPlan) -> Vec<(Scalar, Arc<[u64]>)> {
    let mut tables = Vec::new();
    let outlined = plan.program.outlined.iter().map(|(_, function)| function);
    let terms = plan.segments.values().flat_map(|sum| &sum.terms);
    let terms = terms.map(|term| &term.function);
    for function in outlined.chain([&plan.program.function]).chain(terms) {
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
    fn define_struct(&self, text: &mut Text, name: &str, control: &ControlPlan) {
        let (plan, function) = (self.plan, &self.plan.program.function);
        text.open(&format!(
            "template <class Narrow, int Lanes, int Batch, Role Output> struct {name}"
        ));
        emit!(text, "using Call = {}_call;", plan.name);
        text.line("static constexpr int lanes = Lanes, batch = Batch;");
        text.line("static constexpr bool uses_vectors = !same<Narrow, any>;");
        let is_resident = control.residents.is_some();
        let mut params = vec!["const Call& call".to_owned()];
        if plan.has_rows() {
            match &control.residents {
                Some(residents) => declare_resident(text, self, control, residents),
                None => emit!(text, "using Threads = Group<{}>;", control.shares_rows),
            }
            params.push("const Threads& group".to_owned());
        } else {
            let (is, ahead) = (plan.is_speculatable, plan.checks_ahead.is_some());
            emit!(
                text,
                "static constexpr bool is_speculatable = {is}, checks_ahead = {ahead};"
            );
        }
        if is_resident {
            params.push(
                "const Parts& parts, const RowSlots<Lanes, Batch>& slots, const u32* masks"
                    .to_owned(),
            );
        } else if plan.has_rows() {
            let (phases, count) = (control.phases.count, control.phases.reductions);
            emit!(text, "enum {{ phases = {phases}, reductions = {count} }};");
            params.push("const Parts<phases>& parts".to_owned());
        }
        params.push("u64 index".to_owned());

        let mut first_word = 0;
        for (array, (position, info)) in plan.arrays().enumerate() {
            let (words, ty) = (plan.columns[position].words, self.operand_type(position));
            emit!(
                text,
                "using O{position} = Operand<{array}, {first_word}, {words}, {ty}>;"
            );
            first_word += info.inner_rank() + words;
            let name = self.operand_name(position);
            params.push(match () {
                _ if is_resident => {
                    format!("Resident<O{position}, Lanes, Batch, keeping[{array}]>& {name}")
                }
                _ if plan.has_rows() || is_in_memory(info) => format!("const O{position}& {name}"),
                _ => format!("typename O{position}::Reg* {name}"),
            });
        }
        let all = commas(plan.arrays().map(|(position, _)| format!("O{position}")));
        emit!(text, "using Operands = List<{all}>;\n");

        let mut params = commas(params);
        if let Some(ahead) = &plan.checks_ahead {
            self.define_passes(text, &params, &ahead.checks);
            self.define_fetch(text, &params, ahead);
            params += ", const Fetched& fetched = {}";
        }
        let template = if plan.has_rows() {
            ""
        } else {
            "template <bool Checks> "
        };
        text.open(&format!("{template}static FK_INLINE u32 body({params})"));
        self.declare_locals(text);
        let mut writer = Writer::new(text, self, function, control);
        match &control.residents {
            Some(residents) => writer.resident_body(residents),
            None => {
                writer.block(&function.body);
                self.replace_inputs(text);
            }
        }
        text.line("return 0;");
        text.close("");
        text.close(";\n");
    }

    /// A function that tells whether every check would pass. It has the body's instructions at these positions.
    fn define_passes(&self, text: &mut Text, params: &str, positions: &[usize]) {
        let function = &self.plan.program.function;
        text.open(&format!("static FK_INLINE bool passes({params})"));
        let (mut writer, mut conditions) = (
            Writer::new(text, self, function, &self.plan.control),
            Vec::new(),
        );
        for inst in positions.iter().map(|&at| &function.body.insts[at]) {
            match inst.kind {
                InstKind::Check(_) => conditions.push(writer.name(inst.args[0]).to_owned()),
                _ => writer.inst(inst),
            }
        }
        emit!(text, "return {};", conditions.join(" && "));
        text.close("\n");
    }

    /// A function that makes the loads that run ahead, and the type that holds their results.
    fn define_fetch(&self, text: &mut Text, params: &str, ahead: &Ahead) {
        let function = &self.plan.program.function;
        let field = |(at, &value)| format!(" {} _{at};", type_name(function.ty(value)));
        let fields = String::from_iter(ahead.fetched.iter().enumerate().map(field));
        emit!(text, "struct Fetched {{{fields} }};");
        text.open(&format!("static FK_INLINE Fetched fetch({params})"));
        let mut writer = Writer::new(text, self, function, &self.plan.control);
        writer.is_fetching = true;
        (ahead.loads.iter()).for_each(|&at| writer.inst(&function.body.insts[at]));
        let values = commas(ahead.fetched.iter().map(|&value| writer.name(value)));
        emit!(text, "return {{{values}}};");
        text.close("\n");
    }

    /// A core dimension's length. Where a whole input has it, some entries know that it is short.
    pub(super) fn dim(&self, dim: usize) -> String {
        let has_it = |info: &Operand| info.role == Role::In && info.core.contains(&dim);
        let owner = self.operands.iter().position(has_it);
        match owner.filter(|&at| !self.plan.has_rows() && self.plan.read_only.contains(&at)) {
            Some(at) => format!("{}.length(call.dims[{dim}])", self.operand_name(at)),
            None => format!("call.dims[{dim}]"),
        }
    }

    /// The arguments of the prelude's `Operand`, from its role on.
    fn operand_type(&self, position: usize) -> String {
        let (plan, info) = (self.plan, &self.operands[position]);
        let (register, memory) = match info.scalar {
            _ if info.narrow => ("f32", "Narrow"),
            half if self.is_widened(position) => ("f32", half.name()),
            ty => (type_name(ty.register()), bits_name(ty)),
        };
        let next = plan.columns.get(position + 1).map(|column| column.operand);
        let role = match info.role {
            _ if info.is_index() && next == Some(plan.columns[position].operand) => "OuterIndex",
            _ if info.is_index() => "LastIndex",
            Role::In => "In",
            Role::InOut => "InOut",
            Role::Out => "Output",
            Role::Scratch => "Scratch",
            Role::Shared(None) => "Stored",
            Role::Shared(Some(Reducer::Add)) => "Added",
            Role::Shared(Some(Reducer::Mul)) => "Multiplied",
            Role::Shared(Some(Reducer::Min)) => "Minimised",
            Role::Shared(Some(Reducer::Max)) => "Maximised",
        };
        let (read_only, rank) = (plan.read_only.contains(&position), [info.core.len()]);
        let axes = rank.iter().chain(&info.fixed);
        let axes = commas(axes.chain(info.complex.then_some(&2)));
        format!("{role}, {read_only}, {register}, {memory}, {axes}")
    }

    fn declare_locals(&self, text: &mut Text) {
        for (position, info) in self.operands.iter().enumerate() {
            if info.addressing == Addressing::Local {
                let len = self.plan.program.signature.dims[info.core[0]].literal();
                let len = len.expect("its length is a literal").max(1);
                let (ty, name) = (bits_name(info.scalar), self.operand_name(position));
                emit!(text, "{ty} {name}[{len}][{}];", info.components());
            }
        }
    }

    /// Ends an `update`.
    fn replace_inputs(&self, text: &mut Text) {
        for &(output, input) in &self.plan.replacements {
            let dims = self.operands[output].core.iter();
            let lengths = commas(dims.map(|dim| format!("call.dims[{dim}]")));
            let [output, input] = [output, input].map(|position| self.operand_name(position));
            let replace = format!("replace(group, {output}, {input}, {lengths})");
            emit!(text, "if (parts.is_last()) {replace};");
        }
    }

    /// The operand's position in the parameter's arrays.
    pub(super) fn array(&self, position: usize) -> usize {
        self.plan.arrays().filter(|it| it.0 < position).count()
    }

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
        let is_reduced = self.plan.program.is_summed && operand.role == Role::Out;
        (is_reduced || matches!(operand.role, Role::Shared(Some(_)))) && operand.scalar.is_half()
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
