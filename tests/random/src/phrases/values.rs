//! Statements, patterns, `Option`s and orders.
//!
//! | Symbol | Is |
//! |---|---|
//! | `value`, `option`, `test`, `ordering` | a `$`, an `Option<$>`, a `bool`, an `Ordering` |
//! | `next`, `holds`, `key` | a `$`, a `bool` and an `Ord`, from the `$` named `t` |
//! | `order` | a total order of the `$`s named `t` and `u` |

use super::Need::{Failure, Float, Int, Number, Smooth};
use super::{Rule, rule};

#[rustfmt::skip]
pub(super) const RULES: &[Rule] = &[
    rule("value", &[], &["a", "b", "c"]),
    rule("value", &[], &[
        "(if #test { #value } else { #value })",
        "(if #test { #value } else { #value })",
        "(if #test { #value } else { #value })",
        "({ let mut t = #value; let u = std::mem::take(&mut t); if p { t } else { u } })",
        "({ let mut t = #array; let u = std::mem::take(&mut t[i]); if p { t[1] } else { u } })",
        "({ let mut t = #array; let u = std::mem::replace(&mut t[i], #value); if p { t[1] } else { u } })",
        "({ let mut t = (#value, #option); let u = std::mem::replace(&mut t, (b, None)); u.1.unwrap_or(if p { t.0 } else { u.0 }) })",
        "({ let (mut t, mut u) = (#array, #value); if p { std::mem::swap(&mut t[i], &mut u); } [u, t[0], t[2]][i] })",
        "({ let (mut t, mut u) = (#value, #value); if p { [t, u] = [u, t]; } (u, _) = (if q { t } else { u }, c); u })",
        "({ let t: $ = Default::default(); if p { t } else { #value.clone() } })",
        "('block: { let Some(t) = #option else { break 'block c }; #next })",
        "({ let (mut t, mut u) = (#option, c); while let Some(last) = t { (t, u) = (None, last); } u })",
        "(match (#option, #option) { (Some(t), None) if #holds => t, (_, Some(u)) => u, _ => c })",
        "(match #array { [t, ..] if #holds => t, whole @ [_, t, _] if p => if q { t } else { whole[i] }, [.., t] => t })",
        "(match #ordering { Ordering::Less => a, Ordering::Equal => b, Ordering::Greater => c })",
        "({ const LAST: usize = 2; match i { LAST => #value, 1..LAST => b, _ => c } })",
        "({ ‹assert_eq,assert_ne›!(i ‹% 3,+ 1›, i); #value })",
        "({ ‹assert!(i < 3),debug_assert!(p)›; #value })",
        "(match i { 0 => #value, 1 | 2 => b, _ => ‹unreachable!(),panic!(\"too far\")› })",
        "#option.unwrap_or(#value)",
        "#option.unwrap_or(#value)",
        "#option.unwrap_or(#value)",
        "#option.unwrap_or_else(|| #value)",
        "#option.unwrap_or_default()",
        "#option.map_or(#value, |t| #next)",
        "#option.map_or_else(|| #value, |t| #next)",
        "#option.or(Some(c)).‹unwrap(),expect(\"it has one\")›",
    ]),
    rule("value", &[Failure], &["#option.expect(\"it has none\")", "({ assert_eq!(#test, p); #value })"]),
    rule("value", &[Float], &["({ use std::f64::consts::LN_2; const HALF: f64 = 0.5; #value * (HALF * LN_2) as $ })"]),

    rule("option", &[], &["Some(a)", "p.then_some(b)", "q.then(|| c)"]),
    rule("option", &[], &[
        "#test.then_some(#value)",
        "#test.then(|| #value)",
        "#option.map(|t| #next)",
        "#option.and_then(|t| (#holds).then_some(#next))",
        "#option.filter(|&t| #holds)",
        "#option.‹or,and›(#option)",
        "({ let mut t = #option; let u = t.‹take(),replace(b)›; if p { t } else { u } })",
        "#option.or_else(|| #option)",
        "None.or(#option)",
        "#option.zip(#option).map(|(t, u)| if #holds { t } else { u })",
        "q.then_some(#option).flatten()",
        "#option.as_ref().‹copied,cloned›()",
        "({ let mut t = #option; if let Some(u) = t.as_mut() { *u = #value; } t })",
        "({ let mut t = #option; let u = std::mem::take(&mut t); if p { t } else { u } })",
        "({ let f = || -> Option<$> { let (t, u) = (#option?, #option?); Some(if #holds { t } else { u }) }; f() })",
    ]),

    rule("option", &[Int], &["#value.checked_neg()"]),
    rule("option", &[], &["i.checked_add_signed(if p { -1 } else { 1 }).map(|j| [a, b, c][j % 3])"]),

    rule("test", &[], &["p", "q"]),
    rule("test", &[], &[
        "#option.‹is_some,is_none›()",
        "#option.‹is_some_and,is_none_or›(|t| #holds)",
        "matches!(#option, Some(t) if #holds)",
        "(#option ‹==,!=› #option)",
        "(#array ‹==,!=› #array)",
        "#ordering.‹is_lt,is_le,is_eq,is_ne,is_ge,is_gt›()",
        "#ordering.‹is_lt,is_le,is_eq,is_ne,is_ge,is_gt›()",
    ]),
    rule("test", &[Number], &["((#value, a) ‹<,<=,>,>=› (b, c))", "(#option ‹<,<=,>,>=› #option)"]),
    rule("test", &[Float], &["#value.‹is_nan,is_finite,is_infinite,is_normal,is_subnormal›()"]),

    rule("ordering", &[], &["i.cmp(&1)", "p.cmp(&q)"]),
    rule("ordering", &[], &[
        "({ let (t, u) = (#value, #value); #order })",
        "({ let key = |t: $| #key; key(#value).cmp(&key(b)) })",
        "#ordering.reverse()",
        "#ordering.then(#ordering)",
        "#ordering.then_with(|| #ordering)",
    ]),
    rule("ordering", &[Number], &[
        "(#value, p).partial_cmp(&(b, q)).unwrap_or(Ordering::Less)",
        "#array.partial_cmp(&#array).unwrap_or(Ordering::Equal)",
        "#option.partial_cmp(&#option).unwrap_or(Ordering::Greater)",
        "Reverse(#value).partial_cmp(&Reverse(b)).unwrap_or(Ordering::Less)",
    ]),

    rule("next", &[], &["t", "(if q { t } else { b })"]),
    rule("next", &[Number], &["(t * b)", "(t - c)", "(t * t + a)"]),
    rule("holds", &[], &["t != a", "t == b || p"]),
    rule("holds", &[Number], &["t > b", "t <= c", "t > a || q"]),
    rule("key", &[], &["t == a", "Reverse(t != b)"]),
    rule("key", &[Number], &[
        "(t + t) as i8",
        "Reverse(t as i8 % 3)",
        "(t > a, t as i8)",
        "[t as i8 / 2, (t < b) as i8]",
        "(t > a).then_some(t as i8)",
    ]),
    rule("order", &[], &["(t == a).cmp(&(u == a))"]),
    rule("order", &[Int], &["t.cmp(&u)", "(u % 3).cmp(&(t % 3))"]),
    // The sign of a NaN is not promised.
    rule("order", &[Float], &["(if t.is_nan() { 1.0 } else { t }).total_cmp(&if u.is_nan() { 1.0 } else { u })"]),
    rule("order", &[Smooth], &["t.total_cmp(&u)", "u.partial_cmp(&t).unwrap_or(Ordering::Equal)"]),
];
