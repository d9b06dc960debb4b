//! Finds a package's kernels and helpers.
//!
//! It walks tokens and not syntax, so it has no limit on nesting, and sees into the arguments of
//! macros. It evaluates no `cfg`. A kernel that it finds in error is harmless: the macro embeds
//! only the fatbin whose name has the hash of its own CUDA source.

mod attributes;
mod files;

use std::collections::BTreeSet;
use std::mem;
use std::path::{Path, PathBuf};

use fused_kernel_compiler::{
    AnnotatedItem, CudaSource, Marker, check_depth, cuda_sources, with_large_stack,
};
use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};

use attributes::Attribute;
use files::Scope;

/// The CUDA source of each kernel.
pub(crate) fn kernels(package: &Path) -> Vec<CudaSource> {
    with_large_stack(|| {
        let mut scan = Scan::default();
        for root in files::roots(package) {
            scan.open(&root, Scope::beside(&root));
        }
        while let Some((tokens, scope)) = scan.pending.pop() {
            scan.visit(&Vec::from_iter(tokens), &scope);
        }
        cuda_sources(&scan.marked(), &scan.renames)
    })
}

#[derive(Default)]
struct Scan {
    seen: BTreeSet<(PathBuf, PathBuf)>,
    pending: Vec<(TokenStream, Scope)>,
    /// Each function that has attributes: its attributes, and its remaining tokens.
    functions: Vec<(Vec<Attribute>, TokenStream)>,
    renames: Vec<(String, String)>,
}

fn unraw(ident: &Ident) -> String {
    ident.to_string().trim_start_matches("r#").to_owned()
}

fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}

fn is_braces(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

impl Scan {
    fn open(&mut self, file: &Path, scope: Scope) {
        // One file may be included as several modules, each with its own folder for submodules.
        let Ok(real) = file.canonicalize() else {
            return;
        };
        let modules = scope.modules.canonicalize().unwrap_or_default();
        if self.seen.insert((real, modules))
            && let Some(tokens) = files::read(file)
        {
            self.pending.push((tokens, scope));
        }
    }

    fn visit(&mut self, tokens: &[TokenTree], scope: &Scope) {
        use TokenTree::{Group, Ident};
        // The attributes of the item being read, and where the rest of it starts.
        let (mut attributes, mut start) = (Vec::new(), 0);
        let mut at = 0;
        while at < tokens.len() {
            match &tokens[at..] {
                [hash, Group(group), ..] if is_punct(hash, '#') => {
                    Attribute::read(group.stream(), &mut attributes);
                    at += 1;
                    start = at + 1;
                }
                [Ident(word), Ident(name), body, ..] if word == "mod" => {
                    let paths = Vec::from_iter(attributes.drain(..).filter_map(Attribute::path));
                    let name = unraw(name);
                    if let Group(body) = body {
                        let scopes = scope.inline(&name, &paths);
                        self.pending
                            .extend(scopes.map(|scope| (body.stream(), scope)));
                    } else {
                        let files = scope.files(&name, &paths);
                        files.for_each(|(file, scope)| self.open(&file, scope));
                    }
                    at += 2;
                }
                [Ident(word), Ident(_), ..] if word == "fn" && !attributes.is_empty() => {
                    let ends = |token: &TokenTree| is_braces(token) || is_punct(token, ';');
                    let end = at + tokens[at..].iter().position(ends).unwrap_or(0);
                    let function = tokens[start..=end].iter().cloned().collect();
                    self.functions.push((mem::take(&mut attributes), function));
                }
                [Ident(word), rest @ ..] if word == "use" => {
                    let tree = rest.iter().take_while(|token| !is_punct(token, ';'));
                    self.note_renames(tree.cloned().collect());
                }
                [Ident(word), bang, Group(argument), ..]
                    if word == "include" && is_punct(bang, '!') =>
                {
                    if let Some(file) = scope.included(argument.stream()) {
                        self.open(&file, Scope::beside(&file));
                    }
                }
                [token, ..] => {
                    if let Group(group) = token {
                        self.pending.push((group.stream(), scope.clone()));
                    }
                    if is_braces(token) || is_punct(token, ';') || is_punct(token, ',') {
                        attributes.clear();
                    }
                }
                [] => {}
            }
            at += 1;
        }
    }

    fn note_renames(&mut self, tree: Vec<TokenTree>) {
        use TokenTree::{Group, Ident};
        let mut pending = vec![tree];
        while let Some(tokens) = pending.pop() {
            for at in 0..tokens.len() {
                match &tokens[at..] {
                    [Ident(old), Ident(word), Ident(new), ..] if word == "as" => {
                        self.renames.push((unraw(old), unraw(new)));
                    }
                    [Group(group), ..] => pending.push(Vec::from_iter(group.stream())),
                    _ => {}
                }
            }
        }
    }

    /// The attribute that a name stands for, perhaps through `use .. as ..`.
    fn marker(&self, name: &str) -> Option<Marker> {
        let mut names = vec![name];
        let mut next = 0;
        while let Some(&name) = names.get(next) {
            match name {
                "fused_kernel" => return Some(Marker::Kernel),
                "fused_fn" => return Some(Marker::Helper),
                _ => next += 1,
            }
            for (old, _) in self.renames.iter().filter(|(_, new)| new == name) {
                if !names.contains(&&**old) {
                    names.push(old);
                }
            }
        }
        None
    }

    fn marked(&self) -> Vec<AnnotatedItem> {
        let mut marked = Vec::new();
        for (attributes, item) in &self.functions {
            for attribute in attributes {
                if let Some(marker) = self.marker(&attribute.name)
                    && check_depth(item)
                        .and(check_depth(&attribute.arguments))
                        .is_ok()
                {
                    marked.push(AnnotatedItem {
                        marker,
                        options: attribute.arguments.clone(),
                        item: item.clone(),
                    });
                }
            }
        }
        marked
    }
}
