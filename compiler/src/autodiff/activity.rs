//! Activity analysis: which values depend on the inputs that are differentiated by.
//!
//! An integer is active only if it holds an active float's bits. No derivative exists then, whereas
//! that of a rounded number is zero.

use std::collections::HashSet;

use crate::ir::{Block, Function, Inst, InstKind, Op, Value};

pub(super) struct Activity<'f> {
    function: &'f Function,
    values: HashSet<Value>,
    operands: HashSet<usize>,
}

impl<'f> Activity<'f> {
    pub(super) fn of(function: &'f Function, inputs: &[usize]) -> Self {
        let mut activity = Self {
            function,
            values: HashSet::new(),
            operands: inputs.iter().copied().collect(),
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
            InstKind::Load(access) => self.values.extend(
                inst.results
                    .iter()
                    .filter(|_| self.operands.contains(&access.operand)),
            ),
            InstKind::Store(access) | InstKind::Combine(access, _) => self.operands.extend(
                self.has(inst.args[inst.args.len() - 1])
                    .then_some(access.operand),
            ),
            InstKind::If(arms) => {
                for (at, result) in inst.results.iter().enumerate() {
                    self.flow(&[arms[0].yields[at], arms[1].yields[at]], &[*result]);
                }
            }
            InstKind::SerialLoop(serial) => {
                for (at, result) in inst.results.iter().enumerate() {
                    self.flow(
                        &[inst.initial_state()[at], serial.next_state()[at]],
                        &[serial.state[at], *result],
                    );
                }
            }
            InstKind::Op(Op::Eq | Op::Ne | Op::Lt | Op::Le) => {}
            InstKind::Op(Op::Select) | InstKind::DynamicExtract => {
                self.flow(&inst.args[1..], &inst.results)
            }
            InstKind::Op(Op::ToBits) => self.flow(&inst.args, &inst.results),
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
