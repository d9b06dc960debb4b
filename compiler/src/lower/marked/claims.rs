//! What lowering takes for granted when it finds an item of a marked type.
//!
//! rustc also sees unmarked `impl`s and traits, and knows what is private, so it might find another item.
//! Each *claim* rules out one way in which that can happen, and the expansion has rustc check it.

use std::collections::{HashMap, HashSet};

use proc_macro2::{Ident, TokenStream};
use syn::ext::IdentExt;

use super::impls::{Candidate, source};
use super::survey::{MayBeHidden, is_accessible, may_be_hidden};
use crate::ir::Scalar;
use crate::lower::{Assumption, Lowerer, Res, Ty, TyConstraint};
use crate::syntax::generics::{is_generic, parameter_names, referent, simple_name};
use crate::syntax::{Marked, Namespace, params};

/// The items of the traits in std's prelude that a kernel knows.
const PRELUDE_ITEMS: &str =
    "clamp clone cmp default eq from ge gt into le lt max min ne partial_cmp";

pub(super) fn is_of_prelude(name: &Ident) -> bool {
    PRELUDE_ITEMS.split(' ').any(|known| name == known)
}

/// A claim about the item `name` of the type `ty`, which is [spelled](Ty::spelled) unless it is pending.
#[derive(Clone, Debug)]
pub(crate) struct Claim<T = TokenStream> {
    pub(crate) name: Ident,
    pub(crate) ty: T,
    pub(crate) kind: ClaimKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ClaimKind {
    /// The type has no inherent item of this name, which would hide a trait's.
    NotHidden,
    /// The same as a module sees it. Holds the module's id, and the position among its [`may_be_hidden`].
    NotHiddenIn(u64, usize),
    /// No trait in scope has a method of this name that takes `self` in this way, which Rust might try before
    /// the marked one. Holds the number of other parameters too.
    NoRival(Receiver, usize),
    /// The inherent item is not private here, or else no trait in scope has one of its name.
    Visible,
    /// The marked trait with this name is in scope.
    TraitInScope(String),
    /// The first type of the pair lacks this trait of `std::ops` for the second.
    NoOperator(String),
    /// The type runs no code where its life ends.
    NoDrop,
}

/// How a method takes `self`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Receiver {
    Value,
    Shared,
    Mutable,
}

/// The claims that wait for the end of type inference.
#[derive(Default)]
pub(in crate::lower) struct Claims {
    /// Each with whether the function under the attribute handles the type itself.
    pending: Vec<(Claim<Ty>, bool)>,
    /// The cached result of [`may_be_hidden`], by the module's id.
    of_modules: HashMap<u64, Vec<MayBeHidden>>,
}

impl Candidate {
    /// Whether it is a method that takes a marked type in this way.
    fn takes(&self, way: Receiver) -> bool {
        let block = source(&self.block);
        let is_parameter = simple_name(&block.self_ty)
            .is_some_and(|name| parameter_names(&block.generics).contains(&name.to_string()));
        let own = match &*block.self_ty {
            _ if self.function.sig.receiver().is_none() => return false,
            _ if self.takes_mut_self() => Receiver::Mutable,
            _ if self.borrows_self() => Receiver::Shared,
            syn::Type::Reference(ty) if ty.mutability.is_some() => Receiver::Mutable,
            syn::Type::Reference(_) => Receiver::Shared,
            _ if is_parameter => return true,
            _ => Receiver::Value,
        };
        own == way
    }

    /// Whether it is an inherent item that may be private to code in this namespace.
    fn may_be_private(&self, namespace: &Namespace) -> bool {
        let is_restricted = |item: &syn::ImplItem| match item {
            syn::ImplItem::Fn(syn::ImplItemFn {
                vis,
                sig: syn::Signature { ident, .. },
                ..
            })
            | syn::ImplItem::Const(syn::ImplItemConst { vis, ident, .. }) => {
                *ident == self.function.sig.ident && !matches!(vis, syn::Visibility::Public(_))
            }
            _ => false,
        };
        self.of.is_none()
            && namespace
                .module()
                .is_none_or(|own| own.id != self.block.module.id)
            && source(&self.block).items.iter().any(is_restricted)
    }
}

impl ClaimKind {
    /// The claims that depend on the scope of a use. `found` are a marked type's items of one name.
    pub(super) fn of_scope(
        found: &[Candidate],
        is_method: bool,
        namespace: &Namespace,
    ) -> Vec<Self> {
        let mut kinds = Vec::new();
        let method = found
            .iter()
            .find(|each| is_method && each.function.sig.receiver().is_some());
        if let Some(signature) = method.map(|each| &each.function.sig) {
            // std has its traits for references too.
            let ways = match is_of_prelude(&signature.ident) || signature.ident == "try_into" {
                true => &[Receiver::Value][..],
                false => &[Receiver::Value, Receiver::Shared, Receiver::Mutable],
            };
            let free = ways
                .iter()
                .filter(|way| !found.iter().any(|each| each.takes(**way)));
            kinds.extend(free.map(|way| Self::NoRival(*way, params(signature).count())));
        }
        // Naming a generic function leaves its arguments unknown.
        let may_be_private =
            |each: &Candidate| each.may_be_private(namespace) && !is_generic(&each.function.sig);
        kinds.extend(found.iter().any(may_be_private).then_some(Self::Visible));
        kinds
    }
}

impl Lowerer {
    fn claim(&mut self, name: &Ident, ty: &Ty, kind: ClaimKind) {
        let (name, ty) = (name.clone(), ty.clone());
        let is_own = self.env.frame.is_outermost();
        self.claims.pending.push((Claim { name, ty, kind }, is_own));
    }

