//! `chain`, whose index runs through the first iterator and then through the second.

use std::rc::Rc;

use super::{Iter, IterKind};
use crate::ir::{Op, Value};
use crate::lower::control::skip;
use crate::lower::{Consume, Lowerer, Res, SymValue};

impl Lowerer {
    pub(super) fn chain(&mut self, first: &Rc<Iter>, second: Rc<Iter>) -> Res<Iter> {
        if let Some(ending) = first.endings().next() {
            let what = format!("`chain` after `{}`", ending.adapter.name());
            return self.unavailable(what, "write it as two `for` loops");
        }
        // Each side's items take their own way to the consumer, so only this tells a literal its type.
        let (a, b) = (self.item_type(first), self.item_type(&second));
        self.unify_types(&a, &b)?;
        let count = self.saturating_add(first.count, second.count);
        let mut both = first.then(count, IterKind::Chain);
        both.touches_array &= second.touches_array;
        both.inputs.push(second);
        Ok(both)
    }

    /// An endless iterator has the greatest count, so a sum of counts must saturate.
    pub(super) fn saturating_add(&mut self, a: Value, b: Value) -> Value {
        let most = self.size(usize::MAX);
        let room = self.op(Op::Sub, &[most, a]);
        let added = self.op(Op::Min, &[b, room]);
        self.op(Op::Add, &[a, added])
    }

    pub(super) fn chained_item(
        &mut self,
        both: &Iter,
        index: Value,
        back: bool,
        consume: Consume,
    ) -> Res<SymValue> {
        let (split, consume) = (both.inputs[0].count, std::cell::RefCell::new(consume));
        let side = |this: &mut Self, side: usize| {
            let index = match side {
                0 => index,
                _ => this.op(Op::Sub, &[index, split]),
            };
            this.assume(Op::Lt, index, both.inputs[side].count);
            this.item_from(&both.inputs[side], index, back, *consume.borrow_mut())
                .and(skip(this))
        };
        if let (Some(index), Some(split)) = (self.known(index), self.known(split)) {
            return side(self, usize::from(index >= split));
        }
        let is_first = self.op(Op::Lt, &[index, split]);
        self.branch(is_first, &mut |this| side(this, 0), &mut |this| {
            side(this, 1)
        })
    }
}
