//! Algebraic data types (ADTs): the definitions of structs and enums.
//!
//! A value of an ADT has one part for each field. An enum's first field is its tag, and the fields of
//! all its variants follow side by side, so that control flow can merge two values part by part.

use std::rc::Rc;

use syn::{Data, DeriveInput, Member};

use super::{Ty, TyConstraint};
use crate::ir::{Op, Scalar, Value};
use crate::lower::{Lowerer, Res, SymValue};
use crate::syntax::error::refuse;

/// Each built-in definition, what errors call its values, and the advice for a method that it lacks.
/// The library's `impl` blocks hold the methods.
#[rustfmt::skip]
const BUILTIN: [[&str; 3]; 5] = [
    ["struct Complex<T: Float> { re: T, im: T }", "a complex number", "write it with `re` and `im`"],
    ["enum Option<T> { None, Some(T) }", "an `Option`", "use `if let` or `match`"],
    ["enum Ordering { Less = -1, Equal = 0, Greater = 1 }", "an `Ordering`", "use `match`"],
    ["struct Reverse<T>(T);", "a `Reverse`", "use its field, `.0`"],
    ["struct Rng { words_drawn: u32 }", "`Rng`", "draw with `uniform`, `normal` or `bits`"],
];

thread_local! {
    static DEFINITIONS: [Rc<AdtDef>; 5] = BUILTIN.map(|[text, noun, help]| {
        let def = syn::parse_str(text).and_then(|item| AdtDef::parse(&item, noun, help));
        Rc::new(def.expect("the definition is valid"))
    });
}

#[derive(PartialEq)]
pub(crate) struct AdtDef {
    pub(crate) name: String,
    /// What is known of each generic parameter.
    pub(crate) bounds: Vec<TyConstraint>,
    /// The names of the variants. A struct has one, of its own name.
    variants: Vec<String>,
    fields: Vec<Field>,
    pub(crate) noun: String,
    pub(crate) help: String,
}

#[derive(PartialEq)]
struct Field {
    /// The variant that has it, and its name or position there. `None` for the tag.
    key: Option<(usize, String)>,
    ty: Ty,
}

fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => syn::ext::IdentExt::unraw(name).to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    }
}

impl AdtDef {
    fn parse(item: &DeriveInput, noun: &str, help: &str) -> syn::Result<Self> {
        let variants = match &item.data {
            Data::Struct(data) => vec![(&item.ident, &data.fields)],
            Data::Enum(data) => data
                .variants
                .iter()
                .map(|each| (&each.ident, &each.fields))
                .collect(),
            Data::Union(_) => return Err(super::unavailable(&item.ident, "union")),
        };
        let params = item.generics.type_params().zip(0..);
        let generics =
            Vec::from_iter(params.map(|(param, at)| (param.ident.to_string(), Ty::Param(at))));
        let tag = [Scalar::U32, Scalar::Bool][usize::from(variants.len() == 2)];
        let (key, ty) = (None, Ty::Scalar(tag));
        let mut fields = Vec::from_iter((variants.len() > 1).then_some(Field { key, ty }));
        for (variant, (_, written)) in variants.iter().enumerate() {
            for (member, field) in written.members().zip(*written) {
                let key = Some((variant, member_name(&member)));
                let ty = Ty::parse(&field.ty, &generics)?;
                fields.push(Field { key, ty });
            }
        }
        Ok(Self {
            name: item.ident.to_string(),
            bounds: item.generics.type_params().map(TyConstraint::of).collect(),
            variants: variants.iter().map(|(name, _)| name.to_string()).collect(),
            fields,
            noun: noun.into(),
            help: help.into(),
        })
    }

    fn search(test: impl Fn(&Self) -> bool) -> Option<Rc<Self>> {
        DEFINITIONS.with(|all| all.iter().find(|def| test(def)).cloned())
    }

    pub(crate) fn find(name: &str) -> Option<Rc<Self>> {
        Self::search(|def| def.name == name)
    }

    pub(crate) fn builtin(name: &str) -> Rc<Self> {
        Self::find(name).expect("the type is built in")
    }

    pub(crate) fn is_enum(&self) -> bool {
        self.variants.len() > 1
    }

    /// A struct may be named by any alias, so every name is its one variant.
    pub(crate) fn variant(&self, name: &str) -> Option<usize> {
        let is_named = |variant: &String| variant == name || !self.is_enum();
        self.variants.iter().position(is_named)
    }

    /// The position of a variant's field among a value's parts.
    pub(crate) fn field(&self, variant: usize, member: &Member) -> Option<usize> {
        let key = Some((variant, member_name(member)));
        self.fields.iter().position(|field| field.key == key)
    }

