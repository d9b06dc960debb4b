//! The IR of the library's functions, and of the derivative rules in the table of operations.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use syn::{ItemConst, ItemFn};

use super::entry::lower_library;
use crate::builtins::library::text;
use crate::builtins::operations::{Operation, Slot};
use crate::ir::{Function, Scalar};

pub(super) fn function(name: &str) -> Option<ItemFn> {
    syn::parse_str(text(name)?).ok()
}

pub(super) fn constant(name: &str) -> Option<ItemConst> {
    syn::parse_str(text(name)?).ok()
}

/// The `impl` blocks that have an item of this name, each with that item alone.
pub(super) fn impls(name: &str) -> impl Iterator<Item = syn::ItemImpl> {
    crate::builtins::library::impls(name)
        .iter()
        .map(|text| syn::parse_str(text).expect("the library is Rust"))
}

/// A library function on scalars, where `T` is `ty`.
pub(crate) fn lowered(name: &str, ty: Scalar) -> Rc<Function> {
    lowered_text(text(name).expect("the front end checked the name"), ty)
}

/// An operation's derivative by one argument, or `None` if that is zero. The function takes the
/// arguments, the result and the cotangent. It gives the argument's gradient, and whether the argument
/// had a part in the result.
pub(crate) fn derivative(
    operation: &Operation,
    argument: usize,
    ty: Scalar,
) -> Option<Rc<Function>> {
    let rule = Some(operation.derivative[argument]).filter(|rule| !rule.is_empty())?;
    let (gradient, condition) = rule.split_once(" if ").unwrap_or((rule, "true"));
    let param = |(slot, name): (&Slot, &str)| match slot {
        Slot::Is(ty) => format!("{name}: {ty}, "),
        _ => format!("{name}: T, "),
    };
    let further: String = operation.params.iter().zip(["b", "c"]).map(param).collect();
    let text =
        format!("fn rule(a: T, {further}y: T, g: T) -> (T, bool) {{ ({gradient}, {condition}) }}");
    Some(lowered_text(&text, ty))
}

fn lowered_text(text: &str, ty: Scalar) -> Rc<Function> {
    thread_local! {
        // Library code has no spans, so its IR may outlive the macro invocation that lowered it.
        static CACHE: RefCell<HashMap<(String, Scalar), Rc<Function>>> = RefCell::default();
    }
    let lower = || match syn::parse_str(text).and_then(|function| lower_library(&function, ty)) {
        Ok(lowered) => Rc::new(lowered.function),
        Err(error) => panic!("the library does not compile for `{ty}`: {error}\n{text}"),
    };
    CACHE.with_borrow_mut(|cache| {
        cache
            .entry((text.to_owned(), ty))
            .or_insert_with(lower)
            .clone()
    })
}
