//! The gradient's signature, and what becomes of each of the kernel's operands in it.

use std::cell::RefCell;
use std::collections::HashMap;

use super::reloads::{Reload, reloads};
use crate::analysis::memory::{Memory, Site};
use crate::autodiff::activity::Activity;
use crate::autodiff::derivative::derivative_type;
use crate::autodiff::{add_derivative, add_scratch_like};
use crate::ir::{
    Access, AccessKind, Addressing, Function, Inst, InstKind, Operand, Reducer, Role, Signature,
    SystemValue, Value,
};
use crate::rewrite::{Builder, Rewrite, Rewriter, Simplify};

/// Whether the gradient takes a cotangent for this operand of the kernel. That follows from its written
/// type, and not from what the body does with it.
pub(super) fn has_cotangent(operand: &Operand) -> bool {
    (operand.role == Role::Out || operand.is_shared()) && operand.scalar.is_float()
}

/// A row whose indices are all below this is not worth a scatter.
const FEW_PLACES: i128 = 16;

/// Takes back [`Operand::in_place`] from the rows of which a loop reads only the first few elements, again
/// and again. Their gradients can then collect those many terms in a wider type.
pub(super) fn copy_small_tables(function: &Function, kernel: &mut Signature) {
    let is_table = |info: &Operand| info.in_place && info.addressing == Addressing::PerRow;
    if !kernel.operands.iter().any(is_table) {
        return;
    }
    let (mut b, mut r) = (Builder::new(kernel), Rewriter::new(function, &Simplify));
    r.block(&mut b, &function.body);
    let (memory, made, ranges) = (Memory::of(&function.body.insts), b.value_count(), b.ranges);
    let is_small = |index: &Value| {
        // The copy leaves out an arm that is never taken.
        let copy = r.get(*index);
        copy.index() >= made || ranges.interval(copy).high < FEW_PLACES
    };
    for (row, info) in kernel.operands.iter_mut().enumerate() {
        let repeats =
            |site: &Site| site.loops().next().is_some() && site.indices.iter().all(is_small);
        if is_table(info) && memory.to(row).all(repeats) {
            info.in_place = false;
        }
    }
}

/// The signature of the gradient by the operands `inputs`, without working memory.
pub(crate) fn signature(kernel: &Signature, inputs: &[usize]) -> Signature {
    let is_input = |operand: &&Operand| operand.role == Role::In;
    let mut signature = Signature {
        operands: kernel.operands.iter().filter(is_input).cloned().collect(),
        ..kernel.clone()
    };
    for output in kernel.operands.iter().filter(|it| has_cotangent(it)) {
        let cotangent = Operand {
            role: Role::In,
            ..output.clone()
        };
        add_derivative(&mut signature, cotangent);
    }
    for &input in inputs {
        let info = &kernel.operands[input];
        let gradient = Operand {
            // A gather's gradient is a scatter, which costs no more than the gather did.
            role: match info.in_place {
                true => Role::Shared(Some(Reducer::Add)),
                false => Role::Out,
            },
            optional: true,
            gradient_of: Some(kernel.operands[..input].iter().filter(is_input).count()),
            ..info.clone()
        };
        add_derivative(&mut signature, gradient);
    }
    signature
}

/// The gradient's operands that stand for one operand of the kernel.
#[derive(Clone, Copy)]
pub(super) struct OperandPlan {
    /// Holds its values: the input itself, or working memory for a row that is read back.
    pub(super) primal: Option<usize>,
    /// For an input, its gradient; for an active output, its cotangent.
    pub(super) adjoint: Option<usize>,
    /// The adjoints of a row that is read back or overwritten. They start as its cotangent, or as zeros.
    pub(super) running: Option<usize>,
}

/// Where copies of the kernel's instructions are being made.
#[derive(Default)]
pub(super) struct Replay {
    /// How many loops around them are being replayed. In the gradient's first run of the kernel, none.
    pub(super) depth: usize,
    /// The rows to which a replay writes. It drops the other writes, which the first run has made.
    pub(super) writes: Vec<usize>,
    /// The results that need not be computed again.
    pub(super) saved: HashMap<Value, Value>,
}

pub(super) struct Operands {
    /// One for each operand of the kernel.
    pub(super) plans: Vec<OperandPlan>,
    /// For each load of a row that the kernel writes, by its result.
    pub(super) reloads: HashMap<Value, Reload>,
    pub(super) replay: RefCell<Replay>,
}

