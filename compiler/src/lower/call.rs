//! Calls of closures, helpers, the prelude and the library, all of which are inlined.

use std::rc::Rc;

use syn::{Expr, ExprCall, ExprClosure, ExprPath, ItemFn};

use super::flow::Jump;
use super::infer::{Class, Var};
use super::library;
use super::scope::{Binding, Frame};
use super::val::{Closure, Val};
use super::{Lowerer, Res, Stop, unsupported};
use crate::ir::{InstKind, Scalar, Value};
use crate::syntax::path::{Callee, classify};
use crate::syntax::shape::{Shape, unavailable};
use crate::syntax::{last_name, params};

impl Lowerer {
    pub(super) fn closure(&mut self, closure: &ExprClosure) -> Res<Val> {
        let mut captures = Vec::new();
        if closure.capture.is_some() {
            identifiers(
                quote::ToTokens::to_token_stream(&closure.body),
                &mut captures,
            );
            captures
                .retain(|name| matches!(self.scopes.find(&self.env, name), Some(Binding::Slot(_))));
        }
        Ok(Val::Closure(Rc::new(Closure {
            expr: Rc::new(closure.clone()),
            env: self.capture(&self.env.clone(), &captures)?,
            captures,
            first_call: Rc::default(),
        })))
    }

    pub(super) fn call_expr(&mut self, call: &ExprCall) -> Res<Val> {
        let expected = self.expected.take();
        let function = self.place(&call.func)?;
        let function = self.read(&function)?;
        let span = self.span;
        if let (Val::Path(named), [element]) =
            (&function, &call.args.iter().collect::<Vec<_>>()[..])
            && let Expr::Path(path) = &named.expr
            && matches!(classify(&path.path, None), Callee::Associated(owner, name) if owner == "array" && name == "from_fn")
        {
            let element = self.expr(element)?;
            self.span = span;
            return self.array_from_fn(path, element, expected);
        }
        let mut shapes = self.written_params(&function).into_iter();
        let args = call.args.iter().map(|arg| {
            self.expected = shapes.next().flatten();
            self.expr(arg)
        });
        let args = args.collect::<Res<_>>()?;
        self.span = span;
        self.apply(&function, args)
    }

