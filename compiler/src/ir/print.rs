//! The IR as text, for dumps.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::{self, Write};

use super::{Block, Function, Inst, InstKind, Scalar, Value};
use super::{Signature, SystemValue};

/// A function, with the signature that names its operands.
pub(crate) struct Listing<'a>(pub(crate) &'a Function, pub(crate) &'a Signature);

impl fmt::Display for Listing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printer(self.0, self.1, RefCell::default()).block(f, &self.0.body, 0)
    }
}

/// Numbers the values in the order of their first mention, so that equal code prints alike.
struct Printer<'a>(&'a Function, &'a Signature, RefCell<HashMap<Value, usize>>);

impl Printer<'_> {
    fn list(&self, values: &[Value]) -> String {
        let name = |value: &Value| {
            let mut numbers = self.2.borrow_mut();
            let next = numbers.len();
            format!(
                "{}%{}",
                self.0.values[value.index()].name.as_deref().unwrap_or(""),
                numbers.entry(*value).or_insert(next)
            )
        };
        values.iter().map(name).collect::<Vec<_>>().join(", ")
    }

    fn block(&self, out: &mut impl Write, block: &Block, depth: usize) -> fmt::Result {
        let indent = "    ".repeat(depth);
        for inst in &block.insts {
            let typed = |value: &Value| format!("{}: {}", self.list(&[*value]), self.0.ty(*value));
            let results: Vec<_> = inst.results.iter().map(typed).collect();
            let equals = if results.is_empty() { "" } else { " = " };
            let text = format!("{} {}", self.head(inst), self.list(&inst.args));
            write!(
                out,
                "{indent}{}{equals}{}",
                results.join(", "),
                text.trim_end()
            )?;
            for (position, nested) in inst.blocks().enumerate() {
                writeln!(out, "{}", if position == 0 { " {" } else { " else {" })?;
                self.block(out, nested, depth + 1)?;
                write!(out, "{indent}}}")?;
            }
            writeln!(out)?;
        }
        if !block.yields.is_empty() {
            writeln!(out, "{indent}yield {}", self.list(&block.yields))?;
        }
        Ok(())
    }

    fn head(&self, inst: &Inst) -> String {
        let operand = |access: &super::Access| match &self.1.operands[access.operand] {
            operand if operand.components() > 1 => format!("{}.{}", operand.name, access.component),
            operand => operand.name.clone(),
        };
        match &inst.kind {
            InstKind::Literal(bits) => match self.0.ty(inst.results[0]) {
                Scalar::F32 => format!("{:?}", f32::from_bits(*bits as u32)),
                Scalar::F64 => format!("{:?}", f64::from_bits(*bits)),
                ty => ty.integer(*bits).to_string(),
            },
            InstKind::Op(op) => op.name().into(),
            InstKind::SystemValue(SystemValue::Dim(dim)) => {
                format!("len {}", self.1.dims[*dim].name)
            }
            InstKind::LiteralTable(table) => format!("table[{}]", table.len()),
            InstKind::Load(access) => format!("load {}", operand(access)),
            InstKind::Store(access) => format!("store {}", operand(access)),
            InstKind::Combine(access, reducer) => {
                format!("combine {} {}", reducer.op().name(), operand(access))
            }
            InstKind::Check(failure) => format!("check {:?}", failure.cause),
            InstKind::Call(call) => format!("call {}", call.name),
            InstKind::If(_) => "if".into(),
            InstKind::SerialLoop(serial) => {
                let reproducible = if serial.reproducible {
                    "reproducible "
                } else {
                    ""
                };
                format!(
                    "{reproducible}loop [{}; {}]",
                    self.list(&[serial.index]),
                    self.list(&serial.state)
                )
            }
            InstKind::ParallelLoop(parallel) => format!(
                "parallel [{}] {:?}",
                self.list(&[parallel.index]),
                parallel.reducers
            )
            .to_lowercase(),
            InstKind::CustomRule(rule) => match rule.mode {
                super::Mode::Forward => format!("custom_jvp [{}]", self.list(&rule.seeds)),
                super::Mode::Reverse => format!("custom_vjp [{}]", self.list(&rule.seeds)),
            },
            InstKind::ReassocOp(reducer) => format!("reassoc {}", reducer.op().name()),
            InstKind::SystemValue(SystemValue::Present(of)) => {
                format!("present {}", self.1.operands[*of].name)
            }
            InstKind::SystemValue(other) => format!("{other:?}").to_lowercase(),
            other => format!("{other:?}").to_lowercase(),
        }
    }
}
