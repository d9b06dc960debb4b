//! The methods that run an iterator.

use std::cell::RefCell;
use std::mem::replace;
use std::rc::Rc;

use super::{Iter, IterKind};
use crate::ir::{InstKind, Op, Reducer, Scalar, Value};
use crate::lower::control::{Jump, skip};
use crate::lower::expr::Literal;
use crate::lower::{FALSE, Lower, Lowerer, Place, Res, SymValue, Ty, TyConstraint};

/// An unrolled sum adds its terms in blocks of this many, which keeps its rounding error small.
const BLOCK: usize = 64;

const USE_FOLD: &str = "use `fold`, as in `.fold(f32::NEG_INFINITY, f32::max)`";

/// Gives the next state of a fold, from the state and an item.
type Fold<'a> = &'a mut dyn FnMut(&mut Lowerer, SymValue, SymValue) -> Res<SymValue>;

fn pair(scalars: [Value; 2]) -> SymValue {
    SymValue::tuple(scalars.map(SymValue::from).into())
}

impl Lowerer {
    /// Runs the consumer of this name, if there is one.
    pub(super) fn consume(
        &mut self,
        iter: &Iter,
        name: &str,
        args: &[SymValue],
        turbofish: &Ty,
    ) -> Res<Option<SymValue>> {
        let unroll = args.iter().any(|arg| self.closure_indexes_array(arg));
        Ok(Some(match (name, args) {
            ("sum", []) => self
                .reduce(iter, Reducer::Add)
                .and_then(|sum| self.ascribe(sum, turbofish))?,
            ("product", []) => self
                .reduce(iter, Reducer::Mul)
                .and_then(|all| self.ascribe(all, turbofish))?,
            ("count", []) => {
                let zero = self.size(0).into();
                self.fold(iter, false, zero, &mut |this, count, _| {
                    Ok(this.op_by(Op::Add, count.scalars()[0], 1).into())
                })?
            }
            ("min" | "max", []) if self.gives_numbers(iter) => self.extreme(iter, name)?,
            ("len", []) => iter.count.into(),
            ("fold", [first, step]) => {
                self.fold(iter, unroll, first.clone(), &mut |this, state, item| {
                    let ty = this.type_of(&state);
                    this.apply(step, vec![state, item], &ty)
                })?
            }
            ("for_each", [action]) => self.for_each(iter, unroll, &mut |this, item| {
                this.apply(action, vec![item], &Ty::Infer)
            })?,
            ("any" | "all" | "position", [test]) => {
                match self.search(iter, unroll, test, name == "all")? {
                    [found, before] if name == "position" => SymValue::option(found, before),
                    [found, _] => self.negated_if(name == "all", found).into(),
                }
            }
            ("find", [test]) => self.find(iter, unroll, Some(test))?,
            ("collect", [])
                if iter.has(|kind| {
                    matches!(
                        kind,
                        IterKind::Flatten {
                            of_options: false,
                            ..
                        }
                    )
                }) =>
            {
                return self.unavailable(
                    "`collect` after `flatten`",
                    "fill a `vec![value; len]` in two `for` loops",
                );
            }
            ("collect", []) => self
                .collect_to_vec(&Rc::new(iter.clone()))
                .and_then(|all| self.ascribe(all, turbofish))?,
            ("next", []) => self.next(iter)?,
            _ => return self.select_item(iter, name, args, unroll),
        }))
    }

