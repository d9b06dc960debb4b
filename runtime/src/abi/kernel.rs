//! The static description of a kernel, which the macro writes.

use std::sync::OnceLock;

use super::{Body, Constant, CudaImage, DType, Item};

/// What a kernel does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Reads it.
    In,
    /// Updates it in place.
    InOut,
    /// Writes all of it, unless it fails, and reads only what it has written.
    Out,
    /// As `Out`, in a row of working memory that the runtime provides.
    Scratch,
}

/// Which part of an operand's array the body sees at each position of the broadcast shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// One element: a scalar, a `Complex` or a `[T; N]`.
    PerElement,
    /// One row: a block of elements that has the operand's core dimensions, of any rank.
    PerRow,
}

/// How a kernel is run. It decides which bodies exist, and which planner a back end uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelKind {
    /// No operand is addressed per row. Each element is read before any of its outputs is written.
    Elementwise,
    /// Some operand is addressed per row.
    Rows,
}

/// One parameter or result of a kernel.
#[derive(Debug)]
pub struct Operand {
    /// Its name in errors.
    pub name: &'static str,
    /// What the kernel does with it.
    pub role: Role,
    /// Which part of it the body sees.
    pub addressing: Addressing,
    /// The type of the scalars that the CPU code loads and stores.
    pub dtype: DType,
    /// Whether each element is a real and an imaginary scalar.
    pub complex: bool,
    /// The core dimensions, outermost first, as indices into [`Kernel::dims`].
    pub core: &'static [usize],
    /// The lengths of the trailing axes of `[T; N]`, which follow the core axes.
    pub fixed: &'static [usize],
    /// Whether it may be absent.
    pub optional: bool,
    /// Whether the caller's array may be `f16` or `bf16`, which the runtime then converts.
    pub narrow: bool,
    /// Whether the CPU code heeds [`OperandView::adds`](super::OperandView::adds).
    pub can_add: bool,
    /// For a gradient, the operand whose shape it is summed to.
    pub gradient_of: Option<usize>,
}

impl Operand {
    /// The number of an array's last axes that lie inside one element or row, and so do not broadcast.
    pub fn inner_rank(&self) -> usize {
        match self.addressing {
            Addressing::PerElement => self.fixed.len(),
            Addressing::PerRow => self.core.len() + self.fixed.len(),
        }
    }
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

/// One kernel for one choice of types, or its gradient.
#[derive(Debug)]
pub struct Kernel {
    /// The function's name.
    pub name: &'static str,
    /// Whether it works on elements or on rows.
    pub kind: KernelKind,
    /// The parameters in order, less any `Rng`; then the returned values; then scratch rows.
    ///
    /// For a gradient: the kernel's `In` operands; one `In` cotangent for each of its float outputs;
    /// one optional `Out` for each input that has a gradient; then scratch rows.
    pub operands: &'static [Operand],
    /// The names of the core dimensions.
    pub dims: &'static [&'static str],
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
    /// For each SIMD level, code whose lanes are consecutive elements, or consecutive rows.
    pub across: [Body; 3],
    /// For each SIMD level, code that takes one row at a time, with lanes along it. It gives the
    /// same bits as `across`. Every row kernel has it.
    pub along: Option<[Body; 3]>,
    /// Whether a loop over a row must keep its order, so that `along` runs it without lanes.
    pub scans: bool,
    /// The work on broadcast inputs that `across` need not repeat from one line to the next.
    pub hoisted: &'static [HoistedGroup],
    /// The plain function in a plain loop. A gradient has none.
    ///
    /// It takes the layout of `along`, except that components are innermost and dense, as Rust lays
    /// out `[T; N]`. It zeroes `Out` rows itself, and panics where the function does.
    pub reference: Option<Body>,
    /// The gradient.
    pub vjp: Option<&'static Kernel>,
    /// Its position among the combinations of the function's `types(..)`.
    pub variant: u32,
    /// Whether this is a gradient.
    pub gradient: bool,
    /// The GPU code of all variants and their gradients.
    pub cuda: CudaImage,
    /// The function, and through it the helpers, for [`Item::shadowed`].
    pub item: &'static Item,
    /// The cached result of [`Item::shadowed`].
    pub shadowed: OnceLock<Option<&'static str>>,
}

impl Kernel {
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
