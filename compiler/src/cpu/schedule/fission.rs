//! Loop fission: runs a long elementwise body as several loops, its *phases*, over one batch of elements.
//!
//! AVX2 has too few registers to hide a math function's latency by interleaving. Short loops let the core
//! overlap their iterations instead. Values pass between phases through buffers in the first-level cache.
//!
//! ```text
//! for i in all {                 for batch in all.chunks(256) {
//!     y[i] = tanh(ln(x[i]))          for i in batch { buffer[i] = ln(x[i]) }
//! }                                  for i in batch { y[i] = tanh(buffer[i]) }
//!                                }
//! ```

use std::collections::{BTreeMap, BTreeSet};

use super::hoist::Section;
use super::plan::{Buffer, HoistedGroup, Nest, Phase, Step};
use super::{Scheduler, can_be_split, fission_cost, is_load, is_store, used_by};
use crate::ir::{Inst, InstKind, SystemValue, Value};

/// More buffers would not fit the cache.
const MAX_SLOTS: usize = 16;

impl<'p> Scheduler<'p, '_> {
    /// `None` if one loop is best.
    pub(super) fn fission(
        &self,
        sections: &[Section<'p>],
        groups: &[HoistedGroup],
    ) -> Option<Nest<'p>> {
        let body = &self.function.body;
        let has_loop = body.contains(&|inst| matches!(inst.kind, InstKind::SerialLoop(_)));
        if has_loop || !can_be_split(body) || !self.stores_can_wait() {
            return None;
        }
        // Each phase loads the inputs that it needs, and invariant work runs before all. The rest is cut.
        let (mut loads, mut invariant, mut known) = (BTreeMap::new(), Vec::new(), BTreeSet::new());
        let (mut work, mut group_of) = (Vec::new(), Vec::new());
        for section in sections {
            for &inst in &section.insts {
                let is_input =
                    is_load(inst) || matches!(inst.kind, InstKind::SystemValue(SystemValue::Index));
                let is_invariant = inst.blocks().next().is_none()
                    && inst.args.iter().all(|arg| known.contains(arg));
                match inst.results[..] {
                    [result] if is_input => _ = loads.insert(result, inst),
                    [result] if is_invariant && !self.uniformity.varies(result) => {
                        known.insert(result);
                        invariant.push(inst);
                    }
                    _ => {
                        work.push(inst);
                        group_of.push(section.group);
                    }
                }
            }
        }

        // An output may be an input too, so no phase starts after a store.
        let first_store = work.iter().position(|inst| inst.contains(&is_store))?;
        let ranges = fission_cost::choose(self.function, &work, &group_of, first_store)?;
        let parts: Vec<_> = ranges.iter().map(|range| &work[range.clone()]).collect();
        let used = Vec::from_iter(parts.iter().map(|part| used_by(part.iter().copied())));
        let buffers = allocate_buffers(&parts, &used, groups)?;

        // Prefetching all the leaves of a tree takes more time than it saves.
        let (mut phases, signature) = (Vec::new(), &self.program.signature);
        let operands = if signature.leaves.len() > 1 {
            0
        } else {
            signature.operands.len()
        };
        for (number, mut steps) in spread_prefetches(&parts, operands).into_iter().enumerate() {
            steps.extend(
                self.steps(
                    used[number]
                        .iter()
                        .filter_map(|value| loads.get(value).copied()),
                ),
            );
            for value in &used[number] {
                let earlier = buffers.get(value).filter(|(source, _)| *source < number);
                steps.extend(earlier.map(|(_, buffer)| Step::Reload(*buffer)));
            }
            let loaded = steps.len();
            steps.extend(self.steps(parts[number].iter().copied()));
            let own = buffers.values().filter(|(source, _)| *source == number);
            steps.extend(own.map(|(_, buffer)| Step::Spill(*buffer)));
            if number + 1 == parts.len()
                && used[number].iter().any(|value| loads.contains_key(value))
            {
                self.delay_stores_until(&mut steps, loaded);
            }
            let group = group_of[ranges[number].start];
            phases.push(Phase { group, steps });
        }
        let buffers = buffers.into_values().map(|(_, buffer)| buffer).collect();
        Some(Nest::Fission(self.steps(invariant), buffers, phases))
    }
}

/// The prefetches of each phase. Loads come in bursts, so the next batch is fetched evenly, behind the arithmetic.
fn spread_prefetches<'p>(parts: &[&[&Inst]], operands: usize) -> Vec<Vec<Step<'p>>> {
    let mut prefetches = Vec::from_iter(parts.iter().map(|_| Vec::new()));
    for operand in 0..operands {
        let room = |at: &usize| 16 * parts[*at].len() / (1 + prefetches[*at].len());
        let roomiest = (0..parts.len()).max_by_key(room).unwrap_or(0);
        prefetches[roomiest].push(Step::PrefetchBatch(operand));
    }
    prefetches
}

/// The phase that computes each value which a later phase uses, and its buffer. `None` if they are too many.
fn allocate_buffers(
    parts: &[&[&Inst]],
    used: &[BTreeSet<Value>],
    groups: &[HoistedGroup],
) -> Option<BTreeMap<Value, (usize, Buffer)>> {
    // The last phase that reads each slot. Later batches read the results of a hoisted group too.
    let (mut buffers, mut busy_until) = (BTreeMap::new(), Vec::new());
    for (source, part) in parts.iter().enumerate() {
        for &value in part.iter().flat_map(|inst| &inst.results) {
            let Some(last) = (source + 1..parts.len()).rfind(|at| used[*at].contains(&value))
            else {
                continue;
            };
            let hoisted = groups.iter().enumerate().find_map(|(number, group)| {
                Some((number, group.results.iter().position(|own| *own == value)?))
            });
            let is_free = |until: &usize| *until < source && hoisted.is_none();
            let slot = busy_until
                .iter()
                .position(is_free)
                .unwrap_or(busy_until.len());
            busy_until.resize(busy_until.len().max(slot + 1), 0);
            busy_until[slot] = if hoisted.is_some() { usize::MAX } else { last };
            buffers.insert(
                value,
                (
                    source,
                    Buffer {
                        value,
                        slot,
                        hoisted,
                    },
                ),
            );
        }
    }
    (busy_until.len() <= MAX_SLOTS).then_some(buffers)
}
