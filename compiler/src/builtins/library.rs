//! The functions that are written in the kernel language, in the crate's `library` folder.
//!
//! Macros run unoptimised, so an item is found by its text and parsed only when a kernel needs it.

use std::collections::HashMap;
use std::sync::LazyLock;

use proc_macro2::TokenStream;

/// The text of each of these files.
macro_rules! sources {
    ($($file:literal)*) => { &[$(include_str!(concat!("../../library/", $file, ".rs"))),*] };
}

/// These are plain Rust, once their templates are instantiated, so the runtime compiles them too.
const PLAIN: &[&str] = sources!(
    "arithmetic" "coefficients_f32" "coefficients_f64" "erf" "exp" "fast" "gamma" "hyperbolic"
    "inverse_trig" "log" "power" "rounding" "trig" "random"
);

/// These are generic over `T` without declaring it, so only this compiler can read them.
const GENERIC: &[&str] = sources!(
    "generic/float" "generic/half" "generic/integer"
);

/// These hold `impl` blocks: the methods, operators and constants of the built-in types.
const IMPLS: &[&str] = sources!("impls/complex" "impls/complex_math" "impls/number" "impls/option" "impls/ordering" "impls/slice" "impls/sort");

/// A function or a constant.
struct Item {
    /// Its source, without attributes.
    text: String,
    is_cold: bool,
}

static ITEMS: LazyLock<HashMap<String, Item>> =
    LazyLock::new(|| PLAIN.iter().chain(GENERIC).flat_map(items).collect());

/// Splits formatted source at the items that start in the first column, and instantiates its templates.
fn items(source: &&str) -> Vec<(String, Item)> {
    let (mut items, mut open, mut is_cold, mut end) = (Vec::new(), None, false, 0);
    for line in source.split_inclusive('\n') {
        let header = line.strip_prefix("pub ").unwrap_or(line);
        is_cold |= line.starts_with("#[cold]");
        if let Some(rest) = header.strip_prefix("fn ").or(header.strip_prefix("const ")) {
            let name = rest.split(['(', ':', '<']).next().unwrap_or(rest);
            open = Some((name, end, header.starts_with("fn ")));
        }
        end += line.len();
        let Some((name, start, is_function)) = open else {
            continue;
        };
        let code = line.split("//").next().unwrap_or(line).trim_end();
        if (is_function && code == "}") || (!is_function && code.ends_with(';')) {
            let text = &source[start..end];
            let mut add = |name, text| items.push((name, Item { text, is_cold }));
            if name.ends_with("_fN") {
                for bits in ["32", "64"] {
                    add(instantiate(name, bits), instantiate(text, bits));
                }
            } else {
                add(name.to_owned(), text.to_owned());
            }
            (open, is_cold) = (None, false);
        }
    }
    items
}

/// A template for the floats of this many bits. `library/arithmetic.rs` describes the notation.
fn instantiate(template: &str, bits: &str) -> String {
    let mut text = template.to_owned();
    for stem in ["f", "u", "i", "_F"] {
        text = text.replace(&format!("{stem}N"), &format!("{stem}{bits}"));
    }
    while let Some((before, rest)) = text.split_once("by_type!(")
        && let Some((single, rest)) = rest.split_once(',')
        && let Some((double, after)) = rest.split_once(')')
    {
        text = [before, if bits == "32" { single } else { double }, after].concat();
    }
    text
}

pub(crate) fn has(name: &str) -> bool {
    ITEMS.contains_key(name)
}

/// Whether the function is reached so rarely that it should stay a call.
pub(crate) fn is_cold(name: &str) -> bool {
    ITEMS.get(name).is_some_and(|item| item.is_cold)
}

/// The source of a function or constant.
pub(crate) fn text(name: &str) -> Option<&'static str> {
    Some(&ITEMS.get(name)?.text)
}

/// The source of each `impl` block that has an item of this name, with that item alone.
pub(crate) fn impls(name: &str) -> &'static [String] {
    static BLOCKS: LazyLock<HashMap<String, Vec<String>>> = LazyLock::new(|| {
        let mut blocks = HashMap::<_, Vec<_>>::new();
        for block in IMPLS
            .iter()
            .flat_map(|source| source.split("\nimpl").skip(1))
        {
            let (header, body) = block.split_once('\n').expect("a block has several lines");
            let inside = body.lines().filter_map(|line| line.strip_prefix("    "));
            for (name, item) in items(&&*inside.flat_map(|line| [line, "\n"]).collect::<String>()) {
                blocks
                    .entry(name)
                    .or_default()
                    .push(format!("impl{header} {} }}", item.text));
            }
        }
        blocks
    });
    BLOCKS.get(name).map_or(&[], |blocks| blocks)
}

/// The part of the library that is plain Rust, for the runtime's scalar functions.
pub fn library_source() -> TokenStream {
    let definition = |(_, Item { text, is_cold })| match is_cold {
        _ if text.starts_with("const ") => text,
        // Generated code calls the cold functions. The others take on their caller's target features.
        true => format!("#[cold] pub {text}"),
        false => format!("#[inline(always)] {text}"),
    };
    let text: String = PLAIN.iter().flat_map(items).map(definition).collect();
    text.parse().expect("the library is Rust")
}

/// The tape's own kernels, which the macro `tape_kernels!` stands for.
pub fn tape_source() -> TokenStream {
    let text = include_str!("../../library/tape.rs");
    text.parse().expect("the kernels are Rust")
}
