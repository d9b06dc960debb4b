//! Elementwise launches: every way in which an argument can lie in memory.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array1, Array2, ArrayD, Axis, IxDyn, array, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{On, like_plain, noise, same_everywhere, stream};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::kernels::{axpby, bias_gelu, blend, cross, escapes, product, quotient, swiglu, tabled};

#[test]
fn vectors_tails_and_misaligned_starts() {
    let x: Array1<f32> = noise(1100, 1);
    let (narrow, bytes) = (
        x.mapv(bf16::from_f32),
        x.mapv(|v| v.to_bits() as u8 ^ (v * 60.0) as u8),
    );
    for (start, len) in [(0, 1024), (0, 1027), (1, 1024), (4, 19), (16, 1084)] {
        let part = s![start..start + len];
        like_plain(0, |on| {
            axpby::on(on).map(2.5, x.slice(part), 0.5, x.slice(s![..len]))
        })
        .unwrap();
        same_everywhere(|on| swiglu::on(on).map(narrow.slice(part), narrow.slice(s![..len])))
            .unwrap();
        like_plain(0, |on| {
            blend::on(on).map(bytes.slice(part), bytes.slice(s![..len]))
        })
        .unwrap();
    }
}

#[test]
fn a_scalar_stays_f32_beside_narrow_arrays() {
    let gate = Array1::from_elem(16, f16::from_f32(16.0));
    let large =
        same_everywhere(|on| swiglu::on(on).map(&gate.mapv(|v| v / f16::from_f32(16384.0)), 1e6));
    assert!(
        large
            .unwrap()
            .iter()
            .all(|v| (v.to_f32() - 488.5).abs() < 0.5)
    );
}

#[test]
fn a_grid_smaller_than_the_work_covers_it() {
    let x: Array1<f32> = noise(600_000, 2);
    like_plain(0, |on| axpby::on(on).map(2.0, &x, 1.0, 3.0)).unwrap();
    like_plain(0, |on| {
        axpby::on(on).map(2.0, x.slice(s![..;-4]), 1.0, x.slice(s![..;4]))
    })
    .unwrap();
}

#[test]
fn broadcast_rows_columns_and_transposes() {
    for (height, width) in [(40, 64), (37, 52), (21, 35), (70, 3)] {
        let (x, other): (Array2<f32>, Array2<f32>) =
            (noise((height, width), 3), noise((width, height), 4));
        same_everywhere(|on| bias_gelu::on(on).map(&x, x.row(0))).unwrap();
        same_everywhere(|on| bias_gelu::on(on).map(&x, x.slice(s![.., ..1]))).unwrap();
        like_plain(0, |on| axpby::on(on).map(1.0, &x, -2.0, other.t())).unwrap();
        like_plain(0, |on| {
            let mut out = Array2::zeros((width, height));
            axpby::on(on)
                .map_into(1.0, &x, -2.0, &x, out.view_mut().reversed_axes())
                .unwrap();
            out
        });
    }
}

#[test]
fn small_arrays_interleaved_and_planar() {
    let (a, b): (Array2<f32>, Array2<f32>) = (noise((70, 3), 5), noise((3, 70), 6));
    like_plain(0, |on| cross::on(on).map(&a, b.t())).unwrap();
    like_plain(0, |on| cross::on(on).map(&a, a.slice(s![9, ..;-1]))).unwrap();
}

#[test]
fn many_axes_that_do_not_merge() {
    let x: ArrayD<f32> = noise(IxDyn(&[2; 12]), 7);
    like_plain(0, |on| axpby::on(on).map(1.0, &x, 2.0, x.t())).unwrap();
}

/// An array of this shape, whose axes lie in memory in another order, spaced out or backwards.
fn scrambled(shape: &[usize], choices: &[(u8, isize, bool)]) -> ArrayD<f32> {
    let mut order: Vec<_> = (0..shape.len()).collect();
    order.sort_by_key(|&axis| choices[axis].0);
    let len = |axis: usize| {
        if choices[axis].2 {
            1
        } else {
            shape[axis] * choices[axis].1.unsigned_abs()
        }
    };
    let stored: ArrayD<f32> = noise(
        IxDyn(&order.iter().map(|&axis| len(axis)).collect::<Vec<_>>()),
        8,
    );
    let back: Vec<_> = (0..shape.len())
        .map(|axis| order.iter().position(|&other| other == axis).unwrap())
        .collect();
    let mut array = stored.permuted_axes(back);
    for (axis, choice) in choices.iter().enumerate().take(shape.len()) {
        array.slice_axis_inplace(
            Axis(axis),
            fused_kernel::ndarray::Slice::new(0, None, choice.1),
        );
    }
    array
}

