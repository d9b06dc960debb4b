//! Decides how a program runs on a CPU. Nothing here changes a result's bits, or writes Rust.

mod bodies;
mod delayed_stores;
mod fission;
mod fission_cost;
mod groups;
mod hoist;
mod idle_blocks;
mod interior;
mod lanes;
mod layouts;
mod masks;
mod narrow_lanes;
mod parallel_loops;
pub(super) mod plan;
mod print;
mod row_groups;
mod row_interleave;
mod widths;
mod windows;

use std::collections::{BTreeSet, HashSet};

pub(crate) use self::plan::Schedule;
use self::plan::{Layout, Nest, Stage, Step};
use crate::analysis::cost::WorkModel;
use crate::analysis::memory::{Memory, can_add};
use crate::analysis::profile::{LoopKind, Profile};
use crate::analysis::uniformity::{Uniformity, Vectorization};
use crate::ir::{Block, Function, Inst, InstKind, Interior, KernelKind, Op, Program, Role, Value};

/// The longest block that gets a `let` for each value, or is reordered or split. With debug info, rustc
/// nests a scope for each `let`, and overflows its stack on thousands.
const LONG_BLOCK: usize = 400;

/// The most instructions of a body in which multiplying by strides takes much of the time.
const SMALL_BODY: usize = 128;

/// The most instructions of a body that takes little longer than its loop's own counting.
const TINY_BODY: usize = 12;

/// The fewest conversions from `f16` that rustc makes into one.
const VECTOR_OF_HALVES: usize = 8;

/// The most entries of a table that is looked up in registers.
const SMALL_TABLE: usize = 32;

impl<'p> Schedule<'p> {
    pub(crate) fn of(program: &'p Program) -> Self {
        let function = program.on_cpu();
        let has_rows = program.signature.kind == KernelKind::Rows;
        let scans = has_rows && parallel_loops::has_scan(&function.body);
        let mut layouts = layouts::layouts(program, false);
        let interior = program.interior.as_ref().and_then(|interior| {
            let bounds = Scheduler::new(program, &interior.bounds, &layouts, Vectorization::Scalar);
            Scheduler::for_interior(program, interior, &layouts).interior(interior, bounds)
        });
        let across = Scheduler::new(program, function, &layouts, Vectorization::Across);
        let (mut bodies, mut hoisted) = (Vec::new(), Vec::new());
        let mut work = WorkModel::new(function, has_rows).of(&function.body.insts);
        if narrow_lanes::has_narrow_lanes(program) {
            work[0] = work[0].div_ceil(narrow_lanes::lanes_per_word(program));
            layouts = layouts::layouts(program, true);
            let scalar = Scheduler::new(program, function, &layouts, Vectorization::Scalar);
            let nest = Nest::Plain(scalar.steps(&function.body.insts));
            bodies.push(scalar.finish([1; 3], nest, None));
        } else if interior.is_some() || (!has_rows && !across.suits_lanes()) {
            if interior.is_none() {
                layouts = layouts::layouts(program, true);
            }
            bodies.push(
                Scheduler::new(program, function, &layouts, Vectorization::Scalar)
                    .elements(interior),
            );
        } else if !has_rows {
            let (sections, groups) = across.hoist();
            bodies.push(across.elementwise(&sections, &groups));
            hoisted = groups;
        } else if across.suits_lanes() {
            bodies.push(across.across_rows(scans));
        }
        if has_rows {
            bodies.push(
                Scheduler::new(program, function, &layouts, Vectorization::Along).along_rows(),
            );
        }
        let has_loop = function.body.contains(&|inst| inst.loop_index().is_some());
        let tables = program.constants.iter();
        let register_tables = tables
            .map(|table| table.len <= Some(SMALL_TABLE) && table.scalar.bits() >= 32)
            .collect();
        let operands = 0..program.signature.operands.len();
        let mut widenings = function.body.flatten();
        widenings.retain(|inst| matches!(inst.kind, InstKind::Op(Op::F16ToF32)));
        Self {
            program,
            widens_singly: widenings.len() < VECTOR_OF_HALVES,
            bodies,
            work,
            hoisted,
            register_tables,
            can_add: operands.map(|operand| can_add(program, operand)).collect(),
            unroll: if function.body.size() <= TINY_BODY && !has_loop {
                4
            } else {
                1
            },
            has_dense_copy: layouts.contains(&Layout::InPlace)
                && function.body.size() <= SMALL_BODY,
            layouts,
        }
    }

