//! Avoids 4K aliasing, by delaying each iteration's stores until the next one has loaded its inputs.
//!
//! Large arrays of one size tend to lie a power of two, plus a few bytes, apart. The CPU then mistakes a
//! load for one from the store just before it, and waits for all the arithmetic behind that store.
//!
//! ```text
//! loop {                   loop {
//!     v = x[i]                 v = x[i]
//!     y[i] = f(v)              y[i - 1] = delayed
//! }                            delayed = f(v)      stored at once in the last iteration
//!                          }
//! ```

use super::plan::{Layout, Step};
use super::{Scheduler, is_load};
use crate::ir::{Access, InstKind};

/// More would not stay in registers.
const MAX_DELAYED: usize = 4;

/// With less work for an element than this, the stall is shorter than the delay's own branches.
const MIN_WORK: u32 = 20;

impl<'p> Scheduler<'p, '_> {
    /// Delays the stores among the steps of an elementwise loop, if that pays.
    pub(super) fn delay_stores(&self, steps: &mut Vec<Step<'p>>) {
        let loads = |step: &Step| match step {
            Step::Let(inst) | Step::Assign(inst) => is_load(inst),
            Step::Group(group) => is_load(group.anchor),
            _ => false,
        };
        if let Some(last_load) = steps.iter().rposition(loads) {
            self.delay_stores_until(steps, last_load + 1);
        }
    }

    /// Delays the stores among the steps, if that pays, until step `flush` of the next iteration.
    pub(super) fn delay_stores_until(&self, steps: &mut Vec<Step<'p>>, flush: usize) {
        let body = &self.function.body;
        let stores = self.memory.sites.iter().filter(|site| site.writes());
        let outside_branches = stores.clone().filter(|site| site.path.is_empty());
        let delayed: Vec<_> = outside_branches.map(|site| site.access).collect();
        let is_stored_once =
            |to: &Access| stores.clone().filter(|site| site.access == *to).count() == 1;
        // A tree's totals are small, and its leaves need all the registers.
        let pays = self.program.signature.leaves.len() <= 1
            && (1..=MAX_DELAYED).contains(&delayed.len())
            && delayed
                .iter()
                .all(|to| self.layouts[to.operand] == Layout::Tiled)
            && body.insts.iter().any(is_load)
            && self.work.of(&body.insts)[0] >= MIN_WORK;
        if !pays || !delayed.iter().all(is_stored_once) || !self.stores_can_wait() {
            return;
        }
        for step in steps.iter_mut() {
            if let Step::Let(inst) = step
                && let InstKind::Store(access) = inst.kind
            {
                *step = Step::DelayStore(access, inst.args[0]);
            }
        }
        steps.insert(flush, Step::FlushStores(delayed));
    }
}
