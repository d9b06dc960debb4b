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

#[derive(Clone)]
pub(crate) struct ParsedFn {
    pub(crate) marked: AnnotatedItem,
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
    pub(crate) fn parse(mut marked: AnnotatedItem) -> syn::Result<Self> {
        check_depth(&marked.item)?;
        check_depth(&marked.options)?;
        marked.item = hygiene::parenthesise_fragments(marked.item);
        let function: ItemFn = syn::parse2(marked.item.clone())?;
        let options = Options::parse(marked.marker, marked.options.clone())?;
        check_header(&function.sig)?;
        let calls = callees::find(&function, &options)?;
        Ok(Self {
            marked,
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
        let position = self
            .calls
            .iter()
            .position(|call| path::names(call) == wanted)?;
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
    let mut errors = Vec::new();
    if let Some(token) = signature.asyncness {
        errors.push(refuse(
            token,
            "a kernel or helper cannot be `async`",
            "remove `async`",
        ));
    }
    if let syn::Safety::Unsafe(token) = signature.safety {
        let help = "put unsafe code in the body of a `#[fused_fn(opaque)]` helper";
        errors.push(refuse(token, "a kernel or helper cannot be `unsafe`", help));
    }
    for param in &signature.generics.params {
        if !matches!(param, syn::GenericParam::Lifetime(_)) {
            let help = "list the types in the attribute, as in `types(Real = [f32, f64])`";
            errors.push(refuse(param, "a kernel or helper cannot be generic", help));
        }
    }
    if let Some(FnArg::Receiver(receiver)) = signature.inputs.first() {
        let help = "make it a free function, and pass the fields that it needs";
        errors.push(refuse(
            receiver,
            "a kernel or helper cannot be a method",
            help,
        ));
    }
    gather(errors)
}
