//! Workloads that read neighbours. The size is the length of the first axis.

use fused_kernel_benches::data::{Random, Tensors, blank, filled};
use fused_kernel_suites::{Calls, Job, LOOP};
use ndarray::{Array2, Array3, arr2, s};

/// The width of an image, in pixels.
const WIDTH: usize = 1920;

mod kernels {
    use fused_kernel::ndarray::{ArrayView3, ArrayViewMut3};
    use fused_kernel::prelude::*;

    #[fused_kernel]
    pub(super) fn blur(#[index] [y, x]: [usize; 2], image: ArrayView2<f32>) -> f32 {
        let (h, w) = image.dim();
        let mut sum = 0.0;
        for dy in -1..=1 {
            for dx in -1..=1 {
                sum += image[[
                    (y as i32 + dy).clamp(0, h as i32 - 1) as usize,
                    (x as i32 + dx).clamp(0, w as i32 - 1) as usize,
                ]];
            }
        }
        sum / 9.0
    }

    #[fused_kernel]
    pub(super) fn sobel(#[index] [y, x]: [usize; 2], image: ArrayView2<u8>) -> u8 {
        let at = |i: usize, j: usize| {
            image[(
                (y + i).saturating_sub(1).min(image.nrows() - 1),
                (x + j).saturating_sub(1).min(image.ncols() - 1),
            )] as f32
        };
        let gx = at(0, 2) - at(0, 0) + 2.0 * (at(1, 2) - at(1, 0)) + at(2, 2) - at(2, 0);
        let gy = at(2, 0) - at(0, 0) + 2.0 * (at(2, 1) - at(0, 1)) + at(2, 2) - at(0, 2);
        (gx * gx + gy * gy).sqrt() as u8
    }

    #[fused_kernel]
    pub(super) fn jacobi(#[index] [i, j]: [usize; 2], a: ArrayView2<f64>) -> f64 {
        0.2 * (a[[i, j]] + a[[i, j - 1]] + a[[i, j + 1]] + a[[i + 1, j]] + a[[i - 1, j]])
    }

    #[fused_kernel]
    pub(super) fn heat(
        #[dim(l, m, n)] a: ArrayView3<f64>,
        #[dim(l, m, n)] mut b: ArrayViewMut3<f64>,
    ) {
        let (l, m, n) = a.dim();
        for i in 1..l - 1 {
            for j in 1..m - 1 {
                for k in 1..n - 1 {
                    let around = a[[i + 1, j, k]]
                        + a[[i - 1, j, k]]
                        + a[[i, j + 1, k]]
                        + a[[i, j - 1, k]]
                        + a[[i, j, k + 1]]
                        + a[[i, j, k - 1]];
                    b[[i, j, k]] = a[[i, j, k]] + 0.125 * (around - 6.0 * a[[i, j, k]]);
                }
            }
        }
    }

    #[fused_kernel(grad(image))]
    pub(super) fn warp(
        #[index] [y, x]: [usize; 2],
        m: [[f32; 3]; 2],
        image: ArrayView2<f32>,
    ) -> f32 {
        let (h, w) = image.dim();
        let u = (m[0][0] * x as f32 + m[0][1] * y as f32 + m[0][2]).clamp(0.0, (w - 1) as f32);
        let v = (m[1][0] * x as f32 + m[1][1] * y as f32 + m[1][2]).clamp(0.0, (h - 1) as f32);
        let (x0, y0) = (u as usize, v as usize);
        let (x1, y1) = ((x0 + 1).min(w - 1), (y0 + 1).min(h - 1));
        let mix = |a: f32, b: f32, t: f32| a + (b - a) * t;
        mix(
            mix(image[[y0, x0]], image[[y0, x1]], u.fract()),
            mix(image[[y1, x0]], image[[y1, x1]], u.fract()),
            v.fract(),
        )
    }

    #[fused_kernel]
    pub(super) fn depthwise(
        #[index] [c, i, j]: [usize; 3],
        x: ArrayView3<f32>,
        taps: ArrayView3<f32>,
    ) -> f32 {
        let mut sum = 0.0;
        for di in 0..3 {
            for dj in 0..3 {
                if let Some(v) = x.get([c, (i + di).wrapping_sub(1), (j + dj).wrapping_sub(1)]) {
                    sum += taps[[c, di, dj]] * v;
                }
            }
        }
        sum
    }
}

/// Sets each element to a function of its coordinates.
fn tabulate<T>(out: &mut Array2<T>, at: impl Fn([usize; 2]) -> T) {
    for (y, mut row) in out.rows_mut().into_iter().enumerate() {
        (row.iter_mut().enumerate()).for_each(|(x, value)| *value = at([y, x]));
    }
}

pub(super) fn blur(height: usize) -> impl Job {
    Calls::<_, Array2<f32>>::new(
        Random(1).normal((height, WIDTH)),
        |image| blank(image.dim()),
        |image, out| kernels::blur::map_into(image.dim(), image, out),
    )
    .plain(LOOP, |image, out| {
        tabulate(out, |at| kernels::blur(at, image.view()));
    })
    .peers(|image| vec![image])
}

