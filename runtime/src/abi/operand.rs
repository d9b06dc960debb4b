//! The static description of a kernel's parameters and results.

use super::DType;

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
    /// Combines values into it, or without a reducer stores them. Several elements or rows may
    /// write one place, and the rest keeps what it held.
    Shared(Option<Reducer>),
}

/// How values are combined into a shared output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reducer {
    /// Integers wrap.
    Add,
    /// Integers wrap.
    Mul,
    /// As Rust's `min`, which ignores a NaN.
    Min,
    /// As Rust's `max`, which ignores a NaN.
    Max,
}

/// Which part of an operand's array the body sees at each position of the broadcast shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// One element: a scalar, a `Complex` or a `[T; N]`.
    PerElement,
    /// One row: a block of elements that has the operand's core dimensions, of any rank.
    PerRow,
    /// All of an array, which is not broadcast. Each of its axes is a core dimension or a fixed axis.
    Whole,
    /// The element's coordinates, which are in no array. [`Operand::index_rank`] counts them.
    Index,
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
    /// Whether the body takes it where it lies: at any step and strides, and in its stored type.
    pub in_place: bool,
    /// Whether the body takes an element's components side by side, as Rust lays them out, and
    /// elements at any step. It is so for every record.
    pub interleaved: bool,
    /// The type of the scalars that the CPU code computes with. For a record, that of its first
    /// float, or else of its first field.
    pub dtype: DType,
    /// The layout of a struct or enum, which takes the place of one scalar.
    pub record: Option<&'static Record>,
    /// Whether each element is a real and an imaginary scalar.
    pub complex: bool,
    /// The core dimensions, outermost first, as indices into [`Kernel::dims`](super::Kernel::dims).
    pub core: &'static [usize],
    /// The lengths of the trailing axes of `[T; N]`, which follow the core axes.
    pub fixed: &'static [usize],
    /// Whether it may be absent.
    pub optional: bool,
    /// Whether the caller's array may be `f16` or `bf16`. The runtime converts it, unless it is `in_place`.
    pub narrow: bool,
    /// Whether the CPU code heeds [`OperandView::adds`](super::OperandView::adds).
    pub can_add: bool,
    /// For a gradient, the operand whose shape it is summed to. For a tangent, which is an input,
    /// the operand whose shape it broadcasts to.
    pub gradient_of: Option<usize>,
}

impl Operand {
    /// One real element for each position of the broadcast shape.
    pub const fn new(name: &'static str, role: Role, dtype: DType) -> Self {
        Self {
            name,
            role,
            addressing: Addressing::PerElement,
            in_place: false,
            interleaved: false,
            dtype,
            record: None,
            complex: false,
            core: &[],
            fixed: &[],
            optional: false,
            narrow: false,
            can_add: false,
            gradient_of: None,
        }
    }

    /// What its strides count, unless it is stored narrow: its scalars, or a record's bytes.
    #[inline]
    pub fn unit(&self) -> DType {
        self.record.map_or(self.dtype, |_| DType::U8)
    }

    /// Whether the CPU code can add to `f64`s in place of its `f32`s, as it can for the gradient by a row.
    pub fn may_add_in_f64(&self) -> bool {
        self.role == Role::Shared(Some(Reducer::Add))
            && self.addressing == Addressing::PerRow
            && self.record.is_none()
            && self.dtype == DType::F32
    }

    /// The number of coordinates of an [`Addressing::Index`].
    pub fn index_rank(&self) -> usize {
        self.fixed.first().copied().unwrap_or(1)
    }

    /// The number of an array's last axes that lie inside one element or row, and so do not broadcast.
    pub fn inner_rank(&self) -> usize {
        match self.addressing {
            Addressing::PerElement => self.fixed.len(),
            Addressing::PerRow | Addressing::Whole => self.core.len() + self.fixed.len(),
            Addressing::Index => 0,
        }
    }
}

/// The layout of a `repr(C)` struct or a fieldless enum, flattened to scalars.
#[derive(Debug, PartialEq, Eq)]
pub struct Record {
    /// The type's name, for errors.
    pub name: &'static str,
    /// In bytes, padding included.
    pub size: usize,
    /// In bytes.
    pub align: usize,
    /// Every scalar, by rising offset.
    pub fields: &'static [RecordField],
}

/// One scalar of a [`Record`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordField {
    /// In bytes, from the start of the record.
    pub offset: usize,
    /// For an enum, the type of its discriminant.
    pub dtype: DType,
    /// Its bits in a gradient that is zero: 0, or the discriminant of an enum's first variant.
    pub zero: u64,
}
