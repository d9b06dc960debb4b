//! Zero initialisation: output rows and working memory start as zeros.
//!
//! Where the body provably fills a row, nothing is stored beforehand, and a read of an unwritten
//! element becomes a literal:
//!
//! ```text
//! loop [i] n {                 loop [i] n {
//!     a = load y i                 a = 0.0
//!     b = add a, t         =>      b = add a, t
//!     store y i, b                 store y i, b
//! }                            }
//! ```

use crate::analysis::memory::Memory;
use crate::ir::{Access, Function, Inst, InstKind, IrLevel, Operand, Role, Scalar, Signature};
use crate::rewrite::rows::for_each_element;

/// The bits of a scalar of an element that is zero. An enum in a record holds its first variant.
fn zero_of(info: &Operand, component: usize) -> u64 {
    let fields = info.record.as_ref().map(|record| &record.fields);
    fields.map_or(0, |fields| fields[component % fields.len()].zero)
}

pub(super) fn zero_init(mut function: Function, signature: &Signature) -> Function {
    let mut head = Vec::new();
    for (operand, info) in signature.operands.iter().enumerate() {
        if info.core.is_empty() || !info.zeroed || !matches!(info.role, Role::Out | Role::Scratch) {
            continue;
        }
        let memory = Memory::of(&function.body.insts);
        let is_promoted = info.scalar.is_half() && memory.has_several_writers(operand);
        let Some(unwritten) = memory.coverage(&function, operand, info) else {
            head.extend(for_each_element(
                &mut function,
                signature,
                operand,
                IrLevel::High,
                |function, insts, indices, component| {
                    let (bits, ty) = (zero_of(info, component), info.scalar_of(component));
                    let zero = function.emit(insts, InstKind::Literal(bits), &[], ty);
                    insts.push(Inst::store(Access { operand, component }, indices, zero));
                },
            ));
            continue;
        };
        // Terms are only added to a gradient, and an addition to the negative zero folds away.
        let zero = |Access { component, .. }| match info.scalar_of(component) {
            ty @ (Scalar::F32 | Scalar::F64) if info.gradient_of.is_some() => ty.float_bits(-0.0),
            _ => zero_of(info, component),
        };
        let mut unwritten = unwritten.into_iter();
        function.replace_each(&mut |function, insts, mut inst| {
            let is_site = inst
                .access()
                .is_some_and(|(access, ..)| access.operand == operand);
            match inst.kind {
                _ if !is_site || unwritten.next() != Some(true) => {}
                InstKind::Load(access) => {
                    (inst.kind, inst.args) = (InstKind::Literal(zero(access)), Vec::new())
                }
                InstKind::Combine(access, reducer) => {
                    let (term, indices) = inst.args.split_last().expect("a store has a value");
                    let ty = info.scalar_of(access.component);
                    let zero = function.emit(insts, InstKind::Literal(zero(access)), &[], ty);
                    if is_promoted {
                        // The row will be summed in `f32`, so its first term must not be rounded either.
                        insts.push(Inst::store(access, indices, zero));
                    } else {
                        let terms = [zero, function.cast(insts, *term, ty)];
                        let total = function.emit(insts, InstKind::Op(reducer.op()), &terms, ty);
                        inst = Inst::store(access, indices, total);
                    }
                }
                _ => {}
            }
            insts.push(inst);
        });
    }
    function.body.insts.splice(0..0, head);
    function
}
