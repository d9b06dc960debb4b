//! What an item expands to when it cannot go on: one error, and stand-ins that keep rustc from adding others.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::{Item, ItemFn};

use super::wait_list::{self, Cause};
use super::{generated, generated_visibility, with_crate_path};
use crate::syntax::error::refuse;
use crate::syntax::limits::check_depth;
use crate::syntax::module::item_name;
use crate::syntax::{AnnotatedItem, Options, last_name};

/// The functions of std that a kernel may call. A macro does not see the `use` that imports one.
const STD_FUNCTIONS: &str = "array::from_fn cmp::max cmp::min iter::once iter::repeat iter::zip mem::replace mem::swap mem::take";

/// Refuses an item that has exported nothing. `lacks_type` holds for a kernel that has no type yet.
pub(super) fn refuse_item(
    id: u64,
    annotated: &AnnotatedItem,
    lacks_type: bool,
    error: syn::Error,
) -> TokenStream {
    let error = error.into_compile_error();
    let Ok(item) = check_depth(&annotated.item).and_then(|()| syn::parse2(annotated.item.clone()))
    else {
        return error;
    };
    let items = match &item {
        // A method may stand in the `impl` of a trait, which takes no other item.
        Item::Fn(it) if it.sig.receiver().is_some() => return error,
        Item::Mod(it) => it.content.as_ref().map_or(&[][..], |(_, items)| items),
        other => std::slice::from_ref(other),
    };
    wait_list::insert(items.iter().filter_map(item_name), id, None);
    let stand_in = match &item {
        Item::Fn(kernel) if lacks_type => Some(stand_in(id, kernel)),
        _ => None,
    };
    let constant = failing_constant(id, &quote!({ #error 0 }));
    let root = Options::crate_path(&annotated.options);
    with_crate_path(quote!(#constant #stand_in), root.as_ref())
}

/// Refuses an item that gets no source for the path. `kernel` is given if that has no type yet.
pub(super) fn refuse_fetch(
    id: u64,
    path: &syn::Path,
    is_function: bool,
    kernel: Option<&ItemFn>,
) -> TokenStream {
    let name = last_name(path);
    let error = |problem: String, help: &str| {
        let error = refuse(path.segments.last(), problem, help).into_compile_error();
        quote!({ #error 0 })
    };
    let value = match wait_list::cause(id, &name) {
        Cause::Behind(other) => failed_value(other),
        Cause::Unmarked => {
            let mut of_std = STD_FUNCTIONS
                .split(' ')
                .filter(|path| path.ends_with(&format!("::{name}")));
            let help = match (is_function, of_std.next()) {
                (true, Some(path)) => format!(
                    "mark `{name}` with `#[fused_fn]`; if it is std's, call it as `std::{path}`"
                ),
                (true, None) => format!(
                    "mark `{name}` with `#[fused_fn]`, or call it from a helper marked `#[fused_fn(opaque)]`, which may hold any Rust"
                ),
                (false, _) => format!(
                    "mark `{name}` with `#[fused]`; traits, and types with methods or operators, go in a `#[fused] mod`"
                ),
            };
            error(
                format!("kernels cannot see `{name}`: it is not marked, or not in scope"),
                &help,
            )
        }
        Cause::Cycle(names) => {
            let (own, others) = (&names[names.len() - 1], names.join("`, which needs `"));
            let help = match is_function {
                true => "a helper cannot call itself, even through others: use a loop",
                false => {
                    "no type may hold itself; marked modules that import from each other must become one"
                }
            };
            error(format!("`{own}` needs `{others}`"), help)
        }
    };
    let (constant, stand_in) = (
        failing_constant(id, &value),
        kernel.map(|it| stand_in(id, it)),
    );
    quote!(#constant #stand_in)
}

/// Defines a constant that any item can name by the id alone. Its value holds an error, or names one that does.
fn failing_constant(id: u64, value: &TokenStream) -> TokenStream {
    // An inherent `impl` takes no constant without a name.
    let name: Ident = format_ident!("__FUSED_REFUSED_{id:016X}");
    quote!(const #name: () = {
        struct Local;
        impl ::fused_kernel::__private::Refused<Local> for ::fused_kernel::__private::ItemId<#id> {
            const VALUE: usize = #value;
        }
    };)
}

fn failed_value(id: u64) -> TokenStream {
    quote!(<::fused_kernel::__private::ItemId<#id> as ::fused_kernel::__private::Refused<_>>::VALUE)
}

/// A kernel's type. rustc lets any use of a type pass that holds an error, so callers give no more.
fn stand_in(id: u64, kernel: &ItemFn) -> TokenStream {
    let (visibility, name) = (
        generated_visibility(&kernel.vis),
        generated(&kernel.sig.ident),
    );
    let params = kernel.sig.generics.const_params();
    let params = params.map(|syn::ConstParam { ident, ty, .. }| quote!(const #ident: #ty));
    let value = failed_value(id);
    quote!(#[doc(hidden)] #visibility type #name<#(#params),*> = [(); #value];)
}
