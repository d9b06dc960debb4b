//! Instances of marked functions: what their generic parameters stand for in one call.

use std::rc::Rc;

use syn::ext::IdentExt;
use syn::{FnArg, Path, PathArguments, Signature, Type};

use super::Trait;
use crate::ir::CalleePath;
use crate::lower::ty::check_cfg;
use crate::lower::{Generics, InlineFrame, Lowerer, Res, SymValue, Ty, TyConstraint};
use crate::syntax::generics::{
    bounds_of, is_function_trait, is_generic, parameter_names, referent, traits,
};
use crate::syntax::path::names;
use crate::syntax::{Kind, Marked, Module, ParsedFn, limits, params};

impl Lowerer {
    /// The way from the function under the attribute to a module's description.
    pub(super) fn module_path(&self, module: &Module) -> CalleePath {
        let (modules, first) = &self.modules;
        let position = modules.iter().position(|known| known.id == module.id);
        vec![first + position.expect("every module in reach is listed")]
    }

    /// A frame for the marked function that a path names.
    pub(crate) fn function_at(&mut self, path: &Path) -> Res<Option<InlineFrame>> {
        let namespace = self.env.frame.generics.items.clone();
        let Some((marked, position)) = namespace.locate(&names(path), Kind::Value) else {
            return Ok(None);
        };
        let Some(function) = marked.function().transpose()? else {
            return Ok(None);
        };
        let callee_path = match (&marked, namespace.module()) {
            (Marked::Function(_), Some(module)) => {
                [self.module_path(module), Vec::from_iter(position)].concat()
            }
            (Marked::Function(_), None) => {
                [&self.env.frame.callee_path[..], position.as_slice()].concat()
            }
            (Marked::Item(member), _) => {
                let own = member.module.fetched.len() + member.position;
                let own = function.options.opaque.then_some(own);
                [self.module_path(&member.module), Vec::from_iter(own)].concat()
            }
        };
        let mut frame = InlineFrame {
            generics: Generics::in_namespace(function.namespace.clone()),
            callee_path,
            ..InlineFrame::default()
        };
        self.declare_function(&mut frame, &function);
        Ok(Some(frame))
    }

    /// A frame for a generic helper on its own, in which its const parameters are 1.
    pub(crate) fn open_frame(&mut self, helper: &Rc<ParsedFn>) -> InlineFrame {
        let mut frame = InlineFrame {
            generics: Generics::in_namespace(helper.namespace.clone()),
            ..InlineFrame::default()
        };
        self.declare_function(&mut frame, helper);
        for (name, _) in &frame.generics.const_types {
            let _ = self.types.unify(
                frame.generics.get(name).unwrap_or(&Ty::Infer),
                &Ty::Const(1),
            );
        }
        frame
    }

    /// Makes this the frame's function, with a fresh variable for each of its generic parameters.
    pub(super) fn declare_function(&mut self, frame: &mut InlineFrame, function: &Rc<ParsedFn>) {
        frame.function = Some(function.clone());
        self.declare_parameters(frame, &function.function.sig.generics);
        for (name, listed) in function
            .options
            .types
            .iter()
            .filter(|_| function.has_aliases())
        {
            let var = self.types.fresh(match listed[..] {
                [only] => TyConstraint::Is(only),
                _ => TyConstraint::Number,
            });
            frame
                .generics
                .types
                .push((name.unraw().to_string(), Ty::Var(var)));
        }
    }

    pub(super) fn declare_parameters(&mut self, frame: &mut InlineFrame, params: &syn::Generics) {
        frame.add_bounds(params);
        let fresh = |name: &String| {
            let has = |wanted: &str| frame.traits_of(name).any(|of| of.is(wanted));
            if ["Fn", "FnMut", "FnOnce"].into_iter().any(has) {
                return Ty::Infer;
            }
            let is_float = has("Float");
            Ty::Var(
                self.types
                    .fresh([TyConstraint::Any, TyConstraint::Float][usize::from(is_float)]),
            )
        };
        let vars = Vec::from_iter(parameter_names(params).iter().map(fresh));
        frame
            .generics
            .declare(params, |position| vars[position].clone());
    }

