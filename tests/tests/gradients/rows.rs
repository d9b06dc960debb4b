//! What a row kernel may hold, and still be differentiated.

use fused_kernel::ndarray::{Array1, array};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

use crate::differences::{arrays, check};

/// Checks a kernel of two rows and a number that gives one array: for many short rows and a few long
/// ones, with each input broadcast, and transposed.
macro_rules! rows {
    ($kernel:ident) => {
        for shapes in [
            [&[2, 5][..], &[2, 5], &[2]],
            [&[19, 3], &[3], &[]],
            [&[67], &[2, 67], &[2]],
            [&[2, 1], &[1], &[2]],
        ] {
            check(arrays(shapes), |tape, [x, w, k]| {
                Ok(vec![$kernel::on(tape).map(x, w, k)?])
            });
        }
        check(arrays([&[6, 3], &[6, 3], &[3]]), |tape, [x, w, k]| {
            Ok(vec![$kernel::on(tape).map(x.t(), w.t(), k)?])
        });
    };
}

#[fused_kernel(grad)]
fn softmax(x: &[f64], w: &[f64], k: f64, #[out] y: &mut [f64]) {
    let top = x.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let total: f64 = x.iter().map(|v| (k * (v - top)).exp()).sum();
    for (i, y) in y.iter_mut().enumerate() {
        *y = (k * (x[i] - top)).exp() / total * w[i];
    }
}

#[test]
fn maps_sums_and_a_shift_by_the_greatest() {
    rows!(softmax);
}

#[fused_kernel(grad)]
fn statistics(x: &[f64], w: &[f64], k: f64) -> [f64; 4] {
    let product: f64 = x
        .iter()
        .zip(w)
        .map(|(x, w)| 1.0 + 0.1 * x * w * k)
        .product();
    let least = x.iter().zip(w).map(|(x, w)| x * w).fold(k, f64::min);
    let (mut sum, mut most) = (k, -9.0_f64);
    for i in 0..x.len() {
        if x[i] > 0.0 {
            sum += x[i] * w[i] * least;
        } else {
            sum -= w[i];
        }
        most = most.max(x[i] + w[i]);
    }
    [product, least, sum, most]
}

#[test]
fn products_extremes_and_running_sums() {
    rows!(statistics);
}

#[fused_kernel(grad)]
fn whitened(x: &[f64], w: &[f64], k: f64, #[out] y: &mut [f64]) {
    let mean = x.iter().zip(w).map(|(x, w)| x * w).sum::<f64>() * 0.1;
    let spread: f64 = x.iter().map(|v| (v - mean) * (v - mean)).sum();
    for i in 0..x.len() {
        y[i] = (x[i] - mean) / (spread + 1.0) * w[i] + k;
    }
}

#[test]
fn terms_from_several_passes_are_added_up() {
    rows!(whitened);
}

#[fused_kernel(grad)]
fn stencil(x: &[f64], w: &[f64], k: f64, #[out] y: &mut [f64]) {
    let n = x.len();
    for i in 1..n {
        y[i] = (x[i] - x[i - 1]) * w[n - 1 - i] * k + x[0] * w[i / 2];
    }
}

#[test]
fn shifted_reversed_and_repeated_indices() {
    rows!(stencil);
}

#[fused_kernel(grad)]
fn gathered(x: &[f64], w: &[f64], k: f64, #[out] y: &mut [f64]) {
    for i in 0..x.len() {
        let from = ((w[i] + 2.0) * 1.5) as usize % x.len();
        y[i] = x[from] * w[i] * x[(k > 0.0) as usize % x.len()] * k;
    }
}

#[test]
fn gathers_that_collide() {
    rows!(gathered);
}

#[fused_kernel(grad)]
fn read_back(x: &[f64], w: &[f64], k: f64, #[out] y: &mut [f64]) {
    for i in 0..x.len() {
        y[i] = (x[i] * k).exp();
    }
    let total: f64 = y.iter().sum();
    for i in 0..x.len() {
        y[i] *= y[i] / total;
        y[i] += w[i];
    }
    y[0] *= y[x.len() - 1];
}

