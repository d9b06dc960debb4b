//! The traits of std that syntax or an iterator calls for: `Index`, `IndexMut`, `Sum`, `Product` and `Drop`.

use syn::{Expr, ExprIndex, ExprMethodCall, PathArguments};

use super::Trait;
use crate::lower::expr::ungrouped;
use crate::lower::{Lowerer, Place, Res, SymValue, Ty};

/// The `[..]`s on the way from a variable to the place that an expression names.
pub(super) fn indexings(mut expr: &Expr) -> Vec<*const ExprIndex> {
    let mut found = Vec::new();
    loop {
        expr = match ungrouped(expr) {
            Expr::Field(field) => &field.base,
            Expr::Index(index) => {
                found.push(std::ptr::from_ref(index));
                &index.expr
            }
            _ => return found,
        };
    }
}

impl Lowerer {
    /// A place that is about to be assigned to or borrowed mutably.
    pub(crate) fn mutable_place(&mut self, expr: &Expr) -> Res<Place> {
        let outer = std::mem::replace(&mut self.written_indices, indexings(expr));
        let place = self.place(expr);
        self.written_indices = outer;
        place
    }

    /// `base[index]`, where `base` is of a marked type.
    pub(crate) fn marked_index(
        &mut self,
        expr: &ExprIndex,
        base: Place,
        index: SymValue,
    ) -> Res<Place> {
        let is_written = self.written_indices.contains(&std::ptr::from_ref(expr));
        let name = if is_written { "index_mut" } else { "index" };
        let element = Place::of(self.marked_operator(base, name, vec![index])?);
        Ok(self.pointee(&element).unwrap_or(element))
    }

    /// `items.sum()` or `items.product()`, if the result is known to be of a marked type.
    pub(super) fn marked_total(
        &mut self,
        items: &SymValue,
        call: &ExprMethodCall,
        expected: &Ty,
    ) -> Res<Option<SymValue>> {
        let written = call.turbofish.clone().map(PathArguments::AngleBracketed);
        let written = Ty::arguments(&written.unwrap_or_default(), &self.generics())?;
        let total = self.types.deep(written.first().unwrap_or(expected));
        if !total.is_marked() || !matches!(items, SymValue::Iter(_) | SymValue::Range(_)) {
            return Ok(None);
        }
        let name = call.method.to_string();
        let mut found = self.candidates(&total, &name, None);
        found.retain(|each| {
            each.of
                .as_ref()
                .is_some_and(|of| of.is("Sum") || of.is("Product"))
        });
        let Some(found) = self.sole(found, &name)? else {
            return self.no_marked_item("this type", &name);
        };
        let frame = self.candidate_frame(found, &total)?;
        self.instantiate(frame, &[], vec![items.clone()], &total)
            .map(Some)
    }

    /// A kernel runs nothing where a value's life ends.
    pub(crate) fn check_no_drop(&mut self, ty: &Ty) -> Res<()> {
        match self.implementation(ty, &Trait::Foreign("Drop".into()), 0) {
            Some(_) => self.unavailable(
                "a type with `Drop`",
                "call a method where the value's life ends",
            ),
            None => {
                // An unmarked `Drop` can change a result only through a mutable reference.
                let is_mutable = |field: Ty| matches!(field, Ty::Mut(_));
                if matches!(ty, Ty::Adt(def, args) if def.field_types(args).any(is_mutable)) {
                    self.claim_no_drop(ty);
                }
                Ok(())
            }
        }
    }
}