    /// Calls a frame's function. `written` are its own generic arguments, as far as they are given, and
    /// `output` is the type that its result is expected to have.
    pub(crate) fn instantiate(
        &mut self,
        mut frame: InlineFrame,
        written: &[Ty],
        args: Vec<SymValue>,
        output: &Ty,
    ) -> Res<SymValue> {
        let function = frame
            .function
            .clone()
            .expect("the frame is a marked function's");
        let signature = &function.function.sig;
        if function.member.is_some() {
            check_cfg(&function.function.attrs)?;
        }
        self.check_recursion(&function, &frame)?;
        (frame.caller, frame.call) = (Some(self.env.frame.clone()), self.span);
        let own = match function.has_aliases() {
            true => function.options.generic_names(),
            false => parameter_names(&signature.generics),
        };
        for (name, written) in own.iter().zip(written) {
            self.unify_types(frame.generics.get(name).unwrap_or(&Ty::Infer), written)?;
        }
        if !frame.generics.types.is_empty() || is_generic(signature) {
            self.infer_parameters(&mut frame, signature, &args, output)?;
        }
        // Such a trait could give any meaning to the methods that the body calls.
        if let Some(Trait::Unmarked(name)) = frame
            .bounds
            .iter()
            .map(|bound| &bound.of)
            .find(|of| matches!(of, Trait::Unmarked(_)))
        {
            let problem = format!(
                "`{}` has the bound `{name}`, which kernels cannot see",
                function.name()
            );
            return self.error(
                problem,
                "put the trait in a `#[fused] mod`, and import it with `#[fused] use`",
            );
        }
        self.in_frame(frame, |this| this.enter(&function, args))
    }

    /// Every call is inlined, so a function can come inside itself only with other types. Twice is let
    /// through, since a hand-written derivative may call its own function.
    fn check_recursion(&self, function: &ParsedFn, frame: &InlineFrame) -> Res<()> {
        let is_same = |outer: &&Rc<InlineFrame>| {
            let outer = outer
                .function
                .as_ref()
                .filter(|outer| outer.member.is_some());
            outer.is_some_and(|outer| {
                outer.member == function.member && outer.name() == function.name()
            })
        };
        let (depth, name) = (
            self.env.frame.ancestors().filter(is_same).count(),
            function.name(),
        );
        let is_parameter = |(name, _): &(String, Ty)| !name.starts_with("Self");
        let is_default = frame.traits_of("Self").next().is_some();
        let is_generic = is_default
            || is_generic(&function.function.sig)
            || frame.generics.types.iter().any(is_parameter);
        match depth {
            limits::INSTANCES.. => {
                let problem = format!(
                    "`{name}` comes inside itself more often than the limit of {}",
                    limits::INSTANCES
                );
                self.error(problem, "a kernel inlines every call, so use a loop")
            }
            2.. if !is_generic => self.error(
                format!("`{name}` calls itself"),
                "a kernel inlines every call, so use a loop",
            ),
            _ => Ok(()),
        }
    }

    /// Unifies the frame's parameters with what the call shows of them, and adds their associated types.
    fn infer_parameters(
        &mut self,
        frame: &mut InlineFrame,
        signature: &Signature,
        args: &[SymValue],
        output: &Ty,
    ) -> Res<()> {
        let typed = signature
            .inputs
            .iter()
            .zip(args)
            .filter_map(|(input, arg)| match input {
                FnArg::Typed(param) => Some((param, arg)),
                FnArg::Receiver(_) => None,
            });
        for (position, (param, arg)) in typed.clone().enumerate() {
            let found = self.referent_type(arg)?;
            match (referent(&param.ty), Ty::parse(&param.ty, &frame.generics)?) {
                // The parameter that `impl Trait` implies has no name, so it goes by its position.
                (
                    Type::ImplTrait(syn::TypeImplTrait { bounds, .. })
                    | Type::TraitObject(syn::TypeTraitObject { bounds, .. }),
                    _,
                ) => {
                    let name = position.to_string();
                    for path in traits(bounds) {
                        frame.add_bound(&name, Trait::at(path, &frame.generics.items));
                    }
                    frame.generics.types.push((name, found));
                }
                (_, Ty::Mut(target)) => self.unify_types(&target, &found)?,
                // Ascribing the argument reports a mismatch.
                (_, ty) => drop(self.types.unify(&ty, &found)),
            }
        }
        if let Ok(returned) = Ty::returned(&signature.output, &frame.generics)
            && self.types.fits(&returned, output, &mut [])
        {
            let _ = self.types.unify(&returned, output);
        }
        self.add_associated_types(frame)?;
        for (param, arg) in typed {
            if let SymValue::Closure(closure) = self.deref_value(arg.clone())?
                && let Some(written) = closure_type(&param.ty, signature, &frame.generics)?
            {
                let mut known = closure.signature.borrow_mut();
                self.unify_types(known.get_or_insert_with(|| written.clone()), &written)?;
            }
        }
        for (_, ty) in &mut frame.generics.types {
            *ty = self.types.deep(ty);
        }
        Ok(())
    }

