//! The sizes past which a kernel is refused.

use proc_macro2::{Spacing, TokenStream, TokenTree};

use crate::syntax::error::refuse_at;

/// The depth of brackets, and of branches and inlined calls.
pub(crate) const NESTING: usize = 256;
/// The length of a chain of binary operators or method calls.
pub(crate) const CHAIN: usize = 4096;
/// IR instructions, once helpers are inlined.
pub(crate) const OPERATIONS: usize = 65_536;
/// Scalars in a fixed-size array.
pub(crate) const ARRAY: usize = 4096;
pub(crate) const OPERANDS: usize = 64;
/// The depth of a generic function's instances inside one another, and of types inside types.
pub(crate) const INSTANCES: usize = 32;

/// Runs `work` on a stack that holds any function within the limits. The one that rustc gives a macro
/// does not, and a macro's tokens cannot go to another thread.
pub fn with_large_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::grow(256 << 20, work)
}

/// Refuses tokens on which the recursive parser could overflow its stack.
pub fn check_depth(tokens: &TokenStream) -> syn::Result<()> {
    check_group(tokens.clone(), 0, 0)
}

/// Brackets nest, and so do prefix operators, closures and assignments, which parse from the right.
/// Binary operators, calls and `else if` form a chain, which is shallow to parse but deep to walk.
fn check_group(tokens: TokenStream, outer_depth: usize, outer_chain: usize) -> syn::Result<()> {
    let (mut prefixes, mut rightward, mut chain) = (0, 0, outer_chain);
    // Type arguments nest across commas, but `<` may also be a comparison, so they count as a chain.
    let mut angles = 0;
    let (mut after_operand, mut after_block, mut joined) = (false, false, false);
    for token in tokens {
        let is_else = matches!(&token, TokenTree::Ident(word) if word == "else");
        if after_block && !is_else && matches!(token, TokenTree::Ident(_) | TokenTree::Literal(_)) {
            (rightward, angles, chain) = (0, 0, outer_chain);
        }
        after_block = false;
        match &token {
            TokenTree::Group(group) => {
                let depth = outer_depth + prefixes + rightward + 1;
                if depth <= NESTING {
                    check_group(group.stream(), depth, chain)?;
                } else {
                    prefixes = NESTING + 1;
                }
                after_block = group.delimiter() == proc_macro2::Delimiter::Brace;
                chain += usize::from(after_operand && !after_block && !joined);
                after_operand = true;
            }
            TokenTree::Punct(punct) => {
                match punct.as_char() {
                    ';' => (prefixes, rightward, angles, chain) = (0, 0, 0, outer_chain),
                    ',' => (prefixes, rightward, chain) = (0, 0, outer_chain + angles),
                    '#' | ':' | '\'' => {}
                    '=' if after_operand && punct.spacing() == Spacing::Alone => rightward += 1,
                    '|' | '<' if !after_operand && !joined => rightward += 1,
                    '<' => (prefixes, angles, chain) = (0, angles + 1, chain + 1),
                    '>' if angles > 0 => angles -= 1,
                    '-' | '!' | '*' | '&' | '|' if !after_operand => prefixes += 1,
                    _ if after_operand => (prefixes, chain) = (0, chain + 1),
                    _ => {}
                }
                after_operand = punct.as_char() == '?';
            }
            TokenTree::Ident(word) if word == "return" || word == "break" => rightward += 1,
            TokenTree::Ident(word) if is_else || word == "as" => chain += 1,
            TokenTree::Ident(_) | TokenTree::Literal(_) => after_operand = true,
        }
        // The name and arguments of a method count once, at the dot.
        joined = match &token {
            TokenTree::Punct(punct) => punct.spacing() == Spacing::Joint || punct.as_char() == '.',
            TokenTree::Ident(_) => joined,
            _ => false,
        };
        if outer_depth + prefixes + rightward > NESTING {
            let problem = format!("nesting is deeper than the limit of {NESTING}");
            let help = "name the inner parts with `let`";
            return Err(refuse_at(token.span(), problem, help));
        }
        if chain > CHAIN {
            let problem = format!("this chain of operators is longer than the limit of {CHAIN}");
            return Err(refuse_at(token.span(), problem, "split it with `let`"));
        }
    }
    Ok(())
}

pub(crate) fn too_large(kernel: proc_macro2::Span) -> syn::Error {
    let problem = format!(
        "with its helpers inlined, this has more operations than the limit of {OPERATIONS}"
    );
    let help = "use loops and rows in place of repeated code, or split the kernel";
    refuse_at(kernel, problem, help)
}
