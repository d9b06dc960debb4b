//! The generators write all that the manual lists, and the smooth one all of it that has a gradient.

use fused_random::Family;

/// A page, and the first heading of a table there whose second column lists what a body may hold.
const TABLES: [(&str, &str); 3] = [
    (include_str!("../../../docs/language.md"), "Kind"),
    (include_str!("../../../docs/types.md"), "Kind"),
    (include_str!("../../../docs/arrays.md"), "On any view"),
];

/// Names in those tables that no body holds.
const UNAVAILABLE: [&str; 1] = ["classify"];

/// The most seeds that are tried.
const SEEDS: u64 = 10_000;

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '*');
    words.filter(|word| word.starts_with(char::is_alphabetic))
}

/// The kind of each row of the table, with each name that it has in backticks.
fn listed<'p>(page: &'p str, heading: &str) -> Vec<(&'p str, &'p str)> {
    let start = format!("| {heading} | Available |");
    let lines = page.lines().skip_while(|line| *line != start).skip(2);
    let rows = lines.map_while(|line| line.strip_prefix("| ")?.split_once(" | "));
    let mut names = Vec::new();
    for (kind, text) in rows {
        let code = text.split('`').skip(1).step_by(2);
        // Those with brackets, spaces or dots show a form, in which only some words are names.
        let code = code.filter(|code| !code.contains(['(', '[', ' ', '.']));
        names.extend(code.flat_map(words).map(|name| (kind, name)));
    }
    assert!(names.len() > 10, "the page has no table `{heading}`");
    names
}

/// Whether the text has the name. A `*` in that stands for any letters, as does a `_` at its end.
fn has(text: &str, name: &str) -> bool {
    let pattern = name.split_once('*');
    let pattern = pattern.or(name.ends_with('_').then_some((name, "")));
    let is_it = |word: &str| match pattern {
        Some((start, end)) => word.starts_with(start) && word.ends_with(end),
        None => word == name,
    };
    text.contains(pattern.map_or(name, |it| it.0)) && words(text).any(is_it)
}

/// Checks the kernels of the smooth families, or of the others, for all rows but those of some kinds.
fn check(is_smooth: bool, exempt: &[&str]) {
    let tables = TABLES.into_iter();
    let mut missing = Vec::from_iter(tables.flat_map(|(page, heading)| listed(page, heading)));
    missing.retain(|(kind, name)| !exempt.contains(kind) && !UNAVAILABLE.contains(name));
    let families = || (Family::ALL.into_iter()).filter(|it| it.is_smooth() == is_smooth);
    for program in (0..SEEDS).flat_map(|seed| families().map(move |it| it.program(seed))) {
        let source = program.source();
        let (_imports, body) = source.split_once('\n').unwrap();
        missing.retain(|(_, name)| !has(body, name));
        if missing.is_empty() {
            return;
        }
    }
    panic!("no kernel has these: {missing:?}");
}

#[test]
fn exact_kernels_hold_all_that_the_manual_lists() {
    // Only the smooth kernels have the math functions of complex numbers, whose bits are not num-complex's.
    check(false, &["`Complex`"]);
}

#[test]
fn smooth_kernels_hold_all_that_has_a_gradient() {
    check(true, &["Integers", "Conversions"]);
}
