//! Prints a schedule as Rust, in the vocabulary of the runtime's `simd` and `support` modules.
//!
//! Each function here returns balanced text, and depends only on its [`Emitter`] and arguments. The pieces of
//! text share these variables; `N` is a number. The IR's own values end in `_N`, so that nothing collides.
//!
//! | Variable | Defined in | Holds |
//! |---|---|---|
//! | `frame`, `LANES` | the runtime's `per_level!` | the body's argument, and the lanes of a vector |
//! | `CONSTANTS_N`, `OPAQUES_N` | `expand` | the named constants and opaque helpers of variant `N` |
//! | `viewN`, `dimN` | this file | operand `N`'s address and strides, and core dimension `N`'s length |
//! | `hoistN`, `is_scalarN` | this file | hoisted group `N`'s buffer, and whether its operands are all scalars |
//! | `count`, `at` | `nests` | the frame's elements or rows, and the first of the current vector |
//! | `dataN` | `nests` | the address of operand `N` at `at` |
//! | `rest` | `nests`, `parallel_loops` | how many lanes have data: `LANES` or more, except in the last vector |
//! | `distances`, `distanceN` | `nests` | the frame's prefetch distances, and that of operand `N`'s rows |
//! | `hoistedN`, `delayedN_N`, `bufferN` | `nests` | where hoisted results, delayed stores and spilled values wait |
//! | `step` | `nests` | the position of the current vector in its batch |
//! | `workspace`, `Code` | `nests` | the memory of sums across rows, and the type of a row's failure |
//! | `maskN` | `control` | the lanes that run code inside `N` masked branches and divergent loops |
//! | `failed`, `codes` | `control` | the lanes of the current vector that have failed, and why |

mod control;
mod instructions;
mod memory;
mod nests;
mod parallel_loops;
mod values;

use super::schedule::plan::{BodyPlan, Nest, Schedule, Step};
use crate::analysis::uniformity::Vectorization;
use crate::ir::Inst;

/// The Rust of one [`BodyPlan`].
pub(crate) struct Body {
    pub(crate) vectorization: Vectorization,
    /// The registers in a vector on AVX-512, on AVX2 and on the baseline.
    pub(crate) widths: [u32; 3],
    pub(crate) code: String,
    /// What AVX2 runs instead, if that differs.
    pub(crate) on_avx2: Option<String>,
}

/// The Rust of each of the schedule's bodies, for the kernel's variant with this number.
pub(crate) fn bodies(schedule: &Schedule<'_>, variant: usize) -> Vec<Body> {
    let definitions = schedule.program.on_cpu().definitions();
    let print = |plan| {
        let emitter = Emitter {
            schedule,
            plan,
            variant,
            definitions: &definitions,

            has_lanes: false,
            can_fail: false,
            masks: 0,
        };
        Body {
            vectorization: plan.uniformity.vectorization,
            widths: plan.widths,
            code: emitter.body(&plan.nest),
            on_avx2: plan.on_avx2.as_ref().map(|nest| emitter.body(nest)),
        }
    };
    schedule.bodies.iter().map(print).collect()
}

/// What is being printed, and the lexical scope that the text goes in.
#[derive(Clone, Copy)]
struct Emitter<'e> {
    schedule: &'e Schedule<'e>,
    plan: &'e BodyPlan<'e>,
    variant: usize,
    definitions: &'e [Option<&'e Inst>],

    /// Whether this is vector code, where `rest` is defined.
    has_lanes: bool,
    /// Whether lanes can fail here, and `failed` and `codes` are defined.
    can_fail: bool,
    /// The number of masked branches and divergent loops around this place.
    masks: usize,
}

/// The text of each item, one after another.
fn each<T>(items: impl IntoIterator<Item = T>, text: impl FnMut(T) -> String) -> String {
    items.into_iter().map(text).collect()
}

/// A tuple, or a tuple pattern, of any length.
fn tuple<T>(items: impl IntoIterator<Item = T>, mut text: impl FnMut(T) -> String) -> String {
    format!("({})", each(items, |item| text(item) + ", "))
}

impl Emitter<'_> {
    fn body(self, nest: &Nest<'_>) -> String {
        let signature = &self.schedule.program.signature;
        let views = each(signature.operands.iter().enumerate(), |(n, operand)| {
            format!("let view{n} = view::<{}>(frame, {n});", operand.core.len())
        });
        let dims = each(0..signature.dims.len(), |n| {
            format!("let dim{n} = dim(frame, {n});")
        });
        let hoisted = each(self.schedule.hoisted.iter().enumerate(), |(n, group)| {
            let step = |operand| format!("view{operand}.step");
            let steps = Vec::from_iter(group.operands.iter().map(step)).join(" | ");
            format!("let hoist{n} = hoist_buffer(frame, {n}); let is_scalar{n} = ({steps}) == 0;")
        });
        let loops = self.nest(nest);
        format!("use ::fused_kernel::__private::support::*; {views} {dims} {hoisted} {loops}")
    }

    fn steps(self, steps: &[Step<'_>]) -> String {
        each(steps, |step| self.step(step) + "\n")
    }

    fn step(self, step: &Step<'_>) -> String {
        match step {
            Step::Let(inst) => self.instruction(inst, "let"),
            Step::Declare(values) => format!("let {};", self.names(values)),
            Step::Assign(inst) => self.instruction(inst, ""),
            Step::Branch(inst, arms) => self.branch(inst, arms),
            Step::MaskedBranch(inst, arms) => self.masked_branch(inst, arms),
            Step::SerialLoop(inst, serial, body) => self.serial_loop(inst, serial, body),
            Step::ParallelLoop(inst, parallel, how, body) => {
                self.parallel_loop(inst, parallel, how, body)
            }
            Step::Hoisted(group, steps) => self.hoisted(*group, steps),
            Step::Prefetch(inputs) => {
                let prefetch = |n| format!("prefetch_input::<_, LANES>(data{n}, distances, {n});");
                format!("if !distances.is_empty() {{ {} }}", each(inputs, prefetch))
            }
            Step::PrefetchBatch(n) => {
                format!("prefetch_batch::<_, LANES>(data{n}, distances, {n});")
            }
            Step::DelayStore(access, value) => self.delay_store(*access, *value),
            Step::FlushStores(accesses) => self.flush_stores(accesses),
            Step::Spill(buffer) => {
                format!("{} = {};", self.spilled(buffer), self.name(buffer.value))
            }
            Step::Reload(buffer) => format!(
                "let {} = {};",
                self.name(buffer.value),
                self.spilled(buffer)
            ),
        }
    }
}
