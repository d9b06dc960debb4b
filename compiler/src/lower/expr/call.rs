//! Calls of closures and of functions. Each is inlined, but for the library's functions on numbers.

use std::rc::Rc;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{
    Block, Expr, ExprCall, ExprClosure, ExprPath, FnArg, Ident, Pat, Path, PathArguments, Signature,
};

use crate::builtins::operations;
use crate::ir::{Scalar, Value};
use crate::lower::control::Jump;
use crate::lower::library;

use crate::lower::value::Closure;
use crate::lower::{Assumption, Binding, Generics, Lowerer, Res, SymValue, Ty};
use crate::syntax::hygiene::same_name;
use crate::syntax::path::{Callee, classify, names};
use crate::syntax::{Kind, last_name, params};

impl Lowerer {
    pub(super) fn closure(&mut self, closure: &ExprClosure) -> Res<SymValue> {
        let mut captures = Vec::new();
        if closure.capture.is_some() {
            identifiers(closure.body.to_token_stream(), &mut captures);
            captures
                .retain(|name| matches!(self.scopes.find(&self.env, name), Some(Binding::Slot(_))));
        }
        let (expr, signature) = (Rc::new(closure.clone()), Rc::default());
        let env = self.capture(&self.env.clone(), &captures)?;
        Ok(SymValue::Closure(Rc::new(Closure {
            expr,
            env,
            captures,
            signature,
        })))
    }

    pub(super) fn call_expr(&mut self, call: &ExprCall, expected: &Ty) -> Res<SymValue> {
        let function = self.place(&call.func).and_then(|place| self.read(&place))?;
        let (span, mut types) = (
            self.span,
            self.written_params(&function, expected).into_iter(),
        );
        let arg = |arg| self.expr_as(arg, &types.next().flatten().unwrap_or(Ty::Infer));
        let args = call.args.iter().map(arg).collect::<Res<_>>()?;
        self.span = span;
        let is_closure = !matches!(function, SymValue::Path(_));
        self.apply(
            &function,
            args,
            if is_closure { &Ty::Infer } else { expected },
        )
    }

    /// The types that a closure, a helper or a constructor writes for its parameters.
    fn written_params(&mut self, function: &SymValue, expected: &Ty) -> Vec<Option<Ty>> {
        if let SymValue::Closure(closure) = function {
            let written = |input: &Pat| match input {
                Pat::Type(typed) => Ty::parse(&typed.ty, &closure.env.frame.generics).ok(),
                _ => None,
            };
            return closure.expr.inputs.iter().map(written).collect();
        }
        let SymValue::Path(function) = function else {
            return Vec::new();
        };
        let Expr::Path(ExprPath { path, .. }) = &function.expr else {
            return Vec::new();
        };
        self.within(&function.env, |this| match this.variant_at(path) {
            Ok(Some((Ty::Adt(def, args), variant))) if def.origin.is_some() => {
                let (_, types) = this.expected_fields(&def, &args, expected);
                Vec::from_iter(
                    def.fields_of(variant)
                        .into_iter()
                        .map(|part| Some(types[part].clone())),
                )
            }
            _ => this.marked_params(path).unwrap_or_default(),
        })
    }

    /// Calls a closure or a function. `output` is the result's type, if the callee does not write one.
    pub(crate) fn apply(
        &mut self,
        function: &SymValue,
        args: Vec<SymValue>,
        output: &Ty,
    ) -> Res<SymValue> {
        let span = self.span;
        let result = match self.deref_value(function.clone())? {
            SymValue::Closure(closure) => self.deeper(|this| {
                this.within(&closure.env, |this| {
                    this.call_closure(&closure, args, output)
                })
            }),
            SymValue::Path(function) => match &function.expr {
                Expr::Path(path) => {
                    self.within(&function.env, |this| this.call_path(path, args, output))
                }
                other => {
                    self.unsupported(other, "this function", "use a closure or a `#[fused_fn]`")
                }
            },
            other => self.unexpected("a closure or a function", &other),
        };
        self.span = span;
        result
    }

