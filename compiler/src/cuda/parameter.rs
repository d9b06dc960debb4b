//! The C++ declarations and the size of an entry point's parameter, from its definition in `layout.rs`.

/// The text of `layout.rs`, from which the runtime derives its side of the interface.
pub const CUDA_LAYOUT: &str = include_str!("layout.rs");

/// The size within which a parameter is kept, if it has room for the axes of contiguous arrays.
const SMALL_BYTES: usize = 512;
/// The axes that a parameter has room for: at most, and where it cannot be small.
const MAX_AXES: usize = 6;
const USUAL_AXES: usize = 4;
/// The fewest sets of strides that serve a contiguous gradient: for whole arrays, a broadcast row, its sums, and scalars.
const MIN_SETS: usize = 4;

/// The lengths of the lists in one `Call`, and which of its optional fields it has.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extents {
    pub(super) arrays: usize,
    pub(super) sets: usize,
    pub(super) axes: usize,
    pub(super) dims: usize,
    pub(super) constants: usize,
    pub(super) words: usize,
    pub(super) can_fail: bool,
    pub(super) is_seeded: bool,
    pub(super) has_rows: bool,
}

/// A field of one of the layout's structs.
pub(super) struct Field {
    name: &'static str,
    ty: &'static str,
    /// The extent that is its length, if it is a list.
    len: Option<&'static str>,
    /// The extent without which it is left out.
    condition: Option<&'static str>,
}

impl Extents {
    /// Chooses the sets and the axes, of which contiguous arrays need so many, so that the parameter is small if it can be.
    pub(super) fn with_room(self, needed_axes: usize) -> Self {
        let with = |sets, axes| Self { sets, axes, ..self };
        let own = (needed_axes..=MAX_AXES).map(|axes| with(self.arrays, axes));
        let shared = (MIN_SETS..self.arrays).map(|sets| with(sets, needed_axes));
        (shared.chain(own))
            .rfind(|extents| extents.bytes() <= SMALL_BYTES)
            .unwrap_or(with(self.arrays, USUAL_AXES))
    }

    /// The arrays and the coordinates.
    pub(super) fn columns(self) -> usize {
        self.arrays + Coordinate::Coordinates as usize
    }

    /// Each name that `layout.rs` uses, and its value.
    pub(super) fn named(self) -> [(&'static str, usize); 11] {
        let coordinates = Coordinate::Coordinates as usize;
        [
            ("n_arrays", self.arrays),
            ("n_columns", self.columns()),
            ("n_sets", self.sets),
            ("n_strides", self.sets + coordinates),
            ("n_axes", self.axes),
            ("n_dims", self.dims),
            ("n_constants", self.constants),
            ("n_words", self.words),
            ("can_fail", self.can_fail.into()),
            ("is_seeded", self.is_seeded.into()),
            ("has_rows", self.has_rows.into()),
        ]
    }

    /// The size of the `Call`.
    pub(super) fn bytes(self) -> usize {
        self.size_of("Call").next_multiple_of(8)
    }

    /// The size of one of the layout's types, less any padding at its end.
    fn size_of(self, ty: &str) -> usize {
        let size = |field: &Field| self.size_of(field.ty) * self.count(field);
        match STRUCTS.iter().find(|(name, _)| *name == ty) {
            Some((_, fields)) => fields.iter().map(size).sum(),
            None => ty[1..].parse::<usize>().expect("it is an integer type") / 8,
        }
    }

    /// How many values the field has.
    fn count(self, field: &Field) -> usize {
        let value = |name| {
            let found = self.named().into_iter().find(|(known, _)| *known == name);
            found.expect("the layout uses only these names").1
        };
        field.len.or(field.condition).map_or(1, value)
    }

    /// The field in C++. One without values is a constant, since C++ has no empty arrays.
    pub(super) fn declare(self, field: &Field) -> String {
        let Field { name, ty, .. } = field;
        match (self.count(field), field.len) {
            (0, Some(_)) => format!("static constexpr const {ty}* {name} = nullptr;"),
            (0, None) => format!("static constexpr {ty} {name} = 0;"),
            (len, Some(_)) => format!("{ty} {name}[{len}];"),
            (_, None) => format!("{ty} {name};"),
        }
    }
}

macro_rules! layout {
    (@name) => { None };
    (@name $name:ident) => { Some(stringify!($name)) };
    (
        $(enum $enum:ident { $($variant:ident $(= $value:literal)?,)* })*
        ;
        $(struct $name:ident { $($field:ident: $ty:ident $([$len:ident])? $(if $condition:ident)?,)* })*
    ) => {
        $(
            #[allow(clippy::enum_variant_names, reason = "in C++ they have no scope")]
            #[allow(dead_code, reason = "most variants are only for the CUDA source and the runtime")]
            pub(super) enum $enum { $($variant $(= $value)?,)* }
        )*

        /// The enums in C++.
        pub(super) const ENUMS: &str = concat!(
            $("enum ", stringify!($enum), " : u32 {", $(" ", stringify!($variant $(= $value)?), ",",)* " };\n",)*
        );

        /// The name and the fields of each struct. `Call` is the last.
        pub(super) const STRUCTS: &[(&str, &[Field])] = &[$((stringify!($name), &[$(Field {
            name: stringify!($field),
            ty: stringify!($ty),
            len: layout!(@name $($len)?),
            condition: layout!(@name $($condition)?),
        }),*])),*];
    };
}
include!("layout.rs");
