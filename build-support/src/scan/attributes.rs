//! Attributes, with every `cfg_attr` taken as true.

use proc_macro2::{TokenStream, TokenTree};

use super::{is_punct, unraw};

pub(super) struct Attribute {
    /// The last segment of its path.
    pub(super) name: String,
    /// What is in its brackets, or after its `=`.
    pub(super) arguments: TokenStream,
}

impl Attribute {
    /// Adds the attributes that the inside of one `#[..]` may stand for.
    pub(super) fn read(inside: TokenStream, attributes: &mut Vec<Self>) {
        let mut pending = vec![Vec::from_iter(inside)];
        while let Some(tokens) = pending.pop() {
            let in_path =
                |token: &&TokenTree| matches!(token, TokenTree::Ident(_)) || is_punct(token, ':');
            let (path, rest) = tokens.split_at(tokens.iter().take_while(in_path).count());
            let Some(TokenTree::Ident(name)) = path.last() else {
                continue;
            };
            let arguments = match rest {
                [TokenTree::Group(group)] => group.stream(),
                _ => rest.iter().skip(1).cloned().collect(),
            };
            if name == "cfg_attr" {
                let parts = Vec::from_iter(arguments);
                pending.extend(
                    parts
                        .split(|token| is_punct(token, ','))
                        .skip(1)
                        .map(<[_]>::to_vec),
                );
            } else {
                attributes.push(Self {
                    name: unraw(name),
                    arguments,
                });
            }
        }
    }

    /// The string of `#[path = ".."]`.
    pub(super) fn path(&self) -> Option<String> {
        string(
            &self
                .arguments
                .clone()
                .into_iter()
                .next()
                .filter(|_| self.name == "path")?,
        )
    }

    /// `#[name(arguments)]`.
    pub(super) fn tokens(&self) -> TokenStream {
        format!("#[{}({})]", self.name, self.arguments)
            .parse()
            .unwrap_or_default()
    }
}

/// The value of a string literal.
pub(super) fn string(token: &TokenTree) -> Option<String> {
    let TokenTree::Literal(literal) = token else {
        return None;
    };
    match syn::Lit::new(literal.clone()) {
        syn::Lit::Str(string) => Some(string.value()),
        _ => None,
    }
}
