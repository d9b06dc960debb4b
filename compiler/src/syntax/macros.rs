//! The syntax of the macros that a kernel may use.

use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Expr, ExprMatch, Macro, Token, parse_quote};

pub(crate) fn arguments(call: &Macro) -> syn::Result<Vec<Expr>> {
    call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)
        .map(Vec::from_iter)
}

/// The value and the length of `vec![value; len]`.
pub(crate) fn repeated(call: &Macro) -> Option<[Expr; 2]> {
    let parse = |input: ParseStream| {
        let (value, _, len): (Expr, Token![;], Expr) =
            (input.parse()?, input.parse()?, input.parse()?);
        Ok([value, len])
    };
    parse.parse2(call.tokens.clone()).ok()
}

/// How many arguments an assertion tests. The rest are its message.
pub(crate) fn tested_arguments(name: &str) -> usize {
    match name {
        "assert" => 1,
        "assert_eq" | "assert_ne" => 2,
        _ => 0,
    }
}

/// What `matches!` expands to.
pub(crate) fn matches_as_match(call: &Macro) -> syn::Result<ExprMatch> {
    let parse = |input: ParseStream| {
        let (subject, _): (Expr, Token![,]) = (input.parse()?, input.parse()?);
        let pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
        let keyword: Option<Token![if]> = input.parse()?;
        let guard = keyword.map(|_| input.parse::<Expr>()).transpose()?;
        input.parse::<Option<Token![,]>>()?;
        Ok(parse_quote!(match (#subject) { #pattern #keyword #guard => true, _ => false }))
    };
    parse.parse2(call.tokens.clone())
}
