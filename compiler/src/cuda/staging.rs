//! Makes every store to an output row the only one to its place.
//!
//! A row that is summed, or added to the caller's, is combined with memory as it is stored. One that
//! the body reads back or overwrites therefore goes to a scratch row, and is copied from there.

use crate::ir::{
    Access, Block, Function, Inst, InstKind, Operand, ParallelLoop, Program, Role, Scalar,
    SystemValue, Value, ValueInfo,
};

/// Gives the outputs that got a scratch row. Those are appended to the operands, in this order.
pub(super) fn stage(program: &mut Program) -> Vec<usize> {
    let operands = &mut program.signature.operands;
    let function = &mut program.function;
    let needs_it = |&position: &usize| {
        let operand = &operands[position];
        let once = |component| {
            stores(
                &function.body,
                Access {
                    operand: position,
                    component,
                },
                &mut Vec::new(),
            ) <= 1
        };
        operand.role == Role::Out && !(0..operand.components()).all(once)
    };
    let staged: Vec<_> = (0..operands.len()).filter(needs_it).collect();
    for &output in &staged {
        let scratch = operands.len();
        redirect(&mut function.body, output, scratch);
        let mut copy = copy(
            function,
            &operands[output],
            [scratch, output],
            &mut Vec::new(),
        );
        if operands[output].optional {
            let present = value(function, Scalar::Bool);
            let arms = Box::new([
                Block {
                    insts: copy,
                    yields: Vec::new(),
                },
                Block::default(),
            ]);
            copy = vec![
                Inst::new(
                    InstKind::SystemValue(SystemValue::Present(output)),
                    &[],
                    &[present],
                ),
                Inst::new(InstKind::If(arms), &[present], &[]),
            ];
        }
        function.body.insts.extend(copy);
        operands.push(Operand {
            role: Role::Scratch,
            narrow: false,
            ..operands[output].clone()
        });
    }
    staged
}

/// How often one place can be stored, inside loops with these indices. A load counts as many times.
fn stores(block: &Block, target: Access, indices: &mut Vec<Value>) -> usize {
    const MANY: usize = 2;
    let mut count = 0;
    for inst in &block.insts {
        let mut repeated = |index: Value, body: &Block| {
            indices.push(index);
            let count = stores(body, target, indices);
            indices.pop();
            count
        };
        count += match &inst.kind {
            InstKind::SerialLoop(repeat) => repeated(repeat.index, &repeat.body),
            InstKind::ParallelLoop(sweep) => repeated(sweep.index, &sweep.body),
            InstKind::If(arms) => arms
                .iter()
                .map(|arm| stores(arm, target, indices))
                .max()
                .unwrap_or(0),
            InstKind::Load(access) if *access == target => MANY,
            InstKind::Store(access) if *access == target => {
                let place = &inst.args[..inst.args.len() - 1];
                if indices.iter().all(|index| place.contains(index)) {
                    1
                } else {
                    MANY
                }
            }
            _ => 0,
        };
    }
    count
}

fn redirect(block: &mut Block, from: usize, to: usize) {
    for inst in &mut block.insts {
        if let InstKind::Load(access) | InstKind::Store(access) = &mut inst.kind
            && access.operand == from
        {
            access.operand = to;
        }
        inst.blocks_mut()
            .for_each(|block| redirect(block, from, to));
    }
}

/// Copies from one operand to another, along the core dimensions that `indices` does not yet have.
fn copy(
    function: &mut Function,
    shape: &Operand,
    [from, to]: [usize; 2],
    indices: &mut Vec<Value>,
) -> Vec<Inst> {
    let Some(&dim) = shape.core.get(indices.len()) else {
        let scalar = |component| {
            let scalar = value(function, shape.scalar.register());
            let stored = [&indices[..], &[scalar]].concat();
            [
                Inst::new(
                    InstKind::Load(Access {
                        operand: from,
                        component,
                    }),
                    indices,
                    &[scalar],
                ),
                Inst::new(
                    InstKind::Store(Access {
                        operand: to,
                        component,
                    }),
                    &stored,
                    &[],
                ),
            ]
        };
        return (0..shape.components()).flat_map(scalar).collect();
    };
    let (length, index) = (value(function, Scalar::U64), value(function, Scalar::U64));
    indices.push(index);
    let body = Block {
        insts: copy(function, shape, [from, to], indices),
        yields: Vec::new(),
    };
    let sweep = ParallelLoop {
        index,
        reducers: Vec::new(),
        body,
    };
    vec![
        Inst::new(InstKind::SystemValue(SystemValue::Dim(dim)), &[], &[length]),
        Inst::new(InstKind::ParallelLoop(Box::new(sweep)), &[length], &[]),
    ]
}

fn value(function: &mut Function, ty: Scalar) -> Value {
    function.values.push(ValueInfo { ty, name: None });
    Value(function.values.len() as u32 - 1)
}
