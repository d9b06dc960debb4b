//! Finds the scans that a group's threads can share: serial loops whose state is only ever joined, by an
//! associative operation, with terms that do not depend on it. `prelude/scan.cuh` has the method.
//!
//! To the rest of the schedule such a loop is a vector loop, so it becomes a parallel loop with no reducers.

use std::collections::{BTreeMap, HashSet};

use super::loops::{is_parallel, shares_rows};
use crate::analysis::memory::{Memory, conflicts};
use crate::ir::{
    Addressing, Block, Effect, Inst, InstKind, KernelKind, Op, ParallelLoop, Program, SerialLoop,
    Value,
};

/// The most joins that one iteration may make, counting those in both arms of a branch.
const MAX_JOINS: u32 = 64;

/// By the loop's index.
pub(in crate::cuda) type Scans = BTreeMap<Value, Scan>;

pub(in crate::cuda) struct Scan {
    pub(in crate::cuda) parts: Vec<ScanPart>,
    /// The positions in the body of the instructions that the next state needs. None has a side effect.
    pub(in crate::cuda) terms: Vec<usize>,
}

/// One part of the loop's state.
pub(in crate::cuda) struct ScanPart {
    pub(in crate::cuda) initial: Value,
    pub(in crate::cuda) state: Value,
    pub(in crate::cuda) next: Value,
    pub(in crate::cuda) join: Join,
}

/// The prelude's enum of this name explains the variants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::cuda) enum Join {
    Add,
    Mul,
    Min,
    Max,
    And,
    Or,
    Xor,
    Greater,
    AtLeast,
    Less,
    AtMost,
}

/// Makes the program's scans parallel, unless something else leaves each row to one thread.
pub(super) fn parallelize(program: &mut Program) -> Scans {
    let mut scans = Scans::new();
    if program.signature.kind == KernelKind::Rows {
        Finder::new(program).block(&program.function.body, false, &mut scans);
    }
    if scans.is_empty() {
        return scans;
    }
    let original = program.function.clone();
    program.function.replace_each(&mut |_, insts, mut inst| {
        if let InstKind::SerialLoop(serial) = &mut inst.kind
            && scans.contains_key(&serial.index)
        {
            inst.kind = InstKind::ParallelLoop(Box::new(ParallelLoop {
                index: serial.index,
                reducers: Vec::new(),
                body: std::mem::take(&mut serial.body),
            }));
        }
        insts.push(inst);
    });
    if !shares_rows(program) {
        program.function = original;
        scans.clear();
    }
    scans
}

struct Finder<'p> {
    program: &'p Program,
    literals: Vec<Option<u64>>,
    definitions: Vec<Option<&'p Inst>>,
}

impl<'p> Finder<'p> {
    fn new(program: &'p Program) -> Self {
        Self {
            program,
            literals: program.function.literals(),
            definitions: program.function.definitions(),
        }
    }

    /// `reproducible` says that a loop around the block is [`SerialLoop::reproducible`].
    fn block(&self, block: &Block, mut reproducible: bool, scans: &mut Scans) {
        let around = reproducible;
        for inst in block.insts.iter().filter(|inst| !is_parallel(inst)) {
            if let InstKind::SerialLoop(serial) = &inst.kind {
                reproducible |= serial.reproducible;
                if let Some(scan) = self.scan(inst, serial, reproducible) {
                    scans.insert(serial.index, scan);
                }
            }
            if !(inst.loop_index()).is_some_and(|index| scans.contains_key(&index)) {
                (inst.blocks()).for_each(|inner| self.block(inner, reproducible, scans));
            }
            reproducible = around;
        }
    }

    fn scan(&self, inst: &Inst, serial: &SerialLoop, reproducible: bool) -> Option<Scan> {
        let (body, operands) = (&serial.body, &self.program.signature.operands);
        let memory = Memory::of([inst]);
        let is_local = |operand: usize| operands[operand].addressing == Addressing::Local;
        if serial.is_fallback
            || serial.state.is_empty()
            || self.literals[serial.goes_on().index()] != Some(1)
            || body.contains(&|inst| inst.effect() > Effect::Writes || is_parallel(inst))
            || !memory.sites.iter().any(|site| site.writes())
            || (memory.sites.iter()).any(|site| is_local(site.access.operand))
            || !(serial.is_independent || conflicts(inst, &self.literals).is_empty())
        {
            return None;
        }
        let dependent = dependent_values(serial);
        let part = |at: usize| {
            let (state, next) = (serial.state[at], serial.next_state()[at]);
            let is_float = self.program.function.ty(state).is_float();
            let mut chain = Chain {
                definitions: &self.definitions,
                dependent: &dependent,
                state,
                is_float,
                join: None,
                budget: MAX_JOINS,
            };
            chain.follow(next)?;
            let rounds = is_float && matches!(chain.join?, Join::Add | Join::Mul);
            (!rounds || (self.program.fast_math && !reproducible)).then_some(ScanPart {
                initial: inst.initial_state()[at],
                state,
                next,
                join: chain.join?,
            })
        };
        Some(Scan {
            parts: (0..serial.state.len()).map(part).collect::<Option<_>>()?,
            terms: terms(serial)?,
        })
    }
}

