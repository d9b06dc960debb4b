//! The IR as text, for dumps.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::{self, Write};

use super::{Block, Function, Inst, Kind, Scalar, Value};
use crate::signature::Signature;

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
            Kind::Literal(bits) => match self.0.ty(inst.results[0]) {
                Scalar::F32 => format!("{:?}", f32::from_bits(*bits as u32)),
                Scalar::F64 => format!("{:?}", f64::from_bits(*bits)),
                ty => ty.integer(*bits).to_string(),
            },
            Kind::Op(op) => op.name().into(),
            Kind::Context(super::Context::Dim(dim)) => format!("len {}", self.1.dims[*dim]),
            Kind::Lookup(table) => format!("lookup[{}]", table.len()),
            Kind::Load(access) => format!("load {}", operand(access)),
            Kind::Store(access) => format!("store {}", operand(access)),
            Kind::Combine(access, reducer) => {
                format!("combine {} {}", reducer.op().name(), operand(access))
            }
            Kind::Check(failure) => format!("check {:?}", failure.cause),
            Kind::Call(call) => format!("call {}", call.name),
            Kind::If(_) => "if".into(),
            Kind::Loop(repeat) => format!(
                "{}loop [{}; {}]",
                if repeat.reproducible {
                    "reproducible "
                } else {
                    ""
                },
                self.list(&[repeat.index]),
                self.list(&repeat.state)
            ),
            Kind::Sweep(sweep) => {
                format!("sweep [{}] {:?}", self.list(&[sweep.index]), sweep.reducers)
            }
            Kind::Rule(rule) => format!("rule [{}]", self.list(&rule.cotangents)),
            other => format!("{other:?}").to_lowercase(),
        }
    }
}