impl Operands {
    /// Plans the kernel's operands, and adds the working memory that they need to the gradient's signature.
    pub(super) fn new(
        function: &Function,
        activity: &Activity,
        kernel: &Signature,
        signature: &mut Signature,
        inputs: &[usize],
    ) -> Self {
        let (memory, literals) = (Memory::of(&function.body.insts), function.literals());
        let writes_active =
            |site: &Site| site.writes() && activity.has(site.inst.args[site.indices.len()]);
        let first_gradient = signature.operands.len() - inputs.len();
        let passed = kernel.operands.iter().filter(|info| info.role == Role::In);
        let (mut primals, mut cotangents) = (0.., passed.count()..);
        let plan = |(operand, info): (usize, &Operand)| {
            if info.role == Role::In {
                let listed = inputs.iter().position(|input| *input == operand);
                return OperandPlan {
                    primal: primals.next(),
                    adjoint: listed.map(|at| first_gradient + at),
                    running: None,
                };
            }
            let is_active = activity.has_operand(operand);
            let cotangent = has_cotangent(info).then(|| cotangents.next()).flatten();
            let is_linear = matches!(info.role, Role::Out | Role::Shared(Some(Reducer::Add)));
            let read_back = memory.has(operand, AccessKind::Read);
            let repeats = || {
                memory.to(operand).any(writes_active)
                    && !memory.conflicting_loops(operand, &literals).is_empty()
            };
            let overwritten = || {
                !info.core.is_empty()
                    && !info.is_shared()
                    && memory.has(operand, AccessKind::Write)
                    && (memory.has_several_writers(operand) || repeats())
            };
            let mut scratch =
                |needed: bool, scalar| needed.then(|| add_scratch_like(signature, info, scalar));
            OperandPlan {
                primal: scratch(read_back, info.scalar),
                adjoint: cotangent.filter(|_| is_active && is_linear),
                running: scratch(
                    is_active && (read_back || overwritten()),
                    derivative_type(info.scalar),
                ),
            }
        };
        Self {
            plans: kernel.operands.iter().enumerate().map(plan).collect(),
            reloads: reloads(function, &memory, kernel, signature),
            replay: RefCell::default(),
        }
    }

    /// Where the adjoint of a scalar of one of the kernel's operands lies.
    pub(super) fn adjoint_of(&self, access: Access) -> Option<Access> {
        let plan = self.plans[access.operand];
        plan.running
            .or(plan.adjoint)
            .map(|operand| Access { operand, ..access })
    }
}

/// Makes a copy of the kernel's code use the gradient's operands. It drops the writes that nothing reads back.
impl Rewrite for Operands {
    fn inst(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        inst: &Inst,
        args: &[Value],
    ) -> Option<Vec<Value>> {
        if let InstKind::CustomRule(_) = inst.kind {
            return Some(args[args.len() - inst.results.len()..].to_vec());
        }
        let (replay, result) = (self.replay.borrow(), inst.results.first());
        if let Some(saved) = result.and_then(|result| replay.saved.get(result)) {
            return Some(vec![*saved]);
        }
        let mut kind = inst.blocks().next().is_none().then(|| inst.kind.clone())?;
        let (InstKind::Load(Access { operand, .. })
        | InstKind::Store(Access { operand, .. })
        | InstKind::Combine(Access { operand, .. }, _)
        | InstKind::SystemValue(SystemValue::Present(operand))) = &mut kind
        else {
            return None;
        };
        let is_made = result.is_some() || replay.depth == 0 || replay.writes.contains(operand);
        let Some(primal) = self.plans[*operand].primal.filter(|_| is_made) else {
            return Some(Vec::new());
        };
        *operand = primal;
        let types = r.types(&inst.results);
        let reload = result.and_then(|result| self.reloads.get(result));
        let Some((stable, shadow)) = reload.and_then(|it| Some((it.stable_from, it.shadow?)))
        else {
            return Some(b.inst(&kind, args, &types));
        };
        if replay.depth > stable {
            return Some(b.inst(&InstKind::Load(shadow), args, &types));
        }
        let loaded = b.inst(&kind, args, &types);
        if replay.depth == stable {
            b.add(Inst::store(shadow, args, loaded[0]));
        }
        Some(loaded)
    }
}
