//! Turns the user's names into C++ identifiers.

/// The longest piece of a user's name that an identifier or a file name keeps.
const LONGEST: usize = 48;

/// The name in lower-case ASCII, starting with a letter and with no doubled underscore.
///
/// Names may coincide, and may be keywords, until the caller adds a number.
pub(super) fn ascii(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let mut name = words.join("_").to_ascii_lowercase();
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        name.insert(0, 'v');
    }
    name.truncate(LONGEST);
    name.trim_end_matches('_').to_owned()
}
