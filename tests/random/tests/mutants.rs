//! The compiler may accept or refuse a damaged kernel, but must not panic or hang.

use fastrand::Rng;
use fused_kernel_compiler::{
    AnnotatedItem, CudaSource, Environment, Marker, ScannedItem, cuda_sources, expand,
};
use fused_random::Family;
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use std::mem::discriminant;
use std::ops::Range;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, panic, thread};

/// Replacements for a token of the same kind.
const WORDS: &str = "_ self Self mut ref move loop while break continue return true None Some Option Vec Rng Complex Real Full
    ArrayView2 ArrayViewMut2 bool u8 i64 usize u128 f16 f32 f64 char str len iter iter_mut sum fold map zip rev from from_fn new re MAX BITS
    kernel exp powi sin_cos uniform split_at fill copy_from_slice first last get swap row column dim out r#type é
    0 1 2 64 255 4096 4097 4294967296 18446744073709551615 340282366920938463463374607431768211456 1u8 7i128 0.0 1e999 1f16 2q
    b'a' 'a' \"text\" + - * / % ^ ! & | < > = . , ; ? @";
/// Replacements for what is between brackets.
const PHRASES: &[&str] = &[
    "",
    "()",
    "[]",
    "..",
    "..=",
    "0..",
    "_",
    "return",
    "break",
    "continue",
    "loop {}",
    "panic!()",
    "|| 1",
    "|f| f(f)",
    "&mut 1",
    "[0; 0]",
    "[[0; 64]; 64]",
    "(1,)",
    "None",
    "Some(None)",
    "[]; 0",
    "1, 2",
    "kernel()",
    "let x;",
    "let x; x",
    "let f = |g| g; f(f)",
    "fn f() {} f",
    "const C: u8 = C; C",
    "0..u64::MAX",
    "let mut x = None; x = Some(x); x",
    "let mut x; loop { x = (x, 1); }",
];
const OPTIONS: &[&str] = &[
    "grad",
    "reduce",
    "fast_math",
    "grad, reduce, storage(f16)",
    "types(Real = [u8, f16])",
    "types(Real = [])",
    "opaque",
];

fn parse(text: &str) -> TokenStream {
    text.parse().expect("the brackets match")
}

fn flatten(tokens: TokenStream, all: &mut Vec<TokenTree>) {
    for token in tokens {
        all.push(token.clone());
        if let TokenTree::Group(group) = token {
            flatten(group.stream(), all);
        }
    }
}

/// Replaces the token at a position in the flattened order.
fn replace(tokens: TokenStream, position: &mut usize, new: &TokenStream) -> TokenStream {
    let visit = |token| {
        *position = position.wrapping_sub(1);
        match token {
            _ if *position == usize::MAX => new.clone(),
            TokenTree::Group(group) => TokenTree::from(Group::new(
                group.delimiter(),
                replace(group.stream(), position, new),
            ))
            .into(),
            token => token.into(),
        }
    };
    tokens.into_iter().map(visit).collect()
}

/// Most changes keep the syntax valid, so that they reach the later stages.
fn mutate(tokens: TokenStream, rng: &mut Rng) -> TokenStream {
    let mut own = Vec::new();
    flatten(tokens.clone(), &mut own);
    let mut position = rng.usize(..own.len());
    let old = own[position].clone();
    let is_value = |token: &TokenTree| !matches!(token, TokenTree::Punct(_));
    let (roll, phrase) = (rng.u8(..12), parse(PHRASES[rng.usize(..PHRASES.len())]));
    let donors = if rng.u8(..3) == 0 {
        Vec::from_iter(parse(WORDS))
    } else {
        own
    };
    let donors = donors.into_iter().filter(|donor| {
        if roll < 4 {
            is_value(donor) == is_value(&old)
        } else {
            discriminant(donor) == discriminant(&old)
        }
    });
    let new = match (&old, roll) {
        (_, 11) => TokenStream::new(),
        (TokenTree::Group(group), 8..) => {
            TokenTree::from(Group::new(group.delimiter(), phrase)).into()
        }
        (TokenTree::Ident(_) | TokenTree::Literal(_), 10) => {
            TokenTree::from(Group::new(Delimiter::Brace, phrase)).into()
        }
        _ => rng.choice(Vec::from_iter(donors)).unwrap_or(old).into(),
    };
    replace(tokens, &mut position, &new)
}

