//! A program's `struct`: its operands, and its instructions as C++ statements.

use std::sync::Arc;

use super::barriers::Uses;
use super::expression::{bits_name, literal, operation, type_name};
use super::names::ascii;
use super::opaque::Helpers;
use super::sweep::Shared;
use super::text::{Text, commas, emit};
use super::unit::Unit;
use crate::ir::{
    Access, Block, Function, Inst, InstKind, Operand, Role, Scalar, SerialLoop, SystemValue, Value,
};

pub(super) fn define(text: &mut Text, unit: &Unit, helpers: &Helpers<'_>) {
    let (name, program, operands) = (&unit.name, &unit.program, unit.operands());
    let tables = define_tables(text, unit);
    for (position, (_, function)) in program.outlined.iter().enumerate() {
        Writer::new(text, unit, helpers, &tables, function).define_cold(position);
    }

    let (words, (axes, _)) = (unit.stride_word(operands.len()), unit.axes());
    emit!(
        text,
        "using {name}_call = Call<{}, {words}, {axes}>;\n",
        operands.len()
    );
    text.open(&format!(
        "template <class Narrow, int Lanes, Role Output> struct {name}"
    ));
    emit!(text, "using Call = {name}_call;");
    emit!(text, "static constexpr int lanes = Lanes;");
    emit!(
        text,
        "static constexpr bool harmless = {};",
        !program.function.body.contains(&is_risky)
    );
    let mut params = vec!["const Call& call".to_owned()];
    if unit.has_rows() {
        params.push(format!("const Group<{}>& group", unit.shares_rows));
    }
    params.push("u64 index".to_owned());
    for (position, operand) in operands.iter().enumerate() {
        let (register, memory) = types(unit, operand);
        let role = match operand.role {
            Role::Out => "Output".to_owned(),
            other => format!("{other:?}"),
        };
        let shape = [operand.core.len()]
            .into_iter()
            .chain(operand.fixed.iter().copied());
        let shape = commas(shape.chain(operand.complex.then_some(2)));
        let strides = unit.stride_word(position);
        // `update` writes over an input: in place for an element, and at the end for a row.
        let constant = operand.role == Role::In
            && !operand.core.is_empty()
            && unit.replaceable().all(|(_, input)| input != position);
        emit!(
            text,
            "using O{position} = Operand<{position}, {strides}, {role}, {constant}, {register}, {memory}, {shape}>;"
        );
        let ty = if unit.has_rows() {
            format!("const O{position}&")
        } else {
            format!("{register}*")
        };
        params.push(format!("{ty} {}", operand_name(unit, position)));
    }
    emit!(
        text,
        "using Operands = List<{}>;\n",
        commas((0..operands.len()).map(|n| format!("O{n}")))
    );
    text.open(&format!("static FK_INLINE u32 body({})", commas(params)));
    Writer::new(text, unit, helpers, &tables, &program.function).block(&program.function.body);
    for (output, input) in unit.replaceable() {
        let lengths = operands[output]
            .core
            .iter()
            .map(|&dim| format!("call.words[{}]", unit.dim_word(dim)));
        let height = (operands[output].core.len() == 1).then(|| "1".to_owned());
        let [output, input] = [output, input].map(|position| operand_name(unit, position));
        emit!(
            text,
            "replace(group, {output}, {input}, {});",
            commas(height.into_iter().chain(lengths))
        );
    }
    text.line("return 0;");
    text.close("");
    text.close(";\n");
}

/// Whether an instruction may only run in a lane that has an element.
fn is_risky(inst: &Inst) -> bool {
    matches!(
        inst.kind,
        InstKind::Check(_) | InstKind::Opaque(_) | InstKind::SerialLoop(_) | InstKind::LoadConst(_)
    )
}

/// The type of an operand's scalars in registers, and in memory.
fn types(unit: &Unit, operand: &Operand) -> (&'static str, &'static str) {
    match operand.scalar {
        _ if operand.narrow => ("f32", "Narrow"),
        half if unit.widens(operand) => ("f32", half.name()),
        ty => (type_name(ty.register()), bits_name(ty)),
    }
}

pub(super) fn operand_name(unit: &Unit, position: usize) -> String {
    format!("{}_o{position}", ascii(&unit.operands()[position].name))
}

type Table = (Scalar, Arc<[u64]>);

