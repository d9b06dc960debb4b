//! The C++ declarations and the size of an entry point's parameter, from its definition in `layout.rs`.

use std::fmt;

/// The text of `layout.rs`, from which the runtime derives its side of the interface.
pub const CUDA_LAYOUT: &str = include_str!("layout.rs");

/// The lengths of the lists in one `Call`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extents {
    pub(super) n_operands: usize,
    pub(super) n_columns: usize,
    pub(super) n_dims: usize,
    pub(super) n_constants: usize,
    pub(super) n_inner_strides: usize,
    pub(super) n_inner_axes: usize,
}

impl Extents {
    /// It has room for no inner axes yet. C++ has no empty arrays, so the other lists have at least one item.
    pub(super) fn new(
        operands: usize,
        dims: usize,
        constants: usize,
        inner_strides: usize,
    ) -> Self {
        Self {
            n_operands: operands,
            n_columns: operands + Coordinate::Coordinates as usize,
            n_dims: dims.max(1),
            n_constants: constants.max(1),
            n_inner_strides: inner_strides.max(1),
            n_inner_axes: 0,
        }
    }
}

/// As the enumerators of a C++ `enum`.
impl fmt::Display for Extents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            n_operands,
            n_columns,
            n_dims,
            n_constants,
            n_inner_strides,
            n_inner_axes,
        } = self;
        write!(
            f,
            "n_operands = {n_operands}, n_columns = {n_columns}, n_dims = {n_dims}, n_constants = {n_constants}, \
             n_inner_strides = {n_inner_strides}, n_inner_axes = {n_inner_axes}"
        )
    }
}

macro_rules! layout {
    (
        $(enum $enum:ident { $($variant:ident $(= $value:literal)?,)* })*
        ;
        $(struct $name:ident { $($field:ident: $ty:ident $([$len:ident])?,)* })*
    ) => {
        $(
            #[allow(dead_code, reason = "most variants are only for the CUDA source and the runtime")]
            enum $enum { $($variant $(= $value)?,)* }
        )*

        /// The enums, and `Parameter<E>` with the structs in it. `E` has the [`Extents`].
        pub(super) const DECLARATIONS: &str = concat!(
            $("enum ", stringify!($enum), " : u32 {", $(" ", stringify!($variant $(= $value)?), ",",)* " };\n",)*
            "\ntemplate <class E> struct Parameter {\n",
            $(
                "  struct ", stringify!($name), " {\n",
                $("    ", stringify!($ty $field), $("[E::", stringify!($len), "]",)? ";\n",)*
                "  };\n",
            )*
            "};\n",
        );

        impl Extents {
            /// The size in bytes of one of the layout's types.
            pub(super) fn size_of(&self, ty: &str) -> usize {
                match ty {
                    $(stringify!($name) => [$(self.size_of(stringify!($ty)) $(* self.$len)?),*].iter().sum(),)*
                    "u32" | "i32" => 4,
                    _ => 8,
                }
            }
        }
    };
}
include!("layout.rs");
