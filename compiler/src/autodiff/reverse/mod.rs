//! Reverse mode: the gradient runs the kernel again (`primal.rs`), and then goes through it backwards (`insts.rs`).
//!
//! ```text
//! a = load x                  a = load x
//! b = mul a, a        =>      g = load d_y
//! store y b                   store d_x, g * a + g * a        // where g != 0, and else 0
//! ```
//!
//! A branch keeps the values that it computed, as further results. A loop does not: each iteration is
//! *replayed*, or computed again, and reversed on the spot. `loops.rs` chooses how. Independent
//! iterations need no memory (`replay.rs`). The others are taken from the last to the first (`scan.rs`),
//! and get their state from checkpoints (`checkpoints.rs`).

mod adjoint;
mod checkpoints;
mod fixed_loads;
mod insts;
mod loops;
mod operands;
mod primal;
mod reloads;
mod replay;
mod scan;
mod storage;
mod totals;
mod unbound;

use std::collections::HashMap;

use self::adjoint::Adjoints;
use self::fixed_loads::{FixedLoad, fixed_loads};
use self::loops::Loops;
pub(crate) use self::operands::signature;
use self::operands::{Operands, Replay};
use self::storage::Demands;
#[cfg(feature = "testing")]
pub(crate) use self::storage::IS_STORAGE_TINY;
use super::activity::{Activity, Flow};
use super::{NotDifferentiable, finish_signature, rules};
use crate::ir::{Function, IrLevel, Mode, Opaque, Signature, Value};
use crate::rewrite::{Builder, Rewriter, Simplify, inline, rows, scratch};

/// The gradient by the operands `inputs`. `signature` becomes the gradient's.
pub(crate) fn differentiate(
    function: Function,
    signature: &mut Signature,
    inputs: &[usize],
    opaques: &[Opaque],
) -> Result<Function, NotDifferentiable> {
    let mut function = rules::orient(function, signature, Mode::Reverse);
    operands::copy_small_tables(&function, signature);
    unbound::relax_checks(&mut function, signature);
    loops::count_iterations(&mut function);
    let activity = Flow::of(&function, signature, &function.body.insts)
        .by_inputs(|access| inputs.contains(&access.operand));
    loops::mark_reproducible(&mut function, &activity);
    let (function, kernel) = (&function, std::mem::take(signature));
    let fixed_loads = fixed_loads(function, &kernel);
    let attempt = |demands: Option<&Demands>| {
        let mut signature = self::signature(&kernel, inputs);
        let operands = Operands::new(function, &activity, &kernel, &mut signature, inputs);
        let loops = Loops::plan(function, &activity, &operands, &mut signature, demands);
        let gradient = Differentiator {
            function,
            copies: Rewriter::new(function, &operands),
            activity: &activity,
            operands: &operands,
            loops: &loops,
            fixed_loads: &fixed_loads,
            adjoints: Adjoints::default(),
            opaques,
            error: None,
        }
        .run(&signature)?;
        let gradient = scratch::remove_unread(gradient, &signature);
        let demands = loops.demands(&gradient);
        Ok((gradient, signature, demands))
    };
    // The first attempt saves all that a loop might need. What is left of it shows what the loop does need.
    let (mut gradient, mut planned, demands) = attempt(None)?;
    if !demands.is_empty() {
        (gradient, planned, _) = attempt(Some(&demands))?;
    }
    unbound::check_lengths(&gradient, &kernel, &mut planned)?;
    *signature = planned;
    finish_signature(signature, &mut gradient);
    Ok(gradient)
}

struct Differentiator<'f> {
    /// The kernel.
    function: &'f Function,
    /// Copies the kernel's instructions into the gradient, and knows each value's latest copy.
    copies: Rewriter<'f>,
    activity: &'f Activity,
    operands: &'f Operands,
    loops: &'f Loops,
    fixed_loads: &'f HashMap<Value, FixedLoad<'f>>,
    /// The adjoints of the block being reversed, and what it adds to those of outer values.
    adjoints: Adjoints,
    opaques: &'f [Opaque],
    /// The first reason to refuse the kernel.
    error: Option<NotDifferentiable>,
}

impl Differentiator<'_> {
    fn run(mut self, signature: &Signature) -> Result<Function, NotDifferentiable> {
        let (mut b, body) = (Builder::new(signature), &self.function.body);
        self.primal(&mut b, body);
        for plan in &self.operands.plans {
            if let (Some(cotangent), Some(running)) = (plan.adjoint, plan.running) {
                copy_row(&mut b, cotangent, running);
            }
        }
        self.reverse(&mut b, body);
        self.store_elements(&mut b);
        self.error
            .map_or_else(|| Ok(b.finish(Vec::new(), Vec::new())), Err)
    }

    /// Runs `build` with the copies of the kernel's instructions made for this replay.
    fn replaying<T>(&mut self, replay: Replay, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.operands.replay.replace(replay);
        let built = build(self);
        self.operands.replay.replace(outer);
        built
    }
}

fn copy_row(b: &mut Builder, from: usize, to: usize) {
    let mut function = Function::default();
    function.body.insts = rows::copy_row(&mut function, b.signature, to, [from, to], IrLevel::High);
    inline(b, &function, &[], &Simplify);
}
