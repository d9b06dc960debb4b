//! Output rows that a loop only adds to, as in `y[k] += term`.
//!
//! Each term's adjoint is then the cotangent of its element, whatever the order of the iterations.

use crate::ir::{Block, Inst, Kind, Op, Value};

/// Whether the block reads and writes the operand only to add to its elements.
pub(super) fn only_adds(body: &Block, operand: usize) -> bool {
    let uses = |value: Value| {
        let mut count = 0;
        body.uses(&mut |used| count += usize::from(used == value));
        count
    };
    let (mut loads, mut stores, mut additions) = (0, 0, 0);
    let mut count = |block: &Block| {
        for (at, inst) in block.insts.iter().enumerate() {
            stores += usize::from(inst.stores(operand));
            loads += usize::from(inst.loads(operand));
            additions += usize::from(
                inst.loads(operand) && is_added_back(inst, &block.insts[at + 1..], &uses),
            );
        }
    };
    count(body);
    body.walk(&mut |inst| inst.blocks().for_each(&mut count));
    loads == additions && stores == additions
}

/// Whether the loaded value only has terms added to it, and is then the next store to that component.
fn is_added_back(load: &Inst, later: &[Inst], uses: &dyn Fn(Value) -> usize) -> bool {
    let Kind::Load(access) = load.kind else {
        return false;
    };
    let mut total = load.results[0];
    for inst in later {
        let position = inst.args.iter().position(|arg| *arg == total);
        match (&inst.kind, position) {
            (_, Some(_)) if uses(total) > 1 => return false,
            (Kind::Op(Op::Add), Some(_))
            | (Kind::Op(Op::Sub), Some(0))
            | (Kind::Op(Op::MulAdd), Some(2)) => {
                total = inst.results[0];
            }
            (Kind::Store(to), Some(_)) => {
                return *to == access && inst.args == [&load.args[..], &[total]].concat();
            }
            (_, None)
                if !inst.contains(&|inst| matches!(inst.kind, Kind::Store(to) if to == access)) => {
            }
            _ => return false,
        }
    }
    false
}
