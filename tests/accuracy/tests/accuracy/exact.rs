//! Functions with one right answer, against std and NumPy.

use fused_kernel::ndarray::ArrayD;
use fused_kernel::prelude::*;
use fused_kernel_accuracy::table::find;
use fused_kernel_accuracy::{inputs, oracle};
use fused_kernel_tests::{gives, like_plain};

use crate::assert_agree;

/// Special pairs, then quotients of every size, then whole and half-way numbers.
fn pairs<T: fused_kernel_accuracy::Real>() -> (Vec<T>, Vec<T>) {
    let (x, y) = inputs::special_pairs::<T>();
    let (hard_x, hard_y) = inputs::sample::<T>(find("atan2").unwrap(), 2000);
    let halves = |divisor: i32| {
        (-200..200)
            .map(|i| T::nearest(f64::from(i / divisor) / 2.0))
            .collect()
    };
    (
        [x, hard_x, halves(1)].concat(),
        [y, hard_y, halves(29)].concat(),
    )
}

#[fused_kernel(types(Real = [f32, f64]))]
fn from_std(x: Real, y: Real) -> [Real; 7] {
    [
        x % y,
        x.rem_euclid(y),
        x.div_euclid(y),
        x.midpoint(y),
        x.round(),
        x.next_up(),
        x.next_down(),
    ]
}

#[test]
fn remainders_rounding_and_neighbours_are_std_s() {
    let (x, y) = pairs::<f32>();
    like_plain(0, |on| from_std::on(on).map(&x, &y)).unwrap();
    let (x, y) = pairs::<f64>();
    like_plain(0, |on| from_std::on(on).map(&x, &y)).unwrap();
}

#[fused_kernel]
fn rounded(x: f32, to_even: bool) -> f32 {
    if to_even {
        x.round_ties_even()
    } else {
        x.round()
    }
}

#[test]
fn ties_round_as_named() {
    let x = [0.5, 1.5, 2.5, -2.5, 0.499_999_97_f32];
    gives(&[1.0, 2.0, 3.0, -3.0, 0.0], |on, layout| {
        rounded::on(on).map(&layout.array(&x), false)
    });
    gives(&[0.0, 2.0, 2.0, -2.0, 0.0], |on, layout| {
        rounded::on(on).map(&layout.array(&x), true)
    });
}

#[fused_kernel(types(Real = [f32, f64]))]
fn from_numpy(x: Real, y: Real) -> [Real; 6] {
    [
        floor_mod(x, y),
        floor_div(x, y),
        maximum(x, y),
        minimum(x, y),
        sign(x),
        relu(x),
    ]
}

fn assert_like_numpy<T: fused_kernel_accuracy::Real>(x: &[T], y: &[T], results: &ArrayD<T>) {
    let zeros = vec![T::default(); x.len()];
    let ufuncs = [
        ("mod", y),
        ("floor_divide", y),
        ("maximum", y),
        ("minimum", y),
        ("sign", y),
        ("maximum", &zeros),
    ];
    for (column, (name, y)) in ufuncs.into_iter().enumerate() {
        let mut found: Vec<T> = (0..x.len()).map(|i| results[[i, column]]).collect();
        let mut expected = oracle::numpy(name, x, y);
        // Which of two zeros NumPy picks depends on the CPU.
        if name.ends_with("imum") {
            found
                .iter_mut()
                .chain(&mut expected)
                .for_each(|x| *x = T::nearest((*x).into() + 0.0));
        }
        assert_agree(name, [x, y, &found, &expected]);
    }
}

#[test]
fn the_prelude_has_numpy_s_meanings() {
    let (x, y) = pairs::<f32>();
    assert_like_numpy(
        &x,
        &y,
        &like_plain(0, |on| from_numpy::on(on).map(&x, &y)).unwrap(),
    );
    let (x, y) = pairs::<f64>();
    assert_like_numpy(
        &x,
        &y,
        &like_plain(0, |on| from_numpy::on(on).map(&x, &y)).unwrap(),
    );
}

#[test]
fn the_prelude_orders_zeros() {
    let found = [
        maximum(-0.0, 0.0),
        maximum(0.0, -0.0),
        minimum(-0.0, 0.0),
        minimum(0.0, -0.0),
        relu(-0.0),
    ];
    assert_eq!(
        found.map(f32::is_sign_negative),
        [false, false, true, true, false]
    );
}

#[fused_kernel]
fn on_integers(a: i8, b: i8) -> [i8; 6] {
    [
        floor_mod(a, b),
        floor_div(a, b),
        maximum(a, b),
        minimum(a, b),
        sign(a),
        relu(a),
    ]
}

#[test]
fn integers_agree_with_floats() {
    let divisors = [-128, -7, -2, -1, 1, 3, 127];
    let (a, b): (Vec<i8>, Vec<i8>) = (-127..=127).flat_map(|a| divisors.map(|b| (a, b))).unzip();
    let found = like_plain(0, |on| on_integers::on(on).map(&a, &b)).unwrap();
    let floats = a
        .iter()
        .zip(&b)
        .flat_map(|(&a, &b)| from_numpy(f64::from(a), f64::from(b)));
    assert!(found.iter().map(|&n| f64::from(n)).eq(floats));
    assert_eq!(
        (
            floor_mod(200_u8, 7),
            floor_div(200_u8, 7),
            sign(200_u8),
            sign(0_u8)
        ),
        (4, 28, 1, 0)
    );
}

#[test]
fn integer_division_fails_where_rust_s_does() {
    for (a, b) in [(1, 0), (i8::MIN, -1)] {
        assert!(like_plain(0, |on| on_integers::on(on).map(&[a], &[b])).is_err());
    }
}