/// Two arrays that broadcast together.
pub fn layouts() -> impl Strategy<Value = [ArrayD<f32>; 2]> {
    use prop::{bool::weighted, collection::vec, sample::select};
    let choices = || vec((0..3u8, select(&[1, 1, 1, 1, -1, 2][..]), weighted(0.2)), 4);
    let shape = vec(select(&[0, 1, 2, 3, 4, 4, 5, 8, 8, 12, 17][..]), 0..=4);
    (shape, choices(), choices())
        .prop_map(|(shape, a, b)| [scrambled(&shape, &a), scrambled(&shape, &b)])
}

pub fn seeded() -> Config {
    Config {
        cases: 150,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn any_layouts([x, y] in layouts()) {
        like_plain(0, |on| axpby::on(on).map(3.0, &x, &y, &x)).unwrap();
    }
}

#[test]
fn the_lowest_failure_is_reported_and_its_output_is_kept() {
    let n = Array2::from_shape_fn((40, 52), |(i, j)| if (i, j) == (30, 2) { 13 } else { 100 });
    let d = Array2::from_shape_fn((52, 40), |(j, i)| i32::from((i, j) != (7, 50)) * 5);
    for on in On::gpus() {
        let mut out = Array2::from_elem((40, 52), -1);
        let error = quotient::on(on).map_into(&n, d.t(), &mut out).unwrap_err();
        assert!(
            matches!(error, Error::Failed { index, .. } if index == 7 * 52 + 50),
            "{error}"
        );
        assert_eq!(error, quotient::map(&n, d.t()).unwrap_err());
        assert_eq!((out[[7, 50]], out[[30, 2]]), (-1, -1));
        assert_eq!(out.iter().filter(|&&v| v == 20).count(), 40 * 52 - 2);
    }
}

#[test]
fn constants_tables_and_opaque_helpers() {
    like_plain(0, |on| tabled::on(on).map(&Array1::from_iter(0..40u8))).unwrap();
    let halves = array![1.5, -2.0, 0.0].mapv(f16::from_f32);
    like_plain(0, |on| {
        escapes::on(on).map(&[1u32, 6, 0xf000_0001], &halves)
    })
    .unwrap();
}

#[fused_kernel]
fn größe(class: f32, r#int: f32, λ: f32, __x: f32) -> f32 {
    let (index, call, lane, r#for) = (class + r#int, λ * 2.0, __x - 1.0, 0.5);
    assert!(index != 7.0, "*/ \" \\\n #error");
    index * call + lane * r#for
}

#[test]
fn names_that_mean_something_in_cpp() {
    like_plain(0, |on| größe::on(on).map(&[1.0f32, 2.0], 3.0, 4.0, 5.0)).unwrap();
    assert!(größe::CUDA_SOURCE.is_ascii() && !größe::CUDA_SOURCE.contains("#error"));
}

#[fused_kernel]
#[expect(clippy::too_many_arguments, reason = "that is what it tests")]
fn wide(
    a: [f32; 2],
    b: [f32; 2],
    c: [f32; 2],
    d: [f32; 2],
    e: [f32; 2],
    f: [f32; 2],
    g: [f32; 2],
    h: [f32; 2],
    i: [f32; 2],
    j: [f32; 2],
    k: [f32; 2],
    l: [f32; 2],
    m: [f32; 2],
    n: [f32; 2],
    o: [f32; 2],
    p: [f32; 2],
    q: [f32; 2],
    r: [f32; 2],
    s: [f32; 2],
    t: [f32; 2],
    u: [f32; 2],
    v: [f32; 2],
    w: [f32; 2],
    x: [f32; 2],
    y: [f32; 2],
    z: [f32; 2],
    aa: [f32; 2],
    ab: [f32; 2],
    ac: [f32; 2],
    ad: [f32; 2],
    ae: [f32; 2],
    af: [f32; 2],
) -> f32 {
    let all = [
        a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, aa, ab, ac,
        ad, ae, af,
    ];
    all.iter()
        .fold(0.0, |sum, pair| sum * 0.5 + pair[0] - pair[1])
}

#[test]
fn operands_beyond_the_parameter_limit() {
    assert!(wide::CUDA_SOURCE.contains("spilled: true"));
    let (a, b): (&Array2<f32>, &Array2<f32>) = (&noise((9, 2), 9), &noise((9, 2), 10));
    like_plain(0, |on| {
        wide::on(on).map(
            a, b, a, a, b, a, b, b, a, b, a, a, b, a, b, b, a, b, a, a, b, a, b, b, a, b, a, a, b,
            a, b, b,
        )
    })
    .unwrap();
}

#[test]
fn too_many_axes_is_an_error() {
    let stream = stream();
    let x = stream.zeros::<f32>(&[64]).unwrap();
    let windows = x.view().strided(0, &[2; 40], &[1; 40]).unwrap();
    let error = product::on(&stream)
        .reduce(Sum, .., windows, 1.0)
        .unwrap_err();
    assert!(
        matches!(&error, Error::Limit(message) if message.contains("limit of 34")),
        "{error}"
    );
}
