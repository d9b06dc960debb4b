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

pub(crate) fn is_capitalised(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

/// The path without its last `dropped` segments, and without generic arguments.
pub(crate) fn prefix(path: &Path, dropped: usize) -> Path {
    let kept = path.segments.iter().take(path.segments.len() - dropped);
    Path {
        leading_colon: path.leading_colon,
        segments: kept
            .map(|each| syn::PathSegment::from(each.ident.clone()))
            .collect(),
    }
}

/// The types and constructors that the compiler has built in.
const BUILT_IN: &str =
    "Complex Complex32 Complex64 Full None Option Ordering PhantomData Reverse Rng Some";

/// The types that no kernel can hold, and that are refused by name.
const UNAVAILABLE: &str = "Box Err Ok Result String Vec VecDeque char i128 str u128";

/// The traits of std and of num-traits that a function can be called on.
const CALLABLE_TRAITS: &str =
    "Add Clone Default Div Float From Into Mul Neg Ord PartialEq PartialOrd Sub";

/// The other traits of std that bounds name.
const BOUNDS: &str = "AsMut AsRef BitAnd BitOr BitXor Copy Debug Display DoubleEndedIterator Eq \
    ExactSizeIterator Fn FnMut FnOnce Index IndexMut IntoIterator Iterator Not Product Rem Send Shl Shr \
    Sized Sum Sync";

/// The traits of num-traits whose functions the compiler knows.
const NUM_TRAITS: &str =
    "Float FloatConst FromPrimitive Num NumAssign NumCast One ToPrimitive Zero";

pub(crate) fn is_num_trait(name: &str) -> bool {
    lists(NUM_TRAITS, name)
}

fn lists(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

pub(crate) fn is_unavailable(name: &str) -> bool {
    lists(UNAVAILABLE, name)
}

/// Whether the path with these names is spelled as something of std's or ours, which has no mark.
pub(super) fn is_foreign(path: &[String]) -> bool {
    let (first, last) = (&path[0], &path[path.len() - 1]);
    let rank = ["ArrayViewMut", "ArrayView", "Array"]
        .iter()
        .find_map(|it| last.strip_prefix(it));
    let is_ndarray = rank.is_some_and(|rank| rank == "D" || rank.parse::<u8>().is_ok());
    let is_crate = is_std(first) || lists("half ndarray num_complex num_traits", first);
    (is_crate && path.len() > 1 && is_capitalised(last))
        || is_ndarray
        || Scalar::from_name(last).is_some()
        || matches!(path, [.., ty, module, _] if module == "consts" && Scalar::from_name(ty).is_some())
        || [BUILT_IN, UNAVAILABLE].iter().any(|list| lists(list, last))
}

pub(crate) fn is_callable_trait(name: &str) -> bool {
    lists(CALLABLE_TRAITS, name)
}

/// Whether the path with these names is spelled as a trait of std or of num-traits.
pub(crate) fn is_foreign_trait(path: &[String]) -> bool {
    let last = &path[path.len() - 1];
    let is_listed = |name| {
        [BOUNDS, CALLABLE_TRAITS, NUM_TRAITS]
            .iter()
            .any(|list| lists(list, name))
    };
    is_foreign(path) || is_listed(last) || last.strip_suffix("Assign").is_some_and(is_listed)
}

pub(super) fn is_type(name: &str) -> bool {
    is_capitalised(name) || Scalar::from_name(name).is_some()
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
