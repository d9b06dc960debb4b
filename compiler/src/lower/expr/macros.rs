//! The macros that a kernel may use: `matches!`, and those that fail.

use syn::{Expr, Lit, Macro};

use crate::ir::FailureKind;
use crate::lower::{FALSE, Lowerer, Res, Stop, SymValue, Ty};
use crate::syntax::last_name;
use crate::syntax::macros::{arguments, matches_as_match, tested_arguments};

pub(super) fn string_literal(expr: &Expr) -> Option<String> {
    let Expr::Lit(written) = super::ungrouped(expr) else {
        return None;
    };
    let Lit::Str(text) = &written.lit else {
        return None;
    };
    Some(text.value())
}

impl Lowerer {
    pub(crate) fn macro_call(&mut self, call: &Macro) -> Res<SymValue> {
        let name = last_name(&call.path);
        let help = match name.as_str() {
            "matches" => return self.match_expr(&matches_as_match(call)?, &Ty::Infer),
            "panic" | "unreachable" | "assert" | "assert_eq" | "assert_ne" => {
                return self.assertion(call, &name, FailureKind::Other);
            }
            // The library has two more forms of `assert!`, which give the kind of the failure.
            "assert_divisor" if self.in_library() => {
                return self.assertion(call, "assert", FailureKind::DivisionByZero);
            }
            "assert_no_overflow" if self.in_library() => {
                return self.assertion(call, "assert", FailureKind::Overflow);
            }
            // A kernel has the meaning of a release build, where these still guide inference.
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                self.dry_run(&mut |this| {
                    this.assertion(call, &name["debug_".len()..], FailureKind::Other)
                });
                return Ok(SymValue::unit());
            }
            "vec" => return self.vec_macro(call),
            "println" | "eprintln" | "print" | "eprint" | "dbg" => {
                "return the value as another output, or print in a `#[fused_fn(opaque)]` helper"
            }
            _ => "a kernel cannot expand other macros: use a closure or a `#[fused_fn]`",
        };
        self.unsupported(&call.path, &format!("`{name}!`"), help)
    }

    /// The failure's message is the format string as written. Its arguments only guide inference.
    fn assertion(&mut self, call: &Macro, name: &str, kind: FailureKind) -> Res<SymValue> {
        let args = arguments(call)?;
        let (tested, message) = args.split_at(tested_arguments(name).min(args.len()));
        let (holds, default) = match tested {
            [] if name == "unreachable" => (FALSE, "entered unreachable code".to_owned()),
            [] => (FALSE, "explicit panic".to_owned()),
            [test] => (
                self.condition(test)?,
                format!("assertion failed: {}", readable(test)),
            ),
            [left, right, ..] => {
                let sides = (self.expr(left)?, self.expr(right)?);
                let (equal, sign) = (
                    self.equal(sides.0, sides.1)?,
                    if name == "assert_eq" { "==" } else { "!=" },
                );
                let text = format!(
                    "assertion failed: {} {sign} {}",
                    readable(left),
                    readable(right)
                );
                (self.negated_if(name == "assert_ne", equal), text)
            }
        };
        for argument in message
            .iter()
            .skip(1)
            .filter(|arg| !matches!(arg, Expr::Assign(_)))
        {
            self.dry_run(&mut |this| this.expr(argument));
        }
        self.blame(call.bang_token.span);
        self.check(
            kind,
            holds,
            &message.first().and_then(string_literal).unwrap_or(default),
        );
        if tested.is_empty() {
            Err(Stop::Diverged)
        } else {
            Ok(SymValue::unit())
        }
    }
}

/// The expression on one line. Unlike its tokens' text, this is the same in a macro and in a build script.
fn readable(expr: &Expr) -> String {
    let file = syn::parse2(quote::quote!(const _: () = #expr;));
    let text = file
        .map(|file| prettyplease::unparse(&file))
        .unwrap_or_default();
    let text = text
        .trim()
        .trim_start_matches("const _: () =")
        .trim_end_matches(';');
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
