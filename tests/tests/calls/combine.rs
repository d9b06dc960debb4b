//! `combine`: reductions by the user's own operation.

use fused_kernel::ndarray::{Array1, Array2, Array3, Axis, s};
use fused_kernel::prelude::*;
use fused_kernel::tape::Tape;
use fused_kernel::{Checker, Error, fused};
use fused_kernel_tests::*;

#[fused_fn]
fn pooled((n, mean, m2): (f64, f64, f64), (k, other, o2): (f64, f64, f64)) -> (f64, f64, f64) {
    let (all, step) = (n + k, other - mean);
    (
        all,
        mean + step * k / all,
        m2 + o2 + step * step * n * k / all,
    )
}

#[fused_kernel(combine = pooled)]
fn moments(x: f64) -> (f64, f64, f64) {
    (1.0, x, 0.0)
}

#[test]
fn moments_match_two_passes() {
    for len in [1, 2, 3, 67, 4097] {
        let x = noise::<f64, _>(len, 1) + 1e6;
        let found = near_plain(1e-6, |on| moments::on(on).combine(.., &x).unwrap());
        let expected = (len as f64, x.mean().unwrap(), x.var(0.0) * len as f64);
        assert_near(&found, &expected, 1e-6);
    }
    assert_eq!(moments::combine(.., 2.0), Ok((1.0, 2.0, 0.0)));
}

#[test]
fn any_axes_of_any_layout_are_combined() {
    let x = noise::<f64, _>((5, 6, 70), 2);
    for x in [x.view(), x.t(), x.slice(s![..;-1, .., 1..;3])] {
        for axis in 0..3 {
            let (_, mean, m2) = near_plain(1e-12, |on| moments::on(on).combine(axis, x).unwrap());
            let len = x.len_of(Axis(axis)) as f64;
            assert_near(&mean, &x.mean_axis(Axis(axis)).unwrap(), 1e-12);
            assert_near(&m2, &(x.var_axis(Axis(axis), 0.0) * len), 1e-12);
        }
        let mut outputs = Array2::<f64>::zeros((x.dim().1, 3));
        let columns = outputs.multi_slice_mut((s![.., 0], s![.., 1], s![.., 2]));
        moments::combine_into([0, 2], x, columns).unwrap();
        let mean = x.mean_axis(Axis(2)).unwrap().mean_axis(Axis(0)).unwrap();
        assert_near(&outputs.column(1), &mean, 1e-12);
    }
}

const MODULUS: u64 = 1_000_003;

#[fused_fn]
fn merged(a: [u64; 2], b: [u64; 2]) -> [u64; 2] {
    [a[0].wrapping_add(b[0]), (a[1] + b[1]) % MODULUS]
}

/// Each element gives a value of its own, so that one which is missed or repeated shows.
#[fused_kernel(combine = merged)]
fn tally(#[index] [i, j]: [usize; 2], divisors: &[u32], rng: &mut Rng) -> [u64; 2] {
    [
        rng.bits::<u64>(),
        (i * 1000 + j) as u64 / u64::from(divisors[0]) % MODULUS,
    ]
}

#[test]
fn every_element_counts_once_with_its_own_index_and_random_numbers() {
    let check = |on: On, [rows, columns]: [usize; 2], axes: &[usize]| {
        let (ranges, seed) = ([2..2 + rows, 0..columns], Seed::new(7, 1));
        let divisors = Array2::from_shape_fn((columns, 1), |(j, _)| j as u32 % 3 + 1);
        let each = tally::map(ranges.clone(), &divisors, seed).unwrap();
        let [height, width] =
            [(0, rows), (1, columns)].map(|(axis, len)| if axes.contains(&axis) { 1 } else { len });
        let mut totals = vec![[0; 2]; height * width];
        for (at, value) in each.as_slice().unwrap().chunks(2).enumerate() {
            let total = &mut totals[at / columns % height * width + at % columns % width];
            *total = merged(*total, [value[0], value[1]]);
        }
        let found = tally::on(on)
            .combine(axes, ranges, &divisors, seed)
            .unwrap();
        assert!(
            found.as_slice() == Some(totals.as_flattened()),
            "{on}, axes {axes:?} of {rows} x {columns}"
        );
    };
    for axes in [&[][..], &[0], &[1], &[0, 1]] {
        On::all().into_iter().for_each(|on| check(on, [3, 5], axes));
        // Several slabs, of which some are short.
        check(On::Pool, [2, 4100], axes);
        check(On::Pool, [1400, 3], axes);
    }
    // Two chains, of which the second starts with a short slab.
    check(On::Pool, [33, 4100], &[0, 1]);
}

#[fused]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Peak {
    value: f32,
    at: u16,
}

#[fused_fn]
fn higher(a: Peak, b: Peak) -> Peak {
    if (a.value, b.at) > (b.value, a.at) {
        a
    } else {
        b
    }
}

#[fused_kernel(combine = higher, storage(f16))]
fn peak(#[index] at: usize, value: f32) -> Peak {
    Peak {
        value,
        at: at as u16,
    }
}

#[test]
fn a_struct_is_combined_from_narrow_arrays() {
    let x = [1.0, 7.0, -2.0, 7.0, 3.0].map(f16::from_f32);
    for on in On::all() {
        assert_eq!(
            peak::on(on).combine(.., .., &x),
            Ok(Peak { value: 7.0, at: 1 }),
            "{on}"
        );
    }
}

