//! Finds the serial loops of which most iterations may be *idle*: they test an item, and then change nothing.
//! Such a loop tests a block of items at once, which rustc vectorises, and skips the block if all are idle.
//!
//! ```text
//! for i in 0..n {                     for block in (0..n).chunks(16) {
//!     if x[i] > best[k] {                 if block.any(|i| x[i] > best[k]) {
//!         insert(best, x[i])                  for i in block { if x[i] > best[k] { insert(best, x[i]) } }
//!     }                                   }
//! }                                   }
//! ```

use std::collections::{BTreeSet, HashMap};

use super::plan::{IdleTest, Step};
use super::{Scheduler, is_parallel_loop};
use crate::analysis::memory::Memory;
use crate::ir::{Inst, InstKind, Op, Role, Scalar, SerialLoop, Value};

/// The iterations in a block.
const BLOCK: u64 = 16;
/// The iterations that run before the first test.
const FIRST_STRETCH: u64 = 32;
/// Skipping fewer iterations than this does not make up for the branches that are mispredicted. The loop then
/// runs twice as long a stretch before it tests again.
const SHORTEST_SKIP: u64 = 3 * BLOCK;
/// The most instructions in a test. Each block that is not idle runs them twice.
const LONGEST_TEST: usize = 16;

/// What is known of a value in an idle iteration.
#[derive(Clone, Copy, PartialEq)]
enum Known {
    Bool(bool),
    Is(Value),
    /// It is one more than this `u64`.
    Follows(Value),
}

