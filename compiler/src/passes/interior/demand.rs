//! Finds the values that decide what a body accesses. Only those are worth an assumption.

use std::collections::{HashMap, HashSet};

use crate::analysis::memory::{Memory, moving_values};
use crate::ir::{Addressing, Function, Inst, InstKind, Op, Role, Scalar, Signature, Value};

pub(super) struct Demand {
    /// The integers and conditions that lead to an index, a check, a trip count or a branch around an access.
    pub(super) addressing: HashSet<Value>,
    /// The outcome that each of these conditions has unless a check fails.
    pub(super) wanted: HashMap<Value, bool>,
    /// The inputs that are taken to be the same along a line, as a stencil's radius is.
    pub(super) broadcast: Vec<usize>,
    /// The dimensions of the arrays that the position indexes. Any other, such as a filter's, may be short.
    pub(super) long_dims: HashSet<usize>,
}

/// The values that `roots` are computed from, through the instructions that `follows` accepts.
pub(super) fn slice(
    function: &Function,
    mut roots: Vec<Value>,
    follows: impl Fn(&Inst) -> bool,
) -> HashSet<Value> {
    let (definitions, mut found) = (function.definitions(), HashSet::new());
    while let Some(value) = roots.pop() {
        let inst = definitions[value.index()].filter(|inst| follows(inst));
        if let (true, Some(inst)) = (found.insert(value), inst) {
            roots.extend(&inst.args);
            if let InstKind::If(arms) = &inst.kind {
                roots.extend(arms.iter().flat_map(|arm| &arm.yields));
            }
        }
    }
    found
}

fn is_arithmetic(inst: &Inst) -> bool {
    matches!(inst.kind, InstKind::Op(_) | InstKind::If(_))
}

fn is_integer_arithmetic(function: &Function, inst: &Inst) -> bool {
    is_arithmetic(inst) && !inst.args.iter().any(|arg| function.ty(*arg).is_float())
}

impl Demand {
    pub(super) fn of(function: &Function, signature: &Signature) -> Self {
        let (mut roots, mut checked) = (Vec::new(), Vec::new());
        function.body.walk(&mut |inst| match &inst.kind {
            InstKind::Check(_) => checked.push((inst.args[0], true)),
            InstKind::If(_) if !inst.contains(&|inst| inst.access().is_some()) => {}
            InstKind::If(_) | InstKind::SerialLoop(_) => roots.push(inst.args[0]),
            _ => roots.extend(inst.access().iter().flat_map(|(.., indices)| *indices)),
        });
        roots.extend(checked.iter().map(|(condition, _)| condition));
        let (moving, memory) = (
            moving_values(function, signature),
            Memory::of(&function.body.insts),
        );
        let sliding = memory
            .sites
            .iter()
            .filter(|site| site.indices.iter().any(|index| moving.contains(index)));
        let long_dims = sliding.map(|site| &signature.operands[site.access.operand].core);
        Self {
            addressing: slice(function, roots, |inst| {
                is_integer_arithmetic(function, inst)
            }),
            wanted: consequences(function, checked),
            broadcast: broadcast(function, signature, &moving),
            long_dims: long_dims.flatten().copied().collect(),
        }
    }
}

/// These outcomes of conditions, and those that follow from them.
fn consequences(function: &Function, mut pending: Vec<(Value, bool)>) -> HashMap<Value, bool> {
    let (definitions, mut outcomes) = (function.definitions(), HashMap::new());
    while let Some((condition, holds)) = pending.pop() {
        let (None, Some(inst)) = (
            outcomes.insert(condition, holds),
            definitions[condition.index()],
        ) else {
            continue;
        };
        match (&inst.kind, holds) {
            (InstKind::Op(Op::Not), _) => pending.push((inst.args[0], !holds)),
            (InstKind::Op(Op::And), true) | (InstKind::Op(Op::Or), false) => {
                pending.extend(inst.args.iter().map(|arg| (*arg, holds)))
            }
            _ => {}
        }
    }
    outcomes
}

/// The inputs that go into the same access as the position, or into the trip count of a loop around one.
fn broadcast(function: &Function, signature: &Signature, moving: &HashSet<Value>) -> Vec<usize> {
    let moving_indices = |inst: &Inst| -> Vec<Value> {
        let indices = inst.access().map_or(&[][..], |(.., indices)| indices);
        let moves = indices.iter().any(|index| moving.contains(index));
        indices.iter().copied().filter(|_| moves).collect()
    };
    let insts = function.body.flatten();
    let loops = insts.iter().filter(|inst| {
        inst.loop_index().is_some() && inst.contains(&|inst| !moving_indices(inst).is_empty())
    });
    let counts = loops.map(|inst| inst.trip_count()).collect();
    let indices = insts.iter().flat_map(|inst| moving_indices(inst)).collect();
    let mut sources = slice(function, counts, is_arithmetic);
    sources.extend(slice(function, indices, |inst| {
        is_integer_arithmetic(function, inst)
    }));

    let input = |inst: &&Inst| {
        let InstKind::Load(access) = inst.kind else {
            return None;
        };
        let (info, result) = (&signature.operands[access.operand], inst.results[0]);
        let is_input = info.role == Role::In && info.addressing == Addressing::PerElement;
        let is_number = function.ty(result) != Scalar::Bool;
        (is_input && is_number && !info.optional && sources.contains(&result))
            .then_some(access.operand)
    };
    let mut inputs: Vec<_> = insts.iter().filter_map(input).collect();
    inputs.sort_unstable();
    inputs.dedup();
    inputs
}