    /// The array lengths that a closure or helper writes for its parameters.
    fn written_params(&self, function: &Val) -> Vec<Option<Shape>> {
        let lengths = |ty: &syn::Type, generics: &[String]| {
            Shape::parse(ty, generics).ok().map(|shape| shape.lengths())
        };
        match function {
            Val::Closure(closure) => {
                Vec::from_iter(closure.expr.inputs.iter().map(|input| match input {
                    syn::Pat::Type(typed) => lengths(&typed.ty, &closure.env.frame.generic_names),
                    _ => None,
                }))
            }
            Val::Path(named) => {
                let (Expr::Path(path), Some(caller)) = (&named.expr, &named.env.frame.source)
                else {
                    return Vec::new();
                };
                caller
                    .callee(&path.path)
                    .map_or_else(Vec::new, |(_, helper)| {
                        let generics = helper.options.generic_names();
                        Vec::from_iter(
                            params(&helper.function.sig).map(|param| lengths(&param.ty, &generics)),
                        )
                    })
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn apply(&mut self, function: &Val, args: Vec<Val>) -> Res<Val> {
        let span = self.span;
        let result = match self.plain(function.clone())? {
            Val::Closure(closure) => self
                .deeper(|this| this.within(&closure.env, |this| this.call_closure(&closure, args))),
            Val::Path(named) => match &named.expr {
                Expr::Path(path) => self.within(&named.env, |this| this.call_path(path, args)),
                other => unsupported(other, "this function", "use a closure or a `#[fused_fn]`"),
            },
            other => self.unexpected("a closure or a function", &other),
        };
        self.span = span;
        result
    }

    pub(super) fn apply_test(&mut self, predicate: &Val, item: Val) -> Res<Value> {
        let holds = self.apply(predicate, vec![item])?;
        let holds = self.scalar(holds)?;
        self.constrain(holds, Class::Is(Scalar::Bool))
            .map(|()| holds)
    }

    fn check_arity(&self, expected: usize, found: usize) -> Res<()> {
        if expected == found {
            return Ok(());
        }
        self.error(
            format!("expected {expected} arguments, found {found}"),
            "see the function's signature",
        )
    }

    fn call_closure(&mut self, closure: &Closure, args: Vec<Val>) -> Res<Val> {
        self.check_arity(closure.expr.inputs.len(), args.len())?;
        let output = match &closure.expr.output {
            syn::ReturnType::Default => self.result_hint.take().unwrap_or(Shape::Infer),
            syn::ReturnType::Type(_, ty) => self.shape(ty)?,
        };
        let result = self.catch(Jump::Return(output.clone()), &mut |this| {
            closure
                .expr
                .inputs
                .iter()
                .zip(&args)
                .try_for_each(|(pattern, arg)| this.bind(pattern, arg.clone()))?;
            this.expecting(Some(output.clone()), &closure.expr.body)
        })?;
        let call = [&args[..], std::slice::from_ref(&result)].concat();
        let first = closure
            .first_call
            .borrow_mut()
            .get_or_insert_with(|| call.clone())
            .clone();
        for (first, this) in first.iter().zip(&call) {
            let typed = [first, this].map(|value| match value {
                Val::Path(named) => Val::Scalar(self.new_value(named.var)),
                other => other.clone(),
            });
            self.unify_vals(&typed[0], &typed[1])?;
        }
        Ok(result)
    }

    fn call_path(&mut self, function: &ExprPath, args: Vec<Val>) -> Res<Val> {
        let path = &function.path;
        if function.qself.is_some() {
            return unsupported(
                function,
                "a qualified path",
                "call it as a method, or as `f32::name`",
            );
        }
        match classify(
            path,
            self.env.frame.source.as_ref().map(|source| &source.options),
        ) {
            Callee::Prelude(operation, bare) => {
                if bare {
                    self.assume_name(super::Assumption::Prelude(path.segments[0].ident.clone()));
                }
                let args = self.scalars(args)?;
                if let (Some(ty), Some(first)) =
                    (self.turbofish(path.segments.last())?, args.first())
                {
                    self.ascribe(Val::Scalar(*first), &ty)?;
                }
                self.operation(operation, &args)
            }
            Callee::Constructor(name) => match &args[..] {
                [content] if name == "Some" => {
                    let content = self.settle(content.clone())?;
                    Ok(Val::Option(self.boolean(true), Rc::new(content)))
                }
                _ => Err(unavailable(path, &format!("`{name}`")).into()),
            },
            Callee::Associated(owner, name) => self.associated(path, &owner, &name, args),
            Callee::Helper if self.in_library() => self.library_function(&last_name(path), args),
            Callee::Helper => self.helper(path, args),
        }
    }

    pub(super) fn turbofish(&self, segment: Option<&syn::PathSegment>) -> Res<Option<Shape>> {
        let ty =
            segment.and_then(|segment| crate::syntax::shape::type_argument(&segment.arguments));
        ty.map(|ty| self.shape(ty)).transpose()
    }

    pub(super) fn scalars(&mut self, values: Vec<Val>) -> Res<Vec<Value>> {
        values.into_iter().map(|value| self.scalar(value)).collect()
    }

    /// Runs `lower` with the generics of `frame`, and no variables.
    pub(super) fn in_frame<T>(
        &mut self,
        frame: &Rc<Frame>,
        lower: impl FnOnce(&mut Self) -> Res<T>,
    ) -> Res<T> {
        let env = self.scopes.root(frame.clone());
        self.deeper(|this| this.within(&env, lower))
    }

    /// The arguments, with the types of the function's parameters. The current frame is the callee's.
    pub(super) fn typed_args(&mut self, function: &ItemFn, args: Vec<Val>) -> Res<Vec<Val>> {
        self.check_arity(function.sig.inputs.len(), args.len())?;
        let typed = params(&function.sig).zip(args).map(|(param, arg)| {
            let shape = self.shape(&param.ty)?;
            self.ascribe(arg, &shape)
        });
        typed.collect()
    }

    pub(super) fn output(&self, function: &ItemFn) -> Res<Shape> {
        Ok(Shape::returned(
            &function.sig.output,
            &self.env.frame.generic_names,
        )?)
    }

    /// Lowers the function's body. The current frame is the callee's.
    pub(super) fn inline(&mut self, function: &ItemFn, args: Vec<Val>) -> Res<Val> {
        let (args, output) = (self.typed_args(function, args)?, self.output(function)?);
        self.catch(Jump::Return(output.clone()), &mut |this| {
            params(&function.sig)
                .zip(&args)
                .try_for_each(|(param, arg)| this.bind(&param.pat, arg.clone()))?;
            this.expected = Some(output.clone());
            this.block(&function.block, None)
        })
    }

    pub(super) fn complex_function(&mut self, name: &str, args: Vec<Val>) -> Res<Val> {
        let Some(function) = library::function(name) else {
            let method = name.trim_start_matches("complex_");
            return self.error(
                format!("`{method}` of a complex number is not available in a kernel"),
                "write it with `re` and `im`",
            );
        };
        let frame = Frame {
            generic_names: vec!["T".into()],
            generics: vec![self.types.fresh(Class::Float)],
            ..Frame::default()
        };
        self.in_frame(&Rc::new(frame), |this| {
            let args = this.typed_args(&function, args)?;
            let result = this.inline(&function, args.clone())?;
            match library::function(&format!("vjp_{name}")) {
                Some(rule) if this.with_rules => {
                    let known = [&args[..], std::slice::from_ref(&result)].concat();
                    this.with_rule(&rule.sig.ident, &args, result, |this, cotangent| {
                        this.inline(&rule, [known, vec![cotangent]].concat())
                    })
                }
                _ => Ok(result),
            }
        })
    }

    /// A library function on scalars stays a call for now, so that equal calls can be shared.
    fn library_function(&mut self, name: &str, args: Vec<Val>) -> Res<Val> {
        let Some(function) = library::function(name) else {
            let Some(operation) = crate::builtins::operations::implemented_by(name)
                .or(crate::builtins::operations::find(name))
            else {
                return self.error(format!("the library has no `{name}`"), "define it");
            };
            let args = self.scalars(args)?;
            let suffix = name.rsplit('_').next().and_then(Scalar::from_name);
            suffix
                .zip(args.first())
                .map_or(Ok(()), |(ty, first)| self.constrain(*first, Class::Is(ty)))?;
            return self.operation(operation, &args);
        };
        let frame = self.env.frame.clone();
        self.in_frame(&frame, |this| {
            let concrete = |ty: &syn::Type| matches!(Shape::parse(ty, &[]), Ok(Shape::Number(_)));
            let output = Shape::returned(&function.sig.output, &[]);
            match output {
                Ok(output)
                    if !args.is_empty()
                        && params(&function.sig).all(|param| concrete(&param.ty)) =>
                {
                    let args = this.typed_args(&function, args)?;
                    let args = this.scalars(args)?;
                    this.results(&output, |this, vars| this.call_named(name, args, vars))
                }
                _ => this.inline(&function, args),
            }
        })
    }

    /// A value of this shape, over the results of the instruction that `emit` adds.
    pub(super) fn results(
        &mut self,
        shape: &Shape,
        emit: impl FnOnce(&mut Self, &[Var]) -> Vec<Value>,
    ) -> Res<Val> {
        let layout = self.ascribe(Val::Unset, shape)?;
        let vars: Vec<_> = layout
            .scalars()
            .into_iter()
            .map(|value| self.var(value))
            .collect();
        let mut results = emit(self, &vars).into_iter();
        layout
            .map(&mut |placeholder| results.next().unwrap_or(placeholder))
            .map_err(|_| Stop::Poisoned)
    }

    pub(super) fn emit_many(
        &mut self,
        kind: InstKind,
        args: Vec<Value>,
        vars: &[Var],
    ) -> Vec<Value> {
        let results: Vec<_> = vars.iter().map(|var| self.new_value(*var)).collect();
        self.push(kind, args, results.clone());
        results
    }
}

fn identifiers(tokens: proc_macro2::TokenStream, found: &mut Vec<syn::Ident>) {
    for token in tokens {
        match token {
            proc_macro2::TokenTree::Group(group) => identifiers(group.stream(), found),
            proc_macro2::TokenTree::Ident(name)
                if !found
                    .iter()
                    .any(|known| crate::syntax::hygiene::same_name(known, &name)) =>
            {
                found.push(name)
            }
            _ => {}
        }
    }
}
