//! `if`, `if let` and `match`.

use syn::{Arm, BinOp, Expr, ExprIf, ExprMatch, Pat};

use super::flow::Lower;
use super::place::Place;
use super::val::Val;
use super::{Lowerer, Res, Stop};
use crate::ir::{Op, Scalar, Value};
use crate::syntax::shape::Shape;

/// The parts of a condition. Only one that binds variables is split at `&&`.
fn conditions<'a>(condition: &'a Expr, parts: &mut Vec<&'a Expr>) {
    let mut spine = vec![];
    let mut first = condition;
    while let Expr::Binary(both) = first
        && matches!(both.op, BinOp::And(_))
    {
        spine.push(&*both.right);
        first = &both.left;
    }
    spine.push(first);
    if spine.iter().any(|part| matches!(part, Expr::Let(_))) {
        parts.extend(spine.into_iter().rev());
    } else {
        parts.push(condition);
    }
}

impl Lowerer {
    /// Branches on the condition of an `if`, a `while` or a match guard.
    pub(super) fn test(&mut self, condition: &Expr, then: Lower, otherwise: Lower) -> Res<Val> {
        let mut parts = Vec::new();
        conditions(condition, &mut parts);
        let outer = self.env.clone();
        self.scoped(|this| {
            this.test_each(&parts, then, &mut |this| {
                this.within(&outer, |this| otherwise(this))
            })
        })
    }

    fn test_each(&mut self, parts: &[&Expr], then: Lower, otherwise: Lower) -> Res<Val> {
        let Some((first, rest)) = parts.split_first() else {
            return then(self);
        };
        let span = self.span;
        let holds = match first {
            Expr::Let(test) => {
                let subject = self.place(&test.expr)?;
                self.refutable_pattern(&test.pat, subject)?
            }
            _ => Some(self.condition(first)?),
        };
        self.span = span;
        let Some(holds) = holds else {
            return self.test_each(rest, then, otherwise);
        };
        let otherwise = std::cell::RefCell::new(otherwise);
        self.branch(
            holds,
            &mut |this| this.test_each(rest, then, &mut |this| otherwise.borrow_mut()(this)),
            &mut |this| otherwise.borrow_mut()(this),
        )
    }

    pub(super) fn if_expr(&mut self, choice: &ExprIf) -> Res<Val> {
        self.span = choice.if_token.span;
        let expected = self.expected.take();
        let mut then = |this: &mut Self| {
            this.expected = expected.clone();
            this.block(&choice.then_branch, None)
        };
        let mut otherwise = |this: &mut Self| match &choice.else_branch {
            Some((_, otherwise)) => this.expecting(expected.clone(), otherwise),
            None => Ok(Val::unit()),
        };
        self.deeper(|this| this.test(&choice.cond, &mut then, &mut otherwise))
    }

    pub(super) fn match_expr(&mut self, choice: &ExprMatch) -> Res<Val> {
        let expected = self.expected.take();
        let subject = self.place(&choice.expr)?;
        // Each arm is tried in turn, so that a long `match` does not nest.
        let (open, result) = (self.boolean(true), self.new_slot(Val::Unset));
        let open = self.new_slot(Val::Scalar(open));
        for (position, arm) in choice.arms.iter().enumerate() {
            let last = position + 1 == choice.arms.len();
            self.region(&mut |this| {
                this.guard();
                this.span = choice.match_token.span;
                this.scoped(|this| {
                    this.try_arm(arm, subject.clone(), last, [open, result], &expected)
                })
            })?;
        }
        self.slots[open] = Val::Unset;
        match std::mem::replace(&mut self.slots[result], Val::Unset) {
            Val::Unset => Err(Stop::Diverged),
            value => {
                self.guard();
                Ok(value)
            }
        }
    }

    fn ways_to_match(&mut self, or_cases: &[Vec<Value>]) -> Value {
        let (zero, one) = (self.size(0), self.size(1));
        or_cases.iter().fold(one, |ways, cases| {
            let matching = cases.iter().fold(zero, |count, case| {
                let case = self.cast_to(*case, Scalar::Usize);
                self.op(Op::Add, &[count, case])
            });
            // An or-pattern inside a case that failed matches nothing.
            let matching = self.op(Op::Max, &[matching, one]);
            self.op(Op::Mul, &[ways, matching])
        })
    }

    /// rustc has checked that the arms are exhaustive, so the last one needs no test.
    fn try_arm(
        &mut self,
        arm: &Arm,
        subject: Place,
        last: bool,
        [open, result]: [usize; 2],
        expected: &Option<Shape>,
    ) -> Res<Val> {
        let (pattern, guard) = match &arm.pat {
            Pat::Guard(guarded) => (&*guarded.pat, Some(&*guarded.guard)),
            pattern => (pattern, None),
        };
        let mut tried = self.scalar(self.slots[open].clone())?;
        self.or_cases.clear();
        if let Some(matches) = self.refutable_pattern(pattern, subject)?.filter(|_| !last) {
            tried = self.op(Op::And, &[tried, matches]);
        }
        let or_cases = std::mem::take(&mut self.or_cases);
        let mut take = |this: &mut Self| {
            this.slots[open] = Val::Scalar(this.no);
            let value = this.expecting(expected.clone(), &arm.body)?;
            this.set_slot(result, value).map(|()| Val::unit())
        };
        let skip = |_: &mut Self| Ok(Val::unit());
        self.span = arm.fat_arrow_token.spans[0];
        self.branch(
            tried,
            &mut |this| match guard {
                // A guard runs once for each way in which the pattern matches, until it holds.
                Some(guard)
                    if !or_cases.is_empty()
                        && this
                            .dry_run(&mut |this| this.test(guard, &mut { skip }, &mut { skip }))
                            .is_some_and(|(_, has_effect)| has_effect) =>
                {
                    let ways = this.ways_to_match(&or_cases);
                    let mut take_and_leave = |this: &mut Self| {
                        take(this)?;
                        this.jump(Val::unit(), |jump| {
                            matches!(jump, super::flow::Jump::Block(None))
                        })
                    };
                    this.catch(super::flow::Jump::Block(None), &mut |this| {
                        this.repeat(ways, &mut |this, _| {
                            this.test(guard, &mut take_and_leave, &mut { skip })
                        })
                        .map(|()| Val::unit())
                    })
                }
                Some(guard) => this.test(guard, &mut take, &mut { skip }),
                None => take(this),
            },
            &mut { skip },
        )
    }
}
