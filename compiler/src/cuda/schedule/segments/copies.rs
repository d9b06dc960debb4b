//! Loads an input in place of a scratch row that still holds a copy of it, since only inputs outlive the body's launch.
//!
//! A gradient copies the cotangent of an output that the kernel writes more than once:
//!
//! ```text
//! parallel [i] n { store work i, load d_y i }       =>      parallel [i] n { use load d_y i }
//! parallel [i] n { use load work i }
//! ```

use std::collections::{BTreeSet, HashMap};

use crate::analysis::memory::{Memory, Site};
use crate::cuda::schedule::bounds::Bounds;
use crate::cuda::schedule::loops::vector_loop;
use crate::ir::{Access, AccessKind, Function, Inst, InstKind, Program, Role};
use crate::rewrite::remove_dead_code;

pub(super) fn forward_copies(program: &Program, read_only: &BTreeSet<usize>) -> Function {
    let memory = Memory::of(&program.function.body.insts);
    let (mut copies, mut forwarded) = (HashMap::new(), HashMap::new());
    for site in &memory.sites {
        let row = site.access.operand;
        if site.writes() {
            let source = copied_input(program, site).filter(|it| read_only.contains(&it.operand));
            copies.insert(row, source);
        } else if let Some(&Some(source)) = copies.get(&row)
            && !memory
                .to(row)
                .any(|it| it.writes() && comes_around(it, site))
        {
            forwarded.insert(site.inst.results[0], source);
        }
    }

    let mut function = program.function.clone();
    function.replace_each(&mut |_, insts, mut inst| {
        if let Some(&source) = inst.results.first().and_then(|it| forwarded.get(it)) {
            inst.kind = InstKind::Load(source);
        }
        insts.push(inst);
    });
    remove_dead_code(function)
}

/// Removes the stores to scratch rows that nothing loads.
pub(super) fn without_unread_rows(program: &Program, function: Function) -> Function {
    let mut function = remove_dead_code(function);
    let (memory, operands) = (
        Memory::of(&function.body.insts),
        &program.signature.operands,
    );
    let is_unread =
        |&at: &usize| operands[at].role == Role::Scratch && !memory.has(at, AccessKind::Read);
    let unread = BTreeSet::from_iter((0..operands.len()).filter(is_unread));
    let is_dead = |inst: &Inst| {
        inst.access()
            .is_some_and(|it| unread.contains(&it.0.operand))
    };
    (function.body).edit(&mut |block| block.insts.retain(|inst| !is_dead(inst)));
    remove_dead_code(function)
}

/// The row that a store copies over all of a scratch row, in a loop that always runs.
fn copied_input(program: &Program, store: &Site) -> Option<Access> {
    let (function, operands) = (&program.function, &program.signature.operands);
    let ([(around, _)], row) = (&store.path[..], &operands[store.access.operand]) else {
        return None;
    };
    let parallel = vector_loop(around)?;
    let value = *store.inst.args.last()?;
    let load = parallel
        .body
        .insts
        .iter()
        .find(|it| it.results == [value])?;
    let (source, _, indices) = load.access()?;
    let (input, length) = (
        &operands[source.operand],
        Bounds::new(function).dim(around.trip_count())?,
    );
    let is_whole =
        row.core == [length] && row.components() == 1 && store.indices == [parallel.index];
    (row.role == Role::Scratch
        && is_whole
        && indices == store.indices
        && input.scalar == row.scalar)
        .then_some(source)
}

/// Whether the load may see the store in a later iteration. A vector loop's iterations see none of each other's.
fn comes_around(store: &Site, load: &Site) -> bool {
    let is_shared = |outer: &Inst| load.loops().any(|own| std::ptr::eq(own, outer));
    (store.loops()).any(|outer| vector_loop(outer).is_none() && is_shared(outer))
}
