//! The consumers that start from the first item: `reduce`, `min_by` and their kin.
//!
//! Each is a plain loop here. The pass `vectorize_selections` finds those that may have lanes.

use super::Iter;
use crate::ir::Op;
use crate::lower::{Consume, FALSE, Lowerer, Res, SymValue, Ty};

/// Gives the next state from the state and an item.
type Step<'a> = &'a dyn Fn(&mut Lowerer, SymValue, SymValue) -> Res<SymValue>;

impl Lowerer {
    /// Runs the consumer of this name, if it is one of these.
    pub(super) fn select_item(
        &mut self,
        iter: &Iter,
        name: &str,
        args: &[SymValue],
        unroll: bool,
    ) -> Res<Option<SymValue>> {
        // Of equal items, `min` keeps the first and `max` the last.
        let choose = |this: &mut Self, greater, best: &SymValue, item: &SymValue| match name
            .starts_with("min")
        {
            true => this.select(greater, item, best),
            false => this.select(greater, best, item),
        };
        let itself = &mut |this: &mut Self, item| this.materialize(item);
        Ok(Some(match (name, args) {
            ("reduce", [step]) => {
                self.reduce_items(iter, unroll, itself, &|this, state, item| {
                    let ty = this.type_of(&state);
                    this.apply(step, vec![state, item], &ty)
                })?
            }
            ("min" | "max", []) | ("min_by" | "max_by", [_]) => {
                self.reduce_items(iter, unroll, itself, &|this, best, item| {
                    let greater = this.compare_by(args.first(), &best, &item)?.greater;
                    choose(this, greater, &best, &item)
                })?
            }
            ("min_by_key" | "max_by_key", [key]) => {
                let keyed = &mut |this: &mut Self, item: SymValue| {
                    let key = this.apply(key, vec![item.clone()], &Ty::Infer)?;
                    Ok(SymValue::tuple(vec![
                        this.materialize(key)?,
                        this.materialize(item)?,
                    ]))
                };
                let best = self.reduce_items(iter, unroll, keyed, &|this, best, item| {
                    let greater = this
                        .compare(&part(&best, 0), &part(&item, 0), false)?
                        .greater;
                    choose(this, greater, &best, &item)
                })?;
                best.with_parts(vec![part(&best, 0), part(&part(&best, 1), 1)])
            }
            ("last", []) => self.reduce_items(iter, unroll, itself, &|_, _, item| Ok(item))?,
            _ => return Ok(None),
        }))
    }

    /// Folds the items after the first into the first, once each is prepared. Gives an `Option`.
    fn reduce_items(
        &mut self,
        iter: &Iter,
        unroll: bool,
        prepare: Consume,
        step: Step,
    ) -> Res<SymValue> {
        let state = self.slots.add(SymValue::option(FALSE, SymValue::Unset));
        // `follows` says that an item certainly came before.
        let mut take = |this: &mut Self, item, follows: bool| {
            let (item, so_far) = (prepare(this, item)?, this.slots[state].clone());
            let (any, best) = (part(&so_far, 0).scalars()[0], part(&so_far, 1));
            let mut fold = |this: &mut Self| step(this, best.clone(), item.clone());
            let next = match follows {
                _ if best.is_unset() => item.clone(),
                true => fold(this)?,
                false => this.branch(any, &mut fold, &mut |_| Ok(item.clone()))?,
            };
            let any = if follows { any } else { this.boolean(true) };
            let next = SymValue::option(any, this.materialize(next)?);
            this.set_slot(state, next)
        };
        if iter.is_filtered() || iter.may_end_early() || self.unrolled_count(iter, unroll).is_some()
        {
            self.for_each(iter, unroll, &mut |this, item| take(this, item, false))?;
            return Ok(self.slots.take(state));
        }
        // With the first item peeled off, the loop carries no flag, and may be a plain reduction.
        let zero = self.size(0);
        let any = self.op(Op::Lt, &[zero, iter.count]);
        let mut all = |this: &mut Self| {
            this.item(iter, zero, &mut |this, item| take(this, item, false))?;
            let others = this.op_by(Op::Sub, iter.count, 1);
            this.repeat(others, &mut |this, index| {
                let index = this.op_by(Op::Add, index, 1);
                this.item(iter, index, &mut |this, item| take(this, item, true))
            })
        };
        self.branch(any, &mut all, &mut crate::lower::control::skip)?;
        Ok(self.slots.take(state))
    }
}

/// A part of an aggregate, which is unset if the aggregate is.
fn part(value: &SymValue, at: usize) -> SymValue {
    value
        .parts()
        .map_or(SymValue::Unset, |parts| parts[at].clone())
}