/// The values in the loop that may depend on its state.
fn dependent_values(serial: &SerialLoop) -> HashSet<Value> {
    let mut dependent = HashSet::from_iter(serial.state.iter().copied());
    serial.body.walk(&mut |inst| {
        let mut depends = false;
        inst.uses(&mut |value| depends |= dependent.contains(&value));
        if depends {
            dependent.extend(inst.results.iter().copied().chain(inst.block_params()));
        }
    });
    dependent
}

/// [`Scan::terms`], unless they would need a store that comes before them.
fn terms(serial: &SerialLoop) -> Option<Vec<usize>> {
    let mut needed = HashSet::<Value>::from_iter(serial.next_state().iter().copied());
    let (mut terms, mut read) = (Vec::new(), HashSet::new());
    for (position, inst) in serial.body.insts.iter().enumerate().rev() {
        let is_needed = inst.results.iter().any(|result| needed.contains(result));
        for site in Memory::of([inst]).sites {
            match site.writes() {
                true if is_needed || read.contains(&site.access.operand) => return None,
                false if is_needed => read.extend([site.access.operand]),
                _ => {}
            }
        }
        if is_needed {
            inst.uses(&mut |value| needed.extend([value]));
            terms.insert(0, position);
        }
    }
    Some(terms)
}

/// Follows a value back to one part of the state, through joins of one kind.
struct Chain<'c> {
    definitions: &'c [Option<&'c Inst>],
    dependent: &'c HashSet<Value>,
    state: Value,
    is_float: bool,
    join: Option<Join>,
    budget: u32,
}

impl Chain<'_> {
    fn follow(&mut self, value: Value) -> Option<()> {
        if value == self.state {
            return Some(());
        }
        self.budget = self.budget.checked_sub(1)?;
        let (inst, dependent) = (self.definitions[value.index()]?, self.dependent);
        let is_term = |value: Value| !dependent.contains(&value);
        let (join, earlier) = match (&inst.kind, &inst.args[..]) {
            (InstKind::If(arms), &[condition]) if is_term(condition) => {
                let at = inst.results.iter().position(|&result| result == value)?;
                return arms.iter().try_for_each(|arm| self.follow(arm.yields[at]));
            }
            (InstKind::Op(Op::Select), &[condition, a, b]) if is_term(condition) => {
                return self.follow(a).and_then(|()| self.follow(b));
            }
            (InstKind::Op(Op::Select), &[condition, a, b]) => self.choice(condition, a, b)?,
            (InstKind::Op(Op::Sub), &[earlier, term]) if is_term(term) => (Join::Add, earlier),
            (InstKind::Op(Op::MulAdd), &[a, b, earlier]) if is_term(a) && is_term(b) => {
                (Join::Add, earlier)
            }
            (InstKind::Op(op), &[a, b]) if is_term(a) != is_term(b) => {
                let join = match op {
                    Op::Add => Join::Add,
                    Op::Mul => Join::Mul,
                    Op::Min => Join::Min,
                    Op::Max => Join::Max,
                    Op::And => Join::And,
                    Op::Or => Join::Or,
                    Op::Xor => Join::Xor,
                    _ => return None,
                };
                (join, if is_term(a) { b } else { a })
            }
            _ => return None,
        };
        (*self.join.get_or_insert(join) == join).then(|| self.follow(earlier))?
    }

    /// The join and the earlier value of `if condition { then } else { otherwise }`, where that compares the two.
    fn choice(&self, condition: Value, then: Value, otherwise: Value) -> Option<(Join, Value)> {
        let test = self.definitions[condition.index()]?;
        let InstKind::Op(op @ (Op::Lt | Op::Le)) = test.kind else {
            return None;
        };
        let takes_greater = test.args == [otherwise, then];
        (takes_greater || test.args == [then, otherwise]).then_some(())?;
        let earlier = match [then, otherwise].map(|it| self.dependent.contains(&it)) {
            [false, true] => otherwise,
            // A NaN would become the state, and the next term replace it.
            [true, false] if !self.is_float => then,
            _ => return None,
        };
        let join = match (self.is_float, takes_greater, op) {
            (false, true, _) => Join::Max,
            (false, false, _) => Join::Min,
            (true, true, Op::Lt) => Join::Greater,
            (true, true, _) => Join::AtLeast,
            (true, false, Op::Lt) => Join::Less,
            (true, false, _) => Join::AtMost,
        };
        Some((join, earlier))
    }
}
