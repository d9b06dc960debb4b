//! Calls of marked methods, operators and associated functions, in Rust's order of preference.

use syn::ext::IdentExt;
use syn::{Expr, ExprMethodCall, ExprPath, Ident, Path, PathArguments};

use super::Trait;
use super::impls::Candidate;
use crate::builtins::operations;
use crate::lower::expr::{last_arguments, ungrouped};
use crate::lower::{Assumption, InlineFrame, Lowerer, Place, Res, Root, SymValue, Ty};
use crate::syntax::generics::{bounds_of, is_generic, simple_name};
use crate::syntax::path::{is_capitalised, names};
use crate::syntax::{Kind, last_name, params};

impl Lowerer {
    fn referent_types(&mut self, values: &[SymValue]) -> Res<Vec<Ty>> {
        values
            .iter()
            .map(|value| self.referent_type(value))
            .collect()
    }

    /// The methods of this name that marked `impl`s give to a value.
    fn methods(
        &mut self,
        receiver: &SymValue,
        name: &str,
        args: Option<&[Ty]>,
    ) -> (Ty, Vec<Candidate>) {
        if self.modules.0.is_empty() || matches!(receiver, SymValue::Path(_) | SymValue::Poison) {
            return (Ty::Infer, Vec::new());
        }
        let owner = self.type_of(receiver);
        let owner = self.types.deep(&owner);
        let mut found = self.candidates(&owner, name, args);
        found.retain(|each| each.function.sig.receiver().is_some() && owner != Ty::Infer);
        (owner, found)
    }

    pub(crate) fn has_mutating_method(&mut self, receiver: &SymValue, name: &str) -> bool {
        self.methods(receiver, name, None)
            .1
            .iter()
            .any(Candidate::takes_mut_self)
    }

    /// `receiver.name(args)`, if that is a marked method.
    pub(crate) fn marked_method_call(
        &mut self,
        receiver: &Place,
        call: &ExprMethodCall,
        expected: &Ty,
    ) -> Res<Option<SymValue>> {
        if self.in_library() || (self.modules.0.is_empty() && self.env.frame.bounds.is_empty()) {
            return Ok(None);
        }
        let name = call.method.unraw().to_string();
        let (place, value) = self.autoderef(receiver.clone())?;
        let (owner, found) = self.methods(&value, &name, None);
        self.blame(call.method.span());
        if found.is_empty() {
            return match (&*name, call.args.is_empty()) {
                ("into", true) => self.marked_into(&value, expected),
                ("sum" | "product", true) => self.marked_total(&value, call, expected),
                (_, true) => self.num_traits_method(&value, &name),
                _ => Ok(None),
            };
        }
        let is_std = !value.is_marked() && self.std_has(&value, &name);
        let Some(found) = self.preferred(found, &owner, is_std, call)? else {
            return Ok(None);
        };
        let hints = match &found[..] {
            [_] => self.hints(&found[0], &owner),
            _ => Vec::new(),
        };
        let arg = |(at, arg)| self.expr_as(arg, hints.get(at).unwrap_or(&Ty::Infer));
        let args = call
            .args
            .iter()
            .enumerate()
            .map(arg)
            .collect::<Res<Vec<_>>>()?;
        self.blame(call.method.span());
        let types = self.referent_types(&args)?;
        let mut fitting = self.candidates(&owner, &name, Some(&types));
        fitting.retain(|each| found.iter().any(|kept| kept.block == each.block));
        let Some(found) = self.sole(fitting, &name)? else {
            return self.no_marked_item(value.describe(), &name);
        };
        // What `Index` gives, and a slice of a small array, are copies.
        let is_copy = matches!(place.root, Root::Value(_)) && !matches!(value, SymValue::View(_));
        if found.takes_mut_self()
            && is_copy
            && !super::protocols::indexings(&call.receiver).is_empty()
        {
            return self.unavailable(
                "a `&mut self` method of this element",
                "borrow it first: `let element = &mut a[i];`",
            );
        }
        self.assume_resolved(&found, &owner, &call.method);
        let written = call.turbofish.clone().map(PathArguments::AngleBracketed);
        let written = Ty::arguments(&written.unwrap_or_default(), &self.generics())?;
        self.call_method(found, &place, args, &written, expected)
            .map(Some)
    }

