//! The import rules of the compiler and the runtime, which docs/architecture.md states.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

/// Layers of modules, lowest first. A module may import only those of lower layers.
const COMPILER: &str = "hash ir < builtins < syntax < lower < analysis < rewrite < autodiff < passes < cpu cuda < driver < expand < testing";
const RUNTIME: &str = "abi < support < simd < library < math < error < call < rng < shape < buffer < args < backend < combine < cpu cuda < tape checker export < candle";

/// The Rust files at `path`, other than tests.
fn files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        _ if path.file_stem().unwrap() == "tests" => Vec::new(),
        Ok(entries) => entries
            .flat_map(|entry| files(entry.unwrap().path()))
            .collect(),
        Err(_) => Vec::from_iter(
            path.extension()
                .is_some_and(|ending| ending == "rs")
                .then_some(path),
        ),
    }
}

/// The first name of each path that starts at `root`. `$crate` in a macro does not count.
fn named_from(root: &str, tokens: TokenStream) -> Vec<String> {
    let (tokens, mut names) = (Vec::from_iter(tokens), Vec::new());
    let text = |at: usize| {
        tokens.get(at).map_or(String::new(), |token| match token {
            TokenTree::Group(_) => String::new(),
            other => other.to_string(),
        })
    };
    for (at, token) in tokens.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            names.extend(named_from(root, group.stream()));
        } else if text(at) == root && text(at + 1) == ":" && text(at.wrapping_sub(1)) != "$" {
            let paths = tokens[at + 3].to_string().replace(['{', '}'], "");
            let first = |path: &str| path.split(':').next().unwrap().trim().to_owned();
            names.extend(paths.split(',').map(first));
        }
    }
    names
}

/// Each file of a crate, other than `lib.rs`, with its top-level module and its tokens.
fn modules(folder: &str) -> Vec<(PathBuf, String, TokenStream)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"))
        .with_file_name(folder)
        .join("src");
    let read = |file: PathBuf| {
        let top = Path::new(file.strip_prefix(&root).unwrap().iter().next().unwrap());
        let module = top.file_stem().unwrap().to_str().unwrap().to_owned();
        let tokens = fs::read_to_string(&file).unwrap().parse().unwrap();
        (module != "lib").then_some((file, module, tokens))
    };
    files(root.clone()).into_iter().filter_map(read).collect()
}

#[test]
fn a_module_imports_only_lower_layers() {
    let mut broken = Vec::new();
    for (folder, order) in [("compiler", COMPILER), ("runtime", RUNTIME)] {
        let layer = |module: &str| {
            order
                .split('<')
                .position(|layer| layer.split(' ').any(|name| name == module))
        };
        for (file, module, tokens) in modules(folder) {
            let own = layer(&module).unwrap_or_else(|| panic!("`{module}` is in no layer"));
            for name in named_from("crate", tokens) {
                // A type that is imported by way of the crate's root would hide its module.
                let is_hidden = name.starts_with(|first: char| first.is_ascii_uppercase());
                if is_hidden || (name != module && !name.is_empty() && layer(&name) >= Some(own)) {
                    broken.push(format!("{} imports {name}", file.display()));
                }
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn only_the_front_end_and_the_drivers_name_syn() {
    for (file, module, tokens) in modules("compiler") {
        let may = ["syntax", "lower", "driver", "expand", "testing"].contains(&&*module);
        assert!(
            may || named_from("syn", tokens).is_empty(),
            "{}",
            file.display()
        );
    }
}
