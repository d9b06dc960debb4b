//! Loads and stores.
//!
//! # Safety
//!
//! Every function has the same contract. The selected lanes (the first `count`, or those of the mask) must
//! lie in memory that is valid for the access and aligned to the element. No other lane's memory is
//! touched, and such a lane loads as zero. Offsets count elements and wrap; where a scatter's
//! collide, the highest lane wins. Narrow integers load extended and store truncated.

/// Writes the memory functions of one width. A register moves bit patterns, so several types share its functions.
macro_rules! memory {
    ($level:ident $indices:tt) => {
        memory!($level $indices f32 F32 U32, load u32, store u32);
        memory!($level $indices f64 F64 U64, load u64, store u64);
        memory!($level $indices i8 I32 U32, load i8, store u8);
        memory!($level $indices i16 I32 U32, load i16, store u16);
        memory!($level $indices i32 I32 U32, load u32, store u32);
        memory!($level $indices i64 I64 U64, load u64, store u64);
        memory!($level $indices u8 U32 U32, load u8, store u8);
        memory!($level $indices u16 U32 U32, load u16, store u16);
        memory!($level $indices u32 U32 U32, load u32, store u32);
        memory!($level $indices u64 U64 U64, load u64, store u64);
    };
    ($level:ident [$($i:tt)*] $s:ident $type:ident $bits:ident, load $load:ident, store $store:ident) => {
        pastey::paste! { inlined! { $level
            pub unsafe fn [<load_ $s>](from: *const $s, count: usize) -> $type {
                if count < LANES {
                    crate::simd::rarely();
                    // SAFETY: the caller vouches for the first `count` lanes.
                    return unsafe { [<load_masked_ $s>](from, first_lanes(count)) };
                }
                // SAFETY: the caller vouches for every lane.
                let bits = unsafe { $bits($(register::[<load_ $load>](from.add(register::first_lane($i)).cast())),*) };
                bitcast!(bits, $bits => $type)
            }

            pub unsafe fn [<store_ $s>](to: *mut $s, count: usize, value: $type) {
                if count < LANES {
                    crate::simd::rarely();
                    // SAFETY: the caller vouches for the first `count` lanes.
                    return unsafe { [<store_masked_ $s>](to, first_lanes(count), value) };
                }
                let bits = bitcast!(value, $type => $bits);
                // SAFETY: the caller vouches for every lane.
                unsafe { $(register::[<store_ $store>](to.add(register::first_lane($i)).cast(), bits.$i);)* }
            }

            pub unsafe fn [<load_masked_ $s>](from: *const $s, mask: M32) -> $type {
                // SAFETY: the caller vouches for the selected lanes.
                let bits = unsafe { $bits($(register::[<load_masked_ $load>](from.wrapping_add(register::first_lane($i)).cast(), mask.$i)),*) };
                bitcast!(bits, $bits => $type)
            }

            pub unsafe fn [<store_masked_ $s>](to: *mut $s, mask: M32, value: $type) {
                let bits = bitcast!(value, $type => $bits);
                // SAFETY: the caller vouches for the selected lanes.
                unsafe { $(register::[<store_masked_ $store>](to.wrapping_add(register::first_lane($i)).cast(), mask.$i, bits.$i);)* }
            }

            pub unsafe fn [<gather_ $s>](from: *const $s, offsets: U64, mask: M32) -> $type {
                // SAFETY: the caller vouches for the selected lanes.
                let bits = unsafe { $bits($(register::[<gather_ $load>](from.cast(), offsets.$i, mask.$i)),*) };
                bitcast!(bits, $bits => $type)
            }

            pub unsafe fn [<scatter_ $s>](to: *mut $s, offsets: U64, mask: M32, value: $type) {
                let bits = bitcast!(value, $type => $bits);
                // SAFETY: the caller vouches for the selected lanes.
                unsafe { $(register::[<scatter_ $store>](to.cast(), offsets.$i, mask.$i, bits.$i);)* }
            }
        }}
    };
}

