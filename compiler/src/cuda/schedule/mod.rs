//! Decides how a kernel runs on a GPU. The result is a [`Schedule`], which is plain data.
//!
//! A thread of an elementwise kernel takes a few consecutive elements, its *lanes*. A row is taken by
//! a *group* of adjacent threads. Every thread of the group runs the whole body, except that they
//! divide among them the iterations of each *vector loop*: an innermost parallel loop.

mod barriers;
mod bounds;
mod centred_sums;
mod checks;
mod columns;
mod entries;
mod loops;
mod numbering;
mod phases;
mod print;
mod resident;
mod scans;
mod segments;
mod signs;
mod split;
mod stencils;

use std::collections::{BTreeMap, BTreeSet};

use self::bounds::Bounds;
pub(super) use self::centred_sums::{Correction, Shifted, StandIn};
pub(super) use self::checks::Ahead;
pub(crate) use self::columns::{Column, Part};
pub(crate) use self::entries::Entry;
pub(super) use self::entries::EntryKind;
pub(super) use self::loops::{VectorAccess, VectorLoop, reductions};
pub(super) use self::phases::{Phase, Phases};
pub(super) use self::resident::Residents;
use self::scans::Scans;
pub(super) use self::scans::{Scan, ScanPart};
use self::segments::Segments;
pub(super) use self::segments::{SegmentedSum, Term};
pub(super) use self::split::{Gap, Split, SplitLoop};
use super::names::ascii;
use super::parameter::{ListWord, PrivateWord, TableWord};
use crate::analysis::memory::Memory;
use crate::ir::{
    AccessKind, Addressing, Effect, Inst, IrLevel, Kernel, KernelKind, Operand, Program,
    ProgramKind, Reducer, Role, Value,
};
use crate::rewrite::rows::redirect;

/// The most bytes of one column that the parameter holds, where the caller passes a single element.
const MAX_IMMEDIATE_BYTES: usize = 128;

pub(crate) struct Schedule {
    /// The kernel's name.
    pub(super) name: String,
    /// One for each program of each variant.
    pub(super) bodies: Vec<BodyPlan>,
    /// The entry points that finish what the bodies leave in working memory.
    pub(super) finishers: Vec<Entry>,
}

/// One program, and the decisions about it.
pub(super) struct BodyPlan {
    /// The name of its `struct`, and the start of its entry points' names.
    pub(super) name: String,
    pub(super) kind: ProgramKind,
    /// The IR to print. Its operands are columns, and it has a scratch row for each redirected output.
    pub(super) program: Program,
    /// One for each operand. Those that are not [`Addressing::Local`] are the parameter's arrays.
    pub(super) columns: Vec<Column>,
    /// Each output row that `update` may copy over an input at the end, and that input.
    pub(super) replacements: Vec<(usize, usize)>,
    /// The operands that no launch writes, which are loaded through the non-coherent cache.
    pub(super) read_only: BTreeSet<usize>,
    /// The narrow tangents and cotangents of rows, for each of which the caller may pass one `f32`.
    pub(super) repeatable: BTreeSet<usize>,
    /// Whether the body may run in lanes that have no element, which saves a branch for each lane.
    pub(super) is_speculatable: bool,
    /// What runs ahead of the rest of the body, if its checks can.
    pub(super) checks_ahead: Option<Ahead>,
    /// For a stencil, the position among the arrays of the coordinate that rises from lane to lane.
    pub(super) rising: Option<usize>,
    pub(super) scans: Scans,
    pub(super) segments: Segments,
    pub(super) control: ControlPlan,
    /// The same for a second body, which keeps rows in registers.
    pub(super) resident: Option<ControlPlan>,
    pub(super) entries: Vec<Entry>,
}

/// The decisions about one function's loops and barriers. A loop is known by its index.
#[derive(Default)]
pub(super) struct ControlPlan {
    /// Whether a group may have several threads.
    pub(super) shares_rows: bool,
    pub(super) vector_loops: BTreeMap<Value, VectorLoop>,
    /// The serial loops that nvcc may unroll.
    pub(super) unrolled: BTreeSet<Value>,
    /// The instructions that a barrier precedes. They are numbered in program order, a loop or a
    /// branch before its contents, and the contents of vector loops do not count.
    pub(super) barriers: BTreeSet<usize>,
    pub(super) phases: Phases,
    pub(super) residents: Option<Residents>,
}

