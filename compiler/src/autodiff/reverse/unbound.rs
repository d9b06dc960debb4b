//! The shared outputs of integers, such as a count, which have no cotangent. The gradient is not given those, so it
//! does not know their lengths.

use super::operands::has_cotangent;
use crate::autodiff::NotDifferentiable;
use crate::ir::{DimExpr, Function, Inst, InstKind, Op, Operand, Scalar, Signature, SystemValue};

fn unpassed(kernel: &Signature) -> impl Iterator<Item = &Operand> {
    (kernel.operands.iter()).filter(|info| info.is_shared() && !has_cotangent(info))
}

fn is_length_of(inst: &Inst, info: &Operand) -> bool {
    matches!(inst.kind, InstKind::SystemValue(SystemValue::Dim(dim)) if info.core.contains(&dim))
}

/// Makes the bounds checks of such an output take it to be as long as any array can be.
pub(super) fn relax_checks(function: &mut Function, kernel: &Signature) {
    let insts = function.body.flatten();
    let lengths = insts
        .iter()
        .filter(|inst| unpassed(kernel).any(|info| is_length_of(inst, info)));
    let lengths = Vec::from_iter(lengths.map(|inst| inst.results[0]));
    if lengths.is_empty() {
        return;
    }
    // How often each condition is used for anything but a check.
    let mut other_uses = function.use_counts();
    for inst in insts.iter().rev() {
        let is_check = match inst.kind {
            InstKind::Check(_) => true,
            InstKind::Op(Op::And) => other_uses[inst.results[0].index()] == 0,
            _ => false,
        };
        for arg in inst.args.iter().filter(|_| is_check) {
            other_uses[arg.index()] -= 1;
        }
    }
    function.replace_each(&mut |function, insts, mut inst| {
        if matches!(inst.kind, InstKind::Op(Op::Lt))
            && lengths.contains(&inst.args[1])
            && other_uses[inst.results[0].index()] == 0
        {
            let longest = InstKind::Literal(Scalar::Isize.range().1 as u64);
            inst.args[1] = function.emit(insts, longest, &[], Scalar::Usize);
        }
        insts.push(inst);
    });
}

/// Refuses a gradient that still uses such a length. Otherwise no argument need give it.
pub(super) fn check_lengths(
    gradient: &Function,
    kernel: &Signature,
    signature: &mut Signature,
) -> Result<(), NotDifferentiable> {
    for info in unpassed(kernel) {
        if gradient.body.contains(&|inst| is_length_of(inst, info)) {
            return Err(NotDifferentiable {
                problem: format!(
                    "the gradient needs the shape of `{}`, but is not given that output",
                    info.name
                ),
                help: "take the length from an array that has a cotangent, or pass it as a number",
                span: None,
            });
        }
        for dim in &info.core {
            signature.dims[*dim].expr = Some(DimExpr::Literal(0));
        }
    }
    Ok(())
}
