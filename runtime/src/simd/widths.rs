//! Lifts a level's module `register` to several registers, whose independent work hides latency.

/// Writes a module such as `x2`; `$indices` numbers its registers.
macro_rules! width {
    ($level:ident $name:ident $count:literal $indices:tt) => {
        pub mod $name {
            use super::register;
            pub use super::scalar;
            use crate::abi::DType;
            use crate::simd::Pair;
            use crate::simd::strided::shuffle_table;
            use crate::support::{Tree, read_offsets, read_strided, write_strided};

            pub const LANES: usize = register::LANES * $count;
            pub const REGISTER_LANES: usize = register::LANES;

            vector!(($level $indices) whole f32 F32 register::F32);
            vector!(($level $indices) whole i32 I32 register::I32);
            vector!(($level $indices) whole u32 U32 register::U32);
            vector!(($level $indices) halves f64 F64 Pair<register::F64>);
            vector!(($level $indices) halves i64 I64 Pair<register::I64>);
            vector!(($level $indices) halves u64 U64 Pair<register::U64>);
            masks!($level $indices);
            shifts!(($level $indices) whole I32: shl_by_i32 shr_by_i32);
            shifts!(($level $indices) whole U32: shl_by_u32 shr_by_u32);
            shifts!(($level $indices) halves I64: shl_by_i64 shr_by_i64);
            shifts!(($level $indices) halves U64: shl_by_u64 shr_by_u64);
            trees!($level F32: add_f32 mul_f32);
            trees!($level F64: add_f64 mul_f64);
            operations!(lift ($level $indices));
            memory!($level $indices);
            strided!($level);
            fields!($level $indices);
        }
    };
}

/// Expands to `$tokens` and ignores `$index`, so that a repetition over the indices can repeat them.
macro_rules! for_index {
    ($index:tt $($tokens:tt)*) => { $($tokens)* };
}

/// Calls `register::$function` on register `$i` of each vector, followed by the scalars.
macro_rules! on_register {
    (whole $i:tt $function:ident ($($vector:ident),*; $($scalar:expr)?)) => {
        register::$function($($vector.$i,)* $($scalar)?)
    };
    (halves $i:tt $function:ident ($($vector:ident),*; $($scalar:expr)?)) => {
        Pair(
            register::$function($($vector.$i.0,)* $($scalar)?),
            register::$function($($vector.$i.1,)* $($scalar)?),
        )
    };
}

/// Builds a vector by calling `register::$function` for each of its registers.
macro_rules! on_registers {
    ([$($i:tt)*] $form:ident $result:ident $function:ident $arguments:tt) => {
        $result($(on_register!($form $i $function $arguments)),*)
    };
}

/// Writes the vector form of each operation that `operations!` lists.
macro_rules! lift {
    (@one ($level:ident $indices:tt) $form:ident ($($vector:ident: $type:ident),*) $result:ident $name:ident) => {
        crate::__fused_kernel_target! { $level
            #[inline]
            pub fn $name($($vector: $type),*) -> $result {
                on_registers!($indices $form $result $name ($($vector),*;))
            }
        }
    };
    ($context:tt $form:ident $parameters:tt -> $result:ident: $($name:ident)*) => {
        $(lift!(@one $context $form $parameters $result $name);)*
    };
}

/// Writes shifts of every lane by one scalar count.
macro_rules! shifts {
    (($level:ident $indices:tt) $form:ident $type:ident: $($name:ident)*) => {
        inlined! { $level $(
            pub fn $name(a: $type, count: u32) -> $type {
                on_registers!($indices $form $type $name (a; count))
            }
        )*}
    };
}

/// Writes the vector type of `$t`, with its conversions, look-up and folds.
macro_rules! vector {
    (($level:ident [$($i:tt)*]) $form:ident $t:ident $type:ident $part:ty) => {
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct $type($(for_index!($i $part)),*);

        pastey::paste! { inlined! { $level
            pub fn [<splat_ $t>](a: $t) -> $type {
                let part = on_register!($form 0 [<splat_ $t>] (; a));
                $type($(for_index!($i part)),*)
            }
            pub fn [<to_array_ $t>](a: $type) -> [$t; LANES] { bitcast!(a, $type => [$t; LANES]) }
            pub fn [<from_array_ $t>](a: [$t; LANES]) -> $type { bitcast!(a, [$t; LANES] => $type) }
            pub fn [<lookup_ $t>]<const N: usize>(table: &[$t; N], index: U32) -> $type {
                $type($(register::[<lookup_ $t>](table, index.$i)),*)
            }
        }}
        pastey::paste! {
            folds!($level $t $type: [<fold_add_ $t>] [<fold_mul_ $t>] [<fold_min_ $t>] [<fold_max_ $t>]);
        }
    };
}

