//! What a kernel takes and gives, as the runtime and both back ends see it.

use std::ops::Range;

use super::{Access, Dim, DimExpr, Record, Reducer, Scalar};

/// The signature of one kernel, for one choice of its `types(..)`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Signature {
    pub(crate) kind: KernelKind,
    /// The parameters in order, less any `Rng`; then the returned values; then scratch rows, with
    /// the [`Addressing::Local`] ones last.
    ///
    /// For a gradient: the kernel's `In` operands; then one `In` cotangent for each of its float
    /// outputs; then one optional `Out` or `Shared` gradient for each input that has one; then scratch rows.
    ///
    /// For a `jvp`: the kernel's operands; an `In` tangent for each listed input; an `Out` tangent for each
    /// float output; then scratch rows. For a `jacobian`: the kernel's operands; for each listed input, an
    /// `Out` for each float output, with the input's fixed axes after its own; then scratch rows.
    pub(crate) operands: Vec<Operand>,
    pub(crate) dims: Vec<Dim>,
    /// The position of the `&mut Rng` among the function's parameters.
    pub(crate) rng: Option<usize>,
    /// Whether the function returns a tuple, rather than one value or none.
    pub(crate) returns_tuple: bool,
    /// For an accumulator of `combine`, the operands of each element that it takes at once.
    pub(crate) leaves: Vec<Range<usize>>,
}

/// What one run of a kernel's body computes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum KernelKind {
    /// One element.
    #[default]
    Elementwise,
    /// One row, since some operand is [`Addressing::PerRow`]: its loops run along the core dimensions.
    Rows,
}

/// Which part of an operand one run of the body sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Addressing {
    /// One element.
    PerElement,
    /// The elements along the operand's core dimensions.
    PerRow,
    /// All of an array, which is not broadcast. Each axis is a core dimension that no other parameter has.
    Whole,
    /// The element's coordinates: `usize`s in no memory. `fixed` is empty or the rank, and a `Load` of
    /// component `c` gives coordinate `c`.
    Index,
    /// `Scratch` with one literal core dimension, private to an element or row. The back end keeps it
    /// on the stack or in a GPU's local memory, and the runtime never sees it.
    Local,
}

#[derive(Clone, Debug)]
pub(crate) struct Operand {
    /// A Rust identifier without `r#`, unique in the signature.
    pub(crate) name: String,
    pub(crate) role: Role,
    pub(crate) addressing: Addressing,
    /// Whether the body reaches it where it lies: at any step and strides, and in its stored type.
    pub(crate) in_place: bool,
    /// The type of each scalar in it. A record's scalars differ (see [`Self::scalar_of`]), and this is
    /// the type of its first float, or else of its first field.
    pub(crate) scalar: Scalar,
    /// The layout of a struct or enum, which takes the place of one scalar.
    pub(crate) record: Option<Record>,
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
    /// Whether it is one number for the whole call, which the runtime passes.
    pub(crate) uniform: bool,
    /// Whether it is written `Full`, and so is never stored narrow.
    pub(crate) full: bool,
    /// Whether `storage(..)` applies: the kernel has that option, and this is `f32` and not `Full`.
    /// The IR still loads and stores `f32`, and never reads back an `Out` row that has this.
    pub(crate) narrow: bool,
    /// For a gradient, the operand that it is the gradient of.
    pub(crate) gradient_of: Option<usize>,
    /// For a tangent, the operand that it is the tangent of. For a part of a Jacobian, the input that it is by.
    pub(crate) tangent_of: Option<usize>,
    /// Whether an `Out` or `Scratch` row starts as zeros. If not, the body reads only what it has written.
    pub(crate) zeroed: bool,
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
    /// An output that several elements or rows may write, and that keeps what it held. With a reducer
    /// its only accesses are `Combine`s by that reducer, and without one they are `Store`s. They take
    /// effect as if element by element.
    Shared(Option<Reducer>),
}

