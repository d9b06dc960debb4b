//! Computing an iterator's item at an index.

use super::{Iter, IterKind};
use crate::ir::{InstKind, Op, Value};
use crate::lower::control::skip;
use crate::lower::expr::Literal;
use crate::lower::{Consume, Lowerer, Range, Res, SymValue, Ty};

impl Lowerer {
    /// Hands the item at `index` to `consume`, unless a filter drops it.
    pub(crate) fn item(&mut self, iter: &Iter, index: Value, consume: Consume) -> Res<SymValue> {
        self.item_from(iter, index, false, consume)
    }

    /// As [`Self::item`], where `back` says that items are being taken from the last to the first.
    pub(super) fn item_from(
        &mut self,
        iter: &Iter,
        index: Value,
        back: bool,
        consume: Consume,
    ) -> Res<SymValue> {
        if back && matches!(iter.kind, IterKind::Take | IterKind::Zip) {
            for input in iter.inputs.iter().filter(|input| input.is_mapped()) {
                self.drop_surplus(input, iter.count, index)?;
            }
        }
        let input = |this: &mut Self, index, consume: Consume| {
            this.item_from(&iter.inputs[0], index, back, consume)
        };
        let item = match &iter.kind {
            IterKind::Elements(source, mutable) => {
                let element = self.element(source.clone(), index)?;
                if *mutable {
                    element.borrow()
                } else {
                    self.read(&element)?
                }
            }
            IterKind::Range(range) => self.range_item(*range, index).into(),
            IterKind::Pieces(row, size, step) => {
                let offset = self.op(Op::Mul, &[index, *step]);
                SymValue::View(self.subview(row, offset, Some(*size)))
            }
            IterKind::Chunks(row, size, len) => {
                let offset = self.op(Op::Mul, &[index, *size]);
                self.assume(Op::Lt, offset, *len);
                let rest = self.op(Op::Sub, &[*len, offset]);
                let size = self.op(Op::Min, &[*size, rest]);
                SymValue::View(self.subview(row, offset, Some(size)))
            }
            IterKind::Repeated(value) => self.cloned(value.clone())?,
            IterKind::Chain => return self.chained_item(iter, index, back, consume),
            IterKind::Second(start) => {
                let index = self.op(Op::Sub, &[index, *start]);
                self.assume(Op::Lt, index, iter.inputs[0].count);
                return input(self, index, consume);
            }
            IterKind::Zip => {
                return input(self, index, &mut |this, left| {
                    let mut pair = |this: &mut Self, right| {
                        consume(this, SymValue::tuple(vec![left.clone(), right]))
                    };
                    this.item_from(&iter.inputs[1], index, back, &mut pair)
                });
            }
            IterKind::Enumerate => {
                self.assume(Op::Lt, index, iter.count);
                return input(self, index, &mut |this, item| {
                    consume(this, SymValue::tuple(vec![index.into(), item]))
                });
            }
            IterKind::Rev => {
                let mirrored = self.mirrored(index, iter.count);
                return self.item_from(&iter.inputs[0], mirrored, !back, consume);
            }
            IterKind::Take => return input(self, index, consume),
            IterKind::Every(first, step) => {
                let offset = self.op(Op::Mul, &[index, *step]);
                let index = self.op(Op::Add, &[offset, *first]);
                return input(self, index, consume);
            }
            IterKind::Map(function) => {
                return input(self, index, &mut |this, item| {
                    let mapped = this.apply(function, vec![item], &Ty::Infer)?;
                    consume(this, mapped)
                });
            }
            IterKind::Filter(test) => {
                return input(self, index, &mut |this, item| {
                    let keep = this.apply_test(test, item.clone())?;
                    this.branch(
                        keep,
                        &mut |this| consume(this, item.clone()).and(skip(this)),
                        &mut skip,
                    )
                });
            }
            IterKind::Stateful(stateful) => {
                return input(self, index, &mut |this, item| {
                    this.stateful_item(stateful, item, consume)
                });
            }
            IterKind::Flatten { .. } => {
                return input(self, index, &mut |this, inner| {
                    this.inner_items(inner, back, consume)
                });
            }
            IterKind::Concatenated(len) => {
                let [outer, within] = self.split_index(index, *len);
                return input(self, outer, &mut |this, array| {
                    let elements = this.iterator(array)?;
                    this.item(&elements, within, consume)
                });
            }
            IterKind::Borrowed(state, first) => {
                let advanced = self.advanced(first, index, iter.count)?;
                self.write(state, advanced)?;
                return input(self, index, consume);
            }
        };
        consume(self, item)
    }

    /// Tells range analysis a fact that would be hard for it to derive.
    pub(super) fn assume(&mut self, op: Op, a: Value, b: Value) {
        let holds = self.op(op, &[a, b]);
        self.push(InstKind::Assume, vec![holds], Vec::new());
    }

    fn range_item(&mut self, range: Range, index: Value) -> Value {
        let start = range.start.expect("checked when the iterator was made");
        if let (Some(first), Some(index), Some(_)) =
            (self.known(start), self.known(index), range.end)
        {
            return self.literal(Literal::Int(first as i128 + index as i128), self.var(start));
        }
        let offset = self.cast(index, self.var(start));
        let item = self.op(Op::Add, &[offset, start]);
        let Some(end) = range.end else {
            return self.wrapping(item);
        };
        self.assume(Op::Le, start, item);
        self.assume(range.upper_test(), item, end);
        item
    }

    /// `count - 1 - index`.
    pub(super) fn mirrored(&mut self, index: Value, count: Value) -> Value {
        let last = self.op_by(Op::Sub, count, 1);
        self.op(Op::Sub, &[last, index])
    }

    /// Before a reversed `take` or `zip` gives its first item, std computes and drops the items of
    /// `input` beyond the first `kept`, which runs their closures.
    fn drop_surplus(&mut self, input: &Iter, kept: Value, index: Value) -> Res<SymValue> {
        let (surplus, from_end) = (
            self.op(Op::Sub, &[input.count, kept]),
            self.mirrored(index, kept),
        );
        if self.known(surplus) == Some(0) || self.known(from_end) > Some(0) {
            return skip(self);
        }
        let (is_first, zero) = (self.op_by(Op::Eq, from_end, 0), self.size(0));
        let count = self.op(Op::Select, &[is_first, surplus, zero]);
        self.repeat(count, &mut |this, dropped| {
            let index = this.mirrored(dropped, input.count);
            this.item_from(input, index, true, &mut |this, _| skip(this))
        })
    }

    /// A cursor or range of `count` items, once those up to and including `index` are gone.
    fn advanced(&mut self, state: &SymValue, index: Value, count: Value) -> Res<SymValue> {
        let (start, taken) = (state.scalars()[0], self.op_by(Op::Add, index, 1));
        let distance = self.cast(taken, self.var(start));
        let next = self.op(Op::Add, &[start, distance]);
        let SymValue::Range(range) = *state else {
            return Ok(next.into());
        };
        let with = |start, end| {
            SymValue::Range(Range {
                start,
                end,
                ..range
            })
        };
        if !range.inclusive {
            return Ok(with(Some(next), range.end));
        }
        // The last item may be the type's greatest, so an exhausted range becomes `1..=0`.
        let [one, zero] =
            [1, 0].map(|bound| Some(self.literal(Literal::Int(bound), self.var(next))));
        let exhausted = self.op(Op::Eq, &[taken, count]);
        self.select(exhausted, &with(one, zero), &with(Some(next), range.end))
    }
}
