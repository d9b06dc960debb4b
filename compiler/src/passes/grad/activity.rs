//! Which values depend on the inputs that are differentiated by.

use std::collections::HashSet;

use crate::ir::{Block, Function, Inst, Kind, Op, Value};

/// An integer is active only if it holds an active float's bits: then no derivative exists, whereas
/// that of a rounded number is zero.
pub(super) struct Activity<'f> {
    function: &'f Function,
    values: HashSet<Value>,
    operands: HashSet<usize>,
}

impl<'f> Activity<'f> {
    pub(super) fn of(function: &'f Function, inputs: HashSet<usize>) -> Self {
        let mut activity = Self {
            function,
            values: HashSet::new(),
            operands: inputs,
        };
        loop {
            let before = activity.values.len() + activity.operands.len();
            activity.block(&function.body);
            if activity.values.len() + activity.operands.len() == before {
                return activity;
            }
        }
    }

    pub(super) fn has(&self, value: Value) -> bool {
        self.values.contains(&value)
    }

    fn flow(&mut self, from: &[Value], to: &[Value]) {
        if from.iter().any(|value| self.has(*value)) {
            self.values.extend(to);
        }
    }

    fn block(&mut self, block: &Block) {
        block.insts.iter().for_each(|inst| self.inst(inst));
    }

    fn inst(&mut self, inst: &Inst) {
        inst.blocks().for_each(|nested| self.block(nested));
        let is_float = |value: &Value| self.function.ty(*value).is_float();
        match &inst.kind {
            Kind::Load(access) => self.values.extend(
                inst.results
                    .iter()
                    .filter(|_| self.operands.contains(&access.operand)),
            ),
            Kind::Store(access) | Kind::Combine(access, _) => self.operands.extend(
                self.has(inst.args[inst.args.len() - 1])
                    .then_some(access.operand),
            ),
            Kind::If(arms) => {
                for (at, result) in inst.results.iter().enumerate() {
                    self.flow(&[arms[0].yields[at], arms[1].yields[at]], &[*result]);
                }
            }
            Kind::Loop(repeat) => {
                for (at, result) in inst.results.iter().enumerate() {
                    self.flow(
                        &[inst.args[at + 1], repeat.body.yields[at + 1]],
                        &[repeat.state[at], *result],
                    );
                }
            }
            Kind::Op(Op::Eq | Op::Ne | Op::Lt | Op::Le) => {}
            Kind::Op(Op::Select) | Kind::Pick => self.flow(&inst.args[1..], &inst.results),
            Kind::Op(Op::ToBits) => self.flow(&inst.args, &inst.results),
            _ => {
                let on_floats = inst.args.iter().any(is_float);
                let carriers: Vec<_> = inst
                    .results
                    .iter()
                    .copied()
                    .filter(|result| !on_floats || is_float(result))
                    .collect();
                self.flow(&inst.args, &carriers);
            }
        }
    }
}
