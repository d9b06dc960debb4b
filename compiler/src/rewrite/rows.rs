//! Loops over a whole operand, and moving an operand's accesses to working memory.

use crate::ir::{
    Access, Block, Function, Inst, InstKind, IrLevel, Op, ParallelLoop, Role, Scalar, SerialLoop,
    Signature, SystemValue, Value,
};

/// Makes the body work on a new scratch row of type `scalar` in place of `operand`. The row is copied
/// from an operand that is also an input, and at the end to one that the caller sees.
pub(crate) fn redirect(
    function: &mut Function,
    signature: &mut Signature,
    operand: usize,
    scalar: Scalar,
    level: IrLevel,
) {
    let info = signature.operands[operand].clone();
    let scratch = signature.add_scratch(&info, scalar);
    function.replace_each(&mut |function, insts, mut inst| {
        if let InstKind::Load(access) | InstKind::Store(access) | InstKind::Combine(access, _) =
            &mut inst.kind
            && access.operand == operand
        {
            access.operand = scratch;
            if let Some(value) = inst.args.get_mut(info.core.len()) {
                *value = function.cast(insts, *value, level.value_type(scalar));
            } else if scalar != info.scalar {
                inst.args =
                    vec![function.emit(insts, inst.kind, &inst.args, level.value_type(scalar))];
                inst.kind = InstKind::Op(Op::Cast);
            }
        }
        insts.push(inst);
    });
    if info.role == Role::InOut {
        let copy = copy_row(function, signature, operand, [operand, scratch], level);
        function.body.insts.splice(0..0, copy);
    }
    if info.role != Role::Scratch {
        let copy = copy_row(function, signature, operand, [scratch, operand], level);
        let stores_element =
            |inst: &Inst| matches!(inst.kind, InstKind::Store(_)) && inst.args.len() == 1;
        let insts = &mut function.body.insts;
        let end = insts
            .iter()
            .position(|inst| inst.contains(&stores_element))
            .unwrap_or(insts.len());
        insts.splice(end..end, copy);
    }
}

/// Loops that copy one operand to another, over the extents of `layout` and only if that is present.
pub(crate) fn copy_row(
    function: &mut Function,
    signature: &Signature,
    layout: usize,
    [from, to]: [usize; 2],
    level: IrLevel,
) -> Vec<Inst> {
    let [source, target] = [from, to].map(|at| level.value_type(signature.operands[at].scalar));
    let copy = |function: &mut Function, insts: &mut Vec<Inst>, indices: &[Value], component| {
        let [from, to] = [from, to].map(|operand| Access { operand, component });
        let value = function.emit(insts, InstKind::Load(from), indices, source);
        let value = function.cast(insts, value, target);
        insts.push(Inst::store(to, indices, value));
    };
    for_each_element(function, signature, layout, level, copy)
}

/// Loops over an operand's core dimensions, which run if it is present. `visit` appends the
/// instructions for the given indices and component.
pub(crate) fn for_each_element(
    function: &mut Function,
    signature: &Signature,
    operand: usize,
    level: IrLevel,
    mut visit: impl FnMut(&mut Function, &mut Vec<Inst>, &[Value], usize),
) -> Vec<Inst> {
    let (info, index_type) = (
        &signature.operands[operand],
        level.value_type(Scalar::Usize),
    );
    let indices: Vec<_> = info
        .core
        .iter()
        .map(|_| function.new_value(index_type))
        .collect();
    let mut insts = Vec::new();
    (0..info.components()).for_each(|component| visit(function, &mut insts, &indices, component));
    for (depth, (dim, index)) in info.core.iter().zip(indices).rev().enumerate() {
        let mut body = Block::default();
        std::mem::swap(&mut body.insts, &mut insts);
        let length = InstKind::SystemValue(SystemValue::Dim(*dim));
        let count = function.emit(&mut insts, length, &[], index_type);
        // No pass parallelises legal IR, so there the loops start out parallel. Those nest two deep.
        let kind = if level == IrLevel::Legal && depth < 2 {
            let reducers = Vec::new();
            InstKind::ParallelLoop(Box::new(ParallelLoop {
                index,
                reducers,
                body,
            }))
        } else {
            body.yields = vec![function.emit(&mut insts, InstKind::Literal(1), &[], Scalar::Bool)];
            InstKind::SerialLoop(Box::new(SerialLoop::new(index, Vec::new(), body)))
        };
        insts.push(Inst::new(kind, &[count], &[]));
    }
    if info.optional {
        let then = Block {
            insts: std::mem::take(&mut insts),
            yields: Vec::new(),
        };
        let present = function.emit(
            &mut insts,
            InstKind::SystemValue(SystemValue::Present(operand)),
            &[],
            Scalar::Bool,
        );
        let branch = InstKind::If(Box::new([then, Block::default()]));
        insts.push(Inst::new(branch, &[present], &[]));
    }
    insts
}
