//! Accesses whose lanes are not adjacent in memory: at a stride, at 32-bit offsets, or interleaved.
//!
//! # Safety
//!
//! As in `memory.rs`, the first `count` lanes must lie in valid memory, and no other lane's is touched.
//! Strides and offsets count scalars.

/// Writes these functions for one width.
macro_rules! strided {
    ($level:ident) => {
        strided!($level f32 f32 F32, f64 f64 F64, i8 i32 I32, i16 i32 I32, i32 i32 I32, i64 i64 I64);
        strided!($level u8 u32 U32, u16 u32 U32, u32 u32 U32, u64 u64 U64);
        gathers!($level narrow: f32 F32 u32, i8 I32 i8, i16 I32 i16, i32 I32 u32, u8 U32 u8, u16 U32 u16, u32 U32 u32);
        gathers!($level wide: f64 F64, i64 I64, u64 U64);
        shuffles!($level);
        inlined! { $level
            /// The `f16` or `bf16` with these bits, as `stored` says.
            pub fn widen_half(stored: DType, bits: U32) -> F32 {
                match stored {
                    DType::F16 => f16_to_f32(bits),
                    _ => from_bits_f32(shl_by_u32(bits, 16)),
                }
            }

            /// `(a as i32).clamp(0, limit)`, for a limit that an `f32` holds exactly.
            pub fn cast_clamped_f32(a: F32, limit: f32) -> I32 {
                let clamped = select_lt_f32(select_gt_f32(a, splat_f32(0.0)), splat_f32(limit));
                let parts = bitcast!(clamped, F32 => [register::F32; LANES / REGISTER_LANES]);
                let mut whole = [register::splat_i32(0); LANES / REGISTER_LANES];
                for (whole, part) in whole.iter_mut().zip(parts) {
                    *whole = register::truncate_f32(part);
                }
                bitcast!(whole, [register::I32; LANES / REGISTER_LANES] => I32)
            }

            /// The bits of the nearest `f16` or `bf16`, as `stored` says.
            pub fn narrow_half(stored: DType, a: F32) -> U32 {
                if stored == DType::F16 {
                    return f32_to_f16(a);
                }
                let high = shr_by_u32(to_bits_f32(a), 16);
                let bias = add_u32(and_u32(high, splat_u32(1)), splat_u32(0x7fff));
                let rounded = shr_by_u32(add_u32(to_bits_f32(a), bias), 16);
                select_u32(eq_f32(a, a), rounded, or_u32(high, splat_u32(0x40)))
            }
        }
        crate::__fused_kernel_target! { $level
            /// Updates a place for each term, from `to` on and `stride` apart.
            #[inline(never)]
            pub unsafe fn write_line<S: Copy, T: Copy>(to: *mut S, stride: isize, terms: &[T], update: impl Fn(S, T) -> S) {
                // SAFETY: the caller vouches for a place for each term.
                unsafe { crate::support::update_line(to, stride, terms, update) }
            }

            /// Combines a multiple of 16 terms, in an order that is the same on every level.
            #[inline(never)]
            pub fn total_of<T: Copy>(terms: &[T], identity: T, combine: impl Fn(T, T) -> T) -> T {
                crate::support::fold_terms(terms, identity, combine)
            }
        }
    };
    ($level:ident $($s:ident $lane:ident $type:ident),*) => { pastey::paste! { inlined! { $level $(
        pub unsafe fn [<load_strided_ $s>](from: *const $s, stride: isize, count: usize) -> $type {
            // SAFETY: the caller vouches for the first `count` lanes.
            unsafe { if stride == 1 { [<load_ $s>](from, count) } else { [<load_apart_ $s>](from, stride, count) } }
        }

        pub unsafe fn [<load_apart_ $s>](from: *const $s, stride: isize, count: usize) -> $type {
            // SAFETY: the caller vouches for the first `count` lanes, of which there is at least one.
            unsafe {
                if stride == 0 {
                    return [<splat_ $lane>](from.read().into());
                }
                // The volatile read keeps the result out of memory on the other paths, as in `access_by_lane!`.
                let lanes = read_strided::<$s, $lane, LANES>(from, stride, count);
                [<from_array_ $lane>](std::ptr::read_volatile(&lanes))
            }
        }

        pub unsafe fn [<store_strided_ $s>](to: *mut $s, stride: isize, count: usize, value: $type) {
            // SAFETY: the caller vouches for the first `count` lanes.
            unsafe {
                if stride == 1 {
                    [<store_ $s>](to, count, value)
                } else {
                    write_strided(to, stride, count, [<to_array_ $lane>](value))
                }
            }
        }

        /// Reads `K` adjacent scalars for each lane, and gives a vector of each.
        pub unsafe fn [<load_parts_ $s>]<const K: usize>(from: *const $s, stride: isize, count: usize) -> [$type; K] {
            let mut parts = [[<splat_ $lane>](0 as $lane); K];
            if stride == K as isize && count >= LANES {
                for (at, part) in parts.iter_mut().enumerate() {
                    // SAFETY: the lanes' scalars fill this memory.
                    *part = unsafe { [<load_ $s>](from.add(at * LANES), LANES) };
                }
                return shuffle::<$type, K, false>(parts);
            }
            for (at, part) in parts.iter_mut().enumerate() {
                // SAFETY: the caller vouches for the first `count` lanes.
                *part = unsafe { [<load_apart_ $s>](from.add(at), stride, count) };
            }
            parts
        }

        /// Writes `K` adjacent scalars for each lane, one from each vector.
        pub unsafe fn [<store_parts_ $s>]<const K: usize>(to: *mut $s, stride: isize, count: usize, parts: [$type; K]) {
            if stride == K as isize && count >= LANES {
                for (at, part) in shuffle::<$type, K, true>(parts).iter().enumerate() {
                    // SAFETY: the lanes' scalars fill this memory.
                    unsafe { [<store_ $s>](to.add(at * LANES), LANES, *part) };
                }
                return;
            }
            for (at, part) in parts.iter().enumerate() {
                // SAFETY: the caller vouches for the first `count` lanes.
                unsafe { write_strided(to.add(at), stride, count, [<to_array_ $lane>](*part)) };
            }
        }
    )*}}};
}

