//! What `#[fused]` expands to: the item with a fixed layout, and a macro for each name in it.

use std::rc::Rc;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{Attribute, GenericParam, Item};

use super::{Environment, confirm, generated, item, plain, with_crate_path};
use crate::lower::{StructLayout, declared_constants, inherent_rivals, struct_layout};
use crate::syntax::module::{self, attribute, attributes, item_name};
use crate::syntax::{AnnotatedItem, ItemRef, Kind, Module, Namespace, Options, ParsedFn};
use crate::syntax::{bundle, generics, last_name, wanted};

pub(super) fn expand(annotated: AnnotatedItem, environment: &dyn Environment) -> TokenStream {
    let written = annotated.item.clone();
    if annotated.options.to_string() == "skip" {
        return written;
    }
    let expansion = Module::parse(annotated, 0).and_then(|module| {
        let root = module.options.crate_path.clone();
        let rest = with_crate_path(fetch_or_finish(module, &[], environment)?, root.as_ref());
        let added = |tokens| with_crate_path(tokens, root.as_ref());
        Ok(match syn::parse2(written.clone())? {
            Item::Mod(mut module) => {
                let (_, items) = module.content.get_or_insert_default();
                for item in items.iter_mut() {
                    *item = Item::Verbatim(plain_item(item.clone(), &added));
                }
                items.push(Item::Verbatim(rest));
                module.into_token_stream()
            }
            item => {
                let item = plain_item(item, &added);
                quote!(#item #rest)
            }
        })
    });
    expansion.unwrap_or_else(|error| {
        let (error, item) = (error.into_compile_error(), unprocessed(written));
        quote!(#error #item)
    })
}

/// The item once it is refused, so that its users still compile.
fn unprocessed(item: TokenStream) -> TokenStream {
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

fn remove_attribute(item: &mut Item, name: &str) {
    if let Some(attributes) = module::attributes_mut(item) {
        attributes.retain(|each| last_name(each.path()) != name);
    }
}

fn conditions(attributes: &[Attribute]) -> TokenStream {
    let conditions = attributes.iter().filter(|each| each.path().is_ident("cfg"));
    quote!(#(#conditions)*)
}

/// An item as rustc gets it. `added` puts this crate's path into generated code.
fn plain_item(mut item: Item, added: &dyn Fn(TokenStream) -> TokenStream) -> TokenStream {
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
            let witness = confirm::scope_witness(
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
fn plain_helper(options: TokenStream, item: TokenStream) -> TokenStream {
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
fn storable(name: &syn::Ident, generics: &syn::Generics) -> TokenStream {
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

pub(super) fn resume(
    annotated: AnnotatedItem,
    bundles: &[TokenStream],
    environment: &dyn Environment,
) -> syn::Result<TokenStream> {
    let module = Module::parse(annotated, 0)?;
    let root = module.options.crate_path.clone();
    Ok(with_crate_path(
        fetch_or_finish(module, bundles, environment)?,
        root.as_ref(),
    ))
}

fn fetch_or_finish(
    mut module: Module,
    bundles: &[TokenStream],
    environment: &dyn Environment,
) -> syn::Result<TokenStream> {
    if let Some((path, _)) = module.wanted.get(bundles.len()) {
        return Ok(super::fetch(
            path,
            &super::state(&module.annotated, bundles),
        ));
    }
    // The span's text has the place in the crate, and the macro expansion that this is part of.
    let (site, text) = (
        Span::call_site(),
        bundle::spelling(super::state(&module.annotated, bundles)),
    );
    module.id = crate::content_hash(format!("{site:?} {} {text}", site.file()).as_bytes()) as u64;
    module.fetched = bundle::read(bundles)?;
    let module = Rc::new(module);
    let (exports, layouts) = (
        exports(&module),
        module.members().map(|member| layout_assertions(&member)),
    );
    let (rivals, hidden) = rivals(&module);
    let description = super::hidden_from_clippy(description(&module, &hidden), environment);
    let marks = module
        .members()
        .filter_map(|member| confirm::identities::mark(&member));
    Ok(quote!(#exports #(#marks)* #(#layouts)* #rivals #description))
}

fn exports(module: &Rc<Module>) -> TokenStream {
    let is_kernel =
        |item: &Item| attributes(item).is_some_and(|all| attribute(all, "fused_kernel").is_some());
    // Only a kernel in the module would ask for its private items.
    let has_users_inside = module.name.is_none() || module.items.iter().any(is_kernel);
    let (bundle, mut names) = (bundle::write_members(module), Vec::new());
    let export = |(position, item): (usize, &Item)| {
        let visibility = match item {
            Item::Const(it) => &it.vis,
            Item::Enum(it) => &it.vis,
            Item::Fn(it) if !is_kernel(item) => &it.vis,
            Item::Struct(it) => &it.vis,
            Item::Trait(it) => &it.vis,
            Item::Type(it) => &it.vis,
            _ => return None,
        };
        let (name, cfg) = (item_name(item)?, conditions(attributes(item)?));
        let is_private = matches!(visibility, syn::Visibility::Inherited);
        if (is_private && !has_users_inside) || (cfg.is_empty() && names.contains(name)) {
            return None;
        }
        names.push(name.clone());
        let identity = format!("{} {position}", module.id);
        Some(super::export(
            name,
            visibility,
            &bundle(position),
            &identity,
            &cfg,
        ))
    };
    module.items.iter().enumerate().filter_map(export).collect()
}

/// Has rustc confirm the layout that kernels take a type to have. Where 64-bit numbers are aligned to
/// less, the type's alignment shows that, and a launch refuses it.
fn layout_assertions(member: &ItemRef) -> TokenStream {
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

/// Items that find out whether each of the module's [`inherent_rivals`] exists, and the list of answers.
/// They look each name up where none of the user's traits is in scope, and a stand-in of an odd size is.
fn rivals(module: &Rc<Module>) -> (TokenStream, TokenStream) {
    let (mut aliases, mut answers) = (Vec::new(), Vec::new());
    for (position, name) in inherent_rivals(module) {
        let Item::Impl(block) = &module.items[position] else {
            continue;
        };
        let (alias, ty, name) = (
            format_ident!("__FusedOwner{}", aliases.len()),
            &block.self_ty,
            generated(&name),
        );
        aliases.push(quote!(type #alias = #ty;));
        answers.push(quote!({
            trait StandIn { const #name: [u8; 251] = [0; 251]; }
            impl StandIn for super::#alias {}
            ::core::mem::size_of_val(&<super::#alias>::#name) != 251
        }));
    }
    if answers.is_empty() {
        return (TokenStream::new(), quote!(&[]));
    }
    let items = quote!(#(#aliases)* mod __fused_rivals { pub(super) const HIDDEN: &[bool] = &[#(#answers),*]; });
    (items, quote!(__fused_rivals::HIDDEN))
}

/// The module's `Listed`, and what confirms the names that it takes from outside.
fn description(module: &Rc<Module>, hidden: &TokenStream) -> TokenStream {
    let (id, private) = (module.id, quote!(::fused_kernel::__private));
    let constants = item::constants(&declared_constants(module));
    let imported = std::iter::zip(&module.wanted, &module.fetched);
    let imported = imported.map(|((path, _), marked)| item::callee(path, marked));
    let own = module.members().map(|member| {
        let function = match member.item() {
            Item::Fn(it) if conditions(&it.attrs).is_empty() && !generics::is_generic(&it.sig) => {
                ParsedFn::member(&member, it.clone()).ok()
            }
            _ => None,
        };
        let contents = quote!(constants: &[], callees: &[]);
        let item = function.map(|function| item::function(&function, &contents, true));
        item::unchecked(&item.unwrap_or(quote!(#private::Item::OTHER)))
    });
    let prelude = prelude_calls(module)
        .into_iter()
        .map(|name| confirm::is_prelude(&name));
    let fetched = std::iter::zip(&module.wanted, &module.fetched);
    let fetched =
        fetched.filter_map(|((path, _), marked)| confirm::identities::fetched(path, marked));
    let complex = confirm::identities::complex(&Namespace::Module(module.clone()), |found| {
        unconditional(module).for_each(|item| syn::visit::Visit::visit_item(found, item));
    });
    quote! {
        #(#fetched)*
        pub struct __Local;
        impl #private::Listed<__Local> for #private::ModuleId<#id> {
            const ITEM: &'static #private::Item = &#private::Item {
                function: ::core::any::TypeId::of::<Self>,
                constants: &[#(#constants),*],
                callees: &[#(#imported,)* #(#own),*],
                ..*#private::Item::OTHER
            };
            const HIDDEN: &'static [bool] = #hidden;
        }
        fn __confirm() { #(#prelude)* #complex }
    }
}

/// The items that have no `#[cfg]`.
fn unconditional(module: &Module) -> impl Iterator<Item = &Item> {
    let items = module.items.iter();
    items.filter(|item| attributes(item).is_some_and(|all| conditions(all).is_empty()))
}

/// The bare names that the module calls, and that lowering takes for the prelude's functions.
fn prelude_calls(module: &Rc<Module>) -> Vec<syn::Ident> {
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
