//! Decides how a kernel runs on a GPU. The result is a [`Schedule`], which is plain data.
//!
//! A thread of an elementwise kernel takes a few consecutive elements, its *lanes*. A row is taken by
//! a *group* of adjacent threads. Every thread of the group runs the whole body, except that they
//! divide among them the iterations of each *vector loop*: an innermost parallel loop.

mod barriers;
mod entries;
mod loops;
mod print;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use self::entries::Entry;
pub(super) use self::entries::EntryKind;
pub(super) use self::loops::{VectorAccess, VectorLoop};
use super::names::ascii;
use crate::analysis::memory::Memory;
use crate::ir::{AccessKind, Effect, Inst, IrLevel, Kernel, KernelKind, Program, Role, Value};
use crate::rewrite::rows::redirect;

pub(crate) struct Schedule {
    /// The kernel's name.
    pub(super) name: String,
    /// One for each variant, and one for each variant's gradient.
    pub(super) bodies: Vec<BodyPlan>,
    /// The entry points that combine partial results.
    pub(super) finishers: Vec<Entry>,
}

/// One program, and the decisions about it.
pub(super) struct BodyPlan {
    /// The name of its `struct`, and the start of its entry points' names.
    pub(super) name: String,
    /// The IR to print. It has a scratch row for each redirected output.
    pub(super) program: Program,
    /// The outputs that go through a scratch row. Those rows are the last operands, in this order.
    pub(super) redirected: Vec<usize>,
    /// Each output row that `update` may copy over an input at the end, and that input.
    pub(super) replacements: Vec<(usize, usize)>,
    /// The operands that no launch writes, which are loaded through the non-coherent cache.
    pub(super) read_only: BTreeSet<usize>,
    /// Whether the body may run in lanes that have no element, which saves a branch for each lane.
    pub(super) is_speculatable: bool,
    pub(super) control: ControlPlan,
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
}

impl Schedule {
    pub(crate) fn of(kernel: &Kernel) -> Self {
        let mut bodies = Vec::new();
        for (position, variant) in kernel.variants.iter().enumerate() {
            let types: String = variant.types.iter().map(|ty| format!("_{ty}")).collect();
            let gradient = variant.vjp.iter().map(|vjp| (vjp, true));
            for (program, gradient) in [(&variant.forward, false)].into_iter().chain(gradient) {
                let suffix = if gradient { "vjp" } else { "kernel" };
                let name = format!("{}{types}_{suffix}{position}", ascii(&kernel.name));
                let mut body = BodyPlan::new(name, program.clone(), gradient);
                body.choose_entries(&kernel.storage, position, gradient);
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
    fn new(name: String, mut program: Program, gradient: bool) -> Self {
        let redirected = rewritten_outputs(&program);
        let Program {
            function,
            signature,
            ..
        } = &mut program;
        for &output in &redirected {
            let scalar = signature.operands[output].scalar;
            redirect(function, signature, output, scalar, IrLevel::Legal);
        }

        let operands = &signature.operands;
        let with_role = |role| (0..operands.len()).filter(move |&at| operands[at].role == role);
        let is_row = |at: &usize| !operands[*at].core.is_empty();
        let layout = |at: usize| (&operands[at].core, operands[at].components());
        let replacements: Vec<_> = (with_role(Role::Out).zip(with_role(Role::In)))
            .filter(|&(output, input)| {
                !gradient && is_row(&output) && layout(output) == layout(input)
            })
            .collect();
        // An input without core dimensions may be the very array that is written.
        let read_only = (with_role(Role::In).filter(is_row))
            .filter(|at| replacements.iter().all(|(_, input)| input != at))
            .collect();
        // An elementwise body's loads and stores go to registers. A loop might not end on arbitrary values.
        let needs_element = |inst: &Inst| {
            (inst.effect() != Effect::Pure && inst.access().is_none())
                || inst.loop_index().is_some()
        };
        Self {
            name,
            redirected,
            replacements,
            read_only,
            is_speculatable: !program.function.body.contains(&needs_element),
            control: ControlPlan::new(&program),
            entries: Vec::new(),
            program,
        }
    }

    pub(super) fn has_rows(&self) -> bool {
        self.program.signature.kind == KernelKind::Rows
    }
}

/// The outputs that need a scratch row. A row that is reduced is combined with memory at each store,
/// so the body must store each of its elements once, and never read one back.
fn rewritten_outputs(program: &Program) -> Vec<usize> {
    if !program.is_summed || program.signature.kind != KernelKind::Rows {
        return Vec::new();
    }
    let (operands, literals) = (&program.signature.operands, program.function.literals());
    let memory = Memory::of(&program.function.body.insts);
    let is_rewritten = |&output: &usize| {
        memory.has(output, AccessKind::Read)
            || memory.has_several_writers(output)
            || (memory.to(output)).any(|site| site.visits_per_element(&literals) > 1)
    };
    let outputs = (0..operands.len()).filter(|&at| operands[at].role == Role::Out);
    outputs.filter(is_rewritten).collect()
}
