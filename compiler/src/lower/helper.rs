//! Calls of `#[fused_fn]` helpers and of other kernels.

use std::rc::Rc;

use syn::ext::IdentExt;
use syn::{Pat, Path};

use super::infer::Class;
use super::scope::Frame;
use super::val::Val;
use super::{Lowerer, Res, unsupported};
use crate::ir::{CustomVjp, InstKind, Opaque, Scalar};
use crate::syntax::error::refuse;
use crate::syntax::shape::{Number, Shape};
use crate::syntax::{Source, params};

impl Lowerer {
    pub(super) fn helper(&mut self, path: &Path, args: Vec<Val>) -> Res<Val> {
        let caller = self.env.frame.clone();
        let Some((position, source)) = caller
            .source
            .as_ref()
            .and_then(|source| source.callee(path))
        else {
            return unsupported(path, "a function used as a value", "call it in a closure");
        };
        let generic_names: Vec<_> = source.options.generic_names();
        let mut generics: Vec<_> = generic_names
            .iter()
            .map(|_| self.types.fresh(Class::Any))
            .collect();
        for (var, (_, listed)) in generics.iter_mut().zip(&source.options.types) {
            if let [only] = listed[..] {
                *var = self.var_of(only);
            }
        }
        if let Some(syn::PathArguments::AngleBracketed(written)) =
            path.segments.last().map(|last| &last.arguments)
        {
            for (var, argument) in generics.iter_mut().zip(&written.args) {
                if let syn::GenericArgument::Type(ty) = argument
                    && let Shape::Number(number) = self.shape(ty)?
                {
                    *var = self.number_type(&number);
                }
            }
        }
        let route = [&caller.route[..], &[position]].concat();
        let frame = Rc::new(Frame {
            source: Some(source.clone()),
            route,
            generic_names,
            generics,
        });
        self.in_frame(&frame, |this| this.enter(source, args))
    }

    /// Runs a marked function. The current frame is its own.
    pub(super) fn enter(&mut self, source: &Source, args: Vec<Val>) -> Res<Val> {
        let args = self.typed_args(&source.function, args)?;
        for (param, arg) in params(&source.function.sig).zip(&args) {
            let by_value = |value: &Val| {
                !matches!(
                    value,
                    Val::Ref(_) | Val::Row(_) | Val::Matrix(_) | Val::Rng(_) | Val::Option(..)
                )
            };
            if source.options.vjp.is_some() && !by_value(arg) {
                let help = "take numbers, tuples and fixed arrays by value";
                return Err(refuse(
                    &param.ty,
                    "a helper with its own `vjp` cannot take this",
                    help,
                )
                .into());
            }
        }
        let result = match source.options.opaque {
            true => self.opaque(source, args.clone())?,
            false => self.inline(&source.function, args.clone())?,
        };
        match &source.options.vjp {
            Some(rule) if self.with_rules => {
                self.with_rule(rule, &args, result, |this, cotangent| {
                    this.helper(rule, [&args[..], &[cotangent]].concat())
                })
            }
            _ => Ok(result),
        }
    }

    fn opaque(&mut self, source: &Source, args: Vec<Val>) -> Res<Val> {
        let signature = &source.function.sig;
        let number = |shape: &Shape, at: &dyn quote::ToTokens| match shape {
            Shape::Number(Number::Known(ty)) => Ok(*ty),
            Shape::Number(Number::Full) => Ok(Scalar::F32),
            _ => Err(refuse(
                at,
                "an opaque helper works on numbers of fixed types",
                "take each number by value, and return one or a tuple",
            )),
        };
        let mut typed = Vec::new();
        for (position, param) in params(signature).enumerate() {
            let shape = if matches!(*param.ty, syn::Type::Reference(_)) {
                Shape::Infer
            } else {
                self.shape(&param.ty)?
            };
            let name = match &*param.pat {
                Pat::Ident(name) => name.ident.unraw().to_string(),
                _ => format!("argument{position}"),
            };
            typed.push((name, number(&shape, &param.ty)?));
        }
        let output = self.output(&source.function)?;
        let results = match &output {
            Shape::Tuple(fields) => fields
                .iter()
                .map(|field| number(field, &signature.output))
                .collect::<Result<_, _>>()?,
            single => vec![number(single, &signature.output)?],
        };
        let cuda = source.options.cuda.as_ref().map(syn::LitStr::value);
        let opaque = Opaque {
            name: source.name(),
            route: self.env.frame.route.clone(),
            params: typed,
            results,
            cuda,
        };
        let number = self
            .opaques
            .iter()
            .position(|known| *known == opaque)
            .unwrap_or(self.opaques.len());
        if number == self.opaques.len() {
            self.opaques.push(opaque);
        }
        let args = self.scalars(args)?;
        self.results(&output, |this, vars| {
            this.emit_many(InstKind::Opaque(number), args, vars)
        })
    }

    /// Gives `result` a derivative of its own: `gradients` maps its cotangent to those of the float arguments.
    pub(super) fn with_rule(
        &mut self,
        rule: &dyn quote::ToTokens,
        args: &[Val],
        result: Val,
        gradients: impl FnOnce(&mut Self, Val) -> Res<Val>,
    ) -> Res<Val> {
        let mut inputs = Vec::new();
        for arg in args {
            inputs.extend(self.plain(arg.clone())?.scalars());
        }
        inputs.retain(|input| self.types.resolve(self.var(*input)).is_float());
        let outputs = result.scalars();
        let vars: Vec<_> = outputs.iter().map(|output| self.var(*output)).collect();
        let cotangents: Vec<_> = vars.iter().map(|var| self.new_value(*var)).collect();
        let over = |values: &[crate::ir::Value]| {
            let mut values = values.iter();
            result
                .map(&mut |old| values.next().copied().unwrap_or(old))
                .unwrap_or(Val::Poison)
        };
        // A rule needs no derivative itself.
        self.with_rules = false;
        let lowered = self.nested(|this| gradients(this, over(&cotangents)));
        self.with_rules = true;
        let (mut body, gradients) = lowered?;
        body.yields = gradients.scalars();
        let fits = body.yields.len() == inputs.len()
            && inputs
                .iter()
                .zip(&body.yields)
                .all(|(input, gradient)| self.unify(*input, *gradient).is_ok());
        if !fits {
            let help = "it takes the helper's arguments and then the cotangent, and returns a gradient for each float argument";
            return Err(refuse(rule, "this rule does not fit the helper", help).into());
        }
        let results = self.emit_many(
            InstKind::CustomVjp(Box::new(CustomVjp { cotangents, body })),
            [inputs, outputs].concat(),
            &vars,
        );
        Ok(over(&results))
    }
}
