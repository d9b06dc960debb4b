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
//! | `distances`, `distanceN` | `nests` | the frame's prefetch distances, and that of operand `N`'s rows or batches |
//! | `hoistedN`, `delayedN_N`, `bufferN` | `nests` | where hoisted results, delayed stores and spilled values wait |
//! | `step` | `nests` | the position of the current vector in its batch |
//! | `workspace`, `Code` | `nests` | the memory of sums across rows, and the type of a row's failure |
//! | `coordinatesN` | this file | the first element's coordinates, if operand `N` is an index |
//! | `locals` | this file | the memory of the local arrays |
//! | `start`, `end`, `stop` | `interior` | the ends of the line's interior, and of the current run of scalar code |
//! | `aligned`, `limit` | `interior` | the first aligned element, and the end of the current run of vectors |
//! | `lenN` | `interior` | the length of a gathered operand `N`, if it has no gaps |
//! | `filled`, `termsN`, `offsetsN`, `placeN` | `interior`, `deferred` | the elements in the batch, and what deferred write `N` holds for them |
//! | `group`, `pitch`, `wordN`, `partN` | `groups` | the first lane's bytes, those from lane to lane, and a group's words and scalars |
//! | `maskN` | `control` | the lanes that run code inside `N` masked branches and divergent loops |
//! | `failed`, `codes` | `control` | the lanes of the current vector that have failed, and why |

mod addresses;
mod constants;
mod control;
mod deferred;
mod groups;
mod instructions;
mod interior;
mod memory;
mod nests;
mod parallel_loops;
mod row_groups;
mod values;

use super::schedule::plan::{BodyPlan, InteriorPlan, Layout, Nest, Schedule, Step, Version};
use crate::analysis::uniformity::Vectorization;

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
    let print = |plan: &BodyPlan<'_>| {
        let emitter = Emitter {
            schedule,
            version: &plan.version,
            interior: None,
            variant,

            is_dense: false,
            has_lanes: false,
            can_fail: false,
            masks: 0,
        };
        Body {
            vectorization: plan.vectorization,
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
    version: &'e Version<'e>,
    /// Set in the vector code of a line's interior.
    interior: Option<&'e InteriorPlan<'e>>,
    variant: usize,

    /// Whether the arrays in place are known to be dense along their last core dimension.
    is_dense: bool,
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

impl<'e> Emitter<'e> {
    fn body(self, nest: &'e Nest<'e>) -> String {
        let signature = &self.schedule.program.signature;
        let operands = signature.operands.iter().enumerate();
        let passed = operands.filter(|(n, _)| self.schedule.layouts[*n] != Layout::Local);
        let views = each(passed, |(n, operand)| {
            let view = format!("let view{n} = view::<{}>(frame, {n});", operand.core.len());
            match self.schedule.layouts[n] {
                Layout::Index => {
                    format!(
                        "{view} let coordinates{n} = view{n}.coordinates::<{}>();",
                        operand.components()
                    )
                }
                _ => view,
            }
        }) + &self.locals(nest);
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

    /// The views of the local arrays, which have room for each lane if the lanes are elements or rows.
    fn locals(self, nest: &Nest<'_>) -> String {
        let signature = &self.schedule.program.signature;
        let has_lanes =
            self.version.uniformity.is_across() || matches!(nest, Nest::Elements(_, Some(_)));
        let (lanes, mut bytes) = (if has_lanes { "LANES" } else { "1" }, 0);
        let operands = signature.operands.iter().enumerate();
        let locals = operands.filter(|(n, _)| self.schedule.layouts[*n] == Layout::Local);
        let views = each(locals, |(n, operand)| {
            let view = format!("let view{n} = local_view(locals.add({bytes} * {lanes}), {lanes});");
            let len = signature.dims[operand.core[0]]
                .literal()
                .expect("its length is a literal");
            bytes += (len * u64::from(operand.scalar.bits() / 8)).next_multiple_of(64);
            view
        });
        if views.is_empty() {
            return views;
        }
        format!(
            "let mut local_stack = LocalStack::uninit(); let mut local_space = Workspace::new(&mut local_stack);
            let locals = local_space.reserve({bytes} * {lanes}); {views}"
        )
    }

    fn steps(self, steps: &[Step<'_>]) -> String {
        each(steps, |step| self.step(step) + "\n")
    }

    fn step(self, step: &Step<'_>) -> String {
        match step {
            Step::Let(inst) => self.instruction(inst, "let"),
            Step::Declare(values) => format!("let {};", self.names(values)),
            Step::Assign(inst) => self.instruction(inst, ""),
            Step::Group(group) => self.group(group),
            Step::Branch(inst, arms) => self.branch(inst, arms),
            Step::MaskedBranch(inst, arms) => self.masked_branch(inst, arms),
            Step::SerialLoop(inst, serial, test, body) => {
                self.serial_loop(inst, serial, test.as_ref(), body)
            }
            Step::ParallelLoop(inst, parallel, how, body) => {
                self.parallel_loop(inst, parallel, how, body)
            }
            Step::Hoisted(group, steps) => self.hoisted(*group, steps),
            Step::Prefetch(inputs) => {
                let prefetch = |n| format!("prefetch_input::<_, LANES>(data{n}, distances, {n});");
                format!("if !distances.is_empty() {{ {} }}", each(inputs, prefetch))
            }
            Step::PrefetchBatch(n) => {
                format!("prefetch_lanes::<_, LANES>(data{n}.wrapping_byte_offset(distance{n}));")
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
