//! Where a package's source files are.

use std::path::{Path, PathBuf};
use std::{env, fs};

use proc_macro2::{TokenStream, TokenTree};

use super::attributes::string;
use super::is_punct;
use crate::cargo;

/// The root file of each library, program, example, test and benchmark.
pub(super) fn roots(package: &Path) -> Vec<PathBuf> {
    let manifest = package.join("Cargo.toml");
    cargo::watch(&manifest);
    let manifest = fs::read_to_string(manifest).unwrap_or_default();
    let named = manifest
        .split(['"', '\''])
        .filter(|piece| piece.ends_with(".rs") && !piece.contains('\n'));
    let mut roots: Vec<_> = ["src/lib.rs", "src/main.rs"]
        .into_iter()
        .chain(named)
        .map(|root| package.join(root))
        .collect();
    cargo::watch(&package.join("src"));
    for folder in ["src/bin", "examples", "tests", "benches"].map(|folder| package.join(folder)) {
        cargo::watch(&folder);
        let paths = fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        roots.extend(paths.map(|path| {
            if path.is_dir() {
                path.join("main.rs")
            } else {
                path
            }
        }));
    }
    roots.retain(|root| root.extension().is_some_and(|extension| extension == "rs"));
    roots.sort();
    roots
}

/// The tokens that rustc would see. If there are none, rustc will say why.
pub(super) fn read(file: &Path) -> Option<TokenStream> {
    cargo::watch(file);
    let text = fs::read_to_string(file).ok()?.replace("\r\n", "\n");
    let text = text.trim_start_matches('\u{feff}');
    let shebang = text
        .strip_prefix("#!")
        .is_some_and(|rest| !rest.trim_start().starts_with('['));
    text[if shebang { text.find('\n')? } else { 0 }..]
        .parse()
        .ok()
}

/// The folders from which the paths in some code start.
#[derive(Clone)]
pub(super) struct Scope {
    /// For `mod name;`.
    pub(super) modules: PathBuf,
    /// For `#[path]`.
    paths: PathBuf,
    /// For `include!`.
    file: PathBuf,
}

impl Scope {
    /// The scope of a root, a `mod.rs`, or a file that is named by its path.
    pub(super) fn beside(file: &Path) -> Self {
        let folder = file.parent().unwrap_or(file).to_owned();
        Self {
            modules: folder.clone(),
            paths: folder.clone(),
            file: folder,
        }
    }

    /// The scopes that `mod name { .. }` may have, given its `#[path]`s.
    pub(super) fn inline(&self, name: &str, paths: &[String]) -> impl Iterator<Item = Self> {
        let folders = paths
            .iter()
            .map(|path| self.paths.join(path))
            .chain([self.modules.join(name)]);
        folders.map(|folder| Self {
            modules: folder.clone(),
            paths: folder,
            file: self.file.clone(),
        })
    }

    /// The files that `mod name;` may be, given its `#[path]`s.
    pub(super) fn files(
        &self,
        name: &str,
        paths: &[String],
    ) -> impl Iterator<Item = (PathBuf, Self)> {
        let (folder, flat) = (
            self.modules.join(name),
            self.modules.join(format!("{name}.rs")),
        );
        let owners = paths
            .iter()
            .map(|path| self.paths.join(path))
            .chain([folder.join("mod.rs")]);
        let scope = Self {
            modules: folder,
            ..Self::beside(&flat)
        };
        owners
            .map(|file| (file.clone(), Self::beside(&file)))
            .chain([(flat, scope)])
    }

    /// The file of an `include!` whose argument is made of literals, `concat!` and `env!`.
    pub(super) fn included(&self, argument: TokenStream) -> Option<PathBuf> {
        Some(self.file.join(evaluate(&Vec::from_iter(argument), 8)?))
    }
}

fn evaluate(tokens: &[TokenTree], depth: u32) -> Option<String> {
    let parts = tokens
        .split(|token| is_punct(token, ','))
        .filter(|part| !part.is_empty());
    let text = |part: &[TokenTree]| match part {
        [literal] => string(literal),
        [.., TokenTree::Ident(name), _, TokenTree::Group(arguments)] => {
            let arguments = Vec::from_iter(arguments.stream());
            match &*name.to_string() {
                "concat" => evaluate(&arguments, depth.checked_sub(1)?),
                "env" => env::var(string(arguments.first()?)?).ok(),
                _ => None,
            }
        }
        _ => None,
    };
    parts.map(text).collect()
}
