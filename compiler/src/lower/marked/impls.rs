//! Finds the item of a marked `impl` that a method call, an operator or a path means.
//!
//! An `impl` holds wherever its type goes, so every module in reach is searched.

use std::rc::Rc;

use syn::ext::IdentExt;
use syn::{Expr, ImplItem, Item, ItemFn, ItemImpl, Stmt, TraitItem};

use super::Trait;
use crate::lower::expr::last_arguments;
use crate::lower::ty::check_cfg;
use crate::lower::{Generics, InlineFrame, Lowerer, Res, Ty, TyConstraint};
use crate::syntax::generics::{bounds, is_function_trait, parameter_names};
use crate::syntax::{ItemRef, Module, ParsedFn, limits, params};

/// An `impl` that serves a type, and has an item of the wanted name or inherits one.
#[derive(Clone)]
pub(super) struct Candidate {
    pub(super) block: ItemRef,
    pub(super) of: Option<Trait>,
    /// The item. A constant is a function without parameters.
    pub(super) function: ItemFn,
    pub(super) is_constant: bool,
    /// Whether the item is the trait's default.
    is_inherited: bool,
}

pub(super) fn source(block: &ItemRef) -> &ItemImpl {
    match block.item() {
        Item::Impl(source) => source,
        _ => unreachable!("only an `impl` is a candidate"),
    }
}

/// Each `impl` of a module, with its trait.
pub(super) fn impls(module: &Rc<Module>) -> impl Iterator<Item = (ItemRef, Option<Trait>)> {
    let blocks = module
        .members()
        .filter(|member| matches!(member.item(), Item::Impl(_)));
    blocks.map(|block| {
        let of = source(&block).trait_.as_ref();
        let of = of.map(|(path, _)| Trait::at(path, &block.namespace()));
        (block, of)
    })
}

