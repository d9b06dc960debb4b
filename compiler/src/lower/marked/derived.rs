//! `Clone`, `Default`, `PartialEq` and `PartialOrd`: by a marked `impl`, or part by part as `derive` does.

use std::rc::Rc;

use super::Trait;
use super::calls::IN_MODULE;
use super::impls::Candidate;
use crate::ir::{FailureKind, Op, Scalar, Value};
use crate::lower::order::Comparison;
use crate::lower::{AdtDef, FALSE, Lowerer, Place, Res, SymValue, Ty};
use crate::syntax::module;

impl Lowerer {
    /// A method of one of std's traits on a marked type, which the compiler itself may be calling.
    pub(crate) fn implied_method(
        &mut self,
        place: &Place,
        value: &SymValue,
        name: &str,
        args: &[SymValue],
    ) -> Res<Option<SymValue>> {
        if !value.is_marked() {
            return Ok(None);
        }
        if let Some(result) = self.std_trait_method(place, name, args)? {
            return Ok(Some(result));
        }
        Ok(Some(match (name, args) {
            ("eq" | "ne" | "lt" | "le" | "gt" | "ge", [other]) => self
                .compare_aggregates(value.clone(), name, other.clone())?
                .into(),
            ("cmp", [other]) => {
                let comparison = self.derived_order(value, other, false)?;
                self.ordering(comparison)?
            }
            ("partial_cmp", [other]) => {
                let comparison = self.derived_order(value, other, true)?;
                let unequal = self.op(Op::Or, &[comparison.less, comparison.greater]);
                let ordered = self.op(Op::Or, &[unequal, comparison.equal]);
                SymValue::option(ordered, self.ordering(comparison)?)
            }
            ("min" | "max", [other]) if self.has_trait(value, "Ord") => {
                let other = self.like(other.clone(), value)?;
                let is_less = self.compare_aggregates(other.clone(), "lt", value.clone())?;
                let keeps = self.negated_if(name == "min", is_less);
                self.select(keeps, value, &other)?
            }
            ("clamp", [low, high]) if self.has_trait(value, "Ord") => {
                let (low, high) = (
                    self.like(low.clone(), value)?,
                    self.like(high.clone(), value)?,
                );
                let is_ordered = self.compare_aggregates(low.clone(), "le", high.clone())?;
                self.check(
                    FailureKind::Other,
                    is_ordered,
                    "assertion failed: min <= max",
                );
                let is_above = self.compare_aggregates(value.clone(), "gt", high.clone())?;
                let is_below = self.compare_aggregates(value.clone(), "lt", low.clone())?;
                let capped = self.select(is_above, &high, value)?;
                self.select(is_below, &low, &capped)?
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn has_trait(&mut self, value: &SymValue, name: &str) -> bool {
        let owner = self.type_of(value);
        matches!(value, SymValue::Adt(def, _) if def.derives(name))
            || self
                .implementation(&owner, &Trait::Foreign(name.into()), 0)
                .is_some()
    }

    /// A marked type that has no marked `impl` of a trait must derive it.
    fn check_derives(&self, def: &AdtDef, name: &str) -> Res<()> {
        if def.origin.is_none() || def.derives(name) {
            return Ok(());
        }
        let problem = format!("kernels see no `impl {name}` for {}", def.noun);
        self.error(
            problem,
            &format!("derive it below `#[fused]`, or {IN_MODULE}"),
        )
    }

    /// The value, which if it is a named constant gets the other's type.
    fn like(&mut self, value: SymValue, other: &SymValue) -> Res<SymValue> {
        let value = match (&value, other.parts()) {
            (SymValue::Path(_), Some(_)) => {
                let ty = self.type_of(other);
                self.ascribe(value, &ty)?
            }
            _ => value,
        };
        self.deref_value(value)
    }

    pub(crate) fn cloned(&mut self, value: SymValue) -> Res<SymValue> {
        if let SymValue::Adt(def, _) = &value
            && value.is_marked()
        {
            if let Some(copy) = self.std_trait_method(&Place::of(value.clone()), "clone", &[])? {
                return Ok(copy);
            }
            self.check_derives(def, "Clone")?;
            if def.derives("Copy") && def.bounds.is_empty() {
                return Ok(value);
            }
        }
        match value
            .parts()
            .filter(|_| value.contains(SymValue::is_marked))
        {
            Some(parts) => {
                let parts = parts.iter().map(|part| self.cloned(part.clone()));
                Ok(value.with_parts(parts.collect::<Res<_>>()?))
            }
            None => self.copied(value),
        }
    }

    /// What `Default::default()` gives for a type.
    pub(crate) fn default_value(&mut self, ty: &Ty) -> Res<SymValue> {
        let ty = &self.types.deep(ty);
        let mut found = self.candidates(ty, "default", None);
        found.retain(|each| ty.is_marked() && each.of.as_ref().is_some_and(|of| of.is("Default")));
        if let Some(found) = self.sole(found, "default")? {
            let frame = self.candidate_frame(found, ty)?;
            return self.instantiate(frame, &[], Vec::new(), ty);
        }
        let mut each = |types: Vec<Ty>| {
            types
                .iter()
                .map(|ty| self.default_value(ty))
                .collect::<Res<Vec<_>>>()
        };
        match (ty, ty.as_array()) {
            (_, Some((element, len))) => each(vec![element.clone(); len]).map(SymValue::array),
            (Ty::Tuple(types), _) => each(types.clone()).map(SymValue::tuple),
            (Ty::Adt(def, args), _) => {
                self.check_derives(def, "Default")?;
                let args = self.types.instantiate(def, args);
                let ty = Ty::Adt(def.clone(), args.clone());
                if def.is_enum() {
                    let value = self.construct(&ty, default_variant(def), Vec::new())?;
                    return self.ascribe(value, &ty);
                }
                let parts = def.field_types(&args).map(|ty| self.default_value(&ty));
                Ok(SymValue::Adt(
                    def.applied(&args),
                    Rc::new(parts.collect::<Res<_>>()?),
                ))
            }
            _ => match self.types.number(ty) {
                Some(var) => Ok(self.zero(var).into()),
                None => self.error(
                    "the type of this default is not known here",
                    "name it, as in `f32::default()`",
                ),
            },
        }
    }

    /// A comparison, by the name of its method, of which an operand is not a number.
    pub(crate) fn compare_aggregates(
        &mut self,
        left: SymValue,
        name: &str,
        right: SymValue,
    ) -> Res<Value> {
        let left = self.like(left, &right)?;
        if left.is_marked() || right.is_marked() {
            let own = self.std_trait_method(
                &Place::of(left.clone()),
                name,
                std::slice::from_ref(&right),
            )?;
            if let Some(holds) = own {
                return self.scalar_of(&holds, Scalar::Bool);
            }
        }
        if let (SymValue::Tuple(a), "ne", true) = (&left, name, self.holds_own(&left, name)) {
            let right = self.like(right, &left)?;
            let mut pairs = a
                .iter()
                .zip(right.parts().into_iter().flat_map(|b| b.iter()));
            return pairs.try_fold(FALSE, |any, (a, b)| {
                let mut next = |this: &mut Self| {
                    this.compare_aggregates(a.clone(), name, b.clone())
                        .map(SymValue::from)
                };
                Ok(self
                    .branch(any, &mut |_| Ok(any.into()), &mut next)?
                    .scalars()[0])
            });
        }
        if let "eq" | "ne" = name {
            let equal = self.equal(left, right)?;
            return Ok(self.negated_if(name == "ne", equal));
        }
        self.check_holds_no_own(&left, name)?;
        let right = self.like(right, &left)?;
        let Comparison {
            less,
            equal,
            greater,
        } = self.compare(&left, &right, true)?;
        let strictly = if name.starts_with('l') { less } else { greater };
        Ok(if name.ends_with('e') {
            self.op(Op::Or, &[strictly, equal])
        } else {
            strictly
        })
    }

    /// Whether it is a tuple, an array or a `Reverse` with a part whose `impl` writes out the comparison `name`,
    /// which std's trait would otherwise provide.
    fn holds_own(&mut self, value: &SymValue, name: &str) -> bool {
        let passes_on = !matches!(value, SymValue::Adt(def, _) if def.name != "Reverse");
        let parts = value
            .parts()
            .filter(|_| passes_on && !self.modules.0.is_empty());
        parts
            .into_iter()
            .flat_map(|parts| parts.iter())
            .any(|part| {
                let part = self.deref_value(part.clone()).unwrap_or(SymValue::Poison);
                let is_of_std = |found: &Candidate| matches!(found.of, Some(Trait::Foreign(_)));
                (part.is_marked() && self.methods(&part, name, None).1.iter().any(is_of_std))
                    || self.holds_own(&part, name)
            })
    }

    /// Which of a part's comparisons std calls differs from version to version.
    fn check_holds_no_own(&mut self, value: &SymValue, name: &str) -> Res<()> {
        if !self.holds_own(value, name) {
            return Ok(());
        }
        self.error(
            format!("a kernel cannot tell whether Rust calls a part's own `{name}` here"),
            &format!("compare the parts one by one, or leave `{name}` out of their `impl`"),
        )
    }

    /// `==`.
    pub(crate) fn equal(&mut self, left: SymValue, right: SymValue) -> Res<Value> {
        let left = self.like(left, &right)?;
        let right = self.deref_value(right)?;
        if left.is_marked() || right.is_marked() {
            let own = self.std_trait_method(
                &Place::of(left.clone()),
                "eq",
                std::slice::from_ref(&right),
            )?;
            if let Some(holds) = own {
                return self.scalar_of(&holds, Scalar::Bool);
            }
        }
        let right = self.like(right, &left)?;
        let Some((a, b)) = left
            .parts()
            .zip(right.parts())
            .filter(|(a, b)| a.len() == b.len())
        else {
            let (left, right) = (self.scalar(left)?, self.scalar(right)?);
            return self
                .unify(left, right)
                .map(|()| self.op(Op::Eq, &[left, right]));
        };
        let SymValue::Adt(def, _) = &left else {
            if let SymValue::Array(_) = left {
                self.check_holds_no_own(&left, "ne")?;
            }
            return self.all_equal(a, b, 0..a.len());
        };
        self.check_derives(def, "PartialEq")?;
        if !def.is_enum() {
            return self.all_equal(a, b, 0..a.len());
        }
        let mut equal = self.equal(a[0].clone(), b[0].clone())?;
        for variant in 0..def.variant_count() {
            let fields = def.fields_of(variant);
            if fields
                .iter()
                .any(|part| !a[*part].is_unset() && !b[*part].is_unset())
            {
                let is_it = self.is_variant(def, a[0].scalars()[0], variant);
                let both = self.op(Op::And, &[is_it, equal]);
                let mut compared =
                    |this: &mut Self| this.all_equal(a, b, fields.clone()).map(SymValue::from);
                equal = self
                    .branch(both, &mut compared, &mut |_| Ok(equal.into()))?
                    .scalars()[0];
            }
        }
        Ok(equal)
    }

    /// A marked `eq` may fail, so it runs only if the parts before it are equal.
    fn all_equal(
        &mut self,
        a: &[SymValue],
        b: &[SymValue],
        parts: impl IntoIterator<Item = usize>,
    ) -> Res<Value> {
        parts.into_iter().try_fold(self.boolean(true), |all, part| {
            let mut next = |this: &mut Self| {
                this.equal(a[part].clone(), b[part].clone())
                    .map(SymValue::from)
            };
            if a[part].contains(SymValue::is_marked) {
                return Ok(self
                    .branch(all, &mut next, &mut |_| Ok(FALSE.into()))?
                    .scalars()[0]);
            }
            let equal = next(self)?.scalars()[0];
            Ok(self.op(Op::And, &[all, equal]))
        })
    }

    /// The derived order: by the discriminant, and then by the fields in turn.
    fn derived_order(
        &mut self,
        left: &SymValue,
        right: &SymValue,
        is_partial: bool,
    ) -> Res<Comparison> {
        let right = self.like(right.clone(), left)?;
        let (SymValue::Adt(def, a), Some(b)) = (left, right.parts()) else {
            return self.unexpected(left.describe(), &right);
        };
        self.check_derives(def, if is_partial { "PartialOrd" } else { "Ord" })?;
        if !def.is_enum() {
            return self.compare_in_turn(a, b, is_partial);
        }
        let [first, second] =
            [a, b].map(|parts| self.discriminant(def, parts[0].scalars()[0]).into());
        let mut order = self.compare(&first, &second, false)?;
        for variant in 0..def.variant_count() {
            let fields = def.fields_of(variant);
            let [left, right] =
                [a, b].map(|parts| Vec::from_iter(fields.iter().map(|part| parts[*part].clone())));
            if !fields.is_empty() && !left.iter().chain(&right).any(SymValue::is_unset) {
                let is_it = self.is_variant(def, a[0].scalars()[0], variant);
                let both = self.op(Op::And, &[is_it, order.equal]);
                let mut compared = |this: &mut Self| {
                    Ok(this.compare_in_turn(&left, &right, is_partial)?.to_tuple())
                };
                order = Comparison::from_tuple(
                    &self.branch(both, &mut compared, &mut |_| Ok(order.to_tuple()))?,
                );
            }
        }
        Ok(order)
    }
}

/// The variant with `#[default]`. `Option`'s is its first.
fn default_variant(def: &AdtDef) -> usize {
    let Some(syn::Item::Enum(item)) = def.origin.as_ref().map(|origin| origin.item()) else {
        return 0;
    };
    let is_default =
        |variant: &syn::Variant| module::attribute(&variant.attrs, "default").is_some();
    item.variants.iter().position(is_default).unwrap_or(0)
}
