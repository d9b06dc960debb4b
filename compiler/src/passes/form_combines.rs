//! Recognises `y[k] += term`, and makes it a store that combines. The derivative of such a store does
//! not depend on what the element held, so the iterations of a loop around it stay independent.
//!
//! ```text
//! a = load y k
//! b = add a, t        =>      combine y k, t
//! store y k, b
//! ```

use crate::ir::{Function, Inst, InstKind, Op, Reducer, Value};

pub(super) fn form_combines(mut function: Function) -> Function {
    let (uses, mut body) = (function.use_counts(), std::mem::take(&mut function.body));
    body.edit(&mut |block| {
        for inst in std::mem::take(&mut block.insts) {
            let (InstKind::Store(access), Some(steps)) =
                (&inst.kind, additions(&block.insts, &inst, &uses))
            else {
                block.insts.push(inst);
                continue;
            };
            for (op, factors) in steps {
                let ty = function.ty(factors[0]);
                let term = function.emit(&mut block.insts, InstKind::Op(op), &factors, ty);
                let kind = InstKind::Combine(*access, Reducer::Add);
                block.insts.push(Inst {
                    kind,
                    ..Inst::store(*access, &inst.args[..inst.args.len() - 1], term)
                });
            }
        }
    });
    crate::rewrite::remove_dead_code(Function { body, ..function })
}

/// If `store` writes back a loaded element with only terms added to it, the operation and arguments
/// that give each term, in order. `before` has the instructions before it in its block.
fn additions(before: &[Inst], store: &Inst, uses: &[u32]) -> Option<Vec<(Op, Vec<Value>)>> {
    let (access, _, indices) = store
        .access()
        .filter(|(_, _, indices)| !indices.is_empty())?;
    // Each entry is a value that may be a running total of the element, with the terms added after it.
    let mut totals = vec![(*store.args.last()?, Vec::new())];
    for inst in before.iter().rev().take_while(|inst| !inst.writes(access)) {
        let Some(position) = totals
            .iter()
            .position(|(total, _)| inst.results == [*total])
        else {
            continue;
        };
        let (total, later) = totals.swap_remove(position);
        let mut follow = |total: Value, op: Op, args: &[Value]| {
            totals.push((total, [&[(op, args.to_vec())], &later[..]].concat()))
        };
        match (&inst.kind, &inst.args[..]) {
            _ if uses[total.index()] > 1 => {}
            (InstKind::Load(from), _) if *from == access && inst.args == indices => {
                return Some(later);
            }
            (InstKind::Op(Op::Add), &[a, b]) => {
                follow(a, Op::Cast, &[b]);
                follow(b, Op::Cast, &[a]);
            }
            (InstKind::Op(Op::Sub), &[a, b]) => follow(a, Op::Neg, &[b]),
            (InstKind::Op(Op::MulAdd), &[a, b, c]) => follow(c, Op::Mul, &[a, b]),
            _ => {}
        }
        if totals.is_empty() {
            break;
        }
    }
    None
}
