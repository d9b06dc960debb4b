//! Rows: iterator chains, slices, and output rows.

use fused_kernel::ndarray::{Array2, Array3, arr1, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

const SHAPES: [(usize, usize); 6] = [(3, 0), (70, 1), (70, 5), (19, 67), (2, 700), (1, 9001)];

fn integers(shape: (usize, usize), seed: u64) -> Array2<i32> {
    noise::<f32, _>(shape, seed).mapv(|v| (v * 50.0) as i32)
}

#[fused_kernel]
fn statistics(x: &[i32], y: &[i32]) -> ([i64; 10], [bool; 3]) {
    let (head, tail) = x.split_at(x.len() / 2);
    let mut positive = 0_u8;
    for v in x {
        if *v > 0 {
            positive = positive.wrapping_add(3);
        }
    }
    let totals = [
        x.iter()
            .zip(y.iter().rev())
            .map(|(a, b)| i64::from(a * b))
            .sum(),
        x.iter()
            .enumerate()
            .filter(|(_, v)| **v > 10)
            .map(|(i, _)| i as i64)
            .sum(),
        x.iter().filter(|v| **v % 2 == 0).count() as i64,
        x.iter().map(|v| i64::from(v.signum() | 1)).product(),
        x.iter().copied().fold(i32::MIN, i32::max).into(),
        x.iter()
            .fold(7_i64, |hash, v| hash.wrapping_mul(31) ^ i64::from(*v)),
        x.windows(2)
            .map(|pair| i64::from(pair[1] - pair[0]).abs())
            .sum(),
        head.iter()
            .skip(1)
            .step_by(3)
            .zip(tail)
            .map(|(a, b)| i64::from(a - b))
            .sum(),
        x.iter().position(|v| *v > 95).map_or(-1, |at| at as i64)
            + i64::from(x.last().copied().unwrap_or(0)),
        positive.into(),
    ];
    (
        totals,
        [
            x.iter().any(|v| *v == 42),
            x.iter().all(|v| *v < 99),
            x.is_empty(),
        ],
    )
}

#[test]
fn iterator_chains() {
    for shape in SHAPES {
        let (x, y) = (integers(shape, 1), integers(shape, 2));
        like_plain(0, |on| {
            statistics::on(on).map(&x, y.slice(s![.., ..;-1])).unwrap()
        });
    }
}

#[fused_kernel]
fn partly_written(
    x: &[i32],
    #[out] first: &mut [i32],
    #[out] added: &mut [i32],
    #[out] running: &mut [i32],
) {
    if x.is_empty() {
        return;
    }
    first[0] = x[0];
    for i in 0..x.len() {
        added[i] += x[i];
    }
    for i in 1..x.len() {
        running[i] = running[i - 1] + x[i];
    }
}

#[test]
fn an_output_row_starts_as_zeros() {
    for shape in SHAPES {
        let x = integers(shape, 1);
        let (_, added, _) = like_plain(0, |on| {
            let [mut first, mut added, mut running] = [2, 3, 4].map(|seed| integers(shape, seed));
            partly_written::on(on)
                .map_into(&x, (&mut first, &mut added, &mut running))
                .unwrap();
            (first, added, running)
        });
        assert_eq!(added, x);
    }
}

#[fused_kernel]
fn histogram(
    x: &[i32],
    #[out]
    #[dim(bins)]
    counts: &mut [u32],
) {
    for v in x {
        counts[v.unsigned_abs() as usize % counts.len()] += 1;
    }
}

#[test]
fn a_dimension_may_come_from_the_output() {
    for shape in SHAPES {
        like_plain(0, |on| {
            let mut counts = Array2::ones((shape.0, 7));
            histogram::on(on)
                .map_into(&integers(shape, 1), &mut counts)
                .unwrap();
            counts
        });
    }
}

#[fused_kernel]
fn swapped_pairs(x: &mut [i32], taps: [i32; 2]) {
    for pair in x.chunks_exact_mut(2) {
        (pair[0], pair[1]) = (pair[1] * taps[0], pair[0] * taps[1]);
    }
    let quarter = x.len() / 4;
    x[..quarter].fill(-1);
    x[quarter..]
        .iter_mut()
        .enumerate()
        .for_each(|(i, v)| *v += i as i32);
}

#[test]
fn a_row_is_updated_in_place() {
    for shape in SHAPES {
        like_plain(0, |on| {
            let mut x = integers(shape, 1);
            swapped_pairs::on(on).map(&mut x, &[2, -3]).unwrap();
            x
        });
    }
}

#[fused_kernel]
fn outer(
    #[dim(m)] points: &[[i32; 2]],
    x: &[i32],
    #[out]
    #[dim(m, n)]
    mut table: ArrayViewMut2<i32>,
) {
    for (i, [slope, offset]) in points.iter().enumerate() {
        for j in 0..table.ncols() {
            table[[i, j]] = slope * x[j] + offset;
        }
    }
}

#[test]
fn rows_of_arrays_and_an_output_matrix() {
    for (batch, m, n) in [(40, 2, 3), (2, 9, 70)] {
        let points =
            Array3::from_shape_fn((batch, m, 2), |(a, b, c)| (a + 3 * b) as i32 - 7 * c as i32);
        let table = like_plain(0, |on| {
            outer::on(on).map(&points, &integers((1, n), 1)).unwrap()
        });
        assert_eq!(table.shape(), [batch, m, n]);
    }
}

#[fused_kernel(storage(f16))]
fn centred(x: &[f32], #[out] y: &mut [f32]) {
    for i in 0..x.len() {
        y[i] = x[i] + 4096.0;
    }
    for v in y {
        *v -= 4096.0;
    }
}

#[test]
fn a_narrow_row_is_read_back_as_f32() {
    let x = arr1(&[0.25, -1.5, 3.0]).mapv(f16::from_f32);
    assert_same(
        &like_plain(0, |on| centred::on(on).map(&x).unwrap()),
        &x.into_dyn(),
    );
}

#[fused_kernel]
fn softmax(x: &[f64], #[out] p: &mut [f64]) -> f64 {
    let top = x.iter().fold(f64::NEG_INFINITY, |top, v| top.max(*v));
    let total: f64 = x.iter().map(|v| (v - top).exp()).sum();
    for (p, v) in p.iter_mut().zip(x) {
        *p = (v - top).exp() / total;
    }
    total
}

#[test]
fn results_kept_between_passes_are_the_same() {
    for shape in SHAPES {
        near_plain(1e-13, |on| {
            softmax::on(on).map(&noise::<f64, _>(shape, 1)).unwrap()
        });
    }
}

#[fused_kernel]
fn total(x: &[f32]) -> f32 {
    x.iter().sum()
}

#[test]
fn a_long_sum_stays_accurate() {
    let x = vec![0.1_f32; 1 << 21];
    let found = same_on_cpus(1e-5, |on| total::on(on).map(&x).unwrap());
    assert!((f64::from(found[[]]) / (f64::from(0.1_f32) * x.len() as f64) - 1.0).abs() < 1e-6);
}

#[fused_kernel]
fn noisy(x: &[f32], rng: &mut Rng, #[out] y: &mut [f32]) -> u32 {
    for i in 0..x.len() {
        y[i] = x[i] + rng.uniform::<f32>();
    }
    rng.bits()
}

#[test]
fn a_row_draws_in_order() {
    for shape in SHAPES {
        like_plain(0, |on| {
            noisy::on(on)
                .map(&noise::<f32, _>(shape, 1), Seed::new(1, 2))
                .unwrap()
        });
    }
}

#[fused_kernel]
fn extremes(x: &[i16], pixel: [u8; 3]) -> (i16, i16, u8) {
    let even = x.iter().copied().filter(|v| v % 2 == 0).min();
    let brightest = *pixel.iter().max().expect("a pixel has channels");
    (
        *x.iter().max().expect("the row is empty"),
        even.unwrap_or(1),
        brightest,
    )
}

#[test]
fn integers_have_a_least_and_a_greatest() {
    let x = [[-7, i16::MIN, 4], [-3, -9, -5]];
    let (most, even, brightest) = like_plain(0, |on| {
        extremes::on(on).map(&x, &[[1, 9, 4], [0; 3]]).unwrap()
    });
    assert_eq!([most[0], most[1], even[0], even[1]], [4, -3, i16::MIN, 1]);
    assert_eq!([brightest[0], brightest[1]], [9, 0]);
    let empty = same_everywhere(|on| extremes::on(on).map(&[0; 0], &[0; 3]));
    assert!(empty.unwrap_err().to_string().contains("the row is empty"));
}
