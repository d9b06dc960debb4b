//! Iterators: each is a count, and a way to compute the item at an index.

use std::rc::Rc;

use syn::visit::Visit;

use super::infer::Class;
use super::loops::Consume;
use super::place::Place;
use super::place::Root;
use super::slot::Slot;
use super::val::{Range, Row, Val};
use super::{Lowerer, Res};
use crate::ir::{InstKind, Op, Scalar, Value};

#[derive(Clone)]
pub(super) struct Iter {
    /// How many items there are before any filter.
    pub(super) count: Value,
    /// Whether items come from, or are computed by indexing, a small array.
    pub(super) touches_array: bool,
    filtered: bool,
    mapped: bool,
    /// For an iterator in a variable, the slot that counts the items already taken.
    cursor: Option<Slot>,
    stage: Stage,
    /// The iterators that this one adapts.
    inputs: Vec<Rc<Iter>>,
}

#[derive(Clone)]
enum Stage {
    /// A row or array, and whether the items are `&mut`.
    Elements(Place, bool),
    Range(Range),
    /// Pieces of a row: their length, and the distance between their starts.
    Pieces(Row, Value, Value),
    Zip,
    Enumerate,
    Rev,
    Take,
    /// The first index, and the step.
    Every(Value, Value),
    Map(Val),
    Filter(Val),
    /// A `&mut` to an iterator: the place of its range or cursor, and what that held at first.
    Borrowed(Place, Val),
}

impl Iter {
    fn source(count: Value, touches_array: bool, stage: Stage) -> Rc<Self> {
        Rc::new(Self {
            count,
            touches_array,
            filtered: false,
            mapped: false,
            cursor: None,
            stage,
            inputs: Vec::new(),
        })
    }

    fn then(self: &Rc<Self>, count: Value, stage: Stage) -> Self {
        Self {
            count,
            stage,
            cursor: None,
            inputs: vec![self.clone()],
            ..**self
        }
    }
}

impl Lowerer {
    /// What `into_iter` gives.
    pub(super) fn iterator(&mut self, value: Val) -> Res<Rc<Iter>> {
        match value {
            Val::Iter(iter) => self.remaining(&iter),
            Val::Range(range) => self.range_items(range),
            Val::Ref(place) => {
                let place = self.followed((*place).clone())?;
                match self.read(&place)? {
                    Val::Iter(_) | Val::Range(_) => self.borrowed_iterator(place),
                    _ => self.elements(place, true),
                }
            }
            Val::Row(row) => self.elements(Place::of(value), self.is_mutable(row.operand)),
            _ => self.elements(Place::of(value), false),
        }
    }

    /// The items that have not been taken yet.
    fn remaining(&mut self, iter: &Rc<Iter>) -> Res<Rc<Iter>> {
        let Some(cursor) = iter.cursor else {
            return Ok(iter.clone());
        };
        let taken = self.read(&Place::at(Root::Slot(cursor)))?;
        let (taken, one) = (self.scalar(taken)?, self.size(1));
        let whole = Rc::new(Iter {
            cursor: None,
            ..(**iter).clone()
        });
        if self.known(taken) == Some(0) {
            return Ok(whole);
        }
        let count = self.op(Op::Sub, &[iter.count, taken]);
        Ok(Rc::new(whole.then(count, Stage::Every(taken, one))))
    }

    /// The remaining items, with a cursor and closures of their own.
    pub(super) fn copied_iterator(&mut self, iter: &Rc<Iter>) -> Res<Rc<Iter>> {
        let remaining = self.remaining(iter)?;
        let zero = Val::Scalar(self.size(0));
        Ok(Rc::new(Iter {
            cursor: Some(self.new_variable(zero)),
            ..self.with_copied_closures(&remaining)?
        }))
    }

    fn with_copied_closures(&mut self, iter: &Iter) -> Res<Iter> {
        let mut copy = iter.clone();
        if let Stage::Map(function) | Stage::Filter(function) = &mut copy.stage {
            *function = self.copied(function.clone())?;
        }
        for input in &mut copy.inputs {
            *input = Rc::new(self.with_copied_closures(input)?);
        }
        Ok(copy)
    }

