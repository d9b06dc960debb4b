//! Runs one iteration of a loop symbolically, for one way in which its keys compare.

use rustc_hash::FxHashMap;

use super::{Loop, Outcome, Term, uses_any};
use crate::ir::{Block, Inst, InstKind, Op, Value};

/// How the item's key compares with the state's.
#[derive(Clone, Copy, PartialEq)]
enum Relation {
    Less,
    Equal,
    Greater,
    Unordered,
}

impl Loop<'_> {
    /// What an iteration does for each [`Relation`], given the filters' bits and the flag.
    pub(super) fn outcomes(&mut self, filters: usize, flag: bool) -> Option<[Outcome; 4]> {
        let mut outcome = |relation| {
            let bits = (self.filters.iter().enumerate())
                .map(|(at, filter)| (*filter, Term::Bits((filters >> at & 1) as u64)));
            let mut terms = FxHashMap::from_iter(bits);
            terms.extend(self.flag.map(|part| (part, Term::Bits(flag.into()))));
            if !self.run(&self.serial.body, relation, &mut terms)? {
                return Some(Outcome::Fails);
            }
            let of = |values: &[Value]| {
                Vec::from_iter(values.iter().map(|value| self.term(*value, &terms)))
            };
            let next = of(self.serial.next_state());
            if next == of(&self.serial.state) {
                return Some(Outcome::Keeps);
            }
            let is_new = |(term, part): (&Term, &Value)| match term {
                _ if Some(*part) == self.flag => *term == Term::Bits(1),
                Term::Is(value) => !self.dependent.contains(value),
                Term::Bits(_) => true,
            };
            let takes = next.iter().zip(&self.serial.state).all(is_new);
            (takes && *self.taken.get_or_insert_with(|| next.clone()) == next)
                .then_some(Outcome::Takes)
        };
        let ordered = [
            outcome(Relation::Less)?,
            outcome(Relation::Equal)?,
            outcome(Relation::Greater)?,
        ];
        let is_float = |this: &Self| this.function.ty(this.keys[1]).is_float();
        let unordered = outcome(Relation::Unordered);
        let unordered = if is_float(self) {
            unordered?
        } else {
            ordered[1]
        };
        Some([ordered[0], ordered[1], ordered[2], unordered])
    }

    fn term(&self, value: Value, terms: &FxHashMap<Value, Term>) -> Term {
        let literal = self.literals[value.index()].map(Term::Bits);
        literal
            .or(terms.get(&value).copied())
            .unwrap_or(Term::Is(value))
    }

    /// Runs a block symbolically, and says whether its checks pass. `None` if that takes more to know.
    fn run(
        &mut self,
        block: &Block,
        relation: Relation,
        terms: &mut FxHashMap<Value, Term>,
    ) -> Option<bool> {
        for inst in &block.insts {
            let is_nested = !std::ptr::eq(block, &self.serial.body);
            if !uses_any(inst, &self.dependent) {
                // A check under a branch on the state does not run for every item.
                if is_nested && inst.contains(&|inst| matches!(inst.kind, InstKind::Check(_))) {
                    return None;
                }
                continue;
            }
            let args = Vec::from_iter(inst.args.iter().map(|arg| self.term(*arg, terms)));
            let results = match (&inst.kind, &args[..]) {
                (InstKind::If(arms), [Term::Bits(holds)]) => {
                    let arm = &arms[usize::from(*holds == 0)];
                    if !self.run(arm, relation, terms)? {
                        return Some(false);
                    }
                    Vec::from_iter(arm.yields.iter().map(|value| self.term(*value, terms)))
                }
                (InstKind::If(_), _) => return None,
                (InstKind::Check(_), [Term::Bits(0)]) => return Some(false),
                (InstKind::Check(_), [Term::Is(holds)]) => {
                    let bound = self.bound(*holds).filter(|_| !is_nested)?;
                    if !self.bounds.contains(&bound) {
                        self.bounds.push(bound);
                    }
                    continue;
                }
                (InstKind::Op(Op::Select), [Term::Bits(holds), a, b]) => {
                    vec![if *holds == 1 { *a } else { *b }]
                }
                (InstKind::Op(op), _) => {
                    Vec::from_iter(self.bits(*op, inst, &args, relation).map(Term::Bits))
                }
                _ => continue,
            };
            terms.extend(inst.results.iter().copied().zip(results));
        }
        Some(true)
    }

    /// The result of an operation on known bits, or of a comparison of the keys.
    fn bits(&self, op: Op, inst: &Inst, args: &[Term], relation: Relation) -> Option<u64> {
        let [of_state, of_item] = self.keys.map(Term::Is);
        let below = match args {
            _ if args == [of_item, of_state] => Relation::Less,
            _ if args == [of_state, of_item] => Relation::Greater,
            _ => {
                let bits = |term: &Term| match term {
                    Term::Bits(bits) => Some(*bits),
                    Term::Is(_) => None,
                };
                let bits: Vec<_> = args.iter().map(bits).collect::<Option<_>>()?;
                let [from, to] =
                    [inst.args[0], inst.results[0]].map(|value| self.function.ty(value));
                return (self.evaluate)(op, &bits, from, to);
            }
        };
        let holds = match op {
            Op::Lt => relation == below,
            Op::Le => relation == below || relation == Relation::Equal,
            Op::Eq => relation == Relation::Equal,
            Op::Ne => relation != Relation::Equal,
            _ => return None,
        };
        Some(holds.into())
    }

    /// The part of the state and the bound, if the condition is a bounds check of an index in the state.
    fn bound(&self, holds: Value) -> Option<(usize, Value)> {
        let test = self.definitions.get(&holds)?;
        let (InstKind::Op(Op::Lt), &[index, bound]) = (&test.kind, &test.args[..]) else {
            return None;
        };
        let part = self.serial.state.iter().position(|part| *part == index)?;
        let varies = self.definitions.contains_key(&bound)
            || self.dependent.contains(&bound)
            || bound == self.serial.index;
        // With a flag or a filter, the first check need not be the one that the winner's iteration makes.
        (!varies && self.flag.is_none() && self.filters.is_empty()).then_some((part, bound))
    }
}
