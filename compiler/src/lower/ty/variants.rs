//! Values of structs and enums: naming a variant, building it, and testing for it.

use super::adt::Field;
use super::{AdtDef, Ty};
use crate::ir::{Op, Scalar, Value};
use crate::lower::{Lowerer, Res, SymValue};
use crate::syntax::last_name;
use std::rc::Rc;
use syn::{Item, Member};

impl Lowerer {
    /// The type and variant that a path names: `Complex`, `Option::Some`, or `Some` as in std's prelude.
    pub(crate) fn variant_at(&self, path: &syn::Path) -> Res<Option<(Ty, usize)>> {
        let name = last_name(path);
        let ty = match self.path_type(path, 0)? {
            Some(ty) => Some(ty),
            None if path.segments.len() > 1 => self
                .path_type(path, 1)?
                .filter(|ty| matches!(ty, Ty::Adt(def, _) if def.is_enum())),
            None if self
                .generics()
                .items
                .item(std::slice::from_ref(&name), crate::syntax::Kind::Value)
                .is_some() =>
            {
                None
            }
            None => self.imported_enum(path, &name)?.or_else(|| {
                let def = AdtDef::search(|def| def.variants.contains(&name))?;
                Some(Ty::Adt(def.clone(), vec![Ty::Infer; def.bounds.len()]))
            }),
        };
        Ok(match &ty {
            Some(Ty::Adt(def, _)) => def.variant(&name).and_then(|variant| Some((ty?, variant))),
            _ => None,
        })
    }

    /// The marked enum whose variant of this name a `use` has imported, in the function or in its module.
    pub(super) fn imported_enum(&self, at: &syn::Path, name: &str) -> Res<Option<Ty>> {
        let generics = self.generics();
        let in_module = generics
            .items
            .module()
            .into_iter()
            .flat_map(|module| &module.imports);
        for (local, path) in self.scopes.imports(&self.env).chain(in_module) {
            let owner = match &path[..] {
                _ if local == "*" => &path[..],
                [owner @ .., variant] if local == name && variant == name => owner,
                _ => continue,
            };
            if let Some(item) = generics.items.item(owner, crate::syntax::Kind::Type)
                && matches!(item.item(), Item::Enum(it) if it.variants.iter().any(|each| each.ident == name))
            {
                return Ok(Ty::marked(&item, || Ok(Vec::new()), &generics, at)?);
            }
        }
        Ok(None)
    }

    /// A value of this variant, if these are its fields.
    pub(crate) fn construct(
        &mut self,
        ty: &Ty,
        variant: usize,
        fields: Vec<(Member, SymValue)>,
    ) -> Res<SymValue> {
        let Ty::Adt(def, args) = ty else {
            unreachable!("only an ADT has variants")
        };
        let mut parts = vec![SymValue::Unset; def.fields.len()];
        if let Some(Field {
            key: None,
            ty: Ty::Scalar(tag),
        }) = def.fields.first()
        {
            parts[0] = self.integer(def.tags[variant], *tag).into();
        }
        let args = self.types.instantiate(def, args);
        let mut missing = def.fields_of(variant).len();
        for (member, value) in fields {
            let part = def
                .field(variant, &member)
                .filter(|part| parts[*part].is_unset());
            let Some(part) = part else {
                return self.error("there is no such field", "remove it");
            };
            let value = self.materialize(value)?;
            parts[part] = self.ascribe(value, &def.fields[part].ty.substitute(&args))?;
            missing -= 1;
        }
        if missing > 0 {
            return self.error(format!("{} lacks a field here", def.noun), "give each one");
        }
        // An arm for another variant is lowered too, so zeros stand in for its fields.
        if def.origin.is_some() {
            self.check_no_drop(ty)?;
            for (part, ty) in parts.iter_mut().zip(def.field_types(&args)) {
                if part.is_unset() {
                    *part = self.ascribe(SymValue::Unset, &ty)?;
                }
            }
        }
        Ok(SymValue::Adt(def.applied(&args), Rc::new(parts)))
    }

    /// What `as` gives for an enum with this tag.
    pub(crate) fn discriminant(&mut self, def: &AdtDef, tag: Value) -> Value {
        if def.tag_is_discriminant {
            return tag;
        }
        let mut value = self.integer(def.discriminants[0], Scalar::I64);
        for (variant, discriminant) in def.discriminants.iter().enumerate().skip(1) {
            let (is_it, its) = (
                self.is_variant(def, tag, variant),
                self.integer(*discriminant, Scalar::I64),
            );
            value = self.op(Op::Select, &[is_it, its, value]);
        }
        value
    }

    /// Whether an enum with this tag is that variant.
    pub(crate) fn is_variant(&mut self, def: &AdtDef, tag: Value, variant: usize) -> Value {
        match (self.known_type(tag), variant) {
            (Some(Scalar::Bool), 0) => self.op(Op::Not, &[tag]),
            (Some(Scalar::Bool), _) => tag,
            _ => {
                let wanted = self.literal(
                    crate::lower::expr::Literal::Int(def.tags[variant]),
                    self.var(tag),
                );
                self.op(Op::Eq, &[tag, wanted])
            }
        }
    }
}
