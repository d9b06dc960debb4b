//! Loop interchange, with a row in each lane: takes a group of vectors through each loop together.
//!
//! Where the rows are the columns of a matrix, one vector at a time would read a cache line from each page
//! and come back for the next. A group reads memory in order. Threads can then share a long parallel loop too.
//!
//! ```text
//! for v in vectors {                     for group in vectors.chunks(..) {
//!     for i in 0..n { s += x[i][v] }         for i in 0..n { for v in group { s[v] += x[i][v] } }
//!     y[v] = s                               for v in group { y[v] = s[v] }
//! }                                      }
//! ```
//!
//! A serial loop goes in short strips, in which a vector's state stays in registers.

use std::collections::BTreeSet;

use super::plan::{RowGroups, Stage, StageKind};
use super::{Scheduler, can_be_split, used_by};
use crate::ir::{Addressing, Inst, InstKind, SystemValue, Value};

fn has_totals(inst: &Inst) -> bool {
    matches!(&inst.kind, InstKind::ParallelLoop(parallel) if !parallel.reducers.is_empty())
}

impl<'p> Scheduler<'p, '_> {
    /// `None` if no loop can be interchanged, or if one with totals cannot.
    pub(super) fn row_groups(&self) -> Option<RowGroups<'p>> {
        // The vectors share local arrays, and must write a shared output one after another.
        let mut operands = self.program.signature.operands.iter();
        let is_exclusive = operands.any(|it| it.is_shared() || it.addressing == Addressing::Local);
        (can_be_split(&self.function.body) && !is_exclusive).then_some(())?;

        let mut invariant = BTreeSet::new();
        let (before, insts): (Vec<_>, Vec<_>) = self.function.body.insts.iter().partition(|inst| {
            let is_invariant = match inst.kind {
                InstKind::Literal(_) | InstKind::Constant(_) => true,
                InstKind::SystemValue(value) => value != SystemValue::Index,
                InstKind::Op(_) => inst.args.iter().all(|arg| invariant.contains(arg)),
                _ => false,
            };
            invariant.extend(inst.results.iter().filter(|_| is_invariant));
            is_invariant
        });
        let moves = |inst: &Inst| self.can_be_interchanged(inst, &invariant);
        let keeps_totals = |inst: &&Inst| !moves(inst) && inst.contains(&has_totals);
        (insts.iter().any(|inst| moves(inst)) && !insts.iter().any(keeps_totals)).then_some(())?;

        let parts = Vec::from_iter(insts.chunk_by(|a, b| !moves(a) && !moves(b)));
        let (mut stages, mut kept) = (Vec::new(), Vec::<Value>::new());
        for (at, part) in parts.iter().enumerate() {
            let used = used_by(part.iter().copied());
            let used_later = used_by(parts[at + 1..].iter().copied().flatten().copied());
            let results = part.iter().flat_map(|inst| inst.results.iter().copied());
            let is_loop = moves(part[0]);
            let live_in = kept
                .iter()
                .copied()
                .filter(|it| used.contains(it))
                .collect();
            let live_out = Vec::from_iter(results.filter(|it| is_loop || used_later.contains(it)));
            kept.extend(&live_out);
            let (kind, steps) = match &part[0].kind {
                InstKind::ParallelLoop(parallel) if is_loop => (
                    StageKind::Parallel(part[0], parallel, self.work.of(&parallel.body.insts)),
                    self.steps(&parallel.body.insts),
                ),
                InstKind::SerialLoop(serial) if is_loop => (
                    StageKind::Serial(part[0], serial),
                    self.steps(&serial.body.insts),
                ),
                _ => (StageKind::Once, self.steps(part.iter().copied())),
            };
            stages.push(Stage {
                kind,
                steps,
                live_in,
                live_out,
            });
        }
        Some(RowGroups {
            invariant: self.steps(before),
            stages,
        })
    }

    /// Whether this is a loop of which every row runs the same iterations, to the end.
    fn can_be_interchanged(&self, inst: &Inst, invariant: &BTreeSet<Value>) -> bool {
        let (body, goes_on) = match &inst.kind {
            InstKind::ParallelLoop(parallel) => (&parallel.body, true),
            InstKind::SerialLoop(serial) => {
                let again = self.definitions[serial.goes_on().index()];
                (
                    &serial.body,
                    again.is_some_and(|it| matches!(it.kind, InstKind::Literal(1))),
                )
            }
            _ => return false,
        };
        goes_on
            && invariant.contains(&inst.trip_count())
            && !body.contains(&|inst| has_totals(inst) || matches!(inst.kind, InstKind::Check(_)))
    }
}
