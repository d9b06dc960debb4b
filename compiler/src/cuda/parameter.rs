//! The C++ declarations and the size of an entry point's parameter, from its definition in `layout.rs`.

/// The text of `layout.rs`, from which the runtime derives its side of the interface.
pub const CUDA_LAYOUT: &str = include_str!("layout.rs");

/// The names that `layout.rs` gives the lengths of its lists.
const EXTENT_NAMES: &str = "n_arrays n_columns n_dims n_constants n_words n_axes";

/// The lengths of the lists in one `Call`, in the order of [`EXTENT_NAMES`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extents([usize; 6]);

impl Extents {
    /// C++ has no empty arrays, so each list of words has at least one.
    pub(super) fn new(arrays: usize, words: [usize; 3], axes: usize) -> Self {
        let [dims, constants, words] = words.map(|len| len.max(1));
        let columns = arrays + Coordinate::Coordinates as usize;
        Self([arrays, columns, dims, constants, words, axes])
    }

    /// Each name, and its length.
    pub(super) fn named(self) -> impl Iterator<Item = (&'static str, usize)> {
        EXTENT_NAMES.split(' ').zip(self.0)
    }

    fn get(self, name: &str) -> usize {
        let found = self.named().find(|(known, _)| *known == name);
        found.expect("the layout uses only these names").1
    }
}

macro_rules! layout {
    (
        $(enum $enum:ident { $($variant:ident $(= $value:literal)?,)* })*
        ;
        $(struct $name:ident { $($field:ident: $ty:ident $([$len:ident])?,)* })*
    ) => {
        $(
            #[allow(clippy::enum_variant_names, reason = "in C++ they have no scope")]
            #[allow(dead_code, reason = "most variants are only for the CUDA source and the runtime")]
            pub(super) enum $enum { $($variant $(= $value)?,)* }
        )*

        /// The enums, and `Parameter<E>` with the structs in it. `E` has the [`Extents`].
        pub(super) const DECLARATIONS: &str = concat!(
            $("enum ", stringify!($enum), " : u32 {", $(" ", stringify!($variant $(= $value)?), ",",)* " };\n",)*
            "\ntemplate <class E> struct Parameter {\n",
            $(
                "  struct ", stringify!($name), " {\n    using Extents = E;\n    using Of = Parameter;\n",
                $("    ", stringify!($ty $field), $("[E::", stringify!($len), "]",)? ";\n",)*
                "  };\n",
            )*
            "};\n",
        );

        impl Extents {
            /// The size in bytes of one of the layout's types, less any padding at its end.
            pub(super) fn size_of(&self, ty: &str) -> usize {
                match ty {
                    $(stringify!($name) => [$(self.size_of(stringify!($ty)) $(* self.get(stringify!($len)))?),*].iter().sum(),)*
                    "u8" => 1,
                    "u16" => 2,
                    "u32" | "i32" => 4,
                    _ => 8,
                }
            }
        }
    };
}
include!("layout.rs");
