//! Finds the kernels in a file, so that each can be checked by itself.

use proc_macro2::{Delimiter, LexError, TokenStream, TokenTree};

/// The name of each kernel in `text`, and `text` with the other kernels' lines left empty.
pub fn kernels_in(text: &str) -> Result<Vec<(String, String)>, LexError> {
    let tokens = Vec::from_iter(text.parse::<TokenStream>()?);
    let (mut kernels, mut item_start) = (Vec::new(), 0);
    for (at, token) in tokens.iter().enumerate() {
        let ends_item = match token {
            TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
            other => other.to_string() == ";",
        };
        if !ends_item {
            continue;
        }
        let item = &tokens[std::mem::replace(&mut item_start, at + 1)..=at];
        let is_kernel = item
            .iter()
            .any(|it| it.to_string().starts_with("[fused_kernel"));
        let name = item.iter().skip_while(|it| it.to_string() != "fn").nth(1);
        if let Some(name) = name.filter(|_| is_kernel) {
            let lines = item[0].span().start().line..=token.span().end().line;
            kernels.push((name.to_string(), lines));
        }
    }
    let alone = kernels.iter().map(|(name, own)| {
        let is_other = |line| !own.contains(&line) && kernels.iter().any(|it| it.1.contains(&line));
        let lines = text.lines().zip(1..=*own.end());
        let kept = lines.map(|(text, line)| if is_other(line) { "" } else { text });
        (name.clone(), Vec::from_iter(kept).join("\n"))
    });
    Ok(alone.collect())
}
