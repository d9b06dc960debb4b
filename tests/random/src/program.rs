//! A kernel from any of the generators.

use crate::Scalar;
use crate::operand::Operand;

/// What kernels need of ndarray beyond the prelude. A glob would bring traits that change what `get` means.
const VIEWS: &str = "ndarray::{ArrayView1, ArrayView3, ArrayView4, ArrayView5, Axis, \
    ArrayViewMut1, ArrayViewMut3, ArrayViewMut4, ArrayViewMut5}";

/// What kernels and their modules import from std.
const STD: &str = "use std::cmp::{Ordering, Reverse};";

/// Which generator writes the kernels, and what it dwells on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Any numbers and control flow, with results that are exact.
    General,
    /// The same with indices, whole arrays, shared outputs and loop nests.
    Arrays,
    /// The same with structs, enums, methods, generics, selection, sorts and `vec!`.
    Types,
    /// Smooth functions of floats, with `grad`, `reduce`, `fast_math` and every kind of helper.
    Differentiable,
    /// The same with recurrences, open loops, `jvp` and `jacobian`.
    Recurrences,
    /// The same with indices, whole arrays and shared outputs.
    Gathers,
    /// The same with structs, methods, selection, sorts and `vec!`.
    Structs,
}

/// The operation of a `reduce` or `combine` call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are those of the prelude")]
pub enum Reduction {
    Sum,
    Min,
    Max,
    /// The kernel's own `combine` helper, which is an exclusive or.
    Xor,
}

/// A random kernel.
pub struct Program {
    /// What it was made from.
    pub seed: u64,
    pub(crate) family: Family,
    /// The text. `§` marks a function whose result Rust leaves open.
    pub(crate) marked: String,
    /// The kernel's name, with any constant arguments.
    pub(crate) instance: &'static str,
    /// The parameters, then the results.
    pub(crate) operands: Vec<Operand>,
    /// For each struct or enum that an operand holds, the arguments of the harness's `record!`.
    pub(crate) records: Vec<String>,
    /// Whether its last parameter is an `Rng`.
    pub(crate) is_random: bool,
    /// What `Real` stands for in the plain function.
    pub(crate) real: Scalar,
    /// The deepest nesting of loops over rows.
    pub(crate) degree: usize,
    /// Whether its result depends on the order of a sum.
    pub(crate) reorders: bool,
    /// What to call `reduce` or `combine` with, if it has that option.
    pub(crate) reduction: Option<Reduction>,
    /// Whether it has the `jvp` option, for all its float inputs.
    pub(crate) has_jvp: bool,
    /// The operands that its `jacobian` option lists.
    pub(crate) jacobian: Vec<usize>,
}

/// The items in a `#[fused]` module, all of whose names are then imported.
pub(crate) fn in_module(items: &str, seed: u64) -> String {
    format!(
        "#[fused]\npub mod items{seed} {{\nuse fused_kernel::prelude::*; {STD}\n\n{items}}}\npub use items{seed}::*;\n\n"
    )
}

impl Family {
    /// Every family.
    pub const ALL: [Self; 7] = [
        Self::General,
        Self::Arrays,
        Self::Types,
        Self::Differentiable,
        Self::Recurrences,
        Self::Gathers,
        Self::Structs,
    ];

    /// Its name on the command line.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Whether its kernels have derivatives, and are compared within a tolerance.
    pub fn is_smooth(self) -> bool {
        !matches!(self, Self::General | Self::Arrays | Self::Types)
    }

    /// The same seed always gives the same kernel.
    pub fn program(self, seed: u64) -> Program {
        match self.is_smooth() {
            true => crate::differentiable::program(self, seed),
            false => crate::generate::program(self, seed),
        }
    }
}

impl Program {
    /// The kernel, after its types, constants and helpers.
    pub fn source(&self) -> String {
        let text = self.marked.replace('§', "");
        format!("use fused_kernel::{{fused, {VIEWS}, prelude::*}}; {STD}\n\n{text}")
    }

    /// The same lines for rustc alone.
    pub fn plain(&self) -> String {
        let mut text = self.marked.replace("#[out] ", "").replace("#[index] ", "");
        while let Some(start) = text.find("#[dim(") {
            let len = text[start..].find("] ").expect("the attribute ends") + 2;
            text.replace_range(start..start + len, "");
        }
        let text = text.replace("#[fused", "// #[fused").replace('§', "fixed_");
        let text = text.replace(
            "prelude::*;",
            "prelude::*; use fused_random_harness::fixed::*;",
        );
        format!(
            "use {{fused_kernel::{{{VIEWS}, prelude::*}}, fused_random_harness::fixed::*}}; {STD} pub type Real = {};\n\n{text}",
            self.real
        )
    }
}
