//! What `macro_rules!` adds to tokens: hygiene contexts, and invisible groups around fragments.

use proc_macro2::{Delimiter, Group, Ident, Spacing, TokenStream, TokenTree};
use syn::Expr;
use syn::ext::IdentExt;

/// Whether two identifiers name one variable or label.
pub(crate) fn same_name(a: &Ident, b: &Ident) -> bool {
    a.unraw() == b.unraw() && guess(a, b).unwrap_or(true)
}

/// For identifiers of one spelling from different macro expansions, whether they are probably one
/// name. `None` if they come from the same expansion, and so certainly are.
///
/// Hygiene has no stable API, but a span's debug text starts with its context, as in `#3 bytes(..)`.
/// An identifier that a procedural macro made has a context of its own too, yet is usually unhygienic.
pub(crate) fn guess(a: &Ident, b: &Ident) -> Option<bool> {
    let context = |name: &Ident| {
        let text = format!("{:?}", name.span());
        text.strip_prefix('#')?.split(' ').next().map(String::from)
    };
    let generated = |name: &Ident| {
        name.span()
            .source_text()
            .is_some_and(|text| name != text.trim_start_matches('\''))
    };
    (context(a) != context(b)).then(|| generated(a) || generated(b))
}

/// Puts parentheses around each `$e:expr` fragment that stands next to an operator.
///
/// rustc ignores invisible groups in the output of a procedural macro, so `$e * 2.0` would otherwise
/// become `x + 1.0 * 2.0`.
pub(crate) fn parenthesise_fragments(tokens: TokenStream) -> TokenStream {
    let tokens = Vec::from_iter(tokens);
    let rewritten = tokens.iter().enumerate().map(|(at, token)| {
        let TokenTree::Group(group) = token else {
            return token.clone();
        };
        let delimiter = match group.delimiter() {
            Delimiter::None if needs_parentheses(group, &tokens[..at], &tokens[at + 1..]) => {
                Delimiter::Parenthesis
            }
            delimiter => delimiter,
        };
        regrouped(group, delimiter, parenthesise_fragments(group.stream()))
    });
    rewritten.collect()
}

fn needs_parentheses(fragment: &Group, before: &[TokenTree], after: &[TokenTree]) -> bool {
    use TokenTree::{Group, Ident, Punct};
    let postfix = match after {
        [Punct(dot), ..] => dot.as_char() == '.' && dot.spacing() == Spacing::Alone,
        [Group(group), ..] => matches!(
            group.delimiter(),
            Delimiter::Parenthesis | Delimiter::Bracket
        ),
        _ => false,
    };
    let infix = match after {
        [Punct(first), Punct(second), ..] if first.as_char() == '=' => second.as_char() == '=',
        [Punct(operator), ..] => !",;:=#".contains(operator.as_char()),
        [Ident(word), ..] => word == "as",
        _ => false,
    };
    let prefix = match before {
        [.., Punct(first), Punct(second)] if first.spacing() == Spacing::Joint => {
            !["=>", "->"].contains(&&*format!("{first}{second}"))
        }
        [.., Punct(operator)] => !",;:=".contains(operator.as_char()),
        [.., Ident(word)] => word == "mut",
        _ => false,
    };
    if !(prefix || infix || postfix) {
        return false;
    }
    // A type or pattern that also reads as an expression, such as `1 | 2`, may be in parentheses too.
    let Ok(mut expr) = syn::parse2::<Expr>(fragment.stream()) else {
        return false;
    };
    while let Expr::Group(inner) = expr {
        expr = *inner.expr;
    }
    match expr {
        Expr::Unary(_) | Expr::Reference(_) => postfix,
        Expr::Lit(literal) => postfix && quote::quote!(#literal).to_string().starts_with('-'),
        Expr::If(_) | Expr::Match(_) | Expr::Closure(_) | Expr::Return(_) | Expr::Break(_) => {
            infix || postfix
        }
        Expr::Binary(_) | Expr::Cast(_) | Expr::Range(_) | Expr::Assign(_) => true,
        _ => false,
    }
}

/// A group in the place of `old`, with its span.
pub(crate) fn regrouped(old: &Group, delimiter: Delimiter, tokens: TokenStream) -> TokenTree {
    let mut group = Group::new(delimiter, tokens);
    group.set_span(old.span());
    group.into()
}