pub(super) fn as_function(
    attrs: &[syn::Attribute],
    name: &syn::Ident,
    ty: &syn::Type,
    value: &Expr,
) -> ItemFn {
    let mut function: ItemFn = syn::parse_quote!(#(#attrs)* fn #name() -> #ty {});
    function.block.stmts.push(Stmt::Expr(value.clone(), None));
    function
}

/// The item of this name that an `impl` has or inherits, whether it is a constant, and whether it is inherited.
pub(super) fn item_of(
    block: &ItemImpl,
    of: Option<&Trait>,
    name: &str,
) -> Option<(ItemFn, bool, bool)> {
    let function = |attrs: &Vec<syn::Attribute>, sig: &syn::Signature, body: &syn::Block| ItemFn {
        attrs: attrs.clone(),
        sig: sig.clone(),
        block: Box::new(body.clone()),
        ..syn::parse_quote!(
            fn name() {}
        )
    };
    let own = block.items.iter().find_map(|item| match item {
        ImplItem::Fn(it) if it.sig.ident.unraw() == name => {
            Some((function(&it.attrs, &it.sig, &it.block), false, false))
        }
        ImplItem::Const(it) if it.ident.unraw() == name => Some((
            as_function(&it.attrs, &it.ident, &it.ty, &it.expr),
            true,
            false,
        )),
        _ => None,
    });
    // A macro among the items may override the default.
    let is_complete = !block
        .items
        .iter()
        .any(|item| matches!(item, ImplItem::Macro(_)));
    own.or_else(|| {
        let (_, source) = of.filter(|_| is_complete)?.source()?;
        source.items.iter().find_map(|item| match item {
            TraitItem::Fn(it) if it.sig.ident.unraw() == name => Some((
                function(&it.attrs, &it.sig, it.default.as_ref()?),
                false,
                true,
            )),
            TraitItem::Const(it) if it.ident.unraw() == name => Some((
                as_function(&it.attrs, &it.ident, &it.ty, &it.default.as_ref()?.1),
                true,
                true,
            )),
            _ => None,
        })
    })
}

impl Candidate {
    pub(super) fn borrows_self(&self) -> bool {
        self.function
            .sig
            .receiver()
            .is_some_and(|receiver| !matches!(receiver.kind, syn::ReceiverKind::Value))
    }

    pub(super) fn takes_mut_self(&self) -> bool {
        self.function
            .sig
            .receiver()
            .is_some_and(|receiver| match &receiver.kind {
                syn::ReceiverKind::Reference(.., mutability) => mutability.is_some(),
                syn::ReceiverKind::Typed(_, ty) => {
                    matches!(&**ty, syn::Type::Reference(ty) if ty.mutability.is_some())
                }
                _ => false,
            })
    }
}

impl Lowerer {
    /// The `impl`s that give `owner` an item of this name. `args` are the types of a call's arguments
    /// other than `self`, which choose among the `impl`s of a generic trait.
    pub(super) fn candidates(&self, owner: &Ty, name: &str, args: Option<&[Ty]>) -> Vec<Candidate> {
        let all = self.modules.0.iter().flat_map(impls);
        let found = all.filter_map(|(block, of)| {
            let (function, is_constant, is_inherited) = item_of(source(&block), of.as_ref(), name)?;
            let signature = Some(&function.sig).filter(|_| of.is_some() && !is_inherited);
            self.serves(&block, owner, signature.zip(args), 0)
                .then_some(Candidate {
                    block,
                    of,
                    function,
                    is_constant,
                    is_inherited,
                })
        });
        found.collect()
    }

    /// Whether an `impl` is for the type `owner`, and its function for arguments of these types.
    pub(super) fn serves(
        &self,
        block: &ItemRef,
        owner: &Ty,
        call: Option<(&syn::Signature, &[Ty])>,
        depth: usize,
    ) -> bool {
        let (source, mut names) = (source(block), Generics::in_namespace(block.namespace()));
        names.declare(&source.generics, Ty::Param);
        let parameters = parameter_names(&source.generics);
        let mut bound = vec![Ty::Infer; parameters.len()];
        let Ok(own) = Ty::parse(&source.self_ty, &names) else {
            return false;
        };
        if depth > limits::INSTANCES || !self.types.fits(&own, owner, &mut bound) {
            return false;
        }
        names.types.push(("Self".into(), own));
        if let Some((signature, args)) = call {
            names.declare(&signature.generics, |_| Ty::Infer);
            let skipped = args.len().saturating_sub(params(signature).count());
            let mut fits = |(param, arg): (&syn::PatType, &Ty)| {
                Ty::parse(&param.ty, &names).is_ok_and(|ty| self.types.fits(&ty, arg, &mut bound))
            };
            if !params(signature).zip(&args[skipped..]).all(&mut fits) {
                return false;
            }
        }
        bounds(&source.generics).into_iter().all(|(name, path)| {
            let position = parameters.iter().position(|each| *each == name);
            let ty = position.map_or(&Ty::Infer, |position| &bound[position]);
            match (Trait::at(path, &block.namespace()), ty) {
                (_, Ty::Infer) => true,
                (of @ Trait::Marked(_), _) => self.implementation(ty, &of, depth + 1).is_some(),
                (of, _) if of.is("Float") => {
                    self.types
                        .fits(&Ty::Scalar(crate::ir::Scalar::F32), ty, &mut [])
                        || self
                            .types
                            .fits(&Ty::Scalar(crate::ir::Scalar::F64), ty, &mut [])
                }
                (_, ty) => !is_function_trait(path) || matches!(ty, Ty::Var(var) if self.types.constraint(*var) == TyConstraint::Any),
            }
        })
    }

    /// The marked `impl` of a trait for a type.
    pub(super) fn implementation(&self, owner: &Ty, of: &Trait, depth: usize) -> Option<ItemRef> {
        let mut all = self.modules.0.iter().flat_map(impls);
        let found = all.find(|(block, its)| {
            its.as_ref() == Some(of) && self.serves(block, owner, None, depth)
        });
        found.map(|(block, _)| block)
    }

    /// The names inside an `impl`, whose type is `owner`.
    fn impl_frame(&mut self, block: &ItemRef, owner: &Ty) -> Res<InlineFrame> {
        let source = source(block);
        check_cfg(&source.attrs)?;
        let mut frame = InlineFrame {
            generics: Generics::in_namespace(block.namespace()),
            callee_path: self.module_path(&block.module),
            ..InlineFrame::default()
        };
        self.declare_parameters(&mut frame, &source.generics);
        let own = Ty::parse(&source.self_ty, &frame.generics)?;
        self.unify_types(&own, owner)?;
        frame.generics.types.push(("Self".into(), own));
        for item in &source.items {
            if let ImplItem::Type(item) = item {
                let ty = Ty::parse(&item.ty, &frame.generics).unwrap_or(Ty::Infer);
                frame
                    .generics
                    .types
                    .push((format!("Self::{}", item.ident), ty));
            }
        }
        Ok(frame)
    }

    /// A frame for a candidate's item.
    pub(super) fn candidate_frame(&mut self, found: Candidate, owner: &Ty) -> Res<InlineFrame> {
        let (mut frame, mut member) = (self.impl_frame(&found.block, owner)?, found.block.clone());
        if let (true, Some(of)) = (found.is_inherited, found.of)
            && let (Some((home, declared)), Some((path, _))) =
                (of.source(), &source(&found.block).trait_)
        {
            let args = Ty::arguments(last_arguments(path), &frame.generics)?;
            let mut generics = Generics::in_namespace(home.namespace());
            generics.types.extend(
                frame
                    .generics
                    .types
                    .into_iter()
                    .filter(|(name, _)| name.starts_with("Self")),
            );
            generics.declare(&declared.generics, |at| {
                args.get(at).cloned().unwrap_or(Ty::Infer)
            });
            frame = InlineFrame {
                generics,
                callee_path: self.module_path(&home.module),
                ..InlineFrame::default()
            };
            member = home.clone();
            frame.add_bounds(&declared.generics);
            frame.add_bound("Self", of.clone());
        }
        self.declare_function(
            &mut frame,
            &Rc::new(ParsedFn::member(&member, found.function)?),
        );
        Ok(frame)
    }

    /// Adds `T::Name` for each associated type of a marked trait that a parameter `T` has.
    pub(super) fn add_associated_types(&mut self, frame: &mut InlineFrame) -> Res<()> {
        for bound in frame.bounds.clone() {
            let has_types = bound.of.source().is_some_and(|(_, source)| {
                source
                    .items
                    .iter()
                    .any(|item| matches!(item, TraitItem::Type(_)))
            });
            let owner = frame
                .generics
                .get(&bound.parameter)
                .map(|ty| self.types.deep(ty));
            let is_known =
                |ty: &Ty| !matches!(ty, Ty::Var(var) if self.types.known(*var).is_none());
            if let Some(owner) = owner.filter(|ty| has_types && is_known(ty))
                && let Some(block) = self.implementation(&owner, &bound.of, 0)
            {
                for (name, ty) in self.impl_frame(&block, &owner)?.generics.types {
                    let name = name
                        .strip_prefix("Self::")
                        .map(|name| format!("{}::{name}", bound.parameter));
                    frame.generics.types.extend(name.map(|name| (name, ty)));
                }
            }
        }
        Ok(())
    }
}
