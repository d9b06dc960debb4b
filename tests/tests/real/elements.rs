use fused_kernel::Error;
use fused_kernel::ndarray::{Array, Array1, Array2, ArrayD, arr1};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

use crate::element_kernels::*;

const N: usize = 203;

fn singles(seed: u64) -> Array1<f32> {
    noise(N, seed)
}

/// Spread evenly from `low` to `high`.
fn doubles(low: f64, high: f64, seed: u64) -> Array1<f64> {
    noise::<f64, _>(N, seed).mapv(|v| low + (v + 2.0) / 4.0 * (high - low))
}

fn bytes(columns: usize, seed: u64) -> Array2<u8> {
    noise::<f32, _>((N, columns), seed).mapv(|v| ((v + 2.0) * 64.0) as u8)
}

#[test]
fn swiglu_in_each_storage() {
    let (gate, up) = (singles(1) * 5.0, singles(2));
    like_plain(0, |on| swiglu::on(on).map(&gate, &up).unwrap());
    let (gate, up) = (gate.mapv(bf16::from_f32), up.mapv(bf16::from_f32));
    let expected = Array::from_shape_fn(N, |i| {
        bf16::from_f32(swiglu(gate[i].to_f32(), up[i].to_f32()))
    });
    assert_same(
        &same_everywhere(|on| swiglu::on(on).map(&gate, &up).unwrap()),
        &expected.into_dyn(),
    );
}

#[test]
fn rope_rotates() {
    let [a, b, cos, sin] = [1, 2, 3, 4].map(singles);
    like_plain(0, |on| rope::on(on).map(&a, &b, &cos, &sin).unwrap());
    let [a, b] = [a, b].map(|part| part.mapv(f16::from_f32));
    like_plain(0, |on| rope::on(on).map(&a, &b, 0.6, 0.8).unwrap());
}

#[test]
fn adamw_with_and_without_a_master_copy() {
    let g = singles(5).mapv(bf16::from_f32);
    for has_master in [true, false] {
        like_plain(0, |on| {
            let (mut master, mut m, mut v) = (singles(1), singles(2), singles(3).mapv(f32::abs));
            let mut p = master.mapv(bf16::from_f32);
            adamw::on(on)
                .map(
                    &mut p,
                    has_master.then_some(&mut master),
                    &mut m,
                    &mut v,
                    &g,
                    0.01,
                )
                .unwrap();
            assert_eq!(master != singles(1), has_master);
            (p, master, m, v)
        });
    }
}

#[test]
fn dropout_draws_the_plain_stream() {
    let x = singles(1);
    let y = like_plain(0, |on| {
        dropout::on(on).map(&x, 0.25, Seed::new(7, 3)).unwrap()
    });
    assert!((30..70).contains(&y.iter().filter(|v| **v == 0.0).count()));
}

#[test]
fn dequantise_unpacks_nibbles() {
    let (nibbles, scale) = (bytes(16, 1), singles(2).mapv(f16::from_f32));
    let y = like_plain(0, |on| dequantise::on(on).map(&nibbles, &scale).unwrap());
    assert_eq!(y.shape(), [N, 32]);
}

