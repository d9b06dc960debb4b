//! The gradient's signature, and what becomes of each of the kernel's operands in it.

use super::rules::wide;
use crate::analysis::memory::Memory;
use crate::ir::{AccessKind, Context, Function, Kind};
use crate::signature::{Operand, Role, Signature};

/// What the gradient does with one operand of the kernel.
#[derive(Clone, Copy, Default)]
pub(super) struct Plan {
    /// The operand that its accesses go to. An output that is never read back has none.
    pub(super) values: Option<usize>,
    /// For an input, its gradient; for an output, its cotangent.
    pub(super) adjoint: Option<usize>,
    /// A scratch copy of the cotangent, for an output row that is read back or written twice.
    pub(super) running: Option<usize>,
}

/// `inputs` are the operands to differentiate by. Scratch rows come later.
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

/// One plan for each of the kernel's operands. It adds the scratch rows that they need.
pub(super) fn plans(
    function: &Function,
    forward: &Signature,
    inputs: &[usize],
    signature: &mut Signature,
) -> Vec<Plan> {
    let first_cotangent = forward
        .operands
        .iter()
        .filter(|operand| operand.role == Role::In)
        .count();
    let first_gradient = signature.operands.len() - inputs.len();
    let (mut values, mut cotangents) = (0.., first_cotangent..);
    let memory = Memory::of(&function.body.insts);
    let plan = |(operand, info): (usize, &Operand)| {
        if info.role == Role::In {
            let gradient = inputs
                .iter()
                .position(|input| *input == operand)
                .map(|position| first_gradient + position);
            return Plan {
                values: values.next(),
                adjoint: gradient,
                running: None,
            };
        }
        let adjoint = info.scalar.is_float().then(|| cotangents.next()).flatten();
        let read_back = memory.has(operand, AccessKind::Read);
        let overwritten = !info.core.is_empty()
            && memory.has(operand, AccessKind::Write)
            && memory.has_several_writers(operand);
        let mut scratch =
            |needed: bool, scalar| needed.then(|| signature.add_scratch(info, scalar));
        Plan {
            values: scratch(read_back, info.scalar),
            adjoint,
            running: scratch(
                adjoint.is_some() && (read_back || overwritten),
                wide(info.scalar),
            ),
        }
    };
    forward.operands.iter().enumerate().map(plan).collect()
}

/// Where the accesses of the kernel's operand go while the gradient is built. Those that the
/// gradient does not keep get numbers that no operand has.
pub(super) fn renumbered(plans: &[Plan], operand: usize) -> usize {
    plans[operand].values.unwrap_or(usize::MAX - operand)
}

pub(super) fn renumber(function: &mut Function, plans: &[Plan]) {
    function.body.edit(&mut |block| {
        for inst in &mut block.insts {
            match &mut inst.kind {
                Kind::Load(access) | Kind::Store(access) | Kind::Combine(access, _) => {
                    access.operand = renumbered(plans, access.operand)
                }
                Kind::Context(Context::Present(operand)) => *operand = renumbered(plans, *operand),
                _ => {}
            }
        }
    });
}