    /// The items of the iterator or range in this place, which advances as they are taken.
    pub(super) fn borrowed_iterator(&mut self, place: Place) -> Res<Rc<Iter>> {
        let value = self.read(&place)?;
        let items = self.iterator(value.clone())?;
        let state = match value {
            Val::Iter(iter) => iter.cursor.map(|cursor| Place::at(Root::Slot(cursor))),
            _ => place.slot().map(|_| place),
        };
        let Some(state) = state else { return Ok(items) };
        let first = self.read(&state)?;
        Ok(Rc::new(
            items.then(items.count, Stage::Borrowed(state, first)),
        ))
    }

    /// Poisons the iterators that this one borrows, since the adapter `name` does not simply take their
    /// items in order. Only a later use of one is an error.
    fn lose_track(&mut self, iter: &Iter, name: &str) -> Res<()> {
        if let Stage::Borrowed(state, _) = &iter.stage {
            let problem = format!(
                "an iterator cannot be used again in a kernel once `{name}` has borrowed it"
            );
            self.deferred = Some(crate::syntax::error::refuse_at(
                self.span,
                problem,
                "loop over the indices",
            ));
            self.write(state, Val::Poison)?;
        }
        iter.inputs
            .iter()
            .try_for_each(|input| self.lose_track(input, name))
    }

    pub(super) fn elements(&mut self, place: Place, mutable: bool) -> Res<Rc<Iter>> {
        let place = self.followed(place)?;
        let whole = self.read(&place)?;
        let count = self.length(&whole)?;
        let touches_array = matches!(whole, Val::Array(_));
        let source = if mutable && touches_array {
            place
        } else {
            Place::of(whole)
        };
        Ok(Iter::source(
            count,
            touches_array,
            Stage::Elements(source, mutable),
        ))
    }

    fn range_items(&mut self, range: Range) -> Res<Rc<Iter>> {
        let Some(start) = range.start else {
            return self.error("this range has no start", "start it at `0`");
        };
        self.constrain(start, Class::Int)?;
        let count = match (
            range.end,
            self.known(start),
            range.end.and_then(|end| self.known(end)),
        ) {
            (None, ..) => self.size(usize::MAX),
            (_, Some(start), Some(end)) => self.size(
                end.saturating_add(range.inclusive.into())
                    .saturating_sub(start),
            ),
            (Some(end), ..) => {
                let top = self.op(Op::Max, &[start, end]);
                let ends = [top, start].map(|end| self.cast_to(end, Scalar::Usize));
                let count = self.op(Op::Sub, &ends);
                if range.inclusive {
                    let reached = self.op(Op::Le, &[start, end]);
                    let last = self.cast_to(reached, Scalar::Usize);
                    // A count of 2^64 would wrap to zero.
                    let beyond = self.op(Op::Add, &[count, last]);
                    self.op(Op::Max, &[count, beyond])
                } else {
                    count
                }
            }
        };
        Ok(Iter::source(count, false, Stage::Range(range)))
    }

    /// `windows` or `chunks_exact`.
    pub(super) fn pieces(&mut self, row: Row, len: Value, overlapping: bool) -> Rc<Iter> {
        let (zero, one) = (self.size(0), self.size(1));
        let positive = self.op(Op::Lt, &[zero, len]);
        self.check(positive, "the size of a window or chunk must not be zero");
        let (count, step) = if overlapping {
            let spare = self.op(Op::Sub, &[len, one]);
            (self.saturating_sub(row.len, spare), one)
        } else {
            (self.op(Op::Div, &[row.len, len]), len)
        };
        Iter::source(count, false, Stage::Pieces(row, len, step))
    }

    fn saturating_sub(&mut self, a: Value, b: Value) -> Value {
        let larger = self.op(Op::Max, &[a, b]);
        self.op(Op::Sub, &[larger, b])
    }

    pub(super) fn closure_indexes_array(&self, function: &Val) -> bool {
        matches!(function, Val::Closure(closure) if self.indexes_array(&closure.env, |finder| finder.visit_expr(&closure.expr.body)))
    }

