use half::{bf16, f16};

use super::*;
use crate::call::Element;
use crate::simd::Level;

/// Loads and stores each pair of lengths and array strides, and compares with a plain loop.
fn transfers<A: Element, T: Element>(
    add: bool,
    value: fn(usize) -> A,
    load: fn(A) -> T,
    store: fn(A, T) -> A,
) {
    let lens = [1, 2, 3, 4, 6, 8, 17, 35, 70];
    for (&level, width, height) in Level::available()
        .iter()
        .flat_map(|l| lens.iter().flat_map(move |&w| lens.map(|h| (l, w, h))))
    {
        let (w, h) = (width as isize, height as isize);
        let strides = [
            (1, w),
            (1, w + 3),
            (h, 1),
            (h + 1, 1),
            (-h, 1),
            (-1, w),
            (2, 2 * w),
            (3, -3 * w),
            (4, 4 * w),
            (5, 5 * w),
            (0, 1),
            (1, 0),
        ];
        for ((along, down), pitch) in strides
            .into_iter()
            .flat_map(|strides| [(strides, w), (strides, w + 5)])
        {
            let first = -(along * (w - 1)).min(0) - (down * (h - 1)).min(0);
            let mut array: Vec<A> = (0..=(along.abs() * (w - 1) + down.abs() * (h - 1)) as usize)
                .map(value)
                .collect();
            let mut tile = vec![T::default(); (pitch * h) as usize];
            let loops =
                CopyLoops::for_moving([Axis::new(width, along, 1), Axis::new(height, down, pitch)]);
            let pairs = (0..h).flat_map(|y| {
                (0..w).map(move |x| {
                    (
                        (first + x * along + y * down) as usize,
                        (x + y * pitch) as usize,
                    )
                })
            });
            let context = format!(
                "{level:?}, {width} by {height}, strides {along} and {down}, pitch {pitch}"
            );
            let level = level.cap(Detected::current).unwrap();
            let run = |is_load: bool, conversion, array: &mut [A], tile: &mut [T]| {
                let (array, tile) = (
                    array.as_mut_ptr().wrapping_offset(first).cast(),
                    tile.as_mut_ptr().cast(),
                );
                // SAFETY: both vectors span the loops.
                unsafe {
                    match is_load {
                        true => loops.load(level, conversion, array, tile),
                        false => loops.store(level, conversion, array, tile),
                    }
                }
            };

            let mut expected = tile.clone();
            pairs
                .clone()
                .for_each(|(from, to)| expected[to] = load(array[from]));
            run(
                true,
                Conversion::new(A::TYPE.dtype, T::TYPE.dtype),
                &mut array,
                &mut tile,
            );
            assert!(tile == expected, "load: {context}");

            if along != 0 && down != 0 {
                tile.reverse();
                let mut expected = array.clone();
                pairs.for_each(|(to, from)| expected[to] = store(array[to], tile[from]));
                run(
                    false,
                    Conversion {
                        record: None,
                        from: T::TYPE.dtype,
                        to: A::TYPE.dtype,
                        add,
                    },
                    &mut array,
                    &mut tile,
                );
                assert!(array == expected, "store: {context}");
            }
        }
    }
}

#[test]
fn every_size_is_copied() {
    transfers(false, |n| (n % 251) as u8, |a| a, |_, t| t);
    transfers(false, |n| n as u16, |a| a, |_, t| t);
    transfers(false, |n| n as u32 * 65_537, |a| a, |_, t| t);
    transfers(false, |n| (n as u64) << 32 | n as u64, |a| a, |_, t| t);
}

#[test]
fn narrow_floats_are_converted_and_added() {
    transfers(
        false,
        |n| f16::from_bits(n as u16),
        f16::to_f32,
        |_, t| f16::from_f32(t),
    );
    transfers(
        true,
        |n| bf16::from_f32((n % 509) as f32),
        bf16::to_f32,
        |a, t| bf16::from_f32(a.to_f32() + t),
    );
    transfers(true, |n| n as f64, |a| a, |a, t| a + t);
}

#[test]
fn narrowing_rounds_as_half_does() {
    let tails = [0, 1, 0x0fff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001];
    let wide: Vec<f32> = (0..=0xffff_u32)
        .flat_map(|high| tails.map(|low| f32::from_bits(high << 16 | low)))
        .collect();
    let mut narrow = vec![0u16; wide.len()];
    for &level in Level::available() {
        for dtype in [f16::TYPE.dtype, bf16::TYPE.dtype] {
            // SAFETY: both vectors have as many scalars.
            unsafe {
                Conversion::new(f32::TYPE.dtype, dtype).line(
                    level.cap(Detected::current).unwrap(),
                    narrow.as_mut_ptr().cast(),
                    wide.as_ptr().cast(),
                    wide.len(),
                )
            };
            for (&wide, &bits) in wide.iter().zip(&narrow) {
                let (found, expected) = if dtype == f16::TYPE.dtype {
                    (f16::from_bits(bits).to_f32(), f16::from_f32(wide).to_f32())
                } else {
                    (
                        bf16::from_bits(bits).to_f32(),
                        bf16::from_f32(wide).to_f32(),
                    )
                };
                assert!(
                    found.to_bits() == expected.to_bits() || (found.is_nan() && wide.is_nan()),
                    "{wide:e} to {dtype:?} on {level:?}"
                );
            }
        }
    }
}