    pub(crate) fn apply_test(&mut self, predicate: &SymValue, item: SymValue) -> Res<Value> {
        let holds = self.apply(predicate, vec![item], &Ty::Infer)?;
        self.scalar_of(&holds, Scalar::Bool)
    }

    fn check_arity(&self, expected: usize, found: usize) -> Res<()> {
        if expected == found {
            return Ok(());
        }
        let problem = format!("expected {expected} arguments, found {found}");
        self.error(problem, "see the function's signature")
    }

    fn call_closure(
        &mut self,
        closure: &Closure,
        mut args: Vec<SymValue>,
        output: &Ty,
    ) -> Res<SymValue> {
        self.check_arity(closure.expr.inputs.len(), args.len())?;
        let output = match &closure.expr.output {
            syn::ReturnType::Default => match &*closure.signature.borrow() {
                Some(known) if *output == Ty::Infer => known
                    .args()
                    .last()
                    .filter(|ty| matches!(ty, Ty::Array(_)))
                    .cloned()
                    .unwrap_or(Ty::Infer),
                _ => output.clone(),
            },
            syn::ReturnType::Type(_, ty) => self.ty(ty)?,
        };
        let result = self.catch(Jump::Return(output.clone()), &mut |this| {
            for (pattern, arg) in closure.expr.inputs.iter().zip(&args) {
                this.bind(pattern, arg.clone())?;
            }
            this.expr_as(&closure.expr.body, &output)
        })?;
        args.push(result.clone());
        let found = self.type_of(&SymValue::tuple(args));
        let mut first = closure.signature.borrow_mut();
        self.unify_types(first.get_or_insert_with(|| found.clone()), &found)?;
        Ok(result)
    }

    fn call_path(
        &mut self,
        function: &ExprPath,
        args: Vec<SymValue>,
        output: &Ty,
    ) -> Res<SymValue> {
        if let Some(result) = self.qualified_call(function, &args, output)? {
            return Ok(result);
        }
        let (path, caller) = (&function.path, self.env.frame.function.as_ref());
        if self
            .env
            .frame
            .generics
            .items
            .locate(&names(path), Kind::Value)
            .is_some()
        {
            return self.helper_as(path, args, output);
        }
        let imported = self.env.frame.generics.items.std_import(path);
        let path = imported.as_ref().unwrap_or(path);
        match classify(path, caller.map(|caller| &caller.options)) {
            Callee::Prelude(operation) => {
                if path.segments.len() == 1 {
                    self.assume_name(Assumption::Prelude(path.segments[0].ident.clone()));
                }
                let (args, ty) = (self.scalars(args)?, self.turbofish(last_arguments(path))?);
                args.first()
                    .map(|first| self.ascribe((*first).into(), &ty))
                    .transpose()?;
                self.operation(operation, &args)
            }
            Callee::Constructor => match self.variant_at(path)? {
                Some((Ty::Adt(def, written), variant)) => {
                    let expected = if def.origin.is_some() {
                        output
                    } else {
                        &Ty::Infer
                    };
                    let (ty, _) = self.expected_fields(&def, &written, expected);
                    self.construct(
                        &ty,
                        variant,
                        (0..).map(syn::Member::from).zip(args).collect(),
                    )
                }
                // `T::PI()` is spelled as a constructor is.
                _ => match self.path_type(path, 1)? {
                    Some(owner) => self.marked_function(path, &owner, &args, output)?,
                    None => None,
                }
                .ok_or_else(|| self.generics().unknown_type(path, 0).into()),
            },
            Callee::Associated(owner, name) => match self.path_type(path, 1)? {
                Some(owner) => match self.marked_function(path, &owner, &args, output)? {
                    Some(result) => Ok(result),
                    None => self.associated_function(&owner, &name, args),
                },
                None if owner.starts_with(char::is_uppercase) => {
                    Err(self.generics().unknown_type(path, 1).into())
                }
                None => self.std_function(path, &format!("{owner}::{name}"), &args, output),
            },
            Callee::Helper if self.in_library() => self.library_function(&last_name(path), args),
            Callee::Helper => self.helper_as(path, args, output),
        }
    }

