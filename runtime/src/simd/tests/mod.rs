//! One test body for every level and width, against `scalar`.

#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each test checks the level first, and passes pointers into its own buffers"
)]

mod definitions;
mod values;

use super::Level;
use values::{Bits, Kind, cases, same};

/// A vector as the bits of its lanes.
trait Lanes: Sized {
    type Scalar: Bits;
    unsafe fn from_lanes(lanes: &[u64]) -> Self;
    unsafe fn lanes(self) -> Vec<u64>;
}

struct Operation {
    name: &'static str,
    arguments: &'static [Kind],
    result: Kind,
    vector: unsafe fn(&[Vec<u64>]) -> Vec<u64>,
    scalar: fn(&[u64]) -> u64,
}

impl Operation {
    unsafe fn check(&self, lanes: usize) {
        let cases = cases(self.name, self.arguments);
        for start in (0..cases.len()).step_by(lanes) {
            let case = |lane: usize| &cases[(start + lane) % cases.len()];
            let column = |argument| (0..lanes).map(|lane| case(lane)[argument]).collect();
            let arguments: Vec<_> = (0..self.arguments.len()).map(column).collect();
            let results = unsafe { (self.vector)(&arguments) };
            for (lane, &actual) in results.iter().enumerate() {
                let (name, case) = (self.name, case(lane));
                let expected = (self.scalar)(case);
                assert!(
                    values::unspecified(name, case) || same(name, self.result, actual, expected),
                    "{name}({case:x?}) is {actual:x} in lane {lane}, not {expected:x}"
                );
            }
        }
    }
}

fn machine_has(level: Level) -> bool {
    let has = Level::available().contains(&level);
    if !has {
        eprintln!("skipped: {} is not available", level.name());
    }
    has
}

macro_rules! check_operations {
    ($context:tt $form:ident $parameters:tt -> $result:ident: $($name:ident)*) => {
        $(check_operations!(@one $parameters $result $name);)*
    };
    (@one ($($argument:ident: $type:ident),*) $result:ident $name:ident) => {
        let operation = Operation {
            name: stringify!($name),
            arguments: &[$(<$type as Lanes>::Scalar::KIND),*],
            result: <$result as Lanes>::Scalar::KIND,
            vector: |arguments| {
                let [$($argument),*] = arguments else { unreachable!() };
                unsafe { $name($($type::from_lanes($argument)),*).lanes() }
            },
            scalar: |arguments| {
                let &[$($argument),*] = arguments else { unreachable!() };
                crate::simd::scalar::$name($(<$type as Lanes>::Scalar::with_bits($argument)),*).bits()
            },
        };
        unsafe { operation.check(LANES) };
    };
}

macro_rules! number_tests {
    ($level:ident: $($t:ident $type:ident),*) => {$(pastey::paste! {
        impl Lanes for $type {
            type Scalar = $t;
            unsafe fn from_lanes(lanes: &[u64]) -> Self {
                unsafe { [<from_array_ $t>](std::array::from_fn(|lane| $t::with_bits(lanes[lane]))) }
            }
            unsafe fn lanes(self) -> Vec<u64> {
                unsafe { [<to_array_ $t>](self) }.iter().map(|lane| lane.bits()).collect()
            }
        }

        #[test]
        fn [<folds_of_ $t _halve_64_lanes>]() {
            type Fold = (unsafe fn([$type; 64 / LANES]) -> $t, fn($t, $t) -> $t);
            let folds: [Fold; 4] = [
                ([<fold_add_ $t>], scalar::[<add_ $t>]),
                ([<fold_mul_ $t>], scalar::[<mul_ $t>]),
                ([<fold_min_ $t>], scalar::[<min_ $t>]),
                ([<fold_max_ $t>], scalar::[<max_ $t>]),
            ];
            if !machine_has(Level::$level) {
                return;
            }
            for lanes in values::rows_of_64($t::KIND) {
                for (vector, combine) in folds {
                    let actual = unsafe { vector(std::array::from_fn(|part| $type::from_lanes(&lanes[part * LANES..]))) };
                    let expected = values::halve(&lanes, &|a, b| combine($t::with_bits(a), $t::with_bits(b)).bits());
                    assert!(same("fold", $t::KIND, actual.bits(), expected), "{lanes:x?}");
                }
            }
        }

        #[test]
        fn [<lookups_of_ $t _take_any_index>]() {
            fn check<const N: usize>() {
                let table: [$t; N] = std::array::from_fn(|entry| (3 * entry + 1) as $t);
                let indices: Vec<u64> = (0..N as u64 + 2).chain([1 << 31, u32::MAX.into(), 1 << 20]).collect();
                for start in 0..indices.len() {
                    let index: Vec<u64> = (0..LANES).map(|lane| indices[(start + 5 * lane) % indices.len()]).collect();
                    let found = unsafe { [<lookup_ $t>](&table, U32::from_lanes(&index)).lanes() };
                    for (&index, found) in index.iter().zip(found).filter(|(index, _)| **index < N as u64) {
                        assert_eq!(found, table[index as usize].bits(), "entry {index} of {N}");
                    }
                }
            }
            if machine_has(Level::$level) {
                for check in [check::<0>, check::<3>, check::<8>, check::<13>, check::<17>, check::<32>, check::<50>, check::<65>] {
                    check();
                }
                assert_eq!(unsafe { [<splat_ $t>](7 as $t).lanes() }, [(7 as $t).bits(); LANES]);
            }
        }
    })*};
}

