//! Finds the item of a marked `impl` that a method call, an operator or a path means.
//!
//! An `impl` holds wherever its type goes, so every module in reach is searched.

use std::rc::Rc;

use proc_macro2::{TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::{Expr, ImplItem, Item, ItemFn, ItemImpl, Stmt, TraitItem};

use super::Trait;
use crate::lower::expr::{last_arguments, method_of, ungrouped};
use crate::lower::ty::check_cfg;
use crate::lower::{Assumption, Generics, InlineFrame, Lowerer, Res, Ty};
use crate::syntax::generics::{bounds, is_function_trait, parameter_names};
use crate::syntax::{ItemRef, Module, ParsedFn, last_name, limits, params};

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

fn source(block: &ItemRef) -> &ItemImpl {
    match block.item() {
        Item::Impl(source) => source,
        _ => unreachable!("only an `impl` is a candidate"),
    }
}

/// Each `impl` of a module, with its trait.
fn impls(module: &Rc<Module>) -> impl Iterator<Item = (ItemRef, Option<Trait>)> {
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
fn item_of(block: &ItemImpl, of: Option<&Trait>, name: &str) -> Option<(ItemFn, bool, bool)> {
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

/// Each item that a module's `impl`s of traits give to a type, and that an inherent item from an
/// unmarked `impl` would hide: the position of the `impl`, and the item's name.
pub(crate) fn inherent_rivals(module: &Rc<Module>) -> Vec<(usize, syn::Ident)> {
    let mut rivals = Vec::new();
    for (block, of) in impls(module) {
        let (source, Some(of)) = (source(&block), of) else {
            continue;
        };
        let names = Generics::in_namespace(block.namespace());
        let is_concrete = source.generics.params.is_empty() && check_cfg(&source.attrs).is_ok();
        let is_path = matches!(&*source.self_ty, syn::Type::Path(_));
        if !is_concrete
            || !is_path
            || !Ty::parse(&source.self_ty, &names).is_ok_and(|ty| ty.is_marked())
        {
            continue;
        }
        let own = source.items.iter().filter_map(|item| match item {
            ImplItem::Fn(item) => Some(&item.sig.ident),
            ImplItem::Const(item) => Some(&item.ident),
            _ => None,
        });
        let declared = of
            .source()
            .into_iter()
            .flat_map(|(_, source)| &source.items);
        let declared = declared.filter_map(|item| match item {
            TraitItem::Fn(item) => Some(&item.sig.ident),
            TraitItem::Const(item) => Some(&item.ident),
            _ => None,
        });
        // A marked inherent item is found first, and std's prelude brings these into every scope.
        let is_settled = |name: &syn::Ident| {
            let mut inherent = impls(module).filter(|(_, of)| of.is_none());
            PRELUDE_METHODS.split(' ').any(|known| name == known)
                || inherent.any(|(other, _)| {
                    item_of(self::source(&other), None, &name.to_string()).is_some()
                })
        };
        for name in own.chain(declared).filter(|name| !is_settled(name)) {
            crate::lower::intern(&mut rivals, (block.position, name.clone()));
        }
    }
    rivals
}

/// The items of the traits in std's prelude that a marked type is likely to have.
const PRELUDE_METHODS: &str = "as_mut as_ref clamp clone clone_from clone_into cmp default drop eq extend from from_iter \
    ge gt into into_iter le lt max min ne partial_cmp to_owned to_string try_from try_into";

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

    /// Whether it only hands its parameters, in order, to the same operator or a function of its own name.
    pub(super) fn only_forwards(&self) -> bool {
        let (signature, name) = (&self.function.sig, self.function.sig.ident.to_string());
        let [Stmt::Expr(body, _)] = &self.function.block.stmts[..] else {
            return false;
        };
        let passed: Vec<&Expr> = match ungrouped(body) {
            Expr::Binary(it) if method_of(&it.op).is_some_and(|op| op == name) => {
                vec![&it.left, &it.right]
            }
            Expr::Unary(it)
                if matches!(
                    (it.op, &*name),
                    (syn::UnOp::Neg(_), "neg") | (syn::UnOp::Not(_), "not")
                ) =>
            {
                vec![&it.expr]
            }
            Expr::MethodCall(it) if it.method == name => {
                [&*it.receiver].into_iter().chain(&it.args).collect()
            }
            Expr::Call(it) if matches!(&*it.func, Expr::Path(callee) if last_name(&callee.path) == name) => {
                it.args.iter().collect()
            }
            _ => return false,
        };
        let names = signature.inputs.iter().map(|input| match input {
            syn::FnArg::Receiver(_) => Some("self".to_owned()),
            syn::FnArg::Typed(param) => match &*param.pat {
                syn::Pat::Ident(variable) => Some(variable.ident.to_string()),
                _ => Some(String::new()),
            },
        });
        names.eq(passed.into_iter().map(variable))
    }
}

/// The text of a body without its `&`s and dereferences, and with `Self` for the name of its type.
fn outline(tokens: TokenStream, owner: Option<&syn::Ident>) -> String {
    let (mut text, mut after_operand) = (String::new(), false);
    for token in tokens {
        match &token {
            TokenTree::Punct(sign)
                if !after_operand && "&*".contains(sign.as_char()) && !text.ends_with("& ") => {}
            TokenTree::Ident(name) if Some(name) == owner => text += "Self ",
            TokenTree::Group(group) => {
                text += &format!(
                    "{:?}({})",
                    group.delimiter(),
                    outline(group.stream(), owner)
                )
            }
            other => text += &format!("{other} "),
        }
        after_operand = !matches!(token, TokenTree::Punct(_));
    }
    text
}

/// The variable that an expression borrows, dereferences or clones.
fn variable(expr: &Expr) -> Option<String> {
    match ungrouped(expr) {
        Expr::Reference(inner) => variable(&inner.expr),
        Expr::Unary(inner) if matches!(inner.op, syn::UnOp::Deref(_)) => variable(&inner.expr),
        Expr::MethodCall(inner)
            if ["clone", "cloned", "copied"]
                .iter()
                .any(|name| inner.method == name) =>
        {
            variable(&inner.receiver)
        }
        Expr::Path(path) => path.path.get_ident().map(ToString::to_string),
        _ => None,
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
    fn serves(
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
                _ => !is_function_trait(path),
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

    /// The one candidate that Rust could mean. A kernel does not tell `&T` from `T`, so the `impl`s of an
    /// operator for both are one, provided that they forward to each other or have one body.
    pub(super) fn sole(&self, mut found: Vec<Candidate>, name: &str) -> Res<Option<Candidate>> {
        let is_one_trait = found.iter().all(|each| each.of == found[0].of);
        if is_one_trait && found.iter().any(|each| !each.only_forwards()) {
            found.retain(|each| !each.only_forwards());
        }
        let text = |each: &Candidate| {
            let (signature, body) = (&each.function.sig, &each.function.block);
            let types = params(signature).map(|param| crate::syntax::generics::referent(&param.ty));
            let owner = crate::syntax::generics::referent(&source(&each.block).self_ty);
            let names = Generics::in_namespace(each.block.namespace());
            let types = [owner].into_iter().chain(types).map(|ty| {
                Ty::parse(ty, &names)
                    .ok()
                    .filter(|ty| matches!(ty, Ty::Scalar(_)))
            });
            (
                Vec::from_iter(types),
                outline(
                    quote::quote!(#body),
                    crate::syntax::generics::simple_name(owner),
                ),
            )
        };
        if found.len() < 2
            || (is_one_trait && found.iter().all(|each| text(each) == text(&found[0])))
        {
            return Ok(found.into_iter().next());
        }
        let help = match is_one_trait {
            true => {
                "write the operands' types, as in `2.0_f32`; if the `impl`s are for a value and for a reference, make one forward to the other"
            }
            false => "call it by its trait, as in `Trait::name(value)`",
        };
        self.error(
            format!("several marked `impl`s have a `{name}` that fits here"),
            help,
        )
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

    /// Has rustc confirm that the type has no inherent item which hides this one of a trait.
    pub(super) fn assume_not_hidden(&mut self, found: &Candidate, name: &syn::Ident) {
        let module = &found.block.module;
        let is_it =
            |(block, item): &(usize, syn::Ident)| *block == found.block.position && item == name;
        if let Some(position) = inherent_rivals(module).iter().position(is_it) {
            self.assumptions
                .push(Assumption::NotHidden(name.clone(), module.id, position));
        }
    }
}