impl Signature {
    /// Adds working memory of `scalar`s. It has the core dimensions and fixed axes of `extents`, which
    /// need not be an operand of the kernel.
    pub(crate) fn add_scratch(&mut self, extents: &Operand, scalar: Scalar) -> usize {
        let name = format!("{}_scratch_{}", extents.name, self.operands.len());
        self.operands.push(Operand {
            addressing: Addressing::of_rank(extents.core.len()),
            complex: extents.complex,
            core: extents.core.clone(),
            fixed: extents.fixed.clone(),
            ..Operand::new(name, Role::Scratch, scalar)
        });
        self.operands.len() - 1
    }

    /// Adds [`Addressing::Local`] memory for `len` scalars.
    pub(crate) fn add_local(&mut self, name: &str, scalar: Scalar, len: u64) -> usize {
        let name = format!("{name}_local_{}", self.operands.len());
        let dim = self.computed_dim(DimExpr::Literal(len));
        self.operands.push(Operand {
            addressing: Addressing::Local,
            core: vec![dim],
            ..Operand::new(name, Role::Scratch, scalar)
        });
        self.operands.len() - 1
    }

    /// Whether this is an element's last coordinate, which alone rises along a line.
    pub(crate) fn is_position(&self, access: Access) -> bool {
        let info = &self.operands[access.operand];
        info.addressing == Addressing::Index && access.component + 1 == info.components()
    }

    /// The dimension with this length, which is added if it is new.
    pub(crate) fn computed_dim(&mut self, expr: DimExpr) -> usize {
        if let DimExpr::Dim(dim) = expr {
            return dim;
        }
        let (name, expr) = (expr.text(&self.dims), Some(expr));
        let known = self.dims.iter().position(|dim| dim.expr == expr);
        known.unwrap_or_else(|| {
            self.dims.push(Dim { name, expr });
            self.dims.len() - 1
        })
    }

    /// The length of a dimension, in terms of those that the arguments give.
    pub(crate) fn dim_expr(&self, dim: usize) -> DimExpr {
        self.dims[dim].expr.clone().unwrap_or(DimExpr::Dim(dim))
    }
}

impl Addressing {
    /// For an array whose leading axes broadcast, and that has so many core dimensions.
    pub(crate) fn of_rank(rank: usize) -> Self {
        match rank {
            0 => Self::PerElement,
            _ => Self::PerRow,
        }
    }
}

impl Operand {
    /// A required operand of single scalars.
    pub(crate) fn new(name: String, role: Role, scalar: Scalar) -> Self {
        Self {
            name,
            role,
            addressing: Addressing::PerElement,
            in_place: false,
            scalar,
            record: None,
            generic: None,
            complex: false,
            core: Vec::new(),
            fixed: Vec::new(),
            optional: false,
            uniform: false,
            full: false,
            narrow: false,
            gradient_of: None,
            tangent_of: None,
            zeroed: true,
        }
    }

    /// The same operand, with rows of these core dimensions.
    pub(crate) fn with_core(self, core: Vec<usize>) -> Self {
        Self {
            addressing: Addressing::of_rank(core.len()),
            core,
            ..self
        }
    }

    pub(crate) fn is_shared(&self) -> bool {
        matches!(self.role, Role::Shared(_))
    }

    pub(crate) fn is_index(&self) -> bool {
        self.addressing == Addressing::Index
    }

    /// The type of one scalar of an element.
    pub(crate) fn scalar_of(&self, component: usize) -> Scalar {
        match &self.record {
            Some(record) => record.fields[component % record.fields.len()].scalar,
            None => self.scalar,
        }
    }

    /// Where a scalar lies in an element whose fixed axes are dense, in bytes.
    pub(crate) fn offset_of(&self, component: usize) -> usize {
        match &self.record {
            Some(Record { size, fields, .. }) => {
                component / fields.len() * size + fields[component % fields.len()].offset
            }
            None => component * self.scalar.bits() as usize / 8,
        }
    }

    /// The number of its axes that are not broadcast: core axes, fixed axes and complex parts.
    pub(crate) fn inner_rank(&self) -> usize {
        self.core.len() + self.fixed.len() + usize::from(self.complex)
    }

    /// The number of scalars in one element.
    pub(crate) fn components(&self) -> usize {
        let parts = match &self.record {
            Some(record) => record.fields.len(),
            None => 1 + usize::from(self.complex),
        };
        self.fixed.iter().product::<usize>() * parts
    }
}
