//! Has rustc confirm that a name which lowering takes for a built-in type, such as `Option`, means that type.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Expr, Item, Path, Stmt};

use crate::syntax::generics::{parameter_names, simple_name};
use crate::syntax::module::{attribute, item_name, use_paths};
use crate::syntax::path::{is_capitalised, is_std, names, prefix};
use crate::syntax::{Kind, Namespace, last_name};

const ORDERINGS: [&str; 3] = ["Less", "Equal", "Greater"];

/// The built-in type with this name other than `Complex`, and the generic arguments that it is given there.
fn built_in(name: &str) -> Option<(TokenStream, TokenStream)> {
    let (none, unit) = (quote!(), quote!(<()>));
    Some(match name {
        "Complex32" => (quote!(__names::Complex<f32>), none),
        "Complex64" => (quote!(__names::Complex<f64>), none),
        "Full" => (quote!(::fused_kernel::Full), none),
        "Option" => (quote!(::core::option::Option<()>), unit),
        "Ordering" => (quote!(::core::cmp::Ordering), none),
        "Reverse" => (quote!(::core::cmp::Reverse<()>), unit),
        "Rng" => (quote!(::fused_kernel::Rng), none),
        _ => return None,
    })
}

/// Statements that compile only if each such name in the items is the built-in type, or a marked one.
/// `aliases` are the names in a function's `types(..)`.
pub(crate) fn statements<'a>(
    namespace: &Namespace,
    aliases: Vec<String>,
    items: impl IntoIterator<Item = &'a Item>,
) -> TokenStream {
    let mut found = BuiltIns {
        namespace,
        local: aliases,
        seen: Vec::new(),
        statements: TokenStream::new(),
    };
    items.into_iter().for_each(|item| found.visit_item(item));
    found.statements
}

struct BuiltIns<'a> {
    namespace: &'a Namespace,
    /// The names that enclosing blocks and generic parameters give, which the statements cannot see.
    /// `*` is a glob of variants.
    local: Vec<String>,
    seen: Vec<Vec<String>>,
    statements: TokenStream,
}

