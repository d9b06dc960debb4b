//! Code that takes a cheaper way when it finds, at run time, that its lanes or steps agree.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array1, Array2, ArrayD, IxDyn};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

/// Has costly work on `a` alone, on `a` and `b`, and on `c`, with a mask among the results.
#[fused_kernel]
fn layered(a: f32, b: f64, c: Option<f32>, d: f32) -> f64 {
    let root = (a.abs().sqrt() / 3.0).sqrt();
    let steep = 1.0 / (a / 7.0) > 5.0;
    let both = (f64::from(root) / b).abs().sqrt();
    let extra = if let Some(c) = c {
        c.abs().sqrt() / c
    } else {
        2.0
    };
    if steep {
        both + f64::from(d * extra)
    } else {
        both * f64::from(d + root)
    }
}

/// A chain of dependent operations, long enough that AVX2 runs it in several loops.
#[fused_fn]
fn chain(x: f32) -> f32 {
    let mut y = x;
    for _ in 0..6 {
        y = (y * y + 0.25).sqrt() / 1.5 - x;
    }
    y
}

/// As `layered`, with such chains, and with values of every kind alive across them.
#[fused_kernel]
fn deep(a: f32, b: f64, c: Option<f32>, d: f32) -> (f64, u8) {
    let (first, is_small, whole) = (chain(a), a < 0.5, (d * 40.0) as i8);
    let is_wide = f64::from(first) < b;
    let both = f64::from(chain((f64::from(first) / b) as f32));
    let last = chain(d + c.unwrap_or(first));
    let result = if is_small ^ is_wide { both } else { b };
    (result + f64::from(last), whole as u8)
}

#[fused_kernel]
fn deep_in_place(x: f32, y: f32) -> f32 {
    x + chain(x + y) * y
}

#[test]
fn a_body_of_several_loops_reads_each_input_before_it_writes() {
    for len in [1, 15, 256, 257, 2500] {
        let (x, y): (Array1<f32>, Array1<f32>) = (noise(len, 1), noise(len, 2));
        like_plain(0, |on| {
            let mut x = x.clone();
            deep_in_place::on(on)
                .update(&mut x, &y)
                .map(|()| x.into_dyn())
        })
        .unwrap();
    }
}

#[test]
fn work_on_broadcast_arguments_is_right_for_every_mix_of_them() {
    let rows = [
        (0, 0b0001),
        (0, 0b0111),
        (0b0010, 0b0101),
        (0b0001, 0b0010),
        (0b0100, 0b1011),
    ];
    for (scalars, rows) in (0..16).map(|scalars| (scalars, 0)).chain(rows) {
        let shape = |position: u32| {
            let is_scalar = scalars >> position & 1 == 1;
            let is_row = rows >> position & 1 == 1;
            IxDyn(&[if is_row { 1 } else { 3 }, if is_scalar { 1 } else { 1100 }])
        };
        let [a, c, d] = [0, 2, 3].map(|position| noise::<f32, _>(shape(position), position.into()));
        let b: ArrayD<f64> = noise(shape(1), 1);
        like_plain(0, |on| layered::on(on).map(&a, &b, Some(&c), &d)).unwrap();
        like_plain(0, |on| layered::on(on).map(&a, &b, Absent, &d)).unwrap();
        like_plain(0, |on| deep::on(on).map(&a, &b, Some(&c), &d)).unwrap();
        like_plain(0, |on| deep::on(on).map(&a, &b, Absent, &d)).unwrap();
    }
}

#[test]
fn work_on_a_broadcast_row_is_right_in_every_tile() {
    let (a, b): (Array1<f32>, Array1<f64>) = (noise(1300, 1), noise(1300, 2));
    let d: Array2<f32> = noise((37, 1300), 3);
    like_plain(0, |on| layered::on(on).map(&a, &b, Some(&a), &d)).unwrap();
    like_plain(0, |on| deep::on(on).map(&a, &b, Some(&a), &d)).unwrap();
}

const TABLE: [f32; 40] = [2.0; 40];

#[fused_kernel]
fn guarded(x: f32, index: usize, steps: u64) -> f32 {
    assert!(x > -10.0);
    let table: [f32; 40] = TABLE;
    let mut value = table[index].sqrt() / 3.0;
    let mut root = 2.0f32;
    for _ in 0..steps {
        root = root.sqrt() + 1.0;
    }
    value += root;
    x * value
}

#[test]
fn work_on_a_scalar_does_not_run_ahead_of_its_checks() {
    let x: Array1<f32> = noise(300, 1);
    like_plain(0, |on| guarded::on(on).map(&x, 39, 3)).unwrap();
    let wild = like_plain(0, |on| guarded::on(on).map(&x, usize::MAX / 16, u64::MAX));
    assert!(matches!(wild, Err(Error::Failed { index: 0, .. })));
}

#[fused_kernel]
fn echo(x: &[f32], delay: usize, #[out] y: &mut [f32]) {
    let mut level = 0.0;
    for i in 0..x.len() {
        level = 0.5 * level + x[i];
        if i >= delay {
            y[i - delay] = level - x[i - delay];
        }
    }
}

#[test]
fn rows_may_share_an_index_or_not() {
    let x: Array2<f32> = noise((70, 9), 1);
    let delays: [fn(usize) -> usize; 4] = [
        |_| 2,
        |row| row % 5,
        |row| 2 + 9 * usize::from(row == 0),
        |row| 2 + row / 69,
    ];
    for delay in delays {
        let delay = Array1::from_shape_fn(70, delay);
        like_plain(0, |on| echo::on(on).map(&x, &delay)).unwrap();
    }
}