pub(super) fn sobel(height: usize) -> impl Job {
    Calls::<_, Array2<u8>>::new(
        Random(2).array((height, WIDTH), |random| (random.unit() * 64.0) as u8),
        |image| filled(image.dim(), u8::MAX),
        |image, out| kernels::sobel::map_into(.., image, out),
    )
    .plain(LOOP, |image, out| {
        tabulate(out, |at| kernels::sobel(at, image.view()));
    })
    .peers(|image| vec![image])
    // A peer's approximate root may be truncated to the next byte down.
    .within(0.03)
}

pub(super) fn jacobi(rows: usize) -> impl Job {
    Calls::<_, Array2<f64>>::new(
        Random(3).uniform((rows, 1000), 0.0, 1.0),
        |a| filled(a.dim(), 0.0),
        |a, b| {
            let (h, w) = a.dim();
            kernels::jacobi::map_into([1..h - 1, 1..w - 1], a, b.slice_mut(s![1..h - 1, 1..w - 1]))
        },
    )
    .plain(LOOP, |a, b| {
        for i in 1..a.nrows() - 1 {
            for j in 1..a.ncols() - 1 {
                b[[i, j]] = kernels::jacobi([i, j], a.view());
            }
        }
    })
    .peers(|a| vec![a])
}

pub(super) fn heat(planes: usize) -> impl Job {
    Calls::<_, Array3<f64>>::new(
        Random(4).uniform((planes, 120, 120), 0.0, 1.0),
        |a| filled(a.dim(), 0.0),
        |a, b| kernels::heat::map(a, b),
    )
    .plain(LOOP, |a, b| kernels::heat(a.view(), b.view_mut()))
    .peers(|a| vec![a])
}

/// A slight rotation and zoom, and a smooth image, in which a rounded coordinate changes little.
fn warp_inputs(height: usize) -> (Array2<f32>, Array2<f32>) {
    let mut image = blank((height, WIDTH));
    tabulate(&mut image, |[y, x]| {
        (x as f32 * 0.02).sin() + (y as f32 * 0.03).cos()
    });
    let matrix = arr2(&[[0.96875, 0.0078125, 3.25], [-0.015625, 0.984375, 2.5]]);
    (matrix, image)
}

fn rows_of(matrix: &Array2<f32>) -> [[f32; 3]; 2] {
    [0, 1].map(|i| [0, 1, 2].map(|j| matrix[[i, j]]))
}

pub(super) fn warp(height: usize) -> impl Job {
    Calls::<_, Array2<f32>>::new(
        warp_inputs(height),
        |(_, image)| blank(image.dim()),
        |(matrix, image), out| kernels::warp::map_into(.., matrix, image, out),
    )
    .plain(LOOP, |(matrix, image), out| {
        let matrix = rows_of(matrix);
        tabulate(out, |at| kernels::warp(at, matrix, image.view()));
    })
    .peers(Tensors::list)
}

pub(super) fn warp_backward(height: usize) -> impl Job {
    let (matrix, image) = warp_inputs(height);
    let cotangent = Random(5).normal(image.dim());
    Calls::<_, Array2<f32>>::new(
        (matrix, image, cotangent),
        |(_, image, _)| blank(image.dim()),
        |(matrix, image, cotangent), gradient| {
            kernels::warp::vjp_into(image.dim(), matrix, image, cotangent, gradient)
        },
    )
    .plain(LOOP, |(matrix, image, cotangent), gradient| {
        let ((h, w), m) = (image.dim(), rows_of(matrix));
        gradient.fill(0.0);
        for ((y, x), g) in cotangent.indexed_iter() {
            let moved = |[a, b, c]: [f32; 3], len: usize| {
                let to = (a * x as f32 + b * y as f32 + c).clamp(0.0, (len - 1) as f32);
                let low = to as usize;
                (low, (low + 1).min(len - 1), to - low as f32)
            };
            let ((x0, x1, s), (y0, y1, t)) = (moved(m[0], w), moved(m[1], h));
            gradient[[y0, x0]] += g * (1.0 - s) * (1.0 - t);
            gradient[[y0, x1]] += g * s * (1.0 - t);
            gradient[[y1, x0]] += g * (1.0 - s) * t;
            gradient[[y1, x1]] += g * s * t;
        }
    })
    .peers(Tensors::list)
    // PyTorch scales the coordinates to -1..1 and back, which rounds them.
    .within(2e-3)
}

pub(super) fn depthwise(channels: usize) -> impl Job {
    let mut random = Random(6);
    Calls::<_, Array3<f32>>::new(
        (
            random.normal((channels, 112, 112)),
            random.normal((channels, 3, 3)),
        ),
        |(x, _)| blank(x.dim()),
        |(x, taps), out| kernels::depthwise::map_into(.., x, taps, out),
    )
    .plain(LOOP, |(x, taps), out| {
        for ((c, i, j), value) in out.indexed_iter_mut() {
            *value = kernels::depthwise([c, i, j], x.view(), taps.view());
        }
    })
    .peers(Tensors::list)
}
