//! `if`, `if let` and `match`.

use std::cell::RefCell;

use syn::{Arm, BinOp, Expr, ExprIf, ExprMatch, Pat};

use super::{Jump, skip};
use crate::ir::{Op, Scalar, Value};
use crate::lower::{FALSE, Lower, Lowerer, Place, Res, Slot, SymValue, Ty};

/// The operands of a chain of `&&`, if one is a `let`. Any other condition stays whole.
fn let_chain(condition: &Expr) -> Vec<&Expr> {
    let (mut first, mut parts) = (condition, Vec::new());
    while let Expr::Binary(both) = first
        && matches!(both.op, BinOp::And(_))
    {
        parts.push(&*both.right);
        first = &both.left;
    }
    parts.push(first);
    parts.reverse();
    let binds = parts.iter().any(|part| matches!(part, Expr::Let(_)));
    if binds { parts } else { vec![condition] }
}

impl Lowerer {
    /// Branches on the condition of an `if`, a `while` or a match guard.
    pub(crate) fn test(
        &mut self,
        condition: &Expr,
        then: Lower,
        otherwise: Lower,
    ) -> Res<SymValue> {
        let outer = self.env.clone();
        let mut otherwise = |this: &mut Self| this.within(&outer, |this| otherwise(this));
        self.scoped(|this| this.test_each(&let_chain(condition), then, &mut otherwise))
    }

    fn test_each(&mut self, parts: &[&Expr], then: Lower, otherwise: Lower) -> Res<SymValue> {
        let [first, rest @ ..] = parts else {
            return then(self);
        };
        let span = self.span;
        let holds = match first {
            Expr::Let(test) => {
                let subject = self.place(&test.expr)?;
                self.pattern(&test.pat, subject, true)?
            }
            _ => Some(self.condition(first)?),
        };
        self.span = span;
        let Some(holds) = holds else {
            return self.test_each(rest, then, otherwise);
        };
        let shared = RefCell::new(otherwise);
        let otherwise = |this: &mut Self| shared.borrow_mut()(this);
        let mut then = |this: &mut Self| this.test_each(rest, then, &mut { otherwise });
        self.branch(holds, &mut then, &mut { otherwise })
    }

    pub(crate) fn if_expr(&mut self, choice: &ExprIf, expected: &Ty) -> Res<SymValue> {
        self.blame(choice.if_token.span);
        let else_branch = choice.else_branch.as_ref().map(|(_, branch)| &**branch);
        let mut then = |this: &mut Self| this.block(&choice.then_branch, expected);
        let mut otherwise = |this: &mut Self| this.optional_expr(else_branch, expected);
        self.deeper(|this| this.test(&choice.cond, &mut then, &mut otherwise))
    }

    /// The arms become a sequence of `If`s, each on no earlier arm having been taken, so that a long
    /// `match` does not nest.
    pub(crate) fn match_expr(&mut self, choice: &ExprMatch, expected: &Ty) -> Res<SymValue> {
        let subject = self.place(&choice.expr)?;
        let (yes, result) = (self.boolean(true), self.slots.add(SymValue::Unset));
        let undecided = self.slots.add(yes);
        for (position, arm) in choice.arms.iter().enumerate() {
            let is_last = position + 1 == choice.arms.len();
            let mut take = |this: &mut Self| {
                this.slots[undecided] = FALSE.into();
                let value = this.expr_as(&arm.body, expected)?;
                this.set_slot(result, value)
            };
            self.region(&mut |this| {
                this.guard();
                this.blame(choice.match_token.span);
                this.scoped(|this| {
                    this.try_arm(arm, subject.clone(), is_last, undecided, &mut take)
                })
            })?;
        }
        let [_, value] = [undecided, result].map(|slot| self.slots.take(slot));
        self.continue_with(value)
    }

    /// rustc has checked that the arms are exhaustive, so the last one needs no test.
    fn try_arm(
        &mut self,
        arm: &Arm,
        subject: Place,
        is_last: bool,
        undecided: Slot,
        take: Lower,
    ) -> Res<SymValue> {
        let (pattern, guard) = match &arm.pat {
            Pat::Guard(guarded) => (&*guarded.pat, Some(&*guarded.guard)),
            pattern => (pattern, None),
        };
        self.or_cases.clear();
        let matches = self.pattern(pattern, subject, true)?.filter(|_| !is_last);
        let or_cases = std::mem::take(&mut self.or_cases);
        let open = self.slots[undecided].scalars()[0];
        let tried = matches.map_or(open, |matches| self.op(Op::And, &[open, matches]));
        self.blame(arm.fat_arrow_token.spans[0]);
        let Some(guard) = guard else {
            return self.branch(tried, take, &mut skip);
        };
        let mut guarded = |this: &mut Self| this.test(guard, take, &mut skip);
        let mut guard_alone = |this: &mut Self| this.test(guard, &mut skip, &mut skip);
        if or_cases.is_empty() || !matches!(self.dry_run(&mut guard_alone), Some((_, true))) {
            return self.branch(tried, &mut guarded, &mut skip);
        }
        // A guard runs once for each way in which the pattern matches, which shows in its side effects.
        let ways = self.ways_to_match(tried, &or_cases);
        let mut take_and_leave = |this: &mut Self| {
            take(this).and_then(|unit| this.jump(unit, |jump| matches!(jump, Jump::Block(None))))
        };
        self.catch(Jump::Block(None), &mut |this| {
            this.repeat(ways, &mut |this, _| {
                this.test(guard, &mut take_and_leave, &mut skip)
            })
        })
    }

    fn ways_to_match(&mut self, matches: Value, or_cases: &[Vec<Value>]) -> Value {
        let mut ways = self.cast_to(matches, Scalar::Usize);
        for cases in or_cases {
            let mut matching = self.size(0);
            for case in cases {
                let case = self.cast_to(*case, Scalar::Usize);
                matching = self.op(Op::Add, &[matching, case]);
            }
            // An or-pattern inside a case that failed matches nothing.
            matching = self.op_by(Op::Max, matching, 1);
            ways = self.op(Op::Mul, &[ways, matching]);
        }
        ways
    }
}
