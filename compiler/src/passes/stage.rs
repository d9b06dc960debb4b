//! Gives a row that may be stored narrow an `f32` twin, if the body reads back what it wrote. The
//! row is then rounded once, and alike on every back end.

use super::fill::each_element;
use crate::ir::{Access, Block, Function, Inst, Kind};
use crate::signature::{Role, Signature};

pub(super) fn stage_narrow_rows(mut function: Function, signature: &mut Signature) -> Function {
    for operand in 0..signature.operands.len() {
        let info = signature.operands[operand].clone();
        if !info.narrow || info.core.is_empty() || !reads_back(&function, operand) {
            continue;
        }
        let twin = signature.add_scratch(&info);
        function.body.edit(&mut |block| {
            for inst in &mut block.insts {
                if let Kind::Load(access) | Kind::Store(access) = &mut inst.kind
                    && access.operand == operand
                {
                    access.operand = twin;
                }
            }
        });
        if info.role == Role::InOut {
            let load = copy_row(&mut function, signature, operand, [operand, twin]);
            function.body.insts.splice(0..0, load);
        }
        let store = copy_row(&mut function, signature, operand, [twin, operand]);
        let single = |inst: &Inst| {
            inst.contains(&|inst| matches!(inst.kind, Kind::Store(_)) && inst.args.len() == 1)
        };
        let end = function
            .body
            .insts
            .iter()
            .position(single)
            .unwrap_or(function.body.insts.len());
        function.body.insts.splice(end..end, store);
    }
    function
}

/// Loops that copy one operand to another, over the layout of a third.
pub(super) fn copy_row(
    function: &mut Function,
    signature: &Signature,
    layout: usize,
    [from, to]: [usize; 2],
) -> Vec<Inst> {
    each_element(
        function,
        signature,
        layout,
        &mut |function, insts, indices, component| {
            let value = function.emit(
                insts,
                Kind::Load(Access {
                    operand: from,
                    component,
                }),
                indices,
                signature.operands[to].scalar,
            );
            insts.push(Inst::store(
                Access {
                    operand: to,
                    component,
                },
                indices,
                value,
            ));
        },
    )
}

/// Whether a load of the operand can see a store to it.
fn reads_back(function: &Function, operand: usize) -> bool {
    fn scan(block: &Block, operand: usize, literals: &[Option<u64>], stored: &mut bool) -> bool {
        block.insts.iter().any(|inst| {
            *stored |= inst.stores(operand);
            if let Kind::Loop(repeat) = &inst.kind {
                let carried = || {
                    super::dependence::conflict(repeat, &|value| literals[value.index()]).is_some()
                };
                *stored |= inst.contains(&|inst| inst.stores(operand)) && carried();
            }
            (*stored && inst.loads(operand))
                || inst
                    .blocks()
                    .any(|nested| scan(nested, operand, literals, stored))
        })
    }
    scan(&function.body, operand, &function.literals(), &mut false)
}
