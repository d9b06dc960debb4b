//! Small arrays, named constants and tables.

use fused_kernel::ndarray::{Array, Array1, Array2, Array3};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

#[fused_kernel]
fn transposed_product(a: [[f32; 3]; 2], b: &[f32; 3]) -> ([[f32; 2]; 3], f32) {
    let [.., last] = a;
    let dot: f32 = last.iter().zip(b).map(|(x, y)| x * y).sum();
    (
        std::array::from_fn(|i| std::array::from_fn(|j| a[j][i] * b[i])),
        dot,
    )
}

#[test]
fn nested_arrays() {
    let (a, b): (Array3<f32>, Array1<f32>) = (noise((67, 2, 3), 1), noise(3, 2));
    let (product, _) = like_plain(0, |on| transposed_product::on(on).map(&a, &b).unwrap());
    assert_eq!(product.shape(), [67, 3, 2]);
}

#[fused_kernel]
fn sorted(values: &mut [u8; 6]) -> [u8; 4] {
    for end in 1..values.len() {
        let mut at = end;
        while at > 0 && values[at - 1] > values[at] {
            values.swap(at - 1, at);
            at -= 1;
        }
    }
    let mut quarters = [0; 4];
    for value in values.iter_mut() {
        quarters[usize::from(*value / 64)] += 1;
        *value ^= 1;
    }
    quarters
}

#[test]
fn an_index_may_depend_on_data() {
    like_plain(0, |on| {
        let mut values: Array2<u8> = noise::<f32, _>((67, 6), 1).mapv(|v| ((v + 2.0) * 64.0) as u8);
        (sorted::on(on).map(&mut values).unwrap(), values)
    });
}

#[fused_fn]
fn negate(values: &mut [i32]) {
    values.iter_mut().for_each(|value| *value = -*value);
}

#[fused_kernel]
fn through_slices(mut x: [i32; 6], at: usize, pairs: &mut [[i32; 3]]) -> [i32; 6] {
    x[..3].sort();
    x[3..].reverse();
    negate(&mut x[1..=2]);
    x[2..][1..][at] += 100;
    let (front, back) = x.split_at_mut(4);
    std::mem::swap(&mut front[0], &mut back[1]);
    let [first, middle @ .., _] = &mut x;
    middle[at] *= *first;
    pairs[at][1..].copy_from_slice(&x[4..]);
    x
}

#[test]
fn a_write_through_a_slice_reaches_its_array() {
    let (x, pairs) = like_plain(0, |on| {
        let mut pairs = Array2::<i32>::ones((2, 3));
        let x = through_slices::on(on).map(&[3, 1, 2, 4, 5, 6], 1, &mut pairs);
        (x.unwrap(), pairs)
    });
    assert_eq!(x.as_slice().unwrap(), [4, -2, -12, 6, 105, 1]);
    assert_eq!(pairs.as_slice().unwrap(), [1, 1, 1, 1, 105, 1]);
}

const GAIN: f32 = 1.5;
const ROUNDS: u16 = 3;
const ENABLED: bool = true;
const UNIT: Complex<f32> = Complex::new(0.6, 0.8);
const PRIMES: [u32; 12] = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37];
static SQUARES: [i16; 256] = {
    let (mut table, mut i) = ([0; 256], 0);
    while i < 256 {
        table[i] = ((i * i) as i32 - 30_000) as i16;
        i += 1;
    }
    table
};

#[fused_kernel]
fn with_constants(x: f32, n: u8) -> (f32, u32, i16) {
    use std::f32::consts::PI;
    const LOCAL: [f32; 5] = [HALF, 1.0, 2.0, PI, 8.0];
    const HALF: f32 = 1.0 / 2.0;

    let (primes, squares, unit): ([u32; 12], [i16; 256], Complex<f32>) = (PRIMES, SQUARES, UNIT);
    let mut y = x * LOCAL[usize::from(n) % LOCAL.len()] + unit.im;
    for _ in 0..ROUNDS {
        y = if ENABLED { y * GAIN } else { y };
    }
    (
        y / (ROUNDS + 1) as f32,
        primes[usize::from(n) % PRIMES.len()] << (ROUNDS - 1),
        squares[usize::from(n)],
    )
}

#[test]
fn constants_and_tables() {
    let n = Array::from_iter(0..=255);
    like_plain(0, |on| with_constants::on(on).map(0.3, &n).unwrap());
}
