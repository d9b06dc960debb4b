//! Turns every float of the front end's IR into an `f64`, so that finite differences of an `f32`
//! kernel have enough digits.

use super::Executable;
use crate::builtins::library;
use crate::ir::{Call, Inst, InstKind, Op, Scalar, Value};

fn widen(ty: &mut Scalar) {
    if ty.is_float() {
        *ty = Scalar::F64;
    }
}

pub(super) fn widened(mut executable: Executable) -> Executable {
    for operand in &mut executable.signature.operands {
        widen(&mut operand.scalar);
        let fields = operand.record.iter_mut().flat_map(|it| &mut it.fields);
        fields.for_each(|field| widen(&mut field.scalar));
    }
    for opaque in &mut executable.opaques {
        let params = opaque.params.iter_mut().map(|(_, ty)| ty);
        params.chain(&mut opaque.results).for_each(widen);
    }
    let function = &mut executable.function;
    let narrow = Vec::from_iter(function.values.iter().map(|value| value.ty));
    (function.values.iter_mut()).for_each(|value| widen(&mut value.ty));
    function.replace_each(&mut |function, insts, mut inst| {
        let depends_on_width = match &mut inst.kind {
            InstKind::Literal(_) | InstKind::LiteralTable(_) => true,
            InstKind::Constant(_) | InstKind::LoadConst(_) => true,
            InstKind::Op(op) => matches!(op, Op::ToBits | Op::FromBits),
            InstKind::Call(call) => !widen_call(call, narrow[inst.args[0].index()]),
            _ => false,
        };
        if !depends_on_width {
            return insts.push(inst);
        }
        // The instruction keeps its types, between casts.
        for arg in &mut inst.args {
            *arg = function.cast(insts, *arg, narrow[arg.index()]);
        }
        let mut casts = Vec::new();
        for result in &mut inst.results {
            let wide: Value = *result;
            if function.ty(wide) != narrow[wide.index()] {
                *result = function.new_value(narrow[wide.index()]);
                casts.push(Inst::new(InstKind::Op(Op::Cast), &[*result], &[wide]));
            }
        }
        insts.push(inst);
        insts.extend(casts);
    });
    executable
}

/// Makes it a call of the same function in `f64`, if there is one. `first` is its first argument's type.
/// A random draw takes integers, and stays as it is, since it would give another number.
fn widen_call(call: &mut Call, first: Scalar) -> bool {
    let name = call.name.replace("_f32", "_f64");
    let has_twin = first == Scalar::F32 && !name.contains("f16") && library::has(&name);
    if has_twin {
        call.name = name.into();
    }
    has_twin
}
