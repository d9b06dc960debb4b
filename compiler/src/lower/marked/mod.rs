//! The user's own items: generic functions, `impl`s and traits, derived traits, and constants.
//!
//! Nothing is compiled generically. Each call gives the callee's parameters fresh inference variables,
//! unifies those with the arguments, and inlines the body.

mod calls;
mod claims;
mod constants;
mod derived;
mod identity;
mod impls;
mod instance;
mod num_traits;
mod operators;
mod overlap;
mod paths;
mod protocols;
mod receivers;
mod samples;
mod survey;

use std::rc::Rc;

use syn::{Item, Path};

pub(super) use claims::Claims;
pub(crate) use claims::{Claim, ClaimKind, Receiver};
pub(crate) use constants::declared_constants;
pub(crate) use identity::{Identity, identity, sample_arguments};
pub(crate) use survey::{may_be_hidden, scope_claims};

use super::{Generics, InlineFrame, Ty};
use crate::ir::Scalar;
use crate::syntax::generics::{bounds, traits};
use crate::syntax::path::names;
use crate::syntax::{ItemRef, Kind, Namespace};

/// A trait that a bound or an `impl` names.
#[derive(Clone, PartialEq)]
pub(super) enum Trait {
    Marked(ItemRef),
    /// One of std or of num-traits, by its own name.
    Foreign(String),
    /// Any other.
    Unmarked(String),
}

/// That a generic parameter, or `Self`, has a trait.
#[derive(Clone)]
pub(super) struct Bound {
    parameter: String,
    of: Trait,
}

impl Trait {
    fn at(path: &Path, namespace: &Namespace) -> Self {
        match namespace.item(&names(path), Kind::Type) {
            Some(item) => Self::Marked(item),
            None => {
                let mut expanded = namespace.expanded(path);
                let is_foreign =
                    crate::syntax::path::is_foreign_trait(&expanded) || expanded == ["Drop"];
                let name = expanded.pop().unwrap_or_default();
                if is_foreign {
                    Self::Foreign(name)
                } else {
                    Self::Unmarked(name)
                }
            }
        }
    }

    fn source(&self) -> Option<(&ItemRef, &syn::ItemTrait)> {
        match self {
            Self::Marked(member) => match member.item() {
                Item::Trait(item) => Some((member, item)),
                _ => None,
            },
            Self::Foreign(_) | Self::Unmarked(_) => None,
        }
    }

    fn is(&self, name: &str) -> bool {
        matches!(self, Self::Foreign(own) if own == name)
    }

    /// The trait and all its supertraits.
    fn implied(self) -> Vec<Self> {
        let (mut all, mut next) = (vec![self], 0);
        while let Some(known) = all.get(next).cloned() {
            for (member, item) in known.source().into_iter() {
                let own = bounds(&item.generics)
                    .into_iter()
                    .filter(|(of, _)| of == "Self");
                for path in traits(&item.supertraits).chain(own.map(|(_, path)| path)) {
                    super::intern(&mut all, Self::at(path, &member.namespace()));
                }
            }
            next += 1;
        }
        all
    }
}

impl InlineFrame {
    /// Adds the bounds of these parameters, which are written in the frame's namespace.
    pub(super) fn add_bounds(&mut self, params: &syn::Generics) {
        for (parameter, path) in bounds(params) {
            self.add_bound(&parameter, Trait::at(path, &self.generics.items));
        }
    }

    fn add_bound(&mut self, parameter: &str, of: Trait) {
        let bound = |of| Bound {
            parameter: parameter.into(),
            of,
        };
        self.bounds.extend(of.implied().into_iter().map(bound));
    }

    /// The traits of the parameter with this name.
    fn traits_of<'a>(&'a self, parameter: &'a str) -> impl Iterator<Item = &'a Trait> {
        let own = self
            .bounds
            .iter()
            .filter(move |bound| bound.parameter == parameter);
        own.map(|bound| &bound.of)
    }

    /// This frame, and those of the marked functions that led to it.
    fn ancestors(self: &Rc<Self>) -> impl Iterator<Item = &Rc<Self>> {
        std::iter::successors(Some(self), |frame| frame.caller.as_ref())
    }
}

/// How kernels take a marked type to lie in memory, in bytes.
#[derive(PartialEq)]
pub(crate) struct StructLayout {
    pub(crate) size: usize,
    pub(crate) align: usize,
    /// The offset of each field of a struct.
    pub(crate) offsets: Vec<usize>,
}

/// The layout of a type that has no generic parameters, if it can be an operand's element.
pub(crate) fn struct_layout(item: &ItemRef, is_32_bit: bool) -> Option<StructLayout> {
    let no_args = || Ok(Vec::new());
    let ty = Ty::marked(item, no_args, &Generics::default(), item.item()).ok()??;
    let number = |ty: &Ty| -> Option<Scalar> {
        match ty {
            Ty::Scalar(ty) => Some(*ty),
            _ => None,
        }
    };
    let layout = ty.layout(&number, is_32_bit).ok()?;
    Some(StructLayout {
        size: layout.size,
        align: layout.align,
        offsets: layout.offsets,
    })
}
