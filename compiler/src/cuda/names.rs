//! Turns the user's names into C++ identifiers.

/// The longest piece of a user's name that an identifier or a file name keeps.
const LONGEST: usize = 48;

/// The name in lower-case ASCII, starting with a letter and with no doubled underscore.
///
/// Names may coincide, and may be keywords, until the caller adds a number.
pub(super) fn ascii(name: &str) -> String {
    // rustc normalises Unicode names and the build script does not, so no part of one can be kept.
    let name = if name.is_ascii() { name } else { "" };
    let words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let mut name = words.join("_").to_ascii_lowercase();
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        name.insert(0, 'v');
    }
    name.truncate(LONGEST);
    name.trim_end_matches('_').to_owned()
}

/// The keywords of C++ that Rust allows as names, if only after `r#`.
const KEYWORDS: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char \
    char8_t char16_t char32_t class compl concept const const_cast consteval constexpr constinit \
    continue co_await co_return co_yield decltype default delete do double dynamic_cast else enum \
    explicit export extern false float for friend goto if inline int long mutable namespace new \
    noexcept not not_eq nullptr operator or or_eq private protected public register \
    reinterpret_cast requires return short signed sizeof static static_assert static_cast struct \
    switch template this thread_local throw true try typedef typeid typename typeof union unsigned \
    using virtual void volatile wchar_t while xor xor_eq";

/// Whether a Rust identifier can stand in C++ as it is.
pub(super) fn is_usable(name: &str) -> bool {
    KEYWORDS.split(' ').all(|keyword| keyword != name)
}
