//! The interpreter reports each kind of broken IR.

use super::{Stop, Variant};
use crate::ir::{Inst, InstKind, Op, SystemValue, Value};

const COPY: &str = "#[fused_kernel] fn copy(x: &[f64], #[out] y: &mut [f64]) {
    for i in 0..x.len() { y[i] = x[i]; }
}";

/// Runs `COPY` after `damage` has changed each instruction. That also gets the row's length.
fn run(damage: impl Fn(&mut Inst, Value)) -> Result<Vec<u64>, Stop> {
    let mut executable = Variant::compile(COPY).unwrap().remove(0).forward.remove(0);
    let mut length = None;
    executable.function.body.walk(&mut |inst| {
        if matches!(inst.kind, InstKind::SystemValue(SystemValue::Dim(_))) {
            length.get_or_insert(inst.results[0]);
        }
    });
    executable.function.body.edit(&mut |block| {
        for inst in &mut block.insts {
            damage(inst, length.unwrap());
        }
    });
    let arguments = vec![Some(vec![7, 8, 9]), Some(Vec::new())];
    let mut finished = executable.run(&[3], &arguments, |_, _| Vec::new(), 100)?;
    Ok(finished.arguments.remove(1).unwrap())
}

fn assert_fault(problem: &str, damage: impl Fn(&mut Inst, Value)) {
    assert_eq!(run(damage), Err(Stop::Fault(problem.to_owned())));
}

#[test]
fn sound_ir_runs() {
    assert_eq!(run(|_, _| {}), Ok(vec![7, 8, 9]));
}

#[test]
fn bad_accesses_are_faults() {
    assert_fault("`x[3]` is out of range", |inst, length| {
        if matches!(inst.kind, InstKind::Load(_)) {
            inst.args[0] = length;
        }
    });
    assert_fault("`y[2]` is read before it is written", |inst, _| {
        if let InstKind::Load(access) = &mut inst.kind {
            access.operand = 1;
        }
    });
    assert_fault("`x[2]` is an input, but is written", |inst, _| {
        if let InstKind::Store(access) = &mut inst.kind {
            access.operand = 0;
        }
    });
}

#[test]
fn an_unwritten_output_is_a_fault() {
    assert_fault("scalar 0 of `y` is not written", |inst, _| {
        if matches!(inst.kind, InstKind::Store(_)) {
            (inst.kind, inst.results) = (InstKind::Op(Op::Neg), vec![inst.args[1]]);
        }
    });
}

#[test]
fn a_false_assumption_is_a_fault() {
    assert_fault("an assumption is false", |inst, _| {
        if matches!(inst.kind, InstKind::Store(_)) {
            inst.kind = InstKind::Assume;
        }
    });
}

#[test]
fn iterations_that_write_one_element_are_a_fault() {
    let problem = "`y[0]` is written by one iteration of a parallel loop and used by another";
    assert_fault(problem, |inst, _| {
        if matches!(inst.kind, InstKind::Load(_)) {
            inst.kind = InstKind::Literal(0);
        } else if matches!(inst.kind, InstKind::Store(_)) {
            inst.args[0] = inst.args[1];
        }
    });
}

#[test]
fn a_widened_function_keeps_the_digits_of_an_f64() {
    let text = "#[fused_kernel] fn k(x: f32) -> f32 { (x * 0.5).exp() + f32::from_bits(1 << 30) }";
    let variant = Variant::compile(text).unwrap().remove(0);
    let arguments = vec![Some(vec![0.3_f64.to_bits()]), Some(Vec::new())];
    let finished = variant
        .widened
        .run(&[], &arguments, |_, _| Vec::new(), 1000);
    let result = f64::from_bits(finished.unwrap().arguments[1].as_ref().unwrap()[0]);
    assert!(variant.has_narrow_floats);
    assert!((result - (0.15_f64.exp() + 2.0)).abs() < 1e-15, "{result}");
}