/// Writes a register's masked accesses as loops, out of line, where the level has no instruction for them.
/// Each entry is the type in memory, that of a lane, and that of the vector.
macro_rules! access_by_lane {
    ($level:ident $kind:ident: $($s:ident $lane:ident $type:ty),*) => {
        pastey::paste! { $(access_by_lane!(@$kind $level [<$kind _ $s>] $s $lane $type);)* }
    };
    (@load_masked $level:ident $name:ident $s:ident $lane:ident $type:ty) => {
        access_by_lane!(@read $level $name $s $lane $type, (), |lane| lane);
    };
    (@store_masked $level:ident $name:ident $s:ident $lane:ident $type:ty) => {
        access_by_lane!(@write $level $name $s $lane $type, (), |lane| lane);
    };
    (@gather $level:ident $name:ident $s:ident $lane:ident $type:ty) => {
        access_by_lane!(@read $level $name $s $lane $type, (offsets), |lane| offsets[lane] as usize);
    };
    (@scatter $level:ident $name:ident $s:ident $lane:ident $type:ty) => {
        access_by_lane!(@write $level $name $s $lane $type, (offsets), |lane| offsets[lane] as usize);
    };
    (@read $level:ident $name:ident $s:ident $lane:ident $type:ty, ($($offsets:ident)?), |$j:ident| $offset:expr) => {
        crate::__fused_kernel_target! { $level
            #[inline]
            pub(super) unsafe fn $name(from: *const $s, $($offsets: Pair<U64>,)? mask: M32) -> $type {
                // The volatile read forces a copy. Otherwise the out-of-line call would write straight into the
                // caller's variable, which would then live in memory on the caller's fast paths too.
                // SAFETY: the caller vouches for the selected lanes.
                unsafe { std::ptr::read_volatile(&pastey::paste!([<$name _by_lane>])(from, $($offsets,)? mask)) }
            }
        }
        pastey::paste! { crate::__fused_kernel_target! { $level
            #[inline(never)]
            unsafe fn [<$name _by_lane>](from: *const $s, $($offsets: Pair<U64>,)? mask: M32) -> $type {
                $(let $offsets = bitcast!($offsets, Pair<U64> => [u64; LANES]);)?
                let (selected, mut lanes) = (bits_m32(mask), [0; LANES]);
                for $j in (0..LANES).filter(|lane| selected >> lane & 1 != 0) {
                    // SAFETY: the caller vouches for the selected lanes.
                    lanes[$j] = unsafe { from.wrapping_add($offset).read() } as $lane;
                }
                bitcast!(lanes, [$lane; LANES] => $type)
            }
        }}
    };
    (@write $level:ident $name:ident $s:ident $lane:ident $type:ty, ($($offsets:ident)?), |$j:ident| $offset:expr) => {
        crate::__fused_kernel_target! { $level
            #[inline(never)]
            pub(super) unsafe fn $name(to: *mut $s, $($offsets: Pair<U64>,)? mask: M32, value: $type) {
                $(let $offsets = bitcast!($offsets, Pair<U64> => [u64; LANES]);)?
                let (selected, lanes) = (bits_m32(mask), bitcast!(value, $type => [$lane; LANES]));
                for $j in (0..LANES).filter(|lane| selected >> lane & 1 != 0) {
                    // SAFETY: the caller vouches for the selected lanes.
                    unsafe { to.wrapping_add($offset).write(lanes[$j] as $s) };
                }
            }
        }
    };
}

/// Writes unsafe functions whose whole body is one access, under this module's contract.
#[cfg(target_arch = "x86_64")]
macro_rules! accesses {
    ($level:ident $(fn $name:ident $parameters:tt $(-> $result:ty)? { $($body:tt)* })*) => { inlined! { $level $(
        pub(super) unsafe fn $name $parameters $(-> $result)? {
            // SAFETY: the caller vouches for the selected lanes, and no others are touched.
            unsafe { $($body)* }
        }
    )*}};
}
