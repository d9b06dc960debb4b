//! Each test damages a valid function in one way, and expects the verifier to name that.

use super::verify;
use crate::ir::{
    Access, Block, Function, Inst, InstKind, IrLevel, Op, Operand, Role, Scalar, Signature, Value,
};

const X: Access = Access {
    operand: 0,
    component: 0,
};
const Y: Access = Access {
    operand: 1,
    component: 0,
};

/// `y = if x < x { -x } else { x }`, for `i16`.
fn verdict(level: IrLevel, damage: impl FnOnce(&mut Function)) -> Result<(), String> {
    let operand = |name: &str, role| Operand::new(name.into(), role, Scalar::I16);
    let signature = Signature {
        operands: vec![operand("x", Role::In), operand("y", Role::Out)],
        ..Signature::default()
    };
    let (mut f, mut insts, mut arms) = (Function::default(), Vec::new(), <[Block; 2]>::default());
    let x = f.emit(&mut insts, InstKind::Load(X), &[], Scalar::I16);
    let less = f.emit(&mut insts, InstKind::Op(Op::Lt), &[x, x], Scalar::Bool);
    arms[0].yields = vec![f.emit(&mut arms[0].insts, InstKind::Op(Op::Neg), &[x], Scalar::I16)];
    arms[1].yields = vec![x];
    let y = f.emit(
        &mut insts,
        InstKind::If(Box::new(arms)),
        &[less],
        Scalar::I16,
    );
    insts.push(Inst::store(Y, &[], y));
    f.body.insts = insts;
    damage(&mut f);
    verify(&f, &signature, level)
}

#[track_caller]
fn assert_found(words: &str, damage: impl FnOnce(&mut Function)) {
    let problem = verdict(IrLevel::High, damage).unwrap_err();
    assert!(problem.contains(words), "{problem}");
}

#[test]
fn a_valid_function_passes() {
    verdict(IrLevel::High, |_| {}).unwrap();
}

#[test]
fn scopes_are_checked() {
    assert_found("%2 is not in scope", |f| f.body.insts[3].args[0] = Value(2));
    assert_found("%0 is not in scope", |f| f.body.insts.swap(0, 1));
    assert_found("%0 is defined twice", |f| {
        f.body.insts.insert(1, f.body.insts[0].clone())
    });
}

#[test]
fn types_are_checked() {
    assert_found("wrong types", |f| f.values[2].ty = Scalar::I32);
    assert_found("wrong types", |f| f.body.insts[2].args[0] = Value(0));
    assert_found("wrong types", |f| {
        f.body.insts[1].kind = InstKind::Op(Op::Add)
    });
    assert_found("wrong types", |f| {
        f.body.insts[2]
            .blocks_mut()
            .for_each(|arm| arm.yields.clear())
    });
}

#[test]
fn accesses_are_checked() {
    assert_found("an input is written", |f| {
        f.body.insts[3].kind = InstKind::Store(X)
    });
    assert_found("one index for each", |f| {
        f.body.insts[3].args.insert(0, Value(0))
    });
    assert_found("no such operand", |f| {
        f.body.insts[0].kind = InstKind::Load(Access { operand: 2, ..X })
    });
    assert_found("follows the store", |f| {
        f.body.insts.push(f.body.insts[0].clone())
    });
}

#[test]
fn a_level_forbids_what_earlier_passes_remove() {
    let problem = verdict(IrLevel::Legal, |_| {}).unwrap_err();
    assert!(problem.contains("[] -> [I16]"), "{problem}");
}
