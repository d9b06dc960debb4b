//! Calls of `#[fused_fn]` helpers and of other kernels, and hand-written derivatives.

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Pat, Path};

use super::call::last_arguments;
use crate::ir::{CustomRule, InstKind, Mode, Opaque};
use crate::lower::{Consume, Lowerer, Res, SymValue, Ty};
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
        let (signature, rule) = (&callee.function.sig, callee.options.vjp.as_ref());
        let args = self.typed_args(signature, args)?;
        for (param, arg) in params(signature).zip(&args).filter(|_| rule.is_some()) {
            let by_value = match arg {
                SymValue::View(view) => view.is_constant(),
                SymValue::Adt(def, _) => !def.is_enum(),
                _ => !matches!(arg, SymValue::Ref(_)),
            };
            if !by_value {
                let help = "take numbers, tuples and fixed arrays by value";
                return Err(refuse(
                    &param.ty,
                    "a helper with its own `vjp` cannot take this",
                    help,
                )
                .into());
            }
        }
        let result = match callee.options.opaque {
            true => self.opaque(callee, args.clone())?,
            false => self.inline(signature, &callee.function.block, args.clone())?,
        };
        let Some(rule) = rule.filter(|_| self.with_rules) else {
            return Ok(result);
        };
        self.with_rule(rule, &args, result, &mut |this, cotangent| {
            this.helper(rule, [&args[..], &[cotangent]].concat())
        })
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

    /// Gives `result` a hand-written derivative: `rule` maps its cotangent to the gradients of the float
    /// arguments. Errors point `at` those tokens.
    pub(super) fn with_rule(
        &mut self,
        at: &dyn ToTokens,
        args: &[SymValue],
        result: SymValue,
        rule: Consume,
    ) -> Res<SymValue> {
        let mut inputs = Vec::new();
        for arg in args {
            inputs.extend(self.deref_value(arg.clone())?.scalars());
        }
        inputs.retain(|input| self.types.resolve(self.var(*input)).is_float());
        let [cotangent, renamed] = [(); 2].map(|()| {
            result
                .map(&mut |like| self.new_value(self.var(like)))
                .unwrap_or(SymValue::Poison)
        });
        let cotangents = cotangent.scalars();
        // A rule needs no derivative itself.
        self.with_rules = false;
        let lowered = self.nested(|this| rule(this, cotangent));
        self.with_rules = true;
        let (mut body, gradients) = lowered?;
        body.yields = gradients.scalars();
        let mut pairs = inputs.iter().zip(&body.yields);
        if body.yields.len() != inputs.len() || pairs.any(|(a, b)| self.unify(*a, *b).is_err()) {
            let help = "it takes the helper's arguments and then the cotangent, and returns a gradient for each float argument";
            return Err(refuse(at, "this rule does not fit the helper", help).into());
        }
        let rule = InstKind::CustomRule(Box::new(CustomRule {
            mode: Mode::Reverse,
            seeds: cotangents,
            body,
            takes_rows: false,
        }));
        self.push(rule, [inputs, result.scalars()].concat(), renamed.scalars());
        Ok(renamed)
    }
}