macro_rules! check_shifts {
    ($($t:ident $type:ident),*) => {$(pastey::paste! {
        for count in 0..$t::BITS {
            for a in [1, !0, $t::MAX, $t::MIN, 0x9e37_79b9_7f4a_7c15_u64 as $t] {
                let (left, right) = unsafe { ([<shl_by_ $t>]([<splat_ $t>](a), count).lanes(), [<shr_by_ $t>]([<splat_ $t>](a), count).lanes()) };
                assert_eq!((left, right), (vec![(a << count).bits(); LANES], vec![(a >> count).bits(); LANES]));
            }
        }
    })*};
}

macro_rules! memory_tests {
    ($level:ident: $($s:ident $t:ident $type:ident),*) => {$(pastey::paste! {
        #[test]
        fn [<memory_of_ $s _is_touched_only_where_selected>]() {
            if !machine_has(Level::$level) {
                return;
            }
            // Negative where the type allows, and too wide for the narrow types.
            let lanes: [$t; LANES] = std::array::from_fn(|lane| (-77_003 * (lane as i64 + 1)) as $t);
            let (value, zero) = (unsafe { [<from_array_ $t>](lanes) }, 0 as $t);
            let mut page = values::GuardedPage::new();
            for count in 1..=LANES + 1 {
                let memory = page.end::<$s>(count.min(LANES));
                unsafe { [<store_ $s>](memory.as_mut_ptr(), count, value) };
                assert!(memory.iter().zip(lanes).all(|(&stored, lane)| stored == lane as $s));
                let loaded = unsafe { [<to_array_ $t>]([<load_ $s>](memory.as_ptr(), count)) };
                assert_eq!(loaded, std::array::from_fn(|lane| memory.get(lane).map_or(zero, |&stored| stored as $t)));
            }
            for selected in values::masks(LANES) {
                let mask = unsafe { M32::from_lanes(&selected) };
                let stored = |lane: usize| if selected[lane] == 1 { lanes[lane] as $s } else { 0 as $s };
                let loaded: [$t; LANES] = std::array::from_fn(|lane| stored(lane) as $t);

                let memory = page.end::<$s>(selected.iter().rposition(|&on| on == 1).map_or(0, |last| last + 1));
                unsafe { [<store_masked_ $s>](memory.as_mut_ptr(), mask, value) };
                assert!(memory.iter().enumerate().all(|(lane, &found)| found == stored(lane)));
                memory.iter_mut().zip(lanes).for_each(|(element, lane)| *element = lane as $s);
                assert_eq!(unsafe { [<to_array_ $t>]([<load_masked_ $s>](memory.as_ptr(), mask)) }, loaded);

                // Backwards from the last element; an idle lane's offset points into the guard.
                let offsets = std::array::from_fn(|lane| if selected[lane] == 1 { (lane as u64).wrapping_neg() } else { 1 });
                let (offsets, memory) = (unsafe { from_array_u64(offsets) }, page.end::<$s>(LANES));
                let last = memory.as_mut_ptr().wrapping_add(LANES - 1);
                unsafe { [<scatter_ $s>](last, offsets, mask, value) };
                assert_eq!(unsafe { [<to_array_ $t>]([<gather_ $s>](last, offsets, mask)) }, loaded);
                assert!(memory.iter().rev().enumerate().all(|(lane, &found)| found == stored(lane)));
            }
            let mut collided = 0 as $s;
            unsafe { [<scatter_ $s>](&raw mut collided, splat_u64(0), splat_m32(true), value) };
            assert_eq!(collided, lanes[LANES - 1] as $s);
        }
    })*};
}

