//! What the passes hand to the back ends.

use std::sync::Arc;

use super::{Failure, Function, Scalar, Signature, SourceSpan};

/// One `#[fused_kernel]` function, compiled.
#[derive(Clone, Debug)]
pub(crate) struct Kernel {
    /// The function's name, without `r#`.
    pub(crate) name: String,
    /// The names in `types(..)`.
    pub(crate) generics: Vec<String>,
    /// The types in `storage(..)`.
    pub(crate) storage: Vec<Scalar>,
    /// Whether it has the `reduce` option.
    pub(crate) reduce: bool,
    /// Whether it has the `combine` option.
    pub(crate) combine: bool,
    /// One for each combination of the listed types; just one without `types(..)`.
    pub(crate) variants: Vec<Variant>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Variant {
    /// The type of each name in [`Kernel::generics`].
    pub(crate) types: Vec<Scalar>,
    pub(crate) forward: Program,
    /// With the `grad` option.
    pub(crate) vjp: Option<Program>,
    /// With the `jvp` option.
    pub(crate) jvp: Option<Program>,
    /// With the `jacobian` option.
    pub(crate) jacobian: Option<Program>,
    /// With the `combine` option: the kernel, with its results combined into totals.
    pub(crate) accumulator: Option<Program>,
    /// The accumulator for several elements at once, if the kernel is small and cannot fail.
    pub(crate) tree_accumulator: Option<Program>,
    /// With the `combine` option: the user's operation on two results.
    pub(crate) combiner: Option<Program>,
}

/// Which of a [`Variant`]'s programs is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProgramKind {
    Forward,
    Vjp,
    Jvp,
    Jacobian,
    Accumulator,
    TreeAccumulator,
    Combiner,
}

impl ProgramKind {
    /// What tells the program's names and files from those of the forward one.
    pub(crate) fn suffix(self) -> &'static str {
        match self {
            Self::Forward => "",
            Self::Vjp => "_vjp",
            Self::Jvp => "_jvp",
            Self::Jacobian => "_jacobian",
            Self::Accumulator => "_accumulator",
            Self::TreeAccumulator => "_tree_accumulator",
            Self::Combiner => "_combiner",
        }
    }
}

impl Variant {
    /// The place of a program other than the forward one.
    pub(crate) fn derived_mut(&mut self, kind: ProgramKind) -> &mut Option<Program> {
        match kind {
            ProgramKind::Forward => unreachable!("every variant has that one"),
            ProgramKind::Vjp => &mut self.vjp,
            ProgramKind::Jvp => &mut self.jvp,
            ProgramKind::Jacobian => &mut self.jacobian,
            ProgramKind::Combiner => &mut self.combiner,
            ProgramKind::Accumulator => &mut self.accumulator,
            ProgramKind::TreeAccumulator => &mut self.tree_accumulator,
        }
    }

    /// Every program that it has, the forward one first.
    pub(crate) fn programs(&self) -> impl Iterator<Item = (ProgramKind, &Program)> {
        let all = [
            (ProgramKind::Forward, Some(&self.forward)),
            (ProgramKind::Vjp, self.vjp.as_ref()),
            (ProgramKind::Jvp, self.jvp.as_ref()),
            (ProgramKind::Jacobian, self.jacobian.as_ref()),
            (ProgramKind::Accumulator, self.accumulator.as_ref()),
            (ProgramKind::TreeAccumulator, self.tree_accumulator.as_ref()),
            (ProgramKind::Combiner, self.combiner.as_ref()),
        ];
        (all.into_iter()).filter_map(|(kind, program)| Some((kind, program?)))
    }
}

/// One function for the back ends to emit.
///
/// Its values have only [`Scalar::register`] types: `Load`, `Constant`, `LoadConst` and `Opaque` extend
/// what they read, and `Store` and `Opaque` truncate what they are given.
#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    pub(crate) signature: Signature,
    pub(crate) function: Function,
    /// What the CPU runs instead, if that differs.
    pub(crate) cpu: Option<Function>,
    /// What the CPU runs away from an array's borders, if the body reaches one in place.
    pub(crate) interior: Option<Interior>,
    /// Whether its outputs may be summed over elements or rows: a gradient's, or with `reduce`.
    pub(crate) is_summed: bool,
    /// Whether the kernel has the `fast_math` option, which allows float atomics on a GPU.
    pub(crate) fast_math: bool,
    /// The ways to fail. A failure's code is its position here, plus one.
    pub(crate) failures: Vec<(Failure, SourceSpan)>,
    pub(crate) constants: Vec<Constant>,
    pub(crate) opaques: Vec<Opaque>,
    /// The rarely reached library functions that stay calls, by name. They call nothing.
    pub(crate) outlined: Vec<(Arc<str>, Function)>,
}

impl Program {
    pub(crate) fn on_cpu(&self) -> &Function {
        self.cpu.as_ref().unwrap_or(&self.function)
    }
}

/// A version of an element's body that holds for a run of elements along a line, whose last coordinate rises.
#[derive(Clone, Debug)]
pub(crate) struct Interior {
    /// An element at which one of its checks fails is left to the whole body, which may not fail there.
    pub(crate) function: Function,
    /// Runs for a line's first element. It yields how far from there the run starts and ends, as `i64`s.
    pub(crate) bounds: Function,
    /// The inputs that must be the same along the line, as must every row.
    pub(crate) broadcast: Vec<usize>,
    /// Whether it has checks that the whole body lacks.
    pub(crate) speculates: bool,
}

/// The way from a kernel to one of its helpers: which callee to take, at each step.
pub(crate) type CalleePath = Vec<usize>;

/// A constant that the source names, and whose value the compiler never sees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Constant {
    pub(crate) scalar: Scalar,
    /// The number of scalars, if it is an array.
    pub(crate) len: Option<usize>,
    /// The item that names it.
    pub(crate) callee_path: CalleePath,
    /// Identifies it within that item.
    pub(crate) key: u64,
}

/// A `#[fused_fn(opaque)]` helper.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Opaque {
    pub(crate) name: String,
    pub(crate) callee_path: CalleePath,
    /// The parameters, all scalars.
    pub(crate) params: Vec<(String, Scalar)>,
    /// One scalar, or those of a tuple.
    pub(crate) results: Vec<Scalar>,
    /// The user's CUDA C: an expression over the parameters, or a function body with `return`.
    /// Without it, the kernel runs only on the CPU.
    pub(crate) cuda: Option<String>,
}
