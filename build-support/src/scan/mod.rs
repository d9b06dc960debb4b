//! Finds a package's kernels, and the marked items that they may name.
//!
//! It walks tokens and not syntax, so it has no limit on nesting, and sees into the arguments of
//! macros. It evaluates no `cfg`. A kernel that it finds in error is harmless: the macro embeds
//! only the fatbin whose name has the hash of its own CUDA source.

mod attributes;
mod dependencies;
mod files;

use std::collections::BTreeSet;
use std::mem;
use std::path::{Path, PathBuf};

use fused_kernel_compiler::{
    AnnotatedItem, CudaSource, Marker, ScannedItem, check_depth, cuda_sources, needs_other_crates,
    tape_source, with_large_stack,
};
use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};

use attributes::Attribute;
use files::Scope;

/// The CUDA source of each kernel.
pub(crate) fn kernels(package: &Path) -> Vec<CudaSource> {
    with_large_stack(|| {
        let mut scan = Scan::default();
        scan.add(files::roots(package));
        if needs_other_crates(&scan.marked(), &scan.renames) {
            scan.is_foreign = true;
            scan.add(dependencies::roots(package));
        }
        cuda_sources(&scan.marked(), &scan.renames)
    })
}

#[derive(Default)]
struct Scan {
    seen: BTreeSet<(PathBuf, PathBuf)>,
    /// Tokens to visit, where their paths start, and the number of the module or block that they are.
    pending: Vec<(TokenStream, Scope, usize)>,
    /// How many modules and blocks have been numbered.
    blocks: usize,
    items: Vec<Item>,
    renames: Vec<(String, String)>,
    /// Whether the files being read are another crate's.
    is_foreign: bool,
}

/// An item that has attributes.
struct Item {
    attributes: Vec<Attribute>,
    /// The rest of it.
    tokens: TokenStream,
    is_function: bool,
    /// The number of the block that it stands in.
    block: usize,
    /// For a module, the number of its own.
    inner_block: usize,
    is_foreign: bool,
}

fn unraw(ident: &Ident) -> String {
    ident.to_string().trim_start_matches("r#").to_owned()
}

fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}

/// Whether these two words start an item that can be marked, other than a module.
fn is_item(keyword: &Ident, next: &Ident) -> bool {
    let is_among = |word: &Ident, words: &[&str]| words.iter().any(|each| word == each);
    is_among(keyword, &["fn", "struct", "enum", "type", "const"])
        && !is_among(next, &["fn", "unsafe", "async", "extern"])
}

fn is_braces(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

impl Scan {
    /// Reads the crates with these root files.
    fn add(&mut self, roots: Vec<PathBuf>) {
        for root in roots {
            self.open(&root, Scope::beside(&root));
            while let Some((tokens, scope, block)) = self.pending.pop() {
                self.visit(&Vec::from_iter(tokens), &scope, block);
            }
        }
    }

    fn next_block(&mut self) -> usize {
        self.blocks += 1;
        self.blocks
    }

    fn open(&mut self, file: &Path, scope: Scope) {
        // One file may be included as several modules, each with its own folder for submodules.
        let Ok(real) = file.canonicalize() else {
            return;
        };
        let modules = scope.modules.canonicalize().unwrap_or_default();
        if self.seen.insert((real, modules))
            && let Some(tokens) = files::read(file)
        {
            let block = self.next_block();
            self.pending.push((tokens, scope, block));
        }
    }

    fn visit(&mut self, tokens: &[TokenTree], scope: &Scope, block: usize) {
        use TokenTree::{Group, Ident};
        // The attributes of the item being read, and where the rest of it starts.
        let (mut attributes, mut start) = (Vec::new(), 0);
        let mut at = 0;
        let is_foreign = self.is_foreign;
        let item = |attributes, tokens: &[TokenTree], inner_block| Item {
            attributes,
            is_function: false,
            tokens: tokens.iter().cloned().collect(),
            block,
            inner_block,
            is_foreign,
        };
        while at < tokens.len() {
            match &tokens[at..] {
                [hash, Group(group), ..] if is_punct(hash, '#') => {
                    Attribute::read(group.stream(), &mut attributes);
                    at += 1;
                    start = at + 1;
                }
                [Ident(word), Ident(name), body, ..] if word == "mod" => {
                    let attributes = mem::take(&mut attributes);
                    let (paths, name) = (
                        Vec::from_iter(attributes.iter().filter_map(Attribute::path)),
                        unraw(name),
                    );
                    if let Group(body) = body {
                        let inner = self.next_block();
                        self.items
                            .push(item(attributes, &tokens[at..at + 3], inner));
                        let scopes = scope.inline(&name, &paths);
                        self.pending
                            .extend(scopes.map(|scope| (body.stream(), scope, inner)));
                    } else {
                        let files = scope.files(&name, &paths);
                        files.for_each(|(file, scope)| self.open(&file, scope));
                    }
                    at += 2;
                }
                [Ident(word), Ident(name), ..] if is_item(word, name) && !attributes.is_empty() => {
                    let has_body = word != "const" && word != "type";
                    let ends =
                        |token: &TokenTree| (has_body && is_braces(token)) || is_punct(token, ';');
                    let end = at + tokens[at..].iter().position(ends).unwrap_or(0);
                    let is_function = word == "fn";
                    let found = item(mem::take(&mut attributes), &tokens[start..=end], usize::MAX);
                    self.items.push(Item {
                        is_function,
                        ..found
                    });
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
                [Ident(word), bang, Group(_), ..]
                    if (word == "tape_kernels" || word == "embed_tape_kernels")
                        && is_punct(bang, '!') =>
                {
                    let inner = self.next_block();
                    self.pending.push((tape_source(), scope.clone(), inner));
                }
                [token, ..] => {
                    if let Group(group) = token {
                        let inner = self.next_block();
                        self.pending.push((group.stream(), scope.clone(), inner));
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
                "fused" => return Some(Marker::Item),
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

    fn marked(&self) -> Vec<ScannedItem> {
        let mut marked = Vec::new();
        for item in &self.items {
            for attribute in &item.attributes {
                if let Some(marker) = self.marker(&attribute.name)
                    && item.is_function == (marker != Marker::Item)
                    && check_depth(&item.tokens)
                        .and(check_depth(&attribute.arguments))
                        .is_ok()
                {
                    let kept = item
                        .attributes
                        .iter()
                        .filter(|each| each.name == "derive" || each.name == "repr");
                    let annotated = AnnotatedItem {
                        marker,
                        options: attribute.arguments.clone(),
                        item: kept
                            .map(Attribute::tokens)
                            .chain([item.tokens.clone()])
                            .collect(),
                    };
                    marked.push(ScannedItem {
                        annotated,
                        scope: item.block,
                        inner_scope: item.inner_block,
                        is_conditional: item.attributes.iter().any(|each| each.name == "cfg"),
                        is_foreign: item.is_foreign,
                    });
                }
            }
        }
        // A marked module has its items already, and only its kernels are compiled on their own.
        let modules = BTreeSet::from_iter(marked.iter().map(|item| item.inner_scope));
        let is_whole = |item: &ScannedItem| {
            item.annotated.marker == Marker::Kernel || item.inner_scope != usize::MAX
        };
        marked.retain(|item| is_whole(item) || !modules.contains(&item.scope));
        marked
    }
}