#[test]
fn an_output_that_is_read_back() {
    rows!(read_back);
}

#[fused_kernel(grad)]
fn overwritten(x: &[f64], w: &[f64], k: f64, #[out] y: &mut [f64]) {
    for i in 0..x.len() {
        y[i] = x[i] * k;
    }
    for i in 0..x.len() {
        if w[i] > 0.0 {
            y[i] = w[i] * w[i];
        }
    }
    if k > 0.0 {
        y[0] = 1.0;
    }
}

#[test]
fn an_output_that_is_overwritten() {
    rows!(overwritten);
}

#[fused_kernel(grad)]
fn halves(x: &[f64], w: &[f64], k: f64, #[out] y: &mut [f64]) {
    if x[0] > 1.0 {
        return;
    }
    let half = x.len() / 2;
    let (low, high) = (&x[..half], &x[half..]);
    let dot: f64 = low.iter().zip(high.iter().rev()).map(|(a, b)| a * b).sum();
    for (y, w) in y.iter_mut().zip(w).skip(half) {
        let mut value = *w;
        for _ in 0..3 {
            value = 0.5 * value * value + 0.1 * k;
        }
        *y = if dot > 0.0 { value * dot } else { value };
    }
}

#[test]
fn parts_of_rows_an_early_return_and_an_inner_loop() {
    rows!(halves);
}

#[fused_kernel(grad)]
fn pairwise(x: &[f64], w: &[f64], k: f64, #[out] y: &mut [f64]) {
    for i in 0..x.len() {
        let near: f64 = (0..=i).map(|j| w[j] / (1.0 + (x[i] - x[j]).powi(2))).sum();
        y[i] = near * near * k;
    }
}

#[test]
fn a_sum_inside_a_map() {
    rows!(pairwise);
}

#[fused_kernel(grad)]
fn bilinear(
    #[dim(m, n)] a: ArrayView2<f64>,
    x: &[f64],
    #[dim(m)] b: &[f64],
    #[out]
    #[dim(m)]
    y: &mut [f64],
    #[out]
    #[dim(m, n)]
    mut outer: ArrayViewMut2<f64>,
) {
    for i in 0..y.len() {
        y[i] = (0..x.len()).map(|j| a[[i, j]] * x[j]).sum::<f64>().tanh() * b[i];
        for j in 0..x.len() {
            outer[[i, j]] = b[i] * x[j] * a[[i, j]];
        }
    }
}

#[test]
fn matrices() {
    for shapes in [
        [&[2, 3, 5][..], &[2, 5], &[2, 3]],
        [&[2, 19], &[3, 19], &[2]],
        [&[9, 2, 2], &[2], &[2]],
        [&[2, 0], &[0], &[2]],
    ] {
        check(arrays(shapes), |tape, [a, x, b]| {
            Ok(<[_; 2]>::from(bilinear::on(tape).map(a, x, b)?).into())
        });
    }
}

#[fused_kernel(grad)]
fn centred_points(points: &[[f64; 2]], weights: Option<&[f64]>, #[out] y: &mut [[f64; 2]]) {
    let weight = |i: usize| {
        if let Some(weights) = weights {
            weights[i]
        } else {
            1.0
        }
    };
    let centre: f64 = (0..points.len()).map(|i| points[i][0] * weight(i)).sum();
    for (y, [a, b]) in y.iter_mut().zip(points) {
        *y = [a - centre, b * centre];
    }
}

#[test]
fn rows_of_arrays_and_optional_rows() {
    check(arrays([&[3, 9, 2], &[9]]), |tape, [points, weights]| {
        Ok(vec![
            centred_points::on(tape).map(points, Some(weights))?,
            centred_points::on(tape).map(points, Absent)?,
        ])
    });
}

#[fused_kernel(grad)]
fn dropped(x: &[f64], rng: &mut Rng, #[out] y: &mut [f64]) {
    let scale = rng.uniform::<f64>();
    for i in 0..x.len() {
        y[i] = if rng.uniform::<f64>() < 0.5 {
            0.0
        } else {
            x[i] * x[i] * scale
        };
    }
}

