//! The methods that run an iterator, or search a row.

use std::rc::Rc;

use super::flow::Jump;
use super::infer::{Class, Var};
use super::iter::Iter;
use super::literal::Literal;
use super::place::Place;
use super::val::Val;
use super::{Lowerer, Res};
use crate::ir::{InstKind, Op, Reducer, Scalar, Value};
use crate::syntax::shape::Shape;

/// An unrolled sum starts afresh after this many terms, which keeps its error small.
const RUN: usize = 64;

pub(super) const FOLD: &str = "use `fold`, as in `.fold(f32::NEG_INFINITY, f32::max)`";

impl Lowerer {
    /// Runs the consumer of this name, if it is one.
    pub(super) fn consume(
        &mut self,
        iter: &Iter,
        name: &str,
        args: &[Val],
        turbofish: Option<&Shape>,
    ) -> Res<Option<Val>> {
        let unroll = args.iter().any(|arg| self.closure_indexes_array(arg));
        Ok(Some(match (name, args) {
            ("sum" | "product", []) => {
                let total = self.reduce(
                    iter,
                    if name == "sum" {
                        Reducer::Add
                    } else {
                        Reducer::Mul
                    },
                )?;
                self.ascribe(total, turbofish.unwrap_or(&Shape::Infer))?
            }
            ("count", []) => {
                let (zero, one) = (self.size(0), self.size(1));
                self.fold(iter, false, Val::Scalar(zero), &mut |this, count, _| {
                    let count = this.scalar(count)?;
                    Ok(Val::Scalar(this.op(Op::Add, &[count, one])))
                })?
            }
            ("min" | "max", []) => self.extreme(iter, name)?,
            ("len", []) => Val::Scalar(iter.count),
            ("fold", [first, step]) => {
                self.fold(iter, unroll, first.clone(), &mut |this, state, item| {
                    this.result_hint = Some(state.lengths());
                    let next = this.apply(step, vec![state, item]);
                    this.result_hint = None;
                    next
                })?
            }
            ("for_each", [action]) => {
                self.for_each(iter, unroll, &mut |this, item| {
                    this.apply(action, vec![item])
                })?;
                Val::unit()
            }
            ("any" | "all", [test]) => {
                let (found, _) = self.search(iter, unroll, test, name == "any")?;
                Val::Scalar(if name == "any" {
                    found
                } else {
                    self.op(Op::Not, &[found])
                })
            }
            ("position", [test]) => {
                let (found, passed) = self.search(iter, unroll, test, true)?;
                Val::Option(found, Rc::new(Val::Scalar(passed)))
            }
            _ => return Ok(None),
        }))
    }

    fn fold(
        &mut self,
        iter: &Iter,
        unroll: bool,
        first: Val,
        step: &mut dyn FnMut(&mut Self, Val, Val) -> Res<Val>,
    ) -> Res<Val> {
        let first = self.settle(first)?;
        let state = self.new_slot(first);
        self.for_each(iter, unroll, &mut |this, item| {
            let next = step(this, this.slots[state].clone(), item)?;
            this.set_slot(state, next).map(|()| Val::unit())
        })?;
        Ok(std::mem::replace(&mut self.slots[state], Val::Unset))
    }

    /// The least or the greatest of some integers, if there are any.
    fn extreme(&mut self, iter: &Iter, name: &str) -> Res<Val> {
        let var = self.types.fresh(Class::Int);
        let worst = self.literal(
            Literal::Associated(if name == "min" { "MAX" } else { "MIN" }),
            var,
        );
        let (zero, one) = (self.size(0), self.size(1));
        let none = Val::tuple(vec![Val::Scalar(zero), Val::Scalar(worst)]);
        let mut step = |this: &mut Self, state: Val, item: Val| {
            let (state, item) = (state.scalars(), this.scalar(item)?);
            let ty = this.types.known(this.var(item));
            if ty.is_some_and(Scalar::is_float) {
                return this.error(format!("floats have no `{name}` of an iterator"), FOLD);
            }
            let count = Val::Scalar(this.op(Op::Add, &[state[0], one]));
            let best = this.number_method(state[1], name, vec![Val::Scalar(item)])?;
            Ok(Val::tuple(vec![count, best]))
        };
        let found = self.fold(iter, false, none, &mut step)?.scalars();
        let any = self.op(Op::Lt, &[zero, found[0]]);
        Ok(Val::Option(any, Rc::new(Val::Scalar(found[1]))))
    }

    /// Whether some item's test gives `wanted`, and how many items come before it.
    fn search(
        &mut self,
        iter: &Iter,
        unroll: bool,
        test: &Val,
        wanted: bool,
    ) -> Res<(Value, Value)> {
        let (zero, one) = (self.size(0), self.size(1));
        let (found, passed) = (
            self.new_slot(Val::Scalar(self.no)),
            self.new_slot(Val::Scalar(zero)),
        );
        self.catch(Jump::Break(None), &mut |this| {
            this.for_each(iter, unroll, &mut |this, item| {
                let holds = this.apply_test(test, item)?;
                let hit = if wanted {
                    holds
                } else {
                    this.op(Op::Not, &[holds])
                };
                this.slots[found] = Val::Scalar(hit);
                this.branch(hit, &mut |this| this.leave_loop(Val::unit()), &mut |this| {
                    let before = this.scalar(this.slots[passed].clone())?;
                    this.slots[passed] = Val::Scalar(this.op(Op::Add, &[before, one]));
                    Ok(Val::unit())
                })
            })?;
            Ok(Val::unit())
        })?;
        Ok((
            self.scalar(self.slots[found].clone())?,
            self.scalar(self.slots[passed].clone())?,
        ))
    }

