//! Marked items as rustc gets them: without our attributes, and with a layout that kernels know.

use super::conditions;
use crate::expand::{confirm, generated, plain, with_crate_path};
use crate::syntax::last_name;
use crate::syntax::module::{self, attribute, attributes};
use crate::syntax::{AnnotatedItem, ParsedFn};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{GenericParam, Item};

/// The item once it is refused, so that its users still compile.
pub(super) fn unprocessed(item: TokenStream) -> TokenStream {
    match crate::syntax::limits::check_depth(&item)
        .map(|()| syn::parse2::<syn::ItemMod>(item.clone()))
    {
        Ok(Ok(mut module)) => {
            for item in module.content.iter_mut().flat_map(|(_, items)| items) {
                remove_attribute(item, "fused");
            }
            module.into_token_stream()
        }
        Ok(Err(_)) => item,
        Err(_) => TokenStream::new(),
    }
}

pub(super) fn remove_attribute(item: &mut Item, name: &str) {
    if let Some(attributes) = module::attributes_mut(item) {
        attributes.retain(|each| last_name(each.path()) != name);
    }
}

/// An item as rustc gets it. `added` puts this crate's path into generated code.
pub(super) fn plain_item(
    mut item: Item,
    added: &dyn Fn(TokenStream) -> TokenStream,
) -> TokenStream {
    let is_seen = module::is_seen(&mut item.clone());
    remove_attribute(&mut item, "fused");
    let (mut extra, cfg) = (None, conditions(attributes(&item).map_or(&[], |all| all)));
    match &mut item {
        _ if !is_seen => {}
        Item::Struct(it) => {
            if module::listed(&it.attrs, "repr")
                .iter()
                .all(|word| word == "align")
            {
                it.attrs.push(syn::parse_quote!(#[repr(C)]));
            }
            extra = Some(storable(&it.ident, &it.generics));
        }
        Item::Enum(it) => {
            if let Some(ty) = module::discriminant_type(it) {
                if module::listed(&it.attrs, "repr").is_empty() {
                    let ty = format_ident!("{}", ty.name());
                    it.attrs.push(syn::parse_quote!(#[repr(#ty)]));
                }
                extra = Some(storable(&it.ident, &it.generics));
            }
        }
        Item::Trait(it) => {
            let witness = confirm::claims::scope_witness(
                &syn::ext::IdentExt::unraw(&it.ident).to_string(),
                Span::call_site(),
            );
            it.items
                .push(syn::parse_quote!(#[doc(hidden)] fn #witness(&self) {}));
        }
        Item::Fn(it) => {
            if let Some(mark) = attribute(&it.attrs, "fused_fn") {
                let options = module::arguments(mark);
                remove_attribute(&mut item, "fused_fn");
                return plain_helper(options, item.into_token_stream());
            }
        }
        _ => {}
    }
    let extra = extra.map(|extra| added(quote!(#cfg #extra)));
    quote!(#item #extra)
}

/// A module's function that has the options of a helper. The module exports it.
pub(super) fn plain_helper(options: TokenStream, item: TokenStream) -> TokenStream {
    let marker = crate::syntax::Marker::Helper;
    match ParsedFn::parse(AnnotatedItem {
        marker,
        options,
        item: item.clone(),
    }) {
        Ok(source) if source.has_aliases() => {
            with_crate_path(plain::function(&source), source.options.crate_path.as_ref())
        }
        Ok(_) => item,
        Err(error) => {
            let error = error.into_compile_error();
            quote!(#error #item)
        }
    }
}

/// Lets the type be a kernel's argument.
pub(super) fn storable(name: &syn::Ident, generics: &syn::Generics) -> TokenStream {
    let params = generics.params.iter().cloned().map(|mut param| {
        match &mut param {
            GenericParam::Type(param) => param.default = None,
            GenericParam::Const(param) => param.default = None,
            GenericParam::Lifetime(_) => {}
        }
        param
    });
    let (name, (_, arguments, bounds)) = (generated(name), generics.split_for_impl());
    quote!(::fused_kernel::__private::fused_type!([#(#params,)*] #name #arguments #bounds);)
}
