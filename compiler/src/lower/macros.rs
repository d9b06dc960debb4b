//! The macros that a kernel may use.

use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Expr, ExprMatch, Lit, Macro, Token, parse_quote};

use super::val::Val;
use super::{Lowerer, Res, Stop, unsupported};
use crate::ir::{FailureKind, Op};
use crate::syntax::last_name;
use crate::syntax::shape::unavailable;

pub(crate) fn matches_as_match(call: &Macro) -> syn::Result<ExprMatch> {
    let parse = |input: ParseStream| {
        let subject: Expr = input.parse()?;
        input.parse::<Token![,]>()?;
        let pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
        let guard = input
            .parse::<Option<Token![if]>>()?
            .map(|_| input.parse::<Expr>())
            .transpose()?
            .into_iter();
        input.parse::<Option<Token![,]>>()?;
        Ok(parse_quote!(match (#subject) { #pattern #(if #guard)* => true, _ => false }))
    };
    parse.parse2(call.tokens.clone())
}

/// A panic's format string, as written. Its arguments are not evaluated.
fn message(format: Option<&Expr>) -> Option<String> {
    match format {
        Some(Expr::Lit(syn::ExprLit {
            lit: Lit::Str(text),
            ..
        })) => Some(text.value()),
        Some(Expr::Group(inner)) => message(Some(&inner.expr)),
        _ => None,
    }
}

impl Lowerer {
    pub(super) fn macro_call(&mut self, call: &Macro) -> Res<Val> {
        let name = last_name(&call.path);
        // The library has two more forms of `assert!`, which give the failure's kind.
        let kind = match name.as_str() {
            "assert_divisor" if self.in_library() => FailureKind::DivisionByZero,
            "assert_no_overflow" if self.in_library() => FailureKind::Overflow,
            _ => FailureKind::Other,
        };
        let operands = match name.as_str() {
            _ if kind != FailureKind::Other => 1,
            "matches" => return self.match_expr(&matches_as_match(call)?),
            "panic" | "unreachable" => 0,
            "assert" => 1,
            "assert_eq" | "assert_ne" => 2,
            // A kernel has the meaning of a release build.
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                self.dry_run(&mut |this| {
                    this.assertion(
                        call,
                        &name["debug_".len()..],
                        kind,
                        if name == "debug_assert" { 1 } else { 2 },
                    )
                });
                return Ok(Val::unit());
            }
            "vec" => return Err(unavailable(&call.path, "`vec!`").into()),
            "println" | "eprintln" | "print" | "eprint" | "dbg" => {
                return unsupported(
                    &call.path,
                    &format!("`{name}!`"),
                    "return the value as another output, or print in a `#[fused_fn(opaque)]` helper",
                );
            }
            _ => {
                return unsupported(
                    &call.path,
                    &format!("`{name}!`"),
                    "a kernel cannot expand other macros: use a closure or a `#[fused_fn]`",
                );
            }
        };
        self.assertion(call, &name, kind, operands)
    }

    /// Lowers a macro that fails unless its first `operands` arguments pass its test.
    fn assertion(
        &mut self,
        call: &Macro,
        name: &str,
        kind: FailureKind,
        operands: usize,
    ) -> Res<Val> {
        let args: Vec<_> = call
            .parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?
            .into_iter()
            .collect();
        let (holds, default) = match &args[..operands.min(args.len())] {
            [] if name == "unreachable" => (self.no, "entered unreachable code".to_owned()),
            [] => (self.no, "explicit panic".to_owned()),
            [condition] => (
                self.condition(condition)?,
                format!("assertion failed: {}", readable(condition)),
            ),
            [left, right, ..] => {
                let sides = (self.expr(left)?, self.expr(right)?);
                let equal = self.equal(sides.0, sides.1)?;
                let (holds, sign) = if name == "assert_eq" {
                    (equal, "==")
                } else {
                    (self.op(Op::Not, &[equal]), "!=")
                };
                (
                    holds,
                    format!(
                        "assertion failed: {} {sign} {}",
                        readable(left),
                        readable(right)
                    ),
                )
            }
        };
        for argument in args
            .iter()
            .skip(operands + 1)
            .filter(|argument| !matches!(argument, Expr::Assign(_)))
        {
            self.dry_run(&mut |this| this.expr(argument));
        }
        self.span = call.bang_token.span;
        self.check_as(kind, holds, &message(args.get(operands)).unwrap_or(default));
        if operands == 0 {
            Err(Stop::Diverged)
        } else {
            Ok(Val::unit())
        }
    }
}

/// The expression on one line, the same in a macro and in a build script.
fn readable(expr: &Expr) -> String {
    let Ok(file) = syn::parse2(quote::quote!(const _: () = #expr;)) else {
        return String::new();
    };
    let text = prettyplease::unparse(&file);
    let text = text
        .trim()
        .trim_start_matches("const _: () =")
        .trim_end_matches(';');
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