    /// Claims that the name, in a method call or else in a path, means this item of `owner`.
    pub(super) fn claim_found(
        &mut self,
        found: &Candidate,
        owner: &Ty,
        name: &Ident,
        is_method: bool,
    ) -> Res<()> {
        let frame = self.env.frame.clone();
        if self.is_by_bound(found, owner) {
            return Ok(());
        }
        if frame.is_outermost() && owner.is_marked() {
            let all = self.candidates(owner, &name.unraw().to_string(), None);
            for kind in ClaimKind::of_scope(&all, is_method, &frame.generics.items) {
                self.claim(name, owner, kind);
            }
        }
        let Some(of) = &found.of else {
            return Ok(());
        };
        self.claim_not_hidden(owner, name);
        let is_bound = frame.bounds.iter().any(|bound| bound.of == *of);
        let Some((member, declared)) = of.source().filter(|_| !is_bound) else {
            return Ok(());
        };
        let is_imported = |fetched: &Marked| matches!(fetched, Marked::Item(it) if it == member);
        let self_ty = &*source(&found.block).self_ty;
        match frame.generics.items.module() {
            Some(own) if own.id != member.module.id && !own.fetched.iter().any(is_imported) => {
                let problem = format!(
                    "kernels cannot see whether this module imports `{}`",
                    member.name()
                );
                return self.error(problem, "import it with `#[fused] use`");
            }
            None if frame.is_outermost()
                && declared.generics.params.is_empty()
                && std::ptr::eq(referent(self_ty), self_ty) =>
            {
                self.claim(name, owner, ClaimKind::TraitInScope(member.name()));
            }
            _ => {}
        }
        Ok(())
    }

    /// Claims that no unmarked inherent item hides the item of this name that a trait gives to `owner`.
    pub(super) fn claim_not_hidden(&mut self, owner: &Ty, name: &Ident) {
        let (frame, text) = (self.env.frame.clone(), name.unraw().to_string());
        // Lowering has weighed the inherent items that it knows.
        let is_weighed = self
            .candidates(owner, &text, None)
            .iter()
            .any(|each| each.of.is_none())
            || (!owner.is_marked() && crate::builtins::operations::find(&text).is_some());
        if is_weighed || !matches!(owner, Ty::Adt(..) | Ty::Scalar(_) | Ty::Var(_)) {
            return;
        }
        if let (Some(module), Ty::Adt(def, args)) = (frame.generics.items.module(), owner) {
            let listed = self
                .claims
                .of_modules
                .entry(module.id)
                .or_insert_with(|| may_be_hidden(module));
            if let Some(position) = listed
                .iter()
                .position(|it| it.name == *name && it.owner == def.name)
            {
                self.claim(
                    name,
                    &Ty::Tuple(Vec::new()),
                    ClaimKind::NotHiddenIn(module.id, position),
                );
                if args.is_empty() {
                    return;
                }
            }
        }
        // Any other helper's own expansion has this claim.
        let is_lowered = |it: &std::rc::Rc<crate::syntax::ParsedFn>| {
            it.member.is_none() && !it.is_generic_helper()
        };
        if frame.is_outermost() || !frame.function.as_ref().is_some_and(is_lowered) {
            self.claim(name, owner, ClaimKind::NotHidden);
        }
    }

    /// An operator's only marked `impl` gives a literal its type. If there were one for the type that Rust
    /// falls back to, it would take that.
    pub(super) fn claim_sole_operator(&mut self, found: &Candidate, operands: [&Ty; 2]) {
        const OPERATORS: &str = "Add BitAnd BitOr BitXor Div Mul Rem Shl Shr Sub";
        let Some(super::Trait::Foreign(of)) = &found.of else {
            return;
        };
        let fallback = |ty: &Ty| match ty {
            Ty::Var(var) => match self.types.constraint(*var) {
                TyConstraint::Float => Some(Ty::Scalar(Scalar::F64)),
                TyConstraint::Int => Some(Ty::Scalar(Scalar::I32)),
                _ => None,
            },
            _ => None,
        };
        let pair = operands.map(|ty| fallback(ty).unwrap_or_else(|| ty.clone()));
        let name = Ident::new(&found.function.sig.ident.to_string(), self.blamed());
        if OPERATORS
            .split(' ')
            .any(|known| known == of.trim_end_matches("Assign"))
            && operands.iter().any(|ty| fallback(ty).is_some())
            && self
                .candidates(&pair[0], &name.to_string(), Some(&pair[1..]))
                .is_empty()
        {
            self.claim(
                &name,
                &Ty::Tuple(pair.into()),
                ClaimKind::NoOperator(of.clone()),
            );
        }
    }

    pub(super) fn claim_no_drop(&mut self, ty: &Ty) {
        self.claim(&Ident::new("drop", self.blamed()), ty, ClaimKind::NoDrop);
    }

    /// Adds each pending claim to the assumptions, once, if its type has become known.
    pub(in crate::lower) fn settle_claims(&mut self, namespace: &Namespace) {
        fn known(this: &Lowerer, ty: &Ty) -> Ty {
            match this.types.deep(ty) {
                Ty::Var(var) => this.types.known(var).map_or(Ty::Infer, Ty::Scalar),
                ty => ty.map_args(|arg| known(this, arg)),
            }
        }
        let mut seen = HashSet::new();
        for (Claim { name, ty, kind }, is_own) in std::mem::take(&mut self.claims.pending) {
            if let Some(ty) =
                known(self, &ty).spelled(&|item| is_own || is_accessible(item, namespace))
                && seen.insert((name.to_string(), ty.to_string(), kind.clone()))
            {
                self.assumptions
                    .push(Assumption::Marked(Claim { name, ty, kind }));
            }
        }
    }
}
