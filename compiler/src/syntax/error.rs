//! Errors in the user's source.

use std::fmt::Display;

use proc_macro2::Span;
use quote::ToTokens;

/// Says what is wrong with `tokens`, and what to do.
pub(crate) fn refuse(tokens: impl ToTokens, problem: impl Display, help: &str) -> syn::Error {
    syn::Error::new_spanned(tokens, format!("{problem}\nhelp: {help}"))
}

pub(crate) fn refuse_at(span: Span, problem: impl Display, help: &str) -> syn::Error {
    syn::Error::new(span, format!("{problem}\nhelp: {help}"))
}

/// Fails with all the errors together, if there are any.
pub(crate) fn gather(errors: impl IntoIterator<Item = syn::Error>) -> syn::Result<()> {
    let mut errors = errors.into_iter();
    let Some(mut all) = errors.next() else {
        return Ok(());
    };
    all.extend(errors);
    Err(all)
}
