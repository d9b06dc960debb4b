//! The CPU's vector code for the interior of a line, against the plain function: at every distance from a
//! border, and where its assumptions fail.

use fused_kernel::ndarray::{Array1, Array2, ArrayView1, ArrayViewMut1, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{On, Outcome, assert_near, assert_same, like_plain};

/// Around the number of lanes of each level, longer than a batch of deferred writes, and long enough to be aligned.
const WIDTHS: [usize; 8] = [1, 3, 9, 17, 18, 35, 301, 803];

fn image(height: usize, width: usize) -> Array2<f32> {
    let entry = |(y, x)| ((y * 131 + x * x * 7) % 251) as f32 / 7.0;
    Array2::from_shape_fn((height, width), entry)
}

/// Asserts that every CPU back end gives the same bits, which are near the plain function's.
#[track_caller]
fn on_cpus<R: Outcome>(tolerance: f64, body: impl Fn(On) -> R) {
    let first = body(On::Parallel);
    assert_near(&first, &body(On::Reference), tolerance);
    On::cpus()
        .into_iter()
        .for_each(|on| assert_same(&body(on), &first));
}

/// Clamped, wrapped, mirrored and zero borders.
#[fused_kernel(storage(f16, bf16))]
fn borders(#[index] [y, x]: [usize; 2], a: ArrayView2<f32>, bytes: ArrayView2<u8>) -> (f32, u8) {
    let (h, w) = a.dim();
    let clamped = a[[
        (y + 1).min(h - 1),
        (x as i32 - 2).clamp(0, w as i32 - 1) as usize,
    ]];
    let wrapped =
        a[[y, (x + w - 1) % w]] - a[[y, (x as isize + 3).rem_euclid(w as isize) as usize]];
    let beyond = (x + 1).min(2 * w - 2);
    let mirrored = a[[
        y,
        if beyond >= w {
            2 * w - 2 - beyond
        } else {
            beyond
        },
    ]];
    let zero = a
        .get([y.wrapping_sub(1), x.wrapping_sub(1)])
        .map_or(0.0, |v| *v);
    let byte = bytes[[y, x.saturating_sub(1)]].wrapping_sub(bytes[[y, w - 1 - x]]);
    (clamped + 2.0 * wrapped + 4.0 * mirrored + 8.0 * zero, byte)
}

#[test]
fn each_border_gives_the_plain_result_in_each_layout() {
    for width in WIDTHS {
        let (a, wide) = (image(3, width), image(3, 2 * width));
        let bytes = a.mapv(|v| (v * 7.0) as u8);
        like_plain(0, |on| borders::on(on).map(a.dim(), &a, &bytes)).unwrap();
        like_plain(0, |on| {
            borders::on(on).map([1..3, width / 3..width], &a, &bytes)
        })
        .unwrap();
        like_plain(0, |on| {
            borders::on(on).map(a.dim(), wide.slice(s![..;-1, ..;2]), &bytes)
        })
        .unwrap();
        let (half, brain) = (a.mapv(f16::from_f32), a.mapv(bf16::from_f32));
        like_plain(0, |on| borders::on(on).map(a.dim(), &half, &bytes)).unwrap();
        like_plain(0, |on| borders::on(on).map(a.dim(), &brain, &bytes)).unwrap();
    }
}

/// A window whose radius is an argument, a stride of two, and pixels.
#[fused_kernel]
fn windows(
    #[index] i: usize,
    radius: i32,
    a: ArrayView1<f32>,
    pixels: ArrayView1<[u8; 3]>,
) -> [f32; 3] {
    let mut sum = 0.0;
    for offset in -radius..=radius {
        sum += a[(i as i32 + offset).max(0) as usize];
    }
    let [red, _, blue] = pixels[i];
    [sum, a[2 * i] - 3.0 * a[2 * i + 1], red as f32 - blue as f32]
}

#[test]
fn windows_follow_their_radius_and_fail_at_the_first_bad_element() {
    for width in WIDTHS {
        let a = image(1, 2 * width + 5).row(0).to_owned();
        let pixels = image(width, 3).mapv(|v| (v * 7.0) as u8);
        let radii = Array1::from_shape_fn(width, |i| (i % 3) as i32);
        for radius in [-1, 0, 3] {
            like_plain(0, |on| windows::on(on).map(width, radius, &a, &pixels)).unwrap();
        }
        like_plain(0, |on| windows::on(on).map(width, &radii, &a, &pixels)).unwrap();
        let short = like_plain(0, |on| {
            windows::on(on).map(width, 0, a.slice(s![..width]), &pixels)
        });
        assert!(short.is_err());
    }
}

/// Gathers with 32-bit offsets, and scatters that collide.
#[fused_kernel]
fn resample(
    at: f32,
    slot: u32,
    table: ArrayView1<f32>,
    mut sums: ArrayViewMut1<f32>,
    mut last: ArrayViewMut1<f32>,
) -> f32 {
    let low = (at as usize).min(table.len() - 2);
    let value = (table[low] + (table[low + 1] - table[low]) * at.fract()).sin();
    sums[slot as usize] += value;
    if value > 0.0 {
        let next = (slot as usize + 1).min(sums.len() - 1);
        sums[next] -= 0.3 * value;
        last[slot as usize] = value;
    }
    value
}

#[test]
fn gathers_and_scatters_keep_the_order_of_the_elements() {
    let table = image(1, 40).row(0).to_owned();
    for width in WIDTHS {
        // Some positions are too large for 32-bit lanes.
        let odd = [f32::NAN, -3.5, 1e20];
        let at = Array1::from_shape_fn(width, |i| {
            if i % 41 == 20 {
                odd[i % 3]
            } else {
                (i * 37 % 400) as f32 / 10.0
            }
        });
        let slots = Array1::from_shape_fn(width, |i| (i * i % 5) as u32);
        on_cpus(1e-4, |on| {
            let (mut sums, mut last) = (vec![1.0; 5], vec![-1.0; 5]);
            let values =
                resample::on(on).map(&at, &slots, table.slice(s![..;-1]), &mut sums, &mut last);
            (values, sums, last)
        });
    }
}

/// What a stencil's gradient does: each element adds to its neighbours, and all add to one place.
#[fused_kernel]
fn spread(
    #[index] [y, x]: [usize; 2],
    v: f32,
    mut near: ArrayViewMut2<f32>,
    mut totals: ArrayViewMut1<f32>,
) {
    let w = near.ncols();
    near[[y, x.saturating_sub(1)]] += v * 0.1;
    near[[y.saturating_sub(1), (x + 1).min(w - 1)]] += v * 0.7;
    near[[y, x]] += v / 3.0;
    if v > 5.0 {
        totals[y] += v.sqrt();
    }
}

#[test]
fn dense_sums_have_the_same_bits_on_every_level() {
    for width in WIDTHS {
        let v = image(3, width);
        on_cpus(1e-5, |on| {
            let (mut near, mut totals) = (image(3, width), vec![0.5; 3]);
            spread::on(on)
                .map(v.dim(), &v, &mut near, &mut totals)
                .unwrap();
            (near, totals)
        });
    }
}

/// Pairs along a row, and a row of a table that is read in place.
#[fused_kernel(storage(f16))]
fn turn(x: &[f32], id: u32, #[dim(v, h)] table: ArrayView2<f32>, #[out] y: &mut [f32]) {
    for (i, (pair, out)) in x.chunks_exact(2).zip(y.chunks_exact_mut(2)).enumerate() {
        let by = table[[id as usize, i]];
        (out[0], out[1]) = (pair[0] * by - pair[1], pair[1] * by + pair[0]);
    }
}

#[test]
fn a_row_of_a_table_is_read_at_any_stride_and_in_its_stored_type() {
    for width in WIDTHS {
        let (x, table, ids) = (image(3, 2 * width), image(4, width), [3, 0, 2]);
        let transposed = image(width, 4).reversed_axes();
        like_plain(0, |on| turn::on(on).map(&x, &ids[..], &table)).unwrap();
        like_plain(0, |on| turn::on(on).map(&x, &ids[..], &transposed)).unwrap();
        let (x, table) = (x.mapv(f16::from_f32), table.mapv(f16::from_f32));
        like_plain(0, |on| turn::on(on).map(&x, &ids[..], &table)).unwrap();
        assert!(like_plain(0, |on| turn::on(on).map(&x, 1, table.slice(s![.., 1..]))).is_err());
    }
}

/// A loop whose iterations overlap for some arguments, and a fold in which a NaN wins.
#[fused_kernel]
fn fold_over(x: &mut [f32], from: usize, to: usize, count: usize) -> f32 {
    for i in 0..count {
        x[to + i] += x[from + i];
    }
    x.iter().copied().fold(f32::NEG_INFINITY, maximum)
}

#[test]
fn iterations_that_overlap_keep_their_order() {
    let mut rows = image(2, 300);
    rows[[1, 170]] = f32::NAN;
    let runs = [
        (0, 100, 100),
        (0, 99, 100),
        (1, 0, 200),
        (0, 3, 200),
        (7, 7, 90),
        (5, 0, 0),
    ];
    for (from, to, count) in runs {
        like_plain(0, |on| {
            let mut x = rows.clone();
            let peaks = fold_over::on(on).map(&mut x, from, to, count);
            (peaks.unwrap(), x)
        });
    }
    let far = 1 << (usize::BITS * 5 / 8);
    for (from, to, count) in [(201, 0, 100), (0, 201, 100), (0, far, 1 << 30)] {
        let failed = like_plain(0, |on| {
            fold_over::on(on).map(&mut rows.clone(), from, to, count)
        });
        assert!(failed.is_err());
    }
}

/// Arithmetic on bytes.
#[fused_kernel]
fn brighten([r, g, b]: [u8; 3], by: u8) -> [u8; 3] {
    [b.saturating_add(by), g, r >> 1]
}

/// Gathers whose lanes lie close together.
#[fused_kernel]
fn zoom(#[index] i: usize, scale: f32, a: ArrayView1<f32>) -> f32 {
    (a[(i as f32 * scale) as usize] + a[i / 2]).exp()
}

#[test]
fn narrow_lanes_and_near_gathers_reach_the_last_element() {
    for width in WIDTHS {
        let pixels = image(width, 3).mapv(|v| (v * 7.0) as u8);
        like_plain(0, |on| brighten::on(on).map(&pixels, 90)).unwrap();
        like_plain(0, |on| brighten::on(on).map(&pixels, pixels.column(1))).unwrap();
        like_plain(0, |on| brighten::on(on).map(pixels.slice(s![..;2, ..]), 90)).unwrap();
        let a = image(1, width + 3).row(0).mapv(|v| v / 40.0);
        for scale in [0.3, 0.5] {
            like_plain(4, |on| zoom::on(on).map(2 * a.len(), scale, &a)).unwrap();
        }
        like_plain(4, |on| zoom::on(on).map(a.len(), 1.0, a.slice(s![..;-1]))).unwrap();
    }
}

/// A filter whose weights are a slice, on a ring.
#[fused_kernel]
fn filter(#[index] i: usize, a: ArrayView1<f32>, weights: &[f32]) -> f32 {
    let (n, back) = (a.len(), a.len() - weights.len() / 2);
    (0..weights.len())
        .map(|k| weights[k] * a[(i + back + k) % n])
        .sum()
}

#[test]
fn a_filter_takes_shared_weights_or_its_own_for_each_element() {
    for width in WIDTHS {
        let (a, weights) = (image(1, width + 4), image(width, 5));
        like_plain(0, |on| {
            filter::on(on).map(width + 4, a.row(0), weights.row(0))
        })
        .unwrap();
        like_plain(0, |on| filter::on(on).map(width, a.row(0), &weights)).unwrap();
    }
}
