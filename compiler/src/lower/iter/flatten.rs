//! `flatten`, and with it `flat_map` and `filter_map`.

use std::rc::Rc;

use super::{Iter, IterKind};
use crate::ir::{Op, Value};
use crate::lower::control::skip;
use crate::lower::{Consume, Lowerer, Res, SymValue, Ty};

impl Lowerer {
    pub(super) fn flatten(&mut self, outer: &Rc<Iter>) -> Iter {
        let (mut inner, mut of_options) = (None, false);
        self.probe(outer, &mut |this, item| {
            of_options = matches!(this.deref_value(item.clone())?, SymValue::Adt(..));
            if !of_options {
                let items = this.iterator(item.clone())?;
                let is_array = matches!(this.deref_value(item)?, SymValue::Array(_));
                inner = Some((this.unrolled_count(&items, false), is_array));
            }
            skip(this)
        });
        let is_plain = outer.touches_array && !outer.is_mapped() && !outer.is_filtered();
        match inner {
            Some((Some(len), true)) if is_plain && !outer.is_borrowed() => {
                let count = self.op_by(Op::Mul, outer.count, len);
                outer.then(count, IterKind::Concatenated(len))
            }
            _ => {
                let loops = matches!(inner, Some((None, _)));
                outer.then(outer.count, IterKind::Flatten { loops, of_options })
            }
        }
    }

    /// Shows `inspect` an item, in code that is then discarded.
    pub(super) fn probe(&mut self, iter: &Iter, inspect: Consume) {
        self.dry_run(&mut |this| {
            let first = this.size(0);
            this.until_ended(iter, &mut |this| this.item(iter, first, inspect))
        });
    }

    pub(crate) fn item_type(&mut self, iter: &Iter) -> Ty {
        let mut ty = Ty::Infer;
        self.probe(iter, &mut |this, item| {
            let item = this.deref_value(item)?;
            ty = this.type_of(&item);
            skip(this)
        });
        ty
    }

    /// Hands `consume` each item of `inner`, which is an `Option` or anything that `for` takes.
    pub(super) fn inner_items(
        &mut self,
        inner: SymValue,
        back: bool,
        consume: Consume,
    ) -> Res<SymValue> {
        if let SymValue::Adt(_, parts) = self.deref_value(inner.clone())? {
            let place = crate::lower::Place::of(inner.clone());
            let mut content = |this: &mut Self| {
                let option = match &inner {
                    SymValue::Ref(_) => this.method(place.clone(), "as_mut", vec![], &Ty::Infer)?,
                    _ => inner.clone(),
                };
                let option = crate::lower::Place::of(option);
                let content = this.method(option, "unwrap_unchecked", vec![], &Ty::Infer)?;
                consume(this, content).and(skip(this))
            };
            return self.branch(parts[0].scalars()[0], &mut content, &mut skip);
        }
        let items = self.iterator(inner)?;
        match back {
            true => self.for_each(&items.then(items.count, IterKind::Rev), false, consume),
            false => self.for_each(&items, false, consume),
        }
    }

    /// Where an item of arrays of `len` elements lies: the array's index, and the element's.
    pub(super) fn split_index(&mut self, index: Value, len: usize) -> [Value; 2] {
        [Op::Div, Op::Rem].map(|op| self.op_by(op, index, len))
    }
}