impl Schedule {
    pub(crate) fn of(kernel: &Kernel) -> Self {
        let mut bodies = Vec::new();
        for (position, variant) in kernel.variants.iter().enumerate() {
            let types: String = variant.types.iter().map(|ty| format!("_{ty}")).collect();
            let own = variant.forward.signature.operands.iter();
            let inputs = own.filter(|info| info.role == Role::In).count();
            for (kind, program) in variant.programs() {
                let suffix = match kind {
                    ProgramKind::Forward => "_kernel",
                    derived => derived.suffix(),
                };
                let name = format!("{}{types}{suffix}{position}", ascii(&kernel.name));
                let mut body = BodyPlan::new(name, kind, program, inputs);
                body.choose_entries(&kernel.storage, position);
                bodies.push(body);
            }
        }
        Self {
            name: kernel.name.clone(),
            finishers: entries::finishers(&kernel.name, &bodies),
            bodies,
        }
    }
}

impl BodyPlan {
    /// The kernel has so many `inputs`. A gradient's cotangents follow them.
    fn new(name: String, kind: ProgramKind, original: &Program, inputs: usize) -> Self {
        let mut program = original.clone();
        let mut columns = columns::split(&mut program, kind == ProgramKind::Vjp);
        let replaced = replacements(original).filter(|_| kind == ProgramKind::Forward);
        let of = |operand| {
            let own = columns.iter().enumerate();
            own.filter_map(move |(at, column)| (column.operand == operand).then_some(at))
        };
        let replacements =
            Vec::from_iter(replaced.flat_map(|(output, input)| of(output).zip(of(input))));
        let operands = &program.signature.operands;
        // An input without core dimensions may be the very array that is written.
        let read_only = (0..operands.len())
            .filter(|&at| operands[at].role == Role::In && !operands[at].core.is_empty())
            .filter(|at| replacements.iter().all(|(_, input)| input != at))
            .collect();
        let segments = segments::separate(&mut program, &mut columns, &read_only);
        for output in rewritten_outputs(&program, surveys(&program, &columns)) {
            let (function, signature) = (&mut program.function, &mut program.signature);
            let scalar = signature.operands[output].scalar;
            let is_array = |info: &&Operand| info.addressing != Addressing::Local;
            let array = signature.operands[..output].iter().filter(is_array).count();
            redirect(function, signature, output, scalar, IrLevel::Legal);
            let operand = columns[output].operand;
            columns.push(Column::new(operand, Part::ScratchFor(array)));
        }
        let scans = scans::parallelize(&mut program);
        let (operands, bounds) = (&program.signature.operands, Bounds::new(&program.function));
        for (at, (column, info)) in columns.iter_mut().zip(operands).enumerate() {
            let is_array = !original.signature.operands[column.operand].fixed.is_empty();
            column.words = own_words(&program, info, column, is_array);
            column.float_atomics = program.fast_math;
            column.terms = is_tabled(&program, info, column)
                .then(|| bounds.accesses(at))
                .flatten();
        }

        let is_repeatable = |&at: &usize| {
            let (info, has_rows) = (&operands[at], original.signature.kind == KernelKind::Rows);
            let is_cotangent = kind == ProgramKind::Vjp && columns[at].operand >= inputs;
            let is_seed = info.role == Role::In && (is_cotangent || info.tangent_of.is_some());
            has_rows && is_seed && info.narrow && info.inner_rank() > 0
        };
        let repeatable = (0..operands.len()).filter(is_repeatable).collect();
        // An elementwise body has its elements in registers. A loop might not end on arbitrary values.
        let needs_element = |inst: &Inst| match inst.access() {
            Some((access, ..)) => is_in_memory(&operands[access.operand]),
            None => inst.effect() != Effect::Pure || inst.loop_index().is_some(),
        };
        let mut plan = Self {
            name,
            kind,
            columns,
            replacements,
            read_only,
            repeatable,
            is_speculatable: !program.function.body.contains(&needs_element),
            checks_ahead: checks::ahead(&program),
            rising: None,
            control: ControlPlan::new(&program, &scans, None),
            scans,
            segments,
            resident: None,
            entries: Vec::new(),
            program,
        };
        plan.rising = stencils::rising_coordinate(&plan);
        let residents = plan
            .scans
            .is_empty()
            .then(|| Residents::of(&plan))
            .flatten();
        plan.resident = residents.map(|it| ControlPlan::new(&plan.program, &plan.scans, Some(it)));
        plan
    }

