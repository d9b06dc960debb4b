//! Algebraic data types (ADTs): the definitions of structs and enums.
//!
//! A value of an ADT has one part for each field. An enum's first field is its tag, and the fields of
//! all its variants follow side by side, so that control flow can merge two values part by part.

use std::rc::Rc;

use syn::ext::IdentExt;
use syn::{Fields, Item, Member};

use super::{Generics, Ty, TyConstraint, check_cfg};
use crate::ir::Scalar;
use crate::syntax::error::refuse;
use crate::syntax::generics::parameter_names;
use crate::syntax::{ItemRef, module};

/// Each built-in definition, what errors call its values, and the advice for a method that it lacks.
/// The library's `impl` blocks hold the methods.
#[rustfmt::skip]
const BUILTIN: &[[&str; 3]] = &[
    ["struct Complex<T: Float> { re: T, im: T }", "a complex number", "write it with `re` and `im`"],
    ["enum Option<T> { None, Some(T) }", "an `Option`", "use `if let` or `match`"],
    ["enum Ordering { Less = -1, Equal = 0, Greater = 1 }", "an `Ordering`", "use `match`"],
    ["struct Reverse<T>(T);", "a `Reverse`", "use its field, `.0`"],
    ["struct PhantomData<T>;", "`PhantomData`", "it has no methods"],
    ["struct Rng { words_drawn: u32 }", "`Rng`", "draw with `uniform`, `normal` or `bits`; import an `Rng` of your own under another name"],
];

thread_local! {
    static DEFINITIONS: Vec<Rc<AdtDef>> = Vec::from_iter(BUILTIN.iter().map(|[text, noun, help]| {
        let def = syn::parse_str(text).and_then(|item| AdtDef::parse(&item, Generics::default(), None));
        let (noun, help) = (noun.to_string(), help.to_string());
        Rc::new(AdtDef { noun, help, ..def.expect("the definition is valid") })
    }));
}

#[derive(Clone)]
pub(crate) struct AdtDef {
    /// What identifies it: a built-in type's name, or a marked type's with its module's id.
    pub(crate) name: String,
    /// The source of a marked type.
    pub(crate) origin: Option<ItemRef>,
    /// What is known of each generic parameter.
    pub(crate) bounds: Vec<TyConstraint>,
    /// In a value of a marked type, the generic arguments, which its fields may not show.
    pub(crate) args: Vec<Ty>,
    /// The names of the variants. A struct has one, of its own name.
    pub(super) variants: Vec<String>,
    /// The tag of each variant of an enum. A struct has none.
    pub(crate) tags: Vec<i128>,
    /// What `as` gives for each variant.
    pub(super) discriminants: Vec<i128>,
    /// Whether the tag is the discriminant, as it lies in memory. Otherwise it counts the variants.
    pub(crate) tag_is_discriminant: bool,
    pub(super) fields: Vec<Field>,
    pub(crate) noun: String,
    pub(crate) help: String,
}

impl PartialEq for AdtDef {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

#[derive(Clone)]
pub(super) struct Field {
    /// The variant that has it, and its name or position there. `None` for the tag.
    pub(super) key: Option<(usize, String)>,
    pub(super) ty: Ty,
}

fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    }
}