/// Writes horizontal reductions of 64 lanes: lane j is combined with j + 32, then with j + 16, and so on.
/// The order is the same for every level and width, and so are the bits.
macro_rules! folds {
    ($level:ident $t:ident $type:ident: $($name:ident)*) => {
        inlined! { $level $(
            pub fn $name(parts: [$type; 64 / LANES]) -> $t {
                register::$name(bitcast!(parts, [$type; 64 / LANES] => [register::$type; 64 * size_of::<$t>() / size_of::<register::$type>()]))
            }
        )*}
    };
}

/// Writes a `Tree`'s methods for each operation as plain functions, so that kernels share one copy of the long ones.
macro_rules! trees {
    ($level:ident $type:ident: $($combine:ident)*) => { pastey::paste! { inlined! { $level $(
        pub fn [<push_ $combine>](tree: &mut Tree<$type>, term: $type) {
            if let Some(full) = tree.push(term, |a, b| $combine(a, b)) {
                [<carry_ $combine>](full);
            }
        }

        #[cold]
        fn [<carry_ $combine>](tree: Tree<$type>) { tree.carry(|a, b| $combine(a, b)) }

        pub fn [<finish_ $combine>](tree: Tree<$type>, identity: $type) -> $type {
            tree.finish(identity, |a, b| $combine(a, b))
        }
    )*}}};
}

/// Writes the two mask types and their functions.
macro_rules! masks {
    ($level:ident [$($i:tt)*]) => {
        // The alignment keeps AVX-512's small masks from being packed into one integer for a call,
        // which leaves shifts behind after inlining.
        #[derive(Clone, Copy)]
        #[repr(C, align(32))]
        pub struct M32($(for_index!($i register::M32)),*);

        #[derive(Clone, Copy)]
        #[repr(C, align(32))]
        pub struct M64($(for_index!($i Pair<register::M64>)),*);

        inlined! { $level
            pub fn splat_m32(a: bool) -> M32 { on_registers!([$($i)*] whole M32 splat_m32 (; a)) }
            pub fn splat_m64(a: bool) -> M64 { on_registers!([$($i)*] halves M64 splat_m64 (; a)) }

            pub fn any_m32(a: M32) -> bool {
                let any = a.0;
                $(let any = register::or_m32(any, a.$i);)*
                register::any_m32(any)
            }

            pub fn any_m64(a: M64) -> bool {
                let any = a.0.0;
                $(let any = register::or_m64(any, register::or_m64(a.$i.0, a.$i.1));)*
                register::any_m64(any)
            }

            /// Lane j is bit j.
            pub fn bits_m32(a: M32) -> u64 {
                $((register::bits_m32(a.$i) << register::first_lane($i)))|*
            }

            pub fn bits_m64(a: M64) -> u64 { bits_m32(cast_m64_m32(a)) }

            /// Selects the first `count` lanes, or all of them.
            pub fn first_lanes(count: usize) -> M32 {
                let bits = if count < 64 { !(u64::MAX << count) } else { u64::MAX };
                M32($(register::from_bits_m32(bits >> register::first_lane($i))),*)
            }

            /// The first lane's value, if every lane that the mask selects has the same.
            pub fn shared_u64(a: U64, mask: M64) -> Option<u64> {
                let first = bitcast!(a.0.0, register::U64 => [u64; register::LANES / 2])[0];
                if any_m64(and_m64(ne_u64(a, splat_u64(first)), mask)) { None } else { Some(first) }
            }

            /// Lane j is `start + j`.
            pub fn iota_u64(start: u64) -> U64 {
                const STEPS: [u64; LANES] = {
                    let (mut steps, mut lane) = ([0; LANES], 0);
                    while lane < LANES {
                        steps[lane] = lane as u64;
                        lane += 1;
                    }
                    steps
                };
                add_u64(splat_u64(start), from_array_u64(STEPS))
            }

            /// Lane j is `start + j`.
            pub fn iota_i32(start: i32) -> I32 { add_i32(splat_i32(start), cast_u64_i32(iota_u64(0))) }
        }
    };
}