fn define_tables(text: &mut Text, unit: &Unit) -> Vec<Table> {
    let mut tables = Vec::new();
    let cold = unit.program.outlined.iter().map(|(_, function)| function);
    for function in cold.chain([&unit.program.function]) {
        function.body.walk(&mut |inst| {
            let InstKind::LiteralTable(entries) = &inst.kind else {
                return;
            };
            let table = (function.ty(inst.results[0]), entries.clone());
            if !tables.contains(&table) {
                let ty = if table.0.bits() == 64 { "u64" } else { "u32" };
                text.open(&format!(
                    "static __device__ const {ty} {}_table{}[] =",
                    unit.name,
                    tables.len()
                ));
                for line in entries.chunks(6) {
                    emit!(
                        text,
                        "{},",
                        commas(line.iter().map(|bits| format!("{bits:#x}")))
                    );
                }
                text.close(";\n");
                tables.push(table);
            }
        });
    }
    tables
}

pub(super) struct Writer<'a> {
    pub(super) text: &'a mut Text,
    pub(super) unit: &'a Unit,
    pub(super) function: &'a Function,
    helpers: &'a Helpers<'a>,
    tables: &'a [Table],
    /// The expression for each value that is defined by now.
    pub(super) names: Vec<Option<String>>,
    numbers: usize,
    /// What the group has done to memory since it last waited.
    unsettled: Uses,
    /// The sweep that is being shared out.
    pub(super) shared: Option<Shared>,
}

impl<'a> Writer<'a> {
    fn new(
        text: &'a mut Text,
        unit: &'a Unit,
        helpers: &'a Helpers<'a>,
        tables: &'a [Table],
        function: &'a Function,
    ) -> Self {
        let names = vec![None; function.values.len()];
        Self {
            text,
            unit,
            function,
            helpers,
            tables,
            names,
            numbers: 0,
            unsettled: Uses::default(),
            shared: None,
        }
    }

    /// A number that nothing else in the function has.
    pub(super) fn number(&mut self) -> usize {
        self.numbers += 1;
        self.numbers
    }

    pub(super) fn name(&self, value: Value) -> &str {
        self.names[value.index()]
            .as_deref()
            .expect("a value is defined before its uses")
    }

    /// Names a value, and gives its declaration.
    pub(super) fn declare(&mut self, value: Value) -> String {
        let (info, number) = (&self.function.values[value.index()], self.number());
        let name = info.name.as_ref().map_or(format!("v{number}"), |name| {
            format!("{}_{number}", ascii(name))
        });
        let declaration = format!("{} {name}", type_name(info.ty));
        self.names[value.index()] = Some(name);
        declaration
    }

    pub(super) fn bind(&mut self, value: Value, expression: &str) {
        // Not `const`: nvcc would try to evaluate it, along every path through the values before it.
        emit!(self.text, "{} = {expression};", self.declare(value));
    }

    fn cold_name(&self, position: usize) -> String {
        format!(
            "{}_{}{position}",
            self.unit.name,
            ascii(&self.unit.program.outlined[position].0)
        )
    }

    fn define_cold(mut self, position: usize) {
        let (name, function) = (self.cold_name(position), self.function);
        let yields = function.body.yields.iter().enumerate();
        let fields: String = yields
            .map(|(n, &value)| format!("{} _{n}; ", type_name(function.ty(value))))
            .collect();
        emit!(self.text, "struct {name}_result {{ {fields}}};");
        let params = commas(function.params.iter().map(|&param| self.declare(param)));
        self.text.open(&format!(
            "static __device__ __noinline__ {name}_result {name}({params})"
        ));
        self.block(&function.body);
        emit!(
            self.text,
            "return {{{}}};",
            commas(function.body.yields.iter().map(|&value| self.name(value)))
        );
        self.text.close("\n");
    }

    pub(super) fn block(&mut self, block: &Block) {
        block.insts.iter().for_each(|inst| self.inst(inst));
    }

