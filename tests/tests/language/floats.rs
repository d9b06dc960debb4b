//! The float methods that are exact, `half`'s types, and `Complex`.

use fused_kernel::ndarray::{Array1, Array2};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

const AWKWARD: [f64; 18] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -2.5,
    3.75,
    1e-3,
    1e-40,
    1e-310,
    8_388_609.0,
    -4.5e15,
    65_520.0,
    1e38,
    1e308,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];

fn column<T: Copy>(values: &[T]) -> Array2<T> {
    Array2::from_shape_fn((values.len(), 1), |(i, _)| values[i])
}

#[fused_kernel(types(Real = [f32, f64]))]
fn exact(a: Real, b: Real) -> ([Real; 19], [bool; 10]) {
    let values = [
        a + b,
        a - b,
        a * b,
        a / b,
        a % b,
        -a / 8.0,
        a.abs().sqrt(),
        a.mul_add(b, 1.0),
        a.floor(),
        a.ceil(),
        a.trunc(),
        a.fract(),
        a.recip(),
        a.signum(),
        a.to_radians(),
        a.to_degrees(),
        a.clamp(-2.0, 0.75),
        if b.is_nan() { a } else { a.copysign(b) },
        Real::from_bits(a.to_bits() & !1),
    ];
    let tests = [
        a < b,
        a >= b,
        a == b,
        a != b,
        a.is_nan(),
        a.is_finite(),
        a.is_infinite(),
        a.is_normal(),
        a.is_subnormal(),
        a.is_sign_negative(),
    ];
    (values, tests)
}

#[test]
fn exact_methods_have_the_bits_of_std() {
    like_plain(0, |on| {
        exact::on(on).map(&column(&AWKWARD), &AWKWARD).unwrap()
    });
    let singles = AWKWARD.map(|value| value as f32);
    like_plain(0, |on| {
        exact::on(on).map(&column(&singles), &singles).unwrap()
    });
}

#[fused_kernel(types(Half = [f16, bf16]))]
fn halves(a: Half, b: Half) -> ([Half; 7], [bool; 4], f64) {
    let narrowed = Half::from_f32(a.to_f32() * 1.001);
    let values = [
        a + b,
        a * b - a,
        a / b,
        a % b,
        -a,
        narrowed,
        if a < b { Half::MAX } else { Half::EPSILON },
    ];
    (
        values,
        [a == b, a.is_nan(), a.is_finite(), a.is_normal()],
        f64::from(b),
    )
}

#[test]
fn half_types_round_after_each_operation() {
    let values = AWKWARD.map(f16::from_f64);
    like_plain(0, |on| {
        halves::on(on).map(&column(&values), &values).unwrap()
    });
    let values = AWKWARD.map(bf16::from_f64);
    like_plain(0, |on| {
        halves::on(on).map(&column(&values), &values).unwrap()
    });
}

#[test]
fn every_half_value_converts() {
    let all: Array1<f16> = (0..=u16::MAX).map(f16::from_bits).collect();
    let expected = halves::on(Reference).map(&all, f16::PI).unwrap();
    assert_same(&halves::map(&all, f16::PI).unwrap(), &expected);
}

#[fused_kernel(types(Real = [f32, f64]), storage(f16, bf16))]
fn blend(a: Real, b: Real, weight: Real) -> Real {
    a + (b - a) * weight
}

#[test]
fn types_and_storage_together() {
    let (a, b) = (noise::<f32, _>(67, 1), noise::<f32, _>(67, 2));
    like_plain(0, |on| {
        blend::on(on)
            .map(&a.mapv(f64::from), &b.mapv(f64::from), 0.3)
            .unwrap()
    });
    like_plain(0, |on| blend::on(on).map(&a, &b, 0.3).unwrap());
    let (a, b) = (a.mapv(f16::from_f32), b.mapv(f16::from_f32));
    let once = Array1::from_shape_fn(67, |i| {
        f16::from_f32(blend(a[i].to_f32(), b[i].to_f32(), 0.3))
    });
    assert_same(
        &same_everywhere(|on| blend::on(on).map(&a, &b, 0.3).unwrap()),
        &once.into_dyn(),
    );
}

#[fused_kernel]
fn complex_arithmetic(z: Complex<f64>, w: Complex<f64>, x: f64) -> [Complex<f64>; 10] {
    let Complex { re, im } = z;
    let mut moved = w;
    moved.im += x;
    moved *= z;
    [
        z + w,
        z * w - x,
        z / w,
        x / z,
        x - z * x,
        -z.conj(),
        z.inv().scale(x),
        z.powi(-3),
        moved,
        Complex::new(im, re) * Complex::I,
    ]
}

#[fused_kernel]
fn complex_functions(z: Complex<f64>) -> [Complex<f64>; 7] {
    let (radius, angle) = z.to_polar();
    [
        z.exp(),
        z.ln(),
        z.sqrt(),
        z.powf(1.5),
        z.sin(),
        z.tanh(),
        Complex::from_polar(radius, angle),
    ]
}

#[test]
fn complex_numbers_follow_num_complex() {
    let numbers = |seed| {
        noise::<f64, _>(67, seed)
            .iter()
            .zip(&noise::<f64, _>(67, seed + 9))
            .map(|(re, im)| Complex::new(*re, *im))
            .collect::<Vec<_>>()
    };
    let (mut z, w) = (numbers(1), numbers(2));
    z[..3].copy_from_slice(&[
        Complex::new(-4.0, -0.0),
        Complex::new(0.0, -2.0),
        Complex::new(3.0, 0.0),
    ]);
    like_plain(0, |on| complex_arithmetic::on(on).map(&z, &w, 0.7).unwrap());
    near_plain(1e-13, |on| complex_functions::on(on).map(&z).unwrap());
}