    fn split(&self) -> Option<&Split> {
        self.resident.as_ref()?.residents.as_ref()?.split.as_ref()
    }

    /// Whether the resident body serves rows of any length, so that no other is needed.
    pub(super) fn splits_residents(&self) -> bool {
        self.split().is_some()
    }

    pub(super) fn has_rows(&self) -> bool {
        self.program.signature.kind == KernelKind::Rows
    }

    /// The operands that are the parameter's arrays, in order, each with its position among all operands.
    pub(super) fn arrays(&self) -> impl Iterator<Item = (usize, &Operand)> + Clone {
        let operands = self.program.signature.operands.iter().enumerate();
        operands.filter(|(_, info)| info.addressing != Addressing::Local)
    }

    /// Whether a call may run the body twice, the first time as a survey of its terms.
    pub(super) fn surveys(&self) -> bool {
        surveys(&self.program, &self.columns)
    }

    /// Whether it combines values into a shared output, or stores to one.
    pub(super) fn scatters(&self) -> bool {
        self.arrays().any(|(_, info)| info.is_shared())
    }
}

/// Whether an elementwise body accesses the operand itself, and not a copy of one element in registers.
pub(super) fn is_in_memory(info: &Operand) -> bool {
    !info.core.is_empty() || info.is_shared()
}

/// Whether the operand is a float sum that may go through a table.
fn is_tabled(program: &Program, info: &Operand, column: &Column) -> bool {
    let has_atomics = program.fast_math && !info.narrow && !info.scalar.is_half();
    let is_sum = info.role == Role::Shared(Some(Reducer::Add)) && info.scalar.is_float();
    is_sum && !has_atomics && column.visits.is_none()
}

fn surveys(program: &Program, columns: &[Column]) -> bool {
    let mut operands = program.signature.operands.iter().zip(columns);
    operands.any(|(info, column)| is_tabled(program, info, column))
}

/// The words that a column has in the parameter, besides its strides. The caller cannot pass an array by value.
fn own_words(program: &Program, info: &Operand, column: &Column, is_array: bool) -> usize {
    let bytes = info.components() * info.scalar.bits() as usize / 8;
    let may_be_private = program.signature.kind == KernelKind::Elementwise
        && info.scalar.is_int()
        && info.scalar.bits() >= 32;
    match info.role {
        _ if column.visits.is_some() => ListWord::ListWords as usize,
        _ if is_tabled(program, info, column) => TableWord::TableWords as usize,
        Role::Shared(Some(Reducer::Add | Reducer::Min | Reducer::Max)) if may_be_private => {
            PrivateWord::PrivateWords as usize
        }
        Role::In if info.core.is_empty() && !is_array => match bytes {
            9..=MAX_IMMEDIATE_BYTES => bytes.div_ceil(8),
            _ => 0,
        },
        _ => 0,
    }
}

/// Each output row that `update` writes over an input, and that input.
fn replacements(program: &Program) -> impl Iterator<Item = (usize, usize)> {
    let operands = &program.signature.operands;
    let with_role = |role| (0..operands.len()).filter(move |&at| operands[at].role == role);
    let layout = |at: usize| {
        let info = &operands[at];
        (&info.core, info.components(), &info.record)
    };
    (with_role(Role::Out).zip(with_role(Role::In))).filter(move |&(output, input)| {
        !operands[output].core.is_empty() && layout(output) == layout(input)
    })
}

/// The rows that need a scratch row. A row that is reduced is combined with memory at each store, so the
/// body must store each of its elements once, and never read one back. A survey's stores are lost too.
fn rewritten_outputs(program: &Program, surveys: bool) -> Vec<usize> {
    if program.signature.kind != KernelKind::Rows {
        return Vec::new();
    }
    let (operands, literals) = (&program.signature.operands, program.function.literals());
    let memory = Memory::of(&program.function.body.insts);
    let is_rewritten = |&output: &usize| match operands[output].role {
        Role::Out if program.is_summed => {
            memory.has(output, AccessKind::Read)
                || memory.has_several_writers(output)
                || (memory.to(output)).any(|site| site.visits_per_element(&literals) > 1)
        }
        Role::Out | Role::InOut => {
            surveys
                && !operands[output].core.is_empty()
                && memory.reads_after_write(output, &literals)
        }
        _ => false,
    };
    (0..operands.len()).filter(is_rewritten).collect()
}
