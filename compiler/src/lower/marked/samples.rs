//! Generic arguments that surely meet their bounds, for a check that needs some instance of a generic item.

use syn::{GenericParam, Path, WherePredicate};

use super::Trait;
use super::impls::{impls, source};
use crate::ir::Scalar;
use crate::lower::expr::last_arguments;
use crate::lower::ty::check_cfg;
use crate::lower::{Generics, Ty};
use crate::syntax::Namespace;
use crate::syntax::generics::{bounds, parameter_names, simple_name, traits};

/// The bounds that whatever derives `Copy` meets, and the others that floats do.
const COPY_BOUNDS: &str = "Clone Copy Sized";
const FLOAT_BOUNDS: &str = "Add Debug Default Div Float FloatConst FromPrimitive Mul Neg Num NumAssign NumCast One \
    PartialEq PartialOrd Send Sub Sync ToPrimitive Zero";

/// An argument for each type and const parameter, whose bounds are written in `namespace`. It is `float`
/// wherever that will do.
pub(super) fn arguments(
    generics: &syn::Generics,
    namespace: &Namespace,
    float: Scalar,
) -> Option<Vec<Ty>> {
    let (names, bounds) = (parameter_names(generics), bounds(generics));
    let is_simple = |predicate: &WherePredicate| match predicate {
        WherePredicate::Type(it) => {
            let is_own =
                simple_name(&it.bounded_ty).is_some_and(|name| names.contains(&name.to_string()));
            (is_own && matches!(it.bounded_ty, syn::Type::Path(_)))
                || traits(&it.bounds).next().is_none()
        }
        _ => true,
    };
    let mut predicates = generics.where_clause.iter().flat_map(|all| &all.predicates);
    predicates.all(is_simple).then_some(())?;
    let argument = |param: &GenericParam| match param {
        GenericParam::Type(param) => {
            let own = bounds.iter().filter(|(name, _)| param.ident == name);
            Some(meeting(
                &Vec::from_iter(own.map(|(_, path)| *path)),
                namespace,
                float,
            ))
        }
        GenericParam::Const(param) => Some(
            simple_name(&param.ty)
                .filter(|ty| *ty == "usize")
                .map(|_| Ty::Const(2)),
        ),
        GenericParam::Lifetime(_) => None,
    };
    generics.params.iter().filter_map(argument).collect()
}

/// `float`, or else a type for which marked `impl`s give these traits.
fn meeting(bounds: &[&Path], namespace: &Namespace, float: Scalar) -> Option<Ty> {
    let mut implemented = Vec::new();
    for (block, of) in namespace.modules().iter().flat_map(impls) {
        let (source, names) = (source(&block), Generics::in_namespace(block.namespace()));
        let is_plain = source.generics.params.is_empty()
            && matches!(*source.self_ty, syn::Type::Path(_))
            && check_cfg(&source.attrs).is_ok();
        if is_plain && of.as_ref().is_some_and(|of| of.source().is_some()) {
            implemented.extend(of.zip(Ty::parse(&source.self_ty, &names).ok()));
        }
    }
    let meets = |ty: &Ty, bound: &Path| {
        let of = Trait::at(bound, namespace);
        let is_among = |list: &str| list.split_whitespace().any(|name| of.is(name));
        let is_float = matches!(ty, Ty::Scalar(ty) if *ty == float);
        last_arguments(bound).is_none()
            && of
                .source()
                .is_none_or(|(_, source)| source.generics.params.is_empty())
            && (is_among(COPY_BOUNDS)
                || (is_float && is_among(FLOAT_BOUNDS))
                || implemented
                    .iter()
                    .any(|(its, owner)| *its == of && owner == ty))
    };
    let mut types = [Ty::Scalar(float)]
        .into_iter()
        .chain(implemented.iter().map(|(_, ty)| ty.clone()));
    types.find(|ty| ty.is_copy() && bounds.iter().all(|bound| meets(ty, bound)))
}