impl BuiltIns<'_> {
    /// Whether the path needs a check, and has had none.
    fn is_new(&mut self, path: &Path) -> bool {
        let spelled = names(path);
        let is_marked = |kind| self.namespace.locate(&spelled, kind).is_some();
        let is_new = !self.seen.contains(&spelled)
            && !self.local.contains(&spelled[0])
            && !is_marked(Kind::Type)
            && !is_marked(Kind::Value)
            && !is_std(&self.namespace.expanded(path)[0])
            // It would be a variant, or an associated type.
            && !spelled.iter().nth_back(1).is_some_and(|owner| is_capitalised(owner));
        self.seen.extend(is_new.then_some(spelled));
        is_new
    }

    /// Confirms a path that ends in `Complex`, by an `Option` of its type.
    fn complex(&mut self, path: &Path, value: TokenStream) {
        if last_name(path) == "Complex" && self.is_new(path) {
            self.statements.extend(quote_spanned!(path.span()=> ::fused_kernel::__private::support::is_complex(#value);));
        }
    }

    /// Confirms any other path. `value` gives an `Option` of its type, from its generic arguments.
    fn other(&mut self, path: &Path, name: &str, value: impl FnOnce(TokenStream) -> TokenStream) {
        if let Some((ty, arguments)) = built_in(name)
            && self.is_new(path)
        {
            let (value, check) = (value(arguments), quote!(__names::is_built_in::<#ty>));
            self.statements
                .extend(quote_spanned!(path.span()=> #check(#value);));
        }
    }

    fn type_at(&mut self, path: &Path) {
        let none = |arguments| quote_spanned!(path.span()=> ::core::option::Option::<#path #arguments>::None);
        self.other(path, &last_name(path), none);
    }

    /// Visits what has these attributes and generic parameters, unless `#[cfg]` may remove it.
    fn scoped(
        &mut self,
        attributes: &[syn::Attribute],
        names: Vec<String>,
        visit: impl FnOnce(&mut Self),
    ) {
        let outer = self.local.len();
        if attribute(attributes, "cfg").is_none() {
            self.local.extend(names);
            visit(self);
        }
        self.local.truncate(outer);
    }
}

impl Visit<'_> for BuiltIns<'_> {
    fn visit_item(&mut self, item: &Item) {
        let attributes = crate::syntax::module::attributes(item);
        // A module or a macro is a scope of its own.
        if let Some(attributes) = attributes {
            self.scoped(attributes, Vec::new(), |this| visit::visit_item(this, item));
        }
    }

    fn visit_impl_item_fn(&mut self, it: &syn::ImplItemFn) {
        self.scoped(&it.attrs, Vec::new(), |this| {
            visit::visit_impl_item_fn(this, it)
        });
    }

    fn visit_trait_item_fn(&mut self, it: &syn::TraitItemFn) {
        self.scoped(&it.attrs, Vec::new(), |this| {
            visit::visit_trait_item_fn(this, it)
        });
    }

    fn visit_field(&mut self, it: &syn::Field) {
        self.scoped(&it.attrs, Vec::new(), |this| visit::visit_field(this, it));
    }

    fn visit_local(&mut self, it: &syn::Local) {
        self.scoped(&it.attrs, Vec::new(), |this| visit::visit_local(this, it));
    }

    fn visit_expr_block(&mut self, it: &syn::ExprBlock) {
        self.scoped(&it.attrs, Vec::new(), |this| {
            visit::visit_expr_block(this, it)
        });
    }

    fn visit_generics(&mut self, generics: &syn::Generics) {
        self.local.extend(parameter_names(generics));
    }

    fn visit_block(&mut self, block: &syn::Block) {
        let mut own = Vec::new();
        for statement in &block.stmts {
            match statement {
                Stmt::Item(Item::Use(import)) => {
                    for (path, name) in use_paths(&import.tree) {
                        let has_no_types = path
                            .last()
                            .is_some_and(|it| is_capitalised(&it.to_string()) || it == "consts");
                        // Lowering refuses any other glob.
                        if name.is_none() && !has_no_types {
                            return;
                        }
                        own.push(name.map_or("*".into(), |name| name.to_string()));
                    }
                }
                Stmt::Item(item) => own.extend(item_name(item).map(ToString::to_string)),
                _ => {}
            }
        }
        self.scoped(&[], own, |this| visit::visit_block(this, block));
    }

    fn visit_type_path(&mut self, ty: &syn::TypePath) {
        let is_float = |arg: &syn::GenericArgument| matches!(arg, syn::GenericArgument::Type(ty) if simple_name(ty).is_some_and(|it| it == "f32" || it == "f64"));
        let is_concrete = match ty.path.segments.last().map(|last| &last.arguments) {
            Some(syn::PathArguments::AngleBracketed(written)) => written.args.iter().all(is_float),
            _ => true,
        };
        if ty.qself.is_none() {
            let path = prefix(&ty.path, 0);
            if is_concrete {
                self.complex(&path, quote!(::core::option::Option::<#ty>::None));
            }
            self.type_at(&path);
        }
        visit::visit_type_path(self, ty);
    }

    fn visit_expr_call(&mut self, call: &syn::ExprCall) {
        if let Expr::Path(syn::ExprPath {
            qself: None, path, ..
        }) = &*call.func
        {
            let (whole, owner) = (prefix(path, 0), prefix(path, 1));
            let some = |value| quote_spanned!(path.span()=> ::core::option::Option::Some(#value));
            match &*last_name(path) {
                "Reverse" => self.other(&whole, "Reverse", |_| some(quote!(#whole(())))),
                "new" if last_name(&owner) == "Complex" => {
                    self.complex(&owner, some(quote!(#owner::new(0.0, 0.0))))
                }
                _ if built_in(&last_name(&owner)).is_some() && last_name(&owner) != "Rng" => {
                    self.type_at(&owner)
                }
                _ => {}
            }
        }
        visit::visit_expr_call(self, call);
    }

    fn visit_expr_path(&mut self, written: &syn::ExprPath) {
        let (path, name) = (&written.path, last_name(&written.path));
        let owner = prefix(path, 1);
        if !ORDERINGS.contains(&&*name) || written.qself.is_some() {
            return visit::visit_expr_path(self, written);
        }
        let imports = self
            .namespace
            .module()
            .into_iter()
            .flat_map(|module| &module.imports);
        let is_variant = |(local, from): &(String, Vec<String>)| {
            let owner = if local == "*" {
                &from[..]
            } else {
                &from[..from.len() - 1]
            };
            (local == "*" || *local == name) && self.namespace.item(owner, Kind::Type).is_some()
        };
        if last_name(&owner) == "Ordering" {
            self.type_at(&owner);
        } else if owner.segments.is_empty()
            && !self.local.contains(&"*".into())
            && !{ imports }.any(is_variant)
        {
            self.other(
                path,
                "Ordering",
                |_| quote_spanned!(path.span()=> ::core::option::Option::Some(#path)),
            );
        }
    }

    fn visit_expr_struct(&mut self, literal: &syn::ExprStruct) {
        let path = prefix(&literal.path, 0);
        self.complex(
            &path,
            quote!(::core::option::Option::Some(#path { re: 0.0, im: 0.0 })),
        );
        visit::visit_expr_struct(self, literal);
    }
}
