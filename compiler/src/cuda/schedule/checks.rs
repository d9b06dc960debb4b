//! Decides whether an elementwise body can make all its checks ahead of its other work, for all of a thread's lanes at once.
//! Its loads from whole arrays can then come next, so that all are under way before any is waited for.

use std::collections::HashSet;

use super::is_in_memory;
use super::phases::is_check;
use crate::ir::{Effect, Inst, InstKind, KernelKind, Program, Role, Value};

/// The most loads that each lane makes ahead. Each takes a register.
const MAX_LOADS: usize = 16;

/// The instructions that run ahead. Each list has positions in the body, and includes what they depend on.
pub(in crate::cuda) struct Ahead {
    pub(in crate::cuda) checks: Vec<usize>,
    pub(in crate::cuda) loads: Vec<usize>,
    /// The results of those loads from whole arrays.
    pub(in crate::cuda) fetched: Vec<Value>,
}

/// `None` if there are no checks, or if one is under a branch or a loop, or depends on memory other than the element.
pub(super) fn ahead(program: &Program) -> Option<Ahead> {
    let (insts, operands) = (&program.function.body.insts, &program.signature.operands);
    // The values that need nothing but the element.
    let (mut known, mut fetched) = (HashSet::<Value>::new(), Vec::new());
    for inst in insts {
        let has_args = inst.args.iter().all(|arg| known.contains(arg));
        match &inst.kind {
            InstKind::Check(_) if has_args => {}
            _ if inst.contains(&is_check) => return None,
            _ if !has_args => {}
            InstKind::Load(access) => match &operands[access.operand] {
                info if !is_in_memory(info) => known.extend(&inst.results),
                info if info.role == Role::In => fetched.extend(&inst.results),
                _ => {}
            },
            _ if inst.effect() == Effect::Pure && inst.blocks().len() == 0 => {
                known.extend(&inst.results)
            }
            _ => {}
        }
    }
    fetched.truncate(MAX_LOADS);
    let checks = slice(insts, is_check);
    let loads = slice(insts, |inst| {
        inst.results.iter().any(|result| fetched.contains(result))
    });
    (program.signature.kind == KernelKind::Elementwise && !checks.is_empty()).then_some(Ahead {
        checks,
        loads,
        fetched,
    })
}

/// The positions of the instructions that `is_root` accepts, and of those that they depend on.
fn slice(insts: &[Inst], is_root: impl Fn(&Inst) -> bool) -> Vec<usize> {
    let (mut needed, mut positions) = (HashSet::<Value>::new(), Vec::new());
    for (position, inst) in insts.iter().enumerate().rev() {
        if is_root(inst) || inst.results.iter().any(|result| needed.contains(result)) {
            positions.push(position);
            needed.extend(&inst.args);
        }
    }
    positions.reverse();
    positions
}