    fn inst(&mut self, inst: &Inst) {
        let args: Vec<_> = inst
            .args
            .iter()
            .map(|&arg| self.name(arg).to_owned())
            .collect();
        let args: Vec<_> = args.iter().map(String::as_str).collect();
        let (unit, function) = (self.unit, self.function);
        let ty = || function.ty(inst.results[0]);
        let expression = match &inst.kind {
            InstKind::Literal(bits) => {
                return self.names[inst.results[0].index()] = Some(literal(ty(), *bits));
            }
            InstKind::Op(op) => operation(*op, &args, function.ty(inst.args[0]), ty()),
            InstKind::SystemValue(SystemValue::Dim(dim)) => {
                format!("call.words[{}]", unit.dim_word(*dim))
            }
            InstKind::SystemValue(SystemValue::Present(operand)) => {
                format!("call.arrays[{operand}].flags & Present")
            }
            InstKind::SystemValue(SystemValue::Index) => "index".to_owned(),
            InstKind::SystemValue(SystemValue::SeedKey) => "call.words[0]".to_owned(),
            InstKind::SystemValue(SystemValue::SeedOffset) => "call.words[1]".to_owned(),
            InstKind::Constant(constant) | InstKind::LoadConst(constant) => {
                let stored = unit.program.constants[*constant].scalar;
                let types = format!("{}, {}", type_name(ty()), bits_name(stored));
                let word = format!("call.words[{}]", unit.constant_word(*constant));
                // The word holds the bytes if they fit, or else their address.
                let fits = unit.program.constants[*constant].len.unwrap_or(1)
                    * stored.bits() as usize
                    <= 64;
                match args[..] {
                    [index] if fits => {
                        format!("decode<{types}>({word} >> {index} * {})", stored.bits())
                    }
                    [index] => format!(
                        "load<{types}, true>({word} + {index} * {})",
                        stored.bits() / 8
                    ),
                    _ => format!("decode<{types}>({word})"),
                }
            }
            InstKind::LiteralTable(entries) => {
                let table = self
                    .tables
                    .iter()
                    .position(|table| table.0 == ty() && table.1 == *entries);
                let (table, last, ty) = (
                    table.expect("every table is listed"),
                    entries.len() - 1,
                    type_name(ty()),
                );
                format!(
                    "decode<{ty}, {ty}>({}_table{table}[min({}, {last}u)])",
                    unit.name, args[0]
                )
            }
            InstKind::Load(access) => self.load(inst, *access, &args),
            InstKind::Store(access) => return self.store(inst, *access, &args),
            InstKind::Check(failure) => {
                let code = failure.code;
                let leave = self
                    .shared
                    .as_ref()
                    .map_or(format!("return {code};"), |shared| shared.fail(code));
                return emit!(self.text, "if (!{}) {leave}", args[0]);
            }
            InstKind::Opaque(opaque) => {
                let opaque = &unit.program.opaques[*opaque];
                let call = self.helpers.call(opaque, &args);
                return self.unpack(&call, &inst.results, |value, position| {
                    Helpers::result(opaque, value, position)
                });
            }
            InstKind::Call(call) => {
                let position = unit
                    .program
                    .outlined
                    .iter()
                    .position(|(name, _)| *name == call.name);
                let call = format!(
                    "{}({})",
                    self.cold_name(position.expect("only cold calls remain")),
                    commas(&args)
                );
                return self.unpack(&call, &inst.results, |value, position| {
                    format!("{value}._{position}")
                });
            }
            InstKind::If(arms) => return self.branch(arms, args[0], &inst.results),
            InstKind::SerialLoop(repeat) => {
                return self.repeatedly(inst, |this| this.repeat(repeat, &args, &inst.results));
            }
            InstKind::ParallelLoop(sweep) if sweep.is_innermost() => {
                self.settle(inst);
                return self.share(sweep, args[0], &inst.results);
            }
            InstKind::ParallelLoop(sweep) => {
                return self.repeatedly(inst, |this| {
                    this.count(sweep.index, args[0]);
                    this.block(&sweep.body);
                    this.text.close("");
                });
            }
            _ => unreachable!("the passes remove the other instructions"),
        };
        self.bind(inst.results[0], &expression);
    }

    fn unpack(&mut self, call: &str, results: &[Value], field: impl Fn(&str, usize) -> String) {
        if results.is_empty() {
            return emit!(self.text, "{call};");
        }
        let value = format!("results{}", self.number());
        emit!(self.text, "const auto {value} = {call};");
        for (position, &result) in results.iter().enumerate() {
            self.bind(result, &field(&value, position));
        }
    }

    /// Whether all the threads of a group are running this code, with the same values.
    fn is_redundant(&self) -> bool {
        self.unit.shares_rows && self.shared.is_none()
    }

    /// Waits for the group, if the instruction uses memory that other threads may be using.
    fn settle(&mut self, inst: &Inst) {
        if self.is_redundant() {
            let uses = Uses::of(inst, self.unit.operands());
            if self.unsettled.conflicts(&uses) {
                self.text.line("group.wait();");
                self.unsettled = Uses::default();
            }
            self.unsettled.add(&uses);
        }
    }

    /// Writes a loop, which may follow its own earlier iterations, or not run at all.
    fn repeatedly(&mut self, inst: &Inst, write: impl FnOnce(&mut Self)) {
        if self.is_redundant() {
            self.unsettled.add(&Uses::of(inst, self.unit.operands()));
        }
        let unsettled = self.unsettled.clone();
        write(self);
        self.unsettled = unsettled;
    }

