//! The gradient's signature, and what becomes of each of the kernel's operands in it.

use crate::ir::{Block, Context, Function, Kind};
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
        let read_back = function.body.contains(&|inst| inst.loads(operand));
        let rewritten = (0..info.components()).any(|component| {
            !info.core.is_empty() && most_stores(&function.body, operand, component) > 1
        });
        let mut scratch = |needed: bool| needed.then(|| signature.add_scratch(info));
        Plan {
            values: scratch(read_back),
            adjoint,
            running: scratch(adjoint.is_some() && (read_back || rewritten)),
        }
    };
    forward.operands.iter().enumerate().map(plan).collect()
}

/// The most places that store to a component on one way through the block.
fn most_stores(block: &Block, operand: usize, component: usize) -> usize {
    let stores = block.insts.iter().map(|inst| match inst.kind {
        Kind::Store(access) => {
            usize::from(access.operand == operand && access.component == component)
        }
        _ => inst
            .blocks()
            .map(|nested| most_stores(nested, operand, component))
            .max()
            .unwrap_or(0),
    });
    stores.sum()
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
                Kind::Load(access) | Kind::Store(access) => {
                    access.operand = renumbered(plans, access.operand)
                }
                Kind::Context(Context::Present(operand)) => *operand = renumbered(plans, *operand),
                _ => {}
            }
        }
    });
}
