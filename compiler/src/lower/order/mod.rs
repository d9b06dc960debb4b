//! `Ord` and `PartialOrd` of numbers, tuples and arrays. The library has those of other built-in types.

mod keys;
mod sort;

use super::{AdtDef, FALSE, Lowerer, Place, Res, SymValue, Ty};
use crate::ir::{Op, Value};

/// How two values compare. At most one part holds, and none if they are unordered.
#[derive(Clone, Copy)]
pub(super) struct Comparison {
    pub(super) less: Value,
    pub(super) equal: Value,
    pub(super) greater: Value,
}

impl Comparison {
    pub(super) fn to_tuple(self) -> SymValue {
        SymValue::tuple([self.less, self.equal, self.greater].map(Into::into).into())
    }

    pub(super) fn from_tuple(tuple: &SymValue) -> Self {
        let parts = tuple.scalars();
        Self {
            less: parts[0],
            equal: parts[1],
            greater: parts[2],
        }
    }
}

impl Lowerer {
    /// The intrinsic methods that compare or sort.
    pub(super) fn order_method(
        &mut self,
        place: &Place,
        receiver: &SymValue,
        name: &str,
        args: &[SymValue],
    ) -> Res<Option<SymValue>> {
        use SymValue::{Array, Scalar, Tuple, View};
        Ok(Some(match (receiver, name, args) {
            (Scalar(_) | Tuple(_) | Array(_), "cmp", [other]) => {
                let comparison = self.compare(receiver, other, false)?;
                self.ordering(comparison)?
            }
            (Scalar(_) | Tuple(_) | Array(_), "partial_cmp", [other]) => {
                let comparison = self.compare(receiver, other, true)?;
                let unequal = self.op(Op::Or, &[comparison.less, comparison.greater]);
                let ordered = self.op(Op::Or, &[unequal, comparison.equal]);
                SymValue::option(ordered, self.ordering(comparison)?)
            }
            (Tuple(_), "min" | "max", [other]) => {
                let greater = self.compare(receiver, other, false)?.greater;
                let keeps = self.negated_if(name == "min", greater);
                self.select(keeps, receiver, other)?
            }
            (Array(_), "sort" | "sort_unstable", []) => self.sort_array(place, None)?,
            (Array(_), "sort_by", [compare]) => self.sort_array(place, Some(compare))?,
            (View(row), "spare_row", []) if self.in_library() => self.spare_row(row)?,
            (View(row), "spare_numbers", [like, most @ ..]) if self.in_library() => {
                let most = most.first().map(|most| most.scalars()[0]);
                let element = self.type_of(like);
                self.spare_memory(row, element, most)?
            }
            (View(_), "sort_if_keyed", [compare, a, b, sort]) if self.in_library() => {
                self.sort_if_keyed(compare, [a, b], sort)?
            }
            (View(_), "sort_key", [compare, a, b]) if self.in_library() => {
                let key = self.sort_key(compare, [a, b])?;
                key.expect("`sort_if_keyed` has found one").into()
            }
            (View(_), "set_unchecked", [Scalar(index), value]) if self.in_library() => {
                let element = self.element(place.clone(), *index)?;
                self.write(&element, value.clone())?
            }
            _ => return Ok(None),
        }))
    }

    /// Compares two values of one type, by `PartialOrd` if `is_partial` and otherwise by `Ord`.
    pub(super) fn compare(
        &mut self,
        left: &SymValue,
        right: &SymValue,
        is_partial: bool,
    ) -> Res<Comparison> {
        let left = self.deref_value(left.clone())?;
        let right = self.deref_value(right.clone())?;
        match (&left, right.parts()) {
            (SymValue::Tuple(left) | SymValue::Array(left), Some(right)) => {
                self.compare_in_turn(left, right, is_partial)
            }
            (SymValue::Adt(..), _) => {
                let name = if is_partial { "partial_cmp" } else { "cmp" };
                let order = self.method(Place::of(left), name, vec![right], &Ty::Infer)?;
                let (true, Some(parts)) = (is_partial, order.parts()) else {
                    return self.comparison(&order);
                };
                let known = self.branch(
                    parts[0].scalars()[0],
                    &mut |this| this.comparison(&parts[1]).map(Comparison::to_tuple),
                    &mut |_| Ok(SymValue::tuple(vec![FALSE.into(); 3])),
                );
                known.map(|known| Comparison::from_tuple(&known))
            }
            _ => {
                let (left, right) = (self.scalar(left)?, self.scalar(right)?);
                self.unify(left, right)?;
                Ok(Comparison {
                    less: self.op(Op::Lt, &[left, right]),
                    equal: self.op(Op::Eq, &[left, right]),
                    greater: self.op(Op::Lt, &[right, left]),
                })
            }
        }
    }

    /// Lexicographic order: the first pair that is not equal decides.
    pub(super) fn compare_in_turn(
        &mut self,
        left: &[SymValue],
        right: &[SymValue],
        is_partial: bool,
    ) -> Res<Comparison> {
        let mut so_far = Comparison {
            less: FALSE,
            equal: self.boolean(true),
            greater: FALSE,
        };
        for (left, right) in left.iter().zip(right) {
            let next = self.branch(
                so_far.equal,
                &mut |this| Ok(this.compare(left, right, is_partial)?.to_tuple()),
                &mut |_| Ok(so_far.to_tuple()),
            );
            so_far = Comparison::from_tuple(&next?);
        }
        Ok(so_far)
    }

    /// The `Ordering` of two values that are ordered.
    pub(super) fn ordering(&mut self, comparison: Comparison) -> Res<SymValue> {
        let def = AdtDef::builtin("Ordering");
        let mut variant = |name| {
            let variant = def.variant(name).expect("`Ordering` has it");
            self.construct(&Ty::Adt(def.clone(), Vec::new()), variant, Vec::new())
        };
        let (less, equal, greater) = (variant("Less")?, variant("Equal")?, variant("Greater")?);
        let not_greater = self.select(comparison.less, &less, &equal)?;
        self.select(comparison.greater, &greater, &not_greater)
    }

    /// What an `Ordering` says.
    pub(super) fn comparison(&mut self, ordering: &SymValue) -> Res<Comparison> {
        let mut test = |name| {
            let holds = self.method(Place::of(ordering.clone()), name, Vec::new(), &Ty::Infer)?;
            self.scalar(holds)
        };
        Ok(Comparison {
            less: test("is_lt")?,
            equal: test("is_eq")?,
            greater: test("is_gt")?,
        })
    }

    /// Compares two items by the user's function, or else by `Ord`.
    pub(super) fn compare_by(
        &mut self,
        function: Option<&SymValue>,
        left: &SymValue,
        right: &SymValue,
    ) -> Res<Comparison> {
        let Some(function) = function else {
            return self.compare(left, right, false);
        };
        let ordering = self.apply(function, vec![left.clone(), right.clone()], &Ty::Infer)?;
        self.comparison(&ordering)
    }
}