    /// The operand, at the given core indices.
    fn operand_at(&self, operand: usize, indices: &[&str]) -> String {
        let name = operand_name(self.unit, operand);
        match indices {
            [] => name,
            [j] => format!("{name}.from(0, {j})"),
            both => format!("{name}.from({})", commas(both)),
        }
    }

    fn load(
        &mut self,
        inst: &Inst,
        Access { operand, component }: Access,
        indices: &[&str],
    ) -> String {
        self.settle(inst);
        let value = match self.shared.as_ref().and_then(|shared| shared.pack(inst)) {
            Some(pack) => format!("{pack}.get(lane)"),
            None if self.unit.has_rows() => {
                format!("{}.load({component})", self.operand_at(operand, indices))
            }
            None => format!("{}[{component}]", operand_name(self.unit, operand)),
        };
        let operand = &self.unit.operands()[operand];
        if self.unit.widens(operand) {
            format!("f32_to_{}({value})", operand.scalar)
        } else {
            value
        }
    }

    fn store(&mut self, inst: &Inst, Access { operand, component }: Access, args: &[&str]) {
        self.settle(inst);
        let (value, indices) = args.split_last().expect("a store has a value");
        let value = match &self.unit.operands()[operand] {
            half if self.unit.widens(half) => format!("{}_to_f32({value})", half.scalar),
            _ => (*value).to_owned(),
        };
        if let Some(pack) = self.shared.as_ref().and_then(|shared| shared.pack(inst)) {
            emit!(self.text, "{pack}.set(lane, {value});");
        } else if self.unit.has_rows() {
            let writer = if self.is_redundant() {
                "if (group.lane == 0) "
            } else {
                ""
            };
            emit!(
                self.text,
                "{writer}{}.store({component}, {value});",
                self.operand_at(operand, indices)
            );
        } else {
            emit!(
                self.text,
                "{}[{component}] = {value};",
                operand_name(self.unit, operand)
            );
        }
    }

    fn branch(&mut self, [then, otherwise]: &[Block; 2], condition: &str, results: &[Value]) {
        for &result in results {
            emit!(self.text, "{};", self.declare(result));
        }
        let before = self.unsettled.clone();
        let arm = |this: &mut Self, block: &Block| {
            this.block(block);
            for (&result, &value) in results.iter().zip(&block.yields) {
                emit!(this.text, "{} = {};", this.name(result), this.name(value));
            }
        };
        self.text.open(&format!("if ({condition})"));
        arm(self, then);
        let after_then = std::mem::replace(&mut self.unsettled, before);
        if !otherwise.insts.is_empty() || !results.is_empty() {
            self.text.otherwise();
            arm(self, otherwise);
        }
        self.text.close("");
        self.unsettled.add(&after_then);
    }

    /// Opens a loop over `0..count`.
    fn count(&mut self, index: Value, count: &str) {
        let declaration = self.declare(index);
        let index = self.name(index);
        let test = if count == literal(Scalar::U64, u64::MAX) {
            String::new()
        } else {
            format!("{index} < {count}")
        };
        let head = format!("for ({declaration} = 0; {test}; ++{index})");
        self.text.open(&head);
    }

    fn repeat(&mut self, repeat: &SerialLoop, args: &[&str], results: &[Value]) {
        for ((&state, first), result) in repeat.state.iter().zip(&args[1..]).zip(results) {
            emit!(self.text, "{} = {first};", self.declare(state));
            self.names[result.index()] = self.names[state.index()].clone();
        }
        // Unrolling a scan puts several loads in flight. Any other loop would only grow.
        let is_load = |inst: &Inst| matches!(inst.kind, InstKind::Load(_));
        if self.unit.shares_rows || !repeat.body.contains(&is_load) {
            self.text.line("#pragma unroll 1");
        }
        self.count(repeat.index, args[0]);
        self.block(&repeat.body);
        // A yield may be a state that is assigned before it, so it needs a copy.
        let mut yields = Vec::new();
        for &value in &repeat.body.yields {
            let mut name = self.name(value).to_owned();
            if repeat.state.contains(&value) {
                let copy = format!("last{}", self.number());
                emit!(self.text, "const auto {copy} = {name};");
                name = copy;
            }
            yields.push(name);
        }
        for (&state, next) in repeat.state.iter().zip(&yields[1..]) {
            emit!(self.text, "{} = {next};", self.name(state));
        }
        if yields[0] != "true" {
            emit!(self.text, "if (!{}) break;", yields[0]);
        }
        self.text.close("");
    }
}
