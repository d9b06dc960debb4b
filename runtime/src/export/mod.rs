//! Kernels for other languages: behind NumPy's loop convention, which C shares, and on any DLPack array.

pub(crate) mod c;
mod convention;
#[cfg(any(feature = "candle", feature = "python"))]
#[cfg_attr(
    not(feature = "python"),
    allow(dead_code, unused_imports, reason = "candle needs no `Invocation`")
)]
pub(crate) mod dynamic;
#[cfg(any(feature = "numpy", feature = "python"))]
mod exception;
mod guard;
mod header;
#[cfg(feature = "numpy")]
pub mod numpy;
#[cfg(feature = "python")]
pub mod python;
mod run;
mod sequence;
mod view;
mod whole;

use crate::abi::{DType, Kernel};

/// The type that `#[fused_kernel]` defines beside a function.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kernel",
    note = "only a function that is marked `#[fused_kernel]` can be exported"
)]
pub trait Described {
    /// Why it cannot be exported to C, if it takes or gives a struct.
    const C_REFUSAL: Option<&'static str>;

    /// What an export needs to know of it.
    fn description() -> Description;
}

/// All that was compiled from one function.
#[derive(Clone, Copy, Debug)]
pub struct Description {
    /// One for each combination of its `types(..)`.
    pub variants: &'static [&'static Kernel],
    /// The number of names in its `types(..)`.
    pub generics: usize,
    /// Its `storage(..)`.
    pub storage: &'static [DType],
    /// The position of its `&mut Rng` among its parameters, and that one's name.
    pub rng: Option<(usize, &'static str)>,
    /// The values of its `#[doc]` attributes.
    pub doc: &'static [&'static str],
}

impl Description {
    /// The doc comment, without the indentation that all its lines share.
    fn documentation(&self) -> String {
        let text = self.doc.join("\n").replace('\0', " ");
        let written = text.lines().filter(|line| !line.trim().is_empty());
        let indent = written
            .map(|line| line.len() - line.trim_start_matches(' ').len())
            .min()
            .unwrap_or(0);
        let lines: Vec<_> = text
            .lines()
            .map(|line| line.get(indent..).unwrap_or_default().trim_end())
            .collect();
        lines.join("\n").trim_matches('\n').to_owned()
    }
}