    /// The first type between angle brackets.
    pub(super) fn turbofish(&self, arguments: &PathArguments) -> Res<Ty> {
        let written = Ty::arguments(arguments, &self.generics())?;
        Ok(written.into_iter().next().unwrap_or(Ty::Infer))
    }

    /// The arguments, coerced to the function's parameter types. The current frame is the callee's.
    pub(crate) fn typed_args(
        &mut self,
        signature: &Signature,
        args: Vec<SymValue>,
    ) -> Res<Vec<SymValue>> {
        self.check_arity(signature.inputs.len(), args.len())?;
        let typed = signature
            .inputs
            .iter()
            .zip(args)
            .map(|(input, arg)| match input {
                FnArg::Typed(param) => self.ascribe(arg, &self.ty(&param.ty)?),
                // Finding the method has matched the receiver's type.
                FnArg::Receiver(_) => match (&arg, self.env.frame.generics.get("Self").cloned()) {
                    (SymValue::Path(_), Some(owner)) => self.ascribe(arg, &owner),
                    _ => Ok(arg),
                },
            });
        typed.collect()
    }

    /// Lowers a function's body. The current frame is the callee's.
    pub(crate) fn inline(
        &mut self,
        signature: &Signature,
        body: &Block,
        args: Vec<SymValue>,
    ) -> Res<SymValue> {
        let args = self.typed_args(signature, args)?;
        let output = Ty::returned(&signature.output, &self.env.frame.generics)?;
        self.catch(Jump::Return(output.clone()), &mut |this| {
            for (input, arg) in signature.inputs.iter().zip(args.clone()) {
                match input {
                    FnArg::Typed(param) => this.bind(&param.pat, arg)?,
                    FnArg::Receiver(receiver) => {
                        let binding = match receiver.mutability {
                            Some(_) => Binding::Slot(this.slots.add(arg)),
                            None => Binding::Value(arg),
                        };
                        this.scopes
                            .bind(&mut this.env, &receiver.self_token.into(), binding);
                    }
                }
            }
            this.block(body, &output)
        })
    }

    /// A call from one library function to another. One on numbers of written types stays a call until
    /// the inlining pass, so that equal calls can be merged first.
    fn library_function(&mut self, name: &str, args: Vec<SymValue>) -> Res<SymValue> {
        let Some(function) = library::function(name) else {
            let Some(operation) = operations::implemented_by(name).or(operations::find(name))
            else {
                return self.error(format!("the library has no `{name}`"), "define it");
            };
            if let (Some(ty), [first, ..]) = (
                name.rsplit('_').next().and_then(Scalar::from_name),
                &args[..],
            ) {
                self.scalar_of(first, ty)?;
            }
            return self
                .scalars(args)
                .and_then(|args| self.operation(operation, &args));
        };
        let is_number = |param: &syn::PatType| {
            matches!(
                Ty::parse(&param.ty, &Generics::default()),
                Ok(Ty::Scalar(_))
            )
        };
        let stays = !args.is_empty() && params(&function.sig).all(is_number);
        self.in_frame(self.env.frame.clone(), |this| {
            let (true, Ok(output)) = (
                stays,
                Ty::returned(&function.sig.output, &Generics::default()),
            ) else {
                return this.inline(&function.sig, &function.block, args);
            };
            let args = this
                .typed_args(&function.sig, args)
                .and_then(|args| this.scalars(args))?;
            let results = this.build_numbers(&output, &mut Self::new_value)?;
            this.call_named(name, args, results.scalars());
            Ok(results)
        })
    }
}

/// What is between the angle brackets at the end of a path.
pub(crate) fn last_arguments(path: &Path) -> &PathArguments {
    path.segments
        .last()
        .map_or(&PathArguments::None, |last| &last.arguments)
}

/// Adds each name among the tokens, once.
fn identifiers(tokens: TokenStream, found: &mut Vec<Ident>) {
    for token in tokens {
        match token {
            TokenTree::Group(group) => identifiers(group.stream(), found),
            TokenTree::Ident(name) if !found.iter().any(|known| same_name(known, &name)) => {
                found.push(name)
            }
            _ => {}
        }
    }
}
