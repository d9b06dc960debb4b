//! Iterators. Each is a count and a way to compute the item at an index, so that whatever consumes
//! one is a counted loop. This file builds them, [`items`] computes their items, and [`consume`] loops.

mod chain;
mod consume;
mod flatten;
mod items;
mod segments;
mod select;
mod stateful;

use std::rc::Rc;

use syn::visit::Visit;

use self::stateful::{Adapter, Stateful};
use super::{Lowerer, Place, Range, Res, Root, Slot, SymValue, Ty, TyConstraint, View};
use crate::ir::{FailureKind, Op, Scalar, Value};

#[derive(Clone)]
pub(super) struct Iter {
    /// How many items there are before any filter.
    pub(super) count: Value,
    /// Whether items come from, or are computed by indexing, a small array.
    pub(super) touches_array: bool,
    /// For an iterator in a variable, the slot that counts the items already taken.
    cursor: Option<Slot>,
    kind: IterKind,
    /// The iterators that this one adapts.
    inputs: Vec<Rc<Iter>>,
}

#[derive(Clone)]
enum IterKind {
    /// A row or array, and whether the items are `&mut`.
    Elements(Place, bool),
    Range(Range),
    /// Windows or chunks of a row: their length, and the distance between their starts.
    Pieces(View, Value, Value),
    /// Chunks of a row, of which the last may be short: their length, and the row's.
    Chunks(View, Value, Value),
    /// Clones of one value.
    Repeated(SymValue),
    Chain,
    /// A `chain` whose index is known to be in its second iterator, which starts at this one.
    Second(Value),
    Zip,
    Enumerate,
    Rev,
    Take,
    /// `skip` or `step_by`: the first index, and the step.
    Every(Value, Value),
    Map(SymValue),
    Filter(SymValue),
    Stateful(Stateful),
    /// `flatten`, where each index gives any number of items. `loops` says that those take a loop.
    Flatten {
        loops: bool,
        /// Whether each index is known to give at most one.
        of_options: bool,
    },
    /// `flatten` of small arrays of this length, where each index gives one item.
    Concatenated(usize),
    /// A `&mut` to an iterator: the place of its range or cursor, and what that held at first.
    Borrowed(Place, SymValue),
}

impl Iter {
    fn source(count: Value, touches_array: bool, kind: IterKind) -> Rc<Self> {
        let (cursor, inputs) = (None, Vec::new());
        Rc::new(Self {
            count,
            touches_array,
            cursor,
            kind,
            inputs,
        })
    }

    fn then(self: &Rc<Self>, count: Value, kind: IterKind) -> Self {
        let (cursor, inputs) = (None, vec![self.clone()]);
        Self {
            count,
            cursor,
            kind,
            inputs,
            ..**self
        }
    }

    /// Whether this iterator, or any that it adapts, passes the test.
    fn has(&self, test: fn(&IterKind) -> bool) -> bool {
        test(&self.kind) || self.inputs.iter().any(|input| input.has(test))
    }

    fn is_mapped(&self) -> bool {
        self.has(|kind| matches!(kind, IterKind::Map(_) | IterKind::Stateful(_)))
    }

    fn is_borrowed(&self) -> bool {
        self.has(|kind| matches!(kind, IterKind::Borrowed(..)))
    }

    fn is_flattened(&self) -> bool {
        self.has(|kind| matches!(kind, IterKind::Flatten { .. }))
    }

    /// Whether an index may give other than one item.
    fn is_filtered(&self) -> bool {
        self.has(|kind| match kind {
            IterKind::Stateful(it) => it.adapter == Adapter::SkipWhile,
            _ => matches!(kind, IterKind::Flatten { .. } | IterKind::Filter(_)),
        })
    }
}

