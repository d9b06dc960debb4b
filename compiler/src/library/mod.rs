//! The functions that are written in the kernel language, in the crate's `library` folder.
//!
//! Macros run unoptimised, so an item is found by its text and parsed only when a kernel needs it.

mod math;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use proc_macro2::TokenStream;
use syn::{ItemConst, ItemFn};

use crate::ir::{Function, Scalar};
use crate::lower::lower_library;

const RANDOM: &str = include_str!("../../library/random.rs");

/// These are generic over `T` without declaring it, so only this compiler can read them.
const GENERIC: [&str; 5] = [
    include_str!("../../library/generic/complex.rs"),
    include_str!("../../library/generic/complex_math.rs"),
    include_str!("../../library/generic/float.rs"),
    include_str!("../../library/generic/half.rs"),
    include_str!("../../library/generic/integer.rs"),
];

struct Entry {
    text: &'static str,
    cold: bool,
}

static ITEMS: LazyLock<HashMap<&'static str, Entry>> =
    LazyLock::new(|| plain_sources().chain(GENERIC).flat_map(items).collect());

fn plain_sources() -> impl Iterator<Item = &'static str> {
    math::SOURCES.iter().copied().chain([RANDOM])
}

/// Splits formatted source at the items that start in the first column.
fn items(source: &'static str) -> Vec<(&'static str, Entry)> {
    let (mut items, mut open, mut cold, mut end) = (Vec::new(), None, false, 0);
    for line in source.split_inclusive('\n') {
        let start = end;
        end += line.len();
        let header = line.strip_prefix("pub ").unwrap_or(line);
        cold |= line.starts_with("#[cold]");
        if let Some(rest) = header.strip_prefix("fn ").or(header.strip_prefix("const ")) {
            open = rest
                .split(['(', ':'])
                .next()
                .map(|name| (name, start, header.starts_with("fn ")));
        }
        if let Some((name, start, is_function)) = open {
            let code = line.split("//").next().unwrap_or(line).trim_end();
            if (is_function && code == "}") || (!is_function && code.ends_with(';')) {
                items.push((
                    name,
                    Entry {
                        text: &source[start..end],
                        cold,
                    },
                ));
                (open, cold) = (None, false);
            }
        }
    }
    items
}

pub(crate) fn has(name: &str) -> bool {
    ITEMS.contains_key(name)
}

/// Whether the function is reached so rarely that it should stay a call.
pub(crate) fn is_cold(name: &str) -> bool {
    ITEMS.get(name).is_some_and(|entry| entry.cold)
}

pub(crate) fn function(name: &str) -> Option<ItemFn> {
    syn::parse_str(ITEMS.get(name)?.text).ok()
}

pub(crate) fn constant(name: &str) -> Option<ItemConst> {
    syn::parse_str(ITEMS.get(name)?.text).ok()
}

/// The IR of a function on scalars, where `T` is `ty`.
pub(crate) fn lowered(name: &str, ty: Scalar) -> Arc<Function> {
    lowered_text(
        ITEMS
            .get(name)
            .expect("the front end checked the name")
            .text,
        ty,
    )
}

/// The same for a function that the compiler has just written.
pub(crate) fn lowered_text(text: &str, ty: Scalar) -> Arc<Function> {
    type Cache = HashMap<(String, Scalar), Arc<Function>>;
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    let lower = || match syn::parse_str(text).and_then(|function| lower_library(&function, ty)) {
        Ok(lowered) => Arc::new(lowered.function),
        Err(error) => panic!("the library does not compile for `{ty}`: {error}\n{text}"),
    };
    cache
        .entry((text.to_owned(), ty))
        .or_insert_with(lower)
        .clone()
}

/// The part of the library that is plain Rust, for the runtime's scalar functions.
pub fn library_source() -> TokenStream {
    // Generated code calls the cold functions. The others take on their caller's target features.
    let text = plain_sources()
        .collect::<String>()
        .replace("\r\n", "\n")
        .replace("#[cold]\nfn", "#[cold] pub fn")
        .replace("\nfn", "\n#[inline(always)] fn")
        .replace("\npub fn", "\n#[inline(always)] pub fn");
    text.parse().expect("the library is Rust")
}
