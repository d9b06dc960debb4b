//! What a kernel takes and gives, as the runtime and both back ends see it.

use super::Scalar;

/// The signature of one kernel, for one choice of its `types(..)`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Signature {
    pub(crate) kind: KernelKind,
    /// The parameters in order, less any `Rng`; then the returned values; then scratch rows.
    ///
    /// For a gradient: the kernel's `In` operands; then one `In` cotangent for each of its float
    /// outputs; then one optional `Out` gradient for each input that has one; then scratch rows.
    pub(crate) operands: Vec<Operand>,
    /// The names of the core dimensions.
    pub(crate) dims: Vec<String>,
    /// The position of the `&mut Rng` among the function's parameters.
    pub(crate) rng: Option<usize>,
    /// Whether the function returns a tuple, rather than one value or none.
    pub(crate) returns_tuple: bool,
}

/// What one run of a kernel's body computes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum KernelKind {
    /// One element.
    #[default]
    Elementwise,
    /// One row: its loops run along the core dimensions.
    Rows,
}

/// Which part of an operand one run of the body sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Addressing {
    /// One element.
    PerElement,
    /// The elements along the operand's core dimensions.
    PerRow,
}

#[derive(Clone, Debug)]
pub(crate) struct Operand {
    /// A Rust identifier without `r#`, unique in the signature.
    pub(crate) name: String,
    pub(crate) role: Role,
    /// The type of each scalar in it.
    pub(crate) scalar: Scalar,
    /// The name from `types(..)` that the scalar type was written as.
    pub(crate) generic: Option<String>,
    /// Whether the elements are `Complex<scalar>`.
    pub(crate) complex: bool,
    /// The core dimensions, outermost first, as indices into [`Signature::dims`].
    pub(crate) core: Vec<usize>,
    /// The lengths of the trailing axes of `[T; N]`, outermost first. They follow the core axes.
    pub(crate) fixed: Vec<usize>,
    /// Whether it is an `Option`.
    pub(crate) optional: bool,
    /// Whether it is written `Full`, and so is never stored narrow.
    pub(crate) full: bool,
    /// Whether `storage(..)` applies: the kernel has that option, and this is `f32` and not `Full`.
    /// The IR still loads and stores `f32`, and never reads back an `Out` row that has this.
    pub(crate) narrow: bool,
    /// For a gradient, the operand that it is the gradient of.
    pub(crate) gradient_of: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    In,
    /// A `&mut` parameter.
    InOut,
    /// An `#[out]` row (it has core dimensions) or a returned value (it has none). The IR writes
    /// all of it, and reads nothing that it has not written.
    Out,
    /// A row of working memory that the caller never sees, with the same promise as `Out`.
    Scratch,
}

impl Signature {
    /// Adds working memory of `scalar`s. It has the core dimensions and fixed axes of `extents`, which
    /// need not be an operand of the kernel.
    pub(crate) fn add_scratch(&mut self, extents: &Operand, scalar: Scalar) -> usize {
        let name = format!("{}_scratch_{}", extents.name, self.operands.len());
        self.operands.push(Operand {
            complex: extents.complex,
            core: extents.core.clone(),
            fixed: extents.fixed.clone(),
            ..Operand::new(name, Role::Scratch, scalar)
        });
        self.operands.len() - 1
    }
}

impl Operand {
    /// A required operand of single scalars.
    pub(crate) fn new(name: String, role: Role, scalar: Scalar) -> Self {
        Self {
            name,
            role,
            scalar,
            generic: None,
            complex: false,
            core: Vec::new(),
            fixed: Vec::new(),
            optional: false,
            full: false,
            narrow: false,
            gradient_of: None,
        }
    }

    pub(crate) fn addressing(&self) -> Addressing {
        match self.core.len() {
            0 => Addressing::PerElement,
            _ => Addressing::PerRow,
        }
    }

    /// The number of its axes that are not broadcast: core axes, fixed axes and complex parts.
    pub(crate) fn inner_rank(&self) -> usize {
        self.core.len() + self.fixed.len() + usize::from(self.complex)
    }

    /// The number of scalars in one element.
    pub(crate) fn components(&self) -> usize {
        self.fixed.iter().product::<usize>() * if self.complex { 2 } else { 1 }
    }
}