#[test]
fn drying_reads_its_table_and_fails_only_where_it_is_reached() {
    let (t, humidity, latitude) = (
        doubles(-10.0, 30.0, 1),
        doubles(0.0, 100.0, 2),
        doubles(-90.0, 90.0, 3),
    );
    let quarter = Array::from_shape_fn(N, |i| (i % 4 + 1) as u8);
    let previous = doubles(0.0, 9.0, 4).mapv(|v| if v > 8.0 { f64::NAN } else { v });
    like_plain(0, |on| {
        drying::on(on)
            .map(&t, &humidity, &quarter, &latitude, &previous)
            .unwrap()
    });

    // The first two elements never call `daylight`.
    let (t, previous) = (
        arr1(&[5.0, -5.0, 5.0, 5.0, 5.0]),
        arr1(&[f64::NAN, 1.0, 1.0, 1.0, 1.0]),
    );
    let latitude = arr1(&[99.0, 99.0, 0.0, 99.0, 0.0]);
    for on in On::compiled() {
        let mut out = arr1(&[7.0; 5]);
        let error = drying::on(on)
            .map_into(&t, 50.0, &[1, 1, 1, 1, 5], &latitude, &previous, &mut out)
            .unwrap_err();
        assert!(matches!(error, Error::Failed { index: 3, .. }), "{error}");
        assert!(
            error.to_string().contains("latitude out of range"),
            "{error}"
        );
        assert_same(
            &out,
            &arr1(&[f64::NAN, 1.0, drying(5.0, 50.0, 1, 0.0, 1.0), 7.0, 7.0]),
        );
    }
}

#[test]
fn implied_vol_inverts_option_price() {
    let (s, k, t, vol) = (
        doubles(20.0, 30.0, 1),
        doubles(20.0, 30.0, 2),
        doubles(0.5, 2.0, 3),
        doubles(0.2, 0.9, 4),
    );
    let (mut call, put) =
        same_everywhere(|on| option_price::on(on).map(&s, &k, &t, 0.03, &vol).unwrap());
    assert_near(
        &(call.clone(), put),
        &option_price::on(Reference)
            .map(&s, &k, &t, 0.03, &vol)
            .unwrap(),
        1e-13,
    );

    call[0] = -1.0;
    let (found, converged) =
        same_everywhere(|on| implied_vol::on(on).map(&call, &s, &k, &t, 0.03).unwrap());
    assert!(found[0].is_nan() && !converged[0]);
    assert!((1..N).all(|i| converged[i] && (found[i] - vol[i]).abs() < 1e-8));
}

#[test]
fn quaternions_multiply() {
    let (p, q): (Array2<f64>, Array1<f64>) = (noise((N, 4), 1), noise(4, 2));
    like_plain(0, |on| quaternion_product::on(on).map(&p, &q).unwrap());
}

#[test]
fn mandelbrot_lanes_leave_one_by_one() {
    let (re, im) = (singles(1), noise::<f32, _>((9, 1), 2) / 2.0);
    let counts = like_plain(0, |on| mandelbrot::on(on).map(&re, &im, 255).unwrap());
    assert!(
        [1, 2, 255]
            .iter()
            .all(|count| counts.iter().any(|n| n == count))
    );
}

#[test]
fn haversine_in_each_type() {
    let [lat0, lat1] = [1, 2].map(|seed| doubles(-80.0, 80.0, seed));
    let [lon0, lon1] = [3, 4].map(|seed| doubles(-60.0, 60.0, seed));
    let exact: ArrayD<f64> = like_plain(32, |on| {
        haversine::on(on).map(&lat0, &lon0, &lat1, &lon1).unwrap()
    });
    let [lat0, lon0, lat1, lon1] =
        [lat0, lon0, lat1, lon1].map(|degrees| degrees.mapv(|v| v as f32));
    let rough = like_plain(32, |on| {
        haversine::on(on).map(&lat0, &lon0, &lat1, &lon1).unwrap()
    });
    assert_near(&rough.mapv(f64::from), &exact, 1e-4);
}

#[test]
fn yuyv_converts_in_fixed_point() {
    let frame = bytes(4, 1);
    assert_eq!(
        like_plain(0, |on| yuyv::on(on).map(&frame).unwrap()).shape(),
        [N, 2, 3]
    );
}

#[test]
fn unit_norm_updates_complex_bins() {
    like_plain(4, |on| {
        let mut bins = Array::from_iter(
            singles(1)
                .into_iter()
                .zip(singles(2))
                .map(|(re, im)| Complex::new(re, im)),
        );
        let mut level = singles(3).mapv(f32::abs);
        unit_norm::on(on).map(&mut bins, &mut level, 0.9).unwrap();
        (bins, level)
    });
}