    /// Whether std gives a built-in type an inherent method of this name.
    fn std_has(&mut self, receiver: &SymValue, name: &str) -> bool {
        let is_operator = ["add", "sub", "mul", "div", "rem", "shl", "shr"].contains(&name);
        let is_operation =
            operations::find(name).is_some_and(|it| it.spelling == operations::Spelling::Method);
        let is_sequence = matches!(receiver, SymValue::Array(_) | SymValue::View(_));
        let owner = self.type_of(receiver);
        (matches!(receiver, SymValue::Scalar(_)) && is_operation && !is_operator)
            || (is_sequence && ["len", "iter", "iter_mut", "get", "map"].contains(&name))
            || self
                .find_item(&owner, name, &[])
                .is_ok_and(|found| found.is_some())
    }

    /// The candidates that Rust prefers; `None` if it takes std's inherent method. An inherent method
    /// comes first, except on a value whose type is a parameter, which has only the methods of its bounds.
    fn preferred(
        &mut self,
        found: Vec<Candidate>,
        owner: &Ty,
        is_std: bool,
        call: &ExprMethodCall,
    ) -> Res<Option<Vec<Candidate>>> {
        let frame = self.env.frame.clone();
        let is_bound = |each: &Candidate| {
            let mut bounds = frame
                .bounds
                .iter()
                .filter(|bound| Some(&bound.of) == each.of.as_ref());
            bounds.any(|bound| {
                frame
                    .generics
                    .get(&bound.parameter)
                    .is_some_and(|ty| self.types.fits(ty, owner, &mut []))
            })
        };
        let (inherent, traits): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|each| each.of.is_none());
        let (bound, others): (Vec<_>, Vec<_>) = traits.into_iter().partition(is_bound);
        if inherent.is_empty() && !is_std {
            return Ok(Some(if bound.is_empty() { others } else { bound }));
        }
        let is_parameter = self.has_parameter_type(&call.receiver);
        if is_parameter == Some(true) && !bound.is_empty() {
            return Ok(Some(bound));
        }
        // Rust tries the receiver's own type first, so a trait's method that takes `self` in another way may win.
        let by_value = inherent.first().is_none_or(|own| !own.borrows_self());
        let is_rival = |each: &&Candidate| each.borrows_self() == by_value;
        let by_bound = bound
            .iter()
            .filter(|each| is_parameter.is_none() || is_rival(each));
        if by_bound
            .chain(others.iter().filter(is_rival))
            .all(Candidate::only_forwards)
        {
            return Ok((!is_std).then_some(inherent));
        }
        let name = &call.method;
        let problem =
            format!("a kernel cannot tell whether this `{name}` is the type's own or its trait's");
        self.error(
            problem,
            &format!("call it by a path: `Type::{name}(value)` or `Trait::{name}(value)`"),
        )
    }

    /// Whether the type of an expression is a generic parameter, if the signature shows that.
    fn has_parameter_type(&self, expr: &Expr) -> Option<bool> {
        let frame = &self.env.frame;
        let (function, Expr::Path(path)) = (&frame.function.as_ref()?.function, ungrouped(expr))
        else {
            return None;
        };
        let name = path.path.get_ident()?;
        if name == "self" {
            let is_default = frame.traits_of("Self").next().is_some();
            return is_default.then_some(true);
        }
        struct Rebinds<'a>(&'a Ident, bool);
        impl syn::visit::Visit<'_> for Rebinds<'_> {
            fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
                self.1 |= pattern.ident == *self.0;
                syn::visit::visit_pat_ident(self, pattern);
            }
        }
        let mut rebinds = Rebinds(name, false);
        syn::visit::Visit::visit_block(&mut rebinds, &function.block);
        let is_it =
            |param: &&syn::PatType| matches!(&*param.pat, syn::Pat::Ident(it) if it.ident == *name);
        let ty = &params(&function.sig).find(is_it).filter(|_| !rebinds.1)?.ty;
        let is_bounded =
            simple_name(ty).is_some_and(|name| frame.traits_of(&name.to_string()).next().is_some());
        Some(is_bounded || !bounds_of(ty, &function.sig.generics).is_empty())
    }

    /// Records what rustc must confirm of a method call, since it also sees unmarked `impl`s.
    fn assume_resolved(&mut self, found: &Candidate, owner: &Ty, name: &Ident) {
        let (frame, signature) = (self.env.frame.clone(), &found.function.sig);
        let is_bound = frame
            .bounds
            .iter()
            .any(|bound| Some(&bound.of) == found.of.as_ref());
        match &found.of {
            Some(_) if is_bound => {}
            Some(of) => {
                self.assume_not_hidden(found, name);
                if let Some((member, source)) = of.source()
                    && source.generics.params.is_empty()
                    && owner.is_marked()
                {
                    self.assume_name(Assumption::TraitInScope(name.clone(), member.name()));
                }
            }
            None if frame.bounds.is_empty() && !is_generic(signature) => self.assume_name(
                Assumption::InherentMethod(name.clone(), params(signature).count()),
            ),
            None => {}
        }
    }

    /// The types of a candidate's parameters, as far as they are known before the call.
    fn hints(&mut self, found: &Candidate, owner: &Ty) -> Vec<Ty> {
        let Ok(frame) = self.candidate_frame(found.clone(), &self.without_variables(owner)) else {
            return Vec::new();
        };
        let hint = |param: &syn::PatType| {
            Ty::parse(&param.ty, &frame.generics)
                .map_or(Ty::Infer, |ty| self.without_variables(&ty))
        };
        params(&found.function.sig).map(hint).collect()
    }

    fn call_method(
        &mut self,
        found: Candidate,
        receiver: &Place,
        mut args: Vec<SymValue>,
        written: &[Ty],
        expected: &Ty,
    ) -> Res<SymValue> {
        let (place, value) = self.autoderef(receiver.clone())?;
        let owner = self.type_of(&value);
        let receiver = match (found.takes_mut_self(), &place.root, &value) {
            (false, ..) | (_, _, SymValue::View(_)) => value,
            (true, Root::Value(_), _) => Place::at(Root::Slot(self.slots.add(value))).borrow(),
            (true, ..) => place.borrow(),
        };
        args.insert(0, receiver);
        let frame = self.candidate_frame(found, &owner)?;
        self.instantiate(frame, written, args, expected)
    }

    /// Calls the method of this name that a marked `impl` of a trait of std's gives to the receiver.
    pub(super) fn std_trait_method(
        &mut self,
        receiver: &Place,
        name: &str,
        args: &[SymValue],
    ) -> Res<Option<SymValue>> {
        let (_, value) = self.autoderef(receiver.clone())?;
        // Where `impl`s for several types would fit, a named constant is a number.
        let (types, as_numbers) = (
            self.referent_types(args)?,
            Vec::from_iter(args.iter().map(|arg| self.type_of(arg))),
        );
        let has_constant = args.iter().any(|arg| matches!(arg, SymValue::Path(_)));
        let mut found = self
            .methods(
                &value,
                name,
                Some(if has_constant { &as_numbers } else { &types }),
            )
            .1;
        if found.is_empty() && has_constant {
            found = self.methods(&value, name, Some(&types)).1;
        }
        found.retain(|each| matches!(each.of, Some(Trait::Foreign(_))));
        let found = self.sole(found, name)?;
        found
            .map(|found| self.call_method(found, receiver, args.to_vec(), &[], &Ty::Infer))
            .transpose()
    }

    /// An operator with a marked operand, by the name of its trait's method.
    pub(crate) fn marked_operator(
        &mut self,
        left: Place,
        name: &str,
        args: Vec<SymValue>,
    ) -> Res<SymValue> {
        let (mut left, mut value) = (left.clone(), self.autoderef(left)?.1);
        if let SymValue::Path(_) = value {
            // A named constant is a number if some `impl` takes one there, and else of the other's type.
            let (number, types) = (self.type_of(&value), self.referent_types(&args)?);
            let takes_number = !self.candidates(&number, name, Some(&types)).is_empty();
            value = self.ascribe(value, if takes_number { &number } else { &types[0] })?;
            left = Place::of(value.clone());
        }
        if let Some(result) = self.std_trait_method(&left, name, &args)? {
            return Ok(result);
        }
        let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
        let of: String = name
            .replace("bit", "bit_")
            .split('_')
            .map(capitalised)
            .collect();
        let right = args
            .first()
            .map(|right| format!(", with {} on the right", right.describe()));
        let problem = format!(
            "kernels see no `impl {of}` for {}{}",
            value.describe(),
            right.unwrap_or_default()
        );
        self.error(problem, IN_MODULE)
    }

    pub(crate) fn no_marked_item<T>(&self, owner: &str, name: &str) -> Res<T> {
        self.error(format!("kernels see no `{name}` of {owner}"), IN_MODULE)
    }

    /// `value.into()`, if that is by a marked `impl From`.
    fn marked_into(&mut self, value: &SymValue, expected: &Ty) -> Res<Option<SymValue>> {
        let target = self.types.deep(expected);
        if !value.is_marked() && !target.is_marked() {
            return Ok(None);
        }
        let source = [self.referent_type(value)?];
        let mut found = self.candidates(&target, "from", Some(&source));
        found.retain(|each| each.of.as_ref().is_some_and(|of| of.is("From")));
        let is_identity = self.types.fits(&target, &source[0], &mut []);
        match (self.sole(found, "from")?, is_identity) {
            (None, true) if target != Ty::Infer => Ok(Some(value.clone())),
            (Some(found), _) => {
                let frame = self.candidate_frame(found, &target)?;
                self.instantiate(frame, &[], vec![value.clone()], expected)
                    .map(Some)
            }
            _ => self.error("kernels see no `impl From` for this `into`", IN_MODULE),
        }
    }

    /// The item that `Type::name` means, given a call's arguments.
    pub(super) fn associated_item(
        &mut self,
        path: &Path,
        owner: &Ty,
        args: Option<&[Ty]>,
    ) -> Res<Option<Candidate>> {
        let (name, frame) = (
            &path.segments[path.segments.len() - 1].ident,
            self.env.frame.clone(),
        );
        let mut found = self.candidates(owner, &last_name(path), args);
        let bounds = Vec::from_iter(frame.traits_of(&names(path)[0]).cloned().map(Some));
        let is_parameter = !bounds.is_empty() && path.segments.len() == 2;
        let is_std = match owner {
            Ty::Scalar(_) | Ty::Var(_) => {
                operations::find(&last_name(path))
                    .is_some_and(|it| it.spelling == operations::Spelling::Method)
                    || crate::lower::expr::ASSOCIATED.contains(&&*last_name(path))
            }
            _ => false,
        };
        if is_parameter {
            found.retain(|each| bounds.contains(&each.of));
        } else if is_std || found.iter().any(|each| each.of.is_none()) {
            found.retain(|each| each.of.is_none());
        }
        let found = self.sole(found, &last_name(path))?;
        if let (Some(found), false) = (&found, is_parameter) {
            self.assume_not_hidden(found, name);
        }
        Ok(found)
    }

    /// The frame of `Type::name`, if there is just one such function.
    pub(super) fn sole_function(&mut self, path: &Path) -> Option<InlineFrame> {
        let owner = self.path_type(path, 1).ok()?.filter(Ty::is_marked)?;
        let [found] = self
            .candidates(&owner, &last_name(path), None)
            .try_into()
            .ok()?;
        self.candidate_frame(found, &self.without_variables(&owner))
            .ok()
    }

    /// `Type::name(args)`, if that is a marked function, or one of num-traits.
    pub(crate) fn marked_function(
        &mut self,
        path: &Path,
        owner: &Ty,
        args: &[SymValue],
        expected: &Ty,
    ) -> Res<Option<SymValue>> {
        if self.in_library() {
            return Ok(None);
        }
        let (types, name) = (self.referent_types(args)?, last_name(path));
        let owner = &self.owner_of_call(path, owner)?;
        let Some(found) = self.associated_item(path, owner, Some(&types))? else {
            return match (owner.is_marked(), args) {
                (true, [receiver, rest @ ..]) if name != "from" => self
                    .method(
                        Place::of(receiver.clone()),
                        &name,
                        rest.to_vec(),
                        &Ty::Infer,
                    )
                    .map(Some),
                _ => self.num_traits_function(path, owner, args),
            };
        };
        self.call_associated(found, owner, path, args, expected)
            .map(Some)
    }

    /// The type that a function is called on, with a variable for each generic argument that is left out.
    fn owner_of_call(&mut self, path: &Path, owner: &Ty) -> Res<Ty> {
        match owner {
            Ty::Var(_) if self.types.number(owner).is_none() => {
                self.unknown_parameter(&path.segments[0])
            }
            Ty::Adt(def, args) => Ok(Ty::Adt(def.clone(), self.types.instantiate(def, args))),
            _ => Ok(owner.clone()),
        }
    }

    fn call_associated(
        &mut self,
        found: Candidate,
        owner: &Ty,
        path: &Path,
        args: &[SymValue],
        expected: &Ty,
    ) -> Res<SymValue> {
        if let (Some(_), Some(receiver)) = (found.function.sig.receiver(), args.first()) {
            let receiver = self.referent_type(receiver)?;
            self.unify_types(owner, &receiver)?;
        }
        let written = Ty::arguments(last_arguments(path), &self.generics())?;
        let frame = self.candidate_frame(found, owner)?;
        self.instantiate(frame, &written, args.to_vec(), expected)
    }

    /// The trait and the type that `<Type as Trait>::name` or `Trait::name` gives, as far as it does.
    pub(super) fn qualifiers(&self, path: &ExprPath) -> Res<Option<(Option<Trait>, Option<Ty>)>> {
        let spelled = names(&path.path);
        let (owner, namespace) = (
            &spelled[..spelled.len() - 1],
            &self.env.frame.generics.items,
        );
        let of = match (owner.last(), namespace.item(owner, Kind::Type)) {
            (_, Some(item)) => Some(Trait::Marked(item)).filter(|of| of.source().is_some()),
            (Some(name), None) if is_capitalised(name) => {
                let is_trait = path.qself.is_some() || crate::syntax::path::is_callable_trait(name);
                is_trait.then(|| Trait::Foreign(name.clone()))
            }
            _ => None,
        };
        let ty = path.qself.as_ref().map(|it| self.ty(&it.ty)).transpose()?;
        Ok((of.is_some() || ty.is_some()).then(|| (of, ty.map(|ty| self.types.deep(&ty)))))
    }

    /// A call of `<Type as Trait>::name`, `<Type>::name` or `Trait::name`.
    pub(crate) fn qualified_call(
        &mut self,
        path: &ExprPath,
        args: &[SymValue],
        expected: &Ty,
    ) -> Res<Option<SymValue>> {
        let Some((of, owner)) = self.qualifiers(path)? else {
            return Ok(None);
        };
        let (name, types) = (last_name(&path.path), self.referent_types(args)?);
        let declared = of
            .as_ref()
            .and_then(Trait::source)
            .map(|(_, source)| &source.items);
        let takes_self = match declared {
            Some(items) => items.iter().any(|item| matches!(item, syn::TraitItem::Fn(it) if it.sig.ident == name && it.sig.receiver().is_some())),
            None => !["default", "from", "zero", "one"].contains(&&*name),
        };
        let implied = types.first().filter(|_| takes_self).cloned();
        let owner = owner
            .or(implied)
            .unwrap_or_else(|| self.types.deep(expected));
        if owner == Ty::Infer {
            return self.error(
                "the type that this is called on is not known here",
                &format!("name it, as in `Type::{name}(..)`"),
            );
        }
        let mut found = self.candidates(&owner, &name, Some(&types));
        let has_inherent = found.iter().any(|each| each.of.is_none());
        found.retain(|each| each.of == of || (of.is_none() && !has_inherent));
        match (self.sole(found, &name)?, declared) {
            (Some(found), _) => self.call_associated(found, &owner, &path.path, args, expected),
            (None, Some(_)) => self.no_marked_item("this type", &name),
            (None, None) => match args {
                [receiver, rest @ ..] if takes_self && owner.is_marked() => self.method(
                    Place::of(receiver.clone()),
                    &name,
                    rest.to_vec(),
                    &Ty::Infer,
                ),
                _ => self.associated_function(&owner, &name, args.to_vec()),
            },
        }
        .map(Some)
    }
}

pub(super) const IN_MODULE: &str =
    "put its `impl` in the type's `#[fused] mod`, or in one that the kernel uses";
