//! Merges what several parallel loops add to a gradient's row into one last loop, which stores it once.
//!
//! The gradient of a norm adds to the row again after each of its totals. Computing the cheap terms a
//! second time costs less than reading and writing the row, and leaves the earlier loops only their totals.
//!
//! ```text
//! s = parallel [i] n { store d_x i, a; yield b }      s = parallel [i] n { yield b }
//! parallel [j] n { combine add d_x j, s }      =>     parallel [k] n { store d_x k, add a, s }
//! ```

use crate::ir::{
    Block, Function, Inst, InstKind, ParallelLoop, Role, Scalar, Signature, SystemValue,
};
use crate::rewrite::{Simplify, rewrite};

/// The most instructions of a loop whose body may be repeated.
const CHEAP: usize = 48;

pub(super) fn merge_combines(function: Function, signature: &Signature) -> Function {
    // The repeated bodies define their values a second time, and a rewrite gives each its own.
    merged(&function, signature).map_or(function, |all| rewrite(&all, signature, &Simplify))
}

fn merged(function: &Function, signature: &Signature) -> Option<Function> {
    let definitions = function.definitions();
    // Every write to a gradient stands in a branch on whether the caller wants that gradient.
    let is_gradient_branch = |inst: &Inst| {
        let test = inst.args.first().and_then(|test| definitions[test.index()]);
        let is_gradient = |operand: usize| signature.operands[operand].gradient_of.is_some();
        matches!(&inst.kind, InstKind::If(arms) if arms[1].insts.is_empty() && inst.results.is_empty())
            && test.is_some_and(|test| matches!(test.kind, InstKind::SystemValue(SystemValue::Present(of)) if is_gradient(of)))
    };
    let can_repeat = |inst: &Inst| match inst.kind {
        InstKind::Load(access) => signature.operands[access.operand].role == Role::In,
        _ => matches!(
            inst.kind,
            InstKind::Op(_) | InstKind::Literal(_) | InstKind::ReassocOp(_)
        ),
    };
    let can_merge = |inst: &Inst| {
        let InstKind::ParallelLoop(parallel) = &inst.kind else {
            return false;
        };
        let ParallelLoop { index, body, .. } = &**parallel;
        let is_own = |inst: &Inst| {
            inst.access()
                .is_some_and(|(.., indices)| indices == [*index])
        };
        let only_adds = |inst: &Inst| {
            let mut nested = inst.blocks().flat_map(|arm| &arm.insts);
            is_gradient_branch(inst) && nested.all(|inst| can_repeat(inst) || is_own(inst))
        };
        body.size() <= CHEAP
            && body
                .insts
                .iter()
                .all(|inst| can_repeat(inst) || only_adds(inst))
    };

    // The last such loop, and those with its trip count that have only arithmetic between them.
    let insts = &function.body.insts;
    let last = insts.iter().rposition(can_merge)?;
    let count = insts[last].trip_count();
    let belongs = |inst: &Inst| can_repeat(inst) || (can_merge(inst) && inst.args == [count]);
    let first = insts[..last]
        .iter()
        .rposition(|inst| !belongs(inst))
        .map_or(0, |before| before + 1);

    let mut merged = function.clone();
    let (index, mut body, mut branches) = (
        merged.new_value(Scalar::Usize),
        Block::default(),
        Vec::new(),
    );
    for inst in &mut merged.body.insts[first..=last] {
        if let InstKind::ParallelLoop(parallel) = &mut inst.kind {
            branches.extend(
                parallel
                    .body
                    .insts
                    .extract_if(.., |inst| is_gradient_branch(inst)),
            );
            body.insts.push(Inst::copy(index, parallel.index));
            body.insts.extend_from_slice(&parallel.body.insts);
        }
    }
    body.insts.extend(one_write_each(&mut merged, branches)?);
    let kind = InstKind::ParallelLoop(Box::new(ParallelLoop {
        index,
        reducers: Vec::new(),
        body,
    }));
    let inst = Inst {
        span: insts[last].span,
        ..Inst::new(kind, &[count], &[])
    };
    merged.body.insts.insert(last + 1, inst);
    Some(merged)
}

/// One branch for each gradient, in which each scalar is written once. `None` if that saves no store.
fn one_write_each(function: &mut Function, branches: Vec<Inst>) -> Option<Vec<Inst>> {
    let mut merged: Vec<Inst> = Vec::new();
    for mut branch in branches {
        match merged.iter_mut().find(|other| other.args == branch.args) {
            Some(other) => first_arm(other).append(first_arm(&mut branch)),
            None => merged.push(branch),
        }
    }
    let mut saves = false;
    for insts in merged.iter_mut().map(first_arm) {
        let mut writes = Vec::<Inst>::new();
        for inst in std::mem::take(insts) {
            let target = |inst: &Inst| inst.access().map(|(access, ..)| access);
            match (
                writes
                    .iter_mut()
                    .find(|write| target(write) == target(&inst)),
                &inst.kind,
            ) {
                (Some(earlier), InstKind::Combine(_, reducer)) => {
                    let ty = function.ty(earlier.args[1]);
                    let terms = [earlier.args[1], function.cast(insts, inst.args[1], ty)];
                    earlier.args[1] = function.emit(insts, InstKind::Op(reducer.op()), &terms, ty);
                    saves = true;
                }
                (Some(_), _) => return None,
                (None, _) if inst.has_side_effect() => writes.push(inst),
                (None, _) => insts.push(inst),
            }
        }
        insts.append(&mut writes);
    }
    saves.then_some(merged)
}

fn first_arm(branch: &mut Inst) -> &mut Vec<Inst> {
    &mut branch.blocks_mut().next().expect("it is a branch").insts
}
