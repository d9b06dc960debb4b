//! The types of the kernel language, and how they are written.
//!
//! A [`SymValue`](super::SymValue) shows its own structure, and each of its numbers has an inference
//! variable. A [`Ty`] is needed where there is no value yet: for written types, for generic parameters,
//! and to look methods up.

mod adt;
mod ascribe;
mod infer;
mod width;

use std::rc::Rc;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Expr, GenericArgument, PathArguments, PathSegment, Type};

use crate::ir::{Operand, Role, Scalar};
use crate::syntax::error::refuse;
use crate::syntax::limits;
pub(super) use adt::AdtDef;
pub(super) use infer::{TyConstraint, TyVar, Types};

/// A type. A shared reference is the same as its target.
#[derive(Clone, PartialEq)]
pub(super) enum Ty {
    Scalar(Scalar),
    Tuple(Vec<Ty>),
    /// The element, and the length.
    Array(Box<[Ty; 2]>),
    /// A slice or an ndarray view: the element, and the rank.
    View(Box<Ty>, usize),
    /// A struct or an enum, with its generic arguments.
    Adt(Rc<AdtDef>, Vec<Ty>),
    Mut(Box<Ty>),
    /// An array's length. As in rustc it is a kind of type, so that it can be inferred or generic.
    Const(usize),
    /// A generic parameter of a definition, by position.
    Param(usize),
    Var(TyVar),
    /// `_`, or a type that cannot be written, such as a closure's. It fits any value.
    Infer,
}

/// The type that each generic name stands for.
pub(super) type Generics<'a> = &'a [(String, Ty)];

impl Ty {
    pub(super) fn array(element: Ty, len: usize) -> Self {
        Self::Array(Box::new([element, Self::Const(len)]))
    }

    /// The type of one element of an operand.
    pub(super) fn element_of(operand: &Operand) -> Self {
        let mut ty = Self::Scalar(operand.scalar);
        if operand.complex {
            ty = Self::Adt(AdtDef::builtin("Complex"), vec![ty]);
        }
        operand
            .fixed
            .iter()
            .rfold(ty, |ty, len| Self::array(ty, *len))
    }

    /// An operand with elements of this type, and the type of its numbers as written. `number` resolves
    /// that. The error is the part of the type that no operand can hold.
    pub(super) fn as_operand(
        &self,
        name: String,
        role: Role,
        number: impl FnOnce(&Ty) -> Option<Scalar>,
    ) -> Result<(Operand, &Ty), &Ty> {
        let (mut ty, mut fixed) = (self, Vec::new());
        while let Some((element, len)) = ty.as_array() {
            ty = element;
            fixed.push(len);
        }
        let complex = ty.is_adt("Complex");
        let ty = if complex { &ty.args()[0] } else { ty };
        let operand = Operand::new(name, role, number(ty).ok_or(ty)?);
        Ok((
            Operand {
                fixed,
                complex,
                ..operand
            },
            ty,
        ))
    }

    /// A tuple's fields, or else the type itself.
    pub(super) fn fields(&self) -> &[Ty] {
        match self {
            Self::Tuple(fields) => fields,
            single => std::slice::from_ref(single),
        }
    }

    /// The types that it is made of.
    pub(super) fn args(&self) -> &[Ty] {
        match self {
            Self::Tuple(args) | Self::Adt(_, args) => args,
            Self::Array(args) => &args[..],
            Self::View(arg, _) | Self::Mut(arg) => std::slice::from_ref(arg),
            _ => &[],
        }
    }

    /// The same type with each of its [`Self::args`] changed.
    pub(super) fn map_args(&self, mut change: impl FnMut(&Ty) -> Ty) -> Self {
        match self {
            Self::Tuple(args) => Self::Tuple(args.iter().map(change).collect()),
            Self::Adt(def, args) => Self::Adt(def.clone(), args.iter().map(change).collect()),
            Self::Array(args) => Self::Array(Box::new(args.each_ref().map(change))),
            Self::View(arg, rank) => Self::View(Box::new(change(arg)), *rank),
            Self::Mut(arg) => Self::Mut(Box::new(change(arg))),
            _ => self.clone(),
        }
    }

    /// Replaces each generic parameter by its argument.
    pub(super) fn substitute(&self, args: &[Ty]) -> Self {
        match self {
            Self::Param(position) => args[*position].clone(),
            _ => self.map_args(|ty| ty.substitute(args)),
        }
    }

    /// Whether it is the struct or enum of this name.
    pub(super) fn is_adt(&self, name: &str) -> bool {
        matches!(self, Self::Adt(def, _) if def.name == name)
    }

    /// An array's element and length, if the length is a literal.
    pub(super) fn as_array(&self) -> Option<(&Ty, usize)> {
        match (self, self.args()) {
            (Self::Array(_), [element, Self::Const(len)]) => Some((element, *len)),
            _ => None,
        }
    }

    /// How many scalars a value of this type holds, as far as that is known.
    pub(super) fn scalars(&self) -> usize {
        match self {
            Self::Tuple(fields) => fields.iter().map(Self::scalars).sum(),
            Self::Array(args) => args.iter().map(Self::scalars).product(),
            Self::Adt(def, args) if !def.is_enum() => {
                def.field_types(args).map(|ty| ty.scalars()).sum()
            }
            Self::Const(len) => *len,
            _ => 1,
        }
    }

