//! Reverse-mode automatic differentiation, from IR to IR.
//!
//! The gradient runs the kernel again (`primal.rs`), and then goes through it backwards (`reverse.rs`).
//! A branch keeps the values that it computed, as further results. A loop keeps nothing: no iteration
//! may use another's values, so each is replayed and reversed on the spot (`loops.rs`).
//!
//! ```text
//! a = load x                  a = load x
//! b = mul a, a        =>      g = load d_y
//! store y b                   store d_x, g * a + g * a        // where g != 0, and else 0
//! ```

mod activity;
mod adjoint;
mod loops;
mod operands;
mod primal;
mod reverse;

use self::activity::Activity;
use self::adjoint::Adjoints;
use self::operands::Operands;
pub(crate) use self::operands::signature;
use crate::ir::{Function, IrLevel, Opaque, Signature, SourceSpan};
use crate::rewrite::{Builder, Rewriter, Simplify, inline, rows};

/// Why a kernel cannot be differentiated.
pub(crate) struct NotDifferentiable {
    pub(crate) problem: String,
    pub(crate) help: &'static str,
    /// The instruction that is to blame.
    pub(crate) span: SourceSpan,
}

/// The gradient by the operands `inputs`. `signature` becomes the gradient's.
pub(crate) fn differentiate(
    mut function: Function,
    signature: &mut Signature,
    inputs: &[usize],
    opaques: &[Opaque],
) -> Result<Function, NotDifferentiable> {
    loops::mark_reproducible(&mut function);
    let activity = Activity::of(&function, inputs);
    let operands = Operands::new(&function, &activity, signature, inputs);
    let mut this = Differentiator {
        function: &function,
        copies: Rewriter::new(&function, &operands),
        literals: function.literals(),
        activity,
        operands: &operands,
        adjoints: Adjoints::default(),
        opaques,
        error: None,
    };
    let mut b = Builder::new(signature);
    this.primal(&mut b, &function.body);
    for plan in &operands.plans {
        if let (Some(cotangent), Some(running)) = (plan.adjoint, plan.running) {
            copy_row(&mut b, cotangent, running);
        }
    }
    this.reverse(&mut b, &function.body);
    this.store_elements(&mut b);
    this.error
        .map_or_else(|| Ok(b.finish(Vec::new(), Vec::new())), Err)
}

struct Differentiator<'f> {
    /// The kernel.
    function: &'f Function,
    /// Copies the kernel's instructions into the gradient, and knows each value's latest copy.
    copies: Rewriter<'f>,
    literals: Vec<Option<u64>>,
    activity: Activity<'f>,
    operands: &'f Operands,
    /// The adjoints of the block being reversed, and what it adds to those of outer values.
    adjoints: Adjoints,
    opaques: &'f [Opaque],
    /// The first reason to refuse the kernel.
    error: Option<NotDifferentiable>,
}

fn copy_row(b: &mut Builder, from: usize, to: usize) {
    let mut function = Function::default();
    function.body.insts = rows::copy_row(&mut function, b.signature, to, [from, to], IrLevel::High);
    inline(b, &function, &[], &Simplify);
}