    /// The searches that are an adapter and then a simpler search, on the iterator in `place`.
    pub(crate) fn derived_search(
        &mut self,
        place: Place,
        name: &str,
        args: &[SymValue],
    ) -> Res<Option<SymValue>> {
        let ([argument], iter) = (args, self.borrowed_iterator(place)?) else {
            return Ok(None);
        };
        self.check_order(&iter, name)?;
        let mut call = |iter: &Rc<Iter>, name, args: &[SymValue]| {
            self.iterator_method(iter, name, args, &Ty::Infer)
        };
        let (adapted, search, args) = match name {
            "nth" => (call(&iter, "skip", args)?, "next", &[][..]),
            "find_map" => (call(&iter, "filter_map", args)?, "next", &[][..]),
            "rfind" => (call(&iter, "rev", &[])?, "find", args),
            _ => (call(&iter, "rev", &[])?, "position", args),
        };
        let Some(SymValue::Iter(adapted)) = adapted else {
            return self.unexpected("a closure", argument);
        };
        let found = call(&adapted, search, args)?;
        if name != "find_map" {
            self.poison_borrowed(&iter, &format!("`{name}`"))?;
        }
        Ok(
            match (name, found.as_ref().map(SymValue::scalars).as_deref()) {
                ("rposition", Some(&[any, from_end])) => {
                    Some(SymValue::option(any, self.mirrored(from_end, iter.count)))
                }
                _ => found,
            },
        )
    }

    /// Hands `consume` each item with its position, and gives the number of items.
    pub(crate) fn for_each_at(
        &mut self,
        iter: &Rc<Iter>,
        consume: &mut dyn FnMut(&mut Self, Value, SymValue) -> Res<SymValue>,
    ) -> Res<Value> {
        if !iter.is_filtered() && !iter.may_end_early() {
            // With no counter, the iterations stay independent.
            self.for_each(
                &iter.then(iter.count, IterKind::Enumerate),
                false,
                &mut |this, pair| {
                    let parts = pair.parts().expect("`enumerate` gives pairs");
                    consume(this, parts[0].scalars()[0], parts[1].clone())
                },
            )?;
            return Ok(iter.count);
        }
        let zero = self.size(0).into();
        let count = self.fold(iter, false, zero, &mut |this, position, item| {
            let position = position.scalars()[0];
            consume(this, position, item)?;
            Ok(this.op_by(Op::Add, position, 1).into())
        })?;
        Ok(count.scalars()[0])
    }

    fn gives_numbers(&mut self, iter: &Iter) -> bool {
        let mut is_aggregate = false;
        self.probe(iter, &mut |this, item| {
            is_aggregate = this.deref_value(item)?.parts().is_some();
            Ok(SymValue::unit())
        });
        !is_aggregate
    }

    /// The first item. Where that is at the first index, it takes no loop.
    fn next(&mut self, iter: &Iter) -> Res<SymValue> {
        if iter.is_filtered() || iter.may_end_early() {
            return self.find(iter, false, None);
        }
        let zero = self.size(0);
        let (any, mut first) = (self.op(Op::Lt, &[zero, iter.count]), SymValue::Unset);
        if self.known(iter.count) > Some(0) && !iter.has(|kind| matches!(kind, IterKind::Chain)) {
            self.item(iter, zero, &mut |this, item| {
                first = item;
                skip(this)
            })?;
            return Ok(SymValue::option(any, first));
        }
        let found = self.slots.add(SymValue::option(any, first));
        let mut keep = |this: &mut Self, item| {
            let item = this.materialize(item)?;
            this.set_slot(found, SymValue::option(any, item))
        };
        self.branch(any, &mut |this| this.item(iter, zero, &mut keep), &mut skip)?;
        Ok(self.slots.take(found))
    }

    /// The first item that passes the test, if there is one.
    fn find(&mut self, iter: &Iter, unroll: bool, test: Option<&SymValue>) -> Res<SymValue> {
        let found = self.slots.add(SymValue::option(FALSE, SymValue::Unset));
        let mut step = |this: &mut Self, item: SymValue| {
            let holds = match test {
                Some(test) => this.apply_test(test, item.clone())?,
                None => this.boolean(true),
            };
            let item = this.materialize(item)?;
            this.set_slot(found, SymValue::option(holds, item))?;
            this.branch(holds, &mut Self::leave_loop, &mut |_| Ok(SymValue::unit()))
        };
        self.catch(Jump::Break(None), &mut |this| {
            this.for_each(iter, unroll, &mut step)
        })?;
        Ok(self.slots.take(found))
    }

