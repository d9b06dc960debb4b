//! Marked items that a path names: `Type::name`, `Trait::name` and `<Type as Trait>::name`.

use super::Trait;
use super::claims::is_of_prelude;
use super::impls::Candidate;
use crate::builtins::operations;
use crate::lower::expr::last_arguments;
use crate::lower::{InlineFrame, Lowerer, Place, Res, SymValue, Ty};
use crate::syntax::path::{is_capitalised, names};
use crate::syntax::{Kind, last_name};
use syn::{ExprPath, Path};

impl Lowerer {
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
        let is_generic = frame.generics.get(&names(path)[0]).is_some() && names(path)[0] != "Self";
        match &found {
            _ if is_parameter || is_generic => {}
            Some(found) => self.claim_found(found, owner, name, false)?,
            None if owner.is_marked() && is_of_prelude(name) => self.claim_not_hidden(owner, name),
            None => {}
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
    pub(super) fn owner_of_call(&mut self, path: &Path, owner: &Ty) -> Res<Ty> {
        match owner {
            Ty::Var(_) if self.types.number(owner).is_none() => {
                self.unknown_parameter(&path.segments[0])
            }
            Ty::Adt(def, args) => Ok(Ty::Adt(def.clone(), self.types.instantiate(def, args))),
            _ => Ok(owner.clone()),
        }
    }

    pub(super) fn call_associated(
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
            (Some(found), _) => {
                // `<Type>::name` is looked up as `Type::name` is.
                if let (None, Some(last)) = (&of, path.path.segments.last()) {
                    self.claim_found(&found, &owner, &last.ident, false)?;
                }
                self.call_associated(found, &owner, &path.path, args, expected)
            }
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
