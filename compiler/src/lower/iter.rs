//! Iterators: each is a count, and a way to compute the item at an index.

use std::rc::Rc;

use syn::visit::Visit;

use super::infer::Class;
use super::loops::Consume;
use super::place::Place;
use super::val::{Range, Row, Val};
use super::{Lowerer, Res};
use crate::ir::{Kind, Op, Scalar, Value};

pub(super) struct Iter {
    /// How many items there are before any filter.
    pub(super) count: Value,
    /// Whether items come from, or are computed by indexing, a small array.
    pub(super) touches_array: bool,
    filtered: bool,
    mapped: bool,
    stage: Stage,
}

enum Stage {
    /// A row or array, and whether the items are `&mut`.
    Elements(Place, bool),
    Range(Range),
    /// Pieces of a row: their length, and the distance between their starts.
    Pieces(Row, Value, Value),
    Zip(Rc<Iter>, Rc<Iter>),
    Enumerate(Rc<Iter>),
    Rev(Rc<Iter>),
    /// The first index, and the step.
    Every(Rc<Iter>, Value, Value),
    Map(Rc<Iter>, Val),
    Filter(Rc<Iter>, Val),
}

impl Iter {
    fn source(count: Value, touches_array: bool, stage: Stage) -> Rc<Self> {
        Rc::new(Self {
            count,
            touches_array,
            filtered: false,
            mapped: false,
            stage,
        })
    }

    fn then(&self, count: Value, stage: Stage) -> Self {
        Self {
            count,
            stage,
            ..*self
        }
    }
}

impl Lowerer {
    /// What `into_iter` gives.
    pub(super) fn iterator(&mut self, value: Val) -> Res<Rc<Iter>> {
        match value {
            Val::Iter(iter) => Ok(iter),
            Val::Range(range) => self.range_items(range),
            Val::Ref(place) => self.elements((*place).clone(), true),
            Val::Row(row) => self.elements(Place::of(value), self.is_mutable(row.operand)),
            _ => self.elements(Place::of(value), false),
        }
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
        let (inner, count) = (iter.clone(), iter.count);
        let positional = matches!(name, "zip" | "enumerate" | "take" | "skip" | "step_by");
        if (iter.filtered && positional) || (iter.mapped && matches!(name, "skip" | "step_by")) {
            let earlier = if iter.filtered { "filter" } else { "map" };
            return self.error(
                format!("`{name}` after `{earlier}` is not available in a kernel"),
                &format!("call `{name}` first"),
            );
        }
        let adapted = match (name, args) {
            ("into_iter" | "copied" | "cloned", []) => return Ok(Some(Val::Iter(inner))),
            ("enumerate", []) => iter.then(count, Stage::Enumerate(inner)),
            ("rev", []) => iter.then(count, Stage::Rev(inner)),
            ("map" | "filter", [function]) => {
                let touches_array = iter.touches_array || self.closure_indexes_array(function);
                let (filtered, mapped) = (
                    iter.filtered || name == "filter",
                    iter.mapped || name == "map",
                );
                let stage = if name == "map" {
                    Stage::Map
                } else {
                    Stage::Filter
                };
                Iter {
                    count,
                    touches_array,
                    filtered,
                    mapped,
                    stage: stage(inner, function.clone()),
                }
            }
            ("zip", [other]) => {
                let other = self.iterator(other.clone())?;
                if other.filtered {
                    return self.error(
                        "`zip` with a filtered iterator is not available in a kernel",
                        "call `zip` first",
                    );
                }
                let count = self.op(Op::Min, &[count, other.count]);
                let (touches_array, mapped) = (
                    iter.touches_array || other.touches_array,
                    iter.mapped || other.mapped,
                );
                Iter {
                    count,
                    touches_array,
                    filtered: false,
                    mapped,
                    stage: Stage::Zip(inner, other),
                }
            }
            ("take" | "skip" | "step_by", [amount]) => {
                let amount = self.index_value(amount.clone())?;
                let (zero, one) = (self.size(0), self.size(1));
                let (count, first, step) = match name {
                    "take" => (self.op(Op::Min, &[count, amount]), zero, one),
                    "skip" => (self.saturating_sub(count, amount), amount, one),
                    _ => (self.steps_in(count, amount), zero, amount),
                };
                iter.then(count, Stage::Every(inner, first, step))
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
        self.push(Kind::Assume, vec![holds], Vec::new());
    }

    /// Hands the item at `index` to `consume`, unless a filter drops it.
    pub(super) fn item(&mut self, iter: &Iter, index: Value, consume: Consume) -> Res<Val> {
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
            Stage::Zip(left, right) => self.item(left, index, &mut |this, left| {
                this.item(right, index, &mut |this, right| {
                    consume(this, Val::tuple(vec![left.clone(), right]))
                })
            }),
            Stage::Enumerate(inner) => {
                self.assume(Op::Lt, index, inner.count);
                self.item(inner, index, &mut |this, item| {
                    consume(this, Val::tuple(vec![Val::Scalar(index), item]))
                })
            }
            Stage::Rev(inner) => {
                let one = self.size(1);
                let last = self.op(Op::Sub, &[inner.count, one]);
                let mirrored = self.op(Op::Sub, &[last, index]);
                self.item(inner, mirrored, consume)
            }
            Stage::Every(inner, first, step) => {
                let offset = self.op(Op::Mul, &[index, *step]);
                let index = self.op(Op::Add, &[offset, *first]);
                self.item(inner, index, consume)
            }
            Stage::Map(inner, function) => self.item(inner, index, &mut |this, item| {
                let mapped = this.apply(function, vec![item])?;
                consume(this, mapped)
            }),
            Stage::Filter(inner, predicate) => self.item(inner, index, &mut |this, item| {
                let keep = this.apply_test(predicate, item.clone())?;
                this.branch(
                    keep,
                    &mut |this| consume(this, item.clone()).map(|_| Val::unit()),
                    &mut |_| Ok(Val::unit()),
                )
            }),
        }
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
        }
        item
    }
}
