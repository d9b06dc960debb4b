//! Generic helpers, types and kernels, and closures as arguments.

use fused_kernel::{fused, prelude::*};
use fused_kernel_tests::*;
use num_traits::{Float, FloatConst};

#[fused]
mod algebra {
    use std::marker::PhantomData;
    use std::ops::{Add, Mul};

    #[derive(Clone, Copy)]
    pub struct Vector<T, const N: usize = 2>(pub [T; N]);

    impl<T: Copy + Default + Add<Output = T> + Mul<Output = T>, const N: usize> Vector<T, N> {
        pub const LEN: usize = N;

        pub fn splat(value: T) -> Self {
            Self([value; N])
        }

        pub fn dot(&self, other: &Self) -> T {
            let mut total = T::default();
            for i in 0..N {
                total = total + self.0[i] * other.0[i];
            }
            total
        }

        pub fn map<U>(self, change: impl Fn(T) -> U) -> Vector<U, N> {
            Vector(std::array::from_fn(|i| change(self.0[i])))
        }
    }

    /// Its parameter shows in no field.
    #[derive(Clone, Copy, Default)]
    pub struct Modular<const M: u32>(pub u32);

    impl<const M: u32> Add for Modular<M> {
        type Output = Self;
        fn add(self, other: Self) -> Self {
            Self((self.0 + other.0) % M)
        }
    }

    impl<const M: u32> Mul for Modular<M> {
        type Output = Self;
        fn mul(self, other: Self) -> Self {
            Self(self.0 * other.0 % M)
        }
    }

    pub trait Unit {
        type Number;
        const METRES: f64;
        fn rounded(metres: f64) -> Self::Number;
    }

    pub struct Foot;

    impl Unit for Foot {
        type Number = f32;
        const METRES: f64 = 0.3048;
        fn rounded(metres: f64) -> f32 {
            metres as f32
        }
    }

    pub struct Length<U>(pub f64, pub PhantomData<U>);

    impl<U: Unit> Length<U> {
        pub fn metres(&self) -> U::Number {
            U::rounded(self.0 * U::METRES)
        }
    }

    pub type Pair<T> = Vector<T, 2>;
}
use algebra::{Foot, Length, Modular, Pair, Vector};

const DAMPING: f32 = 0.5;

#[fused_fn]
fn iterate<T: Copy, F>(mut state: T, times: u32, mut step: F) -> (T, f32)
where
    F: FnMut(T) -> T,
{
    for _ in 0..times {
        state = step(state);
    }
    (state, DAMPING * times as f32)
}

#[fused_fn]
fn halve(x: f32) -> f32 {
    x / 2.0
}

#[fused_fn]
fn scaler(by: f32) -> impl Fn(f32) -> f32 {
    move |x| x * by
}

#[fused_fn]
fn ramp<const N: usize>() -> [u32; N] {
    std::array::from_fn(|i| (i + N) as u32)
}

/// The bound alone makes the literal an `f32`.
#[fused_fn]
fn at_a_tenth(function: impl Fn(f32) -> f64) -> f64 {
    function(0.1)
}

#[fused_kernel]
fn instances(x: f32, n: u32) -> [f64; 9] {
    let v: Vector<f32, 3> = Vector([x, 1.0, -x]);
    let pair: Pair<u32> = Vector::splat(n);
    let residues: Vector<Modular<7>> = pair.map(Modular);
    let mut calls = 0;
    let (grown, damped) = iterate(v, n, |v| {
        calls += 1;
        v.map(scaler(1.5))
    });
    let steps: [u32; 3] = ramp();
    [
        v.dot(&grown) as f64,
        residues.dot(&residues).0 as f64,
        iterate(x, n, halve).0 as f64,
        (damped + calls as f32) as f64,
        (steps[2] + ramp::<5>()[1]) as f64,
        Length::<Foot>(x as f64, std::marker::PhantomData).metres() as f64,
        Vector::<u8, 5>::LEN as f64,
        at_a_tenth(|x| x as f64),
        pair.dot(&pair) as f64,
    ]
}

#[test]
fn each_call_is_an_instance() {
    let n = Vec::from_iter((0..70).map(|at| at % 9));
    elementwise(0, |on, layout| {
        instances::on(on).map(&layout.array(&noise(70, 3).to_vec()), &layout.array(&n))
    });
}

#[fused_fn]
fn bell<T: Float + FloatConst>(x: T) -> T {
    let two = T::one() + T::one();
    if x.is_zero() {
        T::epsilon()
    } else {
        (two * T::PI()).sqrt() / (x * x + T::from(0.1).unwrap())
    }
}

#[fused_kernel(types(T = [f32, f64]), consts(WRAP = [false, true], SHIFT = [-1, 2]))]
fn shaped<const SHIFT: i32, T: Float + FloatConst, const WRAP: bool>(x: T) -> (T, f64) {
    let y = bell(x + T::from(SHIFT).unwrap());
    (if WRAP { y.fract() } else { y }, y.to_f64().unwrap())
}

#[test]
fn a_kernel_lists_its_types_and_constants() {
    let found = like_plain(0, |on| {
        shaped::<-1, false>::on(on).map(&[1.0_f32, 0.3]).unwrap()
    });
    assert_eq!(found.0[0], f32::EPSILON);
    let found = like_plain(0, |on| {
        shaped::<2, true>::on(on).map(&[1.0_f64, -2.5]).unwrap()
    });
    assert_eq!(found.0[1], bell(-0.5_f64).fract());
}

#[fused_kernel(consts(K = [1, 3]))]
fn differences<const K: usize>(
    x: &[i32],
    weights: Vector<i32, K>,
    #[out]
    #[dim(n - K)]
    y: &mut [i32],
) {
    for (at, y) in y.iter_mut().enumerate() {
        *y = x[at + K] - weights.dot(&Vector(std::array::from_fn(|tap| x[at + tap])));
    }
}

#[test]
fn a_const_parameter_sizes_outputs_and_structs() {
    let x = [1, 4, 9, 16, 25];
    let found = like_plain(0, |on| {
        differences::<3>::on(on)
            .map(&x, Vector([1, -3, 3]))
            .unwrap()
    });
    assert_eq!(found.as_slice().unwrap(), [0, 0]);
    assert_eq!(differences::<1>::map(&x, Vector([1])).unwrap().len(), 4);
}