impl Lowerer {
    /// What `into_iter` gives.
    pub(super) fn iterator(&mut self, value: SymValue) -> Res<Rc<Iter>> {
        match &value {
            SymValue::Iter(iter) => self.remaining(iter),
            SymValue::Range(range) => self.range_items(*range),
            SymValue::Ref(place) => match self.autoderef((**place).clone())? {
                (place, SymValue::Iter(_) | SymValue::Range(_)) => self.borrowed_iterator(place),
                (place, _) => self.elements(place, true),
            },
            SymValue::View(view) => self.elements(Place::of(value.clone()), self.is_mutable(view)),
            _ => self.elements(Place::of(value), false),
        }
    }

    pub(super) fn elements(&mut self, place: Place, mutable: bool) -> Res<Rc<Iter>> {
        let whole = self.read(&place)?;
        let (count, is_array) = (self.length(&whole)?, matches!(whole, SymValue::Array(_)));
        let place = if mutable && is_array {
            place
        } else {
            Place::of(whole)
        };
        Ok(Iter::source(
            count,
            is_array,
            IterKind::Elements(place, mutable),
        ))
    }

    fn range_items(&mut self, range: Range) -> Res<Rc<Iter>> {
        let Some(start) = range.start else {
            return self.error("this range has no start", "start it at `0`");
        };
        self.constrain(start, TyConstraint::Int)?;
        let count = match range
            .end
            .map(|end| (end, self.known(start), self.known(end)))
        {
            None => self.size(usize::MAX),
            Some((_, Some(start), Some(end))) => self.size(
                end.saturating_add(range.inclusive.into())
                    .saturating_sub(start),
            ),
            Some((end, ..)) => {
                let top = self.op(Op::Max, &[start, end]);
                let ends = [top, start].map(|end| self.cast_to(end, Scalar::Usize));
                let mut count = self.op(Op::Sub, &ends);
                if range.inclusive {
                    let reached = self.op(Op::Le, &[start, end]);
                    let last = self.cast_to(reached, Scalar::Usize);
                    // A count of 2^64 would wrap to zero.
                    let with_last = self.op(Op::Add, &[count, last]);
                    count = self.op(Op::Max, &[count, with_last]);
                }
                count
            }
        };
        Ok(Iter::source(count, false, IterKind::Range(range)))
    }

    /// `windows(size)` if they overlap, and otherwise `chunks_exact(size)`, of a row of length `len`.
    pub(super) fn pieces(
        &mut self,
        row: &View,
        len: Value,
        size: Value,
        overlap: bool,
    ) -> Rc<Iter> {
        self.check_positive(size, "the size of a window or chunk must not be zero");
        let (count, step) = if overlap {
            let spare = self.op_by(Op::Sub, size, 1);
            (self.saturating_sub(len, spare), self.size(1))
        } else {
            (self.op(Op::Div, &[len, size]), size)
        };
        Iter::source(count, false, IterKind::Pieces(row.clone(), size, step))
    }

    /// `chunks(size)` of a row of length `len`.
    pub(super) fn chunks(&mut self, row: &View, len: Value, size: Value) -> Rc<Iter> {
        self.check_positive(size, "the size of a window or chunk must not be zero");
        let count = self.div_ceil(len, size);
        Iter::source(count, false, IterKind::Chunks(row.clone(), size, len))
    }

    /// `std::iter::repeat(value)`.
    pub(super) fn repeated(&mut self, value: SymValue) -> Rc<Iter> {
        Iter::source(self.size(usize::MAX), false, IterKind::Repeated(value))
    }

    fn div_ceil(&mut self, a: Value, b: Value) -> Value {
        let [whole, left] = [Op::Div, Op::Rem].map(|op| self.op(op, &[a, b]));
        let partial = self.op_by(Op::Min, left, 1);
        self.op(Op::Add, &[whole, partial])
    }

    fn check_positive(&mut self, amount: Value, cause: &str) {
        let zero = self.size(0);
        let positive = self.op(Op::Lt, &[zero, amount]);
        self.check(FailureKind::Other, positive, cause);
    }

    fn saturating_sub(&mut self, a: Value, b: Value) -> Value {
        let larger = self.op(Op::Max, &[a, b]);
        self.op(Op::Sub, &[larger, b])
    }