    /// The type of a value, or of what it points to.
    pub(super) fn referent_type(&mut self, value: &SymValue) -> Res<Ty> {
        let ty = match value {
            // Nothing shows whether a named constant is a number.
            SymValue::Path(_) => Ty::Infer,
            SymValue::Ref(_) => self
                .deref_value(value.clone())
                .map(|value| self.type_of(&value))?,
            _ => self.type_of(value),
        };
        Ok(self.types.deep(&ty))
    }

    /// The types of the parameters of the function at a path, where they hold no generic parameter.
    pub(crate) fn marked_params(&mut self, path: &Path) -> Option<Vec<Option<Ty>>> {
        let frame = match self.function_at(path).ok()? {
            Some(frame) => frame,
            None => self.sole_function(path)?,
        };
        let signature = &frame.function.as_ref()?.function.sig;
        let written = params(signature).map(|param| {
            let ty = Ty::parse(&param.ty, &frame.generics).ok()?;
            Some(self.without_variables(&ty))
        });
        Some(
            signature
                .receiver()
                .map(|_| None)
                .into_iter()
                .chain(written)
                .collect(),
        )
    }

    /// The type as a hint, which infers nothing from the value that it is given for.
    pub(super) fn without_variables(&self, ty: &Ty) -> Ty {
        match self.types.deep(ty) {
            Ty::Var(var) => self.types.known(var).map_or(Ty::Infer, Ty::Scalar),
            ty => ty.map_args(|arg| self.without_variables(arg)),
        }
    }

    /// The value of the const parameter with this name.
    pub(super) fn const_parameter(&mut self, name: &syn::Ident) -> Res<Option<SymValue>> {
        let (generics, text) = (&self.env.frame.generics, name.unraw().to_string());
        let declared = generics
            .const_types
            .iter()
            .rfind(|(param, _)| *param == text);
        let Some((&(_, ty), value)) = declared.zip(generics.get(&text)) else {
            return Ok(None);
        };
        let Ty::Const(value) = self.types.deep(value) else {
            return self.unknown_parameter(name);
        };

        Ok(Some(
            self.integer(crate::lower::ty::wrapped(value as i128, ty), ty)
                .into(),
        ))
    }
}

/// The arguments and then the result that a parameter's `Fn` bound gives to a closure.
fn closure_type(ty: &Type, signature: &Signature, generics: &Generics) -> Res<Option<Ty>> {
    let mut bounds = bounds_of(ty, &signature.generics).into_iter();
    let bound = bounds.find(|path| is_function_trait(path));
    let (inputs, output) = match (referent(ty), bound.map(crate::lower::expr::last_arguments)) {
        (Type::FnPtr(written), _) => (&written.inputs, &written.output),
        (_, Some(PathArguments::Parenthesized(written))) => (&written.inputs, &written.output),
        _ => return Ok(None),
    };
    let inputs = inputs.iter().map(|input| Ty::parse(&input.ty, generics));
    let all = inputs.chain([Ty::returned(output, generics)]);
    Ok(Some(Ty::Tuple(all.collect::<syn::Result<_>>()?)))
}
