//! Elementwise jobs on dense arrays of each type.

use fused_kernel::prelude::*;
use fused_kernel_suites::{Calls, Job, for_each};
use ndarray::{Array1, Zip};

use crate::data::sample;

pub(super) mod kernels {
    use fused_kernel::prelude::*;

    #[fused_kernel]
    pub(crate) fn axpby(x: f32, y: f32) -> f32 {
        2.5 * x + 0.5 * y
    }

    #[fused_kernel]
    pub(super) fn add_f64(a: f64, b: f64) -> f64 {
        a + b
    }

    #[fused_kernel]
    pub(super) fn saturating_add_u8(a: u8, b: u8) -> u8 {
        a.saturating_add(b)
    }

    #[fused_kernel]
    pub(super) fn blend_u8(a: u8, b: u8) -> u8 {
        ((a as u16 * 77 + b as u16 * 179) >> 8) as u8
    }

    #[fused_kernel]
    pub(super) fn clamp_i16(a: i16) -> i16 {
        a.clamp(-1000, 1000)
    }

    #[fused_kernel]
    pub(super) fn hash_u32(a: u32) -> u32 {
        let mixed = (a ^ (a >> 16)).wrapping_mul(0x045d_9f3b);
        mixed ^ (mixed >> 15)
    }

    #[fused_kernel]
    pub(super) fn hash_u64(a: u64) -> u64 {
        let mixed = (a ^ (a >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed ^ (mixed >> 27)
    }

    #[fused_kernel]
    pub(super) fn divide_i32(a: i32) -> i32 {
        a / 10
    }

    #[fused_kernel]
    pub(super) fn less(a: f32, b: f32) -> bool {
        a < b
    }

    #[fused_kernel]
    pub(super) fn to_bytes(a: f32) -> u8 {
        (a * 255.0 + 0.5) as u8
    }

    #[fused_kernel]
    pub(super) fn from_bytes(a: u8) -> f32 {
        a as f32 / 255.0
    }

    #[fused_kernel]
    pub(super) fn widen_f16(a: f16) -> f32 {
        2.0 * a.to_f32()
    }

    #[fused_kernel]
    pub(super) fn add_bf16(a: bf16, b: bf16) -> bf16 {
        bf16::from_f32(a.to_f32() + b.to_f32())
    }

    #[fused_kernel]
    pub(super) fn logistic(a: f32) -> f32 {
        1.0 / (1.0 + (-a).exp())
    }

    #[fused_kernel]
    pub(super) fn complex_product(a: Complex<f32>, b: Complex<f32>) -> Complex<f32> {
        a * b
    }

    #[fused_kernel]
    pub(super) fn complex_power_f64(a: Complex<f64>) -> f64 {
        a.norm_sqr()
    }

    #[fused_kernel]
    pub(super) fn cross(a: [f32; 3], b: [f32; 3]) -> [f32; 3] {
        [
            a[1] * b[2] - a[2] * b[1],
            a[2] * b[0] - a[0] * b[2],
            a[0] * b[1] - a[1] * b[0],
        ]
    }

    #[fused_kernel]
    pub(super) fn grey(pixel: [u8; 3]) -> u8 {
        ((77 * pixel[0] as u32 + 150 * pixel[1] as u32 + 29 * pixel[2] as u32) >> 8) as u8
    }

    #[fused_kernel]
    pub(super) fn swap_channels(pixel: [u8; 4]) -> [u8; 4] {
        [pixel[2], pixel[1], pixel[0], pixel[3]]
    }

    #[fused_kernel]
    pub(super) fn relu_in_place(a: &mut f32) {
        *a = a.max(0.0);
    }
}

/// A job for each of these kernels, with the same name.
macro_rules! jobs {
    ($($name:ident($($input:ident),*: $from:ty) -> $to:ty;)*) => {$(
        pub(super) fn $name(n: usize) -> impl Job {
            let mut seeds = 1..;
            $(let $input: Array1<$from> = sample(seeds.next().expect("it is endless"), n);)*
            Calls::<_, Array1<$to>>::new(
                (n, $($input),*),
                |inputs| Array1::default(inputs.0),
                |(_, $($input),*), out| {
                    let out = out.as_slice_mut().expect("it is dense");
                    kernels::$name::map_into($($input.as_slice().expect("it is dense"),)* out)
                },
            )
            .loops(|(_, $($input),*), out, threads| {
                let zip = Zip::from(out)$(.and($input))*;
                for_each!(threads, zip, |out, $(&$input),*| *out = kernels::$name($($input),*));
            })
        }
    )*};
}
jobs! {
    axpby(x, y: f32) -> f32;
    add_f64(a, b: f64) -> f64;
    saturating_add_u8(a, b: u8) -> u8;
    blend_u8(a, b: u8) -> u8;
    clamp_i16(a: i16) -> i16;
    hash_u32(a: u32) -> u32;
    hash_u64(a: u64) -> u64;
    divide_i32(a: i32) -> i32;
    less(a, b: f32) -> bool;
    to_bytes(a: f32) -> u8;
    from_bytes(a: u8) -> f32;
    widen_f16(a: f16) -> f32;
    add_bf16(a, b: bf16) -> bf16;
    logistic(a: f32) -> f32;
    complex_product(a, b: Complex<f32>) -> Complex<f32>;
    complex_power_f64(a: Complex<f64>) -> f64;
    cross(a, b: [f32; 3]) -> [f32; 3];
    grey(pixel: [u8; 3]) -> u8;
    swap_channels(pixel: [u8; 4]) -> [u8; 4];
}

pub(super) fn relu_in_place(n: usize) -> impl Job {
    Calls::<_, Array1<f32>>::new(n, |&n| sample(1, n), |_, x| kernels::relu_in_place::map(x))
        .loops(|_, x, threads| for_each!(threads, Zip::from(x), kernels::relu_in_place))
}
