//! Splits PTX into words and punctuation.

use crate::error::{Result, ensure, error};

#[derive(Clone)]
pub(super) struct Tokens<'a> {
    /// Starts at a token, or is empty.
    pub(super) rest: &'a str,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(mut text: &'a str) -> Self {
        loop {
            text = text.trim_ascii_start();
            let end = match text.as_bytes() {
                [b'/', b'/', ..] => "\n",
                [b'/', b'*', ..] => "*/",
                _ => return Self { rest: text },
            };
            text = text.split_once(end).map_or("", |(_, rest)| rest);
        }
    }

    /// The next token, which is empty at the end.
    pub(super) fn peek(&self) -> &'a str {
        if let Some(string) = self.rest.strip_prefix('"') {
            return &self.rest[..string.find('"').map_or(1, |end| end + 2)];
        }
        let mut end = 0;
        loop {
            end += match self.rest.as_bytes()[end..] {
                [b':', b':', ..] => 2,
                [
                    b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | b'%' | b'.' | 128..,
                    ..,
                ] => 1,
                [_, ..] if end == 0 => return &self.rest[..1],
                _ => return &self.rest[..end],
            };
        }
    }

    pub(super) fn take(&mut self) -> Result<&'a str> {
        let token = self.peek();
        ensure!(!token.is_empty(), INVALID_PTX, "the PTX ends too soon");
        *self = Self::new(&self.rest[token.len()..]);
        Ok(token)
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && self.take().is_ok()
    }

    pub(super) fn expect(&mut self, token: &str) -> Result {
        ensure!(
            self.eat(token),
            INVALID_PTX,
            "expected `{token}`, found `{}`",
            self.peek()
        );
        Ok(())
    }

    pub(super) fn skip_line(&mut self) {
        *self = Self::new(self.rest.split_once('\n').map_or("", |(_, rest)| rest));
    }

    /// The bits of an integer, or of a float written in hexadecimal.
    pub(super) fn number(&mut self) -> Result<u64> {
        let negative = self.eat("-");
        let token = self.take()?;
        let digits = token.trim_end_matches('U');
        let value = match digits.as_bytes() {
            [b'0', b'f' | b'F' | b'd' | b'D', ..] if negative => None,
            [b'0', b'x' | b'X' | b'f' | b'F' | b'd' | b'D', ..] => {
                u64::from_str_radix(&digits[2..], 16).ok()
            }
            [b'0', b'b' | b'B', ..] => u64::from_str_radix(&digits[2..], 2).ok(),
            [b'0', ..] => u64::from_str_radix(digits, 8).ok(),
            _ => digits.parse().ok(),
        };
        let value = value.ok_or_else(|| error!(INVALID_PTX, "unknown number `{token}`"))?;
        Ok(if negative {
            value.wrapping_neg()
        } else {
            value
        })
    }

    pub(super) fn at_number(&self) -> bool {
        self.rest
            .starts_with(|c: char| c == '-' || c.is_ascii_digit())
    }

    /// Items separated by commas, up to and including `close`.
    pub(super) fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Passes over a block in braces, and returns its text.
    pub(super) fn block(&mut self) -> Result<&'a str> {
        let start = self.rest;
        self.expect("{")?;
        let mut depth = 1;
        while depth > 0 {
            match self.take()? {
                "{" => depth += 1,
                "}" => depth -= 1,
                _ => {}
            }
        }
        Ok(&start[..start.len() - self.rest.len()])
    }
}
