//! Automatic differentiation, from IR to IR.
//!
//! Reverse mode (`reverse/`) serves `grad`, and forward mode (`forward/`) serves `jvp` and `jacobian`. Both
//! differentiate only the active values (`activity.rs`), by the one table of derivatives (`derivative.rs`).

mod activity;
mod derivative;
pub(crate) mod forward;
pub(crate) mod reverse;
mod rules;

use crate::ir::{Addressing, Inst, InstKind, Opaque, Operand, Scalar, Signature, SourceSpan};
use crate::ir::{Function, KernelKind, SystemValue, Value};
use crate::rewrite::Builder;

/// Why a kernel cannot be differentiated.
pub(crate) struct NotDifferentiable {
    pub(crate) problem: String,
    pub(crate) help: &'static str,
    /// The instruction that is to blame.
    pub(crate) span: SourceSpan,
}

impl NotDifferentiable {
    fn new(inst: &Inst, problem: impl Into<String>, help: &'static str) -> Self {
        Self {
            problem: problem.into(),
            help,
            span: inst.span,
        }
    }

    /// For an instruction that the table of derivatives does not cover.
    fn no_rule(inst: &Inst, opaques: &[Opaque]) -> Self {
        match inst.kind {
            InstKind::Opaque(number) => Self::new(
                inst,
                format!(
                    "the opaque helper `{}` has no derivative",
                    opaques[number].name
                ),
                "give it a rule, as in `#[fused_fn(opaque, vjp = rule)]`",
            ),
            _ => Self::new(
                inst,
                "a float made from another's bits has no derivative",
                "move the bit manipulation into a helper with a rule, `#[fused_fn(vjp = rule)]`",
            ),
        }
    }
}

/// Appends an operand under the name `d_NAME`, or a longer one if that is taken. Gives its position.
fn add_derivative(signature: &mut Signature, mut operand: Operand) -> usize {
    operand.name.insert_str(0, "d_");
    while (signature.operands.iter()).any(|other| other.name == operand.name) {
        operand.name.push('_');
    }
    signature.operands.push(operand);
    signature.operands.len() - 1
}

/// Adds working memory in the shape of a row, which starts as that does. A record keeps its own types.
fn add_scratch_like(signature: &mut Signature, row: &Operand, scalar: Scalar) -> usize {
    let scalar = row.record.as_ref().map_or(scalar, |_| row.scalar);
    let added = signature.add_scratch(row, scalar);
    let info = &mut signature.operands[added];
    info.record.clone_from(&row.record);
    info.zeroed = row.zeroed;
    if row.addressing == Addressing::Local {
        info.addressing = Addressing::Local;
    }
    added
}

/// Drops the working memory that the finished function does not use. What is left may make it a row kernel.
fn finish_signature(signature: &mut Signature, function: &mut Function) {
    signature.arrange_scratch(&mut [function]);
    if (signature.operands.iter()).any(|info| info.addressing == Addressing::PerRow) {
        signature.kind = KernelKind::Rows;
    }
}

/// Whether the caller passed the operand.
fn is_present(b: &mut Builder, operand: usize) -> Value {
    let present = InstKind::SystemValue(SystemValue::Present(operand));
    match b.signature.operands[operand].optional {
        true => b.value(&present, &[], Scalar::Bool),
        false => b.boolean(true),
    }
}

/// Builds code that runs only if `condition` holds.
fn only_if(b: &mut Builder, condition: Value, build: &mut dyn FnMut(&mut Builder)) {
    b.branch(condition, &mut |b, holds| {
        if holds {
            build(b);
        }
        Vec::new()
    });
}

/// What a derivative holds in a scalar that has none: zero, or the first variant of an enum.
fn blank(b: &mut Builder, operand: &Operand, component: usize) -> Value {
    let fields = operand.record.as_ref().map(|record| &record.fields);
    let bits = fields.map_or(0, |fields| fields[component % fields.len()].zero);
    b.literal(bits, operand.scalar_of(component))
}