    /// Applies the adapter of this name, if it is one.
    pub(super) fn adapt(&mut self, iter: &Rc<Iter>, name: &str, args: &[Val]) -> Res<Option<Val>> {
        let count = iter.count;
        let positional = matches!(name, "zip" | "enumerate" | "take" | "skip" | "step_by");
        if (iter.filtered && positional) || (iter.mapped && matches!(name, "skip" | "step_by")) {
            let earlier = if iter.filtered { "filter" } else { "map" };
            return self.error(
                format!("`{name}` after `{earlier}` is not available in a kernel"),
                &format!("call `{name}` first"),
            );
        }
        if matches!(name, "rev" | "zip" | "skip" | "step_by") {
            self.lose_track(iter, name)?;
        }
        let adapted = match (name, args) {
            ("into_iter" | "copied" | "cloned" | "by_ref", []) => {
                return Ok(Some(Val::Iter(iter.clone())));
            }
            ("enumerate", []) => iter.then(count, Stage::Enumerate),
            ("rev", []) => iter.then(count, Stage::Rev),
            ("map" | "filter", [function]) => Iter {
                touches_array: iter.touches_array || self.closure_indexes_array(function),
                filtered: iter.filtered || name == "filter",
                mapped: iter.mapped || name == "map",
                ..iter.then(
                    count,
                    if name == "map" {
                        Stage::Map
                    } else {
                        Stage::Filter
                    }(function.clone()),
                )
            },
            ("zip", [other]) => {
                let other = self.iterator(other.clone())?;
                if other.filtered {
                    return self.error(
                        "`zip` with a filtered iterator is not available in a kernel",
                        "call `zip` first",
                    );
                }
                let count = self.op(Op::Min, &[count, other.count]);
                Iter {
                    touches_array: iter.touches_array || other.touches_array,
                    mapped: iter.mapped || other.mapped,
                    inputs: vec![iter.clone(), other],
                    ..iter.then(count, Stage::Zip)
                }
            }
            ("take" | "skip" | "step_by", [amount]) => {
                let amount = self.index_value(amount.clone())?;
                let (zero, one) = (self.size(0), self.size(1));
                match name {
                    "take" => iter.then(self.op(Op::Min, &[count, amount]), Stage::Take),
                    "skip" => iter.then(
                        self.saturating_sub(count, amount),
                        Stage::Every(amount, one),
                    ),
                    _ => iter.then(self.steps_in(count, amount), Stage::Every(zero, amount)),
                }
            }
            _ => return Ok(None),
        };
        Ok(Some(Val::Iter(Rc::new(adapted))))
    }

    fn steps_in(&mut self, count: Value, step: Value) -> Value {
        let (zero, one) = (self.size(0), self.size(1));
        let positive = self.op(Op::Lt, &[zero, step]);
        self.check(positive, "the step of `step_by` must not be zero");
        let (whole, left) = (
            self.op(Op::Div, &[count, step]),
            self.op(Op::Rem, &[count, step]),
        );
        let partial = self.op(Op::Min, &[left, one]);
        self.op(Op::Add, &[whole, partial])
    }

    fn assume(&mut self, op: Op, a: Value, b: Value) {
        let holds = self.op(op, &[a, b]);
        self.push(InstKind::Assume, vec![holds], Vec::new());
    }

    /// Hands the item at `index` to `consume`, unless a filter drops it.
    pub(super) fn item(&mut self, iter: &Iter, index: Value, consume: Consume) -> Res<Val> {
        self.item_from(iter, index, false, consume)
    }