#[test]
fn draws_along_a_row_are_replayed() {
    check(arrays([&[3, 21]]), |tape, [x]| {
        Ok(vec![dropped::on(tape).map(x, Seed::new(3, 4))?])
    });
}

#[fused_kernel(grad)]
fn picked(x: &[f64], label: u32) -> f64 {
    x.iter().map(|v| v * v).sum::<f64>() - x[label as usize]
}

#[test]
fn a_row_of_many_blocks() {
    let x: Array1<f64> = noise(20_000, 1);
    let mut expected = 2.0 * &x;
    expected[12_345] -= 1.0;
    assert_near(
        &same_everywhere(|on| picked::on(on).vjp(&x, 12_345, 1.0).unwrap()),
        &expected,
        1e-15,
    );
}

#[test]
fn a_gradient_fails_where_its_kernel_does() {
    for on in On::compiled() {
        let error = picked::on(on)
            .vjp(&array![[1.0, 2.0], [3.0, 4.0]], &[1, 2], 1.0)
            .unwrap_err();
        assert!(
            matches!(
                error,
                fused_kernel::Error::Failed {
                    kernel: "picked",
                    index: 1,
                    ..
                }
            ),
            "{error}"
        );
    }
}

#[fused_kernel(grad)]
fn nested_totals(x: &[f64], w: &[f64], k: f64) -> (f64, f64) {
    let (mut total, mut most) = (k, k);
    for i in 0..x.len() {
        total -= x[i];
        for j in 0..=i {
            total = (x[i] * k).mul_add(w[j], total);
            most = most.max(x[i] - w[j]);
        }
    }
    (total * total, most)
}

#[test]
fn totals_that_run_through_nested_loops() {
    check(arrays([&[3, 19], &[19], &[3]]), |tape, [x, w, k]| {
        Ok(<[_; 2]>::from(nested_totals::on(tape).map(x, w, k)?).into())
    });
}

#[fused_kernel(grad)]
fn scattered(x: &[f64], w: &[f64], k: f64, #[out] y: &mut [f64]) {
    for i in 0..x.len() {
        y[((w[i] + 2.0) * 1.5) as usize % x.len()] += x[i] * w[i];
    }
    for i in 0..x.len() {
        for j in 0..x.len() - i {
            y[i + j] -= 0.1 * x[i] * w[j];
        }
    }
    for i in 0..x.len() {
        y[i] *= k;
        for j in 0..x.len() {
            y[i] += 0.1 * x[j] * w[i];
        }
        y[i] = 0.1 * y[i] * y[i];
    }
}

#[test]
fn outputs_that_are_added_to_at_any_index() {
    rows!(scattered);
}

#[fused_kernel(grad)]
fn searched(x: &[f64], w: &[f64], k: f64, #[out] y: &mut [f64], #[out] order: &mut [u32]) {
    let first = x.iter().position(|v| *v > k).unwrap_or(0);
    let (mut best, mut at) = (f64::NEG_INFINITY, 0);
    for i in 0..w.len() {
        if w[i] > best {
            (best, at) = (w[i], i);
        }
    }
    let mut found = 0;
    for i in 0..x.len() {
        y[i] = x[first] * w[at] * k * found as f64 + x[i];
        if x[i] > 0.0 {
            order[found] = i as u32;
            found += 1;
        }
    }
}

#[test]
fn searches_and_counts_need_no_derivative() {
    check(arrays([&[3, 19], &[19], &[3]]), |tape, [x, w, k]| {
        Ok(vec![searched::on(tape).map(x, w, k)?.0])
    });
}

#[fused_kernel(grad)]
fn reduced(x: &[f64], w: &[f64], k: f64) -> f64 {
    let least = x.iter().copied().fold(k, f64::min);
    let steps: f64 = x.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum();
    let pairs: f64 = w.chunks_exact(2).map(|pair| pair[0] * pair[1]).sum();
    let most = w.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    least * steps + pairs * k + most * w.iter().step_by(3).sum::<f64>()
}

#[test]
fn windows_chunks_and_steps() {
    rows!(reduced);
}