macro_rules! tests_of {
    ($name:ident $level:ident $module:ident $width:ident) => {
        #[allow(unused_unsafe, reason = "the baseline's functions are safe to call")]
        mod $name {
            use super::*;
            use crate::simd::$module::$width::*;

            impl Lanes for M32 {
                type Scalar = bool;
                unsafe fn from_lanes(lanes: &[u64]) -> Self {
                    unsafe { eq_u32(U32::from_lanes(lanes), splat_u32(1)) }
                }
                unsafe fn lanes(self) -> Vec<u64> {
                    let (bits, any) = unsafe { (bits_m32(self), any_m32(self)) };
                    assert_eq!((any, bits >> (LANES - 1) >> 1), (bits != 0, 0));
                    (0..LANES).map(|lane| bits >> lane & 1).collect()
                }
            }

            impl Lanes for M64 {
                type Scalar = bool;
                unsafe fn from_lanes(lanes: &[u64]) -> Self {
                    unsafe { eq_u64(U64::from_lanes(lanes), splat_u64(1)) }
                }
                unsafe fn lanes(self) -> Vec<u64> {
                    let (bits, any) = unsafe { (bits_m64(self), any_m64(self)) };
                    assert_eq!(any, bits != 0);
                    (0..LANES).map(|lane| bits >> lane & 1).collect()
                }
            }

            #[test]
            fn operations_give_the_bits_of_scalar() {
                if machine_has(Level::$level) {
                    operations!(check_operations ());
                    check_shifts!(i32 I32, u32 U32, i64 I64, u64 U64);
                }
            }

            #[test]
            fn lanes_are_numbered_in_order() {
                if !machine_has(Level::$level) {
                    return;
                }
                for count in (0..=LANES + 1).chain([256, usize::MAX]) {
                    let expected: Vec<_> = (0..LANES).map(|lane| u64::from(lane < count)).collect();
                    assert_eq!(unsafe { first_lanes(count).lanes() }, expected);
                }
                for selected in values::masks(LANES) {
                    assert_eq!(unsafe { M32::from_lanes(&selected).lanes() }, selected);
                    assert_eq!(unsafe { M64::from_lanes(&selected).lanes() }, selected);
                    let (values, mask) = unsafe { (U64::from_lanes(&selected), M64::from_lanes(&selected)) };
                    let agree = selected[0] == 1 || !selected.contains(&1);
                    assert_eq!(unsafe { shared_u64(values, mask) }, agree.then_some(selected[0]));
                }
                for on in [false, true] {
                    assert_eq!(unsafe { splat_m32(on).lanes() }, [u64::from(on); LANES]);
                    assert_eq!(unsafe { splat_m64(on).lanes() }, [u64::from(on); LANES]);
                }
                let expected: Vec<_> = (u64::from(u32::MAX) - 1..).take(LANES).collect();
                assert_eq!(unsafe { iota_u64(expected[0]).lanes() }, expected);
            }

            number_tests!($level: f32 F32, f64 F64, i32 I32, u32 U32, i64 I64, u64 U64);
            memory_tests!($level: f32 f32 F32, f64 f64 F64, i8 i32 I32, i16 i32 I32, i32 i32 I32, i64 i64 I64,
                u8 u32 U32, u16 u32 U32, u32 u32 U32, u64 u64 U64);
        }
    };
}

// One macro writes every width, so one of each, spread over the levels, covers it.
tests_of!(baseline_x1 Baseline baseline x1);
#[cfg(target_arch = "aarch64")]
tests_of!(baseline_x4 Baseline baseline x4);
#[cfg(target_arch = "x86_64")]
tests_of!(avx2_x2 Avx2 avx2 x2);
#[cfg(target_arch = "x86_64")]
tests_of!(avx512_x4 Avx512 avx512 x4);

#[test]
fn per_level_is_indexed_by_level() {
    const FIRST_BYTES: [unsafe fn(&[u8; 64]) -> usize; 3] = super::per_level!([x4, x2, x1] fn(bytes: &[u8; 64]) -> usize {
        to_array_u32(load_u8(bytes.as_ptr(), 64)).iter().sum::<u32>() as usize
    });
    for &level in Level::available() {
        let lanes = unsafe { FIRST_BYTES[level as usize](&[1; 64]) };
        assert_eq!(lanes, [4, 16, 64][level as usize]);
    }
}