    /// As [`Self::item`], where `back` says that items are being taken from the last to the first.
    fn item_from(&mut self, iter: &Iter, index: Value, back: bool, consume: Consume) -> Res<Val> {
        if back && matches!(iter.stage, Stage::Take | Stage::Zip) {
            for input in iter.inputs.iter().filter(|input| input.mapped) {
                self.drop_surplus(input, iter.count, index)?;
            }
        }
        let input = |this: &mut Self, index, consume: Consume| {
            this.item_from(&iter.inputs[0], index, back, consume)
        };
        match &iter.stage {
            Stage::Elements(source, mutable) => {
                let element = self.element(source.clone(), index)?;
                let item = if *mutable {
                    Val::Ref(Rc::new(element))
                } else {
                    self.read(&element)?
                };
                consume(self, item)
            }
            Stage::Range(range) => {
                let item = self.range_item(*range, index);
                consume(self, Val::Scalar(item))
            }
            Stage::Pieces(row, len, step) => {
                let offset = self.op(Op::Mul, &[index, *step]);
                let start = self.op(Op::Add, &[row.start, offset]);
                consume(
                    self,
                    Val::Row(Row {
                        start,
                        len: *len,
                        ..*row
                    }),
                )
            }
            Stage::Zip => input(self, index, &mut |this, left| {
                this.item_from(&iter.inputs[1], index, back, &mut |this, right| {
                    consume(this, Val::tuple(vec![left.clone(), right]))
                })
            }),
            Stage::Enumerate => {
                self.assume(Op::Lt, index, iter.count);
                input(self, index, &mut |this, item| {
                    consume(this, Val::tuple(vec![Val::Scalar(index), item]))
                })
            }
            Stage::Rev => {
                let mirrored = self.mirrored(index, iter.count);
                self.item_from(&iter.inputs[0], mirrored, !back, consume)
            }
            Stage::Take => input(self, index, consume),
            Stage::Every(first, step) => {
                let offset = self.op(Op::Mul, &[index, *step]);
                let index = self.op(Op::Add, &[offset, *first]);
                input(self, index, consume)
            }
            Stage::Map(function) => input(self, index, &mut |this, item| {
                let mapped = this.apply(function, vec![item])?;
                consume(this, mapped)
            }),
            Stage::Filter(predicate) => input(self, index, &mut |this, item| {
                let keep = this.apply_test(predicate, item.clone())?;
                this.branch(
                    keep,
                    &mut |this| consume(this, item.clone()).map(|_| Val::unit()),
                    &mut |_| Ok(Val::unit()),
                )
            }),
            Stage::Borrowed(state, first) => {
                let one = self.size(1);
                let taken = self.op(Op::Add, &[index, one]);
                let advanced = self.advanced(first, taken, iter.count)?;
                self.write(state, advanced)?;
                input(self, index, consume)
            }
        }
    }

    fn mirrored(&mut self, index: Value, count: Value) -> Value {
        let one = self.size(1);
        let last = self.op(Op::Sub, &[count, one]);
        self.op(Op::Sub, &[last, index])
    }

    /// Before `take` or `zip` gives its last item first, std computes and drops the items of `input`
    /// beyond the first `kept`, which runs their closures.
    fn drop_surplus(&mut self, input: &Iter, kept: Value, index: Value) -> Res<()> {
        let (zero, surplus, from_end) = (
            self.size(0),
            self.op(Op::Sub, &[input.count, kept]),
            self.mirrored(index, kept),
        );
        if self.known(surplus) == Some(0)
            || self.known(from_end).is_some_and(|from_end| from_end > 0)
        {
            return Ok(());
        }
        let is_last = self.op(Op::Eq, &[from_end, zero]);
        let count = self.op(Op::Select, &[is_last, surplus, zero]);
        self.repeat(count, &mut |this, dropped| {
            let index = this.mirrored(dropped, input.count);
            this.item_from(input, index, true, &mut |_, _| Ok(Val::unit()))
        })
    }

    /// A cursor or range, once `taken` of its `count` items are gone.
    fn advanced(&mut self, state: &Val, taken: Value, count: Value) -> Res<Val> {
        let start = state.scalars()[0];
        let taken_as_item = self.cast(taken, self.var(start));
        let next = self.op(Op::Add, &[start, taken_as_item]);
        let Val::Range(range) = state else {
            return Ok(Val::Scalar(next));
        };
        let rest = Val::Range(Range {
            start: Some(next),
            ..*range
        });
        if !range.inclusive {
            return Ok(rest);
        }
        // The last item may be the type's greatest, so an exhausted range becomes `1..=0`.
        let [start, end] = [1, 0]
            .map(|bound| Some(self.literal(super::literal::Literal::Int(bound), self.var(next))));
        let exhausted = self.op(Op::Eq, &[taken, count]);
        self.select(
            exhausted,
            &Val::Range(Range {
                start,
                end,
                ..*range
            }),
            &rest,
        )
    }

    fn range_item(&mut self, range: Range, index: Value) -> Value {
        let start = range.start.expect("checked when the iterator was made");
        if let (Some(first), Some(index), true) =
            (self.known(start), self.known(index), range.end.is_some())
        {
            return self.literal(
                super::literal::Literal::Int(first as i128 + index as i128),
                self.var(start),
            );
        }
        let offset = self.cast(index, self.var(start));
        let item = self.op(Op::Add, &[offset, start]);
        if let Some(end) = range.end {
            self.assume(Op::Le, start, item);
            self.assume(if range.inclusive { Op::Le } else { Op::Lt }, item, end);
            return item;
        }
        self.wrapping(item)
    }
}
