//! Several `impl`s that fit one call. A kernel does not tell `&T` from `T`, nor a value of a generic type
//! from one of the type that it stands for. That is harmless where the functions agree.

use super::impls::{Candidate, source};
use crate::lower::expr::{method_of, ungrouped};
use crate::lower::{Generics, Lowerer, Res, Ty};
use crate::syntax::{last_name, params};
use proc_macro2::{TokenStream, TokenTree};
use syn::{Expr, Stmt};

/// The text of a body without its `&`s and dereferences, and with `Self` for the name of its type.
pub(super) fn outline(tokens: TokenStream, owner: Option<&syn::Ident>) -> String {
    let (mut text, mut after_operand) = (String::new(), false);
    for token in tokens {
        match &token {
            TokenTree::Punct(sign)
                if !after_operand && "&*".contains(sign.as_char()) && !text.ends_with("& ") => {}
            TokenTree::Ident(name) if Some(name) == owner => text += "Self ",
            TokenTree::Group(group) => {
                text += &format!(
                    "{:?}({})",
                    group.delimiter(),
                    outline(group.stream(), owner)
                )
            }
            other => text += &format!("{other} "),
        }
        after_operand = !matches!(token, TokenTree::Punct(_));
    }
    text
}

/// The variable that an expression borrows, dereferences or clones.
pub(super) fn variable(expr: &Expr) -> Option<String> {
    match ungrouped(expr) {
        Expr::Reference(inner) => variable(&inner.expr),
        Expr::Unary(inner) if matches!(inner.op, syn::UnOp::Deref(_)) => variable(&inner.expr),
        Expr::MethodCall(inner)
            if ["clone", "cloned", "copied"]
                .iter()
                .any(|name| inner.method == name) =>
        {
            variable(&inner.receiver)
        }
        Expr::Path(path) => path.path.get_ident().map(ToString::to_string),
        _ => None,
    }
}

impl Candidate {
    /// Whether it only hands its parameters, in order, to the same operator or a function of its own name.
    pub(super) fn only_forwards(&self) -> bool {
        let (signature, name) = (&self.function.sig, self.function.sig.ident.to_string());
        let [Stmt::Expr(body, _)] = &self.function.block.stmts[..] else {
            return false;
        };
        let passed: Vec<&Expr> = match ungrouped(body) {
            Expr::Binary(it) if method_of(&it.op).is_some_and(|op| op == name) => {
                vec![&it.left, &it.right]
            }
            Expr::Unary(it)
                if matches!(
                    (it.op, &*name),
                    (syn::UnOp::Neg(_), "neg") | (syn::UnOp::Not(_), "not")
                ) =>
            {
                vec![&it.expr]
            }
            Expr::MethodCall(it) if it.method == name => {
                [&*it.receiver].into_iter().chain(&it.args).collect()
            }
            Expr::Call(it) if matches!(&*it.func, Expr::Path(callee) if last_name(&callee.path) == name) => {
                it.args.iter().collect()
            }
            _ => return false,
        };
        let names = signature.inputs.iter().map(|input| match input {
            syn::FnArg::Receiver(_) => Some("self".to_owned()),
            syn::FnArg::Typed(param) => match &*param.pat {
                syn::Pat::Ident(variable) => Some(variable.ident.to_string()),
                _ => Some(String::new()),
            },
        });
        names.eq(passed.into_iter().map(variable))
    }
}

impl Lowerer {
    /// The one candidate that Rust could mean. A kernel does not tell `&T` from `T`, so the `impl`s of an
    /// operator for both are one, provided that they forward to each other or have one body.
    pub(super) fn sole(&self, mut found: Vec<Candidate>, name: &str) -> Res<Option<Candidate>> {
        let is_one_trait = found.iter().all(|each| each.of == found[0].of);
        if is_one_trait && found.iter().any(|each| !each.only_forwards()) {
            found.retain(|each| !each.only_forwards());
        }
        let text = |each: &Candidate| {
            let (signature, body) = (&each.function.sig, &each.function.block);
            let types = params(signature).map(|param| crate::syntax::generics::referent(&param.ty));
            let owner = crate::syntax::generics::referent(&source(&each.block).self_ty);
            let names = Generics::in_namespace(each.block.namespace());
            let types = [owner].into_iter().chain(types).map(|ty| {
                Ty::parse(ty, &names)
                    .ok()
                    .filter(|ty| matches!(ty, Ty::Scalar(_)))
            });
            (
                Vec::from_iter(types),
                outline(
                    quote::quote!(#body),
                    crate::syntax::generics::simple_name(owner),
                ),
            )
        };
        if found.len() < 2
            || (is_one_trait && found.iter().all(|each| text(each) == text(&found[0])))
        {
            return Ok(found.into_iter().next());
        }
        let help = match is_one_trait {
            true => {
                "write the operands' types, as in `2.0_f32`; if the `impl`s are for a value and for a reference, make one forward to the other"
            }
            false => "call it by its trait, as in `Trait::name(value)`",
        };
        self.error(
            format!("several marked `impl`s have a `{name}` that fits here"),
            help,
        )
    }
}