#[test]
fn the_lowest_failing_index_is_reported() {
    let mut divisors = Array3::<u32>::ones((4, 5000, 1));
    (divisors[[3, 2, 0]], divisors[[1, 4500, 0]]) = (0, 0);
    let failed = tally::on(On::Pool).combine(0, .., &divisors, Seed::new(1, 0));
    assert!(
        matches!(failed, Err(Error::Failed { index: 9500, .. })),
        "{failed:?}"
    );
}

#[test]
fn threads_change_no_bit() {
    let x = noise::<f64, _>(270_000, 3);
    let serial = moments::on(Serial).combine(.., &x).unwrap();
    assert_same(&moments::on(On::Pool).combine(.., &x).unwrap(), &serial);
    assert_near(&serial.2, &(x.var(0.0) * 2.7e5), 1e-12);
}

#[test]
fn nothing_cannot_be_combined() {
    let empty = Array2::<f64>::zeros((0, 3));
    for on in On::all() {
        let error = moments::on(on).combine(0, &empty).unwrap_err();
        let expected =
            "kernel `moments`: `combine` of nothing: axis 0 of the broadcast shape [0, 3] is empty";
        assert_eq!(error, Error::Shape(expected.into()));
        assert_eq!(moments::on(on).combine(1, &empty).unwrap().0.shape(), [0]);
    }
}

#[test]
fn the_checker_and_the_tape_take_it() {
    let x = Array1::linspace(0.0, 1.0, 101);
    let expected = moments::combine(.., &x).unwrap();
    assert_eq!(
        moments::on(&Checker::new(Parallel).ulps(0)).combine(.., &x),
        Ok(expected)
    );

    let tape = Tape::new(Parallel);
    let (_, mean, _) = moments::on(&tape)
        .combine(.., &tape.constant(x.clone()))
        .unwrap();
    assert_eq!(mean.value()[[]], expected.1);
    let refused = moments::on(&tape)
        .combine(.., &tape.variable(x))
        .unwrap_err();
    assert!(
        refused.to_string().contains("`combine` has no gradient"),
        "{refused}"
    );
}

/// Two inputs, so that a leaf which took another's would show.
#[fused_kernel(combine = merged)]
fn weighted(value: u32, weight: Option<u16>) -> [u64; 2] {
    [
        1,
        u64::from(value) * u64::from(weight.unwrap_or(3)) % MODULUS,
    ]
}

#[test]
fn a_tree_of_slabs_counts_every_element_once() {
    // Whole trees and slabs that are left over; trees of short slabs; and slabs of several rows.
    for shape @ (rows, columns) in [(1, 40_000), (9, 4100), (700, 33)] {
        let values = Array2::from_shape_fn(shape, |(i, j)| (i * 50_021 + j) as u32);
        let weights = Array1::from_shape_fn(columns, |j| j as u16 % 11);
        let each = |(i, j)| weighted(values[[i, j]], Some(weights[j]));
        let column = |j| (0..rows).map(|i| each((i, j))).reduce(merged).unwrap();
        let by_column = Vec::from_iter((0..columns).map(column));
        let all = by_column.iter().copied().reduce(merged).unwrap();
        for (axes, expected) in [(&[0][..], by_column.as_flattened()), (&[0, 1], &all)] {
            let found = weighted::combine(axes, &values, Some(&weights)).unwrap();
            assert!(
                found.as_slice() == Some(expected),
                "axes {axes:?} of {shape:?}"
            );
        }
    }
}

#[test]
fn the_plain_function_follows_the_same_tree() {
    let x = noise::<f64, _>(40_000, 4);
    let checked = moments::on(&Checker::new(Parallel).ulps(0)).combine(.., &x);
    assert_near(&checked.unwrap().2, &(x.var(0.0) * 4e4), 1e-12);
}

#[test]
fn series_of_trees_count_every_element_once_in_any_layout() {
    let values = Array1::from_shape_fn(300_000, |i| (i * 50_021) as u32);
    let of_shape = |shape: [usize; 3]| {
        let all = values.slice(s![..shape.iter().product::<usize>()]);
        all.into_shape_with_order(shape).unwrap()
    };
    let layouts = [
        // Two chains of several series; a short innermost axis; reduced axes on both sides of a ragged one.
        of_shape([1, 1, 300_000]),
        of_shape([1, 3000, 3]),
        of_shape([3, 2900, 5]),
        // Rows of one tree each, several to a slab; slabs of one element; and a step backwards.
        of_shape([2, 21, 1003]),
        of_shape([1, 1, 11]),
        of_shape([2, 70, 601]).slice_move(s![.., ..;-1, ..;2]),
        of_shape([9, 40, 90]).reversed_axes(),
    ];
    for x in layouts {
        let weights = Array1::from_shape_fn(x.dim().2, |k| k as u16 % 11);
        for axes in [&[0, 1, 2][..], &[1], &[2], &[0, 2]] {
            let kept = |at: [usize; 3]| {
                Vec::from_iter(
                    (0..3)
                        .filter(|axis| !axes.contains(axis))
                        .map(|axis| at[axis]),
                )
            };
            let found = weighted::combine(axes, x, Some(&weights)).unwrap();
            let mut expected = found.mapv(|_| 0);
            for ((i, j, k), &value) in x.indexed_iter() {
                let at = kept([i, j, k]);
                let [count, sum] = [0, 1].map(|part| [&at[..], &[part]].concat());
                let total = merged(
                    [expected[&*count], expected[&*sum]],
                    weighted(value, Some(weights[k])),
                );
                (expected[&*count], expected[&*sum]) = (total[0], total[1]);
            }
            assert!(found == expected, "axes {axes:?} of {:?}", x.shape());
            if x.len() > 100_000 {
                break;
            }
        }
    }
}
