//! A register as a row of *quads*: 128-bit parts of four words, within which shuffles are cheapest.

/// Writes one level's `Quad`, and the operations that are made of it.
macro_rules! quads {
    (baseline) => {
        type Quad = U32;

        inlined! { baseline
            fn join_quads([quad]: [Quad; 1]) -> U32 { quad }
            fn split_quads(a: U32) -> [Quad; 1] { [a] }
            fn zip_quads(a: U32, b: U32) -> Pair<U32> { Pair(TOKEN.zip_low_u32x4(a, b), TOKEN.zip_high_u32x4(a, b)) }
        }
        quads!(@all baseline);
    };
    (avx2) => {
        type Quad = __m128i;

        inlined! { avx2
            fn join_quads([low, high]: [Quad; 2]) -> U32 { _mm256_set_m128i(high, low).simd_into(TOKEN) }

            fn split_quads(a: U32) -> [Quad; 2] {
                let Pair(low, high) = halves(a.into());
                [low, high]
            }

            fn zip_quads(a: U32, b: U32) -> Pair<U32> {
                let (a, b) = (a.into(), b.into());
                Pair(_mm256_unpacklo_epi32(a, b).simd_into(TOKEN), _mm256_unpackhi_epi32(a, b).simd_into(TOKEN))
            }
        }
        quads!(@all avx2);
    };
    (avx512) => {
        type Quad = __m128i;

        inlined! { avx512
            fn join_quads([a, b, c, d]: [Quad; 4]) -> U32 { join(_mm256_set_m128i(b, a), _mm256_set_m128i(d, c)) }

            fn split_quads(a: U32) -> [Quad; 4] {
                let second = _mm512_extracti32x4_epi32::<1>(a);
                [_mm512_castsi512_si128(a), second, _mm512_extracti32x4_epi32::<2>(a), _mm512_extracti32x4_epi32::<3>(a)]
            }

            fn zip_quads(a: U32, b: U32) -> Pair<U32> { Pair(_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b)) }
        }
        quads!(@all avx512);
    };
    (@all $level:ident) => { inlined! { $level
        /// Starts each quad with `K` words, which lie `pitch` bytes beyond those of the quad before. `K` is 1, 2 or 4.
        pub(super) unsafe fn load_quads<const K: usize>(from: *const u8, pitch: isize) -> U32 {
            let (mut quads, mut at) = ([bitcast!([0; 4], [u32; 4] => Quad); LANES / 4], 0);
            while at < LANES / 4 {
                let from = from.wrapping_offset(at as isize * pitch);
                quads[at] = match K {
                    // SAFETY: the caller vouches for that word.
                    1 => bitcast!([unsafe { from.cast::<u32>().read_unaligned() }, 0, 0, 0], [u32; 4] => Quad),
                    // SAFETY: as above, for two.
                    2 => bitcast!([unsafe { from.cast::<u64>().read_unaligned() }, 0], [u64; 2] => Quad),
                    // SAFETY: as above, for four.
                    _ => unsafe { from.cast::<Quad>().read_unaligned() },
                };
                at += 1;
            }
            join_quads(quads)
        }

        /// The inverse of `load_quads`.
        pub(super) unsafe fn store_quads<const K: usize>(to: *mut u8, pitch: isize, value: U32) {
            let (quads, mut at) = (split_quads(value), 0);
            while at < LANES / 4 {
                let (one, two) = (bitcast!(quads[at], Quad => [u32; 4])[0], bitcast!(quads[at], Quad => [u64; 2])[0]);
                // SAFETY: the caller vouches for those words.
                unsafe {
                    let to = to.offset(at as isize * pitch);
                    match K {
                        1 => to.cast::<u32>().write_unaligned(one),
                        2 => to.cast::<u64>().write_unaligned(two),
                        _ => to.cast::<Quad>().write_unaligned(quads[at]),
                    }
                }
                at += 1;
            }
        }

        /// Transposes the 4 by 4 words that four registers hold in each quad.
        pub(super) fn transpose_quads([a, b, c, d]: [U32; 4]) -> [U32; 4] {
            let (even, odd) = (zip_quads(a, c), zip_quads(b, d));
            let (first, second) = (zip_quads(even.0, odd.0), zip_quads(even.1, odd.1));
            [first.0, first.1, second.0, second.1]
        }
    }};
}