    fn identity(&mut self, reducer: Reducer, var: Var) -> Value {
        if reducer == Reducer::Mul {
            return self.literal(Literal::Int(1), var);
        }
        // A float sum starts at -0.
        let zero = self.literal(Literal::Int(0), var);
        self.op(Op::Neg, &[zero])
    }

    /// Sums or multiplies. Whether the items are complex shows only inside the loop, so a sum always
    /// carries an imaginary part.
    fn reduce(&mut self, iter: &Iter, reducer: Reducer) -> Res<Val> {
        let var = self.types.fresh(Class::Any);
        self.types.mark_computed(var);
        let identity = self.identity(reducer, var);
        let empty = Val::Complex(identity, identity);
        let (state, mut complex, mut half) = (self.new_slot(empty.clone()), false, None);
        let mut add = |this: &mut Self, index: Value, kind: InstKind| {
            let term = this.new_slot(empty.clone());
            this.item(iter, index, &mut |this, item| {
                let parts = match this.plain(item)? {
                    Val::Complex(..) if reducer == Reducer::Mul => {
                        return this.error(
                            "`product` of complex numbers is not available in a kernel",
                            "multiply them with `fold`",
                        );
                    }
                    Val::Complex(re, im) => {
                        complex = true;
                        Val::Complex(re, im)
                    }
                    real => {
                        let real = this.scalar(real)?;
                        half = this.types.known(this.var(real)).filter(|ty| ty.is_half());
                        Val::Complex(
                            if half.is_some() {
                                this.cast_to(real, Scalar::F32)
                            } else {
                                real
                            },
                            identity,
                        )
                    }
                };
                this.set_slot(term, parts).map(|()| Val::unit())
            })?;
            let term = std::mem::replace(&mut this.slots[term], Val::Unset);
            this.combine(state, &term, &kind);
            Ok(Val::unit())
        };
        let plain = InstKind::Op(reducer.op());
        if let Some(count) = self.unrolled_count(iter, false) {
            let total = self.new_slot(empty.clone());
            for position in 0..count {
                let index = self.size(position);
                add(self, index, plain.clone())?;
                if (position + 1) % RUN == 0 || position + 1 == count {
                    let run = std::mem::replace(&mut self.slots[state], empty.clone());
                    self.combine(total, &run, &plain);
                }
            }
            self.slots.swap(state, total);
        } else {
            self.repeat(iter.count, &mut |this, index| {
                add(this, index, InstKind::ReassocOp(reducer))
            })?;
        }
        let parts = std::mem::replace(&mut self.slots[state], Val::Unset).scalars();
        if self.is_32_bit && !complex && half.is_none() {
            let total = self.cast(parts[0], var);
            return Ok(Val::Scalar(self.wrapping(total)));
        }
        if !complex {
            return Ok(Val::Scalar(
                half.map_or(parts[0], |ty| self.cast_to(parts[0], ty)),
            ));
        }
        // num-complex starts at +0.
        let zero = self.zero_like(parts[0]);
        Ok(Val::Complex(
            self.op(Op::Add, &[zero, parts[0]]),
            self.op(Op::Add, &[zero, parts[1]]),
        ))
    }

    fn combine(&mut self, slot: usize, term: &Val, kind: &InstKind) {
        let (state, term) = (self.slots[slot].scalars(), term.scalars());
        let [re, im] = [0, 1].map(|part| {
            self.emit(
                kind.clone(),
                &[state[part], term[part]],
                self.var(state[part]),
            )
        });
        self.slots[slot] = Val::Complex(re, im);
    }

    /// Binary search. It probes where std does, so the two agree even on an unsorted row, and every
    /// lane takes the same number of steps.
    pub(super) fn partition_point(&mut self, row: Val, test: &Val) -> Res<Val> {
        let len = self.length(&row)?;
        let (zero, one) = (self.size(0), self.size(1));
        let probe = |this: &mut Self, at: Value| {
            let element = this.element(Place::of(row.clone()), at)?;
            let element = this.read(&element)?;
            this.apply_test(test, element)
        };
        let filled = self.op(Op::Lt, &[zero, len]);
        let mut search = |this: &mut Self| {
            let last = this.op(Op::Sub, &[len, one]);
            let spare = this.emit(InstKind::Op(Op::LeadingZeros), &[last], this.var(last));
            let bits = this.size(64);
            let steps = this.op(Op::Sub, &[bits, spare]);
            let (base, size) = (
                this.new_slot(Val::Scalar(zero)),
                this.new_slot(Val::Scalar(len)),
            );
            this.repeat(steps, &mut |this, _| {
                let (low, span) = (this.slots[base].scalars()[0], this.slots[size].scalars()[0]);
                let half = this.op(Op::Shr, &[span, one]);
                let middle = this.op(Op::Add, &[low, half]);
                let below = probe(this, middle)?;
                this.slots[base] = Val::Scalar(this.op(Op::Select, &[below, middle, low]));
                this.slots[size] = Val::Scalar(this.op(Op::Sub, &[span, half]));
                Ok(Val::unit())
            })?;
            let low = this.slots[base].scalars()[0];
            let below = probe(this, low)?;
            let past = this.cast_to(below, Scalar::Usize);
            Ok(Val::Scalar(this.op(Op::Add, &[low, past])))
        };
        self.branch(filled, &mut search, &mut |_| Ok(Val::Scalar(zero)))
    }
}
