//! What `#[fused]` expands to: the item with a fixed layout, and a macro for each name in it.

mod checks;
mod plain;

use std::rc::Rc;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Item};

use self::checks::{layout_assertions, num_traits, prelude_calls, unconditional};
use self::plain::{plain_item, unprocessed};
use super::fetch::{self, Fetch};
use super::{Environment, confirm, item, refusal, wait_list, with_crate_path};
use crate::lower::{declared_constants, scope_claims};
use crate::syntax::bundle;
use crate::syntax::module::{attribute, attributes, item_name};
use crate::syntax::path::is_capitalised;
use crate::syntax::{AnnotatedItem, Module, Namespace, ParsedFn, last_name};

pub(super) fn expand(
    id: u64,
    annotated: AnnotatedItem,
    environment: &dyn Environment,
) -> TokenStream {
    let written = annotated.item.clone();
    if annotated.options.to_string() == "skip" {
        return written;
    }
    let expansion = Module::parse(annotated.clone(), 0).and_then(|module| {
        let root = module.options.crate_path.clone();
        let rest = with_crate_path(
            fetch_or_finish(id, module, &[], environment)?,
            root.as_ref(),
        );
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
        let (refusal, item) = (
            refusal::refuse_item(id, &annotated, false, error),
            unprocessed(written),
        );
        quote!(#refusal #item)
    })
}

fn conditions(attributes: &[Attribute]) -> TokenStream {
    let conditions = attributes.iter().filter(|each| each.path().is_ident("cfg"));
    quote!(#(#conditions)*)
}

/// Asks for the next item's source, or exports the module's items once all are there.
pub(super) fn fetch_or_finish(
    id: u64,
    mut module: Module,
    bundles: &[TokenStream],
    environment: &dyn Environment,
) -> syn::Result<TokenStream> {
    let names = module.items.iter().filter_map(item_name);
    if let Some((path, _)) = module.wanted.get(bundles.len()) {
        wait_list::insert(names, id, Some(&last_name(path)));
        let fetch = Fetch {
            id,
            annotated: &module.annotated,
            bundles,
            path,
            is_function: !is_capitalised(&last_name(path)),
            may_be_trait: module.possible_traits.contains(&bundles.len()),
            lacks_type: false,
        };
        return Ok(fetch.tokens());
    }
    wait_list::remove(names);
    module.id = fetch::unique_id(fetch::state(&module.annotated, bundles));
    module.fetched = bundle::read(bundles)?;
    let module = Rc::new(module);
    let (exports, layouts) = (
        exports(&module),
        module.members().map(|member| layout_assertions(&member)),
    );
    let description = super::hidden_from_clippy(description(&module), environment);
    let rules = rules(&module);
    Ok(quote!(#exports #rules #(#layouts)* #description))
}

/// Names each function that is the rule of a derivative, since no Rust calls it, but it is not dead code.
fn rules(module: &Rc<Module>) -> TokenStream {
    let function = |item: &Item, member: &crate::syntax::ItemRef| match item {
        Item::Fn(it) if conditions(&it.attrs).is_empty() => {
            ParsedFn::member(member, it.clone()).ok()
        }
        _ => None,
    };
    let all = Vec::from_iter(
        module
            .members()
            .filter_map(|member| function(member.item(), &member)),
    );
    let is_rule = |rule: &&ParsedFn| {
        let mut paths = all
            .iter()
            .flat_map(|each| [&each.options.vjp, &each.options.jvp_rule])
            .flatten();
        paths.any(|path| path.is_ident(&rule.function.sig.ident))
    };
    let used = all
        .iter()
        .filter(is_rule)
        .filter_map(|rule| item::identity(&rule.function.sig.ident, rule));
    quote!(#(const _: fn() -> ::core::any::TypeId = #used;)*)
}

fn exports(module: &Rc<Module>) -> TokenStream {
    let is_kernel =
        |item: &Item| attributes(item).is_some_and(|all| attribute(all, "fused_kernel").is_some());
    // Only a kernel in the module would ask for its private items.
    let has_users_inside = module.name.is_none() || module.items.iter().any(is_kernel);
    let (bundle, mut names) = (bundle::write_members(module), Vec::new());
    let allowance = fetch::allowance(&bundle::spelling(bundle(0)));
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
        Some(fetch::export(
            name,
            visibility,
            &bundle(position),
            &identity,
            &quote!(#cfg #allowance),
        ))
    };
    module.items.iter().enumerate().filter_map(export).collect()
}

/// The module's `Listed`, and what confirms the names that it takes from outside.
fn description(module: &Rc<Module>) -> TokenStream {
    let (id, private) = (module.id, quote!(::fused_kernel::__private));
    let constants = item::constants(&declared_constants(module));
    let imported = std::iter::zip(&module.wanted, &module.fetched);
    let imported = imported.map(|((path, _), marked)| item::callee(path, marked));
    let own = module.members().map(|member| {
        let function = match member.item() {
            Item::Fn(it) if conditions(&it.attrs).is_empty() => {
                let function = ParsedFn::member(&member, it.clone()).ok();
                function.filter(|function| item::identity(&it.sig.ident, function).is_some())
            }
            _ => None,
        };
        let contents = quote!(constants: &[], callees: &[]);
        let item = function.map(|function| item::function(&function, &contents));
        item::unchecked(&item.unwrap_or(quote!(#private::Item::OTHER)))
    });
    let prelude = prelude_calls(module)
        .into_iter()
        .map(|name| confirm::is_prelude(&name));
    let fetched = std::iter::zip(&module.wanted, &module.fetched);
    let fetched =
        fetched.filter_map(|((path, _), marked)| confirm::identities::fetched(path, marked));
    let namespace = Namespace::Module(module.clone());
    let built_ins = confirm::built_ins::statements(&namespace, Vec::new(), unconditional(module));
    let claims = scope_claims(&namespace, &module.items);
    let claims = claims.iter().map(confirm::claims::statement);
    let named = module
        .members()
        .filter_map(|member| confirm::claims::named(&member));
    let (names, hidden) = (confirm::claims::names(), confirm::claims::hidden_in(module));
    let bounds = num_traits(module);
    quote! {
        #names
        #(#named)*
        #bounds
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
        fn __confirm() { #(#prelude)* #built_ins #(#fetched)* #(#claims)* }
    }
}