    pub(super) fn parse(ty: &Type, generics: Generics) -> syn::Result<Self> {
        let parse = |ty: &Type| Self::parse(ty, generics);
        Ok(match ty {
            Type::Paren(ty) => parse(&ty.elem)?,
            Type::Group(ty) => parse(&ty.elem)?,
            Type::Infer(_) => Self::Infer,
            Type::Reference(ty) if ty.mutability.is_some() => Self::Mut(Box::new(parse(&ty.elem)?)),
            Type::Reference(ty) => parse(&ty.elem)?,
            Type::Slice(ty) => Self::View(Box::new(parse(&ty.elem)?), 1),
            Type::Tuple(ty) => Self::Tuple(ty.elems.iter().map(parse).collect::<Result<_, _>>()?),
            Type::Array(array) => {
                let len = match &array.len {
                    Expr::Infer(_) => Self::Infer,
                    len => Self::Const(array_len(len)?),
                };
                let ty = Self::Array(Box::new([parse(&array.elem)?, len]));
                check_array_size(ty.scalars(), array).map(|()| ty)?
            }
            Type::Path(named) if named.qself.is_none() => {
                let last = &named.path.segments[named.path.segments.len() - 1];
                Self::named(last, generics)?.ok_or_else(|| unavailable(named, &last.ident))?
            }
            _ => {
                return Err(refuse(
                    ty,
                    "this type is not available in a kernel",
                    OTHER_TYPES,
                ));
            }
        })
    }

    pub(super) fn returned(output: &syn::ReturnType, generics: Generics) -> syn::Result<Self> {
        match output {
            syn::ReturnType::Default => Ok(Self::Tuple(Vec::new())),
            syn::ReturnType::Type(_, ty) => Self::parse(ty, generics),
        }
    }

    /// The type that one segment of a path names, if it names one.
    pub(super) fn named(segment: &PathSegment, generics: Generics) -> syn::Result<Option<Self>> {
        let name = syn::ext::IdentExt::unraw(&segment.ident).to_string();
        if let Some((_, ty)) = generics.iter().find(|(generic, _)| *generic == name) {
            return Ok(Some(ty.clone()));
        }
        let arg = |position| match type_arguments(&segment.arguments).nth(position) {
            Some(ty) => Self::parse(ty, generics),
            None => Ok(Self::Infer),
        };
        let complex = |part| Self::Adt(AdtDef::builtin("Complex"), vec![Self::Scalar(part)]);
        if let Some(number) = Scalar::from_name(&name) {
            return Ok(Some(Self::Scalar(number)));
        }
        if let Some((rank, is_mutable)) = super::view::ndarray_view(&name) {
            let view = Self::View(Box::new(arg(0)?), rank);
            return Ok(Some(match is_mutable {
                true => Self::Mut(Box::new(view)),
                false => view,
            }));
        }
        Ok(Some(match (name.as_str(), AdtDef::find(&name)) {
            ("Full", _) => Self::Scalar(Scalar::F32),
            ("Complex32", _) => complex(Scalar::F32),
            ("Complex64", _) => complex(Scalar::F64),
            (_, Some(def)) => {
                let args = (0..def.bounds.len())
                    .map(arg)
                    .collect::<Result<Vec<_>, _>>()?;
                def.check_bounds(&args, segment)?;
                Self::Adt(def, args)
            }
            _ => return Ok(None),
        }))
    }

    /// The Rust type of a named constant, given the type of its numbers.
    pub(super) fn tokens(&self, number: Scalar) -> TokenStream {
        let args = self.args().iter().map(|arg| arg.tokens(number));
        match self {
            Self::Array(_) => quote!([#(#args);*]),
            Self::Const(len) => quote!(#len),
            Self::Adt(def, _) => {
                let name = format_ident!("{}", def.name);
                quote!(::fused_kernel::prelude::#name<#(#args),*>)
            }
            _ => type_tokens(number),
        }
    }
}

/// A number type, by a path that no name of the user's can hide.
pub(crate) fn type_tokens(ty: Scalar) -> TokenStream {
    let name = Ident::new(ty.name(), Span::call_site());
    match ty.is_half() {
        true => quote!(::fused_kernel::half::#name),
        false => quote!(::core::primitive::#name),
    }
}

/// The types between angle brackets.
pub(super) fn type_arguments(arguments: &PathArguments) -> impl Iterator<Item = &Type> {
    let written = match arguments {
        PathArguments::AngleBracketed(written) => Some(&written.args),
        _ => None,
    };
    written.into_iter().flatten().filter_map(|arg| match arg {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    })
}

pub(super) fn array_len(len: &Expr) -> syn::Result<usize> {
    match len {
        Expr::Group(len) => array_len(&len.expr),
        Expr::Lit(syn::ExprLit {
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

pub(super) fn check_array_size(scalars: usize, at: impl quote::ToTokens) -> syn::Result<()> {
    let limit = limits::ARRAY;
    if scalars <= limit {
        return Ok(());
    }
    let problem = format!("this array has more numbers than the limit of {limit}");
    Err(refuse(at, problem, "pass it as a row, `&[T]`"))
}

const OTHER_TYPES: &str = "a kernel works with numbers, `bool`, `Complex`, tuples, fixed arrays and rows; write an alias out in full";

/// The refusal of the type with this name.
pub(super) fn unavailable(at: impl quote::ToTokens, name: impl ToString) -> syn::Error {
    let name = name.to_string();
    let help = match name.as_str() {
        "Vec" | "Box" | "VecDeque" => {
            "take a row as `&[T]`; for working memory, use `vec![value; len]` or an array such as `[f32; 8]`"
        }
        "i128" | "u128" => "use `i64` or `u64`",
        "char" => "use `u8` or `u32`",
        _ => OTHER_TYPES,
    };
    refuse(at, format!("`{name}` is not available in a kernel"), help)
}
