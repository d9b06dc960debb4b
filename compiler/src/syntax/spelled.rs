//! How the type of a parameter or result is spelled, which tells apart some types that lowering does not.

use syn::{GenericArgument, PathArguments, ReturnType, Type};

/// The layers around the element of a written type, outermost first. An alias hides those inside it.
pub(crate) struct Spelled<'t> {
    pub(crate) is_optional: bool,
    /// The reference around the rest, or the one of a slice.
    pub(crate) reference: Option<&'t syn::TypeReference>,
    pub(crate) sequence: Option<Sequence>,
    /// How many `[_; N]` are around the element.
    pub(crate) arrays: usize,
    pub(crate) element: &'t Type,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sequence {
    Slice,
    /// One of ndarray's views.
    View,
}

impl<'t> Spelled<'t> {
    pub(crate) fn of(ty: &'t Type) -> Self {
        let content = argument_of(ty, |name| name == "Option");
        let (reference, ty) = match ungrouped(content.unwrap_or(ty)) {
            Type::Reference(reference) => (Some(reference), ungrouped(&reference.elem)),
            other => (None, other),
        };
        let (sequence, mut element) =
            match (ty, argument_of(ty, |name| ndarray_view(name).is_some())) {
                (Type::Slice(slice), _) => (Some(Sequence::Slice), ungrouped(&slice.elem)),
                (_, Some(element)) => (Some(Sequence::View), ungrouped(element)),
                _ => (None, ty),
            };
        let mut arrays = 0;
        while let Type::Array(array) = element {
            (arrays, element) = (arrays + 1, ungrouped(&array.elem));
        }
        Self {
            is_optional: content.is_some(),
            reference,
            sequence,
            arrays,
            element,
        }
    }
}

/// The written type of each value that a function returns.
pub(crate) fn results(output: &ReturnType) -> Vec<&Type> {
    match output {
        ReturnType::Default => Vec::new(),
        ReturnType::Type(_, ty) => match ungrouped(ty) {
            Type::Tuple(tuple) => tuple.elems.iter().collect(),
            single => vec![single],
        },
    }
}

/// The rank of the ndarray view with this name, and whether it is mutable.
pub(crate) fn ndarray_view(name: &str) -> Option<(usize, bool)> {
    let rest = name.strip_prefix("ArrayView")?;
    let digit = rest.strip_prefix("Mut").unwrap_or(rest);
    let rank = ["1", "2", "3", "4", "5"]
        .iter()
        .position(|each| *each == digit)?;
    Some((rank + 1, digit != rest))
}

fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Paren(inner) => ungrouped(&inner.elem),
        Type::Group(inner) => ungrouped(&inner.elem),
        _ => ty,
    }
}

/// The `T` of a type such as `Option<T>`, if its name passes the test.
fn argument_of(ty: &Type, test: impl Fn(&str) -> bool) -> Option<&Type> {
    let Type::Path(named) = ungrouped(ty) else {
        return None;
    };
    let last = named.path.segments.last()?;
    match &last.arguments {
        PathArguments::AngleBracketed(written) if test(&last.ident.to_string()) => {
            written.args.iter().find_map(|arg| match arg {
                GenericArgument::Type(ty) => Some(ty),
                _ => None,
            })
        }
        _ => None,
    }
}