impl<'p> Scheduler<'p, '_> {
    pub(super) fn idle_test(&self, inst: &Inst, serial: &'p SerialLoop) -> Option<IdleTest<'p>> {
        let is_long = self
            .literal(inst.trip_count())
            .is_none_or(|count| (4 * BLOCK..u64::MAX).contains(&count));
        (is_long && !serial.is_fallback && !self.uniformity.is_across()).then_some(())?;
        let insts = &serial.body.insts;
        let (mut invariant, mut each) = (Vec::new(), Vec::new());
        let (mut varying, mut reads_items) = (BTreeSet::from([serial.index]), false);
        for (at, own) in insts.iter().enumerate().take(LONGEST_TEST) {
            let varies = own.args.iter().any(|arg| varying.contains(arg));
            match own.kind {
                InstKind::Op(_) => {}
                InstKind::Load(_) | InstKind::Check(_) if !varies => {}
                InstKind::Load(_) if self.reads_next_item(own, inst, serial) => reads_items = true,
                _ => return None,
            }
            if !varies {
                invariant.push(Step::Let(own));
                continue;
            }
            each.push(Step::Let(own));
            let condition = own.results[0];
            varying.insert(condition);
            if !reads_items || self.function.ty(condition) != Scalar::Bool {
                continue;
            }
            let counters = |idle| {
                Some((
                    idle,
                    self.counters(serial, &insts[at + 1..], (condition, idle))?,
                ))
            };
            if let Some((idle, counters)) = [false, true].into_iter().find_map(counters) {
                let is_read =
                    |counter: &Value| insts[..=at].iter().any(|it| it.args.contains(counter));
                (!counters.iter().any(is_read)).then_some(())?;
                return Some(IdleTest {
                    invariant,
                    each,
                    condition,
                    idle,
                    block: BLOCK,
                    first_stretch: FIRST_STRETCH,
                    shortest_skip: SHORTEST_SKIP,
                    counters,
                });
            }
        }
        None
    }

    /// The indices of the loops that skip blocks, and end at their first iteration that is not idle.
    pub(super) fn searches(&self) -> Vec<Value> {
        let search = |inst: &'p Inst| match &inst.kind {
            InstKind::SerialLoop(serial) => {
                let test = self.idle_test(inst, serial)?;
                self.is_exit(serial, test.condition).then_some(serial.index)
            }
            _ => None,
        };
        self.function
            .body
            .flatten()
            .into_iter()
            .filter_map(search)
            .collect()
    }

    /// Whether the condition alone decides if the loop goes on.
    fn is_exit(&self, serial: &SerialLoop, condition: Value) -> bool {
        match self.definitions[serial.goes_on().index()] {
            Some(Inst {
                kind: InstKind::Op(Op::Not),
                args,
                ..
            }) => args[0] == condition,
            _ => serial.goes_on() == condition,
        }
    }

    fn literal(&self, value: Value) -> Option<u64> {
        match self.definitions[value.index()]?.kind {
            InstKind::Literal(bits) => Some(bits),
            _ => None,
        }
    }

    /// Whether a load in scalar code goes along a row that the loop does not write. It has no bounds check,
    /// so it may run for iterations that the loop never reaches.
    fn reads_next_item(&self, load: &Inst, looped: &Inst, serial: &SerialLoop) -> bool {
        let is_outside = |value: &Value| {
            let defines = |inst: &Inst| inst.results.contains(value);
            !looped.block_params().any(|own| own == *value) && !serial.body.contains(&defines)
        };
        let advances = |index: Value| match self.definitions[index.index()] {
            Some(Inst {
                kind: InstKind::Op(Op::Add | Op::Sub),
                args,
                ..
            }) => args.contains(&serial.index) && args.iter().any(is_outside),
            _ => index == serial.index,
        };
        let mut sites = self.memory.sites.iter();
        let site = sites
            .find(|site| std::ptr::eq(site.inst, load))
            .expect("every access has a site");
        let operand = site.access.operand;
        let is_filled = matches!(
            self.program.signature.operands[operand].role,
            Role::In | Role::InOut
        );
        (site.indices.split_last())
            .is_some_and(|(last, leading)| advances(*last) && leading.iter().all(is_outside))
            && is_filled
            && !Memory::of([looped]).writes(operand)
            && !site.loops().any(is_parallel_loop)
    }

    /// If, given the value of a condition, the `rest` of the body only counts and goes on: the state that counts.
    fn counters(
        &self,
        serial: &SerialLoop,
        rest: &[Inst],
        (condition, holds): (Value, bool),
    ) -> Option<Vec<Value>> {
        let mut known = HashMap::from([(condition, Known::Bool(holds))]);
        let of = |known: &HashMap<_, _>, value: Value| match self.literal(value) {
            Some(bits) if self.function.ty(value) == Scalar::Bool => Known::Bool(bits == 1),
            _ => known.get(&value).copied().unwrap_or(Known::Is(value)),
        };
        for inst in rest {
            let args = Vec::from_iter(inst.args.iter().map(|arg| of(&known, *arg)));
            let results = match (&inst.kind, &args[..]) {
                (InstKind::If(arms), &[Known::Bool(holds)]) => {
                    let arm = &arms[usize::from(!holds)];
                    arm.insts.is_empty().then_some(())?;
                    Vec::from_iter(arm.yields.iter().map(|value| of(&known, *value)))
                }
                (InstKind::Op(Op::Select), &[Known::Bool(holds), a, b]) => {
                    vec![if holds { a } else { b }]
                }
                (InstKind::Op(Op::Not), &[Known::Bool(holds)]) => vec![Known::Bool(!holds)],
                (
                    InstKind::Op(op @ (Op::And | Op::Or)),
                    &[Known::Bool(holds), other] | &[other, Known::Bool(holds)],
                ) => vec![if holds == (*op == Op::And) {
                    other
                } else {
                    Known::Bool(holds)
                }],
                (InstKind::Op(Op::Add), &[Known::Is(value), Known::Is(one)])
                    if self.function.ty(one) == Scalar::U64 && self.literal(one) == Some(1) =>
                {
                    vec![Known::Follows(value)]
                }
                (InstKind::Op(_) | InstKind::Load(_), _) => Vec::new(),
                _ => return None,
            };
            known.extend(inst.results.iter().copied().zip(results));
        }
        let mut counters = Vec::new();
        for (&state, &next) in serial.state.iter().zip(serial.next_state()) {
            match of(&known, next) {
                Known::Is(value) if value == state => {}
                Known::Follows(value) if value == state => counters.push(state),
                // Only an idle iteration lets the loop go on, so such a flag has its value before any block.
                Known::Bool(_) if self.is_exit(serial, condition) => {}
                _ => return None,
            }
        }
        (of(&known, serial.goes_on()) == Known::Bool(true)).then_some(counters)
    }
}
