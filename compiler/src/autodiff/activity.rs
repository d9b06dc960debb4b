//! Activity analysis: which values both depend on an input that is differentiated by, and affect an output.
//!
//! An integer is active only if it holds an active float's bits. No derivative exists then, whereas
//! that of a rounded number is zero.

use super::derivative::operation_of;
use crate::ir::{Access, Function, Inst, InstKind, Op, Role, Signature, Value};

/// Where derivatives can flow. The nodes are the values, and then two for each operand: its other
/// scalars, and its floats.
pub(super) struct Flow {
    values: usize,
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
    /// The float loads of the inputs.
    loads: Vec<(Access, Value)>,
    /// The floats of the outputs.
    outputs: Vec<usize>,
}

pub(super) struct Activity {
    values: usize,
    is_active: Vec<bool>,
}

impl Activity {
    pub(super) fn has(&self, value: Value) -> bool {
        self.is_active[value.index()]
    }

    /// Whether an active float passes through the operand's memory.
    pub(super) fn has_operand(&self, operand: usize) -> bool {
        self.is_active[self.values + 2 * operand + 1]
    }
}

impl Flow {
    /// The flow through some of a function's instructions.
    pub(super) fn of<'f>(
        function: &Function,
        signature: &Signature,
        insts: impl IntoIterator<Item = &'f Inst>,
    ) -> Self {
        let values = function.values.len();
        let nodes = values + 2 * signature.operands.len();
        let outputs = (signature.operands.iter().enumerate())
            .filter(|(_, info)| !matches!(info.role, Role::In | Role::Scratch))
            .map(|(operand, _)| values + 2 * operand + 1);
        let mut flow = Self {
            values,
            successors: vec![Vec::new(); nodes],
            predecessors: vec![Vec::new(); nodes],
            loads: Vec::new(),
            outputs: outputs.collect(),
        };
        for inst in insts {
            flow.add(function, signature, inst);
        }
        flow
    }

    /// The activity between the inputs' scalars that pass `is_source`, and the outputs.
    pub(super) fn by_inputs(&self, is_source: impl Fn(Access) -> bool) -> Activity {
        let loads = self.loads.iter().filter(|(access, _)| is_source(*access));
        let sources = loads.map(|(_, value)| value.index()).collect();
        self.connect(sources, self.outputs.clone())
    }

    /// The activity between some values and others.
    pub(super) fn between(&self, sources: &[Value], sinks: &[Value]) -> Activity {
        let nodes = |values: &[Value]| values.iter().map(|value| value.index()).collect();
        self.connect(nodes(sources), nodes(sinks))
    }

    fn connect(&self, sources: Vec<usize>, sinks: Vec<usize>) -> Activity {
        let varied = reachable(&self.successors, sources);
        let useful = reachable(&self.predecessors, sinks);
        Activity {
            values: self.values,
            is_active: varied.iter().zip(useful).map(|(a, b)| *a && b).collect(),
        }
    }

    fn edge(&mut self, from: usize, to: usize) {
        self.successors[from].push(to);
        self.predecessors[to].push(from);
    }

    fn link(&mut self, from: &[Value], to: &[Value]) {
        for source in from {
            for target in to {
                self.edge(source.index(), target.index());
            }
        }
    }

    fn add(&mut self, function: &Function, signature: &Signature, inst: &Inst) {
        let is_float = |value: &Value| function.ty(*value).is_float();
        let values = self.values;
        let node = |access: &Access, of| values + 2 * access.operand + usize::from(is_float(of));
        match &inst.kind {
            InstKind::CustomRule(_) => {
                let inputs = inst.args.len() - inst.results.len();
                let floats = Vec::from_iter(inst.results.iter().copied().filter(is_float));
                return self.link(&inst.args[..inputs], &floats);
            }
            InstKind::Load(access) if signature.operands[access.operand].role == Role::In => {
                let loaded = Some(inst.results[0]).filter(is_float);
                self.loads.extend(loaded.map(|value| (*access, value)));
            }
            InstKind::Load(access) => {
                self.edge(node(access, &inst.results[0]), inst.results[0].index())
            }
            InstKind::Store(access) | InstKind::Combine(access, _) => {
                let value = &inst.args[inst.args.len() - 1];
                self.edge(value.index(), node(access, value));
            }
            InstKind::If(arms) => {
                for (at, result) in inst.results.iter().enumerate() {
                    self.link(&[arms[0].yields[at], arms[1].yields[at]], &[*result]);
                }
            }
            InstKind::SerialLoop(serial) => {
                for (at, result) in inst.results.iter().enumerate() {
                    self.link(
                        &[inst.initial_state()[at], serial.next_state()[at]],
                        &[serial.state[at], *result],
                    );
                }
            }
            InstKind::Op(Op::Eq | Op::Ne | Op::Lt | Op::Le) => {}
            InstKind::Op(Op::Select) | InstKind::DynamicExtract => {
                self.link(&inst.args[1..], &inst.results)
            }
            InstKind::Op(Op::ToBits) => self.link(&inst.args, &inst.results),
            _ => {
                let on_floats = inst.args.iter().any(is_float);
                let results = inst.results.iter().copied();
                let carriers = Vec::from_iter(results.filter(|it| !on_floats || is_float(it)));
                let rules = on_floats.then(|| operation_of(inst)).flatten();
                for (position, arg) in inst.args.iter().enumerate() {
                    if rules.is_none_or(|rules| !rules.derivative[position].is_empty()) {
                        self.link(&[*arg], &carriers);
                    }
                }
            }
        }
        for nested in inst.blocks().flat_map(|block| &block.insts) {
            self.add(function, signature, nested);
        }
    }
}

fn reachable(edges: &[Vec<usize>], mut pending: Vec<usize>) -> Vec<bool> {
    let mut reached = vec![false; edges.len()];
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut reached[node], true) {
            pending.extend(&edges[node]);
        }
    }
    reached
}
