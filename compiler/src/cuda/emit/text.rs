//! Indented lines of C++.

use std::fmt::Display;

/// Appends a formatted line to a [`Text`].
macro_rules! emit {
    ($text:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $text.line(&line)
    }};
}
pub(super) use emit;

#[derive(Default)]
pub(super) struct Text {
    text: String,
    depth: usize,
}

impl Text {
    /// Appends a line as it is.
    pub(super) fn line(&mut self, line: &str) {
        if !line.is_empty() {
            self.text.extend(std::iter::repeat_n("  ", self.depth));
        }
        self.text.push_str(line);
        self.text.push('\n');
    }

    /// Starts a block after `head`.
    pub(super) fn open(&mut self, head: &str) {
        self.line(format!("{head} {{").trim_start());
        self.depth += 1;
    }

    /// Ends a block, and starts its `else`.
    pub(super) fn otherwise(&mut self) {
        self.depth -= 1;
        self.open("} else");
    }

    /// Ends a block, and puts `tail` after it.
    pub(super) fn close(&mut self, tail: &str) {
        self.depth -= 1;
        self.line(&format!("}}{tail}"));
    }

    /// Defines `{name}_result`, a struct with a field `_n` for each of a function's results.
    pub(super) fn result_struct(&mut self, name: &str, types: impl Iterator<Item = impl Display>) {
        let fields = String::from_iter(types.enumerate().map(|(n, ty)| format!("{ty} _{n}; ")));
        emit!(self, "struct {name}_result {{ {fields}}};");
    }

    pub(super) fn finish(self) -> String {
        self.text
    }
}

/// The items, with commas between.
pub(super) fn commas(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}