    fn closure_indexes_array(&self, function: &SymValue) -> bool {
        let SymValue::Closure(closure) = function else {
            return false;
        };
        self.indexes_array(&closure.env, |finder| finder.visit_expr(&closure.expr.body))
    }

    /// Applies the adapter or consumer of this name, if there is one.
    pub(super) fn iterator_method(
        &mut self,
        iter: &Rc<Iter>,
        name: &str,
        args: &[SymValue],
        turbofish: &Ty,
    ) -> Res<Option<SymValue>> {
        self.check_order(iter, name)?;
        if matches!(name, "rev" | "skip" | "step_by") {
            self.poison_borrowed(iter, &format!("`{name}`"))?;
        }
        let mut adapted = match (name, args) {
            ("into_iter" | "copied" | "cloned" | "by_ref", []) => (**iter).clone(),
            ("enumerate", []) => iter.then(iter.count, IterKind::Enumerate),
            ("rev", []) => iter.then(iter.count, IterKind::Rev),
            ("map", [function]) => iter.then(iter.count, IterKind::Map(function.clone())),
            ("filter", [test]) => iter.then(iter.count, IterKind::Filter(test.clone())),
            ("flatten", []) => self.flatten(iter),
            ("flat_map" | "filter_map", [function]) => {
                let mut mapped = iter.then(iter.count, IterKind::Map(function.clone()));
                mapped.touches_array |= self.closure_indexes_array(function);
                self.flatten(&Rc::new(mapped))
            }
            ("chain", [other]) => self
                .iterator(other.clone())
                .and_then(|other| self.chain(iter, other))?,
            ("zip", [other]) => self
                .iterator(other.clone())
                .and_then(|other| self.zip(iter, other))?,
            ("take" | "skip" | "step_by", [amount]) => {
                let amount = self.scalar_of(amount, Scalar::Usize)?;
                match name {
                    "take" => iter.then(self.op(Op::Min, &[iter.count, amount]), IterKind::Take),
                    "skip" => self.skip(iter, amount),
                    _ => self.step_by(iter, amount),
                }
            }
            _ => match self.stateful_adapter(name, args)? {
                Some(kind) => iter.then(iter.count, kind),
                None => return self.consume(iter, name, args, turbofish),
            },
        };
        adapted.touches_array |= args.iter().any(|arg| self.closure_indexes_array(arg));
        Ok(Some(SymValue::Iter(Rc::new(adapted))))
    }

    /// After a filter an item's index is not its position, and skipping must run the closures before it.
    fn check_order(&self, iter: &Iter, name: &str) -> Res<()> {
        let skips = matches!(name, "skip" | "step_by" | "nth");
        let needs_position = skips || matches!(name, "zip" | "enumerate" | "take");
        let mut stateful = iter.stateful().into_iter().map(|each| each.adapter);
        let first = match name {
            "nth" => "write it as a `for` loop".to_owned(),
            _ => format!("call `{name}` first"),
        };
        let (earlier, help) = match stateful.find(|each| skips || *each == Adapter::SkipWhile) {
            _ if !needs_position => return Ok(()),
            Some(adapter) => (adapter.name(), "write it as a `for` loop"),
            None if iter.is_flattened() => ("flatten", "write it as two `for` loops"),
            None if iter.is_filtered() => ("filter", &*first),
            None if skips && iter.is_mapped() => ("map", &*first),
            None => return Ok(()),
        };
        self.unavailable(format!("`{name}` after `{earlier}`"), help)
    }

    pub(super) fn zip(&mut self, left: &Rc<Iter>, right: Rc<Iter>) -> Res<Iter> {
        if left.is_filtered() || right.is_filtered() {
            return self.unavailable("`zip` with a filtered iterator", "call `zip` first");
        }
        self.poison_borrowed(left, "`zip`")?;
        let count = match self.flattened.is_same_count(left.count, right.count) {
            true => left.count,
            false => self.op(Op::Min, &[left.count, right.count]),
        };
        let mut pairs = left.then(count, IterKind::Zip);
        pairs.touches_array |= right.touches_array;
        pairs.inputs.push(right);
        Ok(pairs)
    }