    pub(crate) fn field_types(&self, args: &[Ty]) -> impl Iterator<Item = Ty> {
        self.fields
            .iter()
            .map(move |field| field.ty.substitute(args))
    }

    /// The library computes in `f32` and `f64`, so those alone meet the bound `Float`.
    pub(super) fn check_bounds(&self, args: &[Ty], at: impl quote::ToTokens) -> syn::Result<()> {
        let floats = args
            .iter()
            .zip(&self.bounds)
            .filter(|(_, bound)| **bound == TyConstraint::Float);
        for (arg, _) in floats {
            let (name, arg) = match arg {
                Ty::Scalar(Scalar::F32 | Scalar::F64) | Ty::Param(_) | Ty::Var(_) | Ty::Infer => {
                    continue;
                }
                Ty::Scalar(ty) => (&self.name, ty.name()),
                _ => (&self.name, ".."),
            };
            let problem = format!("`{name}<{arg}>` is not available in a kernel");
            return Err(refuse(
                at,
                problem,
                &format!("use `{name}<f32>` or `{name}<f64>`"),
            ));
        }
        Ok(())
    }
}

impl Lowerer {
    /// The type and variant that a path names: `Complex`, `Option::Some`, or `Some` as in std's prelude.
    pub(crate) fn variant_at(&self, path: &syn::Path) -> Res<Option<(Ty, usize)>> {
        let name = crate::syntax::last_name(path);
        let ty = match self.path_type(path, 0)? {
            Some(ty) => Some(ty),
            None if path.segments.len() > 1 => self
                .path_type(path, 1)?
                .filter(|ty| matches!(ty, Ty::Adt(def, _) if def.is_enum())),
            None => AdtDef::search(|def| def.variants.contains(&name))
                .map(|def| Ty::Adt(def.clone(), vec![Ty::Infer; def.bounds.len()])),
        };
        Ok(match &ty {
            Some(Ty::Adt(def, _)) => def.variant(&name).and_then(|variant| Some((ty?, variant))),
            _ => None,
        })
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
        if let Field {
            key: None,
            ty: Ty::Scalar(tag),
        } = def.fields[0]
        {
            parts[0] = self.integer(variant as i128, tag).into();
        }
        let args = self.types.instantiate(def, args);
        let mut missing = def
            .fields
            .iter()
            .filter(|field| matches!(field.key, Some((of, _)) if of == variant))
            .count();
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
        Ok(SymValue::Adt(def.clone(), Rc::new(parts)))
    }

    /// Whether an enum with this tag is that variant.
    pub(crate) fn is_variant(&mut self, tag: Value, variant: usize) -> Value {
        match (self.known_type(tag), variant) {
            (Some(Scalar::Bool), 0) => self.op(Op::Not, &[tag]),
            (Some(Scalar::Bool), _) => tag,
            _ => {
                let wanted = self.integer(variant as i128, Scalar::U32);
                self.op(Op::Eq, &[tag, wanted])
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::InstKind;

    /// No built-in enum has more than two variants.
    #[test]
    fn an_enum_of_three_variants_has_a_numbered_tag_and_fields_side_by_side() {
        let item = syn::parse_quote!(
            enum Ray<T> {
                Miss,
                Hit { depth: T, steps: u32 },
                Inside(T),
            }
        );
        let def = Rc::new(AdtDef::parse(&item, "a ray", "").unwrap());
        let mut lowerer = Lowerer::default();
        lowerer.blocks.push(Vec::new());
        let content = lowerer.integer(7, Scalar::I16);
        let (ty, inside) = (
            Ty::Adt(def.clone(), vec![Ty::Infer]),
            def.variant("Inside").unwrap(),
        );
        let ray = lowerer
            .construct(&ty, inside, vec![(Member::from(0), content.into())])
            .ok()
            .unwrap();

        let unset = ray.parts().unwrap().iter().map(SymValue::is_unset);
        assert_eq!(Vec::from_iter(unset), [false, true, true, false]);
        let Ty::Var(argument) = lowerer.type_of(&ray).args()[0] else {
            panic!("the argument is inferred")
        };
        assert_eq!(lowerer.types.known(argument), Some(Scalar::I16));

        let tag = ray.scalars()[0];
        lowerer.is_variant(tag, 1);
        let test = lowerer.blocks[0].last().unwrap();
        assert!(matches!(test.kind, InstKind::Op(Op::Eq)));
        assert_eq!(
            [test.args[0], test.args[1]].map(|side| lowerer.known(side)),
            [Some(2), Some(1)]
        );
    }
}