    /// Whether some body has lanes across elements or rows.
    pub(crate) fn has_lanes_across(&self) -> bool {
        self.bodies.iter().any(|body| {
            body.version.uniformity.is_across() || matches!(body.nest, Nest::Elements(_, Some(_)))
        })
    }

    /// Whether some body has lanes along the parallel loop with this index.
    pub(crate) fn has_lanes_along(&self, index: Value) -> bool {
        self.bodies
            .iter()
            .any(|body| body.version.uniformity.varies(index))
    }

    /// What the runtime chooses a body, tasks and threads by. Of a body with an interior, only that counts.
    pub(crate) fn profile(&self) -> Profile {
        let bodies = [Vectorization::Across, Vectorization::Along].map(|wanted| {
            let body = self.bodies.iter().find(|it| it.vectorization == wanted)?;
            let version = match &body.nest {
                Nest::Elements(_, Some(interior)) => &interior.version,
                _ => &body.version,
            };
            Some((version.function, &version.uniformity))
        });
        let stages = self.bodies.iter().flat_map(|body| match &body.nest {
            Nest::Groups(groups) => &groups.stages[..],
            _ => &[],
        });
        let interchanged = Vec::from_iter(stages.filter_map(Stage::loop_index));
        let along = self
            .bodies
            .iter()
            .find(|it| it.vectorization == Vectorization::Along);
        let searches = along.map_or(&[][..], |body| &body.searches);
        let mut profile = Profile::of(self.program, bodies, &interchanged, searches);
        if let Nest::Plain(_) = self.bodies[0].nest {
            let body = &mut profile.loops[0][0];
            (body.kind, body.work) = (LoopKind::Vectorized, self.work[0]);
        }
        profile
    }
}

/// What the decisions for one body are made from.
struct Scheduler<'p, 's> {
    program: &'p Program,
    function: &'p Function,
    /// Set if `function` is its version of the body.
    interior: Option<&'p Interior>,
    layouts: &'s [Layout],
    definitions: Vec<Option<&'p Inst>>,
    work: WorkModel<'p>,
    memory: Memory<'p>,
    uniformity: Uniformity,
    /// The instructions that run on every lane which has data, or on none.
    unmasked: HashSet<*const Inst>,
    /// The index of the loop that prefetches the next rows.
    second_loop: Option<Value>,
    /// Whether light parallel loops are unrolled.
    unrolls: bool,
}

impl<'p, 's> Scheduler<'p, 's> {
    fn new(
        program: &'p Program,
        function: &'p Function,
        layouts: &'s [Layout],
        vectorization: Vectorization,
    ) -> Self {
        let uniformity = Uniformity::of(function, &program.signature, vectorization);
        Self::with(program, function, layouts, uniformity)
    }

    fn for_interior(program: &'p Program, interior: &'p Interior, layouts: &'s [Layout]) -> Self {
        let function = &interior.function;
        let uniformity = Uniformity::of_interior(function, &program.signature, &interior.broadcast);
        Self {
            interior: Some(interior),
            ..Self::with(program, function, layouts, uniformity)
        }
    }

    fn with(
        program: &'p Program,
        function: &'p Function,
        layouts: &'s [Layout],
        uniformity: Uniformity,
    ) -> Self {
        Self {
            program,
            function,
            interior: None,
            layouts,
            definitions: function.definitions(),
            work: WorkModel::new(function, program.signature.kind == KernelKind::Rows),
            memory: Memory::of(&function.body.insts),
            unmasked: masks::unmasked(&function.body, &uniformity),
            uniformity,
            second_loop: parallel_loops::second_loop(&function.body),
            unrolls: false,
        }
    }