    fn skip(&mut self, iter: &Rc<Iter>, amount: Value) -> Iter {
        let count = self.saturating_sub(iter.count, amount);
        iter.then(count, IterKind::Every(amount, self.size(1)))
    }

    fn step_by(&mut self, iter: &Rc<Iter>, step: Value) -> Iter {
        self.check_positive(step, "the step of `step_by` must not be zero");
        let count = self.div_ceil(iter.count, step);
        iter.then(count, IterKind::Every(self.size(0), step))
    }

    /// The items that have not been taken yet.
    fn remaining(&mut self, iter: &Rc<Iter>) -> Res<Rc<Iter>> {
        let Some(cursor) = iter.cursor else {
            return Ok(iter.clone());
        };
        let taken = self.scalar(Place::at(Root::Slot(cursor)).borrow())?;
        let mut whole = iter.clone();
        Rc::make_mut(&mut whole).cursor = None;
        Ok(if self.known(taken) == Some(0) {
            whole
        } else {
            Rc::new(self.skip(&whole, taken))
        })
    }

    /// The remaining items, with a cursor and closures of their own.
    pub(super) fn copied_iterator(&mut self, iter: &Rc<Iter>) -> Res<Rc<Iter>> {
        let (mut copy, zero) = (self.remaining(iter)?, self.size(0));
        self.copy_closures(&mut copy)?;
        Rc::make_mut(&mut copy).cursor = Some(self.slots.add(zero));
        Ok(copy)
    }

    fn copy_closures(&mut self, iter: &mut Rc<Iter>) -> Res<()> {
        let iter = Rc::make_mut(iter);
        match &mut iter.kind {
            IterKind::Map(function) | IterKind::Filter(function) => {
                *function = self.copied(function.clone())?;
            }
            IterKind::Stateful(Stateful {
                state, function, ..
            }) => {
                let value = self.slots.get(*state).cloned().unwrap_or(SymValue::Poison);
                let value = self.copied(value)?;
                (*state, *function) = (self.slots.add(value), self.copied(function.clone())?);
            }
            _ => {}
        }
        iter.inputs
            .iter_mut()
            .try_for_each(|input| self.copy_closures(input))
    }

    /// The items of the iterator or range in this place, which advances as they are taken.
    pub(super) fn borrowed_iterator(&mut self, place: Place) -> Res<Rc<Iter>> {
        let value = self.read(&place)?;
        let items = self.iterator(value.clone())?;
        let state = match value {
            SymValue::Iter(iter) => iter.cursor.map(|cursor| Place::at(Root::Slot(cursor))),
            _ => place.slot().map(|_| place),
        };
        let Some(state) = state else { return Ok(items) };
        let first = self.read(&state)?;
        let borrowed = items.then(items.count, IterKind::Borrowed(state, first));
        // A cursor cannot stop partway through an inner iterator.
        if items.is_flattened() {
            self.poison_borrowed(&borrowed, "a search through `flatten`")?;
        }
        // Nor does it tell that `take_while` gives no more.
        if items
            .stateful()
            .iter()
            .any(|each| each.adapter == Adapter::TakeWhile)
        {
            self.poison_borrowed(&borrowed, "a search through `take_while`")?;
        }
        Ok(Rc::new(borrowed))
    }

    /// Poisons the iterators that this one borrows, since `name` does not simply take their
    /// items in order. Only a later use of one is an error.
    fn poison_borrowed(&mut self, iter: &Iter, name: &str) -> Res<()> {
        if let IterKind::Borrowed(state, _) = &iter.kind {
            let problem =
                format!("an iterator cannot be used again in a kernel once {name} has borrowed it");
            self.deferred = Some(crate::syntax::error::refuse_at(
                self.blamed(),
                problem,
                "loop over the indices",
            ));
            self.write(state, SymValue::Poison)?;
        }
        iter.inputs
            .iter()
            .try_for_each(|input| self.poison_borrowed(input, name))
    }
}