/// Writes `gather_near`, which reads every lane at a 32-bit offset. If `end` is not null, all the memory from any
/// lane up to there may be read.
///
/// Plain loads are as fast as a gather instruction, and serve narrow types too. Where a register's offsets lie
/// close together, as they do when an image is resampled, one dense load and a permutation are faster still.
macro_rules! gathers {
    ($level:ident narrow: $($s:ident $type:ident $bits:ident),*) => { pastey::paste! { inlined! { $level $(
        pub unsafe fn [<gather_near_ $s>](from: *const $s, offsets: I32, end: *const $s) -> $type {
            let from = from.cast::<$bits>();
            let mut parts = bitcast!(offsets, I32 => [register::U32; LANES / REGISTER_LANES]);
            for part in &mut parts {
                let offsets = bitcast!(*part, register::U32 => [i32; REGISTER_LANES]);
                let window = from.wrapping_offset(offsets[0] as isize);
                let within = register::sub_u32(*part, register::splat_u32(offsets[0] as u32));
                let strays = register::ne_u32(register::shr_by_u32(within, REGISTER_LANES.ilog2()), register::splat_u32(0));
                let is_close = !register::any_m32(strays) && window.wrapping_add(REGISTER_LANES) <= end.cast();
                *part = if REGISTER_LANES > 4 && is_close {
                    // SAFETY: the caller vouches for what lies between the first lane and `end`.
                    register::permute_u32(unsafe { register::[<load_ $bits>](window.cast()) }, within)
                } else {
                    let offsets = bitcast!(*part, register::U32 => [i32; REGISTER_LANES]);
                    // SAFETY: the caller vouches for every lane.
                    let lanes = unsafe { read_offsets(from, &offsets) };
                    bitcast!(lanes, [u32; REGISTER_LANES] => register::U32)
                };
            }
            bitcast!(parts, [register::U32; LANES / REGISTER_LANES] => $type)
        }
    )*}}};
    ($level:ident wide: $($s:ident $type:ident),*) => { pastey::paste! { inlined! { $level $(
        pub unsafe fn [<gather_near_ $s>](from: *const $s, offsets: I32, _end: *const $s) -> $type {
            // SAFETY: the caller vouches for every lane.
            [<from_array_ $s>](unsafe { read_offsets(from, &to_array_i32(offsets)) })
        }
    )*}}};
}

/// Writes `shuffle`, which works on 32-bit words. Its tables are constant, so the optimiser finds the best instructions.
macro_rules! shuffles {
    ($level:ident) => { inlined! { $level
        /// Interleaves `K` vectors of numbers into the order of memory if `WEAVES`, and otherwise separates them.
        fn shuffle<V: Copy, const K: usize, const WEAVES: bool>(vectors: [V; K]) -> [V; K] {
            let table = const { shuffle_table::<K, REGISTER_LANES>(size_of::<V>() / (4 * LANES), WEAVES) };
            let registers = size_of::<V>() / size_of::<register::U32>();
            // The position of a register among those of the separate vectors, or among those of memory.
            let position = |is_woven: bool, group: usize, part: usize| match is_woven {
                true => group * K + part,
                false => part * registers + group,
            };
            let mut shuffled = vectors;
            let from = (&raw const vectors).cast::<register::U32>();
            let to = (&raw mut shuffled).cast::<register::U32>();
            for group in 0..registers {
                for (part, words) in table.iter().enumerate() {
                    let words = bitcast!(*words, [u32; REGISTER_LANES] => register::U32);
                    let mut picked = words;
                    for source in 0..K {
                        // SAFETY: `K` vectors are `K * registers` registers.
                        let all = unsafe { from.add(position(!WEAVES, group, source)).read() };
                        let earlier = register::lt_u32(words, register::splat_u32((source * REGISTER_LANES) as u32));
                        picked = register::select_u32(earlier, picked, register::permute_u32(all, words));
                    }
                    // SAFETY: as above, and any bits are numbers.
                    unsafe { to.add(position(WEAVES, group, part)).write(picked) };
                }
            }
            shuffled
        }
    }};
}

/// For each word of `K` registers of `N`, the word of `K` others that it comes from. A scalar has `words` words.
pub(super) const fn shuffle_table<const K: usize, const N: usize>(
    words: usize,
    weaves: bool,
) -> [[u32; N]; K] {
    let (mut table, mut woven) = ([[0; N]; K], 0);
    while woven < K * N {
        let scalar = woven / words;
        let separate = scalar % K * N + scalar / K * words + woven % words;
        match weaves {
            true => table[woven / N][woven % N] = separate as u32,
            false => table[separate / N][separate % N] = woven as u32,
        }
        woven += 1;
    }
    table
}
