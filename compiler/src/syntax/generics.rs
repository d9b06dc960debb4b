//! Generic parameters and their bounds.

use proc_macro2::{TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::{GenericParam, Generics, Path, Signature, Type, TypeParamBound, WherePredicate};

use super::{last_name, params};

/// The name of each type and const parameter, in order.
pub(crate) fn parameter_names(generics: &Generics) -> Vec<String> {
    let name = |param: &GenericParam| match param {
        GenericParam::Type(param) => Some(param.ident.unraw().to_string()),
        GenericParam::Const(param) => Some(param.ident.unraw().to_string()),
        GenericParam::Lifetime(_) => None,
    };
    generics.params.iter().filter_map(name).collect()
}

pub(crate) fn traits<'a>(
    bounds: impl IntoIterator<Item = &'a TypeParamBound>,
) -> impl Iterator<Item = &'a Path> {
    bounds.into_iter().filter_map(|bound| match bound {
        TypeParamBound::Trait(bound) if bound.maybe.is_none() => Some(&bound.path),
        _ => None,
    })
}

/// Each trait that a type parameter must have, beside it or in the `where` clause, with the parameter's name.
pub(crate) fn bounds(generics: &Generics) -> Vec<(String, &Path)> {
    let inline = generics
        .type_params()
        .map(|each| (&each.ident, &each.bounds));
    let clauses = generics.where_clause.iter().flat_map(|all| &all.predicates);
    let later = clauses.filter_map(|predicate| match predicate {
        WherePredicate::Type(each) => Some((simple_name(&each.bounded_ty)?, &each.bounds)),
        _ => None,
    });
    let each = inline
        .chain(later)
        .flat_map(|(name, bounds)| traits(bounds).map(|path| (name.unraw().to_string(), path)));
    each.collect()
}

/// The type, less any references and parentheses around it.
pub(crate) fn referent(ty: &Type) -> &Type {
    match ty {
        Type::Group(inner) => referent(&inner.elem),
        Type::Paren(inner) => referent(&inner.elem),
        Type::Reference(inner) => referent(&inner.elem),
        _ => ty,
    }
}

/// The name of a type that is written as one word, or as a reference to that.
pub(crate) fn simple_name(ty: &Type) -> Option<&syn::Ident> {
    match referent(ty) {
        Type::Path(named) if named.qself.is_none() => named.path.get_ident(),
        _ => None,
    }
}

/// The traits that a parameter of this type has: those after `impl` or `dyn`, or its type parameter's.
pub(crate) fn bounds_of<'a>(ty: &'a Type, generics: &'a Generics) -> Vec<&'a Path> {
    match (referent(ty), simple_name(ty)) {
        (Type::ImplTrait(ty), _) => traits(&ty.bounds).collect(),
        (Type::TraitObject(ty), _) => traits(&ty.bounds).collect(),
        (_, Some(name)) => {
            let own = bounds(generics)
                .into_iter()
                .filter(|(of, _)| name.unraw() == of);
            own.map(|(_, path)| path).collect()
        }
        _ => Vec::new(),
    }
}

pub(crate) fn is_function_trait(path: &Path) -> bool {
    matches!(&*last_name(path), "Fn" | "FnMut" | "FnOnce")
}

pub(crate) fn takes_function(signature: &Signature) -> bool {
    params(signature).any(|param| {
        let bounds = bounds_of(&param.ty, &signature.generics);
        matches!(referent(&param.ty), Type::FnPtr(_)) || bounds.into_iter().any(is_function_trait)
    })
}

/// Whether it has type or const parameters, be they only those that `impl Trait` implies.
pub(crate) fn is_generic(signature: &Signature) -> bool {
    has_impl_trait(signature) || !parameter_names(&signature.generics).is_empty()
}

/// Whether a parameter's type holds `impl Trait`.
pub(crate) fn has_impl_trait(signature: &Signature) -> bool {
    struct Implied(bool);
    impl syn::visit::Visit<'_> for Implied {
        fn visit_type_impl_trait(&mut self, _: &syn::TypeImplTrait) {
            self.0 = true;
        }
    }
    let mut implied = Implied(false);
    params(signature).for_each(|param| syn::visit::Visit::visit_type(&mut implied, &param.ty));
    implied.0
}

/// Whether anything in these tokens could make a reference.
pub(crate) fn has_references(tokens: TokenStream) -> bool {
    let sources = "ref iter get first last filter as_ref row";
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => has_references(group.stream()),
        TokenTree::Ident(word) => sources.split(' ').any(|source| word == source),
        TokenTree::Punct(punct) => punct.as_char() == '&',
        TokenTree::Literal(_) => false,
    })
}
