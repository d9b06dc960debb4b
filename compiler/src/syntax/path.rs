//! What a path in a call means, as far as its spelling tells.

use syn::Path;
use syn::ext::IdentExt;

use crate::builtins::operations::{self, Operation, Spelling};
use crate::ir::Scalar;

pub(crate) enum Callee {
    Prelude(&'static Operation),
    /// A function of a type or of std, with the last name before its own.
    Associated(String, String),
    /// `Some`, or any other constructor.
    Constructor,
    Helper,
}

pub(crate) fn names(path: &Path) -> Vec<String> {
    path.segments
        .iter()
        .map(|segment| segment.ident.unraw().to_string())
        .collect()
}

pub(crate) fn is_std(name: &str) -> bool {
    matches!(name, "std" | "core" | "alloc")
}

fn is_type(name: &str) -> bool {
    name.starts_with(char::is_uppercase) || Scalar::from_name(name).is_some()
}

pub(crate) fn classify(path: &Path, options: Option<&super::Options>) -> Callee {
    let names = names(path);
    let root = options
        .and_then(|options| options.crate_path.as_ref())
        .map_or(vec!["fused_kernel".into()], self::names);
    let prelude = |name: &str| operations::find(name).filter(|op| op.spelling == Spelling::Prelude);
    match &names[..] {
        [.., name] if name.starts_with(char::is_uppercase) => Callee::Constructor,
        [name] => prelude(name).map_or(Callee::Helper, Callee::Prelude),
        [_, .., name] if names.starts_with(&root) && prelude(name).is_some() => {
            prelude(name).map_or(Callee::Helper, Callee::Prelude)
        }
        [.., owner, name] if is_type(owner) || is_std(&names[0]) || owner == "array" => {
            Callee::Associated(owner.clone(), name.clone())
        }
        _ => Callee::Helper,
    }
}
