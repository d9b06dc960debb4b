//! Index-set splitting: a second version of an element's body, for the *interior* of a line.
//!
//! An element's *position* is its last coordinate, which rises from lane to lane. The interior is the run of
//! positions at which no border is near. There a clamp, a wrap or a bounds check has a known outcome, so a
//! neighbour's index is the position plus a scalar. Another function finds that run, once for each line.
//!
//! ```text
//! a = add x, 1                                                  bounds: yield 0, sub (len w), 1
//! b = min a, (sub (len w), 1)     =>      a = add x, 1
//! check b < len w                         v = load image a
//! v = load image b
//! ```
//!
//! The CPU runs the original on scalars at every other position, so a wrong guess costs only time.

mod affine;
mod bounds;
mod demand;
mod narrow;
mod resolve;

use self::demand::Demand;
use self::resolve::Resolver;
use super::pipeline::{Observer, Pipeline};
use crate::ir::{Addressing, Inst, InstKind, Interior, IrLevel, Program, Role};
use crate::rewrite::rewrite;

/// Positions in the interior are below this, so that they fit 32-bit lanes with room to spare.
const POSITIONS: i128 = 1 << 30;

/// `None` unless the body reaches some array in place, and otherwise works on single elements.
pub(super) fn interior(program: &Program, observer: Observer) -> Option<Interior> {
    let (function, signature) = (program.on_cpu(), &program.signature);
    let operand = |inst: &Inst| Some(&signature.operands[inst.access()?.0.operand]);
    let is_unsuitable = |inst: &Inst| {
        let is_row = |info: &&crate::ir::Operand| info.addressing == Addressing::PerRow;
        let row = operand(inst).filter(is_row);
        row.is_some_and(|info| !info.in_place || info.role == Role::InOut)
            || matches!(inst.kind, InstKind::Opaque(_) | InstKind::ParallelLoop(_))
    };
    let is_in_place = |inst: &Inst| operand(inst).is_some_and(|info| info.in_place);
    if !function.body.contains(&is_in_place) || function.body.contains(&is_unsuitable) {
        return None;
    }

    let demand = Demand::of(function, signature);
    let resolver = Resolver::new(signature, &demand);
    let mut p = Pipeline::resume(function.clone(), signature.clone(), observer, ".cpu");
    p.level = IrLevel::Legal;
    p.rewrite("interior", &resolver);
    let mut speculates = false;
    p.run("narrow_indices", |function, signature| {
        let rule = narrow::Narrow::new(&function, signature, &demand.broadcast);
        let narrowed = rewrite(&function, signature, &rule);
        speculates = rule.has_guards();
        narrowed
    });
    Some(Interior {
        function: p.function,
        bounds: resolver.into_bounds(),
        broadcast: demand.broadcast,
        speculates,
    })
}