    fn fold(&mut self, iter: &Iter, unroll: bool, first: SymValue, step: Fold) -> Res<SymValue> {
        let first = self.materialize(first)?;
        let state = self.slots.add(first);
        self.for_each(iter, unroll, &mut |this, item| {
            let next = step(this, this.slots[state].clone(), item)?;
            this.set_slot(state, next)
        })?;
        Ok(self.slots.take(state))
    }

    /// The least or the greatest of some integers, if there are any.
    fn extreme(&mut self, iter: &Iter, name: &str) -> Res<SymValue> {
        let var = self.types.fresh(TyConstraint::Int);
        let worst = Literal::Associated(if name == "min" { "MAX" } else { "MIN" });
        let (worst, zero) = (self.literal(worst, var), self.size(0));
        let found = self.fold(
            iter,
            false,
            pair([zero, worst]),
            &mut |this, state, item| {
                let (state, item) = (state.scalars(), this.scalar(item)?);
                if this.known_type(item).is_some_and(Scalar::is_float) {
                    return this.error(format!("floats have no `{name}` of an iterator"), USE_FOLD);
                }
                let count = this.op_by(Op::Add, state[0], 1).into();
                Ok(SymValue::tuple(vec![
                    count,
                    this.operation_named(name, &[state[1], item])?,
                ]))
            },
        )?;
        let found = found.scalars();
        Ok(SymValue::option(
            self.op(Op::Lt, &[zero, found[0]]),
            found[1],
        ))
    }

    /// Whether some item passes the test, or with `negate` fails it, and how many items come before it.
    fn search(
        &mut self,
        iter: &Iter,
        unroll: bool,
        test: &SymValue,
        negate: bool,
    ) -> Res<[Value; 2]> {
        let zero = self.size(0);
        let (found, before) = (self.slots.add(FALSE), self.slots.add(zero));
        let mut step = |this: &mut Self, item| {
            let holds = this.apply_test(test, item)?;
            let hit = this.negated_if(negate, holds);
            this.slots[found] = hit.into();
            this.branch(hit, &mut Self::leave_loop, &mut |this| {
                let count = this.op_by(Op::Add, this.slots[before].scalars()[0], 1);
                this.set_slot(before, count.into())
            })
        };
        self.catch(Jump::Break(None), &mut |this| {
            this.for_each(iter, unroll, &mut step)
        })?;
        Ok([found, before].map(|slot| self.slots.take(slot).scalars()[0]))
    }

