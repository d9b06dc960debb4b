//! Kernels that read neighbours or tables, or write a shared array.

use fused_kernel::ndarray::{ArrayView1, ArrayView3, ArrayViewMut1, ArrayViewMut3};
use fused_kernel::prelude::*;

/// One step of a relaxation, on the interior of a grid.
#[fused_kernel(grad)]
pub(crate) fn jacobi(#[index] [i, j]: [usize; 2], a: ArrayView2<f64>) -> f64 {
    0.2 * (a[[i, j]] + a[[i, j - 1]] + a[[i, j + 1]] + a[[i + 1, j]] + a[[i - 1, j]])
}

/// A stencil as a loop nest over one array.
#[fused_kernel]
pub(crate) fn heat(#[dim(l, m, n)] a: ArrayView3<f64>, #[dim(l, m, n)] mut b: ArrayViewMut3<f64>) {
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

/// A box filter with a clamped border.
#[fused_kernel(grad)]
pub(crate) fn blur(#[index] [y, x]: [usize; 2], image: ArrayView2<f32>) -> f32 {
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

/// An edge filter on bytes.
#[fused_kernel]
pub(crate) fn sobel(#[index] [y, x]: [usize; 2], image: ArrayView2<u8>) -> u8 {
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

/// A periodic border.
#[fused_kernel]
pub(crate) fn advect(#[index] i: usize, u: ArrayView1<f32>, courant: f32) -> f32 {
    let n = u.len();
    u[i] - 0.5 * courant * (u[(i + 1) % n] - u[(i + n - 1) % n])
}

/// A convolution of each channel, with a border of zeros.
#[fused_kernel(grad, storage(f16, bf16))]
pub(crate) fn depthwise(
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

/// Neighbours at a stride of 2.
#[fused_kernel(grad)]
pub(crate) fn max_pool(#[index] [c, i, j]: [usize; 3], x: ArrayView3<f32>) -> f32 {
    x[[c, 2 * i, 2 * j]]
        .max(x[[c, 2 * i, 2 * j + 1]])
        .max(x[[c, 2 * i + 1, 2 * j]])
        .max(x[[c, 2 * i + 1, 2 * j + 1]])
}

/// An affine warp, with bilinear sampling.
#[fused_kernel(grad)]
pub(crate) fn warp(#[index] [y, x]: [usize; 2], m: [[f32; 3]; 2], image: ArrayView2<f32>) -> f32 {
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

/// Pixels as the elements of a view.
#[fused_kernel]
pub(crate) fn nearest(v: f32, u: f32, image: ArrayView2<[u8; 3]>) -> [u8; 3] {
    image[[v as usize, u as usize]]
}

/// A shape with no array.
#[fused_kernel(reduce)]
pub(crate) fn quarter_circle(#[index] _sample: usize, rng: &mut Rng) -> f32 {
    f32::from(rng.uniform::<f32>().hypot(rng.uniform::<f32>()) < 1.0)
}

/// Counts bytes.
#[fused_kernel]
pub(crate) fn histogram(v: u8, mut bins: ArrayViewMut1<u32>) {
    bins[v as usize] += 1;
}

/// A group-by, with several shared outputs.
#[fused_kernel]
pub(crate) fn by_ring(
    value: f64,
    radius: f64,
    mut sum: ArrayViewMut1<f64>,
    mut count: ArrayViewMut1<u32>,
    mut peak: ArrayViewMut1<f64>,
) {
    let ring = ((radius * sum.len() as f64) as usize).min(sum.len() - 1);
    sum[ring] += value;
    count[ring] += 1;
    peak[ring] = peak[ring].max(value);
}

/// Stores rows into the slots of a cache.
#[fused_kernel]
pub(crate) fn cache_write(key: &[f32], slot: i64, mut cache: ArrayViewMut2<f16>) {
    if slot >= 0 {
        for i in 0..key.len() {
            cache[[slot as usize, i]] = f16::from_f32(key[i]);
        }
    }
}

/// Attention through a page table, with an online softmax.
#[fused_kernel(storage(f16, bf16))]
pub(crate) fn paged_attention(
    q: &[f32],
    keys: ArrayView3<f32>,
    values: ArrayView3<f32>,
    #[dim(p)] pages: &[u32],
    len: u32,
    #[out] o: &mut [f32],
) {
    let size = keys.dim().1;
    let (mut top, mut total) = (f32::NEG_INFINITY, 0.0);
    for t in 0..len as usize {
        let (page, place) = (pages[t / size] as usize, t % size);
        let score: f32 = (0..q.len()).map(|i| q[i] * keys[[page, place, i]]).sum();
        let next = top.max(score);
        let (old, new) = ((top - next).exp(), (score - next).exp());
        for i in 0..o.len() {
            o[i] = o[i] * old + new * values[[page, place, i]];
        }
        (top, total) = (next, total * old + new);
    }
    o.iter_mut().for_each(|v| *v /= total);
}

/// One row of a table.
#[fused_kernel(grad, storage(f16, bf16))]
pub(crate) fn embedding(id: u32, #[dim(v, n)] table: ArrayView2<f32>, #[out] y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] = table[[id as usize, i]];
    }
}

/// One entry of a table.
#[fused_kernel(grad)]
pub(crate) fn take(i: u32, table: &[f64]) -> f64 {
    table[i as usize]
}

/// A binary search.
#[fused_kernel]
pub(crate) fn bucket(edges: &[f32], x: f32) -> usize {
    edges.partition_point(|edge| *edge < x)
}

/// Touches a few entries of a long row.
#[fused_kernel]
pub(crate) fn repetition_penalty(logits: &mut [f32], #[dim(m)] seen: &[u32], penalty: f32) {
    for &token in seen {
        let v = &mut logits[token as usize];
        *v = if *v > 0.0 { *v / penalty } else { *v * penalty };
    }
}

/// One row of a sparse matrix times a vector.
#[fused_kernel(grad(x))]
pub(crate) fn sparse_dot(
    start: u32,
    end: u32,
    #[dim(z)] column: &[u32],
    #[dim(z)] value: &[f64],
    x: &[f64],
) -> f64 {
    (start as usize..end as usize)
        .map(|k| value[k] * x[column[k] as usize])
        .sum()
}