/// A random kernel's functions, with a few changes.
fn mutant(seed: u64) -> Vec<AnnotatedItem> {
    let families = [Family::General, Family::Arrays];
    let source = families[seed as usize % 2].program(seed / 8).source();
    let split = |item: &str| {
        let (attribute, item) = item.strip_prefix("#[fused_")?.split_once("]\n")?;
        let marker = if attribute.starts_with("fn") {
            Marker::Helper
        } else {
            Marker::Kernel
        };
        let options = attribute
            .split_once('(')
            .map_or("", |(_, rest)| &rest[..rest.len() - 1]);
        Some(AnnotatedItem {
            marker,
            options: parse(options),
            item: parse(item),
        })
    };
    let mut functions = Vec::from_iter(source.split("\n\n").filter_map(split));
    let rng = &mut Rng::with_seed(seed);
    for _ in 0..[1, 1, 1, 2, 4][rng.usize(..5)] {
        let last = functions.len() - 1;
        let function = &mut functions[rng.usize(..=2 * last).min(last)];
        if rng.u8(..10) == 0 {
            function.options = parse(OPTIONS[rng.usize(..OPTIONS.len())]);
        } else {
            function.item = mutate(function.item.clone(), rng);
        }
    }
    functions
}

/// Whether the compiler accepts the kernel.
fn compile(functions: &[AnnotatedItem]) -> bool {
    for function in functions {
        expand(function.clone(), &NoBuild);
    }
    let items = Vec::from_iter(functions.iter().cloned().map(ScannedItem::new));
    !cuda_sources(&items, &[]).is_empty()
}

struct NoBuild;

impl Environment for NoBuild {
    fn cuda_image(&self, _: &str, _: proc_macro2::Span, _: Option<&CudaSource>) -> TokenStream {
        TokenStream::new()
    }

    fn dump(&self, _: &str, _: &dyn Fn() -> Vec<(String, String)>) -> Result<(), String> {
        Ok(())
    }
}

#[test]
fn damaged_kernels_are_accepted_or_refused() {
    check(0..300);
}

#[test]
#[ignore = "slow: compiles thousands of kernels"]
fn many_more_damaged_kernels_are_accepted_or_refused() {
    let count =
        env::var("FUSED_RANDOM_MUTANTS").map_or(5000, |count| count.parse().expect("a number"));
    check(300..300 + count);
}

fn check(seeds: Range<u64>) {
    let (count, mut pending) = (seeds.end - seeds.start, seeds.clone());
    let (sender, verdicts) = mpsc::channel();
    let work = move || {
        pending
            .try_for_each(|seed| sender.send(panic::catch_unwind(|| compile(&mutant(seed))).ok()))
    };
    thread::Builder::new()
        .stack_size(256 << 20)
        .spawn(work)
        .unwrap();
    let (mut accepted, mut panics) = (0, 0);
    for seed in seeds {
        let text = || {
            String::from_iter(
                mutant(seed)
                    .iter()
                    .map(|function| format!("({}) {}\n", function.options, function.item)),
            )
        };
        match verdicts.recv_timeout(Duration::from_secs(300)) {
            Ok(Some(is_accepted)) => accepted += u64::from(is_accepted),
            Ok(None) => {
                panics += 1;
                eprintln!("mutant {seed} makes the compiler panic:\n{}", text());
            }
            Err(_) => panic!("mutant {seed} makes the compiler hang:\n{}", text()),
        }
    }
    println!("{accepted} of {count} mutants were accepted");
    assert_eq!(panics, 0);
    assert!(
        (count / 20..count * 9 / 10).contains(&accepted),
        "the mutants must be of both kinds"
    );
}
