//! The types of the kernel language, and how they are written.
//!
//! A [`SymValue`](super::SymValue) shows its own structure, and each of its numbers has an inference
//! variable. A [`Ty`] is needed where there is no value yet: for written types, for generic parameters,
//! and to look methods up.

mod adt;
mod ascribe;
mod evaluate;
mod infer;
mod names;
mod record;
mod spelling;
mod variants;
mod width;

use std::rc::Rc;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};

use crate::ir::{Operand, Record, Scalar};
use crate::syntax::error::refuse;
use crate::syntax::limits;
pub(super) use adt::AdtDef;
pub(super) use evaluate::wrapped;
pub(super) use infer::{TyConstraint, TyVar, Types};
pub(super) use names::{Generics, check_cfg, type_arguments, unavailable};
pub(crate) use spelling::generic_key;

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
    /// An array's length, or another const argument. As in rustc it is a kind of type, so that it can be inferred or generic.
    Const(usize),
    /// A generic parameter of a definition, by position.
    Param(usize),
    Var(TyVar),
    /// `_`, or a type that cannot be written, such as a closure's. It fits any value.
    Infer,
}

impl Ty {
    pub(super) fn array(element: Ty, len: usize) -> Self {
        Self::Array(Box::new([element, Self::Const(len)]))
    }

    /// The type of one element of an operand, given the type of each record.
    pub(super) fn element_of(operand: &Operand, records: &[(Record, Ty)]) -> Self {
        let marked = (records.iter()).find(|(record, _)| operand.record.as_ref() == Some(record));
        let mut ty = marked.map_or(Self::Scalar(operand.scalar), |(_, ty)| ty.clone());
        if operand.complex {
            ty = Self::Adt(AdtDef::builtin("Complex"), vec![ty]);
        }
        operand
            .fixed
            .iter()
            .rfold(ty, |ty, len| Self::array(ty, *len))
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
            Self::Param(position) => args.get(*position).cloned().unwrap_or(Self::Infer),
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
            Self::Array(args) => args[0].scalars().saturating_mul(args[1].scalars()),
            // An empty struct counts too, so that the limit on arrays bounds the size of every value.
            Self::Adt(def, args) if !def.is_enum() || def.origin.is_some() => def
                .field_types(args)
                .map(|ty| ty.scalars())
                .sum::<usize>()
                .max(1),
            Self::Const(len) => *len,
            _ => 1,
        }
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

pub(super) fn check_array_size(scalars: usize, at: impl quote::ToTokens) -> syn::Result<()> {
    let limit = limits::ARRAY;
    if scalars <= limit {
        return Ok(());
    }
    let problem = format!("this array has more numbers than the limit of {limit}");
    Err(refuse(at, problem, "pass it as a row, `&[T]`"))
}
