//! A function's instructions as C++ statements.

use std::collections::HashMap;

use super::body::Scope;
use super::expression::{bits_name, literal, operation, rounder, type_name};
use super::opaque::Helpers;
use super::phase::OpenPhase;
use super::text::{Text, commas, emit};
use super::vector_loop::OpenLoop;
use crate::cuda::names::ascii;
use crate::cuda::schedule::ControlPlan;
use crate::ir::{Block, Function, Inst, InstKind, Op, SystemValue, Value};

pub(super) struct Writer<'a> {
    pub(super) text: &'a mut Text,
    pub(super) scope: &'a Scope<'a>,
    pub(super) function: &'a Function,
    pub(super) control: &'a ControlPlan,
    /// The expression for each value that has been printed.
    pub(super) names: Vec<String>,
    /// For each whole float `k` that was printed as `biased - ROUNDER`, the value `biased`.
    pub(super) biased: HashMap<Value, Value>,
    last_number: usize,
    /// The number of the next instruction, as in [`ControlPlan::barriers`].
    position: usize,
    /// The vector loop whose body is being printed.
    pub(super) open_loop: Option<OpenLoop<'a>>,
    /// The phase whose loop is being printed.
    pub(super) open_phase: Option<OpenPhase>,
    /// Whether this is the function that makes the loads that run ahead.
    pub(super) is_fetching: bool,
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        text: &'a mut Text,
        scope: &'a Scope<'a>,
        function: &'a Function,
        control: &'a ControlPlan,
    ) -> Self {
        Self {
            text,
            scope,
            function,
            control,
            names: vec![String::new(); function.values.len()],
            biased: HashMap::new(),
            last_number: 0,
            position: 0,
            open_loop: None,
            open_phase: None,
            is_fetching: false,
        }
    }

    /// A number that makes a name unique in the function.
    pub(super) fn number(&mut self) -> usize {
        self.last_number += 1;
        self.last_number
    }

    pub(super) fn name(&self, value: Value) -> &str {
        &self.names[value.index()]
    }

    /// Names a value, and returns its declaration.
    pub(super) fn declare(&mut self, value: Value) -> String {
        let (info, number) = (&self.function.values[value.index()], self.number());
        self.names[value.index()] = match &info.name {
            Some(name) => format!("{}_{number}", ascii(name)),
            None => format!("v{number}"),
        };
        format!("{} {}", type_name(info.ty), self.name(value))
    }

    pub(super) fn bind(&mut self, value: Value, expression: &str) {
        // Not `const`: nvcc would try to evaluate it, along every path through the values before it.
        emit!(self.text, "{} = {expression};", self.declare(value));
    }

    pub(super) fn block(&mut self, block: &Block) {
        block.insts.iter().for_each(|inst| self.statement(inst));
    }

    /// An instruction, after any barrier that it needs.
    pub(super) fn statement(&mut self, inst: &Inst) {
        if self.open_loop.is_none() {
            if self.control.barriers.contains(&self.position) {
                self.text.line("group.sync();");
            }
            self.position += 1;
        }
        if !self.restore_kept(inst) {
            self.inst(inst);
        }
        self.keep(inst);
    }

    pub(super) fn inst(&mut self, inst: &Inst) {
        let args = Vec::from_iter(inst.args.iter().map(|&arg| self.name(arg).to_owned()));
        let (scope, function, results) = (self.scope, self.function, &inst.results[..]);
        let (program, ty) = (&scope.plan.program, || function.ty(results[0]));
        let expression = match &inst.kind {
            InstKind::Literal(bits) => {
                return self.names[results[0].index()] = literal(ty(), *bits);
            }
            InstKind::Op(Op::Scale) if self.biased.contains_key(&inst.args[1]) => {
                format!(
                    "scale_biased({}, {})",
                    args[0],
                    self.name(self.biased[&inst.args[1]])
                )
            }
            InstKind::Op(op) => operation(*op, &args, function.ty(inst.args[0]), ty()),
            InstKind::SystemValue(value) => match value {
                SystemValue::Dim(dim) => scope.dim(*dim),
                // `flush` makes the test. Setting the registers costs less than one for each slot.
                SystemValue::Present(operand) if self.is_resident_output(*operand) => {
                    "true".to_owned()
                }
                SystemValue::Present(operand) => {
                    format!("call.flags[{}] & Present", scope.array(*operand))
                }
                SystemValue::Index => "index".to_owned(),
                SystemValue::SeedKey => "call.seed_key".to_owned(),
                SystemValue::SeedOffset => "call.seed_offset".to_owned(),
            },
            InstKind::Constant(position) | InstKind::LoadConst(position) => {
                let constant = &program.constants[*position];
                let types = format!("{}, {}", type_name(ty()), bits_name(constant.scalar));
                let (word, bits) = (
                    format!("call.constants[{position}]"),
                    constant.scalar.bits(),
                );
                // The word holds the bytes if they fit, or else their address.
                let fits = constant.len.unwrap_or(1) * bits as usize <= 64;
                match &args[..] {
                    [index] if fits => format!("decode<{types}>({word} >> {index} * {bits})"),
                    [index] => format!("load<{types}, true>({word} + {index} * {})", bits / 8),
                    _ => format!("decode<{types}>({word})"),
                }
            }
            InstKind::LiteralTable(entries) => {
                let table = scope
                    .tables
                    .iter()
                    .position(|table| table.0 == ty() && table.1 == *entries);
                let table = format!(
                    "{}_table{}",
                    scope.plan.name,
                    table.expect("every table is listed")
                );
                let (ty, index, last) = (type_name(ty()), &args[0], entries.len() - 1);
                format!("decode<{ty}, {ty}>({table}[min({index}, {last}u)])")
            }
            InstKind::Load(access) => self.load(inst, *access, &args),
            InstKind::Store(access) | InstKind::Combine(access, _) => {
                return self.store(inst, *access, &args);
            }
            InstKind::Check(failure) => {
                let leave = match &self.open_loop {
                    Some(open) => open.fail(self.name(open.index), failure.code),
                    None => self.leave(&failure.code.to_string()),
                };
                let is_optional = scope.plan.checks_ahead.is_some();
                let enabled = if is_optional { "Checks && " } else { "" };
                return emit!(self.text, "if ({enabled}!{}) {leave}", args[0]);
            }
            InstKind::Opaque(position) => {
                let opaque = &program.opaques[*position];
                let field = |value: &str, position| Helpers::result(opaque, value, position);
                return self.unpack(&scope.helpers.call(opaque, &args), results, field);
            }
            InstKind::Call(call) => {
                let position = program
                    .outlined
                    .iter()
                    .position(|(name, _)| *name == call.name);
                let name = scope.outlined_name(position.expect("only outlined calls remain"));
                let field = |value: &str, position| format!("{value}._{position}");
                return self.unpack(&format!("{name}({})", commas(&args)), results, field);
            }
            InstKind::If(arms) => return self.branch(arms, &args[0], results),
            InstKind::SerialLoop(serial) => return self.serial_loop(serial, &args, results),
            InstKind::ParallelLoop(parallel) => {
                return self.parallel_loop(parallel, &args[0], results);
            }
            _ => unreachable!("the passes remove the other instructions"),
        };
        self.bind(results[0], &expression);
        if matches!(inst.kind, InstKind::Op(Op::Sub)) && ty().is_float() && args[1] == rounder(ty())
        {
            self.biased.insert(results[0], inst.args[0]);
        }
    }

    /// Prints a call, and binds each result to `field(value, position)`.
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
}
