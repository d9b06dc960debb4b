//! The gradient's signature, and what becomes of each of the kernel's operands in it.

use std::collections::BTreeMap;

use super::activity::Activity;
use super::adjoint::adjoint_type;
use crate::analysis::memory::{Memory, Site};
use crate::ir::{
    Access, AccessKind, Function, Inst, InstKind, Operand, Role, Signature, SystemValue, Value,
};
use crate::rewrite::{Builder, Rewrite, Rewriter};

/// The signature of the gradient by the operands `inputs`, without working memory.
pub(crate) fn signature(forward: &Signature, inputs: &[usize]) -> Signature {
    let numbered = || forward.operands.iter().enumerate();
    let mut operands: Vec<_> = forward
        .operands
        .iter()
        .filter(|operand| operand.role == Role::In)
        .cloned()
        .collect();
    let outputs =
        numbered().filter(|(_, operand)| operand.role == Role::Out && operand.scalar.is_float());
    let cotangents = outputs.map(|(_, output)| Operand {
        role: Role::In,
        ..output.clone()
    });
    let gradients = inputs.iter().map(|input| Operand {
        role: Role::Out,
        optional: true,
        gradient_of: Some(
            numbered()
                .take(*input)
                .filter(|(_, operand)| operand.role == Role::In)
                .count(),
        ),
        ..forward.operands[*input].clone()
    });
    for mut operand in cotangents.chain(gradients) {
        operand.name.insert_str(0, "d_");
        while operands.iter().any(|other| other.name == operand.name) {
            operand.name.push('_');
        }
        operands.push(operand);
    }
    Signature {
        operands,
        ..forward.clone()
    }
}

/// The gradient's operands that stand for one operand of the kernel.
#[derive(Clone, Copy)]
pub(super) struct OperandPlan {
    /// Holds its values: the input itself, or working memory for an output that is read back.
    pub(super) primal: Option<usize>,
    /// For an input, its gradient; for an output, its cotangent.
    pub(super) adjoint: Option<usize>,
    /// A working copy of the cotangent, for an output row that is read back or overwritten.
    pub(super) running: Option<usize>,
}

pub(super) struct Operands {
    /// One for each operand of the kernel.
    pub(super) plans: Vec<OperandPlan>,
    /// Working memory that remembers a row as an outermost loop found it, by the loop's index and the row.
    snapshots: BTreeMap<(Value, usize), usize>,
}

impl Operands {
    /// Plans the operands, and turns the kernel's signature into the gradient's, with the working memory that they need.
    pub(super) fn new(
        function: &Function,
        activity: &Activity,
        signature: &mut Signature,
        inputs: &[usize],
    ) -> Self {
        let kernel = std::mem::replace(signature, self::signature(signature, inputs)).operands;
        let (memory, literals) = (Memory::of(&function.body.insts), function.literals());
        let writes_active =
            |site: &Site| site.writes() && activity.has(site.inst.args[site.indices.len()]);
        let first_gradient = signature.operands.len() - inputs.len();
        let (mut primals, mut cotangents) = (
            0..,
            kernel.iter().filter(|info| info.role == Role::In).count()..,
        );
        let plan = |(operand, info): (usize, &Operand)| {
            if info.role == Role::In {
                let adjoint = inputs
                    .iter()
                    .position(|input| *input == operand)
                    .map(|at| first_gradient + at);
                return OperandPlan {
                    primal: primals.next(),
                    adjoint,
                    running: None,
                };
            }
            let adjoint = info.scalar.is_float().then(|| cotangents.next()).flatten();
            let read_back = memory.has(operand, AccessKind::Read);
            let repeats = || {
                memory.to(operand).any(writes_active)
                    && !memory.conflicting_loops(operand, &literals).is_empty()
            };
            let overwritten = !info.core.is_empty()
                && memory.has(operand, AccessKind::Write)
                && (memory.has_several_writers(operand) || repeats());
            let mut scratch =
                |needed: bool, scalar| needed.then(|| signature.add_scratch(info, scalar));
            OperandPlan {
                primal: scratch(read_back, info.scalar),
                adjoint,
                running: scratch(
                    adjoint.is_some() && (read_back || overwritten),
                    adjoint_type(info.scalar),
                ),
            }
        };
        let plans: Vec<_> = kernel.iter().enumerate().map(plan).collect();
        let mut snapshots = BTreeMap::new();
        for site in memory.sites.iter().filter(|site| !site.writes()) {
            let (info, outermost) = (
                &kernel[site.access.operand],
                site.loops().find_map(Inst::loop_index),
            );
            if let (Role::Out, Some(key)) =
                (info.role, outermost.zip(plans[site.access.operand].primal))
            {
                snapshots
                    .entry(key)
                    .or_insert_with(|| signature.add_scratch(info, info.scalar));
            }
        }
        Self { plans, snapshots }
    }

    /// If the instruction is an outermost loop: each row that it reads back, and that row's snapshot.
    pub(super) fn snapshots(&self, inst: &Inst) -> impl Iterator<Item = (usize, usize)> + use<'_> {
        let of_loop = inst
            .loop_index()
            .into_iter()
            .flat_map(|index| self.snapshots.range((index, 0)..=(index, usize::MAX)));
        of_loop.map(|((_, row), snapshot)| (*row, *snapshot))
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
        let mut kind = inst.blocks().next().is_none().then(|| inst.kind.clone())?;
        let (InstKind::Load(Access { operand, .. })
        | InstKind::Store(Access { operand, .. })
        | InstKind::Combine(Access { operand, .. }, _)
        | InstKind::SystemValue(SystemValue::Present(operand))) = &mut kind
        else {
            return None;
        };
        let Some(primal) = self.plans[*operand].primal else {
            return Some(Vec::new());
        };
        *operand = primal;
        Some(b.inst(&kind, args, &r.types(&inst.results)))
    }
}