fn mentions_self(ty: &syn::Type) -> bool {
    let text = crate::syntax::bundle::spelling(quote::quote!(#ty));
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .any(|word| word == "Self")
}

impl AdtDef {
    /// The definition of a marked struct or enum, whose fields' types are read with these names.
    pub(super) fn marked(item: &ItemRef, names: Generics) -> syn::Result<Self> {
        Ok(Self {
            name: format!("{} {} {}", item.name(), item.module.id, item.position),
            noun: format!("`{}`", item.name()),
            ..Self::parse(item.item(), names, Some(item))?
        })
    }

    fn parse(item: &Item, mut names: Generics, origin: Option<&ItemRef>) -> syn::Result<Self> {
        let (name, params, variants): (_, _, Vec<(_, &Fields)>) = match item {
            Item::Struct(item) => (
                &item.ident,
                &item.generics,
                vec![(&item.ident, &item.fields)],
            ),
            Item::Enum(item) if !item.variants.is_empty() => {
                let variants = item.variants.iter().map(|each| (&each.ident, &each.fields));
                (&item.ident, &item.generics, variants.collect())
            }
            _ => return Err(refuse(item, "this type has no values", "give it a variant")),
        };
        names.declare(params, Ty::Param);
        let (mut fields, mut discriminants, mut stored) = (Vec::new(), Vec::new(), None);
        if let Item::Enum(item) = item {
            stored = origin.and_then(|_| module::discriminant_type(item));
            for variant in &item.variants {
                check_cfg(&variant.attrs)?;
                discriminants.push(match &variant.discriminant {
                    Some((_, value)) => names.evaluate(value, stored.or(Some(Scalar::Isize)))?,
                    None => discriminants.last().map_or(0, |last| last + 1),
                });
            }
            let counting = [Scalar::U32, Scalar::Bool][usize::from(variants.len() == 2)];
            let (key, ty) = (None, Ty::Scalar(stored.unwrap_or(counting)));
            fields.push(Field { key, ty });
        }
        for (variant, (_, written)) in variants.iter().enumerate() {
            for (member, field) in written.members().zip(*written) {
                check_cfg(&field.attrs)?;
                if let Some(origin) = origin.filter(|_| mentions_self(&field.ty)) {
                    names.inside(origin, &field.ty)?;
                }
                let key = Some((variant, member_name(&member)));
                let ty = Ty::parse(&field.ty, &names)?;
                fields.push(Field { key, ty });
            }
        }
        Ok(Self {
            name: name.to_string(),
            origin: origin.cloned(),
            bounds: match origin {
                Some(_) => vec![TyConstraint::Any; parameter_names(params).len()],
                None => params.type_params().map(TyConstraint::of).collect(),
            },
            args: Vec::new(),
            variants: variants
                .iter()
                .map(|(name, _)| name.unraw().to_string())
                .collect(),
            tags: match stored {
                Some(_) => discriminants.clone(),
                None => (0..).take(discriminants.len()).collect(),
            },
            discriminants,
            tag_is_discriminant: stored.is_some(),
            fields,
            noun: String::new(),
            help: String::new(),
        })
    }

    /// The definition for a value whose type has these generic arguments.
    pub(crate) fn applied(self: &Rc<Self>, args: &[Ty]) -> Rc<Self> {
        if self.origin.is_none() || args.is_empty() {
            return self.clone();
        }
        Rc::new(Self {
            args: args.to_vec(),
            ..(**self).clone()
        })
    }

    /// Whether a marked type has `#[derive(name)]`.
    pub(crate) fn derives(&self, name: &str) -> bool {
        let attributes = self
            .origin
            .as_ref()
            .and_then(|origin| module::attributes(origin.item()));
        attributes.is_some_and(|all| {
            module::listed(all, "derive")
                .iter()
                .any(|word| word == name)
        })
    }

    /// The positions of a variant's fields among a value's parts.
    pub(crate) fn fields_of(&self, variant: usize) -> Vec<usize> {
        let is_its =
            |part: &usize| matches!(self.fields[*part].key, Some((of, _)) if of == variant);
        (0..self.fields.len()).filter(is_its).collect()
    }

    pub(crate) fn variant_count(&self) -> usize {
        self.variants.len()
    }

    /// How the field at this position of a struct is written after a dot.
    pub(crate) fn member(&self, part: usize) -> Option<Member> {
        let (_, name) = self.fields[part].key.as_ref()?;
        let named = || syn::parse_str(name).or_else(|_| syn::parse_str(&format!("r#{name}")));
        named().ok()
    }

    pub(super) fn search(test: impl Fn(&Self) -> bool) -> Option<Rc<Self>> {
        DEFINITIONS.with(|all| all.iter().find(|def| test(def)).cloned())
    }

    pub(crate) fn find(name: &str) -> Option<Rc<Self>> {
        Self::search(|def| def.name == name)
    }

    pub(crate) fn builtin(name: &str) -> Rc<Self> {
        Self::find(name).expect("the type is built in")
    }

    pub(crate) fn is_enum(&self) -> bool {
        !self.tags.is_empty()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{InstKind, Op};
    use crate::lower::{Lowerer, SymValue};

    #[test]
    fn an_enum_of_three_variants_has_a_numbered_tag_and_fields_side_by_side() {
        let item = syn::parse_quote!(
            enum Ray<T> {
                Miss,
                Hit { depth: T, steps: u32 },
                Inside(T),
            }
        );
        let def = Rc::new(AdtDef::parse(&item, Generics::default(), None).unwrap());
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
        lowerer.is_variant(&def, tag, 1);
        let test = lowerer.blocks[0].last().unwrap();
        assert!(matches!(test.kind, InstKind::Op(Op::Eq)));
        assert_eq!(
            [test.args[0], test.args[1]].map(|side| lowerer.known(side)),
            [Some(2), Some(1)]
        );
    }
}
