//! Kernels with many arrays, which share sets of strides so that their parameters stay small.

use fused_kernel::ndarray::{Array1, Array2, Array3, ArrayView2, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{like_plain, noise, same_on_cpus, stream};

use crate::counts::count;
use crate::{costs, test_driver};

/// With its results it has 16 arrays, and its gradient has 24.
#[fused_kernel(grad(a, b, c, d, e, f, g, h))]
#[rustfmt::skip]
fn gates(
    a: f32, b: f32, c: f32, d: f32, e: f32, f: f32, g: f32, h: f32, p: f32, q: f32, r: f32, s: f32, t: f32, u: f32,
) -> (f32, f32) {
    (a * p + b * q + c * r + d * s, e * t + f * u + g * h)
}

/// Its gradient has 16 rows.
#[fused_kernel(grad)]
#[rustfmt::skip]
fn mix(a: &[f32], b: &[f32], c: &[f32], d: &[f32], e: &[f32], f: &[f32], g: &[f32], #[out] y: &mut [f32], #[out] z: &mut [f32]) {
    for i in 0..a.len() {
        y[i] = a[i] * b[i] + c[i] * d[i];
        z[i] = e[i] * f[i] + g[i];
    }
}

#[test]
fn contiguous_calls_have_small_parameters_and_upload_nothing() {
    let Some(driver) = test_driver() else { return };
    let gpu = &stream();
    for len in [64, 67] {
        let zeros = |shape: &[usize]| gpu.zeros::<f32>(shape).unwrap();
        let (x, w) = (&zeros(&[40, len]), &zeros(&[len]));
        let [mut y, mut z] = [(); 2].map(|_| zeros(&[40, len]));
        let (gates, mix) = (gates::on(gpu), mix::on(gpu));
        count("gates", 1, || {
            gates.map(x, x, x, x, w, w, w, w, x, x, 1.0, 2.0, 3.0, 4.0)
        });
        count("its gradient", 1, || {
            gates.vjp(x, x, x, x, w, w, w, w, x, x, 1.0, 2.0, 3.0, 4.0, (x, x))
        });
        count("mix", 1, || mix.map(x, w, x, w, x, w, w));
        count("its gradient", 1, || mix.vjp(x, w, x, w, x, w, w, (x, x)));
        // An upload would need working memory.
        let call = || {
            gates
                .map_into(
                    x,
                    x,
                    x,
                    x,
                    w,
                    w,
                    w,
                    w,
                    x,
                    x,
                    1.0,
                    2.0,
                    3.0,
                    4.0,
                    (&mut y, &mut z),
                )
                .unwrap()
        };
        assert_eq!(costs(driver, call), [1, 0, 0]);
    }
}

#[test]
fn arrays_with_equal_strides_keep_their_own_values() {
    for len in [64, 67] {
        let [a, b, c, d, p, q]: [Array2<f32>; 6] =
            std::array::from_fn(|n| noise((40, len), n as _));
        let [e, f, g, h]: [Array1<f32>; 4] = std::array::from_fn(|n| noise(len, (6 + n) as _));
        let column = a.slice(s![.., 1..2]);
        like_plain(0, |on| {
            gates::on(on).map(
                &a, &b, &c, &d, &e, &f, &g, &h, &p, column, 1.0, 2.0, 3.0, 4.0,
            )
        })
        .unwrap();
        same_on_cpus(1e-4, |on| {
            gates::on(on).vjp(
                &a,
                &b,
                &c,
                &d,
                &e,
                &f,
                &g,
                &h,
                &p,
                &q,
                1.0,
                2.0,
                3.0,
                4.0,
                (&q, &p),
            )
        })
        .unwrap();
        same_on_cpus(1e-4, |on| {
            mix::on(on).vjp(&a, &e, &b, &f, &c, &g, &h, (&p, &q))
        })
        .unwrap();
    }
}

#[test]
fn more_strides_than_the_parameter_has_room_for() {
    let all: Array3<f32> = noise((14, 5, 64 * 15), 1);
    // Each has other strides: between its rows, which leaves it whole vectors, or else along them.
    for is_dense in [true, false] {
        let views: [ArrayView2<f32>; 14] = std::array::from_fn(|n| match is_dense {
            true => ArrayView2::from_shape((5, 64 + 4 * n), all.as_slice().unwrap())
                .unwrap()
                .slice_move(s![.., ..64]),
            false => all.slice(s![n, .., ..64 * (n + 1);n + 1]),
        });
        let [a, b, c, d, e, f, g, h, p, q, r, s, t, u] = views;
        like_plain(0, |on| {
            gates::on(on).map(a, b, c, d, e, f, g, h, p, q, r, s, t, u)
        })
        .unwrap();
        same_on_cpus(1e-4, |on| {
            gates::on(on).vjp(a, b, c, d, e, f, g, h.row(1), p, q, r, s, t, u, (a, u))
        })
        .unwrap();
        same_on_cpus(1e-4, |on| {
            mix::on(on).vjp(a, b, c, d, e, f, g.row(1), (t, u))
        })
        .unwrap();
    }
}
