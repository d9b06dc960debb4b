//! Forward mode: each active value gets a tangent beside it, for each of some directions (`tangents.rs`).
//! A loop carries the tangents of its state, so nothing is stored and nothing is computed twice.
//!
//! ```text
//! a = load x                  a = load x
//! b = mul a, a        =>      t = load d_x
//! store y b                   store y, a * a
//!                             store d_y, t * a + t * a        // where t != 0, and else 0
//! ```
//!
//! `jvp` has one direction, which the caller gives. `jacobian` has one for each scalar of its inputs.

mod preaccumulate;
mod tangents;

use std::collections::HashMap;

pub(crate) use self::preaccumulate::preaccumulate;
use self::tangents::{Direction, Tangents};
use super::activity::Flow;
use super::derivative::derivative_type;
use super::{NotDifferentiable, add_derivative, add_scratch_like, finish_signature, rules};
use crate::ir::{Access, Function, Mode, Opaque, Operand, ProgramKind, Role, Signature};
use crate::rewrite::{Builder, Rewriter, Simplify, scratch};

/// Where one direction's tangents of the operands' scalars lie.
#[derive(Default)]
struct Places {
    at: HashMap<Access, Access>,
    /// A scalar whose tangent is one.
    unit: Option<Access>,
}

/// The program's signature, without working memory.
pub(crate) fn signature(kernel: &Signature, kind: ProgramKind, inputs: &[usize]) -> Signature {
    let mut signature = kernel.clone();
    add_tangents(&mut signature, kind, inputs);
    signature.operands.retain(|info| info.role != Role::Scratch);
    signature
}

fn scalars(operand: usize, info: &Operand) -> impl Iterator<Item = Access> + use<> {
    (0..info.components()).map(move |component| Access { operand, component })
}

/// Appends the operands that the caller sees, and gives each direction's places in them.
fn add_tangents(signature: &mut Signature, kind: ProgramKind, inputs: &[usize]) -> Vec<Places> {
    let kernel = signature.operands.clone();
    let outputs = (0..kernel.len()).filter(|at| kernel[*at].role == Role::Out);
    let outputs = Vec::from_iter(outputs.filter(|at| kernel[*at].scalar.is_float()));
    if kind == ProgramKind::Jvp {
        let mut places = Places::default();
        for &of in inputs.iter().chain(&outputs) {
            let tangent = Operand {
                optional: false,
                tangent_of: Some(of),
                ..kernel[of].clone()
            };
            let operand = add_derivative(signature, tangent);
            let pairs = scalars(of, &kernel[of]).map(|from| (from, Access { operand, ..from }));
            places.at.extend(pairs);
        }
        return vec![places];
    }
    let mut directions = Vec::new();
    for &input in inputs {
        let (first, columns) = (directions.len(), kernel[input].components());
        directions.extend(scalars(input, &kernel[input]).map(|unit| Places {
            unit: Some(unit),
            ..Places::default()
        }));
        for &output in &outputs {
            let info = &kernel[output];
            let entries = Operand {
                name: format!("{}_by_{}", info.name, kernel[input].name),
                fixed: [&info.fixed[..], &kernel[input].fixed].concat(),
                tangent_of: Some(input),
                ..info.clone()
            };
            let operand = add_derivative(signature, entries);
            // The parts of a complex number or a record stay innermost.
            let parts = info.components() / info.fixed.iter().product::<usize>().max(1);
            for (column, places) in directions[first..].iter_mut().enumerate() {
                places.at.extend(scalars(output, info).map(|from| {
                    let (item, part) = (from.component / parts, from.component % parts);
                    let component = (item * columns + column) * parts + part;
                    (from, Access { operand, component })
                }));
            }
        }
    }
    directions
}

/// The kernel with its derivatives by the operands `inputs`. `signature` becomes that program's.
pub(crate) fn differentiate(
    function: Function,
    signature: &mut Signature,
    (kind, inputs): (ProgramKind, &[usize]),
    opaques: &[Opaque],
) -> Result<Function, NotDifferentiable> {
    let function = rules::orient(function, signature, Mode::Forward);
    let (kernel, flow) = (
        signature.operands.clone(),
        Flow::of(&function, signature, &function.body.insts),
    );
    let private = rules::private_rows(&function, signature);
    let directions = add_tangents(signature, kind, inputs).into_iter();
    let directions = Vec::from_iter(directions.map(|mut places| {
        let activity = flow.by_inputs(|access| match places.unit {
            Some(unit) => unit == access,
            None => inputs.contains(&access.operand),
        });
        for (row, info) in kernel.iter().enumerate() {
            if info.role == Role::Scratch && (activity.has_operand(row) || private.contains(&row)) {
                let scalar = match private.contains(&row) {
                    true => info.scalar,
                    false => derivative_type(info.scalar),
                };
                let operand = add_scratch_like(signature, info, scalar);
                let pairs = scalars(row, info).map(|from| (from, Access { operand, ..from }));
                places.at.extend(pairs);
            }
        }
        Direction::new(activity, places)
    }));
    let (mut b, mut r) = (Builder::new(signature), Rewriter::new(&function, &Simplify));
    let mut tangents = Tangents::new(directions, opaques);
    tangents.block(&mut r, &mut b, &function.body);
    tangents.finish()?;
    let mut derived = scratch::remove_unread(b.finish(Vec::new(), Vec::new()), signature);
    finish_signature(signature, &mut derived);
    Ok(derived)
}
