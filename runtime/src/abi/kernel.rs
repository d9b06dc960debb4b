//! The static description of a kernel, which the macro writes.

use std::sync::OnceLock;

use super::{Body, Constant, CudaImage, DimExpr, Item, Operand, Profile};

/// How a kernel is run. It decides which bodies exist, and which planner a back end uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelKind {
    /// No operand is addressed per row. Each element is read before any of its outputs is written.
    Elementwise,
    /// Some operand is addressed per row.
    Rows,
}

/// Which of a function's programs a [`Kernel`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProgramKind {
    /// The function as the user wrote it.
    Forward,
    /// Its gradient.
    Vjp,
    /// Its value and its tangent.
    Jvp,
    /// Its value and its derivatives.
    Jacobian,
    /// The function, with its results combined into totals, for `combine`.
    Accumulator,
    /// The same for several elements at once.
    TreeAccumulator,
    /// The operation that `combine` applies to two of its results.
    Combiner,
}

/// The class of a failure, which the compiler takes from the operation that can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// An integer division or remainder by zero.
    DivisionByZero,
    /// The least signed integer, divided by -1.
    Overflow,
    /// An index or a range that is not inside its row or array.
    OutOfBounds,
    /// Any other, such as an `assert!`, whatever its message says.
    Other,
}

/// A way in which a kernel can fail.
#[derive(Debug)]
pub struct Failure {
    /// Its class.
    pub kind: FailureKind,
    /// What the plain function's panic would say.
    pub cause: &'static str,
    /// The source file.
    pub file: &'static str,
    /// The line in it.
    pub line: u32,
}

/// One kernel for one choice of types, or a program that is derived from it.
#[derive(Debug)]
pub struct Kernel {
    /// The function's name.
    pub name: &'static str,
    /// Whether it works on elements or on rows.
    pub kind: KernelKind,
    /// The parameters in order, less any `Rng`; then the returned values; then scratch rows.
    ///
    /// For a gradient: the kernel's `In` operands; one `In` cotangent for each of its float outputs;
    /// one optional `Out` or `Shared` for each input that has a gradient; then scratch rows.
    pub operands: &'static [Operand],
    /// The names of the core dimensions.
    pub dims: &'static [&'static str],
    /// The dimensions whose lengths follow from the others: the position of each in `dims`, and its length.
    pub computed_dims: &'static [(usize, DimExpr)],
    /// How many elements' inputs it takes side by side. Only a tree accumulator has more than one.
    pub leaves: usize,
    /// Whether it takes an `Rng`, and so reads `Frame::seed` and `Frame::indices`.
    pub random: bool,
    /// Failure code `n` is entry `n - 1`. Empty if the kernel cannot fail.
    pub failures: &'static [Failure],
    /// Whether it calls an opaque helper, which may panic.
    pub opaque: bool,
    /// The named constants, which a GPU gets as arguments.
    pub constants: &'static [Constant],
    /// The estimated work for one element or row, in additions of 32-bit numbers: a fixed part,
    /// a part for each position of the longest core dimension, and a part for each pair of them.
    pub cost: [u32; 3],
    /// Its loops and accesses, from which a plan gets a closer estimate.
    pub profile: &'static Profile,
    /// For each SIMD level, code whose lanes are consecutive elements, or consecutive rows.
    /// Every elementwise kernel has it.
    pub across: Option<[Body; 3]>,
    /// For each SIMD level, code that takes one row at a time, with lanes along it. It gives the
    /// same bits as `across`. Every row kernel has it.
    pub along: Option<[Body; 3]>,
    /// The work on broadcast inputs that `across` need not repeat from one line to the next.
    pub hoisted: &'static [HoistedGroup],
    /// The plain function in a plain loop. A derivative has none.
    ///
    /// It takes the layout of `along`, except that components are innermost and dense, as Rust lays
    /// out `[T; N]`. It zeroes `Out` rows itself, and panics where the function does.
    pub reference: Option<Body>,
    /// The gradient.
    pub vjp: Option<&'static Kernel>,
    /// The value and its tangent. It is launched as a kernel of its own, like the next two.
    pub jvp: Option<&'static Kernel>,
    /// The value and its derivatives.
    pub jacobian: Option<&'static Kernel>,
    /// For `combine`: it takes the function's inputs; a total to update for each result; a `bool` that
    /// says that the totals are only to be set; and a `u64` to add to each element's row-major index.
    pub accumulator: Option<&'static Kernel>,
    /// As `accumulator`, but it takes the function's inputs for each of its `leaves`, and combines their results
    /// pairwise before it updates the totals. It cannot fail.
    pub tree_accumulator: Option<&'static Kernel>,
    /// The operation of `combine`: it takes two totals for each result, the first of each first, and a
    /// `bool` that says that those are only to be copied.
    pub combiner: Option<&'static Kernel>,
    /// Its position among the combinations of the function's `types(..)`.
    pub variant: u32,
    /// Which of that variant's programs this is.
    pub program: ProgramKind,
    /// The GPU code of all variants and their gradients.
    pub cuda: CudaImage,
    /// The function, and through it the helpers, for [`Item::shadowed`].
    pub item: &'static Item,
    /// The cached result of [`Item::shadowed`].
    pub shadowed: OnceLock<Option<&'static str>>,
}

impl Kernel {
    /// The code of an elementwise kernel, for each SIMD level.
    #[inline]
    pub fn elementwise(&self) -> &[Body; 3] {
        (self.across.as_ref()).expect("an elementwise kernel has this body")
    }

    /// Whether this is a gradient.
    pub fn is_gradient(&self) -> bool {
        self.program == ProgramKind::Vjp
    }

    /// The name of a helper that an unmarked function hides. Such a kernel must not run.
    pub fn shadowed_helper(&self) -> Option<&'static str> {
        *self.shadowed.get_or_init(|| self.item.shadowed())
    }

    /// Whether an element or row can fail.
    pub fn can_fail(&self) -> bool {
        !self.failures.is_empty()
    }

    /// The estimated work for one element, or one row whose longest core dimension is `len`.
    pub fn cost_at(&self, len: usize) -> u64 {
        let horner =
            |cost: u64, &part: &u32| cost.saturating_mul(len as u64).saturating_add(part.into());
        self.cost.iter().rev().fold(0, horner)
    }
}

/// Costly instructions that depend on only some inputs, and so are invariant where those are broadcast.
#[derive(Debug)]
pub struct HoistedGroup {
    /// The inputs that it depends on, as a bit for each operand.
    pub operands: u128,
    /// How many results it has. Each takes up to 8 bytes for an element.
    pub values: usize,
}
