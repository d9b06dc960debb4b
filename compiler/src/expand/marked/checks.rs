//! What rustc must confirm of a marked module: layouts, and what some names mean.

use super::conditions;
use crate::expand::confirm::identities;
use crate::expand::generated;
use crate::lower::{StructLayout, struct_layout};
use crate::syntax::module::{self, attribute, attributes};
use crate::syntax::wanted;
use crate::syntax::{ItemRef, Kind, Module, Namespace, Options};
use proc_macro2::TokenStream;
use quote::quote;
use std::collections::HashSet;
use std::rc::Rc;
use syn::{Attribute, Item};

/// Has rustc confirm the layout that kernels take a type to have. Where 64-bit numbers are aligned to
/// less, the type's alignment shows that, and a launch refuses it.
pub(super) fn layout_assertions(member: &ItemRef) -> TokenStream {
    let (name, fields) = match member.item() {
        Item::Struct(it) if it.generics.params.is_empty() => {
            (&it.ident, Vec::from_iter(it.fields.members()))
        }
        Item::Enum(it) if it.generics.params.is_empty() => (&it.ident, Vec::new()),
        _ => return TokenStream::new(),
    };
    let (name, message) = (
        generated(name),
        format!("`{name}` does not lie in memory as kernels take it to"),
    );
    let assertion = |StructLayout {
                         size,
                         align,
                         offsets,
                     }: StructLayout| {
        quote! {
            const _: () = ::core::assert!(
                (::core::mem::align_of::<u64>() < 8 && ::core::mem::align_of::<#name>() < #align)
                    || ::core::mem::size_of::<#name>() == #size
                    && ::core::mem::align_of::<#name>() == #align
                    #(&& ::core::mem::offset_of!(#name, #fields) == #offsets)*,
                #message
            );
        }
    };
    match [false, true].map(|is_32_bit| struct_layout(member, is_32_bit)) {
        [Some(wide), Some(narrow)] if wide == narrow => assertion(wide),
        [Some(wide), Some(narrow)] => {
            let (wide, narrow) = (assertion(wide), assertion(narrow));
            quote!(#[cfg(target_pointer_width = "64")] #wide #[cfg(not(target_pointer_width = "64"))] #narrow)
        }
        _ => TokenStream::new(),
    }
}

/// Items that compile only if the module's bounds that are spelled as traits of num-traits are those.
pub(super) fn num_traits(module: &Rc<Module>) -> TokenStream {
    let mut all = Vec::new();
    for item in unconditional(module) {
        match item {
            Item::Fn(it) => all.push(&it.sig.generics),
            Item::Impl(it) => {
                all.push(&it.generics);
                all.extend(it.items.iter().filter_map(|item| match item {
                    syn::ImplItem::Fn(it) if conditions(&it.attrs).is_empty() => {
                        Some(&it.sig.generics)
                    }
                    _ => None,
                }));
            }
            _ => {}
        }
    }
    let (namespace, mut seen) = (Namespace::Module(module.clone()), HashSet::new());
    let checks = all
        .into_iter()
        .map(|generics| identities::num_traits(generics, &namespace));
    checks
        .filter(|check| seen.insert(check.to_string()))
        .collect()
}

/// The items that have no `#[cfg]`.
pub(super) fn unconditional(module: &Module) -> impl Iterator<Item = &Item> {
    let items = module.items.iter();
    items.filter(|item| attributes(item).is_some_and(|all| conditions(all).is_empty()))
}

/// The bare names that the module calls, and that lowering takes for the prelude's functions.
pub(super) fn prelude_calls(module: &Rc<Module>) -> Vec<syn::Ident> {
    #[derive(Default)]
    struct Calls(Vec<syn::Ident>);
    impl Calls {
        fn add(&mut self, attributes: &[Attribute], sig: &syn::Signature, body: &syn::Block) {
            let is_opaque = attribute(attributes, "fused_fn")
                .is_some_and(|it| module::arguments(it).to_string().contains("opaque"));
            if conditions(attributes).is_empty() && !is_opaque {
                let function = syn::parse_quote!(#sig #body);
                self.0
                    .extend(wanted::in_function(&function, &Options::default()).prelude);
            }
        }
    }
    impl syn::visit::Visit<'_> for Calls {
        fn visit_item_fn(&mut self, it: &syn::ItemFn) {
            self.add(&it.attrs, &it.sig, &it.block);
        }

        fn visit_impl_item_fn(&mut self, it: &syn::ImplItemFn) {
            self.add(&it.attrs, &it.sig, &it.block);
        }

        fn visit_trait_item_fn(&mut self, it: &syn::TraitItemFn) {
            it.default
                .iter()
                .for_each(|body| self.add(&it.attrs, &it.sig, body));
        }
    }
    let (mut calls, namespace) = (Calls::default(), Namespace::Module(module.clone()));
    for item in unconditional(module) {
        syn::visit::Visit::visit_item(&mut calls, item);
    }
    calls
        .0
        .retain(|name| namespace.locate(&[name.to_string()], Kind::Value).is_none());
    calls.0
}
