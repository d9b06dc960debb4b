//! Row interleaving: takes a group of rows through each segment of a body in turn.
//!
//! A loop that needs an earlier loop's total must wait for the last additions, and for any division or
//! root after them. With the next row's loop in between, the core has other work meanwhile.
//!
//! ```text
//! for row in rows {            for group in rows.chunks(rows_per_group) {
//!     s = 1 / sum(x[row])          for row in group { s[row] = 1 / sum(x[row]) }
//!     y[row] = x[row] * s          for row in group { y[row] = x[row] * s[row] }
//! }                            }
//! ```

use super::plan::{Nest, Segment};
use super::{Scheduler, can_be_split, is_parallel_loop, used_by};
use crate::analysis::memory::Site;
use crate::ir::{Addressing, Inst, InstKind, SystemValue};

fn reduces(inst: &Inst) -> bool {
    inst.contains(
        &|inst| matches!(&inst.kind, InstKind::ParallelLoop(parallel) if !parallel.reducers.is_empty()),
    )
}

/// Whether the instruction is the same for every row, and so cheap that each segment repeats it.
fn is_rematerialized(inst: &&Inst) -> bool {
    match inst.kind {
        InstKind::SystemValue(context) => context != SystemValue::Index,
        InstKind::Literal(_) | InstKind::Constant(_) => true,
        _ => false,
    }
}

/// The length of the first segment, which ends before the first parallel loop that follows a reduction.
fn first_cut(insts: &[Inst]) -> Option<usize> {
    let after = insts.iter().position(reduces)? + 1;
    (after..insts.len()).find(|at| insts[*at].contains(&is_parallel_loop))
}

impl<'p> Scheduler<'p, '_> {
    pub(super) fn interleave_rows(&self) -> Nest<'p> {
        // The rows share local arrays, and must write a shared output one after another.
        let is_exclusive = |site: &Site| {
            let info = &self.program.signature.operands[site.access.operand];
            info.is_shared() || info.addressing == Addressing::Local
        };
        let splits =
            can_be_split(&self.function.body) && !self.memory.sites.iter().any(is_exclusive);
        let insts = &self.function.body.insts;
        let (mut segments, mut start) = (Vec::new(), 0);
        while segments.is_empty() || start < insts.len() {
            let cut = first_cut(&insts[start..]).filter(|_| splits);
            let end = cut.map_or(insts.len(), |len| start + len);
            let repeated = insts[..start].iter().filter(is_rematerialized);
            let computed = insts[..end].iter().filter(|inst| !is_rematerialized(inst));
            let used_later = used_by(&insts[end..]);
            let results = computed.flat_map(|inst| inst.results.iter().copied());
            segments.push(Segment {
                steps: self.steps(repeated.chain(&insts[start..end])),
                live_out: results.filter(|value| used_later.contains(value)).collect(),
            });
            start = end;
        }
        Nest::Rows(segments, self.input_rows().collect())
    }
}
