//! Arrays, rows, iterators and ndarray's views.
//!
//! | Symbol | Is |
//! |---|---|
//! | `array`, `slice` | a `[$; 3]`; anything with a slice's methods |
//! | `run`, `items` | an iterator of `$` whose positions a kernel can count; any iterator of `$` |
//! | `joined`, `ending` | a `chain`, which has no `len`; an iterator of `$` that may end early |
//! | `change` | a statement that changes the array or `Vec` named `s` |
//! | `entry` | a `$` from the matrix |
//! | `update` | a statement that changes the output |

use super::Need::{AnyOrder, Int, List, Matrix, Number, ReadOnlyList};
use super::{Rule, rule};

#[rustfmt::skip]
pub(super) const RULES: &[Rule] = &[
    rule("array", &[], &["[a, b, c]", "[c, a, a]"]),
    rule("array", &[], &[
        "[#value, #value, c]",
        "#array.map(|t| #next)",
        "({ let s = #array; std::array::from_fn::<_, 3, _>(|j| s[(i + j) % 3]) })",
        "({ let mut s = #array; #change s })",
        "({ let mut s = #array; #change s })",
        "({ let mut s = #array; #change s })",
        "({ let mut s = #array; s.swap(i, 1); s })",
        "({ let mut s = #array; s[1..].copy_from_slice(&[b, a]); s })",
        "({ let mut whole = #array; let s = &mut whole[‹1..,..2,..=1›]; #change whole })",
        "({ let mut s = #array; s[1..][i / 2] = #value; if p { _ = std::mem::take(&mut s[..2][1..][0]); } s })",
        "({ let mut s = #array; let (front, back) = s.split_at_mut(1); std::mem::swap(&mut front[0], &mut back[i / 2]); s })",
        "({ let mut s = #array; let [t, rest @ ..] = &mut s; std::mem::swap(t, &mut rest[i % 2]); s })",
    ]),

    rule("change", &[], &["s.reverse();", "if p { s.fill(b); }"]),
    rule("change", &[], &[
        "s.iter_mut().rev().skip(1).for_each(|u| { let t = *u; *u = #next; });",
        "s.‹sort_by,§sort_unstable_by›(|&t, &u| #order);",
        "s.‹sort_by_key,§sort_unstable_by_key›(|&t| #key);",
    ]),
    rule("change", &[Int], &["s.‹sort,sort_unstable›();"]),

    rule("slice", &[], &["[a, b, c]"]),
    rule("slice", &[], &["#array", "#array[‹1..,..2,..,1..=1›]", "#array.split_at(1).‹0,1›"]),
    rule("slice", &[List], &["list", "list", "list", "list[i.min(list.len())..]", "list.split_at(list.len() / 2).‹0,1›"]),

    rule("run", &[], &["[a, b, c].into_iter()"]),
    rule("run", &[], &[
        "#slice.iter().‹copied,cloned›()",
        "#slice.iter().‹copied,cloned›()",
        "#slice.iter().‹copied,cloned›()",
        "#run.‹rev(),take(2),skip(1),step_by(2),take(i),skip(i)›",
    ]),

    rule("joined", &[], &["#run.chain(#run)", "std::iter::once(#value).chain(#run)"]),
    rule("joined", &[], &["#joined.chain(#run)", "#run.chain(#joined)"]),

    rule("items", &[], &["#run"]),
    rule("items", &[], &[
        "#run",
        "#items.map(|t| #next)",
        "#items.filter(|&t| #holds)",
        "#items.filter_map(|t| (#holds).then_some(#next))",
        "#items.flat_map(|t| [t, #next])",
        "#run.flat_map(|t| (0..i).map(move |_| #next))",
        "#run.enumerate().map(|(j, t)| if j == i { c } else { t })",
        "#run.zip(#run).map(|(t, u)| if #holds { t } else { u })",
        "std::iter::zip(#run, #array).map(|(t, u)| if #holds { u } else { t })",
        "[#option, #option].into_iter().flatten()",
        "#joined.‹into_iter(),rev(),take(i + 2),skip(i + 1),step_by(2)›",
        "#joined.skip(i).zip(#joined).enumerate().map(|(j, (t, u))| if j == i || #holds { t } else { u })",
        "#joined.take_while(|&t| #holds)",
        "#run.filter(|&t| #holds).chain(#items)",
        "#run.map(|t| #next).chain(#run.filter(|&t| #holds)).rev()",
        "#run.chain(std::iter::repeat(b)).take(i + 4)",
        "#items.skip_while(|&t| #holds)",
        "#items.take_while(|&t| #holds)",
        "#ending",
        "#ending",
        "#ending.enumerate().map(|(j, t)| if j == i { c } else { t }).take(3)",
        "#run.zip(#ending).map(|(t, u)| if #holds { t } else { u })",
        "#run.flat_map(|u| (0..i + 1).map(move |j| [a, u, c][j]).take_while(|&t| #holds))",
        "[#array, [c, b, a]].iter().flatten().copied()",
    ]),
    rule("items", &[List], &[
        "list.‹windows,chunks_exact›(2).map(|s| if p { s[0] } else { s[1] })",
        "list.chunks(2).zip(list.chunks(i + 1)).enumerate().map(|(j, (s, t))| s[j % s.len()..].iter().chain(t).fold(c, |u, &t| if #holds { t } else { u }))",
        "list.iter().chain(&[a]).skip(i).chain(list).zip([b].iter().chain(list)).map(|(&t, &u)| if #holds { t } else { u })",
        "list.chunks(i + 1).‹rev(),skip(1),take(2)›.map(|s| if p { s[0] } else { s[s.len() - 1] })",
    ]),
    rule("items", &[ReadOnlyList], &[
        "list.chunks(3).map(|s| match s { [t] => *t, &[t, u] if #holds => u, [_, rest @ ..] => rest[0], [] => c })",
    ]),

    rule("ending", &[], &[
        "#run.take_while(|&t| #holds)",
        "#run.map_while(|t| (#holds).then_some(#next))",
        "#run.scan(c, |u, t| { if #holds { *u = #next; } Some(*u) })",
        "#run.scan((a, 0), |(u, j), t| { *j += 1; let old = std::mem::replace(u, t); (*j < i + 2 || #holds).then_some(old) })",
    ]),

    rule("value", &[], &[
        "#array[i]",
        "#array[i]",
        "#array[i]",
        "#items.fold(c, |u, t| if #holds { #next } else { u })",
        "({ let mut u = c; #items.for_each(|t| if #holds { u = t; }); u })",
        "({ let mut u = c; for t in #items { if #holds { break; } u = t; } u })",
        "({ let s = #array; let mut rest = s.iter().copied(); let u = rest.by_ref().take(i).last(); \
         rest.find(|&t| #holds).or(u).unwrap_or(c) })",
        "({ let s = #array; let mut rest = s.iter().copied(); let u = rest.by_ref().take_while(|&t| #holds).last(); \
         rest.next().or(u).unwrap_or(c) })",
        "({ let s = #array; let mut rest = s.iter().scan(b, |u, &t| Some(std::mem::replace(u, t))); let mut u = c; \
         while let Some(t) = rest.next() { if #holds { u = rest.next().unwrap_or(t); } } u })",
        "[a, b, c][#slice.iter().rposition(|&t| #holds).unwrap_or(2) % 3]",
        "[a, b, c][#items.‹count(),position(|t| #holds).unwrap_or(2)› % 3]",
        "[a, b, c][#slice.‹len(),partition_point(|&t| #holds)› % 3]",
    ]),
    rule("value", &[AnyOrder], &["#items.sum::<$>()", "#run.take(3).product::<$>()"]),
    // Too long for a sorting network.
    rule("value", &[Number], &[
        "({ let mut s = [a; 33]; (s[i], s[20], s[32]) = (b, c, b); s.sort_by(|&t, &u| #order); s[i * 16] })",
    ]),
    rule("value", &[ReadOnlyList], &[
        "(match list { [] => c, &[t] => #next, &[t, .., u] => if #holds { t } else { u } })",
        "(if let [.., t, _] = *list { #next } else { c })",
    ]),
    rule("value", &[List], &[
        "({ let mut s: Vec<$> = list.iter().‹copied(),rev().copied(),chain(&[a]).copied()›.map(|t| #next).collect(); #change \
         s.get(i).copied().unwrap_or(c) })",
        "({ let s = list.iter().copied().‹filter,take_while,skip_while›(|&t| #holds).collect::<Vec<_>>(); s.last().copied().unwrap_or(c) })",
        "({ let mut s: Vec<_> = list.iter().filter_map(|&t| (#holds).then_some(#next)).collect(); #change s.first().copied().unwrap_or(c) })",
        "({ let mut s = list.to_vec(); for part in s.chunks_mut(i + 1) { part.reverse(); } s.get(1).copied().unwrap_or(c) })",
        "({ let mut s = list.to_vec(); #change s.get(i).copied().unwrap_or(c) })",
        "({ let mut s = list.to_vec(); #change s.last().copied().unwrap_or(c) })",
        "({ let mut s = vec![a; list.len()]; s.copy_from_slice(list); let (front, back) = s.split_at_mut(list.len() / 2); \
         for (t, u) in front.iter_mut().zip(back) { std::mem::swap(t, u); } s.first().copied().unwrap_or(c) })",
        "({ let mut s = list.to_vec(); for pair in s.chunks_exact_mut(2) { let t = pair[1]; pair[0] = #next; } \
         s.get(i).copied().unwrap_or(c) })",
    ]),

    rule("option", &[], &[
        "#slice.‹first(),last(),get(i),get(i + 1)›.copied()",
        "#items.‹last(),next(),find(|&t| #holds)›",
        "#items.find_map(|t| (#holds).then_some(#next))",
        "#run.‹nth(i),rfind(|&t| #holds)›",
        "#slice.‹split_first,split_last›().map(|(&t, rest)| rest.get(i).map_or(t, |&u| if #holds { t } else { u }))",
        "#items.reduce(|u, t| if #holds { t } else { u })",
        "#items.‹min_by,max_by›(|&t, &u| #order)",
        "#items.‹min_by_key,max_by_key›(|&t| #key)",
        "#run.enumerate().map(|(j, t)| (#key, j)).‹min,max›().map(|(_, j)| [a, b, c][j % 3])",
    ]),
    rule("option", &[Int], &["#items.‹min,max›()"]),

    rule("test", &[], &["#slice.contains(&#value)", "#slice.is_empty()", "#items.‹any,all›(|t| #holds)"]),
    rule("test", &[], &["#slice.‹starts_with,ends_with›(&#slice)", "#slice.is_sorted_by(|&t, &u| #order.is_le())"]),
    rule("test", &[Number], &["#slice.is_sorted()"]),

    rule("entry", &[Matrix], &[
        "matrix.‹get,view().get›([i, 1]).copied().unwrap_or(#value)",
        "matrix.get((1, i)).map_or(#value, |&t| #next)",
        "(if matrix.is_empty() { #value } else { matrix[[i % matrix.nrows(), matrix.ndim() % matrix.ncols()]] })",
        "(if i < matrix.‹shape()[0],dim().1› { matrix.‹row,column›(i).iter().copied().last() } else { None }).unwrap_or(#value)",
        "(if i < matrix.len_of(Axis(‹0,1›)) { matrix.index_axis(Axis(‹0,1›), i).iter().fold(c, |u, &t| if #holds { t } else { u }) } \
         else { #value })",
        "matrix.‹rows().into_iter(),columns().into_iter(),outer_iter(),axis_iter(Axis(1))›\
         .filter_map(|lane| lane.get(i).copied()).find(|&t| #holds).unwrap_or(#value)",
        "matrix.iter().copied().‹min_by,max_by›(|&t, &u| #order).unwrap_or(#value)",
        "(if i < matrix.nrows() { matrix.row(i).to_vec().last().copied() } else { None }).unwrap_or(#value)",
        "(if i < matrix.nrows() { matrix.row(i).as_slice().and_then(|s| s.first().copied()) } else { None }).unwrap_or(#value)",
    ]),
    rule("entry", &[Matrix, AnyOrder], &[
        "matrix.sum()",
        "(if i < matrix.ncols() { matrix.column(i).‹sum,product›() } else { #value })",
        "(if i < matrix.nrows() { matrix.row(i).dot(&matrix.row(0)) } else { #value })",
    ]),

    rule("update", &[], &[
        "if p { output.‹fill,view_mut().fill›(#value); }",
        "if i < output.‹nrows,ncols›() { output.‹row_mut,column_mut›(i).fill(#value); }",
        "if i < output.len_of(Axis(‹0,1›)) { for u in output.index_axis_mut(Axis(‹0,1›), i) { let t = *u; *u = #next; } }",
        "for u in output.iter_mut() { let t = *u; *u = #next; }",
        "for mut lane in output.‹rows_mut(),columns_mut(),outer_iter_mut(),axis_iter_mut(Axis(1))› \
         { if i < lane.len() { let t = lane[0]; lane[i] = #next; } }",
    ]),
];
