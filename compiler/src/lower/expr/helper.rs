//! Calls of `#[fused_fn]` helpers and of other kernels.

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Pat, Path};

use super::call::last_arguments;
use crate::ir::{InstKind, Opaque};
use crate::lower::{Lowerer, Res, SymValue, Ty};
use crate::syntax::error::refuse;
use crate::syntax::{ParsedFn, last_name, params};

impl Lowerer {
    pub(crate) fn helper(&mut self, path: &Path, args: Vec<SymValue>) -> Res<SymValue> {
        self.helper_as(path, args, &Ty::Infer)
    }

    /// Calls a function whose result is expected to have type `output`.
    pub(super) fn helper_as(
        &mut self,
        path: &Path,
        args: Vec<SymValue>,
        output: &Ty,
    ) -> Res<SymValue> {
        let Some(frame) = self.function_at(path)? else {
            if self.env.frame.generics.items.module().is_none() {
                return self.unsupported(
                    path,
                    "a function used as a value",
                    "call it in a closure",
                );
            }
            let name = last_name(path);
            let help =
                format!("mark `{name}` with `#[fused_fn]`, and import it with `#[fused] use`");
            return Err(refuse(
                path,
                format!("kernels cannot see `{name}` from this module"),
                &help,
            )
            .into());
        };
        let written = Ty::arguments(last_arguments(path), &self.generics())?;
        self.instantiate(frame, &written, args, output)
    }

    /// Runs a kernel or helper. The current frame is its own.
    pub(crate) fn enter(&mut self, callee: &ParsedFn, args: Vec<SymValue>) -> Res<SymValue> {
        let (signature, options) = (&callee.function.sig, &callee.options);
        let args = self.typed_args(signature, args)?;
        let has_rule = options.vjp.is_some() || options.jvp_rule.is_some();
        if has_rule {
            self.check_rule_arguments(callee, &args)?;
        }
        let result = match callee.options.opaque {
            true => self.opaque(callee, args.clone())?,
            false => self.inline(signature, &callee.function.block, args.clone())?,
        };
        match has_rule && self.with_rules {
            true => self.with_own_rules(callee, &args, result),
            false => Ok(result),
        }
    }

    fn opaque(&mut self, callee: &ParsedFn, args: Vec<SymValue>) -> Res<SymValue> {
        let signature = &callee.function.sig;
        let number = |ty: &Ty, at: &dyn ToTokens| match ty {
            Ty::Scalar(ty) => Ok(*ty),
            _ => Err(refuse(
                at,
                "an opaque helper works on numbers of fixed types",
                "take each number by value, and return one or a tuple",
            )),
        };
        let param = |(position, param): (usize, &syn::PatType)| {
            let name = match &*param.pat {
                Pat::Ident(name) => name.ident.unraw().to_string(),
                _ => format!("argument{position}"),
            };
            let ty = match &*param.ty {
                syn::Type::Reference(_) => Ty::Infer,
                ty => self.ty(ty)?,
            };
            Ok((name, number(&ty, &param.ty)?))
        };
        let output = Ty::returned(&signature.output, &self.env.frame.generics)?;
        let results = output
            .fields()
            .iter()
            .map(|ty| number(ty, &signature.output));
        let opaque = Opaque {
            name: callee.name(),
            callee_path: self.env.frame.callee_path.clone(),
            params: params(signature)
                .enumerate()
                .map(param)
                .collect::<Res<_>>()?,
            results: results.collect::<Result<_, _>>()?,
            cuda: callee.options.cuda.as_ref().map(syn::LitStr::value),
        };
        let position = crate::lower::intern(&mut self.opaques, opaque);
        let (args, results) = (
            self.scalars(args)?,
            self.build_numbers(&output, &mut Self::new_value)?,
        );
        self.push(InstKind::Opaque(position), args, results.scalars());
        Ok(results)
    }
}
