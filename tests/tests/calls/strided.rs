//! Arrays of small integers, in layouts that proptest chooses.

use std::fmt::Debug;
use std::ops::RangeInclusive;

use fused_kernel::ndarray::{ArrayD, Axis, Slice};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

pub fn config(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 64,
        ..Config::default()
    }
}

/// As proptest's `select`. That draws a `usize`, and so would choose otherwise on a 32-bit target.
fn one_of<T: Copy + Debug, const N: usize>(choices: [T; N]) -> impl Strategy<Value = T> {
    (0..N as u32).prop_map(move |at| choices[at as usize])
}

/// Lengths on both sides of the sizes at which the launcher changes its method.
pub fn shapes(ranks: RangeInclusive<u8>) -> impl Strategy<Value = Vec<usize>> {
    let lens = [
        0, 1, 1, 2, 2, 3, 3, 3, 4, 4, 7, 7, 17, 17, 33, 33, 70, 70, 130, 300, 1100, 4500,
    ];
    (prop::array::uniform4(one_of(lens)), ranks)
        .prop_map(|(lens, rank)| lens[..rank.into()].to_vec())
        .prop_filter("too large", |shape| {
            shape
                .iter()
                .map(|&len| len.max(1))
                .fold(1, usize::saturating_mul)
                <= 10_000
        })
}

/// How to lay out one argument.
#[derive(Clone, Debug)]
pub struct Strided {
    /// For each axis: whether it is broadcast, its step, and a key that orders the axes in memory.
    axes: [(bool, isize, u8); 6],
    permuted: bool,
    /// Whether leading axes of length 1 are left out.
    trimmed: bool,
    seed: u64,
}

pub fn strided() -> impl Strategy<Value = Strided> {
    let step = one_of([1, 1, 1, 1, 1, 1, 1, 1, -1, 2, -3]);
    let axes = prop::array::uniform6((prop::bool::weighted(0.25), step, any::<u8>()));
    (axes, any::<bool>(), any::<bool>(), 0..1000u64).prop_map(|(axes, permuted, trimmed, seed)| {
        Strided {
            axes,
            permuted,
            trimmed,
            seed,
        }
    })
}

impl Strided {
    /// An array of exactly this shape, with values from 0 to 4.
    pub fn whole<T: From<u8>>(&self, shape: &[usize]) -> ArrayD<T> {
        let mut order: Vec<_> = (0..shape.len()).collect();
        order.sort_by_key(|&axis| if self.permuted { self.axes[axis].2 } else { 0 });
        let stored: Vec<_> = order
            .iter()
            .map(|&axis| shape[axis] * self.axes[axis].1.unsigned_abs())
            .collect();
        let mut position = self.seed;
        let array = ArrayD::from_shape_simple_fn(stored, || {
            position += 1;
            T::from((position.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as u8 % 5)
        });
        let mut inverse: Vec<_> = (0..shape.len()).collect();
        inverse.sort_by_key(|&position| order[position]);
        let mut array = array.permuted_axes(inverse);
        array.slice_each_axis_inplace(|axis| Slice::new(0, None, self.axes[axis.axis.index()].1));
        array
    }

    /// An array that broadcasts to `outer`, followed by the axes `inner`.
    pub fn broadcast<T: From<u8>>(&self, outer: &[usize], inner: &[usize]) -> ArrayD<T> {
        let outer = outer
            .iter()
            .zip(self.axes)
            .map(|(&len, (broadcast, ..))| if broadcast { 1 } else { len });
        let mut array = self.whole(&outer.chain(inner.iter().copied()).collect::<Vec<_>>());
        while self.trimmed && array.ndim() > inner.len() && array.shape()[0] == 1 {
            array.index_axis_inplace(Axis(0), 0);
        }
        array
    }
}

/// Sums an array to a shape that broadcasts to its own.
pub fn sum_to(mut array: ArrayD<f32>, shape: &[usize]) -> ArrayD<f32> {
    while array.ndim() > shape.len() {
        array = array.sum_axis(Axis(0));
    }
    for axis in (0..shape.len()).filter(|&axis| shape[axis] == 1).map(Axis) {
        array = array.sum_axis(axis).insert_axis(axis);
    }
    array
}
