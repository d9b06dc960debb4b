//! The claims of code that is not lowered on its own: a module's bodies, and a generic helper's.
//!
//! Which traits are in scope and which items are visible depends on where a call stands, so only the expansion
//! there can ask rustc. It knows no receiver's type, and so pairs each name that is used with each marked
//! type in reach.

use std::rc::Rc;

use proc_macro2::{Ident, TokenStream};
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Item, Visibility};

use super::claims::{Claim, ClaimKind, is_of_prelude};
use super::impls::{Candidate, impls, item_of, source};
use super::samples;
use crate::ir::Scalar;
use crate::lower::ty::generic_key;
use crate::lower::{Generics, Lowerer, Ty, intern};
use crate::syntax::macros::arguments;
use crate::syntax::{ItemRef, Marked, Module, Namespace};

/// Each name that is called as a method (`true`), or that follows a type in a path.
#[derive(Default)]
struct Uses(Vec<(Ident, bool)>);

impl Visit<'_> for Uses {
    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        visit::visit_expr_method_call(self, call);
        intern(&mut self.0, (call.method.clone(), true));
    }

    fn visit_expr_path(&mut self, path: &syn::ExprPath) {
        let segments = &path.path.segments;
        if let (Some(last), true) = (segments.last(), segments.len() > 1 || path.qself.is_some()) {
            intern(&mut self.0, (last.ident.clone(), false));
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        arguments(call)
            .iter()
            .flatten()
            .for_each(|arg| self.visit_expr(arg));
    }
}

/// Whether rustc surely lets code in this namespace handle a marked type.
pub(super) fn is_accessible(ty: &ItemRef, namespace: &Namespace) -> bool {
    let written = |item: &ItemRef| match item.item() {
        Item::Enum(syn::ItemEnum { vis, .. })
        | Item::Fn(syn::ItemFn { vis, .. })
        | Item::Struct(syn::ItemStruct { vis, .. })
        | Item::Trait(syn::ItemTrait { vis, .. }) => Some((
            matches!(vis, Visibility::Public(_)),
            quote::quote!(#vis).to_string(),
        )),
        _ => None,
    };
    let is_alike = |fetched: &Marked| matches!(fetched, Marked::Item(other) if other.module.id == ty.module.id && written(other) == written(ty));
    written(ty).is_some_and(|(is_public, _)| is_public)
        || namespace.module().is_some_and(|own| own.id == ty.module.id)
        || namespace.fetched().iter().any(is_alike)
}

/// A name that is used, and a type that may have an item of that name.
struct Pair {
    name: Ident,
    is_method: bool,
    owner: Ty,
    spelled: TokenStream,
    found: Vec<Candidate>,
}

fn pairs(namespace: &Namespace, uses: Uses) -> Vec<Pair> {
    let (mut lookup, mut pairs) = (Lowerer::default(), Vec::new());
    lookup.modules.0 = namespace.modules();
    let blocks = Vec::from_iter(lookup.modules.0.iter().flat_map(impls));
    let types = std::cell::LazyCell::new(|| instances(namespace));
    for (name, is_method) in uses.0 {
        let text = name.unraw().to_string();
        let has_it = |(block, of): &(ItemRef, Option<_>)| {
            item_of(source(block), of.as_ref(), &text).is_some()
        };
        let all = match blocks.iter().any(has_it) {
            true => lookup.candidates(&Ty::Infer, &text, None),
            false if is_of_prelude(&name) => Vec::new(),
            false => continue,
        };
        for (owner, spelled) in types.iter().cloned() {
            let found = all
                .iter()
                .filter(|each| lookup.serves(&each.block, &owner, None, 0));
            let (name, found) = (name.clone(), found.cloned().collect());
            pairs.push(Pair {
                name,
                is_method,
                owner,
                spelled,
                found,
            });
        }
    }
    pairs
}

/// The marked types in reach. A generic one comes with `f32` and with `f64`, and as each `impl` writes it.
fn instances(namespace: &Namespace) -> Vec<(Ty, TokenStream)> {
    let mut types = Vec::new();
    for member in namespace.modules().iter().flat_map(Module::members) {
        if let Item::Impl(block) = member.item() {
            let ty = Ty::parse(&block.self_ty, &Generics::in_namespace(member.namespace())).ok();
            if let Some(ty) = ty.filter(|ty| ty.is_marked() && block.generics.params.is_empty()) {
                intern(&mut types, ty);
            }
        }
        for float in [Scalar::F32, Scalar::F64] {
            let args = generic_key(&member)
                .and_then(|(it, _)| samples::arguments(it, &member.namespace(), float));
            let ty = args
                .map(|args| Ty::marked(&member, || Ok(args), &Generics::default(), member.item()));
            if let Some(Ok(Some(ty))) = ty {
                intern(&mut types, ty);
            }
        }
    }
    let spelled = |ty: Ty| {
        Some((
            ty.clone(),
            ty.spelled(&|item| is_accessible(item, namespace))?,
        ))
    };
    types.into_iter().filter_map(spelled).collect()
}

/// What rustc must confirm in the scope of these items, whichever of their calls a kernel reaches.
pub(crate) fn scope_claims(namespace: &Namespace, items: &[Item]) -> Vec<Claim> {
    let (mut uses, mut claims) = (Uses::default(), Vec::new());
    items.iter().for_each(|item| uses.visit_item(item));
    // Numbers have such methods too, so a claim could refuse sound code. Lowering weighs std's traits.
    uses.0.retain(|(name, _)| !is_of_prelude(name));
    for pair in pairs(namespace, uses) {
        let kinds = ClaimKind::of_scope(&pair.found, pair.is_method, namespace);
        let claim = |kind| Claim {
            name: pair.name.clone(),
            ty: pair.spelled.clone(),
            kind,
        };
        claims.extend(kinds.into_iter().map(claim));
    }
    claims
}

/// A name that a module uses and that a trait gives to a type, unless an unmarked inherent item hides it.
pub(crate) struct MayBeHidden {
    pub(crate) name: Ident,
    /// The name of the type's definition.
    pub(super) owner: String,
    pub(crate) instances: Vec<TokenStream>,
}

/// The module's expansion asks rustc about each of these, and a kernel asserts the answers that it needs.
pub(crate) fn may_be_hidden(module: &Rc<Module>) -> Vec<MayBeHidden> {
    let (mut uses, mut all) = (Uses::default(), Vec::<MayBeHidden>::new());
    module.items.iter().for_each(|item| uses.visit_item(item));
    for Pair {
        name,
        owner,
        spelled,
        found,
        ..
    } in pairs(&Namespace::Module(module.clone()), uses)
    {
        let is_of_trait = found.iter().all(|each| each.of.is_some())
            && (!found.is_empty() || is_of_prelude(&name));
        let (Ty::Adt(def, _), true) = (owner, is_of_trait) else {
            continue;
        };
        match all
            .iter_mut()
            .find(|known| known.name == name && known.owner == def.name)
        {
            Some(known) => known.instances.push(spelled),
            None => all.push(MayBeHidden {
                name,
                owner: def.name.clone(),
                instances: vec![spelled],
            }),
        }
    }
    all
}
