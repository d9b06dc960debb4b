//! What tells a marked item from an unmarked one of its name, which hides it from all but macros.

use proc_macro2::TokenStream;
use syn::Item;

use super::samples;
use crate::ir::Scalar;
use crate::lower::{Generics, Ty};
use crate::syntax::{ItemRef, Namespace};

/// Generic arguments and types are [spelled](Ty::spelled).
pub(crate) enum Identity {
    /// With these generic arguments, it is this type.
    Type(Vec<TokenStream>, TokenStream),
    /// A trait, with generic arguments that it can have.
    Trait(Vec<TokenStream>),
    /// A constant with this value.
    Integer(i128),
}

/// Generic arguments that meet their bounds, which are written in `namespace`. They hold only public types.
pub(crate) fn sample_arguments(
    generics: &syn::Generics,
    namespace: &Namespace,
) -> Option<Vec<TokenStream>> {
    let arguments = samples::arguments(generics, namespace, Scalar::F32)?;
    let is_public = |item: &ItemRef| super::survey::is_accessible(item, &Namespace::Empty);
    arguments.iter().map(|ty| ty.spelled(&is_public)).collect()
}

pub(crate) fn identity(item: &ItemRef) -> Option<Identity> {
    let names = Generics::default().inside(item, item.item()).ok()?;
    let instance = |generics: &syn::Generics| {
        let arguments =
            || Ok(samples::arguments(generics, &names.items, Scalar::F32).unwrap_or_default());
        let ty = Ty::marked(item, arguments, &Generics::default(), item.item()).ok()??;
        Some(Identity::Type(
            sample_arguments(generics, &names.items)?,
            ty.spelled(&|_| true)?,
        ))
    };
    match item.item() {
        Item::Struct(syn::ItemStruct { generics, .. })
        | Item::Enum(syn::ItemEnum { generics, .. }) => instance(generics),
        // An alias need not repeat the bounds of what it stands for.
        Item::Type(alias) if alias.generics.type_params().next().is_none() => {
            instance(&alias.generics)
        }
        // A bound on the trait would have to repeat a `where` clause.
        Item::Trait(it)
            if it.generics.where_clause.is_none() && it.generics.lifetimes().next().is_none() =>
        {
            let has_floats = |all: &Vec<Ty>| all.iter().all(|ty| !ty.is_marked());
            samples::arguments(&it.generics, &names.items, Scalar::F32).filter(has_floats)?;
            sample_arguments(&it.generics, &names.items).map(Identity::Trait)
        }
        Item::Const(constant) => match Ty::parse(&constant.ty, &names).ok()? {
            Ty::Scalar(ty) if ty.is_int() => {
                let value = names.evaluate(&constant.expr, Some(ty)).ok()?;
                // A size that needs more bits may differ from target to target.
                let is_size = matches!(ty, Scalar::Usize | Scalar::Isize);
                (!is_size || i32::try_from(value).is_ok()).then_some(Identity::Integer(value))
            }
            _ => None,
        },
        _ => None,
    }
}
