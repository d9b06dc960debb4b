//! The methods of rows and small arrays.

use std::rc::Rc;

use super::place::Place;
use super::val::{Range, Val};
use super::{Lowerer, Res};
use crate::ir::{Op, Value};

impl Lowerer {
    pub(super) fn sequence_method(
        &mut self,
        place: Place,
        sequence: &Val,
        name: &str,
        args: &[Val],
    ) -> Res<Option<Val>> {
        let len = self.length(sequence)?;
        let (zero, one) = (self.size(0), self.size(1));
        Ok(Some(match (name, args, sequence) {
            ("len", [], _) => Val::Scalar(len),
            ("is_empty", [], _) => Val::Scalar(self.op(Op::Eq, &[len, zero])),
            ("as_slice", [], _) => sequence.clone(),
            ("iter" | "iter_mut", [], _) => Val::Iter(self.elements(place, name == "iter_mut")?),
            ("into_iter", [], Val::Row(_)) => Val::Iter(self.iterator(sequence.clone())?),
            ("into_iter", [], _) => Val::Iter(self.elements(place, false)?),
            ("map", [function], Val::Array(_) | Val::Table(_)) => {
                let Val::Array(elements) = self.plain(sequence.clone())? else {
                    return Ok(None);
                };
                let mut mapped = Vec::new();
                for element in elements.iter() {
                    let value = self.apply(function, vec![element.clone()])?;
                    mapped.push(self.settle(value)?);
                }
                self.array(mapped, proc_macro2::Ident::new("map", self.span))?
            }
            ("get", [index], _) if !matches!(index, Val::Range(_)) => {
                let index = self.index_value(index.clone())?;
                self.get(&place, index, len)?
            }
            ("first", [], _) => self.get(&place, zero, len)?,
            ("last", [], _) => {
                let last = self.op(Op::Sub, &[len, one]);
                self.get(&place, last, len)?
            }
            ("split_at" | "split_at_mut", [middle], _)
                if name == "split_at" || matches!(sequence, Val::Row(_)) =>
            {
                let middle = Some(self.index_value(middle.clone())?);
                let head = self.slice(
                    sequence.clone(),
                    Range {
                        start: None,
                        end: middle,
                        inclusive: false,
                    },
                )?;
                let tail = self.slice(
                    sequence.clone(),
                    Range {
                        start: middle,
                        end: None,
                        inclusive: false,
                    },
                )?;
                Val::tuple(vec![head, tail])
            }
            ("windows" | "chunks_exact" | "chunks_exact_mut", [size], Val::Row(row)) => {
                let size = self.index_value(size.clone())?;
                Val::Iter(self.pieces(*row, size, name == "windows"))
            }
            ("partition_point", [test], _) => self.partition_point(sequence.clone(), test)?,
            ("swap", [a, b], _) => {
                let mut ends = Vec::new();
                for index in [a, b] {
                    let index = self.index_value(index.clone())?;
                    self.check_index(index, len);
                    let element = self.element(place.clone(), index)?;
                    ends.push((self.read(&element)?, element));
                }
                self.write(&ends[0].1, ends[1].0.clone())?;
                self.write(&ends[1].1, ends[0].0.clone())
                    .map(|()| Val::unit())?
            }
            ("fill", [value], _) => self.assign_each(place, &mut |_, _| Ok(value.clone()))?,
            ("copy_from_slice", [source], _) => {
                let source = self.plain(source.clone())?;
                let source_len = self.length(&source)?;
                let equal = self.op(Op::Eq, &[len, source_len]);
                self.check(equal, "`copy_from_slice` needs equal lengths");
                self.assign_each(place, &mut |this, index| {
                    let element = this.element(Place::of(source.clone()), index)?;
                    this.read(&element)
                })?
            }
            _ => return Ok(None),
        }))
    }

    fn get(&mut self, sequence: &Place, index: Value, len: Value) -> Res<Val> {
        let inside = self.op(Op::Lt, &[index, len]);
        let mut found = |this: &mut Self| {
            let element = this.element(sequence.clone(), index)?;
            Ok(Val::Option(inside, Rc::new(this.read(&element)?)))
        };
        self.branch(inside, &mut found, &mut |_| {
            Ok(Val::Option(inside, Rc::new(Val::Unset)))
        })
    }

    fn assign_each(
        &mut self,
        place: Place,
        value: &mut dyn FnMut(&mut Self, Value) -> Res<Val>,
    ) -> Res<Val> {
        let elements = self.elements(place, true)?;
        let Some(Val::Iter(numbered)) = self.adapt(&elements, "enumerate", &[])? else {
            unreachable!("any source can be enumerated");
        };
        self.for_each(&numbered, false, &mut |this, item| match &item {
            Val::Tuple(pair) => {
                let (Val::Scalar(index), Val::Ref(element)) = (&pair[0], &pair[1]) else {
                    unreachable!("the items are numbered references");
                };
                let value = value(this, *index)?;
                this.write(element, value).map(|()| Val::unit())
            }
            _ => unreachable!("the items are pairs"),
        })?;
        Ok(Val::unit())
    }
}