    /// `sum` or `product`, in an order of the compiler's choosing unless the items may end early. Narrow floats are totalled in `f32`.
    ///
    /// Only the loop's body shows whether an item is one number or a struct of two, as a `Complex` is.
    /// So there are always two totals, and the second may stay at the identity, which is dead code.
    fn reduce(&mut self, iter: &Iter, reducer: Reducer) -> Res<SymValue> {
        let var = self.types.fresh(TyConstraint::Number);
        self.types.mark_computed(var);
        // A float sum starts at -0.
        let mut identity = self.literal(Literal::Int((reducer == Reducer::Mul).into()), var);
        if reducer == Reducer::Add {
            identity = self.op(Op::Neg, &[identity]);
        }
        let empty = pair([identity; 2]);
        let totals = self.slots.add(empty.clone());
        let combine = |this: &mut Self, kind: &InstKind, totals: &SymValue, terms: &SymValue| {
            let (totals, terms) = (totals.scalars(), terms.scalars());
            pair([0, 1].map(|at| this.emit(kind.clone(), &[totals[at], terms[at]], var)))
        };
        // After `flatten`, one index gives several terms.
        let inner_kind =
            match iter.has(|kind| matches!(kind, IterKind::Flatten { loops: true, .. })) {
                true => InstKind::ReassocOp(reducer),
                false => InstKind::Op(reducer.op()),
            };
        let first_item = RefCell::new(None);
        let add = |this: &mut Self, iter: &Iter, index: Value, kind: &InstKind| {
            let terms = this.slots.add(empty.clone());
            this.item(iter, index, &mut |this, item| {
                let (item, scalars) = this.terms(item, reducer, identity)?;
                first_item.replace(Some(item));
                let mut next = pair(scalars);
                if iter.is_flattened() {
                    next = combine(this, &inner_kind, &this.slots[terms].clone(), &next);
                }
                this.set_slot(terms, next)
            })?;
            let (so_far, terms) = (this.slots.take(totals), this.slots.take(terms));
            this.slots[totals] = combine(this, kind, &so_far, &terms);
            Ok(SymValue::unit())
        };
        let (in_order, mut all) = (InstKind::Op(reducer.op()), empty.clone());
        if iter.may_end_early() {
            self.for_each(iter, false, &mut |this, item| {
                let (item, scalars) = this.terms(item, reducer, identity)?;
                first_item.replace(Some(item));
                let next = combine(this, &in_order, &this.slots[totals].clone(), &pair(scalars));
                this.set_slot(totals, next)
            })?;
            all = self.slots.take(totals);
        } else if let Some(count) = self.unrolled_count(iter, false) {
            for position in 0..count {
                let index = self.size(position);
                add(self, iter, index, &in_order)?;
                if (position + 1) % BLOCK == 0 || position + 1 == count {
                    let block = replace(&mut self.slots[totals], empty.clone());
                    all = combine(self, &in_order, &all, &block);
                }
            }
        } else {
            let any_order = InstKind::ReassocOp(reducer);
            // Each inner loop of a nest has totals of its own, so that every level is summed pairwise.
            let subtotal = |this: &mut Self, inner: Lower| {
                let so_far = replace(&mut this.slots[totals], empty.clone());
                inner(this)?;
                let terms = this.slots.take(totals);
                this.slots[totals] = combine(this, &any_order, &so_far, &terms);
                Ok(SymValue::unit())
            };
            for segment in self.segments(iter) {
                let mut add = |this: &mut Self, index| add(this, &segment, index, &any_order);
                match self.flattened.shape_of(segment.count) {
                    Some(shape) => self.loop_nest(&shape, &[], &subtotal, &mut add)?,
                    None => self.repeat(segment.count, &mut add)?,
                };
            }
            all = self.slots.take(totals);
        }
        let all = all.scalars();
        Ok(match first_item.take() {
            // num-complex's sum starts at +0.
            Some(item @ SymValue::Adt(..)) => {
                let zero = self.zero(var);
                item.with_parts(
                    all.iter()
                        .map(|total| self.op(Op::Add, &[zero, *total]).into())
                        .collect(),
                )
            }
            Some(SymValue::Scalar(item))
                if self.is_32_bit || self.known_type(item).is_some_and(Scalar::is_half) =>
            {
                let total = self.cast(all[0], self.var(item));
                self.wrapping(total).into()
            }
            _ => all[0].into(),
        })
    }

    /// An item of a sum or product, and what it adds to each of the two totals.
    fn terms(
        &mut self,
        item: SymValue,
        reducer: Reducer,
        identity: Value,
    ) -> Res<(SymValue, [Value; 2])> {
        let item = self.deref_value(item)?;
        if item.is_marked() {
            let help =
                "name the total's type, as in `.sum::<Vec3>()`, and give that a marked `impl Sum`";
            return self.error("the type of this total is not known here", help);
        }
        if let SymValue::Adt(def, _) = &item
            && let (true, Ok(parts)) = (def.name == "Complex", item.scalars().try_into())
        {
            return match reducer {
                Reducer::Add => Ok((item, parts)),
                _ => self.unavailable("`product` of complex numbers", "multiply them with `fold`"),
            };
        }
        let number = self.scalar(item)?;
        let is_half = self.known_type(number).is_some_and(Scalar::is_half);
        let term = if is_half {
            self.cast_to(number, Scalar::F32)
        } else {
            number
        };
        Ok((number.into(), [term, identity]))
    }
}
