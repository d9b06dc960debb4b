//! Calls of marked methods, operators and associated functions, in Rust's order of preference.

use syn::ext::IdentExt;
use syn::{ExprMethodCall, PathArguments};

use super::impls::Candidate;
use crate::builtins::operations;
use crate::lower::{Lowerer, Place, Res, Root, SymValue, Ty};
use crate::syntax::params;

impl Lowerer {
    pub(super) fn referent_types(&mut self, values: &[SymValue]) -> Res<Vec<Ty>> {
        values
            .iter()
            .map(|value| self.referent_type(value))
            .collect()
    }

    /// The methods of this name that marked `impl`s give to a value.
    pub(super) fn methods(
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
        if matches!(value, SymValue::Path(_))
            && operations::find(&name).is_none()
            && name != "len"
            && !self.candidates(&Ty::Infer, &name, None).is_empty()
        {
            return self.unexpected("a value of a known type", &value);
        }
        if found.is_empty() {
            if owner.is_marked() && self.has_parameter_type(&call.receiver) != Some(true) {
                self.claim_not_hidden(&owner, &call.method);
            }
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
        // What `Index` gives is a copy.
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
        self.check_std_rival(&found, (&owner, &value), call)?;
        self.claim_found(&found, &owner, &call.method, true)?;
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
        let is_bound = |each: &Candidate| self.is_by_bound(each, owner);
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

    /// Whether a bound on a generic parameter that stands for `owner` gives it this item.
    pub(super) fn is_by_bound(&self, found: &Candidate, owner: &Ty) -> bool {
        let frame = &self.env.frame;
        let mut bounds = frame
            .bounds
            .iter()
            .filter(|bound| Some(&bound.of) == found.of.as_ref());
        bounds.any(|bound| {
            let ty = frame.generics.get(&bound.parameter);
            ty.is_some_and(|ty| self.types.fits(ty, owner, &mut []))
        })
    }

    /// The types of a candidate's parameters, as far as they are known before the call.
    pub(super) fn hints(&mut self, found: &Candidate, owner: &Ty) -> Vec<Ty> {
        let Ok(frame) = self.candidate_frame(found.clone(), &self.without_variables(owner)) else {
            return Vec::new();
        };
        let hint = |param: &syn::PatType| {
            Ty::parse(&param.ty, &frame.generics)
                .map_or(Ty::Infer, |ty| self.without_variables(&ty))
        };
        params(&found.function.sig).map(hint).collect()
    }

    pub(super) fn call_method(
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

    pub(crate) fn no_marked_item<T>(&self, owner: &str, name: &str) -> Res<T> {
        self.error(format!("kernels see no `{name}` of {owner}"), IN_MODULE)
    }
}

pub(super) const IN_MODULE: &str = "write its `impl`, without a macro, in the type's `#[fused] mod` or in one that the kernel uses";
