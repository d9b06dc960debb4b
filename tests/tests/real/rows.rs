use fused_kernel::Error;
use fused_kernel::ndarray::{Array, Array1, Array2, Array3, Axis, arr1, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

use crate::row_kernels::*;

/// Many short rows, which get lanes across them, down to one that is longer than a block.
const SHAPES: [(usize, usize); 7] = [
    (70, 1),
    (70, 3),
    (37, 17),
    (37, 67),
    (5, 256),
    (3, 1030),
    (1, 9001),
];

#[test]
fn norms() {
    for (rows, n) in SHAPES {
        let [x, skip] = [1, 2].map(|seed| noise::<f32, _>((rows, n), seed));
        let [w, b] = [3, 4].map(|seed| noise::<f32, _>(n, seed));
        near_plain(1e-4, |on| rms_norm::on(on).map(&x, &w, 1e-5).unwrap());
        near_plain(1e-4, |on| {
            add_norm::on(on).map(&x, &skip, &w, &b, 1e-5).unwrap()
        });
    }
}

#[test]
fn a_norm_does_not_cancel() {
    let x = [10_000.0_f32, 10_001.0, 10_002.0, 10_003.0];
    let (y, ..) = near_plain(1e-6, |on| {
        add_norm::on(on)
            .map(&x, &[0.0; 4], &[1.0; 4], &[0.0; 4], 1e-5)
            .unwrap()
    });
    assert_near(
        &y,
        &arr1(&[-1.341_635_4_f32, -0.447_211_8, 0.447_211_8, 1.341_635_4]).into_dyn(),
        2e-7,
    );
}

#[test]
fn narrow_storage_keeps_its_statistics_full() {
    let [x, skip] = [1, 2].map(|seed| noise::<f32, _>((9, 130), seed).mapv(f16::from_f32));
    let [w, b] = [3, 4].map(|seed| noise::<f32, _>(130, seed).mapv(f16::from_f32));
    let (_, mean, _) = near_plain(2e-3, |on| {
        add_norm::on(on).map(&x, &skip, &w, &b, 1e-5).unwrap()
    });
    let exact = (x.mapv(f16::to_f32) + skip.mapv(f16::to_f32))
        .mean_axis(Axis(1))
        .unwrap();
    assert_near(&mean, &exact.into_dyn(), 1e-6);
}

#[test]
fn a_row_has_the_same_bits_alone_and_among_others() {
    for n in [1, 5, 16, 33, 64, 65, 200, 4097] {
        let (x, w) = (noise::<f32, _>((n, 67), 1), noise::<f32, _>(n, 2));
        for on in On::compiled() {
            let all = rms_norm::on(on).map(x.t(), &w, 1e-5).unwrap();
            let alone = rms_norm::on(on)
                .map(&x.column(40).to_owned(), &w, 1e-5)
                .unwrap();
            assert_same(&all.index_axis(Axis(0), 40).to_owned(), &alone);
        }
    }
}

#[test]
fn causal_softmax_masks_and_checks_its_row() {
    for (rows, n) in SHAPES {
        let (x, row) = (
            noise::<f32, _>((rows, n), 1),
            Array::from_shape_fn(rows, |i| (n - 1 + 7 * i) % n),
        );
        near_plain(1e-6, |on| {
            causal_softmax::on(on).map(&x, &row, 3.0).unwrap()
        });
        let mut row = row;
        row.slice_mut(s![rows / 2..]).fill(n);
        for on in On::all() {
            let error = causal_softmax::on(on).map(&x, &row, 3.0).unwrap_err();
            assert!(
                matches!(error, Error::Failed { index, .. } if index == rows / 2),
                "{error}"
            );
        }
    }
}

#[test]
fn moving_mean_keeps_its_order() {
    for (rows, n) in SHAPES {
        let a = noise::<f64, _>((rows, n), 1).mapv(|v| if v > 1.0 { f64::NAN } else { v / 3.0 });
        let windows = Array::from_shape_fn(rows, |i| i % 9 + 1);
        like_plain(0, |on| moving_mean::on(on).map(&a, &windows).unwrap());
        let a = a.mapv(|v| v as f32);
        like_plain(0, |on| moving_mean::on(on).map(&a, 4).unwrap());
    }
}

#[test]
fn nan_variance_skips_nans() {
    for (rows, n) in SHAPES.into_iter().chain([(4, 0), (1, 300_000)]) {
        let a = noise::<f64, _>((rows, n), 1).mapv(|v| if v > 1.0 { f64::NAN } else { v / 3.0 });
        near_plain(1e-12, |on| nan_variance::on(on).map(&a, 1).unwrap());
    }
}

#[test]
fn regrid_searches_and_gathers() {
    for (rows, n) in SHAPES.into_iter().skip(1) {
        let mut z = noise::<f64, _>((rows, n), 1).mapv(|v| v.abs() + 0.01);
        z.accumulate_axis_inplace(Axis(1), |before, v| *v += before);
        let (f, levels) = (
            noise::<f64, _>((rows, n), 2),
            Array1::linspace(-1.0, 1.2 * n as f64, 23),
        );
        like_plain(0, |on| regrid::on(on).map(&f, &z, &levels).unwrap());
    }
    for on in On::all() {
        assert!(matches!(
            regrid::on(on).map(&[1.0], &[0.0], &[0.5]),
            Err(Error::Failed { .. })
        ));
    }
}

#[test]
fn biquad_carries_its_state() {
    for (rows, n) in SHAPES {
        like_plain(0, |on| {
            let (mut audio, mut state): (Array2<f32>, Array2<f32>) =
                (noise((rows, n), 1), noise((rows, 2), 2));
            biquad::on(on)
                .map(&mut audio, &mut state, &[0.2, 0.4, 0.2], &[-0.5, 0.3])
                .unwrap();
            (audio, state)
        });
    }
}

#[test]
fn matvec_agrees_with_ndarray() {
    for (batch, m, n) in [(40, 3, 3), (2, 5, 130), (1, 300, 700), (2, 4, 0)] {
        let (a, x): (Array3<f32>, Array1<f32>) = (noise((batch, m, n), 1), noise(n, 2));
        let y = near_plain(1e-4, |on| matvec::on(on).map(&a, &x).unwrap());
        assert_near(
            &y.index_axis(Axis(0), 0).to_owned(),
            &a.index_axis(Axis(0), 0).dot(&x).into_dyn(),
            1e-4,
        );
        near_plain(1e-4, |on| {
            matvec::on(on).map(a.slice(s![.., ..;-1, ..]), &x).unwrap()
        });
    }
}
