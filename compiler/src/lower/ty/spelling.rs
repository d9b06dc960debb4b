//! Types as tokens that mean the same in any scope, for the checks that an expansion leaves to rustc.
//!
//! A marked type is spelled by its id. The tokens need the runtime's `probe::names` in scope as `__names`,
//! and may stand only in an expression.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{GenericParam, Item, Type};

use super::{Ty, check_cfg, type_tokens};
use crate::syntax::generics::simple_name;
use crate::syntax::{ItemRef, bundle, module};

/// The runtime's `Key` for a marked type with these arguments, which are all types.
fn key(item: &ItemRef, arguments: &[TokenStream]) -> TokenStream {
    let id = item.module.id.wrapping_add(item.position as u64);
    quote!(__names::Key<#id, (#(*const #arguments,)*)>)
}

/// The generic parameters of a struct or an enum that can be spelled, and its key in terms of them.
pub(crate) fn generic_key(item: &ItemRef) -> Option<(&syn::Generics, TokenStream)> {
    let is_slice = |field: &syn::Field| matches!(field.ty, Type::Slice(_));
    let generics = match item.item() {
        Item::Struct(it) if !it.fields.iter().any(is_slice) => &it.generics,
        Item::Enum(it) => &it.generics,
        _ => return None,
    };
    check_cfg(module::attributes(item.item())?).ok()?;
    // In the key's `impl`, `Self` would be the key.
    let bounds = &generics.where_clause;
    (!bundle::spelling(quote!(#generics #bounds)).contains("Self ")).then_some(())?;
    let mut arguments = Vec::new();
    for param in &generics.params {
        match param {
            GenericParam::Type(param) => arguments.push(param.ident.to_token_stream()),
            GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
                simple_name(ty).filter(|ty| *ty == "usize")?;
                arguments.push(quote!([(); #ident]));
            }
            GenericParam::Lifetime(_) => {}
        }
    }
    Some((generics, key(item, &arguments)))
}

impl Ty {
    /// The tokens, if all of the type is known, and its marked parts are `accessible`.
    pub(crate) fn spelled(&self, accessible: &dyn Fn(&ItemRef) -> bool) -> Option<TokenStream> {
        let args = self.args().iter().map(|arg| arg.spelled(accessible));
        let args = args.collect::<Option<Vec<_>>>()?;
        Some(match self {
            Self::Scalar(ty) if ty.is_half() => {
                let name = format_ident!("{}", ty.name());
                quote!(__names::#name)
            }
            Self::Scalar(ty) => type_tokens(*ty),
            Self::Const(value) => quote!(#value),
            Self::Tuple(_) => quote!((#(#args,)*)),
            Self::Array(_) => quote!([#(#args);*]),
            _ if self.is_adt("Complex") => quote!(__names::Complex<#(#args),*>),
            _ if self.is_adt("Option") => quote!(::core::option::Option<#(#args),*>),
            Self::Adt(def, types) => {
                let item = def.origin.as_ref().filter(|item| accessible(item))?;
                generic_key(item)?;
                // An argument may really be a shared reference, which meets a bound that its target does not.
                types.iter().all(Self::is_copy).then_some(())?;
                let as_type = |(ty, arg): (&Self, TokenStream)| match ty {
                    Self::Const(_) => quote!([(); #arg]),
                    _ => arg,
                };
                let key = key(item, &Vec::from_iter(types.iter().zip(args).map(as_type)));
                quote!(<#key as __names::Named<_>>::Type)
            }
            _ => return None,
        })
    }

    /// Whether each marked part of it derives `Copy`.
    pub(crate) fn is_copy(&self) -> bool {
        !matches!(self, Self::Adt(def, _) if def.origin.is_some() && !def.derives("Copy"))
            && self.args().iter().all(Self::is_copy)
    }
}
