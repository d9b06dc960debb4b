//! An inherent item hides a trait's item of the same name, and an unmarked `impl` anywhere may have one.
//! A module's expansion asks rustc about each such name, and a kernel asserts the answers that it needs.

use super::impls::{Candidate, impls, item_of, source};
use crate::lower::ty::check_cfg;
use crate::lower::{Assumption, Generics, Lowerer, Ty};
use crate::syntax::Module;
use std::rc::Rc;
use syn::{ImplItem, TraitItem};

/// The items of the traits in std's prelude that a marked type is likely to have.
const PRELUDE_METHODS: &str = "as_mut as_ref clamp clone clone_from clone_into cmp default drop eq extend from from_iter \
    ge gt into into_iter le lt max min ne partial_cmp to_owned to_string try_from try_into";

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

impl Lowerer {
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