    /// Whether the whole body can have lanes across elements or rows, and may gain from them.
    fn suits_lanes(&self) -> bool {
        let mut in_place = (self.memory.sites.iter())
            .filter(|site| self.layouts[site.access.operand] == Layout::InPlace);
        // Lanes would write in another order than the elements. A loop along a row is dense with lanes of its own.
        !in_place.any(|site| site.writes() || site.loops().any(is_parallel_loop))
            && self.program.interior.is_none()
            && self.lanes_pay(&[])
    }

    fn steps(&self, insts: impl IntoIterator<Item = &'p Inst>) -> Vec<Step<'p>> {
        let insts: Vec<_> = insts.into_iter().collect();
        let (mut steps, mut declared) = (Vec::new(), Vec::new());
        let mut groups = self.groups(&insts);
        let members = groups.iter().flat_map(|group| {
            group
                .slots
                .iter()
                .flatten()
                .chain(group.repeats.iter().flatten())
        });
        let grouped: HashSet<_> = members.map(|inst| std::ptr::from_ref(*inst)).collect();
        for &inst in &insts {
            if grouped.contains(&std::ptr::from_ref(inst)) {
                let own = groups
                    .iter()
                    .position(|group| std::ptr::eq(group.anchor, inst));
                steps.extend(own.map(|at| Step::Group(groups.swap_remove(at))));
                continue;
            }
            steps.push(match &inst.kind {
                InstKind::Literal(_) => continue,
                InstKind::If(arms) => self.branch(inst, arms),
                InstKind::SerialLoop(serial) => {
                    let body = self.steps(&serial.body.insts);
                    Step::SerialLoop(inst, serial, self.idle_test(inst, serial), body)
                }
                InstKind::ParallelLoop(parallel) => {
                    let body = self.steps(&parallel.body.insts);
                    Step::ParallelLoop(inst, parallel, self.iterations(inst, parallel), body)
                }
                _ if insts.len() > LONG_BLOCK && !inst.results.is_empty() => {
                    declared.extend(&inst.results);
                    Step::Assign(inst)
                }
                _ => Step::Let(inst),
            });
        }
        if !declared.is_empty() {
            steps.insert(0, Step::Declare(declared));
        }
        steps
    }

    /// The operands that bring the caller's data, element by element or row by row.
    fn inputs(&self) -> impl Iterator<Item = usize> {
        let operands = &self.program.signature.operands;
        (0..operands.len()).filter(|at| {
            matches!(operands[*at].role, Role::In | Role::InOut)
                && matches!(self.layouts[*at], Layout::Tiled | Layout::Interleaved)
        })
    }

    /// Whether an elementwise body may put its stores off: it cannot fail, indexes no array, and loads
    /// nothing after one.
    fn stores_can_wait(&self) -> bool {
        let insts = self.function.body.insts.iter();
        let mut from_first_store = insts.skip_while(|inst| !inst.contains(&is_store));
        self.program.failures.is_empty()
            && self.memory.sites.iter().all(|site| site.indices.is_empty())
            && !from_first_store.any(|inst| inst.contains(&is_load))
    }
}

/// Whether parts of the body may run for several elements or rows in turn. An opaque helper would see its
/// calls in another order, and a long body would build slowly.
fn can_be_split(body: &Block) -> bool {
    body.insts.len() <= LONG_BLOCK
        && !body.contains(&|inst| matches!(inst.kind, InstKind::Opaque(_)))
}

fn is_load(inst: &Inst) -> bool {
    matches!(inst.kind, InstKind::Load(_))
}

fn is_store(inst: &Inst) -> bool {
    matches!(inst.kind, InstKind::Store(_))
}

fn is_parallel_loop(inst: &Inst) -> bool {
    matches!(inst.kind, InstKind::ParallelLoop(_))
}

/// The values that the instructions use, at any depth.
fn used_by<'p>(insts: impl IntoIterator<Item = &'p Inst>) -> BTreeSet<Value> {
    let mut used = BTreeSet::new();
    for inst in insts {
        inst.uses(&mut |value| _ = used.insert(value));
    }
    used
}
