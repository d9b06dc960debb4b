//! What the syntax shows of a receiver's type. A value does not tell a generic parameter from the type that
//! it stands for, nor `&T` from `T`, yet those decide which method Rust finds first.

use quote::ToTokens;
use syn::{Expr, ExprMethodCall, Ident, Type};

use super::impls::{Candidate, source};
use crate::lower::expr::ungrouped;
use crate::lower::{Lowerer, Res, SymValue, Ty};
use crate::syntax::generics::{bounds_of, has_references, referent, simple_name};
use crate::syntax::{ParsedFn, params};

/// The type of the function's parameter with this name, unless a pattern binds the name again.
fn written_type<'f>(function: &'f ParsedFn, name: &Ident) -> Option<&'f Type> {
    struct Rebinds<'a>(&'a Ident, bool);
    impl syn::visit::Visit<'_> for Rebinds<'_> {
        fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
            self.1 |= pattern.ident == *self.0;
            syn::visit::visit_pat_ident(self, pattern);
        }
    }
    let mut rebinds = Rebinds(name, false);
    syn::visit::Visit::visit_block(&mut rebinds, &function.function.block);
    let is_it =
        |param: &&syn::PatType| matches!(&*param.pat, syn::Pat::Ident(it) if it.ident == *name);
    Some(
        &params(&function.function.sig)
            .find(is_it)
            .filter(|_| !rebinds.1)?
            .ty,
    )
}

fn variable(expr: &Expr) -> Option<&Ident> {
    match ungrouped(expr) {
        Expr::Path(path) => path.path.get_ident(),
        _ => None,
    }
}

fn may_be_reference(expr: &Expr, function: &ParsedFn) -> bool {
    let is_reference = |ty: &Type| !std::ptr::eq(referent(ty), ty);
    if let Expr::Binary(_) | Expr::Unary(_) | Expr::Index(_) | Expr::Struct(_) = ungrouped(expr) {
        return false;
    }
    let written = match (
        variable(expr),
        function.function.sig.receiver(),
        &function.member,
    ) {
        (Some(name), Some(own), Some(member)) if name == "self" => {
            let is_for_reference = matches!(member.item(), syn::Item::Impl(_))
                && is_reference(&source(member).self_ty);
            Some(is_for_reference || !matches!(own.kind, syn::ReceiverKind::Value))
        }
        (name, ..) => name
            .and_then(|name| written_type(function, name))
            .map(is_reference),
    };
    written.unwrap_or_else(|| has_references(function.function.to_token_stream()))
}

impl Lowerer {
    /// Whether the type of an expression is a generic parameter, if the signature shows that.
    pub(super) fn has_parameter_type(&self, expr: &Expr) -> Option<bool> {
        let (frame, name) = (&self.env.frame, variable(expr)?);
        let function = frame.function.as_ref()?;
        if name == "self" {
            let is_default = frame.traits_of("Self").next().is_some();
            return is_default.then_some(true);
        }
        let ty = written_type(function, name)?;
        let is_bounded =
            simple_name(ty).is_some_and(|name| frame.traits_of(&name.to_string()).next().is_some());
        Some(is_bounded || !bounds_of(ty, &function.function.sig.generics).is_empty())
    }

    /// Refuses a marked method if Rust might first find one of its name in a trait of std's prelude.
    pub(super) fn check_std_rival(
        &mut self,
        found: &Candidate,
        (owner, value): (&Ty, &SymValue),
        call: &ExprMethodCall,
    ) -> Res<()> {
        let name = call.method.to_string();
        let (of, borrows) = match &*name {
            "min" | "max" | "clamp" => ("Ord", false),
            "into" => ("Into", false),
            "cmp" => ("Ord", true),
            "lt" | "le" | "gt" | "ge" | "partial_cmp" => ("PartialOrd", true),
            "eq" | "ne" => ("PartialEq", true),
            "clone" => ("Clone", true),
            _ => return Ok(()),
        };
        let is_rivalled = owner.is_marked()
            && !found.of.as_ref().is_some_and(|own| own.is(of))
            && !self.is_by_bound(found, owner)
            && (of == "Into" || self.has_trait(value, of));
        // On a reference, std's method comes before any that takes the value.
        let function = self.env.frame.function.clone();
        let comes_first = || match found.borrows_self() {
            true => !borrows || found.takes_mut_self(),
            false => function.is_some_and(|function| may_be_reference(&call.receiver, &function)),
        };
        if !is_rivalled || found.only_forwards() || !comes_first() {
            return Ok(());
        }
        self.error(
            format!(
                "a kernel cannot tell whether this `{name}` is the type's own or that of `{of}`"
            ),
            &format!("call it by a path: `Type::{name}(..)` or `{of}::{name}(..)`"),
        )
    }
}
