//! Chooses where fission cuts a body, by dynamic programming over a model of an out-of-order core.
//!
//! Such a core holds only so many waiting instructions. The longer a loop's chain of dependent ones, the
//! fewer iterations overlap. Each cut shortens the chains, and costs a store and a load for what crosses it.
//!
//! ```text
//! time of a phase = instructions * (ISSUE + longest chain) + registers crossing * CROSSING + LOOP
//! ```

use std::iter::successors;
use std::ops::Range;

use crate::analysis::cost::{registers, size_and_latency};
use crate::ir::{Function, Inst, Value};

// The model's constants, fitted on Zen 3. Chains are in cycles.
const ISSUE: u32 = 25;
const CROSSING: u32 = 100;
const LOOP: u32 = 200;

/// The phases, unless one loop is about as fast. None mixes instructions of different `groups`, or starts
/// after instruction `last_start`. Values that `insts` use and do not define are free in every phase.
pub(super) fn choose(
    function: &Function,
    insts: &[&Inst],
    groups: &[Option<usize>],
    last_start: usize,
) -> Option<Vec<Range<usize>>> {
    let registers = |value: &Value| registers(function, *value);
    let mut defined_at = vec![None; function.values.len()];
    let mut last_use = vec![0; function.values.len()];
    // For each instruction: its size, its latency, and the results of others that it uses, with their places.
    let mut nodes = Vec::new();
    for (at, inst) in insts.iter().enumerate() {
        let mut args = Vec::new();
        inst.uses(&mut |value| {
            last_use[value.index()] = at;
            args.extend(defined_at[value.index()].map(|source: usize| (value, source)));
        });
        for result in &inst.results {
            defined_at[result.index()] = Some(at);
        }
        let (size, latency) = size_and_latency(function, inst);
        let widest = inst.args.iter().chain(&inst.results).map(registers).max();
        nodes.push((size * widest.unwrap_or(1), latency, args));
    }

    // For each end: the least time up to it, and the start of its last phase.
    let mut best = vec![(u64::MAX, 0); insts.len() + 1];
    best[0].0 = 0;
    let (mut ready, mut uncut) = (vec![0; insts.len()], 0);
    for start in 0..=last_start {
        let (mut size, mut chain, mut in_group) = (0, 0, true);
        let (mut read, mut written) = (Vec::new(), Vec::new());
        for (at, (own_size, latency, args)) in nodes.iter().enumerate().skip(start) {
            ready[at] = *latency;
            for &(value, source) in args {
                if source >= start {
                    ready[at] = ready[at].max(ready[source] + latency);
                } else if !read.contains(&value) {
                    read.push(value);
                }
            }
            written.extend(&insts[at].results);
            written.retain(|value: &Value| last_use[value.index()] > at);
            (size, chain) = (size + own_size, chain.max(ready[at]));
            let crossing: u32 = read.iter().chain(&written).map(registers).sum();
            let time =
                u64::from(size) * u64::from(ISSUE + chain) + u64::from(crossing * CROSSING + LOOP);
            in_group &= groups[at] == groups[start];
            if in_group {
                best[at + 1] = best[at + 1].min((best[start].0 + time, start));
            }
            if start == 0 {
                uncut = time;
            } else if !in_group {
                break;
            }
        }
    }
    let ending_at = |end: usize| (end != 0).then(|| best[end].1..end);
    let phases = successors(ending_at(insts.len()), |later| ending_at(later.start));
    let mut phases: Vec<_> = phases.collect();
    phases.reverse();
    (best[insts.len()].0 < uncut / 10 * 9).then_some(phases)
}
