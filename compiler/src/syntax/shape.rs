//! Written types.

use syn::{GenericArgument, PathArguments, Type};

use crate::ir::Scalar;
use crate::syntax::error::refuse;
use crate::syntax::limits;

/// A number type as it was written.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Number {
    Known(Scalar),
    /// The prelude's alias of `f32`.
    Full,
    /// A position in `types(..)`.
    Generic(usize),
    Infer,
}

/// A type of the kernel language. A shared reference is the same as its target.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Shape {
    Number(Number),
    Complex(Number),
    Tuple(Vec<Shape>),
    Array(Box<Shape>, Option<usize>),
    Option(Box<Shape>),
    /// A slice, or with two dimensions an ndarray view.
    Row(Box<Shape>, usize),
    Mut(Box<Shape>),
    Rng,
    Infer,
}

impl Shape {
    pub(crate) const UNIT: Self = Self::Tuple(Vec::new());

    pub(crate) fn parse(ty: &Type, generics: &[String]) -> syn::Result<Self> {
        let inner = |ty: &Type| Self::parse(ty, generics).map(Box::new);
        Ok(match ty {
            Type::Paren(ty) => *inner(&ty.elem)?,
            Type::Group(ty) => *inner(&ty.elem)?,
            Type::Infer(_) => Self::Infer,
            Type::Reference(ty) if ty.mutability.is_some() => Self::Mut(inner(&ty.elem)?),
            Type::Reference(ty) => *inner(&ty.elem)?,
            Type::Slice(ty) => Self::Row(inner(&ty.elem)?, 1),
            Type::Tuple(tuple) => {
                let fields = tuple.elems.iter().map(|ty| Self::parse(ty, generics));
                Self::Tuple(fields.collect::<syn::Result<_>>()?)
            }
            Type::Array(array) => {
                let len = match &array.len {
                    syn::Expr::Infer(_) => None,
                    len => Some(array_len(len)?),
                };
                let shape = Self::Array(inner(&array.elem)?, len);
                check_array_size(shape.scalars(), array)?;
                shape
            }
            Type::Path(named) if named.qself.is_none() => Self::named(&named.path, generics)?,
            _ => return Err(unavailable(ty, "this type")),
        })
    }

    pub(crate) fn returned(output: &syn::ReturnType, generics: &[String]) -> syn::Result<Self> {
        match output {
            syn::ReturnType::Default => Ok(Self::UNIT),
            syn::ReturnType::Type(_, ty) => Self::parse(ty, generics),
        }
    }

    fn named(path: &syn::Path, generics: &[String]) -> syn::Result<Self> {
        let name = super::last_name(path);
        if let Some(number) = Number::named(&name, generics) {
            return Ok(Self::Number(number));
        }
        let argument = || match path
            .segments
            .last()
            .and_then(|last| type_argument(&last.arguments))
        {
            Some(ty) => Self::parse(ty, generics).map(Box::new),
            None => Ok(Box::new(Self::Infer)),
        };
        Ok(match name.as_str() {
            "Rng" => Self::Rng,
            "Option" => Self::Option(argument()?),
            "ArrayView2" => Self::Row(argument()?, 2),
            "ArrayViewMut2" => Self::Mut(Box::new(Self::Row(argument()?, 2))),
            "Complex32" => Self::Complex(Number::Known(Scalar::F32)),
            "Complex64" => Self::Complex(Number::Known(Scalar::F64)),
            "Complex" => match *argument()? {
                Self::Infer => Self::Complex(Number::Infer),
                Self::Number(Number::Known(ty)) if ty.is_half() || !ty.is_float() => {
                    let problem = format!("`Complex<{ty}>` is not available in a kernel");
                    return Err(refuse(
                        path,
                        problem,
                        "use `Complex<f32>` or `Complex<f64>`",
                    ));
                }
                Self::Number(part) => Self::Complex(part),
                _ => return Err(unavailable(path, "this type")),
            },
            _ => return Err(unavailable(path, &format!("`{name}`"))),
        })
    }

    /// Only its tuples and the lengths of its arrays.
    pub(crate) fn lengths(&self) -> Self {
        match self {
            Self::Tuple(fields) => Self::Tuple(fields.iter().map(Self::lengths).collect()),
            Self::Array(element, len) => Self::Array(Box::new(element.lengths()), *len),
            _ => Self::Infer,
        }
    }

    /// How many scalars a value of this type holds, where that is written.
    pub(crate) fn scalars(&self) -> usize {
        match self {
            Self::Complex(_) => 2,
            Self::Tuple(fields) => fields.iter().map(Self::scalars).sum(),
            Self::Array(element, len) => element.scalars() * len.unwrap_or(1),
            _ => 1,
        }
    }
}

impl Number {
    pub(crate) fn named(name: &str, generics: &[String]) -> Option<Self> {
        if let Some(position) = generics.iter().position(|generic| generic == name) {
            return Some(Self::Generic(position));
        }
        let full = (name == "Full").then_some(Self::Full);
        full.or(Scalar::from_name(name).map(Self::Known))
    }

    pub(crate) fn resolve(&self, types: &[Scalar]) -> Option<Scalar> {
        match self {
            Self::Known(ty) => Some(*ty),
            Self::Full => Some(Scalar::F32),
            Self::Generic(position) => Some(types[*position]),
            Self::Infer => None,
        }
    }
}

/// The first type between angle brackets.
pub(crate) fn type_argument(arguments: &PathArguments) -> Option<&Type> {
    let PathArguments::AngleBracketed(arguments) = arguments else {
        return None;
    };
    arguments.args.iter().find_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    })
}

pub(crate) fn array_len(len: &syn::Expr) -> syn::Result<usize> {
    match len {
        syn::Expr::Group(len) => array_len(&len.expr),
        syn::Expr::Lit(syn::ExprLit {
            lit: syn::Lit::Int(literal),
            ..
        }) => {
            let len = literal.base10_parse().unwrap_or(usize::MAX);
            check_array_size(len, literal).map(|()| len)
        }
        _ => Err(refuse(
            len,
            "the length of an array in a kernel must be a literal",
            "write the number here, since a macro cannot see the value of a constant",
        )),
    }
}

pub(crate) fn check_array_size(scalars: usize, at: impl quote::ToTokens) -> syn::Result<()> {
    if scalars <= limits::ARRAY {
        return Ok(());
    }
    let problem = format!(
        "this array has more numbers than the limit of {}",
        limits::ARRAY
    );
    Err(refuse(at, problem, "pass it as a row, `&[T]`"))
}

/// The refusal of a type, or of one of its functions.
pub(crate) fn unavailable(at: impl quote::ToTokens, what: &str) -> syn::Error {
    let help = match what.trim_matches('`').split("::").next() {
        Some("Vec" | "Box" | "VecDeque" | "vec!") => {
            "use a fixed array such as `[f32; 8]`, or an `#[out]` row"
        }
        Some("i128" | "u128") => "use `i64` or `u64`",
        Some("char") => "use `u8` or `u32`",
        _ => {
            "a kernel works with numbers, `bool`, `Complex`, tuples, fixed arrays and rows; write an alias out in full"
        }
    };
    refuse(at, format!("{what} is not available in a kernel"), help)
}
