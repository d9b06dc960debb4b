//! A marked function as the user wrote it, with the helpers that it calls.

pub(crate) mod bundle;
mod callees;
pub(crate) mod error;
pub(crate) mod hygiene;
pub(crate) mod limits;
pub(crate) mod macros;
mod options;
pub(crate) mod path;

use std::rc::Rc;

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::{FnArg, ItemFn, PatType, Path};

use crate::syntax::error::{gather, refuse};
use crate::syntax::limits::check_depth;
pub(crate) use callees::axis_argument;
pub(crate) use options::Options;

/// Which attribute a function has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    /// `#[fused_kernel]`.
    Kernel,
    /// `#[fused_fn]`.
    Helper,
}

/// A function with one of our attributes.
#[derive(Clone, Debug)]
pub struct AnnotatedItem {
    /// The attribute.
    pub marker: Marker,
    /// The tokens between its parentheses.
    pub options: TokenStream,
    /// The function, without the attribute.
    pub item: TokenStream,
}

/// An annotated function, with its options and the helpers that it calls.
#[derive(Clone)]
pub(crate) struct ParsedFn {
    pub(crate) annotated: AnnotatedItem,
    pub(crate) function: ItemFn,
    pub(crate) options: Options,
    /// The paths by which it calls helpers, each once.
    pub(crate) calls: Vec<Path>,
    /// The helper for each of those paths, once they are known.
    pub(crate) callees: Vec<Rc<ParsedFn>>,
    /// Whether it is compiled for a target whose `usize` has 32 bits.
    pub(crate) is_32_bit: bool,
}

impl ParsedFn {
    pub(crate) fn parse(mut annotated: AnnotatedItem) -> syn::Result<Self> {
        check_depth(&annotated.item)?;
        check_depth(&annotated.options)?;
        annotated.item = hygiene::parenthesise_fragments(annotated.item);
        let function: ItemFn = syn::parse2(annotated.item.clone())?;
        let options = Options::parse(annotated.marker, annotated.options.clone())?;
        check_header(&function.sig)?;
        let calls = callees::find(&function, &options)?;
        Ok(Self {
            annotated,
            function,
            options,
            calls,
            callees: Vec::new(),
            is_32_bit: false,
        })
    }

    pub(crate) fn name(&self) -> String {
        self.function.sig.ident.unraw().to_string()
    }

    /// The position and source of the helper that `path` calls.
    pub(crate) fn callee(&self, path: &Path) -> Option<(usize, &Rc<ParsedFn>)> {
        let wanted = path::names(path);
        let mut calls = self.calls.iter().map(path::names);
        let position = calls.position(|call| call == wanted)?;
        Some((position, self.callees.get(position)?))
    }
}

pub(crate) fn params(signature: &syn::Signature) -> impl Iterator<Item = &PatType> {
    signature.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(param) => Some(param),
        FnArg::Receiver(_) => None,
    })
}

pub(crate) fn last_name(path: &Path) -> String {
    let last = path.segments.last();
    last.map_or_else(String::new, |segment| segment.ident.unraw().to_string())
}

fn check_header(signature: &syn::Signature) -> syn::Result<()> {
    let (mut errors, ours) = (Vec::new(), "a kernel or helper cannot be");
    let mut report = |at: &dyn quote::ToTokens, what, help| {
        errors.push(refuse(at, format!("{ours} {what}"), help))
    };
    if let Some(token) = &signature.asyncness {
        report(token, "`async`", "remove `async`");
    }
    if let syn::Safety::Unsafe(token) = &signature.safety {
        let help = "put unsafe code in the body of a `#[fused_fn(opaque)]` helper";
        report(token, "`unsafe`", help);
    }
    for param in &signature.generics.params {
        if !matches!(param, syn::GenericParam::Lifetime(_)) {
            let help = "list the types in the attribute, as in `types(Real = [f32, f64])`";
            report(param, "generic", help);
        }
    }
    if let Some(receiver) = signature.receiver() {
        let help = "make it a free function, and pass the fields that it needs";
        report(receiver, "a method", help);
    }
    gather(errors)
}
